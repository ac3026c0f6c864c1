// SPDX-License-Identifier: GPL-2.0

#include <linux/slab.h>

#include "object/message.h"

/* A DATA message whose first piece is @own_bytes in its own allocation. */
struct rdsib_msg *rdsib_msg_alloc(u32 own_bytes, gfp_t gfp)
{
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
	return msg;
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

/* @piece takes over the caller's reference to the span's buffer. */
static void point_into(struct rdsib_msg *msg, struct rdsib_piece *piece,
		       const struct rdsib_span *span, u32 pinned)
{
	piece->buf = span->buf;
	piece->data = span->buf->data + span->offset;
	piece->len = span->len;
	msg->len += span->len;
	msg->memory += pinned;
}

/* Each piece, with what precedes it, fills a power of two. */
static struct rdsib_msg *alloc_unpooled(u32 len)
{
	u32 most = RDSIB_SEND_BUFFER_SIZE - sizeof(struct rdsib_msg);
	struct rdsib_msg *msg = rdsib_msg_alloc(min(len, most), GFP_KERNEL);
	struct rdsib_piece *piece = msg ? &msg->first : NULL;

	while (piece && msg->len < len)
		piece = add_piece(msg, piece, min(len - msg->len, most), GFP_KERNEL);
	if (piece || !msg)
		return msg;
	rdsib_msg_free(msg);
	return NULL;
}

/* A message with room for @len bytes, for the caller to fill. @pool may be NULL. May sleep. */
struct rdsib_msg *rdsib_msg_alloc_for_send(struct rdsib_pool *pool, u32 len)
{
	struct rdsib_piece *piece = NULL;
	struct rdsib_span span;
	struct rdsib_msg *msg;

	if (!pool || len < RDSIB_BULK_LENGTH)
		return alloc_unpooled(len);
	msg = rdsib_msg_alloc(0, GFP_KERNEL);
	while (msg && msg->len < len) {
		piece = piece ? add_piece(msg, piece, 0, GFP_KERNEL) : &msg->first;
		if (!piece || rdsib_pool_carve(pool, &span, len - msg->len)) {
			rdsib_msg_free(msg);
			return NULL;
		}
		point_into(msg, piece, &span, span.len);
	}
	return msg;
}

static u32 bytes_to_copy(const struct rdsib_buf *buf, const struct rdsib_packet *packet)
{
	return rdsib_worth_pinning(buf, packet->datalen) ? 0 : packet->datalen;
}

static void fill_piece(struct rdsib_msg *msg, struct rdsib_piece *piece, struct rdsib_buf *buf,
		       const struct rdsib_packet *packet)
{
	struct rdsib_span span = { buf, packet->offset, packet->datalen };

	if (piece->len == packet->datalen) {
		memcpy(piece->data, buf->data + packet->offset, piece->len);
		return;
	}
	rdsib_buf_get(buf);
	point_into(msg, piece, &span, buf->pool->size);
}

/* Begin a message with the first packet, which lies in @buf. */
struct rdsib_msg *rdsib_msg_from_packet(struct rdsib_buf *buf, const struct rdsib_packet *packet)
{
	struct rdsib_msg *msg = rdsib_msg_alloc(bytes_to_copy(buf, packet), GFP_ATOMIC);

	if (!msg)
		return NULL;
	msg->sendport = packet->sendport;
	msg->recvport = packet->recvport;
	msg->flags = packet->flags & (RDSIB_PACKET_REPORT | RDSIB_PACKET_COOKIE);
	msg->cookie = packet->cookie;
	fill_piece(msg, &msg->first, buf, packet);
	return msg;
}

/* Add a later packet after the piece @last. Returns the new last piece, or NULL. */
struct rdsib_piece *rdsib_msg_append(struct rdsib_msg *msg, struct rdsib_piece *last,
				     struct rdsib_buf *buf, const struct rdsib_packet *packet)
{
	struct rdsib_piece *piece = add_piece(msg, last, bytes_to_copy(buf, packet), GFP_ATOMIC);

	if (piece)
		fill_piece(msg, piece, buf, packet);
	return piece;
}

void rdsib_msg_free(struct rdsib_msg *msg)
{
	struct rdsib_piece *piece, *next;

	for (piece = msg->first.next; piece; piece = next) {
		next = piece->next;
		rdsib_buf_put(piece->buf);
		kfree(piece);
	}
	rdsib_buf_put(msg->first.buf);
	kfree(msg);
}
