/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The tables of Documentation/protocol.rst. Nothing in this folder may come
 * from the module's source: it is here to prove that the document is enough.
 */
#ifndef PEER_WIRE_H
#define PEER_WIRE_H

#include "lib/util.h"

#define LISTEN_PORT	6556
#define TAG(id, len)	((uint32_t)(id) << 16 | (uint16_t)(len))
#define MAGIC		0x52445349
#define VERSION		5

#define REQUEST_SIZE	32
#define REPLY_SIZE	16
#define HEADER_SIZE	32	/* of a control packet, and of a frame */
#define HELLO_SIZE	80	/* without a node id */
#define NODE_ID_SIZE	8
#define OP_REQUEST_SIZE	88
#define OP_RESULT_SIZE	48
#define CONTROL_MAX	256
#define PACKET_SIZE	12	/* without a cookie */
#define COOKIE_SIZE	8
#define STEP_BODY	(OP_REQUEST_SIZE - HEADER_SIZE)
#define RESULT_BODY	(OP_RESULT_SIZE - HEADER_SIZE)

#define MAX_CREDITS	1024
#define MAX_OPS		4
#define MAX_STEPS	64
#define MAX_STEP_READ	(64 * KIB)	/* of one framed read */
#define MAX_READ_BYTES	(512 * KIB)	/* of all that are unanswered */
#define MIN_SEGMENT	1024
#define STANDING_GRANT	(256 * KIB)
#define MAX_MESSAGE	(16 * MIB)
#define ACK_DELAY_MS	10

enum lane { CONTROL, DATA, LANES };

enum reason {
	ACCEPTED, MALFORMED, OTHER_VERSION, DENIED, BUSY, CROSSED, NO_SESSION, TOKEN,
	REASON_LOST,	/* not on the wire */
};

enum code {
	STALL = 1, UNSTALL, STALL_PORTS, UNSTALL_PORTS, HEARTBEAT, CLOSE_SESSION, HELLO, READY,
	ACK, GRANT_ASK, GRANT, SHRINK, ADDRESSES, OP_REQUEST, OP_RESULT,
};

enum type {
	TYPE_DATA = 1, TYPE_ABORT, TYPE_NO_PORT, TYPE_RELEASE, TYPE_STEP, TYPE_RESULT,
	TYPE_FOLLOWER,
};

enum kind { OP_READ = 1, OP_WRITE, OP_FETCH_ADD, OP_COMPARE_SWAP };

enum { SECOND_PATH = 0x1 };
enum { PATHS = 0x1, REMOTE = 0x2, ATOMICS = 0x4, RETURNS = 0x8, NODE_ID = 0x10, FRAMED_OPS = 0x20 };
enum { ACK_NOW = 0x1 };
enum { FIRST = 0x1, BULK = 0x2, REPORT = 0x4, COOKIE = 0x8 };

#define AT(offset, size)	((offset) << 4 | (size))

enum field {
	CM_MAGIC		= AT(0, 4),
	CM_VERSION		= AT(4, 1),
	REQUEST_LANE		= AT(5, 1),
	REQUEST_TOS		= AT(6, 1),
	REQUEST_FLAGS		= AT(7, 1),
	REQUEST_INCARNATION	= AT(8, 8),
	REQUEST_TOKEN		= AT(16, 8),
	REQUEST_LINK_ID		= AT(24, 8),
	REPLY_REJECT		= AT(5, 1),
	REPLY_LINK_ID		= AT(8, 8),

	CONTROL_CODE		= AT(0, 1),
	CONTROL_ACK		= AT(8, 8),
	CONTROL_ACK_WANTED	= AT(16, 8),
	CONTROL_LIMIT		= AT(24, 4),
	CONTROL_DATA_LIMIT	= AT(28, 4),
	BODY_PORT		= AT(32, 2),
	BODY_NUMBER		= AT(32, 8),

	HELLO_INCARNATION	= AT(32, 8),
	HELLO_PEER_INCARNATION	= AT(40, 8),
	HELLO_TOKEN		= AT(48, 8),
	HELLO_ACK_ADDR		= AT(56, 8),
	HELLO_ACK_RKEY		= AT(64, 4),
	HELLO_PACKET_SIZE	= AT(68, 4),
	HELLO_TIMEOUT_MS	= AT(72, 4),
	HELLO_FEATURES		= AT(76, 4),
	HELLO_NODE_ID		= AT(80, 8),

	OP_ID			= AT(32, 4),
	OP_KIND			= AT(36, 1),
	OP_COOKIE		= AT(40, 8),
	OP_OFFSET		= AT(48, 8),
	OP_ADDR			= AT(56, 8),
	OP_RKEY			= AT(64, 4),
	OP_LENGTH		= AT(68, 4),
	OP_REST			= AT(72, 4),
	OP_VALUE		= AT(56, 8),
	RESULT_REFUSED		= AT(36, 4),
	RESULT_VALUE		= AT(40, 8),

	FRAME_BUFID		= AT(0, 8),
	FRAME_ACK		= AT(8, 8),
	FRAME_DATA_LIMIT	= AT(16, 4),
	FRAME_BARRIER		= AT(20, 4),
	FRAME_BULK_LENGTH	= AT(24, 2),
	FRAME_FLAGS		= AT(26, 1),

	PACKET_TYPE		= AT(0, 1),
	PACKET_FLAGS		= AT(1, 1),
	PACKET_DATALEN		= AT(2, 2),
	PACKET_SENDPORT		= AT(4, 2),
	PACKET_RECVPORT		= AT(6, 2),
	PACKET_REMAINING	= AT(8, 4),
	PACKET_COOKIE		= AT(12, 8),

	WORD_ACK		= AT(0, 8),
	WORD_COMPLEMENT		= AT(8, 8),
};

static inline uint64_t get(const uint8_t *bytes, enum field field)
{
	uint64_t value = 0;

	for (unsigned int i = 0; i < (field & 15); i++)
		value = value << 8 | bytes[(field >> 4) + i];
	return value;
}

static inline void put(uint8_t *bytes, enum field field, uint64_t value)
{
	for (unsigned int i = field & 15; i--; value >>= 8)
		bytes[(field >> 4) + i] = value;
}

static inline size_t padded(size_t len)
{
	return (len + 3) & ~3UL;
}

/* How far one count of SENDs is past another; negative if it is behind. */
static inline int32_t past(uint32_t count, uint32_t other)
{
	return count - other;
}

#endif
