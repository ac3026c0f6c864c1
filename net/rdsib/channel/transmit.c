// SPDX-License-Identifier: GPL-2.0
/* The channel posts what is due, and frees what is acked. */

#include "channel/private.h"
#include "trace.h"

/* This bounds the messages that are framed in one hold of the lock. */
#define PACKETS_A_RUN	(4 * RDSIB_WALK_BUDGET)
/* No RDMA request is longer, so that frames can pass between them. */
#define MAX_CHUNK	SZ_128K

static void post_control(struct rdsib_channel *channel, struct rdsib_wire_control *control,
			 size_t len)
{
	rdsib_count(&channel->peer->tally, tx_control);
	rdsib_count_code(channel->peer, RDSIB_STAT_tx_stall, control->code);
	if (control->code <= RDSIB_UNSTALL_PORTS)
		rdsib_stall_packet(channel->peer, control, len, true, false);
	rdsib_link_send_control(channel->link, len);
}

/* Returns where to write a control packet's code and body, or NULL until a later batch. */
struct rdsib_wire_control *rdsib_transmit_slot(struct rdsib_channel *channel)
{
	lockdep_assert_held(&channel->peer->lock);
	if (!channel->link || !rdsib_control_may_send(&channel->proto))
		return NULL;
	return rdsib_link_control_slot(channel->link);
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

/* A run is the requests for the data lane that are posted together. */
struct run {
	u64 now;
	u32 packets;
	bool flush;			/* small messages do not gather */
	bool needs_signal;		/* the last request does, unless another follows */
};

static void run_signal_last(struct rdsib_channel *channel, struct run *run)
{
	rdsib_link_signal_last(channel->link);
	if (rdsib_window_signal(&channel->proto, run->now))
		rdsib_pace_begin_timing(&channel->proto.link.pace, ktime_get());
	run->needs_signal = false;
}

/* A request that is @quiet holds no memory, so nothing waits for its completion. */
static void run_add(struct rdsib_channel *channel, struct run *run, u32 bytes, bool single,
		    bool quiet)
{
	run->needs_signal |= !quiet;
	if (rdsib_pace_add(&channel->proto.link.pace, bytes, single))
		run_signal_last(channel, run);
}

static void queue_frame(struct rdsib_channel *channel, struct run *run,
			const struct rdsib_frame *frame)
{
	struct rdsib_proto *proto = &channel->proto;
	/* A write and the message behind it count as one. */
	bool single = frame->packets <= 2;
	/* A second frame before the ack is signalled, so that a stream gathers from then on. */
	bool quiet = frame->len <= rdsib_link_info(channel->link)->max_inline &&
		     frame->gather.count == 1 && !proto->link.pace.awaited &&
		     proto->acked + 1 == frame->bufid;

	rdsib_window_stamp(proto, rdsib_frame_header(frame), frame->bufid, frame->ack_now,
			   run->now);
	trace_rdsib_frame_tx(&channel->peer->key, frame->bufid, proto->received, frame->len);
	rdsib_count(&channel->peer->tally, tx_frames);
	rdsib_link_queue_frame(channel->link, frame->gather.span, frame->gather.count, frame->len);
	run->packets += frame->packets;
	run_add(channel, run, frame->len, single, quiet);
}

static bool reserve_request(struct rdsib_channel *channel)
{
	int err = rdsib_link_reserve(channel->link);

	if (err == -ENOMEM)
		rdsib_timer_retry(channel->peer);
	return !err;
}

static bool queue_replayed_frame(struct rdsib_channel *channel, struct run *run)
{
	const struct rdsib_frame *frame;

	if (!reserve_request(channel))
		return false;
	list_for_each_entry(frame, &channel->frames.unacked, node) {
		if (frame->bufid > channel->proto.link.posted) {
			rdsib_count(&channel->peer->tally, tx_frames_replayed);
			queue_frame(channel, run, frame);
			return true;
		}
	}
	return false;
}

/* It is posted at once, since an inline frame must last until then. */
static bool queue_empty_frame(struct rdsib_channel *channel, struct run *run)
{
	struct rdsib_frame *frame = reserve_request(channel) ? rdsib_frame_alloc(channel, 0) : NULL;

	if (!frame)
		return false;
	rdsib_count(&channel->peer->tally, tx_frames_empty);
	queue_frame(channel, run, frame);
	if (run->needs_signal)
		run_signal_last(channel, run);
	rdsib_link_post_queued(channel->link);
	rdsib_frame_free(frame);
	return true;
}

/* While the lane is busy, @pending bytes gather until they fill the next frame. */
static bool still_gathering(const struct rdsib_channel *channel, u64 pending)
{
	return rdsib_pace_busy(&channel->proto.link.pace) && pending < rdsib_frame_limit(channel);
}

static bool queue_new_frame(struct rdsib_channel *channel, struct run *run)
{
	u64 pending = unlikely(channel->operating) ? rdsib_op_hooks.pending(channel->peer) : 0;
	struct rdsib_frame *frame;

	if (unlikely(rdsib_notes_pending(&channel->peer->notes))) {
		pending += sizeof(struct rdsib_wire_note);
		run->flush = true;
	}
	if (!rdsib_flows_any_ready(channel->peer) && !channel->filler.release_due && !pending) {
		channel->urgency.flush = false;
		return false;
	}
	pending += channel->peer->flows.ready_bytes;
	if ((!run->flush && still_gathering(channel, pending)) || !reserve_request(channel))
		return false;
	frame = rdsib_fill_frame(channel, pending);
	if (frame)
		queue_frame(channel, run, frame);
	return frame;
}

static bool queue_next_frame(struct rdsib_channel *channel, struct run *run)
{
	switch (rdsib_window_next(&channel->proto)) {
	case RDSIB_NEXT_REPLAY:
		return queue_replayed_frame(channel, run);
	case RDSIB_NEXT_EMPTY:
		return queue_empty_frame(channel, run);
	case RDSIB_NEXT_NEW:
		return queue_new_frame(channel, run);
	default:
		return false;
	}
}

static bool queue_rdma(struct rdsib_channel *channel, struct run *run)
{
	const struct rdsib_pace *pace = &channel->proto.link.pace;
	u32 bytes;

	if (!rdsib_pace_has_room(pace) || !reserve_request(channel))
		return false;
	bytes = rdsib_op_hooks.move(channel->peer, min_t(u32, pace->cut, MAX_CHUNK));
	if (bytes)
		run_add(channel, run, bytes, false, false);
	return bytes;
}

/* RDMA can keep the lane busy for good, so frames take every other turn and do not gather. */
static bool queue_next(struct rdsib_channel *channel, struct run *run)
{
	struct rdsib_urgency *urgency = &channel->urgency;

	if (likely(!channel->operating) || !rdsib_op_hooks.movable(channel->peer))
		return queue_next_frame(channel, run);
	run->flush = true;
	if (!urgency->rdma_next && queue_next_frame(channel, run))
		urgency->rdma_next = true;
	else if (queue_rdma(channel, run))
		urgency->rdma_next = false;
	else
		return false;
	return true;
}

/* A run that stops at its limit on packets ends with a signal, and that completion goes on. */
static void post_due_requests(struct rdsib_channel *channel, u64 now)
{
	struct run run = {
		.now = now,
		.flush = channel->urgency.flush || !rdsib_pace_busy(&channel->proto.link.pace),
	};

	while (run.packets < PACKETS_A_RUN && queue_next(channel, &run))
		;
	if (run.needs_signal)
		run_signal_last(channel, &run);
	rdsib_link_post_queued(channel->link);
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
	if (unlikely(channel->operating))
		rdsib_op_hooks.advance(peer);
	post_due_requests(channel, now);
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
	else if (!still_gathering(peer->channel, peer->flows.ready_bytes))
		rdsib_transmit(peer);
}

/* A grant that nobody else waits for may as well be asked for now. */
void rdsib_transmit_announce(struct rdsib_peer *peer, u32 len)
{
	struct rdsib_proto *proto = &peer->channel->proto;

	if (!proto->link.ready_received || rdsib_proto_closing(proto) || peer->flows.unsent_bytes)
		return;
	rdsib_control_ask_grant(proto, len);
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
	return channel->proto.link.pace.awaited;
}

/* The stream is over, so no frame of it will be acked. */
void rdsib_transmit_forget(struct rdsib_channel *channel)
{
	rdsib_frames_free(channel, U64_MAX);
	channel->urgency.ack_needed = 0;
}
