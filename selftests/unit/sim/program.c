// SPDX-License-Identifier: GPL-2.0
/* A program has one socket. Its main task opens it, writes and closes it; helpers do the rest. */

#include "sim/presence.h"

/* A close ends the pause. */
void program_pause(u64 ns)
{
	sim_wait_until(&current->signalled, signal_pending(current), sim_now + ns);
}

static void run_helper(void *arg)
{
	struct helper *helper = arg;

	helper->run(helper->program, helper->arg);
	helper->task = NULL;
	sim_wake(helper->program->helpers);
}

/* Start one more task on the socket. Returns false if it is not open, or has too many. */
bool program_help(struct program *program, void (*run)(struct program *, void *), void *arg)
{
	if (program->state != PROGRAM_OPEN || program->told_to_close)
		return false;
	for (int i = 0; i < PROGRAM_TASKS; i++) {
		struct helper *helper = &program->helpers[i];
		struct sim_host *host = program->home->host;

		if (helper->task)
			continue;
		*helper = (struct helper) { program, NULL, run, arg };
		helper->task = sim_spawn(host, run_helper, helper);
		helper->task->user = &host->users[program->endpoint->uid];
		return true;
	}
	return false;
}

static bool has_helpers(const struct program *program)
{
	for (int i = 0; i < PROGRAM_TASKS; i++)
		if (program->helpers[i].task)
			return true;
	return false;
}

void program_tell_to_close(struct program *program)
{
	if (program->state == PROGRAM_CLOSED || xchg(&program->told_to_close, true))
		return;
	sim_signal(program->main_task);
	for (int i = 0; i < PROGRAM_TASKS; i++)
		if (program->helpers[i].task)
			sim_signal(program->helpers[i].task);
}

/* Returns NULL if the one that it tried is not open. */
struct program *program_pick(void)
{
	struct program *program = world.endpoints[sim_below(world.endpoint_count)].program;

	return program && program->state == PROGRAM_OPEN ? program : NULL;
}

static void set_flag_option(struct program *program, int name, int on)
{
	struct socket *sock = &program->sock;
	int got = -1, len = sizeof(got);

	sim_require(!node_set_option(sock, name, &on, sizeof(on)) &&
		    !sock->ops->getsockopt(sock, SOL_RDS, name, (char *)&got, &len) &&
		    got == on, "option %d does not hold its value", name);
}

static void choose_timestamps(struct program *program)
{
	struct rds_rx_trace_so trace = { 1, { RDS_MSG_RX_DGRAM_DELIVERED } };

	if (sim_one_in(16))
		sock_set_flag(program->sock.sk, SOCK_RCVTSTAMP);
	if (sim_one_in(16))
		sim_require(!node_set_option(&program->sock, SO_RDS_MSG_RXPATH_LATENCY, &trace,
					     sizeof(trace)), "latencies cannot be asked for");
}

/* The kernel doubles the sizes that a program gives. */
static void choose_options(struct program *program)
{
	u32 longest = world.plan.longest;
	struct sock *sk = program->sock.sk;
	rds_tos_t tos = program->endpoint->tos;

	sk->sk_sndbuf = max_t(u32, sk->sk_sndbuf, 2 * longest);
	if (world.plan.small_buffers) {
		sk->sk_sndbuf = 2 * sim_spread(longest, 4 * longest);
		sk->sk_userlocks = SOCK_SNDBUF_LOCK;
		sk->sk_rcvbuf = 2 * sim_spread(64, 4 * longest);
	}
	if (sim_one_in(8))
		sk->sk_sndtimeo = sim_between(1, HZ);
	if (sim_one_in(8))
		sk->sk_rcvtimeo = sim_between(HZ, 4 * HZ);
	if (world.plan.zerocopy || sim_one_in(8))
		sock_set_flag(sk, SOCK_ZEROCOPY);
	program->blocking = sim_one_in(2);
	program->monitors = sim_one_in(2);
	set_flag_option(program, RDS_CONG_MONITOR, program->monitors);
	set_flag_option(program, RDSIB_EVENTS, sim_one_in(3));
	program->recverr = sim_one_in(2);
	set_flag_option(program, RDS_RECVERR, program->recverr);
	choose_timestamps(program);
	sim_require(!program->sock.ops->ioctl(&program->sock, SIOCRDSSETTOS, (unsigned long)&tos),
		    "the type of service cannot be set");
}

/* An earlier program may still have the port on this node, if the address has come back. */
static bool bind_may_fail(const struct program *program, int err)
{
	if (err == -ENOMEM)
		return sim_host->failed_allocations || world.plan.small_budgets;
	return program->endpoint->address == FLOATING &&
	       (err == -EADDRNOTAVAIL || err == -EADDRINUSE);
}

static bool open_socket(struct program *program)
{
	int err = node_socket(&program->sock);

	if (!err) {
		choose_options(program);
		presence_binding(program);
		err = node_bind(&program->sock, &program->endpoint->name);
		presence_bound(program, !err);
		if (err)
			node_close(&program->sock);
	}
	sim_require(!err || bind_may_fail(program, err), "a socket cannot be bound: %d", err);
	return !err;
}

static void close_socket(struct program *program)
{
	struct sock *sk = program->sock.sk;
	u64 unread = node_counter(sim_host, RDSIB_STAT_drop_unread);

	sim_wait_until(program->helpers, !has_helpers(program), SIM_NEVER);
	current->signalled = false;
	if (sim_one_in(4)) {
		sock_set_flag(sk, SOCK_LINGER);
		sk->sk_lingertime = sim_one_in(2) ? 0 : sim_between(1, HZ);
		program->cancelling = !sk->sk_lingertime;
		program->cancelled = NULL;
	} else if (sim_one_in(3)) {
		current->flags |= PF_EXITING;
	}
	sim_trace("closes port %u", program->endpoint->name.port);
	program->state = PROGRAM_CLOSING;
	program->closed_at = sim_now;
	presence_closing(program);
	node_close(&program->sock);
	program->cancelling = false;
	unread = node_counter(sim_host, RDSIB_STAT_drop_unread) - unread;
	ledger_unread(program->endpoint, unread);
	presence_closed(program, unread);
	remote_program_gone(program, false);
}

static void mark_closed(struct program *program)
{
	program->state = PROGRAM_CLOSED;
	program->writing = false;
	program->home->programs--;
	if (program->endpoint->program == program)
		program->endpoint->program = NULL;
}

static void restart_programs(void *unused)
{
	programs_start();
}

static void run_program(void *arg)
{
	struct program *program = arg;
	bool open = false;

	while (!program->told_to_close && !(open = open_socket(program)))
		program_pause(sim_spread(MS, 200 * MS));
	if (open) {
		sim_trace("has bound port %u", program->endpoint->name.port);
		program->state = PROGRAM_OPEN;
		program_help(program, read_messages, NULL);
		if (world.plan.presence)
			program_help(program, presence_run, NULL);
		write_messages(program);
		program->writing = false;
		sim_wait_until(&current->signalled, program->told_to_close, SIM_NEVER);
		close_socket(program);
	}
	mark_closed(program);
	sim_wake(program->home);
	sim_event_at(sim_now + sim_spread(US, sim_one_in(8) ? 8 * SECOND : 100 * MS), NULL,
		     restart_programs, NULL);
}

static void start_program(struct endpoint *endpoint, struct node *node)
{
	struct program *program = sim_alloc(NULL, sizeof(*program), __GFP_ZERO);

	program->endpoint = endpoint;
	program->home = node;
	program->writing = true;
	program->last_read = sim_alloc(NULL, world.endpoint_count * sizeof(void *), __GFP_ZERO);
	if (world.plan.presence)
		program->views = sim_alloc(NULL, world.endpoint_count * sizeof(struct view),
					   __GFP_ZERO);
	if (world.plan.slow_readers && world.faulty) {
		program->asleep = sim_one_in(3);
		program->read_pause = sim_one_in(2) ? sim_spread(US, 2 * MS) : 0;
	}
	program->main_task = sim_spawn(node->host, run_program, program);
	program->main_task->user = &node->host->users[endpoint->uid];
	list_add_tail(&program->node, &world.programs);
	endpoint->program = program;
	node->programs++;
}

/* Give each port a program, if its node runs. One whose address has left keeps its socket. */
void programs_start(void)
{
	for_each_endpoint(endpoint) {
		struct node *node = node_at(endpoint->address);

		if (node && node->running &&
		    (!endpoint->program || endpoint->program->home != node))
			start_program(endpoint, node);
	}
}

void programs_crash(struct node *node)
{
	struct program *program;

	list_for_each_entry(program, &world.programs, node) {
		if (program->home != node || program->state == PROGRAM_CLOSED)
			continue;
		mark_closed(program);
		presence_closed(program, U32_MAX);
		remote_program_gone(program, true);
	}
}
