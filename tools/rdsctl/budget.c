// SPDX-License-Identifier: GPL-2.0
#include <stddef.h>

#include "budget.h"
#include "file.h"

const struct budget budgets[] = {
	{ "recv_memory", "recv_budget_kb", true, "ports stall", "MEMORY" },
	{ "send_memory", "send_budget_kb", true, "sends past their share wait", "SEND-Q" },
	{ "ring_memory", "ring_budget_kb", true, "receive rings stay small", NULL },
	{ "reassembly_memory", "reassembly_budget_kb", true, "large messages wait", NULL },
	{ "regions", "max_regions", false, "registering memory fails", NULL },
	{ "sessions", "max_sessions", false, "new peers may be refused", NULL },
	{ "half_open", "max_half_open", false, "new links are refused", NULL },
	{}
};

uint64_t budget_limit(const struct budget *budget)
{
	return read_sysctl("net/rds", budget->sysctl) * (budget->in_kb ? 1024 : 1);
}
