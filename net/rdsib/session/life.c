// SPDX-License-Identifier: GPL-2.0

#include "proto/state.h"
#include "session/accept.h"
#include "session/address.h"
#include "session/assembly.h"
#include "session/dial.h"
#include "session/event.h"
#include "session/grant.h"
#include "session/life.h"
#include "session/loss.h"
#include "session/operation.h"
#include "session/path.h"
#include "session/pressure.h"
#include "session/review.h"
#include "session/ring.h"
#include "session/serve.h"
#include "session/sweep.h"
#include "session/table.h"
#include "session/timer.h"
#include "session/transmit.h"
#include "trace.h"

#define DESERTED_POLL_MS	100

static const char * const state_names[] = {
	[RDSIB_SESSION_STATE_IDLE] = "idle",
	[RDSIB_SESSION_STATE_WAITING] = "waiting",
	[RDSIB_SESSION_STATE_CONNECTING] = "connecting",
	[RDSIB_SESSION_STATE_SYNCING] = "syncing",
	[RDSIB_SESSION_STATE_UP] = "up",
	[RDSIB_SESSION_STATE_CLOSING] = "closing",
	[RDSIB_SESSION_STATE_CLOSED] = "closed",
	[RDSIB_SESSION_STATE_LOCAL] = "local",
};

/* The state that the facts add up to. The worker soon moves there. */
enum rdsib_session_state rdsib_session_state(const struct rdsib_session *session)
{
	if (session->dead)
		return RDSIB_SESSION_STATE_CLOSED;
	if (session->local)
		return RDSIB_SESSION_STATE_LOCAL;
	if (session->link && !session->proto.link.ready_received)
		return RDSIB_SESSION_STATE_SYNCING;
	if (session->link)
		return rdsib_proto_closing(&session->proto) ? RDSIB_SESSION_STATE_CLOSING :
							      RDSIB_SESSION_STATE_UP;
	if (session->dialer.active)
		return RDSIB_SESSION_STATE_CONNECTING;
	return rdsib_dial_wanted(session) ? RDSIB_SESSION_STATE_WAITING : RDSIB_SESSION_STATE_IDLE;
}

static void move_state(struct rdsib_session *session, enum rdsib_failure cause)
{
	enum rdsib_session_state to = rdsib_session_state(session);

	if (to == session->state || !rdsib_state_may_move(session->state, to))
		return;
	trace_rdsib_state(&session->key, state_names[session->state], state_names[to]);
	session->state = to;
	rdsib_session_notify(session, (struct rdsib_notice) { RDSIB_NOTICE_KIND_STATE, cause });
}

static void log_failure(struct rdsib_session *session, enum rdsib_failure failure)
{
	bool silence = failure == RDSIB_FAIL_SILENT || failure == RDSIB_FAIL_STUCK;
	char peer[RDSIB_ADDR_TEXT];

	if (silence ? session->silence_logged : !rdsib_failure_is_violation(failure))
		return;
	session->silence_logged |= silence;
	net_warn_ratelimited("dropped the link to %s: %s\n",
			     rdsib_addr_text(peer, &session->key.addr.peer),
			     rdsib_failure_text(failure));
}

static void record_failure(struct rdsib_session *session, enum rdsib_failure failure)
{
	rdsib_tally_add(&session->tally, rdsib_failure_counter(failure), 1);
	trace_rdsib_failure(&session->key, rdsib_failure_name(failure));
	log_failure(session, failure);
	/* A crossing is part of recovery, and would hide what broke. */
	if (failure == RDSIB_FAIL_CROSSED && session->failure)
		return;
	session->failure = failure;
	session->failed_at = rdsib_now();
}

/* The peer's READY has come. */
void rdsib_session_synced(struct rdsib_session *session)
{
	if (session->tally.session.value[RDSIB_STAT_links_up])
		rdsib_count(&session->tally, reconnects);
	rdsib_count(&session->tally, links_up);
	session->silence_logged = false;
	session->said_goodbye = false;
	rdsib_paths_synced(session);
	rdsib_events_peer_is_up(session, true);
	rdsib_review_all(session);
	rdsib_session_kick(session);
}

void rdsib_session_peer_restarted(struct rdsib_session *session)
{
	rdsib_assembly_drop_all(session);
	rdsib_paths_forget(session);
	rdsib_loss_in_doubt(session);
	if (session->said_goodbye)
		return;
	rdsib_count(&session->tally, peer_restarts);
	session->restarts++;
	rdsib_events_tell_all(session);
	rdsib_session_notify(session, (struct rdsib_notice) { RDSIB_NOTICE_KIND_PEER_RESTARTED });
}

/* Drop some of what the dead session holds. Returns true once nothing is left. */
static bool empty_some(struct rdsib_session *session)
{
	int budget = RDSIB_WALK_BUDGET;

	return rdsib_loss_of_all(session, &budget) && rdsib_routes_cut_loose(session, &budget) &&
	       rdsib_pressure_forget(session, &budget);
}

/* The worker would empty a dead session in time. This is for those that need it done. */
void rdsib_session_empty(struct rdsib_session *session)
{
	bool done;

	do {
		spin_lock_bh(&session->lock);
		done = empty_some(session);
		spin_unlock_bh(&session->lock);
		cond_resched();
	} while (!done);
}

/* Begin to drop all that the session holds, and leave its links for the worker. */
void rdsib_session_end(struct rdsib_session *session, enum rdsib_counter reason)
{
	lockdep_assert_held(&session->lock);
	if (session->dead)
		return;
	session->dead = true;
	rdsib_tally_add(&session->tally, reason, 1);
	if (session->link)
		rdsib_link_fail(session->link, RDSIB_FAIL_RESET);
	rdsib_table_remove(session);
	rdsib_assembly_drop_all(session);
	empty_some(session);
	rdsib_session_kick(session);
}

/* Go on as a new incarnation. The session has no link, and nothing in doubt. */
static void start_afresh(struct rdsib_session *session)
{
	rdsib_proto_renew(&session->proto, rdsib_table_incarnation(), session->proto.token,
			  rdsib_tunable(session->ns, packet_size));
	session->close_ordered = false;
	session->outbox.ack_needed = 0;
	rdsib_assembly_drop_all(session);
	rdsib_paths_forget(session);
	rdsib_review_all(session);
}

/* Both CLOSEs have passed. What came meanwhile goes on in a new incarnation. */
static void forget(struct rdsib_session *session)
{
	if (!session->outbox.messages && !session->outbox.replies && !session->offered) {
		rdsib_session_end(session, RDSIB_STAT_sessions_closed);
		return;
	}
	rdsib_count(&session->tally, sessions_closed);
	start_afresh(session);
}

/* The one way in which a link ends. */
static void detach(struct rdsib_session *session)
{
	enum rdsib_failure failure = rdsib_link_failure(session->link) ?: RDSIB_FAIL_REPLACED;
	struct rdsib_proto *proto = &session->proto;
	bool was_up = proto->link.ready_received;
	bool closed = rdsib_proto_closed(proto);

	/* The last acks make the difference between delivered and in doubt. */
	rdsib_transmit_read_ack(session);
	rdsib_link_close(session->link);
	session->link = NULL;
	if (proto->link.hello_received)
		session->heard_at = proto->link.heard_at;
	if (proto->link.close_sent) {
		proto->close_wanted = session->close_ordered;
		session->said_goodbye = true;
		session->dialer.dormant = true;
	}
	rdsib_proto_link_down(proto);
	rdsib_ring_release(session);
	rdsib_grants_update(session);
	rdsib_operations_link_lost(session);
	rdsib_serve_link_lost(session);
	if (session->dead)
		return;

	if (closed) {
		failure = RDSIB_OK;
		forget(session);
	} else {
		record_failure(session, failure);
	}
	rdsib_dial_link_lost(session, failure, was_up);
	if (!session->dead)
		move_state(session, failure);
}

static struct rdsib_link_config link_config(const struct rdsib_session *session)
{
	const struct rdsib_link_setup *setup = rdsib_link_setup(session->link);
	const struct rdsib_link_info *info = rdsib_link_info(session->link);
	const struct rdsib_net *ns = session->ns;
	u64 promised = setup->request.second_path ? session->proto.peer_incarnation : 0;

	return (struct rdsib_link_config) {
		.peer_incarnation = info->incoming ? setup->request.incarnation : promised,
		.node_id = ns->node_id,
		.ack_addr = info->ack_addr,
		.ack_rkey = info->ack_rkey,
		.features = RDSIB_FEATURE_ATOMICS | RDSIB_FEATURE_RETURNS | RDSIB_FEATURE_NODE_ID |
			    (info->can_transfer ? RDSIB_FEATURE_REMOTE : 0) |
			    (rdsib_tunable(ns, multipath) ? RDSIB_FEATURE_PATHS : 0),
		.heartbeat_ms = rdsib_tunable(ns, heartbeat_ms),
		.timeout_ms = rdsib_tunable(ns, peer_timeout_ms),
		.control_ring = setup->control_ring,
		.control_low_water = rdsib_tunable(ns, ctrl_recv_low_water),
		.data_low_water = rdsib_tunable(ns, data_recv_low_water),
		.send_buffers = rdsib_tunable(ns, data_send_buffers),
		.send_window = setup->data_window,
	};
}

/* If the old link had finished a close, the session may end here instead. */
static void attach(struct rdsib_session *session, struct rdsib_link *link)
{
	struct rdsib_link_config config;
	u64 now = rdsib_now();

	if (session->link)
		detach(session);
	rdsib_dial_cancel(session);
	if (session->dead) {
		rdsib_link_close(link);
		return;
	}

	session->link = link;
	session->linked_at = ktime_get();
	session->dialer.dormant = false;
	session->dialer.call_back = false;
	WRITE_ONCE(session->outbox.pool->node, rdsib_link_info(link)->numa_node);
	rdsib_ring_choose_size(session);
	config = link_config(session);
	rdsib_pressure_check_budget(session);
	rdsib_sweep_before_credits(session);
	rdsib_proto_link_up(&session->proto, &config, now);
	rdsib_link_start(link, &session->lock, &session->tally);
	rdsib_transmit(session);
	rdsib_ring_keep_minimum(session);
	rdsib_timer_tidy_soon(session, now);
	move_state(session, RDSIB_OK);
}

static void fail_if_excluded(struct rdsib_session *session, struct rdsib_link *link)
{
	if (link && !rdsib_session_allows(session, &rdsib_link_setup(link)->path))
		rdsib_link_fail(link, RDSIB_FAIL_DENIED);
}

static void settle_attempt(struct rdsib_session *session)
{
	struct rdsib_link *link = session->dialer.link;
	enum rdsib_failure failure = session->dialer.denied ? RDSIB_FAIL_DENIED :
							      RDSIB_FAIL_NO_MEMORY;

	if (link) {
		fail_if_excluded(session, link);
		failure = rdsib_link_failure(link);
	}
	if (!failure) {
		if (rdsib_link_established(link)) {
			session->dialer.link = NULL;
			attach(session, link);
		}
		return;
	}
	/* With a link, it was only a probe of the first path. */
	if (!session->link)
		record_failure(session, failure);
	rdsib_dial_failed(session, failure);
	move_state(session, failure);
	/* A peer without the module has nothing left to close. */
	if (failure == RDSIB_FAIL_NO_LISTENER && session->close_ordered && !session->link &&
	    !rdsib_session_owes(session))
		rdsib_session_end(session, RDSIB_STAT_sessions_closed);
}

static void drop_offer(struct rdsib_session *session)
{
	if (session->offered)
		rdsib_link_close(session->offered);
	session->offered = NULL;
}

static void settle_links(struct rdsib_session *session)
{
	if (session->link && rdsib_link_failure(session->link))
		detach(session);
	if (session->dialer.active && !session->dead)
		settle_attempt(session);
	if (session->offered && rdsib_accept_still_good(session)) {
		attach(session, session->offered);
		session->offered = NULL;
	}
	drop_offer(session);
}

/* No socket is left in the namespace, so only orphans keep the link. */
static void wind_down(struct rdsib_session *session, u64 now)
{
	if (!session->outbox.messages)
		session->proto.close_wanted = true;
	if (!rdsib_net_may_be_pinned(session->ns))
		rdsib_link_fail(session->link, RDSIB_FAIL_RESET);
	rdsib_timer_work_at(session, now + DESERTED_POLL_MS);
}

/* End a session that has no link, if nothing speaks for keeping it. */
static void consider_ending(struct rdsib_session *session, u64 now)
{
	u64 idle_at = rdsib_timer_idle_at(session);

	if (READ_ONCE(session->ns->leaving))
		rdsib_session_end(session, RDSIB_STAT_sessions_evicted);
	else if (session->proto.introduced || rdsib_session_owes(session))
		return;
	else if (now >= idle_at || session->proto.close_wanted)
		rdsib_session_end(session, RDSIB_STAT_sessions_closed);
	else
		rdsib_timer_work_at(session, idle_at);
}

/* The peer's address has come to this node, or left it. That counts as a restart of the peer. */
static void change_sides(struct rdsib_session *session)
{
	int budget = RDSIB_WALK_BUDGET;

	if (session->link)
		detach(session);
	rdsib_dial_cancel(session);
	drop_offer(session);
	/* No other node can be reached from a loopback address. */
	if (rdsib_addr_is_loopback(&session->key.addr.local))
		rdsib_session_end(session, RDSIB_STAT_sessions_evicted);
	if (session->dead || !rdsib_pressure_forget(session, &budget))
		return;

	if (session->local || session->proto.peer_incarnation)
		rdsib_session_peer_restarted(session);
	session->local = !session->local;
	session->moving = false;
	session->dialer = (struct rdsib_dialer) {};
	start_afresh(session);
	rdsib_events_peer_is_up(session, true);
}

/* No event tells when an IPv6 address becomes usable, so a session with no link always looks. */
static void follow_address(struct rdsib_session *session)
{
	struct net *net = session->ns->net;

	if (session->link && !session->moving)
		return;
	session->moving = check_net(net) &&
			  rdsib_pair_is_local(net, &session->key.addr) != session->local;
	if (session->moving)
		change_sides(session);
}

/* Find the memory that an atomic allocation could not. */
static void stock_pools(struct rdsib_session *session)
{
	bool starved;

	rdsib_ring_stock(session);
	spin_lock_bh(&session->lock);
	starved = session->starved;
	session->starved = false;
	spin_unlock_bh(&session->lock);
	if (starved)
		rdsib_pool_stock(session->outbox.page_pool, 1, GFP_KERNEL);
}

/* Each of these does a budget's worth, and kicks the worker if there is more. */
static void continue_walks(struct rdsib_session *session, struct list_head *watchers, u64 now)
{
	struct rdsib_sweep *sweep = &session->inbox.sweep;

	rdsib_loss_of_orphans(session, now);
	rdsib_events_continue(session);
	rdsib_review_continue(session);
	sweep->just_ended = rdsib_sweep_continue(session, watchers);
	rdsib_grants_update(session);
	sweep->just_ended = false;
	if (session->local)
		rdsib_transmit(session);
}

/* Returns whether the caller should dial, with @setup. It then ends the stalls of @watchers. */
static bool tend_session(struct rdsib_session *session, struct rdsib_link_setup *setup,
			 struct list_head *watchers)
{
	u64 now = rdsib_now();
	bool dial;

	session->work_at = RDSIB_NEVER;
	if (session->starved || session->paths.untold)
		rdsib_timer_work_at(session, now + RDSIB_RETRY_MS);
	settle_links(session);
	if (!session->dead)
		follow_address(session);
	if (session->dead)
		return false;
	continue_walks(session, watchers, now);
	if (rdsib_grants_hoarded(session, now))
		rdsib_session_end(session, RDSIB_STAT_sessions_evicted);
	else if (!session->link)
		consider_ending(session, now);
	else if (READ_ONCE(session->ns->deserted))
		wind_down(session, now);
	if (session->dead)
		return false;

	if (rdsib_session_linked(session)) {
		rdsib_ring_refill(session);
		rdsib_transmit(session);
	}
	dial = rdsib_dial_plan(session, setup, now);
	rdsib_table_review(session);
	move_state(session, RDSIB_OK);
	return dial;
}

/* Returns true the one time that the table's reference is to be dropped. */
static bool finish_session(struct rdsib_session *session)
{
	if (session->link)
		detach(session);
	rdsib_dial_cancel(session);
	drop_offer(session);
	if (session->state == RDSIB_SESSION_STATE_CLOSED || !empty_some(session))
		return false;
	move_state(session, RDSIB_OK);
	return true;
}

void rdsib_session_work(struct work_struct *work)
{
	struct rdsib_session *session = container_of(work, struct rdsib_session, work);
	struct rdsib_link_setup setup;
	bool dial, finished;
	LIST_HEAD(watchers);

	stock_pools(session);
	rdsib_paths_tell(session);

	spin_lock_bh(&session->lock);
	dial = !session->dead && tend_session(session, &setup, &watchers);
	finished = session->dead && finish_session(session);
	spin_unlock_bh(&session->lock);

	if (dial)
		rdsib_dial(session, &setup);
	rdsib_pressure_end_stall(&watchers);
	rdsib_serve_run(session);
	rdsib_operations_run(session);
	if (finished) {
		timer_delete_sync(&session->timer);
		rdsib_session_put(session);
	}
	rdsib_session_put(session);
	cond_resched();
}

static void try_now(struct rdsib_session *session)
{
	session->dialer.dormant = false;
	session->dialer.call_back = true;
	rdsib_dial_hasten(session);
}

/* Drop the link, if there is one, and connect without a pause. */
void rdsib_session_reset(struct rdsib_session *session)
{
	spin_lock_bh(&session->lock);
	if (session->link)
		rdsib_link_fail(session->link, RDSIB_FAIL_RESET);
	try_now(session);
	spin_unlock_bh(&session->lock);
}

/* Begin an orderly close, which needs a link; or with @force, evict the session. */
void rdsib_session_close(struct rdsib_session *session, bool force)
{
	spin_lock_bh(&session->lock);
	if (force) {
		rdsib_session_end(session, RDSIB_STAT_sessions_evicted);
	} else {
		session->proto.close_wanted = true;
		session->close_ordered = true;
		if (!session->link)
			try_now(session);
		rdsib_session_kick(session);
	}
	spin_unlock_bh(&session->lock);
	if (force)
		rdsib_session_empty(session);
}

/* The session and its messages stay, since a list is often built one prefix at a time. */
void rdsib_session_apply_allow_list(struct rdsib_session *session)
{
	spin_lock_bh(&session->lock);
	fail_if_excluded(session, session->link);
	fail_if_excluded(session, session->dialer.link);
	if (session->failure == RDSIB_FAIL_DENIED)
		rdsib_dial_hasten(session);
	spin_unlock_bh(&session->lock);
}
