// SPDX-License-Identifier: GPL-2.0
/* The local channel serves a session between two of our own addresses. It has no state. */

#include <linux/rds.h>

#include "channel/private.h"

/* The session is its own far end, so it obeys its own stalls. Returns false for lack of memory. */
static bool local_loop_back_stalls(struct rdsib_peer *peer)
{
	struct rdsib_stalls *stalls = &peer->stalls;
	struct rdsib_wire_control control;
	size_t len;
	u32 port;

	while (unlikely(rdsib_stall_news_pending(&stalls->news))) {
		/* The worker retries an allocation, or marks an unstalled session evictable. */
		rdsib_timer_retry(peer);
		for (port = 0; port < RDSIB_PORTS; port += RDSIB_PORTSET_CHUNK)
			if (stalls->news.ports.chunk[port / RDSIB_PORTSET_CHUNK] &&
			    rdsib_portset_reserve(&stalls->view.ports, port))
				return false;
		len = RDSIB_CONTROL_HEADER + rdsib_stall_news_encode(&stalls->news, &control);
		rdsib_stall_view_apply(&stalls->view, &control, len);
		rdsib_stall_packet(peer, &control, len, true, true);
	}
	return true;
}

/* @fan is NULL unless the message is for a group. */
static void local_deliver_one(struct rdsib_peer *peer, struct rdsib_flow *flow,
			      struct rdsib_fan *fan)
{
	struct rdsib_status_queue *statuses;
	struct rdsib_msg *msg = rdsib_outbox_take(peer, flow, &statuses);
	struct rdsib_delivery delivery;
	struct rdsib_status *receipt;
	bool taken = true;

	/* A queued reply was meant for the node that had the address before. */
	if (unlikely(!msg))
		return;
	receipt = msg->tx.receipt;
	rdsib_count(&peer->tally, local_messages);
	msg->rx.assembly_ns = 0;
	rdsib_deliver_begin(&delivery, peer);
	if (unlikely(fan))
		rdsib_fan_deliver(fan, &delivery, msg);
	else
		taken = rdsib_deliver_now(&delivery, msg);
	if (unlikely(receipt))
		rdsib_receipt_end(statuses, receipt,
				  taken ? RDS_RDMA_SUCCESS : RDS_RDMA_REMOTE_ERROR);
}

/* Returns false for lack of memory. */
static bool local_deliver_to_group(struct rdsib_peer *peer, struct rdsib_flow *flow, int *budget)
{
	u64 cookie = rdsib_flow_head(flow)->cookie;
	struct rdsib_fan fan;
	bool prepared;

	if (rdsib_fan_stall_ahead(peer, cookie))
		return true;
	prepared = rdsib_fan_prepare(&fan, peer, cookie);
	if (prepared)
		local_deliver_one(peer, flow, &fan);
	else
		rdsib_timer_retry(peer);
	*budget -= fan.count;
	rdsib_fan_release(&fan);
	return prepared;
}

static void local_transmit(struct rdsib_peer *peer)
{
	int budget = RDSIB_WALK_BUDGET;
	struct rdsib_flow *flow;

	if (unlikely(peer->moving || peer->dead))
		return;
	rcu_read_lock();
	while (local_loop_back_stalls(peer) && (flow = rdsib_outbox_next(peer, true, &budget)) &&
	       rdsib_peer_spend(peer, &budget)) {
		if (rdsib_rx_stall_ahead(peer, rdsib_flow_recvport(flow)))
			continue;
		if (likely(!rdsib_flow_head(flow)->is_copy))
			local_deliver_one(peer, flow, NULL);
		else if (!local_deliver_to_group(peer, flow, &budget))
			break;
	}
	rcu_read_unlock();
}

static void local_reply(struct rdsib_peer *peer, struct rdsib_packet *reply)
{
	if (reply->type == RDSIB_PACKET_NO_PORT)
		rdsib_deliver_no_port(peer, reply);
	else
		rdsib_deliver_pong(peer, reply->recvport);
}

static void local_work(struct rdsib_peer *peer, u64 now)
{
	local_transmit(peer);
	rdsib_peer_end_if_unused(peer, false, peer->close_ordered, now);
}

static enum rdsib_session_state local_state(const struct rdsib_peer *peer)
{
	return RDSIB_SESSION_STATE_LOCAL;
}

const struct rdsib_channel_ops rdsib_local_channel = {
	.local = true,
	.longest = RDSIB_MAX_MESSAGE,
	.state = local_state,
	.transmit = local_transmit,
	.queued = local_transmit,
	.reply = local_reply,
	.work = local_work,
};
