// SPDX-License-Identifier: GPL-2.0

#include <linux/hashtable.h>
#include <linux/memcontrol.h>
#include <linux/sizes.h>
#include <linux/user_namespace.h>
#include <net/sock.h>

#include "object/account.h"
#include "object/tunables.h"

struct rdsib_node_tunables rdsib_node_tunables __read_mostly;
static DEFINE_HASHTABLE(accounts, 8);
static DEFINE_SPINLOCK(accounts_lock);
static atomic64_t orphan_memory;

void rdsib_usage_destroy(struct rdsib_usage *usage)
{
	percpu_counter_destroy(&usage->queued[RDSIB_UNSENT]);
	percpu_counter_destroy(&usage->queued[RDSIB_UNREAD]);
}

/* @usage is zeroed, so a counter that was never set up can be destroyed. */
int rdsib_usage_init(struct rdsib_usage *usage)
{
	int err = percpu_counter_init(&usage->queued[RDSIB_UNSENT], 0, GFP_KERNEL) ?:
		  percpu_counter_init(&usage->queued[RDSIB_UNREAD], 0, GFP_KERNEL);

	if (err)
		rdsib_usage_destroy(usage);
	return err;
}

static struct rdsib_account *alloc_account(enum rdsib_account_kind kind, u64 key,
					   struct mem_cgroup *cgroup)
{
	struct rdsib_account *account = kzalloc(sizeof(*account), GFP_KERNEL);

	if (!account || rdsib_usage_init(&account->usage)) {
		kfree(account);
		return NULL;
	}
	refcount_set(&account->refs, 1);
	account->kind = kind;
	account->key = key;
	account->cgroup = cgroup;
	INIT_LIST_HEAD(&account->spent_node);
	INIT_LIST_HEAD(&account->senders);
	INIT_LIST_HEAD(&account->evictable);
#ifdef CONFIG_MEMCG
	if (cgroup)
		css_get(&cgroup->css);
#endif
	return account;
}

void rdsib_account_put(struct rdsib_account *account)
{
	if (!account || !refcount_dec_and_test(&account->refs))
		return;
	spin_lock_bh(&accounts_lock);
	hash_del(&account->hash_node);
	spin_unlock_bh(&accounts_lock);
	mem_cgroup_put(account->cgroup);
	rdsib_usage_destroy(&account->usage);
	kfree(account);
}

/* If there is no such account, @fresh becomes it. That may be NULL. */
static struct rdsib_account *find_or_add(enum rdsib_account_kind kind, u64 key,
					 struct rdsib_account *fresh)
{
	struct rdsib_account *account;

	spin_lock_bh(&accounts_lock);
	hash_for_each_possible(accounts, account, hash_node, key)
		if (account->kind == kind && account->key == key &&
		    refcount_inc_not_zero(&account->refs))
			break;
	if (!account && fresh) {
		hash_add(accounts, &fresh->hash_node, key);
		swap(account, fresh);
	}
	spin_unlock_bh(&accounts_lock);
	rdsib_account_put(fresh);
	return account;
}

static int open_account(struct rdsib_account **account, enum rdsib_account_kind kind, u64 key,
			struct mem_cgroup *cgroup)
{
	*account = find_or_add(kind, key, NULL) ?:
		   find_or_add(kind, key, alloc_account(kind, key, cgroup));
	return *account ? 0 : -ENOMEM;
}

/* The initial namespace is the node's own, and is held to no share. */
int rdsib_payer_init_net(struct rdsib_payer *payer, const struct net *net)
{
	if (net_eq(net, &init_net))
		return 0;
	return open_account(&payer->namespace, RDSIB_ACCOUNT_NAMESPACE, net->net_cookie, NULL);
}

/* A user with subordinate ids can pass for many, in a user namespace of its own. */
static kuid_t responsible_user(void)
{
	const struct user_namespace *ns;
	kuid_t uid = current_uid();

	for (ns = current_user_ns(); ns != &init_user_ns; ns = ns->parent)
		if (!uid_eq(ns->owner, GLOBAL_ROOT_UID))
			uid = ns->owner;
	return uid;
}

/* The current task has just made @sk. The caller puts @payer whatever the result. */
int rdsib_payer_init_sock(struct rdsib_payer *payer, const struct rdsib_payer *of_net,
			  const struct sock *sk)
{
	bool admin = ns_capable_noaudit(&init_user_ns, CAP_NET_ADMIN);

	rdsib_payer_copy(payer, of_net);
#ifdef CONFIG_MEMCG
	if (sk->sk_memcg &&
	    open_account(&payer->cgroup, RDSIB_ACCOUNT_CGROUP, sk->sk_memcg->css.id, sk->sk_memcg))
		return -ENOMEM;
#endif
	return open_account(&payer->user, admin ? RDSIB_ACCOUNT_ADMIN : RDSIB_ACCOUNT_USER,
			    __kuid_val(responsible_user()), NULL);
}

/* The copy is for what can outlive a socket, and no cgroup pays for that. */
void rdsib_payer_copy(struct rdsib_payer *payer, const struct rdsib_payer *from)
{
	payer->user = rdsib_account_get(from->user);
	payer->namespace = rdsib_account_get(from->namespace);
}

void rdsib_payer_put(struct rdsib_payer *payer)
{
	struct rdsib_account *account;
	int i;

	rdsib_for_each_account(account, i, payer)
		rdsib_account_put(account);
}

void rdsib_user_release_orphans(struct rdsib_account *user, u64 memory)
{
	atomic64_sub(memory, &user->orphan_memory);
	atomic64_sub(memory, &orphan_memory);
}

/* Count @memory against the user, if it fits the limit. */
bool rdsib_user_adopt_orphans(struct rdsib_account *user, u64 memory)
{
	u64 limit = (u64)READ_ONCE(rdsib_node_tunables.max_user_orphan_kb) * SZ_1K;

	atomic64_add(memory, &orphan_memory);
	if (atomic64_add_return(memory, &user->orphan_memory) <= limit)
		return true;
	rdsib_user_release_orphans(user, memory);
	return false;
}

u64 rdsib_orphan_memory(void)
{
	return atomic64_read(&orphan_memory);
}
