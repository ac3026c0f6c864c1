// SPDX-License-Identifier: GPL-2.0
/*
 * Cookies that are sent to an empty port harm nothing else. This asks only
 * what holds between any two releases, since test_release.sh runs it too.
 */
#include "lib/netlink.h"
#include "lib/remote.h"

#define COOKIES	8

static void send_cookies_to_nobody(struct scene s)
{
	struct end owner = s.region.owner, gone = open_on(s.user.node);
	struct rds_get_mr_args args = map_args(s.region.memory, RDS_RDMA_USE_ONCE);
	struct message message = note_to(gone.addr, 0);
	struct watch dropped = watch(gone.node, "drop_no_port");

	close_end(gone);
	attach(&message, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
	for (int i = 0; i < COOKIES; i++)
		post(owner, message);
	WAIT_FOR(!unacked(owner));
	CHECK_EQ(rise(dropped), COOKIES);
}

static void check_empty_port(enum node owner_node, enum node user_node)
{
	struct watch regions = watch(owner_node, "regions"), reconnects;
	struct scene s = scene_between(open_on(user_node), open_on(owner_node), PAGE);
	struct end owner = s.region.owner;
	struct region kept = map_region(owner, s.region.memory, RDS_RDMA_USE_ONCE, s.user);

	reconnects = watch_session(owner, s.user.addr, "reconnects");
	send_cookies_to_nobody(s);

	/* The cookie that did arrive still works, and the owner hears of nothing else. */
	CHECK_EQ(perform(s.user, write_to(kept, 0, s.local)), RDS_RDMA_SUCCESS);
	CHECK_EQ(digest(kept.memory), digest(s.local));
	CHECK_EQ(poll_for(owner, POLLIN, QUIET_MS), 0);
	CHECK_EQ(rise(reconnects), 0);
	close_end(owner);
	WAIT_FOR(!rise(regions));
}

TEST(cookies_to_an_empty_port)
{
	check_empty_port(PEER, HERE);
	check_empty_port(HERE, PEER);
}
