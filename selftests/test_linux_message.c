// SPDX-License-Identifier: GPL-2.0
/* Messages between rdsib and Linux's own RDS. */
#include <time.h>	/* <linux/errqueue.h> needs struct timespec */
#include <linux/errqueue.h>
#include <string.h>

#include "lib/linux_peer.h"
#include "lib/netlink.h"
#include "lib/presence.h"
#include "lib/system.h"

#define FRAGMENT	(4 * KIB)
#define RESETS		2
#define IN_DOUBT	5

static const size_t sizes[] = {
	1, FRAGMENT - 1, LINUX_LONGEST, 0, FRAGMENT, 100, FRAGMENT + 1, 300 * KIB + 7,
	2 * FRAGMENT, 48, 64 * KIB,
};

static struct pair roomy(struct pair ends)
{
	for (enum node node = HERE; node <= PEER; node++) {
		set_sndbuf(end_on(ends, node), 4 * MIB);
		set_rcvbuf(end_on(ends, node), 4 * MIB);
	}
	return ends;
}

static void send_sizes(struct end from, struct end to, unsigned int round)
{
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		send_one(from, to.addr, sizes[i], round * ARRAY_SIZE(sizes) + i);
}

static void expect_sizes(struct end at, struct end from, unsigned int round)
{
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		expect_one(at, from.addr, sizes[i], round * ARRAY_SIZE(sizes) + i);
}

/* Each reset follows a long message at once, and so is likely to fall inside it. */
TEST_EACH_WAY(mixed_sizes_cross_resets)
{
	struct pair ends = roomy(open_connected_pair());
	struct end sender = end_on(ends, from), receiver = end_on(ends, to);
	struct watch reconnects = watch_session(ends.here, ends.there.addr, "reconnects");

	for (unsigned int round = 0; round < RESETS; round++) {
		send_sizes(sender, receiver, round);
		send_one(sender, receiver.addr, LINUX_LONGEST - round, round);
		reset_session(ends.here, ends.there.addr);
		expect_sizes(receiver, sender, round);
		expect_one(receiver, sender.addr, LINUX_LONGEST - round, round);
		WAIT_FOR(rise(reconnects) > round);
	}
	exchange(ends.here, ends.there);
	WAIT_FOR(!unacked(ends.here));
}

static int64_t duplicates_on(enum node node)
{
	return node == HERE ? counter(HERE, "rx_frames_duplicate") :
			      linux_counter("recv_drop_old_seq");
}

/* The messages arrive, but their acks are lost with the link. */
TEST_EACH_WAY(resent_messages_come_once)
{
	struct pair ends = open_connected_pair();
	struct end sender = end_on(ends, from), receiver = end_on(ends, to);
	int64_t before = duplicates_on(to);

	cut_path(to);
	send_many(sender, receiver.addr, KIB, IN_DOUBT);
	expect_many(receiver, sender.addr, KIB, IN_DOUBT);
	reset_session(ends.here, ends.there.addr);
	mend_path(to);
	exchange(sender, receiver);
	CHECK_GE(duplicates_on(to) - before, IN_DOUBT);
}

static unsigned int fill_port(struct end sender, struct end receiver)
{
	struct watch maps = watch(HERE, receiver.node == HERE ? "tx_congestion_maps" :
								"rx_congestion_maps");
	unsigned int count = send_until_stalled(sender, receiver.addr, KIB);

	/* A map takes effect fragment by fragment, and is counted after its last. */
	WAIT_FOR(rise(maps));
	return count;
}

static void drain_port(struct end sender, struct end receiver, unsigned int count)
{
	expect_many(receiver, sender.addr, KIB, count);
	/* This send blocks until the news has come. */
	exchange(sender, receiver);
}

TEST_EACH_WAY(full_port_recovers)
{
	struct end sender = open_on(from), full = open_small(to), other = open_on(to);

	for (int round = 0; round < 2; round++) {
		unsigned int count = fill_port(sender, full);

		exchange(sender, other);
		FAILS(try_send(sender, full.addr, 1, 0, MSG_DONTWAIT), ENOBUFS);
		drain_port(sender, full, count);
	}
}

TEST_EACH_WAY(full_port_outlives_the_link)
{
	struct pair ends = open_connected_pair();
	struct end sender = end_on(ends, from), full = open_small(to);
	struct watch reconnects = watch_session(ends.here, ends.there.addr, "reconnects");
	unsigned int count = fill_port(sender, full);

	reset_session(ends.here, ends.there.addr);
	WAIT_FOR(rise(reconnects));
	exchange(ends.here, ends.there);
	FAILS(try_send(sender, full.addr, 1, 0, MSG_DONTWAIT), ENOBUFS);
	drain_port(sender, full, count);
}

TEST_EACH_WAY(ping)
{
	struct watch pings = watch(HERE, "rx_pings");
	struct end pinger = open_on(from);

	for (int i = 0; i < 3; i++) {
		send_one(pinger, ipv4_of(to), 0, 0);
		expect_one(pinger, ipv4_of(to), 0, 0);
	}
	expect_nothing(pinger);
	CHECK_EQ(rise(pings), to == HERE ? 3 : 0);
}

TEST_LINUX(too_long_is_refused)
{
	struct pair ends = roomy(open_connected_pair());

	FAILS(try_send(ends.here, ends.there.addr, LINUX_LONGEST + 1, 0, 0), EMSGSIZE);
	exchange(ends.here, ends.there);
}

static void expect_too_long(struct end at, union address to)
{
	const struct in6_addr host = as_ipv6(to).in6.sin6_addr;
	struct sock_extended_err error;
	struct rdsib_event event;
	struct received got;

	CHECK_EQ(receive(at.fd, &got, MSG_ERRQUEUE), sizeof(event));
	memcpy(&event, got.data, sizeof(event));
	get_cmsg(&got, SOL_RDS, RDSIB_CMSG_EVENT, &error, sizeof(error));
	CHECK_EQ(event.type, RDSIB_EVENT_TOO_LONG);
	CHECK_EQ(error.ee_errno, EMSGSIZE);
	CHECK_EQ(event.count, 1);
	CHECK_EQ(ntohs(event.port), address_port(to));
	CHECK(!memcmp(event.addr, &host, sizeof(host)));
}

TEST_LINUX(too_long_is_dropped_if_the_peer_was_unknown)
{
	struct pair ends = roomy(open_unconnected_pair());
	struct watch drops = watch(HERE, "drop_too_long");

	send_one(with_events(ends.here), ends.there.addr, LINUX_LONGEST + 1, 0);
	exchange(ends.here, ends.there);
	CHECK_EQ(rise(drops), 1);
	expect_too_long(ends.here, ends.there.addr);
	expect_no_event(ends.here);
	WAIT_FOR(!unacked(ends.here));
}

/* Linux's RDS does not say whether a socket took the message. */
TEST_LINUX(receipt_cannot_tell)
{
	struct pair ends = open_connected_pair();

	send_for_receipt(ends.here, ends.there.addr, 10, 0);
	expect_receipt(ends.here, 0, RDS_RDMA_OTHER_ERROR);
	expect_one(ends.there, ends.here.addr, 10, 0);
}

TEST_LINUX(watch_is_unsupported)
{
	struct pair ends = open_connected_pair();

	watch_port(ends.here, ends.there.addr);
	expect_down(ends.here, ends.there.addr, RDSIB_DOWN_UNSUPPORTED, RDSIB_COUNT_UNKNOWN);
	exchange(ends.here, ends.there);
	expect_no_port_event(ends.here);
}
