// SPDX-License-Identifier: GPL-2.0
/* The table finds, makes and evicts a namespace's sessions. */

#include <linux/rhashtable.h>
#include <linux/wait_bit.h>

#include "session/session.h"

/* A token's top bits are its session's id, so that a second path finds the session at once. */
#define ID_SHIFT	44
#define MAX_ID		(U64_MAX >> ID_SHIFT)

#define session_of(ptr)	container_of(ptr, struct rdsib_session, peer)

/* This guards the lists of evictable sessions. They are hints, which are checked on use. */
static DEFINE_SPINLOCK(evictable_lock);

static const struct rhashtable_params table_params = {
	.head_offset = offsetof(struct rdsib_session, hash_node),
	.key_offset = offsetof(struct rdsib_session, peer.key),
	.key_len = sizeof(struct rdsib_session_key),
	.automatic_shrinking = true,
};

int rdsib_table_init(struct rdsib_table *table)
{
	xa_init_flags(&table->by_id, XA_FLAGS_ALLOC | XA_FLAGS_LOCK_BH);
	INIT_LIST_HEAD(&table->evictable[false]);
	INIT_LIST_HEAD(&table->evictable[true]);
	return rhashtable_init(&table->by_key, &table_params);
}

static struct rdsib_session *session_try_get(struct rdsib_session *session)
{
	return session && refcount_inc_not_zero(&session->peer.refs) ? session : NULL;
}

struct rdsib_session *rdsib_table_find(struct rdsib_net *ns, const struct rdsib_session_key *key)
{
	struct rdsib_session *session;

	rcu_read_lock();
	session = session_try_get(rhashtable_lookup(&ns->sessions.by_key, key, table_params));
	rcu_read_unlock();
	return session;
}

/* Returns the session that would have this token. The caller compares the rest of it. */
struct rdsib_session *rdsib_table_find_token(struct rdsib_net *ns, u64 token)
{
	struct rdsib_session *session;

	rcu_read_lock();
	session = session_try_get(xa_load(&ns->sessions.by_id, token >> ID_SHIFT));
	rcu_read_unlock();
	return session;
}

/* Returns the first session whose id is at least *@id, which is updated. */
struct rdsib_session *rdsib_table_next(struct rdsib_net *ns, unsigned long *id)
{
	struct rdsib_session *session;

	rcu_read_lock();
	while ((session = xa_find(&ns->sessions.by_id, id, MAX_ID, XA_PRESENT)) &&
	       !session_try_get(session))
		++*id;
	rcu_read_unlock();
	return session;
}

/* Call @visit for each session, under its lock. */
void rdsib_table_visit(struct rdsib_net *ns, void (*visit)(struct rdsib_peer *peer))
{
	struct rdsib_session *session;
	unsigned long id;

	rdsib_for_each_session(ns, id, session) {
		spin_lock_bh(&session->peer.lock);
		visit(&session->peer);
		spin_unlock_bh(&session->peer.lock);
		cond_resched();
	}
}

static bool session_is_evictable(const struct rdsib_session *session)
{
	return !session->peer.dead && !session->channel.link && !session->channel.offered &&
	       !rdsib_channel_owes(&session->channel);
}

static void session_set_listed(struct rdsib_session *session, bool listed)
{
	struct rdsib_peer *peer = &session->peer;

	lockdep_assert_held(&peer->lock);
	/* Only this function changes whether a session is listed, so that can be read first. */
	if (listed != list_empty(&session->evictable_node))
		return;
	spin_lock(&evictable_lock);
	if (!listed) {
		list_del_init(&session->evictable_node);
		list_del_init(&session->opener_node);
	} else {
		bool known = rdsib_channel_known(&session->channel);

		list_add_tail(&session->evictable_node, &peer->ns->sessions.evictable[known]);
		if (peer->opener)
			list_add_tail(&session->opener_node, &peer->opener->evictable);
	}
	spin_unlock(&evictable_lock);
}

void rdsib_table_update_evictable(struct rdsib_session *session)
{
	session_set_listed(session, session_is_evictable(session));
}

/* The session counts against @opener from now on, or with NULL against nobody. */
static void session_change_opener(struct rdsib_session *session, struct rdsib_account *opener)
{
	session_set_listed(session, false);
	rdsib_dial_end_pacing(&session->channel);
	atomic_dec(&session->peer.opener->sessions);
	rdsib_peer_set_opener(&session->peer, opener);
	if (opener)
		atomic_inc(&opener->sessions);
	rdsib_table_update_evictable(session);
}

/* A shared session goes to the user with the fewest, so that a user with many cannot delay it. */
void rdsib_table_share(struct rdsib_peer *peer, struct rdsib_account *user)
{
	if (user->kind == RDSIB_ACCOUNT_ADMIN)
		session_change_opener(session_of(peer), NULL);
	else if (atomic_read(&user->sessions) + 1 < atomic_read(&peer->opener->sessions))
		session_change_opener(session_of(peer), user);
	else
		return;
	rdsib_dial_hasten(peer->channel);
}

/* Returns the oldest candidate of @user, or else of @ns: first those that no far end knows. */
static struct rdsib_session *table_get_candidate(struct rdsib_net *ns, struct rdsib_account *user)
{
	struct list_head *lists = ns->sessions.evictable;
	struct rdsib_session *session;

	spin_lock_bh(&evictable_lock);
	if (user)
		session = list_first_entry_or_null(&user->evictable, typeof(*session), opener_node);
	else
		session = list_first_entry_or_null(&lists[list_empty(&lists[false])],
						   typeof(*session), evictable_node);
	if (session)
		rdsib_peer_get(&session->peer);
	spin_unlock_bh(&evictable_lock);
	return session;
}

/*
 * If the far end knows the session, it may have messages in doubt that an eviction would
 * lose, and they need not be for this user. So at its own limit the user merely stops
 * paying for such a session, and at the namespace's it evicts only a long idle one.
 */
static bool table_make_room(struct rdsib_session *session, struct rdsib_account *user,
			    bool own_limit)
{
	struct rdsib_peer *peer = &session->peer;

	if (!session_is_evictable(session) || (own_limit && peer->opener != user))
		rdsib_table_update_evictable(session);
	else if (!user || !rdsib_channel_known(&session->channel) ||
		 rdsib_now() >= rdsib_timer_idle_at(peer))
		rdsib_peer_end(peer, RDSIB_STAT_sessions_evicted);
	else if (own_limit)
		session_change_opener(session, NULL);
	else
		return false;
	return true;
}

/* Take a place under the limit of @user itself, or else of @ns. @user may then be NULL. */
static bool table_take_place(struct rdsib_net *ns, struct rdsib_account *user, bool own_limit)
{
	unsigned int limit = own_limit ? READ_ONCE(rdsib_node_tunables.max_user_sessions) :
					 rdsib_tunable(ns, max_sessions);
	atomic_t *count = own_limit ? &user->sessions : &ns->sessions.nr_sessions;
	struct rdsib_session *session;
	bool go_on = true;

	while (go_on && atomic_inc_return(count) > limit) {
		atomic_dec(count);
		session = table_get_candidate(ns, own_limit ? user : NULL);
		if (!session)
			return false;
		spin_lock_bh(&session->peer.lock);
		go_on = table_make_room(session, user, own_limit);
		spin_unlock_bh(&session->peer.lock);
		rdsib_session_put(session);
		cond_resched();
	}
	return go_on;
}

static void table_return_places(struct rdsib_net *ns, struct rdsib_account *opener)
{
	atomic_dec(&ns->sessions.nr_sessions);
	if (opener)
		atomic_dec(&opener->sessions);
}

static bool table_take_places(struct rdsib_net *ns, struct rdsib_account *opener)
{
	if (opener && !table_take_place(ns, opener, true))
		return false;
	if (table_take_place(ns, opener, false))
		return true;
	if (opener)
		atomic_dec(&opener->sessions);
	return false;
}

/* Returns whether a session for an incoming link is likely to find a place. */
bool rdsib_table_has_room(struct rdsib_net *ns)
{
	const struct rdsib_table *table = &ns->sessions;

	return atomic_read(&table->nr_sessions) < rdsib_tunable(ns, max_sessions) ||
	       !list_empty(&table->evictable[false]) || !list_empty(&table->evictable[true]);
}

void rdsib_table_free(struct rdsib_peer *peer)
{
	struct rdsib_session *session = session_of(peer);
	atomic_t *alive = &peer->ns->sessions.nr_alive;

	rdsib_channel_destroy(&session->channel);
	rdsib_peer_destroy(peer);
	kfree_rcu(session, rcu);
	if (atomic_dec_and_test(alive))
		wake_up_var(alive);
}

/* The lock keeps whoever finds the session from using it before it is in both indexes. */
static int table_insert(struct rdsib_session *session, struct rdsib_account *opener)
{
	/* The protocol may count a token up, so a clear bit keeps the carry from the id. */
	u64 secret = (get_random_u64() & GENMASK_ULL(ID_SHIFT - 2, 0)) ?: 1;
	struct rdsib_table *table = &session->peer.ns->sessions;
	struct rdsib_peer *peer = &session->peer;
	int err;

	err = xa_alloc_bh(&table->by_id, &session->id, NULL, XA_LIMIT(0, MAX_ID), GFP_KERNEL);
	if (err)
		return err;
	err = rdsib_channel_init(&session->channel, peer, (u64)session->id << ID_SHIFT | secret);

	spin_lock_bh(&peer->lock);
	rdsib_peer_set_opener(peer, opener);
	err = err ?: rhashtable_lookup_insert_fast(&table->by_key, &session->hash_node,
						   table_params);
	if (err) {
		xa_erase_bh(&table->by_id, session->id);
	} else {
		rdsib_peer_get(peer);
		xa_store_bh(&table->by_id, session->id, session, GFP_ATOMIC);
		rdsib_count(&peer->tally, sessions_created);
		rdsib_peer_kick(peer);
	}
	spin_unlock_bh(&peer->lock);
	return err;
}

static struct rdsib_session *session_alloc(struct rdsib_net *ns,
					   const struct rdsib_session_key *key, bool local)
{
	struct rdsib_session *session = kzalloc(sizeof(*session), GFP_KERNEL);

	if (!session)
		return NULL;
	INIT_LIST_HEAD(&session->evictable_node);
	INIT_LIST_HEAD(&session->opener_node);
	rdsib_peer_init(&session->peer, ns, key, local ? &rdsib_local_channel : &rdsib_rdma_channel,
			&session->channel, &session->remote);
	rdsib_remote_init(&session->remote);
	atomic_inc(&ns->sessions.nr_alive);
	return session;
}

static struct rdsib_session *session_create(struct rdsib_net *ns,
					    const struct rdsib_session_key *key, bool local,
					    struct rdsib_account *opener)
{
	struct rdsib_session *session;
	int err;

	if (!table_take_places(ns, opener))
		return ERR_PTR(-ENOSPC);
	session = session_alloc(ns, key, local);
	err = session ? table_insert(session, opener) : -ENOMEM;
	if (!err)
		return session;
	table_return_places(ns, opener);
	if (session)
		rdsib_session_put(session);
	return ERR_PTR(err == -EEXIST ? err : -ENOMEM);
}

/* Find the session or make it, for a socket of @user or else for a link. This may sleep. */
struct rdsib_session *rdsib_table_open(struct rdsib_net *ns, const struct rdsib_session_key *key,
				       bool local, struct rdsib_account *user)
{
	struct rdsib_account *opener = user && user->kind == RDSIB_ACCOUNT_USER ? user : NULL;
	struct rdsib_session *session;

	do {
		session = rdsib_table_find(ns, key) ?: session_create(ns, key, local, opener);
	} while (session == ERR_PTR(-EEXIST));
	return session;
}

/* The session has just died. The worker will drop the table's reference. */
void rdsib_table_remove(struct rdsib_peer *peer)
{
	struct rdsib_session *session = session_of(peer);

	rhashtable_remove_fast(&peer->ns->sessions.by_key, &session->hash_node, table_params);
	xa_erase_bh(&peer->ns->sessions.by_id, session->id);
	session_set_listed(session, false);
	table_return_places(peer->ns, peer->opener);
}
