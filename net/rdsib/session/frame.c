// SPDX-License-Identifier: GPL-2.0

#include "session/flow.h"
#include "session/frame.h"
#include "session/line.h"
#include "session/review.h"
#include "session/timer.h"

/* With no SGE left, a message up to this length is copied rather than end the frame. */
#define COPY_LIMIT	(4 * RDSIB_BULK_LENGTH)

/* The next packet of a message, as it would be. */
struct cut {
	u32 len;
	bool bulk;
	struct rdsib_cursor after;	/* these two, if @bulk */
	struct rdsib_gather gather;
};

static struct rdsib_buf *take_head(struct rdsib_session *session)
{
	struct rdsib_outbox *outbox = &session->outbox;
	struct rdsib_buf *head = NULL;

	if (session->proto.packet_size > outbox->page_pool->size)
		head = rdsib_pool_take(outbox->pool, GFP_ATOMIC);
	return head ?: rdsib_pool_take(outbox->page_pool, GFP_ATOMIC);
}

/* An empty frame, or NULL for lack of memory. */
struct rdsib_frame *rdsib_frame_alloc(struct rdsib_session *session)
{
	struct rdsib_frame *frame = kmalloc(sizeof(*frame), GFP_ATOMIC | __GFP_NOWARN);
	struct rdsib_buf *head = frame ? take_head(session) : NULL;

	if (!head) {
		kfree(frame);
		rdsib_timer_starved(session);
		return NULL;
	}
	*frame = (struct rdsib_frame) {
		.len = sizeof(struct rdsib_wire_frame),
		.gather = { { { head, 0, sizeof(struct rdsib_wire_frame) } }, 1 },
	};
	rdsib_frame_header(frame)->bulk_length = 0;
	rdsib_timer_tidy_soon(session, rdsib_now());
	return frame;
}

void rdsib_frame_free(struct rdsib_frame *frame)
{
	while (frame->gather.count)
		rdsib_buf_put(frame->gather.span[--frame->gather.count].buf);
	kfree(frame);
}

/* Returns whether there were any. */
bool rdsib_frames_free(struct rdsib_outbox *outbox, u64 up_to)
{
	struct rdsib_frame *frame, *next;
	bool any = false;

	list_for_each_entry_safe(frame, next, &outbox->frames, node) {
		if (frame->bufid > up_to)
			break;
		list_del(&frame->node);
		rdsib_frame_free(frame);
		any = true;
	}
	return any;
}

static bool is_empty(const struct rdsib_frame *frame)
{
	return frame->len == sizeof(struct rdsib_wire_frame);
}

static u32 room(const struct rdsib_session *session, const struct rdsib_frame *frame)
{
	return session->proto.packet_size - frame->len;
}

static u32 head_room(const struct rdsib_session *session, const struct rdsib_frame *frame)
{
	const struct rdsib_span *head = &frame->gather.span[0];

	return min(room(session, frame), head->buf->pool->size - head->len);
}

static u8 *head_end(const struct rdsib_frame *frame)
{
	return frame->gather.span[0].buf->data + frame->gather.span[0].len;
}

static void grow_head(struct rdsib_frame *frame, u32 len)
{
	frame->gather.span[0].len += len;
	frame->len += len;
}

static void put_header(struct rdsib_frame *frame, const struct rdsib_packet *packet)
{
	grow_head(frame, rdsib_packet_encode(head_end(frame), packet));
}

/* Step over at most @len bytes, which end with their piece or before. Returns how many. */
static u32 step(struct rdsib_cursor *cursor, u32 len)
{
	len = min(len, cursor->piece->len - cursor->offset);
	cursor->offset += len;
	if (cursor->offset == cursor->piece->len)
		*cursor = (struct rdsib_cursor) { cursor->piece->next };
	return len;
}

static void put_payload(struct rdsib_frame *frame, struct rdsib_cursor *cursor, u32 len)
{
	u32 padded = ALIGN(len, RDSIB_PACKET_ALIGN);
	u8 *to = head_end(frame);

	if (padded != len)
		memset(to + padded - RDSIB_PACKET_ALIGN, 0, RDSIB_PACKET_ALIGN);
	while (len) {
		const u8 *from = cursor->piece->data + cursor->offset;
		u32 part = step(cursor, len);

		memcpy(to, from, part);
		to += part;
		len -= part;
	}
	grow_head(frame, padded);
}

/* Add up to @want bytes to the bulk, as far as the SGEs reach. Returns how many. */
static u32 gather(struct rdsib_gather *gather, struct rdsib_cursor *cursor, u32 want)
{
	u32 got = 0;

	while (got < want) {
		struct rdsib_span *span = &gather->span[gather->count - 1];
		struct rdsib_buf *buf = cursor->piece->buf;
		u32 offset = cursor->piece->data - buf->data + cursor->offset;
		u32 part;

		if (span->buf != buf || span->offset + span->len != offset) {
			if (gather->count == RDSIB_MAX_SGES)
				break;
			span = &gather->span[gather->count++];
			*span = (struct rdsib_span) { buf, offset };
		}
		part = step(cursor, want - got);
		span->len += part;
		got += part;
	}
	return got;
}

/* Decide how much of the flow's first message goes in. Returns false if the frame is full. */
static bool plan_cut(const struct rdsib_session *session, const struct rdsib_frame *frame,
		     const struct rdsib_flow *flow, u32 header, struct cut *cut)
{
	const struct rdsib_msg *msg = rdsib_flow_head(flow);
	u32 left = msg->len - flow->sent;
	u32 least = min_t(u32, left, RDSIB_MIN_PIECE);

	if (head_room(session, frame) < header)
		return false;
	if (msg->first.buf) {
		cut->after = flow->cursor;
		cut->gather = frame->gather;
		cut->len = gather(&cut->gather, &cut->after,
				  min(left, room(session, frame) - header));
		cut->bulk = cut->len >= least;
		if (cut->bulk || (msg->len > COPY_LIMIT && !is_empty(frame)))
			return cut->bulk;
	}

	cut->bulk = false;
	cut->len = min(left, round_down(head_room(session, frame) - header, RDSIB_PACKET_ALIGN));
	/* A small message is cheaper whole, in the next frame. */
	if (!msg->first.buf && !is_empty(frame))
		least = left;
	return cut->len >= least;
}

/* Hand back what is granted and unused. There is room for the packet. */
static void put_release(struct rdsib_session *session, struct rdsib_frame *frame)
{
	struct rdsib_grant *grant = &session->proto.tx_grant;
	struct rdsib_packet packet = {
		.type = RDSIB_PACKET_RELEASE,
		.remaining = rdsib_grant_unused(grant),
	};

	session->outbox.release_due = false;
	if (!packet.remaining)
		return;
	rdsib_grant_release(grant, packet.remaining);
	put_header(frame, &packet);
}

/* Ask now for the flow's next message, so that the grant is here when this one ends. */
static void ask_ahead(struct rdsib_session *session, struct rdsib_flow *flow)
{
	const struct rdsib_msg *next = list_next_entry(rdsib_flow_head(flow), node);

	if (flow->count > 1 && rdsib_grant_needed(next->len))
		rdsib_control_ask_grant(&session->proto, next->len);
}

/* Take reassembly room for the flow's first message, or have the flow wait in line for it. */
static bool take_grant(struct rdsib_session *session, struct rdsib_frame *frame,
		       struct rdsib_flow *flow)
{
	struct rdsib_grant *grant = &session->proto.tx_grant;
	u32 len = rdsib_flow_head(flow)->len;
	bool large = rdsib_grant_needed(len);
	struct rdsib_line *line = &session->outbox.lines[large];
	bool in_turn = !line->count || rdsib_line_first(line) == flow;

	if (in_turn && rdsib_grant_covers(grant, len)) {
		rdsib_grant_begin(grant, len);
		rdsib_line_leave(flow);
		list_add(&flow->grant_node, &session->outbox.begun);
		if (large && !line->count)
			ask_ahead(session, flow);
		return true;
	}
	if (in_turn && large) {
		put_release(session, frame);
		rdsib_control_ask_grant(&session->proto, len);
	}
	rdsib_line_join(line, flow, len);
	rdsib_flow_hold(&session->outbox, flow);
	return false;
}

static void finish_message(struct rdsib_session *session, struct rdsib_frame *frame,
			   struct rdsib_flow *flow, struct rdsib_msg *msg)
{
	struct rdsib_outbox *outbox = &session->outbox;

	rdsib_flow_remove(outbox, flow, msg);
	rdsib_flow_settle(outbox, flow);
	if (!msg->tx.route) {
		outbox->replies--;
		rdsib_msg_free(msg);
		return;
	}
	msg->tx.bufid = frame->bufid;
	list_add_tail(&msg->node, &outbox->unacked);
	frame->ack_now |= rdsib_route_framed(msg->tx.route, msg);
}

static void put_cut(struct rdsib_session *session, struct rdsib_frame *frame,
		    struct rdsib_flow *flow, const struct cut *cut, struct rdsib_packet *packet)
{
	if (cut->bulk) {
		packet->flags |= RDSIB_PACKET_BULK;
		frame->gather = cut->gather;
		frame->len += cut->len;
		flow->cursor = cut->after;
	}
	put_header(frame, packet);
	if (!cut->bulk) {
		put_payload(frame, &flow->cursor, cut->len);
		rdsib_count_n(&session->tally, tx_bytes_recopied, cut->len);
	}
	frame->payload += cut->len;
	flow->served += sizeof(struct rdsib_wire_packet) + cut->len;
}

/* Returns false if the frame is full. Otherwise the flow has sent a packet or left the turns. */
static bool put_data(struct rdsib_session *session, struct rdsib_frame *frame,
		     struct rdsib_flow *flow)
{
	struct rdsib_msg *msg = rdsib_flow_head(flow);
	bool first = !flow->sent;
	struct rdsib_packet packet = {
		.type = msg->type,
		.flags = first ? msg->flags | RDSIB_PACKET_FIRST : 0,
		.sendport = msg->sendport,
		.recvport = msg->recvport,
		.cookie = msg->cookie,
	};
	struct cut cut;

	if (first)
		flow->cursor = (struct rdsib_cursor) { &msg->first };
	if (!plan_cut(session, frame, flow, rdsib_packet_header_size(packet.flags), &cut))
		return false;
	packet.datalen = cut.len;
	packet.remaining = msg->len - flow->sent - cut.len;
	if (first && packet.remaining && !take_grant(session, frame, flow))
		return true;

	put_cut(session, frame, flow, &cut, &packet);
	if (packet.remaining) {
		rdsib_flow_advance(&session->outbox, flow, cut.len);
		return true;
	}
	if (!first)
		rdsib_grant_end(&session->proto.tx_grant, msg->len);
	finish_message(session, frame, flow, msg);
	return true;
}

static void put_abort(struct rdsib_session *session, struct rdsib_frame *frame,
		      struct rdsib_flow *flow)
{
	struct rdsib_packet packet = {
		.type = RDSIB_PACKET_ABORT,
		.sendport = flow->keyed.key,
		.recvport = rdsib_flow_recvport(flow),
	};

	put_header(frame, &packet);
	rdsib_grant_end(&session->proto.tx_grant, flow->aborted);
	rdsib_count(&session->tally, tx_aborts);
	flow->aborted = 0;
	rdsib_flow_settle(&session->outbox, flow);
}

/* Returns false if the frame is full. Otherwise the flow has sent a packet or left the turns. */
static bool take_turn(struct rdsib_session *session, struct rdsib_frame *frame,
		      struct rdsib_flow *flow)
{
	if (flow->aborted) {
		put_abort(session, frame, flow);
	} else if (flow->sent) {
		return put_data(session, frame, flow);
	} else if (rdsib_proto_closing(&session->proto) ||
		   rdsib_flow_expiring(&session->outbox, flow)) {
		rdsib_line_leave(flow);
		rdsib_flow_hold(&session->outbox, flow);
	} else if (rdsib_stall_view_has(&session->proto.stalled, rdsib_flow_recvport(flow))) {
		rdsib_review_flow(session, flow);
	} else {
		return put_data(session, frame, flow);
	}
	return true;
}

/* The frame's size bounds the turns that send, and the budget those that do not. */
static void fill(struct rdsib_session *session, struct rdsib_frame *frame)
{
	struct rdsib_outbox *outbox = &session->outbox;
	int budget = RDSIB_WALK_BUDGET;
	struct rdsib_flow *flow;
	u32 len;

	if (outbox->release_due && !outbox->lines[true].count)
		put_release(session, frame);
	while (head_room(session, frame) >= sizeof(struct rdsib_wire_packet)) {
		rdsib_flows_admit(session);
		flow = rdsib_flow_next_turn(outbox);
		if (!flow) {
			if (outbox->release_due)
				put_release(session, frame);
			return;
		}
		len = frame->len;
		if (!take_turn(session, frame, flow) ||
		    (frame->len == len && !rdsib_session_spend(session, &budget)))
			return;
	}
}

/* Build the next frame and keep it for replay. Returns NULL if there was nothing to put in. */
struct rdsib_frame *rdsib_frame_build(struct rdsib_session *session)
{
	struct rdsib_frame *frame = rdsib_frame_alloc(session);
	int i;

	if (!frame)
		return NULL;
	frame->bufid = session->proto.built + 1;
	fill(session, frame);
	if (is_empty(frame)) {
		rdsib_frame_free(frame);
		return NULL;
	}

	/* So far the messages held the bulk's buffers, but a cancel frees messages. */
	for (i = 1; i < frame->gather.count; i++)
		rdsib_buf_get(frame->gather.span[i].buf);
	rdsib_frame_header(frame)->bulk_length = cpu_to_be16(frame->len -
							     frame->gather.span[0].len);
	session->proto.built++;
	list_add_tail(&frame->node, &session->outbox.frames);
	return frame;
}
