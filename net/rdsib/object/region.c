// SPDX-License-Identifier: GPL-2.0

#include <linux/highmem.h>
#include <linux/random.h>
#include <linux/rhashtable.h>
#include <linux/wait_bit.h>

#include "object/budget.h"
#include "object/region.h"

static const struct rhashtable_params table_params = {
	.head_offset = offsetof(struct rdsib_region, hash_node),
	.key_offset = offsetof(struct rdsib_region, cookie),
	.key_len = sizeof(u64),
	.automatic_shrinking = true,
};

static struct rhashtable table;

int __init rdsib_region_table_init(void)
{
	return rhashtable_init(&table, &table_params);
}

void rdsib_region_table_exit(void)
{
	rhashtable_destroy(&table);
}

void rdsib_regions_init(struct rdsib_regions *regions, struct net *net,
			struct rdsib_reaper *reaper)
{
	spin_lock_init(&regions->lock);
	INIT_LIST_HEAD(&regions->list);
	regions->net = net;
	regions->reaper = reaper;
}

struct rdsib_region *rdsib_region_alloc(const struct rdsib_payer *payer)
{
	struct rdsib_region *region = kzalloc(sizeof(*region), GFP_KERNEL_ACCOUNT);

	if (!region)
		return ERR_PTR(-ENOMEM);
	rdsib_payer_copy(&region->payer, payer);
	if (rdsib_reserve_take(RDSIB_REGIONS, &region->payer, 1))
		return region;
	rdsib_payer_put(&region->payer);
	kfree(region);
	return ERR_PTR(-EAGAIN);
}

/* It is in no table and has no user. */
void rdsib_region_free(struct rdsib_region *region)
{
	rdsib_pages_release(&region->pages);
	rdsib_reserve_return(RDSIB_REGIONS, &region->payer, 1);
	rdsib_payer_put(&region->payer);
	kfree_rcu(region, rcu);
}

/* Returns the cookie, after which the region may be gone at any time; or 0 for lack of memory. */
u64 rdsib_region_publish(struct rdsib_regions *regions, struct rdsib_region *region)
{
	u64 cookie;
	int err;

	region->owner = regions;
	spin_lock_bh(&regions->lock);
	do {
		cookie = get_random_u64() ?: 1;
		region->cookie = cookie;
		err = rhashtable_lookup_insert_fast(&table, &region->hash_node, table_params);
	} while (err == -EEXIST);
	if (!err)
		list_add(&region->node, &regions->list);
	spin_unlock_bh(&regions->lock);
	return err ? 0 : cookie;
}

/* With @regions locked, a region of theirs stays in the table. */
static struct rdsib_region *find_own(struct rdsib_regions *regions, u64 cookie)
{
	struct rdsib_region *region;

	lockdep_assert_held(&regions->lock);
	rcu_read_lock();
	region = rhashtable_lookup(&table, &cookie, table_params);
	if (region && region->owner != regions)
		region = NULL;
	rcu_read_unlock();
	return region;
}

static void region_give(struct rdsib_region *region, const struct rdsib_endpoint *to)
{
	if (ipv6_addr_any(&region->peer.addr))
		region->peer = *to;
}

/* The cookie is being sent. The first host to get it is the one that may use it. */
int rdsib_region_give(struct rdsib_regions *regions, u64 cookie, const struct rdsib_endpoint *to)
{
	struct rdsib_region *region;

	spin_lock_bh(&regions->lock);
	region = find_own(regions, cookie);
	if (region) {
		region_give(region, to);
		region->tied = false;
	}
	spin_unlock_bh(&regions->lock);
	return region ? 0 : -EINVAL;
}

static void region_withdraw(struct rdsib_region *region)
{
	lockdep_assert_held(&region->owner->lock);
	WRITE_ONCE(region->revoked, true);
	list_del(&region->node);
	rhashtable_remove_fast(&table, &region->hash_node, table_params);
	if (region->borrower)
		region->borrower->recall(region->borrower);
}

static bool region_unused(struct rdsib_regions *regions, const struct rdsib_region *region)
{
	bool unused;

	spin_lock_bh(&regions->lock);
	unused = !region->users;
	spin_unlock_bh(&regions->lock);
	return unused;
}

/* A use ends with its RDMA, or with its link, which fails if the peer is too slow. */
static void free_when_unused(struct rdsib_regions *regions, struct rdsib_region *region)
{
	wait_var_event(region, region_unused(regions, region));
	rdsib_region_free(region);
}

/* No remote access lands after this. */
int rdsib_region_revoke(struct rdsib_regions *regions, u64 cookie)
{
	struct rdsib_region *region;

	spin_lock_bh(&regions->lock);
	region = find_own(regions, cookie);
	if (region)
		region_withdraw(region);
	spin_unlock_bh(&regions->lock);
	if (!region)
		return -EINVAL;
	free_when_unused(regions, region);
	return 0;
}

/* All are closed before any is waited for, or a peer could keep the next one busy. */
void rdsib_regions_revoke(struct rdsib_regions *regions)
{
	struct rdsib_region *region;

	spin_lock_bh(&regions->lock);
	WRITE_ONCE(regions->closed, true);
	while ((region = list_first_entry_or_null(&regions->list, struct rdsib_region, node))) {
		region_withdraw(region);
		spin_unlock_bh(&regions->lock);
		free_when_unused(regions, region);
		cond_resched();
		spin_lock_bh(&regions->lock);
	}
	spin_unlock_bh(&regions->lock);
}

static void region_release(struct rdsib_spent *remains)
{
	rdsib_region_free(container_of(remains, struct rdsib_region, remains));
}

/* The region has ended by itself, and has no user. */
static void region_retire(struct rdsib_region *region)
{
	region_withdraw(region);
	rdsib_reaper_add(region->owner->reaper, &region->remains, region_release);
}

static bool open_to(const struct rdsib_region *region, struct net *net,
		    const struct rdsib_endpoint *peer)
{
	return !region->revoked && !region->spent && !region->owner->closed &&
	       net_eq(region->owner->net, net) &&
	       (ipv6_addr_any(&region->peer.addr) ||
		(ipv6_addr_equal(&region->peer.addr, &peer->addr) &&
		 region->peer.scope == peer->scope));
}

/* Find the bytes that @op names, if all of its operation lies within the region. */
static bool region_locate(const struct rdsib_region *region, const struct rdsib_wire_op *op,
			  struct rdsib_extent *part)
{
	bool atomic = rdsib_op_is_atomic(op->kind);
	u64 len = atomic ? sizeof(u64) : be32_to_cpu(op->rdma.length);
	u64 rest = atomic ? 0 : be32_to_cpu(op->rdma.rest);
	u64 offset = be64_to_cpu(op->offset);

	if (!len || len > RDSIB_MAX_STEP || offset > region->extent.len ||
	    len + rest > region->extent.len - offset)
		return false;
	*part = rdsib_extent_part(region->extent, offset, len);
	return !atomic || IS_ALIGNED(part->offset, sizeof(u64));
}

/* Returns NULL to refuse. Otherwise *@part stays pinned until rdsib_region_done(). */
struct rdsib_region *rdsib_region_use(struct net *net, const struct rdsib_endpoint *peer,
				      const struct rdsib_wire_op *op, struct rdsib_extent *part)
{
	u64 cookie = be64_to_cpu(op->cookie);
	struct rdsib_region *region;
	bool allowed = false;

	rcu_read_lock();
	region = rhashtable_lookup(&table, &cookie, table_params);
	if (region) {
		spin_lock_bh(&region->owner->lock);
		allowed = open_to(region, net, peer) && region_locate(region, op, part);
		if (allowed) {
			region_give(region, peer);
			region->users++;
			region->spent = region->use_once &&
					(rdsib_op_is_atomic(op->kind) || !op->rdma.rest);
		}
		spin_unlock_bh(&region->owner->lock);
	}
	rcu_read_unlock();
	return allowed ? region : NULL;
}

void rdsib_region_done(struct rdsib_region *region)
{
	struct rdsib_regions *regions = region->owner;

	/* The owner may close as soon as it sees no user, so RCU covers the unlock. */
	rcu_read_lock();
	spin_lock_bh(&regions->lock);
	if (!--region->users && region->spent && !region->revoked)
		region_retire(region);
	else if (region->revoked)
		wake_up_var(region);
	spin_unlock_bh(&regions->lock);
	rcu_read_unlock();
}

/* Use all of a region until rdsib_region_give_back(). -EAGAIN lasts while another has it. */
struct rdsib_region *rdsib_region_borrow(struct net *net, const struct rdsib_endpoint *peer,
					 u64 cookie, struct rdsib_borrower *borrower)
{
	struct rdsib_region *region;
	int err = -ENOENT;

	rcu_read_lock();
	region = rhashtable_lookup(&table, &cookie, table_params);
	if (region) {
		spin_lock_bh(&region->owner->lock);
		if (open_to(region, net, peer))
			err = region->borrower ? -EAGAIN : 0;
		if (!err) {
			region->borrower = borrower;
			region->users++;
		}
		spin_unlock_bh(&region->owner->lock);
	}
	rcu_read_unlock();
	return err ? ERR_PTR(err) : region;
}

/* The borrowed region has been used. Returns whether that was its one use. */
bool rdsib_region_spend(struct rdsib_region *region)
{
	spin_lock_bh(&region->owner->lock);
	region->spent |= region->use_once;
	spin_unlock_bh(&region->owner->lock);
	return region->use_once;
}

void rdsib_region_give_back(struct rdsib_region *region)
{
	spin_lock_bh(&region->owner->lock);
	region->borrower = NULL;
	spin_unlock_bh(&region->owner->lock);
	rdsib_region_done(region);
}

/*
 * A message with this cookie will never reach a socket of @peer. If the region was
 * made for that message, it ends, and this returns true. Does not sleep.
 */
bool rdsib_region_undelivered(struct net *net, const struct rdsib_endpoint *peer, u64 cookie)
{
	struct rdsib_region *region;
	bool ends = false;

	rcu_read_lock();
	region = rhashtable_lookup(&table, &cookie, table_params);
	if (region) {
		spin_lock_bh(&region->owner->lock);
		ends = region->tied && open_to(region, net, peer);
		region->spent |= ends;
		if (ends && !region->users)
			region_retire(region);
		else if (ends && region->borrower)
			region->borrower->recall(region->borrower);
		spin_unlock_bh(&region->owner->lock);
	}
	rcu_read_unlock();
	return ends;
}

static u64 atomic_result(u64 old, const struct rdsib_wire_op *op)
{
	u64 value = be64_to_cpu(op->atomic.value), mask = be64_to_cpu(op->atomic.mask);

	if (op->kind == RDSIB_OP_FETCH_ADD)
		return ((old & ~mask) + (value & ~mask)) ^ ((old ^ value) & mask);
	if ((old ^ be64_to_cpu(op->atomic.compare)) & be64_to_cpu(op->atomic.compare_mask))
		return old;
	return (old & ~mask) | (value & mask);
}

/* Returns what the word held. */
u64 rdsib_atomic_apply(struct rdsib_extent word, const struct rdsib_wire_op *op)
{
	atomic64_t *target = kmap_local_page(*word.page) + word.offset;
	s64 old = atomic64_read(target);

	while (!atomic64_try_cmpxchg(target, &old, atomic_result(old, op)))
		cpu_relax();
	kunmap_local(target);
	flush_dcache_page(*word.page);
	return old;
}
