// SPDX-License-Identifier: GPL-2.0

#include "session/flow.h"
#include "session/line.h"

/* A turn is this many bytes or one packet, so that small messages get a fair share. */
#define TURN_BYTES		4096
#define MAX_REPLIES		4096
#define MAX_REPLIES_A_FLOW	1024
/* A reply with a cookie frees pinned pages at the peer, so more of those may wait. */
#define MAX_COOKIE_REPLIES	16384
/* Past this many, none waits for a stalled port, whose owner could take the room for good. */
#define MAX_PARKED_REPLIES	(MAX_REPLIES / 2)

int rdsib_outbox_init(struct rdsib_outbox *outbox)
{
	INIT_LIST_HEAD(&outbox->routes);
	INIT_LIST_HEAD(&outbox->untold);
	INIT_LIST_HEAD(&outbox->ready);
	INIT_LIST_HEAD(&outbox->begun);
	rdsib_line_init(&outbox->lines[false]);
	rdsib_line_init(&outbox->lines[true]);
	INIT_LIST_HEAD(&outbox->frames);
	INIT_LIST_HEAD(&outbox->unacked);
	INIT_LIST_HEAD(&outbox->refused);
	INIT_LIST_HEAD(&outbox->waking);
	outbox->orphans_due_at = RDSIB_NEVER;
	outbox->pool = rdsib_pool_create(RDSIB_SEND_BUFFER_SIZE, GFP_KERNEL);
	outbox->page_pool = rdsib_pool_create(min_t(u32, PAGE_SIZE, RDSIB_SEND_BUFFER_SIZE),
					      GFP_KERNEL);
	if (outbox->pool && outbox->page_pool)
		return 0;
	rdsib_outbox_destroy(outbox);
	return -ENOMEM;
}

void rdsib_outbox_destroy(struct rdsib_outbox *outbox)
{
	rdsib_pool_destroy(outbox->pool);
	rdsib_pool_destroy(outbox->page_pool);
	kfree(outbox->spare_flow);
}

/* What the flow would take in frames. */
static u64 weight(const struct rdsib_flow *flow)
{
	return flow->unsent + (u64)flow->count * sizeof(struct rdsib_wire_packet);
}

static void reweigh(struct rdsib_outbox *outbox, struct rdsib_flow *flow, long unsent, int count)
{
	flow->unsent += unsent;
	flow->count += count;
	outbox->unsent_bytes += unsent;
	if (flow->ready)
		outbox->ready_bytes += unsent + count * (long)sizeof(struct rdsib_wire_packet);
}

static void set_ready(struct rdsib_outbox *outbox, struct rdsib_flow *flow, bool ready)
{
	if (flow->ready != ready)
		outbox->ready_bytes += ready ? weight(flow) : -weight(flow);
	flow->ready = ready;
	flow->served = 0;
}

/* Take the flow out of the turns, until it is admitted from its line or reviewed. */
void rdsib_flow_hold(struct rdsib_outbox *outbox, struct rdsib_flow *flow)
{
	set_ready(outbox, flow, false);
	list_del_init(&flow->turn);
}

static void load_flow(struct rdsib_flow *flow, long payload, long memory)
{
	rdsib_load_add(&flow->load, payload, memory);
	if (flow->stalled)
		rdsib_load_add(&flow->route->parked, payload, memory);
}

static void disown(struct rdsib_flow *flow)
{
	if (!flow->route)
		return;
	load_flow(flow, -flow->load.payload, -flow->load.memory);
	list_del(&flow->route_node);
	flow->route = NULL;
}

/* After any change: give the flow its turns if it can use them, or free it if it is spent. */
void rdsib_flow_settle(struct rdsib_outbox *outbox, struct rdsib_flow *flow)
{
	bool begun = flow->sent || flow->aborted;

	if (!flow->load.memory && !rdsib_flow_refused(flow))
		disown(flow);
	if (!begun && !flow->line)
		list_del_init(&flow->grant_node);
	if (begun || (flow->count && !flow->stalled && !rdsib_flow_head(flow)->tx.op)) {
		if (!flow->ready && !flow->line) {
			list_add_tail(&flow->turn, &outbox->ready);
			set_ready(outbox, flow, true);
		}
		return;
	}
	rdsib_line_leave(flow);
	rdsib_flow_hold(outbox, flow);
	if (flow->count || flow->route)
		return;

	rb_erase(&flow->keyed.rb, &outbox->flows);
	swap(outbox->spare_flow, flow);
	kfree(flow);
}

static struct rdsib_flow *add_flow(struct rdsib_session *session, u16 sendport, u16 recvport)
{
	struct rdsib_outbox *outbox = &session->outbox;
	struct rdsib_flow *flow;

	flow = outbox->spare_flow ?: kmalloc(sizeof(*flow), GFP_ATOMIC | __GFP_NOWARN);
	if (!flow)
		return NULL;
	outbox->spare_flow = NULL;
	*flow = (struct rdsib_flow) {
		.queue = LIST_HEAD_INIT(flow->queue),
		.turn = LIST_HEAD_INIT(flow->turn),
		.grant_node = LIST_HEAD_INIT(flow->grant_node),
		.stalled = rdsib_stall_view_has(&session->proto.stalled, recvport),
	};
	rdsib_tree_add(&outbox->flows, &flow->keyed, rdsib_port_pair(sendport, recvport));
	return flow;
}

struct rdsib_flow *rdsib_flow_find(struct rdsib_outbox *outbox, u16 sendport, u16 recvport)
{
	return rdsib_flow_of(rdsib_tree_find(&outbox->flows, rdsib_port_pair(sendport, recvport)));
}

/* Find or make the flow, to which the caller adds a message or a refusal. @route may be NULL. */
struct rdsib_flow *rdsib_flow_open(struct rdsib_session *session, struct rdsib_route *route,
				   u16 sendport, u16 recvport)
{
	struct rdsib_flow *flow;

	lockdep_assert_held(&session->lock);
	flow = rdsib_flow_find(&session->outbox, sendport, recvport) ?:
	       add_flow(session, sendport, recvport);
	if (flow && route && flow->route != route) {
		disown(flow);
		flow->route = route;
		list_add(&flow->route_node, &route->flows);
	}
	return flow;
}

void rdsib_flow_push(struct rdsib_session *session, struct rdsib_flow *flow, struct rdsib_msg *msg)
{
	list_add_tail(&msg->node, &flow->queue);
	reweigh(&session->outbox, flow, msg->len, 1);
	if (msg->tx.route)
		load_flow(flow, msg->len, msg->memory);
	if (flow->count == 1)
		rdsib_flow_settle(&session->outbox, flow);
	rdsib_count(&session->tally, tx_messages);
	rdsib_count_n(&session->tally, tx_bytes, msg->len);
}

/* More of the first message is in a frame. */
void rdsib_flow_advance(struct rdsib_outbox *outbox, struct rdsib_flow *flow, u32 bytes)
{
	flow->sent += bytes;
	reweigh(outbox, flow, -(long)bytes, 0);
}

/* Take any message off the queue. The caller settles the flow. */
void rdsib_flow_remove(struct rdsib_outbox *outbox, struct rdsib_flow *flow, struct rdsib_msg *msg)
{
	long unsent = msg->len;

	if (msg == rdsib_flow_head(flow)) {
		unsent -= flow->sent;
		flow->sent = 0;
		rdsib_line_leave(flow);
	}
	rdsib_msg_unlink(msg, &flow->queue, &outbox->bookmark);
	reweigh(outbox, flow, -unsent, -1);
	if (msg->tx.route && msg->tx.route == flow->route)
		load_flow(flow, -(long)msg->len, -(long)msg->memory);
}

/* A turn ends only when the next is asked for, so a flow that came meanwhile is next. */
struct rdsib_flow *rdsib_flow_next_turn(struct rdsib_outbox *outbox)
{
	struct rdsib_flow *flow = list_first_entry_or_null(&outbox->ready, struct rdsib_flow, turn);

	if (!flow || flow->served < TURN_BYTES)
		return flow;
	flow->served = 0;
	list_rotate_left(&outbox->ready);
	return list_first_entry(&outbox->ready, struct rdsib_flow, turn);
}

static void admit_first(struct rdsib_session *session, struct rdsib_line *line)
{
	const struct rdsib_grant *grant = &session->proto.tx_grant;
	struct rdsib_flow *flow = rdsib_line_first(line);
	u32 len;

	if (!flow || flow->ready)
		return;
	/* If no grant is on its way, the flow takes its turn to ask for one. */
	len = rdsib_flow_head(flow)->len;
	if (rdsib_grant_covers(grant, len) ||
	    (rdsib_grant_needed(len) && grant->asked == grant->granted)) {
		list_add(&flow->turn, &session->outbox.ready);
		set_ready(&session->outbox, flow, true);
	}
}

/* Give the next turn to the first flow of each line, if it can use it. */
void rdsib_flows_admit(struct rdsib_session *session)
{
	struct rdsib_line *lines = session->outbox.lines;

	if (likely(!lines[false].count && !lines[true].count))
		return;
	admit_first(session, &lines[true]);
	admit_first(session, &lines[false]);
}

static bool has_room_for(struct rdsib_session *session, const struct rdsib_packet *reply)
{
	struct rdsib_outbox *outbox = &session->outbox;
	const struct rdsib_flow *flow = rdsib_flow_find(outbox, reply->sendport, reply->recvport);

	if (outbox->replies >= MAX_PARKED_REPLIES &&
	    rdsib_stall_view_has(&session->proto.stalled, reply->recvport))
		return false;
	if (reply->flags & RDSIB_PACKET_COOKIE)
		return outbox->replies < MAX_COOKIE_REPLIES;
	return outbox->replies < MAX_REPLIES && (!flow || flow->count < MAX_REPLIES_A_FLOW);
}

/* Queue an empty packet of the kernel's own, unless too many wait already. */
void rdsib_flow_reply(struct rdsib_session *session, const struct rdsib_packet *reply)
{
	struct rdsib_outbox *outbox = &session->outbox;
	struct rdsib_flow *flow = NULL;
	struct rdsib_msg *msg = NULL;

	if (has_room_for(session, reply))
		msg = rdsib_msg_alloc(0, GFP_ATOMIC);
	if (msg)
		flow = rdsib_flow_open(session, NULL, reply->sendport, reply->recvport);
	if (!flow) {
		kfree(msg);
		rdsib_session_dropped(session, RDSIB_STAT_drop_reply_limit, 1);
		return;
	}
	msg->type = reply->type;
	msg->flags = reply->flags;
	msg->cookie = reply->cookie;
	msg->sendport = reply->sendport;
	msg->recvport = reply->recvport;
	outbox->replies++;
	rdsib_flow_push(session, flow, msg);
}

/* The flow's port has stalled. The caller settles the flow. Returns false if the budget ran out. */
bool rdsib_flow_shed_replies(struct rdsib_session *session, struct rdsib_flow *flow)
{
	struct rdsib_outbox *outbox = &session->outbox;
	struct rdsib_msg *msg, *next;
	u32 count = 0;

	list_for_each_entry_safe(msg, next, &flow->queue, node) {
		if (outbox->replies <= MAX_PARKED_REPLIES || msg->tx.route ||
		    count == RDSIB_WALK_BUDGET)
			break;
		rdsib_flow_remove(outbox, flow, msg);
		rdsib_msg_free(msg);
		outbox->replies--;
		count++;
	}
	rdsib_session_dropped(session, RDSIB_STAT_drop_reply_limit, count);
	return count < RDSIB_WALK_BUDGET;
}
