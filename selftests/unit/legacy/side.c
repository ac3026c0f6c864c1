// SPDX-License-Identifier: GPL-2.0
/* A node starts one of the two modules with its programs, and ends them. */

#include "legacy/story.h"

struct errand {
	struct side *side;
	void (*run)(void *side);
	bool done;
};

static void run_errand(void *arg)
{
	struct errand *errand = arg;

	errand->run(errand->side);
	errand->done = true;
	sim_wake(errand);
}

/* Run this in a task of the side's host, and wait for it. */
void side_run(struct side *side, void (*run)(void *side))
{
	struct errand errand = { side, run };

	sim_spawn(side->host, run_errand, &errand);
	sim_wait_until(&errand, errand.done, SIM_NEVER);
}

static u32 sessions_ended(const struct side *side)
{
	struct sim_host *own = sim_host;
	u32 count;

	if (side->module != RDSIB)
		return 0;
	sim_host_enter(side->host);
	count = node_counter(side->host, RDSIB_STAT_sessions_evicted);
	/* A close waits only so long to learn that its acks were seen, and needs a link. */
	if (planned(HOLD_UPS | FAULT(SYSCTL)))
		count += node_counter(side->host, RDSIB_STAT_sessions_closed);
	sim_host_enter(own);
	return count;
}

/* Returns how often the side has had cause to forget which messages it has taken. */
u32 side_lapses(const struct side *side)
{
	return side->restarts +
	       (planned(FAULT(CLOSE)) ? side->sessions_ended + sessions_ended(side) : 0);
}

static void shrink_budgets(void)
{
	struct rdsib_node_tunables budgets = rdsib_node_tunables;

	budgets.recv_budget_kb = sim_spread(256, 1024);
	budgets.recv_high_water = sim_spread(1, 100);
	budgets.ring_budget_kb = sim_below(512);
	budgets.reassembly_budget_kb = 2 * LINUX_LONGEST / SZ_1K;
	node_set_budgets(&budgets);
}

static void load_rdsib(void *arg)
{
	struct side *side = arg;
	struct rdsib_net_tunables *tunables;

	sim_require(!node_load() && !node_set_linux_peers(true), "a load fails");
	tunables = node_tunables(side->host);
	tunables->heartbeat_ms = sim_between(100, 1000);
	tunables->peer_timeout_ms = 3 * tunables->heartbeat_ms;
	tunables->heartbeat_ms *= sim_one_in(8) ? 4 : 1;
	tunables->reconnect_min_delay_ms = sim_spread(1, 50);
	tunables->idle_close_s = planned(FAULT(IDLE)) ? 1 : tunables->idle_close_s;
	if (story.small_budgets)
		shrink_budgets();
	side->module = RDSIB;
	side->has_run_rdsib = true;
	programs_start(side);
}

static void load_linux(void *arg)
{
	struct side *side = arg;

	sim_trace("loads Linux's RDS");
	fabric_adapter_of(side->host)->find_lent = loans_find_lent;
	linux_start(&story.settings);
	side->module = LINUX;
	programs_start(side);
}

void side_start(struct side *side, enum module_kind module)
{
	fabric_adapter_of(side->host)->awaits_solicited = false;
	fabric_adapter_of(side->host)->find_lent = NULL;
	node_crash(side->host);
	side->host->failing_odds = 0;
	side->closing = false;
	side->tasks = 0;
	side_run(side, module == RDSIB ? load_rdsib : load_linux);
}

/* At the end of the story, the near node leaves a few orphans. */
static void close_sockets(void *arg)
{
	struct side *side = arg;
	bool last = !story.faulty && side == &story.near;

	side->closing = true;
	for_each_port(port, side) {
		sim_signal(port->writer);
		sim_signal(port->reader);
	}
	sim_wait_until(side, !side->tasks, SIM_NEVER);
	while (last && sim_below(4))
		program_send(ledger_write(side->ports, side->other->ports, story.longest / 2),
			     0, NULL, 0);
	for_each_port(port, side)
		node_close(&port->sock);
	for (u64 end = sim_now + 20 * NSEC_PER_SEC; last && ledger_missing(); sim_sleep(10 * MS))
		sim_require(sim_now < end, "an orphan never arrives");
	sim_sleep(sim_spread(US, 200 * MS));
}

static void add_up_counters(void *arg)
{
	struct side *side = arg;

	sim_require(side == &story.near || !node_counter(side->host, RDSIB_STAT_tx_congestion_maps),
		    "two nodes with rdsib speak Linux's protocol");
	totals_add_counters(side->host);
	side->sessions_ended += sessions_ended(side);
	side->module = NO_MODULE;
}

static void unload_rdsib(void *side)
{
	node_unload();
}

static void hang_up(void *side)
{
	linux_drop_connection();
	sim_sleep(2 * MS);
}

/* With no module, a host still answers that nobody listens. */
static void answer_requests(void *side)
{
	rdsib_rdma_init(NULL, 0);
}

void side_stop(struct side *side, bool crash)
{
	enum module_kind module = side->module;

	side->restarts++;
	if (module == LINUX)
		ledger_linux_will_stop();
	if (!crash)
		side_run(side, module == RDSIB ? close_sockets : hang_up);
	if (module == RDSIB)
		side_run(side, add_up_counters);
	side->module = NO_MODULE;
	if (module == RDSIB && !crash)
		side_run(side, unload_rdsib);
	ledger_side_stops(side, module);
	node_crash(side->host);
	/* What was sent while it was on its way out counts as sent to the old one. */
	side->restarts++;
	if (!crash)
		side_run(side, answer_requests);
}
