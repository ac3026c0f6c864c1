// SPDX-License-Identifier: GPL-2.0
/*
 * For tests only: makes soft-RoCE as unforgiving as an adapter. The device sees
 * poisoned shadows, which meet the real memory only at map, sync and unmap. Send
 * slots come back only with polled completions. A broken rule is a warning.
 */

#include <linux/debugfs.h>
#include <linux/delay.h>
#include <linux/fault-inject.h>
#include <linux/hashtable.h>
#include <linux/kfifo.h>
#include <linux/rbtree.h>
#include <linux/sched/task_stack.h>

#include "rdma/private.h"
#include "rdma/profile.h"

#define POISON		0xd5
#define MAX_SLOTS	512

struct shadow {
	struct rb_node node;
	struct ib_device *device;
	enum dma_data_direction direction;
	u8 *cpu;
	u8 *memory;
	u8 *start;		/* in @memory, at @cpu's offset in a page unless it bounces */
	size_t len;
	bool ends_with_id;
};

struct send_queue {
	struct hlist_node node;
	struct ib_qp *qp;
	struct ib_qp_cap cap;
	u32 posted, freed;
	DECLARE_KFIFO(signalled, u32, MAX_SLOTS);	/* @posted, after each such request */
};

static DEFINE_SPINLOCK(strict_lock);
static struct rb_root shadows;
static DEFINE_HASHTABLE(queues, 8);
static struct dentry *debug_directory;
/* Tests set these three in debugfs, and read there the most bytes that were mapped at once. */
static bool no_queue_pairs, no_keys;
static u32 queue_pair_delay_ms;
static u64 mapped_bytes, mapped_peak;

#ifdef CONFIG_FAULT_INJECTION_DEBUG_FS
static DECLARE_FAULT_ATTR(fail_adapter);
#define inject_failure()	should_fail(&fail_adapter, 1)
#define offer_injection(dir)	fault_create_debugfs_attr("fail_adapter", dir, &fail_adapter)
#else
#define inject_failure()	false
#define offer_injection(dir)	do { } while (0)
#endif

void rdsib_adapter_init(void)
{
	debug_directory = debugfs_create_dir(KBUILD_MODNAME, NULL);
	offer_injection(debug_directory);
	debugfs_create_bool("no_queue_pairs", 0600, debug_directory, &no_queue_pairs);
	debugfs_create_bool("no_keys", 0600, debug_directory, &no_keys);
	debugfs_create_u32("queue_pair_delay_ms", 0600, debug_directory, &queue_pair_delay_ms);
	debugfs_create_u64("mapped_peak", 0600, debug_directory, &mapped_peak);
}

void rdsib_adapter_exit(void)
{
	debugfs_remove(debug_directory);
}

static struct shadow *shadow_of(const struct rb_node *node)
{
	return rb_entry_safe(node, struct shadow, node);
}

static bool shadow_less(struct rb_node *a, const struct rb_node *b)
{
	return shadow_of(a)->start < shadow_of(b)->start;
}

static int shadow_compare(const void *key, const struct rb_node *node)
{
	const struct shadow *shadow = shadow_of(node);
	const u8 *addr = key;

	return addr < shadow->start ? -1 : addr >= shadow->start + shadow->len;
}

/* Find the mapping that holds these bytes. Its owner keeps it from being unmapped meanwhile. */
static struct shadow *find_shadow(struct ib_device *device, u64 addr, size_t len,
				  enum dma_data_direction direction)
{
	u8 *start = (u8 *)(uintptr_t)addr;
	struct shadow *shadow;

	spin_lock_bh(&strict_lock);
	shadow = shadow_of(rb_find(start, &shadows, shadow_compare));
	spin_unlock_bh(&strict_lock);
	if (WARN(!shadow || shadow->device != device || start + len > shadow->start + shadow->len,
		 "rdsib: DMA outside any mapping\n") ||
	    WARN(shadow->direction != direction, "rdsib: DMA in the wrong direction\n"))
		return NULL;
	return shadow;
}

u64 rdsib_adapter_map(struct ib_device *device, void *cpu, size_t len,
		      enum dma_data_direction direction)
{
	/* kmalloc() aligns a power of two to its size. */
	size_t size = roundup_pow_of_two(PAGE_ALIGN(offset_in_page(cpu) + len));
	struct shadow *shadow;
	u8 *memory;

	if (WARN(!virt_addr_valid(cpu) || object_is_on_stack(cpu), "rdsib: unmappable memory\n") ||
	    !ib_uses_virt_dma(device) || inject_failure())
		return 0;
	shadow = kmalloc(sizeof(*shadow), GFP_ATOMIC | __GFP_NOWARN);
	memory = kmalloc(size, GFP_ATOMIC | __GFP_NOWARN);
	if (!shadow || !memory) {
		kfree(shadow);
		kfree(memory);
		return 0;
	}
	*shadow = (struct shadow) {
		.device = device,
		.direction = direction,
		.cpu = cpu,
		.memory = memory,
		.start = memory + (rdsib_profile->traits.bounces ? 0 : offset_in_page(cpu)),
		.len = len,
	};
	memset(memory, POISON, size);
	if (direction == DMA_TO_DEVICE)
		memcpy(shadow->start, cpu, len);

	spin_lock_bh(&strict_lock);
	rb_add(&shadow->node, &shadows, shadow_less);
	mapped_bytes += len;
	mapped_peak = max(mapped_peak, mapped_bytes);
	spin_unlock_bh(&strict_lock);
	return (uintptr_t)shadow->start;
}

/* Like the real one in adapter.h, this does not sync. */
void rdsib_adapter_unmap(struct ib_device *device, u64 addr, size_t len,
			 enum dma_data_direction direction)
{
	struct shadow *shadow = find_shadow(device, addr, len, direction);

	if (!shadow || WARN(shadow->len != len, "rdsib: unmap of part of a mapping\n"))
		return;
	spin_lock_bh(&strict_lock);
	rb_erase(&shadow->node, &shadows);
	mapped_bytes -= len;
	spin_unlock_bh(&strict_lock);
	kfree(shadow->memory);
	kfree(shadow);
}

void rdsib_adapter_sync_for_cpu(struct ib_device *device, u64 addr, size_t len,
				enum dma_data_direction direction)
{
	struct shadow *shadow = find_shadow(device, addr, len, direction);
	u8 *start = (u8 *)(uintptr_t)addr;

	if (shadow && direction == DMA_FROM_DEVICE)
		memcpy(shadow->cpu + (start - shadow->start), start, len);
}

/* Handing a buffer over to be filled spoils what the CPU sees of it. */
void rdsib_adapter_sync_for_device(struct ib_device *device, u64 addr, size_t len,
				   enum dma_data_direction direction)
{
	struct shadow *shadow = find_shadow(device, addr, len, direction);
	u8 *start = (u8 *)(uintptr_t)addr;

	if (shadow && direction == DMA_TO_DEVICE)
		memcpy(start, shadow->cpu + (start - shadow->start), len);
	else if (shadow)
		memset(shadow->cpu + (start - shadow->start), POISON, len);
}

/* A program's pages keep what the device does not overwrite, as they do through swiotlb. */
u64 rdsib_adapter_map_page(struct ib_device *device, struct page *page, unsigned long offset,
			   size_t len, enum dma_data_direction direction)
{
	u64 addr = rdsib_adapter_map(device, page_address(page) + offset, len, direction);

	if (addr)
		memcpy((void *)(uintptr_t)addr, page_address(page) + offset, len);
	return addr;
}

void rdsib_adapter_unmap_page(struct ib_device *device, u64 addr, size_t len,
			      enum dma_data_direction direction)
{
	rdsib_adapter_sync_for_cpu(device, addr, len, direction);
	rdsib_adapter_unmap(device, addr, len, direction);
}

void rdsib_adapter_unmap_sg(struct ib_device *device, struct scatterlist *list, int count,
			    enum dma_data_direction direction)
{
	struct scatterlist *sg;
	int i;

	if (direction == DMA_BIDIRECTIONAL)
		return;
	for_each_sg(list, sg, count, i)
		rdsib_adapter_unmap_page(device, sg_dma_address(sg), sg->length, direction);
}

int rdsib_adapter_map_sg(struct ib_device *device, struct scatterlist *list, int count,
			 enum dma_data_direction direction)
{
	struct scatterlist *sg;
	int i;

	/* A lasting key is made only where the CPU and the adapter share memory. */
	if (direction == DMA_BIDIRECTIONAL)
		return inject_failure() ? 0 : ib_dma_map_sg(device, list, count, direction);
	for_each_sg(list, sg, count, i) {
		sg_dma_address(sg) = rdsib_adapter_map_page(device, sg_page(sg), sg->offset,
							    sg->length, direction);
		sg_dma_len(sg) = sg->length;
		if (!sg_dma_address(sg)) {
			rdsib_adapter_unmap_sg(device, list, i, direction);
			return 0;
		}
	}
	return count;
}

/* rdma_cm hears after us that a device leaves, and then waits for its ids. */
void rdsib_adapter_ends_with_id(struct ib_device *device, u64 addr,
				enum dma_data_direction direction)
{
	struct shadow *shadow = find_shadow(device, addr, 1, direction);

	if (shadow)
		shadow->ends_with_id = true;
}

void rdsib_adapter_leaving(struct ib_device *device)
{
	struct shadow *shadow, *next;
	unsigned int leaked = 0;

	spin_lock_bh(&strict_lock);
	rbtree_postorder_for_each_entry_safe(shadow, next, &shadows, node)
		leaked += shadow->device == device && !shadow->ends_with_id;
	spin_unlock_bh(&strict_lock);
	WARN(leaked, "rdsib: %u DMA mappings leaked\n", leaked);
}

/* A queue has one poster and one poller at a time, so only the lookup needs the lock. */
static struct send_queue *queue_of(const struct ib_qp *qp)
{
	struct send_queue *queue;

	spin_lock_bh(&strict_lock);
	hash_for_each_possible(queues, queue, node, (unsigned long)qp)
		if (queue->qp == qp)
			break;
	spin_unlock_bh(&strict_lock);
	return queue;
}

static bool capacity_is_refused(const struct ib_qp_cap *cap)
{
	return cap->max_send_sge > rdsib_profile->traits.sges ||
	       (cap->max_inline_data > rdsib_profile->max_inline &&
		rdsib_profile->excess != RDSIB_INLINE_CUT);
}

struct ib_mr *rdsib_adapter_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 pages)
{
	if (READ_ONCE(no_keys) || pages > rdsib_profile->traits.key_pages)
		return ERR_PTR(-ENOMEM);
	return ib_alloc_mr(pd, type, pages);
}

int rdsib_adapter_create_qp(struct rdma_cm_id *id, struct ib_pd *pd, struct ib_qp_init_attr *attr)
{
	struct send_queue *queue;
	int err;

	if (READ_ONCE(queue_pair_delay_ms))
		msleep(READ_ONCE(queue_pair_delay_ms));
	queue = READ_ONCE(no_queue_pairs) ? NULL : kzalloc(sizeof(*queue), GFP_KERNEL);
	if (!queue)
		return -ENOMEM;
	queue->cap = attr->cap;
	INIT_KFIFO(queue->signalled);
	err = capacity_is_refused(&attr->cap) ? -EINVAL : rdma_create_qp(id, pd, attr);
	if (err) {
		kfree(queue);
		return err;
	}
	queue->cap.max_inline_data = min(queue->cap.max_inline_data, rdsib_profile->max_inline);
	if (rdsib_profile->excess == RDSIB_INLINE_ERRATIC && id->qp->qp_num % 3 == 0)
		queue->cap.max_inline_data = 0;
	attr->cap.max_inline_data = queue->cap.max_inline_data;
	queue->qp = id->qp;
	spin_lock_bh(&strict_lock);
	hash_add(queues, &queue->node, (unsigned long)queue->qp);
	spin_unlock_bh(&strict_lock);
	return 0;
}

void rdsib_adapter_destroy_qp(struct rdma_cm_id *id)
{
	struct send_queue *queue = queue_of(id->qp);

	spin_lock_bh(&strict_lock);
	hash_del(&queue->node);
	spin_unlock_bh(&strict_lock);
	kfree(queue);
	rdma_destroy_qp(id);
}

static void check_sges(struct ib_qp *qp, const struct ib_sge *sge, int count,
		       enum dma_data_direction direction)
{
	for (; count; count--, sge++)
		if (sge->lkey == qp->pd->local_dma_lkey)
			find_shadow(qp->device, sge->addr, sge->length, direction);
}

/* Inline data is named by its CPU address. */
static void check_inline(const struct send_queue *queue, const struct ib_sge *sge)
{
	bool mapped;

	spin_lock_bh(&strict_lock);
	mapped = rb_find((void *)(uintptr_t)sge->addr, &shadows, shadow_compare);
	spin_unlock_bh(&strict_lock);
	WARN(mapped || sge->length > queue->cap.max_inline_data, "rdsib: bad inline data\n");
}

static void check_driver(const struct ib_send_wr *wr)
{
	const struct rdsib_traits *traits = &rdsib_profile->traits;

	WARN(wr->opcode == IB_WR_RDMA_READ && wr->num_sge > traits->read_sges,
	     "rdsib: too many SGEs in a READ\n");
	WARN(wr->opcode == IB_WR_LOCAL_INV && traits->driver == RDMA_DRIVER_HNS,
	     "rdsib: hns cannot invalidate a key\n");
	WARN(wr->opcode == IB_WR_REG_MR && traits->driver == RDMA_DRIVER_OCRDMA &&
	     reg_wr(wr)->mr->iova < PAGE_SIZE, "rdsib: ocrdma needs a key's true address\n");
}

static void check_send(struct send_queue *queue, const struct ib_send_wr *wr)
{
	bool read = wr->opcode == IB_WR_RDMA_READ;

	check_driver(wr);
	WARN(wr->num_sge > queue->cap.max_send_sge, "rdsib: too many SGEs\n");
	WARN(++queue->posted - READ_ONCE(queue->freed) > queue->cap.max_send_wr,
	     "rdsib: send queue overflow\n");
	if (wr->send_flags & IB_SEND_SIGNALED)
		kfifo_put(&queue->signalled, queue->posted);
	if (wr->send_flags & IB_SEND_INLINE)
		check_inline(queue, wr->sg_list);
	else
		check_sges(queue->qp, wr->sg_list, wr->num_sge,
			   read ? DMA_FROM_DEVICE : DMA_TO_DEVICE);
}

int rdsib_adapter_post_send(struct ib_qp *qp, const struct ib_send_wr *wr,
			    const struct ib_send_wr **bad)
{
	struct send_queue *queue = queue_of(qp);
	const struct ib_send_wr *each;

	if (inject_failure())
		return -ENOMEM;
	for (each = wr; each; each = each->next)
		check_send(queue, each);
	return ib_post_send(qp, wr, bad);
}

int rdsib_adapter_post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr,
			    const struct ib_recv_wr **bad)
{
	if (inject_failure())
		return -ENOMEM;
	check_sges(qp, wr->sg_list, wr->num_sge, DMA_FROM_DEVICE);
	return ib_post_recv(qp, wr, bad);
}

int rdsib_adapter_poll_cq(struct ib_cq *cq, int count, struct ib_wc *wc)
{
	struct send_queue *queue;
	u32 freed;
	int i;

	count = ib_poll_cq(cq, count, wc);
	for (i = 0; i < count; i++) {
		if (wc[i].status != IB_WC_SUCCESS || wc[i].opcode & IB_WC_RECV)
			continue;
		queue = queue_of(wc[i].qp);
		if (kfifo_get(&queue->signalled, &freed))
			WRITE_ONCE(queue->freed, freed);
	}
	return count;
}
