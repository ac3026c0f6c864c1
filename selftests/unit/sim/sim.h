/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Two nodes on the module's protocol layer, with everything around it modelled.
 * The seed decides every choice, so a seed that fails, fails the same way again.
 */
#ifndef _SIM_H
#define _SIM_H

#include <linux/kernel.h>
#include <linux/minmax.h>

#include "proto/proto.h"

/* Ports are known by their index into port_numbers[]. */
enum { PING_PORT, PORT_A, PORT_B, UNBOUND_PORT, PORTS };

#define FLOWS		(PORTS * PORTS)
#define MAX_MESSAGES	128
#define MAX_LINKS	4
#define LANE_DEPTH	256
#define FRAME_PACKETS	4
#define MAX_INLINE	16
#define NEVER		(~0ULL)

struct message {
	struct message *next;	/* in its flow */
	struct node *sender;
	u32 length, framed;
	u8 type;		/* DATA or NO_PORT */
	u8 flow;
	bool report;
	bool arrived, acked;
	bool cancelled, in_doubt;
};

/* The bulk is counted in @length but not stored; @pieces stands for the payloads. */
struct frame {
	union {
		struct rdsib_wire_frame header;
		u8 bytes[sizeof(struct rdsib_wire_frame) + FRAME_PACKETS * (20 + MAX_INLINE)];
	};
	u32 length, count;
	struct piece {
		struct message *message;
		u32 offset;
		bool last;
	} pieces[FRAME_PACKETS];
};

/* A control packet, or with @length 0 a write to the ack word. */
struct control_post {
	u32 length;
	union {
		struct rdsib_wire_control packet;
		struct rdsib_wire_ack_word word;
	};
};

/* Counts of one end's work requests on one lane, and of its receive buffers. */
struct lane {
	u32 posted, delivered, completed;
	u32 sends, receives;
};

enum end_state { END_GONE, END_ASKED, END_HALF_OPEN, END_UP };

struct end {
	enum end_state state;
	struct node *node;
	struct end *peer;
	struct link *link;
	struct lane lanes[RDSIB_LANES];
	struct rdsib_wire_ack_word ack_word;
	struct control_post *controls;
	struct frame *frames;
};

struct link {
	struct end ends[2];	/* by address */
	struct rdsib_wire_request request;
	struct end *requester;
	bool accepted, cut;
};

struct settings {
	struct rdsib_link_config link;
	u32 packet_size, max_ring, control_sends, min_delay_ms, max_delay_ms;
	u32 port_capacity;	/* messages */
};

struct reassembly {
	struct message *message;
	u32 length, remaining;
};

struct node {
	struct rdsib_proto proto;
	struct settings settings;
	int address;
	struct end *end, *attempt;
	bool has_work, must_connect;
	u32 failures;
	u64 retry_at;

	struct message *flows[FLOWS];
	u64 freed;		/* the last buffer id whose ack was acted on */
	struct frame *kept;

	struct reassembly open[FLOWS];
	u32 unread[PORTS];
	u64 port_horizon[PORTS], all_horizon;
	bool grants_spent;
};

/* Paths that a run of many seeds must have taken. */
#define PATHS(X)								\
	X(arrived) X(replayed) X(resumed_mid_frame) X(aborted) X(granted)	\
	X(released) X(in_doubt) X(memories_differed) X(closed) X(crossed)	\
	X(token_refused) X(replaced) X(timed_out) X(credits_held) X(empty_frame) \
	X(ack_torn) X(stalled) X(stalled_all) X(no_memory) X(ping) X(no_port)

enum path {
#define X(name) PATH_##name,
	PATHS(X)
#undef X
	PATH_COUNT
};

struct world {
	u64 seed, random, now;
	bool faulty;		/* faults are still being made */
	bool amnesia;		/* a node crashed or was stood in for */
	u32 shortage;		/* one allocation in this many fails; 0 for none */
	struct node nodes[3];	/* the third can take the second's address */
	struct node *at[2];
	struct link links[MAX_LINKS];
	struct message messages[MAX_MESSAGES];
	u32 message_count;
	const struct message *latest[3][3][FLOWS];	/* by receiver and sender */
};

extern struct world world;
extern const u16 port_numbers[PORTS];
extern u64 paths[PATH_COUNT];

#define took(name)	(paths[PATH_##name]++)
#define require(condition, promise) \
	((condition) ? (void)0 : broken(__FILE__, __LINE__, promise))
#define for_each_link(link) \
	for (struct link *link = world.links; link < world.links + MAX_LINKS; link++)

/* main.c */
void broken(const char *file, int line, const char *promise) __attribute__((noreturn));

/* random.c */
u64 random_id(void);
u32 below(u32 bound);
u32 between(u32 low, u32 high);
bool one_in(u32 n);
bool out_of_memory(void);

/* faults.c */
void choose_settings(struct settings *settings);
void act_at_random(void);
void end_faults(void);

/* ledger.c */
struct message *ledger_add(struct node *sender, u8 type, u8 flow, u32 length);
void ledger_arrive(const struct node *receiver, struct message *message);
void ledger_ack(struct message *message);
void ledger_doubt(struct message *message);
bool ledger_settled(int except_port);

/* fabric.c */
struct end *fabric_connect(struct node *node, const struct rdsib_request *request);
struct control_post *fabric_post_control(struct end *end, bool is_send);
struct frame *fabric_post_frame(struct end *end);
bool fabric_healthy(const struct end *end);
void fabric_shuffle_speeds(void);
bool fabric_step(void);

/* session.c */
void session_boot(struct node *node);
void session_connect(struct node *node);
void session_request(struct end *end);
void session_abandon(struct end *end);
void session_abandon_all(struct node *node);
void session_established(struct end *end);
void session_drop(struct node *node, enum rdsib_failure failure);
void session_control(struct node *node, const struct control_post *post);
void session_work(struct node *node);
void session_tick(struct node *node);
u64 session_deadline(const struct node *node);

/* send.c */
struct message *send_queue(struct node *node, u8 type, int from, int to, u32 length);
void send_cancel(struct node *node, int flow);
void send_reap(struct node *node);
void send_frames(struct node *node);
void send_forget(struct node *node);
bool send_waiting(const struct node *node);

/* receive.c */
enum rdsib_failure receive_frame(struct node *node, const struct frame *frame);
void receive_read(struct node *node, int port);
void receive_stall_all(struct node *node, bool all);

static inline struct lane *control_lane(struct end *end)
{
	return &end->lanes[RDSIB_LANE_CONTROL];
}

static inline struct lane *data_lane(struct end *end)
{
	return &end->lanes[RDSIB_LANE_DATA];
}

#endif
