// SPDX-License-Identifier: GPL-2.0

#include "session/flow.h"
#include "session/frame.h"
#include "session/local.h"
#include "session/pressure.h"
#include "session/timer.h"
#include "session/transmit.h"
#include "trace.h"

static void send_control(struct rdsib_session *session, struct rdsib_wire_control *control,
			 size_t len)
{
	rdsib_count(&session->tally, tx_control);
	rdsib_count_code(session, RDSIB_STAT_tx_stall, control->code);
	if (control->code <= RDSIB_UNSTALL_PORTS)
		rdsib_pressure_announce(session, control, len, true);
	rdsib_link_send_control(session->link, len);
}

/* Where to write a code and a body, or NULL if nothing may be sent now. */
struct rdsib_wire_control *rdsib_transmit_slot(struct rdsib_session *session)
{
	if (!session->link || !rdsib_control_may_send(&session->proto))
		return NULL;
	return rdsib_link_control_slot(session->link);
}

void rdsib_transmit_control(struct rdsib_session *session, struct rdsib_wire_control *control,
			    size_t body)
{
	send_control(session, control,
		     rdsib_control_stamp(&session->proto, control, body, rdsib_now()));
}

static void send_controls(struct rdsib_session *session, u64 now)
{
	struct rdsib_wire_control *control;
	size_t len;

	while ((control = rdsib_link_control_slot(session->link)) &&
	       (len = rdsib_control_next(&session->proto, control, now)))
		send_control(session, control, len);
}

static void write_ack(struct rdsib_session *session, u64 now)
{
	struct rdsib_proto *proto = &session->proto;
	struct rdsib_wire_ack_word word;

	if (!rdsib_link_control_slot(session->link) || !rdsib_window_write_ack(proto, &word, now))
		return;
	rdsib_count(&session->tally, tx_ack_writes);
	rdsib_link_write_ack(session->link, &word, proto->link.peer_ack_addr,
			     proto->link.peer_ack_rkey);
}

static void queue_frame(struct rdsib_session *session, struct rdsib_frame *frame, u64 now)
{
	rdsib_window_stamp(&session->proto, rdsib_frame_header(frame), frame->bufid,
			   frame->ack_now, now);
	trace_rdsib_frame_tx(&session->key, frame->bufid, session->proto.received, frame->len);
	rdsib_count(&session->tally, tx_frames);
	rdsib_link_queue_frame(session->link, frame->gather.span, frame->gather.count);
}

static void replay(struct rdsib_session *session, u64 now)
{
	struct rdsib_frame *frame;

	list_for_each_entry(frame, &session->outbox.frames, node) {
		if (frame->bufid > session->proto.link.posted) {
			rdsib_count(&session->tally, tx_frames_replayed);
			queue_frame(session, frame, now);
			return;
		}
	}
}

static bool send_empty(struct rdsib_session *session, u64 now)
{
	struct rdsib_frame *frame = rdsib_frame_alloc(session);

	if (!frame)
		return false;
	rdsib_count(&session->tally, tx_frames_empty);
	queue_frame(session, frame, now);
	rdsib_frame_free(frame);
	return true;
}

static bool send_new(struct rdsib_session *session, bool flush, u64 now)
{
	struct rdsib_outbox *outbox = &session->outbox;
	struct rdsib_frame *frame;

	rdsib_flows_admit(session);
	if (list_empty(&outbox->ready) && !outbox->release_due) {
		outbox->flush = false;
		return false;
	}
	if (!flush && rdsib_transmit_gathering(session))
		return false;
	frame = rdsib_frame_build(session);
	if (frame)
		queue_frame(session, frame, now);
	return frame;
}

static void send_frames(struct rdsib_session *session, u64 now)
{
	bool flush = session->outbox.flush || !session->proto.link.in_flight;
	bool more = true;

	while (more && !rdsib_link_failure(session->link)) {
		switch (rdsib_window_next(&session->proto)) {
		case RDSIB_NEXT_REPLAY:
			replay(session, now);
			break;
		case RDSIB_NEXT_EMPTY:
			more = send_empty(session, now);
			break;
		case RDSIB_NEXT_NEW:
			more = send_new(session, flush, now);
			break;
		default:
			more = false;
		}
	}
	rdsib_link_post_frames(session->link);
}

/* Not from within the control upcall, whose buffer has yet to be posted again. */
void rdsib_transmit(struct rdsib_session *session)
{
	struct rdsib_proto *proto = &session->proto;
	u64 now = rdsib_now();

	lockdep_assert_held(&session->lock);
	if (unlikely(session->moving || session->dead))
		return;
	if (session->local)
		rdsib_local_deliver(session);
	if (!rdsib_session_linked(session))
		return;
	/* Frames go first, to carry acks and credits; but no credit may pass news of a stall. */
	if (rdsib_stall_news_pending(&proto->news))
		send_controls(session, now);
	send_frames(session, now);
	if (session->outbox.ack_needed > proto->acked)
		rdsib_window_want_ack(proto);
	send_controls(session, now);
	write_ack(session, now);
	rdsib_timer_arm(session, rdsib_proto_deadline(proto, now));
}

/* proto.acked may have risen. @way is the counter for how. */
void rdsib_transmit_acked(struct rdsib_session *session, enum rdsib_counter way)
{
	struct rdsib_outbox *outbox = &session->outbox;
	u64 acked = session->proto.acked;
	struct rdsib_refund refund = {};
	struct rdsib_msg *msg, *next;

	if (!rdsib_frames_free(outbox, acked))
		return;
	rdsib_tally_add(&session->tally, way, 1);
	trace_rdsib_ack(&session->key, acked, rdsib_counter_name(way));

	list_for_each_entry_safe(msg, next, &outbox->unacked, node) {
		if (msg->tx.bufid > acked)
			break;
		rdsib_msg_unlink(msg, &outbox->unacked, &outbox->bookmark);
		rdsib_refund_add(session, &refund, msg);
		rdsib_msg_free(msg);
	}
	rdsib_refund_settle(session, &refund);
}

/* The session has a link, failed or not. */
void rdsib_transmit_read_ack(struct rdsib_session *session)
{
	struct rdsib_wire_ack_word word;

	if (list_empty(&session->outbox.frames))
		return;
	rdsib_link_read_ack(session->link, &word);
	rdsib_window_ack_word(&session->proto, &word);
	rdsib_transmit_acked(session, RDSIB_STAT_acks_by_word);
}
