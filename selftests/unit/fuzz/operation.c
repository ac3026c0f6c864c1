// SPDX-License-Identifier: GPL-2.0
/* The raw peer's requests for the node's regions, and its answers to the node's requests. */

#include "fuzz/fuzz.h"

#define WINDOW_BYTE	0x22

/* The peer's memory is as long as the longest step, but all its pages are the same one. */
static struct page *pages[RDSIB_MAX_STEP / PAGE_SIZE];

void operations_begin(void)
{
	static u8 data[PAGE_SIZE];
	static struct page page;

	page = (struct page) { memset(data, WINDOW_BYTE, sizeof(data)), .pins = 1 };
	for (size_t i = 0; i < ARRAY_SIZE(pages); i++)
		pages[i] = &page;
}

/* A link makes a key only once it has been asked for one that it lacks. */
static void make_key(struct raw_link *link)
{
	spin_lock_bh(&raw.lock);
	rdsib_transfer_reserve(link->link);
	spin_unlock_bh(&raw.lock);
	rdsib_link_tend_keys(link->link);
}

void operations_expose_windows(struct raw_link *link)
{
	for (int inbound = 0; inbound < 2; inbound++) {
		struct rdsib_transfer *window = &link->windows[inbound];

		*window = (struct rdsib_transfer) { { pages, 0, RDSIB_MAX_STEP }, inbound };
		make_key(link);
		spin_lock_bh(&raw.lock);
		rdsib_transfer_expose(link->link, window);
		spin_unlock_bh(&raw.lock);
	}
}

static struct rdsib_wire_op compose_request(const struct raw_link *link, const struct step *step)
{
	struct rdsib_wire_op op = {
		.id = cpu_to_be32(link->requests_sent),
		.kind = 1 + step->kind % RDSIB_OP_COMPARE_SWAP,
		.cookie = cpu_to_be64(area_pick_cookie(step->target)),
	};
	const struct rdsib_transfer *window = &link->windows[op.kind == RDSIB_OP_READ];
	u32 len = rdsib_op_is_atomic(op.kind) ? sizeof(u64) : scaled(step->size);
	const struct area *area = area_pick_loan(step->target);
	u64 offset = scaled(step->amount);

	if (area && step->flags & FROM_END)
		offset = (u64)area->len - len - offset;
	op.offset = cpu_to_be64(offset + step->skew);
	if (rdsib_op_is_atomic(op.kind)) {
		op.atomic.value = cpu_to_be64(1 + step->size);
		op.atomic.mask = cpu_to_be64(U64_MAX);
		op.atomic.compare_mask = cpu_to_be64(step->size);
	} else {
		op.rdma.addr = cpu_to_be64(window->addr);
		op.rdma.rkey = cpu_to_be32(window->rkey);
		op.rdma.length = cpu_to_be32(len);
		op.rdma.rest = cpu_to_be32((step->flags & WITH_REST) ? scaled(step->amount) : 0);
	}
	return op;
}

void operation_request(const struct step *step)
{
	struct raw_link *link = raw_await_credit(step, RDSIB_LANE_CONTROL);
	struct rdsib_wire_control control = { RDSIB_OP_REQUEST };

	if (!link)
		return;
	control.op = compose_request(link, step);
	if (area_permitting(&control.op) && !script_afford(scaled(step->size) % (2 * SZ_1M)))
		return;
	spin_lock_bh(&raw.lock);
	control_post(link, step, &control, sizeof(control.op));
	spin_unlock_bh(&raw.lock);
}

/* The node fails a link long before this many requests are unanswered, so the rest do not count. */
void operation_note_request(struct raw_link *link, const struct rdsib_wire_op *op)
{
	if (link->requests_sent - link->requests_answered < ARRAY_SIZE(link->requests))
		link->requests[link->requests_sent++ % ARRAY_SIZE(link->requests)] =
			(struct sent_request) { *op, area_permitting(op) };
}

void operation_check_result(struct raw_link *link, const struct rdsib_wire_result *result)
{
	const struct sent_request *request;

	sim_require(link->requests_answered < link->requests_sent, "a result answers no request");
	request = &link->requests[link->requests_answered++ % ARRAY_SIZE(link->requests)];
	sim_require(result->id == request->op.id, "the node answers out of order");
	if (!result->refused)
		area_used(request->area, &request->op);
}

/* Do the RDMA that the node asks for, with a step's @amount more bytes. */
static void move_data(struct raw_link *link, const struct step *step,
		      const struct rdsib_wire_op *op)
{
	u32 len = min_t(u32, be32_to_cpu(op->rdma.length) + step->amount, RDSIB_MAX_STEP);

	if (rdsib_op_is_atomic(op->kind) || link->move.busy || !script_afford(len))
		return;
	link->move = (struct rdsib_transfer) {
		{ pages, 0, len }, op->kind == RDSIB_OP_WRITE,
		.addr = be64_to_cpu(op->rdma.addr), .rkey = be32_to_cpu(op->rdma.rkey),
	};
	spin_lock_bh(&raw.lock);
	while (link->move.queued < len && !rdsib_link_reserve(link->link)) {
		rdsib_transfer_queue(link->link, &link->move, len);
		rdsib_link_signal_last(link->link);
	}
	rdsib_link_post_queued(link->link);
	spin_unlock_bh(&raw.lock);
	sim_wait_until(link, !link->move.busy, sim_now + NSEC_PER_MSEC);
}

/* With no request to answer, this returns one that has been answered, or zeros. */
static struct rdsib_wire_op take_request(struct raw_link *link, u8 index)
{
	struct rdsib_wire_op *chosen = &link->to_serve[index % (link->nr_to_serve ?: 1)];
	struct rdsib_wire_op op = *chosen;

	if (link->nr_to_serve)
		memmove(chosen, chosen + 1,
			(link->to_serve + --link->nr_to_serve - chosen) * sizeof(op));
	return op;
}

void operation_answer(const struct step *step)
{
	struct raw_link *link = raw_await_credit(step, RDSIB_LANE_CONTROL);
	struct rdsib_wire_control control = { RDSIB_OP_RESULT };
	struct rdsib_wire_op op;

	if (!link)
		return;
	op = take_request(link, step->target);
	control.result = (struct rdsib_wire_result) {
		cpu_to_be32(be32_to_cpu(op.id) + step->skew), cpu_to_be32(step->flags & REFUSE),
		cpu_to_be64(step->size),
	};
	if (step->flags & MOVE_BEFORE)
		move_data(link, step, &op);
	spin_lock_bh(&raw.lock);
	control_post(link, step, &control, sizeof(control.result));
	spin_unlock_bh(&raw.lock);
	if (step->flags & MOVE_AFTER)
		move_data(link, step, &op);
}
