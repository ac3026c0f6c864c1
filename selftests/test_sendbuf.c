// SPDX-License-Identifier: GPL-2.0
/* The send buffer: its limits, cancelling, and what a close leaves behind. */
#include "lib/netlink.h"
#include "lib/system.h"

#define HOSTS_IN_ALL	16

static struct end open_sender(void)
{
	struct end end = open_on(HERE);

	set_sndbuf(end, SMALL_BUFFER);
	return end;
}

/* A socket with five messages that cannot leave. */
static struct end open_stuck(void)
{
	struct end end = open_on(HERE);

	send_many(end, silent_host(0), 100, 5);
	return end;
}

TEST(last_message_overshoots)
{
	CHECK_EQ(send_until_full(open_sender(), silent_host(0), SMALL_BUFFER - 1), 2);
}

TEST(acks_free_the_buffer)
{
	struct end here = open_sender(), there = open_on(PEER);
	unsigned int count;

	exchange(here, there);
	cut_path(HERE);
	count = send_until_full(here, there.addr, KIB);
	CHECK_EQ(count, SMALL_BUFFER / KIB);
	CHECK_EQ(poll_for(here, POLLOUT, 0), 0);
	MEANWHILE(mend_path(HERE));
	send_one(here, there.addr, KIB, count);
	join();
	expect_many(there, here.addr, KIB, count + 1);
	CHECK_EQ(poll_for(here, POLLOUT, -1), POLLOUT);
}

TEST(cancel_frees_the_buffer)
{
	struct end here = open_sender();
	unsigned int count = send_until_full(here, silent_host(0), KIB);

	MEANWHILE(OK(cancel(here.fd, silent_host(0))));
	CHECK_EQ(poll_for(here, POLLOUT, -1), POLLOUT);
	join();
	CHECK_EQ(send_until_full(here, silent_host(0), KIB), count);
}

TEST(cancel_takes_one_port)
{
	struct end here = open_on(HERE), kept = open_on(PEER), dropped = open_on(PEER);
	struct pair ends = open_fresh_pair();
	struct watch cancelled = watch(HERE, "drop_cancelled");

	/* With no link yet, nothing is in a frame. */
	cut_path(HERE);
	send_many(ends.here, dropped.addr, 100, 3);
	send_many(ends.here, kept.addr, 10, 2);
	send_one(ends.here, with_port(silent_host(0), address_port(dropped.addr)), 1, 0);
	OK(cancel(here.fd, kept.addr));
	OK(cancel(ends.here.fd, dropped.addr));
	CHECK_EQ(unacked(ends.here), 21);
	CHECK_EQ(rise(cancelled), 3);
	mend_path(HERE);
	expect_many(kept, ends.here.addr, 10, 2);
	send_one(ends.here, dropped.addr, 5, 9);
	expect_one(dropped, ends.here.addr, 5, 9);
}

TEST(cancel_everything)
{
	struct end here = open_stuck();

	send_one(here, silent_host(1), 100, 0);
	/* cppcheck-suppress nullPointer */
	OK(setsockopt(here.fd, SOL_RDS, RDS_CANCEL_SENT_TO, NULL, 0));
	CHECK_EQ(unacked(here), 0);
}

TEST(cancel_address_lengths)
{
	struct end here = open_sender();
	union address to[4] = { silent_host(0) };

	send_until_full(here, to[0], KIB);
	FAILS(setsockopt(here.fd, SOL_RDS, RDS_CANCEL_SENT_TO, to, sizeof(to->in) - 1), EINVAL);
	CHECK_EQ(poll_for(here, POLLOUT, 0), 0);
	OK(setsockopt(here.fd, SOL_RDS, RDS_CANCEL_SENT_TO, to, sizeof(to)));
	CHECK_EQ(poll_for(here, POLLOUT, 0), POLLOUT);
}

TEST(silent_peer_blocks_no_other)
{
	struct end here = open_sender(), there = open_on(PEER);

	send_until_full(here, silent_host(0), KIB);
	FAILS(try_send(here, with_port(silent_host(0), 5000), 1, 0, MSG_DONTWAIT), EAGAIN);
	CHECK_EQ(poll_for(here, POLLOUT, 0), 0);
	OK(try_send(here, there.addr, 10, 0, MSG_DONTWAIT));
	CHECK_EQ(poll_for(here, POLLOUT, 0), POLLOUT);
	expect_one(there, here.addr, 10, 0);
}

TEST(limit_over_all_hosts)
{
	struct end here = open_sender();

	for (unsigned int host = 0; host < HOSTS_IN_ALL; host++)
		CHECK_EQ(send_until_full(here, silent_host(host), SMALL_BUFFER), 1);
	FAILS(try_send(here, silent_host(HOSTS_IN_ALL), 1, 0, MSG_DONTWAIT), EAGAIN);
	OK(cancel(here.fd, silent_host(0)));
	CHECK_EQ(poll_for(here, POLLOUT, 0), POLLOUT);
	OK(try_send(here, silent_host(HOSTS_IN_ALL), 1, 0, MSG_DONTWAIT));
}

TEST(stalled_bytes_spare_the_host)
{
	struct end stalled = open_small(PEER);
	struct pair ends = open_fresh_pair();

	/* No link can carry this much before the stall is known. */
	set_sndbuf(ends.here, 4 * MIB);
	exchange(ends.here, ends.there);
	cut_path(HERE);
	send_many(ends.here, stalled.addr, 16 * KIB, 128);
	mend_path(HERE);
	WAIT_FOR(session_of(ends.here, stalled.addr).stalled_count);

	set_sndbuf(ends.here, 256 * KIB);
	WAIT_FOR(try_send(ends.here, ends.there.addr, 10, 0, MSG_DONTWAIT) == 10);
	expect_one(ends.there, ends.here.addr, 10, 0);
	CHECK_GE(unacked(ends.here), 256 * KIB);

	set_sndbuf(ends.here, SMALL_BUFFER);
	FAILS(try_send(ends.here, ends.there.addr, 10, 0, MSG_DONTWAIT), EAGAIN);
	expect_many(stalled, ends.here.addr, 16 * KIB, 128);
}

TEST(empty_messages_fill_the_buffer)
{
	struct end here = open_sender();
	unsigned int count = 0;

	while (try_send(here, silent_host(0), 0, 0, MSG_DONTWAIT) == 0)
		CHECK_LE(++count, 10000);
	FAILS(-1, EAGAIN);
	CHECK_GE(count, 1);
}

TEST(orphans_are_delivered)
{
	struct pair ends = open_fresh_pair();
	struct end heir;

	cut_path(HERE);
	send_many(ends.here, ends.there.addr, 100, 100);
	close_end(ends.here);

	heir = open_at(HERE, ends.here.addr);
	set_tos(heir, FRESH_TOS);
	send_one(heir, ends.there.addr, 100, 100);
	close_end(heir);
	mend_path(HERE);
	expect_many(ends.there, ends.here.addr, 100, 101);
}

TEST(orphans_time_out)
{
	struct watch dropped = watch(HERE, "drop_orphan_timeout");
	struct end here = open_stuck();
	int64_t start;

	set_sysctl(HERE, "orphan_timeout_s", 1);
	start = now_ms();
	close_end(here);
	WAIT_FOR(rise(dropped) == 5);
	CHECK_GE(now_ms() - start, 900);
}

TEST(orphans_are_capped)
{
	struct watch dropped = watch(HERE, "drop_orphan_limit");

	set_sysctl(HERE, "max_user_orphan_kb", 0);
	close_end(open_stuck());
	WAIT_FOR(rise(dropped) == 5);
}

TEST(linger_waits_for_acks)
{
	struct end here = open_on(HERE), there = open_on(PEER);

	set_sndbuf(here, 4 * MIB);
	set_rcvbuf(there, 4 * MIB);
	send_many(here, there.addr, 2 * MIB, 1);
	set_linger(here.fd, 3600);
	close_end(here);
	CHECK_EQ(next_size(there), 2 * MIB);
}

TEST(linger_gives_up)
{
	struct end here = open_stuck();
	int64_t start = now_ms();

	set_sysctl(HERE, "orphan_timeout_s", 0);
	set_linger(here.fd, 1);
	close_end(here);
	CHECK_GE(now_ms() - start, 900);
}

TEST(linger_zero_cancels)
{
	struct watch cancelled = watch(HERE, "drop_cancelled");
	struct end here = open_stuck();

	set_linger(here.fd, 0);
	close_end(here);
	CHECK_EQ(rise(cancelled), 5);
}
