/* SPDX-License-Identifier: GPL-2.0 */
/* How much one link keeps in its adapter, and which of that asks for a completion. */
#ifndef _RDSIB_PACE_H
#define _RDSIB_PACE_H

#include "proto/wire.h"

#define RDSIB_MIN_WINDOW	RDSIB_MIN_PACKET_SIZE

/* A request is a frame or a chunk of RDMA on the data lane. */
struct rdsib_pace {
	u32 max_requests;
	u32 max_window;
	u32 timeout_us;			/* after which the adapter sends a request again */
	u32 window;			/* in bytes */
	u32 cut;			/* the most that one request should carry */
	u32 stride;			/* the bytes from one signalled request to the next */

	u32 requests, bytes;		/* posted, and not known to have completed */
	u32 awaited;			/* those among them that are signalled */
	u32 unsignalled, unsignalled_bytes;	/* since the last of those */
	bool lone;			/* the awaited one is a single message on an idle lane */

	u64 path_ns;			/* the round trip with no queue of our own */
	u64 path_at, sampled_at;	/* when that was seen, and when any was last */
	u64 usual_ns;			/* a moving average of round trips */
	u64 resent_at;			/* when one took about as long as the timeout, or 0 */
	u64 timed_at;			/* one request at a time is timed */
	u32 timed_after;		/* it completes after so many more, or 0 if there is none */
	u32 timed_bytes;		/* what was in flight with it */
	bool timed_first;		/* no other was ahead of it */
};

void rdsib_pace_init(struct rdsib_pace *pace, u32 max_requests, u32 packet_size, u32 timeout_us);
bool rdsib_pace_add(struct rdsib_pace *pace, u32 bytes, bool single);
bool rdsib_pace_signal(struct rdsib_pace *pace);
void rdsib_pace_begin_timing(struct rdsib_pace *pace, u64 now_ns);
bool rdsib_pace_completed(struct rdsib_pace *pace, u32 requests, u32 bytes);
void rdsib_pace_end_timing(struct rdsib_pace *pace, u64 now_ns);

static inline bool rdsib_pace_has_room(const struct rdsib_pace *pace)
{
	return pace->requests < pace->max_requests && pace->bytes < pace->window;
}

/* Returns whether small messages should gather for the next completion. */
static inline bool rdsib_pace_busy(const struct rdsib_pace *pace)
{
	return pace->awaited > pace->lone;
}

#endif
