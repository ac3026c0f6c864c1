// SPDX-License-Identifier: GPL-2.0
/* What one user or one peer can take of a node. */
#include <inttypes.h>

#include "lib/netlink.h"
#include "lib/system.h"
#include "lib/user.h"

TEST(sessions_of_one_user)
{
	struct watch refused = watch(HERE, "sessions_refused");
	struct end greedy;

	close_all_sessions(HERE);
	set_sysctl(HERE, "max_user_sessions", 3);
	silent_host(0);

	become(SOME_USER);
	greedy = open_on(HERE);
	for (unsigned int host = 0; host < 3; host++)
		send_one(greedy, silent_host(host), 1, 0);
	FAILS(try_send(greedy, silent_host(3), 1, 0, 0), ENOSPC);
	FAILS(try_send(open_on(HERE), silent_host(3), 1, 0, 0), ENOSPC);
	CHECK_EQ(rise(refused), 2);
	send_one(greedy, silent_host(0), 1, 0);

	/* Others are not held back, and the sessions that they open serve everyone. */
	become(OTHER_USER);
	send_one(open_on(HERE), silent_host(3), 1, 0);
	become(0);
	for (unsigned int host = 4; host < 8; host++)
		send_one(open_on(HERE), silent_host(host), 1, 0);
	become(SOME_USER);
	send_one(greedy, silent_host(3), 1, 0);

	/* A session that owes nothing makes room. */
	OK(cancel(greedy.fd, silent_host(1)));
	WAIT_FOR(try_send(greedy, silent_host(8), 1, 0, 0) == 1);
	FAILS(try_send(greedy, silent_host(9), 1, 0, 0), ENOSPC);
}

/* The one session that the user may open is to the peer. Returns the user's socket. */
static struct end open_only_session(void)
{
	struct end user;

	silent_host(0);
	close_all_sessions(HERE);
	close_all_sessions(PEER);
	set_timers(100, scaled(1000));
	set_sysctl(HERE, "max_user_sessions", 1);
	user = open_as(SOME_USER, HERE);
	send_one(user, ipv4_of(PEER), 0, 0);
	expect_one(user, ipv4_of(PEER), 0, 0);
	WAIT_FOR(!unacked(user));
	return user;
}

static void wait_for_link_loss(struct end here)
{
	WAIT_FOR(session_of(here, ipv4_of(PEER)).state == RDSIB_SESSION_STATE_WAITING ||
		 session_of(here, ipv4_of(PEER)).state == RDSIB_SESSION_STATE_CONNECTING);
}

TEST_WITHIN(user_limit_spares_a_session_that_had_a_link, 20)
{
	struct end user = open_only_session();
	struct watch evicted = watch(HERE, "sessions_evicted");

	cut_path(PEER);
	wait_for_link_loss(user);
	/* The peer could have messages in doubt, so the session stays, at nobody's expense. */
	send_one(user, silent_host(0), 1, 0);
	FAILS(try_send(user, silent_host(1), 1, 0, 0), ENOSPC);
	CHECK_EQ(rise(evicted), 0);
	mend_path(PEER);
	exchange(user, open_on(PEER));
}

TEST_WITHIN(session_that_root_receives_from_is_not_the_users, 20)
{
	struct end user = open_only_session(), here = open_on(HERE), there = open_on(PEER);
	struct watch evicted = watch(HERE, "sessions_evicted");
	struct watch lost = watch(PEER, "drop_peer_restarted");

	send_one(there, here.addr, 10, 0);
	expect_one(here, there.addr, 10, 0);
	WAIT_FOR(!unacked(there));

	/* The second message is in doubt, so an eviction here would be the end of it. */
	cut_path(PEER);
	send_one(there, here.addr, 10, 1);
	wait_for_link_loss(user);
	send_one(user, silent_host(0), 1, 0);
	mend_path(PEER);
	WAIT_FOR(!unacked(there));
	CHECK_EQ(rise(lost), 0);
	expect_one(here, there.addr, 10, 1);
	CHECK_EQ(rise(evicted), 0);
}

TEST(session_that_root_sends_on_is_not_the_users)
{
	struct end user = open_as(SOME_USER, HERE);

	silent_host(0);
	close_all_sessions(HERE);
	set_sysctl(HERE, "max_user_sessions", 1);
	send_one(user, silent_host(0), 1, 0);
	send_one(open_as(OTHER_USER, HERE), silent_host(0), 1, 0);
	FAILS(try_send(user, silent_host(1), 1, 0, 0), ENOSPC);

	send_one(open_on(HERE), silent_host(0), 1, 0);
	send_one(user, silent_host(1), 1, 0);
	FAILS(try_send(user, silent_host(2), 1, 0, 0), ENOSPC);
}

/* A session joins the line after its third failure. */
static struct watch join_reconnect_line(struct end user, unsigned int first, unsigned int count)
{
	struct watch attempts;

	for (unsigned int host = first; host < first + count; host++)
		send_one(user, silent_host(host), 1, 0);
	attempts = watch_session(user, silent_host(first + count - 1), "connect_attempts");
	WAIT_FOR(attempts.start + rise(attempts) >= 3 &&
		 session_of(user, attempts.to).state == RDSIB_SESSION_STATE_WAITING);
	return watch_session(user, attempts.to, "connect_attempts");
}

/* At one attempt a second, the user's line is longer than the case may take. */
TEST_WITHIN(root_does_not_wait_in_a_users_line, 15)
{
	const unsigned int ahead = 120;
	struct end user = open_as(SOME_USER, HERE);
	struct watch attempts;

	silent_host(0);
	close_all_sessions(HERE);
	set_sysctl(HERE, "reconnect_rate", 1);
	join_reconnect_line(user, 0, ahead);
	attempts = join_reconnect_line(user, ahead, 1);
	sleep_ms(QUIET_MS);
	CHECK_EQ(rise(attempts), 0);

	send_one(open_on(HERE), attempts.to, 1, 0);
	WAIT_FOR(rise(attempts) >= 2);
}

TEST_WITHIN(replies_to_stalled_ports_leave_room, 30)
{
	struct end root = open_on(HERE);
	const union address peer = ipv4_of(PEER);

	for (int i = 0; i < 5; i++) {
		struct end hog = open_as(SOME_USER, HERE);

		set_rcvbuf(hog, SMALL_BUFFER);
		send_until_stalled(open_on(PEER), hog.addr, KIB);
		send_many(hog, peer, 0, 1024);
		WAIT_FOR(!unacked(hog));
	}
	send_one(root, peer, 0, 0);
	expect_one(root, peer, 0, 0);
}

TEST_WITHIN(full_node_refuses_a_peer, 20)
{
	struct watch refused = watch(PEER, "reject_busy"), told = watch(HERE, "fail_peer_busy");
	struct pair first, second;

	close_all_sessions(PEER);
	first = open_pair(0);
	second = open_fresh_pair();
	exchange(first.here, first.there);
	set_sysctl(PEER, "max_sessions", 1);

	send_one(second.here, second.there.addr, 10, 0);
	WAIT_FOR(rise(refused) && rise(told));
	CHECK_EQ(counter(PEER, "sessions"), 1);
	exchange(first.here, first.there);
	expect_nothing(second.there);

	close_session(first.here, first.there.addr);
	expect_one(second.there, second.here.addr, 10, 0);
}

/* Each source address has its own session, and any user has millions of them in 127/8. */
TEST(another_local_address_adds_nothing_to_a_full_port)
{
	struct end port = open_at(HERE, ip("127.0.0.1")), first = open_at(HERE, ip("127.0.0.1"));
	struct end second = open_at(HERE, ip("127.0.0.2"));
	unsigned int counts[2];

	set_rcvbuf(port, SMALL_BUFFER);
	counts[0] = send_until_stalled(first, port.addr, KIB);
	counts[1] = send_until_stalled(second, port.addr, KIB);
	CHECK_EQ(state_of(port).recv_bytes, counts[0] * KIB);
	CHECK_LE(counts[1], 1);
	expect_many(port, first.addr, KIB, counts[0]);
	expect_many(port, second.addr, KIB, counts[1]);
}

/* Refusals take constant space, yet none is forgotten. */
TEST(refusals_by_many_ports_each_wake)
{
	struct end monitor = open_on(HERE), ports[8];

	set_option(monitor, SOL_RDS, RDS_CONG_MONITOR, 1);
	for (size_t i = 0; i < ARRAY_SIZE(ports); i++) {
		ports[i] = open_at(PEER, with_port(ipv4_of(PEER), 4000 + i));
		set_rcvbuf(ports[i], SMALL_BUFFER);
		send_one(monitor, ports[i].addr, 2 * SMALL_BUFFER, 0);
		WAIT_FOR(session_of(monitor, ports[i].addr).stalled_count == i + 1);
		FAILS(try_send(monitor, ports[i].addr, 1, 0, MSG_DONTWAIT), ENOBUFS);
	}
	for (size_t i = 0; i < ARRAY_SIZE(ports); i++) {
		struct end port = ports[i * 3 % ARRAY_SIZE(ports)];
		struct received got;
		uint64_t mask;

		expect_one(port, monitor.addr, 2 * SMALL_BUFFER, 0);
		CHECK_EQ(receive(monitor.fd, &got, 0), 0);
		get_cmsg(&got, SOL_RDS, RDS_CMSG_CONG_UPDATE, &mask, sizeof(mask));
		CHECK(mask == 1ULL << address_port(port.addr) % 64);
	}
}

static int64_t slab_kb(enum node node)
{
	return read_field(node, "/proc/meminfo", "SUnreclaim:");
}

/* The "measured" lines are for tools/dev/bench-faults. */
TEST_WITHIN(tiny_messages_are_refused, 30)
{
	const int64_t before_kb[] = { slab_kb(HERE), slab_kb(PEER) };
	struct pair ends = open_fresh_pair();
	unsigned int accepted;

	set_rcvbuf(ends.there, 16 * KIB);
	accepted = send_until_stalled(ends.here, ends.there.addr, 1);
	CHECK_LE(accepted, 16 * KIB);
	for (unsigned int i = accepted; i < 40000; i++)
		FAILS(try_send(ends.here, ends.there.addr, i % 2, 0, MSG_DONTWAIT), ENOBUFS);
	for (enum node node = HERE; node <= PEER; node++)
		note("measured tiny_messages %" PRId64, slab_kb(node) - before_kb[node]);
	expect_many(ends.there, ends.here.addr, 1, accepted);
	expect_nothing(ends.there);
}
