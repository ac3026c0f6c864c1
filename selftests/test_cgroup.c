// SPDX-License-Identifier: GPL-2.0
/* What a memory cgroup is charged, and what happens as it nears its limit. */
#include <fcntl.h>
#include <glob.h>

#include "lib/crowd.h"
#include "lib/netlink.h"
#include "lib/system.h"

#define CGROUPS	"/sys/fs/cgroup"
#define CGROUP	CGROUPS "/rdstest"
#define LIMIT	(32 * MIB)
#define MESSAGE	(64 * KIB)

static void enter_cgroup(void)
{
	shell(HERE, "echo +memory >" CGROUPS "/cgroup.subtree_control && mkdir " CGROUP);
	defer_shell(HERE, "exec rmdir " CGROUP);
	shell(HERE, "echo %d >" CGROUP "/cgroup.procs", getpid());
}

static void enter_limited_cgroup(void)
{
	enter_cgroup();
	shell(HERE, "echo %d >" CGROUP "/memory.max", LIMIT);
}

static int64_t charged(void)
{
	return read_field(HERE, CGROUP "/memory.stat", "sock ");
}

static int64_t usage(void)
{
	return read_field(HERE, CGROUP "/memory.current", "");
}

static int64_t events(const char *name)
{
	return read_field(HERE, CGROUP "/memory.events", name);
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

/* Whether a kernel grants the option or refuses it, nothing may stay behind. */
TEST_WITHIN(reserved_memory_is_returned, 20)
{
	const int bytes = 16 * MIB;
	struct end here;

	enter_cgroup();
	here = open_on(HERE);
	if (setsockopt(here.fd, SOL_SOCKET, SO_RESERVE_MEM, &bytes, sizeof(bytes)))
		note("SO_RESERVE_MEM is refused: %m");
	exchange(here, open_on(PEER));
	close_end(here);
	WAIT_FOR(usage() < bytes / 2);
	WAIT_FOR(!charged());
}

/* Four times the limit is offered before anything is read. Returns what the ports held. */
static int64_t flood_and_read(struct crowd ports, struct end sender)
{
	unsigned int total = flood(sender, ports, MESSAGE, MIB / MESSAGE);
	int64_t held = counter(HERE, "recv_memory");

	CHECK_LE(held, LIMIT * 3 / 4);
	expect_at_crowd(ports, sender.addr, MESSAGE, total);
	exchange(sender, member(ports, ports.count - 1));
	CHECK_EQ(events("oom "), 0);
	return held;
}

/* Their own buffers are too large to stall them. */
static struct crowd open_ports(void)
{
	struct crowd ports = open_crowd(HERE, 4 * LIMIT / MIB);

	set_crowd_rcvbuf(ports, 2 * MIB);
	return ports;
}

TEST_WITHIN(receiver_stalls_and_is_not_killed, 30)
{
	struct watch stalls = watch(HERE, "port_share_stalls");
	struct crowd ports;

	enter_limited_cgroup();
	ports = open_ports();
	CHECK_GE(flood_and_read(ports, open_on(PEER)), LIMIT / 4);
	CHECK_GE(rise(stalls), 1);
}

TEST_WITHIN(local_sender_cannot_kill_the_receiver, 30)
{
	/* This one stays with the cgroup that it was opened in. Its port is out of the way. */
	struct end sender = open_at(HERE, with_port(ipv4_of(HERE), 4000));

	enter_limited_cgroup();
	CHECK_GE(flood_and_read(open_ports(), sender), LIMIT / 4);
}

TEST_WITHIN(sender_waits_and_is_not_killed, 20)
{
	struct end there = open_on(PEER), hog, second;
	union address silent = silent_host(0);
	int64_t held = 0;

	enter_limited_cgroup();
	hog = open_on(HERE);
	second = open_on(HERE);
	set_sndbuf(hog, 4 * LIMIT);
	while (try_send(hog, silent, MESSAGE, 0, MSG_DONTWAIT) >= 0)
		CHECK_LE(held += MESSAGE, LIMIT * 3 / 4);
	FAILS(-1, EAGAIN);
	CHECK_GE(held, LIMIT / 4);
	CHECK_EQ(poll_for(hog, POLLOUT, 0), 0);

	/* The helper's own pages leave less room still. */
	MEANWHILE(OK(cancel(hog.fd, silent)));
	send_many(second, there.addr, MESSAGE, 8);
	join();
	expect_many(there, second.addr, MESSAGE, 8);
	CHECK_EQ(poll_for(hog, POLLOUT, -1), POLLOUT);
	CHECK_EQ(events("oom "), 0);
}

/* Pages that are cached already belong to another cgroup, so they are dropped first. */
static void cache_file(const char *path)
{
	static char data[256 * KIB];
	int fd = open(path, O_RDONLY);

	if (fd < 0)
		return;
	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	while (read(fd, data, sizeof(data)) > 0 && !events("max "))
		;
	close(fd);
}

static void fill_with_page_cache(void)
{
	glob_t files;

	CHECK_EQ(glob("/usr/bin/*", 0, NULL, &files), 0);
	for (size_t i = 0; i < files.gl_pathc && !events("max "); i++)
		cache_file(files.gl_pathv[i]);
	globfree(&files);
	CHECK_GE(usage(), LIMIT - LIMIT / 16);
}

/* The room under the limit is next to none, though nearly all could be reclaimed. */
TEST_WITHIN(page_cache_stops_no_traffic, 40)
{
	struct end there = open_on(PEER), here;
	struct crowd ports;

	enter_limited_cgroup();
	ports = open_ports();
	here = open_on(HERE);
	fill_with_page_cache();
	for (int round = 0; round < 8; round++) {
		send_many(there, here.addr, MESSAGE, 8);
		send_many(here, there.addr, MESSAGE, 8);
		expect_many(here, there.addr, MESSAGE, 8);
		expect_many(there, here.addr, MESSAGE, 8);
	}
	CHECK_GE(flood_and_read(ports, there), LIMIT / 32);
}
