/* SPDX-License-Identifier: GPL-2.0 */
/* What becomes of sessions as this node's addresses come and go. */
#ifndef _RDSIB_SESSION_ADDRESS_H
#define _RDSIB_SESSION_ADDRESS_H

#include "session/session.h"

int rdsib_addresses_init(void);
void rdsib_addresses_exit(void);
bool rdsib_pair_is_local(struct net *net, const struct rdsib_addr_pair *pair);

#endif
