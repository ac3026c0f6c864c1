// SPDX-License-Identifier: GPL-2.0
/* A use-once region ends when the one message that carried its cookie cannot be delivered. */
#include <sys/resource.h>

#include "lib/events.h"
#include "lib/netlink.h"
#include "lib/remote.h"
#include "lib/system.h"

#define UNUSED_UID	54329
#define LOCKED_PAGES	8

/* The regions of one socket on this node, a page each. Only @doomed is to end. */
struct loans {
	struct region doomed;
	struct region lasting;		/* in a lost message too, but not use-once */
	struct region bystander;	/* use-once, in a message that is not lost */
	struct region repeated;		/* use-once, and its cookie was sent again */
	struct watch regions, undelivered;
	int64_t pinned;
};

static struct region lend(struct end owner, uint64_t flags, union address to)
{
	return offer_region(owner, new_buffer(HERE, PAGE), flags, to);
}

static struct loans lend_to_bystander(struct end owner, union address bystander)
{
	struct loans loans = {
		.regions = watch(HERE, "regions"),
		.undelivered = watch(HERE, "regions_undelivered"),
		.pinned = pinned_pages(HERE),
	};

	forbid_leaks(HERE);
	loans.bystander = lend(owner, RDS_RDMA_USE_ONCE, bystander);
	return loans;
}

/* The doomed one goes last, so that once it has ended, the others have met their fate. */
static void lend_in_vain(struct loans *loans, union address to)
{
	loans->lasting = lend(loans->bystander.owner, 0, to);
	loans->doomed = lend(loans->bystander.owner, RDS_RDMA_USE_ONCE, to);
}

/* Nothing may reach @to meanwhile, or the first message could end the region at once. */
static void lend_twice(struct loans *loans, union address to, union address again)
{
	loans->repeated = lend(loans->bystander.owner, RDS_RDMA_USE_ONCE, to);
	offer_again(loans->repeated, again);
}

static void expect_one_ended(const struct loans *loans)
{
	const int left = loans->repeated.cookie ? 3 : 2;

	WAIT_FOR(rise(loans->regions) <= left);
	WAIT_FOR(pinned_pages(HERE) <= loans->pinned + left);
	sleep_ms(QUIET_MS);
	CHECK_EQ(rise(loans->regions), left);
	CHECK_EQ(rise(loans->undelivered), 1);
	FAILS(try_free(loans->doomed, 0), EINVAL);
	OK(try_free(loans->lasting, 0));
	OK(try_free(loans->bystander, 0));
	if (loans->repeated.cookie)
		OK(try_free(loans->repeated, 0));
}

TEST_BOTH(empty_port)
{
	struct end owner = open_on(HERE), user = open_on(node);
	struct watch refused = watch(node, "drop_no_port");
	struct loans loans = lend_to_bystander(owner, user.addr);

	lend_in_vain(&loans, unused_port(node));
	WAIT_FOR(rise(refused) == 2);
	expect_one_ended(&loans);
}

TEST(empty_port_and_a_second_message)
{
	struct pair ends = open_fresh_pair();
	union address nobody = unused_port(PEER);
	struct watch refused = watch(PEER, "drop_no_port");
	struct loans loans;

	cut_path(HERE);
	loans = lend_to_bystander(ends.here, ends.there.addr);
	lend_twice(&loans, nobody, ends.there.addr);
	lend_in_vain(&loans, nobody);
	mend_path(HERE);
	WAIT_FOR(rise(refused) == 3);
	expect_one_ended(&loans);
}

TEST(cancel)
{
	const union address to = silent_host(60), other_port = with_port(to, 4001);
	struct end owner = open_on(HERE);
	struct watch cancelled = watch(HERE, "drop_cancelled");
	struct loans loans = lend_to_bystander(owner, other_port);

	lend_twice(&loans, to, other_port);
	lend_in_vain(&loans, to);
	OK(cancel(owner.fd, to));
	CHECK_EQ(rise(cancelled), 3);
	expect_one_ended(&loans);
}

TEST(eviction)
{
	const union address to = silent_host(61);
	struct end owner = open_on(HERE);
	struct watch evicted = watch(HERE, "drop_evicted");
	struct loans loans = lend_to_bystander(owner, silent_host(62));

	lend_twice(&loans, to, to);
	lend_in_vain(&loans, to);
	evict_session(owner, to);
	WAIT_FOR(rise(evicted) == 4);
	expect_one_ended(&loans);
}

/*
 * A peer that has evicted its end of the session looks like one that restarted. One message
 * is lost at a time, since only the first is sure to leave while nothing comes back.
 */
static struct region lend_across_restart(struct pair ends, uint64_t flags)
{
	struct watch in_doubt = watch(HERE, "drop_peer_restarted"), arrivals;
	struct region region;

	send_one(ends.here, ends.there.addr, 10, 0);
	WAIT_FOR(!unacked(ends.here));
	arrivals = watch_session(ends.there, ends.here.addr, "rx_messages");
	cut_path(PEER);
	region = lend(ends.here, flags, ends.there.addr);
	WAIT_FOR(rise(arrivals) == 1);
	evict_session(ends.there, ends.here.addr);
	reset_session(ends.here, ends.there.addr);
	mend_path(PEER);
	WAIT_FOR(rise(in_doubt) == 1);
	return region;
}

TEST_WITHIN(restart, 20)
{
	struct pair ends = open_fresh_pair();
	struct loans loans = lend_to_bystander(ends.here, ends.there.addr);

	loans.lasting = lend_across_restart(ends, 0);
	loans.doomed = lend_across_restart(ends, RDS_RDMA_USE_ONCE);
	expect_one_ended(&loans);
}

/* Otherwise one dead port would use up the user's locked memory, and stop its other loans. */
TEST_BOTH(lost_cookies_leave_room_for_others)
{
	const struct rlimit limit = { LOCKED_PAGES * PAGE, LOCKED_PAGES * PAGE };
	struct end owner = open_on(HERE), user = open_on(node);
	struct watch regions = watch(HERE, "regions"), ended = watch(HERE, "regions_undelivered");
	union address nobody = unused_port(node);
	int64_t pinned = pinned_pages(HERE);
	struct region region;

	forbid_leaks(HERE);
	OK(setrlimit(RLIMIT_MEMLOCK, &limit));
	OK(setresuid(UNUSED_UID, UNUSED_UID, 0));
	for (unsigned int i = 0; i < LOCKED_PAGES; i++)
		lend(owner, RDS_RDMA_USE_ONCE, nobody);
	WAIT_FOR(!rise(regions));
	CHECK_EQ(rise(ended), LOCKED_PAGES);

	/* The pages may go a moment after their regions. Only root can tell. */
	OK(setresuid(0, 0, 0));
	WAIT_FOR(pinned_pages(HERE) <= pinned);
	OK(setuid(UNUSED_UID));
	region = map_region(owner, new_buffer(HERE, LOCKED_PAGES / 2 * PAGE), RDS_RDMA_USE_ONCE,
			    user);
	CHECK_EQ(perform(user, write_to(region, 0, new_buffer(node, PAGE))), RDS_RDMA_SUCCESS);
}
