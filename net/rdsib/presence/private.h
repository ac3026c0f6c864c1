/* SPDX-License-Identifier: GPL-2.0 */
/* The inside of presence. All of it runs under the directory's lock, unless it says otherwise. */
#ifndef _RDSIB_PRESENCE_PRIVATE_H
#define _RDSIB_PRESENCE_PRIVATE_H

#include "presence/index.h"
#include "presence/presence.h"
#include "rdma/beacon.h"

#define RDSIB_INTEREST_SLOTS	256

/* Each namespace has one. Its mutex lies inside a sender's, and outside a site's. */
struct rdsib_directory {
	struct rdsib_net *ns;
	rdsib_group_observer_t *observer;
	void (*site_heard)(void *site, const struct in6_addr *addr);	/* for beacons */

	struct mutex lock;		/* guards all that this folder keeps, but the last part */
	struct rb_root contacts, interests, groups, members, parties;
	struct list_head due;		/* contacts that are served before the lock is dropped */
	struct list_head postponed;	/* those that were short of memory or of a session */
	bool overlooked;		/* a session could get no contact, for lack of memory */
	struct delayed_work retry;
	u64 last_contact;
	u64 serial;			/* of the latest member */
	u32 nr_members;
	u64 closes;			/* dates the contacts' counts of unread messages */
	u64 hints_paid_at;		/* in microseconds; see rdsib_meet_on_hint() */
	/* The interests in the ports of each slot. Other ports bind and close without the lock. */
	u32 interested[RDSIB_INTEREST_SLOTS];

	spinlock_t noted_lock;		/* inside a peer's; guards @noted */
	struct list_head noted;		/* peers whose notes have changed, with references */
	struct work_struct work;
};

/* A contact is all that is told and heard over one session. It can outlast that session. */
struct rdsib_contact {
	struct rdsib_entry entry;
	struct rdsib_session_key key;
	u64 number;
	struct rdsib_directory *directory;
	struct list_head node;		/* while it is due or postponed */
	struct rdsib_peer *peer;	/* a reference, or NULL */
	struct rdsib_account *user;	/* whose limit a new session counts against, or NULL */

	/* These follow the peer's. */
	u32 stream, outages;
	enum rdsib_notes_state state;
	bool down, local;

	struct rdsib_note *held;	/* has been taken, and could not yet be acted on */
	u64 reset, peer_reset;		/* the latest of each side */
	bool reset_untold, reset_unanswered, peer_reset_unanswered;
	u8 turn;			/* among the kinds of note */

	struct rb_root targets;
	struct list_head asks;		/* targets that the far end is yet to hear of */
	u32 nr_targets;
	u64 last_target;
	struct list_head interests;
	struct list_head answers;	/* interests with changes to tell */
	u32 nr_interests;

	__be64 told_serial;		/* our members up to this one have been told */
	struct list_head leaves;	/* notes for those of them that have left */
	struct list_head parties;
	u32 nr_seats;
	u32 nr_shared;			/* parties of groups in which we have members too */

	bool sought;			/* the far end may have members, so look for a while */
	bool acquainted;		/* it had some, so look for as long as it is down */
	u64 seek_until;

	u64 unread_close;		/* @unread is of this close of the directory's */
	u32 unread;
};

/* This key sorts all that concerns one port or group together. */
struct rdsib_contact_key {
	struct rdsib_endpoint name;
	u64 contact;			/* its number */
};

/* A group exists while it has members in the namespace. */
struct rdsib_group {
	struct rdsib_entry entry;
	struct rdsib_endpoint name;
	struct rdsib_inbox inbox;
	u32 id, count;
	struct list_head sites;
	struct rcu_head rcu;
};

/* A site is a group's members that share an address and a type of service, and so sessions. */
struct rdsib_site {
	struct list_head node;
	struct rdsib_directory *directory;
	struct rdsib_group *group;	/* only while it has members */
	struct rdsib_endpoint address;
	u8 tos;
	struct list_head members;
	struct rdsib_beacon *beacon;

	struct mutex lock;		/* a sender takes this alone, to read the next two */
	struct list_head parties;
	u32 nr_parties;
	u32 departures;			/* of other members, ever */
};

/* This is a member in the namespace. */
struct rdsib_local {
	struct rdsib_entry entry;
	__be64 serial;
	struct rdsib_recipient recipient;
	struct rdsib_sender *sender;
	struct rdsib_site *site;
	struct list_head site_node;
	bool refused;			/* a send to the group gave ENOBUFS */
	struct rcu_head rcu;
};

/* A party is one group's members at a contact's far end. It is never empty. */
struct rdsib_party {
	struct rdsib_entry entry;
	struct rdsib_contact_key key;
	struct rdsib_contact *contact;
	struct list_head node;
	struct rdsib_roster *roster;
	struct rdsib_site *site;	/* that sends to it, or NULL */
	struct list_head site_node;
};

/*
 * A note is heard by one of the rdsib_*_hear_*() calls. It returns -EINVAL for one that makes no
 * sense or passes a limit, and -EAGAIN to be called again later. A rdsib_*_tell() call fills in
 * the next note of its kind, or returns false if it has none.
 */

/* directory.c */
void rdsib_directory_unlock(struct rdsib_directory *directory);

/* talk.c */
bool rdsib_contact_serve(struct rdsib_contact *contact);

/* watch.c */
int rdsib_watch_add(struct rdsib_presence *presence, const struct rdsib_endpoint *name);
int rdsib_watch_remove(struct rdsib_presence *presence, const struct rdsib_endpoint *name);
void rdsib_watches_remove(struct rdsib_presence *presence);
void rdsib_watches_retell(struct rdsib_presence *presence);
bool rdsib_targets_tell(struct rdsib_contact *contact, struct rdsib_wire_note *note);
int rdsib_targets_hear_port(struct rdsib_contact *contact, const struct rdsib_wire_note *note);
void rdsib_targets_forget(struct rdsib_contact *contact, u8 reason);
void rdsib_targets_out_of_reach(struct rdsib_contact *contact, u8 reason);

/* interest.c */
int rdsib_interests_hear_watch(struct rdsib_contact *contact, const struct rdsib_wire_note *note);
int rdsib_interests_hear_unwatch(struct rdsib_contact *contact, const struct rdsib_wire_note *note);
bool rdsib_interests_tell(struct rdsib_contact *contact, struct rdsib_wire_note *note);
void rdsib_interests_change(struct rdsib_directory *directory, const struct rdsib_port *port,
			    u8 reason);
void rdsib_interests_forget(struct rdsib_contact *contact);

/* member.c */
struct rdsib_local *rdsib_member_add(struct rdsib_sender *sender,
				     const struct rdsib_endpoint *name);
struct rdsib_site *rdsib_member_remove(struct rdsib_local *member, u8 reason);
bool rdsib_members_tell(struct rdsib_contact *contact, struct rdsib_wire_note *note);
void rdsib_members_forget(struct rdsib_contact *contact);

/* party.c */
int rdsib_parties_hear_join(struct rdsib_contact *contact, const struct rdsib_wire_note *note);
int rdsib_parties_hear_leave(struct rdsib_contact *contact, const struct rdsib_wire_note *note);
void rdsib_parties_forget(struct rdsib_contact *contact, u8 reason);
void rdsib_parties_share(struct rdsib_directory *directory, const struct rdsib_group *group,
			 bool shared);
int rdsib_parties_attach(struct rdsib_site *site);
void rdsib_parties_detach(struct rdsib_site *site);
void rdsib_member_visit_others(struct rdsib_local *member, rdsib_group_visitor_t *visit,
			       void *data);
void rdsib_member_retell(struct rdsib_local *member);
void rdsib_member_wake(struct rdsib_local *member);

/* meet.c */
int rdsib_meet(struct rdsib_site *site, const struct rdsib_endpoint *host);
int rdsib_meet_if_room(struct rdsib_site *site, const struct rdsib_endpoint *host);
int rdsib_meet_on_hint(struct rdsib_site *site, const struct in6_addr *addr);
int rdsib_meet_by_beacon(struct rdsib_site *site);

/* contact.c */
struct rdsib_contact *rdsib_contact_get(struct rdsib_directory *directory,
					const struct rdsib_session_key *key,
					struct rdsib_account *user);
int rdsib_contact_attach(struct rdsib_contact *contact, bool open);
void rdsib_contact_read_peer(struct rdsib_contact *contact);
void rdsib_contact_detach(struct rdsib_contact *contact);
void rdsib_contact_free(struct rdsib_contact *contact);
void rdsib_contacts_count_unread(struct rdsib_directory *directory, const struct rdsib_port *port,
				 const struct list_head *unread);
void rdsib_report_port(struct rdsib_port *to, const struct rdsib_endpoint *about,
		       struct rdsib_event event);

static inline struct rdsib_directory *rdsib_directory_of(const struct rdsib_sender *sender)
{
	return sender->ns->directory;
}

static inline void rdsib_contact_make_due(struct rdsib_contact *contact)
{
	lockdep_assert_held(&contact->directory->lock);
	list_move_tail(&contact->node, &contact->directory->due);
}

static inline bool rdsib_contact_talking(const struct rdsib_contact *contact)
{
	return contact->peer && contact->state == RDSIB_NOTES_SUPPORTED && !contact->down;
}

static inline struct rdsib_endpoint rdsib_contact_end(const struct rdsib_contact *contact,
						      const struct in6_addr *addr, u16 port)
{
	return (struct rdsib_endpoint) {
		*addr, rdsib_addr_scope(addr, contact->key.addr.scope), port
	};
}

static inline struct rdsib_endpoint rdsib_contact_far_end(const struct rdsib_contact *contact,
							  u16 port)
{
	return rdsib_contact_end(contact, &contact->key.addr.peer, port);
}

/* Returns a port of which the contact tells. A local one is its own far end. */
static inline struct rdsib_endpoint rdsib_contact_own_end(const struct rdsib_contact *contact,
							  u16 port)
{
	const struct rdsib_addr_pair *addr = &contact->key.addr;

	return rdsib_contact_end(contact, contact->local ? &addr->peer : &addr->local, port);
}

static inline struct rdsib_membership rdsib_party_membership(const struct rdsib_party *party,
							     u16 port)
{
	return (struct rdsib_membership) {
		&party->key.name, rdsib_contact_far_end(party->contact, port), &party->contact->key
	};
}

/* Returns how many of the far end's messages the socket that is closing has left unread. */
static inline u32 rdsib_contact_unread(const struct rdsib_contact *contact)
{
	return contact->unread_close == contact->directory->closes ? contact->unread : 0;
}

static inline bool rdsib_same_host(const struct rdsib_endpoint *a, const struct rdsib_endpoint *b)
{
	return ipv6_addr_equal(&a->addr, &b->addr) && a->scope == b->scope;
}

/* Count one more against an ordinary user's @limit. Returns false if there is no room. */
static inline bool rdsib_user_take(const struct rdsib_account *user, atomic_t *count,
				   const unsigned int *limit)
{
	if (atomic_inc_return(count) <= READ_ONCE(*limit) || user->kind == RDSIB_ACCOUNT_ADMIN)
		return true;
	atomic_dec(count);
	return false;
}

#endif
