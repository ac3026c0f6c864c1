// SPDX-License-Identifier: GPL-2.0
/* Who may hold how much of send_budget_kb. */
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/wait.h>

#include "lib/crowd.h"
#include "lib/netlink.h"
#include "lib/system.h"
#include "lib/user.h"

#define BUDGET	(16 * MIB)
#define MESSAGE	(64 * KIB)

static void do_evict(void *host)
{
	evict_session(open_on(HERE), *(union address *)host);
}

/* Nothing else on the node holds any of the budget, and no orphan outlives the case. */
static void prepare(void)
{
	union address host = silent_host(0);

	close_all_sessions(HERE);
	DEFER(HERE, do_evict, &host);
	set_sysctl(HERE, "send_budget_kb", BUDGET / KIB);
}

/* Only a share can refuse this socket. */
static struct end roomy(struct end end)
{
	set_sndbuf(end, 2 * BUDGET);
	return end;
}

/* Returns the bytes that were accepted. */
static int64_t fill(struct end hog)
{
	return (int64_t)send_until_full(hog, silent_host(0), MESSAGE) * MESSAGE;
}

/* A message takes a little more than its payload, and the last one may overshoot. */
static void check_held(int64_t held, int64_t share)
{
	CHECK_LE(held, share + share / 8);
	CHECK_GE(held, share - share / 8);
}

static struct end open_hog(uid_t user, int64_t share)
{
	struct end hog = roomy(open_as(user, HERE));

	check_held(fill(hog), share);
	return hog;
}

static void expect_refusal(struct end from, union address to)
{
	FAILS(try_send(from, to, MESSAGE, 0, MSG_DONTWAIT), EAGAIN);
	CHECK_EQ(poll_for(from, POLLOUT, 0), 0);
}

TEST_WITHIN(default_share_is_under_an_eighth_of_memory, 30)
{
	const struct crowd crowd = open_crowd_at(SOME_USER, HERE, ipv4_of(HERE), 120);
	const int64_t most = memory_of(HERE) / 8;
	int64_t held = 0;

	silent_host(0);
	close_all_sessions(HERE);
	for (unsigned int i = 0; i < crowd.count * 16; i++) {
		held += send_until_full(member(crowd, i / 16), silent_host(i % 16), MESSAGE) * MESSAGE;
		CHECK_LE(held, most);
	}
	exchange(open_on(HERE), open_on(PEER));
	exchange(open_as(OTHER_USER, HERE), open_on(PEER));

	CHECK_GE(counter(HERE, "send_memory"), held);
	CHECK_LE(counter(HERE, "send_memory"), most);
	close_crowd(crowd);
	WAIT_FOR(!counter(HERE, "send_memory"));
}

/* What a cancel leaves of each pair is short, and lies across two of the session's buffers. */
TEST_WITHIN(short_messages_pin_little, 30)
{
	const union address kept = silent_host(0), cancelled = with_port(kept, 1);
	struct end hog = roomy(open_as(SOME_USER, HERE));
	struct watch pinned;

	prepare();
	pinned = watch(HERE, "buffer_memory");
	send_one(hog, cancelled, 2 * KIB + 60 * KIB, 0);
	while (try_send(hog, kept, 4 * KIB, 0, MSG_DONTWAIT) >= 0 &&
	       try_send(hog, cancelled, 60 * KIB, 0, MSG_DONTWAIT) >= 0)
		OK(cancel(hog.fd, cancelled));
	FAILS(-1, EAGAIN);
	CHECK_LE(rise(pinned), BUDGET / 8);
}

TEST(only_the_spender_is_refused)
{
	struct end second = open_as(SOME_USER, HERE), there = open_on(PEER), hog;
	struct watch refused;

	prepare();
	hog = open_hog(SOME_USER, BUDGET / 4);
	expect_refusal(hog, there.addr);
	expect_refusal(second, there.addr);
	exchange(open_as(OTHER_USER, HERE), there);
	exchange(open_on(HERE), there);
	send_one(there, second.addr, 10, 0);
	expect_one(second, there.addr, 10, 0);

	check_held(counter(HERE, "send_memory"), BUDGET / 4);
	refused = watch(HERE, "send_refused_share");
	expect_refusal(second, there.addr);
	CHECK_EQ(rise(refused), 1);
}

TEST(blocked_send_resumes_when_another_socket_frees)
{
	struct end second = open_as(SOME_USER, HERE), there = open_on(PEER), hog;

	prepare();
	hog = open_hog(SOME_USER, BUDGET / 4);
	MEANWHILE(OK(cancel(hog.fd, silent_host(0))));
	send_one(second, there.addr, MESSAGE, 0);
	join();
	expect_one(there, second.addr, MESSAGE, 0);
}

TEST(blocked_send_times_out)
{
	struct end hog;

	prepare();
	hog = open_hog(SOME_USER, BUDGET / 4);
	set_timeout(hog.fd, SO_SNDTIMEO, 100);
	FAILS(try_send(hog, silent_host(0), MESSAGE, 0, 0), ETIMEDOUT);
}

/* A share is a part of what is left, so it grows when somebody else lets go. */
TEST(poll_wakes_when_another_user_frees)
{
	struct end root, hog;
	int epoll;

	prepare();
	root = open_hog(0, BUDGET / 2);
	hog = open_hog(SOME_USER, BUDGET / 8);
	epoll = epoll_of(hog.fd, EPOLLOUT | EPOLLET);
	CHECK_EQ(epoll_events(epoll, 0), 0);
	MEANWHILE(OK(cancel(root.fd, silent_host(0))));
	CHECK_EQ(epoll_events(epoll, -1), EPOLLOUT);
	join();
	check_held(fill(hog) + BUDGET / 8, BUDGET / 4);
}

TEST(each_user_gets_a_part_of_what_is_left)
{
	prepare();
	open_hog(SOME_USER, BUDGET / 4);
	open_hog(OTHER_USER, BUDGET * 3 / 16);
	open_hog(0, BUDGET * 9 / 32);
	CHECK_LE(counter(HERE, "send_memory"), BUDGET * 13 / 16);
}

/* The other cases show the converse, since they use their users' sockets as root. */
TEST(privilege_is_judged_when_the_socket_is_made)
{
	struct end hog = roomy(open_on(HERE));

	prepare();
	become(SOME_USER);
	check_held(fill(hog), BUDGET / 2);
}

TEST(orphans_count)
{
	struct end heir = open_as(SOME_USER, HERE), there = open_on(PEER);

	prepare();
	close_end(open_hog(SOME_USER, BUDGET / 4));
	check_held(counter(HERE, "orphan_memory"), BUDGET / 4);
	expect_refusal(heir, there.addr);
	MEANWHILE(evict_session(heir, silent_host(0)));
	CHECK_EQ(poll_for(heir, POLLOUT, -1), POLLOUT);
	join();
	exchange(heir, there);
}

/* Stops until the parent has given the new namespace its users. */
static void send_from_user_namespace(void)
{
	become(SOME_USER);
	OK(unshare(CLONE_NEWUSER));
	OK(kill(getpid(), SIGSTOP));
	for (uid_t user = 0; user < 3; user++)
		expect_refusal(open_as(user, HERE), silent_host(0));
	_exit(0);
}

TEST(users_of_a_user_namespace_count_as_its_owner)
{
	pid_t child;
	int status;

	prepare();
	open_hog(SOME_USER, BUDGET / 4);
	child = OK(fork());
	if (!child)
		send_from_user_namespace();
	OK(waitpid(child, &status, WUNTRACED));
	CHECK(WIFSTOPPED(status));
	shell(HERE, "echo 0 70000 3 >/proc/%d/uid_map; kill -CONT %d", child, child);
	OK(waitpid(child, &status, 0));
	CHECK_EQ(status, 0);
}

/*
 * Only local traffic is to be had in another namespace. The first message of a
 * session to a stalled port is accepted, and waits on the sender's account.
 */
static int64_t fill_locally(uid_t user, union address stalled)
{
	static uint32_t next_host = INADDR_LOOPBACK + 1;
	int64_t held = 0;

	for (; held < BUDGET; held += 4 * MESSAGE) {
		union address host = with_port(stalled, 0);

		host.in.sin_addr.s_addr = htonl(next_host++);
		if (try_send(open_at_as(user, HERE, host), stalled, 4 * MESSAGE, 0, MSG_DONTWAIT) < 0)
			break;
	}
	CHECK(held < BUDGET);
	FAILS(-1, EAGAIN);
	return held;
}

/* Five users could otherwise hold three quarters. */
TEST(namespace_holds_half)
{
	struct end outside = open_as(OTHER_USER, HERE), there = open_on(PEER), port;
	int64_t held = 0;

	prepare();
	enter_namespace();
	port = open_at(HERE, ip("127.0.0.1"));
	set_rcvbuf(port, SMALL_BUFFER);
	send_one(port, port.addr, 2 * SMALL_BUFFER, 0);
	for (uid_t user = 1; user <= 5; user++)
		held += fill_locally(OTHER_USER + user, port.addr);
	check_held(held, BUDGET / 2);
	exchange(outside, there);
}
