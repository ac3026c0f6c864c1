// SPDX-License-Identifier: GPL-2.0
/* The data lane: buffer ids, acks and credits. */

#include <linux/kernel.h>
#include <linux/minmax.h>
#include <linux/string.h>

#include "proto/proto.h"

/*
 * Returns what may be posted now. A new frame is built only when it can go at once,
 * so every built frame respects the stalls that came before its credit.
 */
enum rdsib_next_frame rdsib_window_next(const struct rdsib_proto *proto)
{
	const struct rdsib_proto_link *link = &proto->link;

	if (!link->ready_received || !rdsib_credits_ours(&link->data) ||
	    !rdsib_pace_has_room(&link->pace) ||
	    (link->close_sent && !rdsib_proto_frames_ops(proto)))
		return RDSIB_NEXT_NONE;
	if (link->posted < proto->built)
		return RDSIB_NEXT_REPLAY;
	if (link->shrinking)
		return RDSIB_NEXT_EMPTY;
	if (proto->built - proto->acked >= link->config.send_buffers)
		return RDSIB_NEXT_NONE;
	return RDSIB_NEXT_NEW;
}

/* Returns the data limit to give the peer. It rises only once every stall has been told. */
u32 rdsib_window_advertise(struct rdsib_proto *proto)
{
	struct rdsib_stall_news *news = &proto->stalls->news;
	struct rdsib_credits *data = &proto->link.data;

	if (proto->link.ready_sent && rdsib_stall_news_covers_all(news)) {
		data->advertised = data->posted;
		news->horizon = max(news->horizon, proto->frames + rdsib_credits_theirs(data));
	}
	return data->advertised;
}

static bool ack_outstanding(const struct rdsib_proto *proto)
{
	return proto->link.ack_wanted > proto->acked;
}

/*
 * Fill in all of a frame's header but its bulk length, for each post. @bufid is
 * 0 for an empty frame. @ack_now says that a sender is, or soon will be, waiting.
 */
void rdsib_window_stamp(struct rdsib_proto *proto, struct rdsib_wire_frame *frame, u64 bufid,
			bool ack_now, u64 now)
{
	struct rdsib_proto_link *link = &proto->link;

	if (bufid) {
		link->posted = bufid;
		proto->built = max(proto->built, bufid);
		if (!ack_outstanding(proto) && bufid - proto->acked > link->config.send_buffers / 2)
			ack_now = true;
	}
	if (ack_now && bufid >= link->ack_wanted) {
		link->ack_wanted = bufid;
		link->ack_wanted_told = bufid;
	}
	link->data.sent++;
	if (link->shrink_limit - link->data.sent <= link->credits_to_keep)
		link->shrinking = false;
	link->ack_sent = proto->received;
	link->ack_written = proto->received;
	link->spoke_at = now;

	frame->bufid = cpu_to_be64(bufid);
	frame->ack = cpu_to_be64(proto->received);
	frame->data_limit = cpu_to_be32(rdsib_window_advertise(proto));
	frame->barrier = cpu_to_be32(link->barrier);
	frame->flags = ack_now ? RDSIB_FRAME_ACK_NOW : 0;
	memset(frame->reserved, 0, sizeof(frame->reserved));
}

/* These two are rdsib_pace_signal() and rdsib_pace_completed(), with the link's deadline. */
bool rdsib_window_signal(struct rdsib_proto *proto, u64 now)
{
	if (!proto->link.pace.awaited)
		proto->link.progress_at = now;
	return rdsib_pace_signal(&proto->link.pace);
}

bool rdsib_window_completed(struct rdsib_proto *proto, u32 requests, u32 bytes, u64 now)
{
	proto->link.progress_at = now;
	return rdsib_pace_completed(&proto->link.pace, requests, bytes);
}

/* The caller then frees its frames up to proto->acked. */
enum rdsib_failure rdsib_window_ack(struct rdsib_proto *proto, u64 ack)
{
	if (ack > proto->link.posted)
		return RDSIB_FAIL_BAD_ACK;
	proto->acked = max(proto->acked, ack);
	return RDSIB_OK;
}

/* @word is a private copy. Nonsense in it is ignored, as a torn read may look so. */
void rdsib_window_ack_word(struct rdsib_proto *proto, const struct rdsib_wire_ack_word *word)
{
	rdsib_window_ack(proto, rdsib_ack_word_decode(word));
}

/* Have the peer send an ack of what is posted, unless one is coming. */
void rdsib_window_want_ack(struct rdsib_proto *proto)
{
	if (!ack_outstanding(proto))
		proto->link.ack_wanted = proto->link.posted;
}

static enum rdsib_failure take_credits(struct rdsib_proto_link *link,
				       const struct rdsib_wire_frame *frame)
{
	u32 barrier = be32_to_cpu(frame->barrier);
	u32 limit = be32_to_cpu(frame->data_limit);

	/* The peer cannot have sent more control packets than it had credit for. */
	if (barrier - link->control.received - 1 >= rdsib_credits_theirs(&link->control))
		return rdsib_credits_raise(&link->data, limit);

	link->holding = true;
	link->held_barrier = barrier;
	link->held_limit = limit;
	return RDSIB_OK;
}

/*
 * Take a frame's header. If *@fresh comes back set, the caller goes through the
 * packets, skipping the first proto->packets_done and counting the others there
 * as it takes them, and then calls rdsib_window_frame_done().
 */
enum rdsib_failure rdsib_window_receive(struct rdsib_proto *proto,
					const struct rdsib_wire_frame *frame, u64 now, bool *fresh)
{
	struct rdsib_proto_link *link = &proto->link;
	u64 bufid = be64_to_cpu(frame->bufid);
	enum rdsib_failure failure;

	*fresh = false;
	failure = rdsib_credits_receive(&link->data) ?:
		  rdsib_window_ack(proto, be64_to_cpu(frame->ack)) ?:
		  take_credits(link, frame);
	if (failure)
		return failure;
	if (bufid > proto->received + (!link->close_received || rdsib_proto_frames_ops(proto)))
		return RDSIB_FAIL_BAD_SEQUENCE;

	link->heard_at = now;
	if (frame->flags & RDSIB_FRAME_ACK_NOW)
		link->peer_ack_wanted = max(link->peer_ack_wanted, bufid);
	*fresh = bufid > proto->received;
	return RDSIB_OK;
}

/* Every packet of the fresh frame is on a socket, or held for reassembly. */
void rdsib_window_frame_done(struct rdsib_proto *proto, u64 now)
{
	if (proto->link.ack_written == proto->received)
		proto->link.ack_owed_at = now;
	proto->received++;
	proto->frames++;
	proto->packets_done = 0;
}

/* If an ack has waited long enough, fill @word, which the caller must write to the peer. */
bool rdsib_window_write_ack(struct rdsib_proto *proto, struct rdsib_wire_ack_word *word, u64 now)
{
	struct rdsib_proto_link *link = &proto->link;

	if (!link->hello_received || link->ack_written == proto->received ||
	    now < link->ack_owed_at + RDSIB_ACK_DELAY_MS)
		return false;
	link->ack_written = proto->received;
	rdsib_ack_word_encode(word, proto->received);
	return true;
}

/* Returns whether the peer's data credits are at the low-water mark. */
bool rdsib_window_running_low(const struct rdsib_proto *proto)
{
	const struct rdsib_proto_link *link = &proto->link;

	return rdsib_credits_theirs(&link->data) <=
	       link->ring_target * link->config.data_low_water / 100;
}

/*
 * The caller keeps rdsib_credits_ring() at link.ring_target, counting each buffer
 * in link.data.posted. Posted ones cannot be withdrawn, so the peer must use them up.
 */
void rdsib_window_resize(struct rdsib_proto *proto, u32 ring)
{
	proto->link.ring_target = ring;
	proto->link.shrink_untold = rdsib_credits_ring(&proto->link.data) > ring;
}
