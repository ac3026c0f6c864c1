/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Bringing flows, and the sockets that were refused, in line with what the peer has
 * stalled. What passes the caller's budget is left for the worker, so a flow's
 * "stalled" can lag behind proto.stalled. All calls need the session's lock.
 */
#ifndef _RDSIB_REVIEW_H
#define _RDSIB_REVIEW_H

#include "session/flow.h"

void rdsib_review_flow(struct rdsib_session *session, struct rdsib_flow *flow);
void rdsib_review_port(struct rdsib_session *session, int port, int *budget);
void rdsib_review_all(struct rdsib_session *session);
void rdsib_review_continue(struct rdsib_session *session);

void rdsib_refusal_add(struct rdsib_session *session, struct rdsib_route *route, u16 port,
		       bool tell);
void rdsib_refusal_end(struct rdsib_session *session, struct rdsib_route *route);

#endif
