// SPDX-License-Identifier: GPL-2.0
/* A session can run on a second path, between other addresses of the same two nodes. */

#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "channel/private.h"

/* This many interfaces are looked at. Only some will have an RDMA device. */
#define MAX_CANDIDATES	32

struct survey {
	unsigned int count;
	struct rdsib_prefix found[MAX_CANDIDATES];
};

static bool address_usable(const struct in6_addr *addr)
{
	return rdsib_addr_is_unicast(addr) && !rdsib_addr_is_loopback(addr) &&
	       !rdsib_addr_is_link_local(addr);
}

/* Find the interface's first address, unless it has @own and so carries the first path. */
static bool other_v4(struct net_device *dev, const struct in6_addr *own, struct rdsib_prefix *found)
{
	struct in_device *in_dev = __in_dev_get_rcu(dev);
	const struct in_ifaddr *ifa;

	found->len = 0;
	if (!in_dev)
		return false;
	in_dev_for_each_ifa_rcu(ifa, in_dev) {
		if (ifa->ifa_local == rdsib_addr_v4(own))
			return false;
		if (!found->len) {
			ipv6_addr_set_v4mapped(ifa->ifa_local, &found->addr);
			found->len = 96 + ifa->ifa_prefixlen;
		}
	}
	return found->len;
}

static bool other_v6(struct net_device *dev, const struct in6_addr *own, struct rdsib_prefix *found)
{
	struct inet6_dev *idev = __in6_dev_get(dev);
	const struct inet6_ifaddr *ifa;

	found->len = 0;
	if (!idev)
		return false;
	list_for_each_entry_rcu(ifa, &idev->addr_list, if_list) {
		if (ipv6_addr_equal(&ifa->addr, own))
			return false;
		if (!found->len && address_usable(&ifa->addr))
			*found = (struct rdsib_prefix) { ifa->addr, ifa->prefix_len };
	}
	return found->len;
}

/* Find one RDMA address of ours on each interface but the session's own. */
static void paths_survey(const struct rdsib_channel *channel, struct survey *survey)
{
	const struct in6_addr *own = &channel->peer->key.addr.local;
	struct net *net = maybe_get_net(channel->peer->ns->net);
	unsigned int i, candidates = 0;
	struct net_device *dev;

	survey->count = 0;
	if (!net)
		return;
	rcu_read_lock();
	for_each_netdev_rcu(net, dev)
		if (candidates < MAX_CANDIDATES && !(dev->flags & IFF_LOOPBACK) &&
		    (ipv6_addr_v4mapped(own) ? other_v4 : other_v6)(dev, own,
								    &survey->found[candidates]))
			candidates++;
	rcu_read_unlock();

	for (i = 0; i < candidates && survey->count < RDSIB_MAX_ADDRESSES; i++)
		if (!rdsib_rdma_check_address(net, &survey->found[i].addr, 0))
			survey->found[survey->count++] = survey->found[i];
	put_net(net);
}

/* Send ADDRESSES if it is due. With no credit for it, the worker tries again. */
void rdsib_paths_tell(struct rdsib_channel *channel)
{
	struct rdsib_wire_control *control;
	struct survey ours;
	unsigned int i;

	if (!READ_ONCE(channel->paths.untold))
		return;
	paths_survey(channel, &ours);

	spin_lock_bh(&channel->peer->lock);
	if (!(channel->proto.link.features & RDSIB_FEATURE_PATHS))
		WRITE_ONCE(channel->paths.untold, false);
	control = channel->paths.untold ? rdsib_transmit_slot(channel) : NULL;
	if (control) {
		control->code = RDSIB_ADDRESSES;
		for (i = 0; i < ours.count; i++)
			memcpy(control->addresses[i], &ours.found[i].addr, sizeof(struct in6_addr));
		rdsib_transmit_control(channel, control, ours.count * sizeof(struct in6_addr));
		WRITE_ONCE(channel->paths.untold, false);
	} else if (channel->paths.untold) {
		rdsib_timer_retry(channel->peer);
	}
	spin_unlock_bh(&channel->peer->lock);
}

/* Routing alone would leave by the first port, if both are on one subnet. */
void rdsib_paths_pick_local(struct rdsib_channel *channel, struct rdsib_addr_pair *path)
{
	struct survey ours;
	unsigned int i;

	paths_survey(channel, &ours);
	for (i = 0; i < ours.count; i++) {
		if (ipv6_prefix_equal(&path->peer, &ours.found[i].addr, ours.found[i].len)) {
			path->local = ours.found[i].addr;
			return;
		}
	}
}

/* Take ADDRESSES. Without the memory for them, the first path still works. */
void rdsib_paths_learn(struct rdsib_channel *channel, const struct rdsib_wire_control *control,
		       size_t len)
{
	size_t i, count = (len - RDSIB_CONTROL_HEADER) / sizeof(struct in6_addr);
	struct rdsib_paths *paths = &channel->paths;

	if (!paths->others)
		paths->others = kcalloc(RDSIB_MAX_ADDRESSES, sizeof(*paths->others),
					GFP_ATOMIC | __GFP_NOWARN);
	rdsib_paths_forget(channel);
	for (i = 0; paths->others && i < count; i++) {
		struct in6_addr *addr = &paths->others[paths->count];

		memcpy(addr, control->addresses[i], sizeof(*addr));
		if (!address_usable(addr))
			continue;
		paths->count++;
		if (paths->on_second &&
		    ipv6_addr_equal(addr, &rdsib_link_setup(channel->link)->path.peer))
			paths->next = paths->count;
	}
}

void rdsib_paths_forget(struct rdsib_channel *channel)
{
	lockdep_assert_held(&channel->peer->lock);
	channel->paths.count = 0;
	channel->paths.next = 0;
}

/* The link is up. If it breaks through no fault of its path, the next attempt uses that path. */
void rdsib_paths_synced(struct rdsib_channel *channel)
{
	bool second = rdsib_link_setup(channel->link)->request.second_path;
	struct rdsib_paths *paths = &channel->paths;

	if (second) {
		rdsib_count(&channel->peer->tally, failovers);
	} else {
		rdsib_count_n(&channel->peer->tally, failbacks, paths->on_second);
		paths->next = 0;
	}
	paths->on_second = second;
	WRITE_ONCE(paths->untold, channel->proto.link.features & RDSIB_FEATURE_PATHS);
	if (!paths->untold)
		rdsib_paths_forget(channel);
}

/* Turn to the next path. Returns false if that is the first one again. */
bool rdsib_paths_advance(struct rdsib_channel *channel)
{
	struct rdsib_paths *paths = &channel->paths;

	lockdep_assert_held(&channel->peer->lock);
	paths->next = (paths->next + 1) % (paths->count + 1);
	return paths->next;
}

/* An attempt beside a link is a probe of the first path. */
void rdsib_paths_choose(struct rdsib_channel *channel, struct rdsib_link_setup *setup)
{
	const struct rdsib_paths *paths = &channel->paths;

	setup->request.second_path = paths->next && !channel->link;
	if (setup->request.second_path)
		setup->path = (struct rdsib_addr_pair) { .peer = paths->others[paths->next - 1] };
	else
		setup->path = channel->peer->key.addr;
}
