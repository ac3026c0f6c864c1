// SPDX-License-Identifier: GPL-2.0
/* Sessions are served in the order in which they asked, so short messages starve no long one. */

#include "object/budget.h"
#include "session/grant.h"
#include "session/sweep.h"
#include "session/timer.h"

/* A grant that goes unused for the first time is lost to one who has waited for the second. */
#define GRANT_PATIENCE_MS	30000
#define WAITER_PATIENCE_MS	5000

/* A session leaves the list as it loses its link or dies. */
static LIST_HEAD(waiters);
static DEFINE_SPINLOCK(waiters_lock);

/* The oldest waiter, passing over namespaces that have spent their share, but for @own. */
static struct rdsib_session *first_waiter(const struct rdsib_net *own)
{
	struct rdsib_session *session;

	lockdep_assert_held(&waiters_lock);
	list_for_each_entry(session, &waiters, inbox.waiter_node)
		if (session->ns == own ||
		    rdsib_reserve_in_share(RDSIB_REASSEMBLY, &session->ns->payer))
			return session;
	return NULL;
}

/* There may be room for the oldest waiter now. */
void rdsib_grants_wake(void)
{
	struct rdsib_session *first;

	/* Pairs with take_in_turn(): it sees the room, or we see the waiter. */
	smp_mb();
	if (list_empty(&waiters))
		return;
	spin_lock_bh(&waiters_lock);
	first = first_waiter(NULL);
	if (first)
		rdsib_session_kick(first);
	spin_unlock_bh(&waiters_lock);
}

static void stop_waiting(struct rdsib_session *session)
{
	if (!session->inbox.grant_deferred)
		return;
	session->inbox.grant_deferred = false;
	spin_lock(&waiters_lock);
	list_del(&session->inbox.waiter_node);
	spin_unlock(&waiters_lock);
	rdsib_grants_wake();
}

static bool take_room(struct rdsib_session *session, u32 bytes)
{
	return rdsib_sweep_is_current(session) &&
	       rdsib_reserve_take(RDSIB_REASSEMBLY, &session->ns->payer, bytes);
}

/* Returns false if the session has to wait. */
static bool take_in_turn(struct rdsib_session *session, u32 bytes)
{
	struct rdsib_inbox *inbox = &session->inbox;
	bool first;

	if (list_empty(&waiters) && take_room(session, bytes))
		return true;
	spin_lock(&waiters_lock);
	if (!inbox->grant_deferred) {
		inbox->grant_deferred = true;
		inbox->deferred_at = rdsib_now();
		list_add_tail(&inbox->waiter_node, &waiters);
		rdsib_count(&session->tally, grants_deferred);
	}
	/* Pairs with rdsib_grants_wake(). */
	smp_mb();
	first = first_waiter(NULL) == session;
	spin_unlock(&waiters_lock);
	return first && take_room(session, bytes);
}

/* The protocol's books have changed: return what they no longer hold, and grant what is asked. */
void rdsib_grants_update(struct rdsib_session *session)
{
	struct rdsib_grant *grant = &session->proto.rx_grant;
	struct rdsib_inbox *inbox = &session->inbox;
	u32 spare = inbox->granted_bytes - rdsib_grant_held(grant);
	u32 due = rdsib_session_linked(session) ? rdsib_grant_due(grant) : 0;

	if (spare) {
		rdsib_reserve_return(RDSIB_REASSEMBLY, &session->ns->payer, spare);
		rdsib_grants_wake();
	}
	if (due && take_in_turn(session, due)) {
		rdsib_control_give_grant(&session->proto);
		rdsib_count(&session->tally, grants_given);
		inbox->grant_used_at = rdsib_now();
		rdsib_timer_work_at(session, inbox->grant_used_at + GRANT_PATIENCE_MS);
		due = 0;
	}
	inbox->granted_bytes = rdsib_grant_held(grant);
	if (!due)
		stop_waiting(session);
}

/* For the worker. Returns whether to evict the session, for a grant that others need. */
bool rdsib_grants_hoarded(struct rdsib_session *session, u64 now)
{
	u64 deadline = session->inbox.grant_used_at + GRANT_PATIENCE_MS;
	struct rdsib_session *first;
	bool needed;

	if (!session->inbox.granted_bytes)
		return false;
	rdsib_timer_work_at(session, max(deadline, now + RDSIB_TIDY_MS));
	if (now < deadline)
		return false;
	spin_lock(&waiters_lock);
	first = first_waiter(session->ns);
	needed = first && now >= first->inbox.deferred_at + WAITER_PATIENCE_MS;
	spin_unlock(&waiters_lock);
	return needed;
}
