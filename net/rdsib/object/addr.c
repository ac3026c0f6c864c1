// SPDX-License-Identifier: GPL-2.0

#include <net/addrconf.h>
#include <net/route.h>

#include "object/addr.h"

/* Returns the length of the family's address. */
int rdsib_addr_to_sockaddr(union rdsib_sockaddr *out, sa_family_t family,
			   const struct in6_addr *addr, u32 scope, u16 port)
{
	if (family == AF_INET) {
		out->v4 = (struct sockaddr_in) {
			.sin_family = AF_INET,
			.sin_port = htons(port),
			.sin_addr.s_addr = rdsib_addr_v4(addr),
		};
		return sizeof(out->v4);
	}
	out->v6 = (struct sockaddr_in6) {
		.sin6_family = AF_INET6,
		.sin6_port = htons(port),
		.sin6_addr = *addr,
		.sin6_scope_id = rdsib_addr_scope(addr, scope),
	};
	return sizeof(out->v6);
}

/* @sockaddr is a whole one of AF_INET or AF_INET6. */
void rdsib_addr_from_sockaddr(struct in6_addr *addr, const void *sockaddr)
{
	const union rdsib_sockaddr *in = sockaddr;

	if (in->sa.sa_family == AF_INET)
		ipv6_addr_set_v4mapped(in->v4.sin_addr.s_addr, addr);
	else
		*addr = in->v6.sin6_addr;
}

bool rdsib_addr_is_unicast(const struct in6_addr *addr)
{
	__be32 v4 = rdsib_addr_v4(addr);

	if (ipv6_addr_v4mapped(addr))
		return v4 && !ipv4_is_lbcast(v4) && !ipv4_is_multicast(v4);
	return !ipv6_addr_any(addr) && !ipv6_addr_is_multicast(addr);
}

bool rdsib_addr_is_loopback(const struct in6_addr *addr)
{
	return ipv6_addr_loopback(addr) || ipv6_addr_v4mapped_loopback(addr);
}

bool rdsib_addr_is_ours(struct net *net, const struct in6_addr *addr, u32 scope)
{
	struct net_device *dev;
	bool ours;

	if (rdsib_addr_is_loopback(addr))
		return true;
	if (ipv6_addr_v4mapped(addr))
		return inet_addr_type(net, rdsib_addr_v4(addr)) == RTN_LOCAL;
	if (!IS_ENABLED(CONFIG_IPV6))
		return false;
	if (!rdsib_addr_is_link_local(addr))
		return ipv6_chk_addr(net, addr, NULL, 0);

	rcu_read_lock();
	dev = dev_get_by_index_rcu(net, scope);
	ours = dev && ipv6_chk_addr(net, addr, dev, 1);
	rcu_read_unlock();
	return ours;
}

const char *rdsib_addr_text(char text[RDSIB_ADDR_TEXT], const struct in6_addr *addr)
{
	if (ipv6_addr_v4mapped(addr))
		snprintf(text, RDSIB_ADDR_TEXT, "%pI4", &addr->s6_addr32[3]);
	else
		snprintf(text, RDSIB_ADDR_TEXT, "%pI6c", addr);
	return text;
}
