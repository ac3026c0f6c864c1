/* SPDX-License-Identifier: GPL-2.0 */
/* The steps of "rdsctl doctor". Each reports its findings; a bool says whether to go on. */
#ifndef RDSCTL_DOCTOR_H
#define RDSCTL_DOCTOR_H

#include "port.h"
#include "probe.h"
#include "watch.h"

#define PEER_BUDGET_SPENT "%s has stalled every port, since its receive budget is spent"
#define PEER_BUDGET_CURE "on the peer, rdsctl doctor names the processes that do not read"

#define QUOTA_CURE "rdma resource show counts what holds them; free some, lower " \
	"net.rds.max_sessions, or raise the quota in the adapter's driver or firmware"

/* This node alone. */
bool check_module(void);
bool check_ports(void);
bool check_port_active(const struct port *port);
bool check_adapters(void);
bool check_port_used(const struct port *port);
bool check_addresses(void);
bool check_listener(void);

/* The way to a peer. check_way() leaves @probe open if its fd is not negative. */
bool check_way(struct probe *probe);

/* The peer's rdsib. */
bool check_allow_list(const struct address *peer);
bool check_ping(struct probe *probe, int64_t timeout_us);
bool check_socket(struct probe *probe, uint16_t port, int64_t timeout_us);

/* Limits, which only give warnings. */
bool check_limits(void);
bool receive_memory_is_short(void);
void check_memlock(const struct watch *watch);
void check_frame_sizes(const struct watch *watch);

/* Traffic. These do not depend on each other, so all of them run. */
void check_local_stalls(const struct watch *watch);
void check_peer_stalls(const struct watch *watch);
void check_counters(const struct watch *watch);
void check_waiting(const struct watch *watch);
void check_one_way(const struct watch *watch);

#endif
