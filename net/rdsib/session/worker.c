// SPDX-License-Identifier: GPL-2.0
/* Each session has one worker, which alone changes its links and its state, and one timer. */

#include "session/session.h"

/* Returns whether the caller should dial, with @setup. It then ends the stalls of @watchers. */
static bool session_update(struct rdsib_session *session, struct rdsib_link_setup *setup,
			   struct list_head *watchers)
{
	struct rdsib_peer *peer = &session->peer;
	u64 now = rdsib_now();
	bool dial;

	rdsib_channel_update_links(&session->channel);
	if (!peer->dead)
		rdsib_session_follow_address(session);
	if (!peer->dead)
		rdsib_peer_work(peer, watchers, now);
	if (peer->dead)
		return false;
	dial = rdsib_dial_plan(&session->channel, setup, now);
	rdsib_table_update_evictable(session);
	rdsib_peer_announce_state(peer, RDSIB_OK);
	return dial;
}

/* The session is dead. Returns true the one time that the table's reference is to be dropped. */
static bool session_finish(struct rdsib_peer *peer)
{
	rdsib_channel_drop_links(peer->channel);
	if (peer->state == RDSIB_SESSION_STATE_CLOSED || !rdsib_peer_empty_some(peer))
		return false;
	rdsib_peer_announce_state(peer, RDSIB_OK);
	return true;
}

void rdsib_session_work(struct work_struct *work)
{
	struct rdsib_session *session = container_of(work, struct rdsib_session, peer.work);
	struct rdsib_peer *peer = &session->peer;
	struct rdsib_link_setup setup;
	bool dial, finished;
	LIST_HEAD(watchers);

	rdsib_channel_prepare(&session->channel);

	spin_lock_bh(&peer->lock);
	dial = !peer->dead && session_update(session, &setup, &watchers);
	finished = peer->dead && session_finish(peer);
	spin_unlock_bh(&peer->lock);

	if (dial)
		rdsib_dial(&session->channel, &setup);
	rdsib_rx_stalls_end(&watchers);
	rdsib_remote_work(peer);
	if (finished) {
		timer_delete_sync(&peer->timer.list);
		rdsib_peer_put(peer);
	}
	rdsib_peer_put(peer);
	cond_resched();
}

void rdsib_session_timeout(struct timer_list *timer)
{
	struct rdsib_peer *peer = container_of(timer, struct rdsib_peer, timer.list);
	u64 now;

	spin_lock(&peer->lock);
	now = rdsib_now();
	rdsib_channel_timeout(peer->channel, rdsib_timer_fired(peer, now), now);
	spin_unlock(&peer->lock);
}

/* Drop the link, if there is one, and connect without a pause. */
void rdsib_session_reset(struct rdsib_session *session)
{
	spin_lock_bh(&session->peer.lock);
	if (session->channel.link)
		rdsib_link_fail(session->channel.link, RDSIB_FAIL_RESET);
	rdsib_dial_insist(&session->channel);
	spin_unlock_bh(&session->peer.lock);
}

/* Begin an orderly close, or with @force evict the session. */
void rdsib_session_close(struct rdsib_session *session, bool force)
{
	spin_lock_bh(&session->peer.lock);
	if (force) {
		rdsib_peer_end(&session->peer, RDSIB_STAT_sessions_evicted);
	} else {
		rdsib_peer_order_close(&session->peer);
		rdsib_channel_close(&session->channel);
	}
	spin_unlock_bh(&session->peer.lock);
	if (force)
		rdsib_peer_empty(&session->peer);
}
