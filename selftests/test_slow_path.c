// SPDX-License-Identifier: GPL-2.0
/* Ports that are slow or shared, and paths that are long. No case judges a time. */
#include "lib/netem.h"
#include "lib/ways.h"

#define MAX_SESSIONS	16
#define MESSAGE		(16 * KIB)
/* Eight full frames hold 256 KiB, and a message that is not yet whole counts as in flight. */
#define WIDE_WINDOW	(256 * KIB + 2 * MESSAGE)

/* The path is as it will stay before any link is made. */
static void shape_path(const char *options)
{
	prepare_netem();
	set_netem(options);
}

/* A link that was dropped has come back by the time that messages pass both ways. */
static void check_link_lasted(struct end here, struct end there)
{
	exchange(here, there);
	CHECK_EQ(session_of(here, there.addr).reconnects, 0);
	CHECK_EQ(session_of(there, here.addr).reconnects, 0);
}

/* The sessions take turns, so that all have a backlog at once. Each sends @bytes. */
static void share_port(unsigned int sessions, int bytes)
{
	const unsigned int count = bytes / MESSAGE;
	struct pair ends[MAX_SESSIONS];

	for (unsigned int i = 0; i < sessions; i++) {
		ends[i] = open_pair(FRESH_TOS + i);
		set_sndbuf(ends[i].here, 2 * bytes);
		set_rcvbuf(ends[i].there, 4 * bytes);
		send_one(ends[i].here, ends[i].there.addr, 10, 0);
	}
	for (unsigned int i = 0; i < sessions; i++)
		expect_one(ends[i].there, ends[i].here.addr, 10, 0);
	for (unsigned int number = 0; number < count; number++)
		for (unsigned int i = 0; i < sessions; i++)
			send_one(ends[i].here, ends[i].there.addr, MESSAGE, number);
	for (unsigned int i = 0; i < sessions; i++)
		expect_many(ends[i].there, ends[i].here.addr, MESSAGE, count);
	for (unsigned int i = 0; i < sessions; i++)
		check_link_lasted(ends[i].here, ends[i].there);
}

TEST_WITHIN(sixteen_sessions_share_a_port, 30)
{
	shape_path("rate 100mbit");
	share_port(MAX_SESSIONS, MIB);
}

/* The backlog lasts longer than peer_timeout_ms. */
TEST_WITHIN(four_sessions_share_a_slow_and_long_line, 40)
{
	shape_path("rate 2mbit delay 50ms");
	share_port(4, 256 * KIB);
}

/* The line needs longer than peer_timeout_ms for this one step. */
static struct scene slow_scene(void)
{
	shape_path("rate 2mbit");
	return open_scene(PEER, MIB);
}

static bool has_moved(struct scene s, size_t offset)
{
	return get_word(s.local, offset / 8) == get_word(s.region.memory, offset / 8);
}

/* Messages pass both ways on the same session, between the step's first bytes and its last. */
static void pass_operation(struct scene s, struct operation operation)
{
	const struct ways ways = watch_ways();
	const struct pair small = open_pair(0);

	start(s.user, operation, 0);
	WAIT_FOR(has_moved(s, 0));
	exchange(small.here, small.there);
	CHECK(!has_moved(s, s.local.vec.bytes - 8));

	CHECK_EQ(status_of(s.user, 0), RDS_RDMA_SUCCESS);
	expect_one(s.region.owner, s.user.addr, NOTE_SIZE, 0);
	CHECK_EQ(digest(s.local), digest(s.region.memory));
	CHECK_EQ(by_rdma(&ways), 1);
	check_link_lasted(s.user, s.region.owner);
}

TEST_WITHIN(slow_read_is_passed_and_not_stuck, 40)
{
	struct scene s = slow_scene();

	pass_operation(s, read_from(s.region, 0, s.local));
}

TEST_WITHIN(slow_write_is_passed_and_not_stuck, 40)
{
	struct scene s = slow_scene();

	pass_operation(s, write_to(s.region, 0, s.local));
}

/* On soft-RoCE the owner's READs wait for its frames, which must then wait for them. */
TEST_WITHIN(write_passes_a_backlog_of_the_owner, 40)
{
	struct pair bulk;
	struct scene s;

	shape_path("rate 10mbit");
	s = open_scene(PEER, 2 * MAX_FRAMED);
	bulk = open_pair(0);
	check_passes_backlog(s.user, write_to(s.region, 0, s.local), bulk.there, bulk.here);
	CHECK_EQ(digest(s.local), digest(s.region.memory));
}

/* This fills the send buffer, and returns the number of the next message. */
static unsigned int top_up(struct pair ends, unsigned int number)
{
	while (try_send(ends.here, ends.there.addr, MESSAGE, number, MSG_DONTWAIT) >= 0)
		number++;
	FAILS(-1, EAGAIN);
	return number;
}

/* The receiver is asked last, so a slow answer can only make this too small. */
static int64_t in_flight(struct pair ends, unsigned int sent, struct watch received)
{
	int64_t framed = (int64_t)sent * MESSAGE;

	framed -= session_of(ends.here, ends.there.addr).queued_bytes;
	return framed - rise(received);
}

/* The socket has not set SO_SNDBUF, so it may hold more as the window grows. */
TEST_WITHIN(long_path_widens_the_window_and_the_send_buffer, 30)
{
	bool wide_window = false, wide_buffer = false;
	struct watch received;
	unsigned int sent = 0;
	struct pair ends;
	int sndbuf;

	shape_path("delay 30ms");
	ends = open_pair(0);
	set_rcvbuf(ends.there, 64 * MIB);
	exchange(ends.here, ends.there);
	sndbuf = get_option(ends.here.fd, SOL_SOCKET, SO_SNDBUF);
	received = watch_session(ends.there, ends.here.addr, "rx_bytes");
	while (!wide_window || !wide_buffer) {
		awaited = wide_window ? "waiting for a wider buffer" : "waiting for a wider window";
		sent = top_up(ends, sent);
		wide_buffer |= unacked(ends.here) > sndbuf + MESSAGE;
		wide_window |= in_flight(ends, sent, received) > WIDE_WINDOW;
		sleep_ms(10);
	}
	awaited = NULL;
	expect_many(ends.there, ends.here.addr, MESSAGE, sent);
	check_link_lasted(ends.here, ends.there);
}
