// SPDX-License-Identifier: GPL-2.0
/* The session commands accept what they always did, even an attribute that they ignore. */
#include "lib/netlink.h"

static void check_policy(int command)
{
	static const struct {
		bool known;
		size_t len;
	} accepted[RDSIB_A_SESSION_MAX + 2] = {
		[RDSIB_A_SESSION_LOCAL] = { true, 16 },
		[RDSIB_A_SESSION_PEER] = { true, 16 },
		[RDSIB_A_SESSION_TOS] = { true, 1 },
		[RDSIB_A_SESSION_WITH_COUNTERS] = { true, 0 },
		[RDSIB_A_SESSION_FORCE] = { true, 0 },
	};
	static const size_t lengths[] = { 0, 1, 2, 4, 8, 16, 17 };

	for (size_t type = 1; type < ARRAY_SIZE(accepted); type++) {
		for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
			bool valid = accepted[type].known && accepted[type].len == lengths[i];
			bool taken = !try_session_attribute(command, type, lengths[i]);

			if (taken != valid)
				fail("attribute %zu of %zu bytes was %s", type, lengths[i],
				     taken ? "accepted" : "refused");
		}
	}
}

TEST(session_get_policy)
{
	check_policy(RDSIB_CMD_SESSION_GET);
}

TEST(session_reset_policy)
{
	check_policy(RDSIB_CMD_SESSION_RESET);
}

TEST(session_close_policy)
{
	check_policy(RDSIB_CMD_SESSION_CLOSE);
}
