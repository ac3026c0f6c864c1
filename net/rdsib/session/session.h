/* SPDX-License-Identifier: GPL-2.0 */
/* A session: all that this node knows of one peer, at one type of service. */
#ifndef _RDSIB_SESSION_H
#define _RDSIB_SESSION_H

#include <linux/rdsib_netlink.h>
#include <linux/timer.h>
#include <linux/workqueue.h>

#include "object/port.h"
#include "proto/proto.h"
#include "rdma/link.h"
#include "session/netns.h"

#define RDSIB_NEVER		U64_MAX
#define RDSIB_ALL_PORTS		(-1)
#define RDSIB_PACKET_SIZES	(ilog2(RDSIB_MAX_PACKET_SIZE / RDSIB_MIN_PACKET_SIZE) + 1)
/* The most messages, flows or routes that a walk visits in one hold of a lock. */
#define RDSIB_WALK_BUDGET	256
/* The most steps of remote operations that one run of the worker takes in hand. */
#define RDSIB_STEP_BUDGET	32

#define RDSIB_LINE_QUEUES	6

/* Flows that wait for one kind of grant. See line.c. */
struct rdsib_line {
	struct list_head queues[RDSIB_LINE_QUEUES];
	u32 count;
	u32 turn;
};

/* Keys of flows, from @from until before @end. All zero is the empty range. */
struct rdsib_key_range {
	u64 from, end;
};

struct rdsib_outbox {
	struct rdsib_pool *pool;
	struct rdsib_pool *page_pool;	/* for frames, when @pool's buffers cannot be had */
	struct list_head routes;	/* of open sockets */
	struct list_head untold;	/* likewise, but they may have an event due */
	struct rb_root flows;
	struct rdsib_flow *spare_flow;
	struct list_head ready;		/* flows, in the order of their turns */
	struct list_head begun;		/* flows with a message that is open at the peer */
	struct rdsib_line lines[2];	/* by rdsib_grant_needed() */
	u64 ready_bytes;
	u64 unsent_bytes;
	u32 messages;			/* of sockets, queued or unacked */
	u32 replies;			/* the kernel's own, queued */
	struct list_head frames;	/* built and not acked, oldest first */
	struct list_head unacked;	/* messages that end in those */
	struct rdsib_msg *bookmark;	/* see rdsib_msg_unlink() */
	u64 ack_needed;			/* a sender waits for this buffer id */
	bool flush;			/* and for all that is queued */
	bool release_due;		/* a grant has gone unused */

	/* These are review.c's. The masks have the bit (port % 64). */
	struct rdsib_key_range review, next_review;
	struct list_head refused, waking;	/* routes with earlier refusals */
	u64 unstalled_ports, waking_ports;

	u64 orphans_due_at;		/* no orphan expires sooner */
	struct rdsib_key_range expiry;	/* flows that are yet to be searched for them */
};

/* See sweep.h. */
struct rdsib_sweep {
	bool following;			/* the session stalls ports for spent shares */
	bool running;
	bool just_ended;
	u32 epoch;			/* of the shares, when it began */
	unsigned long next_socket;
	u32 next_port;
};

struct rdsib_inbox {
	struct rdsib_pool *pools[RDSIB_PACKET_SIZES];
	u64 ring_bytes;			/* taken from the ring reserve */
	u32 recent_frames;		/* since the last tidying */
	struct rb_root assemblies;
	u32 granted_bytes;		/* taken from the reassembly reserve */
	u64 grant_used_at;
	bool grant_deferred;
	u64 deferred_at;
	struct list_head waiter_node;	/* grant.c's, while @grant_deferred */
	struct rb_root stalls;		/* a note for each full port in proto.news */
	bool squeezed;			/* some of them are past their quota */
	struct rdsib_sweep sweep;	/* the others there are stalled by a share */
	u64 all_horizon;
};

struct rdsib_remote {
	struct list_head waiting;	/* our operations, until they begin */
	struct list_head begun;
	struct rdsib_op *current_op;	/* the one that is being cut into steps */
	struct list_head steps;
	u32 next_id;
	struct list_head jobs;		/* the peer's requests */
	u64 answered_at, served_at;	/* the last progress of steps, and of jobs */
};

struct rdsib_dialer {
	struct rdsib_link *link;
	bool active;			/* set before @link is */
	bool denied;			/* the attempt gets no link, because of the allow list */
	bool dormant;			/* connect only for what is owed */
	bool call_back;			/* the peer needs us to connect */
	bool in_line;			/* counted among those that reconnect_rate paces */
	u32 failures;			/* rounds of all paths, in a row */
	u64 begun_at, next_at;
};

struct rdsib_paths {
	struct in6_addr *others;	/* the peer's other addresses */
	u8 count;
	u8 next;			/* to try: 0 for the first path, else others[next - 1] */
	bool untold;			/* this link has yet to carry our own */
	bool on_second;			/* where the last link ran */
};

/*
 * @lock guards all that follows it, and the routes, flows and frames that hang
 * there. It disables softirqs. A port's lock, a pool's, and the locks of the
 * eviction and pressure lists nest inside it; two sessions' locks never nest.
 *
 * Only the worker changes @link, @dialer.link, @local and @state, and takes @offered.
 * Whoever else wants a change fails the link or sets a flag, and kicks the worker.
 *
 * References are held by the table until the worker has buried the session, and
 * by each link, stall note and queued run of the worker. Routes hold none: the
 * session cuts them loose as it dies, and RCU frees it.
 */
struct rdsib_session {
	struct rhash_head hash_node;
	struct rdsib_session_key key;
	struct rdsib_net *ns;
	u32 id;
	refcount_t refs;
	struct rcu_head rcu;
	struct work_struct work;
	struct timer_list timer;
	struct list_head evictable_node, opener_node;	/* table.c's */
	struct list_head pressed_node;			/* pressure.c's */

	spinlock_t lock;		/* see above */
	struct rdsib_account *opener;	/* the user whose limit it counts against, or NULL */
	bool local;			/* both addresses are ours */
	bool moving;			/* @local may be out of date, so nothing is sent */
	bool dead;			/* out of the table; see rdsib_session_empty() */
	bool peer_down;
	u32 restarts;			/* of the peer, that sockets are told of */
	bool starved;			/* an atomic allocation failed */
	bool silence_logged;
	bool close_ordered;		/* by the administrator; it lasts until it is done */
	bool said_goodbye;		/* the peer may have forgotten us since */
	enum rdsib_session_state state;
	struct rdsib_link *link;
	struct rdsib_link *offered;	/* an incoming link, for the worker to take */
	ktime_t linked_at;
	struct rdsib_proto proto;
	struct rdsib_outbox outbox;
	struct rdsib_inbox inbox;
	struct rdsib_remote remote;
	struct rdsib_dialer dialer;
	struct rdsib_paths paths;

	/* In milliseconds, by rdsib_now(). */
	u64 timer_at, work_at, tidy_at;
	u64 used_at, heard_at, failed_at;
	enum rdsib_failure failure;
	struct rdsib_tally tally;
};

struct rdsib_notice {
	enum rdsib_notice_kind kind;
	enum rdsib_failure failure;
	int port;			/* or RDSIB_ALL_PORTS */
};

/* Called under the session's lock. */
typedef void rdsib_observer_t(const struct rdsib_session *session,
			      const struct rdsib_notice *notice);

int rdsib_sessions_init(u16 port, rdsib_observer_t *observer);
void rdsib_sessions_exit(void);

void rdsib_session_put(struct rdsib_session *session);
void rdsib_session_kick(struct rdsib_session *session);
void rdsib_session_notify(struct rdsib_session *session, struct rdsib_notice notice);
void rdsib_session_dropped(struct rdsib_session *session, enum rdsib_counter reason, u32 messages);

static inline u64 rdsib_now(void)
{
	return jiffies64_to_msecs(get_jiffies_64());
}

static inline struct rdsib_session *rdsib_session_get(struct rdsib_session *session)
{
	refcount_inc(&session->refs);
	return session;
}

/* Count one piece of work. Once the budget is spent, the worker's next run goes on with it. */
static inline bool rdsib_session_spend(struct rdsib_session *session, int *budget)
{
	if (--*budget >= 0)
		return true;
	rdsib_session_kick(session);
	return false;
}

/* The peer's address, as regions name it. */
static inline struct rdsib_endpoint rdsib_session_peer(const struct rdsib_session *session)
{
	const struct rdsib_addr_pair *addr = &session->key.addr;

	return (struct rdsib_endpoint) { addr->peer, rdsib_addr_scope(&addr->peer, addr->scope) };
}

/* Whether there is a link to post on. */
static inline bool rdsib_session_linked(const struct rdsib_session *session)
{
	return session->link && !rdsib_link_failure(session->link);
}

/* Whether forgetting the session would lose a message or strand a sender. */
static inline bool rdsib_session_owes(const struct rdsib_session *session)
{
	return session->outbox.messages || session->inbox.granted_bytes ||
	       rdsib_stall_view_any(&session->proto.stalled);
}

/* Whether the allow list admits both the session's peer and its address on @path. */
static inline bool rdsib_session_allows(const struct rdsib_session *session,
					const struct rdsib_addr_pair *path)
{
	return rdsib_allowed(&session->ns->allow, &session->key.addr.peer) &&
	       rdsib_allowed(&session->ns->allow, &path->peer);
}

/* The lower address wins when both ends connect at once. */
static inline bool rdsib_session_leads(const struct rdsib_session *session)
{
	return ipv6_addr_cmp(&session->key.addr.local, &session->key.addr.peer) < 0;
}

#endif
