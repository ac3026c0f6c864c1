/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The lines in which flows wait for reassembly room at the peer: one for the
 * standing grant, and one for the grants that are asked for. All calls but the
 * first need the session's lock.
 */
#ifndef _RDSIB_LINE_H
#define _RDSIB_LINE_H

#include "session/session.h"

void rdsib_line_init(struct rdsib_line *line);
struct rdsib_flow *rdsib_line_first(struct rdsib_line *line);
void rdsib_line_join(struct rdsib_line *line, struct rdsib_flow *flow, u32 len);
void rdsib_line_leave(struct rdsib_flow *flow);

#endif
