// SPDX-License-Identifier: GPL-2.0
/* RDSIB_WATCH: events about a port. */
#include "lib/netlink.h"
#include "lib/presence.h"
#include "lib/system.h"
#include "lib/user.h"

#define UNKNOWN		RDSIB_COUNT_UNKNOWN
#define FLAPS		200
#define MOST_A_SESSION	4096

static struct pair watching(struct pair ends)
{
	watch_port(ends.here, ends.there.addr);
	expect_up(ends.here, ends.there.addr);
	return ends;
}

static struct pair watched_on(enum node node)
{
	return watching((struct pair){ open_on(HERE), open_on(node) });
}

TEST_BOTH(present_state_comes_first)
{
	struct watch messages = watch(node, "rx_messages");
	struct end here = watched_on(node).here;
	union address nobody = unused_port(node);

	watch_port(here, nobody);
	expect_down(here, nobody, RDSIB_DOWN_UNBOUND, UNKNOWN);
	watch_port(here, ipv4_of(node));
	expect_up(here, ipv4_of(node));
	expect_up(here, open_at(node, nobody).addr);
	expect_no_port_event(here);
	CHECK_EQ(rise(messages), 0);
}

TEST_BOTH(close_tells_what_was_unread)
{
	struct pair ends = watched_on(node);
	struct end stranger = node == HERE ? open_on(PEER) : open_beside(ends.there);

	send_many(ends.here, ends.there.addr, 10, 5);
	expect_many(ends.there, ends.here.addr, 10, 2);
	/* The count is of the watcher's address, and so has only one of these. */
	for (int i = 0; i < 2; i++) {
		struct end sender = i ? open_beside(ends.here) : stranger;

		send_for_receipt(sender, ends.there.addr, 10, 0);
		expect_receipt(sender, 0, RDS_RDMA_SUCCESS);
	}
	WAIT_FOR(!unacked(ends.here));
	close_end(ends.there);
	expect_down(ends.here, ends.there.addr, RDSIB_DOWN_CLOSED, 4);
}

TEST_BOTH(killed_and_started_again)
{
	struct pair ends = watched_on(node);

	send_many(ends.here, ends.there.addr, 10, 100);
	WAIT_FOR(!unacked(ends.here));
	kill_end(ends.there);
	open_at(node, ends.there.addr);
	expect_down(ends.here, ends.there.addr, RDSIB_DOWN_EXITED, 100);
	expect_up(ends.here, ends.there.addr);
	expect_no_port_event(ends.here);
}

static void do_flap(void *arg)
{
	struct end *end = arg;

	for (int i = 0; i < FLAPS; i++) {
		OK(close(end->fd));
		end->fd = open_at(HERE, end->addr).fd;
	}
}

static void expect_flaps(struct pair ends)
{
	for (int i = 0; i < FLAPS; i++) {
		expect_down(ends.here, ends.there.addr, RDSIB_DOWN_CLOSED, 0);
		expect_up(ends.here, ends.there.addr);
	}
	expect_no_port_event(ends.here);
}

TEST_BOTH(every_close_and_bind_is_told)
{
	struct pair ends = watched_on(node);

	set_rcvbuf(ends.here, MIB);
	RUN_ON(node, do_flap, &ends.there);
	expect_flaps(ends);
}

TEST(resets_lose_and_add_nothing)
{
	struct pair ends = watched_on(PEER);
	struct watch reconnects = watch_session(ends.here, ends.there.addr, "reconnects");

	set_rcvbuf(ends.here, MIB);
	reset_session(ends.here, ends.there.addr);
	RUN_ON(PEER, do_flap, &ends.there);
	reset_session(ends.there, ends.here.addr);
	expect_flaps(ends);
	WAIT_FOR(rise(reconnects));
}

static void watch_over(union address local, union address remote, enum node node)
{
	struct pair ends = { open_at(HERE, local), open_at(node, remote) };

	ends.there.addr.in6.sin6_scope_id = local.in6.sin6_scope_id;
	close_end(watching(ends).there);
	expect_down(ends.here, ends.there.addr, RDSIB_DOWN_CLOSED, 0);
}

TEST_BOTH(ipv6)
{
	watch_over(ipv6_of(HERE), ipv6_of(node), node);
	watch_over(interface_of(HERE).link_local, interface_of(node).link_local, node);
}

TEST_BOTH(watchers_are_independent)
{
	struct pair ends = watched_on(node);
	struct end quits = open_on(HERE), closes = open_on(HERE), bystander = open_on(HERE);

	watching((struct pair){ quits, ends.there });
	watching((struct pair){ closes, ends.there });
	exchange(with_events(bystander), ends.there);
	OK(try_name(quits, RDSIB_UNWATCH, ends.there.addr));
	close_end(closes);
	close_end(ends.there);
	expect_down(ends.here, ends.there.addr, RDSIB_DOWN_CLOSED, 0);
	expect_no_port_event(quits);
	expect_no_port_event(bystander);
}

TEST_BOTH(state_can_be_asked_again)
{
	struct pair ends = watching(watched_on(node));

	set_option(ends.here, SOL_RDS, RDSIB_EVENTS, 0);
	expect_up(with_events(ends.here), ends.there.addr);
	expect_no_port_event(with_events(ends.here));

	OK(try_name(ends.here, RDSIB_UNWATCH, ends.there.addr));
	watching(ends);
	close_end(ends.there);
	expect_down(ends.here, ends.there.addr, RDSIB_DOWN_CLOSED, 0);
	expect_no_port_event(ends.here);
}

TEST(other_sockets_cause_no_notes)
{
	struct pair ends = watched_on(PEER);
	struct watch notes = watch(PEER, "tx_notes");
	struct end other = open_on(PEER);

	exchange(ends.here, other);
	close_end(other);
	close_end(ends.there);
	expect_down(ends.here, ends.there.addr, RDSIB_DOWN_CLOSED, 0);
	CHECK_EQ(rise(notes), 1);
}

TEST(node_never_answers)
{
	struct end here = open_on(HERE);

	watch_port(here, silent_host(62));
	expect_down(here, silent_host(62), RDSIB_DOWN_UNREACHABLE, UNKNOWN);
	expect_no_port_event(here);
	OK(try_name(here, RDSIB_UNWATCH, silent_host(62)));
	evict_session(here, silent_host(62));
}

static struct pair watched_and_cut_off(void)
{
	struct pair ends;

	set_timers(100, scaled(1000));
	ends = watching(open_fresh_pair());
	cut_path(PEER);
	expect_down(ends.here, ends.there.addr, RDSIB_DOWN_UNREACHABLE, UNKNOWN);
	return ends;
}

TEST_WITHIN(node_down_and_up, 20)
{
	struct pair ends = watched_and_cut_off();

	mend_path(PEER);
	expect_up(ends.here, ends.there.addr);
	close_end(ends.there);
	expect_down(ends.here, ends.there.addr, RDSIB_DOWN_CLOSED, 0);
}

TEST_WITHIN(node_restarts_unseen, 30)
{
	struct pair ends;

	setting("RDSIB_GUEST");
	ends = watched_and_cut_off();
	close_end(ends.there);
	reload_peer_unseen();
	ends.there = open_at(PEER, ends.there.addr);
	mend_path(PEER);
	expect_up(ends.here, ends.there.addr);
	kill_end(ends.there);
	expect_down(ends.here, ends.there.addr, RDSIB_DOWN_EXITED, 0);
}

TEST_WITHIN(node_restarts, 30)
{
	struct end here = open_on(HERE);

	setting("RDSIB_GUEST");
	watch_port(here, ipv4_of(PEER));
	expect_up(here, ipv4_of(PEER));
	shell(PEER, "rmmod rdsib && exec guest-load");
	expect_down(here, ipv4_of(PEER), RDSIB_DOWN_RESTARTED, UNKNOWN);
	expect_up(here, ipv4_of(PEER));
	expect_no_port_event(here);
}

TEST_WITHIN(ended_session_is_opened_again, 20)
{
	struct pair ends = watching(open_fresh_pair());

	close_session(ends.there, ends.here.addr);
	expect_down(ends.here, ends.there.addr, RDSIB_DOWN_RESTARTED, UNKNOWN);
	expect_up(ends.here, ends.there.addr);
	evict_session(ends.here, ends.there.addr);
	expect_down(ends.here, ends.there.addr, RDSIB_DOWN_RESTARTED, UNKNOWN);
	expect_up(ends.here, ends.there.addr);
}

TEST_WITHIN(idle_session_stays_while_watched, 20)
{
	struct pair ends, unwatched = open_pair(FRESH_TOS + 8);

	for (enum node node = HERE; node <= PEER; node++)
		set_sysctl(node, "idle_close_s", 1);
	ends = watching(open_fresh_pair());
	exchange(unwatched.here, unwatched.there);
	await_no_session(unwatched);
	expect_no_port_event(ends.here);
	OK(try_name(ends.here, RDSIB_UNWATCH, ends.there.addr));
	await_no_session(ends);
}

TEST(overflow_is_told)
{
	struct pair ends = watched_on(HERE);
	struct watch lost = watch(HERE, "events_lost");
	struct rdsib_event event;
	unsigned int read = 0;

	set_rcvbuf(ends.here, SMALL_BUFFER);
	do_flap(&ends.there);
	/* There is room again after the first, but nothing may follow a gap unannounced. */
	expect_down(ends.here, ends.there.addr, RDSIB_DOWN_CLOSED, 0);
	close_end(ends.there);
	while ((event = next_port_event(ends.here)).type != RDSIB_EVENT_OVERFLOW)
		CHECK_EQ(event.type, ++read % 2 ? RDSIB_EVENT_PORT_UP : RDSIB_EVENT_PORT_DOWN);
	CHECK_EQ(read + event.count, 2 * FLAPS);
	CHECK_EQ(rise(lost), event.count);
	expect_no_event(ends.here);

	set_option(ends.here, SOL_RDS, RDSIB_EVENTS, 0);
	expect_down(with_events(ends.here), ends.there.addr, RDSIB_DOWN_CLOSED, UNKNOWN);
	expect_up(ends.here, open_at(HERE, ends.there.addr).addr);
}

static int try_watch(struct end end, unsigned int port)
{
	return try_name(end, RDSIB_WATCH, with_port(ipv4_of(PEER), port));
}

TEST(limit_of_a_user)
{
	struct end first = open_as(SOME_USER, HERE), second = open_as(SOME_USER, HERE);
	struct end admin = open_on(HERE);

	set_sysctl(HERE, "max_user_watches", 2);
	OK(try_watch(first, 100));
	OK(try_watch(second, 101));
	FAILS(try_watch(second, 102), ENOSPC);
	OK(try_watch(second, 101));
	OK(try_watch(open_as(OTHER_USER, HERE), 102));
	for (unsigned int port = 100; port < 105; port++)
		OK(try_watch(admin, port));

	OK(try_name(second, RDSIB_UNWATCH, with_port(ipv4_of(PEER), 101)));
	OK(try_watch(second, 102));
	FAILS(try_watch(second, 103), ENOSPC);
	close_end(first);
	OK(try_watch(second, 103));
}

TEST_WITHIN(limit_of_a_session, 30)
{
	struct pair ends = open_fresh_pair();
	struct watch refused = watch(PEER, "notes_refused");
	unsigned int last = address_port(ends.there.addr);
	struct end other = open_beside(ends.here);

	for (unsigned int i = MOST_A_SESSION - 1; i; i--)
		OK(try_watch(ends.here, (last + i) % 65536));
	watching((struct pair){ other, ends.there });
	FAILS(try_watch(ends.here, last - 1), ENOSPC);
	OK(try_watch(ends.here, last));
	CHECK_EQ(rise(refused), 0);
	close_end(ends.here);
	close_end(other);
	close_all_sessions(HERE);
}

TEST(bad_arguments)
{
	struct end here = open_on(HERE), unbound = { .fd = rds_socket() };
	union address there = open_on(PEER).addr, other_family = there;
	const rds_tos_t tos = 8;

	other_family.sa.sa_family = AF_UNIX;
	for (int option = RDSIB_WATCH; option <= RDSIB_UNWATCH; option++) {
		FAILS(try_name(unbound, option, there), ENOTCONN);
		FAILS(try_name(here, option, group_for(here)), EINVAL);
		FAILS(try_name(here, option, with_port(ip("0.0.0.0"), 100)), EINVAL);
		FAILS(try_name(here, option, with_port(ipv6_of(PEER), 100)), EOPNOTSUPP);
		FAILS(try_name(here, option, other_family), EINVAL);
		FAILS(try_option(here, option, &there, sizeof(there.in) - 1), EINVAL);
		FAILS(try_option(here, option, &there, 0), EINVAL);
		FAILS(setsockopt(here.fd, SOL_RDS, option, BAD_POINTER, sizeof(there.in)), EFAULT);
	}
	FAILS(try_name(here, RDSIB_UNWATCH, there), ENOENT);
	OK(try_name(here, RDSIB_WATCH, there));
	FAILS(ioctl(here.fd, SIOCRDSSETTOS, &tos), EINVAL);
}
