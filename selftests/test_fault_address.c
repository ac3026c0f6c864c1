// SPDX-License-Identifier: GPL-2.0
/* An address moves from the peer to this node, or the other way, under a session. */
#include <inttypes.h>
#include <stdio.h>

#include "lib/events.h"
#include "lib/netlink.h"
#include "lib/system.h"

/* Short enough never to be split between two frames. */
#define LEN		1000
/* More than can be under way when the news of a stall comes. */
#define FLOOD		1500
#define PORT		4100
#define SLOW_PORT	4101

/* An address that neither guest has, on the network of their first ports. */
struct spare {
	const char *host, *rest;
	const char *gid_end;
	union address (*address_of)(enum node node);
};

static const struct spare ipv4 = { "10.77.0.50", "/16", "0a4d:0032", ipv4_of };
static const struct spare ipv6 = { "fd77::50", "/64 nodad", "0000:0050", ipv6_of };

/* The sockets that one node has on the spare address. */
struct owner {
	struct end quick, slow;
};

struct move {
	const struct spare *spare;
	struct end user;	/* on this node, at an address that stays */
	struct owner old, new;
	struct watch in_doubt, evicted, refused;
	char stamp[48];
};

static void add_address(enum node node, const struct spare *spare)
{
	shell(node, "exec ip address add dev eth1 %s%s", spare->host, spare->rest);
	/* A RoCE device learns of it a little later. */
	if (!on_iwarp())
		shell(node, "until grep -qs %s$ %s; do sleep 0.01; done", spare->gid_end,
		      "/sys/class/infiniband/rxe1/ports/1/gids/?");
}

static void delete_address(enum node node, const struct spare *spare)
{
	shell(node, "exec ip address del dev eth1 %s%s", spare->host, spare->rest);
}

/* While a node does not have the address itself, it takes it to be the other's. */
static void prepare_node(enum node node, const struct spare *spare)
{
	const char *host = spare->host;

	shell(node, "exec ip neighbour replace %s dev eth1 lladdr 52:54:00:00:01:0%d", host,
	      node == HERE ? 2 : 1);
	defer_shell(node, "rdsctl session close %s force >/dev/null 2>&1;"
		    "rdsctl session close local %s force >/dev/null 2>&1;"
		    "exec ip neighbour flush to %s nud all", host, host, host);
}

static struct owner take_address(enum node node, const struct spare *spare)
{
	struct owner owner;

	defer_shell(node, "exec ip address flush dev eth1 to %s", spare->host);
	add_address(node, spare);
	owner.quick = open_at(node, with_port(ip(spare->host), PORT));
	owner.slow = open_at(node, with_port(ip(spare->host), SLOW_PORT));
	return owner;
}

/* The next owner binds beforehand, or what waits for it could meet an empty port. */
static struct move prepare_move(const struct spare *spare, enum node to)
{
	struct move move = {
		.spare = spare,
		.in_doubt = watch(HERE, "drop_peer_restarted"),
		.evicted = watch(HERE, "sessions_evicted"),
		.refused = watch(HERE, "sessions_refused"),
	};

	setting("RDSIB_GUEST");
	/* Soft-RoCE cannot route a packet from an address that is gone, and never recovers. */
	if (to == HERE)
		defer_shell(PEER, "rdma link del ${RDSIB_PROVIDER}1 && exec guest-port 1");
	prepare_node(HERE, spare);
	prepare_node(PEER, spare);
	move.new = take_address(to, spare);
	delete_address(to, spare);
	move.old = take_address(to == HERE ? PEER : HERE, spare);

	snprintf(move.stamp, sizeof(move.stamp), "rdsib selftest %" PRId64, now_ms());
	shell(HERE, "echo %s >/dev/kmsg", move.stamp);
	move.user = with_events(open_at(HERE, spare->address_of(HERE)));
	exchange(move.user, move.old.quick);
	WAIT_FOR(!unacked(move.user) && !unacked(move.old.quick));
	return move;
}

static void move_address(const struct move *move)
{
	delete_address(move->old.quick.node, move->spare);
	add_address(move->new.quick.node, move->spare);
}

static void expect_converted(const struct move *move, int in_doubt)
{
	const struct end owner = move->new.quick;

	WAIT_FOR(!unacked(move->user) && !unacked(owner));
	CHECK_EQ(session_of(move->user, owner.addr).state,
		 owner.node == HERE ? RDSIB_SESSION_STATE_LOCAL : RDSIB_SESSION_STATE_UP);
	expect_nothing(owner);
	expect_nothing(move->old.quick);
	CHECK_EQ(rise(move->in_doubt), in_doubt);
	CHECK_EQ(rise(move->evicted) + rise(move->refused), 0);
	shell(HERE, "! dmesg | sed '1,/%s/d' | grep max_sessions", move->stamp);
}

static void new_owner_sends_first(const struct spare *spare, enum node to)
{
	struct move move = prepare_move(spare, to);

	move_address(&move);
	exchange(move.new.quick, move.user);
	expect_converted(&move, 0);
}

static void user_sends_first(const struct spare *spare, enum node to)
{
	struct move move = prepare_move(spare, to);

	move_address(&move);
	exchange(move.user, move.new.quick);
	expect_converted(&move, 0);
}

/* Returns the number of the first message that the stall holds back. */
static unsigned int flood_slow_port(const struct move *move)
{
	const union address to = move->old.slow.addr;

	set_rcvbuf(move->old.slow, SMALL_BUFFER);
	set_sndbuf(move->user, 4 * MIB);
	cut_path(HERE);
	send_many(move->user, to, LEN, FLOOD);
	mend_path(HERE);
	WAIT_FOR(session_of(move->user, to).stalled_count &&
		 !session_of(move->user, to).unacked_bytes);
	CHECK_GE(unacked(move->user), LEN);
	return FLOOD - unacked(move->user) / LEN;
}

static void backlog_comes_here(const struct spare *spare)
{
	struct move move = prepare_move(spare, HERE);
	unsigned int held = flood_slow_port(&move);

	/* The first message arrives, but no ack returns. The second never leaves. */
	cut_path(PEER);
	send_one(move.user, move.old.quick.addr, LEN, 0);
	expect_one(move.old.quick, move.user.addr, LEN, 0);
	reset_session(move.user, move.old.quick.addr);
	WAIT_FOR(session_of(move.user, move.old.quick.addr).state != RDSIB_SESSION_STATE_UP);
	send_one(move.user, move.old.quick.addr, LEN, 1);

	move_address(&move);
	expect_one(move.new.quick, move.user.addr, LEN, 1);
	while (held < FLOOD)
		expect_one(move.new.slow, move.user.addr, LEN, held++);
	exchange(move.user, move.new.slow);
	expect_one_restart(move.user, move.new.quick.addr, 1);
	expect_converted(&move, 1);
}

static void backlog_goes_to_the_peer(const struct spare *spare)
{
	struct move move = prepare_move(spare, PEER);
	struct end filler = open_at(HERE, spare->address_of(HERE));

	/* The user's session learns of a stall that another caused only once it has a message. */
	set_tos(filler, FRESH_TOS);
	set_rcvbuf(move.old.slow, SMALL_BUFFER);
	send_until_stalled(filler, move.old.slow.addr, LEN);
	send_one(move.user, move.old.slow.addr, LEN, 1000);
	CHECK_EQ(unacked(move.user), LEN);

	move_address(&move);
	expect_one(move.new.slow, move.user.addr, LEN, 1000);
	exchange(move.user, move.new.slow);
	expect_converted(&move, 0);
}

/* The new owner's port has the number of the one that the replies were for. */
TEST_WITHIN(replies_do_not_follow_an_address, 15)
{
	struct move move = prepare_move(&ipv4, HERE);
	const struct end asker = move.old.slow;

	set_rcvbuf(asker, SMALL_BUFFER);
	send_until_stalled(move.user, asker.addr, LEN);
	OK(cancel(move.user.fd, asker.addr));
	send_many(asker, ipv4_of(HERE), 0, 3);
	WAIT_FOR(!unacked(asker));

	move_address(&move);
	exchange(move.user, move.new.quick);
	expect_nothing(move.new.slow);
}

#define TEST_FAMILIES(name, scenario, ...)			\
	TEST_WITHIN(name, 15)					\
	{							\
		scenario(&ipv4, ##__VA_ARGS__);			\
	}							\
	TEST_WITHIN(name##_ipv6, 15)				\
	{							\
		scenario(&ipv6, ##__VA_ARGS__);			\
	}

TEST_FAMILIES(comes_here_and_sends, new_owner_sends_first, HERE)
TEST_FAMILIES(comes_here_and_receives, user_sends_first, HERE)
TEST_FAMILIES(comes_here_with_a_backlog, backlog_comes_here)
TEST_FAMILIES(goes_to_the_peer_and_sends, new_owner_sends_first, PEER)
TEST_FAMILIES(goes_to_the_peer_and_receives, user_sends_first, PEER)
TEST_FAMILIES(goes_to_the_peer_with_a_backlog, backlog_goes_to_the_peer)
