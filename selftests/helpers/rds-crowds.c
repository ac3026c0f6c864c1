// SPDX-License-Identifier: GPL-2.0
/*
 * The benchmark's "crowds" part: times with thousands of sockets or messages. Each
 * case prints "# measured NAME VALUE" lines for tools/bench/crowds.sh, and judges none.
 */
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#include "lib/crowd.h"
#include "lib/netlink.h"
#include "lib/system.h"

#define BULK_SIZE	(256 * KIB)
#define STREAM_SIZE	(36 * KIB)
#define STREAM_MESSAGES	8000
#define STREAM_MS	6000
#define TRIPS_MS	2500
#define MAX_TRIPS	1024
#define TICK_US		1000
#define TINY_MESSAGES	200000

static char data[BULK_SIZE];

static void measured(const char *name, int64_t value)
{
	note("measured %s %" PRId64, name, value);
}

static int64_t now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Returns 0 in a child that ends with its parent. */
static pid_t spawn(void)
{
	pid_t child = OK(fork());

	if (!child)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return child;
}

static void stop(pid_t child)
{
	OK(kill(child, SIGKILL));
	OK(waitpid(child, NULL, 0));
}

/* Unlike send_one(), this spends no time on the message's bytes. */
static long send_plain(int fd, union address to, size_t len, int flags)
{
	return sendto(fd, data, len, flags, &to.sa, address_length(to));
}

struct server {
	int fd;
	bool echo;
};

static void do_serve(void *arg)
{
	const struct server *server = arg;
	union address from;
	socklen_t from_len = sizeof(from);
	long len;

	if (spawn())
		return;
	while ((len = recvfrom(server->fd, data, sizeof(data), 0, &from.sa, &from_len)) >= 0)
		if (server->echo)
			send_plain(server->fd, from, len, 0);
	_exit(1);
}

/* A port of the peer that is read all the time. */
static union address serve(bool echo)
{
	struct end port = open_on(PEER);
	struct server server = { port.fd, echo };

	set_rcvbuf(port, 64 * MIB);
	RUN_ON(PEER, do_serve, &server);
	return port.addr;
}

/* Waits for the link, and lets it take what the last case left. */
static void warm_up(void)
{
	exchange(open_on(HERE), open_on(PEER));
}

/* The same bytes, however many sockets send them. A slow run is cut short. */
static void stream_from(unsigned int count, const char *name)
{
	const struct crowd senders = open_crowd(HERE, count);
	const union address sink = serve(false);
	struct watch received;
	int64_t start;

	/* Older builds have no such limit. It must not keep the sockets from all waiting at once. */
	if (!access("/proc/sys/net/rds/send_budget_kb", F_OK))
		set_sysctl(HERE, "send_budget_kb", MIB);
	for (unsigned int i = 0; i < count; i++)
		set_sndbuf(member(senders, i), 4 * MIB);
	warm_up();
	received = watch(PEER, "rx_messages");
	start = now_ms();
	for (unsigned int i = 0; i < STREAM_MESSAGES; i++)
		OK(send_plain(member(senders, i % count).fd, sink, STREAM_SIZE, 0));
	while (now_ms() - start < STREAM_MS && rise(received) < STREAM_MESSAGES)
		sleep_ms(100);
	measured(name, rise(received) * STREAM_SIZE * 1000 / (now_ms() - start));
}

TEST_WITHIN(stream_from_100, 120)
{
	stream_from(100, "stream_100");
}

TEST_WITHIN(stream_from_8000, 120)
{
	stream_from(8000, "stream_8000");
}

/* A SCHED_FIFO task that wants to run each millisecond. */
struct ticker {
	pid_t pid;
	int64_t *longest_us;
};

static void tick(int64_t *longest_us)
{
	OK(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	for (int64_t last = now_us(), now;; last = now) {
		nanosleep(&(struct timespec){ .tv_nsec = TICK_US * 1000 }, NULL);
		now = now_us();
		if (now - last - TICK_US > *longest_us)
			*longest_us = now - last - TICK_US;
	}
}

/* On a node with several CPUs it sees only what holds its own. */
static struct ticker start_ticker(void)
{
	struct ticker ticker = { .longest_us = map_shared(sizeof(int64_t)) };

	ticker.pid = spawn();
	if (!ticker.pid)
		tick(ticker.longest_us);
	sleep_ms(QUIET_MS);
	*ticker.longest_us = 0;
	return ticker;
}

static void stop_ticker(struct ticker ticker, const char *name)
{
	sleep_ms(QUIET_MS);
	measured(name, *ticker.longest_us);
	stop(ticker.pid);
}

/* This much of the other delays is the machine's. */
TEST(delay_when_idle)
{
	struct ticker ticker = start_ticker();

	sleep_ms(1000);
	stop_ticker(ticker, "delay_idle");
}

TEST_WITHIN(delay_by_unstalls, 120)
{
	const struct crowd senders = open_crowd(HERE, 10000), ports = open_crowd(PEER, 10000);
	struct end filler = open_on(HERE);
	struct ticker ticker;

	set_crowd_rcvbuf(ports, 2 * KIB);
	for (unsigned int i = 0; i < ports.count; i++)
		OK(send_plain(filler.fd, member(ports, i).addr, 3 * KIB, 0));
	WAIT_FOR(session_of(filler, ports.first.addr).stalled_count == ports.count);
	for (unsigned int i = 0; i < ports.count; i++)
		FAILS(send_plain(member(senders, i).fd, member(ports, i).addr, 1, MSG_DONTWAIT),
		      ENOBUFS);

	ticker = start_ticker();
	close_crowd(ports);
	for (unsigned int i = 0; i < senders.count; i++)
		CHECK(poll_for(member(senders, i), POLLWRBAND, -1));
	stop_ticker(ticker, "delay_unstall");
}

TEST_WITHIN(delay_by_a_long_queue, 120)
{
	socklen_t len = TINY_MESSAGES * sizeof(struct rds_info_message);
	struct watch dropped = watch(HERE, "drop_evicted");
	const union address host = silent_host(0);
	struct end sender = open_on(HERE);
	void *records = map_shared(len);
	struct ticker ticker;

	set_sndbuf(sender, 64 * MIB);
	for (unsigned int i = 0; i < TINY_MESSAGES; i++)
		OK(send_plain(sender.fd, host, 1, MSG_DONTWAIT));

	ticker = start_ticker();
	OK(getsockopt(sender.fd, SOL_RDS, RDS_INFO_SEND_MESSAGES, records, &len));
	stop_ticker(ticker, "delay_list");
	CHECK_EQ(len / sizeof(struct rds_info_message), TINY_MESSAGES);

	ticker = start_ticker();
	evict_session(sender, host);
	WAIT_FOR(rise(dropped) == TINY_MESSAGES);
	stop_ticker(ticker, "delay_evict");
}

/* Keeps each socket's send buffer full. */
static void send_bulk(struct crowd senders, union address sink)
{
	for (unsigned int i = 0;; i++)
		OK(send_plain(member(senders, i % senders.count).fd, sink, BULK_SIZE, 0));
}

static int compare_times(const void *a, const void *b)
{
	const int64_t *first = a, *second = b;

	return (*first > *second) - (*first < *second);
}

static int64_t median_round_trip(union address echo, size_t len)
{
	const int64_t end = now_ms() + TRIPS_MS;
	const int fd = open_on(HERE).fd;
	int64_t times[MAX_TRIPS];
	size_t count = 0;

	while (count < 3 || (count < MAX_TRIPS && now_ms() < end)) {
		int64_t start = now_us();

		OK(send_plain(fd, echo, len, 0));
		CHECK_EQ(recv(fd, data, sizeof(data), 0), len);
		times[count++] = now_us() - start;
	}
	qsort(times, count, sizeof(*times), compare_times);
	return times[count / 2];
}

TEST_WITHIN(round_trips_beside_bulk, 120)
{
	const struct crowd senders = open_crowd(HERE, 50);
	const union address sink = serve(false), echo = serve(true);
	pid_t bulk;

	warm_up();
	bulk = spawn();
	if (!bulk)
		send_bulk(senders, sink);
	WAIT_FOR(unacked(member(senders, senders.count - 1)) > BULK_SIZE);
	measured("trip_8k", median_round_trip(echo, 8 * KIB));
	measured("trip_40k", median_round_trip(echo, 40 * KIB));
	stop(bulk);
}
