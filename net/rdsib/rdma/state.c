// SPDX-License-Identifier: GPL-2.0
/* A link can fail, and be asked about, from any context. */

#include "rdma/private.h"

const struct rdsib_upcalls *rdsib_upcalls __ro_after_init;
struct workqueue_struct *rdsib_link_wq __ro_after_init;
atomic_t rdsib_links_closing;

/* Only the first failure is kept. */
void rdsib_link_fail(struct rdsib_link *link, enum rdsib_failure failure)
{
	struct rdsib_peer *owner;

	if (cmpxchg(&link->failure, RDSIB_OK, failure) != RDSIB_OK)
		return;
	owner = READ_ONCE(link->owner);
	if (owner)
		rdsib_upcalls->changed(owner);
	else
		mod_delayed_work(rdsib_link_wq, &link->deadline, 0);
}

/* The caller looks at the link afterwards: it may have failed just before. */
void rdsib_link_adopt(struct rdsib_link *link, struct rdsib_peer *owner)
{
	/* Pairs with the cmpxchg() in rdsib_link_fail(). */
	smp_store_mb(link->owner, owner);
}

enum rdsib_failure rdsib_link_failure(const struct rdsib_link *link)
{
	return READ_ONCE(link->failure);
}

bool rdsib_link_established(const struct rdsib_link *link)
{
	return atomic_read_acquire(&link->lanes_up) == RDSIB_LANES;
}

const struct rdsib_link_setup *rdsib_link_setup(const struct rdsib_link *link)
{
	return &link->setup;
}

const struct rdsib_link_info *rdsib_link_info(const struct rdsib_link *link)
{
	return &link->info;
}
