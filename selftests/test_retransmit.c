// SPDX-License-Identifier: GPL-2.0
/*
 * Packets pass in bursts, so soft-RoCE sends them again, and gets their acks in the
 * middle of that. It takes two CPUs for us to overtake it, as on the debug kernel.
 */
#include "lib/netem.h"
#include "lib/ways.h"

#define PIECES		24
#define ROUNDS		4
/* Many a round trip takes longer than the owner's ack timeout, but none takes eight of them. */
#define ACK_TIMEOUT_MS	268
#define BURSTS		"slot 100ms 500ms"
#define NO_BURSTS	"slot 0ms 0ms"
#define BURSTS_MS	1500

/* Each piece is a step. Their lengths differ, so no key fits the step that had it before. */
static struct scene scene_in_pieces(struct rds_iovec *pieces)
{
	size_t len = 0;
	struct scene s;

	for (size_t i = 0; i < PIECES; i++)
		len += pieces[i].bytes = i % 3 ? 200 * KIB + i : i + 1;
	prepare_netem();
	set_ack_timeout(PEER, ACK_TIMEOUT_MS);
	s = open_scene(PEER, len);
	for (size_t i = 0, offset = 0; i < PIECES; offset += pieces[i++].bytes)
		pieces[i] = part(s.local, offset, pieces[i].bytes).vec;
	return s;
}

/*
 * Bursts shrink the window, and then leave too little to send again. So they end before the
 * read does, and the rest of it opens the window for the next round.
 */
static void read_through_bursts(struct scene s, struct operation operation)
{
	scribble(s.local);
	set_netem(BURSTS);
	start(s.user, operation, 0);
	sleep_ms(BURSTS_MS);
	set_netem(NO_BURSTS);
	CHECK_EQ(status_of(s.user, 0), RDS_RDMA_SUCCESS);
	expect_one(s.region.owner, s.user.addr, NOTE_SIZE, 0);
	CHECK_EQ(digest(s.local), digest(s.region.memory));
}

TEST_WITHIN(keys_outlast_retransmission, 60)
{
	struct rds_iovec pieces[PIECES];
	struct scene s = scene_in_pieces(pieces);
	struct operation operation = read_from(s.region, 0, s.local);
	const struct ways ways = watch_ways();
	struct watch reconnects;
	int64_t duplicates;

	operation.transfer.local_vec_addr = (uintptr_t)pieces;
	operation.transfer.nr_local = PIECES;
	CHECK_EQ(perform(s.user, operation), RDS_RDMA_SUCCESS);
	reconnects = watch_session(s.user, s.region.owner.addr, "reconnects");
	duplicates = duplicate_packets(HERE);

	/* The bursts are random, so go on until some packet has been sent again. */
	for (int round = 0; round < ROUNDS || duplicate_packets(HERE) == duplicates; round++)
		read_through_bursts(s, operation);
	CHECK_EQ(rise(reconnects), 0);
	CHECK_EQ(in_frames(&ways), 0);
}
