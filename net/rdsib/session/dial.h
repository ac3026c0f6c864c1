/* SPDX-License-Identifier: GPL-2.0 */
/* Outgoing attempts: whether to make one, and when. */
#ifndef _RDSIB_DIAL_H
#define _RDSIB_DIAL_H

#include "session/session.h"

void rdsib_dial_limits(const struct rdsib_net *ns, struct rdsib_link_setup *setup);
void rdsib_dial(struct rdsib_session *session, struct rdsib_link_setup *setup);

/* These need the session's lock. */
bool rdsib_dial_wanted(const struct rdsib_session *session);
void rdsib_dial_leave_line(struct rdsib_session *session);
void rdsib_dial_hasten(struct rdsib_session *session);
bool rdsib_dial_plan(struct rdsib_session *session, struct rdsib_link_setup *setup, u64 now);
void rdsib_dial_cancel(struct rdsib_session *session);
void rdsib_dial_failed(struct rdsib_session *session, enum rdsib_failure failure);
void rdsib_dial_link_lost(struct rdsib_session *session, enum rdsib_failure failure, bool was_up);

#endif
