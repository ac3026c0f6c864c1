/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Unpinning pages may sleep, and their last use often ends in a softirq. A reaper keeps such
 * pages until the program's next call, so that no worker runs for each. A timer covers a
 * program that makes none.
 */
#ifndef _RDSIB_REAPER_H
#define _RDSIB_REAPER_H

#include <linux/llist.h>
#include <linux/mutex.h>
#include <linux/workqueue.h>

/* This is part of an object that holds pinned pages. */
struct rdsib_spent {
	struct llist_node node;
	void (*release)(struct rdsib_spent *spent);
};

struct rdsib_reaper {
	struct llist_head list;
	atomic_t count;		/* of those that are on @list, or are being released */
	struct mutex lock;	/* is held while they are, so that a flush waits for that */
	struct delayed_work work;
};

void rdsib_reaper_init(struct rdsib_reaper *reaper);
void rdsib_reaper_destroy(struct rdsib_reaper *reaper);
void rdsib_reaper_add(struct rdsib_reaper *reaper, struct rdsib_spent *spent,
		      void (*release)(struct rdsib_spent *spent));
void rdsib_reaper_release_all(struct rdsib_reaper *reaper);

/* All that was added before is released when this returns. It may sleep. */
static inline void rdsib_reaper_flush(struct rdsib_reaper *reaper)
{
	if (unlikely(atomic_read_acquire(&reaper->count)))
		rdsib_reaper_release_all(reaper);
}

#endif
