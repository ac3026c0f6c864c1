// SPDX-License-Identifier: GPL-2.0
/* Flows hold the unsent messages, and take fair turns on the channel. */

#include "peer/private.h"
#include "proto/grant.h"

/* A turn is this many bytes or one packet, so that small messages get a fair share. */
#define TURN_BYTES		4096
#define MAX_REPLIES		4096
#define MAX_REPLIES_A_FLOW	1024
/* A reply with a cookie frees pinned pages at the far end, so more of those may wait. */
#define MAX_COOKIE_REPLIES	16384
/* Past this many, no reply waits for a stalled port, whose owner could take the room for good. */
#define MAX_PARKED_REPLIES	(MAX_REPLIES / 2)
/* Both wait queues span six powers of two. The shortest class takes all that is below it. */
#define SHORTEST_CLASS		(RDSIB_STANDING_GRANT >> (RDSIB_WAITQ_CLASSES - 1))
#define PACKET_HEADER		((long)sizeof(struct rdsib_wire_packet))

static void flow_resize(struct rdsib_flows *flows, struct rdsib_flow *flow, long unsent, int count)
{
	flow->unsent += unsent;
	flow->count += count;
	flows->unsent_bytes += unsent;
	if (flow->ready)
		flows->ready_bytes += unsent + count * PACKET_HEADER;
}

/* The flow takes its turn after @place, or with NULL it leaves the turns. */
static void flow_set_turn(struct rdsib_flows *flows, struct rdsib_flow *flow,
			  struct list_head *place)
{
	u64 bytes = flow->unsent + (u64)flow->count * PACKET_HEADER;

	flows->ready_bytes += (place ? bytes : 0) - (flow->ready ? bytes : 0);
	flow->ready = place;
	flow->served = 0;
	if (place)
		list_move(&flow->turn, place);
	else
		list_del_init(&flow->turn);
}

/* Returns the flow that is served next, or NULL. It stays first until it leaves. */
struct rdsib_flow *rdsib_waitq_first(struct rdsib_waitq *queue)
{
	return list_first_entry_or_null(&queue->classes[queue->turn], struct rdsib_flow, node);
}

static void flow_stop_waiting(struct rdsib_flow *flow)
{
	struct rdsib_waitq *queue = flow->waitq;

	if (!queue)
		return;
	if (flow == rdsib_waitq_first(queue))
		queue->turn = (queue->turn + 1) % RDSIB_WAITQ_CLASSES;
	list_del_init(&flow->node);
	flow->waitq = NULL;
	queue->count--;
	while (queue->count && !rdsib_waitq_first(queue))
		queue->turn = (queue->turn + 1) % RDSIB_WAITQ_CLASSES;
}

/* The flow takes no turn until it is rescheduled. */
void rdsib_flow_pause(struct rdsib_peer *peer, struct rdsib_flow *flow)
{
	flow_stop_waiting(flow);
	flow_set_turn(&peer->flows, flow, NULL);
}

/* The same, but it keeps its place among those that rdsib_flows_resume() takes in order. */
void rdsib_flow_hold(struct rdsib_peer *peer, struct rdsib_flow *flow)
{
	rdsib_flow_pause(peer, flow);
	list_add_tail(&flow->turn, &peer->flows.held);
}

/* The flow takes no turn until the first message of @ahead is gone, or it is rescheduled. */
void rdsib_flow_wait_behind(struct rdsib_peer *peer, struct rdsib_flow *flow,
			    struct rdsib_flow *ahead)
{
	rdsib_flow_pause(peer, flow);
	list_move_tail(&flow->node, &ahead->behind);
}

/* The flow takes no turn until the far end may have room for its first message. */
void rdsib_flow_wait(struct rdsib_peer *peer, struct rdsib_flow *flow)
{
	u32 len = rdsib_flow_head(flow)->len;
	u32 class = order_base_2(DIV_ROUND_UP(len, SHORTEST_CLASS)) % RDSIB_WAITQ_CLASSES;

	lockdep_assert_held(&peer->lock);
	flow_set_turn(&peer->flows, flow, NULL);
	if (flow->waitq)
		return;
	flow->waitq = &peer->flows.waiting[rdsib_grant_needed(len)];
	list_add_tail(&flow->node, &flow->waitq->classes[class]);
	if (!flow->waitq->count++)
		flow->waitq->turn = class;
}

static void flow_add_load(struct rdsib_flow *flow, long payload, long memory)
{
	rdsib_load_add(&flow->load, payload, memory);
	if (flow->stalled)
		rdsib_load_add(&flow->assoc->flows.parked, payload, memory);
}

static void flow_disown(struct rdsib_flow *flow)
{
	if (!flow->assoc)
		return;
	flow_add_load(flow, -flow->load.payload, -flow->load.memory);
	list_del(&flow->assoc_node);
	flow->assoc = NULL;
}

static bool message_may_go(const struct rdsib_msg *msg)
{
	return !msg->tx.op || msg->follows;
}

/* After any change, give the flow its turns if it can use them, or free it if it is unused. */
void rdsib_flow_reschedule(struct rdsib_peer *peer, struct rdsib_flow *flow)
{
	struct rdsib_flows *flows = &peer->flows;
	bool begun = flow->sent || flow->aborted;

	lockdep_assert_held(&peer->lock);
	if (!flow->load.memory && !rdsib_flow_refused(flow))
		flow_disown(flow);
	if (!begun && !flow->waitq)
		list_del_init(&flow->node);
	if (begun || (flow->count && !flow->stalled && message_may_go(rdsib_flow_head(flow)))) {
		if (!flow->ready && !flow->waitq)
			flow_set_turn(flows, flow, flows->ready.prev);
		return;
	}
	rdsib_flow_pause(peer, flow);
	if (flow->count || flow->assoc)
		return;

	rb_erase(&flow->keyed.rb, &flows->tree);
	swap(flows->spare, flow);
	kfree(flow);
}

/* If this leaves any held, the worker is kicked, and the channel must call it again from there. */
void rdsib_flows_resume(struct rdsib_peer *peer)
{
	struct list_head *held = &peer->flows.held;
	int budget = RDSIB_WALK_BUDGET;

	while (!list_empty(held) && rdsib_peer_spend(peer, &budget))
		rdsib_flow_reschedule(peer, list_first_entry(held, struct rdsib_flow, turn));
}

/* After this, a flow can be opened without an allocation. */
void rdsib_flows_add_spare(struct rdsib_peer *peer, struct rdsib_flow *spare)
{
	lockdep_assert_held(&peer->lock);
	swap(peer->flows.spare, spare);
	kfree(spare);
}

static struct rdsib_flow *flow_create(struct rdsib_peer *peer, u16 sendport, u16 recvport)
{
	struct rdsib_flow *flow;

	flow = peer->flows.spare ?: kmalloc(sizeof(*flow), GFP_ATOMIC | __GFP_NOWARN);
	if (!flow)
		return NULL;
	peer->flows.spare = NULL;
	*flow = (struct rdsib_flow) {
		.queue = LIST_HEAD_INIT(flow->queue),
		.turn = LIST_HEAD_INIT(flow->turn),
		.node = LIST_HEAD_INIT(flow->node),
		.behind = LIST_HEAD_INIT(flow->behind),
		.stalled = rdsib_stall_view_has(&peer->stalls.view, recvport),
	};
	rdsib_tree_add(&peer->flows.tree, &flow->keyed, rdsib_port_pair(sendport, recvport));
	return flow;
}

struct rdsib_flow *rdsib_flow_find(struct rdsib_peer *peer, u16 sendport, u16 recvport)
{
	lockdep_assert_held(&peer->lock);
	return rdsib_flow_of(rdsib_tree_find(&peer->flows.tree,
					     rdsib_port_pair(sendport, recvport)));
}

/* Find or make the flow, to which the caller adds a message or a refusal. @assoc may be NULL. */
struct rdsib_flow *rdsib_flow_open(struct rdsib_peer *peer, struct rdsib_assoc *assoc, u16 sendport,
				   u16 recvport)
{
	struct rdsib_flow *flow = rdsib_flow_find(peer, sendport, recvport) ?:
				  flow_create(peer, sendport, recvport);

	if (flow && assoc && flow->assoc != assoc) {
		flow_disown(flow);
		flow->assoc = assoc;
		list_add(&flow->assoc_node, &assoc->flows.list);
	}
	return flow;
}

void rdsib_flow_push(struct rdsib_peer *peer, struct rdsib_flow *flow, struct rdsib_msg *msg)
{
	if (unlikely(msg->recvport == RDSIB_GROUP_PORT)) {
		peer->flows.group_messages += msg->is_copy;
		flow->mixed = flow->count && (flow->mixed || rdsib_msg_roster(msg) !=
					      rdsib_msg_roster(rdsib_flow_head(flow)));
	}
	msg->tx.seq = peer->flows.group_messages;
	list_add_tail(&msg->node, &flow->queue);
	flow_resize(&peer->flows, flow, msg->len, 1);
	if (msg->tx.assoc)
		flow_add_load(flow, msg->len, msg->memory);
	else
		peer->flows.replies++;
	if (flow->count == 1)
		rdsib_flow_reschedule(peer, flow);
	rdsib_count(&peer->tally, tx_messages);
	rdsib_count_n(&peer->tally, tx_bytes, msg->len);
}

/* The channel has taken @bytes of the first message, which goes on at @after. */
void rdsib_flow_advance(struct rdsib_peer *peer, struct rdsib_flow *flow, u32 bytes,
			struct rdsib_cursor after)
{
	lockdep_assert_held(&peer->lock);
	if (!flow->sent) {
		flow_stop_waiting(flow);
		list_add(&flow->node, &peer->flows.begun);
	}
	flow->sent += bytes;
	flow->served += PACKET_HEADER + bytes;
	flow->cursor = after;
	flow_resize(&peer->flows, flow, -(long)bytes, 0);
}

static void flow_remove(struct rdsib_peer *peer, struct rdsib_flow *flow, struct rdsib_msg *msg)
{
	struct rdsib_flows *flows = &peer->flows;
	long unsent = msg->len;

	if (msg == rdsib_flow_head(flow)) {
		unsent -= flow->sent;
		flow->sent = 0;
		flow_stop_waiting(flow);
		while (unlikely(!list_empty(&flow->behind)))
			rdsib_flow_reschedule(peer, list_first_entry(&flow->behind,
								     struct rdsib_flow, node));
	}
	rdsib_msg_unlink(msg, &flow->queue, &flows->bookmark);
	flow_resize(flows, flow, -unsent, -1);
	if (!msg->tx.assoc)
		flows->replies--;
	else if (msg->tx.assoc == flow->assoc)
		flow_add_load(flow, -(long)msg->len, -(long)msg->memory);
}

/* The channel has taken the rest of the first message. This may free the flow. */
struct rdsib_msg *rdsib_flow_pop(struct rdsib_peer *peer, struct rdsib_flow *flow)
{
	struct rdsib_msg *msg = rdsib_flow_head(flow);

	flow->served += PACKET_HEADER + msg->len - flow->sent;
	flow_remove(peer, flow, msg);
	rdsib_flow_reschedule(peer, flow);
	return msg;
}

/* Move any message to @list, to be discarded. The caller reschedules the flow. */
void rdsib_flow_drop(struct rdsib_peer *peer, struct rdsib_flow *flow, struct rdsib_msg *msg,
		     struct list_head *list)
{
	lockdep_assert_held(&peer->lock);
	/* The far end holds the start of a begun message, and must be told to discard it. */
	if (flow->sent && msg == rdsib_flow_head(flow))
		flow->aborted = msg->len;
	flow_remove(peer, flow, msg);
	list_add_tail(&msg->node, list);
}

/* The far end will not wait for the rest of the aborted message. This may free the flow. */
void rdsib_flow_end_abort(struct rdsib_peer *peer, struct rdsib_flow *flow)
{
	flow->aborted = 0;
	rdsib_flow_reschedule(peer, flow);
}

static void flow_resume_first(struct rdsib_peer *peer, struct rdsib_waitq *queue)
{
	struct rdsib_flow *flow = likely(!queue->count) ? NULL : rdsib_waitq_first(queue);

	if (flow && !flow->ready &&
	    !(peer->ops->must_wait && peer->ops->must_wait(peer, rdsib_flow_head(flow)->len)))
		flow_set_turn(&peer->flows, flow, &peer->flows.ready);
}

/* The first flow of each wait queue gets the next turn, if it can use one. */
bool rdsib_flows_any_ready(struct rdsib_peer *peer)
{
	lockdep_assert_held(&peer->lock);
	flow_resume_first(peer, &peer->flows.waiting[true]);
	flow_resume_first(peer, &peer->flows.waiting[false]);
	return !list_empty(&peer->flows.ready);
}

/* A turn ends only when the next is asked for, so a flow that came meanwhile is next. */
struct rdsib_flow *rdsib_flows_next_turn(struct rdsib_peer *peer)
{
	struct list_head *ready = &peer->flows.ready;
	struct rdsib_flow *flow;

	if (!rdsib_flows_any_ready(peer))
		return NULL;
	flow = list_first_entry(ready, struct rdsib_flow, turn);
	if (flow->served < TURN_BYTES)
		return flow;
	flow->served = 0;
	list_rotate_left(ready);
	return list_first_entry(ready, struct rdsib_flow, turn);
}

static bool reply_has_room(struct rdsib_peer *peer, const struct rdsib_packet *reply)
{
	const struct rdsib_flow *flow = rdsib_flow_find(peer, reply->sendport, reply->recvport);
	u32 replies = peer->flows.replies;

	if (replies >= MAX_PARKED_REPLIES &&
	    rdsib_stall_view_has(&peer->stalls.view, reply->recvport))
		return false;
	if (reply->flags & RDSIB_PACKET_COOKIE)
		return replies < MAX_COOKIE_REPLIES;
	return replies < MAX_REPLIES && (!flow || flow->count < MAX_REPLIES_A_FLOW);
}

/* Queue an empty packet of the kernel's own, unless too many wait already. */
void rdsib_flows_add_reply(struct rdsib_peer *peer, const struct rdsib_packet *reply)
{
	struct rdsib_msg *msg = reply_has_room(peer, reply) ? rdsib_msg_alloc(0, GFP_ATOMIC) : NULL;
	struct rdsib_flow *flow;

	flow = msg ? rdsib_flow_open(peer, NULL, reply->sendport, reply->recvport) : NULL;
	if (!flow) {
		kfree(msg);
		rdsib_peer_count_drops(peer, RDSIB_STAT_drop_reply_limit, 1);
		return;
	}
	msg->type = reply->type;
	msg->flags = reply->flags;
	msg->cookie = reply->cookie;
	msg->sendport = reply->sendport;
	msg->recvport = reply->recvport;
	rdsib_flow_push(peer, flow, msg);
}

static bool flow_shed_replies(struct rdsib_peer *peer, struct rdsib_flow *flow)
{
	struct rdsib_msg *msg, *next;
	u32 count = 0;

	list_for_each_entry_safe(msg, next, &flow->queue, node) {
		if (peer->flows.replies <= MAX_PARKED_REPLIES || msg->tx.assoc ||
		    count == RDSIB_WALK_BUDGET)
			break;
		flow_remove(peer, flow, msg);
		rdsib_msg_free(msg);
		count++;
	}
	rdsib_peer_count_drops(peer, RDSIB_STAT_drop_reply_limit, count);
	return count < RDSIB_WALK_BUDGET;
}

/*
 * Messages for a stalled port do not count against the socket's room for its host. The
 * caller reschedules the flow. Returns false if there are more surplus replies to drop.
 */
bool rdsib_flow_set_stalled(struct rdsib_peer *peer, struct rdsib_flow *flow, bool stalled)
{
	struct rdsib_assoc *assoc = flow->assoc;
	long sign = stalled - flow->stalled;

	flow->stalled = stalled;
	if (assoc && sign) {
		rdsib_load_add(&assoc->flows.parked, sign * flow->load.payload,
			       sign * flow->load.memory);
		if (assoc->sndbuf && stalled && flow->load.memory)
			rdsib_sndbuf_room_made(assoc->sndbuf);
	}
	return !stalled || flow_shed_replies(peer, flow);
}
