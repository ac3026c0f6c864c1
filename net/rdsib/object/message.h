/* SPDX-License-Identifier: GPL-2.0 */
/* A datagram. It is on one list at a time, and belongs to that list's owner. */
#ifndef _RDSIB_MESSAGE_H
#define _RDSIB_MESSAGE_H

#include <linux/in6.h>
#include <linux/ktime.h>

#include "object/buffer.h"
#include "proto/wire.h"

/* From this length, an outgoing message lies where the adapter reads it. */
#define RDSIB_BULK_LENGTH	4096

/* Bytes in @buf, or, without one, in the same allocation as the piece. */
struct rdsib_piece {
	struct rdsib_piece *next;
	struct rdsib_buf *buf;
	u8 *data;
	u32 len;
};

struct rdsib_msg {
	struct list_head node;
	u32 len;
	u32 memory;		/* what it really takes, or pins */
	u16 sendport;
	u16 recvport;
	u8 type;		/* enum rdsib_packet_type */
	u8 flags;		/* RDSIB_PACKET_REPORT, _COOKIE and _RECEIPT */
	bool follows:1;		/* it may go ahead of its operation's result; @cookie is a step */
	bool refused:1;		/* it has come behind a step that was refused */
	bool left:1;		/* its last packet has, so it may arrive whatever we do */
	bool names_key:1;	/* @cookie is the key that its operation used at a Linux peer */
	bool is_copy;		/* @own is a struct rdsib_copy, and the pieces are not its own */
	u64 cookie;
	union {
		struct {
			struct rdsib_assoc *assoc;	/* NULL in the kernel's replies */
			struct rdsib_op *op;		/* must succeed first */
			struct rdsib_status *receipt;
			/* The ack or the receipt that frees it. Until it leaves, see order.c. */
			u64 seq;
		} tx;
		struct {
			struct in6_addr from;
			ktime_t queued_at;		/* 0 unless the socket asked */
			u32 scope;
			u32 assembly_ns;
		} rx;
	};
	struct rdsib_piece first;
	u8 own[];
};

/* A message for a group is never queued itself. Its copies are, and they share its payload. */
struct rdsib_copy {
	struct rdsib_original *original;
	struct rdsib_roster *roster;	/* whom an outgoing one is for */
	u32 members;			/* at most so many of those get it */
};

struct rdsib_original {
	struct rdsib_msg *msg;
	refcount_t refs;
	atomic_t copies[2];		/* by whether they are outgoing */
};

struct rdsib_original *rdsib_original_alloc(gfp_t gfp);
void rdsib_original_put(struct rdsib_original *original);
struct rdsib_msg *rdsib_copy_alloc(gfp_t gfp);
void rdsib_copy_fill(struct rdsib_msg *msg, struct rdsib_original *original,
		     struct rdsib_roster *roster);

struct rdsib_msg *rdsib_msg_alloc(u32 len, gfp_t gfp);
struct rdsib_msg *rdsib_msg_alloc_for_send(struct rdsib_pool *pool, u32 len, gfp_t gfp);
struct rdsib_piece *rdsib_msg_add_span(struct rdsib_msg *msg, struct rdsib_piece *last,
				       struct rdsib_span span, gfp_t gfp);
struct rdsib_msg *rdsib_msg_from_packet(struct rdsib_buf *buf, const struct rdsib_packet *packet,
					struct rdsib_piece **last);
struct rdsib_piece *rdsib_msg_append(struct rdsib_msg *msg, struct rdsib_piece *last,
				     struct rdsib_buf *buf, const struct rdsib_packet *packet);
void rdsib_msg_free(struct rdsib_msg *msg);

/* The allocator takes neighbours back together, for one atomic operation on their slab. */
struct rdsib_msg_batch {
	u32 count;
	void *msgs[16];
};

void rdsib_msg_free_batched(struct rdsib_msg_batch *batch, struct rdsib_msg *msg);
void rdsib_msg_batch_flush(struct rdsib_msg_batch *batch);

static inline struct rdsib_copy *rdsib_copy_of(const struct rdsib_msg *msg)
{
	return (struct rdsib_copy *)msg->own;
}

/* Returns NULL unless the outgoing message is for a group. */
static inline struct rdsib_roster *rdsib_msg_roster(const struct rdsib_msg *msg)
{
	return unlikely(msg->is_copy) ? rdsib_copy_of(msg)->roster : NULL;
}

static inline struct rdsib_msg *rdsib_msg_after(struct rdsib_msg *msg, struct list_head *list)
{
	return list_is_last(&msg->node, list) ? NULL : list_next_entry(msg, node);
}

/* Take @msg off @list. A listing that has dropped the lock goes on at *@bookmark. */
static inline void rdsib_msg_unlink(struct rdsib_msg *msg, struct list_head *list,
				    struct rdsib_msg **bookmark)
{
	if (unlikely(*bookmark == msg))
		*bookmark = rdsib_msg_after(msg, list);
	list_del(&msg->node);
}

/* Returns the real memory that a socket buffer of @payload bytes may take. */
static inline u64 rdsib_memory_limit(u64 payload)
{
	return 4 * payload + SZ_64K;
}

/* A received payload is copied out unless it is a fair part of the buffer it would pin. */
static inline bool rdsib_worth_pinning(const struct rdsib_buf *buf, u32 len)
{
	return buf->spare && len >= buf->pool->size / 4;
}

#endif
