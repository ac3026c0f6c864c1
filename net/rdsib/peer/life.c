// SPDX-License-Identifier: GPL-2.0
/* A peer's life, from its creation through its changes of state to its end. */

#include "peer/private.h"
#include "proto/proto.h"
#include "trace.h"

static const char * const state_names[] = {
	[RDSIB_SESSION_STATE_IDLE] = "idle",
	[RDSIB_SESSION_STATE_WAITING] = "waiting",
	[RDSIB_SESSION_STATE_CONNECTING] = "connecting",
	[RDSIB_SESSION_STATE_SYNCING] = "syncing",
	[RDSIB_SESSION_STATE_UP] = "up",
	[RDSIB_SESSION_STATE_CLOSING] = "closing",
	[RDSIB_SESSION_STATE_CLOSED] = "closed",
	[RDSIB_SESSION_STATE_LOCAL] = "local",
};

void rdsib_peer_init(struct rdsib_peer *peer, struct rdsib_net *ns,
		     const struct rdsib_session_key *key, const struct rdsib_channel_ops *ops,
		     struct rdsib_channel *channel, struct rdsib_remote *remote)
{
	int i;

	*peer = (struct rdsib_peer) {
		.key = *key, .ns = ns, .ops = ops, .channel = channel, .remote = remote,
		.state = ops->local ? RDSIB_SESSION_STATE_LOCAL : RDSIB_SESSION_STATE_IDLE,
		.timer = { .fires_at = RDSIB_NEVER, .work_at = RDSIB_NEVER, .tidy_at = RDSIB_NEVER,
			   .used_at = rdsib_now() },
		.flows.ready = LIST_HEAD_INIT(peer->flows.ready),
		.flows.held = LIST_HEAD_INIT(peer->flows.held),
		.flows.begun = LIST_HEAD_INIT(peer->flows.begun),
		.outbox.unacked[false] = LIST_HEAD_INIT(peer->outbox.unacked[false]),
		.outbox.unacked[true] = LIST_HEAD_INIT(peer->outbox.unacked[true]),
		.tx_stalls.refused = LIST_HEAD_INIT(peer->tx_stalls.refused),
		.tx_stalls.waking = LIST_HEAD_INIT(peer->tx_stalls.waking),
		.pressure.node = LIST_HEAD_INIT(peer->pressure.node),
		.events.told = LIST_HEAD_INIT(peer->events.told),
		.events.untold = LIST_HEAD_INIT(peer->events.untold),
		.notes.in = LIST_HEAD_INIT(peer->notes.in),
		.notes.out = LIST_HEAD_INIT(peer->notes.out),
		.notes.node = LIST_HEAD_INIT(peer->notes.node),
		.orphans.due_at = RDSIB_NEVER,
		.tally.node = ns->stats,
	};
	for (i = 0; i < 2 * RDSIB_WAITQ_CLASSES; i++)
		INIT_LIST_HEAD(&peer->flows.waiting[i % 2].classes[i / 2]);
	refcount_set(&peer->refs, 1);
	spin_lock_init(&peer->lock);
	INIT_WORK(&peer->work, rdsib_hooks.work);
	timer_setup(&peer->timer.list, rdsib_hooks.timeout, 0);
}

void rdsib_peer_destroy(struct rdsib_peer *peer)
{
	rdsib_stalls_destroy(&peer->stalls);
	rdsib_account_put(peer->opener);
	kfree(peer->flows.spare);
}

/* Only the worker calls this. */
void rdsib_peer_announce_state(struct rdsib_peer *peer, enum rdsib_failure cause)
{
	enum rdsib_session_state to = rdsib_peer_state(peer);

	lockdep_assert_held(&peer->lock);
	if (to == peer->state)
		return;
	DEBUG_NET_WARN_ON_ONCE(!rdsib_state_may_move(peer->state, to));
	trace_rdsib_state(&peer->key, state_names[peer->state], state_names[to]);
	peer->state = to;
	rdsib_hooks.notice(peer, &(struct rdsib_notice) { RDSIB_NOTICE_KIND_STATE, cause });
}

/* A new link must tell the far end of every stall before it gives a credit. */
void rdsib_peer_set_linked(struct rdsib_peer *peer, bool linked)
{
	lockdep_assert_held(&peer->lock);
	peer->linked = linked;
	if (!linked)
		return;
	rdsib_pressure_check_budget(peer);
	rdsib_sweep_before_credits(peer);
}

void rdsib_peer_set_opener(struct rdsib_peer *peer, struct rdsib_account *opener)
{
	lockdep_assert_held(&peer->lock);
	rdsib_account_put(peer->opener);
	peer->opener = rdsib_account_get(opener);
}

void rdsib_peer_order_close(struct rdsib_peer *peer)
{
	lockdep_assert_held(&peer->lock);
	peer->close_ordered = true;
	rdsib_peer_kick(peer);
}

void rdsib_peer_set_moving(struct rdsib_peer *peer, bool moving)
{
	lockdep_assert_held(&peer->lock);
	peer->moving = moving;
}

/* The far end's address has moved, or it runs another module. Nothing is left in doubt. */
void rdsib_peer_set_channel(struct rdsib_peer *peer, const struct rdsib_channel_ops *ops)
{
	WRITE_ONCE(peer->ops, ops);
	peer->moving = false;
	rdsib_events_set_down(peer, false);
	rdsib_notes_set_down(peer, false);
}

void rdsib_peer_tell_restart(struct rdsib_peer *peer)
{
	rdsib_count(&peer->tally, peer_restarts);
	rdsib_events_set_down(peer, peer->events.down);
	rdsib_hooks.notice(peer, &(struct rdsib_notice) { RDSIB_NOTICE_KIND_PEER_RESTARTED });
}

/* The far end has forgotten us. Sockets are not told of that if it was @expected. */
void rdsib_peer_restarted(struct rdsib_peer *peer, bool expected)
{
	rdsib_notes_forget(peer);
	rdsib_discard_in_doubt(peer);
	if (!expected)
		rdsib_peer_tell_restart(peer);
}

/* The channel has become a new incarnation, which will carry what is still queued. */
void rdsib_peer_start_afresh(struct rdsib_peer *peer)
{
	peer->close_ordered = false;
	rdsib_notes_forget(peer);
	rdsib_events_set_node(peer, 0);
	rdsib_tx_stalls_changed(peer);
}

/* Each walk does a budget's worth, and kicks the worker again if there is more. */
void rdsib_peer_work(struct rdsib_peer *peer, struct list_head *watchers, u64 now)
{
	rdsib_orphans_expire(peer, now);
	rdsib_discard_weed(peer);
	if (now < peer->notes.needed_until)
		rdsib_timer_work_at(peer, peer->notes.needed_until);
	rdsib_events_continue(peer);
	rdsib_tx_stalls_continue(peer);
	rdsib_sweep_continue(peer, watchers);
	peer->ops->work(peer, now);
	rdsib_sweep_leave(peer);
}

/* The session has died or is changing channels. Returns false if the budget ran out. */
bool rdsib_peer_forget_stalls(struct rdsib_peer *peer, int *budget)
{
	if (!rdsib_rx_stalls_forget(peer, budget))
		return false;
	rdsib_stall_news_clear(&peer->stalls.news);
	rdsib_pressure_forget(peer);
	rdsib_sweep_leave(peer);
	return true;
}

static bool peer_detach_sockets(struct rdsib_peer *peer, int *budget)
{
	struct rdsib_assoc *assoc, *next;

	rdsib_events_continue(peer);
	if (!list_empty(&peer->events.untold))
		return false;
	list_for_each_entry_safe(assoc, next, &peer->events.told, told.node) {
		if (!rdsib_peer_spend(peer, budget))
			return false;
		rdsib_events_leave(peer, assoc);
		rdsib_refusal_end(peer, assoc);
		rdsib_assoc_detach(assoc);
	}
	return true;
}

/* Drop some of what the dead peer holds. Returns true once nothing is left. */
bool rdsib_peer_empty_some(struct rdsib_peer *peer)
{
	int budget = RDSIB_WALK_BUDGET;

	return rdsib_discard_all(peer, &budget) && peer_detach_sockets(peer, &budget) &&
	       rdsib_peer_forget_stalls(peer, &budget);
}

/* The worker would empty a dead peer in time. This is for callers that need it done. */
void rdsib_peer_empty(struct rdsib_peer *peer)
{
	bool done;

	do {
		spin_lock_bh(&peer->lock);
		done = rdsib_peer_empty_some(peer);
		spin_unlock_bh(&peer->lock);
		cond_resched();
	} while (!done);
}

/* End the session, and begin to drop all that it holds. The worker closes its links. */
void rdsib_peer_end(struct rdsib_peer *peer, enum rdsib_counter reason)
{
	lockdep_assert_held(&peer->lock);
	if (peer->dead)
		return;
	peer->dead = true;
	rdsib_tally_add(&peer->tally, reason, 1);
	rdsib_hooks.ended(peer);
	rdsib_notes_forget(peer);
	if (peer->ops->stop)
		peer->ops->stop(peer);
	rdsib_peer_empty_some(peer);
	rdsib_peer_kick(peer);
}

/* The channel has no link. With @needed it has state to keep, and with @closing it wants to end. */
void rdsib_peer_end_if_unused(struct rdsib_peer *peer, bool needed, bool closing, u64 now)
{
	u64 idle_at = rdsib_timer_idle_at(peer);

	if (READ_ONCE(peer->ns->leaving))
		rdsib_peer_end(peer, RDSIB_STAT_sessions_evicted);
	else if (needed || rdsib_peer_owes(peer))
		return;
	else if (now >= idle_at || closing)
		rdsib_peer_end(peer, RDSIB_STAT_sessions_closed);
	else
		rdsib_timer_work_at(peer, idle_at);
}
