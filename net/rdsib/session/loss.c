// SPDX-License-Identifier: GPL-2.0
/* The window bounds the unacked messages and the begun flows. Other walks have a budget. */

#include "object/region.h"
#include "session/frame.h"
#include "session/loss.h"
#include "session/operation.h"
#include "session/review.h"
#include "session/sender.h"
#include "session/timer.h"
#include "session/transmit.h"

/* A message with this cookie has been given up, here or by the peer. */
void rdsib_loss_of_cookie(struct rdsib_session *session, u64 cookie)
{
	struct rdsib_endpoint peer = rdsib_session_peer(session);

	if (rdsib_region_undelivered(session->ns->net, &peer, cookie))
		rdsib_count(&session->tally, regions_undelivered);
}

static void note_loss(struct rdsib_session *session, struct rdsib_msg *msg,
		      enum rdsib_counter reason)
{
	bool cancelled = reason == RDSIB_STAT_drop_cancelled;

	msg->tx.route->in_doubt += reason == RDSIB_STAT_drop_peer_restarted;
	msg->tx.route->evicted += reason == RDSIB_STAT_drop_evicted;
	if (msg->tx.op)
		rdsib_op_give_up(session, msg->tx.op,
				 cancelled ? RDS_RDMA_CANCELED : RDS_RDMA_DROPPED);
	if (msg->flags & RDSIB_PACKET_COOKIE)
		rdsib_loss_of_cookie(session, msg->cookie);
}

/* Messages are gathered first and refunded last, since a refund can free a route. */
static void give_up(struct rdsib_session *session, struct list_head *lost,
		    enum rdsib_counter reason)
{
	struct rdsib_refund refund = {};
	struct rdsib_msg *msg, *next;
	u32 count = 0;

	list_for_each_entry_safe(msg, next, lost, node) {
		if (msg->tx.route) {
			note_loss(session, msg, reason);
			count++;
		}
		rdsib_refund_add(session, &refund, msg);
		rdsib_msg_free(msg);
	}
	rdsib_refund_settle(session, &refund);
	rdsib_session_dropped(session, reason, count);
}

/* The peer holds the start of a begun message, and must be told to discard it. */
static void take_queued(struct rdsib_outbox *outbox, struct rdsib_flow *flow,
			struct rdsib_msg *msg, struct list_head *lost)
{
	if (flow->sent && msg == rdsib_flow_head(flow))
		flow->aborted = msg->len;
	rdsib_flow_remove(outbox, flow, msg);
	list_add_tail(&msg->node, lost);
}

static void take_unacked(struct rdsib_outbox *outbox, struct rdsib_msg *msg, struct list_head *lost)
{
	rdsib_msg_unlink(msg, &outbox->unacked, &outbox->bookmark);
	list_add_tail(&msg->node, lost);
}

/*
 * Take the messages of the flow's route, which are its newest. They go last first,
 * so that whatever leaves between two batches has no gap before it.
 */
static void take_own(struct rdsib_outbox *outbox, struct rdsib_flow *flow, struct list_head *lost,
		     int *budget)
{
	struct rdsib_msg *msg, *earlier;

	list_for_each_entry_safe_reverse(msg, earlier, &flow->queue, node) {
		if (!flow->load.memory || --*budget < 0)
			break;
		if (msg->tx.route == flow->route)
			take_queued(outbox, flow, msg, lost->next);
	}
	rdsib_flow_settle(outbox, flow);
}

/* Returns false if there are more than one budget's worth. */
static bool take_unsent(struct rdsib_outbox *outbox, struct rdsib_route *route, int port,
			struct list_head *lost)
{
	int budget = RDSIB_WALK_BUDGET;
	struct rdsib_flow *flow, *next;

	if (port != RDSIB_ALL_PORTS) {
		flow = rdsib_flow_find(outbox, route->sender->port->name.port, port);
		if (flow && flow->route == route)
			take_own(outbox, flow, lost, &budget);
		return budget >= 0;
	}
	list_for_each_entry_safe(flow, next, &route->flows, route_node) {
		take_own(outbox, flow, lost, &budget);
		if (budget < 0)
			return false;
	}
	return true;
}

/*
 * Give up an open socket's messages for @port. Those in frames may still arrive.
 * Call until this returns true.
 */
bool rdsib_loss_of_route(struct rdsib_session *session, struct rdsib_route *route, int port,
			 enum rdsib_counter reason)
{
	struct rdsib_outbox *outbox = &session->outbox;
	struct rdsib_msg *msg, *next;
	LIST_HEAD(lost);
	bool done;

	if (!route->messages)
		return true;
	done = take_unsent(outbox, route, port, &lost);
	if (done && route->last_bufid > session->proto.acked)
		list_for_each_entry_safe(msg, next, &outbox->unacked, node)
			if (msg->tx.route == route &&
			    (port == RDSIB_ALL_PORTS || port == msg->recvport))
				take_unacked(outbox, msg, &lost);
	give_up(session, &lost, reason);

	/* There may be an ABORT to send, or nothing left to connect for. */
	if (done && rdsib_session_linked(session))
		rdsib_transmit(session);
	else if (done)
		rdsib_session_kick(session);
	return done;
}

/* @msg is queued, and has not begun. The caller transmits what may have waited behind it. */
void rdsib_loss_of_message(struct rdsib_session *session, struct rdsib_msg *msg,
			   enum rdsib_counter reason)
{
	struct rdsib_flow *flow = rdsib_flow_find(&session->outbox, msg->sendport, msg->recvport);
	LIST_HEAD(lost);

	take_queued(&session->outbox, flow, msg, &lost);
	rdsib_flow_settle(&session->outbox, flow);
	give_up(session, &lost, reason);
	if (!session->link)
		rdsib_session_kick(session);
}

/* If the message is an orphan whose time has not come, this notes when it will. */
static bool orphan_expired(struct rdsib_outbox *outbox, const struct rdsib_msg *msg, u64 now)
{
	const struct rdsib_route *route = msg->tx.route;

	if (!route || route->sender)
		return false;
	if (now >= route->expires_at)
		return true;
	outbox->orphans_due_at = min(outbox->orphans_due_at, route->expires_at);
	return false;
}

/* Orphans come first in a flow, oldest first. The kernel's replies may lie among them. */
static void take_expired(struct rdsib_outbox *outbox, struct rdsib_flow *flow, u64 now,
			 struct list_head *lost, int *budget)
{
	struct rdsib_msg *msg, *next;

	list_for_each_entry_safe(msg, next, &flow->queue, node) {
		if (!msg->tx.route)
			continue;
		if (!orphan_expired(outbox, msg, now) || --*budget < 0)
			break;
		take_queued(outbox, flow, msg, lost);
	}
	rdsib_flow_settle(outbox, flow);
}

/* Returns false if the budget ran out. */
static bool search_for_expired(struct rdsib_outbox *outbox, u64 now, struct list_head *lost)
{
	struct rdsib_flow *flow, *next_flow;
	int budget = RDSIB_WALK_BUDGET;
	struct rdsib_msg *msg, *next;

	flow = rdsib_flow_of(rdsib_tree_from(&outbox->flows, outbox->expiry.from));
	for (; flow; flow = next_flow) {
		next_flow = rdsib_flow_after(flow);
		outbox->expiry.from = flow->keyed.key;
		take_expired(outbox, flow, now, lost, &budget);
		if (--budget < 0)
			return false;
	}
	list_for_each_entry_safe(msg, next, &outbox->unacked, node)
		if (orphan_expired(outbox, msg, now))
			take_unacked(outbox, msg, lost);
	return true;
}

/* For the worker. */
void rdsib_loss_of_orphans(struct rdsib_session *session, u64 now)
{
	struct rdsib_outbox *outbox = &session->outbox;
	LIST_HEAD(lost);

	if (!outbox->expiry.end && now >= outbox->orphans_due_at) {
		outbox->expiry = (struct rdsib_key_range) { 0, U32_MAX + 1ULL };
		outbox->orphans_due_at = RDSIB_NEVER;
	}
	if (outbox->expiry.end && search_for_expired(outbox, now, &lost))
		outbox->expiry.end = 0;
	give_up(session, &lost, RDSIB_STAT_drop_orphan_timeout);

	if (outbox->expiry.end)
		rdsib_session_kick(session);
	else
		rdsib_timer_work_at(session, outbox->orphans_due_at);
}

/* The peer has forgotten us, or we it: nothing that has begun to leave may go on. */
static void take_begun(struct rdsib_session *session, struct list_head *lost)
{
	struct rdsib_outbox *outbox = &session->outbox;
	struct rdsib_flow *flow, *next_flow;
	struct rdsib_msg *msg, *next;

	rdsib_frames_free(outbox, U64_MAX);
	outbox->ack_needed = 0;
	list_for_each_entry_safe(msg, next, &outbox->unacked, node)
		take_unacked(outbox, msg, lost);
	list_for_each_entry_safe(flow, next_flow, &outbox->begun, grant_node) {
		if (flow->sent)
			take_queued(outbox, flow, rdsib_flow_head(flow), lost);
		flow->aborted = 0;
		rdsib_flow_settle(outbox, flow);
	}
	rdsib_stall_view_clear(&session->proto.stalled);
}

void rdsib_loss_in_doubt(struct rdsib_session *session)
{
	LIST_HEAD(lost);

	take_begun(session, &lost);
	give_up(session, &lost, RDSIB_STAT_drop_peer_restarted);
	rdsib_review_all(session);
}

/* The session is dead. Returns false if the budget ran out. */
bool rdsib_loss_of_all(struct rdsib_session *session, int *budget)
{
	struct rdsib_outbox *outbox = &session->outbox;
	struct rdsib_flow *flow;
	LIST_HEAD(lost);

	take_begun(session, &lost);
	while ((flow = rdsib_flow_of(rb_first(&outbox->flows))) &&
	       rdsib_session_spend(session, budget)) {
		if (flow->count)
			take_queued(outbox, flow, rdsib_flow_head(flow), &lost);
		rdsib_review_flow(session, flow);
	}
	give_up(session, &lost, RDSIB_STAT_drop_evicted);
	return !flow;
}
