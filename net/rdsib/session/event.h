/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Telling sockets what has become of the peer. The session holds the facts, and
 * each route what its socket has been told. All calls need the session's lock.
 */
#ifndef _RDSIB_EVENT_H
#define _RDSIB_EVENT_H

#include "session/route.h"

void rdsib_event_report(struct rdsib_session *session, struct rdsib_port *port,
			struct rdsib_event event);
void rdsib_events_tell_route(struct rdsib_session *session, struct rdsib_route *route);
void rdsib_events_tell_all(struct rdsib_session *session);
void rdsib_events_continue(struct rdsib_session *session);

static inline void rdsib_events_peer_is_up(struct rdsib_session *session, bool up)
{
	session->peer_down = !up;
	rdsib_events_tell_all(session);
}

#endif
