// SPDX-License-Identifier: GPL-2.0
/* A cookie from Linux's RDS is a key and an address, so our sockets' operations are plain RDMA. */

#include "legacy/private.h"

#define MAX_STEPS	32
/* No request is longer, so that messages can pass between them. */
#define MAX_CHUNK	SZ_64K

struct step {
	struct list_head node;
	struct rdsib_op *op;
	struct rdsib_transfer transfer;
	bool stale;			/* its link is gone */
};

static bool step_has_more(const struct step *step)
{
	return !step->stale && step->op->result == RDS_RDMA_SUCCESS &&
	       step->transfer.queued < step->transfer.extent.len;
}

/* Forget the steps that are over, and finish their operations. */
void rdsib_legacy_steps_reap(struct rdsib_legacy *legacy)
{
	struct step *step, *next;

	if (likely(!legacy->peer->channel->operating))
		return;
	list_for_each_entry_safe(step, next, &legacy->steps.list, node) {
		if (step->transfer.busy || step_has_more(step))
			break;
		rdsib_op_end_step(legacy->peer, step->op);
		list_del(&step->node);
		legacy->steps.count--;
		kfree(step);
	}
	rdsib_operations_finish(legacy->peer);
}

/* An adapter lets a write pass a read, so each kind waits until the other is over. */
static bool step_must_wait(const struct rdsib_legacy *legacy, const struct rdsib_transfer *next)
{
	const struct step *step;

	list_for_each_entry(step, &legacy->steps.list, node)
		if (step->transfer.inbound != next->inbound ||
		    rdsib_transfers_conflict(&step->transfer, next))
			return true;
	return legacy->steps.count == MAX_STEPS;
}

/* The message behind the operation names its key, so that a region for one use is freed. */
static struct step *step_cut(struct rdsib_legacy *legacy, struct rdsib_op *op,
			     const struct rdsib_transfer *transfer)
{
	struct step *step = kmalloc(sizeof(*step), GFP_ATOMIC | __GFP_NOWARN);
	struct rdsib_wire_op request;
	u64 cookie;

	if (!step) {
		rdsib_timer_retry(legacy->peer);
		return NULL;
	}
	*step = (struct step) { .op = op, .transfer = *transfer };
	rdsib_op_cut(legacy->peer, op, transfer->extent.len, 0, &request);
	cookie = be64_to_cpu(request.cookie);
	step->transfer.rkey = cookie;
	step->transfer.addr = (cookie >> 32) + be64_to_cpu(request.offset);
	if (op->msg) {
		op->msg->cookie = step->transfer.rkey;
		op->msg->names_key = true;
	}
	list_add_tail(&step->node, &legacy->steps.list);
	legacy->steps.count++;
	return step;
}

/* Returns the step that has RDMA to queue, or NULL. Linux's RDS opens no key to atomics. */
static struct step *step_next(struct rdsib_legacy *legacy)
{
	struct list_head *list = &legacy->steps.list;
	struct rdsib_transfer transfer = {};
	struct rdsib_op *op;

	if (!list_empty(list) && step_has_more(list_last_entry(list, struct step, node)))
		return list_last_entry(list, struct step, node);
	op = rdsib_op_next(legacy->peer);
	if (!op)
		return NULL;
	if (rdsib_op_is_atomic(op->request.kind)) {
		rdsib_op_fail(legacy->peer, op, RDS_RDMA_OTHER_ERROR);
		return NULL;
	}
	transfer.extent = op->extents[op->next];
	transfer.inbound = op->request.kind == RDSIB_OP_READ;
	return step_must_wait(legacy, &transfer) ? NULL : step_cut(legacy, op, &transfer);
}

/* Returns whether a request has been queued. */
bool rdsib_legacy_steps_move(struct rdsib_legacy *legacy)
{
	struct step *step;

	if (likely(!legacy->peer->channel->operating) || !rdsib_legacy_reserve(legacy))
		return false;
	step = step_next(legacy);
	return step && rdsib_transfer_queue(rdsib_legacy_link(legacy), &step->transfer, MAX_CHUNK);
}

/* A bad key breaks the link. What had begun is never run again, since it may have been done. */
void rdsib_legacy_steps_link_lost(struct rdsib_legacy *legacy)
{
	bool refused = rdsib_link_info(rdsib_legacy_link(legacy))->access_refused;
	struct rdsib_op *cut = legacy->peer->remote->requester.current_op;
	struct step *step;

	list_for_each_entry(step, &legacy->steps.list, node) {
		if (step->stale || (!step->transfer.busy && !step_has_more(step)))
			continue;
		rdsib_op_fail(legacy->peer, step->op,
			      refused ? RDS_RDMA_REMOTE_ERROR : RDS_RDMA_DROPPED);
		refused = false;
		step->stale = true;
	}
	if (cut && cut->left)
		rdsib_op_fail(legacy->peer, cut, RDS_RDMA_DROPPED);
}
