// SPDX-License-Identifier: GPL-2.0

#include "session/flow.h"
#include "session/sender.h"

/* A turn is this many bytes or one packet, so that small messages get a fair share. */
#define TURN_BYTES		4096
#define MAX_REPLIES		4096
#define MAX_REPLIES_A_FLOW	1024

int rdsib_outbox_init(struct rdsib_outbox *outbox)
{
	INIT_LIST_HEAD(&outbox->routes);
	INIT_LIST_HEAD(&outbox->orphans);
	INIT_LIST_HEAD(&outbox->refused);
	INIT_LIST_HEAD(&outbox->ready);
	INIT_LIST_HEAD(&outbox->waiting[false]);
	INIT_LIST_HEAD(&outbox->waiting[true]);
	INIT_LIST_HEAD(&outbox->frames);
	INIT_LIST_HEAD(&outbox->unacked);
	outbox->pool = rdsib_pool_create(RDSIB_SEND_BUFFER_SIZE, GFP_KERNEL);
	return outbox->pool ? 0 : -ENOMEM;
}

void rdsib_outbox_destroy(struct rdsib_outbox *outbox)
{
	rdsib_pool_destroy(outbox->pool);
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

/* Take the flow out of the turns, to wait on @list, or without one, for a review. */
void rdsib_flow_hold(struct rdsib_outbox *outbox, struct rdsib_flow *flow, struct list_head *list)
{
	set_ready(outbox, flow, false);
	list_del_init(&flow->turn);
	if (list)
		list_add_tail(&flow->turn, list);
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
	if (flow->sent || flow->aborted ||
	    (flow->count && !flow->stalled && !rdsib_flow_head(flow)->tx.op)) {
		if (!flow->ready) {
			list_move_tail(&flow->turn, &outbox->ready);
			set_ready(outbox, flow, true);
		}
		return;
	}
	rdsib_flow_hold(outbox, flow, NULL);
	if (flow->count)
		return;

	disown(flow);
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
		.stalled = rdsib_stall_view_has(&session->proto.stalled, recvport),
	};
	rdsib_tree_add(&outbox->flows, &flow->keyed, rdsib_port_pair(sendport, recvport));
	return flow;
}

/* Find or make the flow, which the caller must then add to. @route may be NULL. */
struct rdsib_flow *rdsib_flow_open(struct rdsib_session *session, struct rdsib_route *route,
				   u16 sendport, u16 recvport)
{
	struct rdsib_flow *flow;

	lockdep_assert_held(&session->lock);
	flow = rdsib_flow_of(rdsib_tree_find(&session->outbox.flows,
					     rdsib_port_pair(sendport, recvport))) ?:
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

struct rdsib_flow *rdsib_flow_holding(struct rdsib_session *session, const struct rdsib_msg *msg)
{
	return rdsib_flow_of(rdsib_tree_find(&session->outbox.flows,
					     rdsib_port_pair(msg->sendport, msg->recvport)));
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
	}
	list_del(&msg->node);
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

/* There is room under one kind of grant. Those that waited for it go first. */
void rdsib_flows_wake(struct rdsib_outbox *outbox, bool large)
{
	struct rdsib_flow *flow;

	list_for_each_entry(flow, &outbox->waiting[large], turn)
		set_ready(outbox, flow, true);
	list_splice_init(&outbox->waiting[large], &outbox->ready);
}

/* Queue an empty packet of the kernel's own, unless too many wait already. */
void rdsib_flow_reply(struct rdsib_session *session, enum rdsib_packet_type type, u16 sendport,
		      u16 recvport)
{
	struct rdsib_outbox *outbox = &session->outbox;
	struct rdsib_flow *flow = NULL;
	struct rdsib_msg *msg = NULL;

	if (outbox->replies < MAX_REPLIES)
		msg = rdsib_msg_alloc(0, GFP_ATOMIC);
	if (msg)
		flow = rdsib_flow_open(session, NULL, sendport, recvport);
	if (!flow || flow->count >= MAX_REPLIES_A_FLOW) {
		kfree(msg);
		rdsib_session_dropped(session, RDSIB_STAT_drop_reply_limit, 1);
		return;
	}
	msg->type = type;
	msg->sendport = sendport;
	msg->recvport = recvport;
	outbox->replies++;
	rdsib_flow_push(session, flow, msg);
}

static void set_stalled(struct rdsib_flow *flow, bool stalled)
{
	struct rdsib_route *route = flow->route;
	long sign = stalled ? 1 : -1;

	flow->stalled = stalled;
	if (!route)
		return;
	rdsib_load_add(&route->parked, sign * flow->load.payload, sign * flow->load.memory);
	if (route->sender && stalled)
		rdsib_sender_room_made(route->sender);
}

/* Bring the flows to @port, or to RDSIB_ALL_PORTS, in line with what the peer has stalled. */
void rdsib_flows_review(struct rdsib_session *session, int port)
{
	struct rdsib_outbox *outbox = &session->outbox;
	struct rdsib_flow *flow, *next;

	flow = rdsib_flow_of(rdsib_tree_from(&outbox->flows, rdsib_port_pair(0, max(port, 0))));
	while (flow && (port == RDSIB_ALL_PORTS || port == rdsib_flow_recvport(flow))) {
		bool stalled = rdsib_stall_view_has(&session->proto.stalled,
						    rdsib_flow_recvport(flow));

		next = rdsib_flow_after(flow);
		if (flow->stalled != stalled)
			set_stalled(flow, stalled);
		rdsib_flow_settle(outbox, flow);
		flow = next;
	}
	rdsib_routes_wake_refused(session, port);
}

void rdsib_flows_disown(struct rdsib_session *session, struct rdsib_route *route)
{
	struct rdsib_flow *flow, *next;

	list_for_each_entry_safe(flow, next, &route->flows, route_node) {
		disown(flow);
		rdsib_flow_settle(&session->outbox, flow);
	}
}
