// SPDX-License-Identifier: GPL-2.0

#include "object/region.h"
#include "rdma/transfer.h"
#include "session/serve.h"
#include "session/timer.h"
#include "session/transmit.h"

/* Only the worker changes or frees one that is on the list. */
struct job {
	struct list_head node;
	struct rdsib_wire_op op;
	struct rdsib_wire_result result;
	struct rdsib_region *region;
	struct rdsib_transfer transfer;
	enum { NEW, MOVING, DONE } stage;
	bool stale;			/* its link is gone, so it gets no answer */
};

enum rdsib_failure rdsib_serve_request(struct rdsib_session *session,
				       const struct rdsib_wire_op *op)
{
	struct rdsib_remote *remote = &session->remote;
	int unanswered = 0;
	struct job *job;

	list_for_each_entry(job, &remote->jobs, node)
		unanswered += !job->stale;
	if (unanswered == RDSIB_MAX_OPS)
		return RDSIB_FAIL_BAD_CONTROL;
	job = kzalloc(sizeof(*job), GFP_ATOMIC | __GFP_NOWARN);
	if (!job)
		return RDSIB_FAIL_NO_MEMORY;
	job->op = *op;
	job->result.id = op->id;
	list_add_tail(&job->node, &remote->jobs);

	if (!unanswered)
		remote->served_at = rdsib_now();
	rdsib_timer_used(session, rdsib_now());
	rdsib_session_kick(session);
	return RDSIB_OK;
}

void rdsib_serve_link_lost(struct rdsib_session *session)
{
	struct job *job;

	list_for_each_entry(job, &session->remote.jobs, node) {
		job->stale = true;
		if (job->stage == NEW)
			job->stage = DONE;
	}
}

/* Two mappings of the same bytes at once need not see each other's data. */
static bool must_wait_for(const struct rdsib_wire_op *op, const struct rdsib_wire_op *earlier)
{
	u64 start = be64_to_cpu(op->offset), earlier_start = be64_to_cpu(earlier->offset);

	return rdsib_op_is_atomic(op->kind) ||
	       (op->cookie == earlier->cookie &&
		start < earlier_start + be32_to_cpu(earlier->rdma.length) &&
		earlier_start < start + be32_to_cpu(op->rdma.length));
}

/* A job whose RDMA has ended, or else the oldest new one if it may start. */
static struct job *next_job(struct list_head *jobs)
{
	struct job *job, *earlier;

	list_for_each_entry(job, jobs, node) {
		if (job->stage == MOVING && job->transfer.done)
			return job;
		if (job->stage != NEW)
			continue;
		list_for_each_entry(earlier, jobs, node)
			if (earlier->stage == MOVING && must_wait_for(&job->op, &earlier->op))
				return NULL;
		return job;
	}
	return NULL;
}

static void end(struct job *job)
{
	rdsib_region_done(job->region);
	job->stage = DONE;
}

static void start(struct rdsib_session *session, struct job *job)
{
	const struct rdsib_addr_pair *addr = &session->key.addr;
	struct rdsib_endpoint user = { addr->peer, rdsib_addr_scope(&addr->peer, addr->scope) };
	struct rdsib_transfer *transfer = &job->transfer;

	job->region = rdsib_region_use(session->ns->net, &user, &job->op, &transfer->extent);
	if (!job->region) {
		job->result.refused = cpu_to_be32(1);
		job->stage = DONE;
		return;
	}
	if (rdsib_op_is_atomic(job->op.kind)) {
		job->result.value = cpu_to_be64(rdsib_atomic_apply(transfer->extent, &job->op));
		end(job);
		return;
	}

	transfer->inbound = job->op.kind == RDSIB_OP_WRITE;
	transfer->addr = be64_to_cpu(job->op.rdma.addr);
	transfer->rkey = be32_to_cpu(job->op.rdma.rkey);
	if (!rdsib_transfer_prepare(session->link, transfer)) {
		job->stage = MOVING;
		return;
	}
	/* A refusal would blame the cookie. A failed link sends no answer at all. */
	rdsib_link_fail(session->link, RDSIB_FAIL_NO_MEMORY);
	end(job);
}

/* Returns false if there is no credit for it. */
static bool answer(struct rdsib_session *session, const struct job *job)
{
	struct rdsib_wire_control *control = rdsib_transmit_slot(session);

	if (!control) {
		rdsib_timer_work_at(session, rdsib_now() + RDSIB_RETRY_MS);
		return false;
	}
	control->code = RDSIB_OP_RESULT;
	control->result = job->result;
	rdsib_transmit_control(session, control, sizeof(control->result));

	session->remote.served_at = rdsib_now();
	if (job->result.refused)
		rdsib_count(&session->tally, operations_refused);
	else if (rdsib_op_is_atomic(job->op.kind) || !job->op.rdma.rest)
		rdsib_count(&session->tally, rx_operations);
	return true;
}

static void answer_in_order(struct rdsib_session *session)
{
	struct job *job, *next;

	list_for_each_entry_safe(job, next, &session->remote.jobs, node) {
		/* The old link's teardown can be slow, and is no reason to keep the new waiting. */
		if (job->stale && job->stage != DONE)
			continue;
		if (job->stage != DONE || !(job->stale || answer(session, job)))
			return;
		list_del(&job->node);
		kfree(job);
	}
}

/* For the worker, without the lock. */
void rdsib_serve_run(struct rdsib_session *session)
{
	struct list_head *jobs = &session->remote.jobs;
	struct job *job;
	bool starting;

	spin_lock_bh(&session->lock);
	while (answer_in_order(session), (job = next_job(jobs))) {
		starting = job->stage == NEW;
		spin_unlock_bh(&session->lock);
		if (starting)
			start(session, job);
		else
			end(job);
		cond_resched();
		spin_lock_bh(&session->lock);
		if (job->stage == MOVING)
			rdsib_transfer_move(session->link, &job->transfer);
	}
	if (!list_empty(jobs) && !list_last_entry(jobs, struct job, node)->stale)
		rdsib_timer_expect_progress(session, session->remote.served_at);
	spin_unlock_bh(&session->lock);
}
