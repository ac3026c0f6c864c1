/* SPDX-License-Identifier: GPL-2.0 */
/* Namespaces, network devices and their addresses. */
#ifndef _SIM_KERNEL_NETDEV_H
#define _SIM_KERNEL_NETDEV_H

#include <linux/in.h>
#include <linux/in6.h>

#include "kernel/list.h"

#define SIM_DEVICES		2
#define SIM_DEVICE_ADDRESSES	4

#define INET6_ADDRSTRLEN	48
#define IFF_LOOPBACK		8
#define RTN_LOCAL		2
#define NETDEV_UP		1
#define NETDEV_DOWN		2
#define NOTIFY_DONE		0

struct in_device {
	struct net_device *dev;
	struct list_head addresses;
};

struct in_ifaddr {
	struct list_head node;
	struct in_device *ifa_dev;
	__be32 ifa_local;
	u8 ifa_prefixlen;
};

struct inet6_dev {
	struct net_device *dev;
	struct list_head addr_list;
};

struct inet6_ifaddr {
	struct list_head if_list;
	struct inet6_dev *idev;
	struct in6_addr addr;
	u8 prefix_len;
};

/* Each has an RDMA port. An address is on the list of its own family alone. */
struct net_device {
	struct sim_host *host;
	int ifindex;			/* from 1 */
	unsigned int flags;
	struct in_device v4;
	struct inet6_dev v6;
	struct sim_address {
		bool present;
		struct in_ifaddr v4;
		struct inet6_ifaddr v6;	/* its address is valid for IPv4 too */
	} addresses[SIM_DEVICE_ADDRESSES];
};

struct net {
	void *generic;			/* the module's part */
	u64 net_cookie;
	int sockets;
};

struct pernet_operations {
	int (*init)(struct net *net);
	void (*exit)(struct net *net);
	unsigned int *id;
	size_t size;
};

struct notifier_block {
	int (*notifier_call)(struct notifier_block *block, unsigned long event, void *data);
};

/* No namespace dies before its host. */
#define init_net			(sim_host->initial_net)
#define net_eq(a, b)			((a) == (b))
#define net_generic(net, id)		((net)->generic)
#define check_net(net)			true
#define maybe_get_net(net)		(net)
#define put_net(net)			((void)(net))
#define dev_net(dev)			((dev)->host->net)
#define __in_dev_get_rcu(dev)		(&(dev)->v4)
#define __in6_dev_get(dev)		(&(dev)->v6)
#define in_dev_for_each_ifa_rcu(ifa, in_dev) list_for_each_entry(ifa, &(in_dev)->addresses, node)
#define for_each_netdev_rcu(net, dev)				\
	for (dev = dev_get_by_index_rcu(net, 1); dev;	\
	     dev = dev_get_by_index_rcu(net, dev->ifindex + 1))

#define register_inetaddr_notifier(block)	(sim_host->inet_notifier = (block), 0)
#define register_inet6addr_notifier(block)	(sim_host->inet6_notifier = (block), 0)
#define unregister_inetaddr_notifier(block)	sim_unregister_notifier(&sim_host->inet_notifier)
#define unregister_inet6addr_notifier(block)	sim_unregister_notifier(&sim_host->inet6_notifier)

int register_pernet_subsys(struct pernet_operations *ops);
void unregister_pernet_subsys(struct pernet_operations *ops);
void sim_unregister_notifier(struct notifier_block **place);
struct net_device *dev_get_by_index_rcu(const struct net *net, int ifindex);
unsigned int inet_addr_type(struct net *net, __be32 addr);
bool ipv6_chk_addr(const struct net *net, const struct in6_addr *addr, const struct net_device *dev,
		   int strict);

/* IPv4 addresses are given in their mapped form. A change calls the module, if it is loaded. */
void sim_device_init(struct net_device *dev, struct sim_host *host, int ifindex);
void sim_address_add(struct net_device *dev, const struct in6_addr *addr);
void sim_address_remove(struct net_device *dev, const struct in6_addr *addr);
struct net_device *sim_device_with(struct sim_host *host, const struct in6_addr *addr);
const char *sim_address_text(const struct in6_addr *addr);

/* Every subnet leaves the last byte to its hosts. */
#define SIM_PREFIX_LEN			120

#define ipv6_addr_cmp(a, b)		memcmp(a, b, sizeof(struct in6_addr))
#define ipv6_addr_equal(a, b)		(!ipv6_addr_cmp(a, b))
#define ipv6_addr_any(a)		ipv6_addr_equal(a, &(struct in6_addr) {})
#define ipv6_addr_loopback(a)		ipv6_addr_equal(a, &(struct in6_addr) { .s6_addr[15] = 1 })
#define ipv6_addr_is_multicast(a)	((a)->s6_addr[0] == 0xff)
#define ipv6_addr_v4mapped_loopback(a)	(ipv6_addr_v4mapped(a) && (a)->s6_addr[12] == 127)
#define ipv4_is_lbcast(v4)		((v4) == htonl(0xffffffff))
#define ipv4_is_multicast(v4)		(((v4) & htonl(0xf0000000)) == htonl(0xe0000000))

static inline bool ipv6_addr_v4mapped(const struct in6_addr *addr)
{
	return !addr->s6_addr32[0] && !addr->s6_addr32[1] && addr->s6_addr32[2] == htonl(0xffff);
}

static inline void ipv6_addr_set_v4mapped(__be32 v4, struct in6_addr *addr)
{
	*addr = (struct in6_addr) { .s6_addr32 = { 0, 0, htonl(0xffff), v4 } };
}

void ipv6_addr_prefix(struct in6_addr *prefix, const struct in6_addr *addr, int len);
bool ipv6_prefix_equal(const struct in6_addr *a, const struct in6_addr *b, int len);

#endif
