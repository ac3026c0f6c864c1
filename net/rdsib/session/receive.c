// SPDX-License-Identifier: GPL-2.0

#include "session/assembly.h"
#include "session/grant.h"
#include "session/life.h"
#include "session/operation.h"
#include "session/path.h"
#include "session/pressure.h"
#include "session/receive.h"
#include "session/review.h"
#include "session/ring.h"
#include "session/serve.h"
#include "session/timer.h"
#include "session/transmit.h"
#include "trace.h"

/* A packet with one of the four stall codes has changed proto.stalled. */
void rdsib_receive_stalls(struct rdsib_session *session, const struct rdsib_wire_control *control,
			  size_t len)
{
	int budget = RDSIB_WALK_BUDGET;
	size_t i;

	if (control->code == RDSIB_STALL_PORTS || control->code == RDSIB_UNSTALL_PORTS) {
		rdsib_review_all(session);
		return;
	}
	for (i = 0; i < rdsib_stall_port_count(len); i++)
		rdsib_review_port(session, be16_to_cpu(control->ports[i]), &budget);
}

static void peer_closes(struct rdsib_session *session)
{
	if (session->proto.link.close_sent)
		rdsib_link_fail(session->link, RDSIB_FAIL_DISCONNECTED);
	else
		rdsib_session_kick(session);
}

/* The protocol layer has obeyed the packet. This is the session's part. */
static enum rdsib_failure follow_up(struct rdsib_session *session,
				    const struct rdsib_wire_control *control, size_t len)
{
	switch (control->code) {
	case RDSIB_STALL ... RDSIB_UNSTALL_PORTS:
		rdsib_pressure_announce(session, control, len, false);
		if (session->proto.link.ready_received)
			rdsib_receive_stalls(session, control, len);
		break;
	case RDSIB_READY:
		rdsib_session_synced(session);
		break;
	case RDSIB_CLOSE_SESSION:
		peer_closes(session);
		break;
	case RDSIB_GRANT_ASK:
		rdsib_grants_update(session);
		break;
	case RDSIB_GRANT:
		rdsib_timer_tidy_soon(session, rdsib_now());
		break;
	case RDSIB_ADDRESSES:
		rdsib_paths_learn(session, control, len);
		break;
	case RDSIB_OP_REQUEST:
		return rdsib_serve_request(session, &control->op);
	case RDSIB_OP_RESULT:
		return rdsib_operations_result(session, &control->result);
	}
	return RDSIB_OK;
}

void rdsib_receive_control(struct rdsib_session *session, const struct rdsib_wire_control *control,
			   size_t len)
{
	enum rdsib_failure failure;
	bool restarted;

	failure = rdsib_control_receive(&session->proto, control, len, rdsib_now(), &restarted);
	if (restarted)
		rdsib_session_peer_restarted(session);
	rdsib_transmit_acked(session, RDSIB_STAT_acks_by_control);
	if (!failure) {
		rdsib_count(&session->tally, rx_control);
		rdsib_count_code(session, RDSIB_STAT_rx_stall, control->code);
		failure = follow_up(session, control, len);
	}
	if (failure)
		rdsib_link_fail(session->link, failure);
}

static enum rdsib_failure take_packet(struct rdsib_intake *intake, struct rdsib_buf *buf,
				      const struct rdsib_packet *packet)
{
	struct rdsib_session *session = intake->session;

	switch (packet->type) {
	case RDSIB_PACKET_DATA:
		return rdsib_assembly_data(intake, buf, packet);
	case RDSIB_PACKET_ABORT:
		return rdsib_assembly_abort(session, packet);
	case RDSIB_PACKET_NO_PORT:
		rdsib_intake_no_port(session, packet);
		return RDSIB_OK;
	default:
		if (!rdsib_grant_release(&session->proto.rx_grant, packet->remaining))
			return RDSIB_FAIL_BAD_GRANT;
		rdsib_grants_update(session);
		return RDSIB_OK;
	}
}

/* Packets that were taken before a link fell in this frame are passed over. */
static enum rdsib_failure take_packets(struct rdsib_session *session, struct rdsib_buf *buf,
				       struct rdsib_frame_reader *reader)
{
	struct rdsib_proto *proto = &session->proto;
	enum rdsib_failure failure = RDSIB_OK;
	u32 index = 0, copied = 0;
	struct rdsib_intake intake;
	struct rdsib_packet packet;
	int more;

	rcu_read_lock();
	rdsib_intake_begin(&intake, session);
	while (!failure && (more = rdsib_frame_next(reader, &packet))) {
		if (more < 0) {
			failure = RDSIB_FAIL_BAD_FRAME;
		} else if (index++ == proto->packets_done) {
			failure = take_packet(&intake, buf, &packet);
			proto->packets_done += !failure;
			copied += rdsib_worth_pinning(buf, packet.datalen) ? 0 : packet.datalen;
		}
	}
	rdsib_intake_flush(&intake);
	rcu_read_unlock();

	rdsib_count_n(&session->tally, rx_bytes_recopied, copied);
	return failure ?: intake.unheard ? RDSIB_FAIL_NO_MEMORY : RDSIB_OK;
}

static enum rdsib_failure take_frame(struct rdsib_session *session, struct rdsib_buf *buf,
				     size_t len)
{
	const struct rdsib_wire_frame *header = (const void *)buf->data;
	struct rdsib_frame_reader reader;
	enum rdsib_failure failure;
	u64 now = rdsib_now();
	bool fresh;

	if (len > session->proto.packet_size || !rdsib_frame_open(&reader, header, len))
		return RDSIB_FAIL_BAD_FRAME;
	trace_rdsib_frame_rx(&session->key, be64_to_cpu(header->bufid), be64_to_cpu(header->ack),
			     len);
	failure = rdsib_window_receive(&session->proto, header, now, &fresh);
	rdsib_transmit_acked(session, RDSIB_STAT_acks_by_frame);
	if (failure)
		return failure;
	rdsib_count(&session->tally, rx_frames);
	if (!fresh) {
		rdsib_count_n(&session->tally, rx_frames_duplicate, !!header->bufid);
		return RDSIB_OK;
	}

	session->inbox.recent_frames++;
	rdsib_timer_used(session, now);
	rdsib_ring_find_spare(session, buf, len);
	failure = take_packets(session, buf, &reader);
	if (!failure)
		rdsib_window_frame_done(&session->proto, now);
	return failure;
}

void rdsib_receive_frame(struct rdsib_session *session, struct rdsib_buf *buf, size_t len)
{
	enum rdsib_failure failure = take_frame(session, buf, len);

	rdsib_ring_keep_minimum(session);
	if (failure)
		rdsib_link_fail(session->link, failure);
}

void rdsib_receive_completion(struct rdsib_session *session)
{
	rdsib_window_completed(&session->proto, rdsib_now());
}

/* The end of a batch of completions: one reply answers them all. */
void rdsib_receive_done(struct rdsib_session *session)
{
	rdsib_ring_refill(session);
	rdsib_transmit(session);
}
