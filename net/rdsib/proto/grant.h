/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Room for reassembly, in one direction of a session. Both ends keep the same
 * books from the same ordered stream of packets, so the standing grant needs
 * no packet of its own. A message of one packet is never entered here.
 */
#ifndef _RDSIB_GRANT_H
#define _RDSIB_GRANT_H

#include "proto/wire.h"

/* used <= granted <= asked. They count bytes since the incarnations met. */
struct rdsib_grant {
	u64 asked;
	u64 granted;
	u64 used;
	u32 open_small;		/* lengths of begun messages on the standing grant */
	u32 open_large;		/* lengths of the other begun messages */
};

static inline void rdsib_grant_clear(struct rdsib_grant *grant)
{
	*grant = (struct rdsib_grant) {};
}

static inline bool rdsib_grant_needed(u32 length)
{
	return length > RDSIB_STANDING_GRANT;
}

static inline u32 rdsib_grant_unused(const struct rdsib_grant *grant)
{
	return grant->granted - grant->used;
}

/* Returns what the receiver has set aside beyond the standing grant. */
static inline u32 rdsib_grant_held(const struct rdsib_grant *grant)
{
	return rdsib_grant_unused(grant) + grant->open_large;
}

static inline bool rdsib_grant_any_open(const struct rdsib_grant *grant)
{
	return grant->open_small || grant->open_large;
}

bool rdsib_grant_covers(const struct rdsib_grant *grant, u32 length);
void rdsib_grant_begin(struct rdsib_grant *grant, u32 length);
void rdsib_grant_end(struct rdsib_grant *grant, u32 length);
bool rdsib_grant_release(struct rdsib_grant *grant, u32 bytes);
u32 rdsib_grant_due(const struct rdsib_grant *grant);

#endif
