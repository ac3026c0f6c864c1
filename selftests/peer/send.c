// SPDX-License-Identifier: GPL-2.0
/* From messages to frames. */
#include <stdlib.h>
#include <string.h>

#include "peer.h"

struct message *message_new(struct packet packet, size_t len)
{
	struct message *message = malloc(sizeof(*message) + len);

	if (!message)
		fail("out of memory");
	*message = (struct message){
		.type = packet.type,
		.flags = packet.flags,
		.sendport = packet.sendport,
		.recvport = packet.recvport,
		.len = len,
	};
	return message;
}

struct message *peer_queue(struct peer *peer, uint16_t sendport, uint16_t recvport, size_t len,
			   unsigned int number)
{
	const struct packet ports = { TYPE_DATA, .sendport = sendport, .recvport = recvport };
	struct message *message = message_new(ports, len);

	random_fill(message->bytes, len, number);
	TAILQ_INSERT_TAIL(&peer->outbox, message, list);
	return message;
}

struct parcel make_frame(void)
{
	return (struct parcel){ .lane = DATA, .len = HEADER_SIZE };
}

void frame_add_with(struct parcel *frame, struct packet packet, const uint8_t *extra, size_t len,
		    const uint8_t *payload)
{
	uint8_t *at = frame->bytes + frame->len;

	frame->len += PACKET_SIZE + len;
	frame->len += packet.flags & BULK ? packet.datalen : padded(packet.datalen);
	CHECK_LE(frame->len, sizeof(frame->bytes));
	put(at, PACKET_TYPE, packet.type);
	put(at, PACKET_FLAGS, packet.flags);
	put(at, PACKET_DATALEN, packet.datalen);
	put(at, PACKET_SENDPORT, packet.sendport);
	put(at, PACKET_RECVPORT, packet.recvport);
	put(at, PACKET_REMAINING, packet.remaining);
	if (extra)
		memcpy(at + PACKET_SIZE, extra, len);
	if (payload)
		memcpy(at + PACKET_SIZE + len, payload, packet.datalen);
	if (packet.flags & BULK)
		put(frame->bytes, FRAME_BULK_LENGTH, packet.datalen);
}

void frame_add(struct parcel *frame, struct packet packet, const uint8_t *payload)
{
	frame_add_with(frame, packet, NULL, 0, payload);
}

void frame_add_cookie(struct parcel *frame, struct packet packet, uint64_t cookie,
		      const uint8_t *payload)
{
	uint8_t header[PACKET_SIZE + COOKIE_SIZE] = { 0 };

	packet.flags |= COOKIE;
	put(header, PACKET_COOKIE, cookie);
	frame_add_with(frame, packet, header + PACKET_SIZE, COOKIE_SIZE, payload);
}

void peer_keep(struct peer *peer, struct parcel *frame)
{
	struct history *history = &peer->history;

	RUN_UNTIL(peer, history->built - history->acked < KEPT_FRAMES);
	put(frame->bytes, FRAME_BUFID, ++history->built);
	history->kept[history->built % KEPT_FRAMES] = *frame;
}

/* With one message open at a time, the standing grant always suffices. */
static bool try_begin(struct peer *peer, const struct message *message)
{
	const struct progress *link = &peer->on_link;
	struct grants *out = &peer->history.out;

	if (peer->closing || link->has_close)
		return false;
	if ((link->all_stalled || link->stalled[message->recvport]) &&
	    !(peer->quirks & IGNORE_STALLS))
		return false;
	if (message->len <= STANDING_GRANT)
		return true;
	if (out->asked == out->used)
		out->asked += message->len;
	if (out->granted - out->used < message->len)
		return false;
	out->used += message->len;
	return true;
}

/* True if the frame may take another. Segments go in the bulk, whole messages inline. */
static bool add_next_packet(struct peer *peer, struct parcel *frame)
{
	long room = (long)peer->history.packet_size - frame->len - PACKET_SIZE;
	struct message *next = TAILQ_FIRST(&peer->outbox);
	struct packet packet;
	long left;

	if (!next)
		return false;
	left = next->len - next->done;
	if ((left > room && room < MIN_SEGMENT) || (!next->done && !try_begin(peer, next)))
		return false;
	packet = (struct packet){
		.type = next->type,
		.flags = next->done ? 0 : next->flags | FIRST,
		.datalen = left < room ? left : room,
		.sendport = next->sendport,
		.recvport = next->recvport,
	};
	packet.remaining = left - packet.datalen;
	if (packet.datalen < next->len)
		packet.flags |= BULK;
	frame_add(frame, packet, next->bytes + next->done);
	next->done += packet.datalen;
	if (!packet.remaining) {
		TAILQ_REMOVE(&peer->outbox, next, list);
		free(next);
	}
	return !(packet.flags & BULK);
}

static void build_frame(struct peer *peer)
{
	struct parcel frame = make_frame();

	while (add_next_packet(peer, &frame))
		;
	if (frame.len > HEADER_SIZE)
		peer_keep(peer, &frame);
}

bool peer_send_frame(struct peer *peer)
{
	const struct history *history = &peer->history;
	const struct progress *link = &peer->on_link;
	struct parcel frame;

	if (peer_credits(peer, DATA) <= 0 || link->sent_close)
		return false;
	if (link->posted == history->built && history->built - history->acked < KEPT_FRAMES)
		build_frame(peer);
	if (link->posted < history->built)
		frame = history->kept[(link->posted + 1) % KEPT_FRAMES];
	else if (link->surplus)
		frame = make_frame();
	else
		return false;
	if (link->posted + 1 - history->acked == KEPT_FRAMES)
		put(frame.bytes, FRAME_FLAGS, ACK_NOW);
	peer_stamp(peer, &frame);
	peer_post(peer, &frame);
	return true;
}

bool peer_is_idle(const struct peer *peer)
{
	return TAILQ_EMPTY(&peer->outbox) && peer->history.acked == peer->history.built;
}
