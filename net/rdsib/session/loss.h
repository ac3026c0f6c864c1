/* SPDX-License-Identifier: GPL-2.0 */
/* Every way in which an accepted message is given up. All need the session's lock. */
#ifndef _RDSIB_LOSS_H
#define _RDSIB_LOSS_H

#include "session/route.h"

bool rdsib_loss_of_route(struct rdsib_session *session, struct rdsib_route *route, int port,
			 enum rdsib_counter reason);
void rdsib_loss_of_message(struct rdsib_session *session, struct rdsib_msg *msg,
			   enum rdsib_counter reason);
void rdsib_loss_of_cookie(struct rdsib_session *session, u64 cookie);
void rdsib_loss_of_orphans(struct rdsib_session *session, u64 now);
void rdsib_loss_in_doubt(struct rdsib_session *session);
bool rdsib_loss_of_all(struct rdsib_session *session, int *budget);

#endif
