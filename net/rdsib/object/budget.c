// SPDX-License-Identifier: GPL-2.0

#include <linux/gfp.h>
#include <linux/math64.h>
#include <linux/percpu_counter.h>
#include <linux/sizes.h>

#include "object/budget.h"

#define BATCH	SZ_256K

struct rdsib_node_tunables rdsib_node_tunables __read_mostly = {
	RDSIB_NODE_TUNABLES(RDSIB_TUNABLE_DEFAULT)
};

struct rdsib_reserve rdsib_ring_reserve = {
	.limit_kb = &rdsib_node_tunables.ring_budget_kb,
};

struct rdsib_reserve rdsib_reassembly_reserve = {
	.limit_kb = &rdsib_node_tunables.reassembly_budget_kb,
};

static struct percpu_counter queued;
static atomic_t bound_ports;

bool rdsib_reserve_take(struct rdsib_reserve *reserve, u64 bytes)
{
	u64 limit = (u64)READ_ONCE(*reserve->limit_kb) * SZ_1K;
	s64 used = atomic64_read(&reserve->used);

	do {
		if (used + bytes > limit)
			return false;
	} while (!atomic64_try_cmpxchg(&reserve->used, &used, used + bytes));
	return true;
}

/* Call with softirqs off: before 6.3 the counter is not safe against them. */
void rdsib_budget_add(s64 bytes)
{
	percpu_counter_add_batch(&queued, bytes, BATCH);
}

void rdsib_budget_add_ports(int ports)
{
	atomic_add(ports, &bound_ports);
}

u64 rdsib_budget_used(void)
{
	return percpu_counter_sum_positive(&queued);
}

static u64 budget(void)
{
	return (u64)READ_ONCE(rdsib_node_tunables.recv_budget_kb) * SZ_1K;
}

static u64 high_water(void)
{
	return div_u64(budget() * READ_ONCE(rdsib_node_tunables.recv_high_water), 100);
}

static bool used_above(u64 mark)
{
	return __percpu_counter_compare(&queued, mark, BATCH) > 0;
}

bool rdsib_budget_high(void)
{
	return used_above(high_water());
}

bool rdsib_budget_spent(void)
{
	return used_above(budget());
}

bool rdsib_budget_recovered(void)
{
	return !used_above(budget() - budget() / 16);
}

/* One port's fair share, past the high-water mark. */
u64 rdsib_budget_quota(void)
{
	return div_u64(high_water(), max(atomic_read(&bound_ports), 1));
}

int __init rdsib_budget_init(void)
{
	return percpu_counter_init(&queued, 0, GFP_KERNEL);
}

void rdsib_budget_exit(void)
{
	percpu_counter_destroy(&queued);
}
