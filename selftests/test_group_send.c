// SPDX-License-Identifier: GPL-2.0
/* Messages to a group, on one node and on two. */
#include <stdio.h>

#include "lib/netlink.h"
#include "lib/presence.h"
#include "lib/system.h"

#define ROOMY	(16 * MIB)

/* The sender, a member beside it, and two on a node that may be the same. */
enum { SENDER, NEAR, FAR, LAST, MEMBERS };

struct club {
	struct end member[MEMBERS];
	union address group;
};

static struct club club_of(struct end here, struct end there)
{
	struct club club = { .member = { here, open_beside(here), there, open_beside(there) } };

	for (int i = NEAR; i < MEMBERS; i++)
		set_rcvbuf(club.member[i], ROOMY);
	club.group = form_group(club.member, MEMBERS);
	return club;
}

static struct club club_on(enum node node)
{
	return club_of(open_on(HERE), open_on(node));
}

/* A cut of a few seconds does not make this one's peer count as down. */
static struct club patient_club(void)
{
	struct pair ends = open_fresh_pair();

	set_timers(1000, scaled(12000));
	return club_of(ends.here, ends.there);
}

static void send_to_all(const struct club *club, size_t len, unsigned int number)
{
	send_one(club->member[SENDER], club->group, len, number);
}

static void expect_at_all(const struct club *club, size_t len, unsigned int number)
{
	for (int i = NEAR; i < MEMBERS; i++)
		expect_one(club->member[i], club->member[SENDER].addr, len, number);
}

TEST(only_members_send)
{
	struct club club = club_on(PEER);
	union address other = with_port(club.group, address_port(club.group) + 1);
	struct end sender = club.member[SENDER];
	struct rds_get_mr_args args = map_args(new_buffer(HERE, PAGE), 0);
	struct message with_cookie = note_to(club.group, 0);

	attach(&with_cookie, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
	FAILS(try_send(open_on(HERE), club.group, 10, 0, 0), EINVAL);
	FAILS(try_send(sender, other, 10, 0, 0), EINVAL);
	FAILS(try_post(sender, with_cookie), EINVAL);
	FAILS(try_send(sender, club.group, RDSIB_MAX_MESSAGE + 1, 0, 0), EMSGSIZE);
	FAILS(sendto(sender.fd, BAD_POINTER, 10, 0, &club.group.sa, sizeof(club.group.in)),
	      EFAULT);
	send_to_all(&club, 10, 1);
	expect_at_all(&club, 10, 1);
}

TEST(nobody_else_is_there)
{
	struct end here = open_on(HERE);

	send_for_receipt(joined(here, group_for(here)), group_for(here), 10, 0);
	expect_receipt(here, 0, RDS_RDMA_SUCCESS);
	expect_nothing(here);
	CHECK_EQ(unacked(here), 0);
}

TEST_BOTH(sizes)
{
	static const size_t sizes[] = { 0, 1, 4 * KIB, 8 * KIB + 1, 64 * KIB + 1, 4 * MIB };
	struct club club = club_on(node);

	set_sndbuf(club.member[SENDER], ROOMY);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		send_to_all(&club, sizes[i], i);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		expect_at_all(&club, sizes[i], i);
	WAIT_FOR(!unacked(club.member[SENDER]));
}

TEST(zero_copy_is_copied)
{
	struct club club = club_on(PEER);
	struct message message = { .to = club.group, .len = 128 * KIB, .flags = MSG_ZEROCOPY };
	struct end sender = club.member[SENDER];
	struct rds_zcopy_cookies done;
	const uint32_t cookie = 77;
	struct received got;

	set_option(sender, SOL_SOCKET, SO_ZEROCOPY, 1);
	attach(&message, RDS_CMSG_ZCOPY_COOKIE, &cookie, sizeof(cookie));
	post(sender, message);
	WAIT_FOR(!receive(sender.fd, &got, MSG_DONTWAIT));
	get_cmsg(&got, SOL_RDS, RDS_CMSG_ZCOPY_COMPLETION, &done, sizeof(done));
	CHECK(done.num == 1 && done.cookies[0] == cookie);
	expect_at_all(&club, 128 * KIB, 0);
}

/* Flows take turns, so a short message would pass a long one of another flow if it could. */
TEST_BOTH(in_order_with_single_messages)
{
	struct club club = club_on(node);
	struct end sender = club.member[SENDER];
	uint64_t random = 14;
	struct {
		int to;
		size_t len;
	} plan[120];

	set_sndbuf(sender, ROOMY);
	for (size_t i = 0; i < ARRAY_SIZE(plan); i++) {
		plan[i].to = i % 2 ? random_next(&random) % MEMBERS : SENDER;
		plan[i].len = random_next(&random) % 5 ? 20 : 150 * KIB;
		send_one(sender, plan[i].to == SENDER ? club.group : club.member[plan[i].to].addr,
			 plan[i].len, i);
	}
	for (int member = NEAR; member < MEMBERS; member++)
		for (size_t i = 0; i < ARRAY_SIZE(plan); i++)
			if (plan[i].to == SENDER || plan[i].to == member)
				expect_one(club.member[member], sender.addr, plan[i].len, i);
}

static int64_t bytes_on_the_wire(void)
{
	char path[64];

	snprintf(path, sizeof(path), "/sys/class/net/%s/statistics/tx_bytes",
		 interface_of(HERE).name);
	return read_field(HERE, path, "");
}

TEST(crosses_once)
{
	const unsigned int count = 20, len = 8 * KIB;
	struct watch legs, bytes, fanned;
	struct end all[1 + 8];
	union address group;
	int64_t wire;

	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		all[i] = open_on(i ? PEER : HERE);
	group = form_group(all, ARRAY_SIZE(all));
	legs = watch(HERE, "tx_group_messages");
	bytes = watch(HERE, "tx_bytes");
	fanned = watch(PEER, "rx_group_messages");
	wire = bytes_on_the_wire();

	send_many(all[0], group, len, count);
	for (size_t i = 1; i < ARRAY_SIZE(all); i++)
		expect_many(all[i], all[0].addr, len, count);
	WAIT_FOR(!unacked(all[0]));
	CHECK_EQ(rise(legs), count);
	CHECK_EQ(rise(fanned), count);
	CHECK_EQ(rise(bytes), count * len);
	/* A copy for each would be 8 times. The adapter may have sent some packets again. */
	CHECK_LE(bytes_on_the_wire() - wire, 4 * count * len);
}

/* Returns how many messages were accepted. */
static unsigned int stall_last(const struct club *club)
{
	set_rcvbuf(club->member[LAST], SMALL_BUFFER);
	return send_until_stalled(club->member[SENDER], club->group, KIB);
}

/* Those that were refused have reached nobody, or they would come before this one. */
static void expect_accepted_then(const struct club *club, unsigned int count, unsigned int number)
{
	for (int i = NEAR; i < LAST; i++) {
		expect_many(club->member[i], club->member[SENDER].addr, KIB, count);
		expect_one(club->member[i], club->member[SENDER].addr, 10, number);
	}
}

TEST_BOTH(stalled_member_means_all_or_none)
{
	struct club club = club_on(node);
	struct end sender = club.member[SENDER], outsider = open_on(node);
	unsigned int count = stall_last(&club);

	FAILS(try_post(sender, (struct message){ club.group, .flags = MSG_DONTWAIT }), ENOBUFS);
	exchange(sender, outsider);
	expect_many(club.member[LAST], sender.addr, KIB, count);
	send_to_all(&club, 10, 77);
	expect_accepted_then(&club, count, 77);
	expect_one(club.member[LAST], sender.addr, 10, 77);
}

TEST_BOTH(send_blocks_until_the_member_reads)
{
	struct club club = club_on(node);
	unsigned int count = stall_last(&club);

	MEANWHILE(expect_many(club.member[LAST], club.member[SENDER].addr, KIB, count));
	send_to_all(&club, 10, 77);
	join();
	expect_accepted_then(&club, count, 77);
}

TEST_BOTH(send_blocks_until_the_member_leaves)
{
	struct club club = club_on(node);
	unsigned int count = stall_last(&club);

	MEANWHILE(OK(try_name(club.member[LAST], RDSIB_LEAVE, club.group)));
	send_to_all(&club, 10, 77);
	join();
	expect_accepted_then(&club, count, 77);
}

TEST_BOTH(leave_wakes_a_refused_sender)
{
	struct club club = club_on(node);
	struct end sender = club.member[SENDER];

	set_option(sender, SOL_RDS, RDSIB_EVENTS, 0);
	set_option(sender, SOL_RDS, RDS_CONG_MONITOR, 1);
	stall_last(&club);
	CHECK_EQ(poll_for(sender, POLLIN, QUIET_MS), 0);
	OK(try_name(club.member[LAST], RDSIB_LEAVE, club.group));
	CHECK_EQ(poll_for(sender, POLLIN, -1), POLLIN);
	OK(try_send(sender, club.group, 10, 0, 0));
}

TEST_BOTH(stalled_sender_still_sends)
{
	struct club club = club_on(node);
	struct end sender = club.member[SENDER];

	set_rcvbuf(sender, SMALL_BUFFER);
	send_until_stalled(club.member[NEAR], sender.addr, KIB);
	OK(try_send(sender, club.group, 10, 0, MSG_DONTWAIT));
	expect_at_all(&club, 10, 0);
}

TEST_BOTH(receipt_means_all_have_it)
{
	struct club club = club_on(node);
	struct end sender = club.member[SENDER];

	for (unsigned int i = 0; i < 10; i++) {
		send_for_receipt(sender, club.group, 100 * KIB, i);
		expect_receipt(sender, i, RDS_RDMA_SUCCESS);
		CHECK_EQ(next_size(club.member[LAST]), 100 * KIB);
		expect_at_all(&club, 100 * KIB, i);
	}
	expect_nothing(sender);
}

TEST_WITHIN(full_send_buffer_means_all_or_none, 30)
{
	struct club club = patient_club();
	struct end sender = club.member[SENDER];
	unsigned int count;

	set_sndbuf(sender, SMALL_BUFFER);
	cut_path(HERE);
	count = send_until_full(sender, club.group, KIB);
	CHECK_GE(count, 1);
	mend_path(HERE);
	send_to_all(&club, 10, 77);
	expect_accepted_then(&club, count, 77);
}

TEST_WITHIN(receipt_waits_for_every_node, 30)
{
	struct club club = patient_club();
	struct end sender = club.member[SENDER];

	cut_path(HERE);
	send_for_receipt(sender, club.group, 10, 0);
	expect_one(club.member[NEAR], sender.addr, 10, 0);
	expect_nothing(sender);
	OK(cancel(sender.fd, club.group));
	expect_receipt(sender, 0, RDS_RDMA_DROPPED);

	send_for_receipt(sender, club.group, 10, 1);
	expect_nothing(sender);
	mend_path(HERE);
	expect_receipt(sender, 1, RDS_RDMA_SUCCESS);
}

TEST_WITHIN(successor_gets_nothing_older, 30)
{
	struct club club = patient_club();
	struct end sender = club.member[SENDER], *last = &club.member[LAST], successor;

	cut_path(HERE);
	send_for_receipt(sender, club.group, 10, 0);
	close_end(*last);
	successor = open_at(PEER, last->addr);
	set_tos(successor, FRESH_TOS);
	joined(successor, club.group);
	mend_path(HERE);

	expect_receipt(sender, 0, RDS_RDMA_SUCCESS);
	expect_leaves(sender, last, 1, RDSIB_DOWN_CLOSED, 0);
	expect_joins(sender, &successor, 1);
	send_to_all(&club, 10, 1);
	expect_many(club.member[FAR], sender.addr, 10, 2);
	expect_one(successor, sender.addr, 10, 1);
}

TEST_BOTH(messages_outlive_their_sender)
{
	struct club club = club_on(node);
	struct end sender = club.member[SENDER];

	set_sndbuf(sender, ROOMY);
	send_many(sender, club.group, 32 * KIB, 50);
	close_end(sender);
	for (int i = NEAR; i < MEMBERS; i++)
		expect_many(club.member[i], sender.addr, 32 * KIB, 50);
}

TEST_WITHIN(resets_lose_and_add_nothing, 30)
{
	struct club club = club_on(PEER);
	struct end sender = club.member[SENDER], far = club.member[FAR];
	struct watch reconnects = watch_session(sender, far.addr, "reconnects");

	set_sndbuf(sender, ROOMY);
	for (int round = 1; round <= 4; round++) {
		send_many(sender, club.group, 100 * KIB, 10);
		reset_session(round % 2 ? sender : far, round % 2 ? far.addr : sender.addr);
		for (int i = NEAR; i < MEMBERS; i++)
			expect_many(club.member[i], sender.addr, 100 * KIB, 10);
		WAIT_FOR(rise(reconnects) >= round);
	}
	check_all_hear_all(club.member, MEMBERS, club.group);
	expect_no_port_event(sender);
	expect_no_port_event(far);
}
