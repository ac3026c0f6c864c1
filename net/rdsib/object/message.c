// SPDX-License-Identifier: GPL-2.0

#include <linux/slab.h>

#include "object/budget.h"
#include "object/group.h"
#include "object/message.h"

/* No allocation is larger than a page, so messages flow however fragmented memory is. */
#define FIRST_PIECE_ROOM	(PAGE_SIZE - sizeof(struct rdsib_msg))
#define PIECE_ROOM		(PAGE_SIZE - sizeof(struct rdsib_piece))

static void free_pieces(struct rdsib_piece *piece)
{
	struct rdsib_piece *next;

	for (; piece; piece = next) {
		next = piece->next;
		rdsib_buf_put(piece->buf);
		kfree(piece);
	}
}

static struct rdsib_piece *add_piece(struct rdsib_msg *msg, struct rdsib_piece *last,
				     u32 own_bytes, gfp_t gfp)
{
	size_t size = kmalloc_size_roundup(sizeof(*last) + own_bytes);
	struct rdsib_piece *piece = kmalloc(size, gfp | __GFP_NOWARN);

	if (!piece)
		return NULL;
	*piece = (struct rdsib_piece) { .data = (u8 *)(piece + 1), .len = own_bytes };
	last->next = piece;
	msg->len += own_bytes;
	msg->memory += size;
	return piece;
}

/* Add room for @len bytes behind @last. A failure changes nothing. */
static bool add_own_pieces(struct rdsib_msg *msg, struct rdsib_piece *last, u32 len, gfp_t gfp)
{
	u32 old_len = msg->len, old_memory = msg->memory;
	struct rdsib_piece *piece = last;

	while (piece && msg->len < old_len + len)
		piece = add_piece(msg, piece, min_t(u32, old_len + len - msg->len, PIECE_ROOM),
				  gfp);
	if (piece)
		return true;
	free_pieces(last->next);
	last->next = NULL;
	msg->len = old_len;
	msg->memory = old_memory;
	return false;
}

/* Make a DATA message with room for @len bytes in allocations of its own. */
struct rdsib_msg *rdsib_msg_alloc(u32 len, gfp_t gfp)
{
	u32 own_bytes = min_t(u32, len, FIRST_PIECE_ROOM);
	size_t size = kmalloc_size_roundup(sizeof(struct rdsib_msg) + own_bytes);
	struct rdsib_msg *msg = kmalloc(size, gfp | __GFP_NOWARN);

	if (!msg)
		return NULL;
	*msg = (struct rdsib_msg) {
		.len = own_bytes,
		.memory = size,
		.type = RDSIB_PACKET_DATA,
		.first = { .data = msg->own, .len = own_bytes },
	};
	if (likely(len == own_bytes) || add_own_pieces(msg, &msg->first, len - own_bytes, gfp))
		return msg;
	kfree(msg);
	return NULL;
}

/* @piece takes over the caller's reference to the span's buffer. */
static void point_into(struct rdsib_msg *msg, struct rdsib_piece *piece,
		       const struct rdsib_span *span, u32 pinned)
{
	piece->buf = span->buf;
	piece->data = span->data;
	piece->len = span->len;
	msg->len += span->len;
	msg->memory += pinned;
}

/*
 * Add @span behind @last, which is NULL in an empty message. This takes over the reference to
 * the span's buffer. Returns the new last piece, or NULL.
 */
struct rdsib_piece *rdsib_msg_add_span(struct rdsib_msg *msg, struct rdsib_piece *last,
				       struct rdsib_span span, gfp_t gfp)
{
	struct rdsib_piece *piece = last ? add_piece(msg, last, 0, gfp) : &msg->first;

	if (piece)
		point_into(msg, piece, &span, span.len);
	else
		rdsib_buf_put(span.buf);
	return piece;
}

static struct rdsib_msg *alloc_pooled(struct rdsib_pool *pool, u32 len, gfp_t gfp)
{
	struct rdsib_msg *msg = rdsib_msg_alloc(0, gfp);
	struct rdsib_piece *piece = NULL;
	struct rdsib_span span;

	while (msg && msg->len < len) {
		piece = rdsib_pool_carve(pool, &span, len - msg->len) ? NULL :
			rdsib_msg_add_span(msg, piece, span, gfp);
		if (!piece) {
			rdsib_msg_free(msg);
			return NULL;
		}
	}
	return msg;
}

/* Make a message of @len bytes for the caller to fill. @pool may be NULL. */
struct rdsib_msg *rdsib_msg_alloc_for_send(struct rdsib_pool *pool, u32 len, gfp_t gfp)
{
	struct rdsib_msg *msg = pool ? alloc_pooled(pool, len, gfp) : NULL;

	return msg ?: rdsib_msg_alloc(len, gfp);
}

/* Give the packet's payload to the new pieces from @piece on. Returns the last of them. */
static struct rdsib_piece *fill_pieces(struct rdsib_msg *msg, struct rdsib_piece *piece,
				       struct rdsib_buf *buf, const struct rdsib_packet *packet)
{
	struct rdsib_span span = { buf, buf->data + packet->offset, packet->datalen };
	const u8 *from = span.data;

	if (rdsib_worth_pinning(buf, packet->datalen)) {
		rdsib_buf_get(buf);
		point_into(msg, piece, &span, buf->pool->size);
		return piece;
	}
	for (;; piece = piece->next) {
		memcpy(piece->data, from, piece->len);
		from += piece->len;
		if (!piece->next)
			return piece;
	}
}

/* Begin a message with the first packet, which lies in @buf. Sets *@last to its last piece. */
struct rdsib_msg *rdsib_msg_from_packet(struct rdsib_buf *buf, const struct rdsib_packet *packet,
					struct rdsib_piece **last)
{
	bool pin = rdsib_worth_pinning(buf, packet->datalen);
	struct rdsib_msg *msg = rdsib_msg_alloc(pin ? 0 : packet->datalen, GFP_ATOMIC);

	if (!msg)
		return NULL;
	msg->sendport = packet->sendport;
	msg->recvport = packet->recvport;
	msg->flags = packet->flags &
		     (RDSIB_PACKET_REPORT | RDSIB_PACKET_COOKIE | RDSIB_PACKET_RECEIPT);
	msg->cookie = packet->cookie;
	*last = fill_pieces(msg, &msg->first, buf, packet);
	return msg;
}

/* Add a later packet after the piece @last. Returns the new last piece, or NULL. */
struct rdsib_piece *rdsib_msg_append(struct rdsib_msg *msg, struct rdsib_piece *last,
				     struct rdsib_buf *buf, const struct rdsib_packet *packet)
{
	if (rdsib_worth_pinning(buf, packet->datalen))
		add_piece(msg, last, 0, GFP_ATOMIC);
	else if (packet->datalen)
		add_own_pieces(msg, last, packet->datalen, GFP_ATOMIC);
	else
		return last;
	return last->next ? fill_pieces(msg, last->next, buf, packet) : NULL;
}

static void release_pieces(struct rdsib_msg *msg)
{
	free_pieces(msg->first.next);
	rdsib_buf_put(msg->first.buf);
}

/* The caller gives it its message, which it then owns. */
struct rdsib_original *rdsib_original_alloc(gfp_t gfp)
{
	struct rdsib_original *original = kzalloc(sizeof(*original), gfp | __GFP_NOWARN);

	if (original)
		refcount_set(&original->refs, 1);
	return original;
}

/* @original may be NULL. */
void rdsib_original_put(struct rdsib_original *original)
{
	if (!original || !refcount_dec_and_test(&original->refs))
		return;
	if (original->msg)
		release_pieces(original->msg);
	kfree(original->msg);
	kfree(original);
}

/* It is an empty message until it is filled, which cannot fail. */
struct rdsib_msg *rdsib_copy_alloc(gfp_t gfp)
{
	struct rdsib_msg *msg = rdsib_msg_alloc(sizeof(struct rdsib_copy), gfp);

	if (msg)
		msg->len = 0;
	return msg;
}

/*
 * Each copy's holder is charged for the whole payload, since any may come to be the last. The
 * node has it only once, so its own count is corrected for all but one. Otherwise one message
 * for many members could spend the budget of every other user.
 */
static void copy_correct_node(const struct rdsib_copy *copy, s64 sign)
{
	static const struct rdsib_payer node_alone;

	local_bh_disable();
	rdsib_queue_add(copy->roster ? RDSIB_UNSENT : RDSIB_UNREAD, &node_alone,
			sign * copy->original->msg->memory);
	local_bh_enable();
}

/* An outgoing copy takes over the caller's reference to @roster. An incoming one has NULL. */
void rdsib_copy_fill(struct rdsib_msg *msg, struct rdsib_original *original,
		     struct rdsib_roster *roster)
{
	struct rdsib_copy *copy = rdsib_copy_of(msg);

	*copy = (struct rdsib_copy) { original, roster };
	refcount_inc(&original->refs);
	if (atomic_inc_return(&original->copies[!!roster]) > 1)
		copy_correct_node(copy, -1);
	msg->is_copy = true;
	msg->first = original->msg->first;
	msg->len = original->msg->len;
	msg->memory += original->msg->memory;
	msg->sendport = original->msg->sendport;
}

static void release_copy(struct rdsib_copy *copy)
{
	if (!atomic_dec_and_test(&copy->original->copies[!!copy->roster]))
		copy_correct_node(copy, 1);
	rdsib_roster_put(copy->roster);
	rdsib_original_put(copy->original);
}

static void release_payload(struct rdsib_msg *msg)
{
	if (unlikely(msg->is_copy))
		release_copy(rdsib_copy_of(msg));
	else
		release_pieces(msg);
}

void rdsib_msg_free(struct rdsib_msg *msg)
{
	release_payload(msg);
	kfree(msg);
}

/* This is rdsib_msg_free() for one of many. The caller flushes @batch after the last. */
void rdsib_msg_free_batched(struct rdsib_msg_batch *batch, struct rdsib_msg *msg)
{
	release_payload(msg);
	batch->msgs[batch->count++] = msg;
	if (batch->count == ARRAY_SIZE(batch->msgs))
		rdsib_msg_batch_flush(batch);
}

void rdsib_msg_batch_flush(struct rdsib_msg_batch *batch)
{
	if (batch->count)
		kfree_bulk(batch->count, batch->msgs);
	batch->count = 0;
}
