// SPDX-License-Identifier: GPL-2.0
/* What programs send. A wait has no timeout of its own, so a lost wake-up shows as a hang. */

#include "sim/presence.h"

/* Any member's port may be what holds up a send to a group. */
static void await_unstall(struct program *program, const struct rdsib_endpoint *to, u64 *pause)
{
	u64 ports = rdsib_addr_is_multicast(&to->addr) ? U64_MAX : BIT_ULL(to->port % 64);

	if (program->monitors) {
		sim_wait_until(&program->unstalled,
			       program->unstalled & ports || signal_pending(current), SIM_NEVER);
		return;
	}
	*pause = min(2 * *pause, 500 * MS);
	program_pause(*pause);
}

/* Such a rider needs a region or locked memory, and there may be none left. */
static bool has_costly_rider(const struct node_message *call)
{
	const struct cmsghdr *first = call->control;

	return call->control_len && (first->cmsg_type != RDSIB_CMSG_RECEIPT ||
				     call->control_len > first->cmsg_len);
}

static bool refusal_is_allowed(const struct program *program, const struct node_message *call,
			       int err)
{
	switch (err) {
	case -ENOMEM:
		return sim_host->failed_allocations;
	case -ENOSPC:
		return planned(FAULT(LIMITS));
	case -EAGAIN:
		return call->flags & MSG_DONTWAIT || has_costly_rider(call);
	case -EINVAL:
		return rdsib_addr_is_multicast(&call->name.addr);
	case -ENOBUFS:
		return call->flags & MSG_DONTWAIT;
	case -ETIMEDOUT:
		return program->sock.sk->sk_sndtimeo != MAX_SCHEDULE_TIMEOUT;
	case -EINTR:
	case -ERESTARTSYS:
		return program->told_to_close;
	default:
		return false;
	}
}

/* Returns false to give the message up. */
static bool await_retry(struct program *program, const struct node_message *call, int err,
			u64 *pause)
{
	if (err == -ENOBUFS)
		await_unstall(program, &call->name, pause);
	else if (err == -EAGAIN && !has_costly_rider(call))
		node_poll(&program->sock, EPOLLOUT, MAX_SCHEDULE_TIMEOUT);
	else if (err != -ETIMEDOUT)
		return false;
	return !signal_pending(current);
}

static int send_once(struct program *program, const struct node_message *call)
{
	struct node_message connected = *call;

	if (!sim_one_in(16) || rdsib_addr_is_multicast(&call->name.addr))
		return node_send(&program->sock, call);
	sim_require(!node_connect(&program->sock, &call->name), "a socket cannot connect");
	connected.name = (struct rdsib_endpoint) {};
	return node_send(&program->sock, &connected);
}

/* @call has the riders. Returns 0 if the message was accepted. */
int write_message(struct program *program, struct message *message, struct node_message *call)
{
	u64 pause = 20 * US;
	int result;

	ledger_describe(message, call);
	if (call->flags & MSG_ZEROCOPY)
		zerocopy_prepare(message, call);
	if (!program->blocking)
		call->flags |= MSG_DONTWAIT;
	program->sending = message;
	do {
		if (message->group)
			group_sending(message->group);
		else
			ledger_sending(message);
		program->unstalled = 0;
		result = send_once(program, call);
		sim_trace("sends message %u of %u bytes from port %u to %s:%u: %d", message->id,
			  message->len, program->endpoint->name.port,
			  sim_address_text(&call->name.addr), call->name.port, result);
		sim_require(result == (int)message->len ||
			    refusal_is_allowed(program, call, result), "a send gives %d", result);
		if (message->group)
			group_sent(message->group, result);
		else
			ledger_sent(message, result >= 0);
	} while (result < 0 && await_retry(program, call, result, &pause));
	program->sending = NULL;
	return min(result, 0);
}

static void add_cookie(struct program *program, struct message *message, struct node_message *call)
{
	struct rds_get_mr_args args = { .cookie_addr = (unsigned long)&message->cookie };

	if (!program->scratch)
		program->scratch = sim_user_pages(sim_host, PAGE_SIZE);
	args.vec = (struct rds_iovec) { (unsigned long)program->scratch, PAGE_SIZE };
	args.flags = sim_one_in(4) ? 0 : RDS_RDMA_USE_ONCE;
	node_add_cmsg(call, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
}

/* Besides the ports of programs there are the ping, and a port that is never bound. */
static struct message *choose_message(struct program *program)
{
	struct endpoint *to = program->endpoint->favourite;
	struct message *to_group = NULL;
	u32 len = plan_length();

	if (program->endpoint->group && world.plan.legs_left > 0 &&
	    sim_one_in(world.plan.group_odds) && (program->tenure || sim_one_in(8)))
		to_group = group_send_add(program, len);
	if (to_group)
		return to_group;
	if (sim_one_in(3))
		to = &world.endpoints[sim_below(world.endpoint_count)];
	if (sim_one_in(world.plan.ping_odds))
		return ledger_add(program, to, PING_PORT, len);
	if (sim_one_in(48))
		return ledger_add(program, to, EMPTY_PORT, len);
	return ledger_add(program, to, to->name.port, len);
}

static void write_plain_message(struct program *program)
{
	struct message *message = choose_message(program);
	u64 control[16];
	struct node_message call = { .control = control };

	if (message->len >= NAMED_LENGTH && sim_one_in(world.plan.receipt_odds))
		receipt_ask(message, &call);
	if (world.plan.remote && message->len >= NAMED_LENGTH && !message->group && sim_one_in(8))
		add_cookie(program, message, &call);
	if (sock_flag(program->sock.sk, SOCK_ZEROCOPY) &&
	    sim_below(4) < (world.plan.zerocopy ? 3 : 1))
		call.flags = MSG_ZEROCOPY;
	write_message(program, message, &call);
}

/* A send from memory that faults must leave no trace. */
static void write_from_bad_memory(struct program *program)
{
	struct node_message call = {
		.name = program->endpoint->favourite->name,
		.parts[0].iov_len = world.plan.longest,
		.flags = MSG_DONTWAIT,
	};
	int err = node_send(&program->sock, &call);

	sim_require(err == -EFAULT || refusal_is_allowed(program, &call, err),
		    "a send from no memory gives %d", err);
}

void write_messages(struct program *program)
{
	struct endpoint *endpoint = program->endpoint;

	while (endpoint->to_send && !program->told_to_close) {
		endpoint->to_send--;
		if (world.plan.remote && endpoint->address != FLOATING && sim_one_in(12))
			remote_borrow(program);
		else if (sim_one_in(200))
			write_from_bad_memory(program);
		else
			write_plain_message(program);
		if (world.faulty && sim_one_in(world.plan.burst))
			program_pause(sim_random() % endpoint->pause);
	}
}

/* For a helper, once the main task has written all. */
void write_probe(struct program *program, void *to)
{
	struct endpoint *endpoint = to;
	struct node_message call = {};

	sim_require(!write_message(program, ledger_add(program, endpoint, endpoint->name.port, 64),
				   &call), "a send fails after the faults have stopped");
}
