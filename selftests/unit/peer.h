/* SPDX-License-Identifier: GPL-2.0 */
/* One end of a session, and a peer that says whatever it is told to. */
#ifndef _UNIT_PEER_H
#define _UNIT_PEER_H

#include "proto/proto.h"

/* A multiple of HEARTBEAT_MS / 8 + 1, so that our heartbeats are not brought forward. */
#define OUR_INCARNATION		1260
#define OUR_TOKEN		11
#define PEER_INCARNATION	20
#define PEER_TOKEN		21

#define START_MS		5000
#define HEARTBEAT_MS		1000
#define TIMEOUT_MS		3000
#define ACK_TIMEOUT_US		268435
#define CONTROL_RING		16
#define DATA_RING		8
#define SEND_BUFFERS		6
#define SEND_WINDOW		4
/* The data limit in the peer's READY. */
#define DATA_CREDITS		20

#define NOTHING			0

struct script {
	u8 code;
	u64 ack, ack_wanted;
	u32 control_limit;	/* 0 gives plenty */
	u32 data_limit;
	u64 number;		/* the body: a number, a port, or an operation's kind */
	/* HELLO; a 0 gives the usual value */
	u64 incarnation, names;
	u32 packet_size, timeout_ms, features;
};

struct frame_script {
	u64 bufid, ack;
	u32 data_limit, barrier;
	u8 flags;
};

extern struct rdsib_proto proto;
extern struct rdsib_stalls stalls;
extern struct rdsib_link_config config;
extern u64 now;
/* What the calls below last gave. */
extern struct rdsib_wire_control said;
extern size_t said_length;
extern struct rdsib_wire_frame posted;
extern bool restarted, fresh;

void new_session(void);
/* Replaces the link, and sends our HELLO. */
void new_link(void);
/* Takes a HELLO, and exchanges READY with no stall. */
enum rdsib_failure handshake(const struct script *hello);
/* All three. */
void bring_up(void);

/* The code of our next control packet, or NOTHING. */
int say(void);
#define hear(...)	hear_script(&(const struct script) { __VA_ARGS__ })
enum rdsib_failure hear_script(const struct script *script);

/* Builds and posts frames, which complete at once. */
void post_frames(unsigned int count);
/* Posts a frame that is only a header, and asks for its completion. */
void post_frame(u64 bufid, bool ack_now);
void complete_frame(void);
/* Takes the header, and the whole frame if it is fresh. */
#define take_frame(...)	take_frame_script(&(const struct frame_script) { __VA_ARGS__ })
enum rdsib_failure take_frame_script(const struct frame_script *script);

#endif
