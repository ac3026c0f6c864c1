/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A flow is the queue from one of our ports to one of the peer's. Flows take
 * turns in frames, and a stall or a missing grant holds up only its own flow.
 * All calls but the first two need the session's lock.
 */
#ifndef _RDSIB_FLOW_H
#define _RDSIB_FLOW_H

#include "object/tree.h"
#include "session/route.h"

/* A place in a message. */
struct rdsib_cursor {
	const struct rdsib_piece *piece;
	u32 offset;
};

struct rdsib_flow {
	struct rdsib_keyed keyed;
	struct list_head queue;
	u64 unsent;			/* payload */
	u32 count;

	struct list_head turn;		/* while it is @ready */
	struct list_head grant_node;	/* in @line, among the begun flows, or on no list */
	struct rdsib_line *line;
	bool ready;
	bool stalled;
	u32 served;			/* bytes in this turn */

	u32 sent;			/* of the first message; not 0 once it has begun */
	struct rdsib_cursor cursor;
	u32 aborted;			/* length of a begun message that ABORT must end */

	struct rdsib_route *route;	/* which added to it last; older messages are orphans */
	struct list_head route_node;
	struct rdsib_load load;		/* that route's part of the queue */
};

int rdsib_outbox_init(struct rdsib_outbox *outbox);
void rdsib_outbox_destroy(struct rdsib_outbox *outbox);

struct rdsib_flow *rdsib_flow_open(struct rdsib_session *session, struct rdsib_route *route,
				   u16 sendport, u16 recvport);
void rdsib_flow_push(struct rdsib_session *session, struct rdsib_flow *flow, struct rdsib_msg *msg);
struct rdsib_flow *rdsib_flow_find(struct rdsib_outbox *outbox, u16 sendport, u16 recvport);
void rdsib_flow_advance(struct rdsib_outbox *outbox, struct rdsib_flow *flow, u32 bytes);
void rdsib_flow_remove(struct rdsib_outbox *outbox, struct rdsib_flow *flow, struct rdsib_msg *msg);
void rdsib_flow_settle(struct rdsib_outbox *outbox, struct rdsib_flow *flow);
void rdsib_flow_hold(struct rdsib_outbox *outbox, struct rdsib_flow *flow);
struct rdsib_flow *rdsib_flow_next_turn(struct rdsib_outbox *outbox);
void rdsib_flow_reply(struct rdsib_session *session, const struct rdsib_packet *reply);
bool rdsib_flow_shed_replies(struct rdsib_session *session, struct rdsib_flow *flow);
void rdsib_flows_admit(struct rdsib_session *session);

static inline struct rdsib_flow *rdsib_flow_of(struct rb_node *node)
{
	return rb_entry_safe(node, struct rdsib_flow, keyed.rb);
}

static inline struct rdsib_flow *rdsib_flow_after(struct rdsib_flow *flow)
{
	return rdsib_flow_of(rb_next(&flow->keyed.rb));
}

/* A refused socket keeps its flow, even an empty one, so that the unstall finds it. */
static inline bool rdsib_flow_refused(const struct rdsib_flow *flow)
{
	return flow->route && flow->route->refusal.last == flow;
}

/* The search for expired orphans has stopped in this flow, and will settle it when it is done. */
static inline bool rdsib_flow_expiring(const struct rdsib_outbox *outbox,
				       const struct rdsib_flow *flow)
{
	return unlikely(outbox->expiry.end) && outbox->expiry.from == flow->keyed.key;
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
