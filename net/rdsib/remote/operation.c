// SPDX-License-Identifier: GPL-2.0
/* Our sockets' operations are cut into steps, and each step is one request to the far end. */

#include <linux/highmem.h>
#include <linux/wait_bit.h>

#include "remote/remote.h"

/* An atomic's step uses nothing of the transfer but its extent. */
struct step {
	struct list_head node;
	struct rdsib_op *op;
	struct rdsib_wire_op request;
	struct rdsib_transfer transfer;
	enum { UNSENT, SENT, ANSWERED } stage;
	bool stale;			/* its link is gone */
};

void rdsib_op_free(struct rdsib_op *op)
{
	rdsib_pages_release(&op->pages);
	rdsib_status_free(&op->owner->statuses, op->status);
	kvfree(op);
}

/* @msg is on its flow, where it waits for its operation. */
void rdsib_op_submit(struct rdsib_peer *peer, struct rdsib_msg *msg)
{
	struct rdsib_op *op = msg->tx.op;

	lockdep_assert_held(&peer->lock);
	op->msg = msg;
	list_add_tail(&op->assoc_node, &msg->tx.assoc->operations);
	atomic_inc(&op->owner->unfinished);
	list_add_tail(&op->node, &peer->remote->requester.waiting);
	rdsib_count(&peer->tally, tx_operations);
	rdsib_peer_kick(peer);
}

/* Only the first failure is kept. Steps that are under way still run to their end. */
static void op_fail(struct rdsib_peer *peer, struct rdsib_op *op, int result)
{
	lockdep_assert_held(&peer->lock);
	if (op->result != RDS_RDMA_SUCCESS)
		return;
	op->result = result;
	op->left = 0;
	if (result == RDS_RDMA_DROPPED)
		rdsib_count(&peer->tally, operations_dropped);
	if (!op->begun)
		list_move_tail(&op->node, &peer->remote->requester.begun);
	op->begun = true;
	rdsib_peer_kick(peer);
}

/* The operation's message is being discarded. If all its steps are out, they decide its result. */
void rdsib_op_dropped(struct rdsib_peer *peer, struct rdsib_op *op, bool cancelled)
{
	op->msg = NULL;
	list_del_init(&op->assoc_node);
	if (op->left)
		op_fail(peer, op, cancelled && !op->begun ? RDS_RDMA_CANCELED : RDS_RDMA_DROPPED);
}

/*
 * A closing socket takes its memory back, so its operations cannot go on as orphans.
 * They go last first, so that none that begins between two batches has a gap before it.
 * Call until this returns true.
 */
bool rdsib_operations_cancel(struct rdsib_peer *peer, struct rdsib_assoc *assoc)
{
	int budget = RDSIB_WALK_BUDGET;
	struct rdsib_op *op, *earlier;

	lockdep_assert_held(&peer->lock);
	list_for_each_entry_safe_reverse(op, earlier, &assoc->operations, assoc_node) {
		if (--budget < 0)
			return false;
		list_del_init(&op->assoc_node);
		if (op->left || op->steps)
			rdsib_discard_message(peer, op->msg, RDSIB_STAT_drop_cancelled);
	}
	return true;
}

static void atomic_store_old_value(struct rdsib_extent word, u64 value)
{
	memcpy_to_page(*word.page, word.offset, (const char *)&value, sizeof(value));
}

enum rdsib_failure rdsib_operations_result(struct rdsib_peer *peer,
					   const struct rdsib_wire_result *result)
{
	bool oldest = true;
	struct step *step;

	lockdep_assert_held(&peer->lock);
	list_for_each_entry(step, &peer->remote->requester.steps, node) {
		if (step->stage != SENT || step->request.id != result->id) {
			oldest &= step->stage != SENT;
			continue;
		}
		step->stage = ANSWERED;
		if (oldest)
			peer->remote->requester.progress_at = rdsib_now();
		if (result->refused)
			op_fail(peer, step->op, RDS_RDMA_REMOTE_ERROR);
		if (step->transfer.key) {
			rdsib_transfer_conceal(peer->channel->link, &step->transfer);
			return RDSIB_OK;
		}
		if (!result->refused)
			atomic_store_old_value(step->transfer.extent, be64_to_cpu(result->value));
		rdsib_peer_kick(peer);
		return RDSIB_OK;
	}
	return RDSIB_FAIL_BAD_CONTROL;
}

/* What has begun is never run again, since it may have been done. */
void rdsib_remote_link_lost(struct rdsib_peer *peer)
{
	struct rdsib_op *op = peer->remote->requester.current_op;
	struct step *step;

	list_for_each_entry(step, &peer->remote->requester.steps, node) {
		if (step->stage != ANSWERED)
			op_fail(peer, step->op, RDS_RDMA_DROPPED);
		step->stage = ANSWERED;
		step->stale = true;
	}
	if (op && op->left)
		op_fail(peer, op, RDS_RDMA_DROPPED);
	rdsib_serve_link_lost(peer);
}

/* Forget the steps that are over. Returns how many others the present link has. */
static int reap_steps(struct rdsib_requester *requester)
{
	struct step *step, *next;
	int live = 0;

	list_for_each_entry_safe(step, next, &requester->steps, node) {
		if (step->stage == ANSWERED && (!step->transfer.key || step->transfer.done)) {
			step->op->steps--;
			list_del(&step->node);
			kfree(step);
		} else {
			live += !step->stale;
		}
	}
	return live;
}

/* Returns the memory of the operation's next step. An atomic writes its result there. */
static struct rdsib_transfer next_transfer(const struct rdsib_op *op)
{
	struct rdsib_extent extent = op->extents[op->next];

	return (struct rdsib_transfer) {
		.extent = rdsib_extent_part(extent, 0, min_t(u32, extent.len, RDSIB_MAX_STEP)),
		.inbound = op->request.kind != RDSIB_OP_WRITE,
	};
}

static bool conflicts_with_steps(const struct rdsib_requester *requester, const struct rdsib_op *op)
{
	struct rdsib_transfer next = next_transfer(op);
	const struct step *step;

	list_for_each_entry(step, &requester->steps, node)
		if (rdsib_transfers_conflict(&next, &step->transfer))
			return true;
	return false;
}

/* Returns the operation that has the next step, if one may begin. */
static struct rdsib_op *next_op(struct rdsib_peer *peer)
{
	struct rdsib_requester *requester = &peer->remote->requester;
	enum rdsib_session_state state = rdsib_peer_state(peer);
	struct rdsib_op *op = requester->current_op;

	if (peer->dead || peer->moving || state == RDSIB_SESSION_STATE_SYNCING ||
	    (state != RDSIB_SESSION_STATE_LOCAL && !rdsib_channel_linked(peer->channel)))
		return NULL;
	if (op && op->left)
		return conflicts_with_steps(requester, op) ? NULL : op;
	op = list_first_entry_or_null(&requester->waiting, struct rdsib_op, node);
	if (!op || state == RDSIB_SESSION_STATE_CLOSING || conflicts_with_steps(requester, op))
		return NULL;
	op->begun = true;
	list_move_tail(&op->node, &requester->begun);
	requester->current_op = op;
	rdsib_proto_hold_off_close(&peer->channel->proto, true);
	return op;
}

static void cut_step(struct rdsib_requester *requester, struct rdsib_op *op, struct step *step)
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

	step->request.id = cpu_to_be32(requester->next_id++);
	if (!rdsib_op_is_atomic(op->request.kind)) {
		step->request.rdma.length = cpu_to_be32(len);
		step->request.rdma.rest = cpu_to_be32(op->left);
	}
	if (list_empty(&requester->steps) ||
	    list_last_entry(&requester->steps, struct step, node)->stale)
		requester->progress_at = rdsib_now();
	list_add_tail(&step->node, &requester->steps);
}

/* Both ends are here, so the step is one copy. Returns its result. */
static int step_run_locally(struct rdsib_peer *peer, struct step *step)
{
	struct rdsib_endpoint user = rdsib_peer_endpoint(peer, &peer->key.addr.local, 0);
	struct rdsib_extent ours = step->transfer.extent, theirs;
	struct rdsib_region *region;

	region = rdsib_region_use(peer->ns->net, &user, &step->request, &theirs);
	if (!region)
		return RDS_RDMA_REMOTE_ERROR;
	if (rdsib_op_is_atomic(step->request.kind))
		atomic_store_old_value(ours, rdsib_atomic_apply(theirs, &step->request));
	else if (step->transfer.inbound)
		rdsib_extent_copy(ours, theirs);
	else
		rdsib_extent_copy(theirs, ours);
	rdsib_region_done(region);
	return RDS_RDMA_SUCCESS;
}

static int step_prepare(struct rdsib_peer *peer, struct step *step)
{
	bool atomic = rdsib_op_is_atomic(step->request.kind);
	u32 feature = atomic ? RDSIB_FEATURE_ATOMICS : RDSIB_FEATURE_REMOTE;

	if (!(peer->channel->proto.link.features & feature))
		return RDS_RDMA_OTHER_ERROR;
	if (!atomic && rdsib_transfer_prepare(peer->channel->link, &step->transfer))
		return RDS_RDMA_OTHER_ERROR;
	return RDS_RDMA_SUCCESS;
}

/* The lock can be dropped here, since only this worker frees steps and operations or ends links. */
static void begin_step(struct rdsib_peer *peer, struct rdsib_op *op)
	__must_hold(&peer->lock)
{
	struct step *step = kmalloc(sizeof(*step), GFP_ATOMIC | __GFP_NOWARN);
	bool local = peer->ops->local;
	int result;

	if (!step) {
		op_fail(peer, op, RDS_RDMA_OTHER_ERROR);
		return;
	}
	cut_step(&peer->remote->requester, op, step);
	spin_unlock_bh(&peer->lock);
	result = local ? step_run_locally(peer, step) : step_prepare(peer, step);
	spin_lock_bh(&peer->lock);

	if (local || result != RDS_RDMA_SUCCESS)
		step->stage = ANSWERED;
	if (result == RDS_RDMA_REMOTE_ERROR)
		rdsib_count(&peer->tally, operations_refused);
	if (result != RDS_RDMA_SUCCESS)
		op_fail(peer, op, result);
	else if (local && !op->left)
		rdsib_count(&peer->tally, rx_operations);
}

static void send_steps(struct rdsib_peer *peer)
{
	struct rdsib_wire_control *control;
	struct step *step;

	list_for_each_entry(step, &peer->remote->requester.steps, node) {
		if (step->stage != UNSENT)
			continue;
		control = rdsib_transmit_slot(peer->channel);
		if (!control)
			return;
		if (step->transfer.key) {
			rdsib_transfer_expose(peer->channel->link, &step->transfer);
			step->request.rdma.addr = cpu_to_be64(step->transfer.addr);
			step->request.rdma.rkey = cpu_to_be32(step->transfer.rkey);
		}
		control->code = RDSIB_OP_REQUEST;
		control->op = step->request;
		rdsib_transmit_control(peer->channel, control, sizeof(control->op));
		step->stage = SENT;
	}
}

/* The operation is over, so its message is sent or discarded. */
static void op_release_message(struct rdsib_peer *peer, struct rdsib_op *op)
{
	struct rdsib_msg *msg = op->msg;

	if (!msg)
		return;
	msg->tx.op = NULL;
	list_del(&op->assoc_node);
	if (op->result != RDS_RDMA_SUCCESS)
		rdsib_discard_message(peer, msg, RDSIB_STAT_drop_operation_failed);
	else if (op->silent)
		rdsib_discard_message(peer, msg, RDSIB_STAT_drop_silent);
	else
		rdsib_flow_reschedule(peer, rdsib_flow_find(peer, msg->sendport, msg->recvport));
}

/* The pages go back before the status, and the status before the message. */
static void op_finish(struct rdsib_peer *peer, struct rdsib_op *op)
	__must_hold(&peer->lock)
{
	struct rdsib_operations *owner = op->owner;

	list_del(&op->node);
	if (peer->remote->requester.current_op == op)
		peer->remote->requester.current_op = NULL;
	spin_unlock_bh(&peer->lock);

	rdsib_pages_release(&op->pages);
	if (op->status && (op->notify || op->result != RDS_RDMA_SUCCESS)) {
		op->status->value = op->result;
		rdsib_status_post(&owner->statuses, op->status);
	} else {
		rdsib_status_free(&owner->statuses, op->status);
	}

	spin_lock_bh(&peer->lock);
	op_release_message(peer, op);
	peer->ops->transmit(peer);
	if (atomic_dec_and_test(&owner->unfinished))
		wake_up_var(&owner->unfinished);
	spin_unlock_bh(&peer->lock);
	kvfree(op);
	cond_resched();
	spin_lock_bh(&peer->lock);
}

/* Do one thing, if there is one. Operations finish in the order in which they began. */
static bool operations_advance(struct rdsib_peer *peer)
{
	struct rdsib_requester *requester = &peer->remote->requester;
	struct rdsib_op *op = list_first_entry_or_null(&requester->begun, struct rdsib_op, node);
	int live_steps = reap_steps(requester);

	if (op && !op->left && !op->steps) {
		op_finish(peer, op);
		return true;
	}
	op = live_steps < RDSIB_MAX_OPS ? next_op(peer) : NULL;
	if (!op)
		return false;
	begin_step(peer, op);
	send_steps(peer);
	return true;
}

void rdsib_operations_run(struct rdsib_peer *peer)
{
	struct rdsib_requester *requester = &peer->remote->requester;
	int budget = RDSIB_STEP_BUDGET;

	spin_lock_bh(&peer->lock);
	if (!list_empty(&requester->waiting) || !list_empty(&requester->begun)) {
		send_steps(peer);
		while (operations_advance(peer) && rdsib_peer_spend(peer, &budget))
			;
		rdsib_proto_hold_off_close(&peer->channel->proto, !list_empty(&requester->begun));
		if (reap_steps(requester))
			rdsib_channel_expect_progress(peer->channel, requester->progress_at);
		/* A close may have waited for these. */
		peer->ops->transmit(peer);
	}
	spin_unlock_bh(&peer->lock);
}
