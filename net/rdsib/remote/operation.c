// SPDX-License-Identifier: GPL-2.0
/* An operation of one of our sockets, from its submission to its status. */

#include <linux/wait_bit.h>

#include "remote/private.h"

static void op_release(struct rdsib_spent *remains)
{
	struct rdsib_op *op = container_of(remains, struct rdsib_op, remains);

	rdsib_pages_release(&op->pages);
	kvfree(op);
}

/* The operation was never submitted. */
void rdsib_op_free(struct rdsib_op *op)
{
	rdsib_status_free(&op->owner->statuses, op->status);
	op_release(&op->remains);
}

static bool op_writes(const struct rdsib_op *op)
{
	return op->request.kind == RDSIB_OP_WRITE;
}

void rdsib_op_submit(struct rdsib_peer *peer, struct rdsib_msg *msg)
{
	struct rdsib_requester *requester = &peer->remote->requester;
	struct rdsib_op *op = msg->tx.op;

	lockdep_assert_held(&peer->lock);
	op->msg = msg;
	op->framed = rdsib_op_is_atomic(op->request.kind) ||
		     op->left <= rdsib_tunable(peer->ns, remote_copy_kb) * SZ_1K;
	list_add_tail(&op->assoc_node, &msg->tx.assoc->operations);
	atomic_inc(&op->owner->unfinished);
	list_add_tail(&op->node, &requester->waiting);
	requester->write_bytes += op_writes(op) ? op->left : 0;
	rdsib_count(&peer->tally, tx_operations);
}

/* Set whether the operation's message may leave before the result has come. */
static void op_let_follow(struct rdsib_peer *peer, struct rdsib_op *op, bool follows)
{
	struct rdsib_msg *msg = op->msg;

	if (!msg || msg->follows == follows)
		return;
	msg->follows = follows;
	rdsib_flow_reschedule(peer, rdsib_flow_find(peer, msg->sendport, msg->recvport));
}

static void op_take_bytes(struct rdsib_peer *peer, struct rdsib_op *op, u32 len)
{
	op->left -= len;
	peer->remote->requester.write_bytes -= op_writes(op) ? len : 0;
}

static void op_begin(struct rdsib_peer *peer, struct rdsib_op *op)
{
	op->begun = true;
	list_move_tail(&op->node, &peer->remote->requester.begun);
	rdsib_proto_hold_off_close(&peer->channel->proto, true);
}

/* Only the first failure is kept. Steps that move by RDMA still run to their end. */
void rdsib_op_fail(struct rdsib_peer *peer, struct rdsib_op *op, int result)
{
	lockdep_assert_held(&peer->lock);
	if (op->result != RDS_RDMA_SUCCESS)
		return;
	op->result = result;
	op_take_bytes(peer, op, op->left);
	op_let_follow(peer, op, false);
	if (result == RDS_RDMA_DROPPED)
		rdsib_count(&peer->tally, operations_dropped);
	if (!op->begun)
		op_begin(peer, op);
	rdsib_peer_kick(peer);
}

/*
 * The operation's message is being discarded. If all its steps are out, and end with their
 * link, they decide its result. Framed ones could wait for a dead peer for good.
 */
void rdsib_op_dropped(struct rdsib_peer *peer, struct rdsib_op *op, bool cancelled)
{
	op->msg = NULL;
	list_del_init(&op->assoc_node);
	if (op->left || (op->framed && op->steps))
		rdsib_op_fail(peer, op, cancelled && !op->begun ? RDS_RDMA_CANCELED :
								  RDS_RDMA_DROPPED);
}

/* From here on the message is like any other, and the owner drops it if it refused the write. */
void rdsib_op_followed(struct rdsib_peer *peer, struct rdsib_msg *msg)
{
	struct rdsib_op *op = msg->tx.op;

	lockdep_assert_held(&peer->lock);
	op->left_from = msg->tx.assoc;
	op->left_for = msg->recvport;
	op->msg = NULL;
	list_del_init(&op->assoc_node);
	msg->tx.op = NULL;
}

/*
 * A closing socket takes its memory back, so its operations cannot go on as orphans.
 * They go last first, so that none that begins between two batches has a gap before it.
 * Call until this returns true.
 */
bool rdsib_operations_cancel(struct rdsib_peer *peer, struct rdsib_assoc *assoc)
{
	int budget = RDSIB_WALK_BUDGET;
	struct rdsib_op *op, *earlier;

	lockdep_assert_held(&peer->lock);
	list_for_each_entry_safe_reverse(op, earlier, &assoc->operations, assoc_node) {
		if (--budget < 0)
			return false;
		list_del_init(&op->assoc_node);
		if (op->left || op->steps)
			rdsib_discard_message(peer, op->msg, RDSIB_STAT_drop_cancelled);
	}
	return true;
}

/* Returns the operation that has the next step, if the session's state lets one begin. */
struct rdsib_op *rdsib_op_next(struct rdsib_peer *peer)
{
	struct rdsib_requester *requester = &peer->remote->requester;
	struct rdsib_op *op = requester->current_op;
	enum rdsib_session_state state;

	if (!op || !op->left)
		op = list_first_entry_or_null(&requester->waiting, struct rdsib_op, node);
	if (!op || peer->moving)
		return NULL;
	state = rdsib_peer_state(peer);
	if (state == RDSIB_SESSION_STATE_LOCAL)
		return op;
	if (state != RDSIB_SESSION_STATE_UP && !(state == RDSIB_SESSION_STATE_CLOSING && op->begun))
		return NULL;
	return rdsib_channel_linked(peer->channel) ? op : NULL;
}

/* Make a step of the next @len bytes, which lie in one extent. */
void rdsib_op_cut(struct rdsib_peer *peer, struct rdsib_op *op, u32 len, u32 id,
		  struct rdsib_wire_op *request)
{
	if (!op->begun) {
		op->framed = rdsib_op_framed(peer, op);
		rdsib_count_n(&peer->tally, tx_operations_framed, op->framed);
		op_begin(peer, op);
		peer->remote->requester.current_op = op;
	}
	rdsib_extent_take(&op->extents[op->next], len);
	op->next += !op->extents[op->next].len;
	op->steps++;
	op_take_bytes(peer, op, len);

	*request = op->request;
	request->id = cpu_to_be32(id);
	if (!rdsib_op_is_atomic(request->kind)) {
		request->rdma.length = cpu_to_be32(len);
		request->rdma.rest = cpu_to_be32(op->left);
	}
	be64_add_cpu(&op->request.offset, len);

	/* An owner that refuses a step refuses the later ones too, so the last one decides. */
	if (op->framed && op_writes(op) && !op->left && !op->silent && op->msg) {
		op->msg->cookie = id;
		op_let_follow(peer, op, true);
	}
}

/* The owner remembers only its latest steps, so a message does not name one that is over. */
void rdsib_op_end_step(struct rdsib_peer *peer, struct rdsib_op *op)
{
	if (!--op->steps && !list_is_first(&op->node, &peer->remote->requester.begun))
		op_let_follow(peer, op, false);
}

/* The operation is over, so its message is sent or discarded. */
static void op_release_message(struct rdsib_peer *peer, struct rdsib_op *op)
{
	struct rdsib_msg *msg = op->msg;

	/* With no result to go by, a message that has left may have been refused with its write. */
	if (op->left_from && op->result != RDS_RDMA_SUCCESS)
		rdsib_peer_count_drops(peer, RDSIB_STAT_drop_operation_failed, 1);
	if (!msg)
		return;
	msg->tx.op = NULL;
	list_del(&op->assoc_node);
	if (op->result != RDS_RDMA_SUCCESS)
		rdsib_discard_message(peer, msg, RDSIB_STAT_drop_operation_failed);
	else if (op->silent)
		rdsib_discard_message(peer, msg, RDSIB_STAT_drop_silent);
	else
		rdsib_flow_reschedule(peer, rdsib_flow_find(peer, msg->sendport, msg->recvport));
}

/* The reaper has the pages before there is a status, and may free @op at once. */
static void op_finish(struct rdsib_peer *peer, struct rdsib_op *op)
{
	bool tell = op->status && (op->notify || op->result != RDS_RDMA_SUCCESS);
	struct rdsib_operations *owner = op->owner;
	struct rdsib_status *status = op->status;

	list_del(&op->node);
	if (peer->remote->requester.current_op == op)
		peer->remote->requester.current_op = NULL;
	op_release_message(peer, op);
	if (tell)
		status->value = op->result;
	rdsib_reaper_add(owner->reaper, &op->remains, op_release);
	if (tell)
		rdsib_status_post(&owner->statuses, status);
	else
		rdsib_status_free(&owner->statuses, status);
	if (atomic_dec_and_test(&owner->unfinished))
		wake_up_var(&owner->unfinished);
}

/* Operations finish in the order in which they began. The caller transmits their messages. */
void rdsib_operations_finish(struct rdsib_peer *peer)
{
	struct list_head *begun = &peer->remote->requester.begun;
	int budget = RDSIB_STEP_BUDGET;
	struct rdsib_op *op;

	lockdep_assert_held(&peer->lock);
	while ((op = list_first_entry_or_null(begun, struct rdsib_op, node)) && !op->left &&
	       !op->steps && rdsib_peer_spend(peer, &budget))
		op_finish(peer, op);
	if (op || !peer->channel->proto.operations)
		return;
	rdsib_proto_hold_off_close(&peer->channel->proto, false);
	/* There may be nothing left to connect for. */
	if (!peer->linked)
		rdsib_peer_kick(peer);
}

/*
 * A framed operation can wait for a dead peer for good. Those behind it that have failed finish
 * out of turn, since their sockets may be closing.
 */
void rdsib_operations_finish_failed(struct rdsib_peer *peer)
{
	int budget = RDSIB_STEP_BUDGET;
	struct rdsib_op *op = peer->remote->requester.current_op, *next;
	bool held_up = false;

	if (!peer->remote->steps.framed && !(op && op->framed))
		return;
	list_for_each_entry_safe(op, next, &peer->remote->requester.begun, node) {
		if (op->left || op->steps) {
			held_up |= op->framed;
			continue;
		}
		if (!held_up || !rdsib_peer_spend(peer, &budget))
			return;
		op_finish(peer, op);
	}
}
