// SPDX-License-Identifier: GPL-2.0
/* The node's programs. Each call is a task, and a socket that is still in one skips its steps. */

#include "fuzz/fuzz.h"

#define LONGEST_SEND	(2 * SZ_1M)

struct program programs[SOCKETS];

static struct rdsib_endpoint endpoint_of(const struct sim_host *host, u8 port)
{
	return (struct rdsib_endpoint) { address_of(host, 0), 0, port_number(port) };
}

static void open_socket(struct program *program)
{
	static const int options[] = { RDSIB_EVENTS, RDS_CONG_MONITOR, RDS_RECVERR };
	struct rdsib_endpoint name = endpoint_of(NODE_HOST, program->index);
	struct socket *sock = &program->sock;
	int on = 1;

	current->user = &NODE_HOST->users[(setup.options & UNPRIVILEGED) ? 1 : 0];
	if (node_socket(sock))
		return;
	sock->sk->sk_sndbuf = 2 * LONGEST_SEND;
	sock->sk->sk_rcvbuf = 2 * rcvbuf_size();
	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		node_set_option(sock, options[i], &on, sizeof(on));
	if (node_bind(sock, &name))
		node_close(sock);
	else
		program->open = true;
}

static void close_socket(struct program *program)
{
	program->open = false;
	node_close(&program->sock);
	areas_reclaim(program->index);
}

static void linger_and_close(struct program *program)
{
	if (program->step.flags & LINGER) {
		sock_set_flag(program->sock.sk, SOCK_LINGER);
		program->sock.sk->sk_lingertime = program->step.size % HZ;
	}
	close_socket(program);
}

/* @message has only control messages so far. */
int program_send(struct program *program, struct node_message *message, u32 len)
{
	static u8 payload[LONGEST_SEND];

	if (len > sizeof(payload) || !script_afford(len))
		return -EMSGSIZE;
	bound_add_message(len);
	message->name = endpoint_of(PEER_HOST, program->step.action == DO_SEND ?
					       program->step.kind : program->step.amount);
	if (program->step.action == DO_SEND && program->step.flags & TO_GROUP)
		message->name = group_of(0);
	message->parts[0] = (struct kvec) { payload, len };
	message->flags = MSG_DONTWAIT;
	return node_send(&program->sock, message);
}

/* An operation's token is its area, if no other operation uses that. */
static void take_statuses(const struct node_message *message)
{
	struct msghdr header = {
		.msg_control = message->control, .msg_controllen = message->control_len
	};
	struct cmsghdr *cmsg;

	for_each_cmsghdr(cmsg, &header) {
		const struct rds_rdma_notify *notify = CMSG_DATA(cmsg);

		if (cmsg->cmsg_type == RDS_CMSG_RDMA_STATUS && notify->user_token)
			area_reclaim(u64_to_user_ptr(notify->user_token));
	}
}

static bool receive_once(struct program *program, unsigned int flags)
{
	static u8 buffer[RDSIB_MAX_MESSAGE];
	struct in6_addr own = address_of(NODE_HOST, 0);
	u64 control[32];
	struct node_message message = {
		.parts = { { buffer, sizeof(buffer) } },
		.control = control,
		.control_len = sizeof(control),
		.flags = MSG_DONTWAIT | flags,
	};
	int len = node_receive(&program->sock, &message);

	if (len < 0)
		return false;
	/* The node's two sockets can be in one group. */
	if (!flags && !ipv6_addr_any(&message.name.addr) &&
	    !ipv6_addr_equal(&message.name.addr, &own))
		lengths_check(len);
	take_statuses(&message);
	return true;
}

/* A step's @amount limits how many are read, unless it is 0. */
static void receive_messages(struct program *program)
{
	u16 left = program->step.amount;

	while (receive_once(program, 0) && --left)
		;
	while (receive_once(program, MSG_ERRQUEUE))
		;
}

static void cancel_messages(struct program *program)
{
	struct rdsib_endpoint to = endpoint_of(PEER_HOST, program->step.kind - 1);

	node_cancel(&program->sock, program->step.kind ? &to : NULL);
}

static void send_plain_message(struct program *program)
{
	struct rdsib_receipt_args receipt = { .flags = RDSIB_RECEIPT_NOTIFY_ME };
	u64 control[4];
	struct node_message message = { .control = control };

	if (program->step.flags & WITH_RECEIPT)
		node_add_cmsg(&message, RDSIB_CMSG_RECEIPT, &receipt, sizeof(receipt));
	program_send(program, &message, scaled(program->step.size));
}

/* The option that undoes each has the next number. */
static void set_presence(struct program *program, int option, struct rdsib_endpoint name)
{
	node_set_name_option(&program->sock, option + !!(program->step.flags & UNDO), &name);
}

static void call_on_open_socket(struct program *program)
{
	switch (program->step.action) {
	case DO_SEND:
		send_plain_message(program);
		break;
	case DO_WATCH:
		set_presence(program, RDSIB_WATCH, endpoint_of(PEER_HOST, program->step.kind));
		break;
	case DO_JOIN:
		set_presence(program, RDSIB_JOIN, group_of(program->step.kind % 2));
		break;
	case DO_LEND:
		remote_lend(program);
		break;
	case DO_TAKE_BACK:
		remote_take_back(program);
		break;
	case DO_OPERATE:
		remote_operate(program);
		break;
	case DO_RECEIVE:
		receive_messages(program);
		break;
	case DO_CANCEL:
		cancel_messages(program);
		break;
	default:
		linger_and_close(program);
	}
}

static void run_call(void *arg)
{
	struct program *program = arg;

	if (program->step.action == DO_ADMINISTER)
		node_act_on_sessions(program->step.kind % (NODE_EVICT + 1), NULL);
	else if (program->open)
		call_on_open_socket(program);
	else if (program->step.action == DO_CLOSE)
		open_socket(program);
	program->busy = false;
	sim_wake(program);
}

void program_start(const struct step *step)
{
	struct program *program = &programs[step->target % SOCKETS];

	if (!sim_wait_until(program, !program->busy, sim_now + REACTION_NS))
		return;
	program->busy = true;
	program->step = *step;
	sim_spawn(NODE_HOST, run_call, program);
}

void programs_open(void)
{
	for (int i = 0; i < SOCKETS; i++) {
		programs[i] = (struct program) { .index = i };
		open_socket(&programs[i]);
		sim_require(programs[i].open, "a socket cannot be bound");
	}
}

/* What is unread is checked first. */
void programs_close(void)
{
	for (int i = 0; i < SOCKETS; i++) {
		sim_wait_until(&programs[i], !programs[i].busy, SIM_NEVER);
		if (!programs[i].open)
			continue;
		while (receive_once(&programs[i], 0))
			;
		close_socket(&programs[i]);
	}
}
