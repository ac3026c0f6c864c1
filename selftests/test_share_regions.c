// SPDX-License-Identifier: GPL-2.0
/* Who may hold how much of max_regions. */
#include "lib/netlink.h"
#include "lib/remote.h"
#include "lib/system.h"
#include "lib/user.h"

#define REGIONS	256

static void set_limit(void)
{
	WAIT_FOR(!counter(HERE, "regions"));
	set_sysctl(HERE, "max_regions", REGIONS);
}

/* Registers until it is refused, which must be at @share, give or take the rounding. */
static int register_all(struct end owner, int share)
{
	struct rds_get_mr_args args = map_args(new_buffer(HERE, PAGE), 0);
	int held = 0;

	while (!try_get(owner, args))
		held++;
	FAILS(-1, EAGAIN);
	CHECK_LE(held, share + 1);
	CHECK_GE(held, share - 1);
	return held;
}

TEST(users_leave_the_rest_to_root)
{
	struct end first = open_as(SOME_USER, HERE), root = open_on(HERE);
	int left = REGIONS;

	set_limit();
	left -= register_all(first, left / 4);
	CHECK_EQ(register_all(open_as(SOME_USER, HERE), 0), 0);
	left -= register_all(open_as(OTHER_USER, HERE), left / 4);
	CHECK_EQ(register_all(root, left), left);
	CHECK_EQ(counter(HERE, "regions"), REGIONS);

	close_end(root);
	close_end(first);
	left = REGIONS - counter(HERE, "regions");
	register_all(open_as(SOME_USER, HERE), left / 4);
}

TEST(namespace_holds_half)
{
	struct end outside = open_on(HERE);
	int left = REGIONS;

	set_limit();
	enter_namespace();
	left -= register_all(open_at(HERE, ip("127.0.0.1")), left / 2);
	CHECK_EQ(register_all(open_at_as(SOME_USER, HERE, ip("127.0.0.1")), 0), 0);
	CHECK_EQ(register_all(outside, left), left);
}
