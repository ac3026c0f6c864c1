/* SPDX-License-Identifier: GPL-2.0 */
/* The peer's operations on our regions. The session's worker carries them out. */
#ifndef _RDSIB_SERVE_H
#define _RDSIB_SERVE_H

#include "session/session.h"

void rdsib_serve_run(struct rdsib_session *session);

/* These need the session's lock. */
enum rdsib_failure rdsib_serve_request(struct rdsib_session *session,
				       const struct rdsib_wire_op *op);
void rdsib_serve_link_lost(struct rdsib_session *session);

#endif
