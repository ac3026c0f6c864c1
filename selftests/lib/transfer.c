// SPDX-License-Identifier: GPL-2.0
/* Sending and receiving numbered messages. */
#include <stdlib.h>
#include <string.h>

#include "end.h"

struct transfer {
	int fd;
	union address other;
	size_t len;
	unsigned int first, count;
	int flags;
	long result;
};

static char *allocate(size_t len)
{
	char *data = malloc(len + 1);

	if (!data)
		fail("out of memory");
	return data;
}

static char *make_message(size_t len, unsigned int number)
{
	char *data = allocate(len);

	random_fill(data, len, number);
	return data;
}

/* Stops at the first error. */
static void do_send(void *arg)
{
	struct transfer *job = arg;

	for (unsigned int i = 0; i < job->count && job->result >= 0; i++) {
		char *data = make_message(job->len, job->first + i);

		job->result = sendto(job->fd, data, job->len, job->flags, &job->other.sa,
				     address_length(job->other));
		free(data);
	}
}

long try_send(struct end from, union address to, size_t len, unsigned int number, int flags)
{
	struct transfer job = { from.fd, to, len, number, .count = 1, .flags = flags };

	RUN_ON(from.node, do_send, &job);
	return job.result;
}

void send_one(struct end from, union address to, size_t len, unsigned int number)
{
	CHECK_EQ(OK(try_send(from, to, len, number, 0)), len);
}

void send_many(struct end from, union address to, size_t len, unsigned int count)
{
	struct transfer job = { from.fd, to, len, .count = count };

	RUN_ON(from.node, do_send, &job);
	CHECK_EQ(OK(job.result), len);
}

static void check_next_message(const struct transfer *job, unsigned int number)
{
	char *want = make_message(job->len, number), *got = allocate(job->len);
	union address from = { 0 };
	socklen_t from_len = sizeof(from);
	size_t len = OK(recvfrom(job->fd, got, job->len + 1, MSG_TRUNC, &from.sa, &from_len));

	if (len != job->len)
		fail("message %u has %zu bytes, expected %zu", number, len, job->len);
	if (memcmp(got, want, len))
		fail("the next message of %zu bytes is not number %u", len, number);
	check_address(from, job->other);
	CHECK_EQ(from_len, address_length(from));
	free(got);
	free(want);
}

static void do_expect(void *arg)
{
	const struct transfer *job = arg;

	for (unsigned int i = 0; i < job->count; i++)
		check_next_message(job, job->first + i);
}

void expect_one(struct end at, union address from, size_t len, unsigned int number)
{
	struct transfer job = { at.fd, from, len, number, .count = 1 };

	RUN_ON(at.node, do_expect, &job);
}

void expect_many(struct end at, union address from, size_t len, unsigned int count)
{
	struct transfer job = { at.fd, from, len, .count = count };

	RUN_ON(at.node, do_expect, &job);
}

static void do_expect_nothing(void *fd)
{
	char byte;

	sleep_ms(QUIET_MS);
	FAILS(recv(*(int *)fd, &byte, 1, MSG_DONTWAIT | MSG_TRUNC), EAGAIN);
}

void expect_nothing(struct end at)
{
	RUN_ON(at.node, do_expect_nothing, &at.fd);
}

void exchange(struct end a, struct end b)
{
	send_one(a, b.addr, 64, 1000);
	expect_one(b, a.addr, 64, 1000);
	send_one(b, a.addr, 64, 1001);
	expect_one(a, b.addr, 64, 1001);
}

unsigned int send_until_stalled(struct end from, union address to, size_t len)
{
	unsigned int count = 0;

	awaited = "waiting for ENOBUFS";
	for (;;) {
		if (try_send(from, to, len, count, MSG_DONTWAIT) >= 0)
			count++;
		else if (errno == EAGAIN)
			sleep_ms(2);
		else
			break;
	}
	FAILS(-1, ENOBUFS);
	awaited = NULL;
	return count;
}

unsigned int send_until_full(struct end from, union address to, size_t len)
{
	unsigned int count = 0;
	long result;

	while ((result = try_send(from, to, len, count, MSG_DONTWAIT)) >= 0)
		count++;
	FAILS(result, EAGAIN);
	return count;
}

long receive(int fd, struct received *into, int flags)
{
	struct iovec data = { into->data, sizeof(into->data) };

	memset(into, 0, sizeof(*into));
	into->msg = (struct msghdr){
		.msg_name = &into->from,
		.msg_namelen = sizeof(into->from),
		.msg_iov = &data,
		.msg_iovlen = 1,
		.msg_control = into->control,
		.msg_controllen = sizeof(into->control),
	};
	into->len = recvmsg(fd, &into->msg, flags);
	into->msg.msg_iov = NULL;
	return into->len;
}

void get_cmsg(struct received *from, int level, int type, void *data, size_t len)
{
	struct cmsghdr *cmsg = CMSG_FIRSTHDR(&from->msg);

	while (cmsg && (cmsg->cmsg_level != level || cmsg->cmsg_type != type))
		cmsg = CMSG_NXTHDR(&from->msg, cmsg);
	if (!cmsg)
		fail("no control message of level %d and type %d", level, type);
	CHECK_EQ(cmsg->cmsg_len, CMSG_LEN(len));
	memcpy(data, CMSG_DATA(cmsg), len);
}
