// SPDX-License-Identifier: GPL-2.0

#include "session/event.h"
#include "session/sender.h"

/* Tell a socket of an event that concerns this peer. */
void rdsib_event_report(struct rdsib_session *session, struct rdsib_port *port,
			struct rdsib_event event)
{
	struct rdsib_endpoint peer = rdsib_session_peer(session);

	memcpy(event.addr, &peer.addr, sizeof(event.addr));
	event.scope_id = peer.scope;
	if (!rdsib_port_report(port, &event))
		rdsib_count(&session->tally, events_lost);
}

/* The node id shows a restart even if the session that knew the old one was closed in order. */
static void tell_of_restart(struct rdsib_session *session, struct rdsib_route *route)
{
	struct rdsib_event event = { RDSIB_EVENT_PEER_RESTARTED, route->in_doubt };
	u64 node = session->proto.peer_node;

	if (route->restarts != session->restarts ||
	    (node && route->peer_node && node != route->peer_node)) {
		rdsib_event_report(session, route->sender->port, event);
		route->restarts = session->restarts;
		route->in_doubt = 0;
		route->peer_node = 0;
	}
	if (node)
		route->peer_node = node;
}

void rdsib_events_tell_route(struct rdsib_session *session, struct rdsib_route *route)
{
	struct rdsib_port *port = route->sender->port;
	struct rdsib_event event = {
		.type = session->peer_down ? RDSIB_EVENT_PEER_DOWN : RDSIB_EVENT_PEER_UP,
	};

	tell_of_restart(session, route);
	if (route->told_down != session->peer_down)
		rdsib_event_report(session, port, event);
	route->told_down = session->peer_down;

	/* Only an attempt to connect shows what has become of a peer that hung up. */
	if (READ_ONCE(port->wants_events) && !session->said_goodbye)
		session->dialer.dormant = false;
}

/* For the worker, and for the first routes of a round. */
void rdsib_events_continue(struct rdsib_session *session)
{
	struct rdsib_outbox *outbox = &session->outbox;
	int budget = RDSIB_WALK_BUDGET;
	struct rdsib_route *route;

	while (!list_empty(&outbox->untold) && rdsib_session_spend(session, &budget)) {
		route = list_first_entry(&outbox->untold, struct rdsib_route, session_node);
		list_move_tail(&route->session_node, &outbox->routes);
		rdsib_events_tell_route(session, route);
	}
}

/* The facts may have changed. */
void rdsib_events_tell_all(struct rdsib_session *session)
{
	list_splice_tail_init(&session->outbox.routes, &session->outbox.untold);
	rdsib_events_continue(session);
}
