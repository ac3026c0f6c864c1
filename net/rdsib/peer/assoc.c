// SPDX-License-Identifier: GPL-2.0
/* An association keeps the books of one socket's messages to one peer. */

#include "peer/private.h"

/* The new association counts as stale until it has a peer. */
struct rdsib_assoc *rdsib_assoc_alloc(struct rdsib_sndbuf *sndbuf, const struct rdsib_endpoint *to)
{
	struct rdsib_assoc *assoc = kmalloc(sizeof(*assoc), GFP_KERNEL_ACCOUNT);

	if (!assoc)
		return NULL;
	*assoc = (struct rdsib_assoc) {
		.to = *to,
		.sndbuf = sndbuf,
		.operations = LIST_HEAD_INIT(assoc->operations),
		.flows.list = LIST_HEAD_INIT(assoc->flows.list),
		.refusal.node = LIST_HEAD_INIT(assoc->refusal.node),
	};
	atomic_inc(&sndbuf->stale_assocs);
	return assoc;
}

/* The association is new, or its last peer has died and detached it. */
void rdsib_assoc_attach(struct rdsib_peer *peer, struct rdsib_assoc *assoc)
{
	lockdep_assert_held(&peer->lock);
	atomic_sub(!assoc->told.node_id, &assoc->sndbuf->stale_assocs);
	assoc->unasked = (struct rdsib_load) {};
	assoc->last_seq = 0;
	assoc->waiting = false;
	rcu_assign_pointer(assoc->peer, peer);
	rdsib_peer_add_user(peer, assoc->sndbuf->port->payer.user);
	rdsib_events_join(peer, assoc);
}

/* The peer has died and discarded its messages. */
void rdsib_assoc_detach(struct rdsib_assoc *assoc)
{
	if (!assoc->told.node_id)
		atomic_inc(&assoc->sndbuf->stale_assocs);
	/* Whoever sees this store may free the association and its socket. */
	smp_store_release((void **)&assoc->peer, NULL);
}

void rdsib_assoc_charge(struct rdsib_assoc *assoc, const struct rdsib_msg *msg)
{
	assoc->messages++;
	rdsib_load_add(&assoc->held, msg->len, msg->memory);
	rdsib_sndbuf_add(assoc->sndbuf, msg->len, msg->memory);
}

/* An ack for each half of the host's room keeps a steady sender from ever waiting. */
bool rdsib_assoc_needs_ack(const struct rdsib_assoc *assoc)
{
	return rdsib_load_fills(assoc->unasked.payload, assoc->unasked.memory,
				rdsib_sndbuf_room(assoc->sndbuf, assoc) / 2);
}

void rdsib_assoc_set_window(struct rdsib_assoc *assoc, u32 window)
{
	WRITE_ONCE(assoc->window, window);
}

/* The channel has taken the message's last packet. Returns whether to ask for an ack. */
bool rdsib_assoc_sent(struct rdsib_assoc *assoc, const struct rdsib_msg *msg, u32 window)
{
	struct rdsib_load *unasked = &assoc->unasked;

	assoc->last_seq = msg->tx.seq;
	if (!assoc->sndbuf)
		return false;
	rdsib_assoc_set_window(assoc, window);
	rdsib_load_add(unasked, msg->len, msg->memory);
	if (!assoc->waiting && !rdsib_assoc_needs_ack(assoc))
		return false;
	*unasked = (struct rdsib_load) {};
	return true;
}

/* The socket waits for its messages to be acked, so the channel must hold nothing back. */
void rdsib_assoc_hurry(struct rdsib_peer *peer, struct rdsib_assoc *assoc)
{
	lockdep_assert_held(&peer->lock);
	assoc->waiting = true;
	if (peer->ops->hurry)
		peer->ops->hurry(peer, assoc->last_seq);
}

/* An orphan is freed with its last message, by when it is on no flow. */
void rdsib_assoc_refund(struct rdsib_assoc *assoc, u32 messages, struct rdsib_load load)
{
	assoc->messages -= messages;
	rdsib_load_add(&assoc->held, -load.payload, -load.memory);
	if (assoc->sndbuf) {
		assoc->waiting = false;
		rdsib_sndbuf_add(assoc->sndbuf, -load.payload, -load.memory);
		rdsib_sndbuf_room_made(assoc->sndbuf);
		return;
	}
	rdsib_queue_add(RDSIB_UNSENT, &assoc->orphan_payer, -load.memory);
	rdsib_user_release_orphans(assoc->orphan_payer.user, load.memory);
	if (assoc->messages)
		return;
	rdsib_payer_put(&assoc->orphan_payer);
	kfree(assoc);
}

/* Charge the messages to the user's limit on orphans. A refusal is final. */
bool rdsib_assoc_may_outlive_socket(struct rdsib_assoc *assoc)
{
	struct rdsib_account *user = assoc->sndbuf->port->payer.user;

	if (assoc->messages && !assoc->past_orphan_limit)
		assoc->past_orphan_limit = !rdsib_user_adopt_orphans(user, assoc->held.memory);
	return !assoc->past_orphan_limit;
}

/* The socket closes. Free the association, or make it an orphan and return when it expires. */
u64 rdsib_assoc_close(struct rdsib_peer *peer, struct rdsib_assoc *assoc)
{
	u64 timeout_s = rdsib_tunable(peer->ns, orphan_timeout_s);

	rdsib_events_leave(peer, assoc);
	if (!assoc->messages) {
		kfree(assoc);
		return RDSIB_NEVER;
	}
	rdsib_payer_copy(&assoc->orphan_payer, &assoc->sndbuf->port->payer);
	rdsib_sndbuf_add(assoc->sndbuf, -assoc->held.payload, -assoc->held.memory);
	rdsib_queue_add(RDSIB_UNSENT, &assoc->orphan_payer, assoc->held.memory);
	assoc->sndbuf = NULL;

	/* The time is rounded to about a second, so that many orphans expire in one search. */
	assoc->expires_at = round_up(rdsib_now() + timeout_s * MSEC_PER_SEC, timeout_s ? 1024 : 1);
	return assoc->expires_at;
}
