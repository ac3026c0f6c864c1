// SPDX-License-Identifier: GPL-2.0

#include "object/budget.h"
#include "session/ring.h"
#include "session/timer.h"

static struct rdsib_pool **pool_place(struct rdsib_session *session, u32 size)
{
	return &session->inbox.pools[ilog2(size / RDSIB_MIN_PACKET_SIZE)];
}

/* Returns NULL for lack of memory. A pool lasts as long as the session. */
static struct rdsib_pool *pool_for(struct rdsib_session *session, u32 size)
{
	struct rdsib_pool **pool = pool_place(session, size);

	if (unlikely(!*pool))
		*pool = rdsib_pool_create(size, GFP_ATOMIC | __GFP_NOWARN);
	if (*pool && session->link)
		WRITE_ONCE((*pool)->node, rdsib_link_info(session->link)->numa_node);
	return *pool;
}

/* The pool that keeps the minimum. A buffer of our own packet size serves any that is agreed. */
static struct rdsib_pool *own_pool(struct rdsib_session *session)
{
	return *pool_place(session, session->proto.own_packet_size);
}

static u32 own_spares_needed(const struct rdsib_proto *proto)
{
	u32 posted = rdsib_credits_ring(&proto->link.data);

	if (proto->packet_size != proto->own_packet_size)
		posted = 0;
	return proto->introduced && posted < RDSIB_MIN_RING ? RDSIB_MIN_RING - posted : 0;
}

/* The number of posted buffers has changed. */
void rdsib_ring_keep_minimum(struct rdsib_session *session)
{
	struct rdsib_pool *pool = own_pool(session);

	if (pool)
		WRITE_ONCE(pool->nr_reserved, own_spares_needed(&session->proto));
}

/* @buf holds a frame of @len bytes. Its messages may pin it if another can take its place. */
void rdsib_ring_find_spare(struct rdsib_session *session, struct rdsib_buf *buf, size_t len)
{
	const struct rdsib_proto *proto = &session->proto;
	struct rdsib_pool *pool = buf->pool;

	buf->spare = true;
	if (pool == own_pool(session))
		buf->spare = rdsib_worth_pinning(buf, len) && pool->size == proto->packet_size &&
			     rdsib_pool_stock(pool, own_spares_needed(proto), GFP_ATOMIC);
}

static bool about_to_meet_peer(const struct rdsib_session *session)
{
	const struct rdsib_link *dialled = session->dialer.link;

	return !session->proto.introduced &&
	       (session->offered || (dialled && rdsib_link_established(dialled)));
}

/* For the worker, without the lock, since it may compact memory. It kills no process for it. */
void rdsib_ring_stock(struct rdsib_session *session)
{
	struct rdsib_pool *pool = NULL;
	gfp_t effort;

	spin_lock_bh(&session->lock);
	effort = about_to_meet_peer(session) ? __GFP_RETRY_MAYFAIL : __GFP_NORETRY;
	if (about_to_meet_peer(session) || (session->starved && session->link))
		pool = pool_for(session, session->proto.own_packet_size);
	if (pool)
		rdsib_timer_tidy_soon(session, rdsib_now());
	spin_unlock_bh(&session->lock);
	if (pool)
		rdsib_pool_stock(pool, RDSIB_MIN_RING, GFP_KERNEL | effort);
}

/* The first HELLO is about to go. If memory is too fragmented, it offers frames of one page. */
void rdsib_ring_choose_size(struct rdsib_session *session)
{
	struct rdsib_proto *proto = &session->proto;
	struct rdsib_pool *pool;

	if (proto->introduced || proto->own_packet_size <= PAGE_SIZE)
		return;
	pool = pool_for(session, proto->own_packet_size);
	if (pool && rdsib_pool_stock(pool, RDSIB_MIN_RING, GFP_ATOMIC))
		return;
	proto->own_packet_size = PAGE_SIZE;
	rdsib_count(&session->tally, small_frame_sessions);
}

static struct rdsib_buf *take_buffer(struct rdsib_session *session, u32 size)
{
	struct rdsib_pool *pool = pool_for(session, size);

	return pool ? rdsib_pool_take(pool, GFP_ATOMIC) : NULL;
}

/* Make the session's share of the reserve fit a ring of @buffers. Less always succeeds. */
static bool reserve(struct rdsib_session *session, u32 buffers)
{
	u64 bytes = (u64)(buffers - RDSIB_MIN_RING) * session->proto.packet_size;
	const struct rdsib_payer *payer = &session->ns->payer;
	struct rdsib_inbox *inbox = &session->inbox;

	if (bytes < inbox->ring_bytes)
		rdsib_reserve_return(RDSIB_RINGS, payer, inbox->ring_bytes - bytes);
	else if (bytes > inbox->ring_bytes &&
		 !rdsib_reserve_take(RDSIB_RINGS, payer, bytes - inbox->ring_bytes))
		return false;
	inbox->ring_bytes = bytes;
	return true;
}

/* A trickle runs low on credits too, but it does not go round the ring within a tidying. */
static void consider_growing(struct rdsib_session *session)
{
	struct rdsib_proto *proto = &session->proto;
	u32 target = proto->link.ring_target;
	u32 grown = min(2 * target, rdsib_link_setup(session->link)->data_ring);

	if (grown == target || session->inbox.recent_frames < target ||
	    !rdsib_window_running_low(proto) ||
	    session->inbox.ring_bytes >= rdsib_reserve_left(RDSIB_RINGS) ||
	    !reserve(session, max(grown, rdsib_credits_ring(&proto->link.data))))
		return;
	rdsib_window_resize(proto, grown);
	rdsib_count(&session->tally, ring_grown);
}

/* Returns false if there is no buffer, or the link has failed. */
static bool post_one(struct rdsib_session *session)
{
	struct rdsib_proto *proto = &session->proto;
	struct rdsib_buf *buf = take_buffer(session, proto->packet_size);

	if (!buf && proto->packet_size != proto->own_packet_size)
		buf = take_buffer(session, proto->own_packet_size);
	if (!buf) {
		rdsib_count(&session->tally, ring_refill_failed);
		/* A short ring still turns, and the next batch tries again. */
		if (rdsib_credits_ring(&proto->link.data) < RDSIB_MIN_RING)
			rdsib_timer_starved(session);
		return false;
	}
	if (!rdsib_link_post_buffer(session->link, buf))
		return false;
	proto->link.data.posted++;
	return true;
}

/* The session has a link. */
void rdsib_ring_refill(struct rdsib_session *session)
{
	struct rdsib_proto_link *link = &session->proto.link;

	if (!link->hello_received || rdsib_credits_ring(&link->data) >= link->ring_target)
		return;
	consider_growing(session);
	while (rdsib_credits_ring(&link->data) < link->ring_target && post_one(session))
		;
	rdsib_ring_keep_minimum(session);
}

/* Returns whether the ring is above its minimum. */
static bool consider_shrinking(struct rdsib_session *session)
{
	struct rdsib_proto *proto = &session->proto;
	u32 target = proto->link.ring_target, ring = rdsib_credits_ring(&proto->link.data);
	u32 needed = max_t(u32, session->inbox.recent_frames, RDSIB_MIN_RING);

	/* Busy rings give way to each other, until each holds about as much as is left. */
	if (session->inbox.ring_bytes > 2 * rdsib_reserve_left(RDSIB_RINGS))
		needed = clamp_t(u32, target / 2, RDSIB_MIN_RING, needed);
	if (needed <= target / 2 || (needed == RDSIB_MIN_RING && target > needed)) {
		target = needed;
		rdsib_count(&session->tally, ring_shrunk);
	}
	rdsib_window_resize(proto, target);
	reserve(session, max(target, ring));
	return max(target, ring) > RDSIB_MIN_RING;
}

/* Give back what has not been needed since the last call. Returns whether to call again. */
bool rdsib_ring_tidy(struct rdsib_session *session)
{
	struct rdsib_inbox *inbox = &session->inbox;
	bool again = session->proto.link.hello_received && consider_shrinking(session);
	int i;

	inbox->recent_frames = 0;
	rdsib_ring_keep_minimum(session);
	for (i = 0; i < RDSIB_PACKET_SIZES; i++) {
		if (!inbox->pools[i])
			continue;
		if (inbox->pools[i] != own_pool(session))
			WRITE_ONCE(inbox->pools[i]->nr_reserved, 0);
		again |= rdsib_pool_trim(inbox->pools[i]);
	}
	return again;
}

/* The link is gone, and its buffers are on their way back. */
void rdsib_ring_release(struct rdsib_session *session)
{
	reserve(session, RDSIB_MIN_RING);
	rdsib_ring_keep_minimum(session);
	rdsib_timer_tidy_soon(session, rdsib_now());
}
