// SPDX-License-Identifier: GPL-2.0

#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "session/address.h"
#include "session/dial.h"
#include "session/table.h"

/* Whether messages for the pair's peer stay on this node. */
bool rdsib_pair_is_local(struct net *net, const struct rdsib_addr_pair *pair)
{
	return ipv6_addr_equal(&pair->local, &pair->peer) ||
	       rdsib_addr_is_ours(net, &pair->peer, rdsib_addr_scope(&pair->peer, pair->scope));
}

static void address_changed(struct rdsib_session *session, const struct in6_addr *addr, bool added)
{
	const struct rdsib_addr_pair *own = &session->key.addr;

	/* Another interface may have the address too, so the worker looks for itself. */
	if (ipv6_addr_equal(addr, &own->peer) && added != session->local) {
		session->moving = true;
		rdsib_session_kick(session);
	}
	if (added && ipv6_addr_equal(addr, &own->local))
		rdsib_dial_hasten(session);
	if (!added && session->link &&
	    ipv6_addr_equal(addr, &rdsib_link_setup(session->link)->path.local))
		rdsib_link_fail(session->link, RDSIB_FAIL_ADDRESS_GONE);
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
int __init rdsib_addresses_init(void)
{
	int err = register_inetaddr_notifier(&inet_block);

	if (err)
		return err;
	err = register_inet6addr_notifier(&inet6_block);
	if (err)
		unregister_inetaddr_notifier(&inet_block);
	return err;
}

void rdsib_addresses_exit(void)
{
	unregister_inet6addr_notifier(&inet6_block);
	unregister_inetaddr_notifier(&inet_block);
}
