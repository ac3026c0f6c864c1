// SPDX-License-Identifier: GPL-2.0
/* MSG_ZEROCOPY, and the completions that hand a buffer back. */
#include <sys/mman.h>
#include <sys/resource.h>

#include "lib/netlink.h"
#include "lib/remote.h"
#include "lib/system.h"
#include "lib/user.h"

#define COOKIE(number)	(0xc0000000 + (number))
#define MAX_UNREAD	65536
#define RESET_MESSAGES	(5 * RDS_MAX_ZCOOKIES)
/* A message of the first length is copied, and the adapter reads one of the second in place. */
#define SHORT		(8 * KIB)
#define LONG		(128 * KIB)

static struct end as_sender(struct end end)
{
	forbid_leaks(HERE);
	set_option(end, SOL_SOCKET, SO_ZEROCOPY, 1);
	set_sndbuf(end, 8 * MIB);
	return end;
}

static struct end open_sender(void)
{
	return as_sender(open_on(HERE));
}

static struct pair connected_pair(void)
{
	struct pair ends = open_fresh_pair();

	set_rcvbuf(ends.there, 8 * MIB);
	exchange(as_sender(ends.here), ends.there);
	WAIT_FOR(!unacked(ends.here) && !unacked(ends.there));
	return ends;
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

/* The result is the number of bytes that were lent. */
static int64_t lend_across_resets(size_t len)
{
	struct pair ends = connected_pair();
	struct buffer buffers[RESET_MESSAGES];
	struct watch reconnects = watch_session(ends.here, ends.there.addr, "reconnects");
	struct watch lent = watch(HERE, "tx_bytes_lent");

	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++) {
		buffers[i] = lend(ends.here, ends.there.addr, len, i);
		if (i % 16 == 8)
			reset_session(ends.here, ends.there.addr);
	}
	reclaim(ends.here, buffers, ARRAY_SIZE(buffers));
	expect_many(ends.there, ends.here.addr, len, ARRAY_SIZE(buffers));
	CHECK_GE(rise(reconnects), 1);
	return rise(lent);
}

TEST(resets_lose_no_message_and_no_completion)
{
	CHECK_EQ(lend_across_resets(SHORT), 0);
}

TEST(resets_lose_no_lent_message_and_no_completion)
{
	/* Bytes that are replayed count again. */
	CHECK_GE(lend_across_resets(LONG), RESET_MESSAGES * LONG);
}

TEST(short_and_local_messages_complete_at_once)
{
	struct end from = open_sender(), to = open_on(HERE);
	struct watch lent = watch(HERE, "tx_bytes_lent");
	int64_t pinned = pinned_pages(HERE);
	struct received got;

	lend(from, silent_host(0), SHORT, 0);
	lend(from, to.addr, LONG, 1);
	CHECK_EQ(OK(receive(from.fd, &got, MSG_DONTWAIT)), 0);
	CHECK_EQ(completed_by(&got), 1 << 0 | 1 << 1);
	CHECK_LE(pinned_pages(HERE), pinned);
	CHECK_EQ(rise(lent), 0);
	expect_one(to, from.addr, LONG, 1);
}

static void check_pinned(int64_t before, size_t len)
{
	CHECK_GE(pinned_pages(HERE) - before, len / PAGE);
}

/* The message has the bytes that the pages held when it left, so the send made no copy. */
TEST(adapter_reads_the_pages)
{
	struct pair ends = open_fresh_pair();
	struct watch lent = watch(HERE, "tx_bytes_lent");
	struct buffer buffer;

	cut_path(HERE);
	buffer = lend(as_sender(ends.here), ends.there.addr, LONG, 0);
	fill(buffer, 7);
	mend_path(HERE);
	reclaim(ends.here, &buffer, 1);
	expect_one(ends.there, ends.here.addr, LONG, 7);
	CHECK_EQ(rise(lent), LONG);
}

/* Nothing that the peer sends arrives from now on, so the message stays in unacked frames. */
static struct buffer lend_unacked(struct pair ends)
{
	struct watch arrived = watch_session(ends.there, ends.here.addr, "rx_frames");
	struct buffer buffer;

	cut_path(PEER);
	buffer = lend(ends.here, ends.there.addr, LONG, 0);
	WAIT_FOR(rise(arrived) && session_of(ends.here, ends.there.addr).unacked_bytes);
	return buffer;
}

/* The next link needs the pages again, so the end of this one does not free them. */
TEST(pages_are_held_until_the_ack)
{
	struct pair ends = connected_pair();
	int64_t pinned = pinned_pages(HERE);
	struct buffer buffer = lend_unacked(ends);

	CHECK_EQ(poll_for(ends.here, POLLIN, QUIET_MS), 0);
	check_pinned(pinned, LONG);
	reset_session(ends.here, ends.there.addr);
	CHECK_EQ(poll_for(ends.here, POLLIN, QUIET_MS), 0);
	check_pinned(pinned, LONG);

	mend_path(PEER);
	reclaim(ends.here, &buffer, 1);
	WAIT_FOR(pinned_pages(HERE) <= pinned);
	expect_one(ends.there, ends.here.addr, LONG, 0);
}

/* The buffer has been overwritten since its completion, and none of that may arrive. */
static void expect_intact_or_nothing(struct pair ends)
{
	send_one(ends.here, ends.there.addr, 10, 1);
	next_sender(ends.there);
	if (next_size(ends.there) == LONG)
		expect_one(ends.there, ends.here.addr, LONG, 0);
	expect_one(ends.there, ends.here.addr, 10, 1);
	expect_nothing(ends.here);
}

/* The adapter may read the pages again for as long as the link lasts. */
TEST(cancel_with_a_silent_peer_waits_for_the_link)
{
	struct pair ends = connected_pair();
	struct buffer buffer = lend_unacked(ends);

	OK(cancel(ends.here.fd, ends.there.addr));
	if (poll_for(ends.here, POLLIN, QUIET_MS))
		CHECK(session_of(ends.here, ends.there.addr).state != RDSIB_SESSION_STATE_UP);
	reset_session(ends.here, ends.there.addr);
	reclaim(ends.here, &buffer, 1);
	mend_path(PEER);
	expect_intact_or_nothing(ends);
}

/* A peer that has evicted its end of the session looks like one that restarted. */
TEST(restart_frees_the_pages)
{
	struct pair ends = connected_pair();
	struct watch restarts = watch(HERE, "peer_restarts");
	struct buffer buffer = lend_unacked(ends);

	evict_session(ends.there, ends.here.addr);
	reset_session(ends.here, ends.there.addr);
	mend_path(PEER);
	reclaim(ends.here, &buffer, 1);
	expect_intact_or_nothing(ends);
	CHECK_EQ(rise(restarts), 1);
}

TEST(eviction_frees_the_pages)
{
	struct pair ends = connected_pair();
	int64_t pinned = pinned_pages(HERE);
	struct buffer buffer = lend_unacked(ends);

	evict_session(ends.here, ends.there.addr);
	reclaim(ends.here, &buffer, 1);
	WAIT_FOR(pinned_pages(HERE) <= pinned);
}

TEST(orphan_holds_its_pages_until_the_ack)
{
	struct pair ends = connected_pair();
	int64_t pinned = pinned_pages(HERE);
	struct buffer buffer = lend_unacked(ends);

	close_end(ends.here);
	OK(munmap((void *)(uintptr_t)(buffer.vec.addr / PAGE * PAGE), LONG));
	check_pinned(pinned, LONG);
	mend_path(PEER);
	expect_one(ends.there, ends.here.addr, LONG, 0);
	WAIT_FOR(pinned_pages(HERE) <= pinned);
}

TEST(orphan_frees_its_pages_when_it_expires)
{
	struct end from = open_sender();
	struct watch expired = watch(HERE, "drop_orphan_timeout");
	int64_t pinned = pinned_pages(HERE);

	set_sysctl(HERE, "orphan_timeout_s", 1);
	lend(from, silent_host(0), LONG, 0);
	check_pinned(pinned, LONG);
	close_end(from);
	WAIT_FOR(rise(expired) == 1);
	WAIT_FOR(pinned_pages(HERE) <= pinned);
}

/* The limit has room for one message, so the second is copied, and completes first. */
TEST(message_past_the_locked_memory_is_copied)
{
	const struct rlimit limit = { LONG * 3 / 2, LONG * 3 / 2 };
	struct pair ends = connected_pair();
	struct watch lent = watch(HERE, "tx_bytes_lent");
	struct buffer copied;

	OK(setrlimit(RLIMIT_MEMLOCK, &limit));
	cut_path(HERE);
	become(SOME_USER);
	lend(ends.here, ends.there.addr, LONG, 0);
	copied = lend(ends.here, ends.there.addr, LONG, 1);
	become(0);
	CHECK_EQ(next_completions(ends.here), 1 << 1);
	scribble(copied);
	mend_path(HERE);
	CHECK_EQ(next_completions(ends.here), 1 << 0);
	CHECK_EQ(rise(lent), LONG);

	/* The completion has given the room back. */
	become(SOME_USER);
	lend(ends.here, ends.there.addr, LONG, 2);
	CHECK_EQ(next_completions(ends.here), 1 << 2);
	CHECK_EQ(rise(lent), 2 * LONG);
	expect_many(ends.there, ends.here.addr, LONG, 3);
}

TEST(read_only_pages_are_lent)
{
	struct end from = open_sender(), to = open_on(PEER);
	struct watch lent = watch(HERE, "tx_bytes_lent");
	struct buffer pages = new_buffer(HERE, LONG);

	fill(pages, 0);
	protect(pages, PROT_READ);
	CHECK_EQ(OK(try_lend(from, lent_message(to.addr, 0), pages)), LONG);
	CHECK_EQ(next_completions(from), 1 << 0);
	expect_one(to, from.addr, LONG, 0);
	CHECK_EQ(rise(lent), LONG);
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

static void lend_in_vain(size_t len)
{
	struct end from = open_sender(), gone = open_on(PEER);
	struct buffer buffers[3];

	close_end(gone);
	buffers[0] = lend(from, gone.addr, len, 0);
	buffers[1] = lend(from, silent_host(0), len, 1);
	buffers[2] = lend(from, silent_host(1), len, 2);
	OK(cancel(from.fd, silent_host(0)));
	evict_session(from, silent_host(1));
	reclaim(from, buffers, ARRAY_SIZE(buffers));
}

TEST(undelivered_messages_complete_too)
{
	lend_in_vain(PAGE);
}

TEST(undelivered_lent_messages_complete_too)
{
	lend_in_vain(LONG);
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

TEST(refused_sends_pin_nothing)
{
	struct end from = open_sender(), to = open_on(PEER);
	struct buffer pages = new_buffer(HERE, LONG + PAGE);
	int64_t pinned = pinned_pages(HERE);

	protect(part(pages, LONG, PAGE), PROT_NONE);
	FAILS(try_lend(from, lent_message(to.addr, 0), pages), EFAULT);

	set_sndbuf(from, LONG);
	send_until_full(from, silent_host(0), LONG);
	FAILS(try_lend(from, lent_message(silent_host(0), 0), part(pages, 0, LONG)), EAGAIN);
	WAIT_FOR(pinned_pages(HERE) <= pinned);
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
