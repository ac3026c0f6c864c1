/* SPDX-License-Identifier: GPL-2.0 */
/* Finding, making and evicting sessions. Those returned come with a reference. */
#ifndef _RDSIB_TABLE_H
#define _RDSIB_TABLE_H

#include "session/session.h"

int rdsib_table_init(struct rdsib_net *ns);
struct rdsib_session *rdsib_table_find(struct rdsib_net *ns, const struct rdsib_session_key *key);
struct rdsib_session *rdsib_table_find_token(struct rdsib_net *ns, u64 token);
struct rdsib_session *rdsib_table_next(struct rdsib_net *ns, unsigned long *id);
struct rdsib_session *rdsib_table_open(struct rdsib_net *ns, const struct rdsib_session_key *key,
				       bool local, struct rdsib_account *user);
bool rdsib_table_has_room(struct rdsib_net *ns);
u64 rdsib_table_incarnation(void);

/* These need the session's lock. */
void rdsib_table_review(struct rdsib_session *session);
void rdsib_table_remove(struct rdsib_session *session);
void rdsib_table_change_opener(struct rdsib_session *session, struct rdsib_account *user);

/* A socket of @user sends or receives on the session. */
static inline void rdsib_table_add_user(struct rdsib_session *session, struct rdsib_account *user)
{
	if (session->opener && session->opener != user && !session->local)
		rdsib_table_change_opener(session, user);
}

void rdsib_table_free(struct rdsib_session *session);

/* The body may sleep. If it breaks out, it must put the session. */
#define rdsib_for_each_session_from(ns, id, session) \
	for (; (session = rdsib_table_next(ns, &(id))); rdsib_session_put(session), (id)++)

#define rdsib_for_each_session(ns, id, session) \
	for (id = 0; (session = rdsib_table_next(ns, &(id))); rdsib_session_put(session), (id)++)

#endif
