// SPDX-License-Identifier: GPL-2.0

#include "rdma/private.h"
#include "rdma/transfer.h"

/* A link makes its keys as they are first needed, and keeps them. */
struct rdsib_key {
	struct ib_mr *mr;
	u32 index;
	bool valid;			/* still registered, for local access alone */
	struct rdsib_transfer *transfer;
	ktime_t read_at;		/* when the step's RDMA READ was posted, or 0 */
	int pages;
	struct scatterlist sg[RDSIB_STEP_PAGES];
};

static enum dma_data_direction direction_of(const struct rdsib_transfer *transfer)
{
	return transfer->inbound ? DMA_FROM_DEVICE : DMA_TO_DEVICE;
}

static struct rdsib_key *make_key(struct rdsib_link *link, u32 index)
{
	struct rdsib_key *key = kvzalloc_node(sizeof(*key), GFP_KERNEL, link->info.numa_node);

	if (!key)
		return NULL;
	key->index = index;
	key->mr = ib_alloc_mr(link->pd, IB_MR_TYPE_MEM_REG, RDSIB_STEP_PAGES);
	if (IS_ERR(key->mr)) {
		kvfree(key);
		return NULL;
	}
	return key;
}

/* The caller's limit on steps leaves one free. Only its worker takes keys. */
static struct rdsib_key *free_key(struct rdsib_link *link)
{
	u32 i;

	spin_lock_bh(link->lock);
	for (i = 0; i < ARRAY_SIZE(link->keys) && link->keys[i] && link->keys[i]->transfer; i++)
		;
	spin_unlock_bh(link->lock);
	if (i == ARRAY_SIZE(link->keys))
		return NULL;
	if (!link->keys[i])
		link->keys[i] = make_key(link, i);
	return link->keys[i];
}

static void key_set_pages(struct rdsib_key *key, struct rdsib_extent extent)
{
	int i;

	key->pages = rdsib_extent_pages(extent);
	sg_init_table(key->sg, key->pages);
	for (i = 0; i < key->pages; i++) {
		u32 len = min_t(u32, extent.len, PAGE_SIZE - extent.offset);

		sg_set_page(&key->sg[i], *extent.page, len, extent.offset);
		extent = rdsib_extent_part(extent, len, extent.len - len);
	}
}

int rdsib_transfer_prepare(struct rdsib_link *link, struct rdsib_transfer *transfer)
{
	enum dma_data_direction direction = direction_of(transfer);
	struct rdsib_key *key = free_key(link);
	int mapped;

	if (!key)
		return -ENOMEM;
	key_set_pages(key, transfer->extent);
	mapped = rdsib_adapter_map_sg(link->device->ib, key->sg, key->pages, direction);
	if (!mapped)
		return -ENOMEM;
	if (ib_map_mr_sg(key->mr, key->sg, mapped, NULL, PAGE_SIZE) != mapped) {
		rdsib_adapter_unmap_sg(link->device->ib, key->sg, key->pages, direction);
		return -EIO;
	}
	/* The peer learns an offset in a page, and no address. */
	key->mr->iova = offset_in_page(key->mr->iova);
	key->read_at = 0;
	key->transfer = transfer;
	transfer->key = key;
	return 0;
}

/*
 * Register the key under a new number, and post @next behind that.
 *
 * When soft-RoCE retransmits, it runs the registrations behind the lost request
 * again, and fails on them. It does hold an invalidation back until all before
 * it is acked, so one in front keeps the registration out of that window.
 */
static void post_registration(struct rdsib_link *link, enum rdsib_lane lane, struct rdsib_key *key,
			      int access, struct ib_send_wr *next)
{
	struct ib_reg_wr reg = {
		.wr = { .next = next, .wr_id = RDSIB_WORK_UNSIGNALLED, .opcode = IB_WR_REG_MR },
		.mr = key->mr,
		.key = ib_inc_rkey(key->mr->rkey),
		.access = access,
	};
	struct ib_send_wr invalidate = {
		.next = &reg.wr,
		.wr_id = RDSIB_WORK_UNSIGNALLED,
		.opcode = IB_WR_LOCAL_INV,
		.ex.invalidate_rkey = key->mr->rkey,
	};

	ib_update_fast_reg_key(key->mr, reg.key);
	if (next)
		next->sg_list->lkey = key->mr->lkey;
	rdsib_link_post(link, lane,
			key->valid || rdsib_link_is_soft_roce(link) ? &invalidate : &reg.wr);
	key->valid = true;
}

/* A control packet that is sent after this may name the key. */
void rdsib_transfer_expose(struct rdsib_link *link, struct rdsib_transfer *transfer)
{
	struct rdsib_key *key = transfer->key;

	post_registration(link, RDSIB_LANE_CONTROL, key,
			  transfer->inbound ? IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE :
					      IB_ACCESS_REMOTE_READ, NULL);
	transfer->addr = key->mr->iova;
	transfer->rkey = key->mr->rkey;
}

/* The step ends when this completes. */
static void post_invalidation(struct rdsib_link *link, enum rdsib_lane lane, struct rdsib_key *key)
{
	struct ib_send_wr invalidate = {
		.wr_id = rdsib_wr_id(RDSIB_WORK_TRANSFER, key->index),
		.opcode = IB_WR_LOCAL_INV,
		.send_flags = IB_SEND_SIGNALED,
		.ex.invalidate_rkey = key->mr->rkey,
	};

	key->valid = false;
	rdsib_link_post(link, lane, &invalidate);
}

void rdsib_transfer_conceal(struct rdsib_link *link, struct rdsib_transfer *transfer)
{
	post_invalidation(link, RDSIB_LANE_CONTROL, transfer->key);
}

static struct ib_rdma_wr rdma_request(const struct rdsib_key *key, struct ib_sge *sge)
{
	const struct rdsib_transfer *transfer = key->transfer;

	return (struct ib_rdma_wr) {
		.wr = {
			.wr_id = rdsib_wr_id(RDSIB_WORK_TRANSFER, key->index),
			.sg_list = sge,
			.num_sge = 1,
			.opcode = transfer->inbound ? IB_WR_RDMA_READ : IB_WR_RDMA_WRITE,
			/* An earlier READ may be filling these very pages. */
			.send_flags = IB_SEND_SIGNALED | (transfer->inbound ? 0 : IB_SEND_FENCE),
		},
		.remote_addr = transfer->addr,
		.rkey = transfer->rkey,
	};
}

/*
 * No peer can use this key, so invalidating it can wait until it is next registered.
 *
 * Soft-RoCE, though, completes a WRITE on a late ack while it is still sending it
 * again, and goes on reading through the key. It begins the next request only after
 * that, so there an invalidation ends the step.
 */
void rdsib_transfer_move(struct rdsib_link *link, struct rdsib_transfer *transfer)
{
	struct rdsib_key *key = transfer->key;
	struct ib_sge sge = { key->mr->iova, transfer->extent.len };
	struct ib_rdma_wr rdma = rdma_request(key, &sge);
	bool completes_early = !transfer->inbound && rdsib_link_is_soft_roce(link);

	if (transfer->inbound)
		key->read_at = ktime_get();
	if (completes_early)
		rdma.wr.send_flags &= ~IB_SEND_SIGNALED;
	post_registration(link, RDSIB_LANE_DATA, key, transfer->inbound ? IB_ACCESS_LOCAL_WRITE : 0,
			  &rdma.wr);
	if (completes_early)
		post_invalidation(link, RDSIB_LANE_DATA, key);
}

/*
 * A slow READ may have been sent twice, and the peer's adapter serves both. Our
 * answer takes the other lane, and could make the peer invalidate its key under
 * the second, which fails the link. One more byte comes only after all of that.
 * It is thrown away, because a later step may have changed it at the peer.
 */
static void outwait_duplicates(struct rdsib_link *link, struct rdsib_key *key)
{
	struct ib_sge sge = {
		link->ack_word.addr + RDSIB_SCRATCH_OFFSET, 1, link->pd->local_dma_lkey
	};
	struct ib_rdma_wr rdma = rdma_request(key, &sge);

	key->read_at = 0;
	rdsib_link_post(link, RDSIB_LANE_DATA, &rdma.wr);
}

static void transfer_finish(struct rdsib_link *link, struct rdsib_key *key)
{
	struct rdsib_transfer *transfer = key->transfer;

	rdsib_adapter_unmap_sg(link->device->ib, key->sg, key->pages, direction_of(transfer));
	key->transfer = NULL;
	transfer->done = true;
	rdsib_upcalls->changed(link->owner);
}

void rdsib_transfer_completed(struct rdsib_link *link, u32 index)
{
	struct rdsib_key *key = link->keys[index];

	/* Soft-RoCE's timer counts jiffies, and can be up to a quarter early. */
	if (key->read_at && ktime_get() - key->read_at > RDSIB_ACK_TIMEOUT_NS * 3 / 4)
		outwait_duplicates(link, key);
	else
		transfer_finish(link, key);
}

/* The queue pairs are gone. */
void rdsib_transfers_end(struct rdsib_link *link)
{
	struct rdsib_key *key;
	u32 i;

	for (i = 0; i < ARRAY_SIZE(link->keys) && (key = link->keys[i]); i++) {
		ib_dereg_mr(key->mr);
		spin_lock_bh(link->lock);
		if (key->transfer)
			transfer_finish(link, key);
		spin_unlock_bh(link->lock);
		kvfree(key);
	}
}
