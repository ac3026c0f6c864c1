// SPDX-License-Identifier: GPL-2.0
/*
 * Linux's RDS can neither interleave messages nor abort one, and after a new link it wants each
 * again from its start. So a message is copied into fragments whole, whatever then becomes of it.
 */

#include "legacy/private.h"

#define HEADER		((u32)sizeof(struct rdsib_legacy_wire_header))
/* Whatever is left of a buffer then has room for a header in one piece. */
#define GRAIN		64

bool rdsib_fragments_init(struct rdsib_fragments *fragments)
{
	INIT_LIST_HEAD(&fragments->posted);
	INIT_LIST_HEAD(&fragments->waiting);
	fragments->pool = rdsib_pool_create(RDSIB_LEGACY_FRAGMENT, GFP_ATOMIC | __GFP_NOWARN);
	return fragments->pool;
}

static void fragment_free(struct rdsib_fragments *fragments, struct rdsib_fragment *fragment)
{
	if (fragment->kept) {
		fragments->count--;
		fragments->payload -= fragment->len - HEADER;
	}
	list_del(&fragment->node);
	rdsib_buf_put(fragment->span[0].buf);
	rdsib_buf_put(fragment->span[1].buf);
	kfree(fragment);
}

void rdsib_fragments_free(struct rdsib_fragments *fragments, struct list_head *list)
{
	while (!list_empty(list))
		fragment_free(fragments, list_first_entry(list, struct rdsib_fragment, node));
}

/* The rest of one buffer and the next always hold a fragment. */
static bool fragment_carve(struct rdsib_pool *pool, struct rdsib_fragment *fragment)
{
	struct rdsib_span *span = fragment->span;
	u32 left;

	for (left = fragment->len; left; left -= span++->len) {
		if (rdsib_pool_carve(pool, span, ALIGN(left, GRAIN)))
			return false;
		span->len = min(span->len, left);
	}
	return true;
}

/* Returns where a byte of the payload lies. */
u8 *rdsib_fragment_byte(const struct rdsib_fragment *fragment, u32 offset)
{
	const struct rdsib_span *span = fragment->span;

	offset += HEADER;
	return offset < span->len ? span->data + offset : span[1].data + offset - span->len;
}

/* A cursor with no piece gives zeros. */
static void fill_bytes(u8 *to, u32 len, struct rdsib_cursor *cursor)
{
	u32 part;

	if (!cursor->piece && len)
		memset(to, 0, len);
	for (; cursor->piece && len; to += part, len -= part) {
		part = min(len, cursor->piece->len - cursor->offset);
		memcpy(to, cursor->piece->data + cursor->offset, part);
		cursor->offset += part;
		if (cursor->offset == cursor->piece->len)
			*cursor = (struct rdsib_cursor) { cursor->piece->next };
	}
}

/*
 * Put the fragments of a message on the empty @list, or return false for lack of memory. With no
 * @msg it is the kernel's own, which is all zeros, and is not kept for a later link.
 */
bool rdsib_fragments_make(struct rdsib_fragments *fragments, struct list_head *list,
			  const struct rdsib_legacy_header *header, const struct rdsib_msg *msg)
{
	struct rdsib_cursor cursor = { msg ? &msg->first : NULL };
	struct rdsib_fragment *fragment;
	u32 left = header->len, len;

	while ((fragment = kmalloc(sizeof(*fragment), GFP_ATOMIC | __GFP_NOWARN))) {
		len = min(left, RDSIB_LEGACY_FRAGMENT);
		left -= len;
		*fragment = (struct rdsib_fragment) {
			.header = *header, .len = HEADER + len, .first = list_empty(list),
			.last = !left, .kept = msg,
		};
		list_add_tail(&fragment->node, list);
		fragments->count += fragment->kept;
		fragments->payload += fragment->kept ? len : 0;
		if (!fragment_carve(fragments->pool, fragment))
			break;
		fill_bytes(fragment->span[0].data + HEADER, fragment->span[0].len - HEADER,
			   &cursor);
		fill_bytes(fragment->span[1].data, fragment->span[1].len, &cursor);
		if (!left)
			return true;
	}
	rdsib_fragments_free(fragments, list);
	return false;
}

void rdsib_fragments_acked(struct rdsib_fragments *fragments, u64 seq)
{
	struct rdsib_fragment *fragment, *next;

	list_for_each_entry_safe(fragment, next, &fragments->posted, node) {
		if (fragment->header.seq > seq)
			break;
		fragment_free(fragments, fragment);
	}
}

/* The link is gone, so all that was not acked waits for the next. */
void rdsib_fragments_rewind(struct rdsib_fragments *fragments)
{
	struct rdsib_fragment *fragment, *next;

	list_for_each_entry_safe(fragment, next, &fragments->waiting, node)
		if (!fragment->kept)
			fragment_free(fragments, fragment);
	list_splice_init(&fragments->posted, &fragments->waiting);
}
