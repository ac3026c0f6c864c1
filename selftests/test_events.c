// SPDX-License-Identifier: GPL-2.0
/* RDSIB_EVENTS: failures on the error queue. */
#include <inttypes.h>

#include "lib/events.h"
#include "lib/netlink.h"
#include "lib/system.h"

static struct pair impatient_pair(void)
{
	struct pair ends;

	set_timers(100, scaled(1000));
	ends = open_fresh_pair();
	exchange(with_events(ends.here), ends.there);
	return ends;
}

TEST(off_by_default)
{
	struct end here = open_on(HERE);

	CHECK_EQ(get_option(here.fd, SOL_RDS, RDSIB_EVENTS), 0);
	CHECK_EQ(get_option(with_events(here).fd, SOL_RDS, RDSIB_EVENTS), 1);
	set_option(here, SOL_RDS, RDSIB_EVENTS, 0);
	send_one(here, unused_port(PEER), 10, 0);
	send_one(here, silent_host(50), 10, 0);
	exchange(here, open_on(PEER));
	expect_no_event(here);
}

TEST(nobody_on_the_port)
{
	struct end here = with_events(open_on(HERE)), bystander = with_events(open_on(HERE));
	struct end there = open_on(PEER);

	exchange(bystander, there);
	for (enum node node = HERE; node <= PEER; node++) {
		union address nobody = unused_port(node);

		send_one(here, nobody, 10, 0);
		expect_event(here, nobody, RDSIB_EVENT_NO_PORT, 1);
	}
	expect_no_event(here);
	expect_no_event(bystander);
}

TEST(events_disturb_no_call)
{
	struct end here = with_events(open_on(HERE)), there = open_on(PEER);
	union address nobody = unused_port(PEER);

	send_one(here, nobody, 10, 0);
	CHECK_EQ(poll_for(here, POLLIN, -1), POLLERR);
	exchange(here, there);
	expect_event(here, nobody, RDSIB_EVENT_NO_PORT, 1);
}

TEST(unreachable_peer)
{
	struct end here = with_events(open_on(HERE)), bystander = with_events(open_on(HERE));

	send_many(here, silent_host(51), 10, 3);
	expect_event(here, silent_host(51), RDSIB_EVENT_PEER_DOWN, 0);
	CHECK_EQ(unacked(here), 30);
	/* Further attempts fail meanwhile. */
	expect_no_event(bystander);
	expect_no_event(here);

	evict_session(here, silent_host(51));
	expect_event(here, silent_host(51), RDSIB_EVENT_EVICTED, 3);
	CHECK_EQ(unacked(here), 0);
}

TEST(reset_is_no_event)
{
	struct pair ends = open_fresh_pair();
	struct watch reconnects;

	exchange(with_events(ends.here), ends.there);
	reconnects = watch_session(ends.here, ends.there.addr, "reconnects");
	reset_session(ends.here, ends.there.addr);
	exchange(ends.here, ends.there);
	WAIT_FOR(rise(reconnects));
	expect_no_event(ends.here);
}

TEST(peer_down_and_up)
{
	struct pair ends = impatient_pair();
	struct watch silent = watch_session(ends.here, ends.there.addr, "fail_silent");

	cut_path(PEER);
	expect_event(ends.here, ends.there.addr, RDSIB_EVENT_PEER_DOWN, 0);
	CHECK_EQ(rise(silent), 1);
	send_one(ends.here, ends.there.addr, 10, 0);
	mend_path(PEER);
	expect_event(ends.here, ends.there.addr, RDSIB_EVENT_PEER_UP, 0);
	expect_one(ends.there, ends.here.addr, 10, 0);
	expect_no_event(ends.here);
}

/* The peer's packets still arrive. The "measured" line is for tools/dev/bench-faults. */
static void go_unheard(void)
{
	struct pair ends = open_fresh_pair();
	struct watch reconnects;
	int64_t start;

	exchange(with_events(ends.here), ends.there);
	WAIT_FOR(!unacked(ends.here) && !unacked(ends.there));
	reconnects = watch_session(ends.here, ends.there.addr, "reconnects");
	cut_path(HERE);
	start = now_ms();
	expect_event(ends.here, ends.there.addr, RDSIB_EVENT_PEER_DOWN, 0);
	note("measured unheard_idle %" PRId64, now_ms() - start);
	mend_path(HERE);
	exchange(ends.here, ends.there);
	expect_event(ends.here, ends.there.addr, RDSIB_EVENT_PEER_UP, 0);
	CHECK_GE(rise(reconnects), 1);
}

TEST_WITHIN(idle_and_unheard, 12)
{
	go_unheard();
}

/* This peer would not give up before the case does. */
TEST_WITHIN(idle_and_unheard_by_a_patient_peer, 12)
{
	set_sysctl(PEER, "peer_timeout_ms", scaled(30000));
	go_unheard();
}

TEST_WITHIN(peer_restarted, 30)
{
	struct pair ends = impatient_pair();
	struct watch dropped = watch(HERE, "drop_peer_restarted");
	struct rdsib_event first, second;

	/* The first message arrives, but no ack returns. The second never leaves. */
	WAIT_FOR(!unacked(ends.here));
	cut_path(PEER);
	send_one(ends.here, ends.there.addr, 10, 0);
	expect_one(ends.there, ends.here.addr, 10, 0);
	expect_event(ends.here, ends.there.addr, RDSIB_EVENT_PEER_DOWN, 0);
	send_one(ends.here, ends.there.addr, 10, 1);

	close_end(ends.there);
	reload_peer_unseen();
	ends.there = open_at(PEER, ends.there.addr);
	mend_path(PEER);

	expect_one(ends.there, ends.here.addr, 10, 1);
	first = next_event(ends.here, ends.there.addr);
	second = next_event(ends.here, ends.there.addr);
	CHECK_EQ(1 << first.type | 1 << second.type,
		 1 << RDSIB_EVENT_PEER_RESTARTED | 1 << RDSIB_EVENT_PEER_UP);
	CHECK_EQ(first.count + second.count, 1);
	CHECK_EQ(rise(dropped), 1);
	expect_nothing(ends.there);
}

static struct pair pair_after_one_message(void)
{
	struct pair ends = open_fresh_pair();

	send_one(with_events(ends.here), ends.there.addr, 10, 0);
	expect_one(ends.there, ends.here.addr, 10, 0);
	WAIT_FOR(!unacked(ends.here));
	return ends;
}

/* Nothing is in doubt, but the peer has lost what it knew, and the socket must learn that. */
static void reload_and_send_again(struct pair ends)
{
	setting("RDSIB_GUEST");
	close_end(ends.there);
	shell(PEER, "rmmod rdsib && exec guest-load");
	ends.there = open_at(PEER, ends.there.addr);
	set_tos(ends.there, FRESH_TOS);
	send_one(ends.here, ends.there.addr, 10, 1);
	WAIT_FOR(!unacked(ends.here));
	expect_one_restart(ends.here, ends.there.addr, 0);
	expect_one(ends.there, ends.here.addr, 10, 1);
	CHECK_EQ(counter(PEER, "rx_messages"), 1);

	close_pair(ends, HERE);
	send_one(ends.here, ends.there.addr, 10, 2);
	WAIT_FOR(!unacked(ends.here));
	expect_no_event(ends.here);
}

TEST_WITHIN(reload_between_two_sends, 20)
{
	reload_and_send_again(pair_after_one_message());
}

TEST_WITHIN(reload_after_an_orderly_close, 20)
{
	struct pair ends = pair_after_one_message();

	close_pair(ends, HERE);
	reload_and_send_again(ends);
}

TEST(orderly_close_is_no_event)
{
	struct pair ends = pair_after_one_message();
	struct watch closed = watch(HERE, "sessions_closed");

	for (enum node node = HERE; node <= PEER; node++) {
		close_pair(ends, node);
		exchange(ends.here, ends.there);
		expect_no_event(ends.here);
	}
	CHECK_GE(rise(closed), 2);
}

TEST(full_error_queue)
{
	struct end here;

	/* Where no other program has a port. */
	enter_namespace();
	here = with_events(open_at(HERE, with_port(ip("127.0.0.1"), 2)));
	set_rcvbuf(here, SMALL_BUFFER);
	for (unsigned int port = 3; port < 2000; port++)
		send_one(here, with_port(here.addr, port), 0, 0);
	CHECK_GE(counter(HERE, "events_lost"), 1);
	expect_event(here, with_port(here.addr, 3), RDSIB_EVENT_NO_PORT, 1);
}
