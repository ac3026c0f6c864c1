// SPDX-License-Identifier: GPL-2.0
/* What the RDMA channel does for its peer, for the worker and for the timer. */

#include "channel/private.h"

#define DESERTED_POLL_MS	100
#define BYTES_A_TIMEOUT		SZ_128K

enum rdsib_session_state rdsib_channel_unlinked_state(const struct rdsib_channel *channel)
{
	if (channel->dialer.active)
		return RDSIB_SESSION_STATE_CONNECTING;
	return rdsib_dial_wanted(channel) ? RDSIB_SESSION_STATE_WAITING : RDSIB_SESSION_STATE_IDLE;
}

static enum rdsib_session_state channel_state(const struct rdsib_peer *peer)
{
	const struct rdsib_channel *channel = peer->channel;

	lockdep_assert_held(&peer->lock);
	if (channel->link && !channel->proto.link.ready_received)
		return RDSIB_SESSION_STATE_SYNCING;
	if (channel->link)
		return rdsib_proto_closing(&channel->proto) ? RDSIB_SESSION_STATE_CLOSING :
							      RDSIB_SESSION_STATE_UP;
	return rdsib_channel_unlinked_state(channel);
}

static void channel_reply(struct rdsib_peer *peer, struct rdsib_packet *reply)
{
	if (!(peer->channel->proto.link.features & RDSIB_FEATURE_RETURNS))
		reply->flags &= ~RDSIB_PACKET_COOKIE;
	rdsib_flows_add_reply(peer, reply);
}

static void channel_stop(struct rdsib_peer *peer)
{
	if (peer->channel->link)
		rdsib_link_fail(peer->channel->link, RDSIB_FAIL_RESET);
	rdsib_channel_forget_stream(peer->channel);
}

/* An orderly close needs a link. */
void rdsib_channel_close(struct rdsib_channel *channel)
{
	lockdep_assert_held(&channel->peer->lock);
	rdsib_proto_want_close(&channel->proto, true);
	if (!channel->link)
		rdsib_dial_insist(channel);
}

/* The worker does here what may sleep, before it takes the lock. */
void rdsib_channel_prepare(struct rdsib_channel *channel)
{
	rdsib_ring_stock(channel);
	rdsib_frames_stock(channel);
	rdsib_paths_tell(channel);
	if (channel->foreign)
		rdsib_foreign_ops->prepare(channel->peer);
	if (channel->link)
		rdsib_link_tend_keys(channel->link);
}

/* No socket is left in the namespace, so the link stays only for orphans. */
static void channel_wind_down(struct rdsib_channel *channel, u64 now)
{
	if (!channel->peer->outbox.messages)
		rdsib_proto_want_close(&channel->proto, true);
	if (!rdsib_net_may_be_pinned(channel->peer->ns))
		rdsib_link_fail(channel->link, RDSIB_FAIL_RESET);
	rdsib_timer_work_at(channel->peer, now + DESERTED_POLL_MS);
}

static void channel_work(struct rdsib_peer *peer, u64 now)
{
	struct rdsib_channel *channel = peer->channel;
	const struct rdsib_proto *proto = &channel->proto;

	/* Members stay while another path may yet reach them. */
	if (peer->events.down && !channel->paths.next)
		rdsib_notes_set_down(peer, true);
	rdsib_grants_update(channel);
	if (rdsib_grants_hoarded(channel, now))
		rdsib_peer_end(peer, RDSIB_STAT_sessions_evicted);
	else if (!channel->link)
		rdsib_peer_end_if_unused(peer, proto->introduced || rdsib_channel_owes(channel),
					 proto->close_wanted, now);
	else if (READ_ONCE(peer->ns->deserted))
		channel_wind_down(channel, now);
	if (rdsib_channel_linked(channel)) {
		if (rdsib_receipts_may_ask(&proto->receipts))
			rdsib_flows_resume(peer);
		rdsib_ring_refill(channel);
		rdsib_transmit(peer);
	}
}

const struct rdsib_channel_ops rdsib_rdma_channel = {
	.longest = RDSIB_MAX_MESSAGE,
	.state = channel_state,
	.transmit = rdsib_transmit,
	.queued = rdsib_transmit_queued,
	.hurry = rdsib_transmit_hurry,
	.announce = rdsib_transmit_announce,
	.reply = channel_reply,
	.work = channel_work,
	.poll = rdsib_transmit_poll,
	.must_wait = rdsib_fill_must_wait,
	.watch = rdsib_dial_watch,
	.stop = channel_stop,
};

/*
 * A far end that keeps its link alive must not hold pinned pages for good. It has had @since
 * to move @bytes of them, which takes a while on a slow line.
 */
void rdsib_channel_expect_progress(struct rdsib_channel *channel, u64 since, u32 bytes)
{
	u64 timeouts = max_t(u32, DIV_ROUND_UP(bytes, BYTES_A_TIMEOUT), 1);
	u64 deadline = since + timeouts * channel->proto.link.config.timeout_ms;

	lockdep_assert_held(&channel->peer->lock);
	if (!channel->link)
		return;
	if (rdsib_now() >= deadline)
		rdsib_link_fail(channel->link, RDSIB_FAIL_STUCK);
	else
		rdsib_timer_work_at(channel->peer, deadline);
}

static void channel_watch_link(struct rdsib_channel *channel, u64 now)
{
	enum rdsib_failure failure = rdsib_proto_check_life(&channel->proto, now);
	u32 timeout_ms = channel->proto.link.config.timeout_ms;
	u32 delay_ms = rdsib_link_control_delay_ms(channel->link);
	struct rdsib_peer *peer = channel->peer;

	/* We may hear a far end that no longer hears us, but our heartbeats do not complete. */
	if (failure || delay_ms >= timeout_ms) {
		rdsib_link_fail(channel->link, failure ?: RDSIB_FAIL_STUCK);
		return;
	}
	if (delay_ms)
		rdsib_timer_arm(peer, now + timeout_ms - delay_ms);
	if (now >= rdsib_timer_idle_at(peer) && !rdsib_channel_owes(channel) &&
	    RB_EMPTY_ROOT(&peer->stall_notes) && !channel->grantor.deferred &&
	    !channel->proto.close_wanted) {
		rdsib_proto_want_close(&channel->proto, true);
		rdsib_peer_kick(peer);
	}
	rdsib_transmit_poll(peer);
	rdsib_transmit(peer);
}

/* Returns whether to call again. */
static bool channel_tidy(struct rdsib_channel *channel)
{
	bool again = channel->link && rdsib_link_tidy(channel->link);

	rdsib_fill_tidy(channel);
	return rdsib_ring_tidy(channel) + rdsib_frames_tidy(channel) + again;
}

/* The session's timer has fired. With @tidy, it is time to give back unused memory. */
void rdsib_channel_timeout(struct rdsib_channel *channel, bool tidy, u64 now)
{
	lockdep_assert_held(&channel->peer->lock);
	if (tidy && channel_tidy(channel))
		rdsib_timer_tidy_soon(channel->peer, now);
	if (channel->foreign && rdsib_foreign_ops->timeout(channel->peer, tidy, now))
		rdsib_timer_tidy_soon(channel->peer, now);
	if (rdsib_channel_linked(channel) && !rdsib_channel_is_foreign(channel))
		channel_watch_link(channel, now);
}
