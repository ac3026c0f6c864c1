// SPDX-License-Identifier: GPL-2.0
/* The far end watches some of our ports, and is told of every bind and close there. */

#include "presence/private.h"

/* Past this backlog, a socket that comes and goes is left out. */
#define MAX_UNTOLD	4096

struct interest {
	struct rdsib_entry entry;
	struct rdsib_contact_key key;
	struct rdsib_contact *contact;
	struct list_head node, answer_node;
	__be64 id;
	u32 untold;			/* states, which alternate, and end with the present one */
	u32 unread;			/* at the closes among them */
	bool bound;
	bool answered;
	u8 reason;			/* of the latest close */
};

static void interest_count(const struct interest *interest, int change)
{
	struct rdsib_directory *directory = interest->contact->directory;
	u32 *slot = &directory->interested[interest->key.name.port % RDSIB_INTEREST_SLOTS];

	interest->contact->nr_interests += change;
	/* Pairs with port_is_of_interest(). */
	smp_store_mb(*slot, *slot + change);
}

static struct interest *interest_find(struct rdsib_contact *contact,
				      const struct rdsib_wire_note *note)
{
	struct rdsib_contact_key key = {
		rdsib_contact_own_end(contact, be16_to_cpu(note->port)), contact->number
	};

	return rdsib_index_find(&contact->directory->interests, &key, struct interest);
}

/* Port 0 answers pings, so it is there for as long as the node is. */
static bool port_is_bound(struct rdsib_net *ns, const struct rdsib_endpoint *name)
{
	const struct rdsib_port *port;
	bool bound;

	rcu_read_lock();
	port = rdsib_port_find(&ns->ports, name);
	bound = port && !READ_ONCE(port->closed);
	rcu_read_unlock();
	return bound || !name->port;
}

int rdsib_interests_hear_watch(struct rdsib_contact *contact, const struct rdsib_wire_note *note)
{
	struct rdsib_directory *directory = contact->directory;
	struct interest *interest;

	if (contact->nr_interests == RDSIB_MAX_WATCHED || interest_find(contact, note))
		return -EINVAL;
	interest = kmalloc(sizeof(*interest), GFP_KERNEL);
	if (!interest)
		return -EAGAIN;
	*interest = (struct interest) {
		.key = { rdsib_contact_own_end(contact, be16_to_cpu(note->port)), contact->number },
		.contact = contact,
		.id = note->id,
		.untold = 1,
	};
	rdsib_index_add(&directory->interests, &interest->entry, &interest->key,
			sizeof(interest->key));
	list_add_tail(&interest->node, &contact->interests);
	list_add_tail(&interest->answer_node, &contact->answers);
	interest_count(interest, 1);
	interest->bound = port_is_bound(directory->ns, &interest->key.name);
	return 0;
}

static void interest_free(struct interest *interest)
{
	interest_count(interest, -1);
	rb_erase(&interest->entry.rb, &interest->contact->directory->interests);
	list_del(&interest->node);
	list_del(&interest->answer_node);
	kfree(interest);
}

int rdsib_interests_hear_unwatch(struct rdsib_contact *contact, const struct rdsib_wire_note *note)
{
	struct interest *interest = interest_find(contact, note);

	if (!interest)
		return -EINVAL;
	interest_free(interest);
	return 0;
}

void rdsib_interests_forget(struct rdsib_contact *contact)
{
	while (!list_empty(&contact->interests))
		interest_free(list_first_entry(&contact->interests, struct interest, node));
}

/* The port has been bound, or has closed for @reason. A new interest may have seen that itself. */
void rdsib_interests_change(struct rdsib_directory *directory, const struct rdsib_port *port,
			    u8 reason)
{
	struct interest *interest;

	rdsib_index_for_each(interest, &directory->interests, &port->name) {
		if (interest->bound == !reason)
			continue;
		interest->bound = !reason;
		interest->untold += interest->untold < MAX_UNTOLD ? 1 : -1;
		if (reason) {
			interest->reason = reason;
			interest->unread = min_t(u64, RDSIB_COUNT_UNKNOWN, (u64)interest->unread +
						 rdsib_contact_unread(interest->contact));
		}
		if (list_empty(&interest->answer_node))
			list_add_tail(&interest->answer_node, &interest->contact->answers);
		rdsib_contact_make_due(interest->contact);
	}
}

/* Interests take turns, so a port that changes all the time delays no other. */
bool rdsib_interests_tell(struct rdsib_contact *contact, struct rdsib_wire_note *note)
{
	struct interest *interest = list_first_entry_or_null(&contact->answers, struct interest,
							     answer_node);
	bool bound;

	if (!interest)
		return false;
	bound = interest->bound != (--interest->untold & 1);
	*note = (struct rdsib_wire_note) {
		.kind = RDSIB_NOTE_PORT,
		.port = cpu_to_be16(interest->key.name.port),
		.id = interest->id,
	};
	if (!bound && !interest->answered) {
		note->reason = RDSIB_DOWN_UNBOUND;
		note->unread = cpu_to_be32(RDSIB_COUNT_UNKNOWN);
	} else if (!bound) {
		note->reason = interest->reason;
		note->unread = cpu_to_be32(interest->unread);
		interest->unread = 0;
	}
	interest->answered = true;
	list_del_init(&interest->answer_node);
	if (interest->untold)
		list_add_tail(&interest->answer_node, &contact->answers);
	return true;
}
