// SPDX-License-Identifier: GPL-2.0

#include <linux/highmem.h>
#include <linux/wait_bit.h>

#include "object/region.h"
#include "rdma/transfer.h"
#include "session/flow.h"
#include "session/loss.h"
#include "session/operation.h"
#include "session/timer.h"
#include "session/transmit.h"

/* One request to the owner. An atomic has no use for the transfer but its extent. */
struct step {
	struct list_head node;
	struct rdsib_op *op;
	struct rdsib_wire_op request;
	struct rdsib_transfer transfer;
	enum { UNSENT, SENT, SETTLED } stage;
	bool stale;			/* its link is gone */
};

/* May sleep. */
void rdsib_op_free(struct rdsib_op *op)
{
	rdsib_pages_release(&op->pages);
	rdsib_status_free(&op->owner->statuses, op->status);
	kvfree(op);
}

/* @msg is on its flow, where it waits for its operation. */
void rdsib_op_submit(struct rdsib_session *session, struct rdsib_msg *msg)
{
	struct rdsib_op *op = msg->tx.op;

	op->msg = msg;
	list_add_tail(&op->route_node, &msg->tx.route->operations);
	atomic_inc(&op->owner->unfinished);
	list_add_tail(&op->node, &session->remote.waiting);
	rdsib_count(&session->tally, tx_operations);
	rdsib_session_kick(session);
}

/* The first reason stands. Steps under way still run their course. */
static void fail(struct rdsib_session *session, struct rdsib_op *op, int result)
{
	if (op->result != RDS_RDMA_SUCCESS)
		return;
	op->result = result;
	op->left = 0;
	if (result == RDS_RDMA_DROPPED)
		rdsib_count(&session->tally, operations_dropped);
	if (!op->begun)
		list_move_tail(&op->node, &session->remote.begun);
	op->begun = true;
	rdsib_session_kick(session);
}

/* The operation's message is being dropped. If all its steps are out, they decide. */
void rdsib_op_give_up(struct rdsib_session *session, struct rdsib_op *op, int result)
{
	op->msg = NULL;
	list_del_init(&op->route_node);
	if (op->left)
		fail(session, op, op->begun ? RDS_RDMA_DROPPED : result);
}

/*
 * A closing socket takes its memory back, so its operations cannot go on as orphans.
 * They go last first, so that none that begins between two batches has a gap before it.
 * Call until this returns true.
 */
bool rdsib_operations_cancel(struct rdsib_session *session, struct rdsib_route *route)
{
	int budget = RDSIB_WALK_BUDGET;
	struct rdsib_op *op, *earlier;

	list_for_each_entry_safe_reverse(op, earlier, &route->operations, route_node) {
		if (--budget < 0)
			return false;
		list_del_init(&op->route_node);
		if (op->left || op->steps)
			rdsib_loss_of_message(session, op->msg, RDSIB_STAT_drop_cancelled);
	}
	return true;
}

static void store_old_value(struct rdsib_extent word, u64 value)
{
	memcpy_to_page(*word.page, word.offset, (const char *)&value, sizeof(value));
}

enum rdsib_failure rdsib_operations_result(struct rdsib_session *session,
					   const struct rdsib_wire_result *result)
{
	bool oldest = true;
	struct step *step;

	list_for_each_entry(step, &session->remote.steps, node) {
		if (step->stage != SENT || step->request.id != result->id) {
			oldest &= step->stage != SENT;
			continue;
		}
		step->stage = SETTLED;
		if (oldest)
			session->remote.answered_at = rdsib_now();
		if (result->refused)
			fail(session, step->op, RDS_RDMA_REMOTE_ERROR);
		if (step->transfer.key) {
			rdsib_transfer_conceal(session->link, &step->transfer);
			return RDSIB_OK;
		}
		if (!result->refused)
			store_old_value(step->transfer.extent, be64_to_cpu(result->value));
		rdsib_session_kick(session);
		return RDSIB_OK;
	}
	return RDSIB_FAIL_BAD_CONTROL;
}

/* What has begun is never run again, since it may have been done. */
void rdsib_operations_link_lost(struct rdsib_session *session)
{
	struct rdsib_op *op = session->remote.current_op;
	struct step *step;

	list_for_each_entry(step, &session->remote.steps, node) {
		if (step->stage != SETTLED)
			fail(session, step->op, RDS_RDMA_DROPPED);
		step->stage = SETTLED;
		step->stale = true;
	}
	if (op && op->left)
		fail(session, op, RDS_RDMA_DROPPED);
}

/* Forget the steps that are over. Returns how many others the present link has. */
static int reap_steps(struct rdsib_remote *remote)
{
	struct step *step, *next;
	int live = 0;

	list_for_each_entry_safe(step, next, &remote->steps, node) {
		if (step->stage == SETTLED && (!step->transfer.key || step->transfer.done)) {
			step->op->steps--;
			list_del(&step->node);
			kfree(step);
		} else {
			live += !step->stale;
		}
	}
	return live;
}

/* The memory of the operation's next step. An atomic writes its result there. */
static struct rdsib_transfer next_transfer(const struct rdsib_op *op)
{
	struct rdsib_extent extent = op->extents[op->next];

	return (struct rdsib_transfer) {
		.extent = rdsib_extent_part(extent, 0, min_t(u32, extent.len, RDSIB_MAX_STEP)),
		.inbound = op->request.kind != RDSIB_OP_WRITE,
	};
}

static bool conflicts_with_steps(const struct rdsib_remote *remote, const struct rdsib_op *op)
{
	struct rdsib_transfer next = next_transfer(op);
	const struct step *step;

	list_for_each_entry(step, &remote->steps, node)
		if (rdsib_transfers_conflict(&next, &step->transfer))
			return true;
	return false;
}

/* The operation that has the next step, if one may begin. */
static struct rdsib_op *next_op(struct rdsib_session *session)
{
	struct rdsib_remote *remote = &session->remote;
	struct rdsib_op *op = remote->current_op;

	if (session->dead || session->moving)
		return NULL;
	if (!session->local &&
	    !(rdsib_session_linked(session) && session->proto.link.ready_received))
		return NULL;
	if (op && op->left)
		return conflicts_with_steps(remote, op) ? NULL : op;
	op = list_first_entry_or_null(&remote->waiting, struct rdsib_op, node);
	if (!op || (!session->local && rdsib_proto_closing(&session->proto)) ||
	    conflicts_with_steps(remote, op))
		return NULL;
	op->begun = true;
	list_move_tail(&op->node, &remote->begun);
	remote->current_op = op;
	session->proto.operations = 1;
	return op;
}

static void cut_step(struct rdsib_remote *remote, struct rdsib_op *op, struct step *step)
{
	struct rdsib_extent *extent = &op->extents[op->next];
	u32 len;

	*step = (struct step) { .op = op, .request = op->request, .transfer = next_transfer(op) };
	len = step->transfer.extent.len;
	*extent = rdsib_extent_part(*extent, len, extent->len - len);
	op->next += !extent->len;
	op->left -= len;
	op->steps++;
	be64_add_cpu(&op->request.offset, len);

	step->request.id = cpu_to_be32(remote->next_id++);
	if (!rdsib_op_is_atomic(op->request.kind)) {
		step->request.rdma.length = cpu_to_be32(len);
		step->request.rdma.rest = cpu_to_be32(op->left);
	}
	if (list_empty(&remote->steps) || list_last_entry(&remote->steps, struct step, node)->stale)
		remote->answered_at = rdsib_now();
	list_add_tail(&step->node, &remote->steps);
}

/* Both ends are here, so the step is one copy. Returns its result. */
static int run_locally(struct rdsib_session *session, struct step *step)
{
	const struct rdsib_addr_pair *addr = &session->key.addr;
	struct rdsib_endpoint user = { addr->local, rdsib_addr_scope(&addr->local, addr->scope) };
	struct rdsib_extent ours = step->transfer.extent, theirs;
	struct rdsib_region *region;

	region = rdsib_region_use(session->ns->net, &user, &step->request, &theirs);
	if (!region)
		return RDS_RDMA_REMOTE_ERROR;
	if (rdsib_op_is_atomic(step->request.kind))
		store_old_value(ours, rdsib_atomic_apply(theirs, &step->request));
	else if (step->transfer.inbound)
		rdsib_extent_copy(ours, theirs);
	else
		rdsib_extent_copy(theirs, ours);
	rdsib_region_done(region);
	return RDS_RDMA_SUCCESS;
}

static int prepare(struct rdsib_session *session, struct step *step)
{
	bool atomic = rdsib_op_is_atomic(step->request.kind);
	u32 feature = atomic ? RDSIB_FEATURE_ATOMICS : RDSIB_FEATURE_REMOTE;

	if (!(session->proto.link.features & feature))
		return RDS_RDMA_OTHER_ERROR;
	if (!atomic && rdsib_transfer_prepare(session->link, &step->transfer))
		return RDS_RDMA_OTHER_ERROR;
	return RDS_RDMA_SUCCESS;
}

/* Drops the lock meanwhile. Only this worker frees steps and operations, or ends the link. */
static void begin_step(struct rdsib_session *session, struct rdsib_op *op)
	__must_hold(&session->lock)
{
	struct step *step = kmalloc(sizeof(*step), GFP_ATOMIC | __GFP_NOWARN);
	int result;

	if (!step) {
		fail(session, op, RDS_RDMA_OTHER_ERROR);
		return;
	}
	cut_step(&session->remote, op, step);
	spin_unlock_bh(&session->lock);
	result = session->local ? run_locally(session, step) : prepare(session, step);
	spin_lock_bh(&session->lock);

	if (session->local || result != RDS_RDMA_SUCCESS)
		step->stage = SETTLED;
	if (result == RDS_RDMA_REMOTE_ERROR)
		rdsib_count(&session->tally, operations_refused);
	if (result != RDS_RDMA_SUCCESS)
		fail(session, op, result);
	else if (session->local && !op->left)
		rdsib_count(&session->tally, rx_operations);
}

static void send_steps(struct rdsib_session *session)
{
	struct rdsib_wire_control *control;
	struct step *step;

	list_for_each_entry(step, &session->remote.steps, node) {
		if (step->stage != UNSENT)
			continue;
		control = rdsib_transmit_slot(session);
		if (!control) {
			rdsib_timer_work_at(session, rdsib_now() + RDSIB_RETRY_MS);
			return;
		}
		if (step->transfer.key) {
			rdsib_transfer_expose(session->link, &step->transfer);
			step->request.rdma.addr = cpu_to_be64(step->transfer.addr);
			step->request.rdma.rkey = cpu_to_be32(step->transfer.rkey);
		}
		control->code = RDSIB_OP_REQUEST;
		control->op = step->request;
		rdsib_transmit_control(session, control, sizeof(control->op));
		step->stage = SENT;
	}
}

/* Its message may now go, or never will. */
static void release_message(struct rdsib_session *session, struct rdsib_op *op)
{
	struct rdsib_outbox *outbox = &session->outbox;
	struct rdsib_msg *msg = op->msg;

	if (!msg)
		return;
	msg->tx.op = NULL;
	list_del(&op->route_node);
	if (op->result != RDS_RDMA_SUCCESS)
		rdsib_loss_of_message(session, msg, RDSIB_STAT_drop_operation_failed);
	else if (op->silent)
		rdsib_loss_of_message(session, msg, RDSIB_STAT_drop_silent);
	else
		rdsib_flow_settle(outbox, rdsib_flow_find(outbox, msg->sendport, msg->recvport));
}

/* The pages go back before the status, and the status before the message. Drops the lock. */
static void finish(struct rdsib_session *session, struct rdsib_op *op)
	__must_hold(&session->lock)
{
	struct rdsib_operations *owner = op->owner;

	list_del(&op->node);
	if (session->remote.current_op == op)
		session->remote.current_op = NULL;
	spin_unlock_bh(&session->lock);

	rdsib_pages_release(&op->pages);
	if (op->status && (op->notify || op->result != RDS_RDMA_SUCCESS)) {
		op->status->value = op->result;
		rdsib_status_post(&owner->statuses, op->status);
	} else {
		rdsib_status_free(&owner->statuses, op->status);
	}

	spin_lock_bh(&session->lock);
	release_message(session, op);
	rdsib_transmit(session);
	if (atomic_dec_and_test(&owner->unfinished))
		wake_up_var(&owner->unfinished);
	spin_unlock_bh(&session->lock);
	kvfree(op);
	cond_resched();
	spin_lock_bh(&session->lock);
}

/* Do one thing, if there is one. Operations finish in the order in which they began. */
static bool advance(struct rdsib_session *session)
{
	struct rdsib_remote *remote = &session->remote;
	struct rdsib_op *op = list_first_entry_or_null(&remote->begun, struct rdsib_op, node);
	int live_steps = reap_steps(remote);

	if (op && !op->left && !op->steps) {
		finish(session, op);
		return true;
	}
	op = live_steps < RDSIB_MAX_OPS ? next_op(session) : NULL;
	if (!op)
		return false;
	begin_step(session, op);
	send_steps(session);
	return true;
}

/* For the worker, without the lock. */
void rdsib_operations_run(struct rdsib_session *session)
{
	struct rdsib_remote *remote = &session->remote;
	int budget = RDSIB_STEP_BUDGET;

	spin_lock_bh(&session->lock);
	if (!list_empty(&remote->waiting) || !list_empty(&remote->begun)) {
		send_steps(session);
		while (advance(session) && rdsib_session_spend(session, &budget))
			;
		session->proto.operations = !list_empty(&remote->begun);
		if (reap_steps(remote))
			rdsib_timer_expect_progress(session, remote->answered_at);
		/* A close may have waited for these. */
		rdsib_transmit(session);
	}
	spin_unlock_bh(&session->lock);
}
