/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The peer runs Linux's own RDS, and this node has net.rds.linux_peers on. A change of module
 * takes seconds, so it lasts for the following cases, and is undone when the program ends.
 */
#ifndef SELFTESTS_LINUX_PEER_H
#define SELFTESTS_LINUX_PEER_H

#include "end.h"

#define LINUX_LONGEST	MIB

/* Any case may be the one that changes the module. */
#define TEST_LINUX(name)					\
	static void linux_##name(void);				\
	TEST_WITHIN(name, 40)					\
	{							\
		set_peer_module(LINUX_RDS);			\
		linux_##name();					\
	}							\
	static void linux_##name(void)

/* Two cases: @from is this node and @to is the peer, and then the reverse. */
#define TEST_EACH_WAY(name)						\
	static void way_##name(enum node from, enum node to);		\
	TEST_LINUX(name##_to_linux)					\
	{								\
		way_##name(HERE, PEER);					\
	}								\
	TEST_LINUX(name##_from_linux)					\
	{								\
		way_##name(PEER, HERE);					\
	}								\
	static void way_##name(enum node from, enum node to)

enum module { RDSIB = 1, LINUX_RDS };

/* The peer must have no RDS socket, if this is a change. */
void set_peer_module(enum module module);

/* Linux's RDS never ends a connection, so only a new type of service gives a new one. */
struct pair open_unconnected_pair(void);
/* A pair whose link is up. */
struct pair open_connected_pair(void);
struct end end_on(struct pair ends, enum node node);

/* One of the peer's RDS_INFO_COUNTERS. */
int64_t linux_counter(const char *name);

#endif
