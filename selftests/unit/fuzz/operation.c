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
		.id = cpu_to_be32(raw.next_id++),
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

/* A write is cut to what the frame holds. Returns whether to repeat the step. */
bool operation_step(const struct step *step)
{
	struct rdsib_packet packet = { .type = RDSIB_PACKET_STEP, .flags = step->flags & IN_BULK };
	u32 room = frame_room(step, &packet);
	struct rdsib_wire_op op;

	if (!raw.link)
		return false;
	op = compose_request(raw.link, step);
	if (op.kind == RDSIB_OP_READ && !script_afford(min(scaled(step->size), SZ_64K)))
		return false;
	if (step->flags & WRONG_DATA) {
		packet.datalen = min(room, scaled(step->amount));
	} else if (op.kind == RDSIB_OP_WRITE) {
		packet.datalen = min(room, scaled(step->size));
		op.rdma.length = cpu_to_be32(packet.datalen);
	}
	packet.body = &op;
	return frame_add(step, &packet);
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

/* With no request to answer, this is one that has been answered, or zeros. */
static struct rdsib_wire_op *pick_request(struct to_serve *queue, const struct step *step)
{
	return &queue->ops[step->target % (queue->count ?: 1)];
}

static struct rdsib_wire_op take_request(struct to_serve *queue, const struct step *step)
{
	struct rdsib_wire_op *chosen = pick_request(queue, step), op = *chosen;

	if (queue->count)
		memmove(chosen, chosen + 1, (queue->ops + --queue->count - chosen) * sizeof(op));
	return op;
}

static struct rdsib_wire_result compose_result(const struct step *step,
					       const struct rdsib_wire_op *op)
{
	return (struct rdsib_wire_result) {
		cpu_to_be32(be32_to_cpu(op->id) + step->skew), cpu_to_be32(step->flags & REFUSE),
		cpu_to_be64(step->size),
	};
}

/* With no request left, this answers a framed step, which the node must not take. */
void operation_answer(const struct step *step)
{
	struct raw_link *link = raw_await_credit(step, RDSIB_LANE_CONTROL);
	struct rdsib_wire_control control = { RDSIB_OP_RESULT };
	struct rdsib_wire_op op;

	if (!link)
		return;
	if (link->requests.count || !raw.stream.steps.count)
		op = take_request(&link->requests, step);
	else
		op = *pick_request(&raw.stream.steps, step);
	control.result = compose_result(step, &op);
	if (step->flags & MOVE_BEFORE)
		move_data(link, step, &op);
	spin_lock_bh(&raw.lock);
	control_post(link, step, &control, sizeof(control.result));
	spin_unlock_bh(&raw.lock);
	if (step->flags & MOVE_AFTER)
		move_data(link, step, &op);
}

static bool answer_request_in_frame(struct raw_link *link, const struct step *step)
{
	struct rdsib_wire_op op = take_request(&link->requests, step);
	struct rdsib_wire_result result = compose_result(step, &op);
	struct rdsib_packet packet = { .type = RDSIB_PACKET_RESULT, .body = &result };
	bool sent;

	if (step->flags & MOVE_BEFORE)
		move_data(link, step, &op);
	if (!(step->flags & (MOVE_BEFORE | MOVE_AFTER)))
		packet.datalen = min(frame_room(step, &packet), scaled(step->amount));
	sent = frame_add(step, &packet);
	if (step->flags & MOVE_AFTER)
		move_data(link, step, &op);
	return sent;
}

/* A read stays to be served until all its bytes have gone. */
static bool answer_step(const struct step *step)
{
	struct rdsib_wire_op *op = pick_request(&raw.stream.steps, step);
	struct rdsib_wire_result result = compose_result(step, op);
	struct rdsib_packet packet = {
		.type = RDSIB_PACKET_RESULT, .flags = step->flags & IN_BULK, .body = &result,
	};
	u32 left = op->kind == RDSIB_OP_READ && !result.refused ? be32_to_cpu(op->rdma.length) : 0;

	packet.datalen = min(frame_room(step, &packet),
			     min(left, scaled(step->size) ?: left) + scaled(step->amount));
	if (packet.datalen < left)
		op->rdma.length = cpu_to_be32(left - packet.datalen);
	else
		take_request(&raw.stream.steps, step);
	return frame_add(step, &packet);
}

/* Returns whether to repeat the step. */
bool operation_answer_in_frame(const struct step *step)
{
	if (raw.stream.steps.count)
		return answer_step(step);
	return raw.link && answer_request_in_frame(raw.link, step);
}
