/* SPDX-License-Identifier: GPL-2.0 */
/* A bound port and its receive queue. It lives in its socket, which RCU frees. */
#ifndef _RDSIB_PORT_H
#define _RDSIB_PORT_H

#include <linux/rhashtable-types.h>
#include <net/sock.h>

#include "object/addr.h"
#include "object/message.h"
#include "object/share.h"

struct rdsib_port {
	struct rhash_head hash_node;
	struct rdsib_endpoint name;	/* fixed once @bound */
	bool bound;
	struct sock *sk;
	long charged[2];		/* to the cgroup, by SK_MEM_*; under sk_lock.slock */
	struct rdsib_payer payer;	/* for all that the socket holds */
	bool wants_times;
	bool wants_events;

	spinlock_t lock;		/* inside a session's; guards all below */
	struct list_head queue;
	struct rdsib_msg *bookmark;	/* see rdsib_msg_unlink() */
	u32 count;
	u64 payload;
	u64 memory;
	bool full;			/* past SO_RCVBUF */
	bool squeezed;			/* past its quota while the node is short */
	bool closed;
	u32 events_lost;		/* since the error queue overflowed, until that is told */
	struct list_head watchers;	/* whom to tell when the stall ends */
};

struct rdsib_watcher {
	struct list_head node;
	struct rdsib_port *port;	/* while @node is on its list; under its lock */
};

/* Messages bound for one port. */
struct rdsib_batch {
	struct list_head messages;
	u32 count;
	u64 payload;
	u64 memory;
};

int rdsib_port_table_init(struct rhashtable *table);
void rdsib_port_init(struct rdsib_port *port, struct sock *sk);
void rdsib_port_set_charge(struct rdsib_port *port, int kind, long memory);
int rdsib_port_bind(struct rhashtable *table, struct rdsib_port *port,
		    const struct rdsib_endpoint *name);
void rdsib_port_close(struct rdsib_port *port, struct list_head *unread,
		      struct list_head *watchers);
u32 rdsib_port_unbind(struct rhashtable *table, struct rdsib_port *port, struct list_head *unread);
struct rdsib_port *rdsib_port_find(struct rhashtable *table, const struct rdsib_endpoint *name);

bool rdsib_port_enqueue(struct rdsib_port *port, struct rdsib_batch *batch);
bool rdsib_port_watch(struct rdsib_port *port, struct rdsib_watcher *watcher);
bool rdsib_port_unwatch(struct rdsib_watcher *watcher);
struct rdsib_msg *rdsib_port_peek(struct rdsib_port *port);
void rdsib_port_consume(struct rdsib_port *port, struct rdsib_msg *msg, struct list_head *watchers);
void rdsib_port_review(struct rdsib_port *port, struct list_head *watchers);
bool rdsib_port_report(struct rdsib_port *port, const struct rdsib_event *event);
int rdsib_port_tell_overflow(struct rdsib_port *port);

/* One of the socket's queues now takes @memory bytes. The cgroup's charge follows page by page. */
static inline void rdsib_port_follow_charge(struct rdsib_port *port, int kind, long memory)
{
	long spare = READ_ONCE(port->charged[kind]) - memory;

	if (spare < 0 || spare > 4 * PAGE_SIZE)
		rdsib_port_set_charge(port, kind, memory);
}

/* The kernel doubles what setsockopt() was given. */
static inline u32 rdsib_rcvbuf(const struct sock *sk)
{
	return READ_ONCE(sk->sk_rcvbuf) / 2;
}

/*
 * recvmmsg() saves the timeout or the signal that cut it short in sk_err, and its
 * next call would fail with that. Nothing else sets sk_err on our sockets.
 */
static inline void rdsib_sock_wake_reader(struct sock *sk)
{
	if (unlikely(READ_ONCE(sk->sk_err)))
		WRITE_ONCE(sk->sk_err, 0);
	sk->sk_data_ready(sk);
}

static inline bool rdsib_port_stalled(const struct rdsib_port *port)
{
	return READ_ONCE(port->full) || READ_ONCE(port->squeezed);
}

/* The port is stalled itself, or along with all others of its user, namespace or cgroup. */
static inline bool rdsib_port_refuses(const struct rdsib_port *port)
{
	return rdsib_port_stalled(port) || rdsib_share_stalled(&port->payer);
}

static inline bool rdsib_port_bound(const struct rdsib_port *port)
{
	/* Pairs with rdsib_port_bind(), so that the address may then be read. */
	return smp_load_acquire(&port->bound);
}

static inline void rdsib_batch_init(struct rdsib_batch *batch)
{
	*batch = (struct rdsib_batch) { .messages = LIST_HEAD_INIT(batch->messages) };
}

static inline void rdsib_batch_add(struct rdsib_batch *batch, struct rdsib_msg *msg)
{
	list_add_tail(&msg->node, &batch->messages);
	batch->count++;
	batch->payload += msg->len;
	batch->memory += msg->memory;
}

#endif
