// SPDX-License-Identifier: GPL-2.0
/* RDSIB_EVENTS: failures on the error queue. */
#include <inttypes.h>

#include "lib/events.h"
#include "lib/netlink.h"
#include "lib/system.h"

static struct pair impatient_lane(void)
{
	struct pair lane;

	set_timers(100, scaled(1000));
	lane = open_fresh_lane();
	exchange(with_events(lane.here), lane.there);
	return lane;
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
	struct pair lane = open_fresh_lane();
	struct watch reconnects;

	exchange(with_events(lane.here), lane.there);
	reconnects = watch_session(lane.here, lane.there.addr, "reconnects");
	reset_session(lane.here, lane.there.addr);
	exchange(lane.here, lane.there);
	WAIT_FOR(rise(reconnects));
	expect_no_event(lane.here);
}

TEST(peer_down_and_up)
{
	struct pair lane = impatient_lane();
	struct watch silent = watch_session(lane.here, lane.there.addr, "fail_silent");

	cut_path(PEER);
	expect_event(lane.here, lane.there.addr, RDSIB_EVENT_PEER_DOWN, 0);
	CHECK_EQ(rise(silent), 1);
	send_one(lane.here, lane.there.addr, 10, 0);
	mend_path(PEER);
	expect_event(lane.here, lane.there.addr, RDSIB_EVENT_PEER_UP, 0);
	expect_one(lane.there, lane.here.addr, 10, 0);
	expect_no_event(lane.here);
}

/* The peer's packets still arrive. The "measured" line is for tools/dev/bench-faults. */
static void go_unheard(void)
{
	struct pair lane = open_fresh_lane();
	struct watch reconnects;
	int64_t start;

	exchange(with_events(lane.here), lane.there);
	WAIT_FOR(!unacked(lane.here) && !unacked(lane.there));
	reconnects = watch_session(lane.here, lane.there.addr, "reconnects");
	cut_path(HERE);
	start = now_ms();
	expect_event(lane.here, lane.there.addr, RDSIB_EVENT_PEER_DOWN, 0);
	note("measured unheard_idle %" PRId64, now_ms() - start);
	mend_path(HERE);
	exchange(lane.here, lane.there);
	expect_event(lane.here, lane.there.addr, RDSIB_EVENT_PEER_UP, 0);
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
	struct pair lane = impatient_lane();
	struct watch dropped = watch(HERE, "drop_peer_restarted");
	struct rdsib_event first, second;

	/* The first message arrives, but no ack returns. The second never leaves. */
	WAIT_FOR(!unacked(lane.here));
	cut_path(PEER);
	send_one(lane.here, lane.there.addr, 10, 0);
	expect_one(lane.there, lane.here.addr, 10, 0);
	expect_event(lane.here, lane.there.addr, RDSIB_EVENT_PEER_DOWN, 0);
	send_one(lane.here, lane.there.addr, 10, 1);

	close_end(lane.there);
	shell(PEER, "rmmod rdsib && modprobe rdsib");
	lane.there = open_at(PEER, lane.there.addr);
	mend_path(PEER);

	expect_one(lane.there, lane.here.addr, 10, 1);
	first = next_event(lane.here, lane.there.addr);
	second = next_event(lane.here, lane.there.addr);
	CHECK_EQ(1 << first.type | 1 << second.type,
		 1 << RDSIB_EVENT_PEER_RESTARTED | 1 << RDSIB_EVENT_PEER_UP);
	CHECK_EQ(first.count + second.count, 1);
	CHECK_EQ(rise(dropped), 1);
	expect_nothing(lane.there);
}

static struct pair lane_after_one_message(void)
{
	struct pair lane = open_fresh_lane();

	send_one(with_events(lane.here), lane.there.addr, 10, 0);
	expect_one(lane.there, lane.here.addr, 10, 0);
	WAIT_FOR(!unacked(lane.here));
	return lane;
}

/* Nothing is in doubt, but the peer has lost what it knew, and the socket must learn that. */
static void reload_and_send_again(struct pair lane)
{
	setting("RDSIB_GUEST");
	close_end(lane.there);
	shell(PEER, "rmmod rdsib && exec guest-load");
	lane.there = open_at(PEER, lane.there.addr);
	set_tos(lane.there, FRESH_TOS);
	send_one(lane.here, lane.there.addr, 10, 1);
	WAIT_FOR(!unacked(lane.here));
	expect_one_restart(lane.here, lane.there.addr, 0);
	expect_one(lane.there, lane.here.addr, 10, 1);
	CHECK_EQ(counter(PEER, "rx_messages"), 1);

	close_lane(lane, HERE);
	send_one(lane.here, lane.there.addr, 10, 2);
	WAIT_FOR(!unacked(lane.here));
	expect_no_event(lane.here);
}

TEST_WITHIN(reload_between_two_sends, 20)
{
	reload_and_send_again(lane_after_one_message());
}

TEST_WITHIN(reload_after_an_orderly_close, 20)
{
	struct pair lane = lane_after_one_message();

	close_lane(lane, HERE);
	reload_and_send_again(lane);
}

TEST(orderly_close_is_no_event)
{
	struct pair lane = lane_after_one_message();
	struct watch closed = watch(HERE, "sessions_closed");

	for (enum node node = HERE; node <= PEER; node++) {
		close_lane(lane, node);
		exchange(lane.here, lane.there);
		expect_no_event(lane.here);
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
