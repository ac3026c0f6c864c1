// SPDX-License-Identifier: GPL-2.0
/* Requests on the data lane: frames, and the RDMA that the owner of a region does. */

#include "rdma/private.h"

/* No mapping of a program's pages is longer, so a bounce buffer can be found for each. */
#define MAX_RUN		RDSIB_SEND_BUFFER_SIZE

/* A posted frame holds its buffers, since its ack can come before its completion. */
struct rdsib_slot {
	struct list_head node;
	struct ib_rdma_wr rdma;
	u32 bytes;
	u32 mapped;			/* a bit for each SGE that has a mapping of its own */
	bool has_sink;
	struct rdsib_transfer *transfer;
	struct ib_sge sge[RDSIB_MAX_SGES];
	struct rdsib_buf *buf[RDSIB_MAX_SGES];
};

static enum dma_data_direction slot_direction(const struct rdsib_slot *slot)
{
	return slot->rdma.wr.opcode == IB_WR_RDMA_READ ? DMA_FROM_DEVICE : DMA_TO_DEVICE;
}

/*
 * Have a slot for the next request. Slots are made as they are needed, so an idle link has
 * few. -EBUSY lasts until a completion.
 */
int rdsib_link_reserve(struct rdsib_link *link)
{
	struct rdsib_sends *sends = &link->sends;
	struct rdsib_slot *slot;

	lockdep_assert_held(link->lock);
	if (sends->count >= link->setup.data_window || sends->draining || rdsib_link_failure(link))
		return -EBUSY;
	if (unlikely(link->sinks) && link->sink_ring.count == link->sink_ring.size)
		return -EBUSY;
	if (likely(!list_empty(&sends->idle)))
		return 0;
	slot = kmalloc_node(sizeof(*slot), GFP_ATOMIC | __GFP_NOWARN, link->info.numa_node);
	if (!slot)
		return -ENOMEM;
	list_add(&slot->node, &sends->idle);
	return 0;
}

/* Soft-iWARP completes a request ahead of an earlier READ, unless a fence holds it back. */
static void slot_keep_order(struct rdsib_link *link, struct ib_send_wr *wr)
{
	bool read = wr->opcode == IB_WR_RDMA_READ_WITH_INV;

	if (link->sends.after_read && !read)
		wr->send_flags |= IB_SEND_FENCE;
	link->sends.after_read = read;
}

/*
 * Unless a request is signalled, soft-iWARP leaves its pages with TCP, which may read them long
 * after a later completion, and even after the link. The poller ignores these completions.
 */
static void slot_force_copy(struct rdsib_link *link, struct rdsib_slot *slot)
{
	if (unlikely(rdsib_link_is_soft_iwarp(link)) && slot->bytes >= PAGE_SIZE)
		slot->rdma.wr.send_flags |= IB_SEND_SIGNALED;
}

/* The request joins the chain that rdsib_link_post_queued() posts. */
static void sends_chain(struct rdsib_sends *sends, struct ib_send_wr *wr)
{
	if (sends->chain)
		sends->chain_end->next = wr;
	else
		sends->chain = wr;
	sends->chain_end = wr;
}

static struct rdsib_slot *slot_queue(struct rdsib_link *link, enum ib_wr_opcode opcode)
{
	struct rdsib_sends *sends = &link->sends;
	struct rdsib_slot *slot = list_first_entry(&sends->idle, struct rdsib_slot, node);

	slot->rdma.wr = (struct ib_send_wr) {
		.wr_id = RDSIB_WORK_UNSIGNALLED, .sg_list = slot->sge, .opcode = opcode,
	};
	slot->bytes = 0;
	slot->mapped = 0;
	slot->transfer = NULL;
	slot->has_sink = false;
	if (unlikely(rdsib_link_is_soft_iwarp(link)))
		slot_keep_order(link, &slot->rdma.wr);
	sends_chain(sends, &slot->rdma.wr);
	list_move_tail(&slot->node, &sends->posted);
	sends->count++;
	return slot;
}

/* The slot takes over the reference to @buf, which may be NULL. */
static void slot_add(struct rdsib_link *link, struct rdsib_slot *slot, u64 addr, u32 len,
		     struct rdsib_buf *buf)
{
	int i = slot->rdma.wr.num_sge++;

	slot->sge[i] = (struct ib_sge) { addr, len, link->pd->local_dma_lkey };
	slot->buf[i] = buf;
	slot->bytes += len;
}

/* These two return false after failing the link. */
static bool slot_add_pages(struct rdsib_link *link, struct rdsib_slot *slot, struct page *page,
			   u32 offset, u32 len, struct rdsib_buf *buf)
{
	struct ib_device *device = link->device->ib;
	u64 addr = rdsib_adapter_map_page(device, page, offset, len, slot_direction(slot));

	if (rdsib_adapter_mapping_error(device, addr)) {
		rdsib_link_fail(link, RDSIB_FAIL_NO_MEMORY);
		return false;
	}
	slot->mapped |= BIT(slot->rdma.wr.num_sge);
	slot_add(link, slot, addr, len, buf ? rdsib_buf_get(buf) : NULL);
	return true;
}

static bool slot_add_span(struct rdsib_link *link, struct rdsib_slot *slot,
			  const struct rdsib_span *span)
{
	bool lent = rdsib_buf_is_lent(span->buf);
	const struct rdsib_dma *dma;
	u32 offset;

	if (lent)
		rdsib_count_n(link->tally, tx_bytes_lent, span->len);
	if (lent || (unlikely(link->info.bounces) && !rdsib_buf_may_stay_mapped(link, span->buf)))
		return slot_add_pages(link, slot, virt_to_page(span->data),
				      offset_in_page(span->data), span->len, span->buf);
	dma = rdsib_buf_map(link, span->buf, DMA_TO_DEVICE);
	if (!dma)
		return false;
	offset = span->data - span->buf->data;
	rdsib_dma_to_device(dma, offset, span->len);
	slot_add(link, slot, dma->addr + offset, span->len, rdsib_buf_get(span->buf));
	return true;
}

/* The spans hold @len bytes, and stay as they are until the frame is posted. */
void rdsib_link_queue_frame(struct rdsib_link *link, const struct rdsib_span *spans, int count,
			    u32 len)
{
	struct rdsib_slot *slot = slot_queue(link, IB_WR_SEND);

	if (count == 1 && len <= link->info.max_inline) {
		slot->rdma.wr.send_flags |= IB_SEND_INLINE;
		slot_add(link, slot, (uintptr_t)spans->data, len, NULL);
		return;
	}
	if (len > link->safe_length && !link->setup.dialect) {
		slot->rdma.wr.opcode = IB_WR_SEND_WITH_IMM;
		slot->rdma.wr.ex.imm_data = rdsib_frame_tag((const void *)spans->data, len);
	}
	while (count-- && slot_add_span(link, slot, spans))
		spans++;
	slot_force_copy(link, slot);
}

static struct rdsib_slot *slot_queue_rdma(struct rdsib_link *link, struct rdsib_transfer *transfer,
					  enum ib_wr_opcode opcode, u32 offset)
{
	struct rdsib_slot *slot = slot_queue(link, opcode);

	slot->rdma.remote_addr = transfer->addr + offset;
	slot->rdma.rkey = transfer->rkey;
	slot->transfer = transfer;
	transfer->busy++;
	return slot;
}

/* Each of these two queues a request for the start of @rest. */
static struct rdsib_slot *slot_queue_runs(struct rdsib_link *link, struct rdsib_transfer *transfer,
					  struct rdsib_extent rest)
{
	enum ib_wr_opcode opcode = transfer->inbound ? IB_WR_RDMA_READ : IB_WR_RDMA_WRITE;
	struct rdsib_slot *slot = slot_queue_rdma(link, transfer, opcode, transfer->queued);
	u32 sges = transfer->inbound ? link->max_read_sges : link->info.max_sges;
	struct rdsib_extent run;

	do {
		run = rdsib_extent_take(&rest, rdsib_extent_run(rest, MAX_RUN));
	} while (slot_add_pages(link, slot, *run.page, run.offset, run.len, NULL) && rest.len &&
		 --sges);
	slot_force_copy(link, slot);
	return slot;
}

static struct rdsib_slot *slot_queue_sink(struct rdsib_link *link, struct rdsib_transfer *transfer,
					  struct rdsib_extent rest)
{
	struct ib_sge sge = {};
	struct ib_send_wr *registration = rdsib_sink_open(link, rest, &sge);
	struct rdsib_slot *slot;

	if (registration)
		sends_chain(&link->sends, registration);
	slot = slot_queue_rdma(link, transfer, IB_WR_RDMA_READ_WITH_INV, transfer->queued);
	slot_add(link, slot, sge.addr, sge.length, NULL);
	slot->sge[0].lkey = sge.lkey;
	slot->has_sink = registration;
	return slot;
}

/*
 * A READ that soft-RoCE numbered too high would take the answer to a later request for its own.
 * So it waits for every frame that could cause that, and no other frame may pass it meanwhile.
 */
static bool read_must_wait(struct rdsib_link *link)
{
	struct rdsib_sends *sends = &link->sends;
	const struct rdsib_slot *slot;

	if (rdsib_link_is_soft_roce(link))
		list_for_each_entry(slot, &sends->posted, node)
			sends->draining |= !slot->transfer && slot->bytes > link->safe_length;
	return sends->draining;
}

/* Queue RDMA for up to @most of the transfer's next bytes. */
u32 rdsib_transfer_queue(struct rdsib_link *link, struct rdsib_transfer *transfer, u32 most)
{
	struct rdsib_extent rest = transfer->extent;
	struct rdsib_slot *slot;

	if (!transfer->inbound)
		most = min(most, link->safe_length);
	else if (read_must_wait(link))
		return 0;
	rest = rdsib_extent_part(rest, transfer->queued, min(most, rest.len - transfer->queued));
	if (link->sinks && transfer->inbound)
		slot = slot_queue_sink(link, transfer, rest);
	else
		slot = slot_queue_runs(link, transfer, rest);
	transfer->queued += slot->bytes;
	return slot->bytes;
}

/* Read the requester's first byte again, into a place where nobody looks. */
u32 rdsib_transfer_queue_probe(struct rdsib_link *link, struct rdsib_transfer *transfer)
{
	if (read_must_wait(link))
		return 0;
	slot_add(link, slot_queue_rdma(link, transfer, IB_WR_RDMA_READ, 0),
		 link->ack_word.addr + RDSIB_SCRATCH_OFFSET, 1, NULL);
	return 1;
}

/* The request that was queued last asks for a completion. */
void rdsib_link_signal_last(struct rdsib_link *link)
{
	struct rdsib_slot *slot = list_last_entry(&link->sends.posted, struct rdsib_slot, node);

	slot->rdma.wr.wr_id = RDSIB_WORK_DATA_SEND;
	slot->rdma.wr.send_flags |= IB_SEND_SIGNALED;
	if (!link->sends.signalled++)
		rdsib_link_time_request(link, RDSIB_WORK_DATA_SEND);
}

/* The SEND that was queued last wakes a peer that waits for solicited completions alone. */
void rdsib_link_solicit_last(struct rdsib_link *link)
{
	link->sends.chain_end->send_flags |= IB_SEND_SOLICITED;
}

void rdsib_link_post_queued(struct rdsib_link *link)
{
	if (link->sends.chain)
		rdsib_link_post(link, RDSIB_LANE_DATA, link->sends.chain);
	link->sends.chain = NULL;
}

static void slot_release(struct rdsib_link *link, struct rdsib_slot *slot)
{
	int i;

	for (i = 0; i < slot->rdma.wr.num_sge; i++) {
		if (slot->mapped & BIT(i))
			rdsib_adapter_unmap_page(link->device->ib, slot->sge[i].addr,
						 slot->sge[i].length, slot_direction(slot));
		rdsib_buf_put(slot->buf[i]);
	}
	if (slot->has_sink)
		rdsib_sink_close(link);
	if (slot->transfer)
		slot->transfer->busy--;
	list_move(&slot->node, &link->sends.idle);
}

/*
 * Soft-RoCE completes a request on a late ack while it is still sending it again, and goes on
 * reading its memory. It begins the next request only after that. So there a program's pages
 * stay until the next completion, which an empty write brings if nothing else will.
 */
static void slot_linger(struct rdsib_link *link, struct rdsib_slot *slot)
{
	struct ib_rdma_wr empty = {
		.wr.wr_id = RDSIB_WORK_EMPTY_WRITE,
		.wr.opcode = IB_WR_RDMA_WRITE,
		.wr.send_flags = IB_SEND_SIGNALED,
	};

	list_move(&slot->node, &link->sends.lingering);
	link->sends.lingering_since = jiffies;
	if (link->sends.signalled)
		return;
	link->sends.count++;
	rdsib_link_post(link, RDSIB_LANE_DATA, &empty.wr);
}

static void sends_release_lingering(struct rdsib_link *link)
{
	struct list_head *list = &link->sends.lingering;

	if (!list_empty(list))
		slot_release(link, list_first_entry(list, struct rdsib_slot, node));
}

void rdsib_sends_empty_write_completed(struct rdsib_link *link)
{
	link->sends.count--;
	sends_release_lingering(link);
}

/* A signalled request has completed, and so have all before it. */
void rdsib_sends_completed(struct rdsib_link *link)
{
	struct rdsib_sends *sends = &link->sends;
	struct rdsib_slot *slot, *next;
	u32 requests = 0, bytes = 0;

	sends_release_lingering(link);
	list_for_each_entry_safe(slot, next, &sends->posted, node) {
		requests++;
		bytes += slot->bytes;
		if (slot->rdma.wr.wr_id == RDSIB_WORK_DATA_SEND)
			break;
		slot_release(link, slot);
	}
	sends->count -= requests;
	sends->signalled--;
	sends->draining = false;
	if (slot->mapped && slot_direction(slot) == DMA_TO_DEVICE && rdsib_link_is_soft_roce(link))
		slot_linger(link, slot);
	else
		slot_release(link, slot);
	link->upcalls->sent(link->owner, requests, bytes);
}

/* Free the slots that are not in use, but for the first @keep. */
void rdsib_sends_trim(struct rdsib_link *link, u32 keep)
{
	struct rdsib_slot *slot, *next;
	u32 count = 0;

	list_for_each_entry_safe(slot, next, &link->sends.idle, node) {
		if (++count <= keep)
			continue;
		list_del(&slot->node);
		kfree(slot);
	}
}

/* The link was started, and its queue pairs are gone. */
void rdsib_sends_end(struct rdsib_link *link)
{
	struct rdsib_slot *slot, *next;

	list_splice_init(&link->sends.lingering, &link->sends.posted);
	list_for_each_entry_safe(slot, next, &link->sends.posted, node) {
		spin_lock_bh(link->lock);
		slot_release(link, slot);
		spin_unlock_bh(link->lock);
	}
	rdsib_sends_trim(link, 0);
}
