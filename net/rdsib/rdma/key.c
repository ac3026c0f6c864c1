// SPDX-License-Identifier: GPL-2.0
/* The keys under which a requester lends its pages. They are registered on the control lane. */

#include "rdma/private.h"

/* A link makes its keys as they are first needed, and frees them once it has been idle. */
struct rdsib_key {
	struct list_head node;
	struct ib_mr *mr;
	struct rdsib_transfer *transfer;
	int pages;
	struct scatterlist sg[RDSIB_STEP_PAGES];
};

static enum dma_data_direction direction_of(const struct rdsib_transfer *transfer)
{
	if (transfer->lasting)
		return DMA_BIDIRECTIONAL;
	return transfer->inbound ? DMA_FROM_DEVICE : DMA_TO_DEVICE;
}

static struct rdsib_key *key_make(struct rdsib_link *link)
{
	struct rdsib_key *key = kvzalloc_node(sizeof(*key), GFP_KERNEL, link->info.numa_node);
	u32 pages = link->info.max_step / link->device->traits.key_page_size + 1;

	if (!key)
		return NULL;
	key->mr = rdsib_quota_take_key(link, pages);
	if (IS_ERR(key->mr)) {
		kvfree(key);
		return NULL;
	}
	return key;
}

static void keys_free(struct list_head *list)
{
	struct rdsib_key *key, *next;

	list_for_each_entry_safe(key, next, list, node) {
		ib_dereg_mr(key->mr);
		kvfree(key);
	}
}

void rdsib_link_tend_keys(struct rdsib_link *link)
{
	struct rdsib_keys *keys = &link->keys;
	enum rdsib_key_errand errand = READ_ONCE(keys->errand);
	struct rdsib_key *key = errand == RDSIB_KEYS_MAKE ? key_make(link) : NULL;
	LIST_HEAD(unused);

	if (errand != RDSIB_KEYS_MAKE && errand != RDSIB_KEYS_FREE)
		return;
	spin_lock_bh(link->lock);
	if (key)
		list_add(&key->node, &keys->idle);
	else if (keys->errand == RDSIB_KEYS_FREE && !keys->used && !keys->requests)
		list_splice_init(&keys->idle, &unused);
	keys->errand = errand == RDSIB_KEYS_MAKE && !key ? RDSIB_KEYS_FAILED : RDSIB_KEYS_REST;
	spin_unlock_bh(link->lock);
	keys_free(&unused);
}

static bool keys_in_use(const struct rdsib_keys *keys)
{
	return !list_empty(&keys->exposed) || !list_empty(&keys->ending);
}

/* Returns whether to call again. */
bool rdsib_keys_tidy(struct rdsib_link *link)
{
	struct rdsib_keys *keys = &link->keys;

	if (keys->errand == RDSIB_KEYS_FAILED)
		keys->errand = RDSIB_KEYS_REST;
	if (!keys->used && !keys->errand && !list_empty(&keys->idle)) {
		WRITE_ONCE(keys->errand, RDSIB_KEYS_FREE);
		rdsib_upcalls->changed(link->owner);
	}
	keys->used = false;
	return !list_empty(&keys->idle) || keys_in_use(keys);
}

/* Returns 0 if a transfer can be exposed. After -EAGAIN, an upcall says when to ask again. */
int rdsib_transfer_reserve(struct rdsib_link *link)
{
	struct rdsib_keys *keys = &link->keys;
	bool failed = keys->errand == RDSIB_KEYS_FAILED;

	lockdep_assert_held(link->lock);
	keys->used = true;
	if (!list_empty(&keys->idle))
		return keys->requests + 2 <= RDSIB_KEY_SLOTS ? 0 : -EAGAIN;
	if (failed && keys_in_use(keys))
		return -EAGAIN;
	WRITE_ONCE(keys->errand, failed ? RDSIB_KEYS_REST : RDSIB_KEYS_MAKE);
	if (failed)
		return -ENOMEM;
	rdsib_upcalls->changed(link->owner);
	return -EAGAIN;
}

/*
 * When soft-RoCE retransmits, it runs the registrations behind the lost request again, and
 * fails on them. It does hold an invalidation back until all before it is acked, so one in
 * front keeps a run of registrations out of that window.
 */
static void key_register(struct rdsib_link *link, struct rdsib_key *key, int access)
{
	bool fenced = link->keys.fenced && !link->setup.dialect;
	u32 requests = rdsib_link_is_soft_roce(link) && !fenced ? 2 : 1;
	struct ib_reg_wr reg = {
		.wr.wr_id = rdsib_wr_id(RDSIB_WORK_REGISTER, requests),
		.wr.opcode = IB_WR_REG_MR,
		.wr.send_flags = IB_SEND_SIGNALED,
		.mr = key->mr,
		.key = ib_inc_rkey(key->mr->rkey),
		.access = access,
	};
	struct ib_send_wr fence = {
		.next = &reg.wr,
		.wr_id = RDSIB_WORK_UNSIGNALLED,
		.opcode = IB_WR_LOCAL_INV,
		.ex.invalidate_rkey = key->mr->rkey,
	};

	ib_update_fast_reg_key(key->mr, reg.key);
	link->keys.requests += requests;
	link->keys.fenced = true;
	rdsib_link_post(link, RDSIB_LANE_CONTROL, requests == 2 ? &fence : &reg.wr);
}

/* Nothing tells when a lasting key is used, so the CPU and the adapter must share the pages. */
static int key_make_lasting(struct rdsib_link *link, struct rdsib_key *key, u32 addr)
{
	struct ib_device *ib = link->device->ib;

	if (link->device->traits.driver == RDMA_DRIVER_OCRDMA ||
	    (!ib_uses_virt_dma(ib) && dma_need_sync(ib->dma_device, sg_dma_address(key->sg)))) {
		rdsib_adapter_unmap_sg(ib, key->sg, key->pages, DMA_BIDIRECTIONAL);
		return -EOPNOTSUPP;
	}
	key->mr->iova += addr;
	return 0;
}

static int access_of(const struct rdsib_transfer *transfer)
{
	enum dma_data_direction direction = direction_of(transfer);

	return (direction != DMA_TO_DEVICE ? IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE : 0) |
	       (direction != DMA_FROM_DEVICE ? IB_ACCESS_REMOTE_READ : 0);
}

/* This sets the transfer's address and key, which any later control packet may name. */
int rdsib_transfer_expose(struct rdsib_link *link, struct rdsib_transfer *transfer)
{
	struct rdsib_key *key = list_first_entry(&link->keys.idle, struct rdsib_key, node);
	int err = rdsib_device_map_extent(link->device, key->mr, key->sg, transfer->extent,
					  direction_of(transfer));

	key->pages = rdsib_extent_pages(transfer->extent);
	if (!err && transfer->lasting)
		err = key_make_lasting(link, key, transfer->addr);
	if (err)
		return err;
	list_move(&key->node, &link->keys.exposed);
	key->transfer = transfer;
	key_register(link, key, access_of(transfer));
	transfer->key = key;
	transfer->busy = 1;
	transfer->addr = key->mr->iova;
	transfer->rkey = key->mr->rkey;
	return 0;
}

/* Invalidate the transfer's key. Returns false if that has to wait for a completion. */
bool rdsib_transfer_conceal(struct rdsib_link *link, struct rdsib_transfer *transfer)
{
	struct ib_send_wr invalidate = {
		.wr_id = RDSIB_WORK_INVALIDATE,
		.opcode = IB_WR_LOCAL_INV,
		.send_flags = IB_SEND_SIGNALED,
		.ex.invalidate_rkey = transfer->rkey,
	};

	if (link->keys.requests == RDSIB_KEY_SLOTS)
		return false;
	list_move_tail(&transfer->key->node, &link->keys.ending);
	link->keys.requests++;
	link->keys.fenced = true;
	rdsib_link_post(link, RDSIB_LANE_CONTROL, &invalidate);
	return true;
}

static void key_unmap(struct rdsib_link *link, struct rdsib_key *key)
{
	struct rdsib_transfer *transfer = key->transfer;

	rdsib_adapter_unmap_sg(link->device->ib, key->sg, key->pages, direction_of(transfer));
	transfer->key = NULL;
	transfer->busy = 0;
}

/* Invalidations complete in the order in which they were posted. */
void rdsib_key_invalidated(struct rdsib_link *link)
{
	struct rdsib_key *key = list_first_entry(&link->keys.ending, struct rdsib_key, node);

	link->keys.requests--;
	key_unmap(link, key);
	list_move(&key->node, &link->keys.idle);
}

/* The queue pairs are gone. */
void rdsib_keys_end(struct rdsib_link *link)
{
	struct rdsib_key *key, *next;

	keys_free(&link->keys.idle);
	list_splice(&link->keys.exposed, &link->keys.ending);
	list_for_each_entry_safe(key, next, &link->keys.ending, node) {
		ib_dereg_mr(key->mr);
		spin_lock_bh(link->lock);
		key_unmap(link, key);
		spin_unlock_bh(link->lock);
		kvfree(key);
	}
}
