// SPDX-License-Identifier: GPL-2.0
/* What a seed chooses before anything runs. Each takes only some faults, so none hides another. */

#include "sim/world.h"

static const struct {
	u32 least, most;
	u32 odds;			/* of a seed having this class */
} classes[] = {
	{ 4, 256, 1 },
	{ 0, 3, 2 },
	{ 256, 4095, 2 },
	{ 4096, 32768, 2 },		/* bulk */
	{ 32768, RDSIB_STANDING_GRANT, 4 },
	{ RDSIB_STANDING_GRANT + 1, 400000, 8 },
};

struct world world;

struct in6_addr address_of(int address)
{
	return node_address(address / SIM_DEVICES, address % SIM_DEVICES, world.plan.v6);
}

int address_number(const struct in6_addr *addr)
{
	int address = (addr->s6_addr[15] - 1) * SIM_DEVICES + addr->s6_addr[14];

	sim_require(address >= 0 && address < ADDRESSES, "nobody has %s", sim_address_text(addr));
	return address;
}

/* The node that has the address now, or NULL. */
struct node *node_at(int address)
{
	int index = address == FLOATING ? world.floating_node : address / SIM_DEVICES;

	return index < 0 ? NULL : &world.nodes[index];
}

static bool delays_are_faulty(void)
{
	return world.faulty && planned(FAULT(DELAY));
}

static u64 task_delay(void)
{
	if (delays_are_faulty() && sim_one_in(64))
		return sim_spread(100 * US, world.plan.storm ? 10 * MS : 100 * MS);
	return 1 + sim_below(world.plan.task_delay);
}

static u64 packet_transit(const struct fabric_packet *packet)
{
	if (delays_are_faulty() && sim_one_in(packet->traffic == FABRIC_HANDSHAKE ? 6 : 48))
		return sim_spread(100 * US, world.plan.storm ? 20 * MS : 400 * MS);
	return US + sim_below(world.plan.wire_delay) + packet->bytes / 4;
}

static u64 interrupt_delay(const struct net_device *dev)
{
	return task_delay();
}

/* The peer hears of a close only after this, so it is shorter than any peer_timeout_ms. */
static u64 teardown_delay(void)
{
	return sim_spread(US, world.faulty && sim_one_in(4) ? 200 * MS : MS);
}

static void plan_timing(void)
{
	world.plan.task_delay = sim_spread(US, 200 * US);
	world.plan.wire_delay = sim_spread(US, 500 * US);
	sim_scheduling.delay = task_delay;
	sim_scheduling.preemption_odds = sim_spread(4, 256);
	fabric.transit = packet_transit;
	fabric.interrupt = interrupt_delay;
	fabric.teardown = teardown_delay;
	fabric.poll_batch = sim_one_in(2) ? 16 : sim_between(1, 4);
	fabric.gives_up = sim_one_in(2);
	if (!planned(FAULT(DELAY)))
		return;
	fabric.loss_odds = sim_spread(world.plan.storm ? 256 : 16, 1024);
	fabric.tearing_odds = 2;
}

static u32 default_or(u32 usual, u32 least, u32 most)
{
	return sim_one_in(2) ? usual : sim_spread(least, most);
}

/* @tunables has the defaults. The nodes of one world differ. */
void plan_tunables(struct rdsib_net_tunables *tunables)
{
	tunables->packet_size = RDSIB_MIN_PACKET_SIZE << sim_below(5);
	tunables->data_recv_buffers = default_or(tunables->data_recv_buffers, 2, 16);
	tunables->data_recv_low_water = sim_below(76);
	tunables->data_send_buffers = default_or(tunables->data_send_buffers, 2, 16);
	tunables->data_send_window = default_or(tunables->data_send_window, 1, 16);
	tunables->ctrl_recv_buffers = default_or(tunables->ctrl_recv_buffers, 4, 8);
	tunables->ctrl_recv_low_water = sim_below(51);
	tunables->ctrl_send_buffers = default_or(tunables->ctrl_send_buffers, 4, 8);
	tunables->heartbeat_ms = default_or(tunables->heartbeat_ms, 200, 2000);
	tunables->peer_timeout_ms = default_or(tunables->peer_timeout_ms, 400, 3000);
	tunables->reconnect_min_delay_ms = default_or(tunables->reconnect_min_delay_ms, 1, 50);
	if (world.plan.storm)
		tunables->reconnect_min_delay_ms = 1;
	tunables->remote_copy_kb = default_or(tunables->remote_copy_kb, 1, 2048) - 1;
	tunables->remote_copy_kb *= !sim_one_in(4);
	tunables->multipath = world.plan.multipath;
	/* The orphans of an address that has left can only expire. */
	if (planned(FAULT(MOVE)) || sim_one_in(3))
		tunables->orphan_timeout_s = sim_below(3);
	if (planned(FAULT(IDLE)) && !sim_one_in(4))
		tunables->idle_close_s = sim_between(1, 2);
	if (planned(FAULT(LIMITS)) && world.faulty) {
		tunables->max_sessions = sim_between(1, world.plan.nodes + 1);
		tunables->max_half_open = default_or(tunables->max_half_open, 1, 8);
	}
}

/* The least reassembly budget is one largest message, so here it is one of the seed's longest. */
void plan_budgets(struct rdsib_node_tunables *budgets)
{
	if (planned(FAULT(LIMITS)) && world.faulty)
		budgets->max_user_sessions = default_or(budgets->max_user_sessions, 1, 4);
	if (planned(FAULT(LIMITS)) && world.plan.presence) {
		budgets->max_user_watches = default_or(budgets->max_user_watches, 1, 4);
		budgets->max_user_members = default_or(budgets->max_user_members, 1, 4);
		budgets->reconnect_rate = default_or(budgets->reconnect_rate, 1, 8);
	}
	if (!world.plan.small_budgets)
		return;
	budgets->recv_budget_kb = default_or(256, 256, 1024);
	budgets->recv_high_water = sim_spread(1, 100);
	budgets->send_budget_kb = default_or(256, 256, 4096);
	budgets->ring_budget_kb = sim_below(256);
	budgets->reassembly_budget_kb = DIV_ROUND_UP(world.plan.longest, SZ_1K);
	budgets->max_user_orphan_kb = sim_below(64);
	budgets->max_regions = sim_spread(1, 64);
}

u32 plan_length(void)
{
	struct plan *plan = &world.plan;
	u32 class, len;

	do
		class = sim_below(ARRAY_SIZE(classes));
	while (!(plan->lengths & BIT(class)));
	if (plan->bytes_left < 0)
		class = 0;
	len = sim_between(classes[class].least, classes[class].most);
	/* Lengths near a power of two meet the edges of packets, buffers and grants. */
	if (len > 256 && sim_one_in(4))
		len = min(BIT(ilog2(len)) + 8 - sim_below(72), plan->longest);
	if (plan->heavy && class == ARRAY_SIZE(classes) - 1 && sim_one_in(16))
		len = sim_one_in(4) ? plan->longest : sim_spread(len, plan->longest);
	plan->bytes_left -= len;
	return len;
}

static void plan_lengths(struct plan *plan)
{
	for (size_t i = 0; i < (plan->crowd || plan->backlog ? 2 : ARRAY_SIZE(classes)); i++) {
		bool lent = plan->zerocopy && classes[i].least == SZ_32K;

		if (!sim_one_in(classes[i].odds) && !plan->heavy && !lent)
			continue;
		plan->lengths |= BIT(i);
		plan->longest = max(plan->longest, classes[i].most);
	}
	if (plan->heavy)
		plan->longest = RDSIB_MAX_MESSAGE;
	plan->bytes_left = plan->heavy ? 24 * SZ_1M : SZ_1M;
}

static void plan_faults(struct plan *plan)
{
	u32 odds = sim_one_in(12) ? 0 : sim_between(2, 7);

	for (int fault = 0; fault < FAULT_KINDS; fault++)
		plan->faults |= sim_one_in(odds) << fault;
	if (planned(FAULT(RESET) | FAULT(CLOSE)) && sim_one_in(3))
		plan->faults |= FAULT(DELAY);
	plan->duration = planned(FAULT(IDLE)) ? sim_spread(SECOND, 8 * SECOND) :
						sim_spread(500 * US, 4 * SECOND);
	plan->fault_count = sim_spread(1, 24);
}

static void plan_storm(struct plan *plan)
{
	plan->faults = FAULT(DELAY) | FAULT(RESET);
	plan->faults |= sim_one_in(2) ? FAULT(CLOSE) : 0;
	plan->faults |= sim_one_in(4) ? BIT(sim_below(FAULT_KINDS)) : 0;
	plan->duration = sim_spread(20 * MS, 200 * MS);
	plan->fault_count = sim_between(16, 64);
}

static void add_endpoint(int address, bool second_tos)
{
	struct endpoint *endpoint = &world.endpoints[world.endpoint_count++];

	/* The ports are distinct, and lie in several chunks of a set of ports. */
	*endpoint = (struct endpoint) {
		.name = { address_of(address), 0, 2 + world.endpoint_count * 1499 % 65521 },
		.address = address,
		.tos = second_tos && sim_one_in(2),
	};
	endpoint->uid = sim_below(SIM_USERS);
}

static void plan_endpoints(const struct plan *plan)
{
	int extra = plan->crowd ? sim_between(270, 330) : sim_below(plan->nodes + 4);
	bool second_tos = !plan->crowd && sim_one_in(plan->presence ? 3 : 6);
	bool second_address = sim_one_in(4);

	for (int i = 0; i < plan->nodes; i++)
		add_endpoint(i * SIM_DEVICES, second_tos);
	while (extra--) {
		int address = plan->crowd ? 0 : sim_below(plan->nodes) * SIM_DEVICES;

		add_endpoint(address + (second_address && sim_one_in(3)), second_tos);
	}
	for (int i = planned(FAULT(MOVE)) ? sim_between(1, 2) : 0; i; i--)
		add_endpoint(FLOATING, second_tos);
}

static void plan_traffic(struct plan *plan)
{
	bool many = plan->heavy || plan->crowd || plan->backlog;
	u32 messages = many ? sim_spread(1000, 3000) : sim_spread(4, 400);
	struct endpoint *popular = &world.endpoints[sim_below(world.endpoint_count)];

	plan->burst = plan->backlog ? 1024 : sim_spread(1, plan->heavy ? 1024 : 64);
	plan->ping_odds = 48;
	if (plan->backlog && sim_one_in(8)) {
		plan->ping_odds = 1;
		messages *= 4;
	}
	for_each_endpoint(endpoint) {
		endpoint->to_send = sim_below(2 * DIV_ROUND_UP(messages, world.endpoint_count) + 1);
		endpoint->pause = 2 * plan->duration / (endpoint->to_send / plan->burst + 1);
		endpoint->favourite = sim_one_in(2) ? popular :
				      &world.endpoints[sim_below(world.endpoint_count)];
		/* A crowd is on the first node, and turns to one port of the second. */
		if (plan->crowd)
			endpoint->favourite = &world.endpoints[1];
	}
}

/* Most ports are in the first of two groups. */
static void plan_presence(struct plan *plan)
{
	plan->receipt_odds = sim_one_in(3) ? sim_spread(1, 8) : 0;
	sim_payloads_shared = plan->presence;
	if (!plan->presence)
		return;
	plan->group_odds = sim_spread(1, 8);
	plan->legs_left = plan->heavy ? 1000 : 8000;
	fabric.multicast = sim_one_in(2);
	for_each_endpoint(endpoint)
		endpoint->group = sim_one_in(plan->crowd ? 16 : 4) ? 2 * sim_one_in(2) : 1;
}

static void trace_plan(const struct plan *plan)
{
	sim_trace("%d nodes, %d ports, messages up to %u bytes, for %llu us", plan->nodes,
		  world.endpoint_count, plan->longest, plan->duration / US);
#define X(name) if (planned(FAULT(name))) sim_trace("with faults of the kind " #name);
	FAULTS(X)
#undef X
	sim_trace("multipath %d, remote operations %d, small budgets %d, slow readers %d",
		  plan->multipath, plan->remote, plan->small_budgets, plan->slow_readers);
	sim_trace("presence %d, multicast %d", plan->presence, fabric.multicast);
	for_each_endpoint(endpoint)
		sim_trace("port %s:%u has tos %u and group %d",
			  sim_address_text(&endpoint->name.addr), endpoint->name.port,
			  endpoint->tos, endpoint->group);
}

static void plan_node(struct node *node, struct sim_host *host)
{
	*node = (struct node) { .host = host, .denied = -1 };
	if (sim_one_in(8))
		host->net = &host->container;
	for (int i = 0; i < SIM_DEVICES; i++) {
		struct in6_addr addr = address_of(host->index * SIM_DEVICES + i);

		sim_address_add(&host->devices[i], &addr);
	}
	fabric_adapter_of(host)->cannot_transfer = sim_one_in(32);
	fabric_adapter_of(host)->bounces = sim_one_in(16);
	fabric_adapter_of(host)->few_sges = sim_one_in(4);
	fabric_adapter_of(host)->no_inline = sim_one_in(4);
	fabric_adapter_of(host)->released = sim_one_in(8);
}

/* The number of nodes is needed before the world's first draw, so it comes from the seed itself. */
static int nodes_for(u64 seed)
{
	u32 draw = hash_64(seed, 16);

	if (draw % 32)
		return 2 + (draw % 32 > 18) + (draw % 32 > 27);
	return 5 + draw / 32 % (MAX_NODES - 4);
}

void plan_world(u64 seed)
{
	struct plan *plan = &world.plan;

	memset(&world, 0, offsetof(struct world, endpoints));
	INIT_LIST_HEAD(&world.programs);
	world.faulty = true;
	world.floating_node = -1;
	plan->nodes = nodes_for(seed);
	sim_world_begin(seed, plan->nodes);
	fabric_begin();

	plan->heavy = sim_one_in(1000);
	plan->crowd = !plan->heavy && sim_one_in(600);
	plan->backlog = !plan->heavy && !plan->crowd && plan->nodes == 2 && sim_one_in(60);
	plan->presence = sim_one_in(6);
	plan->v6 = sim_one_in(4);
	plan->multipath = sim_one_in(4);
	plan->remote = sim_one_in(4);
	plan->zerocopy = plan->heavy ? sim_one_in(2) : sim_one_in(6);
	plan->small_budgets = sim_one_in(4);
	plan->small_buffers = sim_one_in(2);
	plan->slow_readers = sim_one_in(2);
	plan->storm = plan->nodes == 2 && sim_one_in(4);
	if (plan->storm)
		plan_storm(plan);
	else
		plan_faults(plan);
	if (plan->backlog || (plan->crowd && sim_one_in(2)))
		plan->faults |= FAULT(CUT) |
				(sim_one_in(2) ? FAULT(CANCEL) : FAULT(REOPEN));
	plan_lengths(plan);
	plan_timing();
	plan_endpoints(plan);
	plan_traffic(plan);
	plan_presence(plan);
	for (int i = 0; i < plan->nodes; i++)
		plan_node(&world.nodes[i], &sim_hosts[i]);
	trace_plan(plan);
}
