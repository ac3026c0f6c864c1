/* SPDX-License-Identifier: GPL-2.0 */
/* The receive ring, which follows the traffic. All calls need the session's lock. */
#ifndef _RDSIB_RING_H
#define _RDSIB_RING_H

#include "session/session.h"

struct rdsib_pool *rdsib_ring_pool(struct rdsib_session *session);
void rdsib_ring_refill(struct rdsib_session *session);
bool rdsib_ring_tidy(struct rdsib_session *session);
void rdsib_ring_release(struct rdsib_session *session);

#endif
