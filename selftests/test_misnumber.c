// SPDX-License-Identifier: GPL-2.0
/*
 * Soft-RoCE is led to number its packets too high, as architecture.rst describes. A busy host can
 * make it miss that, but cannot fail a case.
 */
#include "lib/netem.h"
#include "lib/presence.h"
#include "lib/system.h"
#include "lib/ways.h"

/* With these timers no heartbeat comes in between, and the ack timeout is at its longest. */
#define HEARTBEAT_MS	30000
#define PEER_TIMEOUT_MS	120000
#define ACK_TIMEOUT_MS	1200
/* Soft-RoCE stops in the middle of a request when so many of its packets are still queued. */
#define QUEUE_LIMIT	65
/* A frame of this payload is a full one, of 8 packets. */
#define FULL_FRAME	(32 * KIB - 44)
#define FRAME_PACKETS	8
#define PADDING		8

static void prepare(void)
{
	prepare_netem();
	set_timers(HEARTBEAT_MS, PEER_TIMEOUT_MS);
}

static void open_window(struct end from, struct end to)
{
	for (int round = 0; round < 4; round++) {
		send_many(from, to.addr, 64 * KIB, 2);
		expect_many(to, from.addr, 64 * KIB, 2);
	}
	WAIT_FOR(!unacked(from));
}

/*
 * The node's @packets are held, and begin with a full frame. It sends them again until it stops
 * within that frame, and then gets the answers to the first @passed.
 */
static void ack_in_mid_resend(enum node node, int packets, int passed)
{
	sleep_ms(QUEUE_LIMIT / packets * ACK_TIMEOUT_MS);
	pass_packets(node, passed);
	sleep_ms(ACK_TIMEOUT_MS / 16);
}

/* The peer has half of the second frame when the first comes again, with the second's numbers. */
TEST_WITHIN(frame_is_not_spliced, 40)
{
	struct pair ends;

	prepare();
	ends = open_fresh_pair();
	open_window(ends.here, ends.there);

	hold_packets(HERE);
	send_one(ends.here, ends.there.addr, 2 * FULL_FRAME, 0);
	ack_in_mid_resend(HERE, 2 * FRAME_PACKETS, FRAME_PACKETS + FRAME_PACKETS / 2);
	set_deaf(PEER, true);
	release_packets(HERE);
	sleep_ms(3 * ACK_TIMEOUT_MS);
	set_deaf(PEER, false);

	expect_one(ends.there, ends.here.addr, 2 * FULL_FRAME, 0);
	exchange(ends.here, ends.there);
}

/* The owner's READ gets the number of the short frame behind it, and takes that frame's ack. */
TEST_WITHIN(read_gets_its_own_answer, 40)
{
	struct pair other;
	struct scene s;
	int status;

	prepare();
	use_rdma();
	/* A ring that shrank would bring empty frames. */
	set_sysctl(HERE, "data_recv_buffers", 2);
	s = connected_scene(100);
	other = open_pair(FRESH_TOS);
	open_window(other.there, other.here);
	CHECK_EQ(perform(s.user, write_to(s.region, 0, s.local)), RDS_RDMA_SUCCESS);
	scribble(s.local);

	hold_packets(PEER);
	send_one(other.there, other.here.addr, FULL_FRAME, 0);
	pad_queue(PEER, PADDING);
	start(s.user, write_to(s.region, 0, s.local), 0);
	sleep_ms(ACK_TIMEOUT_MS / 16);
	/* Unlike a short message, this is sent while the lane is busy. */
	watch_port(other.there, other.here.addr);
	ack_in_mid_resend(PEER, FRAME_PACKETS + 2, FRAME_PACKETS + PADDING / 2);
	set_deaf(PEER, true);
	release_packets(PEER);
	sleep_ms(ACK_TIMEOUT_MS / 16);
	set_deaf(PEER, false);

	expect_one(other.here, other.there.addr, FULL_FRAME, 0);
	/* Misnumbering may still fail the link, but a success must be true. */
	status = status_of(s.user, 0);
	if (status == RDS_RDMA_SUCCESS)
		CHECK_EQ(digest(s.region.memory), digest(s.local));
	else
		CHECK_EQ(status, RDS_RDMA_DROPPED);
}
