// SPDX-License-Identifier: GPL-2.0
/* A namespace's directory holds all its contacts and groups, and serves those that are due. */

#include "presence/private.h"

#define RETRY_MS	100

/* Whoever has made contacts due serves them, so a call's notes are on their way when it returns. */
void rdsib_directory_unlock(struct rdsib_directory *directory)
{
	struct rdsib_contact *contact;

	while ((contact = list_first_entry_or_null(&directory->due, typeof(*contact), node))) {
		list_del_init(&contact->node);
		if (!rdsib_contact_serve(contact)) {
			list_move_tail(&contact->node, &directory->postponed);
			queue_delayed_work(rdsib_peer_wq, &directory->retry,
					   msecs_to_jiffies(RETRY_MS));
		}
		cond_resched();
	}
	mutex_unlock(&directory->lock);
}

/* This is the hook for a peer whose notes have changed. It holds the peer's lock. */
void rdsib_directory_noted(struct rdsib_peer *peer)
{
	struct rdsib_directory *directory = peer->ns->directory;

	spin_lock(&directory->noted_lock);
	if (list_empty(&peer->notes.node))
		list_add_tail(&rdsib_peer_get(peer)->notes.node, &directory->noted);
	spin_unlock(&directory->noted_lock);
	queue_work(rdsib_peer_wq, &directory->work);
}

static struct rdsib_peer *directory_pop_noted(struct rdsib_directory *directory)
{
	struct rdsib_peer *peer;

	spin_lock_bh(&directory->noted_lock);
	peer = list_first_entry_or_null(&directory->noted, struct rdsib_peer, notes.node);
	if (peer)
		list_del_init(&peer->notes.node);
	spin_unlock_bh(&directory->noted_lock);
	return peer;
}

/* A session has no contact until there is something to hear or to tell. */
static void directory_attend_to(struct rdsib_directory *directory, struct rdsib_peer *peer)
{
	bool wanted;

	mutex_lock(&directory->lock);
	spin_lock_bh(&peer->lock);
	wanted = peer->notes.attended || !list_empty(&peer->notes.in) ||
		 (directory->nr_members && peer->notes.state == RDSIB_NOTES_SUPPORTED);
	spin_unlock_bh(&peer->lock);
	if (wanted && !rdsib_contact_get(directory, &peer->key, NULL)) {
		directory->overlooked = true;
		queue_delayed_work(rdsib_peer_wq, &directory->retry, msecs_to_jiffies(RETRY_MS));
	}
	rdsib_directory_unlock(directory);
}

static void directory_work(struct work_struct *work)
{
	struct rdsib_directory *directory = container_of(work, struct rdsib_directory, work);
	struct rdsib_peer *peer;

	while ((peer = directory_pop_noted(directory))) {
		directory_attend_to(directory, peer);
		rdsib_peer_put(peer);
		cond_resched();
	}
}

static void directory_retry(struct work_struct *work)
{
	struct rdsib_directory *directory = container_of(to_delayed_work(work),
							 struct rdsib_directory, retry);

	mutex_lock(&directory->lock);
	list_splice_tail_init(&directory->postponed, &directory->due);
	if (directory->overlooked)
		rdsib_table_visit(directory->ns, rdsib_notes_report);
	directory->overlooked = false;
	rdsib_directory_unlock(directory);
}

/* The fabric's multicast has brought an announcement for the site's group. */
static void site_heard(void *context, const struct in6_addr *addr)
{
	struct rdsib_site *site = context;

	mutex_lock(&site->directory->lock);
	if (!list_empty(&site->members))
		rdsib_meet_on_hint(site, addr);
	rdsib_directory_unlock(site->directory);
}

/* The namespace has no sessions yet. */
int rdsib_directory_init(struct rdsib_net *ns, rdsib_group_observer_t *observer)
{
	struct rdsib_directory *directory = kzalloc(sizeof(*directory), GFP_KERNEL);

	if (!directory)
		return -ENOMEM;
	directory->ns = ns;
	directory->observer = observer;
	directory->site_heard = site_heard;
	mutex_init(&directory->lock);
	spin_lock_init(&directory->noted_lock);
	INIT_LIST_HEAD(&directory->due);
	INIT_LIST_HEAD(&directory->postponed);
	INIT_LIST_HEAD(&directory->noted);
	INIT_WORK(&directory->work, directory_work);
	INIT_DELAYED_WORK(&directory->retry, directory_retry);
	xa_init_flags(&ns->inboxes, XA_FLAGS_ALLOC);
	ns->directory = directory;
	return 0;
}

/*
 * The namespace has no sockets any more. A contact that could not open its session waits for the
 * retry alone, and must not outlast the table of sessions.
 */
void rdsib_directory_stop(struct rdsib_net *ns)
{
	directory_retry(&ns->directory->retry.work);
}

/* The namespace has no sessions any more. With no sockets either, each took its contact along. */
void rdsib_directory_exit(struct rdsib_net *ns)
{
	cancel_work_sync(&ns->directory->work);
	cancel_delayed_work_sync(&ns->directory->retry);
	kfree(ns->directory);
}

/* The cursor counts members within one group or party, so it starts again at any other. */
static u16 cursor_enter(struct rdsib_group_cursor *cursor, const struct rdsib_endpoint *group,
			u64 contact)
{
	if (memcmp(&cursor->group, group, sizeof(*group)) || cursor->contact != contact)
		*cursor = (struct rdsib_group_cursor) { *group, contact, 0, cursor->remote };
	return cursor->done;
}

/* These two return false if the visitor has no more room. */
static bool list_group(const struct rdsib_group *group, struct rdsib_group_cursor *cursor,
		       rdsib_group_visitor_t *visit, void *data)
{
	int skip = cursor_enter(cursor, &group->name, 0);
	const struct rdsib_recipient *recipient;

	list_for_each_entry(recipient, &group->inbox.recipients, node) {
		if (skip-- > 0)
			continue;
		if (!visit(&(struct rdsib_membership) { &group->name, recipient->port->name },
			   data))
			return false;
		cursor->done++;
	}
	return true;
}

static bool list_party(const struct rdsib_party *party, struct rdsib_group_cursor *cursor,
		       rdsib_group_visitor_t *visit, void *data)
{
	int skip = cursor_enter(cursor, &party->key.name, party->key.contact);
	struct rdsib_membership membership;
	const struct rdsib_seat *seat;

	list_for_each_entry(seat, &party->roster->seats, node) {
		if (skip-- > 0 || party->contact->local)
			continue;
		membership = rdsib_party_membership(party, seat->port);
		if (!visit(&membership, data))
			return false;
		cursor->done++;
	}
	return true;
}

/* Visit our own members, and then those that each session has told of. */
void rdsib_directory_list(struct rdsib_net *ns, struct rdsib_group_cursor *cursor,
			  rdsib_group_visitor_t *visit, void *data)
{
	struct rdsib_directory *directory = ns->directory;
	struct rdsib_contact_key from;
	struct rb_node *node = NULL;

	mutex_lock(&directory->lock);
	if (!cursor->remote)
		node = rdsib_index_from(&directory->groups, &cursor->group, sizeof(cursor->group));
	while (node && list_group(rdsib_indexed(node, struct rdsib_group), cursor, visit, data))
		node = rb_next(node);
	if (!node && !cursor->remote)
		*cursor = (struct rdsib_group_cursor) { .remote = true };

	from = (struct rdsib_contact_key) { cursor->group, cursor->contact };
	node = cursor->remote ? rdsib_index_from(&directory->parties, &from, sizeof(from)) : NULL;
	while (node && list_party(rdsib_indexed(node, struct rdsib_party), cursor, visit, data))
		node = rb_next(node);
	mutex_unlock(&directory->lock);
}
