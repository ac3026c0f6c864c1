/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A peer is the half of a session that sockets see: queues, stalls, delivery and events.
 * A channel carries its messages. Times are in milliseconds, by rdsib_now(). Only a struct's
 * "writer" changes it, apart from its list nodes and atomic counters.
 */
#ifndef _RDSIB_PEER_H
#define _RDSIB_PEER_H

#include <linux/rdsib_netlink.h>
#include <linux/timer.h>

#include "object/port.h"
#include "object/tree.h"
#include "peer/net.h"
#include "proto/stall.h"

#define RDSIB_NEVER		U64_MAX
#define RDSIB_ALL_PORTS		(-1)
/* A walk visits at most this many messages, flows or sockets in one hold of a lock. */
#define RDSIB_WALK_BUDGET	256
/* Memory that has gone unused is given back this often. */
#define RDSIB_TIDY_MS		1000
/* The worker tries again for memory, or for a credit, after 4 ms. */
#define rdsib_timer_retry(peer)	rdsib_timer_work_at(peer, rdsib_now() + 4)
#define RDSIB_WAITQ_CLASSES	6

/* Keys of flows, from @from until before @end. All zero is the empty range. */
struct rdsib_key_range {
	u64 from, end;
};

/* Writer: peer/timer.c. */
struct rdsib_timer {
	struct timer_list list;
	u64 fires_at, work_at, tidy_at;
	u64 used_at;			/* when the session last carried a message */
};

/*
 * Writer: peer/flow.c. These flows wait until the far end has room for a long message. Each
 * power of two of the length has a class, and the classes take turns. So a message waits for
 * those of about its own length, and for only one of each other class.
 */
struct rdsib_waitq {
	struct list_head classes[RDSIB_WAITQ_CLASSES];
	u32 count;
	u32 turn;			/* the class that is served next */
};

/* Writer: peer/flow.c. */
struct rdsib_flows {
	struct rb_root tree;
	struct rdsib_flow *spare;
	struct list_head ready;		/* in the order of their turns */
	struct list_head held;		/* lost their turns to a full window of receipts */
	struct list_head begun;		/* the far end holds the start of a message of each */
	struct rdsib_waitq waiting[2];	/* indexed by rdsib_grant_needed() */
	struct rdsib_msg *bookmark;	/* belongs to a listing; see rdsib_msg_unlink() */
	u64 ready_bytes;
	u64 unsent_bytes;
	u32 replies;			/* queued messages of the kernel's own */
	u64 group_messages;		/* ever queued; see order.c */
};

/* Writer: peer/outbox.c. */
struct rdsib_outbox {
	struct list_head unacked[2];	/* taken whole by the channel; see rdsib_awaits_receipt() */
	struct rdsib_msg *bookmark;	/* belongs to a listing */
	u32 messages;			/* of sockets, queued or unacked */
};

/* Writer: peer/tx_stall.c. The masks have the bit (port % 64). */
struct rdsib_tx_stalls {
	struct rdsib_key_range pass, next_pass;	/* flows that may lag behind the stalls */
	struct list_head refused, waking;	/* associations with earlier refusals */
	u64 unstalled_ports, waking_ports;
};

/* Writer: peer/pressure.c. */
struct rdsib_pressure {
	struct list_head node;		/* while the session waits for usage to fall */
	bool squeezed;			/* a stalled port is past its quota */
	bool following;			/* the session stalls the ports of spent shares */
	bool sweeping;
	u32 epoch;			/* of the shares, when the sweep began */
	u64 horizon;			/* when all ports stalled */
};

/* Writer: peer/sweep.c. */
struct rdsib_sweep {
	unsigned long next_socket;
	u32 next_port;
	bool just_ended;
};

/* Writer: peer/orphan.c. */
struct rdsib_orphans {
	u64 due_at;			/* no orphan expires sooner */
	struct rdsib_key_range search;	/* flows that are yet to be searched for expired ones */
};

/* Writer: peer/discard.c. It searches the flows to groups for messages that nobody will get. */
struct rdsib_weeding {
	struct rdsib_key_range search;
	atomic_t asked;			/* for another search, after any that is under way */
};

enum rdsib_notes_state {
	RDSIB_NOTES_UNKNOWN,		/* no link of this stream has been up */
	RDSIB_NOTES_SUPPORTED,
	RDSIB_NOTES_UNSUPPORTED,
};

/* Writer: peer/notes.c. Notes tell of watched ports and of members, for the folder presence/. */
struct rdsib_notes {
	struct list_head in, out;
	u32 queued, sent, acked;	/* of ours; these six wrap */
	u32 received, taken, told;	/* of the far end's */
	u32 stream;			/* changes when either end forgets the other */
	u32 outages;			/* how often @down has been set */
	enum rdsib_notes_state state;
	bool down;
	bool attended;			/* somebody wants to hear of every change */
	u64 needed_until;		/* the session must be kept up; or 0 */
	struct list_head node;		/* while a change waits to be dealt with */
};

/* Writer: peer/event.c. */
struct rdsib_events {
	struct list_head told, untold;	/* the associations of open sockets */
	u64 node_id;			/* the far end's, or 0 if it is not known */
	bool down;
};

/*
 * Writer: peer/life.c. It also initialises the parts that have writers of their own.
 *
 * @lock guards all that follows it, the channel, the remote operations, and the
 * associations, flows and frames that hang there. It disables softirqs. The locks of ports,
 * pools and node-wide lists nest inside it, and the locks of two peers never nest. A sender
 * peeks at @ops and @stalls without it.
 *
 * The table holds a reference until the worker has emptied the dead session. So does each
 * link, stall note and queued run of the worker. Associations hold none: the peer
 * detaches them as it dies, and RCU frees it.
 */
struct rdsib_peer {
	struct rdsib_session_key key;
	struct rdsib_net *ns;
	struct rdsib_channel *channel;	/* this folder cannot see into these two */
	struct rdsib_remote *remote;
	refcount_t refs;
	struct work_struct work;

	spinlock_t lock;		/* see above */
	const struct rdsib_channel_ops *ops;
	struct rdsib_account *opener;	/* the user whose limit it counts against, or NULL */
	enum rdsib_session_state state;	/* as last announced; only the worker changes it */
	bool linked;
	bool moving;			/* @ops may be out of date, so nothing is sent */
	bool close_ordered;		/* by the administrator; it lasts until it is done */
	bool dead;
	struct rdsib_timer timer;
	struct rdsib_flows flows;
	struct rdsib_outbox outbox;
	struct rdsib_stalls stalls;	/* changes only through the calls of proto/ */
	struct rdsib_tx_stalls tx_stalls;
	struct rb_root stall_notes;	/* rx_stall.c has one for each full port */
	struct rdsib_pressure pressure;
	struct rdsib_sweep sweep;
	struct rdsib_orphans orphans;
	struct rdsib_weeding weeding;
	struct rdsib_events events;
	struct rdsib_notes notes;
	struct rdsib_tally tally;
};

/* A peer makes these calls of its channel, under its lock. */
struct rdsib_channel_ops {
	/* The far end is this node, so the channel sees a stall before it delivers. */
	bool local;
	u32 longest;			/* of the messages that the far end takes */
	enum rdsib_session_state (*state)(const struct rdsib_peer *peer);
	/* Send all that is due. */
	void (*transmit)(struct rdsib_peer *peer);
	/* A message was queued. The channel may wait for more to go with it. */
	void (*queued)(struct rdsib_peer *peer);
	/* Answer a ping, or a message that found no socket. */
	void (*reply)(struct rdsib_peer *peer, struct rdsib_packet *reply);
	/* The worker runs. The channel may end the session. */
	void (*work)(struct rdsib_peer *peer, u64 now);

	/* The rest may be NULL. This one looks for acks, and returns whether the link is busy. */
	bool (*poll)(struct rdsib_peer *peer);
	/* A sender waits for all that is queued, and for the ack of @seq. */
	void (*hurry)(struct rdsib_peer *peer, u64 seq);
	/* A message of @len bytes, which needs a grant, is about to be copied in. */
	void (*announce)(struct rdsib_peer *peer, u32 len);
	/* Returns whether a waiting message of @len bytes should go on waiting. */
	bool (*must_wait)(const struct rdsib_peer *peer, u32 len);
	/* A socket wants to know whether the far end is up. */
	void (*watch)(struct rdsib_peer *peer);
	/* The session has died. */
	void (*stop)(struct rdsib_peer *peer);
};

struct rdsib_notice {
	enum rdsib_notice_kind kind;
	enum rdsib_failure failure;
	int port;			/* or RDSIB_ALL_PORTS */
};

typedef void rdsib_observer_t(const struct rdsib_peer *peer, const struct rdsib_notice *notice);

/* These lead from a peer or its channel to the folders above. All but three hold the lock. */
struct rdsib_hooks {
	work_func_t work;				/* unlocked */
	void (*timeout)(struct timer_list *timer);	/* unlocked */
	void (*released)(struct rdsib_peer *peer);	/* unlocked */
	void (*ended)(struct rdsib_peer *peer);
	void (*shared)(struct rdsib_peer *peer, struct rdsib_account *user);
	rdsib_observer_t *notice;
	void (*noted)(struct rdsib_peer *peer);		/* its notes have changed */
	void (*op_dropped)(struct rdsib_peer *peer, struct rdsib_op *op, bool cancelled);
};

extern struct rdsib_hooks rdsib_hooks;
extern struct workqueue_struct *rdsib_peer_wq;

void rdsib_peer_put(struct rdsib_peer *peer);
void rdsib_peer_kick(struct rdsib_peer *peer);
void rdsib_peer_count_drops(struct rdsib_peer *peer, enum rdsib_counter reason, u32 messages);

void rdsib_timer_arm(struct rdsib_peer *peer, u64 at);
void rdsib_timer_work_at(struct rdsib_peer *peer, u64 at);
void rdsib_timer_tidy_soon(struct rdsib_peer *peer, u64 now);
void rdsib_timer_used(struct rdsib_peer *peer, u64 now);
u64 rdsib_timer_idle_at(const struct rdsib_peer *peer);
bool rdsib_timer_fired(struct rdsib_peer *peer, u64 now);

static inline u64 rdsib_now(void)
{
	return jiffies64_to_msecs(get_jiffies_64());
}

static inline struct rdsib_peer *rdsib_peer_get(struct rdsib_peer *peer)
{
	refcount_inc(&peer->refs);
	return peer;
}

/* Count one step of a walk. Once the budget is spent, the worker's next run goes on with it. */
static inline bool rdsib_peer_spend(struct rdsib_peer *peer, int *budget)
{
	if (--*budget >= 0)
		return true;
	rdsib_peer_kick(peer);
	return false;
}

/* @ip is one of the session's two addresses. */
static inline struct rdsib_endpoint rdsib_peer_endpoint(const struct rdsib_peer *peer,
							const struct in6_addr *ip, u16 port)
{
	return (struct rdsib_endpoint) { *ip, rdsib_addr_scope(ip, peer->key.addr.scope), port };
}

/* Returns where the peer delivers. A local channel delivers what the peer itself sends. */
static inline struct rdsib_endpoint rdsib_peer_own_end(const struct rdsib_peer *peer, u16 port)
{
	const struct rdsib_addr_pair *addr = &peer->key.addr;

	return rdsib_peer_endpoint(peer, peer->ops->local ? &addr->peer : &addr->local, port);
}

/* Returns the state that the facts add up to. The worker soon announces it. */
static inline enum rdsib_session_state rdsib_peer_state(const struct rdsib_peer *peer)
{
	return peer->dead ? RDSIB_SESSION_STATE_CLOSED : peer->ops->state(peer);
}

/* Without a link, the far end may have changed its module, and only a send would find that out. */
static inline u32 rdsib_peer_longest(const struct rdsib_peer *peer)
{
	return READ_ONCE(peer->linked) ? READ_ONCE(peer->ops)->longest : RDSIB_MAX_MESSAGE;
}

/* Returns whether forgetting the peer would lose a message, or strand a sender or a watcher. */
static inline bool rdsib_peer_owes(const struct rdsib_peer *peer)
{
	return peer->outbox.messages || rdsib_stall_view_any(&peer->stalls.view) ||
	       (peer->notes.needed_until && rdsib_now() < peer->notes.needed_until);
}

#endif
