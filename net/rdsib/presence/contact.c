// SPDX-License-Identifier: GPL-2.0
/* Contacts are found by their sessions' keys, and tied to whichever session has that key. */

#include "presence/private.h"

/* @user may be NULL. */
static void contact_set_user(struct rdsib_contact *contact, struct rdsib_account *user)
{
	if (contact->user)
		atomic_dec(&contact->user->contacts);
	if (user)
		atomic_inc(&user->contacts);
	rdsib_account_put(contact->user);
	contact->user = rdsib_account_get(user);
}

/* Find the contact or make it. It is then due, so one that nobody comes to need is freed again. */
struct rdsib_contact *rdsib_contact_get(struct rdsib_directory *directory,
					const struct rdsib_session_key *key,
					struct rdsib_account *user)
{
	struct rdsib_contact *contact = rdsib_index_find(&directory->contacts, key,
							 struct rdsib_contact);

	if (!contact) {
		contact = kmalloc(sizeof(*contact), GFP_KERNEL);
		if (!contact)
			return NULL;
		*contact = (struct rdsib_contact) {
			.key = *key,
			.number = ++directory->last_contact,
			.directory = directory,
			.node = LIST_HEAD_INIT(contact->node),
			.asks = LIST_HEAD_INIT(contact->asks),
			.interests = LIST_HEAD_INIT(contact->interests),
			.answers = LIST_HEAD_INIT(contact->answers),
			.leaves = LIST_HEAD_INIT(contact->leaves),
			.parties = LIST_HEAD_INIT(contact->parties),
		};
		rdsib_index_add(&directory->contacts, &contact->entry, &contact->key, sizeof(*key));
	}
	/* A user with many sessions must not keep another's from being opened again. */
	if (user && (!contact->user || user->kind == RDSIB_ACCOUNT_ADMIN ||
		     atomic_read(&user->sessions) < atomic_read(&contact->user->sessions)))
		contact_set_user(contact, user);
	rdsib_contact_make_due(contact);
	return contact;
}

/* It has no session, and holds nothing. */
void rdsib_contact_free(struct rdsib_contact *contact)
{
	rb_erase(&contact->entry.rb, &contact->directory->contacts);
	list_del(&contact->node);
	contact_set_user(contact, NULL);
	kfree(contact);
}

/* Note the peer's state. The caller holds its lock. */
void rdsib_contact_read_peer(struct rdsib_contact *contact)
{
	const struct rdsib_peer *peer = contact->peer;

	lockdep_assert_held(&peer->lock);
	contact->stream = peer->notes.stream;
	contact->outages = peer->notes.outages;
	contact->down = peer->notes.down;
	contact->local = peer->ops->local;
	contact->state = contact->local ? RDSIB_NOTES_SUPPORTED : peer->notes.state;
}

/* Tie the contact to its session. If there is none, this makes one only with @open. */
int rdsib_contact_attach(struct rdsib_contact *contact, bool open)
{
	struct rdsib_net *ns = contact->directory->ns;
	struct rdsib_session *session;
	struct rdsib_peer *peer;

	while (!contact->peer) {
		session = open ? rdsib_session_open(ns, &contact->key, contact->user) :
				 rdsib_table_find(ns, &contact->key);
		if (IS_ERR_OR_NULL(session))
			return session ? PTR_ERR(session) : -ENOENT;
		peer = &session->peer;
		spin_lock_bh(&peer->lock);
		if (!peer->dead) {
			contact->peer = rdsib_peer_get(peer);
			rdsib_notes_attend(peer, true);
			rdsib_contact_read_peer(contact);
		}
		spin_unlock_bh(&peer->lock);
		rdsib_session_put(session);
	}
	return 0;
}

/* The session has died. */
void rdsib_contact_detach(struct rdsib_contact *contact)
{
	rdsib_peer_put(contact->peer);
	contact->peer = NULL;
	contact->down = false;
	contact->state = RDSIB_NOTES_UNKNOWN;
}

static void contacts_add_unread(struct rdsib_directory *directory, const struct in6_addr *own,
				const struct in6_addr *from, bool local, u32 count)
{
	const struct in6_addr pair[] = { local ? *from : *own, local ? *own : *from };
	struct rdsib_contact *contact;

	rdsib_index_for_each(contact, &directory->contacts, &pair) {
		if (contact->local != local)
			continue;
		contact->unread = rdsib_contact_unread(contact) + count;
		contact->unread_close = directory->closes;
	}
}

/* A socket is closing. Work out rdsib_contact_unread() for every contact. */
void rdsib_contacts_count_unread(struct rdsib_directory *directory, const struct rdsib_port *port,
				 const struct list_head *unread)
{
	const struct rdsib_msg *msg;
	u32 run = 0;

	directory->closes++;
	list_for_each_entry(msg, unread, node) {
		run++;
		if (!list_is_last(&msg->node, unread) &&
		    ipv6_addr_equal(&msg->rx.from, &list_next_entry(msg, node)->rx.from))
			continue;
		contacts_add_unread(directory, &port->name.addr, &msg->rx.from, false, run);
		contacts_add_unread(directory, &port->name.addr, &msg->rx.from, true, run);
		run = 0;
		cond_resched();
	}
}

/* Tell a socket of a port. @event has a reason if that is down. */
void rdsib_report_port(struct rdsib_port *to, const struct rdsib_endpoint *about,
		       struct rdsib_event event)
{
	event.type = event.reason ? RDSIB_EVENT_PORT_DOWN : RDSIB_EVENT_PORT_UP;
	event.count = event.reason ? event.count : 0;
	memcpy(event.addr, &about->addr, sizeof(event.addr));
	event.scope_id = about->scope;
	event.port = htons(about->port);
	if (!rdsib_port_report(to, &event))
		rdsib_net_count(rdsib_net(sock_net(to->sk)), RDSIB_STAT_events_lost);
	cond_resched();
}
