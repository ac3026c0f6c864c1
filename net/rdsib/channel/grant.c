// SPDX-License-Identifier: GPL-2.0
/*
 * The far end is granted room for long messages from the node's budget for reassembly.
 * Channels are served in the order in which they asked, so short messages starve no long one.
 */

#include "channel/private.h"
#include "object/budget.h"

/* A grant that is unused for GRANT_PATIENCE_MS is lost to a waiter of WAITER_PATIENCE_MS. */
#define GRANT_PATIENCE_MS	30000
#define WAITER_PATIENCE_MS	5000

/* A channel leaves this list as it loses its link or dies. */
static LIST_HEAD(waiters);
static DEFINE_SPINLOCK(waiters_lock);

/* Returns the oldest waiter whose namespace is @own, or has some of its share left. */
static struct rdsib_channel *grant_first_waiter(const struct rdsib_net *own)
{
	struct rdsib_channel *channel;

	lockdep_assert_held(&waiters_lock);
	list_for_each_entry(channel, &waiters, grantor.node)
		if (channel->peer->ns == own ||
		    rdsib_reserve_in_share(RDSIB_REASSEMBLY, &channel->peer->ns->payer))
			return channel;
	return NULL;
}

/* There may be room for the oldest waiter now. */
void rdsib_grants_wake(void)
{
	struct rdsib_channel *first;

	/* Pairs with grant_reserve_in_turn(): it sees the room, or we see the waiter. */
	smp_mb();
	if (list_empty(&waiters))
		return;
	spin_lock_bh(&waiters_lock);
	first = grant_first_waiter(NULL);
	if (first)
		rdsib_peer_kick(first->peer);
	spin_unlock_bh(&waiters_lock);
}

static void grant_stop_waiting(struct rdsib_grantor *grantor)
{
	if (!grantor->deferred)
		return;
	grantor->deferred = false;
	spin_lock(&waiters_lock);
	list_del(&grantor->node);
	spin_unlock(&waiters_lock);
	rdsib_grants_wake();
}

static bool grant_reserve(struct rdsib_peer *peer, u32 bytes)
{
	return rdsib_sweep_is_current(peer) &&
	       rdsib_reserve_take(RDSIB_REASSEMBLY, &peer->ns->payer, bytes);
}

/* Returns false if the channel has to wait. */
static bool grant_reserve_in_turn(struct rdsib_channel *channel, u32 bytes)
{
	struct rdsib_grantor *grantor = &channel->grantor;
	bool first;

	if (list_empty(&waiters) && grant_reserve(channel->peer, bytes))
		return true;
	spin_lock(&waiters_lock);
	if (!grantor->deferred) {
		grantor->deferred = true;
		grantor->deferred_at = rdsib_now();
		list_add_tail(&grantor->node, &waiters);
		rdsib_count(&channel->peer->tally, grants_deferred);
	}
	/* Pairs with rdsib_grants_wake(). */
	smp_mb();
	first = grant_first_waiter(NULL) == channel;
	spin_unlock(&waiters_lock);
	return first && grant_reserve(channel->peer, bytes);
}

/* proto.rx_grant has changed. Return what it no longer holds, and grant what is asked. */
void rdsib_grants_update(struct rdsib_channel *channel)
{
	const struct rdsib_grant *grant = &channel->proto.rx_grant;
	struct rdsib_grantor *grantor = &channel->grantor;
	u32 spare = grantor->reserved_bytes - rdsib_grant_held(grant);
	u32 due = rdsib_channel_linked(channel) ? rdsib_grant_due(grant) : 0;

	lockdep_assert_held(&channel->peer->lock);
	if (spare) {
		rdsib_reserve_return(RDSIB_REASSEMBLY, &channel->peer->ns->payer, spare);
		rdsib_grants_wake();
	}
	if (due && grant_reserve_in_turn(channel, due)) {
		rdsib_control_give_grant(&channel->proto);
		rdsib_count(&channel->peer->tally, grants_given);
		grantor->used_at = rdsib_now();
		rdsib_timer_work_at(channel->peer, grantor->used_at + GRANT_PATIENCE_MS);
		due = 0;
	}
	grantor->reserved_bytes = rdsib_grant_held(grant);
	if (!due)
		grant_stop_waiting(grantor);
}

/* A packet of a granted message has come. */
void rdsib_grants_used(struct rdsib_channel *channel)
{
	channel->grantor.used_at = channel->peer->timer.used_at;
}

/* Returns whether the worker should evict the session, for a grant that others need. */
bool rdsib_grants_hoarded(struct rdsib_channel *channel, u64 now)
{
	u64 deadline = channel->grantor.used_at + GRANT_PATIENCE_MS;
	struct rdsib_channel *first;
	bool needed;

	if (!channel->grantor.reserved_bytes)
		return false;
	rdsib_timer_work_at(channel->peer, max(deadline, now + RDSIB_TIDY_MS));
	if (now < deadline)
		return false;
	spin_lock(&waiters_lock);
	first = grant_first_waiter(channel->peer->ns);
	needed = first && now >= first->grantor.deferred_at + WAITER_PATIENCE_MS;
	spin_unlock(&waiters_lock);
	return needed;
}
