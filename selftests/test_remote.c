// SPDX-License-Identifier: GPL-2.0
/* Remote reads and writes: their bytes, their order and their statuses. */
#include <limits.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "lib/system.h"
#include "lib/ways.h"

static struct operation unnoticed(struct operation operation)
{
	operation.flags &= ~RDS_RDMA_NOTIFY_ME;
	return operation;
}

static struct operation doomed(struct scene s)
{
	s.region.cookie = ~s.region.cookie;
	return write_to(s.region, 0, s.local);
}

TEST_ALL_WAYS(write_and_read)
{
	struct scene s = open_scene(node, 64 * KIB);
	struct watch started = watch(HERE, "tx_operations"), served = watch(node, "rx_operations");
	struct watch bytes = watch(HERE, "tx_bytes");

	check_usable(s.user, s.region);
	CHECK_EQ(rise(started), 2);
	CHECK_EQ(rise(served), 2);
	/* The data is in no message. */
	CHECK_LE(rise(bytes), 2 * NOTE_SIZE);
}

TEST_PEER_WAYS(over_ipv6_with_a_tos)
{
	struct pair ends = open_fresh_pair();
	struct scene s = scene_between(open_at(HERE, ipv6_of(HERE)), open_at(PEER, ipv6_of(PEER)),
				       PAGE);

	check_usable(s.user, s.region);
	check_usable(s.user, get_region_for(s.region.owner, s.region.memory, s.user.addr));
	s = scene_between(ends.here, ends.there, PAGE);
	check_usable(s.user, s.region);
}

TEST(without_an_adapter)
{
	struct scene s;

	enter_namespace();
	s = scene_between(open_at(HERE, ip("127.0.0.1")), open_at(HERE, ip("127.0.0.1")), PAGE);
	check_usable(s.user, s.region);
	check_usable(s.region.owner, map_region(s.region.owner, s.local, 0, s.region.owner));
}

/* The bytes must arrive in @target, and those around it in @whole must not change. */
static void check_transfer(struct end user, struct operation operation, struct buffer source,
			   struct buffer target, struct buffer whole)
{
	size_t first = target.vec.addr - whole.vec.addr, end = first + target.vec.bytes;
	struct buffer before = part(whole, 0, first);
	struct buffer after = part(whole, end, whole.vec.bytes - end);
	uint32_t around[] = { digest(before), digest(after) };

	scribble(source);
	CHECK_EQ(perform(user, operation), RDS_RDMA_SUCCESS);
	CHECK_EQ(digest(target), digest(source));
	CHECK_EQ(digest(before), around[0]);
	CHECK_EQ(digest(after), around[1]);
}

TEST_ALL_WAYS(unaligned)
{
	const size_t lengths[] = { 1, 7, PAGE - 1, PAGE + 1, 70001, MIB + 3 };
	const size_t skew = 1235, offset = 2861, local_skew = PAGE - 3;
	struct scene s = open_scene(node, MIB + 3 * PAGE);

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		struct buffer whole = part(s.region.memory, 0, lengths[i] + 2 * PAGE);
		struct buffer open = part(whole, skew, offset + lengths[i]);
		struct buffer remote = part(open, offset, lengths[i]);
		struct buffer local = part(s.local, local_skew, lengths[i]);
		struct region region = get_region(s.region.owner, open, 0);

		check_transfer(s.user, write_to(region, offset, local), local, remote, whole);
		check_transfer(s.user, read_from(region, offset, local), remote, local,
			       part(s.local, 0, whole.vec.bytes));
	}
}

TEST_BOTH(largest)
{
	struct scene s = open_scene(node, MAX_TRANSFER);

	check_usable(s.user, s.region);
}

/* Odd pieces, in falling order of address, with gaps. Returns their total length. */
static size_t scatter(struct rds_iovec *pieces, size_t count, struct buffer space)
{
	size_t stride = space.vec.bytes / count, total = 0;
	uint64_t seed = count;

	for (size_t i = 0; i < count; i++) {
		size_t len = 1 + random_next(&seed) % (stride - 8);

		pieces[i] = part(space, (count - 1 - i) * stride + i % 8, len).vec;
		total += len;
	}
	return total;
}

static struct buffer gather(const struct rds_iovec *pieces, size_t count, size_t total)
{
	struct buffer flat = new_buffer(HERE, total);
	char *next = (char *)(uintptr_t)flat.vec.addr;

	for (size_t i = 0; i < count; i++)
		next = mempcpy(next, (void *)(uintptr_t)pieces[i].addr, pieces[i].bytes);
	return flat;
}

static void check_scattered(struct scene s, size_t count)
{
	static struct rds_iovec pieces[IOV_MAX];
	size_t total = scatter(pieces, count, s.local);
	struct buffer remote = part(s.region.memory, 5, total);
	struct operation operation = write_to(s.region, 5, part(s.local, 0, total));
	uint32_t written = digest(gather(pieces, count, total)), with_gaps = digest(s.local);

	operation.transfer.local_vec_addr = (uintptr_t)pieces;
	operation.transfer.nr_local = count;
	CHECK_EQ(perform(s.user, operation), RDS_RDMA_SUCCESS);
	CHECK_EQ(digest(remote), written);

	for (size_t i = 0; i < count; i++)
		memset((void *)(uintptr_t)pieces[i].addr, 0, pieces[i].bytes);
	operation.flags &= ~RDS_RDMA_READWRITE;
	CHECK_EQ(perform(s.user, operation), RDS_RDMA_SUCCESS);
	CHECK_EQ(digest(s.local), with_gaps);
}

TEST_BOTH(scattered)
{
	struct scene s = open_scene(node, MIB);

	check_scattered(s, 3);
	s.local = part(s.local, 0, 200 * KIB);
	/* To a peer, each piece is a round trip. */
	check_scattered(s, node == HERE ? IOV_MAX : 50);
}

TEST(scattered_in_frames)
{
	const struct ways ways = watch_ways();
	struct scene s = open_scene(PEER, MAX_FRAMED);

	check_scattered(s, 3);
	check_scattered(s, IOV_MAX);
	CHECK_EQ(in_frames(&ways), 4);
}

TEST_ALL_WAYS(window_may_be_longer_than_the_vectors)
{
	struct scene s = open_scene(node, 2 * PAGE);
	struct buffer local = part(s.local, 0, 100);
	struct operation operation = write_to(s.region, 0, local);

	operation.transfer.remote_vec.bytes = 2 * PAGE;
	check_transfer(s.user, operation, local, part(s.region.memory, 0, 100), s.region.memory);
}

TEST_ALL_WAYS(write_from_read_only_pages)
{
	struct scene s = open_scene(node, 2 * PAGE);

	protect(s.local, PROT_READ);
	CHECK_EQ(perform(s.user, write_to(s.region, 0, s.local)), RDS_RDMA_SUCCESS);
	CHECK_EQ(digest(s.region.memory), digest(s.local));
}

TEST_ALL_WAYS(other_flags_change_nothing)
{
	const uint64_t flags = RDS_RDMA_FENCE | RDS_RDMA_INVALIDATE | RDS_RDMA_DONTWAIT | 0x180;
	struct scene s = open_scene(node, PAGE);
	struct region region = get_region(s.region.owner, s.region.memory, flags);
	struct operation operation = read_from(region, 0, s.local);

	operation.flags |= flags | RDS_RDMA_USE_ONCE;
	check_transfer(s.user, operation, region.memory, s.local, s.local);
	check_usable(s.user, region);
}

static void check_message_follows(struct scene s)
{
	const size_t last = s.local.vec.bytes / 8 - 1;
	uint32_t written = digest(s.local);

	start(s.user, unnoticed(write_to(s.region, 0, s.local)), 0);
	expect_one(s.region.owner, s.user.addr, NOTE_SIZE, 0);
	CHECK_EQ(get_word(s.region.memory, last), get_word(s.local, last));
	CHECK_EQ(digest(s.region.memory), written);

	/* Even without a fence, the owner may reuse what was read once it has the message. */
	scribble(s.local);
	start(s.user, read_from(s.region, 0, s.local), 1);
	expect_one(s.region.owner, s.user.addr, NOTE_SIZE, 1);
	set_word(s.region.memory, last, 0);
	CHECK_EQ(status_of(s.user, 1), RDS_RDMA_SUCCESS);
	CHECK_EQ(digest(s.local), written);
}

TEST_BOTH(message_follows_its_data)
{
	check_message_follows(open_scene(node, 4 * MIB));
}

TEST(message_follows_its_data_in_frames)
{
	const struct ways ways = watch_ways();

	check_message_follows(open_scene(PEER, MAX_FRAMED));
	CHECK_EQ(in_frames(&ways), 2);
}

TEST_ALL_WAYS(operations_and_messages_keep_their_order)
{
	const unsigned int rounds = 12;
	const size_t len = 64 * KIB;
	struct scene s = open_scene(node, rounds * len);
	struct buffer copy = new_buffer(HERE, rounds * len);

	/* Each read must find the write before it, and not the one after. */
	for (unsigned int i = 0; i < rounds; i++) {
		start(s.user, unnoticed(write_to(s.region, 0, part(s.local, i * len, len))), 3 * i);
		send_one(s.user, s.region.owner.addr, NOTE_SIZE, 3 * i + 1);
		start(s.user, unnoticed(read_from(s.region, 0, part(copy, i * len, len))),
		      3 * i + 2);
	}
	expect_many(s.region.owner, s.user.addr, NOTE_SIZE, 3 * rounds);
	CHECK_EQ(digest(copy), digest(s.local));
	expect_nothing(s.user);
}

TEST_PEER_WAYS(both_ways_at_once)
{
	const unsigned int count = 16;
	const size_t len = 64 * KIB;
	struct scene out = open_scene(PEER, count * len);
	struct scene back = scene_between(out.region.owner, out.user, count * len);

	for (unsigned int i = 0; i < count; i++) {
		struct buffer ours = part(out.local, i * len, len);
		struct buffer theirs = part(back.local, i * len, len);

		start(out.user, unnoticed(write_to(out.region, i * len, ours)), i);
		start(back.user, unnoticed(read_from(back.region, i * len, theirs)), i);
	}
	expect_many(back.user, out.user.addr, NOTE_SIZE, count);
	expect_many(out.user, back.user.addr, NOTE_SIZE, count);
	CHECK_EQ(digest(out.region.memory), digest(out.local));
	CHECK_EQ(digest(back.local), digest(back.region.memory));
}

TEST_ALL_WAYS(long_message_with_an_operation)
{
	struct scene s = open_scene(node, PAGE);
	struct message good = message_for(write_to(s.region, 0, s.local), 0);
	struct message bad = message_for(doomed(s), 1);

	set_sndbuf(s.user, MIB);
	good.len = 300 * KIB;
	bad.len = good.len;
	post(s.user, bad);
	post(s.user, good);
	expect_one(s.region.owner, s.user.addr, good.len, 0);
	CHECK_EQ(digest(s.region.memory), digest(s.local));
	WAIT_FOR(!unacked(s.user));
}

TEST_BOTH(data_takes_no_send_buffer)
{
	struct scene s = open_scene(node, 256 * KIB);

	set_sndbuf(s.user, 1);
	check_usable(s.user, s.region);
	check_usable(s.user, get_region(s.region.owner, part(s.region.memory, 0, MAX_FRAMED), 0));
}

TEST_ALL_WAYS(silent)
{
	struct scene s = open_scene(node, PAGE);
	struct operation operation = write_to(s.region, 0, s.local);
	struct message loud = message_for(operation, 0), quiet;

	operation.flags |= RDS_RDMA_SILENT;
	quiet = message_for(operation, 1);
	quiet.len = 0;
	post(s.user, quiet);
	CHECK_EQ(status_of(s.user, 1), RDS_RDMA_SUCCESS);
	CHECK_EQ(digest(s.region.memory), digest(s.local));
	expect_no_note(s.user, s.region.owner);

	/* It takes both the flag and an empty payload. */
	CHECK_EQ(perform(s.user, operation), RDS_RDMA_SUCCESS);
	loud.len = 0;
	post(s.user, loud);
	expect_one(s.region.owner, s.user.addr, 0, 0);
}

TEST_ALL_WAYS(status_only_when_asked)
{
	struct scene s = open_scene(node, PAGE);
	struct operation good = write_to(s.region, 0, s.local), bad = doomed(s);

	start(s.user, unnoticed(bad), 10);
	start(s.user, unnoticed(good), 0);
	expect_one(s.region.owner, s.user.addr, NOTE_SIZE, 0);

	set_option(s.user, SOL_RDS, RDS_RECVERR, 1);
	start(s.user, unnoticed(good), 1);
	start(s.user, unnoticed(bad), 11);
	start(s.user, bad, 12);
	start(s.user, good, 2);
	CHECK_EQ(status_of(s.user, 11), RDS_RDMA_REMOTE_ERROR);
	CHECK_EQ(status_of(s.user, 12), RDS_RDMA_REMOTE_ERROR);
	CHECK_EQ(status_of(s.user, 2), RDS_RDMA_SUCCESS);
	expect_nothing(s.user);
}

/* The message of @second must prove that its status is queued. */
static void check_status_goes_first(struct scene s, struct operation second)
{
	int epoll = epoll_of(s.user.fd, EPOLLIN | EPOLLET);

	CHECK_EQ(poll_for(s.user, POLLIN, 0), 0);
	start(s.user, write_to(s.region, 0, s.local), 0);
	CHECK_EQ(epoll_events(epoll, -1), EPOLLIN);
	CHECK_EQ(poll_for(s.user, POLLIN, 0), POLLIN);
	CHECK_EQ(status_of(s.user, 0), RDS_RDMA_SUCCESS);
	CHECK_EQ(poll_for(s.user, POLLIN, 0), 0);

	expect_one(s.region.owner, s.user.addr, NOTE_SIZE, 0);
	send_one(s.region.owner, s.user.addr, 10, 7);
	WAIT_FOR(next_size(s.user) == 10);
	start(s.user, second, 1);
	expect_one(s.region.owner, s.user.addr, NOTE_SIZE, 1);
	CHECK_EQ(status_of(s.user, 1), RDS_RDMA_SUCCESS);
	expect_one(s.user, s.region.owner.addr, 10, 7);
}

TEST_BOTH(status_is_readable_and_goes_first)
{
	struct scene s = open_scene(node, 2 * MAX_FRAMED);

	check_status_goes_first(s, write_to(s.region, 0, s.local));
}

/* A framed write's message does not wait for the result, but a read's does. */
TEST(status_is_readable_and_goes_first_in_frames)
{
	const struct ways ways = watch_ways();
	struct scene s = open_scene(PEER, PAGE);

	check_status_goes_first(s, read_from(s.region, 0, s.local));
	CHECK_EQ(in_frames(&ways), 2);
}

TEST_ALL_WAYS(bad_cookie_fails_alone)
{
	struct scene s = open_scene(node, 64 * KIB);
	struct end other = open_on(HERE), listener = open_on(node);
	struct watch refused = watch(node, "operations_refused"), reconnects;

	exchange(other, listener);
	reconnects = watch_session(other, listener.addr, "reconnects");
	start(s.user, write_to(s.region, 0, s.local), 0);
	start(s.user, doomed(s), 9);
	send_many(other, listener.addr, 1000, 20);
	start(s.user, read_from(s.region, 0, s.local), 1);

	expect_many(s.region.owner, s.user.addr, NOTE_SIZE, 2);
	expect_many(listener, other.addr, 1000, 20);
	CHECK_EQ(status_of(s.user, 0), RDS_RDMA_SUCCESS);
	CHECK_EQ(status_of(s.user, 9), RDS_RDMA_REMOTE_ERROR);
	CHECK_EQ(status_of(s.user, 1), RDS_RDMA_SUCCESS);
	CHECK_EQ(rise(refused), 1);
	CHECK_EQ(rise(reconnects), 0);
}

TEST_BOTH(stalled_port_refuses_an_operation)
{
	struct scene s = scene_between(open_on(HERE), open_small(node), PAGE);
	struct message message = message_for(write_to(s.region, 0, s.local), 0);
	unsigned int sent = send_until_stalled(s.user, message.to, KIB);
	uint32_t before = digest(s.region.memory);

	message.flags = MSG_DONTWAIT;
	FAILS(try_post(s.user, message), ENOBUFS);
	expect_many(s.region.owner, s.user.addr, KIB, sent);
	expect_no_note(s.user, s.region.owner);
	CHECK_EQ(digest(s.region.memory), before);
	check_usable(s.user, s.region);
}
