// SPDX-License-Identifier: GPL-2.0
/*
 * Our operations are cut into steps, and each step is one request to the far end. Framed steps
 * and the others take different lanes, so one kind is all answered before the other begins.
 */

#include "remote/private.h"

/* A framed step, an atomic and a local step use nothing of the transfer but its memory. */
struct step {
	struct list_head node;
	struct rdsib_op *op;		/* NULL once it has been given up; its answer still comes */
	struct rdsib_wire_op request;
	struct rdsib_transfer transfer;
	enum { UNSENT, SENT, ANSWERED, OVER } stage;	/* OVER once the adapter has all it needs */
	bool framed;
	bool stale;			/* its link is gone */
	u32 awaited;			/* the bytes that a framed read has yet to bring */
};

/* Returns the memory of a next step of up to @most bytes. An atomic writes its result there. */
static struct rdsib_transfer next_transfer(const struct rdsib_op *op, u32 most)
{
	struct rdsib_extent extent = op->extents[op->next];

	return (struct rdsib_transfer) {
		.extent = rdsib_extent_part(extent, 0, min(extent.len, most)),
		.inbound = op->request.kind != RDSIB_OP_WRITE,
	};
}

/* A framed write has copied its bytes already, and framed results are stored in order. */
static bool steps_conflict(const struct rdsib_steps *steps, const struct rdsib_transfer *next)
{
	const struct step *step;

	if (!steps->others && next->inbound)
		return false;
	list_for_each_entry(step, &steps->list, node)
		if (step->op && (!step->framed || !next->inbound) && step->transfer.extent.len &&
		    rdsib_transfers_conflict(next, &step->transfer))
			return true;
	return false;
}

/* Returns NULL for lack of memory. */
static struct step *step_cut(struct rdsib_peer *peer, struct rdsib_op *op,
			     struct rdsib_transfer transfer)
{
	struct step *step = kmalloc(sizeof(*step), GFP_ATOMIC | __GFP_NOWARN);
	struct rdsib_steps *steps = &peer->remote->steps;

	if (!step) {
		rdsib_timer_retry(peer);
		return NULL;
	}
	*step = (struct step) { .op = op, .transfer = transfer };
	rdsib_op_cut(peer, op, transfer.extent.len, steps->next_id++, &step->request);
	step->framed = op->framed;
	list_add_tail(&step->node, &steps->list);
	if (step->framed) {
		step->stage = SENT;
		step->awaited = op->request.kind == RDSIB_OP_READ ? transfer.extent.len : 0;
		steps->framed++;
		steps->framed_read_bytes += step->awaited;
		return step;
	}
	steps->others++;
	steps->live++;
	if (!steps->unanswered++)
		steps->progress_at = rdsib_now();
	return step;
}

static void step_let_go(struct rdsib_peer *peer, struct step *step)
{
	if (step->op)
		rdsib_op_end_step(peer, step->op);
	step->op = NULL;
}

static void step_free(struct rdsib_peer *peer, struct step *step)
{
	struct rdsib_steps *steps = &peer->remote->steps;

	if (step->framed) {
		steps->framed--;
		if (step->request.kind == RDSIB_OP_READ)
			steps->framed_read_bytes -= be32_to_cpu(step->request.rdma.length);
	} else {
		steps->others--;
		steps->live -= !step->stale;
	}
	step_let_go(peer, step);
	list_del(&step->node);
	kfree(step);
}

/* The step is not framed, and needs no answer any more. */
static void step_answered(struct rdsib_peer *peer, struct step *step, int result)
{
	peer->remote->steps.unanswered--;
	step->stage = step->transfer.busy ? ANSWERED : OVER;
	if (result != RDS_RDMA_SUCCESS)
		rdsib_op_fail(peer, step->op, result);
}

static void store_old_value(struct rdsib_extent word, u64 value)
{
	rdsib_extent_write(word, &value);
}

static struct step *step_find(struct rdsib_steps *steps, __be32 id, bool *oldest)
{
	struct step *step;

	*oldest = true;
	list_for_each_entry(step, &steps->list, node) {
		if (step->stage == SENT && step->request.id == id)
			return step;
		*oldest &= step->stage != SENT;
	}
	return NULL;
}

static void step_take_result(struct rdsib_peer *peer, struct step *step,
			     const struct rdsib_wire_result *result, bool oldest)
{
	if (oldest)
		peer->remote->steps.progress_at = rdsib_now();
	if (!result->refused && rdsib_op_is_atomic(step->request.kind))
		store_old_value(step->transfer.extent, be64_to_cpu(result->value));
	step_answered(peer, step, result->refused ? RDS_RDMA_REMOTE_ERROR : RDS_RDMA_SUCCESS);
}

/* This result has come on the control lane. */
enum rdsib_failure rdsib_steps_result(struct rdsib_peer *peer,
				      const struct rdsib_wire_result *result)
{
	bool oldest;
	struct step *step = step_find(&peer->remote->steps, result->id, &oldest);

	lockdep_assert_held(&peer->lock);
	if (!step || step->framed)
		return RDSIB_FAIL_BAD_CONTROL;
	step_take_result(peer, step, result, oldest);
	return RDSIB_OK;
}

static void step_store(struct step *step, const struct rdsib_wire_result *result, const u8 *data,
		       u32 len)
{
	if (rdsib_op_is_atomic(step->request.kind))
		store_old_value(step->transfer.extent, be64_to_cpu(result->value));
	else if (len)
		rdsib_extent_write(rdsib_extent_take(&step->transfer.extent, len), data);
}

/* This one has come in a frame. A replayed frame can answer a step that ended with its link. */
enum rdsib_failure rdsib_steps_framed_result(struct rdsib_peer *peer,
					     const struct rdsib_wire_result *result,
					     const u8 *data, u32 len)
{
	bool oldest;
	struct step *step = step_find(&peer->remote->steps, result->id, &oldest);

	lockdep_assert_held(&peer->lock);
	if (len > (step && !result->refused ? step->awaited : 0) ||
	    (step && step->framed && !oldest))
		return RDSIB_FAIL_BAD_SEQUENCE;
	if (step && !step->framed)
		step_take_result(peer, step, result, oldest);
	if (!step || !step->framed)
		return RDSIB_OK;

	step->awaited -= len;
	if (step->op && result->refused)
		rdsib_op_fail(peer, step->op, RDS_RDMA_REMOTE_ERROR);
	else if (step->op)
		step_store(step, result, data, len);
	if (step->awaited && !result->refused)
		return RDSIB_OK;
	step_free(peer, step);
	rdsib_operations_finish(peer);
	return RDSIB_OK;
}

/* Forget the steps that are over. A framed step holds no page, so it lets a failed operation go. */
void rdsib_steps_reap(struct rdsib_peer *peer)
{
	struct step *step, *next;

	lockdep_assert_held(&peer->lock);
	list_for_each_entry_safe(step, next, &peer->remote->steps.list, node) {
		if (step->framed && step->op && step->op->result != RDS_RDMA_SUCCESS)
			step_let_go(peer, step);
		else if (step->stage == OVER && !step->transfer.busy)
			step_free(peer, step);
	}
}

/* Give up the operations whose messages have left @assoc for @port, as no discard finds them. */
void rdsib_steps_cancel(struct rdsib_peer *peer, const struct rdsib_assoc *assoc, int port)
{
	struct step *step;

	lockdep_assert_held(&peer->lock);
	list_for_each_entry(step, &peer->remote->steps.list, node)
		if (step->op && step->op->left_from == assoc &&
		    (port == RDSIB_ALL_PORTS || port == step->op->left_for))
			rdsib_op_fail(peer, step->op, RDS_RDMA_DROPPED);
}

static void fail_current_op(struct rdsib_peer *peer, bool framed)
{
	struct rdsib_op *op = peer->remote->requester.current_op;

	if (op && op->left && op->framed == framed)
		rdsib_op_fail(peer, op, RDS_RDMA_DROPPED);
}

/* What has begun to move by RDMA is never run again, since it may have been done. */
void rdsib_steps_link_lost(struct rdsib_peer *peer)
{
	struct step *step;

	list_for_each_entry(step, &peer->remote->steps.list, node) {
		if (step->framed)
			continue;
		if (step->stage < ANSWERED)
			step_answered(peer, step, RDS_RDMA_DROPPED);
		step->stage = OVER;
		step->stale = true;
	}
	peer->remote->steps.live = 0;
	fail_current_op(peer, false);
}

/* The far end has forgotten our framed steps, or we forget it. */
void rdsib_steps_stream_lost(struct rdsib_peer *peer)
{
	struct step *step, *next;

	list_for_each_entry_safe(step, next, &peer->remote->steps.list, node) {
		if (!step->framed)
			continue;
		if (step->op)
			rdsib_op_fail(peer, step->op, RDS_RDMA_DROPPED);
		step_free(peer, step);
	}
	fail_current_op(peer, true);
}

/* Returns the operation whose next step may be framed now, and that step at its longest. */
static struct rdsib_op *next_framed(struct rdsib_peer *peer, struct rdsib_transfer *transfer)
{
	const struct rdsib_steps *steps = &peer->remote->steps;
	struct rdsib_op *op = rdsib_op_next(peer);

	if (!op || !rdsib_op_framed(peer, op) || steps->unanswered ||
	    steps->framed == RDSIB_MAX_STEPS)
		return NULL;
	*transfer = next_transfer(op, RDSIB_MAX_FRAMED_READ);
	if (op->request.kind == RDSIB_OP_READ &&
	    steps->framed_read_bytes + transfer->extent.len > RDSIB_MAX_FRAMED_READS)
		return NULL;
	return steps_conflict(steps, transfer) ? NULL : op;
}

u64 rdsib_steps_pending(struct rdsib_peer *peer)
{
	struct rdsib_transfer transfer;

	if (!next_framed(peer, &transfer))
		return 0;
	return sizeof(struct rdsib_wire_op) + peer->remote->requester.write_bytes;
}

/* Returns whether a step went into the frame. */
bool rdsib_steps_fill(struct rdsib_peer *peer, struct rdsib_frame *frame)
{
	int room = rdsib_frame_step_room(frame);
	struct rdsib_transfer transfer;
	struct rdsib_op *op = room < 0 ? NULL : next_framed(peer, &transfer);
	struct rdsib_extent data = {};
	struct step *step;

	if (!op)
		return false;
	if (!transfer.inbound) {
		if (room < min_t(u32, transfer.extent.len, RDSIB_MIN_PIECE))
			return false;
		transfer.extent.len = min_t(u32, transfer.extent.len, room);
		data = transfer.extent;
	}
	step = step_cut(peer, op, transfer);
	if (step)
		rdsib_frame_put_step(peer->channel, frame, &step->request, data);
	return step;
}

/* Returns the same for a step that is not framed. */
static struct rdsib_op *next_unframed(struct rdsib_peer *peer, struct rdsib_transfer *transfer)
{
	u32 most = rdsib_proto_frames_ops(&peer->channel->proto) ? RDSIB_MAX_KEYS : RDSIB_MAX_OPS;
	const struct rdsib_steps *steps = &peer->remote->steps;
	struct rdsib_op *op = steps->framed || steps->live >= most ? NULL : rdsib_op_next(peer);

	if (!op || rdsib_op_framed(peer, op))
		return NULL;
	*transfer = next_transfer(op, RDSIB_MAX_STEP);
	return steps_conflict(steps, transfer) ? NULL : op;
}

/* Returns whether a step has begun. */
static bool step_begin(struct rdsib_peer *peer)
{
	struct rdsib_link *link = peer->channel->link;
	struct rdsib_transfer transfer;
	struct rdsib_op *op = next_unframed(peer, &transfer);
	struct step *step;
	bool atomic;
	int err;

	if (!op)
		return false;
	atomic = rdsib_op_is_atomic(op->request.kind);
	if (!(peer->channel->proto.link.features &
	      (atomic ? RDSIB_FEATURE_ATOMICS : RDSIB_FEATURE_REMOTE)))
		err = -EOPNOTSUPP;
	else
		err = atomic ? 0 : rdsib_transfer_reserve(link);
	if (!err && !atomic)
		transfer.extent.len = min(transfer.extent.len, rdsib_link_info(link)->max_step);
	step = err == -EAGAIN ? NULL : step_cut(peer, op, transfer);
	if (step && (err || (!atomic && rdsib_transfer_expose(link, &step->transfer))))
		step_answered(peer, step, RDS_RDMA_OTHER_ERROR);
	return step;
}

static void step_send(struct rdsib_peer *peer, struct step *step,
		      struct rdsib_wire_control *control)
{
	if (step->transfer.busy) {
		step->request.rdma.addr = cpu_to_be64(step->transfer.addr);
		step->request.rdma.rkey = cpu_to_be32(step->transfer.rkey);
	}
	control->code = RDSIB_OP_REQUEST;
	control->op = step->request;
	rdsib_transmit_control(peer->channel, control, sizeof(control->op));
	step->stage = SENT;
}

static void steps_send(struct rdsib_peer *peer)
{
	struct rdsib_steps *steps = &peer->remote->steps;
	struct rdsib_wire_control *control;
	struct step *step, *oldest = NULL;

	list_for_each_entry(step, &steps->list, node) {
		if (step->stage < ANSWERED && !oldest)
			oldest = step;
		if (step->stage != UNSENT)
			continue;
		control = rdsib_transmit_slot(peer->channel);
		if (!control)
			break;
		step_send(peer, step, control);
	}
	if (oldest)
		rdsib_channel_expect_progress(peer->channel, steps->progress_at,
					      oldest->transfer.extent.len);
}

/* Keys are invalidated and registered in one run, ahead of the requests that name them. */
void rdsib_steps_advance(struct rdsib_peer *peer)
{
	struct rdsib_steps *steps = &peer->remote->steps;
	struct step *step;

	lockdep_assert_held(&peer->lock);
	if (!rdsib_channel_linked(peer->channel))
		return;
	if (steps->live > steps->unanswered)
		list_for_each_entry(step, &steps->list, node)
			if (step->stage == ANSWERED &&
			    rdsib_transfer_conceal(peer->channel->link, &step->transfer))
				step->stage = OVER;
	while (step_begin(peer))
		;
	if (steps->unanswered)
		steps_send(peer);
}

/* Both ends are here, so the step is one copy. Returns its result. */
static int step_copy(struct rdsib_peer *peer, struct step *step)
{
	struct rdsib_endpoint user = rdsib_peer_endpoint(peer, &peer->key.addr.local, 0);
	struct rdsib_extent ours = step->transfer.extent, theirs;
	struct rdsib_region *region;

	region = rdsib_region_use(peer->ns->net, &user, &step->request, &theirs);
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

/*
 * Returns whether a step of a local session has run. The lock is dropped meanwhile. That is safe
 * in the worker, since nobody else changes the channel, and the step keeps its operation.
 */
bool rdsib_steps_run_locally(struct rdsib_peer *peer)
	__must_hold(&peer->lock)
{
	struct rdsib_transfer transfer;
	struct rdsib_op *op = peer->ops->local ? next_unframed(peer, &transfer) : NULL;
	struct step *step = op ? step_cut(peer, op, transfer) : NULL;
	int result;

	if (!step)
		return false;
	spin_unlock_bh(&peer->lock);
	result = step_copy(peer, step);
	cond_resched();
	spin_lock_bh(&peer->lock);

	step_answered(peer, step, result);
	if (result != RDS_RDMA_SUCCESS)
		rdsib_count(&peer->tally, operations_refused);
	else if (rdsib_op_is_atomic(step->request.kind) || !step->request.rdma.rest)
		rdsib_count(&peer->tally, rx_operations);
	return true;
}
