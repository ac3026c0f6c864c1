// SPDX-License-Identifier: GPL-2.0
/* Our own members join and leave, and every contact is told. */

#include <linux/rculist.h>

#include "presence/private.h"

#define MAX_GROUP_ID	(U64_MAX >> RDSIB_SERIAL_BITS)

static struct rdsib_group *group_create(struct rdsib_directory *directory,
					const struct rdsib_endpoint *name)
{
	struct rdsib_group *group = kzalloc(sizeof(*group), GFP_KERNEL);

	if (!group)
		return NULL;
	group->name = *name;
	INIT_LIST_HEAD(&group->inbox.recipients);
	INIT_LIST_HEAD(&group->sites);
	if (xa_alloc(&directory->ns->inboxes, &group->id, &group->inbox, XA_LIMIT(0, MAX_GROUP_ID),
		     GFP_KERNEL)) {
		kfree(group);
		return NULL;
	}
	rdsib_index_add(&directory->groups, &group->entry, &group->name, sizeof(*name));
	rdsib_parties_share(directory, group, true);
	return group;
}

static void group_free_if_empty(struct rdsib_directory *directory, struct rdsib_group *group)
{
	if (group->count)
		return;
	rdsib_parties_share(directory, group, false);
	rb_erase(&group->entry.rb, &directory->groups);
	xa_erase(&directory->ns->inboxes, group->id);
	kfree_rcu(group, rcu);
}

/* Returns the socket's site, which is new if it has no members. */
static struct rdsib_site *site_open(struct rdsib_group *group, const struct rdsib_sender *sender)
{
	const struct rdsib_endpoint *name = &sender->sndbuf.port->name;
	struct rdsib_site *site;

	list_for_each_entry(site, &group->sites, node)
		if (rdsib_same_host(&site->address, name) && site->tos == sender->tos)
			return site;
	site = kmalloc(sizeof(*site), GFP_KERNEL);
	if (!site)
		return NULL;
	*site = (struct rdsib_site) {
		.directory = rdsib_directory_of(sender),
		.group = group,
		.address = { name->addr, name->scope },
		.tos = sender->tos,
		.members = LIST_HEAD_INIT(site->members),
		.parties = LIST_HEAD_INIT(site->parties),
	};
	mutex_init(&site->lock);
	list_add_tail(&site->node, &group->sites);
	return site;
}

/* The new site needs sessions with every address that has members, its own included. */
static int site_introduce(struct rdsib_site *site)
{
	struct rdsib_site *other;
	int err = 0;

	list_for_each_entry(other, &site->group->sites, node)
		err = err ?: rdsib_meet(site, &other->address) ?:
		      rdsib_meet_if_room(other, &site->address);
	/* The beacon comes last, since it cannot be stopped under the directory's lock. */
	return err ?: rdsib_parties_attach(site) ?: rdsib_meet_by_beacon(site);
}

/* Returns whether that was the site's last member. The caller then frees it. */
static bool site_remove(struct rdsib_site *site, struct rdsib_local *member)
{
	list_del(&member->site_node);
	if (!list_empty(&site->members))
		return false;
	rdsib_parties_detach(site);
	list_del(&site->node);
	return true;
}

static int member_enter_site(struct rdsib_local *member, struct rdsib_group *group)
{
	struct rdsib_site *site = site_open(group, member->sender);
	bool first = site && list_empty(&site->members);
	int err;

	if (!site)
		return -ENOMEM;
	member->site = site;
	list_add_tail(&member->site_node, &site->members);
	err = first ? site_introduce(site) : 0;
	if (!err)
		return 0;
	site_remove(site, member);
	kfree(site);
	return err;
}

static void member_notify(const struct rdsib_local *member, u8 reason)
{
	struct rdsib_membership membership = {
		&member->site->group->name, member->recipient.port->name
	};
	const struct rdsib_directory *directory = member->site->directory;

	directory->observer(directory->ns->net, &membership, reason);
}

/* While the namespace has members, every session with a link gets a contact. */
static void member_publish(struct rdsib_directory *directory, struct rdsib_local *member)
{
	struct rdsib_group *group = member->site->group;
	struct rdsib_contact *contact;

	member->serial = cpu_to_be64(++directory->serial);
	member->recipient.cookie = (u64)group->id << RDSIB_SERIAL_BITS | directory->serial;
	list_add_tail_rcu(&member->recipient.node, &group->inbox.recipients);
	group->count++;
	rdsib_index_add(&directory->members, &member->entry, &member->serial,
			sizeof(member->serial));
	if (!directory->nr_members++)
		rdsib_table_visit(directory->ns, rdsib_notes_report);
	rdsib_index_for_all(contact, &directory->contacts)
		rdsib_contact_make_due(contact);
	member_notify(member, 0);
	rdsib_member_retell(member);
}

static int member_enter(struct rdsib_local *member, const struct rdsib_endpoint *name)
{
	struct rdsib_directory *directory = rdsib_directory_of(member->sender);
	struct rdsib_group *group = rdsib_index_find(&directory->groups, name, struct rdsib_group);
	int err;

	if (directory->nr_members == RDSIB_MAX_MEMBERS ||
	    (group && group->count == RDSIB_MAX_GROUP))
		return -ENOSPC;
	group = group ?: group_create(directory, name);
	if (!group)
		return -ENOMEM;
	err = member_enter_site(member, group);
	if (err)
		group_free_if_empty(directory, group);
	else
		member_publish(directory, member);
	return err;
}

struct rdsib_local *rdsib_member_add(struct rdsib_sender *sender, const struct rdsib_endpoint *name)
{
	struct rdsib_account *user = sender->sndbuf.port->payer.user;
	struct rdsib_local *member;
	int err = -ENOMEM;

	if (!rdsib_user_take(user, &user->members, &rdsib_node_tunables.max_user_members))
		return ERR_PTR(-ENOSPC);
	member = kzalloc(sizeof(*member), GFP_KERNEL_ACCOUNT);
	if (member) {
		member->sender = sender;
		member->recipient.port = sender->sndbuf.port;
		err = member_enter(member, name);
	}
	if (!err)
		return member;
	kfree(member);
	atomic_dec(&user->members);
	return ERR_PTR(err);
}

static bool contact_has_member(const struct rdsib_contact *contact,
			       const struct rdsib_local *member)
{
	struct rdsib_endpoint own = rdsib_contact_own_end(contact, 0);

	return rdsib_same_host(&own, &member->site->address);
}

static struct rdsib_wire_note member_note(const struct rdsib_local *member, u8 kind)
{
	const struct rdsib_endpoint *group = &member->site->group->name;
	const struct rdsib_endpoint *name = &member->recipient.port->name;
	struct rdsib_wire_note note = {
		.kind = kind,
		.port = cpu_to_be16(name->port),
		.id = cpu_to_be64(member->recipient.cookie),
		.group_port = cpu_to_be16(group->port),
		.tos = member->site->tos,
	};

	memcpy(note.group, &group->addr, sizeof(note.group));
	memcpy(note.addr, &name->addr, sizeof(note.addr));
	return note;
}

/* A close cannot fail, and the far end would send to the member for good if it were not told. */
static void contact_add_leave(struct rdsib_contact *contact, const struct rdsib_local *member,
			      u8 reason)
{
	struct rdsib_note *note = kmalloc(sizeof(*note), GFP_KERNEL | __GFP_NOFAIL);

	note->wire = member_note(member, RDSIB_NOTE_LEAVE);
	note->wire.reason = reason;
	note->wire.unread = cpu_to_be32(reason == RDSIB_DOWN_LEFT ? RDSIB_COUNT_UNKNOWN :
								    rdsib_contact_unread(contact));
	list_add_tail(&note->node, &contact->leaves);
}

/* Returns the member's site if that is now empty, for the caller to free. */
struct rdsib_site *rdsib_member_remove(struct rdsib_local *member, u8 reason)
{
	struct rdsib_directory *directory = member->site->directory;
	struct rdsib_site *site = member->site;
	struct rdsib_contact *contact;
	bool last;

	list_del_rcu(&member->recipient.node);
	rb_erase(&member->entry.rb, &directory->members);
	directory->nr_members--;
	rdsib_index_for_all(contact, &directory->contacts) {
		if (be64_to_cpu(contact->told_serial) >= be64_to_cpu(member->serial) &&
		    contact_has_member(contact, member))
			contact_add_leave(contact, member, reason);
		rdsib_contact_make_due(contact);
	}
	member_notify(member, reason);

	last = site_remove(site, member);
	site->group->count--;
	group_free_if_empty(directory, site->group);
	atomic_dec(&member->recipient.port->payer.user->members);
	kfree_rcu(member, rcu);
	return last ? site : NULL;
}

/* A member at another of our addresses is told as a hint, if the far end could dial that. */
static bool member_concerns(const struct rdsib_local *member, const struct rdsib_contact *contact)
{
	const struct in6_addr *addr = &member->site->address.addr;

	return contact_has_member(contact, member) ||
	       (!contact->local && !rdsib_addr_is_loopback(addr) &&
		!rdsib_addr_is_link_local(addr));
}

/* Leaves go first, so that a port is free before its next member, and no limit is passed. */
bool rdsib_members_tell(struct rdsib_contact *contact, struct rdsib_wire_note *note)
{
	struct rdsib_note *leave = list_first_entry_or_null(&contact->leaves, typeof(*leave), node);
	__be64 from = cpu_to_be64(be64_to_cpu(contact->told_serial) + 1);
	struct rdsib_local *member;
	struct rb_node *node;

	if (leave) {
		*note = leave->wire;
		list_del(&leave->node);
		kfree(leave);
		return true;
	}
	node = rdsib_index_from(&contact->directory->members, &from, sizeof(from));
	for (; node; node = rb_next(node)) {
		member = rdsib_indexed(node, struct rdsib_local);
		contact->told_serial = member->serial;
		if (member_concerns(member, contact)) {
			*note = member_note(member, RDSIB_NOTE_JOIN);
			return true;
		}
	}
	return false;
}

void rdsib_members_forget(struct rdsib_contact *contact)
{
	struct rdsib_note *leave, *next;

	list_for_each_entry_safe(leave, next, &contact->leaves, node)
		kfree(leave);
	INIT_LIST_HEAD(&contact->leaves);
	contact->told_serial = 0;
}
