// SPDX-License-Identifier: GPL-2.0
/* Links that break at the worst moment. "measured" lines are for tools/dev/bench-faults. */
#include <inttypes.h>

#include "lib/netlink.h"
#include "lib/system.h"

#define MAX_SESSIONS	200
/* The debug kernel makes only a few links a second. */
#define MANY_SESSIONS	((unsigned int)(MAX_SESSIONS / scaled(1)))

static struct session our_session(struct pair ends)
{
	return session_of(ends.here, ends.there.addr);
}

static bool is_up(struct pair ends)
{
	return our_session(ends).state == RDSIB_SESSION_STATE_UP;
}

/* A qdisc that comes or goes drops packets, which soft-RoCE does not forgive: do it in quiet. */
static void prepare_path(void)
{
	close_all_sessions(HERE);
	shell(HERE, "exec tc qdisc add dev '%s' root netem", interface_of(HERE).name);
	defer_shell(HERE, "exec tc qdisc del dev '%s' root", interface_of(HERE).name);
	close_all_sessions(HERE);
}

static struct pair connected_pair(void)
{
	struct pair ends;

	prepare_path();
	ends = open_pair(0);
	exchange(ends.here, ends.there);
	return ends;
}

static struct pair impatient_pair(void)
{
	set_timers(100, scaled(600));
	return connected_pair();
}

/* The two nodes take turns. */
static void reset(struct pair ends, unsigned int round)
{
	if (round % 2)
		reset_session(ends.there, ends.here.addr);
	else
		reset_session(ends.here, ends.there.addr);
}

static void reset_and_wait(struct pair ends, unsigned int round)
{
	uint64_t before = our_session(ends).reconnects;

	reset(ends, round);
	WAIT_FOR(our_session(ends).reconnects > before && is_up(ends));
}

/* Nothing was doubled, and neither side thinks ill of the other. */
static void expect_settled(struct pair ends)
{
	static const char *const harms[] = {
		"fail_bad_sequence", "fail_bad_ack", "fail_bad_credit", "fail_bad_grant",
		"fail_bad_stall", "rnr_errors", "drop_peer_restarted",
	};

	exchange(ends.here, ends.there);
	WAIT_FOR(!unacked(ends.here) && !unacked(ends.there));
	for (size_t i = 0; i < ARRAY_SIZE(harms); i++)
		if (watch_session(ends.here, ends.there.addr, harms[i]).start ||
		    watch_session(ends.there, ends.here.addr, harms[i]).start)
			fail("%s is not 0", harms[i]);
}

static void delay_path(int ms)
{
	shell(HERE, "exec tc qdisc change dev '%s' root netem delay %dms",
	      interface_of(HERE).name, ms);
}

static void lose_link(struct pair ends)
{
	cut_path(HERE);
	WAIT_FOR(!is_up(ends));
	WAIT_FOR(session_of(ends.there, ends.here.addr).state != RDSIB_SESSION_STATE_UP);
}

TEST_WITHIN(reset_with_full_queues, 30)
{
	struct pair ends = connected_pair();
	struct watch replayed = watch(HERE, "tx_frames_replayed");

	for (unsigned int round = 0; round < 2; round++) {
		unsigned int ours, theirs;

		/* Our frames vanish. Theirs arrive, and our acks of them vanish. */
		cut_path(HERE);
		ours = send_until_full(ends.here, ends.there.addr, 3000);
		theirs = send_until_full(ends.there, ends.here.addr, 3000);
		reset(ends, round);
		mend_path(HERE);
		expect_many(ends.there, ends.here.addr, 3000, ours);
		expect_many(ends.here, ends.there.addr, 3000, theirs);
		expect_settled(ends);
	}
	CHECK_GE(rise(replayed), 2);
}

TEST_WITHIN(reset_inside_large_messages, 60)
{
	const size_t len = 4 * MIB;
	struct pair ends = connected_pair();
	struct watch frames = watch(HERE, "rx_frames");

	/* The delay keeps the messages under way, however fast the machine. */
	delay_path(10);
	set_sndbuf(ends.here, len);
	set_sndbuf(ends.there, len);
	send_one(ends.here, ends.there.addr, len, 1);
	send_one(ends.there, ends.here.addr, len, 2);
	for (unsigned int round = 0; round < 4; round++) {
		int64_t so_far = rise(frames);

		WAIT_FOR(rise(frames) >= so_far + 2 || next_size(ends.here));
		if (!round)
			CHECK_EQ(next_size(ends.here), 0);
		reset_and_wait(ends, round);
	}
	expect_one(ends.there, ends.here.addr, len, 1);
	expect_one(ends.here, ends.there.addr, len, 2);
	expect_settled(ends);
}

TEST_WITHIN(reset_with_both_ports_stalled, 30)
{
	struct pair ends = connected_pair();
	unsigned int ours, theirs;

	set_rcvbuf(ends.here, SMALL_BUFFER);
	set_rcvbuf(ends.there, SMALL_BUFFER);
	ours = send_until_stalled(ends.here, ends.there.addr, KIB);
	theirs = send_until_stalled(ends.there, ends.here.addr, KIB);
	for (unsigned int round = 0; round < 4; round++) {
		reset_and_wait(ends, round);
		FAILS(try_send(ends.here, ends.there.addr, 1, 0, MSG_DONTWAIT), ENOBUFS);
		FAILS(try_send(ends.there, ends.here.addr, 1, 0, MSG_DONTWAIT), ENOBUFS);
	}
	expect_many(ends.there, ends.here.addr, KIB, ours);
	expect_many(ends.here, ends.there.addr, KIB, theirs);
	expect_settled(ends);
}

/* A second reset, a little later each round, meets every step of the handshake. */
TEST_WITHIN(reset_during_handshake, 60)
{
	struct pair ends = connected_pair();
	unsigned int unfinished = 0;

	delay_path(4);
	for (unsigned int round = 0; round < 24; round++) {
		reset(ends, round);
		send_one(ends.here, ends.there.addr, KIB, round);
		send_one(ends.there, ends.here.addr, KIB, round);
		sleep_ms(scaled(round / 4 * 8));
		unfinished += !is_up(ends);
		reset(ends, round / 2);
		expect_one(ends.there, ends.here.addr, KIB, round);
		expect_one(ends.here, ends.there.addr, KIB, round);
	}
	CHECK_GE(unfinished, 1);
	expect_settled(ends);
}

TEST_WITHIN(both_connect_at_once, 60)
{
	struct watch crossed[] = { watch(HERE, "reject_crossed"), watch(PEER, "reject_crossed") };
	struct pair ends = open_pair(0);
	int64_t longest_ms = 0;

	prepare_path();
	delay_path(scaled(15));
	for (unsigned int round = 0; rise(crossed[0]) + rise(crossed[1]) < 10; round++) {
		int64_t start = now_ms();

		/* Ours first: it is our request that the delay keeps on its way. */
		send_one(ends.here, ends.there.addr, 64, round);
		send_one(ends.there, ends.here.addr, 64, round);
		expect_one(ends.here, ends.there.addr, 64, round);
		expect_one(ends.there, ends.here.addr, 64, round);
		if (now_ms() - start > longest_ms)
			longest_ms = now_ms() - start;
		close_pair(ends, HERE);
	}
	exchange(ends.here, ends.there);
	note("measured both_first %" PRId64, longest_ms);
}

TEST_WITHIN(partition_outlasts_idle_close, 30)
{
	struct watch restarts[] = { watch(HERE, "peer_restarts"), watch(PEER, "peer_restarts") };
	struct pair ends = impatient_pair();

	/* It arrives, but its ack does not. A peer that forgot would take it again. */
	cut_path(PEER);
	send_one(ends.here, ends.there.addr, 64, 0);
	expect_one(ends.there, ends.here.addr, 64, 0);
	lose_link(ends);
	for (enum node node = HERE; node <= PEER; node++)
		set_sysctl(node, "idle_close_s", 1);
	sleep_ms(2500);
	CHECK(session_of(ends.there, ends.here.addr).exists);
	CHECK_EQ(unacked(ends.here), 64);

	mend_path(HERE);
	mend_path(PEER);
	exchange(ends.here, ends.there);
	CHECK_EQ(rise(restarts[0]) + rise(restarts[1]), 0);
}

/* All that @muted sends is lost, and with it one of the two CLOSE_SESSIONs. */
static void break_a_close(enum node muted)
{
	struct pair ends = impatient_pair();
	struct watch told = watch(muted, "tx_close_session");
	struct watch restarts[] = { watch(HERE, "peer_restarts"), watch(PEER, "peer_restarts") };

	WAIT_FOR(!unacked(ends.here) && !unacked(ends.there));
	cut_path(muted);
	close_session(ends.here, ends.there.addr);
	WAIT_FOR(rise(told));
	WAIT_FOR(our_session(ends).state != RDSIB_SESSION_STATE_CLOSING);
	mend_path(muted);
	await_no_session(ends);
	exchange(ends.here, ends.there);
	CHECK_EQ(rise(restarts[0]) + rise(restarts[1]), 0);
}

TEST(close_outlasts_the_loss_of_its_request)
{
	break_a_close(HERE);
}

TEST(close_outlasts_the_loss_of_its_answer)
{
	break_a_close(PEER);
}

/* The reset comes a little later each round, and so meets every step of the close. */
TEST_WITHIN(reset_during_close, 30)
{
	struct pair ends = connected_pair();
	unsigned int unfinished = 0;

	delay_path(scaled(20));
	for (unsigned int round = 0; round < 8; round++) {
		exchange(ends.here, ends.there);
		WAIT_FOR(!unacked(ends.here) && !unacked(ends.there));
		close_session(ends.here, ends.there.addr);
		sleep_ms(scaled(round / 2 * 8));
		unfinished += our_session(ends).exists;
		reset(ends, round);
		await_no_session(ends);
	}
	CHECK_GE(unfinished, 1);
}

static struct pair stalled_without_link(void)
{
	struct pair ends = impatient_pair();

	set_rcvbuf(ends.there, SMALL_BUFFER);
	send_one(ends.here, ends.there.addr, 2 * SMALL_BUFFER, 0);
	WAIT_FOR(our_session(ends).stalled_count && !unacked(ends.here));
	lose_link(ends);
	return ends;
}

static void expect_unstall_after_mending(struct pair ends)
{
	FAILS(try_send(ends.here, ends.there.addr, 1, 0, MSG_DONTWAIT), ENOBUFS);
	mend_path(HERE);
	CHECK_EQ(poll_for(ends.here, POLLWRBAND, -1), POLLWRBAND);
	CHECK_EQ(our_session(ends).stalled_count, 0);
}

TEST_WITHIN(reader_drains_while_link_is_down, 30)
{
	struct pair ends = stalled_without_link();

	expect_one(ends.there, ends.here.addr, 2 * SMALL_BUFFER, 0);
	expect_unstall_after_mending(ends);
	expect_settled(ends);
}

TEST_WITHIN(reader_closes_while_link_is_down, 30)
{
	struct pair ends = stalled_without_link();

	close_end(ends.there);
	expect_unstall_after_mending(ends);
	ends.there = open_at(PEER, ends.there.addr);
	expect_settled(ends);
}

/* Each socket's ping is answered by the peer's kernel. */
static void send_pings(const struct end *socks)
{
	for (unsigned int i = 0; i < MANY_SESSIONS; i++)
		send_one(socks[i], ipv4_of(PEER), 0, 0);
}

static void expect_answers(const struct end *socks)
{
	for (unsigned int i = 0; i < MANY_SESSIONS; i++)
		expect_one(socks[i], ipv4_of(PEER), 0, 0);
}

TEST_WITHIN(many_sessions_return, 120)
{
	const int64_t rate = get_sysctl(HERE, "reconnect_rate");
	struct watch attempts, pings = watch(PEER, "rx_pings");
	struct end socks[MAX_SESSIONS];
	int64_t start;

	prepare_path();
	for (unsigned int i = 0; i < MANY_SESSIONS; i++) {
		socks[i] = open_on(HERE);
		set_tos(socks[i], 1 + i);
	}
	send_pings(socks);
	expect_answers(socks);

	cut_path(HERE);
	cut_path(PEER);
	attempts = watch(HERE, "connect_attempts");
	send_pings(socks);

	/* A session's first three attempts are free. Later ones share the node's rate. */
	WAIT_FOR(rise(attempts) >= 3 * MANY_SESSIONS + rate);
	start = now_ms();
	attempts = watch(HERE, "connect_attempts");
	sleep_ms(3000);
	CHECK_LE(rise(attempts), MANY_SESSIONS + rate * (now_ms() - start) / 1000 + rate);

	mend_path(PEER);
	start = now_ms();
	attempts = watch(HERE, "connect_attempts");
	mend_path(HERE);
	expect_answers(socks);
	note("measured many_sessions %" PRId64, now_ms() - start);
	note("measured many_sessions_attempts %" PRId64, rise(attempts));
	CHECK_EQ(rise(pings), 2 * MANY_SESSIONS);
}
