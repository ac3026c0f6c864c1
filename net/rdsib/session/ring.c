// SPDX-License-Identifier: GPL-2.0

#include "object/budget.h"
#include "session/ring.h"
#include "session/timer.h"

/* The pool for the agreed packet size, or NULL. It lasts as long as the session. */
struct rdsib_pool *rdsib_ring_pool(struct rdsib_session *session)
{
	u32 size = session->proto.packet_size;

	return size ? session->inbox.pools[ilog2(size / RDSIB_MIN_PACKET_SIZE)] : NULL;
}

static struct rdsib_buf *take_buffer(struct rdsib_session *session)
{
	u32 size = session->proto.packet_size;
	struct rdsib_pool **pool = &session->inbox.pools[ilog2(size / RDSIB_MIN_PACKET_SIZE)];

	if (unlikely(!*pool))
		*pool = rdsib_pool_create(size, GFP_ATOMIC | __GFP_NOWARN);
	if (!*pool)
		return NULL;
	WRITE_ONCE((*pool)->node, rdsib_link_info(session->link)->numa_node);
	return rdsib_pool_take(*pool, GFP_ATOMIC);
}

/* Make the session's share of the reserve fit a ring of @buffers. Less always succeeds. */
static bool reserve(struct rdsib_session *session, u32 buffers)
{
	u64 bytes = (u64)(buffers - RDSIB_MIN_RING) * session->proto.packet_size;
	struct rdsib_inbox *inbox = &session->inbox;

	if (bytes < inbox->ring_bytes)
		rdsib_reserve_return(&rdsib_ring_reserve, inbox->ring_bytes - bytes);
	else if (bytes > inbox->ring_bytes &&
		 !rdsib_reserve_take(&rdsib_ring_reserve, bytes - inbox->ring_bytes))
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
	    !reserve(session, max(grown, rdsib_credits_ring(&proto->link.data))))
		return;
	rdsib_window_resize(proto, grown);
	rdsib_count(&session->tally, ring_grown);
}

/* The session has a link. */
void rdsib_ring_refill(struct rdsib_session *session)
{
	struct rdsib_proto_link *link = &session->proto.link;
	struct rdsib_buf *buf;

	if (!link->hello_received || rdsib_credits_ring(&link->data) >= link->ring_target)
		return;
	consider_growing(session);
	while (rdsib_credits_ring(&link->data) < link->ring_target) {
		buf = take_buffer(session);
		if (!buf) {
			rdsib_count(&session->tally, ring_refill_failed);
			rdsib_timer_starved(session);
			return;
		}
		if (!rdsib_link_post_buffer(session->link, buf))
			return;
		link->data.posted++;
	}
}

/* Returns whether the ring is above its minimum. */
static bool consider_shrinking(struct rdsib_session *session)
{
	struct rdsib_proto *proto = &session->proto;
	u32 target = proto->link.ring_target, ring = rdsib_credits_ring(&proto->link.data);
	u32 needed = max_t(u32, session->inbox.recent_frames, RDSIB_MIN_RING);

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
	for (i = 0; i < RDSIB_PACKET_SIZES; i++)
		again |= inbox->pools[i] && rdsib_pool_trim(inbox->pools[i]);
	return again;
}

/* The link is gone, and its buffers are on their way back. */
void rdsib_ring_release(struct rdsib_session *session)
{
	reserve(session, RDSIB_MIN_RING);
	rdsib_timer_tidy_soon(session, rdsib_now());
}
