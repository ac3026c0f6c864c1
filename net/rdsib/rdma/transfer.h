/* SPDX-License-Identifier: GPL-2.0 */
/* One step of a remote operation, at either end: pages under a key that lasts for that step. */
#ifndef _RDSIB_TRANSFER_H
#define _RDSIB_TRANSFER_H

#include "object/pages.h"
#include "rdma/link.h"

/*
 * Once prepared, a transfer and its pages are the link's until @done is set.
 * That happens under the link's lock, on completion or when the link is torn
 * down, and is followed by the upcall "changed".
 */
struct rdsib_transfer {
	struct rdsib_extent extent;
	bool inbound;			/* the pages are written */
	bool done;
	u64 addr;			/* where the requester's pages are to be found */
	u32 rkey;
	struct rdsib_key *key;
};

/*
 * Returns whether the two must not run at once. Two DMA mappings of the same bytes need not
 * see each other's data, and an atomic's result does not travel on the data lane.
 */
static inline bool rdsib_transfers_conflict(const struct rdsib_transfer *a,
					    const struct rdsib_transfer *b)
{
	return (a->inbound || b->inbound) && rdsib_extents_overlap(a->extent, b->extent);
}

/* This may sleep. The link has been started. */
int rdsib_transfer_prepare(struct rdsib_link *link, struct rdsib_transfer *transfer);

/* The rest need the link's lock. The requester calls two, and the first sets @addr and @rkey. */
void rdsib_transfer_expose(struct rdsib_link *link, struct rdsib_transfer *transfer);
void rdsib_transfer_conceal(struct rdsib_link *link, struct rdsib_transfer *transfer);
/* The owner of the region calls this one. */
void rdsib_transfer_move(struct rdsib_link *link, struct rdsib_transfer *transfer);

#endif
