// SPDX-License-Identifier: GPL-2.0
/* The channel posts what is due, and frees what is acked. */

#include "channel/private.h"
#include "trace.h"

static void post_control(struct rdsib_channel *channel, struct rdsib_wire_control *control,
			 size_t len)
{
	rdsib_count(&channel->peer->tally, tx_control);
	rdsib_count_code(channel->peer, RDSIB_STAT_tx_stall, control->code);
	if (control->code <= RDSIB_UNSTALL_PORTS)
		rdsib_stall_packet(channel->peer, control, len, true, false);
	rdsib_link_send_control(channel->link, len);
}

/* Returns where to write a control packet's code and body. On NULL, the worker will run again. */
struct rdsib_wire_control *rdsib_transmit_slot(struct rdsib_channel *channel)
{
	struct rdsib_wire_control *control = NULL;

	lockdep_assert_held(&channel->peer->lock);
	if (channel->link && rdsib_control_may_send(&channel->proto))
		control = rdsib_link_control_slot(channel->link);
	if (!control)
		rdsib_timer_retry(channel->peer);
	return control;
}

void rdsib_transmit_control(struct rdsib_channel *channel, struct rdsib_wire_control *control,
			    size_t body)
{
	lockdep_assert_held(&channel->peer->lock);
	post_control(channel, control,
		     rdsib_control_stamp(&channel->proto, control, body, rdsib_now()));
}

static void post_due_controls(struct rdsib_channel *channel, u64 now)
{
	struct rdsib_wire_control *control;
	size_t len;

	while ((control = rdsib_link_control_slot(channel->link)) &&
	       (len = rdsib_control_next(&channel->proto, control, now)))
		post_control(channel, control, len);
}

static void post_ack_word(struct rdsib_channel *channel, u64 now)
{
	struct rdsib_proto *proto = &channel->proto;
	struct rdsib_wire_ack_word word;

	if (!rdsib_link_control_slot(channel->link) || !rdsib_window_write_ack(proto, &word, now))
		return;
	rdsib_count(&channel->peer->tally, tx_ack_writes);
	rdsib_link_write_ack(channel->link, &word, proto->link.peer_ack_addr,
			     proto->link.peer_ack_rkey);
}

static void queue_frame(struct rdsib_channel *channel, const struct rdsib_frame *frame, u64 now)
{
	struct rdsib_proto *proto = &channel->proto;

	rdsib_window_stamp(proto, rdsib_frame_header(frame), frame->bufid, frame->ack_now, now);
	trace_rdsib_frame_tx(&channel->peer->key, frame->bufid, proto->received, frame->len);
	rdsib_count(&channel->peer->tally, tx_frames);
	rdsib_link_queue_frame(channel->link, frame->gather.span, frame->gather.count);
}

static void queue_replayed_frame(struct rdsib_channel *channel, u64 now)
{
	const struct rdsib_frame *frame;

	list_for_each_entry(frame, &channel->frames.unacked, node) {
		if (frame->bufid > channel->proto.link.posted) {
			rdsib_count(&channel->peer->tally, tx_frames_replayed);
			queue_frame(channel, frame, now);
			return;
		}
	}
}

static bool queue_empty_frame(struct rdsib_channel *channel, u64 now)
{
	struct rdsib_frame *frame = rdsib_frame_alloc(channel);

	if (!frame)
		return false;
	rdsib_count(&channel->peer->tally, tx_frames_empty);
	queue_frame(channel, frame, now);
	rdsib_frame_free(frame);
	return true;
}

/* While frames are in flight, messages gather until they fill the next one. */
static bool messages_gathering(const struct rdsib_channel *channel)
{
	return channel->proto.link.in_flight &&
	       channel->peer->flows.ready_bytes < channel->proto.packet_size;
}

static bool queue_new_frame(struct rdsib_channel *channel, bool flush, u64 now)
{
	struct rdsib_frame *frame;

	if (!rdsib_flows_any_ready(channel->peer) && !channel->frames.release_due) {
		channel->urgency.flush = false;
		return false;
	}
	if (!flush && messages_gathering(channel))
		return false;
	frame = rdsib_frame_build(channel);
	if (frame)
		queue_frame(channel, frame, now);
	return frame;
}

static void post_due_frames(struct rdsib_channel *channel, u64 now)
{
	bool flush = channel->urgency.flush || !channel->proto.link.in_flight;
	bool more = true;

	while (more && !rdsib_link_failure(channel->link)) {
		switch (rdsib_window_next(&channel->proto)) {
		case RDSIB_NEXT_REPLAY:
			queue_replayed_frame(channel, now);
			break;
		case RDSIB_NEXT_EMPTY:
			more = queue_empty_frame(channel, now);
			break;
		case RDSIB_NEXT_NEW:
			more = queue_new_frame(channel, flush, now);
			break;
		default:
			more = false;
		}
	}
	rdsib_link_post_frames(channel->link);
}

/* The control upcall must not call this, since its buffer has yet to be posted again. */
void rdsib_transmit(struct rdsib_peer *peer)
{
	struct rdsib_channel *channel = peer->channel;
	struct rdsib_proto *proto = &channel->proto;
	u64 now = rdsib_now();

	lockdep_assert_held(&peer->lock);
	if (unlikely(peer->moving || peer->dead) || !rdsib_channel_linked(channel))
		return;
	/* Frames go first, to carry acks and credits, but no credit may pass news of a stall. */
	if (rdsib_stall_news_pending(&peer->stalls.news))
		post_due_controls(channel, now);
	post_due_frames(channel, now);
	if (channel->urgency.ack_needed > proto->acked)
		rdsib_window_want_ack(proto);
	post_due_controls(channel, now);
	post_ack_word(channel, now);
	rdsib_timer_arm(peer, rdsib_proto_deadline(proto, now));
}

/* The first message on a channel with no link has the worker dial. */
void rdsib_transmit_queued(struct rdsib_peer *peer)
{
	if (!peer->channel->link && peer->outbox.messages == 1)
		rdsib_peer_kick(peer);
	else if (!messages_gathering(peer->channel))
		rdsib_transmit(peer);
}

void rdsib_transmit_hurry(struct rdsib_peer *peer, u64 seq)
{
	struct rdsib_urgency *urgency = &peer->channel->urgency;

	urgency->flush = true;
	urgency->ack_needed = max(urgency->ack_needed, min(seq, peer->channel->proto.built));
	rdsib_transmit(peer);
}

/* proto.acked may have risen. @way is the counter for how. */
void rdsib_transmit_acked(struct rdsib_channel *channel, enum rdsib_counter way)
{
	if (!rdsib_frames_free(channel, channel->proto.acked))
		return;
	rdsib_tally_add(&channel->peer->tally, way, 1);
	trace_rdsib_ack(&channel->peer->key, channel->proto.acked, rdsib_counter_name(way));
	rdsib_outbox_acked(channel->peer, channel->proto.acked);
}

/* Read the ack word, also that of a failed link. Returns whether frames are in flight. */
bool rdsib_transmit_poll(struct rdsib_peer *peer)
{
	struct rdsib_channel *channel = peer->channel;
	struct rdsib_wire_ack_word word;

	lockdep_assert_held(&peer->lock);
	if (channel->link && !list_empty(&channel->frames.unacked)) {
		rdsib_link_read_ack(channel->link, &word);
		rdsib_window_ack_word(&channel->proto, &word);
		rdsib_transmit_acked(channel, RDSIB_STAT_acks_by_word);
	}
	return channel->proto.link.in_flight;
}

/* The stream is over, so no frame of it will be acked. */
void rdsib_transmit_forget(struct rdsib_channel *channel)
{
	rdsib_frames_free(channel, U64_MAX);
	channel->urgency.ack_needed = 0;
}
