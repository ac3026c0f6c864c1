// SPDX-License-Identifier: GPL-2.0
/*
 * DMA mappings of pooled buffers. A buffer has one for each device that it has
 * met, because a dying link may still read it while the next one posts it. A
 * mapping ends when the buffer is freed or the device leaves.
 *
 * Under swiotlb a mapping holds room that the node's disks and network need too. There, past
 * half of a limit, a buffer is mapped only while it is posted, and at the limit no ring grows.
 */

#include <linux/hash.h>
#include <linux/moduleparam.h>

#include "rdma/private.h"

struct rdsib_mapping {
	struct rdsib_mapping *next;	/* of the same buffer */
	struct list_head device_node;
	struct rdsib_dma dma;
	bool bounces;
	bool lasting;			/* else it ends when its receive does */
};

static unsigned int bounce_limit_kb = SZ_16K;
module_param(bounce_limit_kb, uint, 0644);
MODULE_PARM_DESC(bounce_limit_kb, "How much of swiotlb idle buffers and grown rings may hold");

static atomic64_t bounced_bytes;

static struct {
	spinlock_t lock;	/* guards some buffers' mappings; a steady stream takes none */
} ____cacheline_aligned_in_smp locks[1 << RDSIB_MAPPING_BITS];

#define shard_of(buf)	hash_ptr(buf, RDSIB_MAPPING_BITS)

void __init rdsib_mappings_init(void)
{
	int shard;

	for (shard = 0; shard < ARRAY_SIZE(locks); shard++)
		spin_lock_init(&locks[shard].lock);
}

int rdsib_dma_map(struct rdsib_dma *dma, struct ib_device *device, void *cpu, u32 len,
		  enum dma_data_direction direction)
{
	dma->cpu = cpu;
	dma->len = len;
	dma->direction = direction;
	dma->addr = rdsib_adapter_map(device, cpu, len, direction);
	if (rdsib_adapter_mapping_error(device, dma->addr))
		return -ENOMEM;
	/* Pairs with mapping_find(). */
	smp_store_release(&dma->device, device);
	return 0;
}

void rdsib_dma_unmap(struct rdsib_dma *dma)
{
	if (!dma->device)
		return;
	rdsib_adapter_unmap(dma->device, dma->addr, dma->len, dma->direction);
	WRITE_ONCE(dma->device, NULL);
}

static s64 bounce_limit(void)
{
	return (s64)READ_ONCE(bounce_limit_kb) * SZ_1K;
}

/* CPUs that ask at the same moment may each pass the limit by one buffer. */
static bool has_room_to_last(const struct rdsib_device *device, const struct rdsib_buf *buf)
{
	return !device->traits.bounces ||
	       atomic64_read(&bounced_bytes) + buf->pool->size <= bounce_limit() / 2;
}

static void end_mapping(struct rdsib_mapping *mapping)
{
	if (mapping->dma.device && mapping->bounces)
		atomic64_sub(mapping->dma.len, &bounced_bytes);
	list_del_init(&mapping->device_node);
	rdsib_dma_unmap(&mapping->dma);
}

static void unmap_buf(struct rdsib_buf *buf)
{
	struct rdsib_mapping *mapping, *next;

	spin_lock_bh(&locks[shard_of(buf)].lock);
	for (mapping = buf->mappings; mapping; mapping = next) {
		next = mapping->next;
		end_mapping(mapping);
		kfree(mapping);
	}
	spin_unlock_bh(&locks[shard_of(buf)].lock);
}

/* A NULL @device finds an entry that can be used again. */
static struct rdsib_mapping *mapping_find(struct rdsib_buf *buf, const struct ib_device *device)
{
	struct rdsib_mapping *mapping;

	/* Entries are only ever added; these pair with where they are published. */
	for (mapping = smp_load_acquire(&buf->mappings); mapping; mapping = mapping->next)
		if (smp_load_acquire(&mapping->dma.device) == device) /* likewise */
			break;
	return mapping;
}

static struct rdsib_mapping *unused_entry(struct rdsib_buf *buf)
{
	struct rdsib_mapping *mapping = mapping_find(buf, NULL);

	if (mapping)
		return mapping;
	mapping = kzalloc(sizeof(*mapping), GFP_ATOMIC | __GFP_NOWARN);
	if (!mapping)
		return NULL;
	INIT_LIST_HEAD(&mapping->device_node);
	mapping->next = buf->mappings;
	buf->release = unmap_buf;
	/* Pairs with mapping_find(). */
	smp_store_release(&buf->mappings, mapping);
	return mapping;
}

static int begin_mapping(struct rdsib_mapping *mapping, struct rdsib_device *device,
			 struct rdsib_buf *buf, enum dma_data_direction direction)
{
	mapping->bounces = device->traits.bounces;
	mapping->lasting = has_room_to_last(device, buf);
	if (rdsib_dma_map(&mapping->dma, device->ib, buf->data, buf->pool->size, direction))
		return -ENOMEM;
	if (mapping->bounces)
		atomic64_add(mapping->dma.len, &bounced_bytes);
	list_add(&mapping->device_node, &device->mappings[shard_of(buf)]);
	return 0;
}

static struct rdsib_mapping *add_mapping(struct rdsib_device *device, struct rdsib_buf *buf,
					 enum dma_data_direction direction)
{
	struct rdsib_mapping *mapping;

	spin_lock_bh(&locks[shard_of(buf)].lock);
	mapping = unused_entry(buf);
	if (mapping && begin_mapping(mapping, device, buf, direction))
		mapping = NULL;
	spin_unlock_bh(&locks[shard_of(buf)].lock);
	return mapping;
}

/* Returns the buffer's mapping on the link's device, or NULL after failing the link. */
const struct rdsib_dma *rdsib_buf_map(struct rdsib_link *link, struct rdsib_buf *buf,
				      enum dma_data_direction direction)
{
	struct rdsib_mapping *mapping = mapping_find(buf, link->device->ib);

	if (likely(mapping))
		return &mapping->dma;

	if (buf->fresh)
		rdsib_count(link->tally, buffer_allocs);
	buf->fresh = false;
	rdsib_count(link->tally, dma_maps);
	mapping = add_mapping(link->device, buf, direction);
	if (mapping)
		return &mapping->dma;
	rdsib_link_fail(link, RDSIB_FAIL_NO_MEMORY);
	return NULL;
}

/* Returns false if a send is to map only its own bytes of the buffer, and only for itself. */
bool rdsib_buf_may_stay_mapped(struct rdsib_link *link, struct rdsib_buf *buf)
{
	return has_room_to_last(link->device, buf) || mapping_find(buf, link->device->ib);
}

/* A receive buffer has left the link's adapter. No other link has it meanwhile. */
void rdsib_buf_unposted(struct rdsib_link *link, struct rdsib_buf *buf)
{
	struct rdsib_mapping *mapping;

	if (likely(!link->info.bounces))
		return;
	link->info.crowded = atomic64_read(&bounced_bytes) >= bounce_limit();
	spin_lock_bh(&locks[shard_of(buf)].lock);
	mapping = mapping_find(buf, link->device->ib);
	if (mapping && !mapping->lasting)
		end_mapping(mapping);
	spin_unlock_bh(&locks[shard_of(buf)].lock);
}

/* The device has no links left. The buffers live on, with their contents. */
void rdsib_mappings_drop(struct rdsib_device *device)
{
	struct rdsib_mapping *mapping;
	int shard = 0;

	while (shard < ARRAY_SIZE(locks)) {
		spin_lock_bh(&locks[shard].lock);
		mapping = list_first_entry_or_null(&device->mappings[shard], struct rdsib_mapping,
						   device_node);
		if (mapping)
			end_mapping(mapping);
		spin_unlock_bh(&locks[shard].lock);
		shard += !mapping;
		cond_resched();
	}
}
