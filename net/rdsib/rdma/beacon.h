/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A beacon announces one of our addresses to a group, by the fabric's own multicast, and listens
 * for others. It keeps trying for as long as it cannot. Both calls may sleep.
 */
#ifndef _RDSIB_BEACON_H
#define _RDSIB_BEACON_H

#include "object/addr.h"
#include "object/stats.h"

struct rdsib_beacon;

struct rdsib_beacon_setup {
	struct net *net;		/* outlasts the beacon, as @stats does */
	struct rdsib_stats __percpu *stats;
	struct in6_addr local;
	struct rdsib_endpoint group;
	/* This may sleep, and is not called once rdsib_beacon_stop() has returned. */
	void (*heard)(void *context, const struct in6_addr *addr);
	void *context;
};

/* Returns NULL for lack of memory. */
struct rdsib_beacon *rdsib_beacon_start(const struct rdsib_beacon_setup *setup);
void rdsib_beacon_stop(struct rdsib_beacon *beacon);

#endif
