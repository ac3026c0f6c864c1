// SPDX-License-Identifier: GPL-2.0
/* Sets of ports, and how stalls are told and learnt. */

#include "../unit.h"

static void stall(u16 port)
{
	CHECK_EQ(rdsib_stall_news_stall(&stalls.news, port), 0);
}

TEST(portset_across_words_and_chunks)
{
	static const u16 ports[] = { 0, 63, 64, 4095, 4096, 40000, 65535 };
	struct rdsib_portset set = {};
	u32 port, found = 0;

	for (size_t i = 0; i < 2 * ARRAY_SIZE(ports); i++) {
		CHECK_EQ(rdsib_portset_reserve(&set, ports[i / 2]), 0);
		rdsib_portset_assign(&set, ports[i / 2], true);
	}
	rdsib_portset_assign(&set, 20000, false);
	CHECK_EQ(set.count, ARRAY_SIZE(ports));
	/* cppcheck-suppress unknownMacro */
	rdsib_portset_for_each(port, &set)
		CHECK_EQ(port, ports[found++]);
	CHECK_EQ(found, ARRAY_SIZE(ports));

	rdsib_portset_clear(&set);
	CHECK(!set.count && !rdsib_portset_has(&set, 65535));
	rdsib_portset_destroy(&set);
}

TEST(opposite_changes_cancel)
{
	bring_up();
	stall(7);
	rdsib_stall_news_unstall(&stalls.news, 7);
	rdsib_stall_news_set_all(&stalls.news, true);
	rdsib_stall_news_set_all(&stalls.news, false);
	CHECK_EQ(say(), NOTHING);

	stall(7);
	stall(7);
	CHECK_EQ(say(), RDSIB_STALL);
	rdsib_stall_news_unstall(&stalls.news, 7);
	stall(7);
	CHECK_EQ(say(), NOTHING);
}

TEST(stalls_are_told_before_unstalls)
{
	bring_up();
	stall(1);
	rdsib_stall_news_set_all(&stalls.news, true);
	CHECK_EQ(say(), RDSIB_STALL);
	CHECK_EQ(say(), RDSIB_STALL_PORTS);

	rdsib_stall_news_unstall(&stalls.news, 1);
	rdsib_stall_news_set_all(&stalls.news, false);
	stall(2);
	CHECK_EQ(say(), RDSIB_STALL);
	CHECK_EQ(say(), RDSIB_UNSTALL_PORTS);
	CHECK_EQ(say(), RDSIB_UNSTALL);
}

TEST(no_credit_passes_an_untold_stall)
{
	bring_up();
	for (int port = 1; port <= 113; port++)
		stall(port);
	proto.link.data.posted++;
	post_frames(1);
	CHECK_EQ(be32_to_cpu(posted.data_limit), DATA_RING);
	CHECK_EQ(say(), RDSIB_STALL);
	CHECK_EQ(rdsib_stall_port_count(said_length), 112);
	CHECK_EQ(be32_to_cpu(said.data_limit), DATA_RING);

	CHECK_EQ(say(), RDSIB_STALL);
	CHECK_EQ(be32_to_cpu(said.data_limit), DATA_RING + 1);
	post_frames(1);
	CHECK_EQ(be32_to_cpu(posted.barrier), 4);
}

/* Otherwise ports that stall and drain without a pause could keep the session from all credit. */
TEST(credit_passes_an_untold_unstall)
{
	bring_up();
	stall(1);
	CHECK_EQ(say(), RDSIB_STALL);
	rdsib_stall_news_unstall(&stalls.news, 1);
	proto.link.data.posted++;
	post_frames(1);
	CHECK_EQ(be32_to_cpu(posted.data_limit), DATA_RING + 1);
}

TEST(no_credit_passes_a_search_for_stalls)
{
	bring_up();
	stalls.news.incomplete = true;
	proto.link.data.posted++;
	post_frames(1);
	CHECK_EQ(be32_to_cpu(posted.data_limit), DATA_RING);

	stalls.news.incomplete = false;
	post_frames(1);
	CHECK_EQ(be32_to_cpu(posted.data_limit), DATA_RING + 1);
}

TEST(horizon_is_one_window_away)
{
	u64 horizon;

	bring_up();
	horizon = stalls.news.horizon;
	for (int i = 1; i <= DATA_RING; i++) {
		CHECK(!rdsib_proto_past_horizon(&proto, horizon));
		CHECK_OK(take_frame(i));
	}
	CHECK(rdsib_proto_past_horizon(&proto, horizon));
}

TEST(each_link_opens_with_a_snapshot)
{
	bring_up();
	stall(1);
	stall(2);
	rdsib_stall_news_set_all(&stalls.news, true);
	CHECK_EQ(say(), RDSIB_STALL);
	CHECK_EQ(say(), RDSIB_STALL_PORTS);
	rdsib_stall_news_unstall(&stalls.news, 1);

	new_link();
	CHECK_OK(hear(RDSIB_HELLO));
	proto.link.data.posted = DATA_RING;
	CHECK_EQ(say(), RDSIB_STALL);
	CHECK_EQ(rdsib_stall_port_count(said_length), 1);
	CHECK_EQ(be16_to_cpu(said.ports[0]), 2);
	CHECK_EQ(say(), RDSIB_STALL_PORTS);
	CHECK_EQ(said.data_limit, 0);
	CHECK_EQ(say(), RDSIB_READY);
}

TEST(snapshot_replaces_the_view_at_ready)
{
	bring_up();
	CHECK_OK(hear(RDSIB_STALL, .number = 1));
	/* This snapshot is never finished. */
	new_link();
	CHECK_OK(hear(RDSIB_HELLO));
	CHECK_OK(hear(RDSIB_STALL_PORTS));

	new_link();
	CHECK_OK(hear(RDSIB_HELLO));
	CHECK_OK(hear(RDSIB_STALL, .number = 2));
	CHECK(rdsib_stall_view_has(&stalls.view, 1) && !rdsib_stall_view_has(&stalls.view, 2));
	CHECK_OK(hear(RDSIB_READY));
	CHECK(!rdsib_stall_view_has(&stalls.view, 1) && rdsib_stall_view_has(&stalls.view, 2));
}

TEST(stall_without_memory_changes_nothing)
{
	struct rdsib_wire_control two = {
		.code = RDSIB_STALL, .ports = { cpu_to_be16(1), cpu_to_be16(65535) },
	};

	for (int nth = 1; nth <= 2; nth++) {
		bring_up();
		failing_allocation = nth;
		CHECK_EQ(rdsib_stall_news_stall(&stalls.news, 7), -ENOMEM);
		CHECK(!stalls.news.ports.count && !rdsib_stall_news_pending(&stalls.news));
		failing_allocation = nth;
		CHECK_EQ(rdsib_control_receive(&proto, &two, RDSIB_CONTROL_HEADER + 4, now,
					       &restarted), RDSIB_FAIL_NO_MEMORY);
		CHECK(!rdsib_stall_view_any(&stalls.view));
	}
}

TEST(unstall_needs_no_memory)
{
	bring_up();
	failing_allocation = 1;
	CHECK_OK(hear(RDSIB_UNSTALL, .number = 7));
	rdsib_stall_news_unstall(&stalls.news, 7);
	CHECK_EQ(failing_allocation, 1);
}
