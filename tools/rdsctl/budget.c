// SPDX-License-Identifier: GPL-2.0
#include "budget.h"
#include "file.h"

const struct budget budgets[] = {
	{ "recv_memory", "recv_budget_kb", true, "ports stall" },
	{ "send_memory", "send_budget_kb", true, "sends wait or fail" },
	{ "ring_memory", "ring_budget_kb", true, "receive rings stay small" },
	{ "reassembly_memory", "reassembly_budget_kb", true, "large messages wait" },
	{ "regions", "max_regions", false, "registering memory fails" },
	{ "sessions", "max_sessions", false, "new peers may be refused" },
	{ "half_open", "max_half_open", false, "new links are refused" },
	{}
};

uint64_t budget_limit(const struct budget *budget)
{
	return read_sysctl("net/rds", budget->sysctl) * (budget->in_kb ? 1024 : 1);
}
