/* SPDX-License-Identifier: GPL-2.0 */
/*
 * All that a channel may ask of its peer: take the next packet, report acks, deliver, and
 * tell what has become of the far end. Every call needs the peer's lock.
 */
#ifndef _RDSIB_PEER_CHANNEL_H
#define _RDSIB_PEER_CHANNEL_H

#include "object/group.h"
#include "object/status.h"
#include "peer/peer.h"

/* A place in a message. */
struct rdsib_cursor {
	const struct rdsib_piece *piece;
	u32 offset;
};

struct rdsib_load {
	long payload;
	long memory;
};

/*
 * Writer: peer/flow.c. A flow is the queue from one of our ports to one at the far end.
 * Flows take turns, and a stall or a missing grant holds up only its own flow.
 */
struct rdsib_flow {
	struct rdsib_keyed keyed;
	struct list_head queue;
	u64 unsent;			/* bytes of payload */
	u32 count;

	struct list_head turn;		/* while it is @ready, or held */
	struct list_head node;		/* in @waitq, among the begun flows, or behind another */
	struct list_head behind;	/* flows that wait for its first message; see order.c */
	struct rdsib_waitq *waitq;
	bool ready;
	bool stalled;
	bool mixed;			/* its messages may not all be for one roster */
	u32 served;			/* bytes in this turn */

	u32 sent;			/* bytes of the first message; not 0 once it has begun */
	struct rdsib_cursor cursor;	/* where a begun message goes on */
	u32 aborted;			/* the length of a begun message that was discarded */

	struct rdsib_assoc *assoc;	/* which added to it last; older messages are orphans */
	struct list_head assoc_node;
	struct rdsib_load load;		/* that association's part of the queue */
};

/* Writer: peer/deliver.c. Consecutive messages for one port are queued there together. */
struct rdsib_delivery {
	struct rdsib_peer *peer;
	struct rdsib_port *port;
	struct rdsib_batch batch;
	bool unheard;			/* a port is stalled, and the sender cannot be told */
	u32 strays;			/* messages that found no socket */
	u32 fan_out;			/* members that were sent to */
};

/* Writer: peer/fan.c. A message for a group needs this memory to be delivered. */
struct rdsib_fan {
	struct rdsib_original *original;
	struct list_head copies;
	u32 count;
};

/* Sending. The channel asks for the next flow, and then says what it did with it. */
bool rdsib_flows_any_ready(struct rdsib_peer *peer);
struct rdsib_flow *rdsib_outbox_next(struct rdsib_peer *peer, bool may_begin, int *budget);
void rdsib_flow_pause(struct rdsib_peer *peer, struct rdsib_flow *flow);
void rdsib_flow_hold(struct rdsib_peer *peer, struct rdsib_flow *flow);
void rdsib_flows_resume(struct rdsib_peer *peer);
void rdsib_flow_wait(struct rdsib_peer *peer, struct rdsib_flow *flow);
void rdsib_flow_advance(struct rdsib_peer *peer, struct rdsib_flow *flow, u32 bytes,
			struct rdsib_cursor after);
void rdsib_flow_end_abort(struct rdsib_peer *peer, struct rdsib_flow *flow);
bool rdsib_outbox_sent(struct rdsib_peer *peer, struct rdsib_flow *flow, u64 seq, u32 window);
void rdsib_outbox_await_receipt(struct rdsib_peer *peer, struct rdsib_flow *flow, u64 count,
				u32 window);
void rdsib_outbox_receipts(struct rdsib_peer *peer, u64 count, const u8 *refused);
struct rdsib_msg *rdsib_outbox_take(struct rdsib_peer *peer, struct rdsib_flow *flow,
				    struct rdsib_status_queue **statuses);
void rdsib_outbox_acked(struct rdsib_peer *peer, u64 seq);
void rdsib_discard_cookie(struct rdsib_peer *peer, u64 cookie);
void rdsib_discard_too_long(struct rdsib_peer *peer, struct rdsib_flow *flow);
void rdsib_flows_add_reply(struct rdsib_peer *peer, const struct rdsib_packet *reply);
struct rdsib_flow *rdsib_waitq_first(struct rdsib_waitq *queue);

/* Delivering, under RCU. */
void rdsib_deliver_begin(struct rdsib_delivery *delivery, struct rdsib_peer *peer);
void rdsib_deliver(struct rdsib_delivery *delivery, struct rdsib_msg *msg);
bool rdsib_deliver_now(struct rdsib_delivery *delivery, struct rdsib_msg *msg);
void rdsib_deliver_flush(struct rdsib_delivery *delivery);
void rdsib_deliver_no_port(struct rdsib_peer *peer, const struct rdsib_packet *reply);
void rdsib_deliver_pong(struct rdsib_peer *peer, u16 number);

/* A message for a group is named by its cookie. These too are called under RCU. */
bool rdsib_fan_prepare(struct rdsib_fan *fan, struct rdsib_peer *peer, u64 cookie);
void rdsib_fan_deliver(struct rdsib_fan *fan, struct rdsib_delivery *delivery,
		       struct rdsib_msg *msg);
void rdsib_fan_release(struct rdsib_fan *fan);
u64 rdsib_fan_horizon(struct rdsib_peer *peer, u64 cookie);
bool rdsib_fan_stall_ahead(struct rdsib_peer *peer, u64 cookie);

/* Notes. */
void rdsib_notes_set_supported(struct rdsib_peer *peer, bool supported);
void rdsib_notes_set_down(struct rdsib_peer *peer, bool down);
void rdsib_notes_next(struct rdsib_peer *peer, struct rdsib_wire_note *wire);
enum rdsib_failure rdsib_notes_receive(struct rdsib_peer *peer, const struct rdsib_wire_note *wire);

/* Stalls. The channel sends peer->stalls.news, and applies the far end's to peer->stalls.view. */
void rdsib_tx_stall_changed(struct rdsib_peer *peer, int port, int *budget);
void rdsib_tx_stalls_changed(struct rdsib_peer *peer);
bool rdsib_rx_stall_ahead(struct rdsib_peer *peer, u16 number);
u64 rdsib_rx_stall_horizon(struct rdsib_peer *peer, u16 number);
u64 rdsib_rx_stall_excess(struct rdsib_peer *peer, u16 number);
bool rdsib_sweep_is_current(struct rdsib_peer *peer);

/* What has become of the far end. */
void rdsib_peer_set_linked(struct rdsib_peer *peer, bool linked);
void rdsib_peer_announce_state(struct rdsib_peer *peer, enum rdsib_failure cause);
void rdsib_peer_restarted(struct rdsib_peer *peer, bool expected);
void rdsib_peer_tell_restart(struct rdsib_peer *peer);
void rdsib_peer_set_channel(struct rdsib_peer *peer, const struct rdsib_channel_ops *ops);
void rdsib_peer_start_afresh(struct rdsib_peer *peer);
void rdsib_peer_end(struct rdsib_peer *peer, enum rdsib_counter reason);
void rdsib_peer_end_if_unused(struct rdsib_peer *peer, bool needed, bool closing, u64 now);
void rdsib_events_set_node(struct rdsib_peer *peer, u64 node_id);
void rdsib_events_set_down(struct rdsib_peer *peer, bool down);

/* Returns whether rdsib_notes_next() has something. */
static inline bool rdsib_notes_pending(const struct rdsib_notes *notes)
{
	return !list_empty(&notes->out) || notes->taken - notes->told >= RDSIB_MAX_NOTES / 2;
}

static inline u16 rdsib_flow_recvport(const struct rdsib_flow *flow)
{
	return flow->keyed.key >> 16;
}

static inline struct rdsib_msg *rdsib_flow_head(const struct rdsib_flow *flow)
{
	return list_first_entry(&flow->queue, struct rdsib_msg, node);
}

#endif
