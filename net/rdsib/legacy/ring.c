// SPDX-License-Identifier: GPL-2.0
/*
 * The receive ring. Linux's RDS sends without credits, and its adapter waits when the ring is
 * empty. So the ring grows with the traffic, and shrinks by not replacing what is used.
 */

#include "legacy/private.h"
#include "object/budget.h"

/* This is the least power of two that holds a fragment with its header. */
#define BUFFER_SIZE	(2 * RDSIB_LEGACY_FRAGMENT)

bool rdsib_legacy_ring_init(struct rdsib_legacy_ring *ring)
{
	ring->target = RDSIB_LEGACY_MIN_RING;
	ring->pool = rdsib_pool_create(BUFFER_SIZE, GFP_ATOMIC | __GFP_NOWARN);
	return ring->pool;
}

/* The worker calls this without the lock, to find what an atomic allocation could not. */
void rdsib_legacy_ring_stock(struct rdsib_legacy *legacy)
{
	if (READ_ONCE(legacy->ring.starved))
		rdsib_pool_stock(legacy->ring.pool, RDSIB_LEGACY_MIN_RING,
				 GFP_KERNEL | __GFP_NORETRY);
}

/* Make the channel's part of the budget fit a ring of @buffers. Shrinking always succeeds. */
static bool ring_reserve(struct rdsib_legacy *legacy, u32 buffers)
{
	const struct rdsib_payer *payer = &legacy->peer->ns->payer;
	u32 wanted = buffers - RDSIB_LEGACY_MIN_RING, held = legacy->ring.reserved;

	if (wanted < held)
		rdsib_reserve_return(RDSIB_RINGS, payer, (held - wanted) * BUFFER_SIZE);
	else if (wanted > held &&
		 !rdsib_reserve_take(RDSIB_RINGS, payer, (wanted - held) * BUFFER_SIZE))
		return false;
	legacy->ring.reserved = wanted;
	return true;
}

/* @buf has been filled. A message may pin it while the ring has plenty of others. */
void rdsib_legacy_ring_take(struct rdsib_legacy *legacy, struct rdsib_buf *buf)
{
	legacy->ring.recent++;
	buf->spare = --legacy->ring.count >= RDSIB_LEGACY_MIN_RING;
}

static void ring_consider_growing(struct rdsib_legacy *legacy)
{
	struct rdsib_legacy_ring *ring = &legacy->ring;
	u32 grown = 2 * ring->target;

	if (grown > RDSIB_LEGACY_MAX_RING || ring->recent < ring->target ||
	    rdsib_link_info(rdsib_legacy_link(legacy))->crowded ||
	    (u64)ring->reserved * BUFFER_SIZE >= rdsib_reserve_left(RDSIB_RINGS) ||
	    !ring_reserve(legacy, max(grown, ring->count)))
		return;
	ring->target = grown;
	rdsib_count(&legacy->peer->tally, ring_grown);
}

/* The channel has a link. */
void rdsib_legacy_ring_refill(struct rdsib_legacy *legacy)
{
	struct rdsib_legacy_ring *ring = &legacy->ring;
	struct rdsib_buf *buf;

	ring_consider_growing(legacy);
	for (; ring->count < ring->target; ring->count++, ring->posted++) {
		buf = rdsib_pool_take(ring->pool, GFP_ATOMIC);
		if (!buf)
			rdsib_count(&legacy->peer->tally, ring_refill_failed);
		if (!buf || !rdsib_link_post_buffer(rdsib_legacy_link(legacy), buf))
			break;
	}
	WRITE_ONCE(ring->starved, ring->count < RDSIB_LEGACY_MIN_RING);
	if (ring->starved)
		rdsib_timer_retry(legacy->peer);
}

/* Returns whether to call again. A peer that counts credits must get one back for each. */
bool rdsib_legacy_ring_tidy(struct rdsib_legacy *legacy)
{
	struct rdsib_legacy_ring *ring = &legacy->ring;

	if (ring->target > RDSIB_LEGACY_MIN_RING && ring->recent < ring->target / 2 &&
	    !legacy->out.flow_control) {
		ring->target /= 2;
		rdsib_count(&legacy->peer->tally, ring_shrunk);
	}
	ring->recent = 0;
	ring_reserve(legacy, max(ring->target, ring->count));
	return rdsib_pool_trim(ring->pool) || ring->reserved;
}

/* The link is gone, and its buffers are on their way back. */
void rdsib_legacy_ring_release(struct rdsib_legacy *legacy)
{
	ring_reserve(legacy, RDSIB_LEGACY_MIN_RING);
	legacy->ring = (struct rdsib_legacy_ring) { legacy->ring.pool, RDSIB_LEGACY_MIN_RING };
}
