// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <ctype.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>

#include "args.h"
#include "host.h"
#include "output.h"
#include "port.h"
#include "rdsctl.h"

static void add_address(struct host *host, struct address address)
{
	for_each_address(known, host)
		if (address_equal(known, &address) && known->scope == address.scope)
			return;
	host->addresses = reallocarray(host->addresses, host->count + 1, sizeof(address));
	if (!host->addresses)
		err(EXIT_FAILURE, "cannot allocate memory");
	host->addresses[host->count++] = address;
}

/* A mistyped address is no name: the resolver would take "10.1" for 10.0.0.1. */
static bool is_host_name(const char *text)
{
	struct in_addr unused;

	for (const char *c = text; *c; c++)
		if (!isalnum((unsigned char)*c) && !strchr("-._", *c))
			return false;
	return text[strspn(text, "0123456789.")] && !inet_aton(text, &unused);
}

static void resolve(struct host *host, const char *what, const char *name)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_DGRAM };
	struct addrinfo *found;
	int error = getaddrinfo(name, NULL, &hints, &found);

	if (error)
		usage_error("%s must be an address or a host's name, not \"%s\": %s", what,
			    escaped(name), gai_strerror(error));
	for (const struct addrinfo *entry = found; entry; entry = entry->ai_next)
		add_address(host, address_from_socket(entry->ai_addr));
	freeaddrinfo(found);
}

/* Cuts the brackets and the port off @text. A bare IPv6 address has several colons, and no port. */
static const char *split_port(char *text, uint16_t *port)
{
	char *bracket = *text == '[' ? strchr(text, ']') : NULL;
	char *colon = strchr(bracket ?: text, ':');

	if (bracket ? bracket[1] && colon != bracket + 1 : colon != strrchr(text, ':'))
		return text;
	if (colon) {
		*port = parse_number("a port", colon + 1, 0, UINT16_MAX);
		*colon = '\0';
	}
	if (!bracket)
		return text;
	*bracket = '\0';
	return text + 1;
}

struct host parse_host(const char *what, const char *text)
{
	char copy[NI_MAXHOST];
	struct address address;
	struct host host = {};
	const char *name = "";

	if (snprintf(copy, sizeof(copy), "%s", text) < (int)sizeof(copy))
		name = split_port(copy, &host.port);
	if (address_from_text(&address, name))
		add_address(&host, address);
	else if (*text != '[' && is_host_name(name))
		resolve(&host, what, name);
	else
		usage_error("%s must be an address or a host's name, not \"%s\"", what,
			    escaped(text));
	return host;
}

struct host parse_local_host(const char *what, const char *text)
{
	struct host host = {};

	/* The kernel would take "eth0:5000" for eth0. */
	if (strchr(text, ':') || !if_nametoindex(text))
		return parse_host(what, text);
	for (const struct ifaddrs *entry = NULL; (entry = next_ip_address(entry));)
		if (if_nametoindex(entry->ifa_name) == if_nametoindex(text))
			add_address(&host, address_from_socket(entry->ifa_addr));
	if (!host.count)
		errx(EXIT_FAILURE, "the interface %s has no IP address", escaped(text));
	return host;
}

bool host_matches(const struct host *host, const char *address)
{
	struct address wanted;

	if (!host->count)
		return true;
	if (!address || !address_from_text(&wanted, address))
		return false;
	for_each_address(own, host)
		if (address_equal(own, &wanted))
			return true;
	return false;
}

bool has_rdma_port(const struct address *local)
{
	return port_of(local);
}

/*
 * How well two addresses suit each other. A name often stands for a management
 * address as well, so an RDMA port at our end counts the most.
 */
static int fitness(const struct address *local, const struct address *peer)
{
	struct address source = {};
	bool routed = !address_route(peer, &source);

	if (!address_is_set(local))
		return routed + (routed && has_rdma_port(&source));
	return address_equal(local, &source) +
	       2 * (IN6_IS_ADDR_LINKLOCAL(&local->ip) == IN6_IS_ADDR_LINKLOCAL(&peer->ip)) +
	       4 * has_rdma_port(local);
}

static bool choose_ends(const struct host *locals, const struct host *peers,
			struct address *local, struct address *peer)
{
	bool choice = locals->count * peers->count > 1;
	int best = -1;

	for_each_address(to, peers) {
		for_each_address(from, locals) {
			int score;

			if (address_is_set(from) && address_is_ipv4(from) != address_is_ipv4(to))
				continue;
			score = choice ? fitness(from, to) : 0;
			if (score <= best)
				continue;
			best = score;
			*local = *from;
			*peer = *to;
		}
	}
	return best >= 0;
}

uint16_t parse_ends(const char *local_text, const char *peer_text, struct address *local,
		    struct address *peer)
{
	struct host peers = parse_host("PEER", peer_text), locals = {};

	if (local_text)
		locals = parse_local_host("LOCAL", local_text);
	else
		add_address(&locals, *local);
	if (locals.port)
		usage_error("LOCAL takes no port, since a free one is picked");
	if (!choose_ends(&locals, &peers, local, peer))
		errx(EXIT_FAILURE, "%s has no IPv%d address, which the peer needs",
		     escaped(local_text ?: "this node"), address_is_ipv4(peers.addresses) ? 4 : 6);
	if (IN6_IS_ADDR_LINKLOCAL(&peer->ip) && !peer->scope)
		peer->scope = local->scope;
	free(locals.addresses);
	free(peers.addresses);
	return peers.port;
}
