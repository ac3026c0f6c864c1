/* SPDX-License-Identifier: GPL-2.0 */
/* Holding back a peer while a port, its user or the whole node is short of memory. */
#ifndef _RDSIB_PRESSURE_H
#define _RDSIB_PRESSURE_H

#include "session/session.h"

/* These need the session's lock, and those that take or find a port need RCU. */
bool rdsib_pressure_check_port(struct rdsib_session *session, struct rdsib_port *port);
void rdsib_pressure_check_budget(struct rdsib_session *session);
void rdsib_pressure_alarm(struct work_struct *work);
void rdsib_pressure_follow_shares(struct rdsib_session *session);
bool rdsib_pressure_stall_share(struct rdsib_session *session, u16 number);
void rdsib_pressure_review(struct rdsib_session *session, u16 number, struct list_head *watchers);
bool rdsib_pressure_defied(struct rdsib_session *session, u16 port);
void rdsib_pressure_announce(struct rdsib_session *session,
			     const struct rdsib_wire_control *control, size_t len, bool ours);
bool rdsib_pressure_forget(struct rdsib_session *session, int *budget);

/* These take it. */
void rdsib_pressure_end_stall(struct list_head *watchers);
void rdsib_pressure_exit(void);

/* With or without it. */
void rdsib_pressure_watch(void);
void rdsib_pressure_changed(void);
void rdsib_pressure_port_changed(const struct rdsib_port *port);

#endif
