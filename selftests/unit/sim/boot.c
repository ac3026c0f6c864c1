// SPDX-License-Identifier: GPL-2.0
/* A node's start and its end. All but a crash are tasks on the node itself. */

#include "sim/ledger.h"

static void add_to_totals(struct node *node)
{
	for (int i = 0; i < RDSIB_STAT_COUNT; i++)
		totals->counters[i] += node_counter(node->host, i);
}

void boot_node(void *arg)
{
	struct node *node = arg;
	int err;

	while ((err = node_load())) {
		sim_require(err == -ENOMEM && sim_host->failed_allocations,
			    "a load fails: %d", err);
		sim_sleep(10 * MS);
	}
	plan_tunables(node_tunables(node->host));
	node->budgets = rdsib_node_tunables;
	plan_budgets(&node->budgets);
	node_set_budgets(&node->budgets);
	if (planned(FAULT(LIMITS)))
		ledger_may_forget(node, NULL);
	node->running = true;
}

/* Low limits can refuse a session for good, so they end with the other faults. */
void lift_limits(void *arg)
{
	struct node *node = arg;

	node_tunables(node->host)->max_sessions = 16384;
	node_tunables(node->host)->max_half_open = 256;
	node->budgets.max_user_sessions = 4096;
	node->budgets.reconnect_rate = 50;
	node_set_budgets(&node->budgets);
	node->administrators--;
	sim_wake(node);
}

void unload_node(void *arg)
{
	struct node *node = arg;
	struct program *program;

	node->running = false;
	list_for_each_entry(program, &world.programs, node)
		if (program->home == node)
			program_tell_to_close(program);
	sim_wait_until(node, !node->programs && !node->administrators, SIM_NEVER);
	add_to_totals(node);
	ledger_may_evict(node, NULL);
	node_unload();
}

void crash_node(struct node *node)
{
	add_to_totals(node);
	ledger_crash(node);
	zerocopy_crash(node);
	node_crash(node->host);
	programs_crash(node);
	node->running = false;
	node->administrators = 0;
	node->denying = false;
	node->denied = -1;
}
