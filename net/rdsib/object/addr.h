/* SPDX-License-Identifier: GPL-2.0 */
/* Addresses. IPv4 is held in its mapped form, so one code path serves both families. */
#ifndef _RDSIB_ADDR_H
#define _RDSIB_ADDR_H

#include <linux/inet.h>
#include <net/ipv6.h>

/* This is a hash key, so it has no padding. @scope is 0 unless @addr is link-local. */
struct rdsib_endpoint {
	struct in6_addr addr;
	u32 scope;
	u32 port;
};

/* Two ends of a path. @scope is 0 unless either is link-local. */
struct rdsib_addr_pair {
	struct in6_addr local;
	struct in6_addr peer;
	u32 scope;
};

/* This is a hash key, like the endpoint. */
struct rdsib_session_key {
	struct rdsib_addr_pair addr;
	u32 tos;
};

union rdsib_sockaddr {
	struct sockaddr sa;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

#define RDSIB_ADDR_TEXT		INET6_ADDRSTRLEN

int rdsib_addr_to_sockaddr(union rdsib_sockaddr *out, sa_family_t family,
			   const struct in6_addr *addr, u32 scope, u16 port);
void rdsib_addr_from_sockaddr(struct in6_addr *addr, const void *sockaddr);
bool rdsib_addr_is_unicast(const struct in6_addr *addr);
bool rdsib_addr_is_loopback(const struct in6_addr *addr);
bool rdsib_addr_is_ours(struct net *net, const struct in6_addr *addr, u32 scope);
const char *rdsib_addr_text(char text[RDSIB_ADDR_TEXT], const struct in6_addr *addr);

static inline __be32 rdsib_addr_v4(const struct in6_addr *addr)
{
	return addr->s6_addr32[3];
}

static inline sa_family_t rdsib_addr_family(const struct in6_addr *addr)
{
	return ipv6_addr_v4mapped(addr) ? AF_INET : AF_INET6;
}

static inline bool rdsib_addr_is_any(const struct in6_addr *addr)
{
	return ipv6_addr_v4mapped(addr) ? !rdsib_addr_v4(addr) : ipv6_addr_any(addr);
}

static inline bool rdsib_addr_is_multicast(const struct in6_addr *addr)
{
	return ipv6_addr_v4mapped(addr) ? ipv4_is_multicast(rdsib_addr_v4(addr)) :
					  ipv6_addr_is_multicast(addr);
}

static inline bool rdsib_addr_is_link_local(const struct in6_addr *addr)
{
	return (addr->s6_addr32[0] & htonl(0xffc00000)) == htonl(0xfe800000);
}

/* Returns @scope if @addr needs one, else 0. */
static inline u32 rdsib_addr_scope(const struct in6_addr *addr, u32 scope)
{
	return rdsib_addr_is_link_local(addr) ? scope : 0;
}

#endif
