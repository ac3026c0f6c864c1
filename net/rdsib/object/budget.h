/* SPDX-License-Identifier: GPL-2.0 */
/* The node's budgets, and how much of each an account may hold. Memory is in bytes. */
#ifndef _RDSIB_BUDGET_H
#define _RDSIB_BUDGET_H

#include "object/account.h"
#include "object/tunables.h"

bool rdsib_reserve_in_share(enum rdsib_reserve reserve, const struct rdsib_payer *payer);
bool rdsib_reserve_take(enum rdsib_reserve reserve, const struct rdsib_payer *payer, u64 amount);
bool rdsib_reserve_overdraw(enum rdsib_reserve reserve, const struct rdsib_payer *payer,
			    u64 amount);
void rdsib_reserve_return(enum rdsib_reserve reserve, const struct rdsib_payer *payer, u64 amount);
u64 rdsib_reserve_used(enum rdsib_reserve reserve);
u64 rdsib_reserve_left(enum rdsib_reserve reserve);

void rdsib_queue_add(enum rdsib_queue queue, const struct rdsib_payer *payer, s64 bytes);
u64 rdsib_queue_used(enum rdsib_queue queue);
bool rdsib_queue_past_share(enum rdsib_queue queue, struct rdsib_account *account, u32 percent);

/* These concern the messages that wait to be read. */
void rdsib_budget_add_ports(int ports);
bool rdsib_budget_high(void);
bool rdsib_budget_spent(void);
bool rdsib_budget_recovered(void);
bool rdsib_budget_overdrawn_by(struct rdsib_account *account);
u64 rdsib_budget_quota(void);

int rdsib_budget_init(void);
void rdsib_budget_exit(void);

#endif
