// SPDX-License-Identifier: GPL-2.0
/* A session changes its channel when its far address comes to this node, or leaves it. */

#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "session/session.h"

/* Returns whether messages for the pair's far address stay on this node. */
bool rdsib_pair_is_local(struct net *net, const struct rdsib_addr_pair *pair)
{
	return ipv6_addr_equal(&pair->local, &pair->peer) ||
	       rdsib_addr_is_ours(net, &pair->peer, rdsib_addr_scope(&pair->peer, pair->scope));
}

/* No other node can be reached from a loopback address. */
bool rdsib_pair_can_meet(struct net *net, const struct rdsib_addr_pair *pair)
{
	return !rdsib_addr_is_loopback(&pair->local) || rdsib_pair_is_local(net, pair);
}

static void session_change_channel(struct rdsib_peer *peer)
{
	int budget = RDSIB_WALK_BUDGET;

	rdsib_channel_drop_links(peer->channel);
	if (rdsib_addr_is_loopback(&peer->key.addr.local))
		rdsib_peer_end(peer, RDSIB_STAT_sessions_evicted);
	if (peer->dead || !rdsib_peer_forget_stalls(peer, &budget))
		return;
	rdsib_channel_far_end_moved(peer->channel);
	rdsib_peer_set_channel(peer, peer->ops->local ? &rdsib_rdma_channel : &rdsib_local_channel);
}

/* No event tells when an IPv6 address becomes usable, so with no link the worker always looks. */
void rdsib_session_follow_address(struct rdsib_session *session)
{
	struct rdsib_peer *peer = &session->peer;
	struct net *net = peer->ns->net;

	if (peer->linked && !peer->moving)
		return;
	rdsib_peer_set_moving(peer, check_net(net) &&
			      rdsib_pair_is_local(net, &peer->key.addr) != peer->ops->local);
	if (peer->moving)
		session_change_channel(peer);
}

static void address_changed(struct rdsib_peer *peer, const struct in6_addr *addr, bool added)
{
	struct rdsib_link *link = peer->channel->link;

	/* Another interface may have the address too, so the worker looks for itself. */
	if (ipv6_addr_equal(addr, &peer->key.addr.peer) && added != peer->ops->local) {
		rdsib_peer_set_moving(peer, true);
		rdsib_peer_kick(peer);
	}
	if (added && ipv6_addr_equal(addr, &peer->key.addr.local))
		rdsib_dial_hasten(peer->channel);
	if (!added && link && ipv6_addr_equal(addr, &rdsib_link_setup(link)->path.local))
		rdsib_link_fail(link, RDSIB_FAIL_ADDRESS_GONE);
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
		spin_lock_bh(&session->peer.lock);
		address_changed(&session->peer, addr, event == NETDEV_UP);
		spin_unlock_bh(&session->peer.lock);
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

/* Every namespace must be ready by now. */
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
