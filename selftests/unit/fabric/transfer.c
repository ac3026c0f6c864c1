// SPDX-License-Identifier: GPL-2.0
/* Keys and the RDMA through them, as in rdma/key.c and rdma/send.c. */

#include "fabric/private.h"

#define KEY_SLOTS	6

static void count_mappings(struct rdsib_extent extent, int change)
{
	for (u32 i = 0; i < rdsib_extent_pages(extent); i++) {
		sim_require(extent.page[i]->pins, "an adapter holds a page that is not pinned");
		extent.page[i]->mappings += change;
	}
}

/* A real adapter may work on copies of the pages, so the rule of rdma/transfer.h must hold. */
static void require_no_conflict(const struct rdsib_transfer *a, const struct rdsib_transfer *b)
{
	sim_require(!fabric.honest || !a || a == b || !rdsib_transfers_conflict(a, b),
		    "two transfers of the same bytes run at once");
}

static struct rdsib_key *idle_key(struct rdsib_link *link)
{
	for (u32 i = 0; i < link->keys_made; i++)
		if (!link->keys[i].transfer)
			return &link->keys[i];
	return NULL;
}

void rdsib_link_tend_keys(struct rdsib_link *link)
{
	might_sleep();
	if (link->key_errand != KEYS_WANTED)
		return;
	link->key_errand = sim_allocation_fails(PAGE_SIZE) ? KEYS_FAILED : KEYS_REST;
	link->keys_made += link->key_errand == KEYS_REST && !idle_key(link);
	sim_require(link->keys_made <= RDSIB_MAX_KEYS, "a link has too many keys");
}

int rdsib_transfer_reserve(struct rdsib_link *link)
{
	bool failed = link->key_errand == KEYS_FAILED;

	lockdep_assert_held(link->lock);
	if (idle_key(link))
		return link->key_requests + 2 <= KEY_SLOTS ? 0 : -EAGAIN;
	link->key_errand = failed ? KEYS_REST : KEYS_WANTED;
	if (!failed)
		fabric_here->upcalls->changed(link->owner);
	return failed && !link->keys_made ? -ENOMEM : -EAGAIN;
}

static void post_for_key(struct rdsib_link *link, struct rdsib_key *key, enum request_kind kind)
{
	struct request *request = fabric_request_alloc(sim_host, kind, 0);

	sim_require(key >= link->keys && key < link->keys + ARRAY_SIZE(link->keys),
		    "a transfer is posted on a link that lacks its key");
	request->key = key;
	link->key_requests++;
	fabric_adapter_post(link, fabric_first_lane(&link->setup), request);
}

int rdsib_transfer_expose(struct rdsib_link *link, struct rdsib_transfer *transfer)
{
	struct rdsib_key *key = idle_key(link);

	sim_require(key && link->key_requests < KEY_SLOTS, "a transfer is exposed with no key");
	sim_require(transfer->extent.len <= RDSIB_MAX_STEP, "a step is longer than a key");
	for (u32 i = 0; i < link->keys_made; i++)
		require_no_conflict(link->keys[i].transfer, transfer);
	if (sim_allocation_fails(PAGE_SIZE))
		return -ENOMEM;
	*key = (struct rdsib_key) {
		transfer, transfer->extent, transfer->inbound, get_random_u32() | 1,
		transfer->lasting,
		transfer->extent.offset + (transfer->lasting ? transfer->addr : 0)
	};
	count_mappings(key->extent, 1);
	transfer->key = key;
	transfer->busy = 1;
	transfer->rkey = key->rkey;
	transfer->addr = key->addr;
	post_for_key(link, key, REQUEST_REGISTER);
	return 0;
}

bool rdsib_transfer_conceal(struct rdsib_link *link, struct rdsib_transfer *transfer)
{
	if (link->key_requests == KEY_SLOTS)
		return false;
	post_for_key(link, transfer->key, REQUEST_INVALIDATE);
	return true;
}

static struct request *queue_rdma(struct rdsib_link *link, struct rdsib_transfer *transfer,
				  u32 offset, u32 len)
{
	struct request *request = fabric_queue_request(link, REQUEST_RDMA, 0), *other;

	if (!transfer->busy++)
		list_for_each_entry(other, &link->transfers, transfer_node)
			require_no_conflict(other->transfer, transfer);
	list_add(&request->transfer_node, &link->transfers);
	request->transfer = transfer;
	request->len = len;
	request->addr = transfer->addr + offset;
	request->rkey = transfer->rkey;
	return request;
}

/* Soft-RoCE's READs wait for long frames, and those of real adapters do not. */
static bool read_must_wait(struct rdsib_link *link)
{
	link->draining = link->through_last_gather && link->posted % 2;
	return link->draining;
}

/* Each page takes an SGE, as if none were contiguous. */
u32 rdsib_transfer_queue(struct rdsib_link *link, struct rdsib_transfer *transfer, u32 most)
{
	u32 len = min(most, transfer->extent.len - transfer->queued);
	struct rdsib_extent part = rdsib_extent_part(transfer->extent, transfer->queued, len);

	if (transfer->inbound && read_must_wait(link))
		return 0;
	part.len = min_t(u32, len, link->info.max_sges * PAGE_SIZE - part.offset);
	sim_require(part.len, "a transfer is queued past its end");
	queue_rdma(link, transfer, transfer->queued, part.len)->extent = part;
	count_mappings(part, 1);
	transfer->queued += part.len;
	return part.len;
}

u32 rdsib_transfer_queue_probe(struct rdsib_link *link, struct rdsib_transfer *transfer)
{
	return read_must_wait(link) ? 0 : queue_rdma(link, transfer, 0, 1)->len;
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

static bool copy_with_host(const struct request *request, u8 *lent)
{
	struct rdsib_extent own = request->extent;

	while (lent && own.len) {
		u32 len = min_t(u32, own.len, PAGE_SIZE - own.offset);
		u8 *bytes = (u8 *)kmap_local_page(*own.page) + own.offset;

		memcpy(request->transfer->inbound ? bytes : lent,
		       request->transfer->inbound ? lent : bytes, len);
		own = rdsib_extent_part(own, len, own.len - len);
		lent += len;
	}
	return lent;
}

/* Returns false unless the peer has exposed these bytes, for this direction. */
bool fabric_transfer_execute(const struct request *request, struct rdsib_link *peer)
{
	struct rdsib_extent own = request->extent;
	const struct fabric_adapter *adapter = fabric_adapter_of(fabric_own_device(peer)->host);
	bool inbound = request->transfer->inbound;

	if (adapter->find_lent)
		return copy_with_host(request, adapter->find_lent(request->rkey, request->addr,
								  request->len));
	for (size_t i = 0; i < ARRAY_SIZE(peer->keys); i++) {
		const struct rdsib_key *key = &peer->keys[i];
		u64 skip = request->addr - key->addr;
		struct rdsib_extent part;

		if (!key->rkey || key->rkey != request->rkey)
			continue;
		if ((key->inbound == inbound && !key->lasting) || skip > key->extent.len ||
		    request->len > key->extent.len - skip)
			return false;
		part = rdsib_extent_part(key->extent, skip, own.len);
		copy_by_dma(inbound ? own : part, inbound ? part : own);
		return true;
	}
	return false;
}

void fabric_transfer_release(struct request *request)
{
	count_mappings(request->extent, -1);
	list_del(&request->transfer_node);
	request->transfer->busy--;
}

void fabric_key_release(struct rdsib_key *key)
{
	count_mappings(key->extent, -1);
	key->transfer->busy = 0;
	key->transfer->key = NULL;
	*key = (struct rdsib_key) {};
}

/* The queue pairs are gone. */
void fabric_transfers_end(struct rdsib_link *link)
{
	if (!link->lock)
		return;
	for (u32 i = 0; i < link->keys_made; i++) {
		if (!link->keys[i].transfer)
			continue;
		spin_lock_bh(link->lock);
		fabric_key_release(&link->keys[i]);
		spin_unlock_bh(link->lock);
	}
	fabric_here->upcalls->changed(link->owner);
}
