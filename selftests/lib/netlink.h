/* SPDX-License-Identifier: GPL-2.0 */
/* The module's counters, sessions and sockets, on either node. */
#ifndef SELFTESTS_NETLINK_H
#define SELFTESTS_NETLINK_H

#include <linux/rdsib_netlink.h>

#include "end.h"

/* A counter or a gauge of the node's namespace. */
int64_t counter(enum node node, const char *name);

/* A counter, with its value at watch(). */
struct watch {
	enum node node;
	const char *name;
	int64_t start;
};

struct watch watch(enum node node, const char *name);
int64_t rise(struct watch watched);

struct session {
	bool exists, stalled_all;
	uint32_t state, recv_buffers, packet_size, stalled_count;
	uint64_t queued_bytes, unacked_bytes, reconnects;
};

struct socket_state {
	bool exists, stalled;
	uint64_t recv_bytes, recv_memory;
};

/* The session that carries messages from @from to @to. */
struct session session_of(struct end from, union address to);
void reset_session(struct end from, union address to);
void close_session(struct end from, union address to);
/* Replaces the link between two sockets, so that "next link" sysctls apply. */
void renew_link(struct end a, struct end b);

struct socket_state state_of(struct end end);
/* How many records RDSIB_CMD_SESSION_GET or RDSIB_CMD_SOCKET_GET gives here. */
unsigned int dump_length(int command);

#endif
