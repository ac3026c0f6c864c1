// SPDX-License-Identifier: GPL-2.0
/*
 * When a user, namespace or cgroup has too much unread, all its ports stall, the empty
 * ones too. The wire can only name ports, so the worker sweeps the namespace for them. A
 * session does so only once it has met such a port, gets a link, is asked to grant a long
 * message, or hears the namespace's alarm.
 */

#include "peer/private.h"

/* A link is coming up. Its first credits wait until the far end knows what shares have stalled. */
void rdsib_sweep_before_credits(struct rdsib_peer *peer)
{
	if (peer->pressure.following || !rdsib_shares_any_stalled())
		return;
	rdsib_stall_news_set_incomplete(&peer->stalls.news, true);
	rdsib_pressure_end_sweep(peer);
	rdsib_sweep_leave(peer);
	rdsib_pressure_follow_shares(peer);
}

/* Returns whether the far end will hear of every share's stall by now. If not, it soon will. */
bool rdsib_sweep_is_current(struct rdsib_peer *peer)
{
	const struct rdsib_pressure *pressure = &peer->pressure;

	lockdep_assert_held(&peer->lock);
	if (!rdsib_shares_any_stalled() || peer->sweep.just_ended)
		return true;
	if (pressure->following && !pressure->sweeping && pressure->epoch == rdsib_shares_epoch())
		return true;
	rdsib_pressure_follow_shares(peer);
	rdsib_pressure_begin_sweep(peer);
	return false;
}

/* A local channel sees each stall before it delivers. Returns false if the budget ran out. */
static bool sweep_stall_ports(struct rdsib_peer *peer, int *budget)
{
	struct rdsib_port *port;
	unsigned long id;

	if (peer->ops->local || !peer->pressure.following || !rdsib_shares_any_stalled())
		return true;
	xa_for_each_start(&peer->ns->sockets, id, port, peer->sweep.next_socket) {
		if (!rdsib_peer_spend(peer, budget))
			return false;
		peer->sweep.next_socket = id + 1;
		if (rdsib_share_stalled(&port->payer) && rdsib_port_bound(port) &&
		    port == rdsib_peer_port(peer, port->name.port))
			rdsib_rx_stall_for_share(peer, port->name.port);
	}
	return true;
}

static bool sweep_unstall_ports(struct rdsib_peer *peer, int *budget, struct list_head *watchers)
{
	const struct rdsib_portset *ports = &peer->stalls.news.ports;
	u32 number;

	while ((number = rdsib_portset_next(ports, peer->sweep.next_port)) < RDSIB_PORTS) {
		if (!rdsib_peer_spend(peer, budget))
			return false;
		peer->sweep.next_port = number + 1;
		rdsib_rx_stall_recheck(peer, number, watchers);
	}
	return true;
}

/* The worker calls this, and later ends the stalls of @watchers without the lock. */
void rdsib_sweep_continue(struct rdsib_peer *peer, struct list_head *watchers)
{
	int budget = RDSIB_WALK_BUDGET;

	lockdep_assert_held(&peer->lock);
	if (!peer->pressure.sweeping)
		return;
	rcu_read_lock();
	if (sweep_stall_ports(peer, &budget) && sweep_unstall_ports(peer, &budget, watchers)) {
		peer->sweep = (struct rdsib_sweep) { .just_ended = true };
		rdsib_pressure_end_sweep(peer);
		rdsib_stall_news_set_incomplete(&peer->stalls.news, false);
	}
	rcu_read_unlock();
}

/* Rewind, unless a sweep is under way. One that has just ended stops counting as current. */
void rdsib_sweep_leave(struct rdsib_peer *peer)
{
	peer->sweep.just_ended = false;
	if (!peer->pressure.sweeping)
		peer->sweep = (struct rdsib_sweep) {};
}
