// SPDX-License-Identifier: GPL-2.0
/*
 * A send to a group has a leg for each session that has told of members. All legs are admitted,
 * and have their memory, before any is queued. None of this takes the directory's lock.
 */

#include <linux/rds.h>

#include "presence/private.h"

static int group_ticket_list_legs(struct rdsib_group_ticket *ticket, struct rdsib_site *site)
{
	const struct rdsib_party *party;

	mutex_lock(&site->lock);
	ticket->legs = kvmalloc_array(site->nr_parties ?: 1, sizeof(*ticket->legs), GFP_KERNEL);
	if (ticket->legs)
		list_for_each_entry(party, &site->parties, site_node)
			ticket->legs[ticket->nr_legs++] = (struct rdsib_leg) {
				.ticket.sender = ticket->presence->sender,
				.ticket.to = rdsib_contact_far_end(party->contact,
								   RDSIB_GROUP_PORT),
				.told_by = party->contact->peer,
				.roster = rdsib_roster_get(party->roster),
			};
	mutex_unlock(&site->lock);
	return ticket->legs ? 0 : -ENOMEM;
}

static int leg_check(struct rdsib_leg *leg, bool blocking)
{
	struct rdsib_ticket *ticket = &leg->ticket;
	struct rdsib_sndbuf *sndbuf = &ticket->sender->sndbuf;
	u16 sendport = sndbuf->port->name.port;
	struct rdsib_peer *peer = ticket->peer;
	int stalled;

	if (peer != leg->told_by || !rdsib_roster_live(peer, leg->roster) ||
	    (leg->roster->count == 1 && rdsib_peer_is_self(peer, sendport, sendport) &&
	     rdsib_roster_find(leg->roster, sendport)))
		return 0;
	leg->members = leg->roster->count;
	leg->cookie = leg->roster->cookie;

	stalled = rdsib_roster_stalled_port(peer, leg->roster, sendport);
	if (stalled >= 0) {
		rdsib_refusal_add(peer, ticket->assoc, stalled, !blocking);
		return -ENOBUFS;
	}
	return rdsib_sndbuf_full(sndbuf, ticket->assoc) ? rdsib_ticket_await_room(ticket) : 0;
}

/* If the session is gone and no other can be had, its members have left anyway. */
static int leg_admit(struct rdsib_leg *leg, bool blocking)
{
	int err = rdsib_ticket_resolve(&leg->ticket);

	while (!err && unlikely(READ_ONCE(leg->ticket.peer->dead)))
		err = rdsib_ticket_resolve_again(&leg->ticket);
	if (err)
		return err == -ENOMEM ? err : 0;
	spin_lock_bh(&leg->ticket.peer->lock);
	err = leg_check(leg, blocking);
	spin_unlock_bh(&leg->ticket.peer->lock);
	if (err == -EAGAIN && !blocking)
		rdsib_sender_set_blocked(leg->ticket.sender, leg->ticket.assoc);
	return err;
}

/* The member that stood in the way may have left before there was anybody to wake. */
static void group_ticket_refused(struct rdsib_local *member, u32 departures, bool tell)
{
	if (tell)
		WRITE_ONCE(member->refused, true);
	/* Pairs with party_announce(). */
	smp_mb();
	if (READ_ONCE(member->site->departures) != departures)
		rdsib_member_wake(member);
}

static int group_ticket_admit(struct rdsib_group_ticket *ticket, bool blocking)
{
	struct rdsib_local *member = ticket->presence->member;
	u32 departures, i;
	int err;

	if (!member || memcmp(&member->site->group->name, &ticket->group, sizeof(ticket->group)))
		return -EINVAL;
	/* This is read before the rosters are. */
	departures = smp_load_acquire(&member->site->departures);
	err = group_ticket_list_legs(ticket, member->site);
	for (i = 0; i < ticket->nr_legs && !err; i++)
		err = leg_admit(&ticket->legs[i], blocking);
	if (err == -EAGAIN || err == -ENOBUFS)
		group_ticket_refused(member, departures, err == -ENOBUFS && !blocking);
	return err ?: rdsib_sender_await_share(member->sender);
}

/* For @wasted, see rdsib_ticket_let_go(). */
void rdsib_group_ticket_put(struct rdsib_group_ticket *ticket, bool wasted)
{
	struct rdsib_leg *leg;

	for (leg = ticket->legs; leg < ticket->legs + ticket->nr_legs; leg++) {
		rdsib_ticket_let_go(&leg->ticket, wasted || leg->copy);
		if (leg->copy)
			rdsib_msg_free(leg->copy);
		rdsib_roster_put(leg->roster);
		kfree(leg->spare);
	}
	kvfree(ticket->legs);
	ticket->legs = NULL;
	ticket->nr_legs = 0;
	mutex_unlock(&ticket->presence->sender->lock);
}

static int group_ticket_try_get(void *data, bool blocking)
{
	struct rdsib_group_ticket *ticket = data;
	int err;

	mutex_lock(&ticket->presence->sender->lock);
	err = group_ticket_admit(ticket, blocking);
	if (err)
		rdsib_group_ticket_put(ticket, false);
	return err;
}

/* The caller has filled in @presence and @group. With a @timeout of 0, this does not wait. */
int rdsib_group_ticket_get(struct rdsib_group_ticket *ticket, long timeout)
{
	int err = group_ticket_try_get(ticket, timeout);

	if (!timeout || (err != -EAGAIN && err != -ENOBUFS))
		return err;
	return rdsib_sender_wait(ticket->presence->sender, timeout, group_ticket_try_get, ticket);
}

/* Returns the ticket that decides where the payload lies: a local one, else any, else NULL. */
struct rdsib_ticket *rdsib_group_ticket_for_pool(const struct rdsib_group_ticket *ticket)
{
	struct rdsib_ticket *chosen = NULL;
	struct rdsib_leg *leg;

	for (leg = ticket->legs; leg < ticket->legs + ticket->nr_legs; leg++)
		if (leg->members && (!chosen || READ_ONCE(leg->ticket.peer->ops)->local))
			chosen = &leg->ticket;
	return chosen;
}

/* If the members have left since the leg was admitted, there is nothing to do for them. */
static void leg_queue(struct rdsib_leg *leg, struct rdsib_original *original)
{
	struct rdsib_status *receipt = original->msg->tx.receipt;
	struct rdsib_peer *peer = leg->ticket.peer;
	struct rdsib_msg *copy = leg->copy;

	spin_lock_bh(&peer->lock);
	if (rdsib_roster_live(peer, leg->roster)) {
		rdsib_copy_fill(copy, original, rdsib_roster_get(leg->roster));
		rdsib_copy_of(copy)->members = leg->members;
		copy->recvport = RDSIB_GROUP_PORT;
		copy->cookie = leg->cookie;
		copy->tx.receipt = receipt;
		if (receipt)
			atomic_inc(&receipt->awaited);
		rdsib_flows_add_spare(peer, leg->spare);
		leg->copy = NULL;
		leg->spare = NULL;
		rdsib_outbox_add(peer, leg->ticket.assoc, copy);
		rdsib_count(&peer->tally, tx_group_messages);
		peer->ops->queued(peer);
	}
	spin_unlock_bh(&peer->lock);
}

static bool group_ticket_stock(struct rdsib_group_ticket *ticket)
{
	struct rdsib_leg *leg;

	for (leg = ticket->legs; leg < ticket->legs + ticket->nr_legs; leg++) {
		if (!leg->members)
			continue;
		leg->copy = rdsib_copy_alloc(GFP_KERNEL);
		leg->spare = kmalloc(sizeof(*leg->spare), GFP_KERNEL);
		if (!leg->copy || !leg->spare)
			return false;
	}
	return true;
}

/* Queue @msg for every member. The caller gives it up, with its receipt, if this returns 0. */
int rdsib_group_ticket_use(struct rdsib_group_ticket *ticket, struct rdsib_msg *msg)
{
	struct rdsib_sender *sender = ticket->presence->sender;
	struct rdsib_original *original;
	struct rdsib_leg *leg;

	original = group_ticket_stock(ticket) ? rdsib_original_alloc(GFP_KERNEL) : NULL;
	if (!original)
		return -ENOMEM;
	original->msg = msg;
	msg->sendport = sender->sndbuf.port->name.port;
	for (leg = ticket->legs; leg < ticket->legs + ticket->nr_legs; leg++)
		if (leg->members)
			leg_queue(leg, original);
	if (msg->tx.receipt)
		rdsib_receipt_end(sender->sndbuf.statuses, msg->tx.receipt, RDS_RDMA_SUCCESS);
	rdsib_original_put(original);
	rdsib_sender_unblock(sender);
	return 0;
}
