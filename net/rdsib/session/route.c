// SPDX-License-Identifier: GPL-2.0

#include "session/event.h"
#include "session/loss.h"
#include "session/review.h"
#include "session/sender.h"
#include "session/table.h"
#include "session/timer.h"

/* The route is new, or its last session has died and let go of it. */
void rdsib_route_attach(struct rdsib_session *session, struct rdsib_route *route)
{
	route->unasked = (struct rdsib_load) {};
	route->last_bufid = 0;
	route->waiting = false;
	route->restarts = session->restarts;
	route->told_down = false;
	list_add_tail(&route->session_node, &session->outbox.routes);
	rcu_assign_pointer(route->session, session);

	rdsib_table_add_user(session, route->sender->port->payer.user);
	if (session->proto.link.ready_received)
		rdsib_events_tell_route(session, route);
}

void rdsib_route_charge(struct rdsib_session *session, struct rdsib_route *route,
			struct rdsib_msg *msg)
{
	msg->tx.route = route;
	session->outbox.messages++;
	route->messages++;
	rdsib_load_add(&route->held, msg->len, msg->memory);
	rdsib_sender_account(route->sender, msg->len, msg->memory);
	rdsib_queue_add(RDSIB_UNSENT, &route->sender->port->payer, msg->memory);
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

/* It has no message and no refusal, and so is on no flow. */
static void free_route(struct rdsib_route *route)
{
	rdsib_payer_put(&route->orphan_payer);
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
	rdsib_queue_add(RDSIB_UNSENT,
			route->sender ? &route->sender->port->payer : &route->orphan_payer,
			-refund->load.memory);
	if (route->sender) {
		route->waiting = false;
		rdsib_sender_account(route->sender, -refund->load.payload, -refund->load.memory);
		rdsib_sender_room_made(route->sender);
	} else {
		rdsib_user_release_orphans(route->orphan_payer.user, refund->load.memory);
		if (!route->messages)
			free_route(route);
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

static void make_orphan(struct rdsib_session *session, struct rdsib_route *route)
{
	u64 timeout_s = rdsib_tunable(session->ns, orphan_timeout_s);
	struct rdsib_payer *payer = &route->sender->port->payer;
	struct rdsib_outbox *outbox = &session->outbox;

	rdsib_sender_account(route->sender, -route->held.payload, -route->held.memory);
	rdsib_payer_copy(&route->orphan_payer, payer);
	rdsib_queue_add(RDSIB_UNSENT, payer, -route->held.memory);
	rdsib_queue_add(RDSIB_UNSENT, &route->orphan_payer, route->held.memory);
	route->sender = NULL;

	/* Whole seconds, so that many orphans expire in one pass. */
	route->expires_at = round_up(rdsib_now() + timeout_s * MSEC_PER_SEC, timeout_s ? 1024 : 1);
	outbox->orphans_due_at = min(outbox->orphans_due_at, route->expires_at);
	rdsib_timer_work_at(session, route->expires_at);
}

/* The socket is closing. Call until this returns true, and the route is the session's. */
bool rdsib_route_abandon(struct rdsib_session *session, struct rdsib_route *route)
{
	struct rdsib_account *user = route->sender->port->payer.user;

	if (route->messages && !route->past_orphan_limit)
		route->past_orphan_limit = !rdsib_user_adopt_orphans(user, route->held.memory);
	if (route->past_orphan_limit &&
	    !rdsib_loss_of_route(session, route, RDSIB_ALL_PORTS, RDSIB_STAT_drop_orphan_limit))
		return false;

	rdsib_refusal_end(session, route);
	list_del(&route->session_node);
	if (route->messages)
		make_orphan(session, route);
	else
		free_route(route);
	return true;
}

/* An eviction is news only if it cost something. */
static void cut_loose(struct rdsib_session *session, struct rdsib_route *route)
{
	struct rdsib_event event = { RDSIB_EVENT_EVICTED, route->evicted };
	struct rdsib_sender *sender = route->sender;

	if (route->evicted)
		rdsib_event_report(session, sender->port, event);
	route->evicted = 0;
	rdsib_refusal_end(session, route);
	list_del(&route->session_node);

	/* A socket that wants events keeps the route, to compare the next session's peer. */
	if (!READ_ONCE(sender->port->wants_events))
		route->peer_node = 0;
	if (!route->peer_node)
		atomic_inc(&sender->stale_routes);
	/* The last touch: whoever sees this may free the route and the sender. */
	smp_store_release((void **)&route->session, NULL);
}

/* The session has died and dropped its messages. Returns false if the budget ran out. */
bool rdsib_routes_cut_loose(struct rdsib_session *session, int *budget)
{
	struct rdsib_route *route, *next;

	rdsib_events_continue(session);
	if (!list_empty(&session->outbox.untold))
		return false;
	list_for_each_entry_safe(route, next, &session->outbox.routes, session_node) {
		if (!rdsib_session_spend(session, budget))
			return false;
		cut_loose(session, route);
	}
	return true;
}
