// SPDX-License-Identifier: GPL-2.0
#include "crowd.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include "netlink.h"
#include "user.h"

/* Descriptors and ports both count from here, above those that a case has otherwise. */
#define FIRST_FD	256
#define FIRST_PORT	20000
#define MAX_FILES	32768

struct crowd_call {
	struct crowd crowd;
	struct end other;
	size_t len;
	unsigned int value;
};

struct end member(struct crowd crowd, unsigned int index)
{
	struct end end = crowd.first;

	CHECK(index < crowd.count);
	end.fd += index;
	end.addr = with_port(end.addr, address_port(end.addr) + index);
	return end;
}

struct crowd members(struct crowd crowd, unsigned int first, unsigned int count)
{
	CHECK_LE(first + count, crowd.count);
	return (struct crowd){ member(crowd, first), count };
}

unsigned int member_index(struct crowd crowd, union address addr)
{
	unsigned int index = address_port(addr) - address_port(crowd.first.addr);

	CHECK(index < crowd.count);
	return index;
}

/* The function runs on the crowd's node, to which the crowd is HERE. */
static void on_crowd(struct crowd crowd, call_fn *fn, struct crowd_call call)
{
	call.crowd = crowd;
	call.crowd.first.node = HERE;
	RUN_ON(crowd.first.node, fn, &call);
}

void allow_many_files(void)
{
	const struct rlimit limit = { MAX_FILES, MAX_FILES };

	OK(setrlimit(RLIMIT_NOFILE, &limit));
}

static void do_open(void *arg)
{
	const struct crowd_call *call = arg;

	allow_many_files();
	become(call->value);
	for (unsigned int i = 0; i < call->crowd.count; i++) {
		struct end end = member(call->crowd, i);
		int fd = rds_socket();

		OK(bind_to(fd, end.addr));
		set_linger(fd, 0);
		CHECK_EQ(fcntl(fd, F_DUPFD_CLOEXEC, end.fd), end.fd);
		close(fd);
	}
	become(0);
}

struct crowd open_crowd_at(uid_t user, enum node node, union address host, unsigned int count)
{
	static unsigned int opened[PEER + 1] = { 0 };
	struct crowd crowd = {
		{ node, FIRST_FD + opened[node], with_port(host, FIRST_PORT + opened[node]) }, count
	};

	opened[node] += count;
	on_crowd(crowd, do_open, (struct crowd_call){ .value = user });
	return crowd;
}

struct crowd open_crowd(enum node node, unsigned int count)
{
	return open_crowd_at(0, node, ipv4_of(node), count);
}

static void do_set_rcvbuf(void *arg)
{
	const struct crowd_call *call = arg;

	for (unsigned int i = 0; i < call->crowd.count; i++)
		set_rcvbuf(member(call->crowd, i), call->value);
}

void set_crowd_rcvbuf(struct crowd crowd, int bytes)
{
	on_crowd(crowd, do_set_rcvbuf, (struct crowd_call){ .value = bytes });
}

void set_crowd_tos(struct crowd crowd, rds_tos_t tos)
{
	for (unsigned int i = 0; i < crowd.count; i++)
		set_tos(member(crowd, i), tos);
}

static void do_close(void *arg)
{
	const struct crowd_call *call = arg;

	for (unsigned int i = 0; i < call->crowd.count; i++)
		close_end(member(call->crowd, i));
}

void close_crowd(struct crowd crowd)
{
	on_crowd(crowd, do_close, (struct crowd_call){ 0 });
}

/* Returns false if the send buffer has filled with messages that stalls hold back. */
static bool room_comes(struct end from, union address to)
{
	struct session session;

	if (poll_for(from, POLLOUT, scaled(500)))
		return true;
	session = session_of(from, to);
	return !session.stalled_count && !session.stalled_all;
}

unsigned int flood(struct end from, struct crowd ports, size_t len, unsigned int each)
{
	unsigned int total = 0;

	for (unsigned int i = 0; i < ports.count; i++) {
		union address to = member(ports, i).addr;

		for (unsigned int number = 0; number < each;) {
			if (try_send(from, to, len, number, MSG_DONTWAIT) >= 0) {
				number++;
				total++;
				continue;
			}
			if (errno == ENOBUFS)
				break;
			FAILS(-1, EAGAIN);
			if (!room_comes(from, to))
				return total;
		}
	}
	return total;
}

static unsigned int *new_tally(struct crowd crowd)
{
	unsigned int *tally = calloc(crowd.count, sizeof(*tally));

	if (!tally)
		fail("out of memory");
	return tally;
}

static void do_expect_at(void *arg)
{
	const struct crowd_call *call = arg;
	unsigned int *next = new_tally(call->crowd);
	int epoll = OK(epoll_create1(EPOLL_CLOEXEC));

	for (unsigned int i = 0; i < call->crowd.count; i++) {
		struct epoll_event event = { EPOLLIN, { .u32 = i } };

		OK(epoll_ctl(epoll, EPOLL_CTL_ADD, member(call->crowd, i).fd, &event));
	}
	for (unsigned int left = call->value; left; left--) {
		struct epoll_event event;
		unsigned int index;

		CHECK_EQ(epoll_wait(epoll, &event, 1, -1), 1);
		index = event.data.u32;
		expect_one(member(call->crowd, index), call->other.addr, call->len, next[index]++);
	}
	close(epoll);
	free(next);
}

void expect_at_crowd(struct crowd ports, union address from, size_t len, unsigned int total)
{
	on_crowd(ports, do_expect_at,
		 (struct crowd_call){ .other.addr = from, .len = len, .value = total });
}

static void do_expect_from(void *arg)
{
	const struct crowd_call *call = arg;
	unsigned int *next = new_tally(call->crowd);

	for (unsigned int left = call->value; left; left--) {
		unsigned int index = member_index(call->crowd, next_sender(call->other));

		expect_one(call->other, member(call->crowd, index).addr, call->len, next[index]++);
	}
	free(next);
}

void expect_from_crowd(struct end at, struct crowd senders, size_t len, unsigned int total)
{
	struct crowd_call call = { senders, { HERE, at.fd, at.addr }, len, total };

	RUN_ON(at.node, do_expect_from, &call);
}
