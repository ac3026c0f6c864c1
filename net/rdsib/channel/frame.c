// SPDX-License-Identifier: GPL-2.0
/* The flows' messages are packed into frames, which are kept for replay until they are acked. */

#include "channel/private.h"

/* With no SGE left, a message up to this length is copied rather than end the frame. */
#define COPY_LIMIT	(4 * RDSIB_BULK_LENGTH)

/* A cut plans the next packet of a message. */
struct cut {
	u32 len;
	bool bulk;
	struct rdsib_cursor from;
	struct rdsib_cursor after;	/* these two are set if it is @bulk */
	struct rdsib_gather gather;
};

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
	const struct rdsib_grant *grant = &channel->proto.tx_grant;
	bool again = rdsib_pool_trim(channel->frames.pool);

	/* While a long message is open, the grant may be meant for the next one. */
	channel->frames.release_due = rdsib_grant_unused(grant) && !grant->open_large;
	return rdsib_pool_trim(channel->frames.page_pool) || again;
}

/* Returns an empty frame, or NULL for lack of memory. */
struct rdsib_frame *rdsib_frame_alloc(struct rdsib_channel *channel)
{
	struct rdsib_frame *frame = kmalloc(sizeof(*frame), GFP_ATOMIC | __GFP_NOWARN);
	struct rdsib_frames *frames = &channel->frames;
	struct rdsib_buf *head = NULL;

	if (frame && channel->proto.packet_size > frames->page_pool->size)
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
		.gather = { { { head, 0, sizeof(struct rdsib_wire_frame) } }, 1 },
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

static u32 frame_head_room(const struct rdsib_channel *channel, const struct rdsib_frame *frame)
{
	const struct rdsib_span *head = &frame->gather.span[0];

	return min(channel->proto.packet_size - frame->len, head->buf->pool->size - head->len);
}

static u8 *frame_head_end(const struct rdsib_frame *frame)
{
	return frame->gather.span[0].buf->data + frame->gather.span[0].len;
}

static void frame_grow_head(struct rdsib_frame *frame, u32 len)
{
	frame->gather.span[0].len += len;
	frame->len += len;
}

static void frame_put_header(struct rdsib_frame *frame, const struct rdsib_packet *packet)
{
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

static void frame_copy_payload(struct rdsib_frame *frame, struct rdsib_cursor *cursor, u32 len)
{
	u32 padded = ALIGN(len, RDSIB_PACKET_ALIGN);
	u8 *to = frame_head_end(frame);

	if (padded != len)
		memset(to + padded - RDSIB_PACKET_ALIGN, 0, RDSIB_PACKET_ALIGN);
	while (len) {
		const u8 *from = cursor->piece->data + cursor->offset;
		u32 part = cursor_advance(cursor, len);

		memcpy(to, from, part);
		to += part;
		len -= part;
	}
	frame_grow_head(frame, padded);
}

/* Add up to @want bytes to the bulk, as far as the SGEs reach. Returns how many. */
static u32 gather_payload(struct rdsib_gather *gather, struct rdsib_cursor *cursor, u32 want)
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
		part = cursor_advance(cursor, want - got);
		span->len += part;
		got += part;
	}
	return got;
}

/* Decide how much of the flow's first message goes in. Returns false if the frame is full. */
static bool frame_plan_cut(const struct rdsib_channel *channel, const struct rdsib_frame *frame,
			   const struct rdsib_flow *flow, u32 header, struct cut *cut)
{
	const struct rdsib_msg *msg = rdsib_flow_head(flow);
	u32 room = channel->proto.packet_size - frame->len;
	u32 head_room = frame_head_room(channel, frame);
	u32 left = msg->len - flow->sent;
	u32 least = min_t(u32, left, RDSIB_MIN_PIECE);

	if (head_room < header)
		return false;
	cut->from = flow->sent ? flow->cursor : (struct rdsib_cursor) { &msg->first };
	if (msg->first.buf) {
		cut->after = cut->from;
		cut->gather = frame->gather;
		cut->len = gather_payload(&cut->gather, &cut->after, min(left, room - header));
		cut->bulk = cut->len >= least;
		if (cut->bulk || (msg->len > COPY_LIMIT && !frame_is_empty(frame)))
			return cut->bulk;
	}

	cut->bulk = false;
	cut->len = min(left, round_down(head_room - header, RDSIB_PACKET_ALIGN));
	/* A small message is cheaper whole, in the next frame. */
	if (!msg->first.buf && !frame_is_empty(frame))
		least = left;
	return cut->len >= least;
}

/* Hand back what is granted and unused. The frame has room for the packet. */
static void frame_put_release(struct rdsib_channel *channel, struct rdsib_frame *frame)
{
	struct rdsib_packet packet = {
		.type = RDSIB_PACKET_RELEASE,
		.remaining = rdsib_grant_unused(&channel->proto.tx_grant),
	};

	channel->frames.release_due = false;
	if (!packet.remaining)
		return;
	rdsib_grant_release(&channel->proto.tx_grant, packet.remaining);
	frame_put_header(frame, &packet);
}

/* If no grant is on its way, a long message needs a turn to ask for one. */
bool rdsib_frame_must_wait(const struct rdsib_peer *peer, u32 len)
{
	const struct rdsib_grant *grant = &peer->channel->proto.tx_grant;

	return !rdsib_grant_covers(grant, len) &&
	       !(rdsib_grant_needed(len) && grant->asked == grant->granted);
}

/* Take reassembly room for the flow's first message. Returns false if the flow has to wait. */
static bool frame_take_grant(struct rdsib_channel *channel, struct rdsib_frame *frame,
			     const struct rdsib_flow *flow)
{
	const struct rdsib_msg *msg = rdsib_flow_head(flow), *next = list_next_entry(msg, node);
	bool large = rdsib_grant_needed(msg->len);
	struct rdsib_waitq *queue = &channel->peer->flows.waiting[large];

	if (queue->count && rdsib_waitq_first(queue) != flow)
		return false;
	if (rdsib_grant_covers(&channel->proto.tx_grant, msg->len)) {
		rdsib_grant_begin(&channel->proto.tx_grant, msg->len);
		/* If no other flow waits, the next message's grant can come while this one goes. */
		if (large && queue->count <= 1 && flow->count > 1 && rdsib_grant_needed(next->len))
			rdsib_control_ask_grant(&channel->proto, next->len);
		return true;
	}
	if (large) {
		frame_put_release(channel, frame);
		rdsib_control_ask_grant(&channel->proto, msg->len);
	}
	return false;
}

static void frame_put_cut(struct rdsib_channel *channel, struct rdsib_frame *frame, struct cut *cut,
			  struct rdsib_packet *packet)
{
	if (cut->bulk) {
		packet->flags |= RDSIB_PACKET_BULK;
		frame->gather = cut->gather;
		frame->len += cut->len;
	}
	frame_put_header(frame, packet);
	if (!cut->bulk) {
		cut->after = cut->from;
		frame_copy_payload(frame, &cut->after, cut->len);
		rdsib_count_n(&channel->peer->tally, tx_bytes_recopied, cut->len);
	}
	frame->payload += cut->len;
}

/* Returns false if the frame is full. Otherwise the flow has sent a packet, or waits. */
static bool frame_put_data(struct rdsib_channel *channel, struct rdsib_frame *frame,
			   struct rdsib_flow *flow)
{
	const struct rdsib_msg *msg = rdsib_flow_head(flow);
	bool first = !flow->sent;
	struct rdsib_packet packet = {
		.type = msg->type,
		.flags = first ? msg->flags | RDSIB_PACKET_FIRST : 0,
		.sendport = msg->sendport,
		.recvport = msg->recvport,
		.cookie = msg->cookie,
	};
	struct cut cut;

	if (!frame_plan_cut(channel, frame, flow, rdsib_packet_header_size(packet.flags), &cut))
		return false;
	packet.datalen = cut.len;
	packet.remaining = msg->len - flow->sent - cut.len;
	if (first && packet.remaining && !frame_take_grant(channel, frame, flow)) {
		rdsib_flow_wait(channel->peer, flow);
		return true;
	}

	frame_put_cut(channel, frame, &cut, &packet);
	if (packet.remaining) {
		rdsib_flow_advance(channel->peer, flow, cut.len, cut.after);
		return true;
	}
	if (!first)
		rdsib_grant_end(&channel->proto.tx_grant, msg->len);
	frame->ack_now |= rdsib_outbox_sent(channel->peer, flow, frame->bufid);
	return true;
}

static void frame_put_abort(struct rdsib_channel *channel, struct rdsib_frame *frame,
			    struct rdsib_flow *flow)
{
	struct rdsib_packet packet = {
		.type = RDSIB_PACKET_ABORT,
		.sendport = flow->keyed.key,
		.recvport = rdsib_flow_recvport(flow),
	};

	frame_put_header(frame, &packet);
	rdsib_grant_end(&channel->proto.tx_grant, flow->aborted);
	rdsib_count(&channel->peer->tally, tx_aborts);
	rdsib_flow_end_abort(channel->peer, flow);
}

/* The frame's size bounds the turns that send, and the budget bounds those that do not. */
static void frame_fill(struct rdsib_channel *channel, struct rdsib_frame *frame)
{
	bool may_begin = !rdsib_proto_closing(&channel->proto);
	struct rdsib_peer *peer = channel->peer;
	int budget = RDSIB_WALK_BUDGET;
	struct rdsib_flow *flow;

	if (channel->frames.release_due && !peer->flows.waiting[true].count)
		frame_put_release(channel, frame);
	while (frame_head_room(channel, frame) >= sizeof(struct rdsib_wire_packet)) {
		u32 len = frame->len;

		flow = rdsib_outbox_next(peer, may_begin, &budget);
		if (!flow) {
			if (channel->frames.release_due && budget >= 0)
				frame_put_release(channel, frame);
			return;
		}
		if (flow->aborted)
			frame_put_abort(channel, frame, flow);
		else if (!frame_put_data(channel, frame, flow) ||
			 (frame->len == len && !rdsib_peer_spend(peer, &budget)))
			return;
	}
}

/* Build the next frame, which the caller posts at once. Returns NULL if it would be empty. */
struct rdsib_frame *rdsib_frame_build(struct rdsib_channel *channel)
{
	struct rdsib_frame *frame = rdsib_frame_alloc(channel);
	int i;

	if (!frame)
		return NULL;
	frame->bufid = channel->proto.built + 1;
	frame_fill(channel, frame);
	if (frame_is_empty(frame)) {
		rdsib_frame_free(frame);
		return NULL;
	}

	/* So far the messages held the bulk's buffers, but a cancel frees messages. */
	for (i = 1; i < frame->gather.count; i++)
		rdsib_buf_get(frame->gather.span[i].buf);
	rdsib_frame_header(frame)->bulk_length = cpu_to_be16(frame->len -
							     frame->gather.span[0].len);
	list_add_tail(&frame->node, &channel->frames.unacked);
	channel->frames.unacked_bytes += frame->payload;
	return frame;
}
