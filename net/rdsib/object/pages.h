/* SPDX-License-Identifier: GPL-2.0 */
/* Pinned pages of a program, and what they count against. */
#ifndef _RDSIB_PAGES_H
#define _RDSIB_PAGES_H

#include <linux/kernel.h>
#include <linux/mm_types.h>

struct rdsib_pages {
	struct page **page;
	u32 pinned;
	u32 room;		/* charged to @mm */
	bool written;		/* by us, or by an adapter */
	struct mm_struct *mm;
	struct user_struct *user;	/* and to this one, unless exempt */
	const struct cred *cred;	/* holds @user */
};

/* Bytes that run on through consecutive entries of a page array. */
struct rdsib_extent {
	struct page **page;
	u32 offset;		/* within the first */
	u32 len;
};

int rdsib_pages_init(struct rdsib_pages *pages, u32 count, bool written);
void rdsib_pages_release(struct rdsib_pages *pages);
void rdsib_extent_copy(struct rdsib_extent to, struct rdsib_extent from);
void rdsib_extent_read(struct rdsib_extent from, void *to);
void rdsib_extent_write(struct rdsib_extent to, const void *from);
u32 rdsib_extent_run(struct rdsib_extent extent, u32 most);
bool rdsib_extents_overlap(struct rdsib_extent a, struct rdsib_extent b);

static inline u32 rdsib_extent_pages(struct rdsib_extent extent)
{
	return DIV_ROUND_UP(extent.offset + extent.len, PAGE_SIZE);
}

/* Returns @len bytes of @extent, after the first @skip. */
static inline struct rdsib_extent rdsib_extent_part(struct rdsib_extent extent, u32 skip, u32 len)
{
	u32 start = extent.offset + skip;

	return (struct rdsib_extent) { extent.page + start / PAGE_SIZE, start % PAGE_SIZE, len };
}

/* Take the first @len bytes off *@extent, and return them. */
static inline struct rdsib_extent rdsib_extent_take(struct rdsib_extent *extent, u32 len)
{
	struct rdsib_extent first = rdsib_extent_part(*extent, 0, len);

	*extent = rdsib_extent_part(*extent, len, extent->len - len);
	return first;
}

#endif
