/* SPDX-License-Identifier: GPL-2.0 */
/* A session between two of our own addresses: the same flows and stalls, and no link. */
#ifndef _RDSIB_LOCAL_H
#define _RDSIB_LOCAL_H

#include "session/session.h"

void rdsib_local_deliver(struct rdsib_session *session);

#endif
