/* SPDX-License-Identifier: GPL-2.0 */
/* What comes from the link. All calls are under the session's lock. */
#ifndef _RDSIB_RECEIVE_H
#define _RDSIB_RECEIVE_H

#include "session/session.h"

void rdsib_receive_control(struct rdsib_session *session, const struct rdsib_wire_control *control,
			   size_t len);
void rdsib_receive_stalls(struct rdsib_session *session, const struct rdsib_wire_control *control,
			  size_t len);
void rdsib_receive_frame(struct rdsib_session *session, struct rdsib_buf *buf, size_t len);
void rdsib_receive_completion(struct rdsib_session *session);
void rdsib_receive_done(struct rdsib_session *session);

#endif
