// SPDX-License-Identifier: GPL-2.0
/*
 * A lane's connection request, from its sending until the lane can be destroyed. InfiniBand's
 * connection manager drops a request whenever it is told to. iWARP's waits for the outcome.
 */

#include <linux/kthread.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>

#include "rdma/private.h"

/*
 * Soft-iWARP makes its TCP connection in the caller, for minutes if the peer is dead. That would
 * hold up every user of rdma_cm's one work queue. So a thread calls it, which a signal can wake.
 */
struct rdsib_caller {
	struct task_struct *task;
	struct completion returned;
	unsigned long begun_at;		/* in jiffies */
	struct rdsib_queue_pair *qp;
	struct rdma_conn_param params;
	struct rdsib_wire_request wire;
};

/* The caller holds the lane's handler lock. */
static enum rdsib_failure request_post(struct rdsib_queue_pair *qp, struct rdma_conn_param *params)
{
	switch (rdma_connect_locked(qp->id, params)) {
	case 0:
		qp->awaits_outcome = qp->link->info.iwarp;
		return RDSIB_OK;
	case -ECONNREFUSED:
		return RDSIB_FAIL_NO_LISTENER;
	case -EHOSTUNREACH:
	case -ENETUNREACH:
		return RDSIB_FAIL_NO_ROUTE;
	case -ETIMEDOUT:
		return RDSIB_FAIL_TIMEOUT;
	default:
		return RDSIB_FAIL_TRANSPORT;
	}
}

static int caller_run(void *data)
{
	struct rdsib_caller *caller = data;
	struct rdsib_queue_pair *qp = caller->qp;
	enum rdsib_failure failure;

	allow_kernel_signal(SIGINT);
	/* Either this sees the failure, or rdsib_request_withdraw() sees a caller to signal. */
	smp_mb();
	rdma_lock_handler(qp->id);
	failure = rdsib_link_failure(qp->link) ?: request_post(qp, &caller->params);
	if (failure)
		rdsib_link_fail(qp->link, failure);
	rdma_unlock_handler(qp->id);
	complete(&caller->returned);
	return 0;
}

static enum rdsib_failure caller_start(struct rdsib_queue_pair *qp,
				       const struct rdma_conn_param *params)
{
	struct rdsib_caller *caller = kmalloc(sizeof(*caller), GFP_KERNEL);

	if (!caller)
		return RDSIB_FAIL_NO_MEMORY;
	init_completion(&caller->returned);
	caller->begun_at = jiffies;
	caller->qp = qp;
	caller->params = *params;
	caller->params.private_data = memcpy(&caller->wire, params->private_data,
					     sizeof(caller->wire));
	caller->task = kthread_create(caller_run, caller, "rdsib_connect");
	if (IS_ERR(caller->task)) {
		kfree(caller);
		return RDSIB_FAIL_NO_MEMORY;
	}
	get_task_struct(caller->task);
	/* Pairs with rdsib_request_withdraw(). */
	smp_store_release(&qp->caller, caller);
	wake_up_process(caller->task);
	return RDSIB_OK;
}

/*
 * A connection that closes as soon as it is made destroys the listener of the peer's soft-iWARP.
 * TCP sends its SYN at whole seconds, so the signal goes halfway between two, when none is due.
 */
static void caller_interrupt(struct rdsib_caller *caller)
{
	unsigned long wait = HZ - (jiffies - caller->begun_at + HZ / 2) % HZ;

	if (!wait_for_completion_timeout(&caller->returned, wait))
		send_sig(SIGINT, caller->task, 1);
}

static void caller_end(struct rdsib_queue_pair *qp)
{
	if (!qp->caller)
		return;
	kthread_stop(qp->caller->task);
	put_task_struct(qp->caller->task);
	kfree(qp->caller);
	qp->caller = NULL;
}

/* The lane's handler calls this. The private data is a struct rdsib_wire_request. */
enum rdsib_failure rdsib_request_send(struct rdsib_queue_pair *qp, struct rdma_conn_param *params)
{
	return rdsib_link_is_soft_iwarp(qp->link) ? caller_start(qp, params) :
						    request_post(qp, params);
}

/*
 * The link has failed. After this the lane's handler does nothing, so it can no longer open the
 * next lane. Returns false if the lane's destruction would have to wait for the adapter to give
 * up on the peer. The handler then closes the link again when the outcome is known.
 */
bool rdsib_request_withdraw(struct rdsib_queue_pair *qp)
{
	/* Pairs with caller_start(). */
	struct rdsib_caller *caller = smp_load_acquire(&qp->caller);
	bool settled;

	if (!qp->id)
		return true;
	if (caller)
		caller_interrupt(caller);
	rdma_lock_handler(qp->id);
	settled = !qp->awaits_outcome;
	qp->delays_teardown = !settled;
	rdma_unlock_handler(qp->id);
	caller_end(qp);
	return settled;
}
