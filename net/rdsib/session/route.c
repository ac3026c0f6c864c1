// SPDX-License-Identifier: GPL-2.0

#include "session/flow.h"
#include "session/loss.h"
#include "session/sender.h"
#include "session/timer.h"

void rdsib_route_charge(struct rdsib_session *session, struct rdsib_route *route,
			struct rdsib_msg *msg)
{
	msg->tx.route = route;
	session->outbox.messages++;
	route->messages++;
	rdsib_load_add(&route->held, msg->len, msg->memory);
	rdsib_sender_account(route->sender, msg->len, msg->memory);
}

/*
 * The message's last packet is in a frame. Returns whether to ask for an ack:
 * once in each half of the send buffer keeps a steady sender from ever waiting.
 */
bool rdsib_route_framed(struct rdsib_route *route, const struct rdsib_msg *msg)
{
	struct rdsib_load *unasked = &route->unasked;

	route->last_bufid = msg->tx.bufid;
	if (!route->sender)
		return false;
	rdsib_load_add(unasked, msg->len, msg->memory);
	if (!route->waiting &&
	    !rdsib_load_fills(unasked->payload, unasked->memory, rdsib_sndbuf(route->sender) / 2))
		return false;
	*unasked = (struct rdsib_load) {};
	return true;
}

static void leave_session(struct rdsib_session *session, struct rdsib_route *route)
{
	rdsib_flows_disown(session, route);
	list_del(&route->session_node);
	list_del(&route->refusal.node);
}

static void free_route(struct rdsib_session *session, struct rdsib_route *route)
{
	leave_session(session, route);
	rdsib_user_put(route->user);
	kfree(route);
}

/* An orphan goes with its last message. */
void rdsib_refund_settle(struct rdsib_session *session, struct rdsib_refund *refund)
{
	struct rdsib_route *route = refund->route;

	if (!route)
		return;
	session->outbox.messages -= refund->messages;
	route->messages -= refund->messages;
	rdsib_load_add(&route->held, -refund->load.payload, -refund->load.memory);
	if (route->sender) {
		route->waiting = false;
		rdsib_sender_account(route->sender, -refund->load.payload, -refund->load.memory);
		rdsib_sender_room_made(route->sender);
	} else {
		rdsib_user_release_orphans(route->user, refund->load.memory);
		if (!route->messages)
			free_route(session, route);
	}
	*refund = (struct rdsib_refund) {};
}

/* The message is off every list, and the caller's to free or to deliver. */
void rdsib_refund_add(struct rdsib_session *session, struct rdsib_refund *refund,
		      const struct rdsib_msg *msg)
{
	if (!msg->tx.route) {
		session->outbox.replies--;
		return;
	}
	if (refund->route != msg->tx.route) {
		rdsib_refund_settle(session, refund);
		refund->route = msg->tx.route;
	}
	refund->messages++;
	rdsib_load_add(&refund->load, msg->len, msg->memory);
}

static u64 port_bit(u16 port)
{
	return BIT_ULL(port % 64);
}

void rdsib_route_refused(struct rdsib_session *session, struct rdsib_route *route, u16 port,
			 bool tell)
{
	struct rdsib_refusal *refusal = &route->refusal;

	if (list_empty(&refusal->node)) {
		list_add_tail(&refusal->node, &session->outbox.refused);
		refusal->tell = false;
	} else if (refusal->last >= 0 && refusal->last != port) {
		refusal->earlier |= port_bit(refusal->last);
	}
	refusal->last = port;
	refusal->tell |= tell;
}

/* The stall of @port, or of RDSIB_ALL_PORTS, may have ended. */
void rdsib_routes_wake_refused(struct rdsib_session *session, int port)
{
	const struct rdsib_stall_view *stalled = &session->proto.stalled;
	bool all = port == RDSIB_ALL_PORTS;
	struct rdsib_route *route, *next;

	if (all ? stalled->all : rdsib_stall_view_has(stalled, port))
		return;
	list_for_each_entry_safe(route, next, &session->outbox.refused, refusal.node) {
		struct rdsib_refusal *refusal = &route->refusal;
		u64 ended = refusal->earlier & (all ? U64_MAX : port_bit(port));

		refusal->earlier &= ~ended;
		if (refusal->last >= 0 && !rdsib_stall_view_has(stalled, refusal->last)) {
			ended |= port_bit(refusal->last);
			refusal->last = -1;
		}
		if (refusal->last < 0 && !refusal->earlier)
			list_del_init(&refusal->node);
		if (ended)
			rdsib_sender_unstalled(route->sender, refusal->tell ? ended : 0);
	}
}

/* The socket is closing. The route is the session's from here. */
void rdsib_route_abandon(struct rdsib_session *session, struct rdsib_route *route)
{
	u64 timeout_s = rdsib_tunable(session->ns, orphan_timeout_s);
	struct rdsib_sender *sender = route->sender;

	if (route->messages && !rdsib_user_adopt_orphans(sender->user, route->held.memory))
		rdsib_loss_of_route(session, route, RDSIB_ALL_PORTS, RDSIB_STAT_drop_orphan_limit);
	if (!route->messages) {
		free_route(session, route);
		return;
	}

	rdsib_sender_account(sender, -route->held.payload, -route->held.memory);
	list_del_init(&route->refusal.node);
	route->sender = NULL;
	route->user = rdsib_user_get(sender->user);
	/* Whole seconds, so that many orphans expire in one pass. */
	route->expires_at = round_up(rdsib_now() + timeout_s * MSEC_PER_SEC, timeout_s ? 1024 : 1);
	list_move_tail(&route->session_node, &session->outbox.orphans);
	rdsib_timer_work_at(session, route->expires_at);
}

void rdsib_routes_expire(struct rdsib_session *session, u64 now)
{
	struct rdsib_route *route;
	bool any = false;

	list_for_each_entry(route, &session->outbox.orphans, session_node) {
		if (now >= route->expires_at)
			any = true;
		else
			rdsib_timer_work_at(session, route->expires_at);
	}
	if (any)
		rdsib_loss_of_orphans(session, now);
}

/* The session has died and dropped its messages, so no orphan is left. */
void rdsib_routes_cut_loose(struct rdsib_session *session)
{
	struct rdsib_route *route, *next;

	list_for_each_entry_safe(route, next, &session->outbox.routes, session_node) {
		leave_session(session, route);
		atomic_inc(&route->sender->stale_routes);
		/* The last touch: whoever sees this may free the route and the sender. */
		smp_store_release((void **)&route->session, NULL);
	}
}

void rdsib_routes_peer_is_up(struct rdsib_session *session, bool up)
{
	struct rdsib_event event = { .type = up ? RDSIB_EVENT_PEER_UP : RDSIB_EVENT_PEER_DOWN };
	struct rdsib_route *route;

	list_for_each_entry(route, &session->outbox.routes, session_node) {
		if (route->told_down == up)
			rdsib_session_report(session, route->sender->port, event);
		route->told_down = !up;
	}
}

/* Every socket hears of a restart. An eviction is news only if it cost something. */
void rdsib_routes_report_loss(struct rdsib_session *session, enum rdsib_event_type type)
{
	struct rdsib_route *route;

	list_for_each_entry(route, &session->outbox.routes, session_node) {
		if (route->lost || type == RDSIB_EVENT_PEER_RESTARTED)
			rdsib_session_report(session, route->sender->port,
					     (struct rdsib_event) { type, route->lost });
		route->lost = 0;
	}
}
