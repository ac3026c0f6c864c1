// SPDX-License-Identifier: GPL-2.0
/*
 * Packets pass in bursts, so soft-RoCE sends them again, and gets their acks in the
 * middle of that. It takes two CPUs for us to overtake it, as on the debug kernel.
 */
#include "lib/netem.h"
#include "lib/netlink.h"
#include "lib/remote.h"

#define PIECES		24

static struct scene bursty_scene(size_t len)
{
	struct scene s;

	prepare_netem();
	s = open_scene(PEER, len);
	exchange(s.user, s.region.owner);
	set_netem("slot 40ms 200ms");
	return s;
}

/* Each piece is a step. Their lengths differ, so no key fits the step that had it before. */
TEST_WITHIN(keys_outlast_retransmission, 60)
{
	struct rds_iovec pieces[PIECES];
	struct watch reconnects;
	size_t len = 0;
	struct scene s;

	for (size_t i = 0; i < PIECES; i++)
		len += pieces[i].bytes = i % 3 ? 200 * KIB + i : i + 1;
	s = bursty_scene(len);
	reconnects = watch_session(s.user, s.region.owner.addr, "reconnects");
	for (size_t i = 0, offset = 0; i < PIECES; offset += pieces[i++].bytes)
		pieces[i] = part(s.local, offset, pieces[i].bytes).vec;

	for (int round = 0; round < 2; round++) {
		struct operation operation = read_from(s.region, 0, s.local);

		operation.transfer.local_vec_addr = (uintptr_t)pieces;
		operation.transfer.nr_local = PIECES;
		scribble(s.local);
		CHECK_EQ(perform(s.user, operation), RDS_RDMA_SUCCESS);
		CHECK_EQ(digest(s.local), digest(s.region.memory));
	}
	CHECK_EQ(rise(reconnects), 0);
}
