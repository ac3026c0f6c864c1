// SPDX-License-Identifier: GPL-2.0
/*
 * Every way in which an accepted message is given up on purpose. The channel's window
 * bounds the unacked messages and the begun flows, and the other walks have a budget.
 */

#include "object/region.h"
#include "peer/private.h"

/* A message with this cookie has been given up, here or at the far end. */
void rdsib_discard_cookie(struct rdsib_peer *peer, u64 cookie)
{
	struct rdsib_endpoint to = rdsib_peer_endpoint(peer, &peer->key.addr.peer, 0);

	if (rdsib_region_undelivered(peer->ns->net, &to, cookie))
		rdsib_count(&peer->tally, regions_undelivered);
}

/* Callers gather messages first and discard them last, since that can free an association. */
void rdsib_discard_list(struct rdsib_peer *peer, struct list_head *list, enum rdsib_counter reason)
{
	struct rdsib_msg *msg;
	u32 count = 0;

	list_for_each_entry(msg, list, node) {
		if (!msg->tx.assoc)
			continue;
		rdsib_events_count_drop(msg->tx.assoc, reason);
		if (msg->tx.op)
			rdsib_hooks.op_dropped(peer, msg->tx.op,
					       reason == RDSIB_STAT_drop_cancelled);
		if (msg->flags & RDSIB_PACKET_COOKIE)
			rdsib_discard_cookie(peer, msg->cookie);
		count++;
	}
	rdsib_outbox_free(peer, list);
	rdsib_peer_count_drops(peer, reason, count);
}

/*
 * The messages of the flow's association are its newest. They are taken last first, so
 * that whatever is sent between two batches has no gap before it.
 */
static void gather_from_flow(struct rdsib_peer *peer, struct rdsib_flow *flow,
			     struct list_head *list, int *budget)
{
	struct rdsib_msg *msg, *earlier;

	list_for_each_entry_safe_reverse(msg, earlier, &flow->queue, node) {
		if (!flow->load.memory || --*budget < 0)
			break;
		if (msg->tx.assoc == flow->assoc)
			rdsib_flow_drop(peer, flow, msg, list->next);
	}
	rdsib_flow_reschedule(peer, flow);
}

/* Returns false if there are more than one budget's worth. */
static bool gather_unsent(struct rdsib_peer *peer, struct rdsib_assoc *assoc, int port,
			  struct list_head *list)
{
	int budget = RDSIB_WALK_BUDGET;
	struct rdsib_flow *flow, *next;

	if (port != RDSIB_ALL_PORTS) {
		flow = rdsib_flow_find(peer, assoc->sndbuf->port->name.port, port);
		if (flow && flow->assoc == assoc)
			gather_from_flow(peer, flow, list, &budget);
		return budget >= 0;
	}
	list_for_each_entry_safe(flow, next, &assoc->flows.list, assoc_node) {
		gather_from_flow(peer, flow, list, &budget);
		if (budget < 0)
			return false;
	}
	return true;
}

/*
 * Give up an open socket's messages for @port. Those that the channel has taken may still
 * arrive. Call until this returns true.
 */
bool rdsib_discard_assoc(struct rdsib_peer *peer, struct rdsib_assoc *assoc, int port,
			 enum rdsib_counter reason)
{
	struct rdsib_msg *msg, *next;
	LIST_HEAD(list);
	bool done;

	lockdep_assert_held(&peer->lock);
	if (!assoc->messages)
		return true;
	done = gather_unsent(peer, assoc, port, &list);
	list_for_each_entry_safe(msg, next, &peer->outbox.unacked, node) {
		if (!done || msg->tx.seq > assoc->last_seq)
			break;
		if (msg->tx.assoc == assoc && (port == RDSIB_ALL_PORTS || port == msg->recvport))
			rdsib_outbox_unlink(peer, msg, &list);
	}
	rdsib_discard_list(peer, &list, reason);

	/* There may be an ABORT to send, or nothing left to connect for. */
	if (done && peer->linked)
		peer->ops->transmit(peer);
	else if (done)
		rdsib_peer_kick(peer);
	return done;
}

/* @msg is queued, and has not begun. The caller transmits what may have waited behind it. */
void rdsib_discard_message(struct rdsib_peer *peer, struct rdsib_msg *msg,
			   enum rdsib_counter reason)
{
	struct rdsib_flow *flow = rdsib_flow_find(peer, msg->sendport, msg->recvport);
	LIST_HEAD(list);

	rdsib_flow_drop(peer, flow, msg, &list);
	rdsib_flow_reschedule(peer, flow);
	rdsib_discard_list(peer, &list, reason);
	if (!peer->linked)
		rdsib_peer_kick(peer);
}

/* One end has forgotten the other, so no message that has begun to leave may go on. */
static void gather_begun(struct rdsib_peer *peer, struct list_head *list)
{
	struct rdsib_flow *flow, *next_flow;
	struct rdsib_msg *msg, *next;

	lockdep_assert_held(&peer->lock);
	list_for_each_entry_safe(msg, next, &peer->outbox.unacked, node)
		rdsib_outbox_unlink(peer, msg, list);
	list_for_each_entry_safe(flow, next_flow, &peer->flows.begun, node) {
		if (flow->sent)
			rdsib_flow_drop(peer, flow, rdsib_flow_head(flow), list);
		rdsib_flow_end_abort(peer, flow);
	}
	rdsib_stall_view_clear(&peer->stalls.view);
}

void rdsib_discard_in_doubt(struct rdsib_peer *peer)
{
	LIST_HEAD(list);

	gather_begun(peer, &list);
	rdsib_discard_list(peer, &list, RDSIB_STAT_drop_peer_restarted);
	rdsib_tx_stalls_changed(peer);
}

/* The session is dead. Returns false if the budget ran out. */
bool rdsib_discard_all(struct rdsib_peer *peer, int *budget)
{
	struct rdsib_flow *flow;
	LIST_HEAD(list);

	gather_begun(peer, &list);
	while ((flow = rdsib_flow_of(rb_first(&peer->flows.tree))) &&
	       rdsib_peer_spend(peer, budget)) {
		if (flow->count)
			rdsib_flow_drop(peer, flow, rdsib_flow_head(flow), &list);
		rdsib_tx_stall_update_flow(peer, flow);
	}
	rdsib_discard_list(peer, &list, RDSIB_STAT_drop_evicted);
	return !flow;
}
