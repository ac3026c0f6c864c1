/* SPDX-License-Identifier: GPL-2.0 */
/* What sockets, remote operations and the session's worker ask of a peer. */
#ifndef _RDSIB_PEER_SOCKET_H
#define _RDSIB_PEER_SOCKET_H

#include "peer/channel.h"

/* Writer: peer/sndbuf.c. Peers reach it under their own locks, until the socket closes. */
struct rdsib_sndbuf {
	struct rdsib_port *port;
	struct rdsib_status_queue *statuses;	/* gets its receipts */
	struct rdsib_share_waiter share_waiter;
	atomic_t stale_assocs;		/* whose sessions have died */
	atomic_long_t payload, memory;	/* not yet acked */
	int wants_room;
	atomic64_t unstalled;		/* bit (port % 64), for ports that refused the socket */
};

/* Writer: peer/flow.c. */
struct rdsib_assoc_flows {
	struct list_head list;		/* those with the association's messages or its refusal */
	struct rdsib_load parked;	/* what waits in them for stalled ports */
};

/* Writer: peer/tx_stall.c. Its size does not grow with the number of ports that refused. */
struct rdsib_refusal {
	struct rdsib_flow *last;	/* to the latest port, until that has drained */
	u64 earlier;			/* bit (port % 64) for each of the others */
	struct list_head node;		/* while there are such */
	bool tell;			/* a send got ENOBUFS; otherwise they only block */
};

/* Writer: peer/event.c. This is what the socket has been told, or is yet to be. */
struct rdsib_told {
	struct list_head node;
	u64 node_id;			/* this one outlasts the session */
	u32 restarts;
	u32 in_doubt, evicted;		/* messages */
	bool down;
};

/*
 * Writer: peer/assoc.c. An association is what one socket has outstanding with one peer.
 * When the socket closes with messages queued, it stays with the peer as an orphan.
 */
struct rdsib_assoc {
	struct rb_node node;		/* in the sender's tree */
	struct rdsib_endpoint to;	/* the host; its port means nothing */
	struct rdsib_peer __rcu *peer;	/* NULL once that has died */
	struct rcu_head rcu;

	/* The peer's lock guards the rest. The sender also reads the loads without it. */
	struct rdsib_sndbuf *sndbuf;	/* NULL in an orphan */
	struct rdsib_payer orphan_payer;
	u64 expires_at;
	u32 messages;
	struct rdsib_load held;		/* by those messages */
	struct rdsib_load unasked;	/* sent since an ack was last asked for */
	u64 last_seq;
	u32 window;			/* the channel's, when it took the last message */
	bool waiting;			/* for room */
	bool past_orphan_limit;
	struct list_head operations;	/* whose messages still wait for them */
	struct rdsib_assoc_flows flows;
	struct rdsib_refusal refusal;
	struct rdsib_told told;
};

struct rdsib_note {
	struct list_head node;
	struct rdsib_wire_note wire;
};

/* These do not need the peer's lock. */
void rdsib_peer_init(struct rdsib_peer *peer, struct rdsib_net *ns,
		     const struct rdsib_session_key *key, const struct rdsib_channel_ops *ops,
		     struct rdsib_channel *channel, struct rdsib_remote *remote);
void rdsib_peer_destroy(struct rdsib_peer *peer);
void rdsib_peer_empty(struct rdsib_peer *peer);
struct rdsib_assoc *rdsib_assoc_alloc(struct rdsib_sndbuf *sndbuf, const struct rdsib_endpoint *to);
void rdsib_sndbuf_init(struct rdsib_sndbuf *sndbuf, struct rdsib_port *port,
		       struct rdsib_status_queue *statuses);
void rdsib_sndbuf_unstalled(struct rdsib_sndbuf *sndbuf, u64 ports);
void rdsib_sndbuf_want_room(struct rdsib_sndbuf *sndbuf);
void rdsib_sndbuf_room_made(struct rdsib_sndbuf *sndbuf);
bool rdsib_sndbuf_full(const struct rdsib_sndbuf *sndbuf, const struct rdsib_assoc *assoc);
bool rdsib_sndbuf_await_share(struct rdsib_sndbuf *sndbuf);
void rdsib_rx_stalls_end(struct list_head *watchers);
void rdsib_pressure_changed(void);
void rdsib_pressure_port_changed(const struct rdsib_port *port);
void rdsib_pressure_exit(void);

/* These need it. */
void rdsib_peer_work(struct rdsib_peer *peer, struct list_head *watchers, u64 now);
bool rdsib_peer_empty_some(struct rdsib_peer *peer);
void rdsib_peer_set_opener(struct rdsib_peer *peer, struct rdsib_account *opener);
void rdsib_peer_set_moving(struct rdsib_peer *peer, bool moving);
bool rdsib_peer_forget_stalls(struct rdsib_peer *peer, int *budget);
void rdsib_peer_order_close(struct rdsib_peer *peer);
void rdsib_pressure_alarm(struct rdsib_peer *peer);
void rdsib_assoc_attach(struct rdsib_peer *peer, struct rdsib_assoc *assoc);
bool rdsib_assoc_needs_ack(const struct rdsib_assoc *assoc);
void rdsib_assoc_hurry(struct rdsib_peer *peer, struct rdsib_assoc *assoc);
bool rdsib_orphans_adopt(struct rdsib_peer *peer, struct rdsib_assoc *assoc);
void rdsib_refusal_add(struct rdsib_peer *peer, struct rdsib_assoc *assoc, u16 port, bool tell);
int rdsib_outbox_add(struct rdsib_peer *peer, struct rdsib_assoc *assoc, struct rdsib_msg *msg);
struct rdsib_flow *rdsib_flow_find(struct rdsib_peer *peer, u16 sendport, u16 recvport);
void rdsib_flow_reschedule(struct rdsib_peer *peer, struct rdsib_flow *flow);
bool rdsib_discard_assoc(struct rdsib_peer *peer, struct rdsib_assoc *assoc, int port,
			 enum rdsib_counter reason);
void rdsib_discard_message(struct rdsib_peer *peer, struct rdsib_msg *msg,
			   enum rdsib_counter reason);
void rdsib_flows_add_spare(struct rdsib_peer *peer, struct rdsib_flow *spare);
int rdsib_roster_stalled_port(const struct rdsib_peer *peer, const struct rdsib_roster *roster,
			      u16 sendport);
void rdsib_notes_report(struct rdsib_peer *peer);
void rdsib_notes_attend(struct rdsib_peer *peer, bool attended);
void rdsib_notes_need_until(struct rdsib_peer *peer, u64 until);
void rdsib_notes_send(struct rdsib_peer *peer, struct list_head *list, u32 stream);
struct rdsib_note *rdsib_notes_take(struct rdsib_peer *peer);

/* Returns whether the members are still there, and the far end still knows their cookie. */
static inline bool rdsib_roster_live(const struct rdsib_peer *peer,
				     const struct rdsib_roster *roster)
{
	return roster->count && roster->stream == peer->notes.stream;
}

/* A roster has lost members, so messages may be free to go, or be for nobody. */
static inline void rdsib_weeding_ask(struct rdsib_peer *peer)
{
	atomic_set(&peer->weeding.asked, 1);
	rdsib_peer_kick(peer);
}

/* Returns whether @port at the far end is our own port @sendport. */
static inline bool rdsib_peer_is_self(const struct rdsib_peer *peer, u16 sendport, u16 port)
{
	return port == sendport && ipv6_addr_equal(&peer->key.addr.local, &peer->key.addr.peer);
}

/* The kernel doubles what setsockopt() was given. */
static inline u32 rdsib_sndbuf_size(const struct rdsib_sndbuf *sndbuf)
{
	return READ_ONCE(sndbuf->port->sk->sk_sndbuf) / 2;
}

static inline struct rdsib_flow *rdsib_flow_of(struct rb_node *node)
{
	return rb_entry_safe(node, struct rdsib_flow, keyed.rb);
}

#endif
