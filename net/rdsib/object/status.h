/* SPDX-License-Identifier: GPL-2.0 */
/* What a socket is yet to be told: how operations and messages ended, or that buffers are free. */
#ifndef _RDSIB_STATUS_H
#define _RDSIB_STATUS_H

#include <net/sock.h>

struct rdsib_status {
	struct list_head node;
	u64 token;
	u8 value;
	/* These two are for a receipt. */
	bool notify;		/* of success too */
	atomic_t awaited;	/* messages, which for a group are one for each node */
};

struct rdsib_status_queue {
	spinlock_t lock;	/* guards @list, with softirqs off */
	struct list_head list;
	atomic_t count;		/* of those allocated, queued or not */
	struct sock *sk;
};

void rdsib_status_queue_init(struct rdsib_status_queue *queue, struct sock *sk);
void rdsib_status_queue_purge(struct rdsib_status_queue *queue);
struct rdsib_status *rdsib_status_alloc(struct rdsib_status_queue *queue, u64 token);
void rdsib_status_free(struct rdsib_status_queue *queue, struct rdsib_status *status);
void rdsib_status_post(struct rdsib_status_queue *queue, struct rdsib_status *status);
void rdsib_receipt_end(struct rdsib_status_queue *queue, struct rdsib_status *receipt, u8 value);
bool rdsib_status_take(struct rdsib_status_queue *queue, struct rdsib_status *copy);

static inline bool rdsib_status_pending(const struct rdsib_status_queue *queue)
{
	return !list_empty(&queue->list);
}

#endif
