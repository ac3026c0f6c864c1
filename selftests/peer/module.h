/* SPDX-License-Identifier: GPL-2.0 */
/* The other end of every case: rdsib, on the other node. */
#ifndef PEER_MODULE_H
#define PEER_MODULE_H

#include "lib/netlink.h"
#include "lib/system.h"
#include "peer.h"

#define TOS		72
#define OUR_PORT	7000
#define MAX_REGION	(64 * KIB)
#define REGION_SEED	9

/* A peer, and a socket of the module that belongs to their session. */
struct meeting {
	struct peer *peer;
	struct end there;
	uint16_t port;		/* of @there */
	union address here;	/* OUR_PORT at the peer's address */
};

/* The module has no session for it yet. */
struct meeting prepare_at(union address local, union address remote);
struct meeting prepare(void);
/* The same, and connected. */
struct meeting meet(void);
struct meeting meet_with(uint32_t features);
void part(struct meeting meeting);
/* Another peer, between the addresses of the second port. */
struct peer *on_second_port(void);
/* Puts a new incarnation, with no link, in the peer's place. */
void restart(struct meeting *meeting);
struct session module_session(struct meeting meeting);
void evict(struct meeting meeting);

/* Numbered messages, as in lib/end.h. Each of these waits until they have arrived. */
void send_to_module(struct meeting meeting, size_t len, unsigned int count);
void expect_from_module(struct meeting meeting, size_t len, unsigned int count);
void exchange_with_module(struct meeting meeting);
/* Sends a frame of one packet to the module's socket. */
void send_packet(struct meeting meeting, struct packet packet);
/* Until the module has taken every frame sent. */
void await_ack(struct peer *peer);
/* Until the module has spent its last control credit. It gets no more. */
void gag_module(struct peer *peer);
/* Until the module has dropped the link, and has counted that once. */
void expect_drop(struct peer *peer, struct watch failures);

/* On the module's node: its socket sends us an empty message with this control message. */
void send_rider(struct meeting *meeting, int type, const void *args, size_t len);
/* Returns the cookie of a new region of the module's, which is filled from REGION_SEED. */
uint64_t borrow_region(struct meeting meeting, size_t len);

#endif
