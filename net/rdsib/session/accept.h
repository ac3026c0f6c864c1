/* SPDX-License-Identifier: GPL-2.0 */
/* Incoming links: which may come, and which session each joins. */
#ifndef _RDSIB_ACCEPT_H
#define _RDSIB_ACCEPT_H

#include "session/session.h"

enum rdsib_reject rdsib_accept_admit(struct rdsib_net *ns, struct rdsib_link_setup *setup);
void rdsib_accept_refused(struct rdsib_net *ns, const struct in6_addr *peer, enum rdsib_reject why);
void rdsib_accept_abandoned(struct rdsib_net *ns);
void rdsib_accept_link(struct rdsib_net *ns, struct rdsib_link *link);
bool rdsib_accept_still_good(struct rdsib_session *session);

#endif
