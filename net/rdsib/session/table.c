// SPDX-License-Identifier: GPL-2.0

#include <linux/random.h>
#include <linux/rhashtable.h>
#include <linux/wait_bit.h>

#include "session/dial.h"
#include "session/flow.h"
#include "session/life.h"
#include "session/table.h"
#include "session/timer.h"

/* A token's top bits are its session's id, so that a second path finds it at once. */
#define ID_SHIFT	44
#define MAX_ID		(U64_MAX >> ID_SHIFT)

/* Guards the lists of evictable sessions. They are hints, checked on use. */
static DEFINE_SPINLOCK(evictable_lock);

static const struct rhashtable_params table_params = {
	.head_offset = offsetof(struct rdsib_session, hash_node),
	.key_offset = offsetof(struct rdsib_session, key),
	.key_len = sizeof(struct rdsib_session_key),
	.automatic_shrinking = true,
};

int rdsib_table_init(struct rdsib_net *ns)
{
	xa_init_flags(&ns->session_ids, XA_FLAGS_ALLOC | XA_FLAGS_LOCK_BH);
	INIT_LIST_HEAD(&ns->evictable[false]);
	INIT_LIST_HEAD(&ns->evictable[true]);
	return rhashtable_init(&ns->sessions, &table_params);
}

static struct rdsib_session *try_get(struct rdsib_session *session)
{
	return session && refcount_inc_not_zero(&session->refs) ? session : NULL;
}

struct rdsib_session *rdsib_table_find(struct rdsib_net *ns, const struct rdsib_session_key *key)
{
	struct rdsib_session *session;

	rcu_read_lock();
	session = try_get(rhashtable_lookup(&ns->sessions, key, table_params));
	rcu_read_unlock();
	return session;
}

/* The session that would have this token. The caller compares the rest of it. */
struct rdsib_session *rdsib_table_find_token(struct rdsib_net *ns, u64 token)
{
	struct rdsib_session *session;

	rcu_read_lock();
	session = try_get(xa_load(&ns->session_ids, token >> ID_SHIFT));
	rcu_read_unlock();
	return session;
}

/* The first session whose id is at least *@id, which is updated. */
struct rdsib_session *rdsib_table_next(struct rdsib_net *ns, unsigned long *id)
{
	struct rdsib_session *session;

	rcu_read_lock();
	while ((session = xa_find(&ns->session_ids, id, MAX_ID, XA_PRESENT)) && !try_get(session))
		++*id;
	rcu_read_unlock();
	return session;
}

static bool evictable(const struct rdsib_session *session)
{
	return !session->dead && !session->link && !session->offered &&
	       !rdsib_session_owes(session);
}

static void set_listed(struct rdsib_session *session, bool listed)
{
	lockdep_assert_held(&session->lock);
	/* Only this function changes whether it is listed, so that can be read first. */
	if (listed != list_empty(&session->evictable_node))
		return;
	spin_lock(&evictable_lock);
	if (!listed) {
		list_del_init(&session->evictable_node);
		list_del_init(&session->opener_node);
	} else {
		list_add_tail(&session->evictable_node,
			      &session->ns->evictable[session->proto.introduced]);
		if (session->opener)
			list_add_tail(&session->opener_node, &session->opener->evictable);
	}
	spin_unlock(&evictable_lock);
}

/* Put the session on the lists of those that may be evicted, or take it off. */
void rdsib_table_review(struct rdsib_session *session)
{
	set_listed(session, evictable(session));
}

/* The session counts against @opener from now on, or with NULL against nobody. */
static void set_opener(struct rdsib_session *session, struct rdsib_account *opener)
{
	set_listed(session, false);
	rdsib_dial_leave_line(session);
	atomic_dec(&session->opener->sessions);
	rdsib_account_put(session->opener);
	session->opener = rdsib_account_get(opener);
	if (opener)
		atomic_inc(&opener->sessions);
	rdsib_table_review(session);
}

/* A shared session goes to the user with the fewest, so that no hoarder's line delays it. */
void rdsib_table_change_opener(struct rdsib_session *session, struct rdsib_account *user)
{
	if (user->kind == RDSIB_ACCOUNT_ADMIN)
		set_opener(session, NULL);
	else if (atomic_read(&user->sessions) + 1 < atomic_read(&session->opener->sessions))
		set_opener(session, user);
	else
		return;
	rdsib_dial_hasten(session);
}

/* The oldest candidate of @user; or without one, of @ns, where those that no peer knows go first. */
static struct rdsib_session *get_candidate(struct rdsib_net *ns, struct rdsib_account *user)
{
	struct rdsib_session *session;

	spin_lock_bh(&evictable_lock);
	if (user)
		session = list_first_entry_or_null(&user->evictable, struct rdsib_session,
						   opener_node);
	else
		session = list_first_entry_or_null(&ns->evictable[list_empty(&ns->evictable[false])],
						   struct rdsib_session, evictable_node);
	if (session)
		rdsib_session_get(session);
	spin_unlock_bh(&evictable_lock);
	return session;
}

/*
 * If a peer knows the session, it may have messages in doubt that an eviction would
 * lose, and they need not be the user's. So at its own limit the user merely stops
 * paying for such a session, and at the namespace's it evicts only a long idle one.
 */
static bool make_room(struct rdsib_session *session, struct rdsib_account *user, bool own_limit)
{
	bool harmless = !session->proto.introduced || rdsib_now() >= rdsib_timer_idle_at(session);

	if (!evictable(session) || (own_limit && session->opener != user))
		rdsib_table_review(session);
	else if (harmless || !user)
		rdsib_session_end(session, RDSIB_STAT_sessions_evicted);
	else if (own_limit)
		set_opener(session, NULL);
	else
		return false;
	return true;
}

/* Take a place under the limit of @user itself, or else of @ns. @user may then be NULL. */
static bool take_place(struct rdsib_net *ns, struct rdsib_account *user, bool own_limit)
{
	unsigned int limit = own_limit ? READ_ONCE(rdsib_node_tunables.max_user_sessions) :
					 rdsib_tunable(ns, max_sessions);
	atomic_t *count = own_limit ? &user->sessions : &ns->nr_sessions;
	struct rdsib_session *session;
	bool go_on = true;

	while (go_on && atomic_inc_return(count) > limit) {
		atomic_dec(count);
		session = get_candidate(ns, own_limit ? user : NULL);
		if (!session)
			return false;
		spin_lock_bh(&session->lock);
		go_on = make_room(session, user, own_limit);
		spin_unlock_bh(&session->lock);
		rdsib_session_put(session);
		cond_resched();
	}
	return go_on;
}

static void give_places(struct rdsib_net *ns, struct rdsib_account *opener)
{
	atomic_dec(&ns->nr_sessions);
	if (opener)
		atomic_dec(&opener->sessions);
}

static bool take_places(struct rdsib_net *ns, struct rdsib_account *opener)
{
	if (opener && !take_place(ns, opener, true))
		return false;
	if (take_place(ns, opener, false))
		return true;
	if (opener)
		atomic_dec(&opener->sessions);
	return false;
}

/* Whether a peer's new session is likely to find a place. Changes nothing. */
bool rdsib_table_has_room(struct rdsib_net *ns)
{
	return atomic_read(&ns->nr_sessions) < rdsib_tunable(ns, max_sessions) ||
	       !list_empty(&ns->evictable[false]) || !list_empty(&ns->evictable[true]);
}

u64 rdsib_table_incarnation(void)
{
	return get_random_u64() ?: 1;
}

/* The protocol may count a token up, so a clear bit keeps the carry from the id. */
static u64 new_token(u32 id)
{
	return (u64)id << ID_SHIFT | ((get_random_u64() & GENMASK_ULL(ID_SHIFT - 2, 0)) ?: 1);
}

static struct rdsib_session *allocate(struct rdsib_net *ns, const struct rdsib_session_key *key,
				      bool local, struct rdsib_account *opener)
{
	struct rdsib_session *session = kzalloc(sizeof(*session), GFP_KERNEL);

	if (!session)
		return NULL;
	if (rdsib_outbox_init(&session->outbox)) {
		kfree(session);
		return NULL;
	}
	session->key = *key;
	session->ns = ns;
	session->opener = rdsib_account_get(opener);
	session->local = local;
	session->state = local ? RDSIB_SESSION_STATE_LOCAL : RDSIB_SESSION_STATE_IDLE;
	session->tally.node = ns->stats;
	refcount_set(&session->refs, 1);
	spin_lock_init(&session->lock);
	INIT_WORK(&session->work, rdsib_session_work);
	INIT_LIST_HEAD(&session->evictable_node);
	INIT_LIST_HEAD(&session->opener_node);
	INIT_LIST_HEAD(&session->pressed_node);
	INIT_LIST_HEAD(&session->remote.waiting);
	INIT_LIST_HEAD(&session->remote.begun);
	INIT_LIST_HEAD(&session->remote.steps);
	INIT_LIST_HEAD(&session->remote.jobs);
	rdsib_timer_init(session);
	atomic_inc(&ns->nr_alive);
	return session;
}

void rdsib_table_free(struct rdsib_session *session)
{
	struct rdsib_net *ns = session->ns;
	int i;

	for (i = 0; i < RDSIB_PACKET_SIZES; i++)
		rdsib_pool_destroy(session->inbox.pools[i]);
	rdsib_outbox_destroy(&session->outbox);
	rdsib_proto_destroy(&session->proto);
	rdsib_account_put(session->opener);
	kfree(session->paths.others);
	kfree_rcu(session, rcu);
	if (atomic_dec_and_test(&ns->nr_alive))
		wake_up_var(&ns->nr_alive);
}

/* The lock keeps whoever finds the session from using it before it is in both tables. */
static int publish(struct rdsib_session *session)
{
	struct rdsib_net *ns = session->ns;
	int err;

	err = xa_alloc_bh(&ns->session_ids, &session->id, NULL, XA_LIMIT(0, MAX_ID), GFP_KERNEL);
	if (err)
		return err;
	rdsib_proto_init(&session->proto, rdsib_table_incarnation(), new_token(session->id),
			 rdsib_tunable(ns, packet_size));

	spin_lock_bh(&session->lock);
	err = rhashtable_lookup_insert_fast(&ns->sessions, &session->hash_node, table_params);
	if (err) {
		xa_erase_bh(&ns->session_ids, session->id);
	} else {
		xa_store_bh(&ns->session_ids, session->id, rdsib_session_get(session), GFP_ATOMIC);
		rdsib_count(&session->tally, sessions_created);
		rdsib_session_kick(session);
	}
	spin_unlock_bh(&session->lock);
	return err;
}

static struct rdsib_session *create(struct rdsib_net *ns, const struct rdsib_session_key *key,
				    bool local, struct rdsib_account *opener)
{
	struct rdsib_session *session;
	int err;

	if (!take_places(ns, opener))
		return ERR_PTR(-ENOSPC);
	session = allocate(ns, key, local, opener);
	err = session ? publish(session) : -ENOMEM;
	if (!err)
		return session;
	give_places(ns, opener);
	if (session)
		rdsib_session_put(session);
	return ERR_PTR(err == -EEXIST ? err : -ENOMEM);
}

/* Find the session or make it, for a socket of @user or else for a peer. May sleep. */
struct rdsib_session *rdsib_table_open(struct rdsib_net *ns, const struct rdsib_session_key *key,
				       bool local, struct rdsib_account *user)
{
	struct rdsib_account *opener = user && user->kind == RDSIB_ACCOUNT_USER ? user : NULL;
	struct rdsib_session *session;

	do {
		session = rdsib_table_find(ns, key) ?: create(ns, key, local, opener);
	} while (session == ERR_PTR(-EEXIST));
	return session;
}

/* The session has just died. The table's reference is now the worker's to drop. */
void rdsib_table_remove(struct rdsib_session *session)
{
	struct rdsib_net *ns = session->ns;

	rhashtable_remove_fast(&ns->sessions, &session->hash_node, table_params);
	xa_erase_bh(&ns->session_ids, session->id);
	rdsib_table_review(session);
	give_places(ns, session->opener);
}
