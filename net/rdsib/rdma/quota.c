// SPDX-License-Identifier: GPL-2.0
/* An adapter has only so many queue pairs and keys, which all of its users share. */

#include <linux/mm.h>

#include "rdma/private.h"

/* With less memory than this to be had, a driver may have lacked that instead. */
#define SPARE_PAGES	(SZ_16M / PAGE_SIZE)
/* A quota counts as spent for this long after a refusal. */
#define REMEMBERED	(60 * HZ)

/*
 * The adapter has refused, with @err, to make one of @things. Returns -EDQUOT if its quota is
 * the likely cause. Drivers give ENOMEM, EAGAIN or EINVAL for that, so @err does not tell.
 */
int rdsib_quota_refused(struct rdsib_link *link, const char *things, int err)
{
	struct rdsib_device *device = link->device;

	if (err == -ENODEV || si_mem_available() < SPARE_PAGES)
		return err;
	WRITE_ONCE(device->spent_at, jiffies);
	WRITE_ONCE(device->spent, things);
	pr_warn_ratelimited("the quota of %s on %s is spent: error %d\n", things, link->info.device,
			    err);
	return -EDQUOT;
}

/* Returns the things of which the adapter has lately had none left, or NULL. */
const char *rdsib_quota_spent(const struct rdsib_device *device)
{
	unsigned long at = READ_ONCE(device->spent_at);

	return time_in_range(jiffies, at, at + REMEMBERED) ? READ_ONCE(device->spent) : NULL;
}

struct ib_mr *rdsib_quota_take_key(struct rdsib_link *link, u32 pages)
{
	struct ib_mr *mr = rdsib_adapter_alloc_mr(link->pd, IB_MR_TYPE_MEM_REG, pages);

	return IS_ERR(mr) ? ERR_PTR(rdsib_quota_refused(link, "memory keys", PTR_ERR(mr))) : mr;
}
