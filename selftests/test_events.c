// SPDX-License-Identifier: GPL-2.0
/* RDSIB_EVENTS: failures on the error queue. */
#include <time.h>	/* <linux/errqueue.h> needs struct timespec */
#include <linux/errqueue.h>
#include <string.h>

#include "lib/netlink.h"
#include "lib/system.h"

static const int errors[] = {
	[RDSIB_EVENT_PEER_DOWN] = EHOSTUNREACH,
	[RDSIB_EVENT_PEER_UP] = ENOMSG,
	[RDSIB_EVENT_PEER_RESTARTED] = ECONNRESET,
	[RDSIB_EVENT_NO_PORT] = ECONNREFUSED,
	[RDSIB_EVENT_EVICTED] = ECONNABORTED,
};

static struct end with_events(struct end end)
{
	set_option(end, SOL_RDS, RDSIB_EVENTS, 1);
	return end;
}

static struct rdsib_event next_event(struct end at, union address peer)
{
	const struct in6_addr host = as_ipv6(peer).in6.sin6_addr;
	struct sock_extended_err error;
	struct rdsib_event event;
	struct received got;

	awaited = "waiting for an event";
	CHECK_EQ(poll_for(at, 0, -1), POLLERR);
	awaited = NULL;
	CHECK_EQ(receive(at.fd, &got, MSG_ERRQUEUE), sizeof(event));
	CHECK(got.msg.msg_flags & MSG_ERRQUEUE);
	memcpy(&event, got.data, sizeof(event));
	get_cmsg(&got, SOL_RDS, RDSIB_CMSG_EVENT, &error, sizeof(error));

	CHECK(event.type && event.type < ARRAY_SIZE(errors));
	CHECK_EQ(error.ee_errno, errors[event.type]);
	CHECK(!memcmp(event.addr, &host, sizeof(host)));
	CHECK_EQ(ntohs(event.port), event.type == RDSIB_EVENT_NO_PORT ? address_port(peer) : 0);
	CHECK_EQ(event.scope_id | event.reserved, 0);
	return event;
}

static void expect_event(struct end at, union address peer, uint32_t type, uint32_t count)
{
	struct rdsib_event event = next_event(at, peer);

	CHECK_EQ(event.type, type);
	CHECK_EQ(event.count, count);
}

static void expect_no_event(struct end at)
{
	struct received got;

	CHECK_EQ(poll_for(at, 0, QUIET_MS), 0);
	FAILS(receive(at.fd, &got, MSG_ERRQUEUE), EAGAIN);
}

static struct pair impatient_lane(void)
{
	struct pair lane;

	set_timers(100, scaled(1000));
	lane = open_fresh_lane();
	exchange(with_events(lane.here), lane.there);
	return lane;
}

static union address unused_port(enum node node)
{
	struct end gone = open_on(node);

	close_end(gone);
	return gone.addr;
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
