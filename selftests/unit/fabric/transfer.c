// SPDX-License-Identifier: GPL-2.0
/* Keys and the RDMA through them, as in rdma/transfer.c. */

#include "fabric/private.h"

static void count_mappings(struct rdsib_extent extent, int change)
{
	for (u32 i = 0; i < rdsib_extent_pages(extent); i++) {
		sim_require(extent.page[i]->pins, "an adapter holds a page that is not pinned");
		extent.page[i]->mappings += change;
	}
}

/* A real adapter may work on copies of the pages, so the rule of rdma/transfer.h must hold. */
static void require_no_conflict(const struct rdsib_link *link,
				const struct rdsib_transfer *transfer)
{
	for (size_t i = 0; fabric.honest && i < ARRAY_SIZE(link->keys); i++)
		sim_require(!link->keys[i].transfer ||
			    !rdsib_transfers_conflict(link->keys[i].transfer, transfer),
			    "two transfers of the same bytes run at once");
}

int rdsib_transfer_prepare(struct rdsib_link *link, struct rdsib_transfer *transfer)
{
	struct rdsib_key *key = link->keys;

	might_sleep();
	sim_require(link->lock && !link->closed, "a transfer is prepared with no started link");
	sim_require(transfer->extent.len <= RDSIB_MAX_STEP, "a step is longer than a key");
	require_no_conflict(link, transfer);
	while (key->transfer)
		sim_require(++key < link->keys + ARRAY_SIZE(link->keys), "a link runs out of keys");
	if (sim_allocation_fails(PAGE_SIZE))
		return -ENOMEM;
	*key = (struct rdsib_key) { transfer, transfer->extent, transfer->inbound };
	count_mappings(key->extent, 1);
	transfer->key = key;
	return 0;
}

void rdsib_transfer_expose(struct rdsib_link *link, struct rdsib_transfer *transfer)
{
	lockdep_assert_held(link->lock);
	transfer->key->rkey = get_random_u32() | 1;
	transfer->rkey = transfer->key->rkey;
	transfer->addr = transfer->extent.offset;
}

static struct request *request_for_key(struct rdsib_link *link, struct rdsib_transfer *transfer,
				       enum request_kind kind)
{
	struct request *request = fabric_request_alloc(sim_host, kind, 0);
	struct rdsib_key *key = transfer->key;

	sim_require(key >= link->keys && key < link->keys + ARRAY_SIZE(link->keys) &&
		    key->transfer == transfer, "a transfer is posted on a link that lacks its key");
	request->key = key;
	return request;
}

void rdsib_transfer_conceal(struct rdsib_link *link, struct rdsib_transfer *transfer)
{
	fabric_adapter_post(link, RDSIB_LANE_CONTROL,
			    request_for_key(link, transfer, REQUEST_INVALIDATE));
}

void rdsib_transfer_move(struct rdsib_link *link, struct rdsib_transfer *transfer)
{
	struct request *request = request_for_key(link, transfer, REQUEST_RDMA);

	request->len = transfer->extent.len;
	request->addr = transfer->addr;
	request->rkey = transfer->rkey;
	fabric_adapter_post(link, RDSIB_LANE_DATA, request);
}

static void copy_by_dma(struct rdsib_extent to, struct rdsib_extent from)
{
	while (to.len) {
		u32 len = min_t(u32, to.len, PAGE_SIZE - max(to.offset, from.offset));

		memcpy((u8 *)kmap_local_page(*to.page) + to.offset,
		       (u8 *)kmap_local_page(*from.page) + from.offset, len);
		to = rdsib_extent_part(to, len, to.len - len);
		from = rdsib_extent_part(from, len, to.len);
	}
}

/* Returns false unless the peer has exposed these bytes, for this direction. */
bool fabric_transfer_execute(const struct request *request, struct rdsib_link *peer)
{
	const struct rdsib_key *own = request->key;

	for (size_t i = 0; i < ARRAY_SIZE(peer->keys); i++) {
		const struct rdsib_key *key = &peer->keys[i];
		u64 skip = request->addr - key->extent.offset;
		struct rdsib_extent part;

		if (!key->rkey || key->rkey != request->rkey)
			continue;
		if (key->inbound == own->inbound || skip > key->extent.len ||
		    request->len > key->extent.len - skip)
			return false;
		part = rdsib_extent_part(key->extent, skip, request->len);
		copy_by_dma(own->inbound ? own->extent : part, own->inbound ? part : own->extent);
		return true;
	}
	return false;
}

void fabric_transfer_finish(struct rdsib_link *link, struct rdsib_key *key)
{
	count_mappings(key->extent, -1);
	key->transfer->done = true;
	*key = (struct rdsib_key) {};
	fabric_here->upcalls->changed(link->owner);
}

/* The queue pairs are gone. */
void fabric_transfers_end(struct rdsib_link *link)
{
	for (size_t i = 0; i < ARRAY_SIZE(link->keys); i++) {
		if (!link->keys[i].transfer)
			continue;
		spin_lock_bh(link->lock);
		fabric_transfer_finish(link, &link->keys[i]);
		spin_unlock_bh(link->lock);
	}
}
