// SPDX-License-Identifier: GPL-2.0
/* Connecting, HELLO, and the loop that drives a link. */
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "lib/system.h"
#include "peer.h"

/* A case's own deadline comes first. */
#define TIMEOUT_MS	600000

uint64_t random_id(void)
{
	uint64_t id;

	CHECK_EQ(getrandom(&id, sizeof(id), GRND_INSECURE), sizeof(id));
	return id | 1;
}

struct peer *peer_new(union address local, union address remote, uint8_t tos)
{
	struct peer *peer = calloc(1, sizeof(*peer));

	if (!peer)
		fail("out of memory");
	peer->local = local;
	peer->remote = remote;
	peer->tos = tos;
	peer->packet_size = FRAME_MAX;
	peer->incarnation = random_id();
	peer->token = random_id();
	TAILQ_INIT(&peer->outbox);
	TAILQ_INIT(&peer->open);
	TAILQ_INIT(&peer->inbox);
	return peer;
}

static void free_first(struct messages *messages)
{
	struct message *first = TAILQ_FIRST(messages);

	TAILQ_REMOVE(messages, first, list);
	free(first);
}

static void free_all(struct messages *messages)
{
	while (!TAILQ_EMPTY(messages))
		free_first(messages);
}

void peer_drop_link(struct peer *peer)
{
	if (peer->link)
		link_free(peer->link);
	peer->link = NULL;
}

void peer_free(struct peer *peer)
{
	peer_drop_link(peer);
	free_all(&peer->outbox);
	free_all(&peer->open);
	free_all(&peer->inbox);
	free(peer);
}

static void use_link(struct peer *peer, struct link *link)
{
	peer_drop_link(peer);
	peer->link = link;
	memset(&peer->on_link, 0, sizeof(peer->on_link));
	peer->on_link.limit[CONTROL] = 1;
	peer->on_link.told[CONTROL] = 1;
}

static struct offer make_offer(size_t len)
{
	struct offer offer = { .len = len };

	put(offer.bytes, CM_MAGIC, MAGIC);
	put(offer.bytes, CM_VERSION, VERSION);
	return offer;
}

static void check_offer(const struct offer *offer, size_t len)
{
	CHECK_GE(offer->len, len);
	CHECK_EQ(get(offer->bytes, CM_MAGIC), MAGIC);
	CHECK_EQ(get(offer->bytes, CM_VERSION), VERSION);
}

struct offer peer_request(const struct peer *peer, enum lane lane, uint64_t link_id)
{
	struct offer request = make_offer(REQUEST_SIZE);

	put(request.bytes, REQUEST_LANE, lane);
	put(request.bytes, REQUEST_TOS, peer->tos);
	put(request.bytes, REQUEST_FLAGS, peer->request_flags);
	put(request.bytes, REQUEST_INCARNATION, peer->incarnation);
	put(request.bytes, REQUEST_TOKEN, peer->their_token);
	put(request.bytes, REQUEST_LINK_ID, link_id);
	return request;
}

struct offer make_reply(enum reason reason, uint64_t link_id)
{
	struct offer reply = make_offer(REPLY_SIZE);

	put(reply.bytes, REPLY_REJECT, reason);
	put(reply.bytes, REPLY_LINK_ID, link_id);
	return reply;
}

enum reason peer_ask(const struct peer *peer, struct link *link, enum lane lane,
		     const struct offer *request)
{
	bool established = link_connect(link, lane, peer->local, peer->remote, request);
	enum reason reason = get(link->answer.bytes, REPLY_REJECT);

	/* Soft-iWARP does not read a reject that arrives together with the end of its stream. */
	if (!established && !link->answer.len && on_iwarp())
		return REASON_LOST;
	check_offer(&link->answer, REPLY_SIZE);
	CHECK_EQ(reason == ACCEPTED, established);
	return reason;
}

enum reason peer_dial(struct peer *peer)
{
	struct link *link = link_new();
	uint64_t link_id = 0;

	for (enum lane lane = CONTROL; lane < LANES; lane++) {
		struct offer request = peer_request(peer, lane, link_id);
		enum reason reason = peer_ask(peer, link, lane, &request);

		if (reason != ACCEPTED) {
			link_free(link);
			return reason;
		}
		link_id = get(link->answer.bytes, REPLY_LINK_ID);
	}
	use_link(peer, link);
	return ACCEPTED;
}

void peer_answer(struct peer *peer)
{
	uint64_t link_id = random_id();
	const struct offer reply = make_reply(ACCEPTED, link_id);
	struct link *link = link_new();

	for (enum lane lane = CONTROL; lane < LANES; lane++) {
		const struct offer request = link_next_request();
		bool known = get(request.bytes, REQUEST_INCARNATION) == peer->their_incarnation;

		check_offer(&request, REQUEST_SIZE);
		CHECK_EQ(get(request.bytes, REQUEST_LANE), lane);
		CHECK_EQ(get(request.bytes, REQUEST_TOS), peer->tos);
		CHECK(get(request.bytes, REQUEST_TOKEN) == (known ? peer->token : 0));
		CHECK(get(request.bytes, REQUEST_LINK_ID) == (lane == DATA ? link_id : 0));
		CHECK(link_accept(link, lane, &request, &reply));
	}
	use_link(peer, link);
}

static bool has_history(const struct history *history)
{
	return history->built || history->taken || history->out.asked || history->in.asked;
}

struct parcel peer_hello(struct peer *peer)
{
	struct parcel hello = make_control(HELLO, HELLO_SIZE);

	peer_stamp(peer, &hello);
	put(hello.bytes, HELLO_INCARNATION, peer->incarnation);
	if (has_history(&peer->history))
		put(hello.bytes, HELLO_PEER_INCARNATION, peer->their_incarnation);
	put(hello.bytes, HELLO_TOKEN, peer->token);
	put(hello.bytes, HELLO_ACK_ADDR, (uintptr_t)peer->link->memory.ack_word);
	put(hello.bytes, HELLO_ACK_RKEY, peer->link->mr->rkey);
	put(hello.bytes, HELLO_PACKET_SIZE, peer->packet_size);
	put(hello.bytes, HELLO_TIMEOUT_MS, TIMEOUT_MS);
	put(hello.bytes, HELLO_FEATURES, peer->features);
	if (peer->features & NODE_ID) {
		hello.len += NODE_ID_SIZE;
		put(hello.bytes, HELLO_NODE_ID, peer->node_id);
	}
	return hello;
}

static void forget_history(struct peer *peer)
{
	if (!TAILQ_EMPTY(&peer->outbox) && TAILQ_FIRST(&peer->outbox)->done)
		free_first(&peer->outbox);
	free_all(&peer->open);
	memset(&peer->history, 0, sizeof(peer->history));
	peer->on_link.ack_told = 0;
}

static void agree_on_packet_size(struct peer *peer, uint32_t size)
{
	CHECK(size >= 4 * KIB && size <= 64 * KIB && !(size & (size - 1)));
	if (size > peer->packet_size)
		size = peer->packet_size;
	CHECK(!peer->history.packet_size || peer->history.packet_size == size);
	peer->history.packet_size = size;
}

static void take_node_id(struct peer *peer, const uint8_t *hello, size_t len)
{
	if (!(get(hello, HELLO_FEATURES) & NODE_ID))
		return;
	CHECK_GE(len, HELLO_SIZE + NODE_ID_SIZE);
	peer->their_node_id = get(hello, HELLO_NODE_ID);
	CHECK(peer->their_node_id);
}

void peer_take_hello(struct peer *peer, const uint8_t *bytes, size_t len)
{
	uint64_t incarnation = get(bytes, HELLO_INCARNATION), ack = 0;
	bool names_us = get(bytes, HELLO_PEER_INCARNATION) == peer->incarnation;
	struct history *history = &peer->history;
	struct progress *link = &peer->on_link;

	CHECK_GE(len, HELLO_SIZE);
	CHECK(incarnation && get(bytes, HELLO_TOKEN));
	/* No case gives the other end a reason to forget us, or to remember us falsely. */
	if (incarnation == peer->their_incarnation) {
		CHECK(names_us || !(history->acked || history->taken));
		ack = names_us ? get(bytes, CONTROL_ACK) : 0;
	} else if (peer->their_incarnation) {
		CHECK(!names_us);
		forget_history(peer);
	}
	agree_on_packet_size(peer, get(bytes, HELLO_PACKET_SIZE));
	CHECK(ack >= history->acked && ack <= history->built);
	history->acked = ack;
	link->posted = ack;

	peer->their_incarnation = incarnation;
	peer->their_token = get(bytes, HELLO_TOKEN);
	take_node_id(peer, bytes, len);
	link->ack_addr = get(bytes, HELLO_ACK_ADDR);
	link->ack_rkey = get(bytes, HELLO_ACK_RKEY);
	link->timeout_ms = get(bytes, HELLO_TIMEOUT_MS);
	link->features = get(bytes, HELLO_FEATURES) & peer->features;
	link->has_hello = true;
}

void peer_greet(struct peer *peer)
{
	const struct parcel hello = peer_hello(peer);

	peer_post(peer, &hello);
	RUN_UNTIL(peer, peer->on_link.has_hello);
	while (peer->link->posted[DATA] < RING)
		link_post(peer->link, DATA);
	if (peer->stalled_port)
		peer_stall(peer, peer->stalled_port);
	peer_tell(peer, make_control(READY, HEADER_SIZE));
	if (peer->on_link.features & PATHS)
		peer_tell(peer, make_control(ADDRESSES, HEADER_SIZE));
	RUN_UNTIL(peer, peer->on_link.has_ready);
}

void peer_connect(struct peer *peer)
{
	CHECK_EQ(peer_dial(peer), ACCEPTED);
	peer_greet(peer);
}

static bool take_arrival(struct peer *peer)
{
	struct progress *link = &peer->on_link;
	struct arrival next;

	if (!link_take(peer->link, &next))
		return false;
	CHECK_GE(next.len, HEADER_SIZE);
	link->received[next.lane]++;
	CHECK_LE(past(link->received[next.lane], link->told[next.lane]), 0);
	if (next.lane == CONTROL)
		peer_take_control(peer, next.bytes, next.len);
	else if (!(peer->quirks & LOSE_RECEIVED_FRAMES))
		peer_take_frame(peer, next.bytes, next.len);
	if (!(peer->quirks & (next.lane == CONTROL ? KEEP_CONTROL_CREDITS : KEEP_DATA_CREDITS)))
		link_post(peer->link, next.lane);
	return true;
}

static void read_ack_word(struct peer *peer)
{
	const uint8_t *word = peer->link->memory.ack_word;
	uint64_t ack = get(word, WORD_ACK);

	if (ack == ~get(word, WORD_COMPLEMENT) && ack <= peer->on_link.posted)
		peer_take_ack(peer, ack);
}

void peer_step(struct peer *peer)
{
	bool busy = false;

	while (take_arrival(peer))
		busy = true;
	read_ack_word(peer);
	if (peer->on_link.sent_ready && peer->on_link.has_ready)
		busy |= peer_send_frame(peer) || peer_send_control(peer);
	if (!busy)
		link_wait(peer->link);
}
