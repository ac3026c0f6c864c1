// SPDX-License-Identifier: GPL-2.0
/* A socket's message is in the outbox from the send until the ack. The channel takes it here. */

#include <linux/rds.h>

#include "peer/private.h"
#include "proto/receipt.h"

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

/* The first message is for a group whose members are gone, and the worker will discard it. */
static bool flow_is_unwanted(struct rdsib_peer *peer, const struct rdsib_flow *flow)
{
	const struct rdsib_roster *roster = rdsib_msg_roster(rdsib_flow_head(flow));

	if (!roster || rdsib_roster_live(peer, roster))
		return false;
	rdsib_weeding_ask(peer);
	return true;
}

/* Returns whether the flow has given up its turn, for a reason that only groups bring. */
static bool flow_held_for_groups(struct rdsib_peer *peer, struct rdsib_flow *flow)
{
	if (flow_is_unwanted(peer, flow))
		rdsib_flow_pause(peer, flow);
	else if (rdsib_order_stalled(peer, flow))
		rdsib_tx_stall_update_flow(peer, flow);
	else
		return rdsib_order_holds(peer, flow);
	return true;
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
		else if (likely(!peer->flows.group_messages) || !flow_held_for_groups(peer, flow))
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
	msg->left = true;
	list_add_tail(&msg->node, &peer->outbox.unacked[false]);
	return rdsib_assoc_sent(msg->tx.assoc, msg, window);
}

/* The same, for a message that stays until the far end has given @count receipts. */
void rdsib_outbox_await_receipt(struct rdsib_peer *peer, struct rdsib_flow *flow, u64 count,
				u32 window)
{
	struct rdsib_msg *msg = rdsib_flow_pop(peer, flow);

	msg->tx.seq = count;
	msg->left = true;
	msg->flags |= RDSIB_PACKET_RECEIPT;
	list_add_tail(&msg->node, &peer->outbox.unacked[true]);
	rdsib_assoc_set_window(msg->tx.assoc, window);
}

static struct rdsib_status_queue *statuses_of(const struct rdsib_msg *msg)
{
	return msg->tx.assoc->sndbuf ? msg->tx.assoc->sndbuf->statuses : NULL;
}

void rdsib_outbox_end_receipt(struct rdsib_msg *msg, u8 value)
{
	if (unlikely(msg->tx.receipt))
		rdsib_receipt_end(statuses_of(msg), msg->tx.receipt, value);
}

/*
 * Take the flow's first message whole, as if it were acked. A reply of the kernel's gives NULL.
 * The caller ends the message's receipt on *@statuses, before it drops the lock.
 */
struct rdsib_msg *rdsib_outbox_take(struct rdsib_peer *peer, struct rdsib_flow *flow,
				    struct rdsib_status_queue **statuses)
{
	struct rdsib_msg *msg = rdsib_flow_pop(peer, flow);

	if (unlikely(!msg->tx.assoc)) {
		rdsib_msg_free(msg);
		return NULL;
	}
	*statuses = statuses_of(msg);
	peer->outbox.messages--;
	rdsib_assoc_refund(msg->tx.assoc, 1, (struct rdsib_load) { msg->len, msg->memory });
	return msg;
}

/* Move a message that has left to @list. */
void rdsib_outbox_unlink(struct rdsib_peer *peer, struct rdsib_msg *msg, struct list_head *list)
{
	rdsib_msg_unlink(msg, &peer->outbox.unacked[rdsib_awaits_receipt(msg)],
			 &peer->outbox.bookmark);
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

/* The far end has every message up to @seq. If one of these wanted a receipt, it gives none. */
void rdsib_outbox_acked(struct rdsib_peer *peer, u64 seq)
{
	struct rdsib_msg *msg, *next;
	LIST_HEAD(acked);

	list_for_each_entry_safe(msg, next, &peer->outbox.unacked[false], node) {
		if (msg->tx.seq > seq)
			break;
		rdsib_outbox_end_receipt(msg, RDS_RDMA_OTHER_ERROR);
		rdsib_outbox_unlink(peer, msg, &acked);
	}
	rdsib_outbox_free(peer, &acked);
}

/* The far end has given @count receipts. @refused is the map of RECEIPTS, or NULL. */
void rdsib_outbox_receipts(struct rdsib_peer *peer, u64 count, const u8 *refused)
{
	struct rdsib_msg *msg, *next;
	LIST_HEAD(ended);

	list_for_each_entry_safe(msg, next, &peer->outbox.unacked[true], node) {
		if (msg->tx.seq > count)
			break;
		rdsib_outbox_end_receipt(msg, rdsib_receipt_refused(refused, msg->tx.seq - 1) ?
					      RDS_RDMA_REMOTE_ERROR : RDS_RDMA_SUCCESS);
		rdsib_outbox_unlink(peer, msg, &ended);
	}
	rdsib_outbox_free(peer, &ended);
}
