// SPDX-License-Identifier: GPL-2.0
/* The books of reassembly room. */

#include "../unit.h"

TEST(grant_covers)
{
	static const struct {
		const char *name;
		struct rdsib_grant grant;
		u32 length;
		bool covered;
	} rows[] = {
		{ "standing", {}, 256 * KIB, true },
		{ "above standing", {}, 256 * KIB + 1, false },
		{ "shared", { .open_small = 200 * KIB }, 56 * KIB, true },
		{ "spent", { .granted = MIB, .open_small = 200 * KIB }, 56 * KIB + 1, false },
		{ "granted", { .granted = 3 * MIB, .used = 2 * MIB }, MIB, true },
		{ "above granted", { .granted = 3 * MIB, .used = 2 * MIB }, MIB + 1, false },
		{ "only asked", { .asked = MIB }, MIB, false },
	}, *row;

	for_each_row(row, rows)
		CHECK_EQ(rdsib_grant_covers(&row->grant, row->length), row->covered);
}

TEST(grant_is_due_within_16_mib)
{
	static const struct {
		const char *name;
		struct rdsib_grant grant;
		u32 due;
	} rows[] = {
		{ "largest", { .asked = 16 * MIB }, 16 * MIB },
		{ "beside an open one", { .asked = MIB, .open_large = 15 * MIB }, MIB },
		{ "behind an open one", { .asked = MIB + 1, .open_large = 15 * MIB }, 0 },
		{ "behind an unused one", { .asked = 17 * MIB, .granted = MIB }, 0 },
	}, *row;

	for_each_row(row, rows)
		CHECK_EQ(rdsib_grant_due(&row->grant), row->due);
}

TEST(only_the_standing_grant_comes_back)
{
	struct rdsib_grant grant = { .asked = 3 * MIB, .granted = 3 * MIB };

	rdsib_grant_begin(&grant, 256 * KIB);
	rdsib_grant_begin(&grant, MIB);
	CHECK(!rdsib_grant_covers(&grant, 2000));
	CHECK_EQ(rdsib_grant_held(&grant), 3 * MIB);
	rdsib_grant_end(&grant, 256 * KIB);
	CHECK(rdsib_grant_covers(&grant, 256 * KIB) && rdsib_grant_any_open(&grant));
	rdsib_grant_end(&grant, MIB);
	CHECK(!rdsib_grant_release(&grant, 2 * MIB + 1));
	CHECK(rdsib_grant_release(&grant, 2 * MIB));
	CHECK_EQ(rdsib_grant_held(&grant), 0);
}

TEST(one_ask_at_a_time)
{
	bring_up();
	rdsib_control_ask_grant(&proto, MIB);
	CHECK_EQ(say(), RDSIB_GRANT_ASK);
	CHECK_OK(hear(RDSIB_GRANT, .number = MIB));
	rdsib_control_ask_grant(&proto, 2 * MIB);
	CHECK_EQ(say(), NOTHING);
	CHECK(rdsib_grant_release(&proto.tx_grant, MIB));
	rdsib_control_ask_grant(&proto, 2 * MIB);
	CHECK_EQ(say(), RDSIB_GRANT_ASK);
	CHECK_EQ(be64_to_cpu(said.number), 3 * MIB);
}

TEST(totals_never_fall)
{
	static const struct {
		const char *name;
		u8 code;
	} rows[] = {
		{ "asked", RDSIB_GRANT_ASK },
		{ "granted", RDSIB_GRANT },
	}, *row;

	for_each_row(row, rows) {
		bring_up();
		rdsib_control_ask_grant(&proto, MIB);
		CHECK_OK(hear(row->code, .number = MIB));
		CHECK_OK(hear(row->code, .number = MIB));
		CHECK_EQ(hear(row->code, .number = MIB - 1), RDSIB_FAIL_BAD_GRANT);
	}
}

TEST(open_grants_are_repeated_on_a_new_link)
{
	bring_up();
	rdsib_control_ask_grant(&proto, MIB);
	CHECK_OK(hear(RDSIB_GRANT_ASK, .number = 2 * MIB));
	rdsib_control_give_grant(&proto);
	for (int link = 0; link < 2; link++) {
		CHECK_EQ(say(), RDSIB_GRANT);
		CHECK_EQ(say(), RDSIB_GRANT_ASK);
		CHECK_EQ(say(), NOTHING);
		new_link();
		CHECK_OK(handshake(&(struct script) { .names = OUR_INCARNATION }));
	}
}
