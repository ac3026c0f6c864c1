// SPDX-License-Identifier: GPL-2.0
/* Packets are packed into frames, which are kept for replay until they are acked. */

#include "channel/private.h"

/* With no SGE left, a message up to this length is copied rather than end the frame. */
#define COPY_LIMIT	(4 * RDSIB_BULK_LENGTH)
/* An ack frees its messages in one hold of the lock, so one is asked for this often. */
#define PACKETS_AN_ACK	(4 * RDSIB_WALK_BUDGET)

struct rdsib_op_hooks rdsib_op_hooks __ro_after_init;
const struct rdsib_foreign_ops *rdsib_foreign_ops __ro_after_init;

int rdsib_frames_init(struct rdsib_frames *frames)
{
	INIT_LIST_HEAD(&frames->unacked);
	frames->pool = rdsib_pool_create(RDSIB_SEND_BUFFER_SIZE, GFP_KERNEL);
	frames->page_pool = rdsib_pool_create(min_t(u32, PAGE_SIZE, RDSIB_SEND_BUFFER_SIZE),
					      GFP_KERNEL);
	return frames->pool && frames->page_pool ? 0 : -ENOMEM;
}

/* The worker calls this without the lock, to find the page that an atomic allocation could not. */
void rdsib_frames_stock(struct rdsib_channel *channel)
{
	if (!READ_ONCE(channel->frames.starved))
		return;
	WRITE_ONCE(channel->frames.starved, false);
	rdsib_pool_stock(channel->frames.page_pool, 1, GFP_KERNEL);
}

/* Give back what has not been needed since the last call. Returns whether to call again. */
bool rdsib_frames_tidy(struct rdsib_channel *channel)
{
	bool again = rdsib_pool_trim(channel->frames.pool);

	return rdsib_pool_trim(channel->frames.page_pool) || again;
}

/* Returns an empty frame for about @pending bytes, or NULL for lack of memory. */
struct rdsib_frame *rdsib_frame_alloc(struct rdsib_channel *channel, u64 pending)
{
	struct rdsib_frame *frame = kmalloc(sizeof(*frame), GFP_ATOMIC | __GFP_NOWARN);
	struct rdsib_frames *frames = &channel->frames;
	struct rdsib_buf *head = NULL;

	if (frame && rdsib_frame_limit(channel) > frames->page_pool->size &&
	    pending > frames->page_pool->size / 2)
		head = rdsib_pool_take(frames->pool, GFP_ATOMIC);
	if (frame && !head)
		head = rdsib_pool_take(frames->page_pool, GFP_ATOMIC);
	if (!head) {
		kfree(frame);
		WRITE_ONCE(frames->starved, true);
		rdsib_timer_retry(channel->peer);
		return NULL;
	}
	*frame = (struct rdsib_frame) {
		.len = sizeof(struct rdsib_wire_frame),
		.limit = rdsib_frame_limit(channel),
		.gather = { { { head, head->data, sizeof(struct rdsib_wire_frame) } }, 1 },
	};
	rdsib_frame_header(frame)->bulk_length = 0;
	rdsib_timer_tidy_soon(channel->peer, rdsib_now());
	return frame;
}

void rdsib_frame_free(struct rdsib_frame *frame)
{
	while (frame->gather.count)
		rdsib_buf_put(frame->gather.span[--frame->gather.count].buf);
	kfree(frame);
}

/* Returns whether there were any. */
bool rdsib_frames_free(struct rdsib_channel *channel, u64 up_to)
{
	struct rdsib_frame *frame, *next;
	bool any = false;

	lockdep_assert_held(&channel->peer->lock);
	list_for_each_entry_safe(frame, next, &channel->frames.unacked, node) {
		if (frame->bufid > up_to)
			break;
		channel->frames.unacked_bytes -= frame->payload;
		list_del(&frame->node);
		rdsib_frame_free(frame);
		any = true;
	}
	return any;
}

static bool frame_is_empty(const struct rdsib_frame *frame)
{
	return frame->len == sizeof(struct rdsib_wire_frame);
}

/* Returns the room for headers, and for payloads that are copied. */
u32 rdsib_frame_room(const struct rdsib_frame *frame)
{
	const struct rdsib_span *head = &frame->gather.span[0];

	return min(frame->limit - frame->len, head->buf->pool->size - head->len);
}

static u8 *frame_head_end(const struct rdsib_frame *frame)
{
	return frame->gather.span[0].data + frame->gather.span[0].len;
}

static void frame_grow_head(struct rdsib_frame *frame, u32 len)
{
	frame->gather.span[0].len += len;
	frame->len += len;
}

void rdsib_frame_put_header(struct rdsib_frame *frame, const struct rdsib_packet *packet)
{
	frame->packets++;
	frame->results += packet->type == RDSIB_PACKET_RESULT;
	frame_grow_head(frame, rdsib_packet_encode(frame_head_end(frame), packet));
}

/* Step over at most @len bytes of one piece. Returns how many. */
static u32 cursor_advance(struct rdsib_cursor *cursor, u32 len)
{
	len = min(len, cursor->piece->len - cursor->offset);
	cursor->offset += len;
	if (cursor->offset == cursor->piece->len)
		*cursor = (struct rdsib_cursor) { cursor->piece->next };
	return len;
}

/* Returns where the caller is to put a payload of @len bytes. */
static u8 *frame_grow_payload(struct rdsib_frame *frame, u32 len)
{
	u32 padded = ALIGN(len, RDSIB_PACKET_ALIGN);
	u8 *to = frame_head_end(frame);

	if (padded != len)
		memset(to + padded - RDSIB_PACKET_ALIGN, 0, RDSIB_PACKET_ALIGN);
	frame_grow_head(frame, padded);
	return to;
}

static void frame_copy_payload(struct rdsib_frame *frame, struct rdsib_cursor *cursor, u32 len)
{
	u8 *to = frame_grow_payload(frame, len);

	while (len) {
		const u8 *from = cursor->piece->data + cursor->offset;
		u32 part = cursor_advance(cursor, len);

		memcpy(to, from, part);
		to += part;
		len -= part;
	}
}

/* Add up to @want bytes to the bulk, as far as @sges reach. Returns how many. */
static u32 gather_payload(struct rdsib_gather *gather, struct rdsib_cursor *cursor, u32 want,
			  int sges)
{
	u32 got = 0;

	while (got < want) {
		struct rdsib_span *span = &gather->span[gather->count - 1];
		u8 *data = cursor->piece->data + cursor->offset;
		struct rdsib_buf *buf = cursor->piece->buf;
		u32 part;

		if (span->buf != buf || span->data + span->len != data) {
			if (gather->count >= sges)
				break;
			span = &gather->span[gather->count++];
			*span = (struct rdsib_span) { buf, data };
		}
		part = cursor_advance(cursor, want - got);
		span->len += part;
		got += part;
	}
	return got;
}

static void gather_copy(struct rdsib_gather *to, const struct rdsib_gather *from)
{
	to->count = from->count;
	memcpy(to->span, from->span, from->count * sizeof(from->span[0]));
}

/*
 * Plan to send up to @left bytes from where they lie. A frame with a program's pages stays
 * within its first buffer: see rdsib_frames_return_loans(). Any other can be replayed on any
 * adapter. Returns false if the pages are better copied, as this adapter gathers too few.
 */
static bool frame_plan_bulk(const struct rdsib_channel *channel, const struct rdsib_frame *frame,
			    u32 left, u32 header, struct rdsib_cut *cut)
{
	u32 sges = RDSIB_MIN_SGES, used = frame->len + header;

	cut->limit = frame->limit;
	if (rdsib_buf_is_lent(cut->from.piece->buf)) {
		sges = rdsib_link_info(channel->link)->max_sges;
		cut->limit = min(frame->limit, frame->gather.span[0].buf->pool->size);
		if (sges < RDSIB_MAX_SGES / 2)
			return false;
	}
	cut->after = cut->from;
	gather_copy(&cut->gather, &frame->gather);
	cut->len = gather_payload(&cut->gather, &cut->after,
				  min(left, cut->limit - min(used, cut->limit)), sges);
	return true;
}

/* Decide how much of @msg goes in, behind @header bytes. Returns false if the frame is full. */
bool rdsib_frame_plan_cut(const struct rdsib_channel *channel, const struct rdsib_frame *frame,
			  const struct rdsib_msg *msg, struct rdsib_progress progress, u32 header,
			  struct rdsib_cut *cut)
{
	u32 room = rdsib_frame_room(frame), left = msg->len - progress.sent;
	u32 least = min_t(u32, left, RDSIB_MIN_PIECE);

	if (room < header)
		return false;
	cut->from = progress.sent ? progress.cursor : (struct rdsib_cursor) { &msg->first };
	if (msg->first.buf && frame_plan_bulk(channel, frame, left, header, cut)) {
		cut->bulk = cut->len >= least;
		if (cut->bulk || (msg->len > COPY_LIMIT && !frame_is_empty(frame)))
			return cut->bulk;
	}

	cut->bulk = false;
	cut->len = min(left, round_down(room - header, RDSIB_PACKET_ALIGN));
	/* A small message is cheaper whole, in the next frame. */
	if (!msg->first.buf && !frame_is_empty(frame))
		least = left;
	return cut->len >= least;
}

/* This sets cut->after. */
void rdsib_frame_put_cut(struct rdsib_channel *channel, struct rdsib_frame *frame,
			 struct rdsib_cut *cut, struct rdsib_packet *packet)
{
	int i = frame->gather.count;

	if (cut->bulk) {
		packet->flags |= RDSIB_PACKET_BULK;
		gather_copy(&frame->gather, &cut->gather);
		frame->len += cut->len;
		frame->limit = cut->limit;
	}
	for (; i < frame->gather.count; i++)
		frame->lent |= rdsib_buf_is_lent(rdsib_buf_get(frame->gather.span[i].buf));
	rdsib_frame_put_header(frame, packet);
	if (!cut->bulk) {
		cut->after = cut->from;
		frame_copy_payload(frame, &cut->after, cut->len);
		rdsib_count_n(&channel->peer->tally, tx_bytes_recopied, cut->len);
	}
	if (packet->type != RDSIB_PACKET_RESULT)
		frame->payload += cut->len;
}

/* The usual small message takes this short way. Returns false if @msg needs a cut. */
bool rdsib_frame_put_whole(struct rdsib_channel *channel, struct rdsib_frame *frame,
			   const struct rdsib_msg *msg)
{
	struct rdsib_wire_packet *wire = (void *)frame_head_end(frame);

	if (msg->first.buf || msg->first.next || msg->flags & RDSIB_PACKET_COOKIE || msg->tx.op ||
	    msg->tx.receipt || msg->is_copy ||
	    sizeof(*wire) + ALIGN(msg->len, RDSIB_PACKET_ALIGN) > rdsib_frame_room(frame))
		return false;
	*wire = (struct rdsib_wire_packet) {
		.type = msg->type,
		.flags = msg->flags | RDSIB_PACKET_FIRST,
		.datalen = cpu_to_be16(msg->len),
		.sendport = cpu_to_be16(msg->sendport),
		.recvport = cpu_to_be16(msg->recvport),
	};
	frame_grow_head(frame, sizeof(*wire));
	memcpy(frame_grow_payload(frame, msg->len), msg->first.data, msg->len);
	frame->packets++;
	frame->payload += msg->len;
	rdsib_count_n(&channel->peer->tally, tx_bytes_recopied, msg->len);
	return true;
}

/* Returns how much data a step could bring, or less than 0 if none fits. */
int rdsib_frame_step_room(const struct rdsib_frame *frame)
{
	return (int)round_down(rdsib_frame_room(frame), RDSIB_PACKET_ALIGN) -
	       (int)rdsib_packet_header_size(RDSIB_PACKET_STEP, 0);
}

/* @data is copied, so the frame holds none of the program's pages. */
void rdsib_frame_put_step(struct rdsib_channel *channel, struct rdsib_frame *frame,
			  const struct rdsib_wire_op *op, struct rdsib_extent data)
{
	struct rdsib_packet packet = { .type = RDSIB_PACKET_STEP, .body = op, .datalen = data.len };

	lockdep_assert_held(&channel->peer->lock);
	rdsib_frame_put_header(frame, &packet);
	rdsib_extent_read(data, frame_grow_payload(frame, data.len));
}

/* Add a result, with the next part of @data if that is not NULL. Returns false if none fits. */
bool rdsib_frame_put_result(struct rdsib_channel *channel, struct rdsib_frame *frame,
			    const struct rdsib_wire_result *result, const struct rdsib_msg *data,
			    struct rdsib_progress *progress)
{
	struct rdsib_packet packet = { .type = RDSIB_PACKET_RESULT, .body = result };
	u32 header = rdsib_packet_header_size(packet.type, 0);
	struct rdsib_cut cut;

	if (!data && rdsib_frame_room(frame) >= header) {
		rdsib_frame_put_header(frame, &packet);
		return true;
	}
	if (!data || !rdsib_frame_plan_cut(channel, frame, data, *progress, header, &cut))
		return false;
	packet.datalen = cut.len;
	rdsib_frame_put_cut(channel, frame, &cut, &packet);
	*progress = (struct rdsib_progress) { progress->sent + cut.len, cut.after };
	return true;
}

/* A message for a group costs the far end as much as one for each of its members there. */
void rdsib_frame_count_fan_out(struct rdsib_frame *frame, u32 members)
{
	frame->packets += members;
}

void rdsib_frame_ask_ack(struct rdsib_frame *frame)
{
	frame->ack_now = true;
}

/* The frame is complete, and is kept until it is acked. Returns NULL if it is empty. */
struct rdsib_frame *rdsib_frame_seal(struct rdsib_channel *channel, struct rdsib_frame *frame)
{
	struct rdsib_frames *frames = &channel->frames;

	if (frame_is_empty(frame)) {
		rdsib_frame_free(frame);
		return NULL;
	}
	frame->bufid = channel->proto.built + 1;
	rdsib_window_frame_built(&channel->proto, frame->results == frame->packets);
	frames->unasked += frame->packets;
	frame->ack_now |= frames->unasked >= PACKETS_AN_ACK;
	if (frame->ack_now)
		frames->unasked = 0;
	rdsib_frame_header(frame)->bulk_length = cpu_to_be16(frame->len -
							     frame->gather.span[0].len);
	list_add_tail(&frame->node, &frames->unacked);
	frames->unacked_bytes += frame->payload;
	return frame;
}

/*
 * The link is gone, and the next may never come. A frame that has a program's pages copies its
 * bulk behind its packets, so that a cancel gives the pages back.
 */
void rdsib_frames_return_loans(struct rdsib_channel *channel)
{
	struct rdsib_frame *frame;
	int i;

	list_for_each_entry(frame, &channel->frames.unacked, node) {
		struct rdsib_span *span = frame->gather.span;

		if (!frame->lent)
			continue;
		for (i = 1; i < frame->gather.count; i++) {
			memcpy(frame_head_end(frame), span[i].data, span[i].len);
			span[0].len += span[i].len;
			rdsib_buf_put(span[i].buf);
		}
		frame->gather.count = 1;
		frame->lent = false;
	}
}
