// SPDX-License-Identifier: GPL-2.0
/* This decides what goes into the next frame. Flows and remote operations take turns. */

#include "channel/private.h"

/* The far end takes a frame in one hold of its lock. This many of 48 bytes fill one. */
#define PACKETS_A_FRAME	(2 * RDSIB_WALK_BUDGET)
static_assert(PACKETS_A_FRAME + RDSIB_MAX_GROUP <= RDSIB_MAX_FAN_OUT);

/* Hand back what is granted and unused. The frame has room for the packet. */
static void frame_put_release(struct rdsib_channel *channel, struct rdsib_frame *frame)
{
	struct rdsib_packet packet = {
		.type = RDSIB_PACKET_RELEASE,
		.remaining = rdsib_grant_unused(&channel->proto.tx_grant),
	};

	channel->filler.release_due = false;
	if (!packet.remaining)
		return;
	rdsib_grant_release(&channel->proto.tx_grant, packet.remaining);
	rdsib_frame_put_header(frame, &packet);
}

/* If no grant is on its way, a long message needs a turn to ask for one. */
bool rdsib_fill_must_wait(const struct rdsib_peer *peer, u32 len)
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

static void frame_end_message(struct rdsib_channel *channel, struct rdsib_frame *frame,
			      struct rdsib_flow *flow)
{
	if (rdsib_outbox_sent(channel->peer, flow, channel->proto.built + 1,
			      channel->proto.link.pace.window))
		rdsib_frame_ask_ack(frame);
}

static bool wants_receipt(const struct rdsib_channel *channel, const struct rdsib_msg *msg)
{
	return unlikely(msg->tx.receipt) && channel->proto.link.features & RDSIB_FEATURE_RECEIPTS;
}

/* RECEIPTS has come, with a body of @len bytes. */
void rdsib_fill_receipts(struct rdsib_channel *channel, const struct rdsib_wire_receipts *wire,
			 size_t len)
{
	rdsib_outbox_receipts(channel->peer, channel->proto.receipts.heard,
			      len >= sizeof(*wire) ? wire->refused : NULL);
	if (rdsib_receipts_may_ask(&channel->proto.receipts))
		rdsib_flows_resume(channel->peer);
}

/* Returns the header of the flow's next packet, but for its lengths. */
static struct rdsib_packet packet_header(const struct rdsib_channel *channel,
					 const struct rdsib_flow *flow)
{
	const struct rdsib_msg *msg = rdsib_flow_head(flow);
	struct rdsib_packet packet = {
		.type = msg->type,
		.sendport = msg->sendport,
		.recvport = msg->recvport,
		.cookie = msg->cookie,
	};

	if (flow->sent)
		return packet;
	packet.flags = msg->flags | RDSIB_PACKET_FIRST;
	if (wants_receipt(channel, msg))
		packet.flags |= RDSIB_PACKET_RECEIPT;
	if (unlikely(msg->tx.op || msg->is_copy)) {
		packet.type = msg->is_copy ? RDSIB_PACKET_GROUP : RDSIB_PACKET_FOLLOWER;
		packet.flags |= RDSIB_PACKET_COOKIE;
	}
	return packet;
}

/* Returns false if the frame is full. Otherwise the flow has sent a packet, or waits. */
static bool frame_put_data(struct rdsib_channel *channel, struct rdsib_frame *frame,
			   struct rdsib_flow *flow)
{
	struct rdsib_progress progress = { flow->sent, flow->cursor };
	struct rdsib_msg *msg = rdsib_flow_head(flow);
	bool first = !flow->sent;
	struct rdsib_packet packet = packet_header(channel, flow);
	bool receipt = wants_receipt(channel, msg);
	struct rdsib_cut cut;

	if (!rdsib_frame_plan_cut(channel, frame, msg, progress,
				  rdsib_packet_header_size(packet.type, packet.flags), &cut))
		return false;
	packet.datalen = cut.len;
	packet.remaining = msg->len - flow->sent - cut.len;
	if (receipt && !packet.remaining && !rdsib_receipts_may_ask(&channel->proto.receipts)) {
		rdsib_flow_hold(channel->peer, flow);
		return true;
	}
	if (first && packet.remaining && !frame_take_grant(channel, frame, flow)) {
		rdsib_flow_wait(channel->peer, flow);
		return true;
	}

	rdsib_frame_put_cut(channel, frame, &cut, &packet);
	if (unlikely(msg->tx.op))
		rdsib_op_hooks.followed(channel->peer, msg);
	if (packet.remaining) {
		rdsib_flow_advance(channel->peer, flow, cut.len, cut.after);
		return true;
	}
	if (!first)
		rdsib_grant_end(&channel->proto.tx_grant, msg->len);
	if (unlikely(msg->is_copy))
		rdsib_frame_count_fan_out(frame, rdsib_copy_of(msg)->members);
	if (receipt)
		rdsib_outbox_await_receipt(channel->peer, flow,
					   rdsib_receipts_ask(&channel->proto.receipts),
					   channel->proto.link.pace.window);
	else
		frame_end_message(channel, frame, flow);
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

	rdsib_frame_put_header(frame, &packet);
	rdsib_grant_end(&channel->proto.tx_grant, flow->aborted);
	rdsib_count(&channel->peer->tally, tx_aborts);
	rdsib_flow_end_abort(channel->peer, flow);
}

/* Returns false if the frame is full, or the budget has run out. */
static bool frame_put_flow(struct rdsib_channel *channel, struct rdsib_frame *frame,
			   struct rdsib_flow *flow, int *budget)
{
	u32 len = frame->len;

	if (flow->aborted)
		frame_put_abort(channel, frame, flow);
	else if (!flow->sent && rdsib_frame_put_whole(channel, frame, rdsib_flow_head(flow)))
		frame_end_message(channel, frame, flow);
	else if (!frame_put_data(channel, frame, flow))
		return false;
	channel->filler.op_lead -= min(channel->filler.op_lead, frame->len - len);
	return frame->len != len || rdsib_peer_spend(channel->peer, budget);
}

static bool frame_put_operation(struct rdsib_channel *channel, struct rdsib_frame *frame)
{
	u32 len = frame->len;

	if (likely(!channel->operating) ||
	    !rdsib_op_hooks.fill(channel->peer, frame, !channel->filler.op_lead))
		return false;
	channel->filler.op_lead = min_t(u32, channel->filler.op_lead + frame->len - len,
					RDSIB_MAX_PACKET_SIZE);
	return true;
}

/* Notes are few and short, so they go first. */
static void frame_put_notes(struct rdsib_peer *peer, struct rdsib_frame *frame)
{
	struct rdsib_wire_note note;
	struct rdsib_packet packet = { .type = RDSIB_PACKET_NOTE, .body = &note };

	while (rdsib_notes_pending(&peer->notes) &&
	       rdsib_frame_room(frame) >= rdsib_packet_header_size(packet.type, 0)) {
		rdsib_notes_next(peer, &note);
		rdsib_frame_put_header(frame, &packet);
	}
}

/* The budget bounds the turns that send nothing, and the frame those that do. */
static void frame_fill(struct rdsib_channel *channel, struct rdsib_frame *frame)
{
	bool may_begin = !rdsib_proto_closing(&channel->proto);
	struct rdsib_filler *filler = &channel->filler;
	struct rdsib_peer *peer = channel->peer;
	int budget = RDSIB_WALK_BUDGET;
	struct rdsib_flow *flow;

	filler->release_due &= !channel->proto.link.close_sent;
	if (filler->release_due && !peer->flows.waiting[true].count)
		frame_put_release(channel, frame);
	if (may_begin)
		frame_put_notes(peer, frame);
	while (frame->packets < PACKETS_A_FRAME &&
	       rdsib_frame_room(frame) >= sizeof(struct rdsib_wire_packet)) {
		if (frame_put_operation(channel, frame))
			continue;
		flow = rdsib_outbox_next(peer, may_begin, &budget);
		if (flow && frame_put_flow(channel, frame, flow, &budget))
			continue;
		if (flow || budget < 0)
			return;
		if (!filler->op_lead) {
			if (filler->release_due)
				frame_put_release(channel, frame);
			return;
		}
		filler->op_lead = 0;
	}
}

/*
 * Build the next frame, which the caller posts at once. About @pending bytes wait for one.
 * Returns NULL if it would be empty.
 */
struct rdsib_frame *rdsib_fill_frame(struct rdsib_channel *channel, u64 pending)
{
	struct rdsib_frame *frame = rdsib_frame_alloc(channel, pending);

	if (!frame)
		return NULL;
	frame_fill(channel, frame);
	return rdsib_frame_seal(channel, frame);
}

/* While a long message is open, an unused grant may be meant for the next one. */
void rdsib_fill_tidy(struct rdsib_channel *channel)
{
	const struct rdsib_grant *grant = &channel->proto.tx_grant;

	channel->filler.release_due = rdsib_grant_unused(grant) && !grant->open_large;
}
