// SPDX-License-Identifier: GPL-2.0
/* The socket options that reset links. */
#include <string.h>

#include "lib/netlink.h"
#include "lib/presence.h"
#include "lib/user.h"

#define OTHER_TOS	8

struct link {
	struct pair ends;
	struct watch reconnects;
};

static struct link link_between(struct pair ends)
{
	exchange(ends.here, ends.there);
	return (struct link){ ends, watch_session(ends.here, ends.there.addr, "reconnects") };
}

static struct link ipv4_link(rds_tos_t tos)
{
	return link_between(open_pair(tos));
}

static struct link ipv6_link(void)
{
	return link_between((struct pair){ open_at(HERE, ipv6_of(HERE)),
					   open_at(PEER, ipv6_of(PEER)) });
}

static void expect_resets(struct link link, int count)
{
	WAIT_FOR(rise(link.reconnects) >= count);
	exchange(link.ends.here, link.ends.there);
	CHECK_EQ(rise(link.reconnects), count);
}

/* The socket need not be bound. */
static int try_reset(union address from, union address to, rds_tos_t tos)
{
	const struct rdsib_reset reset = { tos, from.in.sin_addr.s_addr, to.in.sin_addr.s_addr };
	struct rdsib_reset6 reset6 = { .tos = tos };

	if (from.sa.sa_family == AF_INET)
		return setsockopt(rds_socket(), SOL_RDS, RDSIB_CONN_RESET, &reset, sizeof(reset));
	memcpy(reset6.src, &from.in6.sin6_addr, sizeof(reset6.src));
	memcpy(reset6.dst, &to.in6.sin6_addr, sizeof(reset6.dst));
	return setsockopt(rds_socket(), SOL_RDS, RDSIB_CONN_RESET6, &reset6, sizeof(reset6));
}

TEST(layouts_are_those_of_rds_tools)
{
	CHECK_EQ(sizeof(struct rdsib_reset), 12);
	CHECK_EQ(sizeof(struct rdsib_reset6), 36);
	CHECK(RDSIB_CONN_RESET == 8 && RDSIB_CONN_RESET6 == 11 && RDSIB_CMSG_RECEIPT == 10);
}

TEST(one_session)
{
	struct link plain = ipv4_link(0), other = ipv4_link(OTHER_TOS), six = ipv6_link();

	send_many(other.ends.here, other.ends.there.addr, 8 * KIB, 10);
	OK(try_reset(ipv4_of(HERE), ipv4_of(PEER), OTHER_TOS));
	expect_many(other.ends.there, other.ends.here.addr, 8 * KIB, 10);
	expect_resets(other, 1);
	expect_resets(six, 0);
	OK(try_reset(ipv6_of(HERE), ipv6_of(PEER), 0));
	expect_resets(six, 1);
	expect_resets(plain, 0);
}

TEST(all_sessions_of_an_address)
{
	struct link plain = ipv4_link(0), other = ipv4_link(OTHER_TOS), six = ipv6_link();

	OK(try_reset(ipv4_of(HERE), ip("0.0.0.0"), 0));
	expect_resets(plain, 1);
	expect_resets(other, 1);
	expect_resets(six, 0);
	OK(try_reset(ipv6_of(HERE), ip("::"), OTHER_TOS));
	expect_resets(six, 1);
	expect_resets(plain, 1);
}

TEST(no_such_session)
{
	struct link plain = ipv4_link(0);
	struct watch sessions = watch(HERE, "sessions");

	OK(try_reset(ipv4_of(HERE), ipv4_of(PEER), FRESH_TOS));
	OK(try_reset(ipv4_of(PEER), ipv4_of(HERE), 0));
	expect_resets(plain, 0);
	CHECK_LE(rise(sessions), 0);
}

TEST(needs_privilege)
{
	struct link plain = ipv4_link(0), six = ipv6_link();

	become(SOME_USER);
	FAILS(try_reset(ipv4_of(HERE), ipv4_of(PEER), 0), EPERM);
	FAILS(try_reset(ipv6_of(HERE), ipv6_of(PEER), 0), EPERM);
	become(0);
	expect_resets(plain, 0);
	expect_resets(six, 0);
}

TEST(lengths)
{
	const struct rdsib_reset6 reset6 = { 0 };
	struct end unbound = { .fd = rds_socket() };

	FAILS(try_option(unbound, RDSIB_CONN_RESET6, &reset6, sizeof(reset6) - 1), EINVAL);
	FAILS(setsockopt(unbound.fd, SOL_RDS, RDSIB_CONN_RESET, BAD_POINTER,
			 sizeof(struct rdsib_reset)), EFAULT);
	CHECK_EQ(get_option(unbound.fd, SOL_RDS, SO_RDS_TRANSPORT), RDS_TRANS_NONE);
	set_option(unbound, SOL_RDS, SO_RDS_TRANSPORT, RDS_TRANS_IB);
	CHECK_EQ(get_option(unbound.fd, SOL_RDS, SO_RDS_TRANSPORT), RDS_TRANS_IB);
}
