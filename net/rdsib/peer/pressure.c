// SPDX-License-Identifier: GPL-2.0
/* A session that stalls ports because memory is short waits here for the shortage to end. */

#include "peer/private.h"

/* The budgets are looked at this often while anybody waits for one. */
#define WATCH_MS	10

static void pressure_poll(struct work_struct *work);

/* Each session leaves this list as it dies. */
static LIST_HEAD(pressed);
static DEFINE_SPINLOCK(pressed_lock);
static DECLARE_DELAYED_WORK(poll_work, pressure_poll);

/* Somebody waits for a budget or a share. We poll, so that freeing memory costs no wake-up. */
void rdsib_pressure_watch(void)
{
	queue_delayed_work(system_unbound_wq, &poll_work, msecs_to_jiffies(WATCH_MS));
}

/* Stalls may have to begin or end that no session is looking at. */
void rdsib_pressure_changed(void)
{
	rdsib_shares_changed();
	mod_delayed_work(system_unbound_wq, &poll_work, 0);
}

/* The port has been bound or closed. That also changes every port's quota. */
void rdsib_pressure_port_changed(const struct rdsib_port *port)
{
	/* A sweep that began with the share's stall has seen the port, or we see the stall. */
	smp_mb();
	if (rdsib_share_stalled(&port->payer) || rdsib_budget_high())
		rdsib_pressure_changed();
}

static void pressure_enlist(struct rdsib_peer *peer)
{
	lockdep_assert_held(&peer->lock);
	spin_lock(&pressed_lock);
	if (list_empty(&peer->pressure.node))
		list_add_tail(&peer->pressure.node, &pressed);
	spin_unlock(&pressed_lock);
	rdsib_pressure_watch();
}

/* A sweep that is under way runs to its end, so that each one makes progress. */
void rdsib_pressure_begin_sweep(struct rdsib_peer *peer)
{
	lockdep_assert_held(&peer->lock);
	if (peer->pressure.sweeping || peer->dead)
		return;
	peer->pressure.sweeping = true;
	peer->pressure.epoch = rdsib_shares_epoch();
	rdsib_peer_kick(peer);
}

void rdsib_pressure_end_sweep(struct rdsib_peer *peer)
{
	peer->pressure.sweeping = false;
}

/* From now on the session sweeps whenever the shares change, until none is spent. */
void rdsib_pressure_follow_shares(struct rdsib_peer *peer)
{
	if (peer->pressure.following)
		return;
	peer->pressure.following = true;
	/* A sweep that is under way has not looked for shares, so it must not count. */
	peer->pressure.epoch--;
	rdsib_pressure_begin_sweep(peer);
	pressure_enlist(peer);
}

void rdsib_pressure_alarm(struct rdsib_peer *peer)
{
	if (peer->linked && !peer->dead)
		rdsib_pressure_follow_shares(peer);
}

void rdsib_pressure_await_low_usage(struct rdsib_peer *peer)
{
	peer->pressure.squeezed = true;
	pressure_enlist(peer);
}

/* Stall every port if the node's budget is spent. */
void rdsib_pressure_check_budget(struct rdsib_peer *peer)
{
	if (likely(peer->stalls.news.all || !rdsib_budget_spent()))
		return;
	rdsib_stall_news_set_all(&peer->stalls.news, true);
	peer->pressure.horizon = peer->stalls.news.horizon;
	pressure_enlist(peer);
}

void rdsib_pressure_forget(struct rdsib_peer *peer)
{
	lockdep_assert_held(&peer->lock);
	spin_lock(&pressed_lock);
	list_del(&peer->pressure.node);
	peer->pressure = (struct rdsib_pressure) { LIST_HEAD_INIT(peer->pressure.node) };
	spin_unlock(&pressed_lock);
}

/* A sweep finds the ports that are still past their quota, and the shares still spent. */
static void pressure_consider_sweep(struct rdsib_peer *peer)
{
	struct rdsib_pressure *pressure = &peer->pressure;
	bool any_stalled = rdsib_shares_any_stalled();

	/* If stalls changed faster than they are sent, the far end would get no credits. */
	if (pressure->sweeping || (peer->linked && rdsib_stall_news_pending(&peer->stalls.news)))
		return;
	if (pressure->epoch != rdsib_shares_epoch() || (pressure->following && !any_stalled) ||
	    (pressure->squeezed && !rdsib_budget_high())) {
		pressure->squeezed = false;
		pressure->following &= any_stalled;
		rdsib_pressure_begin_sweep(peer);
	}
}

static void pressure_recheck(struct rdsib_peer *peer)
{
	struct rdsib_stall_news *news = &peer->stalls.news;

	if (news->all && rdsib_budget_recovered()) {
		rdsib_stall_news_set_all(news, false);
		peer->ops->transmit(peer);
	}
	pressure_consider_sweep(peer);
	if (news->all || peer->pressure.squeezed || peer->pressure.following)
		pressure_enlist(peer);
}

static struct rdsib_peer *pressure_pop(struct list_head *list)
{
	struct rdsib_peer *peer;

	spin_lock_bh(&pressed_lock);
	peer = list_first_entry_or_null(list, struct rdsib_peer, pressure.node);
	if (peer)
		list_del_init(&rdsib_peer_get(peer)->pressure.node);
	spin_unlock_bh(&pressed_lock);
	return peer;
}

static void pressure_poll(struct work_struct *work)
{
	struct rdsib_peer *peer;
	LIST_HEAD(round);

	if (rdsib_shares_review())
		rdsib_pressure_watch();
	spin_lock_bh(&pressed_lock);
	list_splice_init(&pressed, &round);
	spin_unlock_bh(&pressed_lock);

	while ((peer = pressure_pop(&round))) {
		spin_lock_bh(&peer->lock);
		if (!peer->dead)
			pressure_recheck(peer);
		spin_unlock_bh(&peer->lock);
		rdsib_peer_put(peer);
		cond_resched();
	}
}

/* Every socket has closed, so the last review drops the references to all accounts. */
void rdsib_pressure_exit(void)
{
	cancel_delayed_work_sync(&poll_work);
	rdsib_shares_review();
}
