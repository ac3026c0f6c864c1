// SPDX-License-Identifier: GPL-2.0
/* A socket's message is in the outbox from the send until the ack. The channel takes it here. */

#include "peer/private.h"

/* The peer owns @msg if this returns 0. */
int rdsib_outbox_add(struct rdsib_peer *peer, struct rdsib_assoc *assoc, struct rdsib_msg *msg)
{
	struct rdsib_flow *flow = rdsib_flow_open(peer, assoc, msg->sendport, msg->recvport);

	if (!flow)
		return -ENOMEM;
	msg->tx.assoc = assoc;
	peer->outbox.messages++;
	rdsib_assoc_charge(assoc, msg);
	rdsib_flow_push(peer, flow, msg);
	rdsib_timer_used(peer, rdsib_now());
	return 0;
}

/* The search for expired orphans has stopped in this flow, and will reschedule it later. */
static bool flow_is_expiring(const struct rdsib_peer *peer, const struct rdsib_flow *flow)
{
	return unlikely(peer->orphans.search.end) && peer->orphans.search.from == flow->keyed.key;
}

/*
 * Returns the flow that has the next packet, or NULL if there is none or the budget has run
 * out. A begun message always goes on, and a new one only with @may_begin.
 */
struct rdsib_flow *rdsib_outbox_next(struct rdsib_peer *peer, bool may_begin, int *budget)
{
	struct rdsib_flow *flow;

	while ((flow = rdsib_flows_next_turn(peer)) && !flow->sent && !flow->aborted) {
		if (!may_begin || flow_is_expiring(peer, flow))
			rdsib_flow_pause(peer, flow);
		else if (rdsib_stall_view_has(&peer->stalls.view, rdsib_flow_recvport(flow)))
			rdsib_tx_stall_update_flow(peer, flow);
		else
			break;
		if (!rdsib_peer_spend(peer, budget))
			return NULL;
	}
	return flow;
}

/*
 * The flow's first message has gone, and the channel keeps @window bytes in flight. Returns
 * whether to ask for the message's ack, which is that of @seq.
 */
bool rdsib_outbox_sent(struct rdsib_peer *peer, struct rdsib_flow *flow, u64 seq, u32 window)
{
	struct rdsib_msg *msg = rdsib_flow_pop(peer, flow);

	if (!msg->tx.assoc) {
		rdsib_msg_free(msg);
		return false;
	}
	msg->tx.seq = seq;
	list_add_tail(&msg->node, &peer->outbox.unacked);
	return rdsib_assoc_sent(msg->tx.assoc, msg, window);
}

/* Take the flow's first message whole, as if it were acked. A reply of the kernel's gives NULL. */
struct rdsib_msg *rdsib_outbox_take(struct rdsib_peer *peer, struct rdsib_flow *flow)
{
	struct rdsib_msg *msg = rdsib_flow_pop(peer, flow);

	if (unlikely(!msg->tx.assoc)) {
		rdsib_msg_free(msg);
		return NULL;
	}
	peer->outbox.messages--;
	rdsib_assoc_refund(msg->tx.assoc, 1, (struct rdsib_load) { msg->len, msg->memory });
	return msg;
}

/* Move an unacked message to @list. */
void rdsib_outbox_unlink(struct rdsib_peer *peer, struct rdsib_msg *msg, struct list_head *list)
{
	rdsib_msg_unlink(msg, &peer->outbox.unacked, &peer->outbox.bookmark);
	list_add_tail(&msg->node, list);
}

/* Each run of one association's messages is refunded at once, which saves wake-ups. */
void rdsib_outbox_free(struct rdsib_peer *peer, struct list_head *list)
{
	struct rdsib_msg_batch batch = {};
	struct rdsib_load load = {};
	struct rdsib_msg *msg, *next;
	u32 count = 0;

	lockdep_assert_held(&peer->lock);
	list_for_each_entry_safe(msg, next, list, node) {
		struct rdsib_assoc *assoc = msg->tx.assoc;

		count++;
		rdsib_load_add(&load, msg->len, msg->memory);
		rdsib_msg_free_batched(&batch, msg);
		if (!list_entry_is_head(next, list, node) && next->tx.assoc == assoc)
			continue;
		if (assoc) {
			peer->outbox.messages -= count;
			rdsib_assoc_refund(assoc, count, load);
		}
		load = (struct rdsib_load) {};
		count = 0;
	}
	rdsib_msg_batch_flush(&batch);
}

/* The far end has every message up to @seq. */
void rdsib_outbox_acked(struct rdsib_peer *peer, u64 seq)
{
	struct rdsib_msg *msg, *next;
	LIST_HEAD(acked);

	list_for_each_entry_safe(msg, next, &peer->outbox.unacked, node) {
		if (msg->tx.seq > seq)
			break;
		rdsib_outbox_unlink(peer, msg, &acked);
	}
	rdsib_outbox_free(peer, &acked);
}
