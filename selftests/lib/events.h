/* SPDX-License-Identifier: GPL-2.0 */
/* The error queue of a socket on this node. Each event must be about @peer. */
#ifndef SELFTESTS_EVENTS_H
#define SELFTESTS_EVENTS_H

#include "end.h"

/* Turns RDSIB_EVENTS on. */
struct end with_events(struct end end);
/* Waits for one, and checks its form. */
struct rdsib_event next_event(struct end at, union address peer);
void expect_event(struct end at, union address peer, uint32_t type, uint32_t count);
void expect_no_event(struct end at);
/* Empties the queue, without waiting. It holds one restart, and else only downs and ups. */
void expect_one_restart(struct end at, union address peer, uint32_t count);

/* An address of the node to which nobody is bound. */
union address unused_port(enum node node);

/*
 * For a peer that is cut off. This node's other links are dropped too, or the next case would
 * send on one whose far end is gone, and lose those messages to the restart.
 */
void reload_peer_unseen(void);

#endif
