// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: races [-t] [NAME]
 * Runs the races, or one of them, with a trace if -t is given. A failure ends the program.
 */

#include <stdio.h>

#include "race/stage.h"

static struct socket sockets[2], extras[2][RDSIB_MAX_GROUP];
static int nr_extras[2];
static int messages_read;
static u32 completions, receipts;
static u8 payload[RDSIB_STANDING_GRANT + 1];

static struct rdsib_endpoint name_on(int host)
{
	return (struct rdsib_endpoint) { node_address(host, 0, false), 0, STAGE_PORT };
}

static void run_on(struct sim_host *host, void (*run)(void *), void *arg)
{
	sim_spawn(host, run, arg);
	sim_run_for(MS);
}

static void open_node(void *unused)
{
	struct rdsib_endpoint name = name_on(sim_host->index);
	struct socket *sock = &sockets[sim_host->index];

	for (int i = 0; i < SIM_DEVICES; i++) {
		struct in6_addr addr = node_address(sim_host->index, i, false);

		sim_address_add(&sim_host->devices[i], &addr);
	}
	sim_require(!node_load() && !node_socket(sock) && !node_bind(sock, &name),
		    "a node does not start");
}

static void close_node(void *unused)
{
	while (nr_extras[sim_host->index])
		node_close(&extras[sim_host->index][--nr_extras[sim_host->index]]);
	node_close(&sockets[sim_host->index]);
	node_unload();
}

static void send_to_other(void *len)
{
	struct node_message message = { name_on(!sim_host->index), { { payload, *(int *)len } } };

	sim_require(node_send(&sockets[sim_host->index], &message) == *(int *)len, "a send fails");
}

void stage_send(struct sim_host *from)
{
	run_on(from, send_to_other, &(int) { 4 });
}

/* This one needs a grant. */
void stage_send_long(struct sim_host *from)
{
	run_on(from, send_to_other, &(int) { sizeof(payload) });
}

static void send_lent(void *unused)
{
	struct socket *sock = &sockets[sim_host->index];
	u64 control[4];
	u32 cookie = 0;
	struct node_message message = {
		name_on(!sim_host->index), { { sim_user_pages(sim_host, SZ_128K), SZ_128K } },
		control, .flags = MSG_ZEROCOPY,
	};

	sock_set_flag(sock->sk, SOCK_ZEROCOPY);
	node_add_cmsg(&message, RDS_CMSG_ZCOPY_COOKIE, &cookie, sizeof(cookie));
	sim_require(node_send(sock, &message) == SZ_128K, "a send fails");
}

void stage_send_lent(struct sim_host *from)
{
	run_on(from, send_lent, NULL);
}

struct burst {
	u16 port;
	int count;
};

static void send_with_receipts(void *arg)
{
	struct rdsib_receipt_args args = { .flags = RDSIB_RECEIPT_NOTIFY_ME };
	u64 control[4];
	struct node_message message = { name_on(!sim_host->index), .control = control };
	const struct burst *burst = arg;

	message.name.port = burst->port;
	node_add_cmsg(&message, RDSIB_CMSG_RECEIPT, &args, sizeof(args));
	for (int left = burst->count; left; left--)
		sim_require(!node_send(&sockets[sim_host->index], &message), "a send fails");
}

void stage_send_with_receipts(struct sim_host *from, u16 port, int count)
{
	run_on(from, send_with_receipts, &(struct burst) { port, count });
}

static void set_reassembly_budget(void *kb)
{
	struct rdsib_node_tunables budgets = rdsib_node_tunables;

	budgets.reassembly_budget_kb = *(unsigned int *)kb;
	node_set_budgets(&budgets);
}

void stage_set_reassembly_budget(struct sim_host *host, unsigned int kb)
{
	run_on(host, set_reassembly_budget, &kb);
}

static void cancel_all(void *unused)
{
	sim_require(!node_cancel(&sockets[sim_host->index], NULL), "a cancel fails");
}

void stage_cancel(struct sim_host *from)
{
	run_on(from, cancel_all, NULL);
}

static void act_on_sessions(void *action)
{
	node_act_on_sessions(*(enum node_action *)action, NULL);
}

void stage_act(struct sim_host *host, enum node_action action)
{
	run_on(host, act_on_sessions, &action);
}

static void fail_first_port(void *unused)
{
	fabric_fail_links(&sim_host->devices[0], RDSIB_FAIL_PORT_DOWN);
}

void stage_fail_first_port(struct sim_host *host)
{
	run_on(host, fail_first_port, NULL);
}

static int set_group_option(struct socket *sock, int option)
{
	struct rdsib_endpoint group = node_group(1, false);

	return node_set_name_option(sock, option, &group);
}

static void change_group(void *option)
{
	sim_require(!set_group_option(&sockets[sim_host->index], *(int *)option),
		    "a join or a leave fails");
}

void stage_join(struct sim_host *host)
{
	run_on(host, change_group, &(int) { RDSIB_JOIN });
}

void stage_leave(struct sim_host *host)
{
	run_on(host, change_group, &(int) { RDSIB_LEAVE });
}

static void send_to_group(void *unused)
{
	struct node_message message = { node_group(1, false) };

	sim_require(!node_send(&sockets[sim_host->index], &message), "a send fails");
}

void stage_send_to_group(struct sim_host *from)
{
	run_on(from, send_to_group, NULL);
}

static void flood_group(void *done)
{
	struct node_message message = { node_group(1, false), { { payload, SZ_64K } } };

	for (int i = 0; i < 256; i++)
		sim_require(node_send(&sockets[sim_host->index], &message) == SZ_64K,
			    "a send fails");
	*(bool *)done = true;
}

void stage_flood_group(struct sim_host *from, bool *done)
{
	run_on(from, flood_group, done);
}

static void join_extra(void *addr)
{
	struct socket *sock = &extras[sim_host->index][nr_extras[sim_host->index]++];
	struct rdsib_endpoint name = { *(struct in6_addr *)addr, 0, STAGE_PORT };

	sim_require(!node_socket(sock) && !node_bind(sock, &name) &&
		    !set_group_option(sock, RDSIB_JOIN), "another socket cannot join");
}

void stage_join_extra(struct sim_host *host, struct in6_addr addr)
{
	run_on(host, join_extra, &addr);
}

static void join_from_loopback(void *joined)
{
	struct socket members[RDSIB_MAX_GROUP];
	struct rdsib_endpoint name = { .port = STAGE_PORT };
	int count = 0, err = 0;

	current->user = &sim_host->users[1];
	for (; !err && count < RDSIB_MAX_GROUP; count++) {
		ipv6_addr_set_v4mapped(htonl(0x7f000001 + count), &name.addr);
		sim_require(!node_socket(&members[count]) && !node_bind(&members[count], &name),
			    "a socket cannot be bound");
		err = set_group_option(&members[count], RDSIB_JOIN);
	}
	sim_require(!err || err == -ENOSPC, "a join gives %d", err);
	*(int *)joined = count - !!err;
	while (count--)
		node_close(&members[count]);
}

int stage_join_from_loopback(struct sim_host *host)
{
	static int joined;

	joined = 0;
	run_on(host, join_from_loopback, &joined);
	return joined;
}

static void count_receipts(const struct node_message *message)
{
	struct msghdr header = {
		.msg_control = message->control, .msg_controllen = message->control_len
	};
	struct cmsghdr *cmsg;

	for_each_cmsghdr(cmsg, &header)
		receipts += cmsg->cmsg_type == RDS_CMSG_RDMA_STATUS &&
			    !((struct rds_rdma_notify *)CMSG_DATA(cmsg))->status;
}

u32 stage_receipts(void)
{
	return receipts;
}

static void read_all(void *unused)
{
	for (messages_read = 0;;) {
		u64 control[8] = {};
		const struct cmsghdr *cmsg = (const void *)control;
		struct node_message message = {
			.control = control, .control_len = sizeof(control), .flags = MSG_DONTWAIT,
		};

		if (node_receive(&sockets[sim_host->index], &message) < 0)
			return;
		messages_read += !ipv6_addr_any(&message.name.addr);
		count_receipts(&message);
		if (cmsg->cmsg_type == RDS_CMSG_ZCOPY_COMPLETION)
			completions += ((struct rds_zcopy_cookies *)CMSG_DATA(cmsg))->num;
	}
}

u32 stage_completions(void)
{
	return completions;
}

int stage_read(struct sim_host *host)
{
	run_on(host, read_all, NULL);
	return messages_read;
}

static void run_race(const struct race *race)
{
	printf("%s\n", race->name);
	completions = 0;
	receipts = 0;
	sim_world_begin(1, 2);
	fabric_begin();
	run_on(LEADER, open_node, NULL);
	run_on(FOLLOWER, open_node, NULL);
	race->run();
	run_on(LEADER, close_node, NULL);
	run_on(FOLLOWER, close_node, NULL);
	sim_run_for(5 * NSEC_PER_SEC);
	sim_require(list_empty(&LEADER->tasks) && list_empty(&FOLLOWER->tasks), "an unload hangs");
}

int main(int argc, char **argv)
{
	const char *only;
	int count = 0;

	sim_tracing = argc > 1 && !strcmp(argv[1], "-t");
	only = argc > 1 + sim_tracing ? argv[1 + sim_tracing] : NULL;
	for (const struct race *race = races; race->name; race++) {
		if (only && strcmp(only, race->name))
			continue;
		run_race(race);
		count++;
	}
	printf("%d races end well\n", count);
	return !count;
}
