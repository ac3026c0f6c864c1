// SPDX-License-Identifier: GPL-2.0

#include "object/charge.h"

void rdsib_charge_init(struct rdsib_charge *charge, struct sock *sk)
{
	spin_lock_init(&charge->lock);
	charge->sk = sk;
}

/*
 * An accepted message cannot be dropped. With softirqs off the cgroup is charged
 * even past its limit, and then reclaims from its tasks, or kills one.
 */
void rdsib_charge_adjust(struct rdsib_charge *charge, int kind, long memory)
{
	long change;

	spin_lock_bh(&charge->lock);
	change = clamp_t(long, PAGE_ALIGN(memory) - charge->bytes[kind], -SZ_1G, SZ_1G);
	if (change < 0)
		__sk_mem_reclaim(charge->sk, -change);
	else if (change && !__sk_mem_schedule(charge->sk, change, kind))
		change = 0;
	WRITE_ONCE(charge->bytes[kind], charge->bytes[kind] + change);
	spin_unlock_bh(&charge->lock);
}
