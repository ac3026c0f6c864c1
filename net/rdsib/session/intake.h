/* SPDX-License-Identifier: GPL-2.0 */
/* Whole messages, on their way from a session to its ports. Needs the lock, and RCU. */
#ifndef _RDSIB_INTAKE_H
#define _RDSIB_INTAKE_H

#include "session/session.h"

/* Consecutive messages for one port are queued there together. */
struct rdsib_intake {
	struct rdsib_session *session;
	struct rdsib_port *port;
	struct rdsib_batch batch;
	bool unheard;			/* a port is stalled, and the sender cannot be told */
};

void rdsib_intake_begin(struct rdsib_intake *intake, struct rdsib_session *session);
void rdsib_intake_add(struct rdsib_intake *intake, struct rdsib_msg *msg);
void rdsib_intake_flush(struct rdsib_intake *intake);
void rdsib_intake_no_port(struct rdsib_session *session, const struct rdsib_packet *reply);
struct rdsib_port *rdsib_intake_port(const struct rdsib_session *session, u16 number);

#endif
