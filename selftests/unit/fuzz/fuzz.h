/* SPDX-License-Identifier: GPL-2.0 */
/* One node, which runs the module, faces a raw peer, which sends whatever a script says. */
#ifndef _FUZZ_FUZZ_H
#define _FUZZ_FUZZ_H

#include "fabric/fabric.h"
#include "fuzz/script.h"
#include "node/node.h"
#include "rdma/transfer.h"

#define NODE_HOST	(&sim_hosts[0])
#define PEER_HOST	(&sim_hosts[1])
#define SOCKETS		2
#define PORTS		4
#define PEER_RING	4		/* of frames */
#define PEER_CONTROLS	32
#define REACTION_NS	(30 * NSEC_PER_USEC)

/* script.c */
extern struct setup setup;
struct in6_addr address_of(const struct sim_host *host, int device);
struct rdsib_endpoint group_of(u16 number);
bool script_afford(u32 bytes);

/* Both hosts have these: the node's two sockets, then an unbound port, and the one for pings. */
static inline u16 port_number(u8 index)
{
	return (const u16[PORTS]) { 4000, 50000, 7, 0 }[index % PORTS];
}

static inline u32 packet_size_of(u8 order)
{
	return RDSIB_MIN_PACKET_SIZE << order % 5;
}

static inline u32 rcvbuf_size(void)
{
	return 4 * SZ_1K << setup.rcvbuf_order % 8;
}

static inline void apply_patch(const struct step *step, void *bytes, size_t len)
{
	if (len)
		((u8 *)bytes)[step->patch_at % len] ^= step->patch;
}

/* area.c: memory that the node's program has given to the module. */
struct area {
	u8 *start;
	u32 len;
	int socket;
	u64 cookie;			/* of a loan */
	bool off_limits;		/* the peer may not write it, nor use it if it is a loan */
	bool use_once, used_up;
};

void areas_begin(void);
struct area *area_create(int socket, u32 len, bool off_limits);
void area_reclaim(struct area *area);
void areas_reclaim(int socket);
struct area *area_pick_loan(u8 index);
u64 area_pick_cookie(u8 index);
struct area *area_permitting(const struct rdsib_wire_op *op);
void area_used(struct area *area, const struct rdsib_wire_op *op);
void areas_check_read(const u8 *data, u32 len);
void areas_audit(void);

/* program.c and remote.c: the node's system calls. */
struct program {
	struct socket sock;
	int index;
	bool open, busy;
	struct step step;
};

extern struct program programs[SOCKETS];
void programs_open(void);
void programs_close(void);
void program_start(const struct step *step);
int program_send(struct program *program, struct node_message *message, u32 len);
void remote_lend(struct program *program);
void remote_take_back(struct program *program);
void remote_operate(struct program *program);

/* bound.c */
void bound_begin(void);
void bound_add_link(void);
void bound_add_grant(u64 asked);
void bound_add_message(u32 len);
void bound_add_read(u32 len);
void bound_add_note(void);
void bound_check(void);

/* length.c */
void lengths_begin(void);
void lengths_note_packet(const struct rdsib_packet *packet);
void lengths_check(u32 len);

struct lane_counts {
	u32 sent, limit;
	u32 received, advertised;
};

/* The node's requests that the peer has yet to answer. */
struct to_serve {
	u32 count;
	struct rdsib_wire_op ops[RDSIB_MAX_STEPS];
};

/* It lasts as long as the world. Only the script's task closes a link. */
struct raw_link {
	struct list_head node;
	struct rdsib_link *link;
	struct lane_counts control, data;
	u32 posted;			/* buffers for frames */
	bool greeted, ack_owed;
	u64 ack_addr;
	u32 ack_rkey;
	struct rdsib_transfer windows[2];	/* are exposed, and indexed by their direction */
	struct rdsib_transfer move;
	struct to_serve requests;
};

/* This is what the peer remembers of one incarnation of the node. */
struct stream {
	u64 node_incarnation, node_token;
	u64 sent, received, acked;	/* buffer ids */
	u64 asked, node_asked;
	u32 remaining[PORTS * PORTS];	/* of the open message of each pair of ports */
	struct to_serve steps;		/* the framed ones */
	u64 receipts;			/* that the node has asked for */
	u32 notes, notes_taken;		/* of the node's */
	u64 reset, member;		/* the latest ids that the node has told */
	u64 watches[PORTS];
	u64 serial;			/* of the peer's latest member */
};

struct raw_peer {
	spinlock_t lock;
	struct rdsib_stats stats;
	struct rdsib_tally tally;
	struct rdsib_listener *listener;
	struct rdsib_pool *pool;
	struct list_head links;
	struct raw_link *link;		/* the newest one, or NULL */
	u8 manners;
	enum rdsib_reject answer;
	u64 incarnation;
	u32 missing_features;
	u32 next_id;			/* of a request or a step */
	struct stream stream;
};

/* link.c. These and all below are for the peer's host, and a script's steps need its task. */
extern struct raw_peer raw;
void raw_begin(void);
void raw_leave(void);
void raw_close_failed_links(void);
void raw_connect(const struct step *step);
void raw_disconnect(void);
struct raw_link *raw_await_credit(const struct step *step, enum rdsib_lane lane);

/* receive.c: these three are upcalls. */
void raw_take_control(struct rdsib_peer *owner, const struct rdsib_wire_control *control,
		      size_t len);
void raw_take_frame(struct rdsib_peer *owner, struct rdsib_buf *buf, size_t len);
void raw_respond(struct rdsib_peer *owner);

/* control.c. The first four need raw.lock. */
u64 control_current_ack(void);
u32 control_data_limit(struct raw_link *link);
void control_post(struct raw_link *link, const struct step *step,
		  struct rdsib_wire_control *control, size_t body);
void control_say(struct raw_link *link, const struct step *step);
void control_send(const struct step *step);
void control_send_raw(const struct step *step, const u8 *bytes, size_t len);
void control_write_ack(const struct step *step);

/* frame.c */
void frames_begin(void);
u32 frame_room(const struct step *step, const struct rdsib_packet *packet);
bool frame_add(const struct step *step, const struct rdsib_packet *packet);
bool frame_add_packet(const struct step *step);
void frame_send_raw(const struct step *step, const u8 *bytes, size_t len);
void frame_replay(const struct step *step);

/* note.c */
bool note_send(const struct step *step);
void note_take(const struct rdsib_wire_note *note);

/* operation.c */
void operations_begin(void);
void operations_expose_windows(struct raw_link *link);
void operation_request(const struct step *step);
void operation_answer(const struct step *step);
bool operation_step(const struct step *step);
bool operation_answer_in_frame(const struct step *step);

/* request.c */
void requests_begin(void);
void request_note(const struct raw_link *link, const struct rdsib_wire_op *op);
void request_note_step(const struct rdsib_wire_op *op);
bool request_may_have_succeeded(u32 id);
void request_check_result(const struct raw_link *link, const struct rdsib_wire_result *result,
			  u32 datalen);

#endif
