// SPDX-License-Identifier: GPL-2.0
/*
 * Every way in which an accepted message is given up on purpose. The channel's window
 * bounds the unacked messages and the begun flows, and the other walks have a budget.
 */

#include <linux/rds.h>

#include "object/region.h"
#include "peer/private.h"

/* A message with this cookie has been given up, here or at the far end. */
void rdsib_discard_cookie(struct rdsib_peer *peer, u64 cookie)
{
	struct rdsib_endpoint to = rdsib_peer_endpoint(peer, &peer->key.addr.peer, 0);

	if (rdsib_region_undelivered(peer->ns->net, &to, cookie))
		rdsib_count(&peer->tally, regions_undelivered);
}

/* Any reason but a cancel means that a group's members there have left, which is no failure. */
static u8 receipt_value(const struct rdsib_msg *msg, enum rdsib_counter reason)
{
	if (reason != RDSIB_STAT_drop_cancelled)
		return msg->is_copy ? RDS_RDMA_SUCCESS : RDS_RDMA_DROPPED;
	return msg->left || msg->is_copy ? RDS_RDMA_DROPPED : RDS_RDMA_CANCELED;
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
		rdsib_outbox_end_receipt(msg, receipt_value(msg, reason));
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
	rdsib_tx_stall_update_flow(peer, flow);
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

static void gather_unacked(struct rdsib_peer *peer, const struct rdsib_assoc *assoc, int port,
			   struct list_head *list)
{
	struct rdsib_msg *msg, *next;
	int i;

	rdsib_for_each_unacked(peer, i, msg, next) {
		if (!rdsib_awaits_receipt(msg) && msg->tx.seq > assoc->last_seq)
			break;
		if (msg->tx.assoc == assoc && (port == RDSIB_ALL_PORTS || port == msg->recvport))
			rdsib_outbox_unlink(peer, msg, list);
	}
}

/*
 * Give up an open socket's messages for @port. Those that the channel has taken may still
 * arrive. Call until this returns true.
 */
bool rdsib_discard_assoc(struct rdsib_peer *peer, struct rdsib_assoc *assoc, int port,
			 enum rdsib_counter reason)
{
	LIST_HEAD(list);
	bool done;

	lockdep_assert_held(&peer->lock);
	if (!assoc->messages)
		return true;
	done = gather_unsent(peer, assoc, port, &list);
	if (done)
		gather_unacked(peer, assoc, port, &list);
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

/* The flow's first message was accepted before the far end was known, and cannot go there. */
void rdsib_discard_too_long(struct rdsib_peer *peer, struct rdsib_flow *flow)
{
	struct rdsib_msg *msg = rdsib_flow_head(flow);
	struct rdsib_event event = { RDSIB_EVENT_TOO_LONG, 1, .port = htons(msg->recvport) };

	if (msg->tx.assoc->sndbuf)
		rdsib_event_report(peer, msg->tx.assoc->sndbuf->port, event);
	rdsib_discard_message(peer, msg, RDSIB_STAT_drop_too_long);
}

/* One end has forgotten the other, so no message that has begun to leave may go on. */
static void gather_begun(struct rdsib_peer *peer, struct list_head *list)
{
	struct rdsib_flow *flow, *next_flow;
	struct rdsib_msg *msg, *next;
	int i;

	lockdep_assert_held(&peer->lock);
	rdsib_for_each_unacked(peer, i, msg, next)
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

static bool message_is_unwanted(const struct rdsib_peer *peer, const struct rdsib_msg *msg)
{
	return msg->is_copy && !rdsib_roster_live(peer, rdsib_msg_roster(msg));
}

/* Returns false if the budget ran out. Others of a flow are found when they come to its head. */
static bool gather_unwanted(struct rdsib_peer *peer, struct list_head *list)
{
	struct rdsib_key_range *search = &peer->weeding.search;
	int budget = RDSIB_WALK_BUDGET, i;
	struct rdsib_flow *flow, *next_flow;
	struct rdsib_msg *msg, *next;

	flow = rdsib_flow_of(rdsib_tree_from(&peer->flows.tree, search->from));
	for (; flow && flow->keyed.key < search->end; flow = next_flow) {
		next_flow = rdsib_flow_of(rb_next(&flow->keyed.rb));
		search->from = flow->keyed.key;
		while (--budget >= 0 && flow->count &&
		       message_is_unwanted(peer, rdsib_flow_head(flow)))
			rdsib_flow_drop(peer, flow, rdsib_flow_head(flow), list);
		rdsib_tx_stall_update_flow(peer, flow);
		if (budget < 0)
			return false;
	}
	rdsib_for_each_unacked(peer, i, msg, next)
		if (message_is_unwanted(peer, msg))
			rdsib_outbox_unlink(peer, msg, list);
	return true;
}

/* The worker gives up the messages for groups that have no member left at the far end. */
void rdsib_discard_weed(struct rdsib_peer *peer)
{
	struct rdsib_weeding *weeding = &peer->weeding;
	LIST_HEAD(list);

	if (!weeding->search.end && atomic_xchg(&weeding->asked, 0))
		weeding->search = rdsib_keys_to(RDSIB_GROUP_PORT);
	if (!weeding->search.end)
		return;
	if (gather_unwanted(peer, &list))
		weeding->search.end = 0;
	rdsib_discard_list(peer, &list, RDSIB_STAT_drop_member_gone);
	if (weeding->search.end || atomic_read(&weeding->asked))
		rdsib_peer_kick(peer);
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
