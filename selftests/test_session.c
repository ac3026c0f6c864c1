// SPDX-License-Identifier: GPL-2.0
/* Sessions and their data path, as the counters show them. */
#include "lib/netlink.h"
#include "lib/system.h"

#define MIN_RING	2

static struct watch watch_here(struct pair ends, const char *name)
{
	return watch_session(ends.here, ends.there.addr, name);
}

static struct watch watch_there(struct pair ends, const char *name)
{
	return watch_session(ends.there, ends.here.addr, name);
}

static struct pair connected_pair(void)
{
	struct pair ends = open_fresh_pair();

	exchange(ends.here, ends.there);
	return ends;
}

/* No heartbeat will carry an ack. */
static struct pair quiet_pair(void)
{
	set_timers(600000, 1800000);
	return connected_pair();
}

static void wait_until_forgotten(struct pair ends)
{
	WAIT_FOR(!session_of(ends.here, ends.there.addr).exists);
	WAIT_FOR(!session_of(ends.there, ends.here.addr).exists);
}

TEST(first_send_makes_the_session)
{
	struct pair ends = open_fresh_pair();
	struct watch created = watch(HERE, "sessions_created");
	struct end second = open_on(HERE);

	exchange(ends.here, ends.there);
	set_tos(second, FRESH_TOS);
	exchange(second, ends.there);
	CHECK_EQ(rise(created), 1);
	CHECK_EQ(session_of(ends.here, ends.there.addr).state, RDSIB_SESSION_STATE_UP);
	CHECK_EQ(session_of(ends.there, ends.here.addr).state, RDSIB_SESSION_STATE_UP);
}

TEST(local_session_skips_the_adapter)
{
	struct end a = open_on(HERE), b = open_on(HERE);
	struct watch local = watch(HERE, "local_messages");

	exchange(a, b);
	CHECK_EQ(rise(local), 2);
	CHECK_EQ(session_of(a, b.addr).state, RDSIB_SESSION_STATE_LOCAL);
	CHECK_EQ(watch_session(a, b.addr, "tx_frames").start, 0);
}

TEST(each_tos_has_a_session)
{
	struct pair ends = connected_pair(), plain = open_pair(0);
	struct watch on_pair = watch_here(ends, "tx_messages"), on_plain, resets;

	exchange(plain.here, plain.there);
	on_plain = watch_here(plain, "tx_messages");
	resets = watch_here(plain, "reconnects");

	/* The sender's TOS picks the session; a port hears all sessions. */
	reset_session(ends.here, ends.there.addr);
	send_many(ends.here, plain.there.addr, 10, 3);
	expect_many(plain.there, ends.here.addr, 10, 3);
	CHECK_EQ(rise(on_pair), 3);
	CHECK_EQ(rise(on_plain), 0);
	CHECK_EQ(rise(resets), 0);
}

TEST(packet_size_is_the_smaller)
{
	struct pair ends;

	set_sysctl(HERE, "packet_size", 64 * KIB);
	set_sysctl(PEER, "packet_size", 4 * KIB);
	ends = connected_pair();
	CHECK_EQ(session_of(ends.here, ends.there.addr).packet_size, 4 * KIB);
	CHECK_EQ(session_of(ends.there, ends.here.addr).packet_size, 4 * KIB);
	send_one(ends.here, ends.there.addr, 64 * KIB, 0);
	expect_one(ends.there, ends.here.addr, 64 * KIB, 0);
	CHECK_GE(watch_here(ends, "tx_frames").start, 17);
}

TEST(heartbeat)
{
	struct watch sent, heard, answered;
	struct pair ends;

	/* At the default pace, twenty would outlast the case. */
	set_timers(20, scaled(3000));
	ends = connected_pair();
	sent = watch_here(ends, "tx_heartbeat");
	heard = watch_there(ends, "rx_heartbeat");
	answered = watch_here(ends, "rx_heartbeat");
	WAIT_FOR(rise(sent) >= 20 && rise(heard) >= 20 && rise(answered) >= 20);
	CHECK_EQ(session_of(ends.here, ends.there.addr).reconnects, 0);
}

TEST(close_session)
{
	struct pair ends = connected_pair();
	struct watch codes[] = { watch(HERE, "tx_close_session"), watch(PEER, "rx_close_session"),
				 watch(PEER, "tx_close_session"), watch(HERE, "rx_close_session"),
				 watch(HERE, "sessions_closed"), watch(PEER, "sessions_closed") };
	struct watch restarts = watch(PEER, "peer_restarts");

	close_session(ends.here, ends.there.addr);
	wait_until_forgotten(ends);
	for (size_t i = 0; i < ARRAY_SIZE(codes); i++)
		CHECK_GE(rise(codes[i]), 1);
	exchange(ends.here, ends.there);
	CHECK_EQ(rise(restarts), 0);
}

TEST(close_crosses_sends)
{
	struct pair ends = connected_pair();
	struct watch closes = watch(PEER, "rx_close_session");

	for (int round = 0; round < 5; round++) {
		send_many(ends.here, ends.there.addr, KIB, 40);
		close_session(ends.here, ends.there.addr);
		send_one(ends.here, ends.there.addr, KIB, 40);
		send_many(ends.there, ends.here.addr, KIB, 40);
		expect_many(ends.there, ends.here.addr, KIB, 41);
		expect_many(ends.here, ends.there.addr, KIB, 40);
	}
	exchange(ends.here, ends.there);
	WAIT_FOR(rise(closes));
}

TEST(idle_session_closes)
{
	struct watch closes = watch(PEER, "rx_close_session");
	int64_t start = now_ms();
	struct pair ends;

	set_timers(50, scaled(3000));
	ends = connected_pair();
	set_sysctl(HERE, "idle_close_s", 1);
	wait_until_forgotten(ends);
	CHECK_GE(now_ms() - start, 900);
	CHECK_GE(rise(closes), 1);
}

TEST(session_limit)
{
	struct watch refused = watch(HERE, "sessions_refused");
	struct watch evicted;
	struct end here = open_on(HERE), there = open_on(PEER);
	unsigned int host = 100;

	exchange(here, there);
	set_sysctl(HERE, "max_sessions", dump_length(RDSIB_CMD_SESSION_GET) + 2);
	while (try_send(here, silent_host(host), 1, 0, 0) == 1)
		host++;
	FAILS(-1, ENOSPC);
	CHECK_EQ(rise(refused), 1);
	exchange(here, there);

	evicted = watch(HERE, "sessions_evicted");
	OK(cancel(here.fd, silent_host(host - 1)));
	WAIT_FOR(try_send(here, silent_host(host), 1, 0, 0) == 1);
	CHECK_EQ(rise(evicted), 1);
}

TEST(ack_by_frame)
{
	struct pair ends = quiet_pair();
	struct watch by_frame = watch_here(ends, "acks_by_frame");

	/* The answer to a ping leaves before any other ack is due. */
	for (int i = 0; i < 16; i++) {
		send_one(ends.here, ipv4_of(PEER), 10, 0);
		expect_one(ends.here, ipv4_of(PEER), 0, 0);
		WAIT_FOR(!unacked(ends.here));
	}
	CHECK_GE(rise(by_frame), 8);
}

TEST(ack_by_word)
{
	struct pair ends = quiet_pair();
	struct watch by_word = watch_here(ends, "acks_by_word");
	struct watch by_frame = watch_here(ends, "acks_by_frame");
	struct watch writes = watch_there(ends, "tx_ack_writes");

	/* Some acks ride on the control packets that bring credits. */
	for (int i = 0; i < 16; i++) {
		send_one(ends.here, ends.there.addr, 10, i);
		WAIT_FOR(!unacked(ends.here));
	}
	CHECK_GE(rise(by_word), 4);
	CHECK_GE(rise(writes), rise(by_word));
	CHECK_EQ(rise(by_frame), 0);
	expect_many(ends.there, ends.here.addr, 10, 16);
}

TEST(ack_by_control)
{
	struct pair ends = quiet_pair();
	struct watch by_control = watch_here(ends, "acks_by_control");

	/* Each send waits for the ack of the one before. */
	set_sndbuf(ends.here, 4 * KIB);
	send_many(ends.here, ends.there.addr, 4 * KIB, 17);
	CHECK_GE(rise(by_control), 8);
	expect_many(ends.there, ends.here.addr, 4 * KIB, 17);
}

TEST(lone_message_leaves_at_once)
{
	struct pair ends = quiet_pair();
	struct watch frames;

	sleep_ms(QUIET_MS);
	frames = watch_here(ends, "tx_frames");
	send_one(ends.here, ends.there.addr, 10, 0);
	CHECK_EQ(rise(frames), 1);
}

TEST(burst_is_packed)
{
	struct watch frames, messages;
	struct pair ends;

	set_sysctl(HERE, "data_send_window", 1);
	ends = connected_pair();
	frames = watch_here(ends, "tx_frames");
	messages = watch_there(ends, "rx_messages");
	set_rcvbuf(ends.there, MIB);
	send_many(ends.here, ends.there.addr, 64, 1000);
	expect_many(ends.there, ends.here.addr, 64, 1000);
	CHECK_EQ(rise(messages), 1000);
	CHECK_LE(rise(frames), 500);
}

static unsigned int peer_ring(struct pair ends)
{
	return session_of(ends.there, ends.here.addr).recv_buffers;
}

static void send_bulk(struct pair ends)
{
	set_sndbuf(ends.here, 2 * MIB);
	set_rcvbuf(ends.there, 4 * MIB);
	send_many(ends.here, ends.there.addr, 64 * KIB, 32);
	expect_many(ends.there, ends.here.addr, 64 * KIB, 32);
}

/* The bulk grows the peer's ring, so that credits hold nothing back. */
TEST(second_message_needs_no_completion)
{
	struct pair ends = quiet_pair();
	struct watch frames;

	send_bulk(ends);
	WAIT_FOR(!unacked(ends.here));
	sleep_ms(QUIET_MS);
	cut_path(HERE);
	frames = watch_here(ends, "tx_frames");
	send_many(ends.here, ends.there.addr, 10, 2);
	CHECK_GE(rise(frames), 2);
	CHECK_EQ(session_of(ends.here, ends.there.addr).queued_bytes, 0);
}

TEST_WITHIN(ring_grows_and_shrinks, 30)
{
	struct watch grown, shrunk, empty;
	struct pair ends;

	set_sysctl(PEER, "data_recv_buffers", 16);
	ends = connected_pair();
	grown = watch_there(ends, "ring_grown");
	shrunk = watch_there(ends, "ring_shrunk");
	empty = watch_here(ends, "tx_frames_empty");
	CHECK_LE(peer_ring(ends), 2 * MIN_RING);

	send_bulk(ends);
	CHECK_EQ(peer_ring(ends), 16);
	CHECK_GE(rise(grown), 1);

	while (peer_ring(ends) > MIN_RING)
		sleep_ms(100);
	CHECK_GE(rise(shrunk), 1);
	CHECK_GE(rise(empty), 1);
	send_bulk(ends);
	CHECK_EQ(watch_here(ends, "rnr_errors").start, 0);
}

TEST(ring_budget)
{
	struct pair ends;

	set_sysctl(PEER, "ring_budget_kb", 0);
	ends = connected_pair();
	send_bulk(ends);
	CHECK_EQ(peer_ring(ends), MIN_RING);
}

static void begin_largest_message(struct pair ends)
{
	struct watch frames = watch_here(ends, "tx_frames");

	set_sndbuf(ends.here, 2 * RDSIB_MAX_MESSAGE);
	send_one(ends.here, ends.there.addr, RDSIB_MAX_MESSAGE, 0);
	/* A fast adapter would be done within one sleep of WAIT_FOR(). */
	while (rise(frames) < 8)
		;
}

TEST_WITHIN(small_passes_large, 30)
{
	struct pair ends = connected_pair(), small = open_pair(FRESH_TOS);

	begin_largest_message(ends);
	send_one(small.here, ends.there.addr, 64, 1);
	expect_one(ends.there, small.here.addr, 64, 1);
	expect_one(ends.there, ends.here.addr, RDSIB_MAX_MESSAGE, 0);
}

TEST_WITHIN(cancel_begun_message, 30)
{
	struct pair ends = connected_pair();
	struct watch counts[] = { watch_here(ends, "tx_aborts"), watch_there(ends, "rx_aborts"),
				  watch_here(ends, "drop_cancelled") };

	begin_largest_message(ends);
	OK(cancel(ends.here.fd, ends.there.addr));
	CHECK_EQ(unacked(ends.here), 0);
	send_one(ends.here, ends.there.addr, 300 * KIB, 1);
	expect_one(ends.there, ends.here.addr, 300 * KIB, 1);
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		CHECK_EQ(rise(counts[i]), 1);
	CHECK_EQ(session_of(ends.here, ends.there.addr).reconnects, 0);
}
