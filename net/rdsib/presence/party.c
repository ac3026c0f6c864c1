// SPDX-License-Identifier: GPL-2.0
/* What contacts tell of members, and what our own members are told of that. */

#include "presence/private.h"

static struct rdsib_group *party_group(const struct rdsib_party *party)
{
	return rdsib_index_find(&party->contact->directory->groups, &party->key.name,
				struct rdsib_group);
}

static bool is_self(const struct rdsib_local *member, const struct rdsib_endpoint *other)
{
	return !memcmp(&member->recipient.port->name, other, sizeof(*other));
}

void rdsib_member_visit_others(struct rdsib_local *member, rdsib_group_visitor_t *visit, void *data)
{
	struct rdsib_membership other;
	const struct rdsib_party *party;
	const struct rdsib_seat *seat;

	list_for_each_entry(party, &member->site->parties, site_node) {
		list_for_each_entry(seat, &party->roster->seats, node) {
			other = rdsib_party_membership(party, seat->port);
			if (seat->shown && !is_self(member, &other.member) && !visit(&other, data))
				return;
		}
	}
}

static bool report_present(const struct rdsib_membership *other, void *port)
{
	rdsib_report_port(port, &other->member,
			  (struct rdsib_event) { .flags = RDSIB_EVENT_F_MEMBER });
	return true;
}

void rdsib_member_retell(struct rdsib_local *member)
{
	if (READ_ONCE(member->recipient.port->wants_events))
		rdsib_member_visit_others(member, report_present, member->recipient.port);
}

/* Another member has left, and may have been what kept this one from sending. */
void rdsib_member_wake(struct rdsib_local *member)
{
	bool refused = READ_ONCE(member->refused);

	if (refused)
		WRITE_ONCE(member->refused, false);
	rdsib_sender_unblock(member->sender);
	rdsib_sndbuf_unstalled(&member->sender->sndbuf, refused ? U64_MAX : 0);
}

/* Tell our members that this one is up, or is down for @reason, unless they know. */
static void seat_show(const struct rdsib_party *party, struct rdsib_seat *seat, u8 reason,
		      u32 unread)
{
	struct rdsib_event event = { 0, unread, .reason = reason, .flags = RDSIB_EVENT_F_MEMBER };
	struct rdsib_endpoint other = rdsib_contact_far_end(party->contact, seat->port);
	struct rdsib_local *member;

	if (seat->shown == !reason)
		return;
	seat->shown = !reason;
	if (party->site)
		list_for_each_entry(member, &party->site->members, site_node)
			if (!is_self(member, &other))
				rdsib_report_port(member->recipient.port, &other, event);
}

/* Returns the same member's seat in *@twins, the party that @contact has of its group; or NULL. */
static struct rdsib_seat *seat_twin(const struct rdsib_party *party, const struct rdsib_seat *seat,
				    const struct rdsib_contact *contact, struct rdsib_party **twins)
{
	struct rdsib_contact_key key = { party->key.name, contact->number };
	struct rdsib_seat *twin;

	if (contact == party->contact)
		return NULL;
	*twins = rdsib_index_find(&contact->directory->parties, &key, struct rdsib_party);
	twin = *twins ? rdsib_roster_find((*twins)->roster, seat->port) : NULL;
	return twin && twin->cookie == seat->cookie ? twin : NULL;
}

/*
 * A member of another type of service sends to ours over a session of its own, and its messages
 * can be lost with that. So it is shown only while both sessions tell of it.
 */
static void seat_show_with_twins(const struct rdsib_party *party, struct rdsib_seat *seat,
				 u8 reason, u32 unread)
{
	const struct rdsib_contact *contact = party->contact, *other;
	bool sends_here = seat->tos == contact->key.tos;
	bool heard = sends_here || contact->local;
	struct rdsib_party *twins;
	struct rdsib_seat *twin;

	rdsib_index_for_each(other, &contact->directory->contacts, &contact->key.addr) {
		twin = other->local ? NULL : seat_twin(party, seat, other, &twins);
		if (twin && sends_here)
			seat_show(twins, twin, reason, unread);
		heard |= twin && other->key.tos == seat->tos;
	}
	if (heard || reason)
		seat_show(party, seat, reason, unread);
}

/* A member has joined, or has left for @reason. */
static void party_announce(const struct rdsib_party *party, struct rdsib_seat *seat, u8 reason,
			   u32 unread)
{
	struct rdsib_membership other = rdsib_party_membership(party, seat->port);
	struct rdsib_directory *directory = party->contact->directory;
	struct rdsib_site *site = party->site;
	struct rdsib_local *member;

	if (!party->contact->local)
		directory->observer(directory->ns->net, &other, reason);
	seat_show_with_twins(party, seat, reason, unread);
	if (!site || !reason)
		return;
	/* Pairs with group_ticket_refused(). */
	smp_store_mb(site->departures, site->departures + 1);
	list_for_each_entry(member, &site->members, site_node)
		rdsib_member_wake(member);
}

/* @site may be NULL. */
static void party_set_site(struct rdsib_party *party, struct rdsib_site *site)
{
	struct rdsib_site *changed = site ?: party->site;

	if (site == party->site)
		return;
	mutex_lock(&changed->lock);
	if (site)
		list_add_tail(&party->site_node, &site->parties);
	else
		list_del(&party->site_node);
	changed->nr_parties += site ? 1 : -1;
	party->site = site;
	mutex_unlock(&changed->lock);
}

static bool site_uses(const struct rdsib_site *site, const struct rdsib_contact *contact)
{
	struct rdsib_endpoint near = rdsib_contact_end(contact, &contact->key.addr.local, 0);

	return rdsib_same_host(&site->address, &near) && site->tos == contact->key.tos;
}

/* A site sends to the members that its own sessions tell of. Any other party leads it to those. */
static int site_learn_of(struct rdsib_site *site, const struct rdsib_contact *contact)
{
	struct rdsib_endpoint host = rdsib_contact_far_end(contact, 0);

	return site_uses(site, contact) ? 0 : rdsib_meet_if_room(site, &host);
}

/* The site is new. Returns -ENOMEM if it could not be led to every party. */
int rdsib_parties_attach(struct rdsib_site *site)
{
	struct rdsib_party *party;

	rdsib_index_for_each(party, &site->directory->parties, &site->group->name) {
		if (site_learn_of(site, party->contact))
			return -ENOMEM;
		if (site_uses(site, party->contact))
			party_set_site(party, site);
	}
	return 0;
}

void rdsib_parties_detach(struct rdsib_site *site)
{
	while (!list_empty(&site->parties))
		party_set_site(list_first_entry(&site->parties, struct rdsib_party, site_node),
			       NULL);
}

/* The group has gained its first member here, or lost its last. */
void rdsib_parties_share(struct rdsib_directory *directory, const struct rdsib_group *group,
			 bool shared)
{
	struct rdsib_party *party;

	rdsib_index_for_each(party, &directory->parties, &group->name) {
		party->contact->nr_shared += shared ? 1 : -1;
		rdsib_contact_make_due(party->contact);
	}
}

static struct rdsib_party *party_alloc(struct rdsib_contact *contact,
				       const struct rdsib_contact_key *key)
{
	struct rdsib_roster *roster = kzalloc(sizeof(*roster), GFP_KERNEL);
	struct rdsib_party *party = roster ? kmalloc(sizeof(*party), GFP_KERNEL) : NULL;

	if (!party) {
		kfree(roster);
		return NULL;
	}
	refcount_set(&roster->refs, 1);
	INIT_LIST_HEAD(&roster->seats);
	roster->stream = contact->stream;
	*party = (struct rdsib_party) { .key = *key, .contact = contact, .roster = roster };
	rdsib_index_add(&contact->directory->parties, &party->entry, &party->key, sizeof(*key));
	list_add_tail(&party->node, &contact->parties);
	contact->nr_shared += !!party_group(party);
	return party;
}

static void party_free(struct rdsib_party *party)
{
	party_set_site(party, NULL);
	party->contact->nr_shared -= !!party_group(party);
	rb_erase(&party->entry.rb, &party->contact->directory->parties);
	list_del(&party->node);
	rdsib_roster_put(party->roster);
	kfree(party);
}

/* Returns NULL for lack of memory. */
static struct rdsib_party *party_create(struct rdsib_contact *contact,
					const struct rdsib_contact_key *key)
{
	struct rdsib_party *party = party_alloc(contact, key);
	struct rdsib_group *group = party ? party_group(party) : NULL;
	struct rdsib_site *site;

	if (!group)
		return party;
	list_for_each_entry(site, &group->sites, node) {
		if (site_learn_of(site, contact)) {
			party_free(party);
			return NULL;
		}
		if (site_uses(site, contact))
			party_set_site(party, site);
	}
	return party;
}

static struct rdsib_contact_key key_of_note(const struct rdsib_contact *contact,
					    const struct rdsib_wire_note *note)
{
	struct rdsib_contact_key key = {
		{ .port = be16_to_cpu(note->group_port) }, contact->number
	};

	memcpy(&key.name.addr, note->group, sizeof(key.name.addr));
	return key;
}

/* The member is at another address of the far end's node. One site's refusal stops no other. */
static int hear_hint(struct rdsib_directory *directory, const struct rdsib_endpoint *name,
		     const struct in6_addr *addr)
{
	struct rdsib_group *group = rdsib_index_find(&directory->groups, name, struct rdsib_group);
	struct rdsib_site *site;
	int answer, err = 0;

	if (!group)
		return 0;
	list_for_each_entry(site, &group->sites, node) {
		answer = rdsib_meet_on_hint(site, addr);
		if (answer == -EAGAIN)
			return answer;
		err = err ?: answer;
	}
	return err;
}

static int party_seat(struct rdsib_contact *contact, const struct rdsib_contact_key *key,
		      struct rdsib_party *party, const struct rdsib_wire_note *note)
{
	struct rdsib_seat *seat = kmalloc(sizeof(*seat), GFP_KERNEL);

	if (seat && !party)
		party = party_create(contact, key);
	if (!seat || !party) {
		kfree(seat);
		return -EAGAIN;
	}
	*seat = (struct rdsib_seat) {
		.cookie = be64_to_cpu(note->id), .port = be16_to_cpu(note->port), .tos = note->tos
	};
	spin_lock_bh(&contact->peer->lock);
	list_add_tail(&seat->node, &party->roster->seats);
	party->roster->count++;
	party->roster->cookie = seat->cookie;
	spin_unlock_bh(&contact->peer->lock);
	contact->nr_seats++;
	party_announce(party, seat, 0, 0);
	return 0;
}

int rdsib_parties_hear_join(struct rdsib_contact *contact, const struct rdsib_wire_note *note)
{
	struct rdsib_contact_key key = key_of_note(contact, note);
	struct rdsib_party *party = rdsib_index_find(&contact->directory->parties, &key,
						     struct rdsib_party);
	u16 port = be16_to_cpu(note->port);
	struct in6_addr addr;

	memcpy(&addr, note->addr, sizeof(addr));
	if (!rdsib_addr_is_multicast(&key.name.addr) || port <= RDSIB_GROUP_PORT ||
	    rdsib_addr_family(&key.name.addr) != rdsib_addr_family(&addr))
		return -EINVAL;
	if (!ipv6_addr_equal(&addr, &contact->key.addr.peer))
		return hear_hint(contact->directory, &key.name, &addr);
	if (contact->nr_seats == RDSIB_MAX_MEMBERS ||
	    (party && (party->roster->count == RDSIB_MAX_GROUP ||
		       rdsib_roster_find(party->roster, port))))
		return -EINVAL;
	return party_seat(contact, &key, party, note);
}

/* Take out @only, or with NULL every seat at once. This may free the party. */
static void party_unseat(struct rdsib_party *party, struct rdsib_seat *only, u8 reason, u32 unread)
{
	struct rdsib_roster *roster = party->roster;
	struct rdsib_peer *peer = party->contact->peer;
	struct rdsib_seat *seat, *next;
	LIST_HEAD(gone);

	spin_lock_bh(&peer->lock);
	if (only)
		list_move(&only->node, &gone);
	else
		list_splice_init(&roster->seats, &gone);
	roster->count = only ? roster->count - 1 : 0;
	if (peer->flows.group_messages)
		rdsib_weeding_ask(peer);
	spin_unlock_bh(&peer->lock);

	list_for_each_entry_safe(seat, next, &gone, node) {
		party_announce(party, seat, reason, unread);
		party->contact->nr_seats--;
		kfree(seat);
		cond_resched();
	}
	if (!roster->count)
		party_free(party);
}

int rdsib_parties_hear_leave(struct rdsib_contact *contact, const struct rdsib_wire_note *note)
{
	struct rdsib_contact_key key = key_of_note(contact, note);
	struct rdsib_party *party = rdsib_index_find(&contact->directory->parties, &key,
						     struct rdsib_party);
	struct rdsib_seat *seat = party ? rdsib_roster_find(party->roster,
							    be16_to_cpu(note->port)) : NULL;

	if (!seat || note->reason < RDSIB_DOWN_CLOSED || note->reason > RDSIB_DOWN_LEFT)
		return -EINVAL;
	party_unseat(party, seat, note->reason, be32_to_cpu(note->unread));
	return 0;
}

void rdsib_parties_forget(struct rdsib_contact *contact, u8 reason)
{
	while (!list_empty(&contact->parties))
		party_unseat(list_first_entry(&contact->parties, struct rdsib_party, node), NULL,
			     reason, RDSIB_COUNT_UNKNOWN);
}
