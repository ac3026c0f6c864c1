// SPDX-License-Identifier: GPL-2.0

#include <linux/hashtable.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "object/tunables.h"
#include "object/user.h"

static DEFINE_HASHTABLE(users, 6);
static DEFINE_SPINLOCK(users_lock);
static atomic64_t orphan_memory;

/* Returns a reference, or NULL for lack of memory. May sleep. */
struct rdsib_user *rdsib_user_find(kuid_t uid)
{
	struct rdsib_user *user, *fresh = kzalloc(sizeof(*fresh), GFP_KERNEL);

	if (!fresh)
		return NULL;
	refcount_set(&fresh->refs, 1);
	INIT_LIST_HEAD(&fresh->evictable);
	fresh->uid = uid;

	spin_lock_bh(&users_lock);
	hash_for_each_possible(users, user, hash_node, __kuid_val(uid))
		if (uid_eq(user->uid, uid) && refcount_inc_not_zero(&user->refs))
			break;
	if (!user) {
		hash_add(users, &fresh->hash_node, __kuid_val(uid));
		swap(user, fresh);
	}
	spin_unlock_bh(&users_lock);
	kfree(fresh);
	return user;
}

void rdsib_user_put(struct rdsib_user *user)
{
	if (!user || !refcount_dec_and_test(&user->refs))
		return;
	spin_lock_bh(&users_lock);
	hash_del(&user->hash_node);
	spin_unlock_bh(&users_lock);
	kfree(user);
}

void rdsib_user_release_orphans(struct rdsib_user *user, u64 memory)
{
	atomic64_sub(memory, &user->orphan_memory);
	atomic64_sub(memory, &orphan_memory);
}

/* Count @memory against the user, if it fits the limit. */
bool rdsib_user_adopt_orphans(struct rdsib_user *user, u64 memory)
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
