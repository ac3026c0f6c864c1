// SPDX-License-Identifier: GPL-2.0
/* Receipts: what became of a message. */
#include "lib/netlink.h"
#include "lib/presence.h"
#include "lib/system.h"

/* This is more than a session has outstanding at a time. */
#define MANY		3000
#define MOST_UNREAD	65536

TEST_BOTH(success_means_queued)
{
	static const size_t sizes[] = { 1, 4 * KIB, 64 * KIB + 1, MIB };
	struct end here = open_on(HERE), there = open_on(node);

	set_sndbuf(here, 2 * MIB);
	for (unsigned int i = 0; i < ARRAY_SIZE(sizes); i++) {
		send_for_receipt(here, there.addr, sizes[i], i);
		expect_receipt(here, i, RDS_RDMA_SUCCESS);
		CHECK_EQ(next_size(there), sizes[i]);
		expect_one(there, here.addr, sizes[i], i);
	}
	expect_nothing(here);
	CHECK_EQ(unacked(here), 0);
}

TEST_BOTH(nobody_on_the_port)
{
	struct end here = open_on(HERE);
	union address nobody = unused_port(node);

	set_sndbuf(here, 2 * MIB);
	send_for_receipt(here, nobody, 0, 0);
	expect_receipt(here, 0, RDS_RDMA_REMOTE_ERROR);
	send_for_receipt(here, nobody, MIB, 1);
	expect_receipt(here, 1, RDS_RDMA_REMOTE_ERROR);
	send_for_receipt(here, open_at(node, nobody).addr, 10, 2);
	expect_receipt(here, 2, RDS_RDMA_SUCCESS);
}

TEST_BOTH(ping)
{
	struct end here = open_on(HERE);

	send_for_receipt(here, ipv4_of(node), 0, 0);
	expect_receipt(here, 0, RDS_RDMA_SUCCESS);
	expect_one(here, ipv4_of(node), 0, 0);
}

TEST(ipv6)
{
	struct end here = open_at(HERE, ipv6_of(HERE)), there = open_at(PEER, ipv6_of(PEER));

	send_for_receipt(here, there.addr, 10, 0);
	expect_receipt(here, 0, RDS_RDMA_SUCCESS);
	close_end(there);
	send_for_receipt(here, there.addr, 10, 1);
	expect_receipt(here, 1, RDS_RDMA_REMOTE_ERROR);
}

TEST_BOTH(only_failures_unless_asked)
{
	struct end here = open_on(HERE), there = open_on(node);
	union address nobody = unused_port(node);

	post(here, with_receipt(there.addr, 10, 0, 0));
	post(here, with_receipt(nobody, 10, 1, 0));
	set_option(here, SOL_RDS, RDS_RECVERR, 1);
	post(here, with_receipt(there.addr, 10, 1, 0));
	send_one(here, nobody, 10, 2);
	post(here, with_receipt(nobody, 10, 3, 0));
	expect_receipt(here, 3, RDS_RDMA_REMOTE_ERROR);
	expect_many(there, here.addr, 10, 2);
	expect_nothing(here);
}

/* Every third goes to an empty port. A reset comes each time that @reset_every have been sent. */
static void send_many_for_receipts(enum node node, unsigned int reset_every)
{
	struct end here = open_on(HERE), there = open_on(node);
	union address nobody = unused_port(node);
	static bool told[MANY];

	set_sndbuf(here, 8 * MIB);
	set_rcvbuf(there, 8 * MIB);
	for (unsigned int i = 0; i < MANY; i++) {
		struct message message = with_receipt(i % 3 == 2 ? nobody : there.addr, 100, i,
						      RDSIB_RECEIPT_NOTIFY_ME);

		message.number = i - i / 3;
		post(here, message);
		if (reset_every && i % reset_every == reset_every - 1) {
			WAIT_FOR(session_of(here, there.addr).state == RDSIB_SESSION_STATE_UP);
			reset_session(here, there.addr);
		}
	}
	for (unsigned int i = 0; i < MANY; i++) {
		struct rds_rdma_notify receipt = next_receipt(here);
		uint64_t number = receipt.user_token - TOKEN(0);

		CHECK(number < MANY && !told[number]);
		told[number] = true;
		CHECK_EQ(receipt.status,
			 number % 3 == 2 ? RDS_RDMA_REMOTE_ERROR : RDS_RDMA_SUCCESS);
	}
	expect_many(there, here.addr, 100, MANY - MANY / 3);
	expect_nothing(here);
	CHECK_EQ(next_size(there), 0);
}

TEST_BOTH(each_has_its_own)
{
	send_many_for_receipts(node, 0);
}

TEST_WITHIN(each_has_its_own_across_resets, 30)
{
	struct watch reconnects = watch(HERE, "reconnects");

	send_many_for_receipts(PEER, MANY / 5);
	CHECK_GE(rise(reconnects), 4);
}

/* The message arrives, and nothing comes back. */
static struct pair pair_with_one_in_doubt(union address to)
{
	struct pair ends = open_fresh_pair();

	exchange(with_events(ends.here), ends.there);
	cut_path(PEER);
	send_for_receipt(ends.here, to.sa.sa_family ? to : ends.there.addr, 10, 0);
	if (to.sa.sa_family)
		send_one(ends.here, ends.there.addr, 10, 0);
	expect_one(ends.there, ends.here.addr, 10, 0);
	expect_nothing(ends.here);
	return ends;
}

TEST_WITHIN(refusal_outlives_the_link, 20)
{
	union address nobody = unused_port(PEER);
	struct pair ends = pair_with_one_in_doubt(nobody);

	reset_session(ends.here, ends.there.addr);
	open_at(PEER, nobody);
	mend_path(PEER);
	expect_receipt(ends.here, 0, RDS_RDMA_REMOTE_ERROR);
}

TEST(cancel_before_it_left)
{
	struct end here = open_on(HERE);

	send_for_receipt(here, silent_host(60), 10, 0);
	expect_nothing(here);
	OK(cancel(here.fd, silent_host(60)));
	expect_receipt(here, 0, RDS_RDMA_CANCELED);
	CHECK_EQ(unacked(here), 0);
	evict_session(here, silent_host(60));
}

TEST_WITHIN(cancel_after_it_left, 20)
{
	struct pair ends = pair_with_one_in_doubt((union address){ 0 });

	OK(cancel(ends.here.fd, ends.there.addr));
	expect_receipt(ends.here, 0, RDS_RDMA_DROPPED);
	mend_path(PEER);
	send_for_receipt(ends.here, ends.there.addr, 10, 1);
	expect_receipt(ends.here, 1, RDS_RDMA_SUCCESS);
	expect_nothing(ends.here);
}

TEST(eviction)
{
	struct end here = open_on(HERE);

	send_for_receipt(here, silent_host(61), 10, 0);
	evict_session(here, silent_host(61));
	expect_receipt(here, 0, RDS_RDMA_DROPPED);
}

TEST_WITHIN(peer_restarted, 30)
{
	struct pair ends;

	setting("RDSIB_GUEST");
	set_timers(100, scaled(1000));
	ends = pair_with_one_in_doubt((union address){ 0 });
	expect_event(ends.here, ends.there.addr, RDSIB_EVENT_PEER_DOWN, 0);
	send_for_receipt(ends.here, ends.there.addr, 10, 1);
	close_end(ends.there);
	reload_peer_unseen();
	ends.there = open_at(PEER, ends.there.addr);
	mend_path(PEER);
	expect_receipt(ends.here, 0, RDS_RDMA_DROPPED);
	expect_receipt(ends.here, 1, RDS_RDMA_SUCCESS);
	expect_one(ends.there, ends.here.addr, 10, 1);
}

TEST(sender_closes_first)
{
	struct end here = open_on(HERE), there = open_on(PEER);

	for (unsigned int i = 0; i < 20; i++)
		send_for_receipt(here, there.addr, 4 * KIB, i);
	close_end(here);
	expect_many(there, here.addr, 4 * KIB, 20);
}

TEST_BOTH(with_a_cookie)
{
	struct end here = open_on(HERE), there = open_on(node);
	struct rds_get_mr_args args = map_args(new_buffer(HERE, PAGE), 0);
	struct message message = with_receipt(there.addr, 10, 0, RDSIB_RECEIPT_NOTIFY_ME);

	attach(&message, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
	post(here, message);
	expect_receipt(here, 0, RDS_RDMA_SUCCESS);
	expect_one(there, here.addr, 10, 0);
	CHECK(cookie_of(HERE, args));
}

TEST(with_zero_copy)
{
	struct end here = open_on(HERE), there = open_on(PEER);
	struct message message = with_receipt(there.addr, 128 * KIB, 0, RDSIB_RECEIPT_NOTIFY_ME);
	const uint32_t cookie = 77;
	struct rds_zcopy_cookies done;
	struct received got;

	set_option(here, SOL_SOCKET, SO_ZEROCOPY, 1);
	attach(&message, RDS_CMSG_ZCOPY_COOKIE, &cookie, sizeof(cookie));
	message.flags = MSG_ZEROCOPY;
	post(here, message);
	expect_receipt(here, 0, RDS_RDMA_SUCCESS);
	CHECK_EQ(next_size(there), 128 * KIB);
	WAIT_FOR(!receive(here.fd, &got, MSG_DONTWAIT));
	get_cmsg(&got, SOL_RDS, RDS_CMSG_ZCOPY_COMPLETION, &done, sizeof(done));
	CHECK(done.num == 1 && done.cookies[0] == cookie);
}

TEST(bad_arguments)
{
	const struct rdsib_receipt_args args = { TOKEN(0), RDSIB_RECEIPT_NOTIFY_ME };
	struct scene scene = open_scene(HERE, PAGE);
	struct end there = scene.region.owner;
	struct message message = note_to(there.addr, 0);

	attach(&message, RDSIB_CMSG_RECEIPT, &args, sizeof(args) - 1);
	FAILS(try_post(scene.user, message), EINVAL);
	message = with_receipt(there.addr, 10, 0, RDSIB_RECEIPT_NOTIFY_ME);
	attach(&message, RDSIB_CMSG_RECEIPT, &args, sizeof(args));
	FAILS(try_post(scene.user, message), EINVAL);
	message = message_for(write_to(scene.region, 0, scene.local), 0);
	attach(&message, RDSIB_CMSG_RECEIPT, &args, sizeof(args));
	FAILS(try_post(scene.user, message), EINVAL);
	expect_no_note(scene.user, there);
	expect_nothing(scene.user);
}

TEST_WITHIN(unread_receipts_are_bounded, 40)
{
	struct end here = open_on(HERE);
	struct message message = with_receipt(unused_port(HERE), 0, 0, RDSIB_RECEIPT_NOTIFY_ME);

	for (unsigned int i = 0; i < MOST_UNREAD; i++)
		post(here, message);
	message.flags = MSG_DONTWAIT;
	FAILS(try_post(here, message), EAGAIN);
	expect_receipt(here, 0, RDS_RDMA_REMOTE_ERROR);
	post(here, message);
}
