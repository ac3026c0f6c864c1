/* SPDX-License-Identifier: GPL-2.0 */
/* Holding back a peer while one of our ports, or the whole node, is short of memory. */
#ifndef _RDSIB_PRESSURE_H
#define _RDSIB_PRESSURE_H

#include "session/session.h"

/* These need the session's lock. */
bool rdsib_pressure_note(struct rdsib_session *session, struct rdsib_port *port);
void rdsib_pressure_check_budget(struct rdsib_session *session);
bool rdsib_pressure_defied(struct rdsib_session *session, u16 port);
void rdsib_pressure_announce(struct rdsib_session *session,
			     const struct rdsib_wire_control *control, size_t len, bool ours);
void rdsib_pressure_enlist(struct rdsib_session *session);
void rdsib_pressure_forget(struct rdsib_session *session);

/* With no session's lock. */
void rdsib_pressure_end_stall(struct list_head *watchers);
void rdsib_pressure_exit(void);

/* With or without one. */
void rdsib_pressure_eased(void);

#endif
