/* SPDX-License-Identifier: GPL-2.0 */
/* Two looks at the node, some time apart, which tell traffic that has stopped from busy traffic. */
#ifndef RDSCTL_WATCH_H
#define RDSCTL_WATCH_H

#include <json-c/json.h>
#include <stdint.h>

#include "probe.h"

#define WATCH_US 1000000
/* Late replies to a closed socket, and other doctors' probes, make this many by chance. */
#define STRAY_MESSAGES 4

struct look {
	json_object *node, *sessions, *sockets;
};

struct watch {
	const struct probe *probe;	/* the peer in question, or NULL for the whole node */
	uint16_t port;			/* its port in question, or 0 */
	int64_t duration_us;

	struct look before, after;	/* only the later sockets have their processes */
	json_object *drained;		/* by address, an array of the ports whose stall ended */
	double seconds;
};

/* Takes @duration_us. Each later session and socket gets its earlier self as "before". */
void watch_run(struct watch *watch);
void watch_free(struct watch *watch);

/* @port 0 stands for the stall of all ports. */
bool watch_saw_drain(const struct watch *watch, const char *address, uint16_t port);

/* The array of those ports, or NULL. */
json_object *watch_drained_ports(const struct watch *watch, const char *address);

/* How much a counter of the later node, or of a later session, has grown. */
uint64_t growth_of(json_object *later, const char *counter);

#endif
