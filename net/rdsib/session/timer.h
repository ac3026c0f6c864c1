/* SPDX-License-Identifier: GPL-2.0 */
/* A session's one timer. All but the first call need the session's lock. */
#ifndef _RDSIB_TIMER_H
#define _RDSIB_TIMER_H

#include "session/session.h"

/* How often memory that has gone unused is given back. */
#define RDSIB_TIDY_MS	1000
/* How soon the worker tries again for memory, or for a credit. */
#define RDSIB_RETRY_MS	4

void rdsib_timer_init(struct rdsib_session *session);
void rdsib_timer_arm(struct rdsib_session *session, u64 at);
void rdsib_timer_work_at(struct rdsib_session *session, u64 at);
void rdsib_timer_expect_progress(struct rdsib_session *session, u64 since);
void rdsib_timer_starved(struct rdsib_session *session);

/* There may be something to give back later. */
static inline void rdsib_timer_tidy_soon(struct rdsib_session *session, u64 now)
{
	if (session->tidy_at != RDSIB_NEVER)
		return;
	session->tidy_at = now + RDSIB_TIDY_MS;
	rdsib_timer_arm(session, session->tidy_at);
}

/* The session has carried a message. */
static inline void rdsib_timer_used(struct rdsib_session *session, u64 now)
{
	session->used_at = now;
	rdsib_timer_tidy_soon(session, now);
}

/* When the session will have been idle for long enough to close. */
static inline u64 rdsib_timer_idle_at(const struct rdsib_session *session)
{
	u64 idle_s = rdsib_tunable(session->ns, idle_close_s);

	return idle_s ? session->used_at + idle_s * MSEC_PER_SEC : RDSIB_NEVER;
}

#endif
