// SPDX-License-Identifier: GPL-2.0

#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "session/path.h"
#include "session/transmit.h"

/* Interfaces that are looked at; only some will have an RDMA device. */
#define MAX_CANDIDATES	32

struct survey {
	unsigned int count;
	struct rdsib_prefix found[MAX_CANDIDATES];
};

static bool usable(const struct in6_addr *addr)
{
	return rdsib_addr_is_unicast(addr) && !rdsib_addr_is_loopback(addr) &&
	       !rdsib_addr_is_link_local(addr);
}

/* The interface's first address, unless it has @own and so carries the first path. */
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
		if (!found->len && usable(&ifa->addr))
			*found = (struct rdsib_prefix) { ifa->addr, ifa->prefix_len };
	}
	return found->len;
}

/* Our RDMA addresses on other interfaces than the session's own, one for each. */
static void survey(const struct rdsib_session *session, struct survey *survey)
{
	const struct in6_addr *own = &session->key.addr.local;
	struct net *net = maybe_get_net(session->ns->net);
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

/* Send ADDRESSES if it is due. With no credit for it, it stays due. */
void rdsib_paths_tell(struct rdsib_session *session)
{
	struct rdsib_wire_control *control;
	struct survey ours;
	unsigned int i;

	if (!READ_ONCE(session->paths.untold))
		return;
	survey(session, &ours);

	spin_lock_bh(&session->lock);
	if (!(session->proto.link.features & RDSIB_FEATURE_PATHS))
		WRITE_ONCE(session->paths.untold, false);
	control = session->paths.untold ? rdsib_transmit_slot(session) : NULL;
	if (control) {
		control->code = RDSIB_ADDRESSES;
		for (i = 0; i < ours.count; i++)
			memcpy(control->addresses[i], &ours.found[i].addr, sizeof(struct in6_addr));
		rdsib_transmit_control(session, control, ours.count * sizeof(struct in6_addr));
		WRITE_ONCE(session->paths.untold, false);
	}
	spin_unlock_bh(&session->lock);
}

/* Routing alone would leave by the first port, if both are on one subnet. */
void rdsib_paths_pick_local(struct rdsib_session *session, struct rdsib_addr_pair *path)
{
	struct survey ours;
	unsigned int i;

	survey(session, &ours);
	for (i = 0; i < ours.count; i++) {
		if (ipv6_prefix_equal(&path->peer, &ours.found[i].addr, ours.found[i].len)) {
			path->local = ours.found[i].addr;
			return;
		}
	}
}

/* Take ADDRESSES. Without the memory for them, the first path still works. */
void rdsib_paths_learn(struct rdsib_session *session, const struct rdsib_wire_control *control,
		       size_t len)
{
	size_t i, count = (len - RDSIB_CONTROL_HEADER) / sizeof(struct in6_addr);
	struct rdsib_paths *paths = &session->paths;

	if (!paths->others)
		paths->others = kcalloc(RDSIB_MAX_ADDRESSES, sizeof(*paths->others),
					GFP_ATOMIC | __GFP_NOWARN);
	rdsib_paths_forget(session);
	for (i = 0; paths->others && i < count; i++) {
		struct in6_addr *addr = &paths->others[paths->count];

		memcpy(addr, control->addresses[i], sizeof(*addr));
		if (!usable(addr))
			continue;
		paths->count++;
		if (paths->on_second &&
		    ipv6_addr_equal(addr, &rdsib_link_setup(session->link)->path.peer))
			paths->next = paths->count;
	}
}

void rdsib_paths_forget(struct rdsib_session *session)
{
	session->paths.count = 0;
	session->paths.next = 0;
}

/* The link is up. The next attempt, if it breaks through no fault of the path, goes there too. */
void rdsib_paths_synced(struct rdsib_session *session)
{
	bool second = rdsib_link_setup(session->link)->request.second_path;
	struct rdsib_paths *paths = &session->paths;

	if (second) {
		rdsib_count(&session->tally, failovers);
		session->dialer.next_at = rdsib_now() +
					  rdsib_tunable(session->ns, reconnect_max_delay_ms);
	} else {
		rdsib_count_n(&session->tally, failbacks, paths->on_second);
		paths->next = 0;
	}
	paths->on_second = second;
	WRITE_ONCE(paths->untold, session->proto.link.features & RDSIB_FEATURE_PATHS);
	if (!paths->untold)
		rdsib_paths_forget(session);
}

/* Turn to the next path. Returns false if that is the first one again. */
bool rdsib_paths_advance(struct rdsib_session *session)
{
	struct rdsib_paths *paths = &session->paths;

	paths->next = (paths->next + 1) % (paths->count + 1);
	return paths->next;
}

/* An attempt beside a link is a probe of the first path. */
void rdsib_paths_choose(struct rdsib_session *session, struct rdsib_link_setup *setup)
{
	const struct rdsib_paths *paths = &session->paths;

	setup->request.second_path = paths->next && !session->link;
	if (setup->request.second_path)
		setup->path = (struct rdsib_addr_pair) { .peer = paths->others[paths->next - 1] };
	else
		setup->path = session->key.addr;
}
