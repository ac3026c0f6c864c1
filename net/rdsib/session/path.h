/* SPDX-License-Identifier: GPL-2.0 */
/* Second paths. */
#ifndef _RDSIB_PATH_H
#define _RDSIB_PATH_H

#include "session/session.h"

/* These sleep. */
void rdsib_paths_tell(struct rdsib_session *session);
void rdsib_paths_pick_local(struct rdsib_session *session, struct rdsib_addr_pair *path);

/* These need the session's lock. */
void rdsib_paths_synced(struct rdsib_session *session);
void rdsib_paths_learn(struct rdsib_session *session, const struct rdsib_wire_control *control,
		       size_t len);
void rdsib_paths_forget(struct rdsib_session *session);
void rdsib_paths_choose(struct rdsib_session *session, struct rdsib_link_setup *setup);
bool rdsib_paths_advance(struct rdsib_session *session);

#endif
