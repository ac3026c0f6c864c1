// SPDX-License-Identifier: GPL-2.0
/* The faults that come at random moments. The others are settings, which plan.c makes. */

#include "sim/presence.h"

struct errand {
	struct node *node;
	void (*run)(struct node *node);
};

static struct node *pick_node(void)
{
	return &world.nodes[sim_below(world.plan.nodes)];
}

static struct net_device *pick_device(struct node *node)
{
	return &node->host->devices[world.plan.multipath ? sim_one_in(3) : sim_one_in(16)];
}

static u64 pick_duration(void)
{
	return sim_spread(100 * US, sim_one_in(400) ? 80 * SECOND : 5 * SECOND);
}

static void run_errand(void *arg)
{
	struct errand *errand = arg;

	errand->run(errand->node);
	errand->node->administrators--;
	sim_wake(errand->node);
}

/* Run a task as the node's administrator. The module is not unloaded under it. */
static void administer(struct node *node, void (*run)(struct node *))
{
	struct errand *errand;

	if (!node->running)
		return;
	errand = sim_alloc(NULL, sizeof(*errand), 0);
	*errand = (struct errand) { node, run };
	node->administrators++;
	sim_spawn(node->host, run_errand, errand);
}

static void cancel_messages(struct program *program, void *unused)
{
	const struct endpoint *to = sim_one_in(2) ? NULL : program->endpoint->favourite;
	u64 begun_at = sim_now;

	if (xchg(&program->cancelling, true))
		return;
	program->cancelled = to;
	sim_trace("port %u cancels what it sent to port %d", program->endpoint->name.port,
		  to ? (int)to->name.port : -1);
	sim_require(!node_cancel(&program->sock, to ? &to->name : NULL), "a cancel fails");
	zerocopy_cancelled(program, to, begun_at);
	program->cancelling = false;
}

static void cancel_group_messages(struct program *program, void *unused)
{
	struct rdsib_endpoint group = group_name(program->endpoint->group);

	if (xchg(&program->cancelling, true))
		return;
	program->cancelled = NULL;
	program->cancelling_group = true;
	sim_trace("port %u cancels what it sent to its group", program->endpoint->name.port);
	sim_require(!node_cancel(&program->sock, &group), "a cancel fails");
	program->cancelling = false;
	program->cancelling_group = false;
}

static void act_on_some_sessions(struct node *node, enum node_action action)
{
	struct node *peer = sim_one_in(2) ? pick_node() : NULL;
	struct in6_addr addr = address_of(peer ? peer->host->index * SIM_DEVICES : 0);

	if (action == NODE_EVICT)
		ledger_may_evict(node, peer);
	node_act_on_sessions(action, peer ? &addr : NULL);
}

static void reset_links(struct node *node)
{
	static const enum rdsib_failure events[] = {
		RDSIB_FAIL_PORT_DOWN, RDSIB_FAIL_DEVICE_GONE, RDSIB_FAIL_TRANSPORT,
	};
	struct net_device *dev = pick_device(node);

	if (sim_one_in(3))
		fabric_fail_links(dev, events[sim_below(ARRAY_SIZE(events))]);
	else
		act_on_some_sessions(node, NODE_RESET);
}

/* A namespace with no socket has no listener, so a close that cannot reach it ends one-sidedly. */
static void close_sessions(struct node *node)
{
	for_each_node(peer)
		if (!has_listener_always(peer))
			ledger_may_forget(node, peer);
	act_on_some_sessions(node, NODE_CLOSE);
}

static void evict_sessions(struct node *node)
{
	act_on_some_sessions(node, NODE_EVICT);
}

/* Where both ends act at about the same time, their attempts cross. */
static void administer_some(void (*run)(struct node *))
{
	if (sim_one_in(3))
		for_each_node(node)
			administer(node, run);
	else
		administer(pick_node(), run);
}

static void cut_path(void)
{
	struct net_device *a = pick_device(pick_node());
	struct net_device *b = sim_one_in(2) ? NULL : pick_device(pick_node());
	u64 until = sim_now + pick_duration();
	u32 ways = sim_one_in(2) ? 3 : sim_between(1, 2);

	sim_trace("ways %u between device %d of node %d and node %d are cut until %llu ms", ways,
		  a->ifindex, a->host->index + 1, b ? b->host->index + 1 : -1, until / MS);
	if (ways & 1)
		fabric_cut(a, b, until);
	if (ways & 2)
		fabric_cut(b, a, until);
	world.cut_until = max(world.cut_until, until);
}

static void change_allow_list(int address, bool add)
{
	struct in6_addr addr = address_of(address);
	int err;

	while ((err = node_change_allow_list(&addr, 128, add))) {
		sim_require(err == -ENOMEM, "the allow list cannot be changed: %d", err);
		sim_sleep(10 * MS);
	}
}

static void allow_all_but(const struct node *denied, bool add)
{
	for (int address = 0; address < world.plan.nodes * SIM_DEVICES; address++)
		if (node_at(address) != denied)
			change_allow_list(address, add);
}

/* The list is built one address at a time, so at first it excludes nearly everybody. */
static void deny_peer(struct node *node)
{
	struct node *peer = pick_node();

	if (peer == node || xchg(&node->denying, true))
		return;
	sim_trace("excludes node %d", peer->host->index + 1);
	allow_all_but(peer, true);
	node->denied = peer->host->index;
	sim_sleep(sim_spread(100 * US, 2 * SECOND));
	node->denied = -1;
	allow_all_but(peer, false);
	sim_trace("allows everybody again");
	node->denying = false;
}

static void end_shortage(void *arg)
{
	struct sim_host *host = arg;

	host->failing_odds = 0;
}

/* Either any allocation can fail, or memory is so fragmented that none above a page succeeds. */
static void begin_shortage(struct sim_host *host)
{
	bool fragmented = sim_one_in(4);

	host->failing_size = fragmented ? PAGE_SIZE + 1 : 0;
	host->failing_odds = fragmented ? 1 : sim_spread(1, 64);
	sim_event_at(sim_now + sim_spread(20 * US, SECOND), NULL, end_shortage, host);
}

static void await_on_node(struct node *node, void (*run)(void *))
{
	sim_spawn(node->host, run, node);
	sim_wait_until(&node->busy, node->errand_done, SIM_NEVER);
	node->errand_done = false;
}

static void finish_errand(struct node *node)
{
	node->errand_done = true;
	sim_wake(&node->busy);
}

static void unload_and_tell(void *node)
{
	unload_node(node);
	finish_errand(node);
}

static void boot_and_tell(void *node)
{
	boot_node(node);
	finish_errand(node);
}

static void restart_node(void *arg)
{
	struct node *node = arg;

	if (sim_one_in(2))
		crash_node(node);
	else
		await_on_node(node, unload_and_tell);
	sim_sleep(sim_spread(10 * US, 2 * SECOND));
	await_on_node(node, boot_and_tell);
	if (sim_one_in(4))
		sim_sleep(sim_spread(10 * US, 100 * MS));
	programs_start();
	node->busy = false;
}

static void remove_floating_address(void *node)
{
	struct in6_addr addr = address_of(FLOATING);

	world.floating_node = -1;
	sim_trace("gives up the floating address");
	sim_address_remove(&sim_host->devices[0], &addr);
	finish_errand(node);
}

static void add_floating_address(void *node)
{
	struct in6_addr addr = address_of(FLOATING);

	sim_trace("takes the floating address");
	sim_address_add(&sim_host->devices[0], &addr);
	world.floating_node = sim_host->index;
	finish_errand(node);
}

static void move_address(void *arg)
{
	struct node *from = node_at(FLOATING), *to = arg;

	await_on_node(from, remove_floating_address);
	sim_sleep(sim_spread(US, 500 * MS));
	await_on_node(to, add_floating_address);
	programs_start();
	from->busy = false;
	to->busy = false;
}

static void begin_move(struct node *to)
{
	struct node *from = node_at(FLOATING);

	if (!from || from->busy || to->busy)
		return;
	from->busy = true;
	to->busy = true;
	sim_spawn(NULL, move_address, to);
}

static void begin_fault(enum fault fault)
{
	struct program *program = program_pick();
	struct node *node = pick_node();

	if (fault == FAULT_CANCEL && program)
		program_help(program, program->tenure && sim_one_in(2) ? cancel_group_messages :
									 cancel_messages, NULL);
	else if (fault == FAULT_REOPEN && program)
		program_tell_to_close(program);
	else if (fault == FAULT_RESET)
		administer_some(reset_links);
	else if (fault == FAULT_CUT)
		cut_path();
	else if (fault == FAULT_CLOSE)
		administer_some(close_sessions);
	else if (fault == FAULT_EVICT)
		administer(node, evict_sessions);
	else if (fault == FAULT_RESTART && !xchg(&node->busy, true))
		sim_spawn(NULL, restart_node, node);
	else if (fault == FAULT_MOVE)
		begin_move(node);
	else if (fault == FAULT_DENY)
		administer(node, deny_peer);
	else if (fault == FAULT_MEMORY)
		begin_shortage(node->host);
}

/* Half of the faults follow the last one closely, to strike while that is being repaired. */
void faults_run(void *unused)
{
	u32 kinds = world.plan.faults & ~(FAULT(DELAY) | FAULT(IDLE) | FAULT(LIMITS));
	u64 gap = 4 * world.plan.duration / world.plan.fault_count;
	enum fault fault;

	if (planned(FAULT(CUT)) && (world.plan.backlog || world.plan.crowd)) {
		world.cut_until = sim_now + world.plan.duration + sim_spread(US, 3 * SECOND);
		fabric_cut(NULL, NULL, world.cut_until);
	}
	for (;;) {
		sim_sleep(sim_one_in(2) ? sim_random() % gap :
					  sim_spread(US, max(gap / 4, 2 * US)));
		if (!kinds || !world.faulty)
			return;
		do
			fault = sim_below(FAULT_KINDS);
		while (!(kinds & BIT(fault)));
		begin_fault(fault);
	}
}
