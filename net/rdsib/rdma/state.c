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

/* One of the events that the handshake waits for has come. */
void rdsib_link_advance(struct rdsib_link *link)
{
	if (!atomic_dec_and_test(&link->awaited))
		return;
	if (link->info.incoming)
		mod_delayed_work(rdsib_link_wq, &link->deadline, 0);
	else
		rdsib_upcalls->changed(link->owner);
}

bool rdsib_link_established(const struct rdsib_link *link)
{
	return !atomic_read_acquire(&link->awaited);
}

const struct rdsib_link_setup *rdsib_link_setup(const struct rdsib_link *link)
{
	return &link->setup;
}

const struct rdsib_link_info *rdsib_link_info(const struct rdsib_link *link)
{
	return &link->info;
}
