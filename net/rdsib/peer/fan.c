// SPDX-License-Identifier: GPL-2.0
/* A message for a group has crossed once, and fans out here to this node's members. */

#include <linux/rculist.h>

#include "peer/private.h"

/* Returns the recipient after @last, or with NULL the first, that the message is for. */
static struct rdsib_recipient *fan_next(struct rdsib_peer *peer, u64 cookie,
					struct rdsib_inbox *inbox, struct rdsib_recipient *last)
{
	struct rdsib_endpoint own = rdsib_peer_own_end(peer, 0);
	struct list_head *at = last ? &last->node : &inbox->recipients;
	struct rdsib_recipient *next;

	while ((next = list_next_or_null_rcu(&inbox->recipients, at, typeof(*next), node)) &&
	       next->cookie <= cookie) {
		if (ipv6_addr_equal(&next->port->name.addr, &own.addr) &&
		    next->port->name.scope == own.scope)
			return next;
		at = &next->node;
	}
	return NULL;
}

#define fan_for_each(peer, cookie, inbox, at)						\
	for (inbox = xa_load(&(peer)->ns->inboxes, (cookie) >> RDSIB_SERIAL_BITS), at = NULL;	\
	     inbox && (at = fan_next(peer, cookie, inbox, at));)

/* Returns the earliest horizon at which a recipient stalled, or RDSIB_NEVER. */
u64 rdsib_fan_horizon(struct rdsib_peer *peer, u64 cookie)
{
	struct rdsib_recipient *recipient;
	struct rdsib_inbox *inbox;
	u64 horizon = RDSIB_NEVER;

	fan_for_each(peer, cookie, inbox, recipient)
		horizon = min(horizon, rdsib_rx_stall_horizon(peer, recipient->port->name.port));
	return horizon;
}

/* This is rdsib_rx_stall_ahead() for every recipient. */
bool rdsib_fan_stall_ahead(struct rdsib_peer *peer, u64 cookie)
{
	struct rdsib_recipient *recipient;
	struct rdsib_inbox *inbox;
	bool changed = false;

	fan_for_each(peer, cookie, inbox, recipient)
		changed |= rdsib_rx_stall_ahead(peer, recipient->port->name.port);
	return changed;
}

void rdsib_fan_release(struct rdsib_fan *fan)
{
	struct rdsib_msg *copy, *next;

	list_for_each_entry_safe(copy, next, &fan->copies, node)
		rdsib_msg_free(copy);
	rdsib_original_put(fan->original);
}

/*
 * All recipients get the message or none does, so the memory comes first. Returns false for lack
 * of it. The caller releases @fan whatever the result.
 */
bool rdsib_fan_prepare(struct rdsib_fan *fan, struct rdsib_peer *peer, u64 cookie)
{
	struct rdsib_recipient *recipient;
	struct rdsib_inbox *inbox;
	struct rdsib_msg *copy;

	*fan = (struct rdsib_fan) { rdsib_original_alloc(GFP_ATOMIC), LIST_HEAD_INIT(fan->copies) };
	if (!fan->original)
		return false;
	fan_for_each(peer, cookie, inbox, recipient) {
		copy = rdsib_copy_alloc(GFP_ATOMIC);
		if (!copy)
			return false;
		list_add(&copy->node, &fan->copies);
		fan->count++;
	}
	return true;
}

/* The caller gives up @msg. If that is an outgoing copy, the sender is on this node. */
void rdsib_fan_deliver(struct rdsib_fan *fan, struct rdsib_delivery *delivery,
		       struct rdsib_msg *msg)
{
	struct rdsib_original *original = fan->original;
	struct rdsib_peer *peer = delivery->peer;
	struct rdsib_recipient *recipient;
	struct rdsib_inbox *inbox;
	struct rdsib_msg *copy;

	if (msg->is_copy)
		original = rdsib_copy_of(msg)->original;
	else
		original->msg = msg;
	rdsib_count(&peer->tally, rx_group_messages);
	fan_for_each(peer, msg->cookie, inbox, recipient) {
		/* Only a forged cookie can take in a member that has joined meanwhile. */
		copy = list_first_entry_or_null(&fan->copies, struct rdsib_msg, node);
		if (!copy || rdsib_peer_is_self(peer, msg->sendport, recipient->port->name.port))
			continue;
		list_del(&copy->node);
		rdsib_copy_fill(copy, original, NULL);
		copy->rx.assembly_ns = msg->rx.assembly_ns;
		rdsib_deliver_copy(delivery, recipient->port, copy);
	}
	if (msg->is_copy)
		rdsib_msg_free(msg);
}
