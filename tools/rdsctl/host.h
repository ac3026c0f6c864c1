/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Hosts as people write them: an address, [an IPv6 address] or a name, each with
 * or without :PORT. A bad one is a usage error that names @what.
 */
#ifndef RDSCTL_HOST_H
#define RDSCTL_HOST_H

#include <stddef.h>
#include <stdint.h>

#include "address.h"

/* A name may stand for several addresses. They last as long as the program. */
struct host {
	struct address *addresses;
	size_t count;
	uint16_t port;	/* 0 if none was given */
};

#define for_each_address(each, host)				\
	for (const struct address *each = (host)->addresses;	\
	     each && each < (host)->addresses + (host)->count; each++)

struct host parse_host(const char *what, const char *text);

/* The same, but the name of an interface stands for its addresses. */
struct host parse_local_host(const char *what, const char *text);

/* Whether @address, in the module's words, is the host's. No host at all has every address. */
bool host_matches(const struct host *host, const char *address);

bool has_rdma_port(const struct address *local);

/*
 * Picks the addresses between which to send, and gives the peer's port or 0.
 * If @local_text is NULL, @local is left alone.
 */
uint16_t parse_ends(const char *local_text, const char *peer_text, struct address *local,
		    struct address *peer);

#endif
