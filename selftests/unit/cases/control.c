// SPDX-License-Identifier: GPL-2.0
/* The control lane: its violations, features and credits. */

#include "../unit.h"

TEST(control_is_checked)
{
	/* We have posted two frames, taken one, and asked for a MiB. */
	static const struct {
		const char *name;
		struct script script;
		enum rdsib_failure failure;
	} rows[] = {
		{ "unknown code", { .code = RDSIB_CODES }, RDSIB_FAIL_BAD_CONTROL },
		{ "second READY", { .code = RDSIB_READY }, RDSIB_FAIL_BAD_CONTROL },
		{ "ack", { RDSIB_ACK, .ack = 2 }, RDSIB_OK },
		{ "ack too high", { RDSIB_ACK, .ack = 3 }, RDSIB_FAIL_BAD_ACK },
		{ "1024 control", { RDSIB_ACK, .control_limit = 1026 }, RDSIB_OK },
		{ "1025 control", { RDSIB_ACK, .control_limit = 1027 }, RDSIB_FAIL_BAD_CREDIT },
		{ "1024 data", { RDSIB_ACK, .data_limit = 1026 }, RDSIB_OK },
		{ "1025 data", { RDSIB_ACK, .data_limit = 1027 }, RDSIB_FAIL_BAD_CREDIT },
		{ "keep 1", { RDSIB_SHRINK, .number = 1 }, RDSIB_FAIL_BAD_CREDIT },
		{ "keep 2", { RDSIB_SHRINK, .number = 2 }, RDSIB_OK },
		{ "keep 1024", { RDSIB_SHRINK, .number = 1024 }, RDSIB_OK },
		{ "keep 1025", { RDSIB_SHRINK, .number = 1025 }, RDSIB_FAIL_BAD_CREDIT },
		{ "keep wraps", { RDSIB_SHRINK, .number = 0x100000002 }, RDSIB_FAIL_BAD_CREDIT },
		{ "close", { RDSIB_CLOSE_SESSION, .number = 1 }, RDSIB_OK },
		{ "close low", { RDSIB_CLOSE_SESSION, .number = 0 }, RDSIB_FAIL_BAD_SEQUENCE },
		{ "close high", { RDSIB_CLOSE_SESSION, .number = 2 }, RDSIB_FAIL_BAD_SEQUENCE },
		{ "ask", { RDSIB_GRANT_ASK, .number = 16 * MIB }, RDSIB_OK },
		{ "ask more", { RDSIB_GRANT_ASK, .number = 16 * MIB + 1 }, RDSIB_FAIL_BAD_GRANT },
		{ "grant", { RDSIB_GRANT, .number = MIB }, RDSIB_OK },
		{ "grant unasked", { RDSIB_GRANT, .number = MIB + 1 }, RDSIB_FAIL_BAD_GRANT },
	}, *row;

	for_each_row(row, rows) {
		bring_up();
		post_frames(2);
		CHECK_OK(take_frame(1));
		rdsib_control_ask_grant(&proto, MIB);
		CHECK_EQ(hear_script(&row->script), row->failure);
	}
}

TEST(codes_need_their_feature_on_both_sides)
{
	static const struct {
		const char *name;
		struct script script;
		u32 any_of;
	} rows[] = {
		{ "addresses", { .code = RDSIB_ADDRESSES }, RDSIB_FEATURE_PATHS },
		{ "read", { RDSIB_OP_REQUEST, .number = RDSIB_OP_READ }, RDSIB_FEATURE_REMOTE },
		{ "write", { RDSIB_OP_REQUEST, .number = RDSIB_OP_WRITE }, RDSIB_FEATURE_REMOTE },
		{ "add", { RDSIB_OP_REQUEST, .number = RDSIB_OP_FETCH_ADD },
		  RDSIB_FEATURE_ATOMICS },
		{ "swap", { RDSIB_OP_REQUEST, .number = RDSIB_OP_COMPARE_SWAP },
		  RDSIB_FEATURE_ATOMICS },
		{ "result", { .code = RDSIB_OP_RESULT },
		  RDSIB_FEATURE_REMOTE | RDSIB_FEATURE_ATOMICS },
	}, *row;

	for_each_row(row, rows) {
		for (u32 both = 0; both < 8 * 8; both++) {
			u32 ours = both / 8, theirs = both % 8;

			new_session();
			config.features = ours;
			new_link();
			CHECK_OK(handshake(&(struct script) { .features = theirs }));
			CHECK_EQ(hear_script(&row->script),
				 (ours & theirs & row->any_of) ? RDSIB_OK : RDSIB_FAIL_BAD_CONTROL);
		}
		new_link();
		CHECK_OK(hear(RDSIB_HELLO, .features = config.features));
		CHECK_EQ(hear_script(&row->script), RDSIB_FAIL_BAD_CONTROL);
	}
}

TEST(limits_wrap)
{
	static const struct {
		const char *name;
		u32 sent, limit, offered, credits;
		enum rdsib_failure failure;
	} rows[] = {
		{ "rises", 5, 8, 9, 4, RDSIB_OK },
		{ "old", 5, 8, 2, 3, RDSIB_OK },
		{ "across 2^32", -2U, -1U, 3, 5, RDSIB_OK },
		{ "old across 2^32", 1, 3, -1U, 2, RDSIB_OK },
		{ "across 2^31", 0x7ffffffe, 0x7fffffff, 0x80000001, 3, RDSIB_OK },
		{ "too many", -2U, -1U, 1023, 1, RDSIB_FAIL_BAD_CREDIT },
	}, *row;

	for_each_row(row, rows) {
		struct rdsib_credits credits = { .sent = row->sent, .limit = row->limit };

		CHECK_EQ(rdsib_credits_raise(&credits, row->offered), row->failure);
		CHECK_EQ(rdsib_credits_ours(&credits), row->credits);
	}
}

TEST(last_control_credit_returns_credits)
{
	new_session();
	new_link();
	CHECK_OK(hear(RDSIB_HELLO, .control_limit = 3));
	CHECK_EQ(say(), RDSIB_READY);
	now += HEARTBEAT_MS;
	CHECK_EQ(say(), NOTHING);
	CHECK(!rdsib_control_may_send(&proto));
	CHECK_OK(hear(RDSIB_READY, .control_limit = 3));
	CHECK(rdsib_control_may_send(&proto));
	CHECK_EQ(say(), RDSIB_HEARTBEAT);

	now += HEARTBEAT_MS;
	CHECK_OK(hear(RDSIB_HEARTBEAT, .control_limit = 3));
	CHECK_EQ(say(), NOTHING);
}

TEST(control_credits_return_at_the_low_water_mark)
{
	bring_up();
	while (rdsib_credits_theirs(&proto.link.control) > CONTROL_RING / 4) {
		CHECK_EQ(say(), NOTHING);
		CHECK_OK(hear(RDSIB_ACK));
	}
	CHECK_EQ(say(), RDSIB_ACK);
	CHECK_EQ(rdsib_credits_theirs(&proto.link.control), CONTROL_RING);
}

TEST(control_beyond_the_limit_is_refused)
{
	bring_up();
	/* Its READY took one. */
	for (int i = 1; i < CONTROL_RING; i++)
		CHECK_OK(hear(RDSIB_HEARTBEAT));
	CHECK_EQ(hear(RDSIB_HEARTBEAT), RDSIB_FAIL_BAD_CREDIT);
}
