/* SPDX-License-Identifier: GPL-2.0 */
/* net.rds.* */
#ifndef _RDSIB_SYSCTL_H
#define _RDSIB_SYSCTL_H

#include "session/session.h"

int rdsib_sysctl_init(void);
void rdsib_sysctl_exit(void);
int rdsib_sysctl_net_init(struct rdsib_net *ns);
void rdsib_sysctl_net_exit(struct rdsib_net *ns);

#endif
