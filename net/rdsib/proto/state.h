/* SPDX-License-Identifier: GPL-2.0 */
/* The moves that a session's state may make, and the pace of its attempts. */
#ifndef _RDSIB_STATE_H
#define _RDSIB_STATE_H

#include <linux/types.h>
#include <linux/rdsib_netlink.h>

bool rdsib_state_may_move(enum rdsib_session_state from, enum rdsib_session_state to);
u32 rdsib_backoff_ms(u32 failures, u32 min_ms, u32 max_ms);

#endif
