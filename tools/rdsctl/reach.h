/* SPDX-License-Identifier: GPL-2.0 */
/* What plain IP can tell about a peer. */
#ifndef RDSCTL_REACH_H
#define RDSCTL_REACH_H

#include <stddef.h>

#include "address.h"

struct link_address {
	size_t size;	/* 0 if unknown */
	unsigned char bytes[32];
};

/* Whether an unfragmented UDP datagram of @size bytes draws "port unreachable" in a second. */
bool peer_answers_udp(const struct address *local, const struct address *peer, size_t size);

/* From the neighbour table. */
struct link_address neighbour_address(const char *interface, const struct address *peer);

#endif
