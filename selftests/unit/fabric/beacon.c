// SPDX-License-Identifier: GPL-2.0
/* Multicast reaches the ports of one subnet, once, and is lost as any other packet is. */

#include "fabric/private.h"
#include "rdma/beacon.h"

#define FIRST_PAUSE_MS	250U
#define LAST_PAUSE_MS	16000U
#define RECEIVES	16

struct rdsib_beacon {
	struct rdsib_beacon_setup setup;
	struct list_head node;
	struct delayed_work announce;
	struct work_struct poll;
	unsigned int pause_ms;
	u32 received, polled;
	struct in6_addr heard[RECEIVES];
};

struct announcement {
	const struct net_device *to;
	struct rdsib_endpoint group;
	struct in6_addr addr;
};

static void receive_announcement(void *arg)
{
	const struct announcement *announcement = arg;
	struct rdsib_beacon *beacon;

	list_for_each_entry(beacon, &fabric_here->beacons, node) {
		if (memcmp(&beacon->setup.group, &announcement->group,
			   sizeof(announcement->group)) ||
		    sim_device_with(sim_host, &beacon->setup.local) != announcement->to ||
		    ipv6_addr_equal(&beacon->setup.local, &announcement->addr) ||
		    beacon->received - beacon->polled == RECEIVES)
			continue;
		beacon->heard[beacon->received++ % RECEIVES] = announcement->addr;
		queue_work(fabric_here->queue, &beacon->poll);
	}
	sim_free(arg);
}

void fabric_announce(const struct net_device *from, const struct rdsib_endpoint *group,
		     const struct in6_addr *addr)
{
	for (int i = 0; fabric.multicast && i < sim_host_count; i++) {
		const struct net_device *to = &sim_hosts[i].devices[from->ifindex - 1];
		struct fabric_packet packet = { from, to, FABRIC_HANDSHAKE };
		struct announcement *announcement;

		if (list_empty(&fabric_hosts[i].beacons) || !fabric_passes(from, to))
			continue;
		announcement = sim_alloc(NULL, sizeof(*announcement), 0);
		*announcement = (struct announcement) { to, *group, *addr };
		sim_event_at(sim_now + fabric.transit(&packet), to->host, receive_announcement,
			     announcement);
	}
}

static void announce_beacon(struct work_struct *work)
{
	struct rdsib_beacon *beacon = container_of(work, struct rdsib_beacon, announce.work);
	const struct rdsib_beacon_setup *setup = &beacon->setup;
	const struct net_device *dev = sim_device_with(sim_host, &setup->local);

	if (dev && fabric.multicast) {
		setup->stats->value[RDSIB_STAT_tx_announcements]++;
		fabric_announce(dev, &setup->group, &setup->local);
	}
	queue_delayed_work(fabric_here->queue, &beacon->announce,
			   msecs_to_jiffies(beacon->pause_ms));
	beacon->pause_ms = min(2 * beacon->pause_ms, LAST_PAUSE_MS);
}

static void poll_beacon(struct work_struct *work)
{
	struct rdsib_beacon *beacon = container_of(work, struct rdsib_beacon, poll);

	while (beacon->polled != beacon->received) {
		struct in6_addr addr = beacon->heard[beacon->polled++ % RECEIVES];

		beacon->setup.stats->value[RDSIB_STAT_rx_announcements]++;
		beacon->setup.heard(beacon->setup.context, &addr);
	}
}

struct rdsib_beacon *rdsib_beacon_start(const struct rdsib_beacon_setup *setup)
{
	struct rdsib_beacon *beacon = kzalloc(sizeof(*beacon), GFP_KERNEL);

	if (!beacon)
		return NULL;
	beacon->setup = *setup;
	beacon->pause_ms = FIRST_PAUSE_MS;
	INIT_DELAYED_WORK(&beacon->announce, announce_beacon);
	INIT_WORK(&beacon->poll, poll_beacon);
	list_add_tail(&beacon->node, &fabric_here->beacons);
	queue_delayed_work(fabric_here->queue, &beacon->announce, 0);
	return beacon;
}

void rdsib_beacon_stop(struct rdsib_beacon *beacon)
{
	list_del(&beacon->node);
	cancel_delayed_work_sync(&beacon->announce);
	cancel_work_sync(&beacon->poll);
	kfree(beacon);
}
