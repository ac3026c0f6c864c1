// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "address.h"

bool address_from_text(struct address *address, const char *text)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_DGRAM };
	struct addrinfo *found;

	if (getaddrinfo(text, NULL, &hints, &found))
		return false;
	*address = address_from_socket(found->ai_addr);
	freeaddrinfo(found);
	/* getaddrinfo() also takes "5" and "010.1", which are slips here. */
	return strchr(text, ':') || !strcmp(text, address_text(address).text);
}

struct address_text address_text(const struct address *address)
{
	struct address_text result = {};
	union socket_address name;
	socklen_t length = address_to_socket(address, 0, &name);

	getnameinfo(&name.any, length, result.text, sizeof(result.text), NULL, 0, NI_NUMERICHOST);
	return result;
}

struct address_text endpoint_text(const char *address, uint16_t port)
{
	struct address_text result;

	snprintf(result.text, sizeof(result.text), strchr(address, ':') ? "[%s]:%u" : "%s:%u",
		 address, port);
	return result;
}

struct address address_from_socket(const struct sockaddr *name)
{
	const union socket_address *known = (const void *)name;
	struct address address = {};

	if (name->sa_family == AF_INET6)
		return (struct address){ known->v6.sin6_addr, known->v6.sin6_scope_id };
	address.ip.s6_addr16[5] = 0xffff;
	address.ip.s6_addr32[3] = known->v4.sin_addr.s_addr;
	return address;
}

socklen_t address_to_socket(const struct address *address, uint16_t port,
			    union socket_address *name)
{
	if (address_is_ipv4(address)) {
		name->v4 = (struct sockaddr_in){
			.sin_family = AF_INET,
			.sin_port = htons(port),
			.sin_addr.s_addr = address->ip.s6_addr32[3],
		};
		return sizeof(name->v4);
	}
	name->v6 = (struct sockaddr_in6){
		.sin6_family = AF_INET6,
		.sin6_port = htons(port),
		.sin6_addr = address->ip,
		.sin6_scope_id = address->scope,
	};
	return sizeof(name->v6);
}

int address_connect_udp(const struct address *local, const struct address *peer, uint16_t port)
{
	union socket_address from, to;
	socklen_t from_length = address_to_socket(local, 0, &from);
	socklen_t to_length = address_to_socket(peer, port, &to);
	int fd = socket(to.any.sa_family, SOCK_DGRAM, 0);

	if (fd < 0)
		return -errno;
	if ((address_is_set(local) && bind(fd, &from.any, from_length)) ||
	    connect(fd, &to.any, to_length)) {
		int error = errno;

		close(fd);
		return -error;
	}
	return fd;
}

int address_route(const struct address *peer, struct address *source)
{
	int fd = address_connect_udp(&(struct address){}, peer, 0);
	union socket_address name = {};
	socklen_t length = sizeof(name);

	if (fd < 0)
		return fd;
	getsockname(fd, &name.any, &length);
	close(fd);
	*source = address_from_socket(&name.any);
	return 0;
}
