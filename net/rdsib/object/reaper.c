// SPDX-License-Identifier: GPL-2.0

#include <linux/sched.h>

#include "object/reaper.h"

#define DELAY_MS	10

void rdsib_reaper_release_all(struct rdsib_reaper *reaper)
{
	struct rdsib_spent *spent, *next;

	mutex_lock(&reaper->lock);
	llist_for_each_entry_safe(spent, next, llist_del_all(&reaper->list), node) {
		spent->release(spent);
		atomic_dec_return_release(&reaper->count);
		cond_resched();
	}
	mutex_unlock(&reaper->lock);
}

static void reaper_work(struct work_struct *work)
{
	rdsib_reaper_release_all(container_of(to_delayed_work(work), struct rdsib_reaper, work));
}

void rdsib_reaper_init(struct rdsib_reaper *reaper)
{
	init_llist_head(&reaper->list);
	mutex_init(&reaper->lock);
	INIT_DELAYED_WORK(&reaper->work, reaper_work);
}

/* Every call of rdsib_reaper_add() has returned. */
void rdsib_reaper_destroy(struct rdsib_reaper *reaper)
{
	cancel_delayed_work_sync(&reaper->work);
	rdsib_reaper_flush(reaper);
}

/* This may be called from any context. */
void rdsib_reaper_add(struct rdsib_reaper *reaper, struct rdsib_spent *spent,
		      void (*release)(struct rdsib_spent *spent))
{
	spent->release = release;
	atomic_inc(&reaper->count);
	if (llist_add(&spent->node, &reaper->list))
		queue_delayed_work(system_unbound_wq, &reaper->work, msecs_to_jiffies(DELAY_MS));
}
