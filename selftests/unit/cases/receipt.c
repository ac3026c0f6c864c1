// SPDX-License-Identifier: GPL-2.0
/* Receipts: the map of refusals, the window, and when RECEIPTS is sent. */

#include "../unit.h"

static struct rdsib_receipts receipts;
static struct rdsib_wire_receipts wire;

static void give(u32 count, bool taken)
{
	while (count--)
		rdsib_receipts_give(&receipts, taken);
}

static bool map_is_sent(void)
{
	return rdsib_receipts_encode(&receipts, &wire) == sizeof(wire);
}

TEST(map_holds_the_latest_window)
{
	for (u64 given = 1; given <= 3 * RDSIB_MAX_RECEIPTS; given++) {
		rdsib_receipts_give(&receipts, (given - 1) % 7);
		CHECK(map_is_sent());
		CHECK_EQ(be64_to_cpu(wire.count), given);
		for (u64 back = 1; back <= given && back <= RDSIB_MAX_RECEIPTS; back++)
			CHECK_EQ(rdsib_receipt_refused(wire.refused, given - back),
				 !((given - back) % 7));
	}
}

TEST(map_is_left_out_once_a_refusal_is_past_the_window)
{
	give(5, true);
	CHECK(!map_is_sent());
	CHECK(!rdsib_receipt_refused(NULL, 4));
	give(1, false);
	give(RDSIB_MAX_RECEIPTS - 1, true);
	CHECK(map_is_sent());
	CHECK(rdsib_receipt_refused(wire.refused, 5));
	give(1, true);
	CHECK(!map_is_sent());
}

static enum rdsib_failure hear_count(u64 count)
{
	wire.count = cpu_to_be64(count);
	return rdsib_receipts_hear(&receipts, &wire);
}

TEST(window_of_receipts_opens_as_they_come)
{
	for (u64 count = 1; count <= RDSIB_MAX_RECEIPTS; count++) {
		CHECK(rdsib_receipts_may_ask(&receipts));
		CHECK_EQ(rdsib_receipts_ask(&receipts), count);
	}
	CHECK(!rdsib_receipts_may_ask(&receipts));
	CHECK_OK(hear_count(1));
	CHECK(rdsib_receipts_may_ask(&receipts));
}

TEST(count_of_receipts_is_checked)
{
	receipts = (struct rdsib_receipts) { .asked = 5, .heard = 3 };
	CHECK_EQ(hear_count(2), RDSIB_FAIL_BAD_ACK);
	CHECK_EQ(hear_count(6), RDSIB_FAIL_BAD_ACK);
	CHECK_EQ(receipts.heard, 3);
	CHECK_OK(hear_count(3));
	CHECK_OK(hear_count(5));
	CHECK_EQ(receipts.heard, 5);
}

static void link_with(u32 ours, u32 theirs, u64 incarnation)
{
	config.features = ours;
	new_link();
	CHECK_OK(handshake(&(struct script) { .features = theirs, .incarnation = incarnation }));
}

static void link_with_receipts(u64 incarnation)
{
	link_with(RDSIB_FEATURE_RECEIPTS, RDSIB_FEATURE_RECEIPTS, incarnation);
}

TEST(receipts_need_their_feature_on_both_sides)
{
	new_session();
	link_with(RDSIB_FEATURE_RECEIPTS, 0, 0);
	CHECK_EQ(hear(RDSIB_RECEIPTS), RDSIB_FAIL_BAD_CONTROL);
	link_with(0, RDSIB_FEATURE_RECEIPTS, 0);
	CHECK_EQ(hear(RDSIB_RECEIPTS), RDSIB_FAIL_BAD_CONTROL);
	link_with_receipts(0);
	CHECK_OK(hear(RDSIB_RECEIPTS));
}

TEST(receipts_are_told_on_each_link_until_a_restart)
{
	new_session();
	link_with_receipts(0);
	CHECK_EQ(say(), NOTHING);
	rdsib_receipts_give(&proto.receipts, true);
	CHECK_EQ(say(), RDSIB_RECEIPTS);
	CHECK_EQ(say(), NOTHING);
	link_with_receipts(0);
	CHECK_EQ(say(), RDSIB_RECEIPTS);
	CHECK_EQ(be64_to_cpu(said.receipts.count), 1);
	link_with_receipts(PEER_INCARNATION + 1);
	CHECK_EQ(say(), NOTHING);
}

TEST(close_waits_for_receipts)
{
	new_session();
	link_with_receipts(0);
	rdsib_receipts_ask(&proto.receipts);
	proto.close_wanted = true;
	CHECK_EQ(say(), NOTHING);
	CHECK_OK(hear(RDSIB_RECEIPTS, .number = 1));
	CHECK_EQ(say(), RDSIB_CLOSE_SESSION);
}
