// SPDX-License-Identifier: GPL-2.0
/* Operations that ride in frames outlive their link, are done once, and hold nobody up. */
#include "lib/system.h"
#include "lib/ways.h"

/* A burst has an addition, a write and a read for each slice. */
#define SLICES		12
#define SLICE		9000
#define BURST		(3 * SLICES)
/* The word that is added to lies behind the slices. */
#define SUM		(SLICES * SLICE / 8)

static bool link_is_up(struct end from, union address to)
{
	return session_of(from, to).state == RDSIB_SESSION_STATE_UP;
}

static bool is_framed(struct scene s, size_t len)
{
	struct watch framed = watch(HERE, "tx_operations_framed");
	int64_t count;

	check_usable(s.user, get_region(s.region.owner, part(s.region.memory, 0, len), 0));
	count = rise(framed);
	CHECK(count == 0 || count == 2);
	return count;
}

TEST_WITHIN(limit_picks_the_way, 20)
{
	struct scene s = connected_scene(MIB + 1);
	struct watch framed;

	CHECK(is_framed(s, MAX_FRAMED));
	CHECK(!is_framed(s, MAX_FRAMED + 1));

	/* Only the user's limit counts, and the link need not be new. */
	set_sysctl(PEER, "remote_copy_kb", 0);
	set_sysctl(HERE, "remote_copy_kb", 16384);
	CHECK(is_framed(s, MIB + 1));
	set_sysctl(HERE, "remote_copy_kb", 0);
	CHECK(!is_framed(s, 1));

	framed = watch(HERE, "tx_operations_framed");
	CHECK_EQ(perform(s.user, fetch_add(s.region, 0, 1, s.local)), RDS_RDMA_SUCCESS);
	CHECK_EQ(rise(framed), 1);
}

struct burst {
	struct scene scene;
	struct buffer copy, old_sums;
	struct watch framed, served, dropped;
};

static struct burst open_burst(void)
{
	return (struct burst){
		.scene = connected_scene(SLICES * SLICE + 8),
		.copy = new_buffer(HERE, SLICES * SLICE),
		.old_sums = new_buffer(HERE, SLICES * 8),
	};
}

static void start_burst(struct burst *burst)
{
	const struct scene s = burst->scene;

	burst->framed = watch(HERE, "tx_operations_framed");
	burst->served = watch(PEER, "rx_operations");
	burst->dropped = watch(HERE, "operations_dropped");
	scribble(s.local);
	scribble(burst->old_sums);
	set_word(s.region.memory, SUM, 0);
	for (unsigned int i = 0; i < SLICES; i++) {
		const size_t at = i * SLICE;

		start(s.user, fetch_add(s.region, SUM * 8, 1, part(burst->old_sums, i * 8, 8)),
		      3 * i);
		start(s.user, write_to(s.region, at, part(s.local, at, SLICE)), 3 * i + 1);
		start(s.user, read_from(s.region, at, part(burst->copy, at, SLICE)), 3 * i + 2);
	}
}

/* Each operation has succeeded, once and in its turn. */
static void finish_burst(const struct burst *burst)
{
	const struct scene s = burst->scene;

	for (unsigned int i = 0; i < BURST; i++)
		CHECK_EQ(status_of(s.user, i), RDS_RDMA_SUCCESS);
	expect_many(s.region.owner, s.user.addr, NOTE_SIZE, BURST);
	expect_no_note(s.user, s.region.owner);
	for (unsigned int i = 0; i < SLICES; i++)
		CHECK_EQ(get_word(burst->old_sums, i), i);
	CHECK_EQ(get_word(s.region.memory, SUM), SLICES);
	CHECK_EQ(digest(burst->copy), digest(part(s.local, 0, SLICES * SLICE)));
	CHECK_EQ(rise(burst->framed), BURST);
	CHECK_EQ(rise(burst->served), BURST);
	CHECK_EQ(rise(burst->dropped), 0);
}

/* All that @muted sends is lost, so the burst is sure to be unfinished afterwards. */
static void start_muted_burst(struct burst *burst, enum node muted)
{
	WAIT_FOR(!unacked(burst->scene.user));
	cut_path(muted);
	start_burst(burst);
	if (muted == PEER)
		WAIT_FOR(rise(burst->served));
}

TEST_WITHIN(resets_repeat_and_lose_nothing, 30)
{
	struct burst burst = open_burst();
	struct watch replayed = watch(HERE, "tx_frames_replayed");

	for (enum node node = HERE; node <= PEER; node++) {
		start_muted_burst(&burst, node);
		reset_from(HERE, burst.scene);
		mend_path(node);
		finish_burst(&burst);
	}
	CHECK_GE(rise(replayed), 1);

	for (unsigned int round = 0; round < 4; round++) {
		start_burst(&burst);
		reset_from(round % 2 ? PEER : HERE, burst.scene);
		finish_burst(&burst);
	}
}

/* A write that was done again would undo what the owner has stored since. */
TEST_WITHIN(partition_repeats_no_write, 20)
{
	struct watch served = watch(PEER, "rx_operations");
	struct scene s;
	uint32_t stored;

	set_timers(100, scaled(1000));
	s = connected_scene(KIB);
	cut_path(PEER);
	start(s.user, write_to(s.region, 0, s.local), 0);
	/* The message has not waited for the result, which cannot arrive. */
	expect_one(s.region.owner, s.user.addr, NOTE_SIZE, 0);
	CHECK_EQ(digest(s.region.memory), digest(s.local));
	scribble(s.region.memory);
	stored = digest(s.region.memory);

	WAIT_FOR(!link_is_up(s.user, s.region.owner.addr));
	CHECK_EQ(poll_for(s.user, POLLIN, QUIET_MS), 0);
	mend_path(PEER);
	CHECK_EQ(status_of(s.user, 0), RDS_RDMA_SUCCESS);
	expect_no_note(s.user, s.region.owner);
	CHECK_EQ(digest(s.region.memory), stored);
	CHECK_EQ(rise(served), 1);
}

TEST_WITHIN(owner_closes_the_session_in_good_order, 30)
{
	struct burst burst = open_burst();
	const struct pair ends = { burst.scene.user, burst.scene.region.owner };
	struct watch restarts[] = { watch(HERE, "peer_restarts"), watch(PEER, "peer_restarts") };
	struct watch closes = watch(PEER, "tx_close_session");

	/* The owner's answers are unacked when it is asked to close. */
	start_muted_burst(&burst, PEER);
	close_session(ends.there, ends.here.addr);
	mend_path(PEER);
	finish_burst(&burst);

	/* The close meets requests that are on their way, whichever of the two begins first. */
	for (unsigned int round = 0; round < 4; round++) {
		if (round % 2)
			close_session(ends.there, ends.here.addr);
		start_burst(&burst);
		close_session(ends.there, ends.here.addr);
		finish_burst(&burst);
	}
	close_pair(ends, PEER);
	CHECK_GE(rise(closes), 1);
	CHECK_EQ(rise(restarts[HERE]) + rise(restarts[PEER]), 0);
}

/* Answers need credits and room for replay too, and must not wait for the requests' own. */
TEST_WITHIN(smallest_rings_carry_reads_both_ways, 20)
{
	const unsigned int count = 8;
	const struct ways ways = watch_ways();
	struct scene scenes[PEER + 1];

	for (enum node node = HERE; node <= PEER; node++) {
		set_sysctl(node, "data_recv_buffers", 2);
		set_sysctl(node, "data_send_buffers", 2);
		set_sysctl(node, "packet_size", 4 * KIB);
	}
	scenes[HERE] = connected_scene(MAX_FRAMED);
	scenes[PEER] = scene_between(scenes[HERE].region.owner, scenes[HERE].user, MAX_FRAMED);
	for (unsigned int i = 0; i < 2 * count; i++) {
		const struct scene s = scenes[i % 2];
		struct operation read = read_from(s.region, 0, s.local);

		read.flags = 0;
		start(s.user, read, i / 2);
	}
	for (enum node node = HERE; node <= PEER; node++) {
		expect_many(scenes[node].region.owner, scenes[node].user.addr, NOTE_SIZE, count);
		CHECK_EQ(digest(scenes[node].local), digest(scenes[node].region.memory));
	}
	CHECK_EQ(in_frames(&ways), 2 * count);
}

/* The write begins one byte too far on, so it would end outside the region. */
static void start_refused_write(struct scene s, size_t message_len, unsigned int number)
{
	struct message message = message_for(write_to(s.region, 1, s.local), number);

	message.len = message_len;
	set_sndbuf(s.user, MIB);
	post(s.user, message);
}

/* The messages are empty, packed, of several packets, and long enough to need a grant. */
TEST(refused_write_drops_its_message)
{
	const size_t lengths[] = { 0, NOTE_SIZE, 100 * KIB, 300 * KIB };
	const struct ways ways = watch_ways();
	struct scene s = connected_scene(MAX_FRAMED);
	struct watch dropped = watch(HERE, "drop_operation_failed");
	struct watch refused = watch(PEER, "operations_refused");
	struct watch room = watch(PEER, "reassembly_memory");
	uint32_t before = digest(s.region.memory);

	for (unsigned int i = 0; i < ARRAY_SIZE(lengths); i++) {
		start_refused_write(s, lengths[i], i);
		send_one(s.user, s.region.owner.addr, 10, i);
		CHECK_EQ(status_of(s.user, i), RDS_RDMA_REMOTE_ERROR);
		expect_one(s.region.owner, s.user.addr, 10, i);
	}
	WAIT_FOR(!unacked(s.user) && rise(room) <= 0);
	CHECK_EQ(rise(dropped), ARRAY_SIZE(lengths));
	CHECK_EQ(rise(refused), ARRAY_SIZE(lengths));
	CHECK_EQ(in_frames(&ways), ARRAY_SIZE(lengths));
	CHECK_EQ(digest(s.region.memory), before);
	CHECK_EQ(session_of(s.user, s.region.owner.addr).reconnects, 0);
}

/* The rest of the message comes on the next link, where the refusal must still hold. */
TEST(refusal_outlives_the_link)
{
	struct scene s = connected_scene(KIB);
	struct watch refused = watch(PEER, "operations_refused");

	cut_path(PEER);
	start_refused_write(s, 200 * KIB, 0);
	WAIT_FOR(rise(refused));
	reset_from(HERE, s);
	mend_path(PEER);
	CHECK_EQ(status_of(s.user, 0), RDS_RDMA_REMOTE_ERROR);
	expect_no_note(s.user, s.region.owner);
	CHECK_EQ(rise(refused), 1);
	check_usable(s.user, s.region);
}

/* The link outlasts a short cut, so a call that returns while it is up has not waited for it. */
static struct scene patient_scene(void)
{
	set_timers(1000, scaled(6000));
	return connected_scene(KIB);
}

/* The owner carries the operation out, but nothing that it sends arrives from now on. */
static void start_unanswered(struct scene s, struct operation operation)
{
	struct watch framed = watch(HERE, "tx_operations_framed");
	struct watch served = watch(PEER, "rx_operations");

	cut_path(PEER);
	start(s.user, operation, 0);
	WAIT_FOR(rise(served));
	CHECK_EQ(rise(framed), 1);
}

/* The program takes the buffer back, so the answer that comes late must not land in it. */
static void check_late_answer(struct scene s, struct end user, int64_t pinned)
{
	uint32_t reused;

	CHECK(link_is_up(user, s.region.owner.addr));
	WAIT_FOR(pinned_pages(HERE) <= pinned);
	scribble(s.local);
	reused = digest(s.local);
	mend_path(PEER);
	check_usable(user, s.region);
	CHECK_EQ(digest(s.local), reused);
}

TEST_WITHIN(cancel_does_not_wait_for_the_answer, 20)
{
	struct scene s = patient_scene();
	int64_t pinned = pinned_pages(HERE);

	start_unanswered(s, read_from(s.region, 0, s.local));
	OK(cancel(s.user.fd, s.region.owner.addr));
	CHECK_EQ(status_of(s.user, 0), RDS_RDMA_DROPPED);
	CHECK_EQ(unacked(s.user), 0);
	check_late_answer(s, s.user, pinned);
}

TEST_WITHIN(close_does_not_wait_for_the_answer, 20)
{
	struct scene s = patient_scene();
	struct end neighbour = open_on(HERE);
	int64_t pinned = pinned_pages(HERE);

	set_tos(neighbour, FRESH_TOS);
	start_unanswered(s, read_from(s.region, 0, s.local));
	close_end(s.user);
	check_late_answer(s, neighbour, pinned);
}

/* The answer is sent again after the free, and must have the bytes from before it. */
TEST_WITHIN(free_does_not_wait_for_the_user, 20)
{
	struct scene s = patient_scene();
	uint32_t before = digest(s.region.memory);
	struct watch answers = watch_session(s.region.owner, s.user.addr, "tx_frames");

	start_unanswered(s, read_from(s.region, 0, s.local));
	WAIT_FOR(rise(answers));
	OK(try_free(s.region, 0));
	CHECK(link_is_up(s.region.owner, s.user.addr));
	scribble(s.region.memory);
	mend_path(PEER);
	CHECK_EQ(status_of(s.user, 0), RDS_RDMA_SUCCESS);
	CHECK_EQ(digest(s.local), before);
}

/* The new session knows nothing of the addition, and so must not be given it again. */
static void check_added_once(struct scene s, struct watch dropped)
{
	expect_no_note(s.user, s.region.owner);
	CHECK_EQ(get_word(s.region.memory, 0), 101);
	CHECK_EQ(rise(dropped), 1);
	check_usable(s.user, s.region);
}

/* A peer that has evicted its end of the session looks like one that restarted. */
TEST_WITHIN(restart_drops_the_unanswered, 20)
{
	struct scene s = connected_scene(PAGE);
	struct watch dropped = watch(HERE, "operations_dropped");

	set_word(s.region.memory, 0, 100);
	start_unanswered(s, fetch_add(s.region, 0, 1, s.local));
	evict_session(s.region.owner, s.user.addr);
	reset_from(HERE, s);
	mend_path(PEER);
	CHECK_EQ(status_of(s.user, 0), RDS_RDMA_DROPPED);
	check_added_once(s, dropped);
}

TEST_WITHIN(eviction_drops_the_unanswered, 20)
{
	struct scene s = connected_scene(PAGE);
	struct watch dropped = watch(HERE, "operations_dropped");

	set_word(s.region.memory, 0, 100);
	start_unanswered(s, fetch_add(s.region, 0, 1, s.local));
	evict_session(s.user, s.region.owner.addr);
	CHECK_EQ(status_of(s.user, 0), RDS_RDMA_DROPPED);
	mend_path(PEER);
	check_added_once(s, dropped);
}
