/* SPDX-License-Identifier: GPL-2.0 */
/* One step of a remote operation that moves by RDMA, at either end. */
#ifndef _RDSIB_TRANSFER_H
#define _RDSIB_TRANSFER_H

#include "object/pages.h"
#include "rdma/link.h"

/* A requester has at most this many steps under a key at once. */
#define RDSIB_MAX_KEYS	32

/*
 * A transfer and its pages are the link's while @busy is not 0. That falls under the link's
 * lock, ahead of the upcall "batch_done", or of "changed" when the link is torn down.
 */
struct rdsib_transfer {
	struct rdsib_extent extent;
	bool inbound;			/* the pages are written */
	bool lasting;			/* for both ways, from @addr on, and beside the CPU */
	u32 busy;
	u32 queued;			/* the bytes for which the owner has made requests */
	u64 addr;			/* where the requester's pages are to be found */
	u32 rkey;
	struct rdsib_key *key;		/* the requester's, while it is @busy */
};

/*
 * Returns whether the two must not run at once. Two DMA mappings of the same bytes need not
 * see each other's data.
 */
static inline bool rdsib_transfers_conflict(const struct rdsib_transfer *a,
					    const struct rdsib_transfer *b)
{
	return (a->inbound || b->inbound) && rdsib_extents_overlap(a->extent, b->extent);
}

/* All of these need the link's lock. The requester lends its pages under a key for one step. */
int rdsib_transfer_reserve(struct rdsib_link *link);
int rdsib_transfer_expose(struct rdsib_link *link, struct rdsib_transfer *transfer);
bool rdsib_transfer_conceal(struct rdsib_link *link, struct rdsib_transfer *transfer);

/*
 * The region's owner needs no key. Each call follows rdsib_link_reserve(), and returns the bytes
 * of the one request that it queued. After 0, the lane takes nothing until a completion.
 */
u32 rdsib_transfer_queue(struct rdsib_link *link, struct rdsib_transfer *transfer, u32 most);
u32 rdsib_transfer_queue_probe(struct rdsib_link *link, struct rdsib_transfer *transfer);

#endif
