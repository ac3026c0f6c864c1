// SPDX-License-Identifier: GPL-2.0
#include "presence.h"

#include <time.h>	/* <linux/errqueue.h> needs struct timespec */
#include <linux/errqueue.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#define MOST_MEMBERS	512

struct query {
	int fd, wait_ms;
	union {
		struct rds_rdma_notify receipt;
		struct rdsib_event event;
		unsigned int count;
		rds_tos_t tos;
	};
};

struct message with_receipt(union address to, size_t len, unsigned int number, uint64_t flags)
{
	const struct rdsib_receipt_args args = { TOKEN(number), flags };
	struct message message = { .to = to, .len = len, .number = number };

	attach(&message, RDSIB_CMSG_RECEIPT, &args, sizeof(args));
	return message;
}

void send_for_receipt(struct end from, union address to, size_t len, unsigned int number)
{
	post(from, with_receipt(to, len, number, RDSIB_RECEIPT_NOTIFY_ME));
}

/* MSG_PEEK leaves a message, but takes a status. */
static bool take_receipt(struct query *query)
{
	struct received got = {
		.msg.msg_control = got.control,
		.msg.msg_controllen = CMSG_SPACE(sizeof(query->receipt)),
	};

	OK(recvmsg(query->fd, &got.msg, MSG_PEEK));
	if (got.msg.msg_controllen)
		get_cmsg(&got, SOL_RDS, RDS_CMSG_RDMA_STATUS, &query->receipt,
			 sizeof(query->receipt));
	return got.msg.msg_controllen;
}

static void do_next_receipt(void *query)
{
	WAIT_FOR(take_receipt(query));
}

struct rds_rdma_notify next_receipt(struct end at)
{
	struct query query = { .fd = at.fd };

	RUN_ON(at.node, do_next_receipt, &query);
	return query.receipt;
}

void expect_receipt(struct end at, unsigned int number, int status)
{
	struct rds_rdma_notify receipt = next_receipt(at);

	CHECK_EQ(receipt.user_token - TOKEN(0), number);
	CHECK_EQ(receipt.status, status);
}

int try_name(struct end end, int option, union address name)
{
	return try_option(end, option, &name, address_length(name));
}

void watch_port(struct end watcher, union address port)
{
	OK(try_name(with_events(watcher), RDSIB_WATCH, port));
}

static void do_get_tos(void *arg)
{
	struct query *query = arg;

	OK(ioctl(query->fd, SIOCRDSGETTOS, &query->tos));
}

struct end open_beside(struct end end)
{
	struct end other = open_at(end.node, with_port(end.addr, 0));
	struct query query = { .fd = end.fd };

	RUN_ON(end.node, do_get_tos, &query);
	set_tos(other, query.tos);
	return other;
}

static void do_kill(void *fd)
{
	pid_t owner = OK(fork());

	if (!owner)
		_exit(pause());
	OK(close(*(int *)fd));
	OK(kill(owner, SIGKILL));
	OK(waitpid(owner, NULL, 0));
}

void kill_end(struct end end)
{
	RUN_ON(end.node, do_kill, &end.fd);
}

static void read_event(int fd, struct rdsib_event *event)
{
	static const int errors[] = {
		[RDSIB_EVENT_PORT_UP] = ENOMSG,
		[RDSIB_EVENT_PORT_DOWN] = ENOTCONN,
		[RDSIB_EVENT_OVERFLOW] = ENOBUFS,
	};
	struct sock_extended_err error;
	struct received got;

	CHECK_EQ(receive(fd, &got, MSG_ERRQUEUE), sizeof(*event));
	memcpy(event, got.data, sizeof(*event));
	get_cmsg(&got, SOL_RDS, RDSIB_CMSG_EVENT, &error, sizeof(error));
	CHECK(event->type < ARRAY_SIZE(errors));
	if (event->type >= RDSIB_EVENT_PORT_UP)
		CHECK_EQ(error.ee_errno, errors[event->type]);
}

/* Leaves the type 0 if none comes. */
static void do_next_port_event(void *arg)
{
	struct query *query = arg;
	struct pollfd errors = { .fd = query->fd };

	awaited = "waiting for an event about a port";
	while (!query->event.type && OK(poll(&errors, 1, query->wait_ms))) {
		read_event(query->fd, &query->event);
		if (query->event.type < RDSIB_EVENT_PORT_UP)
			query->event.type = 0;
	}
	awaited = NULL;
}

static struct rdsib_event port_event_within(struct end at, int ms)
{
	struct query query = { .fd = at.fd, .wait_ms = ms, .event = { 0 } };

	RUN_ON(at.node, do_next_port_event, &query);
	return query.event;
}

struct rdsib_event next_port_event(struct end at)
{
	return port_event_within(at, -1);
}

void expect_no_port_event(struct end at)
{
	struct rdsib_event event = port_event_within(at, QUIET_MS);

	if (event.type)
		fail("event %u came for port %u, with reason %u", event.type, ntohs(event.port),
		     event.reason);
}

static bool is_about(const struct rdsib_event *event, union address port)
{
	const struct sockaddr_in6 name = as_ipv6(port).in6;

	return !memcmp(event->addr, &name.sin6_addr, sizeof(event->addr)) &&
	       event->port == name.sin6_port && event->scope_id == name.sin6_scope_id;
}

static void check_change(const struct rdsib_event *event, int flags, int reason, uint32_t unread)
{
	CHECK_EQ(event->reason, reason);
	CHECK_EQ(event->type, reason ? RDSIB_EVENT_PORT_DOWN : RDSIB_EVENT_PORT_UP);
	CHECK_EQ(event->flags, flags);
	CHECK_EQ(event->count, unread);
}

void expect_down(struct end at, union address port, int reason, uint32_t unread)
{
	struct rdsib_event event = next_port_event(at);

	check_change(&event, 0, reason, unread);
	CHECK(is_about(&event, port));
}

void expect_up(struct end at, union address port)
{
	expect_down(at, port, 0, 0);
}

/* The leaves of an earlier case may still be on their way, so each process has its own port. */
union address group_for(struct end member)
{
	const char *name = member.addr.sa.sa_family == AF_INET ? "239.77.0.1" : "ff15::77:1";

	return with_port(ip(name), 1024 + getpid() % 60000);
}

struct end joined(struct end end, union address group)
{
	OK(try_name(with_events(end), RDSIB_JOIN, group));
	return end;
}

static void do_count_members(void *arg)
{
	struct rdsib_member members[MOST_MEMBERS];
	socklen_t len = sizeof(members);
	struct query *query = arg;

	OK(getsockopt(query->fd, SOL_RDS, RDSIB_MEMBERS, members, &len));
	query->count = len / sizeof(members[0]);
}

unsigned int count_members(struct end member)
{
	struct query query = { .fd = member.fd };

	RUN_ON(member.node, do_count_members, &query);
	return query.count;
}

void introduce(struct end a, struct end b)
{
	struct end pinger = open_beside(a);

	send_one(pinger, with_port(b.addr, 0), 0, 0);
	expect_one(pinger, with_port(b.addr, 0), 0, 0);
	close_end(pinger);
}

static bool is_first_of_its_node(const struct end *members, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (members[i].node == members[index].node)
			return false;
	return true;
}

union address form_group(const struct end *members, size_t count)
{
	union address group = group_for(members[0]);

	for (size_t i = 0; i < count; i++) {
		for (size_t j = 0; j < i && is_first_of_its_node(members, i); j++)
			if (is_first_of_its_node(members, j))
				introduce(members[j], members[i]);
		joined(members[i], group);
	}
	for (size_t i = 0; i < count; i++)
		expect_joins(members[i], members, count);
	return group;
}

void expect_leaves(struct end at, const struct end *others, size_t count, int reason,
		   uint32_t unread)
{
	bool told[MOST_MEMBERS] = { false };
	size_t left = count;

	for (size_t i = 0; i < count; i++) {
		told[i] = others[i].node == at.node && others[i].fd == at.fd;
		left -= told[i];
	}
	for (; left; left--) {
		struct rdsib_event event = next_port_event(at);
		size_t i = 0;

		check_change(&event, RDSIB_EVENT_F_MEMBER, reason, unread);
		while (i < count && !is_about(&event, others[i].addr))
			i++;
		CHECK(i < count && !told[i]);
		told[i] = true;
	}
}

void expect_joins(struct end at, const struct end *others, size_t count)
{
	expect_leaves(at, others, count, 0, 0);
}

void pass_over_in_doubt(struct end at, union address from, size_t len, unsigned int number)
{
	check_address(next_sender(at), from);
	if ((size_t)next_size(at) == len)
		expect_one(at, from, len, number);
}

void check_all_hear_all(const struct end *members, size_t count, union address group)
{
	for (size_t from = 0; from < count; from++) {
		send_one(members[from], group, 200, from);
		for (size_t to = 0; to < count; to++)
			if (to != from)
				expect_one(members[to], members[from].addr, 200, from);
	}
}
