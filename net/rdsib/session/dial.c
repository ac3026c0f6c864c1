// SPDX-License-Identifier: GPL-2.0

#include "proto/state.h"
#include "session/dial.h"
#include "session/event.h"
#include "session/path.h"
#include "session/timer.h"

#define MIN_STEP_TIMEOUT_MS	250U
/* After this many failures a peer counts as down, and its attempts queue with the others'. */
#define FREE_ATTEMPTS		3
#define UNPINNED_POLL_MS	100

/* What the sysctls say of a new link, in either direction. */
void rdsib_dial_limits(const struct rdsib_net *ns, struct rdsib_link_setup *setup)
{
	setup->step_timeout_ms = max(rdsib_tunable(ns, peer_timeout_ms) / 3, MIN_STEP_TIMEOUT_MS);
	setup->control_ring = rdsib_tunable(ns, ctrl_recv_buffers);
	setup->control_window = rdsib_tunable(ns, ctrl_send_buffers);
	setup->data_ring = rdsib_tunable(ns, data_recv_buffers);
	setup->data_window = rdsib_tunable(ns, data_send_window);
	setup->max_half_open = rdsib_tunable(ns, max_half_open);
}

/* A session in recent use reconnects even if it owes nothing, to be ready and to say so. */
bool rdsib_dial_wanted(const struct rdsib_session *session)
{
	if (session->local || session->moving)
		return false;
	if (session->link)
		return session->paths.on_second && session->proto.link.ready_received &&
		       rdsib_session_leads(session);
	if (READ_ONCE(session->ns->deserted))
		return session->outbox.messages;
	if (rdsib_session_owes(session) || session->dialer.call_back || session->close_ordered)
		return true;
	return !session->dialer.dormant && rdsib_now() < rdsib_timer_idle_at(session) &&
	       (session->proto.introduced || session->outbox.replies);
}

/* Each user has its own line, so that one user's dead peers delay no other's. */
static atomic_t *line_of(const struct rdsib_session *session)
{
	static atomic_t common_line;

	return session->opener ? &session->opener->redialers : &common_line;
}

void rdsib_dial_leave_line(struct rdsib_session *session)
{
	if (session->dialer.in_line)
		atomic_dec(line_of(session));
	session->dialer.in_line = false;
}

/* Put off the next attempt until all who wait have had theirs, at reconnect_rate. */
static void join_line(struct rdsib_session *session)
{
	struct rdsib_dialer *dialer = &session->dialer;
	u64 place = atomic_inc_return(line_of(session));
	u64 wait_ms = div_u64(place * MSEC_PER_SEC, READ_ONCE(rdsib_node_tunables.reconnect_rate));

	dialer->in_line = true;
	dialer->next_at = max(dialer->next_at, rdsib_now() + wait_ms);
}

/* Something has changed that may let the next attempt succeed. */
void rdsib_dial_hasten(struct rdsib_session *session)
{
	session->dialer.next_at = 0;
	rdsib_session_kick(session);
}

/* Returns whether the caller is to call rdsib_dial() with @setup. */
bool rdsib_dial_plan(struct rdsib_session *session, struct rdsib_link_setup *setup, u64 now)
{
	struct rdsib_dialer *dialer = &session->dialer;
	bool wanted;

	if (!rdsib_net_may_be_pinned(session->ns)) {
		rdsib_dial_cancel(session);
		dialer->next_at = now + UNPINNED_POLL_MS;
	}
	wanted = !dialer->active && rdsib_dial_wanted(session);
	if (wanted && now < dialer->next_at) {
		rdsib_timer_work_at(session, dialer->next_at);
		return false;
	}
	rdsib_dial_leave_line(session);
	if (!wanted)
		return false;

	*setup = (struct rdsib_link_setup) {
		.request.incarnation = session->proto.incarnation,
		.request.token = session->proto.peer_token,
		.request.tos = session->key.tos,
	};
	rdsib_dial_limits(session->ns, setup);
	rdsib_paths_choose(session, setup);
	rdsib_count(&session->tally, connect_attempts);
	dialer->active = true;
	dialer->denied = !rdsib_session_allows(session, &setup->path);
	dialer->call_back = false;
	dialer->begun_at = now;
	return true;
}

/* For the worker alone, without the lock. */
void rdsib_dial(struct rdsib_session *session, struct rdsib_link_setup *setup)
{
	struct net *net = session->dialer.denied ? NULL : maybe_get_net(session->ns->net);
	struct rdsib_link *link = NULL;

	rdsib_session_get(session);
	if (net) {
		if (setup->request.second_path)
			rdsib_paths_pick_local(session, &setup->path);
		link = rdsib_link_connect(net, setup, session);
		put_net(net);
	}

	spin_lock_bh(&session->lock);
	session->dialer.link = link;
	spin_unlock_bh(&session->lock);
	if (!link) {
		rdsib_session_kick(session);
		rdsib_session_put(session);
	}
}

void rdsib_dial_cancel(struct rdsib_session *session)
{
	if (session->dialer.link)
		rdsib_link_close(session->dialer.link);
	session->dialer.link = NULL;
	session->dialer.active = false;
	rdsib_dial_leave_line(session);
}

static void back_off(struct rdsib_session *session, u64 since)
{
	struct rdsib_dialer *dialer = &session->dialer;

	dialer->failures += dialer->failures < U32_MAX;
	dialer->next_at = since +
			  rdsib_backoff_ms(dialer->failures,
					   rdsib_tunable(session->ns, reconnect_min_delay_ms),
					   rdsib_tunable(session->ns, reconnect_max_delay_ms));
	if (dialer->failures >= FREE_ATTEMPTS)
		join_line(session);
}

/* Whether the path is at fault, so that another may do better. */
static bool blames_path(enum rdsib_failure failure)
{
	switch (failure) {
	case RDSIB_FAIL_SILENT:
	case RDSIB_FAIL_STUCK:
	case RDSIB_FAIL_TRANSPORT:
	case RDSIB_FAIL_DEVICE_GONE:
	case RDSIB_FAIL_PORT_DOWN:
	case RDSIB_FAIL_ADDRESS_GONE:
	case RDSIB_FAIL_DENIED:
		return true;
	default:
		return false;
	}
}

/* Others can come of two attempts that cross, and mean little until they repeat. */
static bool conclusive(enum rdsib_failure failure)
{
	switch (failure) {
	case RDSIB_FAIL_SILENT:
	case RDSIB_FAIL_STUCK:
	case RDSIB_FAIL_NO_ROUTE:
	case RDSIB_FAIL_TIMEOUT:
	case RDSIB_FAIL_NO_LISTENER:
	case RDSIB_FAIL_PEER_VERSION:
	case RDSIB_FAIL_PEER_DENIED:
	case RDSIB_FAIL_DENIED:
		return true;
	default:
		return false;
	}
}

void rdsib_dial_failed(struct rdsib_session *session, enum rdsib_failure failure)
{
	struct rdsib_dialer *dialer = &session->dialer;

	rdsib_dial_cancel(session);
	if (session->link) {
		dialer->next_at = rdsib_now() + rdsib_tunable(session->ns, reconnect_max_delay_ms);
		join_line(session);
		return;
	}
	if (failure == RDSIB_FAIL_CROSSED) {
		back_off(session, rdsib_now());
		return;
	}

	if (failure == RDSIB_FAIL_NO_SESSION && session->paths.next)
		rdsib_paths_forget(session);
	else if (!rdsib_paths_advance(session))
		back_off(session, dialer->begun_at);
	/* A peer without the module has no use for us until it calls. */
	if (failure == RDSIB_FAIL_NO_LISTENER && !session->paths.count)
		dialer->dormant = true;
	if (conclusive(failure) || dialer->failures >= FREE_ATTEMPTS)
		rdsib_events_peer_is_up(session, false);
}

/* @failure is RDSIB_OK after an orderly close. */
void rdsib_dial_link_lost(struct rdsib_session *session, enum rdsib_failure failure, bool was_up)
{
	struct rdsib_dialer *dialer = &session->dialer;
	u64 now = rdsib_now();

	rdsib_dial_cancel(session);
	if (blames_path(failure))
		rdsib_paths_advance(session);
	if (conclusive(failure))
		rdsib_events_peer_is_up(session, false);
	/* The end that hung up will call if it wants to, and may have just evicted us. */
	if (failure == RDSIB_FAIL_DISCONNECTED && was_up) {
		dialer->dormant = true;
		rdsib_events_tell_all(session);
	}

	/* These would only happen again at once. */
	if (!was_up || failure == RDSIB_FAIL_NO_MEMORY || rdsib_failure_is_violation(failure)) {
		back_off(session, now);
		return;
	}
	/* Both ends tend to notice together. The one that would lose a crossing holds back. */
	dialer->failures = 0;
	dialer->next_at = rdsib_session_leads(session) ?
			  now : now + rdsib_tunable(session->ns, reconnect_min_delay_ms);
}
