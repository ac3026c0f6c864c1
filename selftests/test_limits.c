// SPDX-License-Identifier: GPL-2.0
/* What one user, one cgroup or one peer can take of a node. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/netlink.h"
#include "lib/system.h"

#define CGROUPS		"/sys/fs/cgroup"
#define CGROUP		CGROUPS "/rdstest"
#define SOME_USER	60001
#define OTHER_USER	60002

/* A file of "name value" lines. */
struct field {
	char path[64], name[16];
	int64_t value;
};

static void do_read_field(void *arg)
{
	struct field *field = arg;
	FILE *file = fopen(field->path, "r");
	size_t len = strlen(field->name);
	char line[128];

	CHECK(file);
	do
		CHECK(fgets(line, sizeof(line), file));
	while (strncmp(line, field->name, len));
	field->value = atoll(line + len);
	fclose(file);
}

static int64_t read_field(enum node node, struct field field)
{
	RUN_ON(node, do_read_field, &field);
	return field.value;
}

/* Without capabilities, but with a way back. A socket belongs to whoever opened it. */
static void become(uid_t user)
{
	OK(setresuid(0, 0, 0));
	OK(setresuid(user, user, 0));
}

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

TEST_WITHIN(full_node_refuses_a_peer, 20)
{
	struct watch refused = watch(PEER, "reject_busy"), told = watch(HERE, "fail_peer_busy");
	struct pair first, second;

	close_all_sessions(PEER);
	first = open_lane(0);
	second = open_fresh_lane();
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

static void enter_cgroup(void)
{
	shell(HERE, "echo +memory >" CGROUPS "/cgroup.subtree_control && mkdir " CGROUP);
	defer_shell(HERE, "exec rmdir " CGROUP);
	shell(HERE, "echo %d >" CGROUP "/cgroup.procs", getpid());
}

static int64_t charged(void)
{
	return read_field(HERE, (struct field){ CGROUP "/memory.stat", "sock ", 0 });
}

/* The kernel folds a cgroup's figures every two seconds, hence the waits. */
TEST_WITHIN(unread_messages_are_charged, 20)
{
	struct end here, there = open_on(PEER);

	enter_cgroup();
	here = open_on(HERE);
	set_rcvbuf(here, 4 * MIB);
	CHECK_EQ(charged(), 0);
	send_many(there, here.addr, 64 * KIB, 16);
	WAIT_FOR(charged() >= MIB);
	expect_many(here, there.addr, 64 * KIB, 16);
	WAIT_FOR(charged() < MIB / 2);
	close_end(here);
	WAIT_FOR(!charged());
}

TEST_WITHIN(unsent_messages_are_charged, 20)
{
	struct end here;

	enter_cgroup();
	here = open_on(HERE);
	set_sndbuf(here, 4 * MIB);
	send_many(here, silent_host(0), 64 * KIB, 16);
	WAIT_FOR(charged() >= MIB);
	OK(cancel(here.fd, silent_host(0)));
	WAIT_FOR(charged() < MIB / 2);
	close_end(here);
	WAIT_FOR(!charged());
}

static int64_t slab_kb(enum node node)
{
	return read_field(node, (struct field){ "/proc/meminfo", "SUnreclaim:", 0 });
}

/* The "measured" lines are for tools/dev/bench-faults. */
TEST_WITHIN(tiny_messages_are_refused, 30)
{
	const int64_t before_kb[] = { slab_kb(HERE), slab_kb(PEER) };
	struct pair lane = open_fresh_lane();
	unsigned int accepted;

	set_rcvbuf(lane.there, 16 * KIB);
	accepted = send_until_stalled(lane.here, lane.there.addr, 1);
	CHECK_LE(accepted, 16 * KIB);
	for (unsigned int i = accepted; i < 40000; i++)
		FAILS(try_send(lane.here, lane.there.addr, i % 2, 0, MSG_DONTWAIT), ENOBUFS);
	for (enum node node = HERE; node <= PEER; node++)
		note("measured tiny_messages %" PRId64, slab_kb(node) - before_kb[node]);
	expect_many(lane.there, lane.here.addr, 1, accepted);
	expect_nothing(lane.there);
}
