/* SPDX-License-Identifier: GPL-2.0 */
/* IP addresses as rdsib has them: 16 bytes, with IPv4 as ::ffff:a.b.c.d. */
#ifndef RDSCTL_ADDRESS_H
#define RDSCTL_ADDRESS_H

#include <net/if.h>
#include <netinet/in.h>
#include <stdbool.h>

/* The bits of the mapping before an IPv4 address. */
#define IPV4_PREFIX_BITS 96

struct address {
	struct in6_addr ip;
	unsigned int scope;	/* the interface, if link-local */
};

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* A struct, so that it can be returned: address_text(&peer).text. Escapes fit too. */
struct address_text {
	char text[INET6_ADDRSTRLEN + 4 * IF_NAMESIZE + sizeof("[]:65535")];
};

static inline bool address_is_ipv4(const struct address *address)
{
	return IN6_IS_ADDR_V4MAPPED(&address->ip);
}

static inline bool address_is_set(const struct address *address)
{
	return !IN6_IS_ADDR_UNSPECIFIED(&address->ip);
}

static inline bool address_equal(const struct address *a, const struct address *b)
{
	return IN6_ARE_ADDR_EQUAL(&a->ip, &b->ip);
}

bool address_from_text(struct address *address, const char *text);
struct address_text address_text(const struct address *address);
struct address_text endpoint_text(const char *address, uint16_t port);
struct address address_from_socket(const struct sockaddr *name);
socklen_t address_to_socket(const struct address *address, uint16_t port,
			    union socket_address *name);

/* A UDP socket connected to @peer, from @local if that is set; or -errno. */
int address_connect_udp(const struct address *local, const struct address *peer, uint16_t port);

/* Finds the source address of the route to @peer, sending nothing. Gives 0 or -errno. */
int address_route(const struct address *peer, struct address *source);

#endif
