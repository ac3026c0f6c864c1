// SPDX-License-Identifier: GPL-2.0

#include "object/budget.h"
#include "object/tree.h"
#include "session/assembly.h"
#include "session/pressure.h"
#include "session/transmit.h"
#include "trace.h"

/* The session has stalled one port, and watches it. Whoever unlists the watcher frees this. */
struct stall_note {
	struct rdsib_keyed keyed;
	struct rdsib_watcher watcher;
	struct rdsib_session *session;
	u64 horizon;
};

static void relieve_all(struct work_struct *work);

/* Sessions that wait for the node's usage to fall. Each leaves the list as it dies. */
static LIST_HEAD(pressed);
static DEFINE_SPINLOCK(pressed_lock);
static DECLARE_DELAYED_WORK(relief, relieve_all);
static int anyone_pressed __read_mostly;

static struct stall_note *note_of(struct rb_node *node)
{
	return rb_entry_safe(node, struct stall_note, keyed.rb);
}

/* Memory was freed, or a limit was changed. The delay gathers many such calls into one look. */
void rdsib_pressure_eased(void)
{
	if (unlikely(READ_ONCE(anyone_pressed)))
		queue_delayed_work(system_unbound_wq, &relief, 1);
}

static void enlist(struct rdsib_session *session)
{
	spin_lock(&pressed_lock);
	if (list_empty(&session->pressed_node))
		list_add_tail(&session->pressed_node, &pressed);
	WRITE_ONCE(anyone_pressed, true);
	spin_unlock(&pressed_lock);
}

/* Usage may have fallen just before, unseen, so this too asks for a look. */
void rdsib_pressure_enlist(struct rdsib_session *session)
{
	enlist(session);
	rdsib_pressure_eased();
}

/* Tell the peer that @port is stalled, until it drains. Returns false for lack of memory. */
bool rdsib_pressure_note(struct rdsib_session *session, struct rdsib_port *port)
{
	struct rdsib_proto *proto = &session->proto;
	u16 number = port->name.port;
	struct stall_note *note;

	if (READ_ONCE(port->squeezed))
		rdsib_pressure_enlist(session);
	if (rdsib_portset_has(&proto->news.ports, number))
		return true;
	note = kmalloc(sizeof(*note), GFP_ATOMIC | __GFP_NOWARN);
	if (!note || (session->local && rdsib_portset_reserve(&proto->stalled.ports, number)) ||
	    rdsib_stall_news_stall(&proto->news, number)) {
		kfree(note);
		return false;
	}
	note->session = session;
	note->horizon = proto->horizon;
	/* Whoever ends the stall needs our lock before it can drop the reference. */
	if (!rdsib_port_watch(port, &note->watcher)) {
		rdsib_stall_news_unstall(&proto->news, number);
		kfree(note);
		return true;
	}
	rdsib_session_get(session);
	rdsib_tree_add(&session->inbox.stalls, &note->keyed, number);

	rdsib_count(&session->tally, port_stalls);
	rdsib_count_n(&session->tally, port_quota_stalls, READ_ONCE(port->squeezed));
	return true;
}

/* Stall every port if the node's budget is spent. */
void rdsib_pressure_check_budget(struct rdsib_session *session)
{
	struct rdsib_proto *proto = &session->proto;

	if (likely(proto->news.all || !rdsib_budget_spent()))
		return;
	rdsib_stall_news_set_all(&proto->news, true);
	session->inbox.all_horizon = proto->horizon;
	rdsib_pressure_enlist(session);
}

/* Whether a message that now begins for @port comes from a peer that knew it to be stalled. */
bool rdsib_pressure_defied(struct rdsib_session *session, u16 port)
{
	const struct stall_note *note = note_of(rdsib_tree_find(&session->inbox.stalls, port));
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

/* @watchers come from a port whose stall is over. */
void rdsib_pressure_end_stall(struct list_head *watchers)
{
	struct stall_note *note, *next;

	list_for_each_entry_safe(note, next, watchers, watcher.node) {
		struct rdsib_session *session = note->session;

		spin_lock_bh(&session->lock);
		if (!session->dead) {
			rb_erase(&note->keyed.rb, &session->inbox.stalls);
			rdsib_stall_news_unstall(&session->proto.news, note->keyed.key);
			tell_peer(session);
		}
		spin_unlock_bh(&session->lock);
		rdsib_session_put(session);
		kfree(note);
	}
}

/* The session has died. The table's reference outlasts those dropped here. */
void rdsib_pressure_forget(struct rdsib_session *session)
{
	struct stall_note *note, *next;

	rcu_read_lock();
	rbtree_postorder_for_each_entry_safe(note, next, &session->inbox.stalls, keyed.rb) {
		if (rdsib_port_unwatch(&note->watcher)) {
			rdsib_session_put(session);
			kfree(note);
		}
	}
	rcu_read_unlock();
	session->inbox.stalls = RB_ROOT;

	spin_lock(&pressed_lock);
	list_del_init(&session->pressed_node);
	spin_unlock(&pressed_lock);
}

/* Returns whether any of the stalled ports is still past its quota. */
static bool review_ports(struct rdsib_session *session, struct list_head *watchers)
{
	struct stall_note *note, *next;
	bool squeezed = false;

	rcu_read_lock();
	rbtree_postorder_for_each_entry_safe(note, next, &session->inbox.stalls, keyed.rb) {
		struct rdsib_port *port = READ_ONCE(note->watcher.port);

		if (port) {
			rdsib_port_review(port, watchers);
			squeezed |= READ_ONCE(port->squeezed);
		}
	}
	rcu_read_unlock();
	return squeezed;
}

static void relieve(struct rdsib_session *session)
{
	struct rdsib_stall_news *news = &session->proto.news;
	LIST_HEAD(watchers);

	spin_lock_bh(&session->lock);
	if (!session->dead) {
		if (news->all && rdsib_budget_recovered())
			rdsib_stall_news_set_all(news, false);
		if (session->inbox.grant_deferred)
			rdsib_assembly_settle(session);
		if (review_ports(session, &watchers) || news->all || session->inbox.grant_deferred)
			enlist(session);
		tell_peer(session);
	}
	spin_unlock_bh(&session->lock);
	rdsib_pressure_end_stall(&watchers);
}

static struct rdsib_session *take_first(struct list_head *list)
{
	struct rdsib_session *session;

	spin_lock_bh(&pressed_lock);
	session = list_first_entry_or_null(list, struct rdsib_session, pressed_node);
	if (session)
		list_del_init(&rdsib_session_get(session)->pressed_node);
	else
		WRITE_ONCE(anyone_pressed, !list_empty(&pressed));
	spin_unlock_bh(&pressed_lock);
	return session;
}

static void relieve_all(struct work_struct *work)
{
	struct rdsib_session *session;
	LIST_HEAD(round);

	spin_lock_bh(&pressed_lock);
	list_splice_init(&pressed, &round);
	spin_unlock_bh(&pressed_lock);

	while ((session = take_first(&round))) {
		relieve(session);
		rdsib_session_put(session);
		cond_resched();
	}
}

void rdsib_pressure_exit(void)
{
	cancel_delayed_work_sync(&relief);
}
