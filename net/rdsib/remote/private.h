/* SPDX-License-Identifier: GPL-2.0 */
/* The calls among this folder's files, from the top down. All need the peer's lock. */
#ifndef _RDSIB_REMOTE_PRIVATE_H
#define _RDSIB_REMOTE_PRIVATE_H

#include "remote/remote.h"

/* One hold of the lock begins or finishes at most this many steps or operations. */
#define RDSIB_STEP_BUDGET	RDSIB_MAX_STEPS

void rdsib_steps_reap(struct rdsib_peer *peer);
void rdsib_steps_advance(struct rdsib_peer *peer);
bool rdsib_steps_run_locally(struct rdsib_peer *peer);
u64 rdsib_steps_pending(struct rdsib_peer *peer);
bool rdsib_steps_fill(struct rdsib_peer *peer, struct rdsib_frame *frame);
enum rdsib_failure rdsib_steps_result(struct rdsib_peer *peer,
				      const struct rdsib_wire_result *result);
enum rdsib_failure rdsib_steps_framed_result(struct rdsib_peer *peer,
					     const struct rdsib_wire_result *result,
					     const u8 *data, u32 len);
void rdsib_steps_link_lost(struct rdsib_peer *peer);
void rdsib_steps_stream_lost(struct rdsib_peer *peer);

void rdsib_op_submit(struct rdsib_peer *peer, struct rdsib_msg *msg);
void rdsib_op_followed(struct rdsib_peer *peer, struct rdsib_msg *msg);
void rdsib_operations_finish_failed(struct rdsib_peer *peer);

enum rdsib_failure rdsib_serve_request(struct rdsib_peer *peer, const struct rdsib_wire_op *op);
enum rdsib_failure rdsib_serve_step(struct rdsib_peer *peer, const struct rdsib_wire_op *op,
				    const u8 *data);
bool rdsib_serve_succeeded(const struct rdsib_peer *peer, u32 id);
void rdsib_serve_advance(struct rdsib_peer *peer);
bool rdsib_serve_movable(struct rdsib_peer *peer);
u32 rdsib_serve_move(struct rdsib_peer *peer, u32 most);
u64 rdsib_serve_pending(struct rdsib_peer *peer);
bool rdsib_serve_fill(struct rdsib_peer *peer, struct rdsib_frame *frame, bool with_data);
void rdsib_serve_forget(struct rdsib_peer *peer, bool framed_too);

/*
 * Returns whether the operation's next step is framed. So is one that the link cannot move, or
 * that swiotlb would copy anyway: it loses offsets in pages, which leaves gaps in a key.
 */
static inline bool rdsib_op_framed(const struct rdsib_peer *peer, const struct rdsib_op *op)
{
	const struct rdsib_channel *channel = peer->channel;

	if (op->begun)
		return op->framed;
	return rdsib_proto_frames_ops(&channel->proto) &&
	       (op->framed || !(channel->proto.link.features & RDSIB_FEATURE_REMOTE) ||
		(channel->link && rdsib_link_info(channel->link)->bounces));
}

#endif
