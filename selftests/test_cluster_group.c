// SPDX-License-Identifier: GPL-2.0
/* A group on three and four guests, through resets, kills, restarts and partitions. */
#include <stdio.h>

#include "lib/netlink.h"
#include "lib/presence.h"
#include "lib/system.h"

#define UNKNOWN		RDSIB_COUNT_UNKNOWN
#define ROOMY		(8 * MIB)
#define NEIGHBOUR	"neigh replace 10.77.0.%d dev eth1 nud permanent lladdr 52:54:00:00:%s:0%d\n"
#define BIT(node)	(1U << (node))

/* Each node has two members, so those of node N are member[2 * N] and the next. */
struct club {
	struct end member[2 * NODES];
	size_t count;
	union address group;
};

static struct club club_of(unsigned int nodes)
{
	struct club club = { .count = 2 * nodes };

	for (size_t i = 0; i < club.count; i++) {
		club.member[i] = open_on(i / 2);
		set_sndbuf(club.member[i], ROOMY);
		set_rcvbuf(club.member[i], ROOMY);
	}
	club.group = form_group(club.member, club.count);
	return club;
}

static void check_whole(const struct club *club)
{
	check_all_hear_all(club->member, club->count, club->group);
	for (size_t i = 0; i < club->count; i++)
		CHECK_EQ(count_members(club->member[i]), club->count - 1);
}

static void do_set_neighbours(void *commands)
{
	FILE *batch = popen("exec ip -batch -", "w");

	CHECK(batch);
	fputs(commands, batch);
	CHECK_EQ(pclose(batch), 0);
}

struct commands {
	char text[NODES * sizeof(NEIGHBOUR)];
};

/* Frames for a MAC address that nobody has are lost in silence. vm/run gives the true ones. */
static struct commands neighbours(unsigned int others, bool reachable)
{
	struct commands commands = { "" };
	int len = 0;

	for (int node = HERE; node < NODES; node++)
		if (others & BIT(node))
			len += sprintf(commands.text + len, NEIGHBOUR, node + 1,
				       reachable ? "01" : "ff", node + 1);
	return commands;
}

/* @a and @b are sets of nodes. */
static void set_reach(unsigned int a, unsigned int b, bool reachable)
{
	for (enum node node = HERE; node < NODES; node++) {
		unsigned int others = (a & BIT(node)) ? b : (b & BIT(node)) ? a : 0;
		struct commands now = neighbours(others, reachable);
		struct commands undo = neighbours(others, true);

		if (others && !reachable)
			DEFER(node, do_set_neighbours, &undo);
		if (others)
			RUN_ON(node, do_set_neighbours, &now);
	}
}

TEST_WITHIN(strangers_meet_by_multicast, 40)
{
	struct end all[NODES];
	union address group;

	for (enum node node = HERE; node < NODES; node++) {
		close_all_sessions(node);
		all[node] = open_on(node);
	}
	group = group_for(all[HERE]);
	for (enum node node = HERE; node < NODES; node++)
		joined(all[node], group);
	for (enum node node = HERE; node < NODES; node++)
		expect_joins(all[node], all, NODES);
	check_all_hear_all(all, NODES, group);
}

TEST_WITHIN(crosses_to_each_node_once, 30)
{
	struct club club = club_of(4);
	struct watch legs = watch(HERE, "tx_group_messages"), fanned[NODES];
	struct end sender = club.member[0];

	for (enum node node = HERE; node < NODES; node++)
		fanned[node] = watch(node, "rx_group_messages");
	for (unsigned int i = 0; i < 10; i++)
		send_for_receipt(sender, club.group, 8 * KIB, i);
	for (unsigned int i = 0; i < 10; i++)
		expect_receipt(sender, i, RDS_RDMA_SUCCESS);
	CHECK_EQ(rise(legs), 10 * NODES);
	for (enum node node = HERE; node < NODES; node++)
		CHECK_EQ(rise(fanned[node]), 10);
	for (size_t i = 1; i < club.count; i++)
		expect_many(club.member[i], sender.addr, 8 * KIB, 10);
	check_whole(&club);
}

/* Messages of different senders may mix, but each sender's keep their order. */
static void expect_from_every_node(const struct club *club, size_t index, size_t len,
				   unsigned int count)
{
	unsigned int next[NODES] = { 0 }, senders = NODES - (index % 2 == 0);
	struct end at = club->member[index];

	for (unsigned int i = 0; i < senders * count; i++) {
		union address from = next_sender(at);
		enum node node = HERE;

		while (node < FOURTH && from.in.sin_addr.s_addr != ipv4_of(node).in.sin_addr.s_addr)
			node++;
		expect_one(at, club->member[2 * node].addr, len, next[node]++);
	}
}

TEST_WITHIN(all_send_through_resets, 60)
{
	struct club club = club_of(4);
	struct watch reconnects[NODES];

	for (enum node node = HERE; node < NODES; node++)
		reconnects[node] = watch(node, "reconnects");
	for (enum node node = HERE; node < NODES; node++) {
		struct end sender = club.member[2 * node];

		send_many(sender, club.group, 40 * KIB, 4);
		reset_session(sender, ipv4_of((node + 1) % NODES));
	}
	for (size_t i = 0; i < club.count; i++)
		expect_from_every_node(&club, i, 40 * KIB, 4);
	for (enum node node = HERE; node < NODES; node++)
		WAIT_FOR(rise(reconnects[node]) >= 2);
	check_whole(&club);
	for (size_t i = 0; i < club.count; i++)
		CHECK_EQ(poll_for(club.member[i], POLLIN, 0), 0);
}

TEST_WITHIN(stalled_member_holds_up_all_until_it_is_killed, 30)
{
	struct club club = club_of(3);
	struct end sender = club.member[0], slow = club.member[--club.count];
	unsigned int count;

	set_rcvbuf(slow, SMALL_BUFFER);
	count = send_until_stalled(sender, club.group, KIB);
	kill_end(slow);
	send_for_receipt(sender, club.group, KIB, count);
	expect_receipt(sender, count, RDS_RDMA_SUCCESS);
	for (size_t i = 0; i < club.count; i++) {
		struct rdsib_event event = next_port_event(club.member[i]);

		CHECK(event.port == slow.addr.in.sin_port && event.reason == RDSIB_DOWN_EXITED);
		/* Only the first node has sent it anything. */
		CHECK_EQ(!!event.count, club.member[i].node == HERE);
		if (i)
			expect_many(club.member[i], sender.addr, KIB, count + 1);
	}
	check_whole(&club);
}

TEST_WITHIN(halves_go_on_and_meet_again, 60)
{
	const unsigned int ours = BIT(HERE) | BIT(PEER), theirs = BIT(THIRD) | BIT(FOURTH);
	struct club club = club_of(4);
	const struct end *half[] = { club.member, club.member + 4 };

	set_reach(ours, theirs, false);
	send_for_receipt(club.member[0], club.group, 10, 77);
	for (size_t i = 0; i < club.count; i++)
		expect_leaves(club.member[i], half[i < 4], 4, RDSIB_DOWN_UNREACHABLE, UNKNOWN);
	expect_receipt(club.member[0], 77, RDS_RDMA_SUCCESS);
	for (size_t i = 1; i < 4; i++)
		expect_one(club.member[i], club.member[0].addr, 10, 77);
	check_all_hear_all(half[0], 4, club.group);
	check_all_hear_all(half[1], 4, club.group);

	set_reach(ours, theirs, true);
	for (size_t i = 0; i < club.count; i++)
		expect_joins(club.member[i], half[i < 4], 4);
	send_one(club.member[0], club.group, 30, 0);
	for (size_t i = 1; i < club.count; i++) {
		if (i >= 4)
			pass_over_in_doubt(club.member[i], club.member[0].addr, 10, 77);
		expect_one(club.member[i], club.member[0].addr, 30, 0);
	}
	check_whole(&club);
}

/* Each node has its own view, and the one in the middle sees no change. */
TEST_WITHIN(two_of_three_lose_each_other, 60)
{
	struct club club = club_of(3);
	const struct end *first = club.member, *middle = first + 2, *third = first + 4;

	set_reach(BIT(HERE), BIT(THIRD), false);
	for (int i = 0; i < 2; i++) {
		expect_leaves(first[i], third, 2, RDSIB_DOWN_UNREACHABLE, UNKNOWN);
		expect_leaves(third[i], first, 2, RDSIB_DOWN_UNREACHABLE, UNKNOWN);
	}
	send_one(*middle, club.group, 10, 0);
	send_one(*first, club.group, 10, 1);
	expect_one(*first, middle->addr, 10, 0);
	expect_one(*third, middle->addr, 10, 0);
	expect_one(*middle, first->addr, 10, 1);

	set_reach(BIT(HERE), BIT(THIRD), true);
	expect_joins(*first, third, 2);
	expect_joins(*third, first, 2);
	send_one(*first, club.group, 10, 2);
	expect_one(*third, first->addr, 10, 2);
	expect_no_port_event(*middle);
}

TEST_WITHIN(dead_node_blocks_nobody_and_comes_back, 60)
{
	const unsigned int living = BIT(HERE) | BIT(PEER) | BIT(THIRD), count = 30;
	struct club club = club_of(4);
	struct end sender = club.member[0], *dead = &club.member[2 * FOURTH];

	/* These are more than the send buffer holds, so the sender waits for the verdict. */
	set_sndbuf(sender, SMALL_BUFFER);
	set_reach(living, BIT(FOURTH), false);
	send_many(sender, club.group, KIB, count);
	for (size_t i = 0; i < 2 * FOURTH; i++) {
		expect_leaves(club.member[i], dead, 2, RDSIB_DOWN_UNREACHABLE, UNKNOWN);
		if (i)
			expect_many(club.member[i], sender.addr, KIB, count);
	}

	kill_end(dead[0]);
	kill_end(dead[1]);
	shell(FOURTH, "rmmod rdsib && exec guest-load");
	for (int i = 0; i < 2; i++)
		dead[i] = joined(open_at(FOURTH, dead[i].addr), club.group);
	set_reach(living, BIT(FOURTH), true);
	for (size_t i = 0; i < club.count; i++)
		expect_joins(club.member[i], i < 2 * FOURTH ? dead : club.member,
			     i < 2 * FOURTH ? 2 : club.count);
	check_whole(&club);
}
