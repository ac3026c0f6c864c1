/* SPDX-License-Identifier: GPL-2.0 */
/* Accounts that have spent their share of a queue's budget, and the senders that wait for them. */
#ifndef _RDSIB_SHARE_H
#define _RDSIB_SHARE_H

#include "object/budget.h"

struct rdsib_share_waiter {
	struct list_head node;
	struct sock *sk;
};

struct rdsib_account *rdsib_share_full(const struct rdsib_payer *payer);
void rdsib_share_wait(struct rdsib_account *account, struct rdsib_share_waiter *waiter);
void rdsib_share_stop_waiting(struct rdsib_share_waiter *waiter);

bool rdsib_share_check_unread(const struct rdsib_payer *payer);
bool rdsib_share_overdrawn(const struct rdsib_payer *payer);
bool rdsib_shares_any_stalled(void);
u32 rdsib_shares_epoch(void);
void rdsib_shares_changed(void);

bool rdsib_shares_review(void);

/* Returns whether the payer's ports are stalled because one of its accounts has too much unread. */
static inline bool rdsib_share_stalled(const struct rdsib_payer *payer)
{
	const struct rdsib_account *account;
	int i;

	rdsib_for_each_account(account, i, payer)
		if (READ_ONCE(account->stalled))
			return true;
	return false;
}

#endif
