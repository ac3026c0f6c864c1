// SPDX-License-Identifier: GPL-2.0

#include <linux/rds.h>

#include "object/port.h"
#include "object/status.h"

#define MAX_UNREAD	65536

void rdsib_status_queue_init(struct rdsib_status_queue *queue, struct sock *sk)
{
	spin_lock_init(&queue->lock);
	INIT_LIST_HEAD(&queue->list);
	queue->sk = sk;
}

void rdsib_status_queue_purge(struct rdsib_status_queue *queue)
{
	struct rdsib_status copy;

	while (rdsib_status_take(queue, &copy))
		cond_resched();
}

/* It is made with the send, so that none is lost later for lack of memory. */
struct rdsib_status *rdsib_status_alloc(struct rdsib_status_queue *queue, u64 token)
{
	struct rdsib_status *status = ERR_PTR(-EAGAIN);

	if (atomic_inc_return(&queue->count) <= MAX_UNREAD)
		status = kzalloc(sizeof(*status), GFP_KERNEL_ACCOUNT) ?: ERR_PTR(-ENOMEM);
	if (IS_ERR(status))
		atomic_dec(&queue->count);
	else
		status->token = token;
	return status;
}

void rdsib_status_free(struct rdsib_status_queue *queue, struct rdsib_status *status)
{
	if (!status)
		return;
	atomic_dec(&queue->count);
	kfree(status);
}

void rdsib_status_post(struct rdsib_status_queue *queue, struct rdsib_status *status)
{
	spin_lock_bh(&queue->lock);
	list_add_tail(&status->node, &queue->list);
	spin_unlock_bh(&queue->lock);
	rdsib_sock_wake_reader(queue->sk);
}

/* One of the receipt's messages has ended in this way. @queue is NULL if its socket has closed. */
void rdsib_receipt_end(struct rdsib_status_queue *queue, struct rdsib_status *receipt, u8 value)
{
	if (value != RDS_RDMA_SUCCESS)
		WRITE_ONCE(receipt->value, value);
	if (!atomic_dec_and_test(&receipt->awaited))
		return;
	if (!queue)
		kfree(receipt);
	else if (receipt->notify || receipt->value != RDS_RDMA_SUCCESS)
		rdsib_status_post(queue, receipt);
	else
		rdsib_status_free(queue, receipt);
}

/* Returns false if there is none. */
bool rdsib_status_take(struct rdsib_status_queue *queue, struct rdsib_status *copy)
{
	struct rdsib_status *status;

	spin_lock_bh(&queue->lock);
	status = list_first_entry_or_null(&queue->list, struct rdsib_status, node);
	if (status) {
		list_del(&status->node);
		*copy = *status;
	}
	spin_unlock_bh(&queue->lock);
	rdsib_status_free(queue, status);
	return status;
}
