// SPDX-License-Identifier: GPL-2.0

#include "session/accept.h"
#include "session/address.h"
#include "session/dial.h"
#include "session/table.h"

static struct rdsib_session_key key_of(const struct rdsib_link_setup *setup)
{
	return (struct rdsib_session_key) { setup->path, setup->request.tos };
}

static struct rdsib_session *find_session(struct rdsib_net *ns,
					  const struct rdsib_link_setup *setup)
{
	struct rdsib_session_key key = key_of(setup);

	if (!setup->request.second_path)
		return rdsib_table_find(ns, &key);
	if (!rdsib_tunable(ns, multipath))
		return NULL;
	return rdsib_table_find_token(ns, setup->request.token);
}

static enum rdsib_reject judge(const struct rdsib_session *session,
			       const struct rdsib_link_setup *setup)
{
	enum rdsib_reject why = rdsib_proto_admit(&session->proto, &setup->request);

	if (why)
		return why;
	if (session->dead || session->local || session->moving)
		return RDSIB_REJECT_NO_SESSION;
	if (!rdsib_session_allows(session, &setup->path))
		return RDSIB_REJECT_DENIED;
	/* A probe of the first path gives way, as the link that we still trust may be dead. */
	if (session->dialer.active && !session->link && rdsib_session_leads(session) &&
	    !rdsib_proto_must_yield(&session->proto, &setup->request))
		return RDSIB_REJECT_CROSSED;
	return RDSIB_ACCEPT;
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

	session = find_session(ns, setup);
	if (!session && setup->request.second_path)
		return RDSIB_REJECT_NO_SESSION;
	if (!session)
		return rdsib_table_has_room(ns) ? RDSIB_ACCEPT : RDSIB_REJECT_BUSY;

	spin_lock_bh(&session->lock);
	why = judge(session, setup);
	if (why == RDSIB_REJECT_TOKEN && !session->link) {
		session->dialer.call_back = true;
		rdsib_dial_hasten(session);
	}
	spin_unlock_bh(&session->lock);
	rdsib_session_put(session);
	return why;
}

void rdsib_accept_refused(struct rdsib_net *ns, const struct in6_addr *peer, enum rdsib_reject why)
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
				     rdsib_addr_text(text, peer), worth_logging[why]);
}

void rdsib_accept_abandoned(struct rdsib_net *ns)
{
	rdsib_net_count(ns, RDSIB_STAT_half_open_dropped);
}

/* Only now, with both lanes established, may a request make or touch a session. */
void rdsib_accept_link(struct rdsib_net *ns, struct rdsib_link *link)
{
	const struct rdsib_link_setup *setup = rdsib_link_setup(link);
	struct rdsib_session_key key = key_of(setup);
	struct rdsib_session *session;

	session = setup->request.second_path ? find_session(ns, setup) :
					       rdsib_table_open(ns, &key, false, NULL);
	if (IS_ERR_OR_NULL(session)) {
		rdsib_accept_refused(ns, &key.addr.peer,
				     session ? RDSIB_REJECT_BUSY : RDSIB_REJECT_NO_SESSION);
		rdsib_link_close(link);
		return;
	}

	rdsib_link_adopt(link, rdsib_session_get(session));
	spin_lock_bh(&session->lock);
	swap(session->offered, link);
	spin_unlock_bh(&session->lock);
	if (link)
		rdsib_link_close(link);
	rdsib_session_kick(session);
	rdsib_session_put(session);
}

/*
 * Whether the offered link should replace what the session has by now. If two
 * attempts crossed unseen, both ends must keep the leader's.
 */
bool rdsib_accept_still_good(struct rdsib_session *session)
{
	const struct rdsib_link *link = session->offered;

	if (rdsib_link_failure(link) || judge(session, rdsib_link_setup(link)))
		return false;
	return !session->link || !rdsib_session_leads(session) ||
	       rdsib_link_info(session->link)->incoming ||
	       ktime_after(rdsib_link_info(link)->begun_at, session->linked_at);
}
