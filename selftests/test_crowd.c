// SPDX-License-Identifier: GPL-2.0
/* What the module does in batches must miss no socket and no message, and count none twice. */
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>

#include "lib/crowd.h"
#include "lib/netlink.h"
#include "lib/system.h"

#define TINY_BUFFER	(2 * KIB)
#define OVERFULL	(3 * KIB)
#define LONG_QUEUE	20000

/* Each sender is refused by its own port, or all by the only one. Returns an epoll of them. */
static int refuse(struct crowd senders, struct crowd ports)
{
	int epoll = OK(epoll_create1(EPOLL_CLOEXEC));

	for (unsigned int i = 0; i < senders.count; i++) {
		struct epoll_event event = { EPOLLWRBAND | EPOLLONESHOT, { .u32 = i } };
		struct end sender = member(senders, i);

		FAILS(try_send(sender, member(ports, i % ports.count).addr, 1, 0, MSG_DONTWAIT),
		      ENOBUFS);
		OK(epoll_ctl(epoll, EPOLL_CTL_ADD, sender.fd, &event));
	}
	CHECK_EQ(epoll_events(epoll, 0), 0);
	return epoll;
}

static void stall(struct end filler, struct crowd ports)
{
	set_crowd_rcvbuf(ports, TINY_BUFFER);
	for (unsigned int i = 0; i < ports.count; i++)
		send_one(filler, member(ports, i).addr, OVERFULL, 0);
	WAIT_FOR(session_of(filler, ports.first.addr).stalled_count == ports.count);
}

/* Those senders, and no others. Each is reported at most once. */
static void expect_woken(int epoll, unsigned int first, unsigned int count)
{
	awaited = "waiting for the refused to be woken";
	for (unsigned int i = 0; i < count; i++) {
		struct epoll_event event;

		CHECK_EQ(epoll_wait(epoll, &event, 1, -1), 1);
		CHECK(event.data.u32 - first < count);
	}
	awaited = NULL;
	CHECK_EQ(epoll_events(epoll, QUIET_MS), 0);
}

/* Half of the stalls end by reading, and half by closing. */
static void wake_each_for_its_port(enum node node)
{
	const struct crowd senders = open_crowd(HERE, THOUSANDS), ports = open_crowd(node, THOUSANDS);
	const unsigned int half = ports.count / 2;
	struct watch refused = watch(HERE, "send_refused_stalled");
	struct end filler = open_on(HERE);
	int epoll;

	stall(filler, ports);
	epoll = refuse(senders, ports);
	expect_at_crowd(members(ports, 0, half), filler.addr, OVERFULL, half);
	expect_woken(epoll, 0, half);
	close_crowd(members(ports, half, half));
	expect_woken(epoll, half, half);
	CHECK_EQ(session_of(filler, ports.first.addr).stalled_count, 0);
	CHECK_EQ(rise(refused), senders.count);
}

TEST_WITHIN(each_port_wakes_its_socket, 30)
{
	wake_each_for_its_port(PEER);
}

TEST_WITHIN(each_port_wakes_its_socket_locally, 30)
{
	wake_each_for_its_port(HERE);
}

TEST_WITHIN(one_port_wakes_all_its_sockets, 30)
{
	const struct crowd senders = open_crowd(HERE, THOUSANDS), port = open_crowd(PEER, 1);
	struct watch unstalls = watch(HERE, "rx_unstall");
	struct end filler = open_on(HERE);
	int epoll;

	stall(filler, port);
	epoll = refuse(senders, port);
	expect_one(port.first, filler.addr, OVERFULL, 0);
	expect_woken(epoll, 0, senders.count);
	CHECK_EQ(rise(unstalls), 1);
}

/* The first socket has a long queue, and neighbours differ, so that a mix-up shows. */
static unsigned int queued_by(unsigned int index)
{
	return index ? 5 + index % 11 : LONG_QUEUE;
}

/* Messages of one byte. Returns how many. */
static unsigned int queue_up(struct crowd senders, union address to)
{
	unsigned int total = 0;

	set_sndbuf(senders.first, 16 * MIB);
	for (unsigned int i = 0; i < senders.count; i++) {
		send_many(member(senders, i), to, 1, queued_by(i));
		total += queued_by(i);
	}
	return total;
}

static struct crowd open_listeners(void)
{
	const struct crowd crowd = open_crowd(HERE, THOUSANDS);

	for (unsigned int i = 0; i < crowd.count; i++)
		set_option(member(crowd, i), SOL_RDS, RDSIB_EVENTS, 1);
	return crowd;
}

/* Every socket has this event, and none after it. */
static void expect_events(struct crowd crowd, uint32_t type)
{
	struct rdsib_event event;
	struct received got;

	awaited = "waiting for an event";
	for (unsigned int i = 0; i < crowd.count; i++) {
		CHECK_EQ(poll_for(member(crowd, i), 0, -1), POLLERR);
		CHECK_EQ(receive(member(crowd, i).fd, &got, MSG_ERRQUEUE), sizeof(event));
		memcpy(&event, got.data, sizeof(event));
		CHECK_EQ(event.type, type);
		CHECK_EQ(event.count, type == RDSIB_EVENT_EVICTED ? queued_by(i) : 0);
	}
	awaited = NULL;
	for (unsigned int i = 0; i < crowd.count; i++)
		CHECK_EQ(poll_for(member(crowd, i), 0, 0), 0);
}

static void expect_empty(struct crowd senders)
{
	for (unsigned int i = 0; i < senders.count; i++)
		CHECK_EQ(unacked(member(senders, i)), 0);
}

TEST_WITHIN(eviction_tells_each_socket_its_loss, 30)
{
	const struct crowd senders = open_listeners();
	struct watch dropped = watch(HERE, "drop_evicted");
	unsigned int total = queue_up(senders, silent_host(0));

	expect_events(senders, RDSIB_EVENT_PEER_DOWN);
	evict_session(senders.first, silent_host(0));
	expect_events(senders, RDSIB_EVENT_EVICTED);
	expect_empty(senders);
	WAIT_FOR(rise(dropped) >= total);
	CHECK_EQ(rise(dropped), total);
}

TEST_WITHIN(each_socket_hears_of_an_outage, 40)
{
	const struct crowd senders = open_listeners();
	struct pair ends = open_fresh_pair();
	unsigned int total;

	set_crowd_tos(senders, FRESH_TOS);
	cut_path(HERE);
	total = queue_up(senders, ends.there.addr);
	expect_events(senders, RDSIB_EVENT_PEER_DOWN);
	mend_path(HERE);
	expect_from_crowd(ends.there, senders, 1, total);
	expect_events(senders, RDSIB_EVENT_PEER_UP);
	expect_nothing(ends.there);
}

TEST_WITHIN(cancel_takes_exactly_its_messages, 30)
{
	const struct crowd others = open_crowd(HERE, THOUSANDS);
	struct watch cancelled = watch(HERE, "drop_cancelled");
	const union address host = silent_host(0);
	const unsigned int ports = 5000;
	struct end sender = open_on(HERE);

	queue_up(others, host);
	set_sndbuf(sender, 16 * MIB);
	send_many(sender, host, 1, LONG_QUEUE);
	for (unsigned int i = 1; i <= ports; i++)
		send_many(sender, with_port(host, address_port(host) + i), 1, 2);

	OK(cancel(sender.fd, host));
	CHECK_EQ(unacked(sender), 2 * ports);
	CHECK_EQ(rise(cancelled), LONG_QUEUE);
	/* cppcheck-suppress nullPointer */
	OK(setsockopt(sender.fd, SOL_RDS, RDS_CANCEL_SENT_TO, NULL, 0));
	CHECK_EQ(unacked(sender), 0);
	CHECK_EQ(rise(cancelled), LONG_QUEUE + 2 * ports);
	for (unsigned int i = 0; i < others.count; i++)
		CHECK_EQ(unacked(member(others, i)), queued_by(i));
}

TEST_WITHIN(orphans_expire_and_leave_the_living, 30)
{
	const struct crowd senders = open_crowd(HERE, THOUSANDS);
	struct watch dropped = watch(HERE, "drop_orphan_timeout");
	struct watch memory = watch(HERE, "orphan_memory");
	const struct linger off = { 0 };
	unsigned int total;
	struct end heir;

	set_sysctl(HERE, "orphan_timeout_s", 1);
	total = queue_up(senders, silent_host(0));
	for (unsigned int i = 0; i < senders.count; i++)
		OK(setsockopt(member(senders, i).fd, SOL_SOCKET, SO_LINGER, &off, sizeof(off)));
	close_crowd(senders);

	/* These wait behind the long queue of the port's last owner. */
	heir = open_at(HERE, senders.first.addr);
	send_many(heir, silent_host(0), 1, 1000);
	WAIT_FOR(rise(dropped) >= total && rise(memory) <= 0);
	CHECK_EQ(rise(dropped), total);
	CHECK_EQ(unacked(heir), 1000);
	CHECK_EQ(session_of(heir, silent_host(0)).queued_bytes, 1000);
}

TEST_WITHIN(expiring_orphans_leave_no_gap, 30)
{
	struct watch dropped = watch(HERE, "drop_orphan_timeout");
	struct pair ends = open_fresh_pair();
	struct end heir;

	set_sysctl(HERE, "orphan_timeout_s", 0);
	set_sndbuf(ends.here, 64 * MIB);
	set_rcvbuf(ends.there, 64 * MIB);
	cut_path(HERE);
	send_many(ends.here, ends.there.addr, 256, 4 * LONG_QUEUE);
	mend_path(HERE);
	CHECK_EQ(poll_for(ends.there, POLLIN, -1), POLLIN);
	close_end(ends.here);

	/* The heir's message comes after all that are left of the others. */
	heir = open_at(HERE, ends.here.addr);
	set_tos(heir, FRESH_TOS);
	send_one(heir, ends.there.addr, 1, 0);
	WAIT_FOR(!unacked(heir));
	CHECK_GE(rise(dropped), LONG_QUEUE);
	expect_many(ends.there, heir.addr, 256, state_of(ends.there).recv_bytes / 256);
	expect_one(ends.there, heir.addr, 1, 0);
}

static int sockets_in_proc(void)
{
	FILE *file = fopen("/proc/net/protocols", "re");
	char line[256];
	int count;

	CHECK(file);
	do
		CHECK(fgets(line, sizeof(line), file));
	while (sscanf(line, "RDSIB %*d %d", &count) != 1);
	fclose(file);
	return count;
}

TEST(proc_counts_open_sockets)
{
	const int before = sockets_in_proc();
	const struct crowd crowd = open_crowd(HERE, 100);
	int unbound = rds_socket(), initial;

	CHECK_EQ(sockets_in_proc(), before + 101);
	initial = enter_namespace();
	CHECK_EQ(sockets_in_proc(), 0);
	switch_namespace(initial);
	close(unbound);
	close_crowd(crowd);
	CHECK_EQ(sockets_in_proc(), before);
}
