// SPDX-License-Identifier: GPL-2.0
/* Admission, meeting a peer, liveness, closing and the states. */

#include "../unit.h"

#define STRANGER	30

TEST(admission)
{
	static const struct {
		const char *name;
		u64 incarnation, token;
		bool second_path;
		enum rdsib_reject verdict;
		bool yields;
	} rows[] = {
		{ "the peer", PEER_INCARNATION, OUR_TOKEN, false, RDSIB_ACCEPT },
		{ "no token", PEER_INCARNATION, 0, false, RDSIB_REJECT_TOKEN },
		{ "its own token", PEER_INCARNATION, PEER_TOKEN, false, RDSIB_REJECT_TOKEN },
		{ "a stranger", STRANGER, 0, false, RDSIB_ACCEPT },
		{ "a stranger that knows us", STRANGER, OUR_TOKEN, false, RDSIB_ACCEPT, true },
		{ "second path", PEER_INCARNATION, OUR_TOKEN, true, RDSIB_ACCEPT },
		{ "second path, no token", PEER_INCARNATION, 0, true, RDSIB_REJECT_NO_SESSION },
		{ "second path, stranger", STRANGER, OUR_TOKEN, true, RDSIB_REJECT_NO_SESSION },
	}, *row;

	bring_up();
	for_each_row(row, rows) {
		struct rdsib_request request = {
			.incarnation = row->incarnation, .token = row->token,
			.second_path = row->second_path,
		};

		CHECK_EQ(rdsib_proto_admit(&proto, &request), row->verdict);
		if (row->verdict == RDSIB_ACCEPT)
			CHECK_EQ(rdsib_proto_must_yield(&proto, &request), row->yields);
	}
}

TEST(hello_comes_first_and_once)
{
	new_session();
	new_link();
	CHECK_EQ(said.code, RDSIB_HELLO);
	CHECK_EQ(say(), NOTHING);
	CHECK(!rdsib_control_may_send(&proto));
	CHECK_EQ(hear(RDSIB_READY), RDSIB_FAIL_BAD_HANDSHAKE);
	bring_up();
	CHECK_EQ(hear(RDSIB_HELLO), RDSIB_FAIL_BAD_HANDSHAKE);
}

TEST(hello_carries_the_node_id)
{
	static const struct {
		const char *name;
		u32 features;
		u64 node_id;
		size_t missing;
		u64 learnt;
	} rows[] = {
		{ "told", RDSIB_FEATURE_NODE_ID, 77, 0, 77 },
		{ "without the feature", 0, 77, 0, RDSIB_ANONYMOUS_NODE },
		{ "cut short", RDSIB_FEATURE_NODE_ID, 77, 1, RDSIB_ANONYMOUS_NODE },
		{ "zero", RDSIB_FEATURE_NODE_ID, 0, 0, RDSIB_ANONYMOUS_NODE },
	}, *row;

	for_each_row(row, rows) {
		new_session();
		config.features = RDSIB_FEATURE_NODE_ID;
		config.node_id = row->node_id;
		new_link();
		CHECK_EQ(said_length, 88);

		/* Our own HELLO serves as the peer's. */
		said.hello.incarnation = cpu_to_be64(PEER_INCARNATION);
		said.hello.features = cpu_to_be32(row->features);
		CHECK_OK(rdsib_control_receive(&proto, &said, said_length - row->missing, now,
					       &restarted));
		CHECK(proto.peer_node == row->learnt);
	}
}

TEST(hello_must_match_the_request)
{
	new_session();
	config.peer_incarnation = STRANGER;
	new_link();
	CHECK_EQ(hear(RDSIB_HELLO), RDSIB_FAIL_BAD_HANDSHAKE);
	new_link();
	CHECK_OK(hear(RDSIB_HELLO, .incarnation = STRANGER));
}

TEST(second_path_may_meet_a_later_incarnation)
{
	new_session();
	config.peer_incarnation = STRANGER;
	config.dialled = true;
	new_link();
	CHECK_EQ(hear(RDSIB_HELLO), RDSIB_FAIL_NO_SESSION);
}

TEST(close_passes_unacked_results)
{
	bring_up();
	rdsib_window_frame_built(&proto, false);
	post_frames(1);
	rdsib_window_frame_built(&proto, true);
	post_frames(1);
	rdsib_proto_want_close(&proto, true);
	CHECK_EQ(say(), RDSIB_ACK);
	CHECK_OK(hear(RDSIB_ACK, .ack = 1));
	CHECK_EQ(say(), RDSIB_CLOSE_SESSION);
	CHECK_EQ(be64_to_cpu(said.number), 1);
}

TEST(hello_names_a_peer_only_with_history)
{
	bring_up();
	new_link();
	CHECK_EQ(be64_to_cpu(said.hello.peer_incarnation), 0);
	CHECK_OK(handshake(&(struct script) {}));
	post_frames(1);
	new_link();
	CHECK_EQ(be64_to_cpu(said.hello.peer_incarnation), PEER_INCARNATION);
}

TEST(packet_size_is_the_smaller)
{
	bring_up();
	CHECK_EQ(proto.packet_size, proto.own_packet_size);
	new_link();
	CHECK_OK(hear(RDSIB_HELLO, .incarnation = STRANGER, .packet_size = 4096));
	CHECK_EQ(proto.packet_size, 4096);
}

TEST(meeting_again)
{
	/* Three frames are built, and @acked of them acked, when the link falls. */
	static const struct {
		const char *name;
		u64 acked;
		struct script hello;
		enum rdsib_failure failure;
		bool restarted;
		u64 replay_after;
	} rows[] = {
#define KNOWS_US	.names = OUR_INCARNATION
		{ "same ack", 1, { KNOWS_US, .ack = 1 }, RDSIB_OK, false, 1 },
		{ "all arrived", 1, { KNOWS_US, .ack = 3 }, RDSIB_OK, false, 3 },
		{ "ack falls", 1, { KNOWS_US }, RDSIB_FAIL_BAD_ACK, false, 0 },
		{ "ack too high", 1, { KNOWS_US, .ack = 4 }, RDSIB_FAIL_BAD_ACK, false, 0 },
		{ "nothing arrived", 0, { .ack = 2 }, RDSIB_OK, false, 0 },
		{ "other size", 0, { .packet_size = 4096 }, RDSIB_FAIL_BAD_HANDSHAKE, false, 0 },
		{ "restart", 1, { .incarnation = STRANGER, .ack = 2 }, RDSIB_OK, true, 0 },
		{ "it forgot us", 1, { .ack = 1 }, RDSIB_FAIL_NO_SESSION, true, 0 },
		{ "we forgot it", 1, { KNOWS_US, .incarnation = STRANGER },
		  RDSIB_FAIL_NO_SESSION, true, 0 },
	}, *row;

	for_each_row(row, rows) {
		bool renews = row->failure == RDSIB_FAIL_NO_SESSION;
		struct script hello = row->hello;

		bring_up();
		post_frames(3);
		CHECK_OK(hear(RDSIB_ACK, .ack = row->acked));
		new_link();
		hello.code = RDSIB_HELLO;
		CHECK_EQ(hear_script(&hello), row->failure);
		CHECK_EQ(restarted, row->restarted);
		CHECK_EQ(proto.built, row->restarted ? 0 : 3);
		CHECK_EQ(proto.link.posted, row->replay_after);
		CHECK_EQ(proto.incarnation != OUR_INCARNATION, renews);
		CHECK_EQ(proto.token != OUR_TOKEN, renews);
	}
}

TEST(restart_forgets_the_peer_but_not_our_stalls)
{
	bring_up();
	CHECK_OK(take_frame(1));
	CHECK_OK(hear(RDSIB_STALL, .number = 7));
	CHECK_OK(hear(RDSIB_GRANT_ASK, .number = MIB));
	rdsib_control_ask_grant(&proto, MIB);
	CHECK_EQ(rdsib_stall_news_stall(&stalls.news, 9), 0);
	proto.packets_done = 2;
	new_link();
	CHECK_OK(hear(RDSIB_HELLO, .incarnation = STRANGER));
	CHECK(!proto.received && !proto.packets_done);
	CHECK(!proto.rx_grant.asked && !proto.tx_grant.asked);
	CHECK(!rdsib_stall_view_any(&stalls.view));
	CHECK_EQ(say(), RDSIB_STALL);
}

TEST(heartbeat_suits_the_peers_timeout)
{
	static const struct {
		const char *name;
		u32 timeout_ms, interval_ms;
	} rows[] = {
		{ "patient", 60000, HEARTBEAT_MS },
		{ "hasty", 330, 110 },
		{ "least", 30, 10 },
	}, *row;

	for_each_row(row, rows) {
		new_session();
		new_link();
		CHECK_OK(handshake(&(struct script) { .timeout_ms = row->timeout_ms }));
		CHECK_EQ(rdsib_proto_deadline(&proto, now), START_MS + row->interval_ms);
		now += row->interval_ms - 1;
		CHECK_EQ(say(), NOTHING);
		now++;
		CHECK_EQ(say(), RDSIB_HEARTBEAT);
		CHECK_EQ(say(), NOTHING);
	}
}

TEST(silence_ends_a_link)
{
	bring_up();
	CHECK_OK(rdsib_proto_check_life(&proto, now + TIMEOUT_MS - 1));
	CHECK_EQ(rdsib_proto_check_life(&proto, now + TIMEOUT_MS), RDSIB_FAIL_SILENT);
	now += 10;
	CHECK_OK(hear(RDSIB_HEARTBEAT));
	CHECK_OK(rdsib_proto_check_life(&proto, now + TIMEOUT_MS - 1));
	now += 10;
	CHECK_OK(take_frame(0));
	CHECK_EQ(rdsib_proto_deadline(&proto, now + HEARTBEAT_MS), now + TIMEOUT_MS);
}

TEST(stuck_frames_end_a_link)
{
	bring_up();
	post_frame(0, false);
	now += 10;
	post_frame(0, false);
	now = START_MS + TIMEOUT_MS - 1;
	CHECK_OK(hear(RDSIB_HEARTBEAT));
	CHECK_OK(rdsib_proto_check_life(&proto, now));
	CHECK_EQ(rdsib_proto_deadline(&proto, now), now + 1);
	CHECK_EQ(rdsib_proto_check_life(&proto, now + 1), RDSIB_FAIL_STUCK);
	complete_frame();
	CHECK_OK(rdsib_proto_check_life(&proto, now + 1));
}

/* No completion is to come, so none is late. */
TEST(unsignalled_frame_is_never_stuck)
{
	bring_up();
	rdsib_pace_add(&proto.link.pace, 1, true);
	now += TIMEOUT_MS;
	CHECK_OK(hear(RDSIB_HEARTBEAT));
	CHECK_OK(rdsib_proto_check_life(&proto, now));
	rdsib_window_signal(&proto, now);
	CHECK_OK(rdsib_proto_check_life(&proto, now + TIMEOUT_MS - 1));
}

TEST(close_waits_for_what_is_under_way)
{
	bring_up();
	post_frames(1);
	proto.close_wanted = true;
	CHECK_EQ(say(), RDSIB_ACK);
	CHECK_EQ(be64_to_cpu(said.ack_wanted), 1);
	CHECK_OK(hear(RDSIB_ACK, .ack = 1));

	rdsib_grant_begin(&proto.tx_grant, 5000);
	CHECK_EQ(say(), NOTHING);
	rdsib_grant_end(&proto.tx_grant, 5000);
	proto.operations = 1;
	CHECK_EQ(say(), NOTHING);
	proto.operations = 0;
	CHECK_EQ(say(), RDSIB_CLOSE_SESSION);
	CHECK_EQ(rdsib_window_next(&proto), RDSIB_NEXT_NONE);
	CHECK(!rdsib_proto_closed(&proto));
}

TEST(close_starts_again_on_the_next_link)
{
	bring_up();
	proto.close_wanted = true;
	CHECK_EQ(say(), RDSIB_CLOSE_SESSION);
	new_link();
	CHECK_OK(handshake(&(struct script) {}));
	CHECK_EQ(say(), RDSIB_CLOSE_SESSION);
}

TEST(close_is_answered_and_final)
{
	bring_up();
	CHECK_OK(take_frame(1));
	CHECK_OK(hear(RDSIB_CLOSE_SESSION, .number = 1));
	CHECK_EQ(say(), RDSIB_CLOSE_SESSION);
	CHECK(rdsib_proto_closed(&proto));
	CHECK_OK(take_frame(1));
	CHECK_EQ(take_frame(2), RDSIB_FAIL_BAD_SEQUENCE);
}

static void bring_up_with(u32 ours, u32 theirs)
{
	new_session();
	config.features |= ours;
	new_link();
	CHECK_OK(handshake(&(struct script) { .features = theirs }));
}

/* The far end's steps may still need results. What such a frame may hold is the channel's rule. */
TEST(frames_pass_a_close_only_if_both_ends_frame_operations)
{
	static const struct {
		const char *name;
		u32 ours, theirs;
		enum rdsib_next_frame next;
		enum rdsib_failure failure;
	} rows[] = {
#define FRAMED	RDSIB_FEATURE_FRAMED_OPS
		{ "both", FRAMED, FRAMED, RDSIB_NEXT_NEW, RDSIB_OK },
		{ "only we", FRAMED, 0, RDSIB_NEXT_NONE, RDSIB_FAIL_BAD_SEQUENCE },
		{ "only the peer", 0, FRAMED, RDSIB_NEXT_NONE, RDSIB_FAIL_BAD_SEQUENCE },
	}, *row;

	for_each_row(row, rows) {
		bring_up_with(row->ours, row->theirs);
		proto.close_wanted = true;
		CHECK_EQ(say(), RDSIB_CLOSE_SESSION);
		CHECK_EQ(rdsib_window_next(&proto), row->next);

		bring_up_with(row->ours, row->theirs);
		CHECK_OK(hear(RDSIB_CLOSE_SESSION));
		CHECK_EQ(take_frame(1), row->failure);
		CHECK_EQ(fresh, !row->failure);

		/* This frame left after the CLOSE, and has overtaken it. */
		bring_up_with(row->ours, row->theirs);
		CHECK_OK(take_frame(1));
		CHECK_EQ(hear(RDSIB_CLOSE_SESSION, .number = 0), row->failure);
	}
}

TEST(close_with_framed_operations_allows_no_gap)
{
	bring_up_with(FRAMED, FRAMED);
	CHECK_EQ(hear(RDSIB_CLOSE_SESSION, .number = 1), RDSIB_FAIL_BAD_SEQUENCE);
	bring_up_with(FRAMED, FRAMED);
	CHECK_OK(hear(RDSIB_CLOSE_SESSION));
	CHECK_EQ(take_frame(2), RDSIB_FAIL_BAD_SEQUENCE);
}

TEST(close_in_mid_message_is_refused)
{
	bring_up();
	rdsib_grant_begin(&proto.rx_grant, 5000);
	CHECK_EQ(hear(RDSIB_CLOSE_SESSION), RDSIB_FAIL_BAD_SEQUENCE);
}

TEST(state_moves)
{
	/* To: idle, waiting, connecting, syncing, up, closing, closed, local. */
	static const struct {
		const char *name;
		enum rdsib_session_state from;
		const char *to;
	} rows[] = {
		{ "idle", RDSIB_SESSION_STATE_IDLE, "xxxxx.xx" },
		{ "waiting", RDSIB_SESSION_STATE_WAITING, "xxxxx.xx" },
		{ "connecting", RDSIB_SESSION_STATE_CONNECTING, "xxxxx.xx" },
		{ "syncing", RDSIB_SESSION_STATE_SYNCING, "xxx.xxx." },
		{ "up", RDSIB_SESSION_STATE_UP, "xxxx.xx." },
		{ "closing", RDSIB_SESSION_STATE_CLOSING, "xxxx..x." },
		{ "closed", RDSIB_SESSION_STATE_CLOSED, "........" },
		{ "local", RDSIB_SESSION_STATE_LOCAL, "xxx...x." },
	}, *row;

	for_each_row(row, rows)
		for (int to = 0; row->to[to]; to++)
			CHECK_EQ(rdsib_state_may_move(row->from, to), row->to[to] == 'x');
}

TEST(backoff_doubles_to_its_bound)
{
	static const struct {
		const char *name;
		u32 failures, min_ms, max_ms, pause_ms;
	} rows[] = {
		{ "first attempt", 0, 10, 1000, 0 },
		{ "one failure", 1, 10, 1000, 10 },
		{ "seven", 7, 10, 1000, 640 },
		{ "eight", 8, 10, 1000, 1000 },
		{ "past 32 bits", 32, 2, 1000, 1000 },
		{ "endless", ~0U, 60000, 600000, 600000 },
		{ "bounds crossed", 1, 500, 100, 100 },
	}, *row;

	for_each_row(row, rows)
		CHECK_EQ(rdsib_backoff_ms(row->failures, row->min_ms, row->max_ms), row->pause_ms);
}

TEST(violations_are_the_failures_named_bad)
{
	for (int failure = 0; failure < RDSIB_FAIL_COUNT; failure++) {
		CHECK(*rdsib_failure_text(failure));
		CHECK_EQ(rdsib_failure_is_violation(failure),
			 !strncmp(rdsib_failure_name(failure), "bad_", 4));
	}
}
