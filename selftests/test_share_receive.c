// SPDX-License-Identifier: GPL-2.0
/* Who may hold how much of recv_budget_kb. */
#include "lib/crowd.h"
#include "lib/netlink.h"
#include "lib/system.h"
#include "lib/user.h"

#define BUDGET		(32 * MIB)
#define SHARE		(BUDGET / 4)
#define MESSAGE		(64 * KIB)
/* What a local sender and a peer may add before they know of a stall. */
#define LOCAL_SLACK	MIB
#define PEER_SLACK	(4 * MIB)
#define UNSTALLED	(POLLIN | POLLWRBAND)

/* A port that has taken @count messages from a local sender, and is stalled. */
struct hog {
	struct end sender, port;
	unsigned int count;
};

static void set_budget(enum node node)
{
	set_sysctl(node, "recv_budget_kb", BUDGET / KIB);
}

static void check_held(int64_t held, int64_t share, int64_t slack)
{
	CHECK_LE(held, share + slack);
	CHECK_GE(held, share - LOCAL_SLACK);
}

static struct hog fill_at(uid_t user, union address host, int64_t share)
{
	struct hog hog = { open_at(HERE, host), open_at_as(user, HERE, host), 0 };

	set_rcvbuf(hog.port, 2 * BUDGET);
	hog.count = send_until_stalled(hog.sender, hog.port.addr, MESSAGE);
	check_held(state_of(hog.port).recv_memory, share, LOCAL_SLACK);
	return hog;
}

static struct hog fill(uid_t user, int64_t share)
{
	return fill_at(user, ipv4_of(HERE), share);
}

static void drain(struct hog hog)
{
	expect_many(hog.port, hog.sender.addr, MESSAGE, hog.count);
}

/* Several rounds, since the first message may leave before a stall is known. */
static void check_flows(struct end from, struct end to)
{
	for (unsigned int i = 0; i < 8; i++) {
		OK(try_send(from, to.addr, MESSAGE, i, MSG_DONTWAIT));
		expect_one(to, from.addr, MESSAGE, i);
	}
}

static void check_others_go_on(enum node node)
{
	struct end far = open_on(node == HERE ? PEER : HERE);

	check_flows(far, open_on(node));
	check_flows(far, open_as(OTHER_USER, node));
	check_flows(open_on(node), open_on(node));
	OK(try_send(far, ipv4_of(node), 0, 0, MSG_DONTWAIT));
	expect_one(far, ipv4_of(node), 0, 0);
}

/* Each of the user's ports is offered less than its own buffer holds, and none is read. */
static void flood_unread(struct crowd ports, struct end sender, int64_t slack)
{
	const enum node node = ports.first.node;
	unsigned int total;

	set_budget(node);
	set_crowd_rcvbuf(ports, 2 * MIB);
	total = flood(sender, ports, MESSAGE, MIB / MESSAGE);
	check_others_go_on(node);
	check_held(counter(node, "recv_memory"), SHARE, slack);
	CHECK(state_of(member(ports, 0)).stalled);
	CHECK(state_of(member(ports, ports.count - 1)).stalled);

	expect_at_crowd(ports, sender.addr, MESSAGE, total);
	WAIT_FOR(!state_of(member(ports, ports.count - 1)).stalled);
	send_one(sender, member(ports, ports.count - 1).addr, 10, 0);
	expect_one(member(ports, ports.count - 1), sender.addr, 10, 0);
	CHECK_EQ(counter(node, "recv_memory"), 0);
	CHECK_EQ(counter(node, "fail_bad_stall"), 0);
	CHECK_GE(counter(node, "port_share_stalls"), 1);
}

TEST_WITHIN(unread_sockets_filled_locally, 20)
{
	struct crowd ports = open_crowd_at(SOME_USER, HERE, ip("127.0.0.1"), 900);

	flood_unread(ports, open_at_as(SOME_USER, HERE, ip("127.0.0.1")), LOCAL_SLACK);
}

TEST_WITHIN(unread_sockets_filled_by_a_peer, 20)
{
	struct crowd ports = open_crowd_at(SOME_USER, PEER, ipv4_of(PEER), 900);

	flood_unread(ports, open_on(HERE), PEER_SLACK);
}

/* A local message may be accepted, but none arrives. That holds for a port bound later too. */
TEST(empty_ports_stall_too)
{
	struct end ports[2] = { open_as(SOME_USER, HERE) }, sender = open_on(HERE);
	unsigned int counts[ARRAY_SIZE(ports)];
	struct hog hog;

	set_budget(HERE);
	hog = fill(SOME_USER, SHARE);
	ports[1] = open_as(SOME_USER, HERE);
	for (size_t i = 0; i < ARRAY_SIZE(ports); i++) {
		CHECK(state_of(ports[i]).stalled);
		counts[i] = send_until_stalled(sender, ports[i].addr, KIB);
		CHECK_LE(counts[i], 1);
		CHECK_EQ(state_of(ports[i]).recv_bytes, 0);
	}

	MEANWHILE(drain(hog));
	CHECK_EQ(poll_for(sender, UNSTALLED, -1), UNSTALLED);
	join();
	for (size_t i = 0; i < ARRAY_SIZE(ports); i++) {
		expect_many(ports[i], sender.addr, KIB, counts[i]);
		exchange(sender, ports[i]);
	}
	CHECK_GE(counter(HERE, "port_share_stalls"), 1);
}

/* The port's own buffer is too large to be the reason. Returns how many messages it took. */
static unsigned int stall_for_peer(struct end there, struct end port)
{
	unsigned int count;

	set_rcvbuf(port, 2 * BUDGET);
	count = send_until_stalled(there, port.addr, MESSAGE);
	CHECK_LE(state_of(port).recv_memory, PEER_SLACK);
	return count;
}

TEST(closing_a_full_port_ends_the_stall)
{
	struct end port = open_as(SOME_USER, HERE), there = open_on(PEER);
	unsigned int count;
	struct hog hog;

	set_budget(HERE);
	hog = fill(SOME_USER, SHARE);
	count = stall_for_peer(there, port);
	CHECK_EQ(poll_for(there, UNSTALLED, QUIET_MS), 0);
	close_end(hog.port);
	CHECK_EQ(poll_for(there, UNSTALLED, -1), UNSTALLED);
	expect_many(port, there.addr, MESSAGE, count);
	exchange(there, port);
}

TEST(stall_outlives_the_link)
{
	struct end port = open_as(SOME_USER, HERE), there = open_on(PEER);
	struct watch reconnects;
	unsigned int count;
	struct hog hog;

	set_budget(HERE);
	hog = fill(SOME_USER, SHARE);
	count = stall_for_peer(there, port);
	reconnects = watch_session(there, port.addr, "reconnects");
	reset_session(there, port.addr);
	WAIT_FOR(rise(reconnects));
	check_others_go_on(HERE);
	FAILS(try_send(there, port.addr, 1, 0, MSG_DONTWAIT), ENOBUFS);

	drain(hog);
	expect_many(port, there.addr, MESSAGE, count);
	exchange(there, port);
}

TEST(next_owner_of_a_port_is_not_stalled)
{
	struct end port = open_as(SOME_USER, HERE), senders[] = { open_on(HERE), open_on(PEER) };
	struct hog hog;

	set_budget(HERE);
	hog = fill(SOME_USER, SHARE);
	send_until_stalled(senders[HERE], port.addr, KIB);
	OK(cancel(senders[HERE].fd, port.addr));

	/* One message at a time, so that none is left to reach the next owner. */
	send_one(senders[PEER], port.addr, KIB, 0);
	WAIT_FOR(session_of(senders[PEER], port.addr).stalled_count && !unacked(senders[PEER]));
	FAILS(try_send(senders[PEER], port.addr, 1, 0, MSG_DONTWAIT), ENOBUFS);

	close_end(port);
	port = open_at_as(OTHER_USER, HERE, port.addr);
	CHECK(!state_of(port).stalled);
	for (size_t i = 0; i < ARRAY_SIZE(senders); i++) {
		exchange(senders[i], port);
		check_flows(senders[i], port);
	}
	CHECK(state_of(hog.port).stalled);
}

/* No grant is needed for this much. The sessions could bring the whole budget, one each. */
#define UNGRANTED	(256 * KIB)
#define SESSIONS	(BUDGET / UNGRANTED)

/* Close them before the port, or all that they hold leaves at once and swamps the guests. */
static struct crowd open_senders(void)
{
	const struct crowd senders = open_crowd(PEER, SESSIONS);

	close_all_sessions(HERE);
	for (unsigned int i = 0; i < senders.count; i++)
		set_tos(member(senders, i), 1 + i);
	return senders;
}

/* Each message arrives or is held back before the next is sent. */
static void send_on_each_session(struct crowd senders, struct end port)
{
	for (unsigned int i = 0; i < senders.count; i++) {
		struct end sender = member(senders, i);

		if (try_send(sender, port.addr, UNGRANTED, 0, MSG_DONTWAIT) < 0)
			FAILS(-1, ENOBUFS);
		WAIT_FOR(session_of(sender, port.addr).stalled_count);
		WAIT_FOR(!session_of(sender, port.addr).unacked_bytes);
	}
}

TEST_WITHIN(new_sessions_add_nothing_to_a_spent_share, 60)
{
	const struct crowd senders = open_senders();
	struct hog hog;

	set_budget(HERE);
	hog = fill(SOME_USER, SHARE);
	send_on_each_session(senders, hog.port);
	check_held(counter(HERE, "recv_memory"), SHARE, LOCAL_SLACK);
	check_others_go_on(HERE);
	close_crowd(senders);
}

TEST_WITHIN(idle_sessions_add_little_to_a_spent_share, 60)
{
	const struct crowd senders = open_senders();
	struct end port = open_on(HERE);
	struct hog hog;

	for (unsigned int i = 0; i < senders.count; i++) {
		send_one(member(senders, i), port.addr, 10, 0);
		expect_one(port, member(senders, i).addr, 10, 0);
	}
	set_budget(HERE);
	hog = fill(SOME_USER, SHARE);
	send_on_each_session(senders, hog.port);
	check_held(counter(HERE, "recv_memory"), BUDGET / 3, PEER_SLACK);
	check_others_go_on(HERE);
	close_crowd(senders);

	/* Each new port could take as much again. */
	become(SOME_USER);
	FAILS(bind_to(rds_socket(), ipv4_of(HERE)), ENOMEM);
}

TEST(each_user_gets_a_part_of_what_is_left)
{
	set_budget(HERE);
	fill(SOME_USER, SHARE);
	fill(OTHER_USER, BUDGET * 3 / 16);
}

TEST(root_has_no_share)
{
	set_budget(HERE);
	set_sysctl(HERE, "recv_high_water", 100);
	fill(0, BUDGET);
}

TEST(namespace_holds_half)
{
	struct hog hog;
	int initial;

	set_budget(HERE);
	initial = enter_namespace();
	hog = fill_at(0, ip("127.0.0.1"), BUDGET / 2);
	CHECK(state_of(open_at_as(SOME_USER, HERE, ip("127.0.0.1"))).stalled);
	switch_namespace(initial);
	check_others_go_on(HERE);
	drain(hog);
	exchange(hog.sender, hog.port);
}
