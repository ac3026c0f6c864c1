// SPDX-License-Identifier: GPL-2.0
/* The far end's steps become jobs on our regions, and are answered in order. */

#include "remote/private.h"

/* A framed step is done as it arrives, so its job is only an answer. */
struct rdsib_job {
	struct list_head node;
	struct rdsib_wire_result result;
	enum { NEW, CHECKED, MOVING, DONE } stage;	/* the middle two use @region */
	bool framed;
	bool stale;			/* its link is gone, so it gets no answer */
	struct rdsib_msg *data;		/* what a framed read found */
	struct rdsib_progress progress;
	struct rdsib_wire_op op;
	struct rdsib_region *region;
	struct rdsib_transfer transfer;
	ktime_t read_at;		/* when its RDMA READ began, if that may need a probe */
};

static struct rdsib_job *job_alloc(const struct rdsib_wire_op *op)
{
	struct rdsib_job *job = kzalloc(sizeof(*job), GFP_ATOMIC | __GFP_NOWARN);

	if (job) {
		job->op = *op;
		job->result.id = op->id;
	}
	return job;
}

static void job_add(struct rdsib_peer *peer, struct rdsib_job *job)
{
	struct rdsib_responder *responder = &peer->remote->responder;

	list_add_tail(&job->node, &responder->jobs);
	responder->unanswered++;
	responder->unfinished++;
	responder->read_bytes += job->data ? job->data->len : 0;
	rdsib_channel_set_operating(peer->channel, true);
}

static void job_drop_data(struct rdsib_responder *responder, struct rdsib_job *job)
{
	if (!job->data)
		return;
	responder->read_bytes -= job->data->len;
	rdsib_msg_free(job->data);
	job->data = NULL;
}

static void job_free(struct rdsib_responder *responder, struct rdsib_job *job)
{
	responder->unanswered -= !job->stale;
	job_drop_data(responder, job);
	list_del(&job->node);
	kfree(job);
}

/* An operation counts once. Its user may send no more steps after it hears of a refusal. */
static void job_count(struct rdsib_peer *peer, const struct rdsib_job *job)
{
	struct rdsib_responder *responder = &peer->remote->responder;
	u32 rest = rdsib_op_is_atomic(job->op.kind) ? 0 : be32_to_cpu(job->op.rdma.rest);
	bool counted = responder->refused_rest && responder->refused_cookie == job->op.cookie &&
		       responder->refused_rest == rest + be32_to_cpu(job->op.rdma.length);

	if (job->result.refused)
		rdsib_count_n(&peer->tally, operations_refused, !counted);
	else
		rdsib_count_n(&peer->tally, rx_operations, !rest);
	responder->refused_cookie = job->op.cookie;
	responder->refused_rest = job->result.refused ? rest : 0;
}

/* The job has done with its region, if it had one. */
static void job_end(struct rdsib_peer *peer, struct rdsib_job *job)
{
	if (job->region)
		rdsib_region_done(job->region);
	job->stage = DONE;
	peer->remote->responder.unfinished--;
	if (!job->stale)
		job_count(peer, job);
}

/* Returns false if the job is refused. */
static bool job_check(struct rdsib_peer *peer, struct rdsib_job *job)
{
	struct rdsib_endpoint user = rdsib_peer_endpoint(peer, &peer->key.addr.peer, 0);

	job->region = rdsib_region_use(peer->ns->net, &user, &job->op, &job->transfer.extent);
	job->transfer.inbound = job->op.kind == RDSIB_OP_WRITE;
	job->result.refused = cpu_to_be32(!job->region);
	job->stage = CHECKED;
	return job->region;
}

/* An atomic waits for all that is under way, and other jobs for what they conflict with. */
static bool job_must_wait(const struct rdsib_responder *responder, const struct rdsib_job *job)
{
	const struct rdsib_job *earlier;

	list_for_each_entry(earlier, &responder->jobs, node)
		if (earlier->stage == MOVING &&
		    (rdsib_op_is_atomic(job->op.kind) ||
		     rdsib_transfers_conflict(&job->transfer, &earlier->transfer)))
			return true;
	return false;
}

/* @data is that of a framed write. */
static void job_copy(struct rdsib_job *job, const u8 *data)
{
	struct rdsib_extent extent = job->transfer.extent;
	struct rdsib_piece *piece;

	if (rdsib_op_is_atomic(job->op.kind))
		job->result.value = cpu_to_be64(rdsib_atomic_apply(extent, &job->op));
	else if (job->op.kind == RDSIB_OP_WRITE)
		rdsib_extent_write(extent, data);
	else
		for (piece = &job->data->first; piece; piece = piece->next)
			rdsib_extent_read(rdsib_extent_take(&extent, piece->len), piece->data);
}

static struct rdsib_job *job_alloc_framed(struct rdsib_peer *peer, const struct rdsib_wire_op *op,
					  u32 read_bytes)
{
	struct rdsib_job *job = job_alloc(op);
	struct rdsib_pool *pool;

	if (!job)
		return NULL;
	job->framed = true;
	pool = read_bytes < RDSIB_BULK_LENGTH ? NULL : peer->channel->frames.pool;
	job->data = read_bytes ? rdsib_msg_alloc_for_send(pool, read_bytes, GFP_ATOMIC) : NULL;
	if (job->data || !read_bytes)
		return job;
	kfree(job);
	return NULL;
}

/* A step that fails has changed nothing, and the next link brings it again. */
enum rdsib_failure rdsib_serve_step(struct rdsib_peer *peer, const struct rdsib_wire_op *op,
				    const u8 *data)
{
	u32 read_bytes = op->kind == RDSIB_OP_READ ? be32_to_cpu(op->rdma.length) : 0;
	struct rdsib_responder *responder = &peer->remote->responder;
	u64 bit = BIT_ULL(be32_to_cpu(op->id) % RDSIB_MAX_STEPS);
	struct rdsib_job *job;

	lockdep_assert_held(&peer->lock);
	if (responder->unanswered >= RDSIB_MAX_STEPS ||
	    responder->read_bytes + read_bytes > RDSIB_MAX_FRAMED_READS)
		return RDSIB_FAIL_BAD_CREDIT;
	/* The adapter of a lost link may still be writing to the same bytes. */
	rdsib_serve_advance(peer);
	job = responder->unfinished ? NULL : job_alloc_framed(peer, op, read_bytes);
	if (!job)
		return RDSIB_FAIL_NO_MEMORY;

	job_add(peer, job);
	if (job_check(peer, job)) {
		job_copy(job, data);
		responder->successes |= bit;
	} else {
		job_drop_data(responder, job);
		responder->successes &= ~bit;
	}
	job_end(peer, job);
	return RDSIB_OK;
}

bool rdsib_serve_succeeded(const struct rdsib_peer *peer, u32 id)
{
	return peer->remote->responder.successes & BIT_ULL(id % RDSIB_MAX_STEPS);
}

/* This request has come on the control lane. The end of the batch takes it up. */
enum rdsib_failure rdsib_serve_request(struct rdsib_peer *peer, const struct rdsib_wire_op *op)
{
	bool framed = rdsib_proto_frames_ops(&peer->channel->proto);
	struct rdsib_job *job;

	lockdep_assert_held(&peer->lock);
	if (peer->remote->responder.unanswered >= (framed ? RDSIB_MAX_STEPS : RDSIB_MAX_OPS))
		return RDSIB_FAIL_BAD_CONTROL;
	/* On iWARP only an answer on the data lane is sure to follow the data. */
	if (!framed && !rdsib_op_is_atomic(op->kind) && rdsib_link_info(peer->channel->link)->iwarp)
		return RDSIB_FAIL_BAD_CONTROL;
	job = job_alloc(op);
	if (!job)
		return RDSIB_FAIL_NO_MEMORY;
	job_add(peer, job);
	rdsib_timer_used(peer, rdsib_now());
	return RDSIB_OK;
}

static bool job_has_bytes(const struct rdsib_job *job)
{
	return !job->stale && !job->result.refused &&
	       job->transfer.queued < job->transfer.extent.len;
}

/*
 * A slow READ may have been sent twice, and the peer's adapter serves both. An answer on the
 * control lane could make the peer invalidate its key under the second, which fails the link.
 * One more byte comes only after all of that. Soft-RoCE's timer can be a quarter early.
 */
static bool job_needs_probe(const struct rdsib_peer *peer, const struct rdsib_job *job)
{
	u32 timeout_us = peer->channel->proto.link.config.ack_timeout_us;

	return job->read_at && !job->stale && job->transfer.queued &&
	       ktime_get() - job->read_at > (s64)timeout_us * NSEC_PER_USEC / 4 * 3;
}

static void job_start(struct rdsib_peer *peer, struct rdsib_job *job)
{
	if (rdsib_op_is_atomic(job->op.kind)) {
		job_copy(job, NULL);
		job_end(peer, job);
		return;
	}
	job->transfer.addr = be64_to_cpu(job->op.rdma.addr);
	job->transfer.rkey = be32_to_cpu(job->op.rdma.rkey);
	if (job->transfer.inbound && !rdsib_proto_frames_ops(&peer->channel->proto))
		job->read_at = ktime_get();
	job->stage = MOVING;
}

/* Returns false if the job holds up those behind it. */
static bool job_advance(struct rdsib_peer *peer, struct rdsib_job *job, bool may_start)
{
	struct rdsib_responder *responder = &peer->remote->responder;

	if (job->stage == NEW && may_start && !job_check(peer, job))
		job_end(peer, job);
	if (job->stage == CHECKED && may_start && !job_must_wait(responder, job))
		job_start(peer, job);
	if (job->stage != MOVING)
		return job->stage == DONE;

	if (job_has_bytes(job) && rdsib_region_recalled(job->region))
		job->result.refused = cpu_to_be32(1);
	if (job_has_bytes(job) || (!job->transfer.busy && job_needs_probe(peer, job)))
		responder->movable = responder->movable ?: job;
	else if (!job->transfer.busy)
		job_end(peer, job);
	return !job_has_bytes(job);
}

static void jobs_advance(struct rdsib_peer *peer)
{
	struct rdsib_responder *responder = &peer->remote->responder;
	struct rdsib_job *job, *next;
	bool may_start = true;

	responder->movable = NULL;
	list_for_each_entry_safe(job, next, &responder->jobs, node) {
		may_start &= job_advance(peer, job, may_start);
		if (job->stale && job->stage == DONE)
			job_free(responder, job);
	}
}

/* Returns the job that is to be answered now. The teardown of a lost link delays no answer. */
static struct rdsib_job *job_to_answer(const struct rdsib_responder *responder)
{
	struct rdsib_job *job;

	list_for_each_entry(job, &responder->jobs, node)
		if (!job->stale)
			return job->stage == DONE ? job : NULL;
	return NULL;
}

static void jobs_answer_by_control(struct rdsib_peer *peer)
{
	struct rdsib_responder *responder = &peer->remote->responder;
	struct rdsib_wire_control *control;
	struct rdsib_job *job;

	while ((job = job_to_answer(responder)) && (control = rdsib_transmit_slot(peer->channel))) {
		control->code = RDSIB_OP_RESULT;
		control->result = job->result;
		rdsib_transmit_control(peer->channel, control, sizeof(control->result));
		job_free(responder, job);
	}
}

void rdsib_serve_advance(struct rdsib_peer *peer)
{
	lockdep_assert_held(&peer->lock);
	if (peer->remote->responder.unfinished)
		jobs_advance(peer);
	if (!rdsib_proto_frames_ops(&peer->channel->proto))
		jobs_answer_by_control(peer);
}

bool rdsib_serve_movable(struct rdsib_peer *peer)
{
	return peer->remote->responder.movable;
}

/* Queue one request of up to @most bytes. Returns how many it has, or 0 if it has to wait. */
u32 rdsib_serve_move(struct rdsib_peer *peer, u32 most)
{
	struct rdsib_job *job = peer->remote->responder.movable;
	struct rdsib_link *link = peer->channel->link;
	u32 bytes;

	if (job_has_bytes(job)) {
		bytes = rdsib_transfer_queue(link, &job->transfer, most);
	} else {
		bytes = rdsib_transfer_queue_probe(link, &job->transfer);
		if (bytes)
			job->read_at = 0;
	}
	if (!job_has_bytes(job))
		jobs_advance(peer);
	return bytes;
}

u64 rdsib_serve_pending(struct rdsib_peer *peer)
{
	const struct rdsib_responder *responder = &peer->remote->responder;

	if (!rdsib_proto_frames_ops(&peer->channel->proto) || !job_to_answer(responder))
		return 0;
	return sizeof(struct rdsib_wire_result) + responder->read_bytes;
}

/*
 * Returns whether a result went into the frame. That of a step that moved by RDMA follows the
 * data on the same lane, so the far end's adapter is done with the key when it arrives.
 */
bool rdsib_serve_fill(struct rdsib_peer *peer, struct rdsib_frame *frame, bool with_data)
{
	struct rdsib_responder *responder = &peer->remote->responder;
	struct rdsib_job *job = job_to_answer(responder);

	if (!job || (job->data && !with_data) || !rdsib_proto_frames_ops(&peer->channel->proto) ||
	    !rdsib_frame_put_result(peer->channel, frame, &job->result, job->data, &job->progress))
		return false;
	if (!job->data || job->progress.sent == job->data->len)
		job_free(responder, job);
	return true;
}

/* The link is gone, so its requests get no answer. With @framed_too, so is the whole stream. */
void rdsib_serve_forget(struct rdsib_peer *peer, bool framed_too)
{
	struct rdsib_responder *responder = &peer->remote->responder;
	struct rdsib_job *job;

	lockdep_assert_held(&peer->lock);
	list_for_each_entry(job, &responder->jobs, node) {
		if (job->stale || (job->framed && !framed_too))
			continue;
		job->stale = true;
		responder->unanswered--;
		if (job->stage < MOVING)
			job_end(peer, job);
	}
	jobs_advance(peer);
}
