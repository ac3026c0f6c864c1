/* SPDX-License-Identifier: GPL-2.0 */
/* What one user holds on the node beyond the life of its sockets. */
#ifndef _RDSIB_USER_H
#define _RDSIB_USER_H

#include <linux/refcount.h>
#include <linux/uidgid.h>

struct rdsib_user {
	struct hlist_node hash_node;
	refcount_t refs;
	kuid_t uid;
	atomic_t sessions;		/* that it opened without CAP_NET_ADMIN */
	atomic_t redialers;		/* those that wait their turn to reconnect */
	struct list_head evictable;	/* those that may be evicted; the session table's */
	atomic64_t orphan_memory;
};

struct rdsib_user *rdsib_user_find(kuid_t uid);
void rdsib_user_put(struct rdsib_user *user);
bool rdsib_user_adopt_orphans(struct rdsib_user *user, u64 memory);
void rdsib_user_release_orphans(struct rdsib_user *user, u64 memory);
u64 rdsib_orphan_memory(void);

static inline struct rdsib_user *rdsib_user_get(struct rdsib_user *user)
{
	refcount_inc(&user->refs);
	return user;
}

#endif
