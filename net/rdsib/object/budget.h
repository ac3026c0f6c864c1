/* SPDX-License-Identifier: GPL-2.0 */
/* The node's memory budgets, in bytes. */
#ifndef _RDSIB_BUDGET_H
#define _RDSIB_BUDGET_H

#include <linux/atomic.h>

#include "object/tunables.h"

/* Memory that is set aside before it is used, and so is never overdrawn. */
struct rdsib_reserve {
	atomic64_t used;
	const unsigned int *limit_kb;
};

extern struct rdsib_reserve rdsib_ring_reserve, rdsib_reassembly_reserve;

bool rdsib_reserve_take(struct rdsib_reserve *reserve, u64 bytes);

static inline void rdsib_reserve_return(struct rdsib_reserve *reserve, u64 bytes)
{
	atomic64_sub(bytes, &reserve->used);
}

/* Messages waiting to be read. They have arrived already, so they are only counted. */
void rdsib_budget_add(s64 bytes);
void rdsib_budget_add_ports(int ports);
u64 rdsib_budget_used(void);
bool rdsib_budget_high(void);
bool rdsib_budget_spent(void);
bool rdsib_budget_recovered(void);
u64 rdsib_budget_quota(void);

int rdsib_budget_init(void);
void rdsib_budget_exit(void);

#endif
