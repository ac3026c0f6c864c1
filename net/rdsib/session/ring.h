/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The receive ring, which follows the traffic. Its buffers take several pages, and
 * the packet size cannot change once the peer knows it. So from then on a session
 * always has RDSIB_MIN_RING of them, posted or spare, which no message pins.
 */
#ifndef _RDSIB_RING_H
#define _RDSIB_RING_H

#include "session/session.h"

void rdsib_ring_stock(struct rdsib_session *session);

/* These need the session's lock. */
void rdsib_ring_choose_size(struct rdsib_session *session);
void rdsib_ring_keep_minimum(struct rdsib_session *session);
void rdsib_ring_find_spare(struct rdsib_session *session, struct rdsib_buf *buf, size_t len);
void rdsib_ring_refill(struct rdsib_session *session);
bool rdsib_ring_tidy(struct rdsib_session *session);
void rdsib_ring_release(struct rdsib_session *session);

#endif
