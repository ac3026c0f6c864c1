// SPDX-License-Identifier: GPL-2.0
#include "ways.h"

#include "netem.h"
#include "system.h"

struct ways watch_ways(void)
{
	struct ways ways;

	for (enum node node = HERE; node <= PEER; node++) {
		ways.all[node] = watch(node, "tx_operations");
		ways.framed[node] = watch(node, "tx_operations_framed");
	}
	return ways;
}

int64_t in_frames(const struct ways *ways)
{
	return rise(ways->framed[HERE]) + rise(ways->framed[PEER]);
}

int64_t by_rdma(const struct ways *ways)
{
	return rise(ways->all[HERE]) + rise(ways->all[PEER]) - in_frames(ways);
}

struct ways use_rdma(void)
{
	set_sysctl(HERE, "remote_copy_kb", 0);
	set_sysctl(PEER, "remote_copy_kb", 0);
	return watch_ways();
}

static void do_find_framing(void *found)
{
	*(bool *)found = !access("/proc/sys/net/rds/remote_copy_kb", F_OK);
}

bool both_nodes_frame(void)
{
	bool here = false, there = false;

	RUN_ON(HERE, do_find_framing, &here);
	RUN_ON(PEER, do_find_framing, &there);
	return here && there;
}

struct scene connected_scene(size_t len)
{
	struct pair ends = open_fresh_pair();

	exchange(ends.here, ends.there);
	WAIT_FOR(!unacked(ends.here) && !unacked(ends.there));
	return scene_between(ends.here, ends.there, len);
}

void reset_from(enum node node, struct scene s)
{
	if (node == HERE)
		reset_session(s.user, s.region.owner.addr);
	else
		reset_session(s.region.owner, s.user.addr);
}

void check_passes_backlog(struct end user, struct operation operation, struct end from,
			  struct end to)
{
	const int count = 16;

	set_sndbuf(from, 2 * count * MIB);
	set_rcvbuf(to, 4 * count * MIB);
	send_many(from, to.addr, MIB, count);
	CHECK_EQ(perform(user, operation), RDS_RDMA_SUCCESS);
	CHECK_GE(unacked(from), 2 * MIB);
	set_netem("rate 1gbit");
	expect_many(to, from.addr, MIB, count);
}
