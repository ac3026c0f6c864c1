// SPDX-License-Identifier: GPL-2.0
/*
 * On iWARP the answer to an RDMA READ is a write by the peer, so the pages that take it need a
 * key. A sink is that key. It is registered just ahead of its READ, which also invalidates it.
 */

#include "rdma/private.h"

#define SINK_BYTES	SZ_128K

struct rdsib_sink {
	struct ib_reg_wr reg;
	int pages;
	struct scatterlist sg[DIV_ROUND_UP(SINK_BYTES, PAGE_SIZE) + 1];
};

static u32 sink_bytes(const struct rdsib_link *link)
{
	return min_t(u32, SINK_BYTES, link->info.max_step);
}

/* READs complete in order, so the sinks are used in a ring. */
int rdsib_sinks_create(struct rdsib_link *link)
{
	u32 pages = sink_bytes(link) / link->device->traits.key_page_size + 1;
	struct ib_mr *mr;

	link->sinks = kvzalloc_node(RDSIB_MAX_READS * sizeof(*link->sinks), GFP_KERNEL,
				    link->info.numa_node);
	if (!link->sinks)
		return -ENOMEM;
	while (link->sink_ring.size < RDSIB_MAX_READS) {
		mr = rdsib_quota_take_key(link, pages);
		if (IS_ERR(mr))
			return PTR_ERR(mr);
		link->sinks[link->sink_ring.size++].reg.mr = mr;
	}
	return 0;
}

/*
 * Open the start of @extent under the next sink, which must be free, and describe that in @sge.
 * Returns the request that has to go before the READ, or NULL after failing the link.
 */
struct ib_send_wr *rdsib_sink_open(struct rdsib_link *link, struct rdsib_extent extent,
				   struct ib_sge *sge)
{
	struct rdsib_sink *sink = &link->sinks[rdsib_ring_next(&link->sink_ring)];
	struct ib_mr *mr = sink->reg.mr;

	extent.len = min(extent.len, sink_bytes(link));
	if (rdsib_device_map_extent(link->device, mr, sink->sg, extent, DMA_FROM_DEVICE)) {
		rdsib_link_fail(link, RDSIB_FAIL_NO_MEMORY);
		return NULL;
	}
	sink->pages = rdsib_extent_pages(extent);
	link->sink_ring.count++;

	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
	sink->reg = (struct ib_reg_wr) {
		.wr = { .wr_id = RDSIB_WORK_UNSIGNALLED, .opcode = IB_WR_REG_MR },
		.mr = mr,
		.key = mr->rkey,
		.access = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE,
	};
	*sge = (struct ib_sge) { mr->iova, extent.len, mr->lkey };
	return &sink->reg.wr;
}

/* The oldest READ has completed, or its queue pair is gone. */
void rdsib_sink_close(struct rdsib_link *link)
{
	struct rdsib_sink *sink = &link->sinks[rdsib_ring_pop(&link->sink_ring, 1)];

	rdsib_adapter_unmap_sg(link->device->ib, sink->sg, sink->pages, DMA_FROM_DEVICE);
}

/* The queue pairs are gone, and every sink is closed. */
void rdsib_sinks_destroy(struct rdsib_link *link)
{
	while (link->sink_ring.size)
		ib_dereg_mr(link->sinks[--link->sink_ring.size].reg.mr);
	kvfree(link->sinks);
}
