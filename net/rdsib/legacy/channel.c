// SPDX-License-Identifier: GPL-2.0
/*
 * What the legacy channel does for its peer, and for the RDMA channel, which dials for it and
 * holds its link. Its state lasts as long as the session, since an old link may still hold pages.
 */

#include "legacy/private.h"

#define HANG_UP_POLL_MS		10

static bool legacy_hanging_up(const struct rdsib_peer *peer)
{
	return peer->close_ordered || READ_ONCE(peer->ns->deserted);
}

/* Returns when the link will have been silent or stuck for too long. */
static u64 legacy_life_deadline(const struct rdsib_legacy *legacy)
{
	u64 since = legacy->in.reserved ? legacy->in.moved_at : legacy->facts.heard_at;

	if (legacy->out.requests)
		since = min(since, legacy->out.progress_at);
	return since + rdsib_tunable(legacy->peer->ns, peer_timeout_ms);
}

/* This also serves a session that has ended, or has changed its channel. */
static void legacy_reap(struct rdsib_peer *peer)
{
	rdsib_legacy_keys_advance(rdsib_legacy_of(peer));
	rdsib_legacy_steps_reap(rdsib_legacy_of(peer));
}

/* What is overdue waits for a credit or a completion, and those come by themselves. */
static void legacy_transmit(struct rdsib_peer *peer)
{
	struct rdsib_legacy *legacy = rdsib_legacy_of(peer);
	u64 now = rdsib_now(), send_at;

	legacy_reap(peer);
	if (unlikely(peer->moving || peer->dead) || !rdsib_channel_linked(peer->channel))
		return;
	rdsib_legacy_send(legacy, legacy_hanging_up(peer), now);
	send_at = rdsib_legacy_send_deadline(legacy);
	rdsib_timer_arm(peer, min(legacy_life_deadline(legacy),
				  send_at > now ? send_at : RDSIB_NEVER));
}

static void legacy_batch_done(struct rdsib_peer *peer)
{
	rdsib_legacy_ring_refill(rdsib_legacy_of(peer));
	legacy_transmit(peer);
}

/* The first message on a channel with no link has the worker dial. */
static void legacy_queued(struct rdsib_peer *peer)
{
	if (!peer->linked && peer->outbox.messages == 1)
		rdsib_peer_kick(peer);
	else if (rdsib_legacy_of(peer)->out.requests < RDSIB_LEGACY_WINDOW)
		legacy_transmit(peer);
}

static void legacy_hurry(struct rdsib_peer *peer, u64 seq)
{
	rdsib_legacy_hurry(rdsib_legacy_of(peer), seq);
	legacy_transmit(peer);
}

/* An ack that was asked for is on its way, or will be once the adapter has caught up. */
static bool legacy_poll(struct rdsib_peer *peer)
{
	return rdsib_legacy_of(peer)->out.requests;
}

static void legacy_reply(struct rdsib_peer *peer, struct rdsib_packet *reply)
{
	rdsib_flows_add_reply(peer, reply);
}

static enum rdsib_session_state legacy_state(const struct rdsib_peer *peer)
{
	return peer->linked ? RDSIB_SESSION_STATE_UP : rdsib_channel_unlinked_state(peer->channel);
}

/* The far end resends what it has not seen acked, and a new session would deliver that again. */
static bool legacy_may_be_resent(const struct rdsib_legacy *legacy)
{
	return legacy->in.expected > legacy->in.settled + 1;
}

/*
 * There is no orderly close, so we hang up once nothing is in doubt in either direction. Linux's
 * RDS then calls again at once, which is why a session is never closed for being idle. A far
 * end that keeps sending never shows that it has seen the latest ack, so that wait has a limit.
 */
static void legacy_hang_up(struct rdsib_legacy *legacy, u64 now)
{
	struct rdsib_peer *peer = legacy->peer;

	legacy->hang_up_at = legacy->hang_up_at ?: now + rdsib_tunable(peer->ns, heartbeat_ms);
	if (!peer->outbox.messages && !legacy->out.requests &&
	    legacy->out.ack_told == legacy->in.ack &&
	    (!legacy_may_be_resent(legacy) || now >= legacy->hang_up_at))
		rdsib_peer_end(peer, RDSIB_STAT_sessions_closed);
	else if (!rdsib_net_may_be_pinned(peer->ns))
		rdsib_link_fail(rdsib_legacy_link(legacy), RDSIB_FAIL_RESET);
	rdsib_timer_work_at(peer, now + HANG_UP_POLL_MS);
}

static void legacy_work(struct rdsib_peer *peer, u64 now)
{
	if (peer->events.down)
		rdsib_notes_set_down(peer, true);
	if (!peer->linked)
		rdsib_peer_end_if_unused(peer, rdsib_channel_owes(peer->channel) ||
					 legacy_may_be_resent(rdsib_legacy_of(peer)),
					 peer->close_ordered, now);
	if (!rdsib_channel_linked(peer->channel))
		return;
	legacy_batch_done(peer);
	if (legacy_hanging_up(peer))
		legacy_hang_up(rdsib_legacy_of(peer), now);
	else
		rdsib_legacy_of(peer)->hang_up_at = 0;
}

static void legacy_stop(struct rdsib_peer *peer)
{
	if (peer->linked)
		rdsib_link_fail(peer->channel->link, RDSIB_FAIL_RESET);
}

static bool legacy_timeout(struct rdsib_peer *peer, bool tidy, u64 now)
{
	struct rdsib_legacy *legacy = rdsib_legacy_of(peer);
	u32 timeout_ms = rdsib_tunable(peer->ns, peer_timeout_ms);
	struct rdsib_link *link = peer->channel->link;

	if (rdsib_channel_is_foreign(peer->channel) && link) {
		if (now >= legacy->facts.heard_at + timeout_ms)
			rdsib_link_fail(link, RDSIB_FAIL_SILENT);
		else if (now >= legacy_life_deadline(legacy) ||
			 rdsib_link_control_delay_ms(link) >= timeout_ms)
			rdsib_link_fail(link, RDSIB_FAIL_STUCK);
		legacy_transmit(peer);
	}
	return tidy && rdsib_legacy_ring_tidy(legacy) + rdsib_pool_trim(legacy->fragments.pool);
}

static void legacy_prepare(struct rdsib_peer *peer)
{
	rdsib_legacy_ring_stock(rdsib_legacy_of(peer));
}

static void legacy_link_up(struct rdsib_peer *peer)
{
	struct rdsib_legacy *legacy = rdsib_legacy_of(peer);
	u64 now = rdsib_now();

	legacy->facts.version = rdsib_link_setup(peer->channel->link)->version;
	legacy->facts.heard_at = now;
	legacy->hang_up_at = 0;
	rdsib_legacy_out_link_up(legacy, now);
	legacy_batch_done(peer);
}

static void legacy_link_lost(struct rdsib_peer *peer)
{
	struct rdsib_legacy *legacy = rdsib_legacy_of(peer);

	rdsib_legacy_steps_link_lost(legacy);
	rdsib_legacy_keys_link_lost(legacy);
	rdsib_legacy_in_link_lost(legacy);
	rdsib_legacy_ring_release(legacy);
	rdsib_fragments_rewind(&legacy->fragments);
}

/* The channel has no link. */
static void legacy_forget(struct rdsib_peer *peer)
{
	struct rdsib_legacy *legacy = rdsib_legacy_of(peer);

	rdsib_fragments_free(&legacy->fragments, &legacy->fragments.waiting);
	rdsib_legacy_in_forget(legacy);
	rdsib_legacy_out_begin(legacy);
}

static void legacy_describe(const struct rdsib_peer *peer, struct rdsib_queue_facts *facts)
{
	const struct rdsib_legacy *legacy = rdsib_legacy_of(peer);

	*facts = (struct rdsib_queue_facts) {
		.unacked_bytes = legacy->fragments.payload,
		.credits = legacy->out.flow_control ? legacy->out.credits :
						      RDSIB_LEGACY_WINDOW - legacy->out.requests,
		.ring = legacy->ring.count,
		.packet_size = RDSIB_LEGACY_FRAGMENT,
	};
}

/* Every link is gone, and the worker has run since. */
static void legacy_destroy(struct rdsib_foreign *facts)
{
	struct rdsib_legacy *legacy = container_of(facts, struct rdsib_legacy, facts);

	rdsib_fragments_free(&legacy->fragments, &legacy->fragments.waiting);
	rdsib_pool_destroy(legacy->fragments.pool);
	rdsib_pool_destroy(legacy->ring.pool);
	kfree(legacy);
}

static struct rdsib_foreign *legacy_create(struct rdsib_peer *peer)
{
	struct rdsib_legacy *legacy = kzalloc(sizeof(*legacy), GFP_ATOMIC | __GFP_NOWARN);

	if (!legacy)
		return NULL;
	legacy->peer = peer;
	INIT_LIST_HEAD(&legacy->steps.list);
	rdsib_legacy_keys_init(&legacy->keys);
	rdsib_legacy_out_begin(legacy);
	if (rdsib_fragments_init(&legacy->fragments) && rdsib_legacy_ring_init(&legacy->ring))
		return &legacy->facts;
	legacy_destroy(&legacy->facts);
	return NULL;
}

const struct rdsib_foreign_ops rdsib_legacy_ops = {
	.channel = {
		.longest = RDSIB_LEGACY_LONGEST,
		.state = legacy_state,
		.transmit = legacy_transmit,
		.queued = legacy_queued,
		.reply = legacy_reply,
		.work = legacy_work,
		.poll = legacy_poll,
		.hurry = legacy_hurry,
		.watch = rdsib_dial_watch,
		.stop = legacy_stop,
	},
	.dialect = {
		.ports = { RDSIB_LEGACY_PORT, RDSIB_LEGACY_PORT6 },
		.versions = { RDSIB_LEGACY_4_1, RDSIB_LEGACY_3_1 },
		.ring = RDSIB_LEGACY_MAX_RING,
		.window = RDSIB_LEGACY_WINDOW,
		.encode = rdsib_legacy_greeting_encode,
		.decode = rdsib_legacy_greeting_decode,
		.upcalls = {
			.frame = rdsib_legacy_receive,
			.sent = rdsib_legacy_completed,
			.batch_done = legacy_batch_done,
		},
	},
	.create = legacy_create,
	.destroy = legacy_destroy,
	.prepare = legacy_prepare,
	.link_up = legacy_link_up,
	.link_lost = legacy_link_lost,
	.forget = legacy_forget,
	.reap = legacy_reap,
	.timeout = legacy_timeout,
	.describe = legacy_describe,
};
