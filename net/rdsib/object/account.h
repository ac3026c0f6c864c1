/* SPDX-License-Identifier: GPL-2.0 */
/* What one user, network namespace or memory cgroup holds of the node's resources. */
#ifndef _RDSIB_ACCOUNT_H
#define _RDSIB_ACCOUNT_H

#include <linux/percpu_counter.h>
#include <linux/refcount.h>

struct net;
struct sock;

/* The memory of these messages is counted once they exist. */
enum rdsib_queue {
	RDSIB_UNSENT,		/* accepted and not yet acked, orphans included */
	RDSIB_UNREAD,
	RDSIB_QUEUES
};

/* These are set aside before they are used, and so are never overdrawn. */
enum rdsib_reserve {
	RDSIB_RINGS,
	RDSIB_REASSEMBLY,
	RDSIB_REGIONS,
	RDSIB_RESERVES
};

enum rdsib_account_kind {
	RDSIB_ACCOUNT_USER,
	RDSIB_ACCOUNT_ADMIN,	/* a user's sockets that were made with CAP_NET_ADMIN */
	RDSIB_ACCOUNT_NAMESPACE,
	RDSIB_ACCOUNT_CGROUP,
};

struct rdsib_usage {
	struct percpu_counter queued[RDSIB_QUEUES];
	atomic64_t reserved[RDSIB_RESERVES];
};

struct rdsib_account {
	struct hlist_node hash_node;
	refcount_t refs;
	enum rdsib_account_kind kind;
	u64 key;
	struct mem_cgroup *cgroup;
	struct rdsib_usage usage;

	/* These three belong to share.c. */
	struct list_head spent_node;
	struct list_head senders;	/* that wait for room in its share */
	bool stalled;			/* it has too much unread, so all its ports stall */

	/* The rest is for users alone. */
	atomic_t sessions;		/* that count against max_user_sessions */
	atomic_t redialers;		/* those that wait their turn to reconnect */
	struct list_head evictable;	/* those with no link that owe nothing; table.c's */
	atomic64_t orphan_memory;
	atomic_t watches, members, contacts;
};

/* The accounts that are charged for something. Each is a reference, or NULL. */
struct rdsib_payer {
	union {
		struct {
			struct rdsib_account *user, *namespace, *cgroup;
		};
		struct rdsib_account *accounts[3];
	};
};

/* Returns the payer's first account from *@index on, or NULL. */
static inline struct rdsib_account *rdsib_payer_next(const struct rdsib_payer *payer, int *index)
{
	for (; *index < ARRAY_SIZE(payer->accounts); ++*index)
		if (payer->accounts[*index])
			return payer->accounts[*index];
	return NULL;
}

#define rdsib_for_each_account(account, i, payer) \
	for (i = 0; (account = rdsib_payer_next(payer, &(i))); (i)++)

int rdsib_usage_init(struct rdsib_usage *usage);
void rdsib_usage_destroy(struct rdsib_usage *usage);

void rdsib_account_put(struct rdsib_account *account);
int rdsib_payer_init_net(struct rdsib_payer *payer, const struct net *net);
int rdsib_payer_init_sock(struct rdsib_payer *payer, const struct rdsib_payer *of_net,
			  const struct sock *sk);
void rdsib_payer_copy(struct rdsib_payer *payer, const struct rdsib_payer *from);
void rdsib_payer_put(struct rdsib_payer *payer);

bool rdsib_user_adopt_orphans(struct rdsib_account *user, u64 memory);
void rdsib_user_release_orphans(struct rdsib_account *user, u64 memory);
u64 rdsib_orphan_memory(void);

static inline struct rdsib_account *rdsib_account_get(struct rdsib_account *account)
{
	if (account)
		refcount_inc(&account->refs);
	return account;
}

#endif
