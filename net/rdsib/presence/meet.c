// SPDX-License-Identifier: GPL-2.0
/* Members meet once their sites have sessions with each other's addresses. This opens those. */

#include "presence/private.h"

/* An ordinary user may have this many more contacts than sessions. Those wait for one. */
#define SPARE_CONTACTS	1024

static struct rdsib_session_key site_key(const struct rdsib_site *site,
					 const struct rdsib_endpoint *host)
{
	return rdsib_session_key_of(&site->address, host, site->tos);
}

static struct rdsib_account *site_user(const struct rdsib_site *site)
{
	return list_first_entry(&site->members, struct rdsib_local,
				site_node)->recipient.port->payer.user;
}

/* Every two addresses with members need a contact, and anybody can have many on the loopback. */
static bool user_has_room(const struct rdsib_account *user)
{
	return user->kind == RDSIB_ACCOUNT_ADMIN ||
	       atomic_read(&user->contacts) <
	       READ_ONCE(rdsib_node_tunables.max_user_sessions) + SPARE_CONTACTS;
}

static bool site_can_meet(const struct rdsib_site *site, const struct rdsib_endpoint *host)
{
	struct rdsib_session_key key = site_key(site, host);

	return rdsib_pair_can_meet(site->directory->ns->net, &key.addr) &&
	       (!host->scope || !site->address.scope || host->scope == site->address.scope);
}

/* @host has members of the site's group, or is said to. Returns -ENOSPC at the user's limit. */
int rdsib_meet(struct rdsib_site *site, const struct rdsib_endpoint *host)
{
	struct rdsib_session_key key = site_key(site, host);
	struct rdsib_contact *contact;

	if (!site_can_meet(site, host))
		return 0;
	if (!user_has_room(site_user(site)) &&
	    !rdsib_index_find(&site->directory->contacts, &key, struct rdsib_contact))
		return -ENOSPC;
	contact = rdsib_contact_get(site->directory, &key, site_user(site));
	if (!contact)
		return -ENOMEM;
	contact->sought = true;
	return 0;
}

/* The same, where nobody can be told of the limit. Returns -ENOMEM or 0. */
int rdsib_meet_if_room(struct rdsib_site *site, const struct rdsib_endpoint *host)
{
	int err = rdsib_meet(site, host);

	if (err != -ENOSPC)
		return err;
	rdsib_net_count(site->directory->ns, RDSIB_STAT_notes_refused);
	return 0;
}

/* A hint that dials nobody new is free, or its repeats could use up the rate for good. */
static bool contact_is_sought(const struct rdsib_contact *contact)
{
	return contact && (contact->sought || rdsib_now() < contact->seek_until ||
			   rdsib_contact_talking(contact));
}

/* Hints share reconnect_rate, and can save up one second's worth. */
static bool hint_is_within_rate(struct rdsib_directory *directory)
{
	u64 now = rdsib_now() * USEC_PER_MSEC;

	if (directory->hints_paid_at >= now + USEC_PER_SEC)
		return false;
	directory->hints_paid_at = max(directory->hints_paid_at, now) +
				   USEC_PER_SEC / READ_ONCE(rdsib_node_tunables.reconnect_rate);
	return true;
}

/*
 * Somebody says that @addr has members. That is only a reason to dial. False hints must not use
 * up the user's sessions, so none is followed while many of those keep failing.
 */
int rdsib_meet_on_hint(struct rdsib_site *site, const struct in6_addr *addr)
{
	struct rdsib_directory *directory = site->directory;
	struct rdsib_endpoint host = { *addr };
	struct rdsib_session_key key = site_key(site, &host);
	const struct rdsib_contact *contact;

	if (!rdsib_addr_is_unicast(addr) || rdsib_addr_is_loopback(addr) ||
	    rdsib_addr_is_link_local(addr) ||
	    rdsib_addr_family(addr) != rdsib_addr_family(&site->address.addr))
		return -EINVAL;
	contact = rdsib_index_find(&directory->contacts, &key, struct rdsib_contact);
	if ((contact && rdsib_contact_talking(contact) && contact->nr_shared) ||
	    !rdsib_allowed(&directory->ns->allow, addr) || !site_can_meet(site, &host))
		return 0;
	if (atomic_read(&site_user(site)->redialers) >
	    READ_ONCE(rdsib_node_tunables.max_user_sessions) / 4 ||
	    (!contact && !user_has_room(site_user(site))))
		return -EINVAL;
	if (!contact_is_sought(contact) && !hint_is_within_rate(directory))
		return -EAGAIN;
	return rdsib_meet_if_room(site, &host) ? -EAGAIN : 0;
}

/* The site is new. Without a beacon, members still meet over any session between their nodes. */
int rdsib_meet_by_beacon(struct rdsib_site *site)
{
	struct rdsib_net *ns = site->directory->ns;
	struct rdsib_beacon_setup setup = {
		ns->net, ns->stats, site->address.addr, site->group->name,
		site->directory->site_heard, site
	};

	if (rdsib_addr_is_loopback(&setup.local) || rdsib_addr_is_link_local(&setup.local))
		return 0;
	site->beacon = rdsib_beacon_start(&setup);
	return site->beacon ? 0 : -ENOMEM;
}
