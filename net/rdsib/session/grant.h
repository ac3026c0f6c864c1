/* SPDX-License-Identifier: GPL-2.0 */
/* Granting peers room for long messages, from the node's reassembly budget. */
#ifndef _RDSIB_SESSION_GRANT_H
#define _RDSIB_SESSION_GRANT_H

#include "session/session.h"

/* These need the session's lock. */
void rdsib_grants_update(struct rdsib_session *session);
bool rdsib_grants_hoarded(struct rdsib_session *session, u64 now);

void rdsib_grants_wake(void);

#endif
