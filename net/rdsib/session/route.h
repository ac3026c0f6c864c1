/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A route is one socket's account with one session. When the socket closes with
 * messages queued, the route stays with the session as an orphan.
 */
#ifndef _RDSIB_ROUTE_H
#define _RDSIB_ROUTE_H

#include "session/session.h"

struct rdsib_load {
	long payload;
	long memory;
};

/* The stalled ports that have refused a route. Its size does not grow with their number. */
struct rdsib_refusal {
	struct rdsib_flow *last;	/* to the latest port, until that has drained */
	u64 earlier;			/* bit (port % 64) for each of the others */
	struct list_head node;		/* while there are such */
	bool tell;			/* a send got ENOBUFS; otherwise they only block */
};

struct rdsib_route {
	struct rb_node node;			/* in the sender's tree */
	struct in6_addr peer;
	u32 scope;
	struct rdsib_session __rcu *session;	/* NULL once that has died */
	struct rcu_head rcu;

	/* Under the session's lock. The sender also reads the loads without it. */
	struct list_head session_node;		/* unless it is an orphan */
	struct rdsib_sender *sender;		/* NULL in an orphan */
	struct rdsib_payer orphan_payer;
	u64 expires_at;
	struct list_head flows;			/* those with its messages or its refusal */
	struct list_head operations;		/* whose messages still wait for them */
	u32 messages;
	struct rdsib_load held;			/* by those messages */
	struct rdsib_load parked;		/* the part that waits for stalled ports */
	struct rdsib_load unasked;		/* framed since an ack was last asked for */
	struct rdsib_refusal refusal;
	u64 last_bufid;
	bool waiting;				/* for room */
	bool past_orphan_limit;

	/* What the socket has been told, or is yet to be. */
	u64 peer_node;				/* this one outlasts the session */
	u32 restarts;
	u32 in_doubt, evicted;			/* messages */
	bool told_down;
};

/* Messages of one route that are done with. Settling them together saves wake-ups. */
struct rdsib_refund {
	struct rdsib_route *route;
	struct rdsib_load load;
	u32 messages;
};

/* All need the session's lock. */
void rdsib_route_charge(struct rdsib_session *session, struct rdsib_route *route,
			struct rdsib_msg *msg);
bool rdsib_route_framed(struct rdsib_route *route, const struct rdsib_msg *msg);
void rdsib_refund_add(struct rdsib_session *session, struct rdsib_refund *refund,
		      const struct rdsib_msg *msg);
void rdsib_refund_settle(struct rdsib_session *session, struct rdsib_refund *refund);
void rdsib_route_attach(struct rdsib_session *session, struct rdsib_route *route);
bool rdsib_route_abandon(struct rdsib_session *session, struct rdsib_route *route);
bool rdsib_routes_cut_loose(struct rdsib_session *session, int *budget);

static inline void rdsib_load_add(struct rdsib_load *load, long payload, long memory)
{
	WRITE_ONCE(load->payload, load->payload + payload);
	WRITE_ONCE(load->memory, load->memory + memory);
}

/* Whether a buffer of @size payload bytes is full with this much. */
static inline bool rdsib_load_fills(long payload, long memory, u64 size)
{
	return payload >= (s64)size || memory >= (s64)rdsib_memory_limit(size);
}

static inline bool rdsib_route_full(const struct rdsib_route *route, u32 sndbuf)
{
	return rdsib_load_fills(READ_ONCE(route->held.payload) - READ_ONCE(route->parked.payload),
				READ_ONCE(route->held.memory) - READ_ONCE(route->parked.memory),
				sndbuf);
}

#endif
