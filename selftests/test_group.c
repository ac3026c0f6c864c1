// SPDX-License-Identifier: GPL-2.0
/* Groups on one node and on two: who is a member. test_group_send.c has their messages. */
#include <string.h>
#include <sys/resource.h>

#include "lib/netlink.h"
#include "lib/presence.h"
#include "lib/system.h"
#include "lib/user.h"

#define UNKNOWN			RDSIB_COUNT_UNKNOWN
#define MOST_A_GROUP		256
#define MOST_A_NAMESPACE	4096
/* Only the guests are known to have this one free. */
#define SPARE_ADDRESS		"10.77.9.2"

static void meet_over(union address local, union address remote, enum node node)
{
	struct end all[] = {
		open_at(HERE, local), open_at(node, remote), open_at(HERE, local),
		open_at(node, remote), open_at(node, remote),
	};

	check_all_hear_all(all, ARRAY_SIZE(all), form_group(all, ARRAY_SIZE(all)));
	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		CHECK_EQ(count_members(all[i]), ARRAY_SIZE(all) - 1);
		CHECK_EQ(poll_for(all[i], POLLIN, i ? 0 : QUIET_MS), 0);
	}
}

TEST_BOTH(members_meet)
{
	meet_over(ipv4_of(HERE), ipv4_of(node), node);
}

TEST_BOTH(members_meet_over_ipv6)
{
	meet_over(ipv6_of(HERE), ipv6_of(node), node);
}

TEST(local_members_are_known_at_once)
{
	struct end first, second;
	union address group;

	enter_namespace();
	first = open_at(HERE, ip("127.0.0.1"));
	second = open_at(HERE, ip("127.0.0.2"));
	group = group_for(first);
	joined(first, group);
	send_one(joined(second, group), group, 10, 0);
	expect_one(first, second.addr, 10, 0);
	CHECK_EQ(count_members(first), 1);
}

/* IPv6 has no multicast on RoCE v2, and the sessions of other cases are gone. */
TEST(a_ping_is_enough)
{
	struct end both[] = { open_at(HERE, ipv6_of(HERE)), open_at(PEER, ipv6_of(PEER)) };
	union address group = group_for(both[0]);

	close_all_sessions(HERE);
	close_all_sessions(PEER);
	joined(both[0], group);
	joined(both[1], group);
	introduce(both[0], both[1]);
	expect_joins(both[0], both, 2);
	expect_joins(both[1], both, 2);
}

TEST_BOTH(types_of_service_meet)
{
	struct end all[] = { open_on(HERE), open_on(node), open_on(HERE), open_on(node) };

	set_tos(all[1], 8);
	set_tos(all[2], 16);
	check_all_hear_all(all, ARRAY_SIZE(all), form_group(all, ARRAY_SIZE(all)));
	close_end(all[3]);
	for (int i = 0; i < 3; i++) {
		expect_leaves(all[i], &all[3], 1, RDSIB_DOWN_CLOSED, 0);
		CHECK_EQ(poll_for(all[i], POLLIN, QUIET_MS), 0);
	}
}

TEST_WITHIN(addresses_meet, 20)
{
	struct end all[3] = { open_on(HERE), open_on(PEER) };
	struct watch legs = watch(HERE, "tx_group_messages");

	setting("RDSIB_GUEST");
	shell(PEER, "exec ip address add " SPARE_ADDRESS "/16 dev eth1");
	defer_shell(PEER, "exec ip address del " SPARE_ADDRESS "/16 dev eth1");
	close_all_sessions(PEER);
	close_all_sessions(HERE);
	all[2] = open_at(PEER, ip(SPARE_ADDRESS));
	check_all_hear_all(all, ARRAY_SIZE(all), form_group(all, ARRAY_SIZE(all)));
	CHECK_EQ(rise(legs), 2);
}

TEST_BOTH(address_and_port_name_a_group)
{
	struct end both[] = { open_on(HERE), open_on(node) };
	struct end others[] = { open_on(node), open_on(node) };
	union address group = group_for(both[0]);

	joined(others[0], with_port(group, address_port(group) + 1));
	joined(others[1], with_port(ip("239.77.0.2"), address_port(group)));
	check_all_hear_all(both, 2, form_group(both, 2));
	CHECK_EQ(count_members(both[0]), 1);
	for (int i = 0; i < 2; i++)
		CHECK_EQ(poll_for(others[i], POLLIN, QUIET_MS), 0);
}

TEST_BOTH(ways_to_leave)
{
	struct end all[] = { open_on(HERE), open_on(node), open_on(node), open_on(node) };
	union address group = form_group(all, ARRAY_SIZE(all));
	struct end here = all[0];

	send_many(here, group, 10, 3);
	WAIT_FOR(!unacked(here));
	expect_many(all[1], here.addr, 10, 1);
	close_end(all[1]);
	expect_leaves(here, &all[1], 1, RDSIB_DOWN_CLOSED, 2);
	kill_end(all[2]);
	expect_leaves(here, &all[2], 1, RDSIB_DOWN_EXITED, 3);
	OK(try_name(all[3], RDSIB_LEAVE, group));
	expect_leaves(here, &all[3], 1, RDSIB_DOWN_LEFT, UNKNOWN);
	CHECK_EQ(count_members(here), 0);

	/* What had come stays, and no more comes. */
	send_one(here, group, 10, 3);
	expect_many(all[3], here.addr, 10, 3);
	expect_no_note(here, all[3]);
	FAILS(try_send(all[3], group, 10, 0, 0), EINVAL);
}

static void do_come_and_go(void *arg)
{
	const struct pair *member_and_group = arg;

	for (int i = 0; i < 100; i++) {
		OK(try_option(member_and_group->here, RDSIB_LEAVE, "", 0));
		OK(try_name(member_and_group->here, RDSIB_JOIN, member_and_group->there.addr));
	}
}

/* A member that came and went before it could be told of need not be. */
TEST_BOTH(quick_leaves_and_joins)
{
	struct end both[] = { open_on(HERE), open_on(node) }, last = open_on(node);
	union address group = form_group(both, 2);
	struct pair call = { { .node = HERE, .fd = both[1].fd }, { .addr = group } };
	struct rdsib_event event;
	unsigned int told = 0;

	set_rcvbuf(both[0], MIB);
	set_option(both[1], SOL_RDS, RDSIB_EVENTS, 0);
	RUN_ON(node, do_come_and_go, &call);
	joined(last, group);
	while ((event = next_port_event(both[0])).port != last.addr.in.sin_port)
		CHECK_EQ(event.reason, told++ % 2 ? 0 : RDSIB_DOWN_LEFT);
	CHECK(told && told % 2 == 0);
	WAIT_FOR(count_members(both[1]) == 2);
	check_all_hear_all(both, 2, group);
}

TEST_BOTH(members_are_listed_and_told_again)
{
	struct end all[] = { open_on(HERE), open_on(node), open_on(node) };
	union address group = form_group(all, ARRAY_SIZE(all));
	struct rdsib_member list[3];
	socklen_t len = sizeof(list[0]);

	FAILS(getsockopt(all[0].fd, SOL_RDS, RDSIB_MEMBERS, list, &len), ENOSPC);
	CHECK_EQ(len, 2 * sizeof(list[0]));
	len = sizeof(list);
	OK(getsockopt(all[0].fd, SOL_RDS, RDSIB_MEMBERS, list, &len));
	CHECK_EQ(len, 2 * sizeof(list[0]));
	for (int i = 0; i < 2; i++) {
		const struct sockaddr_in6 name = as_ipv6(all[i + 1].addr).in6;

		CHECK(!memcmp(list[i].addr, &name.sin6_addr, sizeof(list[i].addr)));
		CHECK(list[i].port == name.sin6_port && !list[i].scope_id && !list[i].reserved);
	}

	expect_joins(joined(all[0], group), all, ARRAY_SIZE(all));
	set_option(all[0], SOL_RDS, RDSIB_EVENTS, 0);
	expect_joins(with_events(all[0]), all, ARRAY_SIZE(all));
	expect_no_port_event(all[1]);
}

TEST_WITHIN(ended_session_is_opened_again, 20)
{
	struct pair ends = open_fresh_pair();
	struct end both[] = { ends.here, ends.there };
	union address group = form_group(both, 2);

	close_session(ends.here, ends.there.addr);
	for (int i = 0; i < 2; i++) {
		expect_leaves(both[i], both, 2, RDSIB_DOWN_RESTARTED, UNKNOWN);
		expect_joins(both[i], both, 2);
	}
	check_all_hear_all(both, 2, group);
}

/* The peer would not notice by itself, yet must learn that it may have missed messages. */
TEST_WITHIN(both_sides_see_an_outage, 30)
{
	struct pair ends = open_fresh_pair();
	struct end both[] = { ends.here, ends.there };
	struct watch dropped = watch(HERE, "drop_member_gone");
	union address group;

	set_sndbuf(ends.here, 16 * MIB);
	set_timers(100, scaled(1000));
	set_sysctl(PEER, "peer_timeout_ms", scaled(60000));
	group = form_group(both, 2);
	cut_path(HERE);
	send_for_receipt(ends.here, group, 10, 77);
	/* These are too long to leave without an answer from the peer. */
	send_many(ends.here, group, MIB, 2);
	expect_leaves(ends.here, both, 2, RDSIB_DOWN_UNREACHABLE, UNKNOWN);
	expect_receipt(ends.here, 77, RDS_RDMA_SUCCESS);
	/* The first is given up too, although it has left and may yet arrive. */
	WAIT_FOR(rise(dropped) == 3);
	send_one(ends.here, group, 20, 0);
	mend_path(HERE);
	expect_leaves(ends.there, both, 2, RDSIB_DOWN_UNREACHABLE, UNKNOWN);
	for (int i = 0; i < 2; i++)
		expect_joins(both[i], both, 2);
	send_one(ends.here, group, 30, 0);
	pass_over_in_doubt(ends.there, ends.here.addr, 10, 77);
	expect_one(ends.there, ends.here.addr, 30, 0);
	check_all_hear_all(both, 2, group);
}

TEST(limit_of_a_user)
{
	struct end own[3] = {
		open_as(SOME_USER, HERE), open_as(SOME_USER, HERE), open_as(SOME_USER, HERE),
	};
	union address group = group_for(own[0]);

	set_sysctl(HERE, "max_user_members", 2);
	joined(own[0], group);
	joined(own[1], with_port(group, address_port(group) + 1));
	FAILS(try_name(own[2], RDSIB_JOIN, group), ENOSPC);
	joined(own[0], group);
	joined(open_as(OTHER_USER, HERE), group);
	for (int i = 0; i < 3; i++)
		joined(open_on(HERE), group);

	OK(try_name(own[0], RDSIB_LEAVE, group));
	joined(own[2], group);
	FAILS(try_name(own[0], RDSIB_JOIN, group), ENOSPC);
	close_end(own[1]);
	joined(own[0], group);
}

TEST_WITHIN(largest_group, 30)
{
	struct end here = open_on(HERE), there[MOST_A_GROUP], extra = open_on(PEER);
	union address group = group_for(here);

	for (int i = 0; i < MOST_A_GROUP; i++) {
		there[i] = open_on(PEER);
		OK(try_name(there[i], RDSIB_JOIN, group));
	}
	FAILS(try_name(extra, RDSIB_JOIN, group), ENOSPC);
	set_rcvbuf(here, MIB);
	introduce(joined(here, group), extra);
	expect_joins(here, there, MOST_A_GROUP);
	send_one(here, group, 8 * KIB, 0);
	for (int i = 0; i < MOST_A_GROUP; i++)
		expect_one(there[i], here.addr, 8 * KIB, 0);
}

TEST_WITHIN(limit_of_a_namespace, 40)
{
	const struct rlimit files = { 2 * MOST_A_NAMESPACE, 2 * MOST_A_NAMESPACE };
	union address group = ip("239.77.0.1"), loopback = ip("127.0.0.1");
	struct end last, extra;

	OK(setrlimit(RLIMIT_NOFILE, &files));
	enter_namespace();
	for (int i = 0; i < MOST_A_NAMESPACE; i++) {
		last = open_at(HERE, loopback);
		OK(try_name(last, RDSIB_JOIN, with_port(group, 100 + i / 8)));
	}
	extra = open_at(HERE, loopback);
	FAILS(try_name(extra, RDSIB_JOIN, with_port(group, 100)), ENOSPC);
	close_end(last);
	CHECK_EQ(count_members(joined(extra, with_port(group, 100))), 8);
}

TEST(bad_arguments)
{
	struct end here = open_on(HERE), unbound = { .fd = rds_socket() };
	union address group = group_for(here), other = with_port(group, address_port(group) + 1);
	struct rdsib_member member;
	socklen_t len = sizeof(member);
	const rds_tos_t tos = 8;

	for (int option = RDSIB_JOIN; option <= RDSIB_LEAVE; option++) {
		FAILS(try_name(unbound, option, group), ENOTCONN);
		FAILS(try_name(here, option, here.addr), EINVAL);
		FAILS(try_name(here, option, with_port(ip("255.255.255.255"), 100)), EINVAL);
		FAILS(try_name(here, option, with_port(ip("ff15::77:1"), 100)), EOPNOTSUPP);
		FAILS(try_option(here, option, &group, sizeof(group.in) - 1), EINVAL);
		FAILS(setsockopt(here.fd, SOL_RDS, option, BAD_POINTER, sizeof(group.in)), EFAULT);
	}
	FAILS(try_option(here, RDSIB_JOIN, "", 0), EINVAL);
	FAILS(try_option(here, RDSIB_LEAVE, "", 0), ENOENT);
	FAILS(getsockopt(here.fd, SOL_RDS, RDSIB_MEMBERS, &member, &len), ENOENT);

	joined(here, group);
	FAILS(try_name(here, RDSIB_JOIN, other), EISCONN);
	FAILS(try_name(here, RDSIB_LEAVE, other), ENOENT);
	FAILS(ioctl(here.fd, SIOCRDSSETTOS, &tos), EINVAL);
	joined(open_on(HERE), group);
	FAILS(getsockopt(here.fd, SOL_RDS, RDSIB_MEMBERS, BAD_POINTER, &len), EFAULT);
	len = -1;
	FAILS(getsockopt(here.fd, SOL_RDS, RDSIB_MEMBERS, &member, &len), EINVAL);
}
