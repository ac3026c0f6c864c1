/* SPDX-License-Identifier: GPL-2.0 */
/* A session's life: links come and go under it until it ends. */
#ifndef _RDSIB_LIFE_H
#define _RDSIB_LIFE_H

#include "session/session.h"

void rdsib_session_work(struct work_struct *work);

/* These take the session's lock. */
void rdsib_session_empty(struct rdsib_session *session);
void rdsib_session_reset(struct rdsib_session *session);
void rdsib_session_close(struct rdsib_session *session, bool force);
void rdsib_session_apply_allow_list(struct rdsib_session *session);

/* These need it held. */
enum rdsib_session_state rdsib_session_state(const struct rdsib_session *session);
void rdsib_session_synced(struct rdsib_session *session);
void rdsib_session_peer_restarted(struct rdsib_session *session);
void rdsib_session_end(struct rdsib_session *session, enum rdsib_counter reason);

#endif
