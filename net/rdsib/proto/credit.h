/* SPDX-License-Identifier: GPL-2.0 */
/* Credits of one lane of one link. All are counts since the link began, and wrap. */
#ifndef _RDSIB_CREDIT_H
#define _RDSIB_CREDIT_H

#include "proto/wire.h"

struct rdsib_credits {
	u32 sent;
	u32 limit;		/* we may send until @sent reaches this */
	u32 received;
	u32 advertised;		/* the limit that the peer was last given */
	u32 posted;		/* receive buffers; the limit that it could be given */
};

static inline bool rdsib_count_after(u32 a, u32 b)
{
	return (s32)(a - b) > 0;
}

static inline u32 rdsib_credits_ours(const struct rdsib_credits *credits)
{
	return credits->limit - credits->sent;
}

static inline u32 rdsib_credits_theirs(const struct rdsib_credits *credits)
{
	return credits->advertised - credits->received;
}

/* Returns how many receive buffers are waiting in the adapter. */
static inline u32 rdsib_credits_ring(const struct rdsib_credits *credits)
{
	return credits->posted - credits->received;
}

/* Returns whether the peer is down to @low_water credits, and we have more to give. */
static inline bool rdsib_credits_due(const struct rdsib_credits *credits, u32 low_water)
{
	return credits->posted != credits->advertised && rdsib_credits_theirs(credits) <= low_water;
}

/* The lanes overtake each other, so an old limit is no error. */
static inline enum rdsib_failure rdsib_credits_raise(struct rdsib_credits *credits, u32 limit)
{
	if (!rdsib_count_after(limit, credits->limit))
		return RDSIB_OK;
	if (limit - credits->sent > RDSIB_MAX_CREDITS)
		return RDSIB_FAIL_BAD_CREDIT;
	credits->limit = limit;
	return RDSIB_OK;
}

static inline enum rdsib_failure rdsib_credits_receive(struct rdsib_credits *credits)
{
	if (!rdsib_credits_theirs(credits))
		return RDSIB_FAIL_BAD_CREDIT;
	credits->received++;
	return RDSIB_OK;
}

#endif
