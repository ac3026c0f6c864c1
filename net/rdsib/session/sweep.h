/* SPDX-License-Identifier: GPL-2.0 */
/*
 * When a user, namespace or cgroup has too much unread, all its ports stall, the
 * empty ones too. The wire can only name ports, so the worker sweeps the namespace
 * for them. A session does so only once it has met such a port, gets a link, is asked
 * to grant a long message, or hears the alarm. All calls need the session's lock.
 */
#ifndef _RDSIB_SWEEP_H
#define _RDSIB_SWEEP_H

#include "session/session.h"

bool rdsib_sweep_is_current(struct rdsib_session *session);
void rdsib_sweep_before_credits(struct rdsib_session *session);
void rdsib_sweep_begin(struct rdsib_session *session);
bool rdsib_sweep_continue(struct rdsib_session *session, struct list_head *watchers);

#endif
