// SPDX-License-Identifier: GPL-2.0
/* Messages that wait for room to be put together: who goes first. No case judges a time. */
#include "lib/crowd.h"
#include "lib/netem.h"
#include "lib/netlink.h"
#include "lib/system.h"

#define STREAMS	4

static struct end on_own_session(struct end sender, struct end port, unsigned int ends)
{
	set_tos(sender, FRESH_TOS + 1 + ends);
	send_one(sender, port.addr, 10, 0);
	expect_one(port, sender.addr, 10, 0);
	return sender;
}

/* The same message for ever, since making each anew would leave the session idle between two. */
static void stream(struct end sender, union address to)
{
	char *data = map_shared(MIB);

	random_fill(data, MIB, 0);
	set_sndbuf(sender, 4 * MIB);
	for (;;)
		OK(sendto(sender.fd, data, MIB, 0, &to.sa, address_length(to)));
}

static void start_streams(struct crowd senders, struct end port)
{
	for (unsigned int i = 0; i < senders.count; i++)
		on_own_session(member(senders, i), port, i);
	for (unsigned int i = 0; i < senders.count; i++)
		MEANWHILE(stream(member(senders, i), port.addr));
}

static void hear_from_each(struct end port, struct crowd senders)
{
	for (unsigned int heard = 0; heard != (1U << senders.count) - 1;) {
		union address from = next_sender(port);

		expect_one(port, from, MIB, 0);
		heard |= 1U << member_index(senders, from);
	}
}

TEST_WITHIN(largest_message_gets_its_turn, 40)
{
	const struct crowd senders = open_crowd(HERE, STREAMS);
	struct watch deferred = watch(PEER, "grants_deferred");
	struct end port = open_on(PEER), large = open_on(HERE);
	union address from;
	int64_t passed;

	close_all_sessions(HERE);
	set_sysctl(PEER, "reassembly_budget_kb", RDSIB_MAX_MESSAGE / KIB);
	set_rcvbuf(port, 64 * MIB);
	set_sndbuf(on_own_session(large, port, STREAMS), 2 * RDSIB_MAX_MESSAGE);
	start_streams(senders, port);
	hear_from_each(port, senders);

	/* What had arrived by the end of the send has not passed it. */
	send_one(large, port.addr, RDSIB_MAX_MESSAGE, 0);
	passed = -(int64_t)(state_of(port).recv_bytes / MIB);
	while (from = next_sender(port), address_port(from) != address_port(large.addr)) {
		/* Each session has room for two already, and may get more while the request travels. */
		CHECK_LE(++passed, 6 * STREAMS);
		expect_one(port, from, MIB, 0);
	}
	expect_one(port, large.addr, RDSIB_MAX_MESSAGE, 0);
	hear_from_each(port, senders);
	CHECK_GE(rise(deferred), 1);
}

/* A delay makes the path slow only while the window cannot grow to fill it. */
static void prepare_slow_path(void)
{
	prepare_netem();
	set_sysctl(HERE, "data_send_window", 8);
}

/* The session is never short of something to send, as its path is slow. */
TEST_WITHIN(busy_session_returns_an_unused_grant, 30)
{
	struct end busy, large, port;
	struct watch room;

	prepare_slow_path();
	busy = open_on(HERE);
	large = open_on(HERE);
	port = open_on(PEER);
	room = watch(PEER, "reassembly_memory");
	exchange(busy, port);
	set_rcvbuf(port, 64 * MIB);
	set_sndbuf(busy, 32 * MIB);
	set_sndbuf(large, 4 * MIB);
	set_netem("delay 50ms");
	send_many(busy, port.addr, 8 * KIB, 3000);

	/* The second is granted while the first is under way, and never begins. */
	send_many(large, port.addr, MIB, 2);
	WAIT_FOR(rise(room) == 2 * MIB);
	OK(cancel(large.fd, port.addr));
	WAIT_FOR(!rise(room));
	CHECK_GE(unacked(busy), MIB);
	OK(cancel(busy.fd, port.addr));
}

/* The first message takes seconds, in which the room for the second lies unused. */
TEST_WITHIN(next_message_keeps_its_grant, 40)
{
	const int size = RDSIB_MAX_MESSAGE / 2;
	struct end sender, port;
	struct watch grants;

	prepare_slow_path();
	sender = open_on(HERE);
	port = open_on(PEER);
	grants = watch(PEER, "grants_given");
	exchange(sender, port);
	set_rcvbuf(port, 4 * size);
	set_sndbuf(sender, 4 * size);
	set_netem("delay 50ms");
	/* These hold the other two back until both are queued. */
	send_many(sender, port.addr, 128 * KIB, 32);
	send_many(sender, port.addr, size, 2);

	expect_many(port, sender.addr, 128 * KIB, 32);
	expect_many(port, sender.addr, size, 2);
	CHECK_EQ(rise(grants), 2);
}

TEST_WITHIN(medium_message_passes_bulk, 30)
{
	const struct crowd bulk = open_crowd(HERE, 50);
	struct pair ends = open_fresh_pair();
	unsigned int passed = 0;
	union address from;

	/* With no link yet, all wait together, and the medium one is the last to come. */
	set_crowd_tos(bulk, FRESH_TOS);
	set_rcvbuf(ends.there, 64 * MIB);
	cut_path(HERE);
	for (unsigned int i = 0; i < bulk.count; i++)
		send_one(member(bulk, i), ends.there.addr, 256 * KIB, 0);
	send_one(ends.here, ends.there.addr, 40 * KIB, 0);
	mend_path(HERE);

	while (from = next_sender(ends.there), address_port(from) != address_port(ends.here.addr)) {
		expect_one(ends.there, from, 256 * KIB, 0);
		passed++;
	}
	CHECK_LE(passed, 8);
	expect_one(ends.there, ends.here.addr, 40 * KIB, 0);
	expect_from_crowd(ends.there, bulk, 256 * KIB, bulk.count - passed);
}

/* The converse: favouring the shorter must not starve the longer. */
TEST_WITHIN(bulk_message_is_not_starved, 30)
{
	const struct crowd medium = open_crowd(HERE, 20);
	const unsigned int each = 20;
	struct pair ends = open_fresh_pair();
	unsigned int next[20] = { 0 }, passed = 0;
	union address from;

	set_crowd_tos(medium, FRESH_TOS);
	set_rcvbuf(ends.there, 64 * MIB);
	cut_path(HERE);
	for (unsigned int i = 0; i < medium.count; i++) {
		set_sndbuf(member(medium, i), MIB);
		send_many(member(medium, i), ends.there.addr, 40 * KIB, each);
	}
	send_one(ends.here, ends.there.addr, 256 * KIB, 0);
	mend_path(HERE);

	while (from = next_sender(ends.there), address_port(from) != address_port(ends.here.addr)) {
		expect_one(ends.there, from, 40 * KIB, next[member_index(medium, from)]++);
		passed++;
	}
	/* An equal share of the bytes would let each sender pass it seven times. */
	CHECK_LE(passed, medium.count * each / 2);
	expect_one(ends.there, ends.here.addr, 256 * KIB, 0);
}

TEST_WITHIN(thousands_of_sockets_keep_their_order, 60)
{
	const struct crowd senders = open_crowd(HERE, THOUSANDS);
	const unsigned int total = 2 * senders.count;
	struct end port = open_on(PEER);
	struct watch received = watch(PEER, "rx_messages");

	set_rcvbuf(port, 64 * MIB);
	MEANWHILE(expect_from_crowd(port, senders, 36 * KIB, total));
	for (unsigned int i = 0; i < senders.count; i++)
		send_many(member(senders, i), port.addr, 36 * KIB, 2);
	join();
	expect_nothing(port);
	CHECK_EQ(rise(received), total);
}
