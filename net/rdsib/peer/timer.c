// SPDX-License-Identifier: GPL-2.0
/* A session has many deadlines, and one timer. */

#include "peer/peer.h"

/* Fire no later than @at. A deadline that recedes costs nothing until the timer fires. */
void rdsib_timer_arm(struct rdsib_peer *peer, u64 at)
{
	u64 now;

	lockdep_assert_held(&peer->lock);
	if (at >= peer->timer.fires_at || peer->dead)
		return;
	now = rdsib_now();
	peer->timer.fires_at = at;
	mod_timer(&peer->timer.list, jiffies + (at > now ? msecs_to_jiffies(at - now) : 0));
}

/* Have the worker run no later than @at. Only the earliest time is kept, so each run asks anew. */
void rdsib_timer_work_at(struct rdsib_peer *peer, u64 at)
{
	peer->timer.work_at = min(peer->timer.work_at, at);
	rdsib_timer_arm(peer, at);
}

/* The session has taken memory that it may be able to give back later. */
void rdsib_timer_tidy_soon(struct rdsib_peer *peer, u64 now)
{
	lockdep_assert_held(&peer->lock);
	if (peer->timer.tidy_at != RDSIB_NEVER)
		return;
	peer->timer.tidy_at = now + RDSIB_TIDY_MS;
	rdsib_timer_arm(peer, peer->timer.tidy_at);
}

void rdsib_timer_used(struct rdsib_peer *peer, u64 now)
{
	peer->timer.used_at = now;
	rdsib_timer_tidy_soon(peer, now);
}

/* Returns when the session will have been idle for long enough to close. */
u64 rdsib_timer_idle_at(const struct rdsib_peer *peer)
{
	u64 idle_s = rdsib_tunable(peer->ns, idle_close_s);

	return idle_s ? peer->timer.used_at + idle_s * MSEC_PER_SEC : RDSIB_NEVER;
}

/* Returns whether it is time to give back unused memory. */
bool rdsib_timer_fired(struct rdsib_peer *peer, u64 now)
{
	struct rdsib_timer *timer = &peer->timer;
	bool tidy = now >= timer->tidy_at;

	timer->fires_at = RDSIB_NEVER;
	if (tidy)
		timer->tidy_at = RDSIB_NEVER;
	if (now >= timer->work_at) {
		timer->work_at = RDSIB_NEVER;
		rdsib_peer_kick(peer);
	}
	rdsib_timer_arm(peer, min(timer->work_at, timer->tidy_at));
	return tidy;
}
