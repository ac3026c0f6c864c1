// SPDX-License-Identifier: GPL-2.0
/* Sessions and their data path, as the counters show them. */
#include "lib/netlink.h"
#include "lib/system.h"

#define MIN_RING	2

static struct watch watch_here(struct pair lane, const char *name)
{
	return watch_session(lane.here, lane.there.addr, name);
}

static struct watch watch_there(struct pair lane, const char *name)
{
	return watch_session(lane.there, lane.here.addr, name);
}

static struct pair connected_lane(void)
{
	struct pair lane = open_fresh_lane();

	exchange(lane.here, lane.there);
	return lane;
}

/* No heartbeat will carry an ack. */
static struct pair quiet_lane(void)
{
	set_timers(600000, 1800000);
	return connected_lane();
}

static void wait_until_forgotten(struct pair lane)
{
	WAIT_FOR(!session_of(lane.here, lane.there.addr).exists);
	WAIT_FOR(!session_of(lane.there, lane.here.addr).exists);
}

TEST(first_send_makes_the_session)
{
	struct pair lane = open_fresh_lane();
	struct watch created = watch(HERE, "sessions_created");
	struct end second = open_on(HERE);

	exchange(lane.here, lane.there);
	set_tos(second, FRESH_TOS);
	exchange(second, lane.there);
	CHECK_EQ(rise(created), 1);
	CHECK_EQ(session_of(lane.here, lane.there.addr).state, RDSIB_SESSION_STATE_UP);
	CHECK_EQ(session_of(lane.there, lane.here.addr).state, RDSIB_SESSION_STATE_UP);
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

TEST(tos_lanes_are_apart)
{
	struct pair lane = connected_lane(), plain = open_lane(0);
	struct watch on_lane = watch_here(lane, "tx_messages"), on_plain, resets;

	exchange(plain.here, plain.there);
	on_plain = watch_here(plain, "tx_messages");
	resets = watch_here(plain, "reconnects");

	/* The sender's TOS picks the lane; a port hears all lanes. */
	reset_session(lane.here, lane.there.addr);
	send_many(lane.here, plain.there.addr, 10, 3);
	expect_many(plain.there, lane.here.addr, 10, 3);
	CHECK_EQ(rise(on_lane), 3);
	CHECK_EQ(rise(on_plain), 0);
	CHECK_EQ(rise(resets), 0);
}

TEST(packet_size_is_the_smaller)
{
	struct pair lane;

	set_sysctl(HERE, "packet_size", 64 * KIB);
	set_sysctl(PEER, "packet_size", 4 * KIB);
	lane = connected_lane();
	CHECK_EQ(session_of(lane.here, lane.there.addr).packet_size, 4 * KIB);
	CHECK_EQ(session_of(lane.there, lane.here.addr).packet_size, 4 * KIB);
	send_one(lane.here, lane.there.addr, 64 * KIB, 0);
	expect_one(lane.there, lane.here.addr, 64 * KIB, 0);
	CHECK_GE(watch_here(lane, "tx_frames").start, 17);
}

TEST(heartbeat)
{
	struct watch sent, heard, answered;
	struct pair lane;

	/* At the default pace, twenty would outlast the case. */
	set_timers(20, scaled(3000));
	lane = connected_lane();
	sent = watch_here(lane, "tx_heartbeat");
	heard = watch_there(lane, "rx_heartbeat");
	answered = watch_here(lane, "rx_heartbeat");
	WAIT_FOR(rise(sent) >= 20 && rise(heard) >= 20 && rise(answered) >= 20);
	CHECK_EQ(session_of(lane.here, lane.there.addr).reconnects, 0);
}

TEST(close_session)
{
	struct pair lane = connected_lane();
	struct watch codes[] = { watch(HERE, "tx_close_session"), watch(PEER, "rx_close_session"),
				 watch(PEER, "tx_close_session"), watch(HERE, "rx_close_session"),
				 watch(HERE, "sessions_closed"), watch(PEER, "sessions_closed") };
	struct watch restarts = watch(PEER, "peer_restarts");

	close_session(lane.here, lane.there.addr);
	wait_until_forgotten(lane);
	for (size_t i = 0; i < ARRAY_SIZE(codes); i++)
		CHECK_GE(rise(codes[i]), 1);
	exchange(lane.here, lane.there);
	CHECK_EQ(rise(restarts), 0);
}

TEST(close_crosses_sends)
{
	struct pair lane = connected_lane();
	struct watch closes = watch(PEER, "rx_close_session");

	for (int round = 0; round < 5; round++) {
		send_many(lane.here, lane.there.addr, KIB, 40);
		close_session(lane.here, lane.there.addr);
		send_one(lane.here, lane.there.addr, KIB, 40);
		send_many(lane.there, lane.here.addr, KIB, 40);
		expect_many(lane.there, lane.here.addr, KIB, 41);
		expect_many(lane.here, lane.there.addr, KIB, 40);
	}
	exchange(lane.here, lane.there);
	WAIT_FOR(rise(closes));
}

TEST(idle_session_closes)
{
	struct watch closes = watch(PEER, "rx_close_session");
	int64_t start = now_ms();
	struct pair lane;

	set_timers(50, scaled(3000));
	lane = connected_lane();
	set_sysctl(HERE, "idle_close_s", 1);
	wait_until_forgotten(lane);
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
	struct pair lane = quiet_lane();
	struct watch by_frame = watch_here(lane, "acks_by_frame");

	/* The answer to a ping leaves before any other ack is due. */
	for (int i = 0; i < 16; i++) {
		send_one(lane.here, ipv4_of(PEER), 10, 0);
		expect_one(lane.here, ipv4_of(PEER), 0, 0);
		WAIT_FOR(!unacked(lane.here));
	}
	CHECK_GE(rise(by_frame), 8);
}

TEST(ack_by_word)
{
	struct pair lane = quiet_lane();
	struct watch by_word = watch_here(lane, "acks_by_word");
	struct watch by_frame = watch_here(lane, "acks_by_frame");
	struct watch writes = watch_there(lane, "tx_ack_writes");

	/* Some acks ride on the control packets that bring credits. */
	for (int i = 0; i < 16; i++) {
		send_one(lane.here, lane.there.addr, 10, i);
		WAIT_FOR(!unacked(lane.here));
	}
	CHECK_GE(rise(by_word), 4);
	CHECK_GE(rise(writes), rise(by_word));
	CHECK_EQ(rise(by_frame), 0);
	expect_many(lane.there, lane.here.addr, 10, 16);
}

TEST(ack_by_control)
{
	struct pair lane = quiet_lane();
	struct watch by_control = watch_here(lane, "acks_by_control");

	/* Each send waits for the ack of the one before. */
	set_sndbuf(lane.here, 4 * KIB);
	send_many(lane.here, lane.there.addr, 4 * KIB, 17);
	CHECK_GE(rise(by_control), 8);
	expect_many(lane.there, lane.here.addr, 4 * KIB, 17);
}

TEST(lone_message_leaves_at_once)
{
	struct pair lane = quiet_lane();
	struct watch frames;

	sleep_ms(QUIET_MS);
	frames = watch_here(lane, "tx_frames");
	send_one(lane.here, lane.there.addr, 10, 0);
	CHECK_EQ(rise(frames), 1);
}

TEST(burst_is_packed)
{
	struct watch frames, messages;
	struct pair lane;

	set_sysctl(HERE, "data_send_window", 1);
	lane = connected_lane();
	frames = watch_here(lane, "tx_frames");
	messages = watch_there(lane, "rx_messages");
	set_rcvbuf(lane.there, MIB);
	send_many(lane.here, lane.there.addr, 64, 1000);
	expect_many(lane.there, lane.here.addr, 64, 1000);
	CHECK_EQ(rise(messages), 1000);
	CHECK_LE(rise(frames), 500);
}

static unsigned int peer_ring(struct pair lane)
{
	return session_of(lane.there, lane.here.addr).recv_buffers;
}

static void send_bulk(struct pair lane)
{
	set_sndbuf(lane.here, 2 * MIB);
	set_rcvbuf(lane.there, 4 * MIB);
	send_many(lane.here, lane.there.addr, 64 * KIB, 32);
	expect_many(lane.there, lane.here.addr, 64 * KIB, 32);
}

TEST_WITHIN(ring_grows_and_shrinks, 30)
{
	struct watch grown, shrunk, empty;
	struct pair lane;

	set_sysctl(PEER, "data_recv_buffers", 16);
	lane = connected_lane();
	grown = watch_there(lane, "ring_grown");
	shrunk = watch_there(lane, "ring_shrunk");
	empty = watch_here(lane, "tx_frames_empty");
	CHECK_LE(peer_ring(lane), 2 * MIN_RING);

	send_bulk(lane);
	CHECK_EQ(peer_ring(lane), 16);
	CHECK_GE(rise(grown), 1);

	while (peer_ring(lane) > MIN_RING)
		sleep_ms(100);
	CHECK_GE(rise(shrunk), 1);
	CHECK_GE(rise(empty), 1);
	send_bulk(lane);
	CHECK_EQ(watch_here(lane, "rnr_errors").start, 0);
}

TEST(ring_budget)
{
	struct pair lane;

	set_sysctl(PEER, "ring_budget_kb", 0);
	lane = connected_lane();
	send_bulk(lane);
	CHECK_EQ(peer_ring(lane), MIN_RING);
}

static void begin_largest_message(struct pair lane)
{
	struct watch frames = watch_here(lane, "tx_frames");

	set_sndbuf(lane.here, 2 * RDSIB_MAX_MESSAGE);
	send_one(lane.here, lane.there.addr, RDSIB_MAX_MESSAGE, 0);
	/* A fast adapter would be done within one sleep of WAIT_FOR(). */
	while (rise(frames) < 8)
		;
}

TEST_WITHIN(small_passes_large, 30)
{
	struct pair lane = connected_lane(), small = open_lane(FRESH_TOS);

	begin_largest_message(lane);
	send_one(small.here, lane.there.addr, 64, 1);
	expect_one(lane.there, small.here.addr, 64, 1);
	expect_one(lane.there, lane.here.addr, RDSIB_MAX_MESSAGE, 0);
}

TEST_WITHIN(cancel_begun_message, 30)
{
	struct pair lane = connected_lane();
	struct watch counts[] = { watch_here(lane, "tx_aborts"), watch_there(lane, "rx_aborts"),
				  watch_here(lane, "drop_cancelled") };

	begin_largest_message(lane);
	OK(cancel(lane.here.fd, lane.there.addr));
	CHECK_EQ(unacked(lane.here), 0);
	send_one(lane.here, lane.there.addr, 300 * KIB, 1);
	expect_one(lane.there, lane.here.addr, 300 * KIB, 1);
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		CHECK_EQ(rise(counts[i]), 1);
	CHECK_EQ(session_of(lane.here, lane.there.addr).reconnects, 0);
}
