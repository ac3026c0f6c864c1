// SPDX-License-Identifier: GPL-2.0

#include "session/line.h"
#include "session/review.h"
#include "session/sender.h"

static u64 port_bit(u16 port)
{
	return BIT_ULL(port % 64);
}

static void wake_refused(struct rdsib_route *route, u64 ports)
{
	rdsib_sender_unstalled(route->sender, route->refusal.tell ? ports : 0);
}

static void set_stalled(struct rdsib_flow *flow, bool stalled)
{
	struct rdsib_route *route = flow->route;
	long sign = stalled ? 1 : -1;

	flow->stalled = stalled;
	if (!route)
		return;
	rdsib_load_add(&route->parked, sign * flow->load.payload, sign * flow->load.memory);
	if (route->sender && stalled && flow->load.memory)
		rdsib_sender_room_made(route->sender);
}

static void review_later(struct rdsib_outbox *outbox, struct rdsib_key_range keys)
{
	struct rdsib_key_range *later = &outbox->next_review;

	if (later->from < later->end) {
		keys.from = min(keys.from, later->from);
		keys.end = max(keys.end, later->end);
	}
	*later = keys;
}

static void shed_replies(struct rdsib_session *session, struct rdsib_flow *flow)
{
	u64 key = flow->keyed.key;

	if (rdsib_flow_shed_replies(session, flow))
		return;
	review_later(&session->outbox, (struct rdsib_key_range) { key, key + 1 });
	rdsib_session_kick(session);
}

/* This may free the flow. */
void rdsib_review_flow(struct rdsib_session *session, struct rdsib_flow *flow)
{
	u16 port = rdsib_flow_recvport(flow);
	bool stalled = rdsib_stall_view_has(&session->proto.stalled, port);

	if (flow->stalled != stalled)
		set_stalled(flow, stalled);
	if (stalled)
		shed_replies(session, flow);
	if (!stalled && rdsib_flow_refused(flow)) {
		flow->route->refusal.last = NULL;
		wake_refused(flow->route, port_bit(port));
	}
	/* A session that has become local needs no grants. */
	if (session->local)
		rdsib_line_leave(flow);
	rdsib_flow_settle(&session->outbox, flow);
}

/* Leaves in @keys those that the budget did not reach. */
static void review_keys(struct rdsib_session *session, struct rdsib_key_range *keys, int *budget)
{
	struct rdsib_flow *flow, *next;

	if (keys->from >= keys->end)
		return;
	flow = rdsib_flow_of(rdsib_tree_from(&session->outbox.flows, keys->from));
	for (; flow && flow->keyed.key < keys->end; flow = next) {
		if (!rdsib_session_spend(session, budget)) {
			keys->from = flow->keyed.key;
			return;
		}
		next = rdsib_flow_after(flow);
		rdsib_review_flow(session, flow);
	}
	*keys = (struct rdsib_key_range) {};
}

static void wake_if_ended(struct rdsib_outbox *outbox, struct rdsib_route *route)
{
	struct rdsib_refusal *refusal = &route->refusal;
	u64 ended = refusal->earlier & outbox->waking_ports;

	refusal->earlier &= ~ended;
	list_del_init(&refusal->node);
	if (refusal->earlier)
		list_add_tail(&refusal->node, &outbox->refused);
	if (ended)
		wake_refused(route, ended);
}

/* Each pass over the routes serves all the ports that unstalled before it began. */
static void wake_earlier_refusals(struct rdsib_session *session, int *budget)
{
	struct rdsib_outbox *outbox = &session->outbox;

	while (outbox->unstalled_ports || !list_empty(&outbox->waking)) {
		if (list_empty(&outbox->waking)) {
			outbox->waking_ports = outbox->unstalled_ports;
			outbox->unstalled_ports = 0;
			list_splice_init(&outbox->refused, &outbox->waking);
		} else if (rdsib_session_spend(session, budget)) {
			wake_if_ended(outbox, list_first_entry(&outbox->waking, struct rdsib_route,
							       refusal.node));
		} else {
			return;
		}
	}
}

/* The peer has stalled or unstalled @port, or RDSIB_ALL_PORTS. */
void rdsib_review_port(struct rdsib_session *session, int port, int *budget)
{
	const struct rdsib_stall_view *stalled = &session->proto.stalled;
	bool all = port == RDSIB_ALL_PORTS;
	struct rdsib_key_range keys = {
		.from = rdsib_port_pair(0, all ? 0 : port),
		.end = rdsib_port_pair(U16_MAX, all ? U16_MAX : port) + 1ULL,
	};

	review_keys(session, &keys, budget);
	if (keys.end)
		review_later(&session->outbox, keys);
	if (all ? stalled->all : rdsib_stall_view_has(stalled, port))
		return;
	session->outbox.unstalled_ports |= all ? U64_MAX : port_bit(port);
	wake_earlier_refusals(session, budget);
}

void rdsib_review_all(struct rdsib_session *session)
{
	int budget = RDSIB_WALK_BUDGET;

	rdsib_review_port(session, RDSIB_ALL_PORTS, &budget);
}

/* For the worker. A review ends before the next begins, so that the high ports get their turn. */
void rdsib_review_continue(struct rdsib_session *session)
{
	struct rdsib_outbox *outbox = &session->outbox;
	int budget = RDSIB_WALK_BUDGET;

	if (!outbox->review.end)
		swap(outbox->review, outbox->next_review);
	review_keys(session, &outbox->review, &budget);
	if (outbox->next_review.end)
		rdsib_session_kick(session);
	budget = RDSIB_WALK_BUDGET;
	wake_earlier_refusals(session, &budget);
}

static void add_earlier(struct rdsib_outbox *outbox, struct rdsib_refusal *refusal, u16 port)
{
	refusal->earlier |= port_bit(port);
	if (list_empty(&refusal->node))
		list_add_tail(&refusal->node, &outbox->refused);
}

/* Let go of the flow of the latest refusal, which is then known by its port's bit alone. */
static void demote_last(struct rdsib_session *session, struct rdsib_route *route)
{
	struct rdsib_flow *flow = route->refusal.last;
	u16 port = rdsib_flow_recvport(flow);

	route->refusal.last = NULL;
	if (rdsib_stall_view_has(&session->proto.stalled, port))
		add_earlier(&session->outbox, &route->refusal, port);
	else
		wake_refused(route, port_bit(port));
	rdsib_flow_settle(&session->outbox, flow);
}

/* The stalled @port has refused a send. With @tell the send fails, and otherwise it blocks. */
void rdsib_refusal_add(struct rdsib_session *session, struct rdsib_route *route, u16 port,
		       bool tell)
{
	struct rdsib_refusal *refusal = &route->refusal;

	if (refusal->last && rdsib_flow_recvport(refusal->last) != port)
		demote_last(session, route);
	refusal->tell = tell || (refusal->tell && (refusal->last || refusal->earlier));
	refusal->last = rdsib_flow_open(session, route, route->sender->port->name.port, port);
	if (!refusal->last)
		add_earlier(&session->outbox, refusal, port);
}

/* The route is leaving its socket or its session, and whoever waits must try again. */
void rdsib_refusal_end(struct rdsib_session *session, struct rdsib_route *route)
{
	struct rdsib_refusal *refusal = &route->refusal;

	if (refusal->last)
		demote_last(session, route);
	if (refusal->earlier)
		wake_refused(route, refusal->earlier);
	refusal->earlier = 0;
	list_del_init(&refusal->node);
}
