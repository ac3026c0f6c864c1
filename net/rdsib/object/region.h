/* SPDX-License-Identifier: GPL-2.0 */
/* Memory that a socket has opened to one peer. No adapter knows of it between operations. */
#ifndef _RDSIB_REGION_H
#define _RDSIB_REGION_H

#include <linux/rhashtable-types.h>

#include "object/account.h"
#include "object/addr.h"
#include "object/pages.h"
#include "object/reaper.h"
#include "proto/wire.h"

/* A socket's regions. It lives in the socket, which RCU frees. */
struct rdsib_regions {
	spinlock_t lock;		/* guards these two, and its regions from @node on */
	struct list_head list;
	bool closed;
	struct rdsib_reaper *reaper;	/* gets those that end by themselves */
	struct net *net;
};

/* A borrower keeps a region open by itself, so it must be told when the owner wants that back. */
struct rdsib_borrower {
	void (*recall)(struct rdsib_borrower *borrower);	/* under the regions' lock */
};

struct rdsib_region {
	struct rhash_head hash_node;
	u64 cookie;
	struct rdsib_regions *owner;
	struct rdsib_pages pages;
	struct rdsib_extent extent;
	struct rdsib_payer payer;
	bool use_once;
	struct rdsib_spent remains;
	struct rcu_head rcu;

	struct list_head node;
	struct rdsib_endpoint peer;	/* the wildcard until it is given to one */
	unsigned int users;
	struct rdsib_borrower *borrower;	/* is one of those */
	bool tied;			/* it is for one use, and one message has its cookie */
	bool spent;			/* its last user frees it */
	bool revoked;			/* whoever set this frees it */
};

int rdsib_region_table_init(void);
void rdsib_region_table_exit(void);

/* The owner calls these, and all may sleep. */
void rdsib_regions_init(struct rdsib_regions *regions, struct net *net,
			struct rdsib_reaper *reaper);
void rdsib_regions_revoke(struct rdsib_regions *regions);
struct rdsib_region *rdsib_region_alloc(const struct rdsib_payer *payer);
void rdsib_region_free(struct rdsib_region *region);
u64 rdsib_region_publish(struct rdsib_regions *regions, struct rdsib_region *region);
int rdsib_region_give(struct rdsib_regions *regions, u64 cookie, const struct rdsib_endpoint *to);
int rdsib_region_revoke(struct rdsib_regions *regions, u64 cookie);

/* These serve a peer's request, and do not sleep. */
struct rdsib_region *rdsib_region_use(struct net *net, const struct rdsib_endpoint *peer,
				      const struct rdsib_wire_op *op, struct rdsib_extent *part);
void rdsib_region_done(struct rdsib_region *region);

struct rdsib_region *rdsib_region_borrow(struct net *net, const struct rdsib_endpoint *peer,
					 u64 cookie, struct rdsib_borrower *borrower);
bool rdsib_region_spend(struct rdsib_region *region);
void rdsib_region_give_back(struct rdsib_region *region);

bool rdsib_region_undelivered(struct net *net, const struct rdsib_endpoint *peer, u64 cookie);

u64 rdsib_atomic_apply(struct rdsib_extent word, const struct rdsib_wire_op *op);

/* Returns whether the owner waits for the region's users, who should then stop early. */
static inline bool rdsib_region_recalled(const struct rdsib_region *region)
{
	return READ_ONCE(region->revoked) || READ_ONCE(region->owner->closed);
}

#endif
