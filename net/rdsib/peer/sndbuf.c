// SPDX-License-Identifier: GPL-2.0
/* The room in a socket's send buffer, and the wake-ups of those who wait for it. */

#include "peer/private.h"

/* The send buffer counts for each host, and this many times over all of them. */
#define SNDBUF_HOSTS	16
/* An ack is asked for in each half of a host's room, and the other half keeps the lane busy. */
#define SNDBUF_WINDOWS	4

void rdsib_sndbuf_init(struct rdsib_sndbuf *sndbuf, struct rdsib_port *port,
		       struct rdsib_status_queue *statuses)
{
	sndbuf->port = port;
	sndbuf->statuses = statuses;
	INIT_LIST_HEAD(&sndbuf->share_waiter.node);
	sndbuf->share_waiter.sk = port->sk;
}

void rdsib_sndbuf_add(struct rdsib_sndbuf *sndbuf, long payload, long memory)
{
	atomic_long_add(payload, &sndbuf->payload);
	rdsib_port_follow_charge(sndbuf->port, SK_MEM_SEND,
				 atomic_long_add_return(memory, &sndbuf->memory));
	rdsib_queue_add(RDSIB_UNSENT, &sndbuf->port->payer, memory);
}

/* Returns whether it holds @times its size, over all hosts. */
static bool sndbuf_holds(const struct rdsib_sndbuf *sndbuf, u32 times)
{
	return rdsib_load_fills(atomic_long_read(&sndbuf->payload) / times,
				atomic_long_read(&sndbuf->memory) / times,
				rdsib_sndbuf_size(sndbuf));
}

/*
 * Returns how much one host may hold. Unless the program has chosen a size, that follows the
 * window. It stops at half of the total, so that a few dead hosts cannot block all the others.
 */
u32 rdsib_sndbuf_room(const struct rdsib_sndbuf *sndbuf, const struct rdsib_assoc *assoc)
{
	u32 size = rdsib_sndbuf_size(sndbuf);

	/* This bit field has no READ_ONCE(), and either value will do. */
	if (data_race(sndbuf->port->sk->sk_userlocks) & SOCK_SNDBUF_LOCK ||
	    sndbuf_holds(sndbuf, SNDBUF_HOSTS / 2))
		return size;
	return max(size, SNDBUF_WINDOWS * READ_ONCE(assoc->window));
}

/* Returns whether it is full over all hosts, or for that of @assoc, which may be NULL. */
bool rdsib_sndbuf_full(const struct rdsib_sndbuf *sndbuf, const struct rdsib_assoc *assoc)
{
	const struct rdsib_load *parked = assoc ? &assoc->flows.parked : NULL;

	if (sndbuf_holds(sndbuf, SNDBUF_HOSTS))
		return true;
	return assoc &&
	       rdsib_load_fills(READ_ONCE(assoc->held.payload) - READ_ONCE(parked->payload),
				READ_ONCE(assoc->held.memory) - READ_ONCE(parked->memory),
				rdsib_sndbuf_room(sndbuf, assoc));
}

/* Returns whether the user, namespace or cgroup has spent its share. If so, it will be woken. */
bool rdsib_sndbuf_await_share(struct rdsib_sndbuf *sndbuf)
{
	struct rdsib_account *account = rdsib_share_full(&sndbuf->port->payer);

	if (likely(!account))
		return false;
	sk_set_bit(SOCKWQ_ASYNC_NOSPACE, sndbuf->port->sk);
	rdsib_share_wait(account, &sndbuf->share_waiter);
	rdsib_pressure_watch();
	return true;
}

/* Ask to be woken by the next refund. The caller then looks at the loads once more. */
void rdsib_sndbuf_want_room(struct rdsib_sndbuf *sndbuf)
{
	sk_set_bit(SOCKWQ_ASYNC_NOSPACE, sndbuf->port->sk);
	/* Pairs with the xchg() in rdsib_sndbuf_room_made(). */
	smp_store_mb(sndbuf->wants_room, 1);
}

void rdsib_sndbuf_room_made(struct rdsib_sndbuf *sndbuf)
{
	struct sock *sk = sndbuf->port->sk;

	if (xchg(&sndbuf->wants_room, 0))
		sk->sk_write_space(sk);
}

/* Wake blocked senders, and have the socket tell of @ports, one bit (port % 64) each. */
void rdsib_sndbuf_unstalled(struct rdsib_sndbuf *sndbuf, u64 ports)
{
	struct sock *sk = sndbuf->port->sk;

	if (ports) {
		atomic64_or(ports, &sndbuf->unstalled);
		sk_wake_async(sk, SOCK_WAKE_IO, POLL_IN);
	}
	sk->sk_state_change(sk);
}
