// SPDX-License-Identifier: GPL-2.0
/* The data lane: buffer ids, replay, acks and credits. */

#include "../unit.h"

TEST(frame_header_is_checked)
{
	/* We have posted two frames and taken two. */
	static const struct {
		const char *name;
		struct frame_script script;
		enum rdsib_failure failure;
		bool fresh;
	} rows[] = {
		{ "next", { .bufid = 3 }, RDSIB_OK, true },
		{ "repeated", { .bufid = 2 }, RDSIB_OK, false },
		{ "empty", { .bufid = 0 }, RDSIB_OK, false },
		{ "gap", { .bufid = 4 }, RDSIB_FAIL_BAD_SEQUENCE, false },
		{ "ack", { 3, .ack = 2 }, RDSIB_OK, true },
		{ "ack too high", { 3, .ack = 3 }, RDSIB_FAIL_BAD_ACK, false },
		{ "1024 credits", { 3, .data_limit = 1026 }, RDSIB_OK, true },
		{ "1025 credits", { 3, .data_limit = 1027 }, RDSIB_FAIL_BAD_CREDIT, false },
	}, *row;

	for_each_row(row, rows) {
		bring_up();
		post_frames(2);
		CHECK_OK(take_frame(1));
		CHECK_OK(take_frame(2));
		CHECK_EQ(take_frame_script(&row->script), row->failure);
		CHECK_EQ(fresh, row->fresh);
	}
}

TEST(frames_beyond_the_limit_are_refused)
{
	bring_up();
	for (int i = 0; i < DATA_RING; i++)
		CHECK_OK(take_frame(0));
	CHECK_EQ(take_frame(0), RDSIB_FAIL_BAD_CREDIT);
	new_link();
	CHECK_EQ(take_frame(1), RDSIB_FAIL_BAD_CREDIT);
}

TEST(frames_wait_for_ready)
{
	new_session();
	new_link();
	CHECK_OK(hear(RDSIB_HELLO));
	CHECK_OK(hear(RDSIB_ACK, .data_limit = 1));
	CHECK_EQ(rdsib_window_next(&proto), RDSIB_NEXT_NONE);
	CHECK_OK(hear(RDSIB_READY));
	CHECK_EQ(rdsib_window_next(&proto), RDSIB_NEXT_NEW);
	post_frames(1);
	CHECK_EQ(rdsib_window_next(&proto), RDSIB_NEXT_NONE);
}

TEST(frames_wait_for_completions)
{
	bring_up();
	for (int i = 0; i < SEND_WINDOW; i++)
		post_frame(++proto.built, false);
	CHECK_EQ(rdsib_window_next(&proto), RDSIB_NEXT_NONE);
	complete_frame();
	CHECK_EQ(rdsib_window_next(&proto), RDSIB_NEXT_NEW);
}

TEST(frames_wait_for_room_in_bytes)
{
	struct rdsib_pace *pace = &proto.link.pace;

	bring_up();
	CHECK_EQ(pace->max_window, SEND_WINDOW * proto.packet_size);
	CHECK_EQ(pace->timeout_us, ACK_TIMEOUT_US);
	rdsib_pace_add(pace, pace->window, false);
	rdsib_window_signal(&proto, now);
	CHECK_EQ(rdsib_window_next(&proto), RDSIB_NEXT_NONE);
	rdsib_window_completed(&proto, 1, pace->window, now);
	CHECK_EQ(rdsib_window_next(&proto), RDSIB_NEXT_NEW);
}

TEST(frames_wait_for_acks_and_ask_once_at_half)
{
	bring_up();
	for (int i = 1; i <= SEND_BUFFERS; i++) {
		CHECK_EQ(rdsib_window_next(&proto), RDSIB_NEXT_NEW);
		post_frames(1);
		CHECK_EQ(posted.flags, i == SEND_BUFFERS / 2 + 1 ? RDSIB_FRAME_ACK_NOW : 0);
	}
	CHECK_EQ(rdsib_window_next(&proto), RDSIB_NEXT_NONE);
	CHECK_EQ(say(), NOTHING);
	CHECK_OK(hear(RDSIB_ACK, .ack = 1));
	CHECK_EQ(rdsib_window_next(&proto), RDSIB_NEXT_NEW);
}

TEST(replay_comes_first)
{
	const struct script hello = { .names = OUR_INCARNATION, .ack = 1 };

	bring_up();
	post_frames(3);
	new_link();
	CHECK_OK(handshake(&hello));
	for (u64 bufid = 2; bufid <= 3; bufid++) {
		CHECK_EQ(rdsib_window_next(&proto), RDSIB_NEXT_REPLAY);
		CHECK_EQ(proto.link.posted + 1, bufid);
		CHECK_EQ(rdsib_window_ack(&proto, bufid), RDSIB_FAIL_BAD_ACK);
		post_frame(bufid, false);
	}
	CHECK_EQ(rdsib_window_next(&proto), RDSIB_NEXT_NEW);
}

TEST(wanted_ack_goes_once_its_frame_is_in)
{
	bring_up();
	CHECK_OK(take_frame(1));
	CHECK_EQ(say(), NOTHING);
	CHECK_OK(take_frame(2, .flags = RDSIB_FRAME_ACK_NOW));
	CHECK_EQ(say(), RDSIB_ACK);
	CHECK_EQ(be64_to_cpu(said.ack), 2);

	CHECK_OK(hear(RDSIB_ACK, .ack_wanted = 3));
	CHECK_EQ(say(), NOTHING);
	CHECK_OK(take_frame(3));
	CHECK_EQ(say(), RDSIB_ACK);
	CHECK_EQ(say(), NOTHING);
}

TEST(ack_rides_on_a_frame)
{
	struct rdsib_wire_ack_word word;

	bring_up();
	CHECK_OK(take_frame(1, .flags = RDSIB_FRAME_ACK_NOW));
	post_frames(1);
	CHECK_EQ(be64_to_cpu(posted.ack), 1);
	CHECK_EQ(say(), NOTHING);
	CHECK(!rdsib_window_write_ack(&proto, &word, now + 10));
}

TEST(idle_ack_is_written_after_10_ms)
{
	struct rdsib_wire_ack_word word;

	bring_up();
	CHECK_OK(take_frame(1));
	now += 9;
	CHECK_OK(take_frame(2));
	CHECK(!rdsib_window_write_ack(&proto, &word, now));
	CHECK_EQ(rdsib_proto_deadline(&proto, now), now + 1);
	CHECK(rdsib_window_write_ack(&proto, &word, ++now));
	CHECK_EQ(rdsib_ack_word_decode(&word), 2);
	CHECK(!rdsib_window_write_ack(&proto, &word, now));

	/* The word wakes nobody, so it does not satisfy a sender that waits. */
	CHECK_OK(hear(RDSIB_ACK, .ack_wanted = 2));
	CHECK_EQ(say(), RDSIB_ACK);
}

TEST(ack_word_is_polled_and_doubted)
{
	static const struct {
		const char *name;
		u64 word, acked;
	} rows[] = {
		{ "posted", 2, 2 },
		{ "older", 1, 2 },
		{ "never posted", 4, 2 },
	}, *row;
	struct rdsib_wire_ack_word word;

	bring_up();
	post_frames(3);
	CHECK_EQ(rdsib_proto_deadline(&proto, now), now + 4 * RDSIB_ACK_DELAY_MS);
	for_each_row(row, rows) {
		rdsib_ack_word_encode(&word, row->word);
		rdsib_window_ack_word(&proto, &word);
		CHECK_EQ(proto.acked, row->acked);
	}
}

TEST(data_credits_return_at_the_low_water_mark)
{
	bring_up();
	for (int i = 1; i <= DATA_RING / 2; i++) {
		CHECK_EQ(say(), NOTHING);
		CHECK_OK(take_frame(i));
		proto.link.data.posted++;
	}
	CHECK_EQ(say(), RDSIB_ACK);
	CHECK_EQ(be32_to_cpu(said.data_limit), DATA_RING + DATA_RING / 2);
}

TEST(credits_wait_behind_the_barrier)
{
	bring_up();
	CHECK_OK(take_frame(1, .data_limit = DATA_CREDITS + 5, .barrier = 4));
	CHECK(fresh);
	CHECK_OK(hear(RDSIB_HEARTBEAT));
	CHECK_EQ(proto.link.data.limit, DATA_CREDITS);
	CHECK_OK(hear(RDSIB_STALL, .number = 7));
	CHECK_EQ(proto.link.data.limit, DATA_CREDITS + 5);

	CHECK_OK(take_frame(2, .data_limit = DATA_CREDITS + 6, .barrier = 4));
	CHECK_EQ(proto.link.data.limit, DATA_CREDITS + 6);
	/* Beyond the control limit, so it is from before the count wrapped. */
	CHECK_OK(take_frame(3, .data_limit = DATA_CREDITS + 7, .barrier = CONTROL_RING + 2));
	CHECK_EQ(proto.link.data.limit, DATA_CREDITS + 7);
}

TEST(shrink_spends_only_the_credits_then_held)
{
	bring_up();
	CHECK_OK(hear(RDSIB_SHRINK, .number = DATA_CREDITS - 3));
	CHECK_OK(hear(RDSIB_ACK, .data_limit = 2 * DATA_CREDITS));
	for (int i = 0; i < 3; i++) {
		CHECK_EQ(rdsib_window_next(&proto), RDSIB_NEXT_EMPTY);
		post_frame(0, false);
	}
	CHECK_EQ(rdsib_window_next(&proto), RDSIB_NEXT_NEW);
}

TEST(only_a_smaller_ring_is_told)
{
	bring_up();
	rdsib_window_resize(&proto, DATA_RING);
	CHECK_EQ(say(), NOTHING);
	rdsib_window_resize(&proto, DATA_RING - 1);
	CHECK_EQ(say(), RDSIB_SHRINK);
}
