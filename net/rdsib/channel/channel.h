/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The RDMA channel carries a peer's messages in frames, over one link after another.
 * Every session has one. It lies idle while the local channel serves the session. While a
 * foreign channel does, it only dials for that, and holds its link.
 */
#ifndef _RDSIB_CHANNEL_H
#define _RDSIB_CHANNEL_H

#include "object/pages.h"
#include "peer/channel.h"
#include "proto/proto.h"
#include "rdma/link.h"

#define RDSIB_PACKET_SIZES	(ilog2(RDSIB_MAX_PACKET_SIZE / RDSIB_MIN_PACKET_SIZE) + 1)

/* Writer: channel/frame.c. */
struct rdsib_frames {
	struct rdsib_pool *pool;
	struct rdsib_pool *page_pool;	/* for when @pool's buffers cannot be had */
	struct list_head unacked;	/* oldest first */
	u64 unacked_bytes;		/* of payload */
	u32 unasked;			/* packets since a frame last asked for an ack */
	bool starved;			/* an atomic allocation failed; cleared unlocked */
};

/* Writer: channel/fill.c. */
struct rdsib_filler {
	u32 op_lead;			/* bytes that flows are owed for operations' turns */
	bool release_due;		/* a grant has gone unused */
};

/* Writer: channel/transmit.c. */
struct rdsib_urgency {
	u64 ack_needed;			/* a sender waits for the ack of this buffer id */
	bool flush;			/* and for all that is queued */
	bool rdma_next;			/* frames and RDMA take turns */
};

/* Writer: channel/ring.c. */
struct rdsib_recv_ring {
	struct rdsib_pool *pools[RDSIB_PACKET_SIZES];
	u64 reserved_bytes;		/* taken from the node's budget for rings */
	u32 recent_frames;		/* since the last tidying */
	bool starved;			/* an atomic allocation failed */
};

/* Writer: channel/grant.c. */
struct rdsib_grantor {
	u32 reserved_bytes;		/* taken from the node's budget for reassembly */
	bool deferred;
	u64 used_at, deferred_at;
	struct list_head node;		/* while @deferred */
};

/* Writer: channel/dial.c. */
struct rdsib_dialer {
	struct rdsib_link *link;
	bool active;			/* an attempt is under way; this is set before @link */
	bool denied;			/* the attempt gets no link, because of the allow list */
	bool dormant;			/* the channel connects only for what it owes */
	bool call_back;			/* the far end needs us to connect */
	bool fall_back;			/* the attempt is in the foreign channel's dialect */
	bool paced;			/* it counts among those that reconnect_rate delays */
	u32 failures;			/* rounds of all paths, in a row */
	u64 begun_at, next_at;
	u64 yield_until;		/* a foreign request is being answered */
};

/* Writer: channel/path.c. */
struct rdsib_paths {
	struct in6_addr *others;	/* the far end's other addresses */
	u8 count;
	u8 next;			/* to try: 0 for the first path, else others[next - 1] */
	bool untold;			/* this link has yet to carry our own */
	bool on_second;			/* where the last link ran */
};

/* This begins a foreign channel's state. */
struct rdsib_foreign {
	u16 version;
	u64 heard_at;
};

struct rdsib_queue_facts {
	u64 unacked_bytes;
	u32 credits, ring, packet_size;
};

/* A foreign channel speaks to a node that runs another module. All but two need the peer's lock. */
struct rdsib_foreign_ops {
	struct rdsib_channel_ops channel;
	struct rdsib_dialect dialect;
	struct rdsib_foreign *(*create)(struct rdsib_peer *peer);
	void (*link_up)(struct rdsib_peer *peer);
	void (*link_lost)(struct rdsib_peer *peer);
	/* Another channel takes over. */
	void (*forget)(struct rdsib_peer *peer);
	void (*describe)(const struct rdsib_peer *peer, struct rdsib_queue_facts *facts);

	/* These are called whichever channel serves, once the state has been created. */
	void (*prepare)(struct rdsib_peer *peer);		/* unlocked */
	void (*reap)(struct rdsib_peer *peer);			/* a link may have let pages go */
	bool (*timeout)(struct rdsib_peer *peer, bool tidy, u64 now);	/* true to tidy again */
	void (*destroy)(struct rdsib_foreign *foreign);		/* unlocked */
};

/*
 * Writer: channel/life.c. The peer's lock guards it. Only the worker changes @link and
 * @dialer.link, and so may read them unlocked. Others fail the link or kick the worker.
 */
struct rdsib_channel {
	struct rdsib_peer *peer;
	struct rdsib_link *link;
	struct rdsib_link *offered;	/* the listener puts a link here, and the worker takes it */
	ktime_t linked_at, greeted_at;
	u64 heard_at, failed_at;
	enum rdsib_failure failure;
	bool silence_logged;
	bool said_goodbye;		/* the far end may have forgotten us since */
	bool operating;			/* remote operations are under way, at either end */
	struct rdsib_proto proto;
	struct rdsib_frames frames;
	struct rdsib_filler filler;
	struct rdsib_urgency urgency;
	struct rdsib_recv_ring ring;
	struct rb_root assemblies;	/* assembly.c has one for each partial message */
	struct rdsib_grantor grantor;
	struct rdsib_dialer dialer;
	struct rdsib_paths paths;
	struct rdsib_foreign *foreign;	/* from its first link on; only the worker sets it */
};

struct rdsib_frame;

/* This is how far the packets of a message, or of a read's result, have come. */
struct rdsib_progress {
	u32 sent;
	struct rdsib_cursor cursor;	/* is set once @sent is not 0 */
};

/* A channel makes these calls of its session's remote operations, under the peer's lock. */
struct rdsib_op_hooks {
	enum rdsib_failure (*request)(struct rdsib_peer *peer, const struct rdsib_wire_op *op);
	enum rdsib_failure (*result)(struct rdsib_peer *peer,
				     const struct rdsib_wire_result *result);
	/* A STEP or a RESULT has come, with @data as its payload. */
	enum rdsib_failure (*packet)(struct rdsib_peer *peer, const struct rdsib_packet *packet,
				     const u8 *data);
	/* Returns whether the far end's recent step of this id was carried out. */
	bool (*succeeded)(const struct rdsib_peer *peer, u32 id);

	/* The rest are called only while the channel is operating. This acts on completions. */
	void (*advance)(struct rdsib_peer *peer);
	/* Returns about how many bytes wait for a frame. */
	u64 (*pending)(struct rdsib_peer *peer);
	/* Add a packet, if one fits. Out of its @turn, that is only a result with no data. */
	bool (*fill)(struct rdsib_peer *peer, struct rdsib_frame *frame, bool turn);
	/* Returns whether there is RDMA to do. @move then returns the bytes that it could queue. */
	bool (*movable)(struct rdsib_peer *peer);
	u32 (*move)(struct rdsib_peer *peer, u32 most);
	/* The message begins to leave, ahead of its operation's result. */
	void (*followed)(struct rdsib_peer *peer, struct rdsib_msg *msg);
	void (*link_lost)(struct rdsib_peer *peer);
	void (*stream_lost)(struct rdsib_peer *peer);
};

extern struct rdsib_op_hooks rdsib_op_hooks;
extern const struct rdsib_foreign_ops *rdsib_foreign_ops;	/* NULL if it is not built */
extern const struct rdsib_channel_ops rdsib_rdma_channel, rdsib_local_channel;

/* These are called without the peer's lock. */
int rdsib_channel_init(struct rdsib_channel *channel, struct rdsib_peer *peer, u64 token);
void rdsib_channel_destroy(struct rdsib_channel *channel);
void rdsib_channel_prepare(struct rdsib_channel *channel);
void rdsib_dial(struct rdsib_channel *channel, struct rdsib_link_setup *setup);
void rdsib_dial_limits(const struct rdsib_net *ns, struct rdsib_link_setup *setup);
void rdsib_grants_wake(void);

/* These need it. */
enum rdsib_reject rdsib_channel_admit(struct rdsib_channel *channel,
				      const struct rdsib_link_setup *setup);
void rdsib_channel_offer(struct rdsib_channel *channel, struct rdsib_link *link);
void rdsib_channel_update_links(struct rdsib_channel *channel);
void rdsib_channel_drop_links(struct rdsib_channel *channel);
void rdsib_channel_far_end_moved(struct rdsib_channel *channel);
void rdsib_channel_apply_allow_list(struct rdsib_peer *peer);
void rdsib_channel_close(struct rdsib_channel *channel);
void rdsib_channel_timeout(struct rdsib_channel *channel, bool tidy, u64 now);
void rdsib_channel_expect_progress(struct rdsib_channel *channel, u64 since, u32 bytes);
bool rdsib_dial_plan(struct rdsib_channel *channel, struct rdsib_link_setup *setup, u64 now);
enum rdsib_session_state rdsib_channel_unlinked_state(const struct rdsib_channel *channel);
void rdsib_stall_packet(struct rdsib_peer *peer, const struct rdsib_wire_control *control,
			size_t len, bool ours, bool applied);
void rdsib_dial_watch(struct rdsib_peer *peer);
void rdsib_dial_hasten(struct rdsib_channel *channel);
void rdsib_dial_insist(struct rdsib_channel *channel);
void rdsib_dial_end_pacing(struct rdsib_channel *channel);
struct rdsib_wire_control *rdsib_transmit_slot(struct rdsib_channel *channel);
void rdsib_transmit_control(struct rdsib_channel *channel, struct rdsib_wire_control *control,
			    size_t body);
void rdsib_channel_set_operating(struct rdsib_channel *channel, bool operating);
int rdsib_frame_step_room(const struct rdsib_frame *frame);
void rdsib_frame_put_step(struct rdsib_channel *channel, struct rdsib_frame *frame,
			  const struct rdsib_wire_op *op, struct rdsib_extent data);
bool rdsib_frame_put_result(struct rdsib_channel *channel, struct rdsib_frame *frame,
			    const struct rdsib_wire_result *result, const struct rdsib_msg *data,
			    struct rdsib_progress *progress);

/* These are the link's upcalls. */
void rdsib_receive_control(struct rdsib_peer *peer, const struct rdsib_wire_control *control,
			   size_t len);
void rdsib_receive_frame(struct rdsib_peer *peer, struct rdsib_buf *buf, size_t len);
void rdsib_receive_completion(struct rdsib_peer *peer, u32 requests, u32 bytes);
void rdsib_receive_done(struct rdsib_peer *peer);

static inline bool rdsib_channel_is_foreign(const struct rdsib_channel *channel)
{
	return channel->foreign && channel->peer->ops == &rdsib_foreign_ops->channel;
}

/* Returns whether a far end may hold state for this session. */
static inline bool rdsib_channel_known(const struct rdsib_channel *channel)
{
	return channel->proto.introduced || rdsib_channel_is_foreign(channel);
}

/* Returns whether there is a link to post on. */
static inline bool rdsib_channel_linked(const struct rdsib_channel *channel)
{
	return channel->link && !rdsib_link_failure(channel->link);
}

/* Returns whether forgetting the session would lose a message or a result, or strand a sender. */
static inline bool rdsib_channel_owes(const struct rdsib_channel *channel)
{
	return channel->grantor.reserved_bytes || channel->proto.operations ||
	       rdsib_peer_owes(channel->peer);
}

#endif
