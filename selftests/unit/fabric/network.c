// SPDX-License-Identifier: GPL-2.0
/* The hosts' RDMA layers, and which of their ports can reach which. */

#include "fabric/private.h"

struct cut {
	struct list_head node;
	const struct net_device *from, *to;
	u64 until;
};

struct fabric_settings fabric;
struct fabric_counts fabric_counts;
struct fabric_host fabric_hosts[SIM_MAX_HOSTS];

static struct list_head cuts;

static u64 steady_transit(const struct fabric_packet *packet)
{
	return 2 * NSEC_PER_USEC + packet->bytes / 8;
}

static u64 steady_interrupt(const struct net_device *dev)
{
	return NSEC_PER_USEC;
}

static u64 scheduler_delay(void)
{
	return sim_scheduling.delay();
}

static u64 steady_teardown(void)
{
	return 10 * NSEC_PER_USEC;
}

void fabric_begin(void)
{
	fabric = (struct fabric_settings) {
		.transit = steady_transit,
		.interrupt = steady_interrupt,
		.next_batch = scheduler_delay,
		.teardown = steady_teardown,
		.poll_batch = 16,
		.honest = true,
	};
	fabric_counts = (struct fabric_counts) {};
	INIT_LIST_HEAD(&cuts);
	for (int i = 0; i < sim_host_count; i++)
		fabric_hosts[i] = (struct fabric_host) {
			.links = LIST_HEAD_INIT(fabric_hosts[i].links),
			.beacons = LIST_HEAD_INIT(fabric_hosts[i].beacons),
		};
}

void fabric_cut(const struct net_device *from, const struct net_device *to, u64 until)
{
	struct cut *cut = sim_alloc(NULL, sizeof(*cut), 0);

	*cut = (struct cut) { {}, from, to, until };
	list_add(&cut->node, &cuts);
}

void fabric_heal(void)
{
	INIT_LIST_HEAD(&cuts);
}

/* Whether this one try of a packet gets through. */
bool fabric_passes(const struct net_device *from, const struct net_device *to)
{
	const struct cut *cut;

	if (fabric_hosts[from->host->index].dead || fabric_hosts[to->host->index].dead)
		return false;
	list_for_each_entry(cut, &cuts, node)
		if (sim_now < cut->until && (!cut->from || cut->from == from) &&
		    (!cut->to || cut->to == to))
			return false;
	return !sim_one_in(fabric.loss_odds);
}

struct net_device *fabric_find_device(const struct in6_addr *addr)
{
	struct net_device *dev = NULL;

	for (int i = 0; !dev && i < sim_host_count; i++)
		dev = sim_device_with(&sim_hosts[i], addr);
	return dev;
}

void fabric_fail_links(const struct net_device *dev, enum rdsib_failure failure)
{
	struct rdsib_link *link;

	sim_require(dev->host == sim_host, "links are failed from another host");
	list_for_each_entry(link, &fabric_here->links, host_node)
		if (link->connection && fabric_own_device(link) == dev)
			rdsib_link_fail(link, failure);
}

bool fabric_has_stray_link(struct sim_host *host)
{
	const struct rdsib_link *link;

	list_for_each_entry(link, &fabric_hosts[host->index].links, host_node)
		if (link->lock && !link->failure && !sim_device_with(host, &link->setup.path.local))
			return true;
	return false;
}

void fabric_host_dies(struct sim_host *host)
{
	struct fabric_host *state = &fabric_hosts[host->index];
	struct rdsib_link *link;

	list_for_each_entry(link, &state->links, host_node)
		if (link->connection)
			link->connection->end[link->info.incoming] = NULL;
	INIT_LIST_HEAD(&state->links);
	INIT_LIST_HEAD(&state->beacons);
	memset(state->listeners, 0, sizeof(state->listeners));
	state->dead = true;
}

struct fabric_adapter *fabric_adapter_of(const struct sim_host *host)
{
	return &fabric_hosts[host->index].adapter;
}

int rdsib_rdma_init(const struct rdsib_upcalls *upcalls, u16 port)
{
	fabric_here->upcalls = upcalls;
	fabric_here->port = port;
	fabric_here->dead = false;
	fabric_here->queue = alloc_workqueue("rdsib_link", 0, 0);
	return fabric_here->queue ? 0 : -ENOMEM;
}

void rdsib_rdma_exit(void)
{
	destroy_workqueue(fabric_here->queue);
	sim_require(list_empty(&fabric_here->links), "a link outlives the RDMA layer");
	sim_require(list_empty(&fabric_here->beacons), "a beacon outlives the RDMA layer");
	sim_require(!fabric_here->listeners[0] && !fabric_here->listeners[1],
		    "a listener outlives the RDMA layer");
}

u16 rdsib_rdma_port(void)
{
	return fabric_here->port;
}

int rdsib_rdma_check_address(struct net *net, const struct in6_addr *addr, u32 scope)
{
	might_sleep();
	if (sim_allocation_fails(SZ_1K))
		return -ENOMEM;
	return ipv6_chk_addr(net, addr, NULL, 0) ? 0 : -EADDRNOTAVAIL;
}
