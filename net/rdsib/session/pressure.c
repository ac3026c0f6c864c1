// SPDX-License-Identifier: GPL-2.0

#include "object/tree.h"
#include "session/intake.h"
#include "session/pressure.h"
#include "session/sweep.h"
#include "session/table.h"
#include "session/transmit.h"
#include "trace.h"

/* How often the budgets are looked at while anybody waits for one. */
#define WATCH_MS	10

/* The session has stalled one port, and watches it. Whoever unlists the watcher frees this. */
struct stall_note {
	struct rdsib_keyed keyed;
	struct rdsib_watcher watcher;
	struct rdsib_session *session;
	u64 horizon;
};

static void watch_budgets(struct work_struct *work);

/* Sessions that wait for the node's usage to fall. Each leaves the list as it dies. */
static LIST_HEAD(pressed);
static DEFINE_SPINLOCK(pressed_lock);
static DECLARE_DELAYED_WORK(watch_work, watch_budgets);

static struct stall_note *note_of(struct rb_node *node)
{
	return rb_entry_safe(node, struct stall_note, keyed.rb);
}

static struct stall_note *find_note(struct rdsib_session *session, u16 number)
{
	return note_of(rdsib_tree_find(&session->inbox.stalls, number));
}

/* Somebody waits for a budget or a share. Polling spares those who free memory all work. */
void rdsib_pressure_watch(void)
{
	queue_delayed_work(system_unbound_wq, &watch_work, msecs_to_jiffies(WATCH_MS));
}

/* Stalls may have to begin or end that no session is looking at. */
void rdsib_pressure_changed(void)
{
	rdsib_shares_changed();
	mod_delayed_work(system_unbound_wq, &watch_work, 0);
}

/* The port has been bound or closed. That also changes every port's quota. */
void rdsib_pressure_port_changed(const struct rdsib_port *port)
{
	/* A sweep that began with the share's stall has seen the port, or we see the stall. */
	smp_mb();
	if (rdsib_share_stalled(&port->payer) || rdsib_budget_high())
		rdsib_pressure_changed();
}

static void enlist(struct rdsib_session *session)
{
	spin_lock(&pressed_lock);
	if (list_empty(&session->pressed_node))
		list_add_tail(&session->pressed_node, &pressed);
	spin_unlock(&pressed_lock);
	rdsib_pressure_watch();
}

/* From now on the session sweeps whenever the shares change, until none is spent. */
void rdsib_pressure_follow_shares(struct rdsib_session *session)
{
	struct rdsib_sweep *sweep = &session->inbox.sweep;

	if (sweep->following)
		return;
	sweep->following = true;
	/* A sweep that is under way has not looked for shares, so it must not count. */
	sweep->epoch--;
	rdsib_sweep_begin(session);
	enlist(session);
}

/* Each session that does not know of a spent share can add to it, so have them all find out. */
void rdsib_pressure_alarm(struct work_struct *work)
{
	struct rdsib_net *ns = container_of(work, struct rdsib_net, alarm);
	struct rdsib_session *session;
	unsigned long id;

	rdsib_for_each_session(ns, id, session) {
		spin_lock_bh(&session->lock);
		if (session->link && !session->dead)
			rdsib_pressure_follow_shares(session);
		spin_unlock_bh(&session->lock);
		cond_resched();
	}
}

/* A local session hears its own news, so it needs room for that too. */
static bool stall_port(struct rdsib_session *session, u16 number)
{
	struct rdsib_proto *proto = &session->proto;

	return !(session->local && rdsib_portset_reserve(&proto->stalled.ports, number)) &&
	       !rdsib_stall_news_stall(&proto->news, number);
}

/* Stall a port until a sweep finds its shares recovered. Returns false for lack of memory. */
bool rdsib_pressure_stall_share(struct rdsib_session *session, u16 number)
{
	rdsib_pressure_follow_shares(session);
	if (rdsib_portset_has(&session->proto.news.ports, number))
		return true;
	rdsib_count(&session->tally, port_share_stalls);
	return stall_port(session, number);
}

/* The port has no note. It stays stalled if a share stalls it. */
static void review_share(struct rdsib_session *session, u16 number)
{
	struct rdsib_port *port = rdsib_intake_port(session, number);

	if (port && rdsib_share_stalled(&port->payer))
		rdsib_pressure_follow_shares(session);
	else
		rdsib_stall_news_unstall(&session->proto.news, number);
}

/* Stall a full port until it drains. Returns false for lack of memory. */
static bool note_stall(struct rdsib_session *session, struct rdsib_port *port)
{
	u16 number = port->name.port;
	struct stall_note *note;

	note = kmalloc(sizeof(*note), GFP_ATOMIC | __GFP_NOWARN);
	if (!note || !stall_port(session, number)) {
		kfree(note);
		return false;
	}
	note->session = session;
	note->horizon = session->proto.horizon;
	/* Whoever ends the stall needs our lock before it can drop the reference. */
	if (!rdsib_port_watch(port, &note->watcher)) {
		review_share(session, number);
		kfree(note);
		return true;
	}
	rdsib_session_get(session);
	rdsib_tree_add(&session->inbox.stalls, &note->keyed, number);

	rdsib_count(&session->tally, port_stalls);
	rdsib_count_n(&session->tally, port_quota_stalls, READ_ONCE(port->squeezed));
	return true;
}

static void await_low_usage(struct rdsib_session *session)
{
	session->inbox.squeezed = true;
	enlist(session);
}

/* The port refuses messages, so tell the peer. Returns false for lack of memory. */
bool rdsib_pressure_check_port(struct rdsib_session *session, struct rdsib_port *port)
{
	u16 number = port->name.port;

	if (READ_ONCE(port->squeezed))
		await_low_usage(session);
	if (!session->inbox.sweep.following && rdsib_share_overdrawn(&port->payer))
		queue_work(system_unbound_wq, &session->ns->alarm);
	if (rdsib_share_stalled(&port->payer) && !rdsib_pressure_stall_share(session, number))
		return false;
	return !rdsib_port_stalled(port) || find_note(session, number) || note_stall(session, port);
}

/* For a sweep. If a quota's stall has ended, the port's watchers move to @watchers. */
void rdsib_pressure_review(struct rdsib_session *session, u16 number, struct list_head *watchers)
{
	struct stall_note *note = find_note(session, number);
	struct rdsib_port *port = note ? READ_ONCE(note->watcher.port) : NULL;

	if (!note)
		review_share(session, number);
	if (!port)
		return;
	rdsib_port_review(port, watchers);
	if (READ_ONCE(port->squeezed))
		await_low_usage(session);
}

/* Stall every port if the node's budget is spent. */
void rdsib_pressure_check_budget(struct rdsib_session *session)
{
	struct rdsib_proto *proto = &session->proto;

	if (likely(proto->news.all || !rdsib_budget_spent()))
		return;
	rdsib_stall_news_set_all(&proto->news, true);
	session->inbox.all_horizon = proto->horizon;
	enlist(session);
}

/* Whether a message that now begins for @port comes from a peer that knew it to be stalled. */
bool rdsib_pressure_defied(struct rdsib_session *session, u16 port)
{
	const struct stall_note *note = find_note(session, port);
	const struct rdsib_proto *proto = &session->proto;

	return (note && rdsib_proto_past_horizon(proto, note->horizon)) ||
	       (proto->news.all && rdsib_proto_past_horizon(proto, session->inbox.all_horizon));
}

static void announce_port(struct rdsib_session *session, bool ours, bool stalled, int port)
{
	static const enum rdsib_notice_kind kinds[2][2] = {
		{ RDSIB_NOTICE_KIND_PEER_UNSTALL, RDSIB_NOTICE_KIND_PEER_STALL },
		{ RDSIB_NOTICE_KIND_LOCAL_UNSTALL, RDSIB_NOTICE_KIND_LOCAL_STALL },
	};

	trace_rdsib_stall(&session->key, ours, stalled, port);
	rdsib_session_notify(session, (struct rdsib_notice) { kinds[ours][stalled], .port = port });
}

/* Show a packet with one of the four stall codes to whoever watches. */
void rdsib_pressure_announce(struct rdsib_session *session,
			     const struct rdsib_wire_control *control, size_t len, bool ours)
{
	size_t i;

	if (control->code == RDSIB_STALL_PORTS || control->code == RDSIB_UNSTALL_PORTS) {
		announce_port(session, ours, control->code == RDSIB_STALL_PORTS, RDSIB_ALL_PORTS);
		return;
	}
	for (i = 0; i < rdsib_stall_port_count(len); i++)
		announce_port(session, ours, control->code == RDSIB_STALL,
			      be16_to_cpu(control->ports[i]));
}

/* Without a link, the next one's snapshot carries the news. */
static void tell_peer(struct rdsib_session *session)
{
	rdsib_transmit(session);
	if (session->local && list_empty(&session->evictable_node))
		rdsib_session_kick(session);
}

static void unlist_note(struct rdsib_session *session, struct stall_note *note)
{
	rb_erase(&note->keyed.rb, &session->inbox.stalls);
	RB_CLEAR_NODE(&note->keyed.rb);
}

/* @watchers come from a port whose stall is over. May sleep. */
void rdsib_pressure_end_stall(struct list_head *watchers)
{
	struct stall_note *note, *next;

	list_for_each_entry_safe(note, next, watchers, watcher.node) {
		struct rdsib_session *session = note->session;

		spin_lock_bh(&session->lock);
		if (!RB_EMPTY_NODE(&note->keyed.rb)) {
			unlist_note(session, note);
			rcu_read_lock();
			if (!session->dead)
				review_share(session, note->keyed.key);
			rcu_read_unlock();
			tell_peer(session);
		}
		spin_unlock_bh(&session->lock);
		rdsib_session_put(session);
		kfree(note);
		cond_resched();
	}
}

/*
 * The session has died or is changing sides, and stalls nothing any more. The
 * caller's reference outlasts those dropped here. Returns false if the budget ran out.
 */
bool rdsib_pressure_forget(struct rdsib_session *session, int *budget)
{
	struct stall_note *note;

	rcu_read_lock();
	while ((note = note_of(rb_first(&session->inbox.stalls))) &&
	       rdsib_session_spend(session, budget)) {
		unlist_note(session, note);
		/* The address may come back before the rest is done. */
		rdsib_stall_news_unstall(&session->proto.news, note->keyed.key);
		if (rdsib_port_unwatch(&note->watcher)) {
			rdsib_session_put(session);
			kfree(note);
		}
	}
	rcu_read_unlock();
	if (note)
		return false;

	rdsib_stall_news_clear(&session->proto.news);
	session->inbox.sweep = (struct rdsib_sweep) {};
	session->inbox.squeezed = false;
	spin_lock(&pressed_lock);
	list_del_init(&session->pressed_node);
	spin_unlock(&pressed_lock);
	return true;
}

/* A sweep finds the ports that are still past their quota, and the shares still spent. */
static void consider_sweeping(struct rdsib_session *session)
{
	struct rdsib_inbox *inbox = &session->inbox;
	struct rdsib_sweep *sweep = &inbox->sweep;
	bool any_stalled = rdsib_shares_any_stalled();

	/* If news came faster than it went, the peer would get no credits. */
	if (sweep->running || (session->link && rdsib_stall_news_pending(&session->proto.news)))
		return;
	if (sweep->epoch != rdsib_shares_epoch() || (inbox->squeezed && !rdsib_budget_high()) ||
	    (sweep->following && !any_stalled)) {
		inbox->squeezed = false;
		sweep->following &= any_stalled;
		rdsib_sweep_begin(session);
	}
}

static void relieve(struct rdsib_session *session)
{
	struct rdsib_stall_news *news = &session->proto.news;

	spin_lock_bh(&session->lock);
	if (!session->dead) {
		if (news->all && rdsib_budget_recovered()) {
			rdsib_stall_news_set_all(news, false);
			tell_peer(session);
		}
		consider_sweeping(session);
		if (news->all || session->inbox.squeezed || session->inbox.sweep.following)
			enlist(session);
	}
	spin_unlock_bh(&session->lock);
}

static struct rdsib_session *take_first(struct list_head *list)
{
	struct rdsib_session *session;

	spin_lock_bh(&pressed_lock);
	session = list_first_entry_or_null(list, struct rdsib_session, pressed_node);
	if (session)
		list_del_init(&rdsib_session_get(session)->pressed_node);
	spin_unlock_bh(&pressed_lock);
	return session;
}

static void watch_budgets(struct work_struct *work)
{
	struct rdsib_session *session;
	LIST_HEAD(round);

	if (rdsib_shares_review())
		rdsib_pressure_watch();
	spin_lock_bh(&pressed_lock);
	list_splice_init(&pressed, &round);
	spin_unlock_bh(&pressed_lock);

	while ((session = take_first(&round))) {
		relieve(session);
		rdsib_session_put(session);
		cond_resched();
	}
}

/* Every socket has closed, so the last review lets go of all accounts. */
void rdsib_pressure_exit(void)
{
	cancel_delayed_work_sync(&watch_work);
	rdsib_shares_review();
}
