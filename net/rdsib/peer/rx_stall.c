// SPDX-License-Identifier: GPL-2.0
/* Our ports stall the far end while they are full, or while their share is spent. */

#include "peer/private.h"

/* The session has stalled a full port, and watches it. Whoever unlists the watcher frees this. */
struct stall_note {
	struct rdsib_keyed keyed;
	struct rdsib_watcher watcher;
	struct rdsib_peer *peer;
	u64 horizon;
};

static struct stall_note *note_of(struct rb_node *node)
{
	return rb_entry_safe(node, struct stall_note, keyed.rb);
}

static struct stall_note *note_find(struct rdsib_peer *peer, u16 number)
{
	lockdep_assert_held(&peer->lock);
	return note_of(rdsib_tree_find(&peer->stall_notes, number));
}

static void note_unlist(struct rdsib_peer *peer, struct stall_note *note)
{
	lockdep_assert_held(&peer->lock);
	rb_erase(&note->keyed.rb, &peer->stall_notes);
	RB_CLEAR_NODE(&note->keyed.rb);
}

/* Stall a port until a sweep finds its shares recovered. Returns false for lack of memory. */
bool rdsib_rx_stall_for_share(struct rdsib_peer *peer, u16 number)
{
	lockdep_assert_held(&peer->lock);
	rdsib_pressure_follow_shares(peer);
	if (rdsib_portset_has(&peer->stalls.news.ports, number))
		return true;
	rdsib_count(&peer->tally, port_share_stalls);
	return !rdsib_stall_news_stall(&peer->stalls.news, number);
}

/* The port has no note, so only a spent share can keep it stalled. */
static void stall_recheck_share(struct rdsib_peer *peer, u16 number)
{
	struct rdsib_port *port = rdsib_peer_port(peer, number);

	if (port && rdsib_share_stalled(&port->payer))
		rdsib_pressure_follow_shares(peer);
	else
		rdsib_stall_news_unstall(&peer->stalls.news, number);
}

/* Stall a full port until it drains. Returns false for lack of memory. */
static bool note_add(struct rdsib_peer *peer, struct rdsib_port *port)
{
	struct stall_note *note = kmalloc(sizeof(*note), GFP_ATOMIC | __GFP_NOWARN);
	u16 number = port->name.port;

	if (!note || rdsib_stall_news_stall(&peer->stalls.news, number)) {
		kfree(note);
		return false;
	}
	note->peer = peer;
	note->horizon = peer->stalls.news.horizon;
	/* Whoever ends the stall needs our lock before it can drop the reference. */
	if (!rdsib_port_watch(port, &note->watcher)) {
		stall_recheck_share(peer, number);
		kfree(note);
		return true;
	}
	rdsib_peer_get(peer);
	rdsib_tree_add(&peer->stall_notes, &note->keyed, number);

	rdsib_count(&peer->tally, port_stalls);
	rdsib_count_n(&peer->tally, port_quota_stalls, READ_ONCE(port->squeezed));
	return true;
}

/* The port refuses messages, so the far end must be told. Returns false for lack of memory. */
bool rdsib_rx_stall_port(struct rdsib_peer *peer, struct rdsib_port *port)
{
	u16 number = port->name.port;

	if (READ_ONCE(port->squeezed))
		rdsib_pressure_await_low_usage(peer);
	if (!peer->pressure.following && rdsib_share_overdrawn(&port->payer))
		queue_work(system_unbound_wq, &peer->ns->alarm);
	if (rdsib_share_stalled(&port->payer) && !rdsib_rx_stall_for_share(peer, number))
		return false;
	return !rdsib_port_stalled(port) || note_find(peer, number) || note_add(peer, port);
}

/* Look at a port before delivering to it, under RCU. Returns whether stalls have changed. */
bool rdsib_rx_stall_ahead(struct rdsib_peer *peer, u16 number)
{
	struct rdsib_port *port = rdsib_peer_port(peer, number);

	lockdep_assert_held(&peer->lock);
	rdsib_pressure_check_budget(peer);
	if (port && rdsib_port_refuses(port))
		rdsib_rx_stall_port(peer, port);
	return rdsib_stall_news_pending(&peer->stalls.news);
}

/* A sweep has come to the port. If its quota's stall has ended, its watchers move to @watchers. */
void rdsib_rx_stall_recheck(struct rdsib_peer *peer, u16 number, struct list_head *watchers)
{
	struct stall_note *note = note_find(peer, number);
	struct rdsib_port *port = note ? READ_ONCE(note->watcher.port) : NULL;

	if (!note)
		stall_recheck_share(peer, number);
	if (!port)
		return;
	rdsib_port_review(port, watchers);
	if (READ_ONCE(port->squeezed))
		rdsib_pressure_await_low_usage(peer);
}

/* Returns the horizon at which the port stalled, or RDSIB_NEVER. */
u64 rdsib_rx_stall_horizon(struct rdsib_peer *peer, u16 number)
{
	const struct stall_note *note = note_find(peer, number);

	return min(note ? note->horizon : RDSIB_NEVER,
		   peer->stalls.news.all ? peer->pressure.horizon : RDSIB_NEVER);
}

/* Returns how much memory a port holds beyond its limit, or 1 for any stall. Call under RCU. */
u64 rdsib_rx_stall_excess(struct rdsib_peer *peer, u16 number)
{
	const struct rdsib_port *port = rdsib_peer_port(peer, number);

	if (!port || likely(!rdsib_port_refuses(port)))
		return 0;
	return max_t(s64, READ_ONCE(port->memory) - rdsib_memory_limit(rdsib_rcvbuf(port->sk)), 1);
}

/* @watchers come from a port whose stall is over. This takes the peers' locks, and may sleep. */
void rdsib_rx_stalls_end(struct list_head *watchers)
{
	struct stall_note *note, *next;

	list_for_each_entry_safe(note, next, watchers, watcher.node) {
		struct rdsib_peer *peer = note->peer;

		spin_lock_bh(&peer->lock);
		if (!RB_EMPTY_NODE(&note->keyed.rb)) {
			note_unlist(peer, note);
			rcu_read_lock();
			if (!peer->dead)
				stall_recheck_share(peer, note->keyed.key);
			rcu_read_unlock();
			peer->ops->transmit(peer);
		}
		spin_unlock_bh(&peer->lock);
		rdsib_peer_put(peer);
		kfree(note);
		cond_resched();
	}
}

/* The caller's reference outlasts those dropped here. Returns false if the budget ran out. */
bool rdsib_rx_stalls_forget(struct rdsib_peer *peer, int *budget)
{
	struct stall_note *note;

	rcu_read_lock();
	while ((note = note_of(rb_first(&peer->stall_notes))) && rdsib_peer_spend(peer, budget)) {
		note_unlist(peer, note);
		/* A moving address may come back before the other notes are gone. */
		rdsib_stall_news_unstall(&peer->stalls.news, note->keyed.key);
		if (rdsib_port_unwatch(&note->watcher)) {
			rdsib_peer_put(peer);
			kfree(note);
		}
	}
	rcu_read_unlock();
	return !note;
}
