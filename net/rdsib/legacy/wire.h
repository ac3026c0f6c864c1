/* SPDX-License-Identifier: GPL-2.0 */
/* The wire format of Linux's own RDS over RDMA, as Documentation/linux-peers.rst describes it. */
#ifndef _RDSIB_LEGACY_WIRE_H
#define _RDSIB_LEGACY_WIRE_H

#include "rdma/link.h"

#define RDSIB_LEGACY_PORT	18634
#define RDSIB_LEGACY_PORT6	16385
#define RDSIB_LEGACY_3_1	0x0301
#define RDSIB_LEGACY_4_0	0x0400
#define RDSIB_LEGACY_4_1	0x0401

#define RDSIB_LEGACY_FRAGMENT	4096U
#define RDSIB_LEGACY_LONGEST	(256 * RDSIB_LEGACY_FRAGMENT)
/* The congestion map has a bit for each port, the lowest first in each byte. */
#define RDSIB_LEGACY_MAP_BYTES	8192U
/* This many receive buffers are always posted, and a peer that wants credits starts with them. */
#define RDSIB_LEGACY_MIN_RING	16U

#define RDSIB_LEGACY_MAP	0x1
#define RDSIB_LEGACY_ACK_NOW	0x2
#define RDSIB_LEGACY_RESENT	0x4

/* Every SEND begins with this. All fragments of one message repeat its number, length and ports. */
struct rdsib_legacy_wire_header {
	__be64 seq;
	__be64 ack;
	__be32 len;
	__be16 sendport;
	__be16 recvport;
	u8 flags;
	u8 credits;
	u8 reserved[4];
	__be16 checksum;
	u8 extensions[16];
} __packed;

struct rdsib_legacy_header {
	u64 seq, ack;
	u32 len;
	u16 sendport, recvport;
	u8 flags, credits;
	bool has_cookie, has_used_key;
	u64 cookie;		/* a key, below the address of the region's start */
	u32 used_key;		/* an operation with this key came before the message */
};

void rdsib_legacy_header_encode(void *dest, const struct rdsib_legacy_header *header);
bool rdsib_legacy_header_decode(struct rdsib_legacy_header *header, const void *data, size_t len);
u8 rdsib_legacy_greeting_encode(const struct rdsib_link_setup *setup, bool reply, void *data);
bool rdsib_legacy_greeting_decode(struct rdsib_link_setup *setup, bool reply, const void *data,
				  size_t len);

#endif
