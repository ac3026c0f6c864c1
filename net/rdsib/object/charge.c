// SPDX-License-Identifier: GPL-2.0

#include "object/charge.h"

/*
 * An accepted message cannot be dropped. With softirqs off the cgroup is charged
 * even past its limit. The charge is kept out of sk_forward_alloc, which on some
 * kernels belongs to SO_RESERVE_MEM.
 */
static long change_charge(struct sock *sk, int kind, long change)
{
	if (change > 0 && !__sk_mem_schedule(sk, change, kind))
		return 0;
	sk_mem_charge(sk, change);
	if (change < 0)
		__sk_mem_reclaim(sk, -change);
	return change;
}

/* While a socket call owns the socket, the change is left for the next message or the close. */
void rdsib_charge_adjust(struct rdsib_charge *charge, int kind, long memory)
{
	struct sock *sk = charge->sk;
	long change;

	spin_lock_bh(&sk->sk_lock.slock);
	change = clamp_t(long, PAGE_ALIGN(memory) - charge->bytes[kind], -SZ_1G, SZ_1G);
	if (!sock_owned_by_user(sk))
		WRITE_ONCE(charge->bytes[kind],
			   charge->bytes[kind] + change_charge(sk, kind, change));
	spin_unlock_bh(&sk->sk_lock.slock);
}
