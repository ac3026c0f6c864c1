// SPDX-License-Identifier: GPL-2.0
/* From frames to messages. */
#include <stdlib.h>
#include <string.h>

#include "peer.h"

/* What is left of a frame's packets, or of its bulk. */
struct span {
	const uint8_t *next;
	size_t len;
};

static const uint8_t *consume(struct span *span, size_t len)
{
	CHECK_LE(len, span->len);
	span->next += len;
	span->len -= len;
	return span->next - len;
}

static size_t body_size(enum type type)
{
	if (type == TYPE_STEP)
		return STEP_BODY;
	return type == TYPE_RESULT ? RESULT_BODY : 0;
}

static struct message *find_open(struct peer *peer, struct packet packet)
{
	struct message *open;

	TAILQ_FOREACH(open, &peer->open, list)
		if (open->sendport == packet.sendport && open->recvport == packet.recvport)
			break;
	return open;
}

static void use_grant(struct grants *in, uint64_t len)
{
	CHECK_LE(len, in->granted - in->used);
	in->used += len;
}

static struct message *begin_message(struct peer *peer, struct packet packet)
{
	size_t len = (size_t)packet.datalen + packet.remaining, standing = len;
	struct message *message;

	TAILQ_FOREACH(message, &peer->open, list)
		standing += message->len <= STANDING_GRANT ? message->len : 0;
	if (len > STANDING_GRANT)
		use_grant(&peer->history.in, len);
	else if (packet.remaining)
		CHECK_LE(standing, STANDING_GRANT);
	message = message_new(packet, len);
	TAILQ_INSERT_TAIL(&peer->open, message, list);
	return message;
}

static void take_data(struct peer *peer, struct packet packet, uint64_t cookie,
		      const uint8_t *payload)
{
	struct message *message = find_open(peer, packet);

	CHECK_EQ(!message, packet.flags & FIRST);
	CHECK(!packet.remaining || packet.datalen >= MIN_SEGMENT);
	if (!message) {
		message = begin_message(peer, packet);
		message->cookie = cookie;
	}
	CHECK_EQ(message->done + packet.datalen + packet.remaining, message->len);
	memcpy(message->bytes + message->done, payload, packet.datalen);
	message->done += packet.datalen;
	if (packet.remaining)
		return;
	TAILQ_REMOVE(&peer->open, message, list);
	if (message->recvport) {
		TAILQ_INSERT_TAIL(&peer->inbox, message, list);
		return;
	}
	if (message->sendport)
		peer_queue(peer, 0, message->sendport, 0, 0);
	free(message);
}

static void take_notice(struct peer *peer, struct packet packet, uint64_t cookie)
{
	struct message *message;

	CHECK(!packet.datalen && (!packet.remaining || packet.type == TYPE_RELEASE));
	switch (packet.type) {
	case TYPE_ABORT:
		message = find_open(peer, packet);
		if (!message)
			fail("ABORT with no message open");
		TAILQ_REMOVE(&peer->open, message, list);
		free(message);
		break;
	case TYPE_NO_PORT:
		CHECK(!(packet.flags & COOKIE) || (peer->on_link.features & RETURNS));
		message = message_new(packet, 0);
		message->cookie = cookie;
		TAILQ_INSERT_TAIL(&peer->inbox, message, list);
		break;
	case TYPE_RELEASE:
		use_grant(&peer->history.in, packet.remaining);
		break;
	default:
		fail("unknown packet type %d", packet.type);
	}
}

/* The case plays the other side of an operation, so it judges the body. */
static void take_operation(struct peer *peer, struct packet packet, const uint8_t *body,
			   const uint8_t *payload)
{
	struct message *message = message_new(packet, packet.datalen);

	CHECK(!(packet.flags & ~BULK));
	memcpy(message->op + HEADER_SIZE, body, body_size(packet.type));
	memcpy(message->bytes, payload, packet.datalen);
	TAILQ_INSERT_TAIL(&peer->inbox, message, list);
}

static void take_packet(struct peer *peer, struct span *packets, struct span *bulk)
{
	const uint8_t *header = consume(packets, PACKET_SIZE), *body, *payload;
	const struct packet packet = {
		.type = get(header, PACKET_TYPE),
		.flags = get(header, PACKET_FLAGS),
		.datalen = get(header, PACKET_DATALEN),
		.sendport = get(header, PACKET_SENDPORT),
		.recvport = get(header, PACKET_RECVPORT),
		.remaining = get(header, PACKET_REMAINING),
	};
	uint64_t cookie = 0;

	CHECK(packet.type < TYPE_STEP || (peer->on_link.features & FRAMED_OPS));
	CHECK(packet.type == TYPE_RESULT || !peer->on_link.has_close);
	CHECK(packet.type != TYPE_FOLLOWER || (packet.flags & COOKIE));
	if (packet.flags & COOKIE) {
		CHECK(packet.flags & FIRST);
		consume(packets, COOKIE_SIZE);
		cookie = get(header, PACKET_COOKIE);
	}
	body = consume(packets, body_size(packet.type));
	payload = packet.flags & BULK ? consume(bulk, packet.datalen) :
					consume(packets, padded(packet.datalen));
	if (packet.type == TYPE_DATA || packet.type == TYPE_FOLLOWER)
		take_data(peer, packet, cookie, payload);
	else if (body_size(packet.type))
		take_operation(peer, packet, body, payload);
	else
		take_notice(peer, packet, cookie);
}

static void take_header(struct peer *peer, const uint8_t *bytes)
{
	uint32_t barrier = get(bytes, FRAME_BARRIER), limit = get(bytes, FRAME_DATA_LIMIT);
	struct progress *link = &peer->on_link;

	peer_take_ack(peer, get(bytes, FRAME_ACK));
	if ((get(bytes, FRAME_FLAGS) & ACK_NOW) && get(bytes, FRAME_BUFID) > link->ack_wanted)
		link->ack_wanted = get(bytes, FRAME_BUFID);
	if (past(barrier, link->received[CONTROL]) > 0 && past(barrier, link->told[CONTROL]) <= 0) {
		link->held_barrier = barrier;
		link->held_limit = limit;
	} else {
		peer_take_limit(peer, DATA, limit);
	}
}

void peer_take_frame(struct peer *peer, const uint8_t *bytes, size_t len)
{
	struct span packets = { bytes + HEADER_SIZE, len - HEADER_SIZE }, bulk;
	uint64_t id = get(bytes, FRAME_BUFID);

	CHECK_LE(len, peer->history.packet_size);
	CHECK_EQ(!id, !packets.len);
	take_header(peer, bytes);
	if (id <= peer->history.taken)
		return;
	CHECK(id == peer->history.taken + 1);

	bulk.len = get(bytes, FRAME_BULK_LENGTH);
	CHECK_LE(bulk.len, packets.len);
	packets.len -= bulk.len;
	bulk.next = packets.next + packets.len;
	while (packets.len)
		take_packet(peer, &packets, &bulk);
	CHECK_EQ(bulk.len, 0);
	peer->history.taken = id;
}

struct message *peer_receive(struct peer *peer)
{
	struct message *message;

	RUN_UNTIL(peer, !TAILQ_EMPTY(&peer->inbox));
	message = TAILQ_FIRST(&peer->inbox);
	TAILQ_REMOVE(&peer->inbox, message, list);
	return message;
}
