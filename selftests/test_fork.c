// SPDX-License-Identifier: GPL-2.0
/* What sockets.rst says of a socket that several processes share. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "lib/remote.h"

#define READERS		3
#define MESSAGES	300

#define IN_CHILD(...)				\
	do {					\
		if (fork_child()) {		\
			__VA_ARGS__;		\
			_exit(0);		\
		}				\
	} while (0)

/* True in the child, which has no deadline and so must end with the case. */
static bool fork_child(void)
{
	if (OK(fork()))
		return false;
	OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
	return true;
}

static void reap_child(void)
{
	int status;

	OK(wait(&status));
	CHECK_EQ(status, 0);
}

TEST(both_send_from_one_port)
{
	struct end here = open_on(HERE), there = open_on(PEER);

	send_one(here, there.addr, KIB, 0);
	IN_CHILD(send_one(here, there.addr, KIB, 1));
	reap_child();
	send_one(here, there.addr, KIB, 2);
	expect_many(there, here.addr, KIB, 3);
}

/* A message's length is its number, and an empty one ends the reader. */
static void tally_messages(int fd, unsigned int *tally)
{
	struct received got;

	while (OK(receive(fd, &got, MSG_TRUNC))) {
		CHECK_LE(got.len, MESSAGES);
		__atomic_add_fetch(&tally[got.len - 1], 1, __ATOMIC_RELAXED);
	}
}

TEST(each_message_has_one_reader)
{
	unsigned int *tally = map_shared(MESSAGES * sizeof(*tally));
	struct end here = open_on(HERE), sender = open_on(HERE);

	for (int i = 0; i < READERS; i++)
		IN_CHILD(tally_messages(here.fd, tally));
	for (int len = 1; len <= MESSAGES; len++)
		send_one(sender, here.addr, len, 0);
	send_many(sender, here.addr, 0, READERS);
	for (int i = 0; i < READERS; i++)
		reap_child();
	for (int i = 0; i < MESSAGES; i++)
		CHECK_EQ(tally[i], 1);
}

TEST(any_reader_takes_a_status)
{
	struct scene s = open_scene(PEER, PAGE);

	start(s.user, read_from(s.region, 0, s.local), 0);
	IN_CHILD(CHECK_EQ(status_of(s.user, 0), RDS_RDMA_SUCCESS));
	reap_child();
	expect_nothing(s.user);
	/* The data went to the process that asked for it. */
	CHECK_EQ(digest(s.local), digest(s.region.memory));
}

TEST(any_reader_takes_an_event)
{
	struct end here = open_on(HERE), gone = open_on(PEER);
	struct received got;

	close_end(gone);
	set_option(here, SOL_RDS, RDSIB_EVENTS, 1);
	send_one(here, gone.addr, 1, 0);
	CHECK_EQ(poll_for(here, 0, -1), POLLERR);
	IN_CHILD(CHECK_EQ(receive(here.fd, &got, MSG_ERRQUEUE), sizeof(struct rdsib_event)));
	reap_child();
	FAILS(receive(here.fd, &got, MSG_ERRQUEUE), EAGAIN);
}

TEST(last_close_frees_the_port)
{
	struct end here = open_on(HERE), sender = open_on(HERE);
	int fd = rds_socket();

	IN_CHILD(expect_one(here, sender.addr, KIB, 0));
	close_end(here);
	FAILS(bind_to(fd, here.addr), EADDRINUSE);
	send_one(sender, here.addr, KIB, 0);
	reap_child();
	OK(bind_to(fd, here.addr));
}
