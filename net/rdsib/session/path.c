// SPDX-License-Identifier: GPL-2.0

#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "session/dial.h"
#include "session/life.h"
#include "session/path.h"
#include "session/table.h"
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

static void address_changed(struct rdsib_session *session, const struct in6_addr *addr, bool added)
{
	const struct rdsib_addr_pair *own = &session->key.addr;

	if (session->local) {
		if (!added && ipv6_addr_equal(addr, &own->peer) && !rdsib_addr_is_loopback(addr))
			rdsib_session_end(session, RDSIB_STAT_sessions_evicted);
	} else if (added) {
		if (ipv6_addr_equal(addr, &own->local))
			rdsib_dial_hasten(session);
	} else if (session->link &&
		   ipv6_addr_equal(addr, &rdsib_link_setup(session->link)->path.local)) {
		rdsib_link_fail(session->link, RDSIB_FAIL_ADDRESS_GONE);
	}
}

/* rdma_cm tells of a lost address only under bonding. */
static int address_event(struct net_device *dev, const struct in6_addr *addr, unsigned long event)
{
	struct rdsib_session *session;
	unsigned long id;

	if (event != NETDEV_UP && event != NETDEV_DOWN)
		return NOTIFY_DONE;
	/* A dying namespace may have been through rdsib_net_exit() already. */
	if (!check_net(dev_net(dev)))
		return NOTIFY_DONE;
	rdsib_for_each_session(rdsib_net(dev_net(dev)), id, session) {
		spin_lock_bh(&session->lock);
		address_changed(session, addr, event == NETDEV_UP);
		spin_unlock_bh(&session->lock);
	}
	return NOTIFY_DONE;
}

static int inet_event(struct notifier_block *block, unsigned long event, void *data)
{
	const struct in_ifaddr *ifa = data;
	struct in6_addr addr;

	ipv6_addr_set_v4mapped(ifa->ifa_local, &addr);
	return address_event(ifa->ifa_dev->dev, &addr, event);
}

static int inet6_event(struct notifier_block *block, unsigned long event, void *data)
{
	const struct inet6_ifaddr *ifa = data;

	return address_event(ifa->idev->dev, &ifa->addr, event);
}

static struct notifier_block inet_block = { .notifier_call = inet_event };
static struct notifier_block inet6_block = { .notifier_call = inet6_event };

/* Call once every namespace is ready. */
int __init rdsib_paths_init(void)
{
	int err = register_inetaddr_notifier(&inet_block);

	if (err)
		return err;
	err = register_inet6addr_notifier(&inet6_block);
	if (err)
		unregister_inetaddr_notifier(&inet_block);
	return err;
}

void rdsib_paths_exit(void)
{
	unregister_inet6addr_notifier(&inet6_block);
	unregister_inetaddr_notifier(&inet_block);
}
