// SPDX-License-Identifier: GPL-2.0
/* Members whose nodes have no session find each other by the fabric's multicast. */
#include "lib/netlink.h"
#include "lib/presence.h"
#include "lib/system.h"

/* Reserved for documentation by RFC 5737. Alone on the list, it keeps everybody out. */
#define NOBODY		"203.0.113.0/24"
#define COUNT_BEACONS	"[ $(rdma resource show qp | grep -c 'type UD .*rdsib') = %d ]"
#define IN_GROUP	"ip -4 maddress show | grep -qw 239.77.0.1"

struct strangers {
	struct end end[2];
	union address group;
};

static struct strangers strangers_at(union address here, union address there)
{
	struct strangers both = { .end = { open_at(HERE, here), open_at(PEER, there) } };

	close_all_sessions(HERE);
	close_all_sessions(PEER);
	both.group = group_for(both.end[HERE]);
	return both;
}

static struct strangers strangers(void)
{
	return strangers_at(ipv4_of(HERE), ipv4_of(PEER));
}

/* These cases take the device or its address away. */
static struct strangers strangers_on_the_second_port(void)
{
	setting("RDSIB_GUEST");
	defer_shell(HERE, "exec guest-port 2");
	return strangers_at(ip(setting("RDSIB_LOCAL2")), ip(setting("RDSIB_PEER2")));
}

static void expect_meeting(const struct strangers *both)
{
	expect_joins(both->end[HERE], both->end, 2);
	expect_joins(both->end[PEER], both->end, 2);
	check_all_hear_all(both->end, 2, both->group);
}

static void await_announcements(enum node node, const char *name, int count)
{
	struct watch announcements = watch(node, name);

	WAIT_FOR(rise(announcements) >= count);
}

static void join_and_announce(struct end end, union address group)
{
	struct watch sent = watch(end.node, "tx_announcements");

	joined(end, group);
	WAIT_FOR(rise(sent));
}

TEST(strangers_meet)
{
	struct strangers both = strangers();
	struct watch heard = watch(HERE, "rx_announcements");

	join_and_announce(both.end[HERE], both.group);
	CHECK_EQ(counter(PEER, "sessions"), 0);
	joined(both.end[PEER], both.group);
	expect_meeting(&both);
	WAIT_FOR(rise(heard));
}

TEST(another_port_is_another_group)
{
	struct strangers both = strangers();
	struct watch heard = watch(HERE, "rx_announcements");

	join_and_announce(both.end[HERE], both.group);
	joined(both.end[PEER], with_port(both.group, address_port(both.group) + 1));
	await_announcements(PEER, "tx_announcements", 2);
	CHECK_EQ(rise(heard), 0);
	CHECK(!session_of(both.end[HERE], both.end[PEER].addr).exists);
}

TEST_WITHIN(only_allowed_nodes_are_dialled, 30)
{
	struct strangers both = strangers();

	for (enum node node = HERE; node <= PEER; node++) {
		shell(node, "exec rdsctl allow add " NOBODY);
		defer_shell(node, "! rdsctl allow show | grep -q '^" NOBODY "' || "
			    "exec rdsctl allow del " NOBODY);
	}
	join_and_announce(both.end[HERE], both.group);
	joined(both.end[PEER], both.group);
	await_announcements(HERE, "rx_announcements", 1);
	expect_no_port_event(both.end[HERE]);
	CHECK(!session_of(both.end[HERE], both.end[PEER].addr).exists);
	for (enum node node = HERE; node <= PEER; node++)
		shell(node, "exec rdsctl allow del " NOBODY);
	expect_meeting(&both);
}

TEST(last_member_leaves_the_fabric)
{
	struct end first = open_on(HERE), second = open_on(HERE);
	union address group = group_for(first);

	setting("RDSIB_GUEST");
	join_and_announce(first, group);
	joined(second, group);
	close_end(first);
	shell(HERE, COUNT_BEACONS " && " IN_GROUP, 1);
	OK(try_name(second, RDSIB_LEAVE, group));
	shell(HERE, COUNT_BEACONS " && ! " IN_GROUP, 0);
}

/* The peer hears this node, so its beacon has been made anew. */
static void meet_after(const char *fault)
{
	struct strangers both = strangers_on_the_second_port();
	struct watch heard = watch(PEER, "rx_announcements");

	join_and_announce(both.end[HERE], both.group);
	shell(HERE, "%s && exec guest-port 2", fault);
	joined(both.end[PEER], both.group);
	WAIT_FOR(rise(heard));
	expect_meeting(&both);
}

TEST_WITHIN(device_goes_and_comes_back, 40)
{
	meet_after("rdma link del rxe2 && ! " IN_GROUP);
}

TEST_WITHIN(address_goes_and_comes_back, 40)
{
	meet_after("ip address del $RDSIB_LOCAL2/16 dev eth2");
}

static void renew_device(void)
{
	shell(HERE, "rdma link del rxe2 && exec rdma link add rxe2 type rxe netdev eth2");
}

TEST_WITHIN(joins_and_leaves_race_with_device_removal, 40)
{
	struct strangers both = strangers_on_the_second_port();
	volatile bool *done = map_shared(sizeof(*done));
	struct watch sent = watch(HERE, "tx_announcements");

	MEANWHILE(renew_device(); renew_device(); *done = true);
	for (int i = 0; !*done; i++) {
		joined(both.end[HERE], both.group);
		sleep_ms(i % 4 * scaled(5));
		OK(try_name(both.end[HERE], RDSIB_LEAVE, both.group));
	}
	join();
	CHECK_GE(rise(sent), 1);
	shell(HERE, COUNT_BEACONS " && ! " IN_GROUP, 0);
}

TEST_WITHIN(unload_follows_the_last_close, 30)
{
	struct strangers both = strangers();

	setting("RDSIB_GUEST");
	joined(both.end[HERE], both.group);
	joined(both.end[PEER], both.group);
	expect_meeting(&both);
	defer_shell(PEER, "[ -e /sys/module/rdsib ] || exec guest-load");
	kill_end(both.end[PEER]);
	shell(PEER, "rmmod rdsib && ! " IN_GROUP " && ! rdma resource show qp | grep 'type UD'");
	expect_leaves(both.end[HERE], both.end, 2, RDSIB_DOWN_EXITED, 0);
}

/* The veth shows when the namespace is gone, which it cannot be while a beacon holds on to it. */
TEST_WITHIN(namespace_dies_with_its_member, 30)
{
	int outer, inner;
	struct end member;

	setting("RDSIB_GUEST");
	outer = enter_namespace();
	inner = switch_namespace(outer);
	shell(HERE, "n=/proc/%d/fd/%d; ip link add link eth2 name inner netns $n type macvlan && "
	      "exec ip link add witness type veth peer name other netns $n", getpid(), inner);
	close(switch_namespace(inner));
	shell(HERE, "ip address add 10.78.9.1/16 dev inner && exec ip link set inner up");
	member = open_at(HERE, ip("10.78.9.1"));
	join_and_announce(member, group_for(member));
	close(switch_namespace(outer));
	close(inner);
	CHECK(if_nametoindex("witness"));
	kill_end(member);
	WAIT_FOR(!if_nametoindex("witness"));
	shell(HERE, COUNT_BEACONS, 0);
}
