// SPDX-License-Identifier: GPL-2.0
/*
 * The receive ring grows and shrinks with the traffic. Its buffers take several pages, and
 * the packet size cannot change once the far end knows it. So from then on a channel always
 * has RDSIB_MIN_RING buffers, posted or spare, which no message pins.
 */

#include "channel/private.h"
#include "object/budget.h"

#define POOL_INDEX(size)	ilog2((size) / RDSIB_MIN_PACKET_SIZE)

/* Returns NULL for lack of memory. A pool lasts as long as the channel. */
static struct rdsib_pool *ring_pool(struct rdsib_channel *channel, u32 size)
{
	struct rdsib_pool **pool = &channel->ring.pools[POOL_INDEX(size)];

	lockdep_assert_held(&channel->peer->lock);
	if (unlikely(!*pool))
		*pool = rdsib_pool_create(size, GFP_ATOMIC | __GFP_NOWARN);
	if (*pool && channel->link)
		WRITE_ONCE((*pool)->node, rdsib_link_info(channel->link)->numa_node);
	return *pool;
}

/* This pool keeps the minimum. A buffer of our own packet size serves any size that is agreed. */
static struct rdsib_pool *ring_own_pool(struct rdsib_channel *channel)
{
	lockdep_assert_held(&channel->peer->lock);
	return channel->ring.pools[POOL_INDEX(channel->proto.own_packet_size)];
}

static u32 ring_spares_needed(const struct rdsib_proto *proto)
{
	u32 posted = rdsib_credits_ring(&proto->link.data);

	if (proto->packet_size != proto->own_packet_size)
		posted = 0;
	return proto->introduced && posted < RDSIB_MIN_RING ? RDSIB_MIN_RING - posted : 0;
}

/* The number of posted buffers has changed. */
void rdsib_ring_keep_minimum(struct rdsib_channel *channel)
{
	struct rdsib_pool *pool = ring_own_pool(channel);

	if (pool)
		WRITE_ONCE(pool->nr_reserved, ring_spares_needed(&channel->proto));
}

/* @buf holds a new frame of @len bytes. Its messages may pin it if another can take its place. */
void rdsib_ring_take_frame(struct rdsib_channel *channel, struct rdsib_buf *buf, size_t len)
{
	const struct rdsib_proto *proto = &channel->proto;
	struct rdsib_pool *pool = buf->pool;

	channel->ring.recent_frames++;
	buf->spare = true;
	if (pool == ring_own_pool(channel))
		buf->spare = rdsib_worth_pinning(buf, len) && pool->size == proto->packet_size &&
			     rdsib_pool_stock(pool, ring_spares_needed(proto), GFP_ATOMIC);
}

/* The worker calls this without the lock, since it may compact memory, but never OOM-kill. */
void rdsib_ring_stock(struct rdsib_channel *channel)
{
	const struct rdsib_link *dialled = channel->dialer.link;
	struct rdsib_pool *pool = NULL;
	bool first_link;

	spin_lock_bh(&channel->peer->lock);
	first_link = !channel->proto.introduced &&
		     (channel->offered || (dialled && rdsib_link_established(dialled)));
	if (first_link || (channel->ring.starved && channel->link))
		pool = ring_pool(channel, channel->proto.own_packet_size);
	if (pool)
		rdsib_timer_tidy_soon(channel->peer, rdsib_now());
	channel->ring.starved = false;
	spin_unlock_bh(&channel->peer->lock);
	if (pool)
		rdsib_pool_stock(pool, RDSIB_MIN_RING,
				 GFP_KERNEL | (first_link ? __GFP_RETRY_MAYFAIL : __GFP_NORETRY));
}

/* The first HELLO is about to go. If memory is too fragmented, it offers frames of one page. */
void rdsib_ring_choose_size(struct rdsib_channel *channel)
{
	struct rdsib_proto *proto = &channel->proto;
	struct rdsib_pool *pool;

	if (proto->introduced || proto->own_packet_size <= PAGE_SIZE)
		return;
	pool = ring_pool(channel, proto->own_packet_size);
	if (pool && rdsib_pool_stock(pool, RDSIB_MIN_RING, GFP_ATOMIC))
		return;
	rdsib_proto_set_packet_size(proto, PAGE_SIZE);
	rdsib_count(&channel->peer->tally, small_frame_sessions);
}

static struct rdsib_buf *ring_take_buffer(struct rdsib_channel *channel, u32 size)
{
	struct rdsib_pool *pool = ring_pool(channel, size);

	return pool ? rdsib_pool_take(pool, GFP_ATOMIC) : NULL;
}

/* Make the channel's part of the budget fit a ring of @buffers. Shrinking always succeeds. */
static bool ring_reserve(struct rdsib_channel *channel, u32 buffers)
{
	u64 bytes = (u64)(buffers - RDSIB_MIN_RING) * channel->proto.packet_size;
	const struct rdsib_payer *payer = &channel->peer->ns->payer;
	u64 held = channel->ring.reserved_bytes;

	if (bytes < held)
		rdsib_reserve_return(RDSIB_RINGS, payer, held - bytes);
	else if (bytes > held && !rdsib_reserve_take(RDSIB_RINGS, payer, bytes - held))
		return false;
	channel->ring.reserved_bytes = bytes;
	return true;
}

/* A slow sender runs low on credits too, but it does not go round the ring between tidyings. */
static void ring_consider_growing(struct rdsib_channel *channel)
{
	struct rdsib_proto *proto = &channel->proto;
	u32 target = proto->link.ring_target;
	u32 grown = min(2 * target, rdsib_link_setup(channel->link)->data_ring);

	if (grown == target || channel->ring.recent_frames < target ||
	    !rdsib_window_running_low(proto) || rdsib_link_info(channel->link)->crowded ||
	    channel->ring.reserved_bytes >= rdsib_reserve_left(RDSIB_RINGS) ||
	    !ring_reserve(channel, max(grown, rdsib_credits_ring(&proto->link.data))))
		return;
	rdsib_window_resize(proto, grown);
	rdsib_count(&channel->peer->tally, ring_grown);
}

/* Returns false if there is no buffer, or the link has failed. */
static bool ring_post_one(struct rdsib_channel *channel)
{
	struct rdsib_proto *proto = &channel->proto;
	struct rdsib_buf *buf = ring_take_buffer(channel, proto->packet_size);

	if (!buf && proto->packet_size != proto->own_packet_size)
		buf = ring_take_buffer(channel, proto->own_packet_size);
	if (buf)
		return rdsib_link_post_buffer(channel->link, buf);
	rdsib_count(&channel->peer->tally, ring_refill_failed);
	/* A ring above the minimum still takes frames, and the next batch tries again. */
	if (rdsib_credits_ring(&proto->link.data) < RDSIB_MIN_RING) {
		channel->ring.starved = true;
		rdsib_timer_retry(channel->peer);
	}
	return false;
}

/* The channel has a link. */
void rdsib_ring_refill(struct rdsib_channel *channel)
{
	const struct rdsib_proto_link *link = &channel->proto.link;

	if (!link->hello_received || rdsib_credits_ring(&link->data) >= link->ring_target)
		return;
	ring_consider_growing(channel);
	while (rdsib_credits_ring(&link->data) < link->ring_target && ring_post_one(channel))
		rdsib_window_buffer_posted(&channel->proto);
	rdsib_ring_keep_minimum(channel);
}

/* Returns whether the ring is above its minimum. */
static bool ring_consider_shrinking(struct rdsib_channel *channel)
{
	struct rdsib_proto *proto = &channel->proto;
	u32 target = proto->link.ring_target, ring = rdsib_credits_ring(&proto->link.data);
	u32 needed = max_t(u32, channel->ring.recent_frames, RDSIB_MIN_RING);

	/* Busy rings give way to each other, until each holds about as much as is left. */
	if (channel->ring.reserved_bytes > 2 * rdsib_reserve_left(RDSIB_RINGS))
		needed = clamp_t(u32, target / 2, RDSIB_MIN_RING, needed);
	if (needed <= target / 2 || (needed == RDSIB_MIN_RING && target > needed)) {
		target = needed;
		rdsib_count(&channel->peer->tally, ring_shrunk);
	}
	rdsib_window_resize(proto, target);
	ring_reserve(channel, max(target, ring));
	return max(target, ring) > RDSIB_MIN_RING;
}

/* Give back what has not been needed since the last call. Returns whether to call again. */
bool rdsib_ring_tidy(struct rdsib_channel *channel)
{
	bool again = channel->proto.link.hello_received && ring_consider_shrinking(channel);
	struct rdsib_pool **pools = channel->ring.pools;
	int i;

	channel->ring.recent_frames = 0;
	rdsib_ring_keep_minimum(channel);
	for (i = 0; i < RDSIB_PACKET_SIZES; i++) {
		if (!pools[i])
			continue;
		if (pools[i] != ring_own_pool(channel))
			WRITE_ONCE(pools[i]->nr_reserved, 0);
		again |= rdsib_pool_trim(pools[i]);
	}
	return again;
}

/* The link is gone, and its buffers are on their way back. */
void rdsib_ring_release(struct rdsib_channel *channel)
{
	ring_reserve(channel, RDSIB_MIN_RING);
	rdsib_ring_keep_minimum(channel);
	rdsib_timer_tidy_soon(channel->peer, rdsib_now());
}
