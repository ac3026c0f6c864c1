// SPDX-License-Identifier: GPL-2.0

#include "session/ring.h"
#include "session/timer.h"
#include "session/transmit.h"

/* Fire no later than @at. Deadlines that recede cost nothing until then. */
void rdsib_timer_arm(struct rdsib_session *session, u64 at)
{
	u64 now;

	lockdep_assert_held(&session->lock);
	if (at >= session->timer_at || session->dead)
		return;
	now = rdsib_now();
	session->timer_at = at;
	mod_timer(&session->timer, jiffies + (at > now ? msecs_to_jiffies(at - now) : 0));
}

/* Have the worker run no later than @at. Each run forgets these requests. */
void rdsib_timer_work_at(struct rdsib_session *session, u64 at)
{
	session->work_at = min(session->work_at, at);
	rdsib_timer_arm(session, at);
}

/* For the worker: a peer that keeps its link alive must not hold pinned pages for good. */
void rdsib_timer_expect_progress(struct rdsib_session *session, u64 since)
{
	u64 deadline = since + session->proto.link.config.timeout_ms;

	if (!session->link)
		return;
	if (rdsib_now() >= deadline)
		rdsib_link_fail(session->link, RDSIB_FAIL_STUCK);
	else
		rdsib_timer_work_at(session, deadline);
}

/* An atomic allocation failed. The worker may sleep for the memory. */
void rdsib_timer_starved(struct rdsib_session *session)
{
	session->starved = true;
	rdsib_timer_work_at(session, rdsib_now() + RDSIB_RETRY_MS);
}

static void tidy(struct rdsib_session *session, u64 now)
{
	const struct rdsib_grant *grant = &session->proto.tx_grant;
	bool again = rdsib_ring_tidy(session);

	again |= rdsib_pool_trim(session->outbox.pool);
	again |= rdsib_pool_trim(session->outbox.page_pool);
	/* While a large message is open, the grant may be meant for the next one. */
	session->outbox.release_due = rdsib_grant_unused(grant) && !grant->open_large;
	session->tidy_at = again ? now + RDSIB_TIDY_MS : RDSIB_NEVER;
}

static bool idle(const struct rdsib_session *session, u64 now)
{
	return now >= rdsib_timer_idle_at(session) && !rdsib_session_owes(session) &&
	       RB_EMPTY_ROOT(&session->inbox.stalls);
}

/* A peer that no longer hears us may still be heard, but our heartbeats do not complete. */
static enum rdsib_failure check_control_lane(struct rdsib_session *session, u64 now)
{
	u32 timeout_ms = session->proto.link.config.timeout_ms;
	u32 delay_ms = rdsib_link_control_delay_ms(session->link);

	if (delay_ms >= timeout_ms)
		return RDSIB_FAIL_STUCK;
	if (delay_ms)
		rdsib_timer_arm(session, now + timeout_ms - delay_ms);
	return RDSIB_OK;
}

static void watch_link(struct rdsib_session *session, u64 now)
{
	enum rdsib_failure failure = rdsib_proto_check_life(&session->proto, now) ?:
				     check_control_lane(session, now);

	if (failure) {
		rdsib_link_fail(session->link, failure);
		return;
	}
	if (idle(session, now) && !session->proto.close_wanted) {
		session->proto.close_wanted = true;
		rdsib_session_kick(session);
	}
	rdsib_transmit_read_ack(session);
	rdsib_transmit(session);
}

static void expire(struct timer_list *timer)
{
	struct rdsib_session *session = container_of(timer, struct rdsib_session, timer);
	u64 now;

	spin_lock(&session->lock);
	now = rdsib_now();
	session->timer_at = RDSIB_NEVER;
	if (now >= session->tidy_at)
		tidy(session, now);
	if (rdsib_session_linked(session))
		watch_link(session, now);
	if (now >= session->work_at) {
		session->work_at = RDSIB_NEVER;
		rdsib_session_kick(session);
	}
	rdsib_timer_arm(session, min(session->work_at, session->tidy_at));
	spin_unlock(&session->lock);
}

void rdsib_timer_init(struct rdsib_session *session)
{
	timer_setup(&session->timer, expire, 0);
	session->timer_at = RDSIB_NEVER;
	session->work_at = RDSIB_NEVER;
	session->tidy_at = RDSIB_NEVER;
	session->used_at = rdsib_now();
}
