/* SPDX-License-Identifier: GPL-2.0 */
/* The module's counters, sessions and sockets, on either node. */
#ifndef SELFTESTS_NETLINK_H
#define SELFTESTS_NETLINK_H

#include <linux/rdsib_netlink.h>

#include "end.h"

#define FRESH_TOS	40

/* A counter or a gauge of the node's namespace. */
int64_t counter(enum node node, const char *name);

/* A counter, and its value when the watch began. */
struct watch {
	char name[48];
	struct end from;
	union address to;
	int64_t start;
};

struct watch watch(enum node node, const char *name);
struct watch watch_session(struct end from, union address to, const char *name);
int64_t rise(struct watch watched);

struct session {
	bool exists, stalled_all;
	uint32_t state, recv_buffers, packet_size, stalled_count;
	uint64_t queued_bytes, unacked_bytes, reconnects;
	char failure[32];	/* the name of the last one */
};

struct socket_state {
	bool exists, stalled;
	uint64_t recv_bytes, recv_memory;
};

/* The session that carries messages from @from to @to. */
struct session session_of(struct end from, union address to);
void reset_session(struct end from, union address to);
void close_session(struct end from, union address to);
void evict_session(struct end from, union address to);
/* Waits until neither node has the pair's session. */
void await_no_session(struct pair ends);
/* Asks @node, once, to close it in good order, and waits likewise. */
void close_pair(struct pair ends, enum node node);
/* In good order: now, and again when the case ends. */
void close_all_sessions(enum node node);
/* open_pair() with no session yet; the one that it gets is forgotten when the case ends. */
struct pair open_fresh_pair(void);

struct socket_state state_of(struct end end);
/* How many records RDSIB_CMD_SESSION_GET or RDSIB_CMD_SOCKET_GET gives here. */
unsigned int dump_length(int command);
/* Sends a session command with an attribute of @len zeros. A refusal gives -1 and sets errno. */
int try_session_attribute(int command, int type, size_t len);

#endif
