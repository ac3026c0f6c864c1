/* SPDX-License-Identifier: GPL-2.0 */
/* The values behind Documentation/sysctl.rst. Read them with READ_ONCE(). */
#ifndef _RDSIB_TUNABLES_H
#define _RDSIB_TUNABLES_H

/* name, default, least, most */
#define RDSIB_NET_TUNABLES(X)					\
	X(heartbeat_ms, 1000, 10, 600000)			\
	X(peer_timeout_ms, 3000, 30, 1800000)			\
	X(reconnect_min_delay_ms, 50, 1, 60000)			\
	X(reconnect_max_delay_ms, 1000, 1, 600000)		\
	X(idle_close_s, 3600, 0, 604800)			\
	X(orphan_timeout_s, 60, 0, 86400)			\
	X(max_sessions, 16384, 1, 1048576)			\
	X(max_half_open, 256, 1, 65536)				\
	X(packet_size, 32768, 4096, 65536)			\
	X(data_recv_buffers, 31, 2, 1024)			\
	X(data_recv_low_water, 50, 0, 75)			\
	X(data_send_buffers, 128, 2, 1024)		\
	X(data_send_window, 31, 1, 256)				\
	X(ctrl_recv_buffers, 15, 4, 127)			\
	X(ctrl_recv_low_water, 25, 0, 50)			\
	X(ctrl_send_buffers, 8, 4, 127)			\
	X(remote_copy_kb, 64, 0, 16384)				\
	X(multipath, 0, 0, 1)					\
	X(linux_peers, 0, 0, IS_ENABLED(CONFIG_RDSIB_LINUX_PEERS))

/* These defaults follow the node's memory_kb. One user's queues get a tenth of it in all. */
#define RDSIB_NODE_TUNABLES(X)					\
	X(recv_budget_kb, memory_kb / 5, 256, 1 << 30)		\
	X(recv_high_water, 75, 1, 100)				\
	X(send_budget_kb, memory_kb / 5, 256, 1 << 30)		\
	X(ring_budget_kb, memory_kb / 16, 0, 1 << 30)		\
	X(reassembly_budget_kb, max(memory_kb / 16, 32768UL), 16384, 1 << 30) \
	X(max_user_sessions, clamp(memory_kb / 2048, 256UL, 4096UL), 1, 1048576) \
	X(max_user_orphan_kb, 65536, 0, 1 << 30)		\
	X(max_regions, max(memory_kb / (PAGE_SIZE / 1024), 65536UL), 1, 1 << 24) \
	X(max_user_watches, 2048, 0, 1048576)			\
	X(max_user_members, 1024, 0, 1048576)			\
	X(reconnect_rate, 50, 1, 100000)

#define RDSIB_TUNABLE_FIELD(name, initial, least, most)		unsigned int name;
#define RDSIB_TUNABLE_DEFAULT(name, initial, least, most)	.name = initial,

struct rdsib_net_tunables {
	RDSIB_NET_TUNABLES(RDSIB_TUNABLE_FIELD)
};

struct rdsib_node_tunables {
	RDSIB_NODE_TUNABLES(RDSIB_TUNABLE_FIELD)
};

extern struct rdsib_node_tunables rdsib_node_tunables;

#endif
