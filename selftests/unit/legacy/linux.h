/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A model of Linux's own RDS over RDMA, with one connection. Its host has no module, and it uses
 * the RDMA layer's interface itself. It shares no code or constant with net/rdsib/legacy/.
 */
#ifndef _SIM_LEGACY_LINUX_H
#define _SIM_LEGACY_LINUX_H

#include "fabric/fabric.h"
#include "rdma/transfer.h"

#define LINUX_FRAGMENT	4096U
#define LINUX_MAP_BYTES	8192U
#define LINUX_LONGEST	SZ_1M
/* Its real ring has 1,024 buffers. With fewer than this, one could fill before a SEND solicits. */
#define LINUX_LEAST_RING 33

enum { LINUX_MAP = 1, LINUX_ACK_REQUIRED = 2, LINUX_RETRANSMITTED = 4 };
enum { LINUX_EXTENSION_USED_KEY = 2, LINUX_EXTENSION_COOKIE };

struct linux_header {
	__be64 seq, ack;
	__be32 len;
	__be16 from, to;
	u8 flags, credits;
	u8 padding[4];
	u16 checksum;
	u8 extension_type;
	__be32 extension[2];
	u8 more_extensions[7];
} __packed;

struct linux_message {
	struct list_head node;
	u64 seq;
	u16 from, to;
	u8 flags;
	u32 len;
	const u8 *data;
	u64 cookie;			/* or 0 */
	u32 used_key;			/* of a message that has arrived, or 0 */
	struct rdsib_transfer rdma;	/* goes ahead of the message, unless it is empty */
	void *tag;
};

struct linux_settings {
	struct rdsib_addr_pair path;
	u8 tos;
	bool old;			/* it knows only version 3.1 */
	bool wants_credits;
	bool mute;			/* it sends only by linux_post(), and checks no credits */
	u32 ring;
	void (*deliver)(const struct linux_message *message);
	void (*resend)(const struct linux_message *message, bool discarded);
};

struct linux_node {
	struct linux_settings settings;
	spinlock_t lock;
	struct rdsib_pool *pool;
	struct rdsib_stats stats;
	struct rdsib_tally tally;

	enum { LINUX_DOWN, LINUX_CONNECTING, LINUX_UP, LINUX_DISCONNECTING } state;
	struct rdsib_link *link;
	u64 dial_at, backoff, up_since;
	bool refused;			/* so it proposes 3.1 */

	/* These outlast a link. */
	u64 next_seq, expected;
	struct list_head waiting, unacked;
	u64 queued_bytes;
	u8 own_map[LINUX_MAP_BYTES], peer_map[LINUX_MAP_BYTES];

	struct linux_link_state {
		struct linux_message *sending, map;
		u32 sent;		/* of that message's bytes */
		u32 unasked;		/* messages since it last asked for an ack */
		u64 last_seq;		/* of the messages that have begun to leave */
		u64 first_acked_at;	/* or 0 */
		u64 ack;
		bool ack_requested, map_queued, flow_control;
		u32 credits, untold, peer_credits;
		u32 buffers;
		struct linux_header header;	/* of the message that is arriving */
		u32 left;
	} on;
};

extern struct linux_node linux_node;

/* connection.c. All of these are for a task of the model's host. */
void linux_start(const struct linux_settings *settings);
void linux_want_connection(void);
void linux_drop_connection(void);

/* stream.c. The first three are for connection.c. */
void linux_stream_begin(void);
void linux_stream_end(void);
extern const struct rdsib_upcalls linux_stream_upcalls;

u16 linux_checksum(const struct linux_header *header);
struct linux_message *linux_message_alloc(void);
void linux_send(struct linux_message *message);
void linux_set_congested(u16 port, bool congested);
bool linux_post(const struct linux_header *header, const void *data, u32 len);

static inline bool linux_map_has(const u8 *map, u16 port)
{
	return map[port / 8] & BIT(port % 8);
}

#endif
