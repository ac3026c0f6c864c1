// SPDX-License-Identifier: GPL-2.0
/* Cases for test_release.sh, while the peer runs a release without receipts, watches or groups. */
#include "lib/netlink.h"
#include "lib/presence.h"

TEST(receipt_is_an_error_but_the_message_arrives)
{
	struct end here = open_on(HERE), there = open_on(PEER);

	send_for_receipt(here, there.addr, 10, 0);
	send_for_receipt(here, there.addr, 100 * KIB, 1);
	expect_receipt(here, 0, RDS_RDMA_OTHER_ERROR);
	expect_receipt(here, 1, RDS_RDMA_OTHER_ERROR);
	expect_one(there, here.addr, 10, 0);
	expect_one(there, here.addr, 100 * KIB, 1);
}

TEST(watch_is_unsupported)
{
	struct pair ends = open_fresh_pair();

	watch_port(ends.here, ends.there.addr);
	expect_down(ends.here, ends.there.addr, RDSIB_DOWN_UNSUPPORTED, RDSIB_COUNT_UNKNOWN);
	exchange(ends.here, ends.there);
	close_end(ends.there);
	expect_no_port_event(ends.here);
}

TEST(group_goes_on_without_it)
{
	struct end both[] = { open_on(HERE), open_on(HERE) }, there = open_on(PEER);
	struct watch notes = watch(HERE, "tx_notes");
	union address group = form_group(both, 2);

	FAILS(try_name(there, RDSIB_JOIN, group), ENOPROTOOPT);
	exchange(both[0], there);
	check_all_hear_all(both, 2, group);
	expect_no_note(both[0], there);
	CHECK_EQ(count_members(both[0]), 1);
	CHECK_EQ(rise(notes), 0);
}
