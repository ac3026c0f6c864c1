// SPDX-License-Identifier: GPL-2.0
/* Each seed is a time of faults, then a calm in which everything must come right. */

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sim.h"

#define MAX_FAULTY_STEPS	1200
/* Far more than every message of a seed could take, in the smallest pieces. */
#define MAX_STEPS_AT_ONCE	2000000
#define MAX_CALM_WAKES		100
#define IDLE_WAKES		4
#define NO_SLOW_PORT		(-1)
/* From this many seeds on, a path that was never taken is a fault of the simulation. */
#define SEEDS_FOR_ALL_PATHS	2000

struct world world;
u64 paths[PATH_COUNT];

void broken(const char *file, int line, const char *promise)
{
	fprintf(stderr, "seed %llu, %llu ms, %s:%d: %s\n", world.seed, world.now, file, line,
		promise);
	_Exit(1);
}

static void read_ports(int slow_port)
{
	for (int side = 0; side < 2; side++)
		for (int port = PORT_A; port <= PORT_B; port++)
			if (port != slow_port)
				receive_read(world.at[side], port);
}

static void run_until_quiet(int slow_port)
{
	u32 steps = 0;

	do {
		while (fabric_step())
			require(++steps < MAX_STEPS_AT_ONCE, "traffic ends when all is said");
		read_ports(slow_port);
	} while (fabric_step());
}

/* These hold with no time passing, so no heartbeat can hide a lost wake-up. */
static void check_quiet_link(const struct node *node, const struct node *peer, int slow_port)
{
	const struct rdsib_proto *proto = &node->proto;
	const struct rdsib_proto_link *link = &proto->link;

	require(link->ready_received, "a handshake finishes");
	require(!rdsib_proto_closing(proto), "a close finishes");
	require(rdsib_control_may_send(proto), "control credits come back");
	require(rdsib_credits_ours(&link->data), "data credits come back");
	require(rdsib_credits_ring(&link->data) == link->ring_target, "a ring reaches its size");
	require(link->ack_wanted <= proto->acked, "a wanted ack comes at once");
	require(!rdsib_grant_held(&proto->rx_grant), "no grant stays set aside");
	require(!proto->stalled.all && proto->stalled.ports.count == peer->proto.news.ports.count,
		"both ends agree on the stalls");
	for (int flow = 0; flow < FLOWS; flow++)
		require(!node->flows[flow] || flow % PORTS == slow_port,
			"only a stalled port's messages wait");
}

static u64 next_deadline(void)
{
	/* Until a dead link times out, its owner may refuse any number of attempts. */
	for (int side = 0; side < 2; side++)
		if (world.at[side]->end && !fabric_healthy(world.at[side]->end) && one_in(2))
			return session_deadline(world.at[side]);
	return min(session_deadline(world.at[0]), session_deadline(world.at[1]));
}

static void wake(int slow_port)
{
	u64 deadline;

	run_until_quiet(slow_port);
	for (int side = 0; side < 2; side++)
		if (fabric_healthy(world.at[side]->end))
			check_quiet_link(world.at[side], world.at[!side], slow_port);

	/* Handshakes that are unfinished by now meet their deadline. */
	for_each_link(link)
		for (int side = 0; side < 2; side++)
			if (link->ends[side].state != END_GONE && link->ends[side].state != END_UP)
				session_abandon(&link->ends[side]);
	deadline = next_deadline();
	if (deadline != NEVER)
		world.now = max(world.now, deadline);
	session_tick(world.at[0]);
	session_tick(world.at[1]);
}

static bool knows_of_stall(void)
{
	return rdsib_stall_view_any(&world.at[0]->proto.stalled) ||
	       rdsib_stall_view_any(&world.at[1]->proto.stalled);
}

static void settle(void)
{
	u32 wakes = 0;

	while (!ledger_settled(PORT_B)) {
		require(++wakes < MAX_CALM_WAKES, "all is delivered, even beside a slow port");
		wake(PORT_B);
	}
	while (!ledger_settled(NO_SLOW_PORT)) {
		require(++wakes < MAX_CALM_WAKES, "all is delivered");
		wake(NO_SLOW_PORT);
	}
	for (u32 i = 0; i < IDLE_WAKES || knows_of_stall(); i++) {
		require(i < MAX_CALM_WAKES, "no stall outlives its cause");
		wake(NO_SLOW_PORT);
	}
}

static void simulate(u64 seed)
{
	u32 pace;

	world = (struct world) {
		.seed = seed, .random = seed, .faulty = true,
		.at = { &world.nodes[0], &world.nodes[1] },
	};
	world.now = random_id() >> 24;
	for (size_t i = 0; i < ARRAY_SIZE(world.nodes); i++)
		session_boot(&world.nodes[i]);
	fabric_shuffle_speeds();

	pace = 2 + below(14);
	for (u32 steps = below(MAX_FAULTY_STEPS); steps; steps--)
		if (one_in(pace) || !fabric_step())
			act_at_random();
	end_faults();
	settle();

	for (size_t i = 0; i < ARRAY_SIZE(world.nodes); i++)
		rdsib_proto_destroy(&world.nodes[i].proto);
}

static bool report_paths(void)
{
	static const char *const names[] = {
#define X(name) #name,
		PATHS(X)
#undef X
	};
	bool all = true;

	for (int path = 0; path < PATH_COUNT; path++) {
		printf("%-18s %llu\n", names[path], paths[path]);
		all &= paths[path] != 0;
	}
	return all;
}

static bool parse(const char *text, u64 *number)
{
	char *end;

	errno = 0;
	*number = strtoull(text, &end, 10);
	return *text >= '0' && *text <= '9' && !*end && !errno;
}

int main(int argc, char **argv)
{
	u64 first, count;

	if (argc != 3 || !parse(argv[1], &first) || !parse(argv[2], &count)) {
		fprintf(stderr, "usage: %s FIRST_SEED COUNT\n", argv[0]);
		return 2;
	}
	for (u64 i = 0; i < count; i++)
		simulate(first + i);
	if (!report_paths() && count >= SEEDS_FOR_ALL_PATHS) {
		fprintf(stderr, "a path was never taken\n");
		return 1;
	}
	printf("%llu seeds passed\n", count);
	return 0;
}
