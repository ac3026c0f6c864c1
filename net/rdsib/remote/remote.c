// SPDX-License-Identifier: GPL-2.0
/* What the channel and the worker ask of remote operations, at both ends together. */

#include "remote/private.h"

static void remote_update_operating(struct rdsib_peer *peer)
{
	const struct rdsib_remote *remote = peer->remote;
	bool idle = list_empty(&remote->steps.list) && list_empty(&remote->responder.jobs) &&
		    list_empty(&remote->requester.waiting) && list_empty(&remote->requester.begun);

	rdsib_channel_set_operating(peer->channel, !idle);
}

/* @msg is on its flow, where it waits for its operation. */
void rdsib_remote_submit(struct rdsib_peer *peer, struct rdsib_msg *msg)
{
	rdsib_op_submit(peer, msg);
	rdsib_channel_set_operating(peer->channel, true);
	if (peer->linked)
		peer->ops->transmit(peer);
	else
		rdsib_peer_kick(peer);
}

static void remote_advance(struct rdsib_peer *peer)
{
	rdsib_serve_advance(peer);
	if (peer->remote->steps.others)
		rdsib_steps_reap(peer);
	rdsib_operations_finish(peer);
	rdsib_steps_advance(peer);
	remote_update_operating(peer);
}

/* The worker sees to what no completion will: failures, a lost link, and local operations. */
void rdsib_remote_work(struct rdsib_peer *peer)
{
	int budget = RDSIB_STEP_BUDGET;

	spin_lock_bh(&peer->lock);
	if (peer->channel->foreign)
		rdsib_foreign_ops->reap(peer);
	if (peer->channel->operating && peer->linked && rdsib_channel_is_foreign(peer->channel)) {
		/* An earlier link's work can still be ending. New steps are the channel's own. */
		rdsib_serve_advance(peer);
		rdsib_steps_reap(peer);
		peer->ops->transmit(peer);
		remote_update_operating(peer);
	} else if (peer->channel->operating) {
		do {
			rdsib_steps_reap(peer);
			remote_advance(peer);
		} while (rdsib_peer_spend(peer, &budget) && rdsib_steps_run_locally(peer));
		rdsib_operations_finish_failed(peer);
		/* Messages, or a close, may have waited for these. */
		peer->ops->transmit(peer);
	}
	spin_unlock_bh(&peer->lock);
}

static enum rdsib_failure remote_packet(struct rdsib_peer *peer, const struct rdsib_packet *packet,
					const u8 *data)
{
	if (packet->type == RDSIB_PACKET_STEP)
		return rdsib_serve_step(peer, packet->body, data);
	return rdsib_steps_framed_result(peer, packet->body, data, packet->datalen);
}

static u64 remote_pending(struct rdsib_peer *peer)
{
	return rdsib_serve_pending(peer) + rdsib_steps_pending(peer);
}

/* A write's result goes ahead of any message, so that its status precedes the owner's reply. */
static bool remote_fill(struct rdsib_peer *peer, struct rdsib_frame *frame, bool turn)
{
	struct rdsib_remote *remote = peer->remote;

	if (rdsib_serve_fill(peer, frame, false))
		return true;
	if (!turn)
		return false;
	remote->steps_first = !remote->steps_first;
	if (remote->steps_first)
		return rdsib_steps_fill(peer, frame) || rdsib_serve_fill(peer, frame, true);
	return rdsib_serve_fill(peer, frame, true) || rdsib_steps_fill(peer, frame);
}

static void remote_link_lost(struct rdsib_peer *peer)
{
	rdsib_steps_link_lost(peer);
	rdsib_serve_forget(peer, false);
}

static void remote_stream_lost(struct rdsib_peer *peer)
{
	rdsib_steps_stream_lost(peer);
	rdsib_serve_forget(peer, true);
}

const struct rdsib_op_hooks rdsib_remote_hooks = {
	.request = rdsib_serve_request,
	.result = rdsib_steps_result,
	.packet = remote_packet,
	.succeeded = rdsib_serve_succeeded,
	.advance = remote_advance,
	.pending = remote_pending,
	.fill = remote_fill,
	.movable = rdsib_serve_movable,
	.move = rdsib_serve_move,
	.followed = rdsib_op_followed,
	.link_lost = remote_link_lost,
	.stream_lost = remote_stream_lost,
};
