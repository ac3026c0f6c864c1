// SPDX-License-Identifier: GPL-2.0
/* The far end's requests become jobs on our regions, and are answered in order. */

#include "remote/remote.h"

/* Only the worker changes or frees a job that is on the list. */
struct job {
	struct list_head node;
	struct rdsib_wire_op op;
	struct rdsib_wire_result result;
	struct rdsib_region *region;
	struct rdsib_transfer transfer;
	enum { NEW, CHECKED, MOVING, DONE } stage;	/* the middle two use @region */
	bool stale;			/* its link is gone, so it gets no answer */
};

enum rdsib_failure rdsib_serve_request(struct rdsib_peer *peer, const struct rdsib_wire_op *op)
{
	struct rdsib_responder *responder = &peer->remote->responder;
	int unanswered = 0;
	struct job *job;

	lockdep_assert_held(&peer->lock);
	list_for_each_entry(job, &responder->jobs, node)
		unanswered += !job->stale;
	if (unanswered == RDSIB_MAX_OPS)
		return RDSIB_FAIL_BAD_CONTROL;
	job = kzalloc(sizeof(*job), GFP_ATOMIC | __GFP_NOWARN);
	if (!job)
		return RDSIB_FAIL_NO_MEMORY;
	job->op = *op;
	job->result.id = op->id;
	list_add_tail(&job->node, &responder->jobs);

	if (!unanswered)
		responder->progress_at = rdsib_now();
	rdsib_timer_used(peer, rdsib_now());
	rdsib_peer_kick(peer);
	return RDSIB_OK;
}

void rdsib_serve_link_lost(struct rdsib_peer *peer)
{
	struct job *job;

	lockdep_assert_held(&peer->lock);
	list_for_each_entry(job, &peer->remote->responder.jobs, node) {
		job->stale = true;
		if (job->stage == NEW)
			job->stage = DONE;
	}
}

/* An atomic waits for all that is under way, and other jobs for what they conflict with. */
static bool job_must_wait(struct list_head *jobs, const struct job *job)
{
	const struct job *earlier;

	list_for_each_entry(earlier, jobs, node)
		if (earlier->stage == MOVING &&
		    (rdsib_op_is_atomic(job->op.kind) ||
		     rdsib_transfers_conflict(&job->transfer, &earlier->transfer)))
			return true;
	return false;
}

/* Returns a job whose RDMA has ended, or else the oldest unstarted one if it can go on. */
static struct job *next_job(struct list_head *jobs)
{
	struct job *job;

	list_for_each_entry(job, jobs, node) {
		if (job->stage == NEW || (job->stage == MOVING && job->transfer.done))
			return job;
		if (job->stage == CHECKED)
			return job->stale || !job_must_wait(jobs, job) ? job : NULL;
	}
	return NULL;
}

static void end_job(struct job *job)
{
	rdsib_region_done(job->region);
	job->stage = DONE;
}

static void check_job(struct rdsib_peer *peer, struct job *job)
{
	struct rdsib_endpoint user = rdsib_peer_endpoint(peer, &peer->key.addr.peer, 0);

	job->region = rdsib_region_use(peer->ns->net, &user, &job->op, &job->transfer.extent);
	job->transfer.inbound = job->op.kind == RDSIB_OP_WRITE;
	job->result.refused = cpu_to_be32(!job->region);
	job->stage = job->region ? CHECKED : DONE;
}

static void start_job(struct rdsib_peer *peer, struct job *job)
{
	struct rdsib_transfer *transfer = &job->transfer;

	if (rdsib_op_is_atomic(job->op.kind)) {
		job->result.value = cpu_to_be64(rdsib_atomic_apply(transfer->extent, &job->op));
		end_job(job);
		return;
	}

	transfer->addr = be64_to_cpu(job->op.rdma.addr);
	transfer->rkey = be32_to_cpu(job->op.rdma.rkey);
	if (!rdsib_transfer_prepare(peer->channel->link, transfer)) {
		job->stage = MOVING;
		return;
	}
	/* A refusal would blame the cookie. A failed link sends no answer at all. */
	rdsib_link_fail(peer->channel->link, RDSIB_FAIL_NO_MEMORY);
	end_job(job);
}

/* Take the job to its next stage. This may sleep. */
static void advance_job(struct rdsib_peer *peer, struct job *job)
{
	if (job->stage == NEW)
		check_job(peer, job);
	else if (job->stage == CHECKED && !job->stale)
		start_job(peer, job);
	else
		end_job(job);
}

/* Returns false if there is no credit for it. */
static bool job_answer(struct rdsib_peer *peer, const struct job *job)
{
	struct rdsib_wire_control *control = rdsib_transmit_slot(peer->channel);

	if (!control)
		return false;
	control->code = RDSIB_OP_RESULT;
	control->result = job->result;
	rdsib_transmit_control(peer->channel, control, sizeof(control->result));

	peer->remote->responder.progress_at = rdsib_now();
	if (job->result.refused)
		rdsib_count(&peer->tally, operations_refused);
	else if (rdsib_op_is_atomic(job->op.kind) || !job->op.rdma.rest)
		rdsib_count(&peer->tally, rx_operations);
	return true;
}

static void jobs_answer_in_order(struct rdsib_peer *peer)
{
	struct job *job, *next;

	list_for_each_entry_safe(job, next, &peer->remote->responder.jobs, node) {
		/* The old link's teardown can be slow, and is no reason to keep the new waiting. */
		if (job->stale && job->stage != DONE)
			continue;
		if (job->stage != DONE || !(job->stale || job_answer(peer, job)))
			return;
		list_del(&job->node);
		kfree(job);
	}
}

void rdsib_serve_run(struct rdsib_peer *peer)
{
	struct list_head *jobs = &peer->remote->responder.jobs;
	int budget = RDSIB_STEP_BUDGET;
	struct job *job;

	spin_lock_bh(&peer->lock);
	while (jobs_answer_in_order(peer), (job = next_job(jobs))) {
		if (!rdsib_peer_spend(peer, &budget))
			break;
		spin_unlock_bh(&peer->lock);
		advance_job(peer, job);
		cond_resched();
		spin_lock_bh(&peer->lock);
		if (job->stage == MOVING)
			rdsib_transfer_move(peer->channel->link, &job->transfer);
	}
	if (!list_empty(jobs) && !list_last_entry(jobs, struct job, node)->stale)
		rdsib_channel_expect_progress(peer->channel, peer->remote->responder.progress_at);
	spin_unlock_bh(&peer->lock);
}
