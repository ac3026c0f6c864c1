// SPDX-License-Identifier: GPL-2.0
/* Blocking, timeouts, signals and readiness. Stalls are in test_stall.c. */
#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>

#include "lib/system.h"

#define READABLE	(POLLIN | POLLRDNORM)
#define WRITABLE	(POLLOUT | POLLWRNORM)

static volatile sig_atomic_t signals;

static void count_signal(int signal __attribute__((unused)))
{
	signals++;
}

static void catch_signal(int signal, int flags)
{
	const struct sigaction action = { .sa_handler = count_signal, .sa_flags = flags };

	OK(sigaction(signal, &action, NULL));
}

/* Signals the case once it sleeps, and lets it react. */
static void interrupt_case(void)
{
	OK(kill(getppid(), SIGUSR1));
	sleep_ms(QUIET_MS);
}

static struct end open_full(void)
{
	struct end end = open_on(HERE);

	set_sndbuf(end, SMALL_BUFFER);
	send_until_full(end, silent_host(0), KIB);
	return end;
}

TEST(receive_blocks)
{
	struct end here = open_on(HERE), there = open_on(PEER);

	MEANWHILE(send_one(there, here.addr, 10, 0));
	expect_one(here, there.addr, 10, 0);
	join();
}

TEST(nonblocking_socket)
{
	struct end here = open_full();
	struct received got;

	OK(fcntl(here.fd, F_SETFL, O_NONBLOCK));
	FAILS(receive(here.fd, &got, 0), EAGAIN);
	FAILS(try_send(here, silent_host(0), KIB, 0, 0), EAGAIN);
}

TEST(timeouts)
{
	struct end here = open_full();
	int64_t start = now_ms();
	struct received got;

	set_timeout(here.fd, SO_RCVTIMEO, 100);
	set_timeout(here.fd, SO_SNDTIMEO, 100);
	FAILS(receive(here.fd, &got, 0), ETIMEDOUT);
	CHECK_GE(now_ms() - start, 80);
	start = now_ms();
	FAILS(try_send(here, silent_host(0), KIB, 0, 0), ETIMEDOUT);
	CHECK_GE(now_ms() - start, 80);
}

TEST(signals_interrupt)
{
	struct end here = open_full();
	struct received got;

	catch_signal(SIGUSR1, 0);
	MEANWHILE(interrupt_case());
	FAILS(receive(here.fd, &got, 0), EINTR);
	join();
	MEANWHILE(interrupt_case());
	FAILS(try_send(here, silent_host(0), KIB, 0, 0), EINTR);
	join();
}

TEST(signals_restart)
{
	struct end here = open_full(), there = open_on(PEER);

	catch_signal(SIGUSR1, SA_RESTART);
	MEANWHILE(interrupt_case(), send_one(there, here.addr, 10, 0));
	expect_one(here, there.addr, 10, 0);
	join();
	MEANWHILE(interrupt_case(), OK(cancel(here.fd, silent_host(0))));
	send_one(here, silent_host(0), KIB, 0);
	join();
	CHECK_EQ(signals, 2);
}

/* recvmmsg() for @count messages, each of which must be one byte long. */
static int receive_batch(struct end at, unsigned int count)
{
	struct mmsghdr batch[4] = { 0 };
	int got;

	CHECK_LE(count, ARRAY_SIZE(batch));
	got = recvmmsg(at.fd, batch, count, MSG_TRUNC, NULL);
	for (int i = 0; i < got; i++)
		CHECK_EQ(batch[i].msg_len, 1);
	return got;
}

static void queue_bytes(struct end from, struct end at, unsigned int count)
{
	send_many(from, at.addr, 1, count);
	WAIT_FOR(!unacked(from));
}

/* recvmmsg() keeps the error that cut it short, and would give it to the next call. */
TEST(batch_cut_short_by_a_timeout)
{
	struct end here = open_on(HERE);

	set_timeout(here.fd, SO_RCVTIMEO, 100);
	for (enum node node = HERE; node <= PEER; node++) {
		struct end sender = open_on(node);

		queue_bytes(sender, here, 1);
		CHECK_EQ(receive_batch(here, 4), 1);
		queue_bytes(sender, here, 3);
		CHECK_EQ(receive_batch(here, 4), 3);
		FAILS(receive_batch(here, 4), ETIMEDOUT);
		FAILS(receive_batch(here, 4), ETIMEDOUT);
	}
}

TEST(batch_cut_short_by_a_signal)
{
	struct end here = open_on(HERE), there = open_on(PEER);

	for (int restart = 0; restart < 2; restart++) {
		catch_signal(SIGUSR1, restart ? SA_RESTART : 0);
		queue_bytes(there, here, 1);
		MEANWHILE(WAIT_FOR(!next_size(here)); interrupt_case());
		CHECK_EQ(receive_batch(here, 4), 1);
		join();
		queue_bytes(there, here, 2);
		CHECK_EQ(receive_batch(here, 2), 2);
	}
	CHECK_EQ(signals, 2);
}

TEST(new_socket_is_only_writable)
{
	struct end unbound = { .fd = rds_socket() };

	CHECK_EQ(poll_for(unbound, READABLE | POLLWRBAND, 0), 0);
	CHECK_EQ(poll_for(open_on(HERE), READABLE | WRITABLE | POLLWRBAND, 0), WRITABLE);
}

TEST(poll)
{
	struct end here = open_on(HERE), there = open_on(PEER);

	MEANWHILE(send_one(there, here.addr, 10, 0));
	CHECK_EQ(poll_for(here, READABLE, -1), READABLE);
	join();
	CHECK_EQ(poll_for(here, READABLE | WRITABLE, 0), READABLE | WRITABLE);
	expect_one(here, there.addr, 10, 0);
	CHECK_EQ(poll_for(here, READABLE | WRITABLE, 0), WRITABLE);
}

TEST(epoll_level_and_edge)
{
	struct end here = open_on(HERE), there = open_on(PEER);
	int level = epoll_of(here.fd, READABLE), edge = epoll_of(here.fd, READABLE | EPOLLET);

	for (unsigned int number = 0; number < 2; number++) {
		MEANWHILE(send_one(there, here.addr, 10, number));
		CHECK_EQ(epoll_events(edge, -1), READABLE);
		join();
		CHECK_EQ(epoll_events(edge, 0), 0);
		CHECK_EQ(epoll_events(level, 0), READABLE);
		CHECK_EQ(epoll_events(level, 0), READABLE);
	}
	expect_many(here, there.addr, 10, 2);
	CHECK_EQ(epoll_events(level, 0), 0);
}

TEST(epoll_writable)
{
	struct end here = open_full();
	int edge = epoll_of(here.fd, WRITABLE | EPOLLET);

	MEANWHILE(OK(cancel(here.fd, silent_host(0))));
	CHECK_EQ(epoll_events(edge, -1), WRITABLE);
	join();
	CHECK_EQ(epoll_events(edge, 0), 0);
}

TEST(sigio)
{
	struct end here = open_full(), there = open_on(PEER);

	catch_signal(SIGIO, SA_RESTART);
	OK(fcntl(here.fd, F_SETOWN, getpid()));
	OK(fcntl(here.fd, F_SETFL, O_ASYNC));
	send_one(there, here.addr, 10, 0);
	WAIT_FOR(signals);
	expect_one(here, there.addr, 10, 0);

	signals = 0;
	FAILS(try_send(here, silent_host(0), KIB, 0, MSG_DONTWAIT), EAGAIN);
	OK(cancel(here.fd, silent_host(0)));
	WAIT_FOR(signals);
}
