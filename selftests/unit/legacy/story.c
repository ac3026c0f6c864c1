// SPDX-License-Identifier: GPL-2.0
/* A seed's plan and its faults. When those are over, everything has to settle. */

#include "legacy/story.h"

#define SETTLE_NS	(60 * NSEC_PER_SEC)

struct story story;

static bool is_late(u32 odds)
{
	return story.faulty && planned(FAULT(DELAY)) && sim_one_in(odds);
}

static u64 task_delay(void)
{
	return is_late(64) ? sim_spread(100 * US, 100 * MS) : 1 + sim_below(story.task_delay);
}

static u64 interrupt_delay(const struct net_device *dev)
{
	return task_delay();
}

static u64 packet_transit(const struct fabric_packet *packet)
{
	if (is_late(packet->traffic == FABRIC_HANDSHAKE ? 6 : 64))
		return sim_spread(100 * US, 400 * MS);
	return US + sim_below(story.wire_delay) + packet->bytes / 4;
}

static u64 teardown_delay(void)
{
	return sim_spread(US, is_late(2) ? 200 * MS : MS);
}

static void plan_timing(void)
{
	story.task_delay = sim_spread(US, 200 * US);
	story.wire_delay = sim_spread(US, 500 * US);
	story.pause = sim_spread(10 * US, 200 * MS);
	sim_scheduling = (struct sim_scheduling) { sim_spread(4, 256), task_delay };
	fabric.transit = packet_transit;
	fabric.interrupt = interrupt_delay;
	fabric.teardown = teardown_delay;
	fabric.poll_batch = sim_one_in(2) ? 16 : sim_between(1, 4);
	fabric.gives_up = sim_one_in(2);
	fabric.loss_odds = planned(FAULT(LOSS)) ? sim_spread(64, 1024) : 0;
	/* A key that has ended is no fault here, so link_failed() judges in the fabric's place. */
	fabric.honest = false;
}

static void plan_side(struct side *side, struct side *other, int host)
{
	/* They lie in both halves of a map, and at its end. */
	static const u16 numbers[PORTS] = { 4001, 32768, 65535 };
	struct in6_addr addr = node_address(host, 0, story.v6);

	*side = (struct side) { &sim_hosts[host], other };
	sim_address_add(&side->host->devices[0], &addr);
	for (int i = 0; i < PORTS; i++)
		side->ports[i] = (struct port) {
			side, numbers[i], sim_one_in(4) ? 0 : sim_spread(1, 48),
			sim_spread(64, 4 * story.longest),
		};
}

/* Linux's RDS accepts more than a spent budget will take, before it hears of a stall. */
static void plan_flood(void)
{
	story.longest = LINUX_LONGEST;
	story.sndbuf = 16 * SZ_1M;
	story.pause = US;
	story.slow_readers = true;
	story.small_budgets = true;
}

static void plan_story(void)
{
	int near = sim_below(2);

	story = (struct story) { .faulty = true };
	for (int i = 0, odds = sim_between(2, 12); i < FAULTS; i++)
		story.faults |= sim_one_in(odds) ? BIT(i) : 0;
	story.v6 = sim_one_in(4);
	story.slow_readers = sim_one_in(2);
	story.small_budgets = sim_one_in(6);
	story.lends = sim_one_in(2);
	story.pings = sim_one_in(4);
	story.longest = sim_one_in(32) ? LONGEST : sim_spread(64, SZ_64K);
	story.sndbuf = sim_spread(story.longest, 8 * story.longest);
	story.flood = sim_one_in(256);
	plan_timing();
	if (story.flood)
		plan_flood();

	story.settings = (struct linux_settings) {
		{ node_address(!near, 0, story.v6), node_address(near, 0, story.v6) },
		.deliver = program_deliver, .resend = ledger_resend,
	};
	story.settings.old = sim_one_in(8);
	story.settings.tos = !story.settings.old && sim_one_in(4) ? sim_between(1, 255) : 0;
	story.settings.wants_credits = sim_one_in(3);
	story.settings.ring = sim_spread(LINUX_LEAST_RING, 96);
	plan_side(&story.near, &story.far, near);
	plan_side(&story.far, &story.near, !near);
	if (sim_one_in(4))
		story.near.host->net = &story.near.host->container;
	fabric_adapter_of(story.near.host)->bounces = sim_one_in(16);
	fabric_adapter_of(story.near.host)->no_inline = sim_one_in(4);
	fabric_adapter_of(story.near.host)->few_sges = sim_one_in(4);
	sim_trace("node %d is near; faults %#x, old %d, credits %d, slow %d, budgets %d, flood %d",
		  near + 1, story.faults, story.settings.old, story.settings.wants_credits,
		  story.slow_readers, story.small_budgets, story.flood);
}

/* Returns whether one link to Linux's RDS has carried everything promptly since then. */
bool story_has_been_calm(u64 since)
{
	return !planned(HOLD_UPS | FAULT(CLOSE)) && !story.far.restarts &&
	       linux_node.state == LINUX_UP && linux_node.up_since < since;
}

/* Each module at the far node can accept its send buffer's worth before it hears of a stall. */
static bool may_overdraw_budget(void)
{
	u64 modules = 1 + story.far.restarts / 2;

	return story.small_budgets && modules * (story.sndbuf + story.longest) > 3 * SZ_1M;
}

static void link_failed(const struct rdsib_session_key *key, const char *reason)
{
	bool silence = !strcmp(reason, "silent") || !strcmp(reason, "stuck");
	bool overdrawn = !strcmp(reason, "bad_stall") && may_overdraw_budget();

	sim_require(strncmp(reason, "bad_", 4) || overdrawn, "an honest peer is blamed: %s",
		    reason);
	sim_require(!silence || planned(HOLD_UPS) || story.far.restarts || story.near.restarts,
		    "a link is %s for no reason", reason);
}

static void peer_restarted(const struct rdsib_session_key *key)
{
	const struct side *side = sim_host == story.near.host ? &story.far : &story.near;

	sim_require(side->restarts || story.far.has_run_rdsib,
		    "a peer is taken to have restarted, and has not");
}

static void reset_near(void *side)
{
	node_act_on_sessions(NODE_RESET, NULL);
}

static void reset_far(void *side)
{
	linux_drop_connection();
}

static void close_near(void *side)
{
	node_act_on_sessions(sim_one_in(2) ? NODE_CLOSE : NODE_EVICT, NULL);
}

static void cancel_near(void *side)
{
	sim_require(!node_cancel(&story.near.ports[sim_below(PORTS)].sock, NULL), "a cancel fails");
}

static void shut_linux_out(void *side)
{
	node_set_linux_peers(false);
	sim_sleep(sim_spread(US, 500 * MS));
	while (node_set_linux_peers(true))
		sim_sleep(10 * MS);
}

static void restart(struct side *side, enum module_kind module)
{
	side_stop(side, sim_one_in(2));
	sim_sleep(sim_spread(US, 4000 * MS));
	side_start(side, module);
}

static void wait_for_handshake(void)
{
	sim_sleep(sim_below(4 * (story.wire_delay + story.task_delay)));
}

/* The new module's first link may break with its first messages under way. */
static void restart_far(void)
{
	sim_sleep(sim_one_in(2) ? 200 * MS : 0);
	restart(&story.far, story.far.module);
	wait_for_handshake();
	if (story.far.module == LINUX && sim_one_in(2))
		side_run(&story.far, reset_far);
}

/* The new module may be gone again so soon that its link comes up after the next one's. */
static void change_far(void)
{
	enum module_kind old = story.far.module;

	restart(&story.far, old == LINUX ? RDSIB : LINUX);
	if (sim_one_in(2))
		return;
	wait_for_handshake();
	side_stop(&story.far, true);
	sim_sleep(sim_below(2 * story.wire_delay));
	side_start(&story.far, old);
}

static void cut_wire(void)
{
	struct side *from = sim_one_in(2) ? &story.near : &story.far;

	fabric_cut(sim_one_in(2) ? NULL : &from->host->devices[0], NULL,
		   sim_now + sim_spread(MS, 6000 * MS));
}

static void run_fault(enum fault fault)
{
	struct side *near = &story.near, *far = &story.far;

	if (fault == FAULT_RESET && (far->module != LINUX || sim_one_in(2)))
		side_run(near, reset_near);
	else if (fault == FAULT_RESET)
		side_run(far, reset_far);
	else if (fault == FAULT_CUT)
		cut_wire();
	else if (fault == FAULT_MEMORY)
		near->host->failing_odds = near->host->failing_odds ? 0 : sim_spread(2, 256);
	else if (fault == FAULT_SYSCTL)
		side_run(near, shut_linux_out);
	else if (fault == FAULT_CLOSE)
		side_run(near, close_near);
	else if (fault == FAULT_CANCEL)
		side_run(near, cancel_near);
	else if (fault == FAULT_NEAR_RESTART)
		restart(near, RDSIB);
	else if (fault == FAULT_FAR_RESTART)
		restart_far();
	else if (fault == FAULT_CHANGE)
		change_far();
}

/* Some faults follow each other so closely that they meet in the recovery. */
static void run_faults(void)
{
	for (int count = sim_spread(2, 48); count; count--) {
		enum fault fault = sim_below(FAULTS);

		while (story.faults && !planned(BIT(fault)))
			fault = sim_below(FAULTS);
		sim_sleep(sim_spread(US, 8 * story.pause + 2 * story.wire_delay));
		if (planned(BIT(fault)) && (fault < FAULT_NEAR_RESTART || sim_one_in(4)))
			run_fault(fault);
	}
	sim_sleep(story.slow_readers ? sim_spread(MS, 3000 * MS) : 0);
	sim_trace("the faults are over");
	story.faulty = false;
	story.near.host->failing_odds = 0;
	fabric.loss_odds = 0;
	fabric_heal();
}

/* Returns what is left to do, or NULL. */
static const char *unsettled(void)
{
	for (int i = 0; i < 2 * PORTS; i++) {
		const struct port *port = &(i % 2 ? &story.near : &story.far)->ports[i / 2];

		if (port->to_write)
			return "a send hangs";
		if (port->pongs != port->pings && !story.faults && !story.near.drops &&
		    !story.far.drops)
			return "a ping gets no answer";
	}
	if (ledger_missing())
		return "a message never arrives";
	if (!ledger_losses_are_counted())
		return "more messages are lost than were counted";
	if (!loans_settled())
		return "an operation has no status, or a key or a region outlasts its use";
	if (node_unsent_memory(story.near.host))
		return "a message of rdsib is never acked";
	if (story.far.module == LINUX && linux_node.queued_bytes)
		return "a message of Linux's RDS is never acked";
	return NULL;
}

static void wait_while_unsettled(u64 ns)
{
	for (u64 end = sim_now + ns; unsettled() && sim_now < end;)
		sim_sleep(100 * MS);
}

/* Linux's RDS has no heartbeat, so it keeps a link that we have forgotten until we call. */
static void call_linux(void)
{
	if (!unsettled() || (!story.near.restarts && !planned(FAULT(IDLE) | FAULT(CLOSE))) ||
	    !planned(FAULT(CUT) | FAULT(LOSS) | FAULT(NEAR_RESTART)))
		return;
	story.near.ports->to_write++;
	sim_wake(story.near.ports);
}

static void await_settling(void)
{
	const struct message *missing;

	wait_while_unsettled(SETTLE_NS / 4);
	call_linux();
	wait_while_unsettled(SETTLE_NS);
	missing = ledger_missing();
	if (missing)
		sim_trace("message %u is missing", missing->id);
	sim_require(!unsettled(), "%s", unsettled());
}

static void tell_story(void *done)
{
	plan_story();
	ledger_begin();
	loans_begin();
	node_observer.link_failed = link_failed;
	node_observer.peer_restarted = peer_restarted;
	if (sim_one_in(2))
		side_start(&story.far, LINUX);
	side_start(&story.near, RDSIB);
	if (!story.far.module)
		side_start(&story.far, LINUX);
	if (planned(FAULT(MEMORY)) && sim_one_in(2))
		run_fault(FAULT_MEMORY);
	run_faults();
	await_settling();
	/* An idle link has to last, and what is late has to be in order too. */
	sim_sleep(sim_spread(MS, 8000 * MS));
	await_settling();
	ledger_end();
	loans_audit();
	side_stop(&story.near, false);
	side_stop(&story.far, false);
	*(bool *)done = true;
}

void story_tell(u64 seed)
{
	bool done = false;

	sim_world_begin(seed, 2);
	fabric_begin();
	sim_spawn(NULL, tell_story, &done);
	while (!done)
		sim_require(sim_step(1000 * NSEC_PER_SEC), "a close or an unload hangs");
}
