// SPDX-License-Identifier: GPL-2.0
/* Peers that would take the module's memory. The bounds are those of Documentation/. */
#include <stdio.h>
#include <stdlib.h>

#include "module.h"

#define RESTARTS	20

TEST(bad_endless_partial_messages)
{
	struct packet first = { TYPE_DATA, FIRST, KIB, .remaining = 3 * KIB };
	struct watch failures = watch(PEER, "fail_bad_grant");
	struct watch dropped = watch(PEER, "drop_partial");
	struct meeting m = meet();
	const int allowed = STANDING_GRANT / (4 * KIB);

	for (first.sendport = 1; first.sendport <= allowed; first.sendport++)
		send_packet(m, first);
	await_ack(m.peer);
	CHECK(!state_of(m.there).stalled);
	send_packet(m, first);
	expect_drop(m.peer, failures);

	/* They stay for the peer's return, and a new link brings no new allowance. */
	failures = watch(PEER, "fail_bad_grant");
	m.peer->history.built--;
	peer_connect(m.peer);
	send_packet(m, first);
	expect_drop(m.peer, failures);

	restart(&m);
	peer_connect(m.peer);
	CHECK_EQ(rise(dropped), allowed);
}

TEST(bad_hoarded_grants)
{
	struct meeting m = meet();
	struct grants *out = &m.peer->history.out;
	struct watch failures = watch(PEER, "fail_bad_grant");
	const struct packet first = { TYPE_DATA, FIRST, KIB, .remaining = MAX_MESSAGE - KIB };
	struct packet second = first;

	out->asked = MAX_MESSAGE;
	RUN_UNTIL(m.peer, out->granted == MAX_MESSAGE);
	send_packet(m, first);
	await_ack(m.peer);
	out->used = MAX_MESSAGE;
	out->asked += MAX_MESSAGE;
	RUN_UNTIL(m.peer, m.peer->on_link.ask_told == out->asked);

	second.sendport = OUR_PORT + 1;
	peer_queue(m.peer, OUR_PORT, 0, 0, 0);
	free(peer_receive(m.peer));
	CHECK_EQ(out->granted, MAX_MESSAGE);
	CHECK_EQ(counter(PEER, "reassembly_memory"), MAX_MESSAGE);
	send_packet(m, second);
	expect_drop(m.peer, failures);
	evict(m);
	WAIT_FOR(!counter(PEER, "reassembly_memory"));
}

TEST(bad_stall_ignored)
{
	long ring = get_sysctl(PEER, "data_recv_buffers");
	struct watch failures = watch(PEER, "fail_bad_stall");
	struct meeting m = meet();

	set_rcvbuf(m.there, SMALL_BUFFER);
	m.peer->quirks = IGNORE_STALLS;
	for (long i = 0; i < 4 * ring; i++)
		peer_queue(m.peer, OUR_PORT, m.port, 7 * KIB, i);
	while (!m.peer->link->down)
		peer_step(m.peer);
	expect_drop(m.peer, failures);
	CHECK_LE(state_of(m.there).recv_bytes, SMALL_BUFFER + (ring + 1) * FRAME_MAX);
	CHECK_LE(module_session(m).recv_buffers, ring);
}

/* A message that has begun may run far past the window. The next may not even start. */
TEST(bad_stall_outlasted)
{
	struct packet packet = { TYPE_DATA, FIRST, KIB, OUR_PORT + 1, .remaining = 0 };
	struct watch failures = watch(PEER, "fail_bad_stall");
	struct meeting m;

	set_sysctl(PEER, "data_recv_buffers", 8);
	m = meet();
	set_rcvbuf(m.there, SMALL_BUFFER);
	packet.remaining = 32 * KIB;
	send_packet(m, packet);
	peer_queue(m.peer, OUR_PORT, m.port, 2 * SMALL_BUFFER, 0);
	RUN_UNTIL(m.peer, m.peer->on_link.stalled[m.port]);

	for (packet.flags = 0; packet.remaining;) {
		packet.remaining -= KIB;
		send_packet(m, packet);
	}
	await_ack(m.peer);
	packet.flags = FIRST;
	send_packet(m, packet);
	expect_drop(m.peer, failures);
	CHECK_EQ(state_of(m.there).recv_bytes, 2 * SMALL_BUFFER + 33 * KIB);
}

TEST(bad_pings_without_credit)
{
	/* Twice as many answers as the credits that we gave at the start can carry. */
	const int pings = 2 * RING * FRAME_MAX / PACKET_SIZE;
	struct watch dropped = watch(PEER, "drop_reply_limit");
	struct meeting m = meet();
	struct watch heard = watch_session(m.there, m.here, "rx_pings");

	m.peer->quirks = KEEP_DATA_CREDITS;
	for (int i = 0; i < pings; i++)
		peer_queue(m.peer, OUR_PORT, 0, 0, 0);
	RUN_UNTIL(m.peer, peer_is_idle(m.peer));
	CHECK_EQ(rise(heard), pings);
	CHECK_GE(rise(dropped), 1);
	evict(m);
}

static void read_slab_kb(void *kb)
{
	FILE *file = fopen("/proc/meminfo", "r");
	char line[128];

	if (!file)
		fail("cannot open /proc/meminfo");
	while (fgets(line, sizeof(line), file) && sscanf(line, "SUnreclaim: %ld", (long *)kb) != 1)
		;
	fclose(file);
}

static int restarts(void)
{
	const char *count = getenv("RDSIB_PEER_RESTARTS");

	return count && atoi(count) > 0 ? atoi(count) : RESTARTS;
}

/* It leaves a long message begun, and a frame of the module's unacked. */
static void live_briefly(struct meeting *m)
{
	struct grants *out;

	restart(m);
	peer_connect(m->peer);
	out = &m->peer->history.out;
	out->asked = MIB;
	RUN_UNTIL(m->peer, out->granted);
	send_packet(*m, (struct packet){ TYPE_DATA, FIRST, KIB, .remaining = MIB - KIB });
	await_ack(m->peer);
	m->peer->quirks = LOSE_RECEIVED_FRAMES;
	send_many(m->there, m->here, KIB, 1);
	RUN_UNTIL(m->peer, m->peer->on_link.received[DATA]);
}

TEST_WITHIN(bad_restarts_without_end, 10 + restarts() / 2)
{
	struct meeting m = prepare();
	struct watch counts[] = { watch(PEER, "peer_restarts"), watch(PEER, "drop_partial"),
				  watch(PEER, "drop_peer_restarted") };
	struct watch sessions;

	live_briefly(&m);
	sessions = watch(PEER, "sessions");
	for (int i = 1; i <= restarts(); i++) {
		long kb = 0;

		live_briefly(&m);
		if (i % (restarts() / 4 ?: 1))
			continue;
		CHECK_LE(rise(sessions), 0);
		CHECK_EQ(counter(PEER, "reassembly_memory"), MIB);
		CHECK_EQ(unacked(m.there), KIB);
		RUN_ON(PEER, read_slab_kb, &kb);
		note("after %d restarts, unreclaimable slab is %ld KiB", i, kb);
	}
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		CHECK_EQ(rise(counts[i]), restarts());
	evict(m);
	WAIT_FOR(!counter(PEER, "reassembly_memory"));
}
