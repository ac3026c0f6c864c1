// SPDX-License-Identifier: GPL-2.0

#include "session/flow.h"
#include "session/frame.h"
#include "session/loss.h"
#include "session/operation.h"
#include "session/transmit.h"

/* Messages are gathered first and refunded last, since a refund can free routes and flows. */
static void give_up(struct rdsib_session *session, struct list_head *lost,
		    enum rdsib_counter reason)
{
	bool reported = reason == RDSIB_STAT_drop_peer_restarted ||
			reason == RDSIB_STAT_drop_evicted;
	bool cancelled = reason == RDSIB_STAT_drop_cancelled;
	struct rdsib_refund refund = {};
	struct rdsib_msg *msg, *next;
	u32 count = 0;

	list_for_each_entry_safe(msg, next, lost, node) {
		if (msg->tx.route) {
			msg->tx.route->lost += reported;
			count++;
		}
		if (msg->tx.op)
			rdsib_op_give_up(session, msg->tx.op, cancelled ? RDS_RDMA_CANCELED :
									  RDS_RDMA_DROPPED);
		rdsib_refund_add(session, &refund, msg);
		rdsib_msg_free(msg);
	}
	rdsib_refund_settle(session, &refund);
	rdsib_session_dropped(session, reason, count);
}

/* The peer holds the start of a begun message, and must be told to discard it. */
static void take(struct rdsib_outbox *outbox, struct rdsib_flow *flow, struct rdsib_msg *msg,
		 struct list_head *lost)
{
	if (flow->sent && msg == rdsib_flow_head(flow))
		flow->aborted = msg->len;
	rdsib_flow_remove(outbox, flow, msg);
	list_add_tail(&msg->node, lost);
}

/* There may be an ABORT to send, or nothing left to connect for. */
static void carry_on(struct rdsib_session *session)
{
	if (rdsib_session_linked(session))
		rdsib_transmit(session);
	else
		rdsib_session_kick(session);
}

/* Give up an open socket's messages for @port. Those in frames may still arrive. */
void rdsib_loss_of_route(struct rdsib_session *session, struct rdsib_route *route, int port,
			 enum rdsib_counter reason)
{
	struct rdsib_outbox *outbox = &session->outbox;
	struct rdsib_flow *flow, *next_flow;
	struct rdsib_msg *msg, *next;
	LIST_HEAD(lost);

	if (!route->messages)
		return;
	list_for_each_entry_safe(msg, next, &outbox->unacked, node)
		if (msg->tx.route == route && (port == RDSIB_ALL_PORTS || port == msg->recvport))
			list_move_tail(&msg->node, &lost);

	list_for_each_entry_safe(flow, next_flow, &route->flows, route_node) {
		if (port != RDSIB_ALL_PORTS && port != rdsib_flow_recvport(flow))
			continue;
		list_for_each_entry_safe(msg, next, &flow->queue, node)
			if (msg->tx.route == route)
				take(outbox, flow, msg, &lost);
		rdsib_flow_settle(outbox, flow);
	}
	give_up(session, &lost, reason);
	carry_on(session);
}

/* @msg is queued, and has not begun. The caller transmits what may have waited behind it. */
void rdsib_loss_of_message(struct rdsib_session *session, struct rdsib_msg *msg,
			   enum rdsib_counter reason)
{
	struct rdsib_flow *flow = rdsib_flow_holding(session, msg);
	LIST_HEAD(lost);

	take(&session->outbox, flow, msg, &lost);
	rdsib_flow_settle(&session->outbox, flow);
	give_up(session, &lost, reason);
	if (!session->link)
		rdsib_session_kick(session);
}

static bool expired(const struct rdsib_msg *msg, u64 now)
{
	const struct rdsib_route *route = msg->tx.route;

	return route && !route->sender && now >= route->expires_at;
}

void rdsib_loss_of_orphans(struct rdsib_session *session, u64 now)
{
	struct rdsib_outbox *outbox = &session->outbox;
	struct rdsib_flow *flow, *next_flow;
	struct rdsib_msg *msg, *next;
	LIST_HEAD(lost);

	list_for_each_entry_safe(msg, next, &outbox->unacked, node)
		if (expired(msg, now))
			list_move_tail(&msg->node, &lost);

	rdsib_for_each_flow(flow, next_flow, outbox) {
		list_for_each_entry_safe(msg, next, &flow->queue, node) {
			/* Orphans come before the messages of an open socket. */
			if (msg->tx.route && msg->tx.route->sender)
				break;
			if (expired(msg, now))
				take(outbox, flow, msg, &lost);
		}
		rdsib_flow_settle(outbox, flow);
	}
	give_up(session, &lost, RDSIB_STAT_drop_orphan_timeout);
}

/* The peer has forgotten us, or we it: nothing that has begun to leave may go on. */
static void give_up_stream(struct rdsib_session *session, bool unsent_too,
			   enum rdsib_counter reason)
{
	struct rdsib_outbox *outbox = &session->outbox;
	struct rdsib_flow *flow, *next;
	LIST_HEAD(lost);

	rdsib_frames_free(outbox, U64_MAX);
	list_splice_init(&outbox->unacked, &lost);
	outbox->ack_needed = 0;
	rdsib_for_each_flow(flow, next, outbox) {
		while (flow->sent || (unsent_too && flow->count))
			take(outbox, flow, rdsib_flow_head(flow), &lost);
		flow->aborted = 0;
	}
	rdsib_stall_view_clear(&session->proto.stalled);
	rdsib_flows_review(session, RDSIB_ALL_PORTS);
	give_up(session, &lost, reason);
}

void rdsib_loss_in_doubt(struct rdsib_session *session)
{
	give_up_stream(session, false, RDSIB_STAT_drop_peer_restarted);
}

/* The session is dead. */
void rdsib_loss_of_all(struct rdsib_session *session)
{
	give_up_stream(session, true, RDSIB_STAT_drop_evicted);
	rdsib_routes_report_loss(session, RDSIB_EVENT_EVICTED);
	rdsib_routes_cut_loose(session);
}
