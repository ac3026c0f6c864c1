// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>

#include "kernel/kernel.h"

void ipv6_addr_prefix(struct in6_addr *prefix, const struct in6_addr *addr, int len)
{
	for (int i = 0; i < 16; i++)
		prefix->s6_addr[i] = addr->s6_addr[i] & 0xff00 >> clamp(len - 8 * i, 0, 8);
}

bool ipv6_prefix_equal(const struct in6_addr *a, const struct in6_addr *b, int len)
{
	struct in6_addr of_a, of_b;

	ipv6_addr_prefix(&of_a, a, len);
	ipv6_addr_prefix(&of_b, b, len);
	return ipv6_addr_equal(&of_a, &of_b);
}

/* The middle of an IPv6 address is left out, as it is zero in all that are simulated. */
int sim_format_address(char *text, size_t room, const char *format, const void *addr)
{
	const u8 *byte = addr;

	if (!strcmp(format, "%pI4"))
		return snprintf(text, room, "%u.%u.%u.%u", byte[0], byte[1], byte[2], byte[3]);
	return snprintf(text, room, "%x::%x", byte[0] << 8 | byte[1], byte[14] << 8 | byte[15]);
}

/* The text lasts for four calls. */
const char *sim_address_text(const struct in6_addr *addr)
{
	static char texts[4][INET6_ADDRSTRLEN];
	static unsigned int calls;
	char *text = texts[calls++ % ARRAY_SIZE(texts)];

	if (ipv6_addr_v4mapped(addr))
		sim_format_address(text, INET6_ADDRSTRLEN, "%pI4", &addr->s6_addr32[3]);
	else
		sim_format_address(text, INET6_ADDRSTRLEN, "%pI6c", addr);
	return text;
}

void sim_device_init(struct net_device *dev, struct sim_host *host, int ifindex)
{
	*dev = (struct net_device) {
		.host = host,
		.ifindex = ifindex,
		.v4 = { dev, LIST_HEAD_INIT(dev->v4.addresses) },
		.v6 = { dev, LIST_HEAD_INIT(dev->v6.addr_list) },
	};
}

struct net_device *dev_get_by_index_rcu(const struct net *net, int ifindex)
{
	if (net != sim_host->net || ifindex < 1 || ifindex > SIM_DEVICES)
		return NULL;
	return &sim_host->devices[ifindex - 1];
}

static struct sim_address *find_address(struct net_device *dev, const struct in6_addr *addr)
{
	for (int i = 0; i < SIM_DEVICE_ADDRESSES; i++)
		if (dev->addresses[i].present && ipv6_addr_equal(&dev->addresses[i].v6.addr, addr))
			return &dev->addresses[i];
	return NULL;
}

struct net_device *sim_device_with(struct sim_host *host, const struct in6_addr *addr)
{
	for (int i = 0; i < SIM_DEVICES; i++)
		if (find_address(&host->devices[i], addr))
			return &host->devices[i];
	return NULL;
}

bool ipv6_chk_addr(const struct net *net, const struct in6_addr *addr, const struct net_device *dev,
		   int strict)
{
	struct net_device *found = net == sim_host->net ? sim_device_with(sim_host, addr) : NULL;

	return found && (!dev || dev == found);
}

unsigned int inet_addr_type(struct net *net, __be32 addr)
{
	struct in6_addr mapped;

	ipv6_addr_set_v4mapped(addr, &mapped);
	return ipv6_chk_addr(net, &mapped, NULL, 0) ? RTN_LOCAL : 0;
}

static void tell_of_address(struct sim_host *host, struct sim_address *address, unsigned long event)
{
	bool v4 = ipv6_addr_v4mapped(&address->v6.addr);
	struct notifier_block *block = v4 ? host->inet_notifier : host->inet6_notifier;

	if (!block)
		return;
	sim_require(host == sim_host, "an address is changed from another host");
	host->notifying++;
	block->notifier_call(block, event, v4 ? (void *)&address->v4 : (void *)&address->v6);
	host->notifying--;
	sim_wake(&host->notifying);
}

void sim_unregister_notifier(struct notifier_block **place)
{
	*place = NULL;
	wait_var_event(&sim_host->notifying, !sim_host->notifying);
}

void sim_address_add(struct net_device *dev, const struct in6_addr *addr)
{
	struct sim_address *address = dev->addresses;

	while (address->present)
		sim_require(++address < dev->addresses + SIM_DEVICE_ADDRESSES, "a device is full");
	*address = (struct sim_address) {
		.present = true,
		.v4 = { {}, &dev->v4, addr->s6_addr32[3], SIM_PREFIX_LEN - 96 },
		.v6 = { {}, &dev->v6, *addr, SIM_PREFIX_LEN },
	};
	if (ipv6_addr_v4mapped(addr))
		list_add_tail(&address->v4.node, &dev->v4.addresses);
	else
		list_add_tail(&address->v6.if_list, &dev->v6.addr_list);
	tell_of_address(dev->host, address, NETDEV_UP);
}

void sim_address_remove(struct net_device *dev, const struct in6_addr *addr)
{
	struct sim_address *address = find_address(dev, addr);

	sim_require(address, "a device lacks the address that is removed");
	address->present = false;
	list_del(ipv6_addr_v4mapped(addr) ? &address->v4.node : &address->v6.if_list);
	tell_of_address(dev->host, address, NETDEV_DOWN);
}

static int enter_net(const struct pernet_operations *ops, struct net *net)
{
	int err;

	net->generic = kzalloc(ops->size, GFP_KERNEL);
	err = net->generic ? ops->init(net) : -ENOMEM;
	if (err)
		kfree(xchg(&net->generic, NULL));
	return err;
}

static void leave_net(const struct pernet_operations *ops, struct net *net)
{
	ops->exit(net);
	rcu_barrier();
	kfree(xchg(&net->generic, NULL));
}

int register_pernet_subsys(struct pernet_operations *ops)
{
	int err = enter_net(ops, &init_net);

	if (err || sim_host->net == &init_net)
		return err;
	err = enter_net(ops, sim_host->net);
	if (err)
		leave_net(ops, &init_net);
	return err;
}

void unregister_pernet_subsys(struct pernet_operations *ops)
{
	if (sim_host->net != &init_net)
		leave_net(ops, sim_host->net);
	leave_net(ops, &init_net);
}
