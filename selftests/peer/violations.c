// SPDX-License-Identifier: GPL-2.0
/* Packets that break one rule each. Every one costs its sender the link, and is counted. */
#include "module.h"

#define DATA_PACKET(flags, datalen, left)	{ TYPE_DATA, flags, datalen, .remaining = left }

/* One change to a packet that is otherwise right; with no field, to its length alone. */
struct change {
	const char *what, *counter;
	enum field field;
	uint64_t value;
	size_t len;
};

static void apply(const struct change *change, struct parcel *parcel)
{
	put(parcel->bytes, change->field, change->value);
	parcel->len = change->len ?: parcel->len;
}

static struct watch announce(const char *what, const char *name)
{
	note("%s: %s", what, name);
	return watch(PEER, name);
}

/* Nothing of it reached the socket. */
static void expect_refusal(struct meeting m, struct watch failures)
{
	expect_drop(m.peer, failures);
	CHECK_EQ(poll_for(m.there, POLLIN, 0), 0);
	CHECK(module_session(m).exists);
	part(m);
}

static struct meeting meet_with_credit(void)
{
	struct meeting m = meet();

	RUN_UNTIL(m.peer, peer_credits(m.peer, DATA) > 0 && peer_credits(m.peer, CONTROL) > 1);
	return m;
}

static void say_bad_hello(struct peer *peer, const struct change *change)
{
	struct watch failures = announce(change->what, change->counter);
	struct parcel hello;

	CHECK_EQ(peer_dial(peer), ACCEPTED);
	hello = peer_hello(peer);
	apply(change, &hello);
	peer_post(peer, &hello);
	expect_drop(peer, failures);
}

TEST_WITHIN(bad_hello, 30)
{
	static const struct change changes[] = {
		{ "no HELLO first", "fail_bad_handshake", CONTROL_CODE, READY, 0 },
		{ "another incarnation", "fail_bad_handshake", HELLO_INCARNATION, 2, 0 },
		{ "short", "fail_bad_control", .len = HELLO_SIZE - 1 },
		{ "no token", "fail_bad_control", HELLO_TOKEN, 0, 0 },
		{ "small packets", "fail_bad_control", HELLO_PACKET_SIZE, 2 * KIB, 0 },
		{ "large packets", "fail_bad_control", HELLO_PACKET_SIZE, 128 * KIB, 0 },
		{ "odd packets", "fail_bad_control", HELLO_PACKET_SIZE, 12 * KIB, 0 },
		{ "no patience", "fail_bad_control", HELLO_TIMEOUT_MS, 29, 0 },
		{ "too much credit", "fail_bad_credit", CONTROL_LIMIT, 2 * MAX_CREDITS, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
		struct meeting m = prepare();

		say_bad_hello(m.peer, &changes[i]);
		part(m);
	}
}

TEST(bad_hello_on_a_later_link)
{
	static const struct change changes[] = {
		{ "another packet size", "fail_bad_handshake", HELLO_PACKET_SIZE, 4 * KIB, 0 },
		{ "ack of a frame never built", "fail_bad_ack", CONTROL_ACK, 100, 0 },
		{ "ack taken back", "fail_bad_ack", CONTROL_ACK, 0, 0 },
	};
	struct meeting m = meet();

	exchange_with_module(m);
	for (size_t i = 0; i < ARRAY_SIZE(changes); i++)
		say_bad_hello(m.peer, &changes[i]);
	peer_connect(m.peer);
	exchange_with_module(m);
	CHECK_EQ(m.peer->history.taken, 2);
}

TEST_WITHIN(bad_control_packets, 30)
{
	static const struct {
		enum code code;
		struct change change;
	} rows[] = {
		{ ACK, { "short header", "fail_bad_control", .len = HEADER_SIZE - 1 } },
		{ OP_RESULT + 1, { "unknown code", "fail_bad_control", .len = HEADER_SIZE } },
		{ STALL, { "no ports", "fail_bad_control", .len = HEADER_SIZE } },
		{ UNSTALL, { "half a port", "fail_bad_control", .len = HEADER_SIZE + 3 } },
		{ GRANT, { "short body", "fail_bad_control", .len = HEADER_SIZE + 7 } },
		{ READY, { "second READY", "fail_bad_control", .len = HEADER_SIZE } },
		{ ADDRESSES, { "feature not agreed", "fail_bad_control", .len = HEADER_SIZE } },
		{ ACK, { "ack of nothing", "fail_bad_ack", CONTROL_ACK, 1, 0 } },
		{ ACK, { "control credits", "fail_bad_credit", CONTROL_LIMIT, INT32_MAX, 0 } },
		{ ACK, { "data credits", "fail_bad_credit", CONTROL_DATA_LIMIT, 1025, 0 } },
		{ SHRINK, { "shrink to 1", "fail_bad_credit", BODY_NUMBER, 1, 0 } },
		{ GRANT, { "grant unasked", "fail_bad_grant", BODY_NUMBER, 1, 0 } },
		{ GRANT_ASK, { "greedy ask", "fail_bad_grant", BODY_NUMBER, MAX_MESSAGE + 1, 0 } },
		{ CLOSE_SESSION, { "false final id", "fail_bad_sequence", BODY_NUMBER, 1, 0 } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct watch failures = announce(rows[i].change.what, rows[i].change.counter);
		struct parcel packet = make_number(rows[i].code, 0);
		struct meeting m = meet_with_credit();

		peer_stamp(m.peer, &packet);
		apply(&rows[i].change, &packet);
		peer_post(m.peer, &packet);
		expect_refusal(m, failures);
	}
}

TEST(bad_second_hello)
{
	struct watch failures = watch(PEER, "fail_bad_handshake");
	struct meeting m = meet();

	peer_tell(m.peer, peer_hello(m.peer));
	expect_refusal(m, failures);
}

/* A field of the frame's first packet. */
#define FIRST_PACKET(field)	((field) + AT(HEADER_SIZE, 0))

static struct parcel first_frame(struct meeting m)
{
	const struct packet packet = { TYPE_DATA, FIRST, 100, OUR_PORT, m.port, 0 };
	struct parcel frame = make_frame();

	frame_add(&frame, packet, NULL);
	peer_keep(m.peer, &frame);
	peer_stamp(m.peer, &frame);
	return frame;
}

TEST_WITHIN(bad_frame_headers, 30)
{
	static const struct change changes[] = {
		{ "short header", "fail_bad_frame", .len = HEADER_SIZE - 1 },
		{ "id without contents", "fail_bad_frame", .len = HEADER_SIZE },
		{ "half a packet header", "fail_bad_frame", .len = HEADER_SIZE + 6 },
		{ "contents without id", "fail_bad_frame", FRAME_BUFID, 0, 0 },
		{ "bulk past the end", "fail_bad_frame", FRAME_BULK_LENGTH, UINT16_MAX, 0 },
		{ "payload past the end", "fail_bad_frame", FIRST_PACKET(PACKET_DATALEN), 999, 0 },
		{ "no such bulk", "fail_bad_frame", FIRST_PACKET(PACKET_FLAGS), FIRST | BULK, 0 },
		{ "skipped id", "fail_bad_sequence", FRAME_BUFID, 2, 0 },
		{ "ack of nothing", "fail_bad_ack", FRAME_ACK, 1, 0 },
		{ "data credits", "fail_bad_credit", FRAME_DATA_LIMIT, 1025, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
		struct watch failures = announce(changes[i].what, changes[i].counter);
		struct meeting m = meet_with_credit();
		struct parcel frame = first_frame(m);

		apply(&changes[i], &frame);
		peer_post(m.peer, &frame);
		expect_refusal(m, failures);
	}
}

TEST(bad_frame_tags)
{
	static const uint32_t errors[] = { TAG(1, 0), TAG(0, 4 * KIB) };

	for (size_t i = 0; i < ARRAY_SIZE(errors); i++) {
		struct watch failures = watch(PEER, "fail_bad_frame");
		struct meeting m = meet_with_credit();
		struct parcel frame = first_frame(m);

		link_send_tagged(m.peer->link, frame.bytes, frame.len,
				 TAG(1, frame.len) ^ errors[i]);
		expect_refusal(m, failures);
	}
}

/* The adapter finds this one, and not every adapter says what it found. */
TEST(bad_oversized_frame)
{
	struct watch named = watch(PEER, "fail_bad_frame"), unnamed = watch(PEER, "fail_transport");
	struct meeting m = meet();

	send_packet(m, (struct packet)DATA_PACKET(FIRST, FRAME_MAX, 0));
	WAIT_FOR(rise(named) + rise(unnamed));
	expect_refusal(m, rise(named) ? named : unnamed);
}

TEST_WITHIN(bad_packets, 30)
{
	static const struct {
		const char *what, *counter;
		bool after_first;	/* of 1 KiB, with 2 KiB to come */
		struct packet packet;
	} rows[] = {
		{ "unknown type", "fail_bad_frame", false, { .type = UINT8_MAX } },
		{ "too long", "fail_bad_frame", false, DATA_PACKET(FIRST, KIB, MAX_MESSAGE) },
		{ "length wraps", "fail_bad_frame", false, DATA_PACKET(FIRST, KIB, UINT32_MAX) },
		{ "tiny segment", "fail_bad_frame", false, DATA_PACKET(FIRST, KIB - 1, 1) },
		{ "ABORT with data", "fail_bad_frame", true, { TYPE_ABORT, .datalen = 4 } },
		{ "end without start", "fail_bad_sequence", false, DATA_PACKET(0, 4, 0) },
		{ "ABORT of nothing", "fail_bad_sequence", false, { .type = TYPE_ABORT } },
		{ "start twice", "fail_bad_sequence", true, DATA_PACKET(FIRST, 4, 0) },
		{ "ends early", "fail_bad_sequence", true, DATA_PACKET(0, KIB, 0) },
		{ "runs over", "fail_bad_sequence", true, DATA_PACKET(0, 3 * KIB, 0) },
		{ "no grant", "fail_bad_grant", false, DATA_PACKET(FIRST, KIB, STANDING_GRANT) },
		{ "RELEASE of nothing", "fail_bad_grant", false, { TYPE_RELEASE, .remaining = 1 } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct watch failures = announce(rows[i].what, rows[i].counter);
		struct meeting m = meet();

		if (rows[i].after_first) {
			send_packet(m, (struct packet)DATA_PACKET(FIRST, KIB, 2 * KIB));
			await_ack(m.peer);
		}
		send_packet(m, rows[i].packet);
		expect_refusal(m, failures);
	}
}

TEST(bad_close_in_mid_message)
{
	struct watch failures = watch(PEER, "fail_bad_sequence");
	struct meeting m = meet();

	send_packet(m, (struct packet)DATA_PACKET(FIRST, KIB, KIB));
	await_ack(m.peer);
	peer_tell(m.peer, make_number(CLOSE_SESSION, 1));
	expect_refusal(m, failures);
}

/* The module goes on posting receives, but has no credit left with which to tell us. */
TEST(bad_send_without_credit)
{
	for (enum lane lane = CONTROL; lane < LANES; lane++) {
		struct watch failures = watch(PEER, "fail_bad_credit");
		struct meeting m = meet();
		struct parcel filler = lane == DATA ? make_frame() :
						      make_control(HEARTBEAT, HEADER_SIZE);
		struct watch taken;
		int32_t credits;

		gag_module(m.peer);
		taken = watch_session(m.there, m.here, lane == DATA ? "rx_frames" : "rx_control");
		credits = peer_credits(m.peer, lane);
		for (int32_t i = 0; i < credits; i++)
			peer_post(m.peer, &filler);
		WAIT_FOR(rise(taken) >= credits);
		CHECK_EQ(rise(failures), 0);
		peer_post(m.peer, &filler);
		expect_refusal(m, failures);
	}
}
