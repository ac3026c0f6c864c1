// SPDX-License-Identifier: GPL-2.0

#include <linux/cred.h>
#include <linux/hash.h>
#include <linux/highmem.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "object/pages.h"

#define FILTER_BITS	12
/* Up to this many pairs of pages are compared without a filter. */
#define FEW_PAIRS	64

/*
 * Make room for the caller to pin @count pages. Release it whatever the result.
 * The limit is on the user, as the pages can outlive the process that pinned them.
 */
int rdsib_pages_init(struct rdsib_pages *pages, u32 count, bool written)
{
	unsigned long limit = rlimit(RLIMIT_MEMLOCK) / PAGE_SIZE;

	*pages = (struct rdsib_pages) { .room = count, .written = written, .mm = current->mm };
	if (!pages->mm)
		return -EFAULT;
	mmgrab(pages->mm);
	atomic64_add(count, &pages->mm->pinned_vm);
	if (!ns_capable_noaudit(&init_user_ns, CAP_IPC_LOCK)) {
		pages->cred = get_current_cred();
		pages->user = current_user();
		if (atomic_long_add_return(count, &pages->user->locked_vm) > limit)
			return -EAGAIN;
	}
	pages->page = kvmalloc_array(count, sizeof(*pages->page), GFP_KERNEL_ACCOUNT);
	return pages->page ? 0 : -ENOMEM;
}

/* This may sleep. */
void rdsib_pages_release(struct rdsib_pages *pages)
{
	if (!pages->mm)
		return;
	unpin_user_pages_dirty_lock(pages->page, pages->pinned, pages->written);
	kvfree(pages->page);
	if (pages->user)
		atomic_long_sub(pages->room, &pages->user->locked_vm);
	put_cred(pages->cred);
	atomic64_sub(pages->room, &pages->mm->pinned_vm);
	mmdrop(pages->mm);
	pages->mm = NULL;
}

/* The two are equally long, and a program may have made them overlap. This may sleep. */
void rdsib_extent_copy(struct rdsib_extent to, struct rdsib_extent from)
{
	while (to.len) {
		u32 len = min_t(u32, to.len, PAGE_SIZE - max(to.offset, from.offset));
		void *dest = kmap_local_page(*to.page), *source = kmap_local_page(*from.page);

		memmove(dest + to.offset, source + from.offset, len);
		kunmap_local(source);
		kunmap_local(dest);
		flush_dcache_page(*to.page);
		to = rdsib_extent_part(to, len, to.len - len);
		from = rdsib_extent_part(from, len, to.len);
		cond_resched();
	}
}

static struct rdsib_extent take_page(struct rdsib_extent *extent)
{
	return rdsib_extent_take(extent, min_t(u32, extent->len, PAGE_SIZE - extent->offset));
}

void rdsib_extent_read(struct rdsib_extent from, void *to)
{
	while (from.len) {
		struct rdsib_extent part = take_page(&from);

		memcpy_from_page(to, *part.page, part.offset, part.len);
		to += part.len;
	}
}

void rdsib_extent_write(struct rdsib_extent to, const void *from)
{
	while (to.len) {
		struct rdsib_extent part = take_page(&to);

		memcpy_to_page(*part.page, part.offset, from, part.len);
		from += part.len;
	}
}

/* Returns how many of the first bytes, up to @most, are physically contiguous. */
u32 rdsib_extent_run(struct rdsib_extent extent, u32 most)
{
	u32 len = PAGE_SIZE - extent.offset, i;

	most = min(most, extent.len);
	for (i = 1; len < most && page_to_pfn(extent.page[i]) == page_to_pfn(*extent.page) + i; i++)
		len += PAGE_SIZE;
	return min(len, most);
}

/* Returns the bytes of @extent that lie in its page number @index. */
static struct rdsib_extent page_part(struct rdsib_extent extent, u32 index)
{
	u32 start = index ? 0 : extent.offset;
	u32 end = min_t(u32, extent.offset + extent.len - index * PAGE_SIZE, PAGE_SIZE);

	return (struct rdsib_extent) { extent.page + index, start, end - start };
}

static bool overlaps_in_page(struct rdsib_extent extent, struct rdsib_extent part)
{
	struct rdsib_extent other;
	u32 i;

	for (i = 0; i < rdsib_extent_pages(extent); i++) {
		if (extent.page[i] != *part.page)
			continue;
		other = page_part(extent, i);
		if (part.offset < other.offset + other.len && other.offset < part.offset + part.len)
			return true;
	}
	return false;
}

/* A filter of @a's pages spares most pages of @b a search. */
static bool long_extents_overlap(struct rdsib_extent a, struct rdsib_extent b)
{
	DECLARE_BITMAP(filter, 1 << FILTER_BITS) = {};
	u32 i;

	for (i = 0; i < rdsib_extent_pages(a); i++)
		__set_bit(hash_ptr(a.page[i], FILTER_BITS), filter);
	for (i = 0; i < rdsib_extent_pages(b); i++)
		if (test_bit(hash_ptr(b.page[i], FILTER_BITS), filter) &&
		    overlaps_in_page(a, page_part(b, i)))
			return true;
	return false;
}

/* Returns whether the two share a byte of memory, under whatever addresses or cookies. */
bool rdsib_extents_overlap(struct rdsib_extent a, struct rdsib_extent b)
{
	if (rdsib_extent_pages(a) * rdsib_extent_pages(b) > FEW_PAIRS)
		return long_extents_overlap(a, b);
	while (b.len)
		if (overlaps_in_page(a, take_page(&b)))
			return true;
	return false;
}
