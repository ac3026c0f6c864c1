// SPDX-License-Identifier: GPL-2.0
/*
 * A share grows when anybody frees memory, so nothing signals that. Whoever finds
 * one spent has rdsib_shares_review() called until it has nothing left to watch.
 */

#include <net/sock.h>

#include "object/share.h"

/* The list holds a reference to each account. The lock also guards their waiters and stalls. */
static LIST_HEAD(spent_accounts);
static DEFINE_SPINLOCK(spent_lock);
static atomic_t stalled_accounts;
static atomic_t epoch;

static void watch_account(struct rdsib_account *account)
{
	lockdep_assert_held(&spent_lock);
	if (list_empty(&account->spent_node))
		list_add_tail(&rdsib_account_get(account)->spent_node, &spent_accounts);
}

/* Returns an account of the payer that has no room for another send, or NULL. */
struct rdsib_account *rdsib_share_full(const struct rdsib_payer *payer)
{
	struct rdsib_account *account;
	int i;

	rdsib_for_each_account(account, i, payer)
		if (rdsib_queue_past_share(RDSIB_UNSENT, account, 100))
			return account;
	return NULL;
}

/* Have the socket woken once the account has room. */
void rdsib_share_wait(struct rdsib_account *account, struct rdsib_share_waiter *waiter)
{
	spin_lock_bh(&spent_lock);
	list_move_tail(&waiter->node, &account->senders);
	watch_account(account);
	spin_unlock_bh(&spent_lock);
}

void rdsib_share_stop_waiting(struct rdsib_share_waiter *waiter)
{
	spin_lock_bh(&spent_lock);
	list_del_init(&waiter->node);
	spin_unlock_bh(&spent_lock);
}

/* The epoch changes whenever the set of ports that shares stall may have. */
u32 rdsib_shares_epoch(void)
{
	return atomic_read_acquire(&epoch);
}

void rdsib_shares_changed(void)
{
	/* Whoever sees the new epoch must see what changed. */
	smp_mb__before_atomic();
	atomic_inc(&epoch);
}

bool rdsib_shares_any_stalled(void)
{
	return atomic_read(&stalled_accounts);
}

static void set_stalled(struct rdsib_account *account, bool stalled)
{
	spin_lock_bh(&spent_lock);
	if (account->stalled != stalled) {
		WRITE_ONCE(account->stalled, stalled);
		atomic_add(stalled ? 1 : -1, &stalled_accounts);
		rdsib_shares_changed();
	}
	watch_account(account);
	spin_unlock_bh(&spent_lock);
}

/* A port of the payer has taken messages. Returns whether its ports are now stalled. */
bool rdsib_share_check_unread(const struct rdsib_payer *payer)
{
	struct rdsib_account *account;
	int i;

	rdsib_for_each_account(account, i, payer)
		if (!READ_ONCE(account->stalled) &&
		    rdsib_queue_past_share(RDSIB_UNREAD, account, 100))
			set_stalled(account, true);
	return rdsib_share_stalled(payer);
}

bool rdsib_share_overdrawn(const struct rdsib_payer *payer)
{
	struct rdsib_account *account;
	int i;

	rdsib_for_each_account(account, i, payer)
		if (rdsib_budget_overdrawn_by(account))
			return true;
	return false;
}

/* A sender that has to wait again joins the account's list, and so is not woken twice. */
static void wake_senders(struct rdsib_account *account)
{
	struct rdsib_share_waiter *waiter;
	LIST_HEAD(waiters);

	spin_lock_bh(&spent_lock);
	list_splice_init(&account->senders, &waiters);
	while ((waiter = list_first_entry_or_null(&waiters, struct rdsib_share_waiter, node))) {
		list_del_init(&waiter->node);
		waiter->sk->sk_write_space(waiter->sk);
		spin_unlock_bh(&spent_lock);
		cond_resched();
		spin_lock_bh(&spent_lock);
	}
	spin_unlock_bh(&spent_lock);
}

/* A stall ends at three quarters of the share, so that one read does not bring the next. */
static void review_account(struct rdsib_account *account)
{
	bool spent;

	if (READ_ONCE(account->stalled) && !rdsib_queue_past_share(RDSIB_UNREAD, account, 75))
		set_stalled(account, false);
	if (!rdsib_queue_past_share(RDSIB_UNSENT, account, 100))
		wake_senders(account);

	spin_lock_bh(&spent_lock);
	spent = account->stalled || !list_empty(&account->senders);
	list_del_init(&account->spent_node);
	if (spent)
		list_add_tail(&account->spent_node, &spent_accounts);
	spin_unlock_bh(&spent_lock);
	if (!spent)
		rdsib_account_put(account);
}

/* Returns whether to call again. It may sleep, and has one caller at a time. */
bool rdsib_shares_review(void)
{
	LIST_HEAD(round);

	spin_lock_bh(&spent_lock);
	list_splice_init(&spent_accounts, &round);
	spin_unlock_bh(&spent_lock);

	while (!list_empty(&round))
		review_account(list_first_entry(&round, struct rdsib_account, spent_node));
	return !list_empty(&spent_accounts);
}
