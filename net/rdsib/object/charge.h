/* SPDX-License-Identifier: GPL-2.0 */
/* What a socket's two queues cost its memory cgroup, kept in step page by page. */
#ifndef _RDSIB_CHARGE_H
#define _RDSIB_CHARGE_H

#include <net/sock.h>

#define RDSIB_CHARGE_SLACK	(4 * PAGE_SIZE)

struct rdsib_charge {
	struct sock *sk;	/* its spinlock is innermost, and guards @bytes */
	long bytes[2];		/* by SK_MEM_SEND and SK_MEM_RECV */
};

void rdsib_charge_adjust(struct rdsib_charge *charge, int kind, long memory);

/* One of the queues now takes @memory bytes. */
static inline void rdsib_charge_follow(struct rdsib_charge *charge, int kind, long memory)
{
	long spare = READ_ONCE(charge->bytes[kind]) - memory;

	if (spare < 0 || spare > RDSIB_CHARGE_SLACK)
		rdsib_charge_adjust(charge, kind, memory);
}

#endif
