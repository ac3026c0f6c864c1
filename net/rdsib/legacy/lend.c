// SPDX-License-Identifier: GPL-2.0
/*
 * Linux's RDS reaches a region by RDMA of its own, at any time. So a region whose cookie is sent
 * there gets a real key, which covers its bytes alone, and ends with the region or the link.
 */

#include "legacy/private.h"

/* Each key takes some kilobytes, and one of the adapter's. */
#define MAX_KEYS	4096

struct lent_key {
	struct rdsib_keyed by_key;
	struct rb_node by_cookie;
	struct list_head node;		/* once it is due or ending */
	struct list_head recall_node;
	struct rdsib_legacy *legacy;
	struct rdsib_region *region;
	u64 seq;			/* of the last message that carried it */
	struct rdsib_borrower borrower;
	struct rdsib_transfer transfer;
};

void rdsib_legacy_keys_init(struct rdsib_legacy_keys *keys)
{
	INIT_LIST_HEAD(&keys->due);
	INIT_LIST_HEAD(&keys->ending);
	INIT_LIST_HEAD(&keys->recalled);
	spin_lock_init(&keys->lock);
	keys->next_addr = get_random_u64();
}

static struct lent_key *key_of_cookie(const struct rb_node *node)
{
	return rb_entry_safe(node, struct lent_key, by_cookie);
}

static int key_compare(const void *cookie, const struct rb_node *node)
{
	u64 ours = *(const u64 *)cookie, theirs = key_of_cookie(node)->region->cookie;

	return (ours > theirs) - (ours < theirs);
}

static bool key_less(struct rb_node *a, const struct rb_node *b)
{
	return key_compare(&key_of_cookie(a)->region->cookie, b) < 0;
}

/* The region's owner waits for it. This cannot take the peer's lock, so the worker goes on. */
static void key_recall(struct rdsib_borrower *borrower)
{
	struct lent_key *key = container_of(borrower, struct lent_key, borrower);
	struct rdsib_legacy *legacy = key->legacy;

	spin_lock(&legacy->keys.lock);
	list_move_tail(&key->recall_node, &legacy->keys.recalled);
	spin_unlock(&legacy->keys.lock);
	rdsib_peer_kick(legacy->peer);
}

/* No adapter has its pages. */
static void key_free(struct rdsib_legacy_keys *keys, struct lent_key *key)
{
	rdsib_region_give_back(key->region);
	spin_lock(&keys->lock);
	list_del(&key->recall_node);
	spin_unlock(&keys->lock);
	list_del(&key->node);
	keys->count--;
	kfree(key);
}

/*
 * The far end's programs can hold cookies of a link that is gone, and the adapter may give the
 * same key out again. Each key therefore gets addresses that none before it has lately had.
 */
static u32 keys_take_addresses(struct rdsib_legacy_keys *keys, u32 len)
{
	u32 room = ALIGN(len + PAGE_SIZE, PAGE_SIZE), addr = round_down(keys->next_addr, PAGE_SIZE);

	addr = addr > U32_MAX - room ? 0 : addr;
	keys->next_addr = addr + room;
	return addr;
}

static int key_expose(struct rdsib_legacy *legacy, struct lent_key *key)
{
	struct rdsib_link *link = rdsib_legacy_link(legacy);
	struct rdsib_legacy_keys *keys = &legacy->keys;
	int err;

	if (key->region->extent.len > rdsib_link_info(link)->max_step)
		return -EMSGSIZE;
	key->transfer = (struct rdsib_transfer) {
		.extent = key->region->extent,
		.lasting = true,
		.addr = keys_take_addresses(keys, key->region->extent.len),
	};
	err = rdsib_transfer_expose(link, &key->transfer);
	if (err)
		return err;
	rdsib_tree_add(&keys->by_key, &key->by_key, key->transfer.rkey);
	rb_add(&key->by_cookie, &keys->by_cookie, key_less);
	return 0;
}

static struct lent_key *create_key(struct rdsib_legacy *legacy, u64 cookie)
{
	struct rdsib_peer *peer = legacy->peer;
	struct rdsib_endpoint to = rdsib_peer_endpoint(peer, &peer->key.addr.peer, 0);
	const struct rdsib_link_info *info = rdsib_link_info(rdsib_legacy_link(legacy));
	struct lent_key *key;
	int err;

	if (!info->can_transfer || info->bounces || legacy->keys.count >= MAX_KEYS)
		return ERR_PTR(-EOPNOTSUPP);
	err = rdsib_transfer_reserve(rdsib_legacy_link(legacy));
	key = err ? NULL : kzalloc(sizeof(*key), GFP_ATOMIC | __GFP_NOWARN);
	if (!key)
		return ERR_PTR(err ?: -ENOMEM);
	INIT_LIST_HEAD(&key->node);
	INIT_LIST_HEAD(&key->recall_node);
	key->legacy = legacy;
	key->borrower.recall = key_recall;
	key->region = rdsib_region_borrow(peer->ns->net, &to, cookie, &key->borrower);
	if (IS_ERR(key->region)) {
		err = PTR_ERR(key->region);
		kfree(key);
		return ERR_PTR(err);
	}
	legacy->keys.count++;
	err = key_expose(legacy, key);
	if (err)
		key_free(&legacy->keys, key);
	return err ? ERR_PTR(err) : key;
}

/*
 * Turn our @cookie, which message @seq carries, into one that serves the far end after any request
 * that is posted later. -EAGAIN lasts until an upcall, and -ENOMEM for an unknown time.
 */
int rdsib_legacy_lend(struct rdsib_legacy *legacy, u64 seq, u64 *cookie)
{
	struct rb_node *known = rb_find(cookie, &legacy->keys.by_cookie, key_compare);
	struct lent_key *key = known ? key_of_cookie(known) : create_key(legacy, *cookie);

	if (IS_ERR(key))
		return PTR_ERR(key);
	key->seq = seq;
	*cookie = key->transfer.addr << 32 | key->transfer.rkey;
	return 0;
}

/* Nobody finds the key any more. It moves to @list, unless it is on its way out already. */
static void key_withdraw(struct rdsib_legacy_keys *keys, struct lent_key *key,
			 struct list_head *list)
{
	if (!list_empty(&key->node))
		return;
	rb_erase(&key->by_key.rb, &keys->by_key);
	rb_erase(&key->by_cookie, &keys->by_cookie);
	list_add_tail(&key->node, list);
}

/* The far end says that it has done an operation with this key. */
void rdsib_legacy_key_used(struct rdsib_legacy *legacy, u32 rkey)
{
	struct lent_key *key = rb_entry_safe(rdsib_tree_find(&legacy->keys.by_key, rkey),
					     struct lent_key, by_key.rb);

	if (!key)
		return;
	rdsib_count(&legacy->peer->tally, rx_operations);
	if (rdsib_region_spend(key->region))
		key_withdraw(&legacy->keys, key, &legacy->keys.due);
}

static struct lent_key *keys_pop_recalled(struct rdsib_legacy_keys *keys)
{
	struct lent_key *key;

	spin_lock(&keys->lock);
	key = list_first_entry_or_null(&keys->recalled, struct lent_key, recall_node);
	if (key)
		list_del_init(&key->recall_node);
	spin_unlock(&keys->lock);
	return key;
}

/* Invalidate the keys that are no longer wanted, and give back the regions of those that are. */
void rdsib_legacy_keys_advance(struct rdsib_legacy *legacy)
{
	struct rdsib_legacy_keys *keys = &legacy->keys;
	int budget = RDSIB_WALK_BUDGET;
	struct lent_key *key;

	if (likely(!keys->count))
		return;
	while (rdsib_peer_spend(legacy->peer, &budget) && (key = keys_pop_recalled(keys)))
		key_withdraw(keys, key, &keys->due);
	while ((key = list_first_entry_or_null(&keys->due, struct lent_key, node)) &&
	       rdsib_transfer_conceal(rdsib_legacy_link(legacy), &key->transfer))
		list_move_tail(&key->node, &keys->ending);
	while ((key = list_first_entry_or_null(&keys->ending, struct lent_key, node)) &&
	       !key->transfer.busy)
		key_free(keys, key);
}

/* The link's teardown ends them all. Only a message that is resent brings a new key. */
void rdsib_legacy_keys_link_lost(struct rdsib_legacy *legacy)
{
	struct rdsib_legacy_keys *keys = &legacy->keys;
	struct lent_key *key;

	list_splice_tail_init(&keys->due, &keys->ending);
	while ((key = key_of_cookie(keys->by_cookie.rb_node))) {
		if (key->seq <= legacy->out.acked)
			rdsib_discard_cookie(legacy->peer, key->region->cookie);
		key_withdraw(keys, key, &keys->ending);
	}
}
