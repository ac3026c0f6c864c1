// SPDX-License-Identifier: GPL-2.0
/* Calls that race with each other, with acks and with stalls. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>

#include "lib/netlink.h"
#include "lib/system.h"

#define LARGEST		(100 * KIB)
#define LAST		UINT32_MAX

/* A message starts with its number, from which its length and contents follow. */
static size_t make_numbered(char *data, uint32_t number)
{
	size_t len = number % 16 == 7 ? LARGEST : 64 + number % 1000;

	random_fill(data, len, number);
	memcpy(data, &number, sizeof(number));
	return len;
}

static long send_numbered(int fd, union address to, uint32_t number)
{
	static char data[LARGEST];

	return sendto(fd, data, make_numbered(data, number), 0, &to.sa, address_length(to));
}

struct reading {
	int fd;
	uint32_t count, next;
};

/* Up to LAST, every message is whole, and later than the one before. */
static void read_numbered(void *arg)
{
	static char got[LARGEST + 1], want[LARGEST];
	struct reading *reading = arg;

	for (;;) {
		size_t len = OK(recv(reading->fd, got, sizeof(got), 0));
		uint32_t number;

		memcpy(&number, got, sizeof(number));
		CHECK_EQ(len, make_numbered(want, number));
		CHECK(!memcmp(got, want, len));
		if (number == LAST)
			return;
		CHECK_GE(number, reading->next);
		reading->next = number + 1;
		reading->count++;
	}
}

static uint32_t count_numbered(struct end at)
{
	struct reading reading = { .fd = at.fd };

	RUN_ON(at.node, read_numbered, &reading);
	return reading.count;
}

/* The receiver has room for all that a case sends. */
static struct pair roomy_pair(void)
{
	struct pair ends = open_fresh_pair();

	set_rcvbuf(ends.there, 64 * MIB);
	exchange(ends.here, ends.there);
	return ends;
}

/* A thread that does one thing again and again, at uneven moments. */
static struct {
	void (*act)(void);
	struct pair ends;
	pthread_t thread, victim;
	atomic_bool stop;
} rival;

static void *run_rival(void *unused)
{
	for (uint64_t seed = 1; !rival.stop; rival.act())
		sleep_ms(scaled(random_next(&seed) % 8));
	return unused;
}

static void start_rival(struct pair ends, void (*act)(void))
{
	rival.ends = ends;
	rival.act = act;
	rival.victim = pthread_self();
	CHECK_EQ(pthread_create(&rival.thread, NULL, run_rival, NULL), 0);
}

static void stop_rival(void)
{
	rival.stop = true;
	CHECK_EQ(pthread_join(rival.thread, NULL), 0);
}

TEST(peek_blocks_before_the_first_message)
{
	struct pair ends = open_fresh_pair();
	char byte;

	MEANWHILE(send_one(ends.there, ends.here.addr, 100, 0));
	CHECK_EQ(recv(ends.here.fd, &byte, 1, MSG_PEEK | MSG_TRUNC), 100);
	join();
	expect_one(ends.here, ends.there.addr, 100, 0);
	expect_nothing(ends.here);
}

static void *peek_once(void *fd)
{
	char byte;

	CHECK_EQ(recv(*(int *)fd, &byte, 1, MSG_PEEK | MSG_TRUNC), 100);
	return NULL;
}

TEST(one_message_wakes_every_peek)
{
	struct pair ends = open_fresh_pair();
	pthread_t peekers[3];

	for (size_t i = 0; i < ARRAY_SIZE(peekers); i++)
		CHECK_EQ(pthread_create(&peekers[i], NULL, peek_once, &ends.here.fd), 0);
	sleep_ms(QUIET_MS);
	send_one(ends.there, ends.here.addr, 100, 0);
	for (size_t i = 0; i < ARRAY_SIZE(peekers); i++)
		CHECK_EQ(pthread_join(peekers[i], NULL), 0);
	expect_one(ends.here, ends.there.addr, 100, 0);
}

/* Any two messages stall the port, and the reader is already waiting. */
static void drain_as_it_stalls(struct end from, struct end to)
{
	struct watch stalls = watch(to.node, "port_stalls");

	set_rcvbuf(to, 4 * KIB);
	MEANWHILE(expect_many(to, from.addr, 3 * KIB, 600));
	send_many(from, to.addr, 3 * KIB, 600);
	join();
	CHECK_GE(rise(stalls), 2);
	WAIT_FOR(!session_of(from, to.addr).stalled_count);
	exchange(from, to);
}

TEST_WITHIN(reader_drains_as_its_port_stalls, 60)
{
	struct pair ends = open_fresh_pair();

	drain_as_it_stalls(ends.here, ends.there);
	drain_as_it_stalls(open_on(HERE), open_on(HERE));
}

TEST_WITHIN(reader_closes_as_its_port_stalls, 30)
{
	struct pair ends = roomy_pair();
	struct watch stalls = watch(PEER, "port_stalls");

	for (unsigned int round = 0; round < 20 || rise(stalls) < 5; round++) {
		struct end port = open_small(PEER);

		send_one(ends.here, port.addr, 2 * SMALL_BUFFER, 0);
		sleep_ms(scaled(round % 10));
		close_end(port);
		/* This would block for ever behind a stall that outlived its socket. */
		exchange(ends.here, ends.there);
		send_one(ends.here, port.addr, 1, 0);
	}
	WAIT_FOR(!unacked(ends.here));
	CHECK_EQ(session_of(ends.here, ends.there.addr).stalled_count, 0);
}

static void cancel_all(void)
{
	OK(cancel(rival.ends.here.fd, rival.ends.there.addr));
}

TEST_WITHIN(cancel_races_with_sends_and_acks, 60)
{
	struct watch cancelled = watch(HERE, "drop_cancelled");
	struct pair ends = roomy_pair();
	uint32_t sent = 0, arrived;

	start_rival(ends, cancel_all);
	while (sent < 1000 || rise(cancelled) < 20)
		OK(send_numbered(ends.here.fd, ends.there.addr, sent++));
	stop_rival();
	OK(send_numbered(ends.here.fd, ends.there.addr, LAST));

	/* A message that had left may be both cancelled and delivered. */
	arrived = count_numbered(ends.there);
	CHECK_GE(arrived, 1);
	CHECK_GE(arrived + rise(cancelled), sent);
	WAIT_FOR(!unacked(ends.here));
	CHECK_EQ(watch_session(ends.there, ends.here.addr, "fail_bad_sequence").start, 0);
}

static void ignore(int signal __attribute__((unused)))
{
}

static void interrupt(void)
{
	CHECK_EQ(pthread_kill(rival.victim, SIGUSR1), 0);
}

TEST_WITHIN(signals_race_with_sends_and_acks, 60)
{
	const struct sigaction action = { .sa_handler = ignore };
	struct pair ends = roomy_pair();
	uint32_t sent = 0, interrupted = 0;

	OK(sigaction(SIGUSR1, &action, NULL));
	set_sndbuf(ends.here, LARGEST);
	start_rival(ends, interrupt);
	while (sent < 300 || interrupted < 20) {
		if (send_numbered(ends.here.fd, ends.there.addr, sent) >= 0) {
			sent++;
		} else {
			FAILS(-1, EINTR);
			interrupted++;
		}
	}
	stop_rival();
	OK(send_numbered(ends.here.fd, ends.there.addr, LAST));
	CHECK_EQ(count_numbered(ends.there), sent);
}

struct sender {
	struct end from;
	union address to;
	uint32_t sent;
};

static void *send_until_closed(void *arg)
{
	struct sender *sender = arg;

	while (send_numbered(sender->from.fd, sender->to, sender->sent) >= 0)
		sender->sent++;
	FAILS(-1, EBADF);
	return NULL;
}

/* One socket after another on the same port, each closed under its sender. */
static uint32_t close_under_senders(struct pair ends, bool cancelling)
{
	struct sender sender = { ends.here, ends.there.addr, 0 };

	for (unsigned int round = 0; round < 30; round++) {
		pthread_t thread;

		if (cancelling)
			set_linger(sender.from.fd, 0);
		CHECK_EQ(pthread_create(&thread, NULL, send_until_closed, &sender), 0);
		sleep_ms(1 + round % 10);
		close_end(sender.from);
		CHECK_EQ(pthread_join(thread, NULL), 0);
		sender.from = open_at(HERE, ends.here.addr);
		set_tos(sender.from, FRESH_TOS);
	}
	OK(send_numbered(sender.from.fd, sender.to, LAST));
	return sender.sent;
}

TEST_WITHIN(close_races_with_sends_and_acks, 60)
{
	struct pair ends = roomy_pair();
	uint32_t sent = close_under_senders(ends, false);

	CHECK_GE(sent, 1);
	CHECK_EQ(count_numbered(ends.there), sent);
	WAIT_FOR(!counter(HERE, "orphan_memory"));
}

TEST_WITHIN(cancelling_close_races_with_sends_and_acks, 60)
{
	struct watch cancelled = watch(HERE, "drop_cancelled");
	struct pair ends = roomy_pair();
	uint32_t sent = close_under_senders(ends, true);

	CHECK_GE(rise(cancelled), 1);
	CHECK_GE(count_numbered(ends.there) + rise(cancelled), sent);
}
