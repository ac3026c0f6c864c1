/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One end of a session, in user space. It acts only inside these calls, and
 * fails the case if the other end breaks the protocol. Its messages leave in
 * the order in which they were queued, so a stall holds back all of them.
 */
#ifndef PEER_PEER_H
#define PEER_PEER_H

#include <sys/queue.h>

#include "lib/harness.h"
#include "link.h"

#define KEPT_FRAMES	16

enum quirk {
	LOSE_SENT_FRAMES	= 0x01,
	LOSE_RECEIVED_FRAMES	= 0x02,
	KEEP_CONTROL_CREDITS	= 0x04,
	KEEP_DATA_CREDITS	= 0x08,
	IGNORE_STALLS		= 0x10,
};

struct packet {
	uint8_t type, flags;
	uint16_t datalen, sendport, recvport;
	uint32_t remaining;
};

/* A control packet, or a frame. */
struct parcel {
	enum lane lane;
	size_t len;
	uint8_t bytes[2 * FRAME_MAX];
};

/* A STEP or a RESULT joins the inbox as one of these too. */
struct message {
	TAILQ_ENTRY(message) list;
	uint8_t type, flags;
	uint16_t sendport, recvport;
	uint64_t cookie;
	uint8_t op[OP_REQUEST_SIZE];	/* its body, at the offsets of the control packet */
	size_t len, done;
	uint8_t bytes[];
};

TAILQ_HEAD(messages, message);

struct grants {
	uint64_t used, granted, asked;
};

/* What lasts for two incarnations. */
struct history {
	uint32_t packet_size;
	uint64_t built, acked, taken;
	struct grants out, in;
	struct parcel kept[KEPT_FRAMES];
};

/* What lasts for one link. */
struct progress {
	bool has_hello, has_ready, sent_ready, has_close, sent_close;
	uint32_t sent[LANES], limit[LANES], received[LANES], told[LANES];
	uint32_t barrier, held_barrier, held_limit, surplus;
	uint32_t features, timeout_ms, ack_rkey;
	uint64_t ack_addr, posted, ack_told, ack_written, ack_wanted;
	uint64_t ask_told, grant_told;
	int64_t sent_ms, ack_due_ms;
	bool stalled[UINT16_MAX + 1], all_stalled;
	unsigned int heard[OP_RESULT + 1];	/* control packets, by code */
	uint8_t result[OP_RESULT_SIZE];		/* the latest */
};

struct peer {
	union address local, remote;
	uint8_t tos, request_flags;
	uint32_t features, packet_size;
	unsigned int quirks;
	uint64_t incarnation, token, their_incarnation, their_token;
	uint64_t node_id, their_node_id;
	uint16_t stalled_port;	/* of ours; 0 for none */
	bool closing;
	bool operating;		/* an operation of ours is under way, so we send no CLOSE_SESSION */
	struct messages outbox, open, inbox;
	struct history history;
	struct link *link;
	struct progress on_link;
};

/* Fails the case if the link goes down first. */
#define RUN_UNTIL(peer, condition)					\
	do {								\
		awaited = AT_LINE #condition;				\
		while (!(condition)) {					\
			if ((peer)->link->down)				\
				fail("the link fell in %s", awaited);	\
			peer_step(peer);				\
		}							\
		awaited = NULL;						\
	} while (0)

/* session.c */
uint64_t random_id(void);
struct peer *peer_new(union address local, union address remote, uint8_t tos);
void peer_free(struct peer *peer);
void peer_drop_link(struct peer *peer);
struct offer peer_request(const struct peer *peer, enum lane lane, uint64_t link_id);
struct offer make_reply(enum reason reason, uint64_t link_id);
enum reason peer_ask(const struct peer *peer, struct link *link, enum lane lane,
		     const struct offer *request);
/* Each makes both lanes, and sends nothing on them. */
enum reason peer_dial(struct peer *peer);
void peer_answer(struct peer *peer);
struct parcel peer_hello(struct peer *peer);
void peer_take_hello(struct peer *peer, const uint8_t *bytes, size_t len);
/* From HELLO to both READYs. */
void peer_greet(struct peer *peer);
void peer_connect(struct peer *peer);
/* Takes what has arrived, sends what is due, and naps if there was neither. */
void peer_step(struct peer *peer);

/* control.c */
int32_t peer_credits(const struct peer *peer, enum lane lane);
/* Fills in the header's ack and limits, which then count as told. */
void peer_stamp(struct peer *peer, struct parcel *parcel);
/* Sends it as it is, credit or no credit. */
void peer_post(struct peer *peer, const struct parcel *parcel);
struct parcel make_control(enum code code, size_t len);
struct parcel make_number(enum code code, uint64_t number);
/* Waits for a credit, numbers a frame that needs it, stamps and posts. */
void peer_tell(struct peer *peer, struct parcel parcel);
void peer_stall(struct peer *peer, uint16_t port);
void peer_unstall(struct peer *peer);
void peer_take_ack(struct peer *peer, uint64_t ack);
void peer_take_limit(struct peer *peer, enum lane lane, uint32_t limit);
void peer_take_control(struct peer *peer, const uint8_t *bytes, size_t len);
bool peer_send_control(struct peer *peer);

/* send.c */
struct message *message_new(struct packet packet, size_t len);
struct message *peer_queue(struct peer *peer, uint16_t sendport, uint16_t recvport, size_t len,
			   unsigned int number);
struct parcel make_frame(void);
/* A NULL @payload is zeros. A BULK packet must be the frame's last. */
void frame_add(struct parcel *frame, struct packet packet, const uint8_t *payload);
/* The same, with a cookie or a body of @len bytes between the header and the payload. */
void frame_add_with(struct parcel *frame, struct packet packet, const uint8_t *extra, size_t len,
		    const uint8_t *payload);
void frame_add_cookie(struct parcel *frame, struct packet packet, uint64_t cookie,
		      const uint8_t *payload);
/* Gives @frame the next buffer id, and keeps it for replay. */
void peer_keep(struct peer *peer, struct parcel *frame);
bool peer_send_frame(struct peer *peer);
bool peer_is_idle(const struct peer *peer);

/* receive.c */
void peer_take_frame(struct peer *peer, const uint8_t *bytes, size_t len);
struct message *peer_receive(struct peer *peer);

#endif
