// SPDX-License-Identifier: GPL-2.0
/* Orphans are the messages of closed sockets. They are sent until their time runs out. */

#include "peer/private.h"

/* The socket is closing. Call until this returns true, and the association is the peer's. */
bool rdsib_orphans_adopt(struct rdsib_peer *peer, struct rdsib_assoc *assoc)
{
	u64 expires_at;

	lockdep_assert_held(&peer->lock);
	if (!rdsib_assoc_may_outlive_socket(assoc) &&
	    !rdsib_discard_assoc(peer, assoc, RDSIB_ALL_PORTS, RDSIB_STAT_drop_orphan_limit))
		return false;
	rdsib_refusal_end(peer, assoc);
	expires_at = rdsib_assoc_close(peer, assoc);
	peer->orphans.due_at = min(peer->orphans.due_at, expires_at);
	rdsib_timer_work_at(peer, expires_at);
	return true;
}

/* If the message is an orphan whose time has not come, this notes when it will. */
static bool orphan_expired(struct rdsib_peer *peer, const struct rdsib_msg *msg, u64 now)
{
	const struct rdsib_assoc *assoc = msg->tx.assoc;

	if (assoc->sndbuf)
		return false;
	if (now >= assoc->expires_at)
		return true;
	peer->orphans.due_at = min(peer->orphans.due_at, assoc->expires_at);
	return false;
}

/* Orphans come first in a flow, oldest first. The kernel's replies may lie among them. */
static void orphans_search_flow(struct rdsib_peer *peer, struct rdsib_flow *flow, u64 now,
				struct list_head *expired, int *budget)
{
	struct rdsib_msg *msg, *next;

	list_for_each_entry_safe(msg, next, &flow->queue, node) {
		if (!msg->tx.assoc)
			continue;
		if (!orphan_expired(peer, msg, now) || --*budget < 0)
			break;
		rdsib_flow_drop(peer, flow, msg, expired);
	}
	rdsib_tx_stall_update_flow(peer, flow);
}

/* Returns false if the budget ran out. */
static bool orphans_search(struct rdsib_peer *peer, u64 now, struct list_head *expired)
{
	struct rdsib_flow *flow, *next_flow;
	int budget = RDSIB_WALK_BUDGET, i;
	struct rdsib_msg *msg, *next;

	flow = rdsib_flow_of(rdsib_tree_from(&peer->flows.tree, peer->orphans.search.from));
	for (; flow; flow = next_flow) {
		next_flow = rdsib_flow_of(rb_next(&flow->keyed.rb));
		peer->orphans.search.from = flow->keyed.key;
		orphans_search_flow(peer, flow, now, expired, &budget);
		if (--budget < 0)
			return false;
	}
	rdsib_for_each_unacked(peer, i, msg, next)
		if (orphan_expired(peer, msg, now))
			rdsib_outbox_unlink(peer, msg, expired);
	return true;
}

void rdsib_orphans_expire(struct rdsib_peer *peer, u64 now)
{
	struct rdsib_orphans *orphans = &peer->orphans;
	LIST_HEAD(expired);

	if (!orphans->search.end && now >= orphans->due_at)
		*orphans = (struct rdsib_orphans) { RDSIB_NEVER, { 0, U32_MAX + 1ULL } };
	if (orphans->search.end && orphans_search(peer, now, &expired))
		orphans->search.end = 0;
	rdsib_discard_list(peer, &expired, RDSIB_STAT_drop_orphan_timeout);

	if (orphans->search.end)
		rdsib_peer_kick(peer);
	else
		rdsib_timer_work_at(peer, orphans->due_at);
}
