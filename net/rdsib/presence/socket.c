// SPDX-License-Identifier: GPL-2.0
/* What a socket asks of presence. Each call takes the locks, and has the far ends told. */

#include "presence/private.h"

static void presence_lock(struct rdsib_presence *presence)
{
	mutex_lock(&presence->sender->lock);
	mutex_lock(&rdsib_directory_of(presence->sender)->lock);
}

static void presence_unlock(struct rdsib_presence *presence)
{
	rdsib_directory_unlock(rdsib_directory_of(presence->sender));
	mutex_unlock(&presence->sender->lock);
}

int rdsib_presence_watch(struct rdsib_presence *presence, const struct rdsib_endpoint *name)
{
	int err;

	presence_lock(presence);
	err = rdsib_watch_add(presence, name);
	if (!err)
		rdsib_sender_fix_tos(presence->sender);
	presence_unlock(presence);
	return err;
}

int rdsib_presence_unwatch(struct rdsib_presence *presence, const struct rdsib_endpoint *name)
{
	int err;

	presence_lock(presence);
	err = rdsib_watch_remove(presence, name);
	presence_unlock(presence);
	return err;
}

/* The beacon's callback takes the directory's lock, so the caller has dropped that. */
static void site_free(struct rdsib_site *site)
{
	if (site && site->beacon)
		rdsib_beacon_stop(site->beacon);
	kfree(site);
}

static bool presence_is_in(const struct rdsib_presence *presence,
			   const struct rdsib_endpoint *group)
{
	return presence->member &&
	       (!group || !memcmp(&presence->member->site->group->name, group, sizeof(*group)));
}

/* Joining the same group again only tells of its members again. */
int rdsib_presence_join(struct rdsib_presence *presence, const struct rdsib_endpoint *group)
{
	struct rdsib_local *member = ERR_PTR(-EISCONN);

	presence_lock(presence);
	if (presence_is_in(presence, group)) {
		member = presence->member;
		rdsib_member_retell(member);
	} else if (!presence->member) {
		member = rdsib_member_add(presence->sender, group);
	}
	if (!IS_ERR(member)) {
		presence->member = member;
		rdsib_sender_fix_tos(presence->sender);
	}
	presence_unlock(presence);
	return PTR_ERR_OR_ZERO(member);
}

/* @group may be NULL, for whichever the socket is in. */
int rdsib_presence_leave(struct rdsib_presence *presence, const struct rdsib_endpoint *group)
{
	struct rdsib_site *empty = NULL;
	bool member;

	presence_lock(presence);
	member = presence_is_in(presence, group);
	if (member) {
		/* Another thread may be waiting to send to the group. */
		rdsib_member_wake(presence->member);
		empty = rdsib_member_remove(presence->member, RDSIB_DOWN_LEFT);
		presence->member = NULL;
	}
	presence_unlock(presence);
	site_free(empty);
	return member ? 0 : -ENOENT;
}

/* Visit the other members of the socket's group. */
int rdsib_presence_members(struct rdsib_presence *presence, rdsib_group_visitor_t *visit,
			   void *data)
{
	struct rdsib_directory *directory = rdsib_directory_of(presence->sender);
	int err = -ENOENT;

	mutex_lock(&directory->lock);
	if (presence->member) {
		rdsib_member_visit_others(presence->member, visit, data);
		err = 0;
	}
	mutex_unlock(&directory->lock);
	return err;
}

/* Turn the socket's events on or off. Turning them on tells the present state first. */
void rdsib_presence_set_events(struct rdsib_presence *presence, bool on)
{
	struct rdsib_port *port = presence->sender->sndbuf.port;
	bool retell, present;

	mutex_lock(&presence->sender->lock);
	present = presence->member || !RB_EMPTY_ROOT(&presence->watches);
	if (present)
		mutex_lock(&rdsib_directory_of(presence->sender)->lock);
	retell = on && !port->wants_events;
	WRITE_ONCE(port->wants_events, on);
	if (retell)
		rdsib_watches_retell(presence);
	if (retell && presence->member)
		rdsib_member_retell(presence->member);
	if (present)
		mutex_unlock(&rdsib_directory_of(presence->sender)->lock);
	mutex_unlock(&presence->sender->lock);
}

/* The port has just been bound or closed. A new interest sees that, or we see the interest. */
static bool port_is_of_interest(struct rdsib_directory *directory, const struct rdsib_port *port)
{
	/* Pairs with interest_count(). */
	smp_mb();
	return READ_ONCE(directory->interested[port->name.port % RDSIB_INTEREST_SLOTS]);
}

void rdsib_presence_bound(struct rdsib_presence *presence)
{
	struct rdsib_directory *directory = rdsib_directory_of(presence->sender);
	const struct rdsib_port *port = presence->sender->sndbuf.port;

	if (!port_is_of_interest(directory, port))
		return;
	mutex_lock(&directory->lock);
	rdsib_interests_change(directory, port, 0);
	rdsib_directory_unlock(directory);
}

/* The port has closed with these messages @unread, and no other socket can have it yet. */
void rdsib_presence_closed(struct rdsib_presence *presence, const struct list_head *unread,
			   u8 reason)
{
	struct rdsib_directory *directory = rdsib_directory_of(presence->sender);
	const struct rdsib_port *port = presence->sender->sndbuf.port;
	struct rdsib_site *empty = NULL;

	if (!port_is_of_interest(directory, port) && !presence->member &&
	    RB_EMPTY_ROOT(&presence->watches))
		return;
	mutex_lock(&directory->lock);
	rdsib_watches_remove(presence);
	rdsib_contacts_count_unread(directory, port, unread);
	rdsib_interests_change(directory, port, reason);
	if (presence->member)
		empty = rdsib_member_remove(presence->member, reason);
	rdsib_directory_unlock(directory);
	site_free(empty);
}
