// SPDX-License-Identifier: GPL-2.0
/* One seed: the nodes boot, faults strike, everything must drain, and the nodes unload. */

#include "sim/presence.h"

/* Recovery may wait for timeouts, for orphans to expire and for a hoarded grant. */
#define PATIENCE	(150 * SECOND)
/* This is longer than a session may be idle, where those are closed. */
#define QUIET		(3 * SECOND)
#define MAX_EVENTS	50000000

static void run_for(u64 ns)
{
	u64 limit = sim_now + ns;

	while (sim_step(limit))
		sim_require(sim_events_run < MAX_EVENTS, "the nodes are busy without end");
	sim_now = limit;
	sim_host_enter(NULL);
}

/* Returns false if @done stays false for too long. */
static bool run_until(bool (*done)(void))
{
	u64 begun_at = sim_now;

	while (!done()) {
		if (sim_now - begun_at > PATIENCE)
			return false;
		run_for(100 * US + (sim_now - begun_at) / 4);
	}
	return true;
}

static bool all_running(void)
{
	for_each_node(node)
		if (!node->running || node->busy || node->administrators)
			return false;
	return true;
}

static void boot_world(void)
{
	struct in6_addr floating = address_of(FLOATING);

	if (planned(FAULT(MOVE))) {
		world.floating_node = sim_below(world.plan.nodes);
		sim_address_add(&node_at(FLOATING)->host->devices[0], &floating);
	}
	for_each_node(node)
		sim_spawn(node->host, boot_node, node);
	sim_require(run_until(all_running), "a node does not boot");
	programs_start();
}

/* A program whose address has left can send nothing, so it gives up. */
static void stop_faults(void)
{
	struct program *program;

	world.faulty = false;
	fabric.loss_odds = 0;
	fabric.tearing_odds = 0;
	if (world.cut_until > sim_now)
		run_for(world.cut_until - sim_now);
	sim_require(run_until(all_running), "a restart or an administrator's call hangs");
	sim_trace("the faults have stopped");
	for_each_node(node) {
		node->host->failing_odds = 0;
		node->administrators++;
		sim_spawn(node->host, lift_limits, node);
	}
	list_for_each_entry(program, &world.programs, node)
		if (program->endpoint->program != program)
			program_tell_to_close(program);
	programs_start();
}

/* What waits for stalled ports takes no room from others, until it is many send buffers' worth. */
static bool is_held_up(struct program *program)
{
	return program->state == PROGRAM_OPEN && program->sending && !program->asleep &&
	       !world.plan.backlog && !ledger_waits_for_sleeper(program->sending) &&
	       node_query(&program->sock, SIOCOUTQ) < 4LL * program->sock.sk->sk_sndbuf;
}

static const struct message *message_held_up(void)
{
	struct program *program;

	list_for_each_entry(program, &world.programs, node)
		if (is_held_up(program))
			return program->sending;
	return ledger_outstanding(true);
}

static bool only_sleepers_wait(void)
{
	return !message_held_up();
}

/* A slow port delays no other, unless a budget is spent. */
static void wake_sleepers(void)
{
	struct program *program;

	if (!world.plan.small_budgets && !world.plan.heavy && !run_until(only_sleepers_wait))
		sim_fail("message %u never arrives", message_held_up()->id);
	sim_trace("every reader wakes");
	list_for_each_entry(program, &world.programs, node) {
		program->asleep = false;
		sim_wake(&program->asleep);
	}
}

static const struct program *unfinished_program(void)
{
	const struct program *program;

	list_for_each_entry(program, &world.programs, node) {
		if (program->state == PROGRAM_CLOSED)
			continue;
		if (program->state != PROGRAM_OPEN || program->writing || program->told_to_close ||
		    node_unread_payload(&program->sock))
			return program;
	}
	return NULL;
}

static const struct node *node_with_unacked(void)
{
	for_each_node(node)
		if (node_unsent_memory(node->host))
			return node;
	return NULL;
}

static bool all_drained(void)
{
	for_each_endpoint(endpoint)
		if (!endpoint->program)
			return false;
	return !unfinished_program() && !node_with_unacked() && !ledger_outstanding(false) &&
	       !zerocopy_outstanding() && !ledger_without_receipt();
}

static void drain(void)
{
	const struct message *message;
	const struct program *program;

	if (run_until(all_drained))
		return;
	message = ledger_outstanding(false);
	sim_require(!message, "message %u never arrives", message->id);
	program = unfinished_program();
	sim_require(!program, "the program on port %u of node %d hangs",
		    program->endpoint->name.port, program->home->host->index + 1);
	sim_require(!node_with_unacked(), "a message is never acked");
	message = zerocopy_outstanding();
	sim_require(!message, "message %u never completes, or stays pinned", message->id);
	message = ledger_without_receipt();
	sim_require(!message, "message %u never has its receipt", message->id);
	sim_fail("a port has no program");
}

static void reset_all_links(void *unused)
{
	node_act_on_sessions(NODE_RESET, NULL);
}

/* A link that was half open as its address left stays with the old node, until it breaks. */
static void reset_links_after_moves(void)
{
	if (!planned(FAULT(MOVE)))
		return;
	for_each_node(node)
		if (fabric_has_stray_link(node->host))
			sim_spawn(node->host, reset_all_links, NULL);
}

static bool introduced;

static bool presence_is_settled(void)
{
	const struct program *program;

	return presence_quiet_for() > QUIET && !watch_mistaken(&program) &&
	       !group_mistaken(&program, introduced);
}

static void await_settled_presence(void)
{
	const struct rdsib_endpoint *watched;
	const struct program *program;
	const struct endpoint *member;

	if (run_until(presence_is_settled))
		return;
	watched = watch_mistaken(&program);
	sim_require(!watched, "port %u never learns the truth of port %u",
		    program->endpoint->name.port, watched->port);
	member = group_mistaken(&program, introduced);
	sim_require(!member, "member %u never learns the truth of member %u",
		    program->endpoint->name.port, member->name.port);
	sim_fail("events never end");
}

/* Members that nothing has brought together need only one ping between their nodes. */
static void settle_presence(void)
{
	const struct program *program;

	run_for(100 * MS);
	reset_links_after_moves();
	introduced = false;
	await_settled_presence();
	introduced = true;
	if (group_mistaken(&program, introduced)) {
		sim_trace("strangers ping each other");
		for_each_endpoint(endpoint)
			program_help(endpoint->program, group_introduce, NULL);
		await_settled_presence();
	}
	for_each_endpoint(endpoint)
		program_help(endpoint->program, group_compare_list, NULL);
	run_for(100 * MS);
	drain();
}

/* The first endpoints are on the first addresses of the nodes. */
static void probe_second_node(void)
{
	run_for(10 * MS);
	sim_require(program_help(world.endpoints[0].program, write_probe, &world.endpoints[1]),
		    "the first port has no room for a helper");
	run_for(10 * MS);
	drain();
}

static u64 count_failbacks(void)
{
	return node_counter(&sim_hosts[0], RDSIB_STAT_failbacks);
}

static u64 failbacks_before;

static bool has_failed_back(void)
{
	return count_failbacks() > failbacks_before;
}

/*
 * A message must take the second path while the first is dead, and the session must come back.
 * The reset comes first, because the link that it ends may have had no memory for the paths.
 * Of the two probes after it, the first lets a close finish that a lost link had interrupted.
 */
static void lose_first_path(void)
{
	struct net_device *dev = &sim_hosts[sim_below(2)].devices[0];

	world.plan.faults |= FAULT(RESET) | FAULT(CUT);
	sim_spawn(&sim_hosts[0], reset_all_links, NULL);
	run_for(4 * SECOND);
	probe_second_node();
	probe_second_node();
	run_for(100 * MS);
	failbacks_before = count_failbacks();
	sim_trace("the first path of node %d dies", dev->host->index + 1);
	fabric_cut(dev, NULL, SIM_NEVER);
	fabric_cut(NULL, dev, SIM_NEVER);
	probe_second_node();
	sim_trace("the first path returns");
	fabric_heal();
	sim_require(run_until(has_failed_back), "a session never returns to its first path");
	probe_second_node();
}

/* Recovery hides a link that hangs, so where nothing harms the links none may time out. */
static void require_links_kept(void)
{
	const u64 *failures = fabric_counts.failures;

	if (!planned(~(FAULT(CANCEL) | FAULT(REOPEN) | FAULT(CLOSE) | FAULT(IDLE))))
		sim_require(!failures[RDSIB_FAIL_SILENT] && !failures[RDSIB_FAIL_STUCK] &&
			    !failures[RDSIB_FAIL_NO_MEMORY], "a healthy link has failed");
}

static bool all_unloaded(void)
{
	for_each_node(node)
		if (!list_empty(&node->host->tasks))
			return false;
	return true;
}

static void end_world(void)
{
	world.ending = true;
	for_each_node(node)
		sim_spawn(node->host, unload_node, node);
	sim_require(run_until(all_unloaded), "an unload hangs");
	ledger_audit();
	remote_audit();
	zerocopy_audit();

	totals->seeds++;
	totals->events += sim_events_run;
	totals->overtakings += fabric_counts.overtakings;
	totals->stale_links += fabric_counts.stale_links;
	for_each_node(node)
		totals->failed_allocations += node->host->failed_allocations;
	totals->digest += sim_random() + sim_now;
}

void story_run(u64 seed)
{
	plan_world(seed);
	ledger_begin();
	remote_begin();
	zerocopy_begin();
	presence_begin();
	boot_world();
	sim_spawn(NULL, faults_run, NULL);
	run_for(world.plan.duration);
	stop_faults();
	wake_sleepers();
	drain();
	if (world.plan.presence)
		settle_presence();
	require_links_kept();
	if (world.plan.multipath && !planned(FAULT(IDLE)) && world.plan.nodes <= 4 && sim_one_in(3))
		lose_first_path();
	end_world();
}
