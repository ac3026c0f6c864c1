// SPDX-License-Identifier: GPL-2.0
/* The send and receive calls, and their flags. */
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "lib/netlink.h"
#include "lib/system.h"

/* A socket here on which the peer's message 0, of @len bytes, waits. */
static struct pair with_message(size_t len)
{
	struct pair pair = { open_on(HERE), open_on(PEER) };

	send_one(pair.there, pair.here.addr, len, 0);
	CHECK(poll_for(pair.here, POLLIN, -1));
	return pair;
}

static bool is_message(const void *data, size_t len, unsigned int number)
{
	char want[256];

	random_fill(want, len, number);
	return !memcmp(data, want, len);
}

/* Returns an address that faults, with @good usable bytes before it. */
static char *bad_pointer(size_t good)
{
	char *area = map_shared(good + MIB);

	OK(mprotect(area + good, MIB, PROT_NONE));
	return area + good;
}

TEST(empty_message)
{
	struct pair pair = with_message(0);

	expect_one(pair.here, pair.there.addr, 0, 0);
	expect_nothing(pair.here);
}

TEST(sizes_around_boundaries)
{
	struct end here = open_on(HERE), there = open_on(PEER);

	set_sndbuf(here, MIB);
	for (size_t power = 2; power <= 256 * KIB; power *= 2) {
		for (size_t len = power - 1; len <= power + 1; len++) {
			send_one(here, there.addr, len, len);
			expect_one(there, here.addr, len, len);
		}
	}
}

TEST_WITHIN(largest_message, 30)
{
	struct end here = open_on(HERE), there = open_on(PEER), beside = open_on(HERE);

	set_sndbuf(here, 2 * RDSIB_MAX_MESSAGE);
	FAILS(try_send(here, there.addr, RDSIB_MAX_MESSAGE + 1, 0, 0), EMSGSIZE);
	send_one(here, there.addr, RDSIB_MAX_MESSAGE, 1);
	expect_one(there, here.addr, RDSIB_MAX_MESSAGE, 1);
	send_one(here, beside.addr, RDSIB_MAX_MESSAGE, 2);
	expect_one(beside, here.addr, RDSIB_MAX_MESSAGE, 2);
}

TEST(larger_than_send_buffer)
{
	struct end here = open_on(HERE), there = open_on(PEER);

	set_option(here, SOL_SOCKET, SO_SNDBUF, SMALL_BUFFER);
	CHECK_EQ(get_option(here.fd, SOL_SOCKET, SO_SNDBUF), 2 * SMALL_BUFFER);
	FAILS(try_send(here, there.addr, SMALL_BUFFER + 1, 0, 0), EMSGSIZE);
	send_one(here, there.addr, SMALL_BUFFER, 1);
	expect_one(there, here.addr, SMALL_BUFFER, 1);
}

TEST(send_needs_no_connection)
{
	send_one(open_on(HERE), silent_host(0), 100, 0);
}

TEST(ping)
{
	struct end here = open_on(HERE);

	for (enum node node = HERE; node <= PEER; node++) {
		send_one(here, ipv4_of(node), 0, 0);
		expect_one(here, ipv4_of(node), 0, 0);
		send_one(here, ipv4_of(node), 100, 0);
		expect_one(here, ipv4_of(node), 0, 0);
	}
	expect_nothing(here);
}

TEST(nobody_on_the_port)
{
	struct end here = open_on(HERE), there = open_on(PEER), gone = open_on(PEER);
	struct watch dropped = watch(PEER, "drop_no_port");

	close_end(gone);
	send_one(here, gone.addr, 100, 0);
	WAIT_FOR(rise(dropped) == 1);
	exchange(here, there);
	WAIT_FOR(!unacked(here));
	CHECK_EQ(poll_for(here, POLLIN, QUIET_MS), 0);
	CHECK_EQ(get_option(here.fd, SOL_SOCKET, SO_ERROR), 0);
	expect_nothing(open_at(PEER, gone.addr));
}

static long send_with_cmsg(int fd, int level, int type)
{
	struct cmsghdr cmsg = { .cmsg_len = CMSG_LEN(0), .cmsg_level = level, .cmsg_type = type };
	const struct msghdr msg = { .msg_control = &cmsg, .msg_controllen = sizeof(cmsg) };

	return sendmsg(fd, &msg, 0);
}

TEST(unknown_control_messages)
{
	struct end here = open_on(HERE), there = open_on(PEER);

	connect_to(here.fd, there.addr);
	FAILS(send_with_cmsg(here.fd, SOL_RDS, 99), EINVAL);
	OK(send_with_cmsg(here.fd, SOL_IP, 99));
	expect_one(there, here.addr, 0, 0);
	expect_nothing(there);
}

TEST(send_from_bad_pointer)
{
	struct end here = open_on(HERE), there = open_on(PEER);
	const char *bad = bad_pointer(64 * KIB);

	connect_to(here.fd, there.addr);
	exchange(here, there);
	FAILS(send(here.fd, bad, 100, 0), EFAULT);
	FAILS(send(here.fd, bad - 50, 100, 0), EFAULT);
	FAILS(send(here.fd, bad - 64 * KIB, 65 * KIB, 0), EFAULT);
	exchange(here, there);
}

TEST(receive_to_bad_pointer)
{
	struct pair pair = with_message(100);
	char *bad = bad_pointer(64 * KIB);

	FAILS(recv(pair.here.fd, bad, 100, 0), EFAULT);
	FAILS(recv(pair.here.fd, bad - 50, 100, 0), EFAULT);
	expect_one(pair.here, pair.there.addr, 100, 0);
}

TEST(read_and_readv)
{
	struct pair pair = with_message(100);
	char data[200];
	const struct iovec parts[] = { { data, 7 }, { data + 7, 0 }, { data + 7, 150 } };

	CHECK_EQ(read(pair.here.fd, data, 0), 0);
	CHECK_EQ(read(pair.here.fd, data, sizeof(data)), 100);
	CHECK(is_message(data, 100, 0));
	send_one(pair.there, pair.here.addr, 120, 1);
	CHECK_EQ(readv(pair.here.fd, parts, ARRAY_SIZE(parts)), 120);
	CHECK(is_message(data, 120, 1));
}

TEST(write_and_writev)
{
	struct end here = open_on(HERE), there = open_on(PEER);
	char data[100];
	const struct iovec parts[] = { { data, 7 }, { data + 7, 0 }, { data + 7, 93 } };

	random_fill(data, sizeof(data), 0);
	connect_to(here.fd, there.addr);
	CHECK_EQ(write(here.fd, data, sizeof(data)), 100);
	expect_one(there, here.addr, 100, 0);
	CHECK_EQ(writev(here.fd, parts, ARRAY_SIZE(parts)), 100);
	expect_one(there, here.addr, 100, 0);
}

#define BATCH	4

struct batch {
	char data[BATCH][100];
	struct iovec parts[BATCH];
	struct mmsghdr msgs[BATCH];
};

static void prepare_batch(struct batch *batch)
{
	memset(batch, 0, sizeof(*batch));
	for (int i = 0; i < BATCH; i++) {
		batch->parts[i] = (struct iovec){ batch->data[i], sizeof(batch->data[i]) };
		batch->msgs[i].msg_hdr.msg_iov = &batch->parts[i];
		batch->msgs[i].msg_hdr.msg_iovlen = 1;
	}
}

TEST(recvmmsg)
{
	struct end here = open_on(HERE);
	struct batch batch;

	prepare_batch(&batch);
	send_many(open_on(PEER), here.addr, 60, BATCH);
	CHECK_EQ(recvmmsg(here.fd, batch.msgs, BATCH, 0, NULL), BATCH);
	for (int i = 0; i < BATCH; i++) {
		CHECK_EQ(batch.msgs[i].msg_len, 60);
		CHECK(is_message(batch.data[i], 60, i));
	}
}

TEST(sendmmsg)
{
	struct end here = open_on(HERE), there = open_on(PEER);
	struct batch batch;

	prepare_batch(&batch);
	for (int i = 0; i < BATCH; i++)
		random_fill(batch.data[i], 100, i);
	connect_to(here.fd, there.addr);
	CHECK_EQ(sendmmsg(here.fd, batch.msgs, BATCH, 0), BATCH);
	expect_many(there, here.addr, 100, BATCH);
}

TEST(peek)
{
	struct pair pair = with_message(100);
	char data[100];

	CHECK_EQ(recv(pair.here.fd, data, 0, MSG_PEEK | MSG_TRUNC), 100);
	CHECK_EQ(recv(pair.here.fd, data, sizeof(data), MSG_PEEK), 100);
	CHECK(is_message(data, 100, 0));
	expect_one(pair.here, pair.there.addr, 100, 0);
	expect_nothing(pair.here);
}

TEST(truncation)
{
	struct pair pair = with_message(1000);
	struct received got;

	CHECK_EQ(receive(pair.here.fd, &got, 0), sizeof(got.data));
	CHECK_EQ(got.msg.msg_flags, MSG_TRUNC);
	CHECK(is_message(got.data, sizeof(got.data), 0));

	send_one(pair.there, pair.here.addr, 1000, 1);
	CHECK_EQ(receive(pair.here.fd, &got, MSG_TRUNC), 1000);
	CHECK_EQ(got.msg.msg_flags, MSG_TRUNC);
	CHECK(is_message(got.data, sizeof(got.data), 1));

	send_one(pair.there, pair.here.addr, sizeof(got.data), 2);
	CHECK_EQ(receive(pair.here.fd, &got, 0), sizeof(got.data));
	CHECK_EQ(got.msg.msg_flags, 0);
}

TEST(waitall_gives_one_message)
{
	struct pair pair = with_message(10);
	struct received got;

	send_one(pair.there, pair.here.addr, 20, 1);
	CHECK_EQ(receive(pair.here.fd, &got, MSG_WAITALL), 10);
	CHECK_EQ(receive(pair.here.fd, &got, MSG_WAITALL), 20);
}

TEST(harmless_send_flags)
{
	const int flags[] = { MSG_NOSIGNAL, MSG_EOR, MSG_MORE };
	struct end here = open_on(HERE), there = open_on(PEER);

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		CHECK_EQ(try_send(here, there.addr, 10, i, flags[i]), 10);
		expect_one(there, here.addr, 10, i);
	}
}

TEST(no_urgent_data)
{
	struct pair pair = with_message(10);
	struct received got;

	FAILS(try_send(pair.here, pair.there.addr, 1, 0, MSG_OOB), EOPNOTSUPP);
	FAILS(receive(pair.here.fd, &got, MSG_OOB), EOPNOTSUPP);
	expect_one(pair.here, pair.there.addr, 10, 0);
}
