// SPDX-License-Identifier: GPL-2.0

#include <linux/cpumask.h>

#include "object/stats.h"

const char * const rdsib_counter_names[RDSIB_STAT_COUNT] = {
#define X(name) #name,
	RDSIB_COUNTERS(X)
#undef X
#define X(id, name, text) "fail_" #name,
	RDSIB_FAILURES(X)
#undef X
};

u64 rdsib_counter_sum(const struct rdsib_stats __percpu *stats, enum rdsib_counter counter)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu_ptr(stats, cpu)->value[counter]);
	return sum;
}
