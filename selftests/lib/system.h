/* SPDX-License-Identifier: GPL-2.0 */
/* Changes to a node. Each is undone when the case ends. */
#ifndef SELFTESTS_SYSTEM_H
#define SELFTESTS_SYSTEM_H

#include <net/if.h>

#include "end.h"

/* Runs a shell command that must succeed, now or when the case has ended. */
#define shell(node, ...)	run_shell(node, false, __VA_ARGS__)
#define defer_shell(node, ...)	run_shell(node, true, __VA_ARGS__)

__attribute__((format(printf, 3, 4)))
void run_shell(enum node node, bool deferred, const char *format, ...);

/* Names are those under net.rds. */
long get_sysctl(enum node node, const char *name);
void set_sysctl(enum node node, const char *name, long value);
/* heartbeat_ms and peer_timeout_ms, on both nodes. */
void set_timers(int heartbeat_ms, int timeout_ms);
/* On this node, as write() ends, and with no undoing. */
int write_sysctl(const char *name, const char *text);

/* The number after @name, in the first line of a file that starts with it. */
int64_t read_field(enum node node, const char *path, const char *name);
/* MemTotal, in bytes. */
int64_t memory_of(enum node node);

/* One of 254 hosts that never answer. Nothing for them leaves this node. */
union address silent_host(unsigned int index);

/* The interface that has the node's first IPv4 address. */
struct interface {
	char name[IF_NAMESIZE];
	union address link_local;
};

struct interface interface_of(enum node node);

/* Whether the guests have soft-iWARP in place of soft-RoCE. */
bool on_iwarp(void);

/* Loses all that the node sends there. Skips the case on a real adapter. */
void cut_path(enum node node);
void mend_path(enum node node);

/* Moves the case to a new network namespace with lo up, and returns the old one. */
int enter_namespace(void);
/* Moves the case to @namespace, and returns the one that it left. */
int switch_namespace(int namespace);

#endif
