// SPDX-License-Identifier: GPL-2.0
/* A peer that follows the document. These cases need port 6556, so rdsib is unloaded here. */
#include <stdlib.h>

#include "module.h"

static void both_ways(struct meeting m, size_t len, unsigned int count)
{
	set_sndbuf(m.there, 4 * MIB);
	set_rcvbuf(m.there, 4 * MIB);
	send_to_module(m, len, count);
	send_many(m.there, m.here, len, count);
	expect_from_module(m, len, count);
	RUN_UNTIL(m.peer, !unacked(m.there));
}

TEST(good_sizes)
{
	const size_t fits = FRAME_MAX - HEADER_SIZE - PACKET_SIZE;
	const size_t sizes[] = { 0, 1, 1023, fits, fits + 1, 50001, STANDING_GRANT };
	struct watch grants = watch(PEER, "grants_given");
	struct meeting m = meet();

	CHECK_EQ(module_session(m).packet_size, FRAME_MAX);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		both_ways(m, sizes[i], 2);
	CHECK_EQ(rise(grants), 0);
	CHECK_EQ(m.peer->on_link.heard[GRANT_ASK], 0);
}

TEST(good_packing)
{
	struct meeting m = meet();

	both_ways(m, 61, 1000);
	CHECK_LE(m.peer->history.built, 20);
	/* We gave no credit while the module's socket was sending. */
	CHECK_LE(m.peer->history.taken, RING + 20);
}

TEST(good_grants)
{
	struct watch grants = watch(PEER, "grants_given");
	struct meeting m = meet();

	both_ways(m, STANDING_GRANT + 1, 2);
	CHECK_EQ(rise(grants), 2);
	CHECK_EQ(m.peer->history.in.used, 2 * (STANDING_GRANT + 1));
}

static void cancel_ours(void *arg)
{
	const struct meeting *m = arg;

	OK(cancel(m->there.fd, m->here));
}

TEST(good_abort_and_release)
{
	const size_t len = 2 * STANDING_GRANT;
	struct watch aborts = watch(PEER, "rx_aborts");
	struct meeting m = meet();
	struct grants *out = &m.peer->history.out;

	out->asked = 2 * len;
	RUN_UNTIL(m.peer, out->granted == out->asked);
	send_packet(m, (struct packet){ TYPE_DATA, FIRST, KIB, .remaining = len - KIB });
	send_packet(m, (struct packet){ .type = TYPE_ABORT });
	send_packet(m, (struct packet){ TYPE_RELEASE, .remaining = len });
	out->used = out->granted;
	await_ack(m.peer);
	CHECK_EQ(rise(aborts), 1);
	CHECK_EQ(counter(PEER, "reassembly_memory"), 0);

	/* We have too few receives for the whole of this. */
	send_many(m.there, m.here, 100 * KIB, 1);
	RUN_ON(PEER, cancel_ours, &m);
	send_many(m.there, m.here, 10, 1);
	expect_from_module(m, 10, 1);
	CHECK_GE(m.peer->history.taken, 2);
}

TEST(good_ping_and_no_port)
{
	struct meeting m = prepare_at(ipv6_of(HERE), ipv6_of(PEER));
	struct message *answer;

	peer_connect(m.peer);
	peer_queue(m.peer, OUR_PORT, 0, 10, 0);
	answer = peer_receive(m.peer);
	CHECK(answer->type == TYPE_DATA && !answer->len && !answer->sendport);
	CHECK_EQ(answer->recvport, OUR_PORT);

	send_many(m.there, with_port(m.here, 0), 10, 1);
	RUN_UNTIL(m.peer, poll_for(m.there, POLLIN, 0));
	expect_one(m.there, with_port(m.here, 0), 0, 0);

	close_end(m.there);
	peer_queue(m.peer, OUR_PORT + 1, m.port, 10, 0);
	peer_queue(m.peer, OUR_PORT, m.port, 10, 0)->flags = REPORT;
	answer = peer_receive(m.peer);
	CHECK_EQ(answer->type, TYPE_NO_PORT);
	CHECK_EQ(answer->sendport, m.port);
	CHECK_EQ(answer->recvport, OUR_PORT);
}

/* Sends an empty message with a cookie to the module's port, and returns the answer. */
static struct message *offer_cookie(struct meeting m, uint64_t cookie)
{
	const struct packet packet = {
		TYPE_DATA, FIRST | REPORT, .sendport = OUR_PORT, .recvport = m.port,
	};
	struct parcel frame = make_frame();

	frame_add_cookie(&frame, packet, cookie, NULL);
	peer_keep(m.peer, &frame);
	return peer_receive(m.peer);
}

static void meet_empty_port(uint32_t features)
{
	const uint64_t cookie = 0x1122334455667788;
	struct watch refused = watch(PEER, "drop_no_port");
	struct meeting m = prepare();
	struct message *answer;

	m.peer->features = features;
	peer_connect(m.peer);
	CHECK_EQ(m.peer->on_link.features, features);
	close_end(m.there);
	answer = offer_cookie(m, cookie);
	CHECK_EQ(answer->type, TYPE_NO_PORT);
	CHECK_EQ(answer->cookie, features & RETURNS ? cookie : 0);
	CHECK_EQ(rise(refused), 1);
}

TEST(good_no_port_returns_the_cookie)
{
	meet_empty_port(RETURNS);
}

TEST(good_no_port_keeps_the_cookie_unless_agreed)
{
	meet_empty_port(0);
}

TEST(good_node_id_outlasts_sessions)
{
	struct meeting m = prepare();
	uint64_t ids[2];

	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		m.peer->features = NODE_ID;
		m.peer->node_id = 0x0123456789abcdef;
		peer_connect(m.peer);
		CHECK_EQ(m.peer->on_link.features, NODE_ID);
		exchange_with_module(m);
		ids[i] = m.peer->their_node_id;
		evict(m);
		restart(&m);
	}
	CHECK_EQ(ids[1], ids[0]);
}

TEST(good_ack_words)
{
	struct watch by_word = watch(PEER, "acks_by_word");
	struct meeting m = meet();
	const uint8_t *word = m.peer->link->memory.ack_word;

	/* Some acks find a header. */
	while (!rise(by_word)) {
		send_many(m.there, m.here, 10, 1);
		expect_from_module(m, 10, 1);
		RUN_UNTIL(m.peer, !unacked(m.there));
	}
	while (!get(word, WORD_COMPLEMENT))
		send_to_module(m, 10, 1);
	CHECK(get(word, WORD_ACK) == ~get(word, WORD_COMPLEMENT));
}

TEST(good_obeys_a_stall)
{
	const unsigned int count = 80;
	struct meeting m = meet();
	const bool *stalled = &m.peer->on_link.stalled[m.port];

	set_rcvbuf(m.there, SMALL_BUFFER);
	for (unsigned int i = 0; i < count; i++)
		peer_queue(m.peer, OUR_PORT, m.port, 7 * KIB, i);
	RUN_UNTIL(m.peer, *stalled);

	/* A new link learns of it from the snapshot. */
	peer_connect(m.peer);
	CHECK(*stalled && !TAILQ_EMPTY(&m.peer->outbox));
	for (unsigned int i = 0; i < count; i++) {
		RUN_UNTIL(m.peer, next_size(m.there));
		expect_one(m.there, m.here, 7 * KIB, i);
	}
	CHECK_GE(m.peer->on_link.heard[UNSTALL], 1);
}

TEST(good_stalls_the_module)
{
	struct meeting m = prepare();

	m.peer->stalled_port = OUR_PORT;
	peer_connect(m.peer);
	RUN_UNTIL(m.peer, module_session(m).stalled_count == 1);
	FAILS(try_send(m.there, m.here, 1, 0, MSG_DONTWAIT), ENOBUFS);
	peer_unstall(m.peer);
	exchange_with_module(m);

	peer_tell(m.peer, make_control(STALL_PORTS, HEADER_SIZE));
	RUN_UNTIL(m.peer, module_session(m).stalled_all);
	FAILS(try_send(m.there, m.here, 1, 0, MSG_DONTWAIT), ENOBUFS);
	peer_tell(m.peer, make_control(UNSTALL_PORTS, HEADER_SIZE));
	exchange_with_module(m);
}

TEST(good_replay)
{
	struct watch replayed = watch(PEER, "tx_frames_replayed");
	struct watch duplicates = watch(PEER, "rx_frames_duplicate");
	struct meeting m = meet();
	struct history *history = &m.peer->history;

	exchange_with_module(m);
	m.peer->quirks = LOSE_SENT_FRAMES | LOSE_RECEIVED_FRAMES;
	peer_queue(m.peer, OUR_PORT, m.port, 40 * KIB, 0);
	send_many(m.there, m.here, 100 * KIB, 1);
	RUN_UNTIL(m.peer, history->built > 1 && m.peer->on_link.received[DATA] > 1);

	m.peer->quirks = 0;
	peer_connect(m.peer);
	expect_from_module(m, 100 * KIB, 1);
	RUN_UNTIL(m.peer, peer_is_idle(m.peer));
	expect_one(m.there, m.here, 40 * KIB, 0);
	CHECK_GE(rise(replayed), 1);

	peer_tell(m.peer, history->kept[1]);
	RUN_UNTIL(m.peer, rise(duplicates));
	exchange_with_module(m);
}

TEST_WITHIN(good_shrinks_both_rings, 30)
{
	struct meeting m = meet();
	uint32_t *frames = &m.peer->on_link.received[DATA];

	m.peer->quirks = KEEP_DATA_CREDITS;
	peer_tell(m.peer, make_number(SHRINK, 2));
	RUN_UNTIL(m.peer, *frames == RING - 2);

	send_to_module(m, 100 * KIB, 1);
	CHECK_GE(module_session(m).recv_buffers, 3);
	RUN_UNTIL(m.peer, m.peer->on_link.heard[SHRINK]);
	RUN_UNTIL(m.peer, module_session(m).recv_buffers == 2);
	CHECK_EQ(*frames, RING - 2);
}

static void finish_close(struct meeting m)
{
	const struct progress *link = &m.peer->on_link;

	while (!(link->has_close && link->sent_close) && !m.peer->link->down)
		peer_step(m.peer);
	/* The disconnect may be noticed before the packet that came ahead of it. */
	peer_step(m.peer);
	CHECK(link->has_close && link->sent_close);
	if (m.peer->closing)
		peer_drop_link(m.peer);
	WAIT_FOR(!module_session(m).exists);
}

TEST(good_close_from_either_end)
{
	struct watch closed = watch(PEER, "sessions_closed");
	struct meeting m = meet();

	exchange_with_module(m);
	m.peer->closing = true;
	finish_close(m);

	restart(&m);
	peer_connect(m.peer);
	exchange_with_module(m);
	close_session(m.there, m.here);
	finish_close(m);
	CHECK_EQ(rise(closed), 2);
}

TEST(good_module_restarts)
{
	struct meeting m = meet();
	uint64_t first = m.peer->their_incarnation;

	exchange_with_module(m);
	evict(m);
	peer_connect(m.peer);
	CHECK(m.peer->their_incarnation != first);
	exchange_with_module(m);
	CHECK_EQ(m.peer->history.built, 1);
}

TEST(good_accepts)
{
	struct meeting m = prepare();

	link_listen(m.here);
	for (int i = 0; i < 2; i++) {
		peer_drop_link(m.peer);
		send_many(m.there, m.here, 20 * KIB, 2);
		peer_answer(m.peer);
		peer_greet(m.peer);
		expect_from_module(m, 20 * KIB, 2);
		send_to_module(m, 20 * KIB, 2);
	}
}

TEST(good_rejects)
{
	static const struct {
		enum reason reason;
		const char *counter;
	} rejects[] = {
		{ OTHER_VERSION, "fail_peer_version" },
		{ DENIED, "fail_peer_denied" },
		{ BUSY, "fail_peer_busy" },
		{ CROSSED, "fail_crossed" },
	};
	struct meeting m = prepare();

	link_listen(m.here);
	send_many(m.there, m.here, 10, 1);
	for (size_t i = 0; i < ARRAY_SIZE(rejects); i++) {
		const struct offer reject = make_reply(rejects[i].reason, 0);
		struct watch failures = watch(PEER, rejects[i].counter);
		const struct offer request = link_next_request();

		link_reject(&request, &reject);
		WAIT_FOR(rise(failures));
	}
	/* CROSSED promised a request of our own. */
	peer_connect(m.peer);
	expect_from_module(m, 10, 1);
}
