// SPDX-License-Identifier: GPL-2.0
/*
 * An account's share of a budget is a fraction of what is left of it, not of the
 * whole. However many accounts spend their shares, some is left for the next.
 */

#include <linux/math64.h>
#include <linux/memcontrol.h>
#include <linux/mm.h>
#include <linux/sizes.h>

#include "object/budget.h"

/* A per-CPU counter that is read without summing is off by this much for each CPU. */
#define BATCH	SZ_128K

static struct rdsib_usage node_usage;
static atomic_t bound_ports;

static u64 bytes_of(const unsigned int *setting_kb)
{
	return (u64)READ_ONCE(*setting_kb) * SZ_1K;
}

static u64 share_of(const struct rdsib_account *account, u64 left)
{
	return account->kind == RDSIB_ACCOUNT_USER ? div_u64(left, 3) : left;
}

static u64 reserve_limit(enum rdsib_reserve reserve)
{
	if (reserve == RDSIB_REGIONS)
		return READ_ONCE(rdsib_node_tunables.max_regions);
	return bytes_of(reserve == RDSIB_RINGS ? &rdsib_node_tunables.ring_budget_kb :
						 &rdsib_node_tunables.reassembly_budget_kb);
}

u64 rdsib_reserve_used(enum rdsib_reserve reserve)
{
	return atomic64_read(&node_usage.reserved[reserve]);
}

u64 rdsib_reserve_left(enum rdsib_reserve reserve)
{
	return max_t(s64, reserve_limit(reserve) - rdsib_reserve_used(reserve), 0);
}

/* Returns whether the payer may take more, if there is that much. */
bool rdsib_reserve_in_share(enum rdsib_reserve reserve, const struct rdsib_payer *payer)
{
	struct rdsib_account *account;
	u64 held;
	int i;

	rdsib_for_each_account(account, i, payer) {
		held = atomic64_read(&account->usage.reserved[reserve]);
		if (held && account->kind != RDSIB_ACCOUNT_ADMIN &&
		    held >= share_of(account, rdsib_reserve_left(reserve)))
			return false;
	}
	return true;
}

static void add_reserved(enum rdsib_reserve reserve, const struct rdsib_payer *payer, s64 amount)
{
	struct rdsib_account *account;
	int i;

	rdsib_for_each_account(account, i, payer)
		atomic64_add(amount, &account->usage.reserved[reserve]);
}

bool rdsib_reserve_take(enum rdsib_reserve reserve, const struct rdsib_payer *payer, u64 amount)
{
	s64 used = rdsib_reserve_used(reserve);

	if (!rdsib_reserve_in_share(reserve, payer))
		return false;
	do {
		if (used + amount > reserve_limit(reserve))
			return false;
	} while (!atomic64_try_cmpxchg(&node_usage.reserved[reserve], &used, used + amount));
	add_reserved(reserve, payer, amount);
	return true;
}

/* What cannot be made to wait may take the reserve to about twice its limit. */
bool rdsib_reserve_overdraw(enum rdsib_reserve reserve, const struct rdsib_payer *payer, u64 amount)
{
	if (rdsib_reserve_used(reserve) + amount > 2 * reserve_limit(reserve))
		return false;
	atomic64_add(amount, &node_usage.reserved[reserve]);
	add_reserved(reserve, payer, amount);
	return true;
}

void rdsib_reserve_return(enum rdsib_reserve reserve, const struct rdsib_payer *payer, u64 amount)
{
	add_reserved(reserve, payer, -amount);
	atomic64_sub(amount, &node_usage.reserved[reserve]);
}

/* Call with softirqs off: before 6.3 the counters are not safe against them. */
void rdsib_queue_add(enum rdsib_queue queue, const struct rdsib_payer *payer, s64 bytes)
{
	struct rdsib_account *account;
	int i;

	percpu_counter_add_batch(&node_usage.queued[queue], bytes, BATCH);
	rdsib_for_each_account(account, i, payer)
		percpu_counter_add_batch(&account->usage.queued[queue], bytes, BATCH);
}

u64 rdsib_queue_used(enum rdsib_queue queue)
{
	return percpu_counter_sum_positive(&node_usage.queued[queue]);
}

static u64 queue_budget(enum rdsib_queue queue)
{
	return bytes_of(queue == RDSIB_UNSENT ? &rdsib_node_tunables.send_budget_kb :
						&rdsib_node_tunables.recv_budget_kb);
}

/* Only a small budget is worth the exact sum. */
static u64 queue_left(enum rdsib_queue queue)
{
	u64 budget = queue_budget(queue);
	u64 used = budget < 16ULL * BATCH * num_online_cpus() ? rdsib_queue_used(queue) :
		   percpu_counter_read_positive(&node_usage.queued[queue]);

	return budget - min(used, budget);
}

/*
 * A cgroup's share is the room under its tightest limit. Page cache fills that room
 * in time, and gives way only to a charge, so a sixteenth of the limit is always open.
 */
static u64 cgroup_share(struct mem_cgroup *cgroup)
{
	u64 pages = S64_MAX / 4 >> PAGE_SHIFT;
#ifdef CONFIG_MEMCG
	const struct page_counter *level;

	for (level = &cgroup->memory; level; level = level->parent) {
		unsigned long limit = min(READ_ONCE(level->max), READ_ONCE(level->high));
		unsigned long used = min_t(unsigned long, atomic_long_read(&level->usage), limit);

		if (level->parent)
			pages = min_t(u64, pages, max(limit - used, limit / 16));
	}
#endif
	return pages << PAGE_SHIFT;
}

static bool holds_more_than(struct rdsib_usage *usage, enum rdsib_queue queue, u64 mark)
{
	return __percpu_counter_compare(&usage->queued[queue], mark, BATCH) > 0;
}

/*
 * Returns whether the account holds more than @percent of its share. The administrator's
 * ports answer to the node's budget alone.
 */
bool rdsib_queue_past_share(enum rdsib_queue queue, struct rdsib_account *account, u32 percent)
{
	u64 share;

	if (account->kind == RDSIB_ACCOUNT_ADMIN && queue == RDSIB_UNREAD)
		return false;
	share = account->cgroup ? cgroup_share(account->cgroup) :
				  share_of(account, queue_left(queue));
	return holds_more_than(&account->usage, queue, div_u64(share, 100) * percent);
}

void rdsib_budget_add_ports(int ports)
{
	atomic_add(ports, &bound_ports);
}

static u64 high_water(void)
{
	return div_u64(queue_budget(RDSIB_UNREAD) * READ_ONCE(rdsib_node_tunables.recv_high_water),
		       100);
}

bool rdsib_budget_high(void)
{
	return holds_more_than(&node_usage, RDSIB_UNREAD, high_water());
}

bool rdsib_budget_spent(void)
{
	return holds_more_than(&node_usage, RDSIB_UNREAD, queue_budget(RDSIB_UNREAD));
}

bool rdsib_budget_recovered(void)
{
	return !holds_more_than(&node_usage, RDSIB_UNREAD, queue_budget(RDSIB_UNREAD) / 16 * 15);
}

/*
 * Returns whether so much has arrived since the account stalled that others could soon suffer.
 * One that holds little is not to blame, however small the others have made its share.
 */
bool rdsib_budget_overdrawn_by(struct rdsib_account *account)
{
	return READ_ONCE(account->stalled) && rdsib_queue_past_share(RDSIB_UNREAD, account, 150) &&
	       holds_more_than(&account->usage, RDSIB_UNREAD, queue_budget(RDSIB_UNREAD) / 16);
}

/* Returns one port's fair share, which binds past the high-water mark. */
u64 rdsib_budget_quota(void)
{
	return div_u64(high_water(), max(atomic_read(&bound_ports), 1));
}

#define SET_DEFAULT(name, initial, least, most) \
	rdsib_node_tunables.name = clamp_t(u64, initial, least, most);

int __init rdsib_budget_init(void)
{
	unsigned long memory_kb = totalram_pages() * (PAGE_SIZE / SZ_1K);

	RDSIB_NODE_TUNABLES(SET_DEFAULT)
	return rdsib_usage_init(&node_usage);
}

void rdsib_budget_exit(void)
{
	rdsib_usage_destroy(&node_usage);
}
