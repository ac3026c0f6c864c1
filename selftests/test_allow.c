// SPDX-License-Identifier: GPL-2.0
/* The allow list binds every link. Second paths are in test_multipath.sh. */
#include <string.h>

#include "lib/events.h"
#include "lib/netlink.h"
#include "lib/system.h"

/* Reserved for documentation by RFC 5737. Alone on the list, it keeps everybody out. */
#define NOBODY		"203.0.113.0/24"
#define BACKLOG		5

static void admit(const char *prefix)
{
	defer_shell(HERE, "! rdsctl allow show | grep -q '^%s\\b' || exec rdsctl allow del %s",
		    prefix, prefix);
	shell(HERE, "exec rdsctl allow add %s", prefix);
}

static void strike(const char *prefix)
{
	shell(HERE, "exec rdsctl allow del %s", prefix);
}

static struct pair lane_dialled_by(enum node node)
{
	struct pair lane = open_fresh_lane();

	with_events(lane.here);
	if (node == HERE)
		exchange(lane.here, lane.there);
	else
		exchange(lane.there, lane.here);
	return lane;
}

static void expect_denial(struct pair lane)
{
	expect_event(lane.here, lane.there.addr, RDSIB_EVENT_PEER_DOWN, 0);
	WAIT_FOR(!strcmp(session_of(lane.here, lane.there.addr).failure, "denied"));
	CHECK_GE(watch_session(lane.here, lane.there.addr, "fail_denied").start, 1);
}

/* Both ends send at once, and nothing gets through, with or without a reset. */
static void expect_shut_out(struct pair lane)
{
	struct watch links = watch_session(lane.here, lane.there.addr, "links_up");

	send_many(lane.there, lane.here.addr, KIB, BACKLOG);
	send_many(lane.here, lane.there.addr, KIB, BACKLOG);
	expect_nothing(lane.here);
	expect_nothing(lane.there);
	expect_denial(lane);

	for (int round = 0; round < 2; round++) {
		struct watch denied = watch_session(lane.there, lane.here.addr, "fail_peer_denied");

		reset_session(lane.here, lane.there.addr);
		reset_session(lane.there, lane.here.addr);
		WAIT_FOR(rise(denied));
	}
	expect_nothing(lane.here);
	expect_nothing(lane.there);
	CHECK_EQ(rise(links), 0);
	CHECK_GE(unacked(lane.here), BACKLOG * KIB);
}

static void expect_readmitted(struct pair lane)
{
	expect_many(lane.there, lane.here.addr, KIB, BACKLOG);
	expect_many(lane.here, lane.there.addr, KIB, BACKLOG);
	expect_event(lane.here, lane.there.addr, RDSIB_EVENT_PEER_UP, 0);
	exchange(lane.here, lane.there);
	expect_no_event(lane.here);
}

TEST(first_entry_ends_a_link_that_we_dialled)
{
	struct pair lane = lane_dialled_by(HERE);

	admit(NOBODY);
	expect_shut_out(lane);
	admit(setting("RDSIB_PEER"));
	expect_readmitted(lane);
}

TEST(first_entry_ends_a_link_that_the_peer_dialled)
{
	struct pair lane = lane_dialled_by(PEER);

	admit(NOBODY);
	expect_shut_out(lane);
	strike(NOBODY);
	expect_readmitted(lane);
}

TEST(deleted_entry_ends_its_link)
{
	struct pair lane = lane_dialled_by(HERE);

	admit(setting("RDSIB_PEER"));
	admit(NOBODY);
	exchange(lane.here, lane.there);
	strike(setting("RDSIB_PEER"));
	expect_shut_out(lane);
	admit(setting("RDSIB_PEER"));
	expect_readmitted(lane);
}

TEST(excluded_peer_is_not_dialled)
{
	struct pair lane = open_fresh_lane();

	admit(NOBODY);
	send_many(with_events(lane.here), lane.there.addr, KIB, BACKLOG);
	expect_nothing(lane.there);
	expect_denial(lane);
	CHECK(!session_of(lane.there, lane.here.addr).exists);
	strike(NOBODY);
	send_many(lane.there, lane.here.addr, KIB, BACKLOG);
	expect_readmitted(lane);
}

TEST(only_the_excluded_are_cut_off)
{
	struct pair spared = lane_dialled_by(HERE);
	struct pair ipv6 = { open_at(HERE, ipv6_of(HERE)), open_at(PEER, ipv6_of(PEER)) };
	struct watch reconnects = watch_session(spared.here, spared.there.addr, "reconnects");

	exchange(with_events(ipv6.here), ipv6.there);
	admit(setting("RDSIB_PEER"));
	expect_shut_out(ipv6);
	exchange(spared.here, spared.there);
	CHECK_EQ(rise(reconnects), 0);
	expect_no_event(spared.here);
	/* Messages within the node need no link, and so no entry. */
	exchange(open_on(HERE), open_on(HERE));
	admit(setting("RDSIB_PEER6"));
	expect_readmitted(ipv6);
}
