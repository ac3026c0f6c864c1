// SPDX-License-Identifier: GPL-2.0
/* Remote operations that are under way when a link, a device, a region or a socket goes. */
#include "lib/netem.h"
#include "lib/system.h"
#include "lib/ways.h"

#define BURST	12
#define SLICE	(256 * KIB)
#define PIECES	32
#define ROUNDS	4

static void wait_for_first_bytes(struct scene s)
{
	WAIT_FOR(get_word(s.region.memory, 0) == get_word(s.local, 0));
}

/* A small region of the same memory, for a quick check. */
static struct region corner_of(struct scene s)
{
	return map_region(s.region.owner, part(s.region.memory, 0, PAGE), 0, s.user);
}

TEST_PEER_WAYS(cookie_outlives_links_and_sessions)
{
	struct scene s = connected_scene(64 * KIB);
	struct watch reconnects = watch_session(s.user, s.region.owner.addr, "reconnects");

	check_usable(s.user, s.region);
	reset_from(HERE, s);
	do
		exchange(s.user, s.region.owner);
	while (!rise(reconnects));
	check_usable(s.user, s.region);

	close_session(s.user, s.region.owner.addr);
	WAIT_FOR(!session_of(s.user, s.region.owner.addr).exists);
	WAIT_FOR(!session_of(s.region.owner, s.user.addr).exists);
	check_usable(s.user, s.region);
}

TEST_PEER_WAYS(operation_waits_for_the_first_link)
{
	struct pair ends = open_fresh_pair();
	struct scene s = scene_between(ends.here, ends.there, PAGE);

	check_usable(s.user, s.region);
}

/* The owner gets the request, but nothing that it sends arrives, so the link times out. */
TEST_WITHIN(interrupted_rdma_is_dropped_for_good, 20)
{
	const struct ways ways = use_rdma();
	struct scene s = connected_scene(PAGE);
	struct watch dropped = watch(HERE, "operations_dropped");
	uint32_t before = digest(s.region.memory);

	cut_path(PEER);
	start(s.user, write_to(s.region, 0, s.local), 0);
	send_one(s.user, s.region.owner.addr, NOTE_SIZE, 1);
	CHECK_EQ(status_of(s.user, 0), RDS_RDMA_DROPPED);
	mend_path(PEER);

	expect_one(s.region.owner, s.user.addr, NOTE_SIZE, 1);
	CHECK_EQ(digest(s.region.memory), before);
	CHECK_EQ(rise(dropped), 1);
	check_usable(s.user, s.region);
	CHECK_EQ(in_frames(&ways), 0);
}

/* The answer is lost. With a release, as in test_release.sh, it is not sent again. */
TEST_WITHIN(interrupted_atomic_is_done_once, 20)
{
	const bool framed = both_nodes_frame();
	struct scene s = connected_scene(PAGE);
	struct watch dropped = watch(HERE, "operations_dropped");

	set_word(s.region.memory, 0, 100);
	cut_path(PEER);
	start(s.user, fetch_add(s.region, 0, 1, s.local), 0);
	WAIT_FOR(get_word(s.region.memory, 0) != 100);
	reset_from(HERE, s);
	mend_path(PEER);

	CHECK_EQ(status_of(s.user, 0), framed ? RDS_RDMA_SUCCESS : RDS_RDMA_DROPPED);
	if (framed) {
		CHECK_EQ(get_word(s.local, 0), 100);
		expect_one(s.region.owner, s.user.addr, NOTE_SIZE, 0);
	}
	expect_no_note(s.user, s.region.owner);
	CHECK_EQ(get_word(s.region.memory, 0), 101);
	CHECK_EQ(rise(dropped), !framed);
	check_usable(s.user, s.region);
}

/* By turns a write, a read and an addition, each on its own slice. */
static struct operation burst_operation(struct scene s, unsigned int i)
{
	struct buffer local = part(s.local, i * SLICE, SLICE);

	if (i % 3 == 2)
		return fetch_add(s.region, i * SLICE, 1, local);
	return (i % 3 ? read_from : write_to)(s.region, i * SLICE, local);
}

/* Returns whether the operation was dropped. @word is what its slice began with. */
static bool check_outcome(struct scene s, unsigned int i, uint64_t word)
{
	struct buffer local = part(s.local, i * SLICE, SLICE);
	struct buffer remote = part(s.region.memory, i * SLICE, SLICE);
	int status = status_of(s.user, i);

	if (status != RDS_RDMA_SUCCESS) {
		CHECK_EQ(status, RDS_RDMA_DROPPED);
		/* An atomic rides in frames, and so outlives the link. */
		CHECK(i % 3 != 2);
		return true;
	}
	expect_one(s.region.owner, s.user.addr, NOTE_SIZE, i);
	if (i % 3 == 2) {
		CHECK_EQ(get_word(local, 0), word);
		CHECK_EQ(get_word(remote, 0), word + 1);
	} else {
		CHECK_EQ(digest(local), digest(remote));
	}
	return false;
}

static unsigned int reset_a_burst(struct scene s, enum node node)
{
	unsigned int dropped = 0;
	uint64_t words[BURST];

	scribble(s.local);
	for (unsigned int i = 0; i < BURST; i++)
		words[i] = get_word(s.region.memory, i * SLICE / 8);
	for (unsigned int i = 0; i < BURST; i++)
		start(s.user, burst_operation(s, i), i);
	reset_from(node, s);
	for (unsigned int i = 0; i < BURST; i++)
		dropped += check_outcome(s, i, words[i]);
	expect_no_note(s.user, s.region.owner);
	return dropped;
}

TEST_WITHIN(resets_in_a_burst, 30)
{
	struct scene s = connected_scene(BURST * SLICE);
	struct watch counted = watch(HERE, "operations_dropped");
	unsigned int dropped = 0;

	/* A reset can miss, so go on until some have hit. */
	for (unsigned int round = 0; round < 4 || dropped < 2; round++)
		dropped += reset_a_burst(s, round % 2 ? PEER : HERE);
	CHECK_EQ(rise(counted), dropped);
	expect_nothing(s.user);
}

static struct scene lossy_scene(size_t len)
{
	struct scene s;

	prepare_netem();
	s = open_scene(PEER, len);
	exchange(s.user, s.region.owner);
	set_netem("loss 2%");
	return s;
}

static void move_in_pieces(struct scene s, size_t piece)
{
	struct buffer local = part(s.local, 0, PIECES * piece);
	struct rds_iovec pieces[PIECES];

	for (size_t i = 0; i < PIECES; i++)
		pieces[i] = part(local, i * piece, piece).vec;
	for (int round = 0; round < ROUNDS; round++) {
		struct operation operation = read_from(s.region, 0, local);

		operation.flags |= round % 2 ? RDS_RDMA_READWRITE : 0;
		operation.transfer.local_vec_addr = (uintptr_t)pieces;
		operation.transfer.nr_local = PIECES;
		scribble(local);
		CHECK_EQ(perform(s.user, operation), RDS_RDMA_SUCCESS);
		CHECK_EQ(digest(local), digest(part(s.region.memory, 0, local.vec.bytes)));
	}
}

/* By RDMA each odd piece is a step with its own key, so retransmissions span registrations. */
TEST_WITHIN(lost_packets_fail_nothing, 40)
{
	const size_t piece = 20001;
	struct scene s = lossy_scene(PIECES * piece);
	struct watch reconnects = watch_session(s.user, s.region.owner.addr, "reconnects");
	const struct ways ways = watch_ways();

	move_in_pieces(s, piece);
	CHECK_EQ(by_rdma(&ways), ROUNDS);
	move_in_pieces(s, MAX_FRAMED / PIECES - 1);
	CHECK_EQ(in_frames(&ways), ROUNDS);
	CHECK_EQ(rise(reconnects), 0);
}

/* Once @revoke has returned, the owner takes the memory for another use. */
static void revoke_during_writes(struct scene s, void (*revoke)(struct region region))
{
	const unsigned int count = 8 * MIB / s.local.vec.bytes;
	uint32_t reused;

	for (unsigned int i = 0; i < count; i++)
		start(s.user, write_to(s.region, 0, s.local), i);
	wait_for_first_bytes(s);
	revoke(s.region);
	reused = digest(s.region.memory);
	for (unsigned int i = 0; i < count; i++)
		status_of(s.user, i);
	sleep_ms(QUIET_MS);
	CHECK_EQ(digest(s.region.memory), reused);
	start(s.user, write_to(s.region, 0, s.local), count);
	CHECK_EQ(status_of(s.user, count), RDS_RDMA_REMOTE_ERROR);
}

static void free_region(struct region region)
{
	OK(try_free(region, 0));
	scribble(region.memory);
}

static void close_owner(struct region region)
{
	close_end(region.owner);
	scribble(region.memory);
}

TEST_BOTH(free_during_writes)
{
	revoke_during_writes(open_scene(node, 2 * MIB), free_region);
}

TEST_BOTH(close_during_writes)
{
	revoke_during_writes(open_scene(node, 2 * MIB), close_owner);
}

TEST_WITHIN(free_and_close_during_framed_writes, 20)
{
	const struct ways ways = watch_ways();

	revoke_during_writes(open_scene(PEER, MAX_FRAMED), free_region);
	revoke_during_writes(open_scene(PEER, MAX_FRAMED), close_owner);
	CHECK_EQ(by_rdma(&ways), 0);
}

/* Each swap changes the word only straight after the one before it. */
static void start_swaps(struct scene s, unsigned int count)
{
	set_word(s.region.memory, 0, 0);
	for (unsigned int i = 0; i < count; i++) {
		struct operation swap = atomic_on(s.region, 0, RDS_CMSG_ATOMIC_CSWP, s.local);

		swap.flags = 0;
		swap.atomic.cswp.compare = i;
		swap.atomic.cswp.swap = i + 1;
		start(s.user, swap, i);
	}
}

/* Atomics are packed into frames, so only a slow line leaves most of them for the close. */
TEST_WITHIN(close_runs_no_operation_out_of_turn, 30)
{
	const unsigned int count = 10000;
	struct watch served = watch(PEER, "rx_operations");
	struct end last = open_on(HERE);
	struct pair ends;
	struct scene s;

	prepare_netem();
	ends = open_fresh_pair();
	s = scene_between(ends.here, ends.there, PAGE);
	set_netem("rate 2mbit");
	set_sndbuf(s.user, 16 * MIB);
	set_rcvbuf(ends.there, 16 * MIB);
	cut_path(HERE);
	start_swaps(s, count);
	mend_path(HERE);
	WAIT_FOR(rise(served));
	close_end(s.user);

	set_tos(last, FRESH_TOS);
	send_one(last, ends.there.addr, 1, 0);
	WAIT_FOR(!unacked(last));
	CHECK_LE(rise(served), count / 2);
	CHECK_EQ(get_word(s.region.memory, 0), rise(served));
}

/* The owner has begun to fetch the data, and is kept waiting for it. */
TEST_WITHIN(silent_peer_cannot_hold_a_region, 20)
{
	const struct ways ways = use_rdma();
	struct scene s = connected_scene(2 * PAGE);
	struct region corner = corner_of(s);
	struct buffer upper = part(s.region.memory, PAGE, PAGE);
	uint32_t after;

	cut_path(PEER);
	start(s.user, write_to(s.region, PAGE, part(s.local, 0, PAGE)), 0);
	sleep_ms(QUIET_MS);
	OK(try_free(s.region, 0));
	after = digest(upper);
	mend_path(PEER);
	CHECK(status_of(s.user, 0) != RDS_RDMA_SUCCESS);
	expect_no_note(s.user, s.region.owner);
	CHECK_EQ(digest(upper), after);
	check_usable(s.user, corner);
	CHECK_EQ(in_frames(&ways), 0);
}

TEST(cancel_before_it_begins)
{
	struct scene s = open_scene(HERE, PAGE);
	int64_t pinned = pinned_pages(HERE);

	s.region.owner.addr = silent_host(0);
	start(s.user, write_to(s.region, 0, s.local), 0);
	start(s.user, fetch_add(s.region, 0, 1, s.local), 1);
	CHECK_EQ(pinned_pages(HERE), pinned + 2);
	OK(cancel(s.user.fd, s.region.owner.addr));
	CHECK_EQ(status_of(s.user, 0), RDS_RDMA_CANCELED);
	CHECK_EQ(status_of(s.user, 1), RDS_RDMA_CANCELED);
	CHECK_EQ(unacked(s.user), 0);
	WAIT_FOR(pinned_pages(HERE) == pinned);
}

TEST(cancel_during_a_read)
{
	struct scene s = open_scene(PEER, 8 * MIB);
	struct region corner = corner_of(s);
	uint32_t reused;
	int status;

	start(s.user, read_from(s.region, 0, s.local), 0);
	wait_for_first_bytes(s);
	OK(cancel(s.user.fd, s.region.owner.addr));
	status = status_of(s.user, 0);
	CHECK(status == RDS_RDMA_DROPPED || status == RDS_RDMA_SUCCESS);
	/* After its status, the buffer is the program's again. */
	reused = digest(s.local);
	if (status == RDS_RDMA_DROPPED)
		check_usable(s.user, corner);
	CHECK_EQ(digest(s.local), reused);
}

TEST(close_with_operations_queued)
{
	struct scene s = open_scene(PEER, 2 * MIB);
	int64_t pinned = pinned_pages(HERE);
	struct message stuck = message_for(write_to(s.region, 0, s.local), 0);

	stuck.to = silent_host(0);
	post(s.user, stuck);
	for (unsigned int i = 0; i < 4; i++)
		start(s.user, read_from(s.region, 0, s.local), i);
	close_end(s.user);
	CHECK_EQ(pinned_pages(HERE), pinned);
}

static void write_and_linger(struct scene s)
{
	set_linger(s.user.fd, scaled(10));
	start(s.user, write_to(s.region, 0, s.local), 0);
	close_end(s.user);
	CHECK_EQ(digest(s.region.memory), digest(s.local));
	expect_one(s.region.owner, s.user.addr, NOTE_SIZE, 0);
}

TEST_BOTH(linger_finishes_operations)
{
	write_and_linger(open_scene(node, 2 * MIB));
}

TEST(linger_finishes_framed_operations)
{
	const struct ways ways = watch_ways();

	write_and_linger(open_scene(PEER, MAX_FRAMED));
	CHECK_EQ(in_frames(&ways), 1);
}

TEST(eviction_drops_operations)
{
	struct scene s = open_scene(HERE, PAGE);

	s.region.owner.addr = silent_host(0);
	start(s.user, write_to(s.region, 0, s.local), 0);
	evict_session(s.user, s.region.owner.addr);
	CHECK_EQ(status_of(s.user, 0), RDS_RDMA_DROPPED);
}

/* The device that goes is on @node: the owner's, and then the user's. */
static void remove_device(enum node node)
{
	struct scene s;
	struct region corner;
	int status;

	setting("RDSIB_GUEST");
	s = connected_scene(MAX_TRANSFER);
	corner = corner_of(s);
	defer_shell(node, "exec guest-port 1");
	start(s.user, write_to(s.region, 0, s.local), 0);
	wait_for_first_bytes(s);
	shell(node, "exec rdma link delete ${RDSIB_PROVIDER}1");
	shell(node, "exec guest-port 1");

	status = status_of(s.user, 0);
	if (status == RDS_RDMA_SUCCESS)
		expect_one(s.region.owner, s.user.addr, NOTE_SIZE, 0);
	else
		CHECK_EQ(status, RDS_RDMA_DROPPED);
	expect_no_note(s.user, s.region.owner);
	check_usable(s.user, corner);
	OK(try_free(s.region, 0));
}

TEST_WITHIN(owner_loses_its_device, 30)
{
	remove_device(PEER);
}

TEST_WITHIN(user_loses_its_device, 30)
{
	remove_device(HERE);
}
