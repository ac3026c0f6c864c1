/* SPDX-License-Identifier: GPL-2.0 */
/* The inside of the legacy channel. The peer's lock guards all of it, and every call needs that. */
#ifndef _RDSIB_LEGACY_PRIVATE_H
#define _RDSIB_LEGACY_PRIVATE_H

#include "legacy/legacy.h"
#include "legacy/wire.h"

#define RDSIB_LEGACY_MAX_RING	512
/* The adapter holds at most this many of a link's requests. */
#define RDSIB_LEGACY_WINDOW	128

/* Writer: legacy/fragment.c. A fragment is one SEND, in buffers of the channel's own. */
struct rdsib_fragment {
	struct list_head node;
	struct rdsib_legacy_header header;	/* without what changes from link to link */
	struct rdsib_span span[2];
	u32 len;			/* with the header */
	bool first, last;		/* of its message */
	bool kept;			/* until it is acked, and not only until it is posted */
};

/* Writer: legacy/fragment.c. */
struct rdsib_fragments {
	struct rdsib_pool *pool;
	struct list_head posted, waiting;	/* on the present link; oldest first */
	u32 count;			/* of those that are kept */
	u64 payload;			/* in those */
};

/* Writer: legacy/send.c. */
struct rdsib_legacy_out {
	u64 taken;			/* the number of the latest message */
	u64 begun;			/* no later one has reached any link */
	u64 in_doubt;			/* nor any earlier link than this one */
	u64 posted, asked, acked;	/* on this link: whole; with ACK_NOW; and answered */
	u64 ack_needed;			/* a sender waits for this one */
	u32 unasked;			/* fragments since a message last asked for an ack */
	u64 posted_at, asked_at, key_awaited_at;
	u64 ack_told;
	bool ack_rode;			/* that one went with a message */
	u32 ack_behind;			/* requests to complete before another goes alone */
	u64 witness, witnessed;		/* a message on this link, and the ack that it carried */
	u32 map_told;			/* see struct rdsib_legacy_in */
	bool flow_control;
	u32 credits, credits_told;
	u32 requests;			/* in the adapter */
	bool odd_for_rdma;
	u64 progress_at;
};

/* Writer: legacy/receive.c. */
struct rdsib_legacy_in {
	u64 expected;			/* the number of the next new message */
	u64 settled;			/* the far end is known to have seen this one acked */
	u64 ack;			/* the last one that came whole on this link */
	u64 ack_due_at;			/* when that should be told, unless it has been */
	u32 maps_wanted;		/* grows when the far end seems not to know of a stall */
	u32 unheeded;			/* bytes for stalled ports since then */
	u32 overdraft;			/* bytes since the node's budget was spent */

	struct rdsib_legacy_header header;	/* of the message that is arriving */
	u32 left;			/* of its bytes; 0 between messages */
	u32 reserved;			/* of the node's budget for reassembly */
	u64 moved_at;			/* when its latest fragment came */
	struct rdsib_msg *msg;		/* NULL if it is not to be delivered */
	struct rdsib_piece *last;
};

/* Writer: legacy/ring.c. */
struct rdsib_legacy_ring {
	struct rdsib_pool *pool;
	u32 target, count;		/* of buffers in the adapter */
	u32 posted;			/* ever, on this link */
	u32 reserved;			/* buffers taken from the node's budget for rings */
	u32 recent;			/* receives since the last tidying */
	bool starved;
};

/* Writer: legacy/lend.c. */
struct rdsib_legacy_keys {
	struct rb_root by_key, by_cookie;
	struct list_head due;		/* to be invalidated */
	struct list_head ending;	/* whose pages the adapter has yet to let go */
	u32 count;
	u32 next_addr;
	spinlock_t lock;		/* guards @recalled, inside the lock of regions */
	struct list_head recalled;
};

/* Writer: legacy/transfer.c. */
struct rdsib_legacy_steps {
	struct list_head list;		/* oldest first */
	u32 count;
};

struct rdsib_legacy {
	struct rdsib_foreign facts;
	struct rdsib_peer *peer;
	u64 hang_up_at;			/* even if the latest ack may not have been seen; or 0 */
	struct rdsib_fragments fragments;
	struct rdsib_legacy_out out;
	struct rdsib_legacy_in in;
	struct rdsib_legacy_ring ring;
	struct rdsib_legacy_keys keys;
	struct rdsib_legacy_steps steps;
};

/* receive.c */
void rdsib_legacy_receive(struct rdsib_peer *peer, struct rdsib_buf *buf, size_t len);
void rdsib_legacy_in_link_lost(struct rdsib_legacy *legacy);
void rdsib_legacy_in_forget(struct rdsib_legacy *legacy);

/* send.c */
void rdsib_legacy_out_begin(struct rdsib_legacy *legacy);
void rdsib_legacy_out_link_up(struct rdsib_legacy *legacy, u64 now);
void rdsib_legacy_send(struct rdsib_legacy *legacy, bool hanging_up, u64 now);
void rdsib_legacy_hurry(struct rdsib_legacy *legacy, u64 seq);
void rdsib_legacy_completed(struct rdsib_peer *peer, u32 requests, u32 bytes);
enum rdsib_failure rdsib_legacy_acked(struct rdsib_legacy *legacy,
				      const struct rdsib_legacy_header *header);
u64 rdsib_legacy_send_deadline(const struct rdsib_legacy *legacy);

/* map.c */
bool rdsib_legacy_map_queue(struct rdsib_legacy *legacy);
enum rdsib_failure rdsib_legacy_map_apply(struct rdsib_peer *peer, u32 offset, const u8 *map);

/* fragment.c */
bool rdsib_fragments_init(struct rdsib_fragments *fragments);
bool rdsib_fragments_make(struct rdsib_fragments *fragments, struct list_head *list,
			  const struct rdsib_legacy_header *header, const struct rdsib_msg *msg);
u8 *rdsib_fragment_byte(const struct rdsib_fragment *fragment, u32 offset);
void rdsib_fragments_free(struct rdsib_fragments *fragments, struct list_head *list);
void rdsib_fragments_acked(struct rdsib_fragments *fragments, u64 seq);
void rdsib_fragments_rewind(struct rdsib_fragments *fragments);

/* ring.c */
bool rdsib_legacy_ring_init(struct rdsib_legacy_ring *ring);
void rdsib_legacy_ring_stock(struct rdsib_legacy *legacy);
void rdsib_legacy_ring_take(struct rdsib_legacy *legacy, struct rdsib_buf *buf);
void rdsib_legacy_ring_refill(struct rdsib_legacy *legacy);
bool rdsib_legacy_ring_tidy(struct rdsib_legacy *legacy);
void rdsib_legacy_ring_release(struct rdsib_legacy *legacy);

/* lend.c */
void rdsib_legacy_keys_init(struct rdsib_legacy_keys *keys);
int rdsib_legacy_lend(struct rdsib_legacy *legacy, u64 seq, u64 *cookie);
void rdsib_legacy_key_used(struct rdsib_legacy *legacy, u32 rkey);
void rdsib_legacy_keys_advance(struct rdsib_legacy *legacy);
void rdsib_legacy_keys_link_lost(struct rdsib_legacy *legacy);

/* transfer.c */
void rdsib_legacy_steps_reap(struct rdsib_legacy *legacy);
bool rdsib_legacy_steps_move(struct rdsib_legacy *legacy);
void rdsib_legacy_steps_link_lost(struct rdsib_legacy *legacy);

static inline struct rdsib_legacy *rdsib_legacy_of(const struct rdsib_peer *peer)
{
	return container_of(peer->channel->foreign, struct rdsib_legacy, facts);
}

static inline struct rdsib_link *rdsib_legacy_link(const struct rdsib_legacy *legacy)
{
	lockdep_assert_held(&legacy->peer->lock);
	return legacy->peer->channel->link;
}

/* Returns whether the link has room for another request. */
static inline bool rdsib_legacy_reserve(struct rdsib_legacy *legacy)
{
	int err = rdsib_link_reserve(rdsib_legacy_link(legacy));

	if (err == -ENOMEM)
		rdsib_timer_retry(legacy->peer);
	return !err;
}

#endif
