// SPDX-License-Identifier: GPL-2.0
/*
 * How a session with Linux's own RDS is kept out, follows a change of module, and begins. That
 * module takes a second to drop each link, so the cases that add links come last.
 */
#include "lib/events.h"
#include "lib/linux_peer.h"
#include "lib/netlink.h"
#include "lib/system.h"

/* Reserved for documentation by RFC 5737. Alone on the list, it keeps everybody out. */
#define NOBODY		"203.0.113.0/24"
#define BACKLOG		5

static int64_t session_counter(struct pair ends, const char *name)
{
	return watch_session(ends.here, ends.there.addr, name).start;
}

static void send_backlog(struct pair ends)
{
	send_many(ends.there, ends.here.addr, KIB, BACKLOG);
	send_many(ends.here, ends.there.addr, KIB, BACKLOG);
}

static void expect_backlog(struct pair ends)
{
	expect_many(ends.there, ends.here.addr, KIB, BACKLOG);
	expect_many(ends.here, ends.there.addr, KIB, BACKLOG);
	exchange(ends.here, ends.there);
}

/* Both ends have messages and dial more than once, and nothing gets through. */
static void expect_shut_out(struct pair ends)
{
	struct watch links = watch(HERE, "links_up");
	int64_t resets;

	WAIT_FOR(session_of(ends.here, ends.there.addr).state != RDSIB_SESSION_STATE_UP);
	send_backlog(ends);
	resets = linux_counter("conn_reset") + 3;
	WAIT_FOR(linux_counter("conn_reset") >= resets);
	expect_nothing(ends.here);
	expect_nothing(ends.there);
	CHECK_EQ(rise(links), 0);
	CHECK_GE(unacked(ends.here), BACKLOG * KIB);
}

TEST_LINUX(sysctl_off_ends_the_link)
{
	struct pair ends = open_connected_pair();
	struct watch unheard = watch(HERE, "fail_no_listener");

	set_sysctl(HERE, "linux_peers", 0);
	expect_shut_out(ends);
	WAIT_FOR(rise(unheard));
	OK(write_sysctl("linux_peers", "1"));
	expect_backlog(ends);
}

TEST_LINUX(allow_list_binds)
{
	struct pair ends = open_connected_pair();
	struct watch refusals = watch(HERE, "reject_denied");

	defer_shell(HERE, "exec rdsctl allow del " NOBODY);
	shell(HERE, "exec rdsctl allow add " NOBODY);
	expect_shut_out(ends);
	CHECK_GE(rise(refusals), 1);
	defer_shell(HERE, "exec rdsctl allow del $RDSIB_PEER");
	shell(HERE, "exec rdsctl allow add $RDSIB_PEER");
	expect_backlog(ends);
}

/* Nothing is done on this node, whose socket stays open. */
static void follow(struct pair *ends, enum module module, enum node first)
{
	struct watch restarts = watch(HERE, "peer_restarts");
	struct watch maps = watch(HERE, "tx_congestion_maps");

	WAIT_FOR(!unacked(ends->here));
	close_end(ends->there);
	set_peer_module(module);
	ends->there = open_at(PEER, ends->there.addr);
	exchange(end_on(*ends, first), end_on(*ends, first == HERE ? PEER : HERE));
	expect_one_restart(ends->here, ends->there.addr, 0);
	/* An unload of rdsib closes its sessions in good order, which leaves none to count it. */
	if (module == RDSIB)
		CHECK_EQ(rise(restarts), 1);
	else
		CHECK_GE(rise(maps), 1);
}

TEST_WITHIN(peer_changes_module, 80)
{
	struct pair ends;

	set_peer_module(LINUX_RDS);
	ends = open_connected_pair();
	with_events(ends.here);
	follow(&ends, RDSIB, HERE);
	follow(&ends, LINUX_RDS, HERE);
	follow(&ends, RDSIB, PEER);
	follow(&ends, LINUX_RDS, PEER);
}

/* The peer knows our session by its type of service, and answers on the same one. */
TEST_EACH_WAY(type_of_service)
{
	struct pair ends = open_unconnected_pair();

	CHECK(!session_of(ends.here, ends.there.addr).exists);
	exchange(end_on(ends, from), end_on(ends, to));
	CHECK_EQ(session_counter(ends, "rx_messages"), 1);
	CHECK_EQ(session_counter(ends, "tx_messages"), 1);
	CHECK_EQ(session_counter(ends, "connect_attempts") > 0, from == HERE);
}

TEST_EACH_WAY(ipv6)
{
	struct pair ends = { open_at(HERE, ipv6_of(HERE)), open_at(PEER, ipv6_of(PEER)) };
	struct end caller = end_on(ends, from), called = end_on(ends, to);

	/* Each case needs a connection of its own. */
	set_tos(caller, from);
	set_tos(called, from);
	exchange(caller, called);
	send_one(caller, called.addr, 64 * KIB + 1, 0);
	expect_one(called, caller.addr, 64 * KIB + 1, 0);
	CHECK_EQ(session_counter(ends, "connect_attempts") > 0, from == HERE);
}

/* Offsets count from the IPv4 header: RoCE's opcode, the CM's attribute, and the port. */
static void lose_requests(enum node node)
{
	defer_shell(node, "exec tc filter del dev $RDSIB_DEV egress");
	shell(node, "exec tc filter add dev $RDSIB_DEV egress protocol ip u32 "
	      "match ip dport 4791 0xffff match u8 0x64 0xff at 28 match u16 0x10 0xffff at 64 "
	      "match u16 18634 0xffff at 86 action trap");
}

static void await_lost_request(enum node node)
{
	shell(node, "timeout %d sh -c 'until tc -s filter show dev $RDSIB_DEV egress | "
	      "grep -q \"Sent [1-9]\"; do sleep 0.1; done'", scaled(10));
}

/* The first request is lost, so that it is still open when the other end's arrives. */
TEST_EACH_WAY(connects_cross)
{
	struct pair ends = open_unconnected_pair();
	struct end first = end_on(ends, from), second = end_on(ends, to);
	int64_t raced = linux_counter("ib_connect_raced");

	lose_requests(from);
	send_many(first, second.addr, KIB, BACKLOG);
	await_lost_request(from);
	send_many(second, first.addr, KIB, BACKLOG);
	/* rdsib gives way. Linux's RDS refuses, and sends its own request again. */
	if (from == PEER) {
		WAIT_FOR(linux_counter("ib_connect_raced") > raced);
		mend_path(PEER);
	}
	expect_backlog(ends);
	CHECK_EQ(session_counter(ends, "links_up"), 1);
}
