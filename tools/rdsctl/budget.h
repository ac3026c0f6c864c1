/* SPDX-License-Identifier: GPL-2.0 */
/* The gauges that a sysctl limits. */
#ifndef RDSCTL_BUDGET_H
#define RDSCTL_BUDGET_H

#include <stdbool.h>
#include <stdint.h>

struct budget {
	const char *gauge;
	const char *sysctl;	/* under net.rds */
	bool in_kb;		/* the sysctl is in KiB, and the gauge in bytes */
	const char *when_spent;
	const char *column;	/* of "socket show", that tells who spends it; or NULL */
};

/* It ends with an empty entry. */
extern const struct budget budgets[];

/* In the gauge's unit. Gives 0 if this module or network namespace lacks the sysctl. */
uint64_t budget_limit(const struct budget *budget);

#endif
