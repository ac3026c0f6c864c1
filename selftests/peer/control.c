// SPDX-License-Identifier: GPL-2.0
/* The control lane, and the acks and credits that both lanes carry. */
#include <string.h>

#include "peer.h"

int32_t peer_credits(const struct peer *peer, enum lane lane)
{
	return past(peer->on_link.limit[lane], peer->on_link.sent[lane]);
}

static bool has_untold_receives(const struct peer *peer, enum lane lane)
{
	return peer->link->posted[lane] != peer->on_link.told[lane];
}

static bool may_send(const struct peer *peer, enum lane lane)
{
	bool last_is_reserved = lane == CONTROL && !has_untold_receives(peer, CONTROL);

	return peer_credits(peer, lane) > last_is_reserved;
}

void peer_stamp(struct peer *peer, struct parcel *parcel)
{
	struct progress *link = &peer->on_link;
	uint8_t *header = parcel->bytes;

	if (parcel->lane == CONTROL && get(header, CONTROL_CODE) == READY)
		link->sent_ready = true;
	if (link->sent_ready)
		link->told[DATA] = peer->link->posted[DATA];
	link->ack_told = peer->history.taken;
	link->ack_due_ms = 0;
	if (parcel->lane == DATA) {
		put(header, FRAME_ACK, link->ack_told);
		put(header, FRAME_DATA_LIMIT, link->told[DATA]);
		put(header, FRAME_BARRIER, link->barrier);
		return;
	}
	link->told[CONTROL] = peer->link->posted[CONTROL];
	put(header, CONTROL_ACK, link->ack_told);
	put(header, CONTROL_LIMIT, link->told[CONTROL]);
	put(header, CONTROL_DATA_LIMIT, link->told[DATA]);
}

void peer_post(struct peer *peer, const struct parcel *parcel)
{
	struct progress *link = &peer->on_link;

	link->sent[parcel->lane]++;
	link->sent_ms = now_ms();
	if (parcel->lane == CONTROL) {
		enum code code = get(parcel->bytes, CONTROL_CODE);

		if (code <= UNSTALL_PORTS || code == READY)
			link->barrier = link->sent[CONTROL];
	} else {
		if (get(parcel->bytes, FRAME_BUFID) == link->posted + 1)
			link->posted++;
		if (link->surplus)
			link->surplus--;
		if (peer->quirks & LOSE_SENT_FRAMES)
			return;
	}
	link_send(peer->link, parcel->lane, parcel->bytes, parcel->len);
}

struct parcel make_control(enum code code, size_t len)
{
	struct parcel packet = { .lane = CONTROL, .len = len };

	put(packet.bytes, CONTROL_CODE, code);
	return packet;
}

struct parcel make_number(enum code code, uint64_t number)
{
	struct parcel packet = make_control(code, HEADER_SIZE + sizeof(number));

	put(packet.bytes, BODY_NUMBER, number);
	return packet;
}

static void stamp_and_post(struct peer *peer, struct parcel parcel)
{
	peer_stamp(peer, &parcel);
	peer_post(peer, &parcel);
}

void peer_tell(struct peer *peer, struct parcel parcel)
{
	RUN_UNTIL(peer, may_send(peer, parcel.lane));
	if (parcel.lane == DATA && parcel.len > HEADER_SIZE && !get(parcel.bytes, FRAME_BUFID))
		peer_keep(peer, &parcel);
	stamp_and_post(peer, parcel);
}

static void tell_port(struct peer *peer, enum code code)
{
	struct parcel packet = make_control(code, HEADER_SIZE + sizeof(peer->stalled_port));

	put(packet.bytes, BODY_PORT, peer->stalled_port);
	peer_tell(peer, packet);
}

void peer_stall(struct peer *peer, uint16_t port)
{
	peer->stalled_port = port;
	tell_port(peer, STALL);
}

void peer_unstall(struct peer *peer)
{
	tell_port(peer, UNSTALL);
	peer->stalled_port = 0;
}

void peer_take_ack(struct peer *peer, uint64_t ack)
{
	CHECK(ack <= peer->on_link.posted);
	if (ack > peer->history.acked)
		peer->history.acked = ack;
}

void peer_take_limit(struct peer *peer, enum lane lane, uint32_t limit)
{
	if (past(limit, peer->on_link.limit[lane]) > 0)
		peer->on_link.limit[lane] = limit;
	CHECK_LE(peer_credits(peer, lane), MAX_CREDITS);
}

static void take_ports(struct progress *link, const uint8_t *bytes, size_t len, bool stalled)
{
	CHECK(len > HEADER_SIZE && len % 2 == 0);
	for (size_t at = 0; HEADER_SIZE + at < len; at += 2)
		link->stalled[get(bytes + at, BODY_PORT)] = stalled;
}

static void take_number(struct peer *peer, enum code code, uint64_t number)
{
	struct history *history = &peer->history;
	int32_t credits = peer_credits(peer, DATA);

	switch (code) {
	case CLOSE_SESSION:
		CHECK(number <= history->taken && TAILQ_EMPTY(&peer->open));
		CHECK(number == history->taken || (peer->on_link.features & FRAMED_OPS));
		peer->on_link.has_close = true;
		break;
	case GRANT_ASK:
		CHECK(number >= history->in.asked && number - history->in.granted <= MAX_MESSAGE);
		history->in.asked = number;
		break;
	case GRANT:
		CHECK(number >= history->out.granted && number <= history->out.asked);
		history->out.granted = number;
		break;
	default:
		CHECK(number >= 2 && number <= MAX_CREDITS);
		peer->on_link.surplus = credits > (int32_t)number ? credits - number : 0;
	}
}

static void take_body(struct peer *peer, enum code code, const uint8_t *bytes, size_t len)
{
	struct progress *link = &peer->on_link;

	switch (code) {
	case STALL:
	case UNSTALL:
		take_ports(link, bytes, len, code == STALL);
		break;
	case STALL_PORTS:
	case UNSTALL_PORTS:
		link->all_stalled = code == STALL_PORTS;
		break;
	case READY:
		CHECK(!link->has_ready);
		link->has_ready = true;
		break;
	case CLOSE_SESSION:
	case GRANT_ASK:
	case GRANT:
	case SHRINK:
		CHECK_GE(len, HEADER_SIZE + 8);
		take_number(peer, code, get(bytes, BODY_NUMBER));
		break;
	case ADDRESSES:
		CHECK(link->has_ready && (link->features & PATHS) && len % 16 == 0);
		break;
	case OP_RESULT:
		CHECK(link->has_ready && (link->features & (REMOTE | ATOMICS)));
		CHECK(!(link->features & FRAMED_OPS));
		CHECK_GE(len, OP_RESULT_SIZE);
		memcpy(link->result, bytes, OP_RESULT_SIZE);
		break;
	case HEARTBEAT:
	case ACK:
		break;
	default:
		fail("unexpected control code %d", code);
	}
}

void peer_take_control(struct peer *peer, const uint8_t *bytes, size_t len)
{
	struct progress *link = &peer->on_link;
	enum code code = get(bytes, CONTROL_CODE);
	uint32_t limit = get(bytes, CONTROL_LIMIT);

	CHECK_EQ(code == HELLO, !link->has_hello);
	if (link->received[CONTROL] == link->told[CONTROL])
		CHECK_GE(past(limit, link->limit[CONTROL]), 1);
	peer_take_limit(peer, CONTROL, limit);
	if (code == HELLO) {
		peer_take_hello(peer, bytes, len);
		return;
	}
	peer_take_ack(peer, get(bytes, CONTROL_ACK));
	if (get(bytes, CONTROL_ACK_WANTED) > link->ack_wanted)
		link->ack_wanted = get(bytes, CONTROL_ACK_WANTED);
	peer_take_limit(peer, DATA, get(bytes, CONTROL_DATA_LIMIT));
	take_body(peer, code, bytes, len);
	link->heard[code]++;
	CHECK(link->has_ready || !link->limit[DATA]);
	if (link->received[CONTROL] == link->held_barrier)
		peer_take_limit(peer, DATA, link->held_limit);
}

static bool may_close(const struct peer *peer)
{
	const struct message *next = TAILQ_FIRST(&peer->outbox);

	return (peer->closing || peer->on_link.has_close) && !peer->on_link.sent_close &&
	       peer->history.acked == peer->history.built && !(next && next->done) &&
	       !peer->operating;
}

static bool may_grant(const struct peer *peer)
{
	const struct grants *in = &peer->history.in;
	uint64_t promised = in->asked - in->used;
	const struct message *open;

	TAILQ_FOREACH(open, &peer->open, list)
		promised += open->len > STANDING_GRANT ? open->len : 0;
	return promised <= MAX_MESSAGE;
}

static bool is_running_dry(const struct peer *peer, enum lane lane)
{
	return has_untold_receives(peer, lane) &&
	       past(peer->on_link.told[lane], peer->on_link.received[lane]) <= RING / 4;
}

static bool owes_header(const struct peer *peer)
{
	const struct progress *link = &peer->on_link;

	return is_running_dry(peer, CONTROL) || is_running_dry(peer, DATA) ||
	       (link->ack_wanted > link->ack_told && link->ack_wanted <= peer->history.taken);
}

static bool write_ack(struct peer *peer)
{
	struct progress *link = &peer->on_link;
	uint8_t word[sizeof(peer->link->memory.ack_word)] = { 0 };
	uint64_t ack = peer->history.taken;

	if (link->ack_told == ack || link->ack_written == ack)
		return false;
	if (!link->ack_due_ms)
		link->ack_due_ms = now_ms() + ACK_DELAY_MS;
	if (now_ms() < link->ack_due_ms)
		return false;
	link->ack_written = ack;
	link->ack_due_ms = 0;
	put(word, WORD_ACK, ack);
	put(word, WORD_COMPLEMENT, ~ack);
	link_write(peer->link, link->ack_addr, link->ack_rkey, word, sizeof(word));
	return true;
}

/* A new link has told no totals, so those that still matter are repeated. */
bool peer_send_control(struct peer *peer)
{
	struct grants *out = &peer->history.out, *in = &peer->history.in;
	struct progress *link = &peer->on_link;

	if (!may_send(peer, CONTROL))
		return write_ack(peer);
	if (in->asked > in->granted && may_grant(peer))
		in->granted = in->asked;

	if (out->asked > out->granted && out->asked != link->ask_told) {
		link->ask_told = out->asked;
		stamp_and_post(peer, make_number(GRANT_ASK, out->asked));
	} else if (in->granted > in->used && in->granted != link->grant_told) {
		link->grant_told = in->granted;
		stamp_and_post(peer, make_number(GRANT, in->granted));
	} else if (may_close(peer)) {
		link->sent_close = true;
		stamp_and_post(peer, make_number(CLOSE_SESSION, peer->history.built));
	} else if (owes_header(peer)) {
		stamp_and_post(peer, make_control(ACK, HEADER_SIZE));
	} else if (now_ms() - link->sent_ms >= link->timeout_ms / 3) {
		stamp_and_post(peer, make_control(HEARTBEAT, HEADER_SIZE));
	} else {
		return write_ack(peer);
	}
	return true;
}
