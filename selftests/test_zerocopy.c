// SPDX-License-Identifier: GPL-2.0
/* MSG_ZEROCOPY, and the completions that hand a buffer back. */
#include <sys/mman.h>

#include "lib/netlink.h"
#include "lib/remote.h"
#include "lib/system.h"

#define COOKIE(number)	(0xc0000000 + (number))
#define MAX_UNREAD	65536

static struct end open_sender(void)
{
	struct end end = open_on(HERE);

	forbid_leaks(HERE);
	set_option(end, SOL_SOCKET, SO_ZEROCOPY, 1);
	set_sndbuf(end, 4 * MIB);
	return end;
}

/* The bytes of a numbered message, at an odd address. */
static struct buffer payload(size_t len, unsigned int number)
{
	struct buffer buffer = part(new_buffer(HERE, len + 11), 11, len);

	random_fill((void *)(uintptr_t)buffer.vec.addr, len, number);
	return buffer;
}

static struct message lent_message(union address to, unsigned int number)
{
	struct message message = note_to(to, number);
	const uint32_t cookie = COOKIE(number);

	message.flags = MSG_ZEROCOPY | MSG_DONTWAIT;
	attach(&message, RDS_CMSG_ZCOPY_COOKIE, &cookie, sizeof(cookie));
	return message;
}

/* Sends the buffer itself, in two pieces. */
static long try_lend(struct end from, struct message message, struct buffer buffer)
{
	char *data = (char *)(uintptr_t)buffer.vec.addr;
	size_t third = buffer.vec.bytes / 3;
	struct iovec pieces[] = { { data, third }, { data + third, buffer.vec.bytes - third } };
	const struct msghdr msg = {
		.msg_name = &message.to, .msg_namelen = address_length(message.to),
		.msg_iov = pieces, .msg_iovlen = ARRAY_SIZE(pieces),
		.msg_control = message.control, .msg_controllen = message.control_len,
	};

	return sendmsg(from.fd, &msg, message.flags);
}

static struct buffer lend(struct end from, union address to, size_t len, unsigned int number)
{
	struct buffer buffer = payload(len, number);

	CHECK_EQ(OK(try_lend(from, lent_message(to, number), buffer)), len);
	return buffer;
}

/* The numbers of the messages that a receive completed, as bits. */
static uint64_t completed_by(struct received *got)
{
	struct rds_zcopy_cookies done;
	uint64_t numbers = 0;

	get_cmsg(got, SOL_RDS, RDS_CMSG_ZCOPY_COMPLETION, &done, sizeof(done));
	CHECK(done.num >= 1 && done.num <= RDS_MAX_ZCOOKIES);
	for (unsigned int i = 0; i < done.num; i++) {
		CHECK_LE(done.cookies[i] - COOKIE(0), 63);
		numbers |= 1ULL << (done.cookies[i] - COOKIE(0));
	}
	CHECK_EQ(__builtin_popcountll(numbers), done.num);
	return numbers;
}

static uint64_t next_completions(struct end from)
{
	struct received got;

	CHECK_EQ(poll_for(from, POLLIN, -1), POLLIN);
	CHECK_EQ(OK(receive(from.fd, &got, MSG_DONTWAIT)), 0);
	return completed_by(&got);
}

/* Each of the first @count completes once. A buffer is overwritten as soon as it is free. */
static void reclaim(struct end from, const struct buffer *buffers, unsigned int count)
{
	for (uint64_t owed = (1ULL << count) - 1; owed;) {
		uint64_t numbers = next_completions(from);

		CHECK_EQ(numbers & ~owed, 0);
		owed &= ~numbers;
		for (unsigned int i = 0; i < count; i++)
			if (numbers >> i & 1)
				scribble(buffers[i]);
	}
	CHECK_EQ(poll_for(from, POLLIN, 0), 0);
}

TEST_BOTH(completion_frees_the_buffer)
{
	const size_t lengths[] = { 0, 1, PAGE, 70001, MIB + 1 };
	struct end from = open_sender(), to = open_on(node);
	struct buffer buffers[ARRAY_SIZE(lengths)];

	set_rcvbuf(to, 4 * MIB);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		buffers[i] = lend(from, to.addr, lengths[i], i);
		send_one(from, to.addr, 10, 100 + i);
	}
	reclaim(from, buffers, ARRAY_SIZE(buffers));
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		expect_one(to, from.addr, lengths[i], i);
		expect_one(to, from.addr, 10, 100 + i);
	}
	expect_nothing(from);
}

TEST(resets_lose_no_message_and_no_completion)
{
	struct pair ends = open_fresh_pair();
	struct buffer buffers[5 * RDS_MAX_ZCOOKIES];
	const size_t len = 50 * KIB;
	struct watch reconnects;

	forbid_leaks(HERE);
	set_option(ends.here, SOL_SOCKET, SO_ZEROCOPY, 1);
	set_sndbuf(ends.here, 4 * MIB);
	set_rcvbuf(ends.there, 4 * MIB);
	exchange(ends.here, ends.there);
	reconnects = watch_session(ends.here, ends.there.addr, "reconnects");
	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++) {
		buffers[i] = lend(ends.here, ends.there.addr, len, i);
		if (i % 16 == 8)
			reset_session(ends.here, ends.there.addr);
	}
	reclaim(ends.here, buffers, ARRAY_SIZE(buffers));
	expect_many(ends.there, ends.here.addr, len, ARRAY_SIZE(buffers));
	CHECK_GE(rise(reconnects), 1);
}

TEST(completion_rides_on_a_message)
{
	struct end from = open_sender(), to = open_on(PEER);
	struct received got;

	lend(from, to.addr, PAGE, 3);
	CHECK_EQ(poll_for(from, POLLIN, -1), POLLIN);
	send_many(to, from.addr, 10, 2);
	WAIT_FOR(!unacked(to));

	/* Without room for it, it waits. */
	expect_one(from, to.addr, 10, 0);
	CHECK_EQ(receive(from.fd, &got, 0), 10);
	CHECK_EQ(completed_by(&got), 1 << 3);
	expect_nothing(from);
}

TEST(undelivered_messages_complete_too)
{
	struct end from = open_sender(), gone = open_on(PEER);
	struct buffer buffers[3];

	close_end(gone);
	buffers[0] = lend(from, gone.addr, PAGE, 0);
	buffers[1] = lend(from, silent_host(0), PAGE, 1);
	buffers[2] = lend(from, silent_host(1), PAGE, 2);
	OK(cancel(from.fd, silent_host(0)));
	evict_session(from, silent_host(1));
	reclaim(from, buffers, ARRAY_SIZE(buffers));
}

TEST_BOTH(messages_outlive_their_socket)
{
	struct end from = open_sender(), to = open_on(node);
	const unsigned int count = 4;

	set_rcvbuf(to, 4 * MIB);
	for (unsigned int i = 0; i < count; i++)
		lend(from, to.addr, 200 * KIB, i);
	close_end(from);
	expect_many(to, from.addr, 200 * KIB, count);
}

TEST(refused_sends_never_complete)
{
	struct end from = open_sender(), plain = open_on(HERE), to = open_on(PEER);
	struct message good = lent_message(to.addr, 0), no_flag = good;
	struct message no_cookie = note_to(to.addr, 0), cut = no_cookie;
	struct buffer pages = new_buffer(HERE, 3 * PAGE);

	no_flag.flags = 0;
	no_cookie.flags = MSG_ZEROCOPY;
	cut.flags = MSG_ZEROCOPY;
	attach(&cut, RDS_CMSG_ZCOPY_COOKIE, "abc", 3);
	FAILS(try_lend(plain, good, pages), EINVAL);
	FAILS(try_lend(from, no_flag, pages), EINVAL);
	FAILS(try_lend(from, no_cookie, pages), EINVAL);
	FAILS(try_lend(from, cut, pages), EINVAL);

	protect(part(pages, 2 * PAGE, PAGE), PROT_NONE);
	FAILS(try_lend(from, good, pages), EFAULT);

	set_sndbuf(from, SMALL_BUFFER);
	send_until_full(from, silent_host(0), KIB);
	FAILS(try_lend(from, lent_message(silent_host(0), 0), part(pages, 0, PAGE)), EAGAIN);
	expect_no_note(from, to);
	CHECK_EQ(poll_for(from, POLLIN, QUIET_MS), 0);
}

TEST_WITHIN(unread_completions_are_bounded, 30)
{
	struct end from = open_sender(), gone = open_on(HERE);
	struct message message = lent_message(gone.addr, 0);
	struct buffer buffer = payload(0, 0);
	struct received got;

	close_end(gone);
	message.flags = MSG_ZEROCOPY;
	for (int i = 0; i < MAX_UNREAD; i++)
		OK(try_lend(from, message, buffer));
	FAILS(try_lend(from, message, buffer), EAGAIN);
	CHECK_EQ(receive(from.fd, &got, MSG_DONTWAIT), 0);
	OK(try_lend(from, message, buffer));
}

TEST(with_a_cookie_but_not_an_operation)
{
	struct scene s = scene_between(open_sender(), open_on(PEER), PAGE);
	struct message message = lent_message(s.region.owner.addr, 0), both = message;
	struct rds_rdma_args transfer = read_from(s.region, 0, s.local).transfer;
	struct rds_get_mr_args args = map_args(s.local, 0);
	struct buffer buffer = payload(NOTE_SIZE, 0);

	attach(&both, RDS_CMSG_RDMA_ARGS, &transfer, sizeof(transfer));
	FAILS(try_lend(s.user, both, buffer), EINVAL);

	attach(&message, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
	OK(try_lend(s.user, message, buffer));
	reclaim(s.user, &buffer, 1);
	expect_one(s.region.owner, s.user.addr, NOTE_SIZE, 0);
	check_usable(s.region.owner, (struct region){ s.user, s.local, cookie_of(HERE, args) });
}
