// SPDX-License-Identifier: GPL-2.0
/* The listener asks here whether a link may come, and hands it to its session. */

#include "session/session.h"

static struct rdsib_session *accept_find_session(struct rdsib_net *ns,
						 const struct rdsib_link_setup *setup)
{
	struct rdsib_session_key key = { setup->path, setup->request.tos };

	if (!setup->request.second_path)
		return rdsib_table_find(ns, &key);
	if (!rdsib_tunable(ns, multipath))
		return NULL;
	return rdsib_table_find_token(ns, setup->request.token);
}

enum rdsib_reject rdsib_accept_admit(struct rdsib_net *ns, struct rdsib_link_setup *setup)
{
	struct rdsib_session *session;
	enum rdsib_reject why;

	if (!rdsib_addr_is_unicast(&setup->path.peer) || rdsib_addr_is_loopback(&setup->path.peer))
		return RDSIB_REJECT_MALFORMED;
	if (!rdsib_allowed(&ns->allow, &setup->path.peer))
		return RDSIB_REJECT_DENIED;
	/* The address has just come to this node, and our own session has yet to notice. */
	if (rdsib_pair_is_local(ns->net, &setup->path))
		return RDSIB_REJECT_NO_SESSION;
	rdsib_dial_limits(ns, setup);

	session = accept_find_session(ns, setup);
	if (!session && setup->request.second_path)
		return RDSIB_REJECT_NO_SESSION;
	if (!session)
		return rdsib_table_has_room(ns) ? RDSIB_ACCEPT : RDSIB_REJECT_BUSY;

	spin_lock_bh(&session->peer.lock);
	why = rdsib_channel_admit(&session->channel, setup);
	spin_unlock_bh(&session->peer.lock);
	rdsib_session_put(session);
	return why;
}

void rdsib_accept_refused(struct rdsib_net *ns, const struct in6_addr *from, enum rdsib_reject why)
{
	static const char * const worth_logging[] = {
		[RDSIB_REJECT_MALFORMED] = "malformed request",
		[RDSIB_REJECT_VERSION] = "it speaks another protocol version",
		[RDSIB_REJECT_DENIED] = "it is not on the allow list",
		[RDSIB_REJECT_BUSY] = "max_sessions or max_half_open is reached",
	};
	char text[RDSIB_ADDR_TEXT];

	BUILD_BUG_ON(RDSIB_STAT_reject_token - RDSIB_STAT_reject_malformed !=
		     RDSIB_REJECT_TOKEN - RDSIB_REJECT_MALFORMED);
	rdsib_net_count(ns, RDSIB_STAT_reject_malformed + why - RDSIB_REJECT_MALFORMED);
	if (why < ARRAY_SIZE(worth_logging))
		net_warn_ratelimited("refused %s: %s\n",
				     rdsib_addr_text(text, from), worth_logging[why]);
}

void rdsib_accept_abandoned(struct rdsib_net *ns)
{
	rdsib_net_count(ns, RDSIB_STAT_half_open_dropped);
}

/* Only now, with both queue pairs established, may a request make or touch a session. */
void rdsib_accept_link(struct rdsib_net *ns, struct rdsib_link *link)
{
	const struct rdsib_link_setup *setup = rdsib_link_setup(link);
	struct rdsib_session_key key = { setup->path, setup->request.tos };
	struct rdsib_session *session;

	session = setup->request.second_path ? accept_find_session(ns, setup) :
					       rdsib_table_open(ns, &key, false, NULL);
	if (IS_ERR_OR_NULL(session)) {
		rdsib_accept_refused(ns, &key.addr.peer,
				     session ? RDSIB_REJECT_BUSY : RDSIB_REJECT_NO_SESSION);
		rdsib_link_close(link);
		return;
	}

	rdsib_link_adopt(link, rdsib_peer_get(&session->peer));
	spin_lock_bh(&session->peer.lock);
	rdsib_channel_offer(&session->channel, link);
	spin_unlock_bh(&session->peer.lock);
	rdsib_peer_kick(&session->peer);
	rdsib_session_put(session);
}
