// SPDX-License-Identifier: GPL-2.0
/* What sockets.rst says of SO_SNDBUF and net.core.wmem_max. */
#include "lib/system.h"

#define STOCK_LIMIT	(208 * KIB)
#define WMEM_MAX	"/proc/sys/net/core/wmem_max"

static void set_wmem_max(int bytes)
{
	shell(HERE, "cat " WMEM_MAX " >${TMPDIR:-/tmp}/wmem_max && echo %d >" WMEM_MAX, bytes);
	defer_shell(HERE, "cd ${TMPDIR:-/tmp} && cat wmem_max >" WMEM_MAX " && rm wmem_max");
}

static long send_to_itself(struct end end, size_t len)
{
	return try_send(end, end.addr, len, 0, MSG_DONTWAIT);
}

TEST(asking_for_more_can_give_less)
{
	struct end end = open_on(HERE);

	set_wmem_max(STOCK_LIMIT);
	CHECK_EQ(send_to_itself(open_on(HERE), 400 * KIB), 400 * KIB);
	set_option(end, SOL_SOCKET, SO_SNDBUF, 4 * MIB);
	CHECK_EQ(get_option(end.fd, SOL_SOCKET, SO_SNDBUF), 2 * STOCK_LIMIT);
	FAILS(send_to_itself(end, 400 * KIB), EMSGSIZE);

	set_option(end, SOL_SOCKET, SO_SNDBUFFORCE, 4 * MIB);
	CHECK_EQ(send_to_itself(end, 400 * KIB), 400 * KIB);
}

TEST(largest_message_needs_the_sysctl_and_the_option)
{
	struct end end = open_on(HERE);

	set_wmem_max(RDSIB_MAX_MESSAGE);
	FAILS(send_to_itself(end, RDSIB_MAX_MESSAGE), EMSGSIZE);
	set_option(end, SOL_SOCKET, SO_SNDBUF, RDSIB_MAX_MESSAGE);
	CHECK_EQ(send_to_itself(end, RDSIB_MAX_MESSAGE), RDSIB_MAX_MESSAGE);
}
