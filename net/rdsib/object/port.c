// SPDX-License-Identifier: GPL-2.0

#include <linux/errqueue.h>
#include <linux/random.h>
#include <linux/rhashtable.h>

#include "object/port.h"

/* Port 0 answers pings, and Linux's RDS keeps port 1 for its own probes. */
#define FIRST_PORT	2
#define PORT_CHOICES	(U16_MAX + 1 - FIRST_PORT)

static const struct rhashtable_params table_params = {
	.head_offset = offsetof(struct rdsib_port, hash_node),
	.key_offset = offsetof(struct rdsib_port, name),
	.key_len = sizeof(struct rdsib_endpoint),
	.automatic_shrinking = true,
};

int rdsib_port_table_init(struct rhashtable *table)
{
	return rhashtable_init(table, &table_params);
}

void rdsib_port_init(struct rdsib_port *port, struct sock *sk)
{
	port->sk = sk;
	spin_lock_init(&port->lock);
	INIT_LIST_HEAD(&port->queue);
	INIT_LIST_HEAD(&port->watchers);
}

static int port_claim(struct rhashtable *table, struct rdsib_port *port, u16 number)
{
	int err;

	port->name.port = number;
	err = rhashtable_lookup_insert_fast(table, &port->hash_node, table_params);
	return err == -EEXIST ? -EADDRINUSE : err;
}

static int port_claim_any(struct rhashtable *table, struct rdsib_port *port)
{
	u32 start = get_random_u16(), i;
	int err = -EADDRINUSE;

	for (i = 0; i < PORT_CHOICES && err == -EADDRINUSE; i++) {
		err = port_claim(table, port, FIRST_PORT + (start + i) % PORT_CHOICES);
		cond_resched();
	}
	return err;
}

/* Port 0 in @name picks a free one. The caller holds the socket's lock. */
int rdsib_port_bind(struct rhashtable *table, struct rdsib_port *port,
		    const struct rdsib_endpoint *name)
{
	int err;

	if (name->port && name->port < FIRST_PORT)
		return -EINVAL;
	/* Each new port can take a window of data before its peers hear that it is stalled. */
	if (rdsib_budget_overdrawn_by(port->payer.user))
		return -ENOMEM;
	port->name = *name;
	err = name->port ? port_claim(table, port, name->port) : port_claim_any(table, port);
	if (err)
		return err;
	rdsib_budget_add_ports(1);
	/* Pairs with rdsib_port_bound(). */
	smp_store_release(&port->bound, true);
	return 0;
}

/* Call under RCU. */
struct rdsib_port *rdsib_port_find(struct rhashtable *table, const struct rdsib_endpoint *name)
{
	return rhashtable_lookup(table, name, table_params);
}

/*
 * An accepted message cannot be dropped. With softirqs off the cgroup is charged
 * even past its limit. The charge is kept out of sk_forward_alloc, which on some
 * kernels belongs to SO_RESERVE_MEM.
 */
static long sock_change_charge(struct sock *sk, int kind, long change)
{
	if (change > 0 && !__sk_mem_schedule(sk, change, kind))
		return 0;
	sk_mem_charge(sk, change);
	if (change < 0)
		__sk_mem_reclaim(sk, -change);
	return change;
}

/* While a socket call owns the socket, the change is left for the next message or the close. */
void rdsib_port_set_charge(struct rdsib_port *port, int kind, long memory)
{
	struct sock *sk = port->sk;
	long change;

	spin_lock_bh(&sk->sk_lock.slock);
	change = clamp_t(long, PAGE_ALIGN(memory) - port->charged[kind], -SZ_1G, SZ_1G);
	if (!sock_owned_by_user(sk))
		WRITE_ONCE(port->charged[kind],
			   port->charged[kind] + sock_change_charge(sk, kind, change));
	spin_unlock_bh(&sk->sk_lock.slock);
}

static void port_account(struct rdsib_port *port, s64 payload, s64 memory)
{
	WRITE_ONCE(port->payload, port->payload + payload);
	WRITE_ONCE(port->memory, port->memory + memory);
	rdsib_queue_add(RDSIB_UNREAD, &port->payer, memory);
	rdsib_port_follow_charge(port, SK_MEM_RECV, port->memory);
}

/* Returns whether the port holds more than one @parts-th of what it may. */
static bool over_buffer(const struct rdsib_port *port, u32 parts)
{
	u32 rcvbuf = rdsib_rcvbuf(port->sk);

	return port->payload * parts > rcvbuf || port->memory * parts > rdsib_memory_limit(rcvbuf);
}

static bool over_quota(const struct rdsib_port *port, u32 parts)
{
	return rdsib_budget_high() && port->memory * parts > rdsib_budget_quota();
}

static void batch_stamp(struct rdsib_batch *batch)
{
	ktime_t now = ktime_get_real();
	struct rdsib_msg *msg;

	list_for_each_entry(msg, &batch->messages, node)
		msg->rx.queued_at = now;
}

/* Take the batch's messages, full or not. Returns false if the port has closed. */
bool rdsib_port_enqueue(struct rdsib_port *port, struct rdsib_batch *batch)
{
	struct sock *sk = port->sk;
	bool open;

	if (sock_flag(sk, SOCK_RCVTSTAMP) || READ_ONCE(port->wants_times))
		batch_stamp(batch);

	spin_lock_bh(&port->lock);
	open = !port->closed;
	if (open) {
		list_splice_tail_init(&batch->messages, &port->queue);
		port->count += batch->count;
		port_account(port, batch->payload, batch->memory);
		WRITE_ONCE(port->full, port->full || over_buffer(port, 1));
		WRITE_ONCE(port->squeezed, port->squeezed || over_quota(port, 1));
	}
	spin_unlock_bh(&port->lock);

	if (open)
		rdsib_sock_wake_reader(sk);
	return open;
}

/* Add @watcher if the port is still stalled, and say so. */
bool rdsib_port_watch(struct rdsib_port *port, struct rdsib_watcher *watcher)
{
	bool stalled;

	spin_lock_bh(&port->lock);
	stalled = rdsib_port_stalled(port);
	if (stalled) {
		list_add_tail(&watcher->node, &port->watchers);
		WRITE_ONCE(watcher->port, port);
	}
	spin_unlock_bh(&port->lock);
	return stalled;
}

/* Returns false if the stall has ended, and somebody is about to tell @watcher. Call under RCU. */
bool rdsib_port_unwatch(struct rdsib_watcher *watcher)
{
	struct rdsib_port *port = READ_ONCE(watcher->port);
	bool watching;

	if (!port)
		return false;
	spin_lock_bh(&port->lock);
	watching = watcher->port;
	if (watching)
		list_del(&watcher->node);
	spin_unlock_bh(&port->lock);
	return watching;
}

/* A stall ends at half of what began it, so that one read does not bring the next. */
static void port_review_stall(struct rdsib_port *port, struct list_head *watchers)
{
	struct rdsib_watcher *watcher;

	if (!rdsib_port_stalled(port))
		return;
	WRITE_ONCE(port->full, port->full && over_buffer(port, 2));
	WRITE_ONCE(port->squeezed, port->squeezed && over_quota(port, 2));
	if (rdsib_port_stalled(port))
		return;
	list_for_each_entry(watcher, &port->watchers, node)
		WRITE_ONCE(watcher->port, NULL);
	list_splice_tail_init(&port->watchers, watchers);
}

/* If the stall is over, move its watchers to @watchers for the caller to tell. */
void rdsib_port_review(struct rdsib_port *port, struct list_head *watchers)
{
	spin_lock_bh(&port->lock);
	port_review_stall(port, watchers);
	spin_unlock_bh(&port->lock);
}

/* Returns the oldest message. It stays valid while the caller keeps other readers out. */
struct rdsib_msg *rdsib_port_peek(struct rdsib_port *port)
{
	struct rdsib_msg *msg;

	spin_lock_bh(&port->lock);
	msg = list_first_entry_or_null(&port->queue, struct rdsib_msg, node);
	spin_unlock_bh(&port->lock);
	return msg;
}

void rdsib_port_consume(struct rdsib_port *port, struct rdsib_msg *msg, struct list_head *watchers)
{
	spin_lock_bh(&port->lock);
	rdsib_msg_unlink(msg, &port->queue, &port->bookmark);
	port->count--;
	port_account(port, -(s64)msg->len, -(s64)msg->memory);
	port_review_stall(port, watchers);
	spin_unlock_bh(&port->lock);
	rdsib_msg_free(msg);
}

/* Returns false if the queue is full, or memory is short. */
static bool queue_event(struct rdsib_port *port, const struct rdsib_event *event)
{
	static const u8 errors[] = {
		[RDSIB_EVENT_PEER_DOWN] = EHOSTUNREACH,
		[RDSIB_EVENT_PEER_UP] = ENOMSG,
		[RDSIB_EVENT_PEER_RESTARTED] = ECONNRESET,
		[RDSIB_EVENT_NO_PORT] = ECONNREFUSED,
		[RDSIB_EVENT_EVICTED] = ECONNABORTED,
		[RDSIB_EVENT_PORT_UP] = ENOMSG,
		[RDSIB_EVENT_PORT_DOWN] = ENOTCONN,
		[RDSIB_EVENT_OVERFLOW] = ENOBUFS,
		[RDSIB_EVENT_TOO_LONG] = EMSGSIZE,
	};
	struct sk_buff *skb = alloc_skb(sizeof(*event), GFP_ATOMIC | __GFP_NOWARN);

	if (!skb)
		return false;
	skb_put_data(skb, event, sizeof(*event));
	SKB_EXT_ERR(skb)->ee = (struct sock_extended_err) {
		.ee_errno = errors[event->type],
		.ee_origin = SO_EE_ORIGIN_LOCAL,
	};
	if (!sock_queue_err_skb(port->sk, skb))
		return true;
	kfree_skb(skb);
	return false;
}

/*
 * Queue @event on the socket's error queue, if it asked. Returns false if it was lost. After
 * one loss all are lost until the program has been told, so that it knows where the gap is.
 */
bool rdsib_port_report(struct rdsib_port *port, const struct rdsib_event *event)
{
	bool queued;

	if (!READ_ONCE(port->wants_events))
		return true;
	spin_lock_bh(&port->lock);
	queued = !port->events_lost && queue_event(port, event);
	if (!queued && port->events_lost < U32_MAX)
		WRITE_ONCE(port->events_lost, port->events_lost + 1);
	spin_unlock_bh(&port->lock);
	if (!queued)
		port->sk->sk_error_report(port->sk);
	return queued;
}

/* Once the program has read all that came before a gap, queue the event that tells of it. */
int rdsib_port_tell_overflow(struct rdsib_port *port)
{
	struct rdsib_event event = { RDSIB_EVENT_OVERFLOW };
	int err = 0;

	spin_lock_bh(&port->lock);
	event.count = port->events_lost;
	if (event.count && skb_queue_empty_lockless(&port->sk->sk_error_queue)) {
		if (queue_event(port, &event))
			WRITE_ONCE(port->events_lost, 0);
		else
			err = -ENOMEM;
	}
	spin_unlock_bh(&port->lock);
	return err;
}

/* The port takes nothing more, but no other socket can have it until it is unbound. */
void rdsib_port_close(struct rdsib_port *port, struct list_head *unread, struct list_head *watchers)
{
	spin_lock_bh(&port->lock);
	WRITE_ONCE(port->closed, true);
	port->bookmark = NULL;
	list_splice_init(&port->queue, unread);
	port_account(port, -port->payload, -port->memory);
	port_review_stall(port, watchers);
	spin_unlock_bh(&port->lock);
}

/* Free the closed port, and what it left @unread. Returns how many those were. */
u32 rdsib_port_unbind(struct rhashtable *table, struct rdsib_port *port, struct list_head *unread)
{
	struct rdsib_msg *msg, *next;

	rhashtable_remove_fast(table, &port->hash_node, table_params);
	rdsib_budget_add_ports(-1);
	list_for_each_entry_safe(msg, next, unread, node) {
		rdsib_msg_free(msg);
		cond_resched();
	}
	return port->count;
}
