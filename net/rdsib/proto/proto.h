/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One end of a session, as the protocol sees it. Nothing in this folder locks,
 * reads a clock or touches an adapter: the caller passes the time, in
 * milliseconds, and acts on what comes back. After any result but RDSIB_OK the
 * caller must drop the link, and pass in nothing more from it.
 */
#ifndef _RDSIB_PROTO_H
#define _RDSIB_PROTO_H

#include <linux/rdsib_netlink.h>

#include "proto/credit.h"
#include "proto/grant.h"
#include "proto/pace.h"
#include "proto/receipt.h"
#include "proto/stall.h"

#define RDSIB_MIN_RING		2
/* An ack waits this long for a frame to carry it. */
#define RDSIB_ACK_DELAY_MS	10
/* These stand for the node id of a peer that tells none, or runs another module. */
#define RDSIB_ANONYMOUS_NODE	(~0ULL)
#define RDSIB_FOREIGN_NODE	(~1ULL)

struct rdsib_link_config {
	u64 peer_incarnation;	/* whom the handshake promised, or 0 */
	bool dialled;
	u64 node_id;
	u64 ack_addr;
	u32 ack_rkey;
	u32 features;
	u32 heartbeat_ms;
	u32 timeout_ms;
	u32 control_ring;	/* posted before the link starts, and reposted at once */
	u32 control_low_water;	/* percent */
	u32 data_low_water;	/* percent */
	u32 send_buffers;	/* frames kept for replay */
	u32 send_window;	/* requests in the adapter */
	u32 ack_timeout_us;	/* the adapter's */
};

/* This part of the state ends with the link. */
struct rdsib_proto_link {
	struct rdsib_link_config config;
	struct rdsib_credits control, data;
	u32 features;		/* those that both ends have */

	bool hello_sent, hello_received;
	bool ready_sent, ready_received;
	bool close_sent, close_received;
	bool ask_untold, grant_untold, shrink_untold;

	u64 posted;		/* the last buffer id posted here */
	struct rdsib_pace pace;
	u64 ack_wanted, ack_wanted_told;
	u64 peer_ack_wanted;
	u64 ack_sent;		/* in a SEND, which wakes the peer */
	u64 ack_written;	/* by any means */
	u64 peer_ack_addr;
	u32 peer_ack_rkey;
	u64 receipts_told;

	u32 barrier;		/* control packets up to our last news of stalls */
	u32 held_limit;		/* credits from a frame that overtook such news */
	u32 held_barrier;
	bool holding;

	u32 ring_target;
	u32 credits_to_keep;	/* spend the others on empty frames */
	u32 shrink_limit;	/* credits given after this one are not surplus */
	bool shrinking;

	u32 heartbeat_ms;
	u64 heard_at, spoke_at, progress_at, ack_owed_at;
};

struct rdsib_proto {
	u64 incarnation, token;
	u64 peer_incarnation, peer_token;	/* 0 until a HELLO */
	u64 peer_node;				/* likewise */
	u32 own_packet_size;
	u32 packet_size;			/* 0 until a HELLO */
	bool introduced;			/* a peer may know our incarnation */
	bool close_wanted;
	bool operations;			/* are under way, and hold off a close */

	u64 built, acked;			/* buffer ids of our frames */
	u64 trailing_results;			/* how many of the last hold results alone */
	struct rdsib_grant tx_grant;
	struct rdsib_stalls *stalls;
	struct rdsib_stall_view snapshot;	/* replaces @stalls->view at READY */

	u64 received;				/* buffer id of the peer's last frame */
	u32 packets_done;			/* of the next frame, if a link fell in it */
	struct rdsib_grant rx_grant;
	u64 frames;				/* ever taken */
	struct rdsib_receipts receipts;

	struct rdsib_proto_link link;
};

/* The session's life: proto.c */
void rdsib_proto_init(struct rdsib_proto *proto, struct rdsib_stalls *stalls, u64 incarnation,
		      u64 token, u32 packet_size);
void rdsib_proto_renew(struct rdsib_proto *proto, u64 incarnation, u64 token, u32 packet_size);
void rdsib_proto_destroy(struct rdsib_proto *proto);
void rdsib_proto_link_up(struct rdsib_proto *proto, const struct rdsib_link_config *config,
			 u64 now);
void rdsib_proto_link_down(struct rdsib_proto *proto);
enum rdsib_reject rdsib_proto_admit(const struct rdsib_proto *proto,
				    const struct rdsib_request *request);
bool rdsib_proto_must_yield(const struct rdsib_proto *proto, const struct rdsib_request *request);
enum rdsib_failure rdsib_proto_meet(struct rdsib_proto *proto,
				    const struct rdsib_wire_control *control, size_t len,
				    bool *restarted);
enum rdsib_failure rdsib_proto_check_life(const struct rdsib_proto *proto, u64 now);
u64 rdsib_proto_deadline(const struct rdsib_proto *proto, u64 now);

/* The moves that a session's state may make, and the pace of its attempts: state.c */
bool rdsib_state_may_move(enum rdsib_session_state from, enum rdsib_session_state to);
u32 rdsib_backoff_ms(u32 failures, u32 min_ms, u32 max_ms);

/* The control lane: control.c */
size_t rdsib_control_next(struct rdsib_proto *proto, struct rdsib_wire_control *control, u64 now);
bool rdsib_control_may_send(const struct rdsib_proto *proto);
size_t rdsib_control_stamp(struct rdsib_proto *proto, struct rdsib_wire_control *control,
			   size_t body, u64 now);
enum rdsib_failure rdsib_control_receive(struct rdsib_proto *proto,
					 const struct rdsib_wire_control *control, size_t len,
					 u64 now, bool *restarted);
void rdsib_control_ask_grant(struct rdsib_proto *proto, u32 length);
void rdsib_control_give_grant(struct rdsib_proto *proto);

/* The data lane: window.c */
enum rdsib_next_frame {
	RDSIB_NEXT_NONE,	/* no credit, or no room in a window */
	RDSIB_NEXT_REPLAY,	/* the frame after link.posted */
	RDSIB_NEXT_EMPTY,
	RDSIB_NEXT_NEW,		/* may be built, with buffer id built + 1 */
};

enum rdsib_next_frame rdsib_window_next(const struct rdsib_proto *proto);
void rdsib_window_stamp(struct rdsib_proto *proto, struct rdsib_wire_frame *frame, u64 bufid,
			bool ack_now, u64 now);
bool rdsib_window_signal(struct rdsib_proto *proto, u64 now);
bool rdsib_window_completed(struct rdsib_proto *proto, u32 requests, u32 bytes, u64 now);
enum rdsib_failure rdsib_window_ack(struct rdsib_proto *proto, u64 ack);
void rdsib_window_ack_word(struct rdsib_proto *proto, const struct rdsib_wire_ack_word *word);
void rdsib_window_want_ack(struct rdsib_proto *proto);
enum rdsib_failure rdsib_window_receive(struct rdsib_proto *proto,
					const struct rdsib_wire_frame *frame, u64 now, bool *fresh);
void rdsib_window_frame_done(struct rdsib_proto *proto, u64 now);
bool rdsib_window_write_ack(struct rdsib_proto *proto, struct rdsib_wire_ack_word *word, u64 now);
u32 rdsib_window_advertise(struct rdsib_proto *proto);
bool rdsib_window_running_low(const struct rdsib_proto *proto);
void rdsib_window_resize(struct rdsib_proto *proto, u32 ring);

/* Steps and their results go in frames, and results do so even after their sender's CLOSE. */
static inline bool rdsib_proto_frames_ops(const struct rdsib_proto *proto)
{
	return proto->link.features & RDSIB_FEATURE_FRAMED_OPS;
}

/* While a close is under way, begun messages finish and no other begins. */
static inline bool rdsib_proto_closing(const struct rdsib_proto *proto)
{
	return proto->close_wanted || proto->link.close_sent || proto->link.close_received;
}

/* Both CLOSEs have passed: when this link ends, so does the session. */
static inline bool rdsib_proto_closed(const struct rdsib_proto *proto)
{
	return proto->link.close_sent && proto->link.close_received;
}

/* Returns whether the packets now being read come from a peer that knew of a stall. */
static inline bool rdsib_proto_past_horizon(const struct rdsib_proto *proto, u64 horizon)
{
	return proto->frames >= horizon;
}

static inline void rdsib_proto_want_close(struct rdsib_proto *proto, bool wanted)
{
	proto->close_wanted = wanted;
}

static inline void rdsib_proto_hold_off_close(struct rdsib_proto *proto, bool operations)
{
	proto->operations = operations;
}

/* The size can change only before our first HELLO. */
static inline void rdsib_proto_set_packet_size(struct rdsib_proto *proto, u32 size)
{
	proto->own_packet_size = size;
}

/* A frame has been built. Those of results alone do not hold up our close. */
static inline void rdsib_window_frame_built(struct rdsib_proto *proto, bool only_results)
{
	proto->trailing_results = only_results ? proto->trailing_results + 1 : 0;
}

static inline void rdsib_window_packet_done(struct rdsib_proto *proto)
{
	proto->packets_done++;
}

static inline void rdsib_window_buffer_posted(struct rdsib_proto *proto)
{
	proto->link.data.posted++;
}

#endif
