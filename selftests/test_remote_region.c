// SPDX-License-Identifier: GPL-2.0
/* Regions: what a cookie opens, to whom, for how long, and how many there may be. */
#include <sys/resource.h>
#include <sys/wait.h>

#include "lib/system.h"
#include "lib/ways.h"

#define LOCKED_PAGES	16
#define UNUSED_UID	61234

static struct message map_message(union address to, struct rds_get_mr_args args)
{
	struct message message = note_to(to, 0);

	attach(&message, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
	return message;
}

TEST_ALL_WAYS(every_way_to_a_cookie)
{
	struct scene s = open_scene(node, 3 * PAGE);
	struct end owner = s.region.owner;
	struct watch regions = watch(node, "regions");
	struct region all[] = {
		get_region(owner, s.region.memory, RDS_RDMA_READWRITE),
		get_region_for(owner, s.region.memory, s.user.addr),
		map_region(owner, s.region.memory, 0, s.user),
	};

	CHECK_EQ(rise(regions), ARRAY_SIZE(all));
	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		give_region(all[i], s.user);
		check_usable(s.user, all[i]);
		OK(try_free(all[i], 0));
	}
	CHECK_EQ(rise(regions), 0);
}

TEST_BOTH(cookie_comes_with_its_message_alone)
{
	struct scene s = open_scene(node, PAGE);
	struct rds_get_mr_args args = { .vec = s.region.memory.vec };
	struct message message = map_message(s.user.addr, args);
	const size_t lengths[] = { 0, 100 * KIB };
	struct received got;

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		message.len = lengths[i];
		post(s.region.owner, message);
		send_one(s.region.owner, s.user.addr, 1, 1);
		CHECK_EQ(receive(s.user.fd, &got, MSG_TRUNC), message.len);
		get_cmsg(&got, SOL_RDS, RDS_CMSG_RDMA_DEST, &s.region.cookie, 8);
		CHECK_EQ(receive(s.user.fd, &got, 0), 1);
		CHECK_EQ(got.msg.msg_controllen, 0);
		check_usable(s.user, s.region);
	}
}

TEST(map_needs_no_connection)
{
	struct pair ends = open_fresh_pair();
	struct buffer memory = new_buffer(HERE, PAGE);
	struct rds_get_mr_args args = map_args(memory, 0);
	struct message message = map_message(ends.there.addr, args);

	message.flags = MSG_DONTWAIT;
	post(ends.here, message);
	expect_one(ends.there, ends.here.addr, NOTE_SIZE, 0);
	check_usable(ends.there, (struct region){ ends.here, memory, cookie_of(HERE, args) });
}

TEST_ALL_WAYS(only_the_registered_bytes)
{
	const size_t len = 2 * MIB;
	struct scene s = open_scene(node, len + 200);
	struct region region = get_region(s.region.owner, part(s.region.memory, 100, len), 0);
	const struct rds_iovec outside[] = {
		{ 0, len + 1 }, { 1, len }, { len, 1 }, { len - 1, 2 },
		{ 1ULL << 32, 1 }, { -50ULL, 10 }, { -1ULL, 2 },
	};
	uint32_t ours = digest(s.local), theirs = digest(s.region.memory);

	for (size_t i = 0; i < ARRAY_SIZE(outside); i++) {
		struct buffer local = part(s.local, 0, outside[i].bytes);

		CHECK_EQ(perform(s.user, write_to(region, outside[i].addr, local)),
			 RDS_RDMA_REMOTE_ERROR);
		CHECK_EQ(perform(s.user, read_from(region, outside[i].addr, local)),
			 RDS_RDMA_REMOTE_ERROR);
	}
	/* Not even the part that lies inside has moved. */
	CHECK_EQ(digest(s.local), ours);
	CHECK_EQ(digest(s.region.memory), theirs);
	CHECK_EQ(perform(s.user, write_to(region, len - 1, part(s.local, 0, 1))), RDS_RDMA_SUCCESS);
}

TEST_ALL_WAYS(near_cookies_open_nothing)
{
	const uint64_t flips[] = { 1, 1ULL << 31, 1ULL << 32, 1ULL << 63 };
	struct scene s = open_scene(node, PAGE);
	struct region near = s.region;

	for (size_t i = 0; i < ARRAY_SIZE(flips); i++) {
		near.cookie = s.region.cookie ^ flips[i];
		check_refused(s.user, near);
	}
	near.cookie = 0;
	check_refused(s.user, near);
}

/* The user is on @node, and the stranger on the other one. */
TEST_ALL_WAYS(only_the_peer_that_was_given_it)
{
	struct scene s = scene_between(open_on(node), open_on(HERE), PAGE);
	struct end owner = s.region.owner, stranger = open_on(node == HERE ? PEER : HERE);
	struct region sent = get_region(owner, s.region.memory, 0);
	const struct region all[] = {
		get_region_for(owner, s.region.memory, s.user.addr),
		map_region(owner, s.region.memory, 0, s.user),
		sent,
		s.region,
	};
	struct end neighbour = open_on(node);

	give_region(sent, s.user);
	check_usable(s.user, s.region);
	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		check_refused(stranger, all[i]);
		check_usable(neighbour, all[i]);
	}
}

TEST(only_its_own_namespace)
{
	struct end user = open_at(HERE, ip("127.0.0.1")), owner = open_at(HERE, ip("127.0.0.1"));
	struct region region = get_region(owner, new_buffer(HERE, PAGE), 0), twin = region;

	enter_namespace();
	twin.owner = open_at(HERE, region.owner.addr);
	check_refused(open_at(HERE, user.addr), twin);
	check_usable(user, region);
}

TEST_ALL_WAYS(freeing_revokes)
{
	const uint64_t flags[] = { 0, RDS_RDMA_INVALIDATE };
	struct scene s = open_scene(node, PAGE);

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		struct region region = map_region(s.region.owner, s.region.memory, 0, s.user);

		check_usable(s.user, region);
		OK(try_free(region, flags[i]));
		FAILS(try_free(region, flags[i]), EINVAL);
		/* What takes its place in the pool does not answer to the old cookie. */
		get_region(s.region.owner, s.region.memory, 0);
		check_refused(s.user, region);
	}
	check_usable(s.user, s.region);
}

TEST_ALL_WAYS(closing_revokes)
{
	struct watch regions = watch(node, "regions");
	struct scene s = open_scene(node, PAGE);

	check_usable(s.user, s.region);
	close_end(s.region.owner);
	CHECK_EQ(rise(regions), 0);
	s.region.owner = open_at(node, s.region.owner.addr);
	check_refused(s.user, s.region);
}

/* The memory is shared, so that it outlives the process that registered it. */
static void register_and_exit(void *arg)
{
	struct region *region = arg;
	rds_rdma_cookie_t *shared = map_shared(PAGE);
	struct buffer memory = { HERE, { (uintptr_t)shared, PAGE } };
	pid_t child = OK(fork());
	int status;

	if (!child) {
		*shared = get_region(open_at(HERE, region->owner.addr), memory, 0).cookie;
		_exit(0);
	}
	OK(waitpid(child, &status, 0));
	CHECK_EQ(status, 0);
	region->memory.vec = memory.vec;
	region->cookie = *shared;
}

TEST_ALL_WAYS(exit_revokes)
{
	struct region region = { .owner = open_on(node), .memory.node = node };
	struct watch regions = watch(node, "regions");

	forbid_leaks(node);
	close_end(region.owner);
	RUN_ON(node, register_and_exit, &region);
	CHECK_EQ(rise(regions), 0);
	region.owner = open_at(node, region.owner.addr);
	check_refused(open_on(HERE), region);
}

TEST_PEER_WAYS(region_stays_with_the_parent_of_a_fork)
{
	struct scene s = scene_between(open_on(PEER), open_on(HERE), 4 * PAGE);

	if (!OK(fork())) {
		sleep_ms(QUIET_MS);
		_exit(0);
	}
	scribble(s.region.memory);
	check_usable(s.user, s.region);
	OK(wait(NULL));
}

static void check_use_once(enum node node, size_t len)
{
	struct scene s = open_scene(node, len);
	struct watch regions = watch(node, "regions");
	struct region region = map_region(s.region.owner, s.region.memory, RDS_RDMA_USE_ONCE,
					  s.user);

	/* A refusal is not a use, and the steps of a long write are one. */
	CHECK_EQ(perform(s.user, write_to(region, 1, s.local)), RDS_RDMA_REMOTE_ERROR);
	start(s.user, write_to(region, 0, s.local), 0);
	start(s.user, read_from(region, 0, part(s.local, 0, 8)), 1);
	CHECK_EQ(status_of(s.user, 0), RDS_RDMA_SUCCESS);
	CHECK_EQ(status_of(s.user, 1), RDS_RDMA_REMOTE_ERROR);
	expect_one(region.owner, s.user.addr, NOTE_SIZE, 0);
	CHECK_EQ(digest(region.memory), digest(s.local));
	FAILS(try_free(region, 0), EINVAL);
	WAIT_FOR(!rise(regions));

	region = get_region(region.owner, part(region.memory, 0, 8), RDS_RDMA_USE_ONCE);
	CHECK_EQ(perform(s.user, fetch_add(region, 0, 1, s.local)), RDS_RDMA_SUCCESS);
	check_refused(s.user, region);
	WAIT_FOR(!rise(regions));
}

TEST_ALL_WAYS(use_once)
{
	check_use_once(node, 2 * MIB);
}

/* The write takes several packets, which are one use too. */
TEST(use_once_in_frames)
{
	const struct ways ways = watch_ways();

	check_use_once(PEER, MAX_FRAMED);
	CHECK_EQ(by_rdma(&ways), 0);
}

TEST(failed_send_frees_its_region)
{
	struct end owner = open_on(HERE), full = open_small(HERE);
	struct rds_get_mr_args args = map_args(new_buffer(HERE, PAGE), 0);
	struct message stalled = map_message(full.addr, args);
	struct message silent = map_message(silent_host(0), args), faulty = silent;
	struct watch regions = watch(HERE, "regions");
	int64_t pinned = pinned_pages(HERE);

	attach(&faulty, RDS_CMSG_CONG_UPDATE, &args, 8);
	FAILS(try_post(owner, faulty), EINVAL);

	set_sndbuf(owner, SMALL_BUFFER);
	send_until_stalled(owner, stalled.to, KIB);
	stalled.flags = MSG_DONTWAIT;
	FAILS(try_post(owner, stalled), ENOBUFS);

	send_until_full(owner, silent.to, KIB);
	set_timeout(owner.fd, SO_SNDTIMEO, 10);
	FAILS(try_post(owner, silent), ETIMEDOUT);
	silent.flags = MSG_DONTWAIT;
	FAILS(try_post(owner, silent), EAGAIN);
	silent.len = 2 * SMALL_BUFFER;
	FAILS(try_post(owner, silent), EMSGSIZE);

	CHECK_EQ(rise(regions), 0);
	WAIT_FOR(pinned_pages(HERE) == pinned);
}

TEST(empty_pool_recovers)
{
	struct scene s = scene_between(open_on(PEER), open_on(HERE), PAGE);
	struct end owner = s.region.owner, other = open_on(HERE);
	struct rds_get_mr_args args = map_args(s.region.memory, 0);
	struct message message = map_message(s.user.addr, args);
	const int room = 20;

	set_sysctl(HERE, "max_regions", counter(HERE, "regions") + room);
	for (int i = 0; i < room; i++)
		OK(try_get(other, args));
	FAILS(try_get(owner, args), EAGAIN);
	message.flags = MSG_DONTWAIT;
	FAILS(try_post(owner, message), EAGAIN);
	/* Programs retry on POLLOUT. */
	CHECK_EQ(poll_for(owner, POLLOUT, 0), POLLOUT);
	check_usable(s.user, s.region);

	OK(try_free(s.region, 0));
	check_usable(s.user, map_region(owner, s.region.memory, 0, s.user));
	FAILS(try_get(owner, args), EAGAIN);
	close_end(other);
	for (int i = 0; i < room; i++)
		OK(try_get(owner, args));
}

static void limit_locked_memory(void)
{
	const struct rlimit limit = { LOCKED_PAGES * PAGE, LOCKED_PAGES * PAGE };

	OK(setrlimit(RLIMIT_MEMLOCK, &limit));
}

TEST(regions_count_as_locked_memory)
{
	struct buffer memory = new_buffer(HERE, 2 * LOCKED_PAGES * PAGE);
	struct buffer half = part(memory, 0, LOCKED_PAGES / 2 * PAGE);
	struct end owner = open_on(HERE), other = open_on(HERE);
	struct region first;

	forbid_leaks(HERE);
	limit_locked_memory();
	OK(try_free(get_region(owner, memory, 0), 0));

	OK(setuid(UNUSED_UID));
	FAILS(try_get(owner, map_args(memory, 0)), EAGAIN);
	first = get_region(owner, half, 0);
	get_region(other, half, 0);
	FAILS(try_get(owner, map_args(part(memory, 0, 1), 0)), EAGAIN);
	FAILS(try_post(owner, map_message(other.addr, map_args(half, 0))), EAGAIN);

	OK(try_free(first, 0));
	close_end(other);
	get_region(owner, part(memory, 0, LOCKED_PAGES * PAGE), 0);
}

TEST(locked_memory_outlives_its_process)
{
	struct buffer memory = new_buffer(HERE, LOCKED_PAGES * PAGE);
	struct end inherited = open_on(HERE), owner = open_on(HERE);
	struct rds_get_mr_args one_more = map_args(part(memory, 0, 1), 0);

	forbid_leaks(HERE);
	limit_locked_memory();
	OK(setuid(UNUSED_UID));
	if (!OK(fork())) {
		get_region(inherited, memory, 0);
		_exit(0);
	}
	OK(wait(NULL));
	FAILS(try_get(owner, one_more), EAGAIN);
	close_end(inherited);
	OK(try_get(owner, one_more));
}

TEST_PEER_WAYS(operations_count_as_locked_memory)
{
	struct scene s = open_scene(PEER, 2 * LOCKED_PAGES * PAGE);
	struct operation most = write_to(s.region, 0, part(s.local, 0, (LOCKED_PAGES - 1) * PAGE));
	struct message stuck = message_for(most, 0);

	stuck.to = silent_host(0);
	limit_locked_memory();
	OK(setuid(UNUSED_UID));
	FAILS(try_post(s.user, message_for(write_to(s.region, 0, s.local), 1)), EAGAIN);

	/* The pages are given back by the time of the status. */
	for (int i = 0; i < 5; i++)
		CHECK_EQ(perform(s.user, most), RDS_RDMA_SUCCESS);
	post(s.user, stuck);
	FAILS(try_post(s.user, message_for(most, 1)), EAGAIN);
	OK(cancel(s.user.fd, stuck.to));
	CHECK_EQ(status_of(s.user, 0), RDS_RDMA_CANCELED);
	CHECK_EQ(perform(s.user, most), RDS_RDMA_SUCCESS);
}
