// SPDX-License-Identifier: GPL-2.0

#include <linux/bits.h>
#include <linux/minmax.h>

#include "proto/proto.h"

#define TO(state)	BIT(RDSIB_SESSION_STATE_##state)
#define LINKED		(TO(SYNCING) | TO(UP))
#define UNLINKED	(TO(IDLE) | TO(WAITING) | TO(CONNECTING))

/*
 * SYNCING follows any remote state, because the peer can bring a new link at any
 * time, and a foreign link is UP at once. A session becomes or stops being LOCAL
 * when its peer's address moves.
 */
static const u8 moves[] = {
	[RDSIB_SESSION_STATE_IDLE]	 = UNLINKED | LINKED | TO(CLOSED) | TO(LOCAL),
	[RDSIB_SESSION_STATE_WAITING]	 = UNLINKED | LINKED | TO(CLOSED) | TO(LOCAL),
	[RDSIB_SESSION_STATE_CONNECTING] = UNLINKED | LINKED | TO(CLOSED) | TO(LOCAL),
	[RDSIB_SESSION_STATE_SYNCING]	 = UNLINKED | TO(UP) | TO(CLOSING) | TO(CLOSED),
	[RDSIB_SESSION_STATE_UP]	 = UNLINKED | TO(SYNCING) | TO(CLOSING) | TO(CLOSED),
	[RDSIB_SESSION_STATE_CLOSING]	 = UNLINKED | TO(SYNCING) | TO(CLOSED),
	[RDSIB_SESSION_STATE_CLOSED]	 = 0,
	[RDSIB_SESSION_STATE_LOCAL]	 = UNLINKED | TO(CLOSED),
};

bool rdsib_state_may_move(enum rdsib_session_state from, enum rdsib_session_state to)
{
	return moves[from] & BIT(to);
}

/* Returns the pause after @failures attempts in a row have failed. */
u32 rdsib_backoff_ms(u32 failures, u32 min_ms, u32 max_ms)
{
	if (!failures)
		return 0;
	return min_t(u64, (u64)min_ms << min(failures - 1, 31U), max_ms);
}
