// SPDX-License-Identifier: GPL-2.0
/* Messages that were delivered, and that their socket closed without reading. */
#include "lib/netlink.h"

static void close_with_messages_from(enum node node)
{
	struct end reader = open_on(HERE), tidy = open_on(HERE), sender = open_on(node);
	struct watch unread = watch(HERE, "drop_unread");

	exchange(sender, tidy);
	close_end(tidy);
	CHECK_EQ(rise(unread), 0);

	send_many(sender, reader.addr, 10, 3);
	send_one(sender, reader.addr, 0, 3);
	send_one(sender, reader.addr, 50 * KIB, 4);
	WAIT_FOR(!unacked(sender));
	expect_one(reader, sender.addr, 10, 0);
	close_end(reader);
	CHECK_EQ(rise(unread), 4);
}

TEST(unread_messages_are_counted)
{
	close_with_messages_from(PEER);
}

TEST(unread_local_messages_are_counted)
{
	close_with_messages_from(HERE);
}
