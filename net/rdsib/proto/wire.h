/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The wire format, as Documentation/protocol.rst specifies it. Reserved fields
 * and unknown flags are sent as zero and ignored; an addition that the peer
 * must understand takes a feature bit.
 */
#ifndef _RDSIB_WIRE_H
#define _RDSIB_WIRE_H

#include <linux/types.h>
#include <linux/rdsib.h>

#include "proto/failure.h"

#define RDSIB_MAGIC		0x52445349	/* "RDSI" */
#define RDSIB_WIRE_VERSION	5

#define RDSIB_MIN_PACKET_SIZE	4096
#define RDSIB_MAX_PACKET_SIZE	65536
#define RDSIB_CONTROL_SIZE	256
#define RDSIB_MAX_CREDITS	1024
#define RDSIB_MIN_TIMEOUT_MS	30
#define RDSIB_MAX_ADDRESSES	8
/* A packet carries at least this much unless it ends its message. */
#define RDSIB_MIN_PIECE		1024
/* Messages up to this length share as much reassembly room, unasked. */
#define RDSIB_STANDING_GRANT	(256 << 10)
/* Requests that one side may have unanswered on a link, and the most that one may move. */
#define RDSIB_MAX_OPS		4
#define RDSIB_MAX_STEP		(1024 << 10)
/* With FRAMED_OPS there may be more, and framed reads have two limits on their bytes. */
#define RDSIB_MAX_STEPS		64
#define RDSIB_MAX_FRAMED_READ	(64 << 10)
#define RDSIB_MAX_FRAMED_READS	(512 << 10)
/* One side may have this many messages that await a receipt, and notes that are not yet taken. */
#define RDSIB_MAX_RECEIPTS	1024
#define RDSIB_MAX_NOTES		64
/* One side of a session may watch this many ports, and tell of this many members. */
#define RDSIB_MAX_WATCHED	4096
#define RDSIB_MAX_MEMBERS	4096
/* A node has at most this many members in one group. */
#define RDSIB_MAX_GROUP		256
/* The messages for groups that end in one frame go to at most this many members. */
#define RDSIB_MAX_FAN_OUT	1024
/* No socket is bound to this port, so messages for a group take it as their destination. */
#define RDSIB_GROUP_PORT	1

#define RDSIB_FEATURE_PATHS	0x1
#define RDSIB_FEATURE_REMOTE	0x2
#define RDSIB_FEATURE_ATOMICS	0x4
#define RDSIB_FEATURE_RETURNS	0x8	/* NO_PORT has the cookie of the refused message */
#define RDSIB_FEATURE_NODE_ID	0x10	/* HELLO is a struct rdsib_wire_node_hello */
#define RDSIB_FEATURE_FRAMED_OPS 0x20	/* the packets STEP, RESULT and FOLLOWER */
#define RDSIB_FEATURE_RECEIPTS	0x40	/* the flag RECEIPT, and the code RECEIPTS */
#define RDSIB_FEATURE_PRESENCE	0x80	/* the packets NOTE and GROUP */

enum rdsib_lane {
	RDSIB_LANE_CONTROL,
	RDSIB_LANE_DATA,
	RDSIB_LANES
};

enum rdsib_reject {
	RDSIB_ACCEPT,
	RDSIB_REJECT_MALFORMED,
	RDSIB_REJECT_VERSION,
	RDSIB_REJECT_DENIED,
	RDSIB_REJECT_BUSY,
	RDSIB_REJECT_CROSSED,
	RDSIB_REJECT_NO_SESSION,
	RDSIB_REJECT_TOKEN,
};

#define RDSIB_REQUEST_SECOND_PATH	0x1

/* Private data of a connection request. */
struct rdsib_wire_request {
	__be32 magic;
	u8 version;
	u8 lane;
	u8 tos;
	u8 flags;
	__be64 incarnation;	/* the requester's */
	__be64 token;		/* the acceptor's, or 0 if unknown */
	__be64 link_id;		/* for the data lane, from the control lane's answer */
} __packed;

/* Private data of a reply or a reject. */
struct rdsib_wire_answer {
	__be32 magic;
	u8 version;
	u8 reject;
	__be16 reserved;
	__be64 link_id;
} __packed;

enum rdsib_code {
	RDSIB_STALL = 1,	/* __be16 ports */
	RDSIB_UNSTALL,		/* __be16 ports */
	RDSIB_STALL_PORTS,
	RDSIB_UNSTALL_PORTS,
	RDSIB_HEARTBEAT,
	RDSIB_CLOSE_SESSION,	/* __be64: the sender's final buffer id */
	RDSIB_HELLO,		/* struct rdsib_wire_hello */
	RDSIB_READY,		/* ends the snapshot of stalls */
	RDSIB_ACK,		/* sent for its header alone */
	RDSIB_GRANT_ASK,	/* __be64: bytes asked for, ever */
	RDSIB_GRANT,		/* __be64: bytes granted, ever */
	RDSIB_SHRINK,		/* __be64: data credits to keep */
	RDSIB_ADDRESSES,	/* 16 bytes each */
	RDSIB_OP_REQUEST,	/* struct rdsib_wire_op */
	RDSIB_OP_RESULT,	/* struct rdsib_wire_result */
	RDSIB_RECEIPTS,		/* struct rdsib_wire_receipts */
	RDSIB_CODES
};

struct rdsib_wire_hello {
	__be64 incarnation;
	__be64 peer_incarnation;	/* with whom the sender has history, or 0 */
	__be64 token;
	__be64 ack_addr;
	__be32 ack_rkey;
	__be32 packet_size;
	__be32 timeout_ms;
	__be32 features;
} __packed;

struct rdsib_wire_node_hello {
	struct rdsib_wire_hello hello;
	__be64 node_id;			/* changes only when all the sender's sockets are gone */
} __packed;

/* The kinds are named from the requester's side: a write fills the owner's region. */
enum rdsib_op_kind {
	RDSIB_OP_READ = 1,
	RDSIB_OP_WRITE,
	RDSIB_OP_FETCH_ADD,
	RDSIB_OP_COMPARE_SWAP,
};

struct rdsib_wire_op {
	__be32 id;
	u8 kind;
	u8 reserved[3];
	__be64 cookie;
	__be64 offset;		/* within the region */
	union {
		struct {
			__be64 addr;
			__be32 rkey;
			__be32 length;
			__be32 rest;	/* bytes of the operation after this step */
		} __packed rdma;
		struct {
			__be64 value;	/* to add, or to swap in */
			__be64 mask;	/* bits that do not carry, or to swap */
			__be64 compare;
			__be64 compare_mask;
		} __packed atomic;
	};
} __packed;

struct rdsib_wire_result {
	__be32 id;
	__be32 refused;		/* 0 on success */
	__be64 value;		/* what an atomic found */
} __packed;

/* Messages are numbered from 0. The map is left out while it is all zero. */
struct rdsib_wire_receipts {
	__be64 count;
	u8 refused[RDSIB_MAX_RECEIPTS / 8];	/* bit (number % 1024), for the latest messages */
} __packed;

enum rdsib_note_kind {
	RDSIB_NOTE_TAKEN,	/* is sent for its count alone, and is not counted itself */
	RDSIB_NOTE_RESET,	/* both sides forget all that was told, and tell it again */
	RDSIB_NOTE_RESET_DONE,
	RDSIB_NOTE_WATCH,
	RDSIB_NOTE_UNWATCH,
	RDSIB_NOTE_PORT,	/* the state of a watched port, at first and at each change */
	RDSIB_NOTE_JOIN,
	RDSIB_NOTE_LEAVE,
};

struct rdsib_wire_note {
	u8 kind;
	u8 reason;		/* enum rdsib_down_reason, or 0 for a port that is bound */
	__be16 port;
	__be32 taken;		/* how many of the receiver's notes the sender has dealt with */
	__be64 id;		/* of a reset or a watch; or a member's cookie */
	__be32 unread;
	__be16 group_port;
	u8 tos;			/* the member's */
	u8 reserved;
	u8 group[16];
	u8 addr[16];		/* the member's */
} __packed;

/* A node multicasts this for a group in which it has members. */
struct rdsib_wire_announcement {
	__be32 magic;
	u8 version;
	u8 reserved;
	__be16 group_port;
	u8 group[16];
	u8 addr[16];
} __packed;

#define RDSIB_MAX_PORTS		112	/* in one STALL or UNSTALL */

struct rdsib_wire_control {
	u8 code;
	u8 reserved[7];
	__be64 ack;
	__be64 ack_wanted;	/* send an ack once this buffer id is in */
	__be32 control_limit;
	__be32 data_limit;
	union {
		__be16 ports[RDSIB_MAX_PORTS];
		__be64 number;
		struct rdsib_wire_hello hello;
		struct rdsib_wire_node_hello node_hello;
		u8 addresses[RDSIB_MAX_ADDRESSES][16];
		struct rdsib_wire_op op;
		struct rdsib_wire_result result;
		struct rdsib_wire_receipts receipts;
	};
} __packed;

#define RDSIB_CONTROL_HEADER	offsetof(struct rdsib_wire_control, ports)

/* The complement exposes a torn read. */
struct rdsib_wire_ack_word {
	__be64 ack;
	__be64 complement;
};

#define RDSIB_FRAME_ACK_NOW	0x1

/* Then come packets, and last the payloads of those marked BULK, in order. */
struct rdsib_wire_frame {
	__be64 bufid;		/* 0 in an empty frame */
	__be64 ack;
	__be32 data_limit;
	__be32 barrier;		/* control packets to obey before using data_limit */
	__be16 bulk_length;
	u8 flags;
	u8 reserved[5];
} __packed;

enum rdsib_packet_type {
	RDSIB_PACKET_DATA = 1,
	RDSIB_PACKET_ABORT,	/* ends the begun message between these ports */
	RDSIB_PACKET_NO_PORT,	/* nobody is bound to sendport */
	RDSIB_PACKET_RELEASE,	/* hands back @remaining bytes of grant */
	RDSIB_PACKET_STEP,	/* a struct rdsib_wire_op, and a write's data */
	RDSIB_PACKET_RESULT,	/* a struct rdsib_wire_result, and some of a read's data */
	RDSIB_PACKET_FOLLOWER,	/* a first DATA packet; its cookie names a step that must succeed */
	RDSIB_PACKET_NOTE,	/* a struct rdsib_wire_note */
	RDSIB_PACKET_GROUP,	/* a first DATA packet; its cookie names the members that get it */
};

#define RDSIB_PACKET_FIRST	0x1
#define RDSIB_PACKET_BULK	0x2
#define RDSIB_PACKET_REPORT	0x4	/* answer NO_PORT if nobody is there */
#define RDSIB_PACKET_COOKIE	0x8	/* a __be64 follows the header */
#define RDSIB_PACKET_RECEIPT	0x10	/* count it in RECEIPTS once it is whole */
#define RDSIB_PACKET_ALIGN	4

struct rdsib_wire_packet {
	u8 type;
	u8 flags;
	__be16 datalen;
	__be16 sendport;
	__be16 recvport;
	__be32 remaining;	/* bytes of the message after this packet */
} __packed;

struct rdsib_request {
	u64 incarnation;
	u64 token;
	u64 link_id;
	enum rdsib_lane lane;
	u8 tos;
	bool second_path;
};

struct rdsib_packet {
	u64 cookie;
	const void *body;	/* the struct that follows the header of a STEP, RESULT or NOTE */
	u32 offset;		/* of the payload in its frame */
	u32 datalen;
	u32 remaining;
	u16 sendport;
	u16 recvport;
	u8 type;
	u8 flags;
};

struct rdsib_frame_reader {
	const u8 *frame;
	u32 head, head_end;
	u32 bulk, bulk_end;
};

void rdsib_request_encode(struct rdsib_wire_request *wire, const struct rdsib_request *request);
enum rdsib_reject rdsib_request_decode(struct rdsib_request *request, const void *data, size_t len);

void rdsib_answer_encode(struct rdsib_wire_answer *wire, enum rdsib_reject reject, u64 link_id);
enum rdsib_failure rdsib_reply_decode(u64 *link_id, const void *data, size_t len);
enum rdsib_failure rdsib_reject_decode(const void *data, size_t len);

bool rdsib_control_well_formed(const struct rdsib_wire_control *control, size_t len);

void rdsib_ack_word_encode(struct rdsib_wire_ack_word *word, u64 ack);
u64 rdsib_ack_word_decode(const struct rdsib_wire_ack_word *word);

__be32 rdsib_frame_tag(const struct rdsib_wire_frame *header, u32 len);
bool rdsib_frame_open(struct rdsib_frame_reader *reader, const void *frame, size_t len);
int rdsib_frame_next(struct rdsib_frame_reader *reader, struct rdsib_packet *packet);
size_t rdsib_packet_encode(void *dest, const struct rdsib_packet *packet);

static inline size_t rdsib_packet_body_size(u8 type)
{
	if (type == RDSIB_PACKET_STEP)
		return sizeof(struct rdsib_wire_op);
	if (type == RDSIB_PACKET_NOTE)
		return sizeof(struct rdsib_wire_note);
	return type == RDSIB_PACKET_RESULT ? sizeof(struct rdsib_wire_result) : 0;
}

/* Returns the size of all that precedes the payload. */
static inline size_t rdsib_packet_header_size(u8 type, u8 flags)
{
	return sizeof(struct rdsib_wire_packet) + rdsib_packet_body_size(type) +
	       (flags & RDSIB_PACKET_COOKIE ? sizeof(__be64) : 0);
}

static inline bool rdsib_op_is_atomic(u8 kind)
{
	return kind >= RDSIB_OP_FETCH_ADD;
}

static inline bool rdsib_packet_size_valid(u32 size)
{
	return size >= RDSIB_MIN_PACKET_SIZE && size <= RDSIB_MAX_PACKET_SIZE &&
	       !(size & (size - 1));
}

#endif
