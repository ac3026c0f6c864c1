// SPDX-License-Identifier: GPL-2.0
/*
 * The far end's stalls hold up our flows and refuse our sockets. Whatever exceeds the
 * caller's budget is left for the worker, so flow->stalled can lag behind peer->stalls.view.
 */

#include "peer/private.h"

#define PORT_BIT(port)	BIT_ULL((port) % 64)

static void refusal_wake(struct rdsib_assoc *assoc, u64 ports)
{
	rdsib_sndbuf_unstalled(assoc->sndbuf, assoc->refusal.tell ? ports : 0);
}

static void stall_update_later(struct rdsib_peer *peer, struct rdsib_key_range keys)
{
	struct rdsib_key_range *later = &peer->tx_stalls.next_pass;

	if (later->from < later->end) {
		keys.from = min(keys.from, later->from);
		keys.end = max(keys.end, later->end);
	}
	*later = keys;
	rdsib_peer_kick(peer);
}

/* This may free the flow. */
void rdsib_tx_stall_update_flow(struct rdsib_peer *peer, struct rdsib_flow *flow)
{
	u16 port = rdsib_flow_recvport(flow);
	bool stalled = rdsib_order_stalled(peer, flow);
	u64 key = flow->keyed.key;

	if (!rdsib_flow_set_stalled(peer, flow, stalled))
		stall_update_later(peer, (struct rdsib_key_range) { key, key + 1 });
	if (!stalled && rdsib_flow_refused(flow)) {
		flow->assoc->refusal.last = NULL;
		refusal_wake(flow->assoc, PORT_BIT(port));
	}
	rdsib_flow_reschedule(peer, flow);
}

/* Those that the budget does not reach are left in @keys. */
static void stall_update_flows(struct rdsib_peer *peer, struct rdsib_key_range *keys, int *budget)
{
	struct rdsib_flow *flow, *next;

	lockdep_assert_held(&peer->lock);
	if (keys->from >= keys->end)
		return;
	flow = rdsib_flow_of(rdsib_tree_from(&peer->flows.tree, keys->from));
	for (; flow && flow->keyed.key < keys->end; flow = next) {
		if (!rdsib_peer_spend(peer, budget)) {
			keys->from = flow->keyed.key;
			return;
		}
		next = rdsib_flow_of(rb_next(&flow->keyed.rb));
		rdsib_tx_stall_update_flow(peer, flow);
	}
	*keys = (struct rdsib_key_range) {};
}

static void refusal_wake_first(struct rdsib_tx_stalls *stalls)
{
	struct rdsib_assoc *assoc = list_first_entry(&stalls->waking, typeof(*assoc), refusal.node);
	struct rdsib_refusal *refusal = &assoc->refusal;
	u64 ended = refusal->earlier & stalls->waking_ports;

	refusal->earlier &= ~ended;
	list_del_init(&refusal->node);
	if (refusal->earlier)
		list_add_tail(&refusal->node, &stalls->refused);
	if (ended)
		refusal_wake(assoc, ended);
}

/* Each pass over the associations serves all the ports that unstalled before it began. */
static void refusals_wake_earlier(struct rdsib_peer *peer, int *budget)
{
	struct rdsib_tx_stalls *stalls = &peer->tx_stalls;

	while (stalls->unstalled_ports || !list_empty(&stalls->waking)) {
		if (list_empty(&stalls->waking)) {
			stalls->waking_ports = stalls->unstalled_ports;
			stalls->unstalled_ports = 0;
			list_splice_init(&stalls->refused, &stalls->waking);
		} else if (rdsib_peer_spend(peer, budget)) {
			refusal_wake_first(stalls);
		} else {
			return;
		}
	}
}

static void stall_update_range(struct rdsib_peer *peer, struct rdsib_key_range keys, int *budget)
{
	stall_update_flows(peer, &keys, budget);
	if (keys.end)
		stall_update_later(peer, keys);
}

/* The far end has stalled or unstalled @port, or RDSIB_ALL_PORTS. */
void rdsib_tx_stall_changed(struct rdsib_peer *peer, int port, int *budget)
{
	const struct rdsib_stall_view *view = &peer->stalls.view;
	const struct rdsib_key_range every = { 0, U32_MAX + 1ULL };
	bool all = port == RDSIB_ALL_PORTS;

	stall_update_range(peer, all ? every : rdsib_keys_to(port), budget);
	if (!all && unlikely(peer->flows.group_messages))
		stall_update_range(peer, rdsib_keys_to(RDSIB_GROUP_PORT), budget);
	if (all ? view->all : rdsib_stall_view_has(view, port))
		return;
	peer->tx_stalls.unstalled_ports |= all ? U64_MAX : PORT_BIT(port);
	refusals_wake_earlier(peer, budget);
}

/* This also gives their turns back to flows that were paused for a close. */
void rdsib_tx_stalls_changed(struct rdsib_peer *peer)
{
	int budget = RDSIB_WALK_BUDGET;

	rdsib_tx_stall_changed(peer, RDSIB_ALL_PORTS, &budget);
}

/* The worker ends one pass before it begins the next, so that the high ports are reached. */
void rdsib_tx_stalls_continue(struct rdsib_peer *peer)
{
	struct rdsib_tx_stalls *stalls = &peer->tx_stalls;
	int budget = RDSIB_WALK_BUDGET;

	if (!stalls->pass.end)
		swap(stalls->pass, stalls->next_pass);
	stall_update_flows(peer, &stalls->pass, &budget);
	if (stalls->next_pass.end)
		rdsib_peer_kick(peer);
	budget = RDSIB_WALK_BUDGET;
	refusals_wake_earlier(peer, &budget);
}

static void refusal_add_earlier(struct rdsib_peer *peer, struct rdsib_refusal *refusal, u16 port)
{
	refusal->earlier |= PORT_BIT(port);
	if (list_empty(&refusal->node))
		list_add_tail(&refusal->node, &peer->tx_stalls.refused);
}

/* Release the flow of the latest refusal, which is then known by its port's bit alone. */
static void refusal_demote_last(struct rdsib_peer *peer, struct rdsib_assoc *assoc)
{
	struct rdsib_flow *flow = assoc->refusal.last;
	u16 port = rdsib_flow_recvport(flow);

	assoc->refusal.last = NULL;
	if (rdsib_stall_view_has(&peer->stalls.view, port))
		refusal_add_earlier(peer, &assoc->refusal, port);
	else
		refusal_wake(assoc, PORT_BIT(port));
	rdsib_flow_reschedule(peer, flow);
}

/* The stalled @port has refused a send. With @tell the send fails, and otherwise it blocks. */
void rdsib_refusal_add(struct rdsib_peer *peer, struct rdsib_assoc *assoc, u16 port, bool tell)
{
	struct rdsib_refusal *refusal = &assoc->refusal;

	lockdep_assert_held(&peer->lock);
	if (refusal->last && rdsib_flow_recvport(refusal->last) != port)
		refusal_demote_last(peer, assoc);
	refusal->tell = tell || (refusal->tell && (refusal->last || refusal->earlier));
	refusal->last = rdsib_flow_open(peer, assoc, assoc->sndbuf->port->name.port, port);
	if (!refusal->last)
		refusal_add_earlier(peer, refusal, port);
	rdsib_count(&peer->tally, send_refused_stalled);
}

/* The association is leaving its socket or its peer, so whoever waits must try again. */
void rdsib_refusal_end(struct rdsib_peer *peer, struct rdsib_assoc *assoc)
{
	struct rdsib_refusal *refusal = &assoc->refusal;

	lockdep_assert_held(&peer->lock);
	if (refusal->last)
		refusal_demote_last(peer, assoc);
	if (refusal->earlier)
		refusal_wake(assoc, refusal->earlier);
	refusal->earlier = 0;
	list_del_init(&refusal->node);
}
