// SPDX-License-Identifier: GPL-2.0
/*
 * A wait queue has a class for each power of two of the message's length, and the classes
 * take turns. So a message waits for those of about its own length, and for only one of
 * each other class. All calls are under the peer's lock.
 */

#include "peer/private.h"
#include "proto/grant.h"

/* Both queues span six powers of two. The shortest class takes all that is below it. */
#define SHORTEST_CLASS	(RDSIB_STANDING_GRANT >> (RDSIB_WAITQ_CLASSES - 1))

/* Returns the flow that is served next, or NULL. It stays first until it leaves. */
struct rdsib_flow *rdsib_waitq_first(struct rdsib_waitq *queue)
{
	return list_first_entry_or_null(&queue->classes[queue->turn], struct rdsib_flow,
					waiter.node);
}

/* A flow that waits already keeps its place. */
void rdsib_waitq_join(struct rdsib_waitq *queue, struct rdsib_waiter *waiter, u32 len)
{
	u32 class = order_base_2(DIV_ROUND_UP(len, SHORTEST_CLASS)) % RDSIB_WAITQ_CLASSES;

	if (waiter->queue)
		return;
	waiter->queue = queue;
	list_add_tail(&waiter->node, &queue->classes[class]);
	if (!queue->count++)
		queue->turn = class;
}

void rdsib_waitq_leave(struct rdsib_waiter *waiter)
{
	struct rdsib_waitq *queue = waiter->queue;

	if (!queue)
		return;
	if (list_is_first(&waiter->node, &queue->classes[queue->turn]))
		queue->turn = (queue->turn + 1) % RDSIB_WAITQ_CLASSES;
	list_del(&waiter->node);
	waiter->queue = NULL;
	queue->count--;
	while (queue->count && list_empty(&queue->classes[queue->turn]))
		queue->turn = (queue->turn + 1) % RDSIB_WAITQ_CLASSES;
}
