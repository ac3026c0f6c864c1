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

static struct pair pair_dialled_by(enum node node)
{
	struct pair ends = open_fresh_pair();

	with_events(ends.here);
	if (node == HERE)
		exchange(ends.here, ends.there);
	else
		exchange(ends.there, ends.here);
	return ends;
}

static void expect_denial(struct pair ends)
{
	expect_event(ends.here, ends.there.addr, RDSIB_EVENT_PEER_DOWN, 0);
	WAIT_FOR(!strcmp(session_of(ends.here, ends.there.addr).failure, "denied"));
	CHECK_GE(watch_session(ends.here, ends.there.addr, "fail_denied").start, 1);
}

/* Both ends send at once, and nothing gets through, with or without a reset. */
static void expect_shut_out(struct pair ends)
{
	struct watch links = watch_session(ends.here, ends.there.addr, "links_up");

	send_many(ends.there, ends.here.addr, KIB, BACKLOG);
	send_many(ends.here, ends.there.addr, KIB, BACKLOG);
	expect_nothing(ends.here);
	expect_nothing(ends.there);
	expect_denial(ends);

	for (int round = 0; round < 2; round++) {
		struct watch denied = watch_session(ends.there, ends.here.addr, "fail_peer_denied");

		reset_session(ends.here, ends.there.addr);
		reset_session(ends.there, ends.here.addr);
		WAIT_FOR(rise(denied));
	}
	expect_nothing(ends.here);
	expect_nothing(ends.there);
	CHECK_EQ(rise(links), 0);
	CHECK_GE(unacked(ends.here), BACKLOG * KIB);
}

static void expect_readmitted(struct pair ends)
{
	expect_many(ends.there, ends.here.addr, KIB, BACKLOG);
	expect_many(ends.here, ends.there.addr, KIB, BACKLOG);
	expect_event(ends.here, ends.there.addr, RDSIB_EVENT_PEER_UP, 0);
	exchange(ends.here, ends.there);
	expect_no_event(ends.here);
}

TEST(first_entry_ends_a_link_that_we_dialled)
{
	struct pair ends = pair_dialled_by(HERE);

	admit(NOBODY);
	expect_shut_out(ends);
	admit(setting("RDSIB_PEER"));
	expect_readmitted(ends);
}

TEST(first_entry_ends_a_link_that_the_peer_dialled)
{
	struct pair ends = pair_dialled_by(PEER);

	admit(NOBODY);
	expect_shut_out(ends);
	strike(NOBODY);
	expect_readmitted(ends);
}

TEST(deleted_entry_ends_its_link)
{
	struct pair ends = pair_dialled_by(HERE);

	admit(setting("RDSIB_PEER"));
	admit(NOBODY);
	exchange(ends.here, ends.there);
	strike(setting("RDSIB_PEER"));
	expect_shut_out(ends);
	admit(setting("RDSIB_PEER"));
	expect_readmitted(ends);
}

TEST(excluded_peer_is_not_dialled)
{
	struct pair ends = open_fresh_pair();

	admit(NOBODY);
	send_many(with_events(ends.here), ends.there.addr, KIB, BACKLOG);
	expect_nothing(ends.there);
	expect_denial(ends);
	CHECK(!session_of(ends.there, ends.here.addr).exists);
	strike(NOBODY);
	send_many(ends.there, ends.here.addr, KIB, BACKLOG);
	expect_readmitted(ends);
}

TEST(only_the_excluded_are_cut_off)
{
	struct pair spared = pair_dialled_by(HERE);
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
