// SPDX-License-Identifier: GPL-2.0
/* Our sockets watch ports. The far end is asked once for each, however many watch it. */

#include "presence/private.h"

/* A target is a watched port. One that nobody watches any more stays until that is told. */
struct target {
	struct rdsib_entry entry;
	u16 port;
	struct rdsib_contact *contact;
	struct list_head watches;
	struct list_head ask_node;
	u64 id;				/* under which the far end was asked, or 0 */
	bool known;
	u8 reason;			/* why it is down, or 0 */
};

struct watch {
	struct rdsib_entry entry;	/* in its socket's */
	struct rdsib_endpoint name;
	struct rdsib_port *port;
	struct target *target;
	struct list_head node;
};

static void watch_tell(const struct watch *watch, u32 unread)
{
	struct rdsib_event event = { 0, unread, .reason = watch->target->reason };

	if (watch->target->known)
		rdsib_report_port(watch->port, &watch->name, event);
}

/* A port that is down is not told so again, unless its node turns out able or unable to tell. */
static void target_set(struct target *target, u8 reason, u32 unread)
{
	bool was_unsupported = target->reason == RDSIB_DOWN_UNSUPPORTED;
	bool changed = !target->known || !target->reason != !reason ||
		       was_unsupported != (reason == RDSIB_DOWN_UNSUPPORTED);
	const struct watch *watch;

	/* Only an answer shows that such a node has changed. */
	if (was_unsupported && reason > RDSIB_DOWN_LEFT)
		return;
	target->known = true;
	target->reason = reason;
	if (changed)
		list_for_each_entry(watch, &target->watches, node)
			watch_tell(watch, unread);
}

/* After any change, have the far end told of what differs, or free the target. */
static void target_review(struct target *target)
{
	struct rdsib_contact *contact = target->contact;
	bool watched = !list_empty(&target->watches);

	list_del_init(&target->ask_node);
	if (watched != !!target->id)
		list_add_tail(&target->ask_node, &contact->asks);
	if (watched || target->id)
		return;
	rb_erase(&target->entry.rb, &contact->targets);
	contact->nr_targets--;
	kfree(target);
}

static struct target *target_open(struct rdsib_contact *contact, u16 port)
{
	struct target *target = rdsib_index_find(&contact->targets, &port, struct target);

	if (target)
		return target;
	if (contact->nr_targets == RDSIB_MAX_WATCHED)
		return ERR_PTR(-ENOSPC);
	target = kmalloc(sizeof(*target), GFP_KERNEL);
	if (!target)
		return ERR_PTR(-ENOMEM);
	*target = (struct target) {
		.port = port,
		.contact = contact,
		.watches = LIST_HEAD_INIT(target->watches),
		.ask_node = LIST_HEAD_INIT(target->ask_node),
	};
	rdsib_index_add(&contact->targets, &target->entry, &target->port, sizeof(port));
	contact->nr_targets++;
	return target;
}

static int watch_enter(struct rdsib_presence *presence, struct watch *watch)
{
	struct rdsib_sender *sender = presence->sender;
	struct rdsib_session_key key = rdsib_session_key_of(&watch->port->name, &watch->name,
							    sender->tos);
	struct rdsib_contact *contact;
	int err;

	contact = rdsib_contact_get(rdsib_directory_of(sender), &key, watch->port->payer.user);
	err = contact ? rdsib_contact_attach(contact, true) : -ENOMEM;
	watch->target = err ? ERR_PTR(err) : target_open(contact, watch->name.port);
	if (IS_ERR(watch->target))
		return PTR_ERR(watch->target);
	list_add_tail(&watch->node, &watch->target->watches);
	rdsib_index_add(&presence->watches, &watch->entry, &watch->name, sizeof(watch->name));
	target_review(watch->target);
	return 0;
}

/* Watching a port again only tells its state again. */
int rdsib_watch_add(struct rdsib_presence *presence, const struct rdsib_endpoint *name)
{
	struct watch *watch = rdsib_index_find(&presence->watches, name, struct watch);
	struct rdsib_port *port = presence->sender->sndbuf.port;
	struct rdsib_account *user = port->payer.user;
	int err = -ENOMEM;

	if (watch) {
		watch_tell(watch, RDSIB_COUNT_UNKNOWN);
		return 0;
	}
	if (!rdsib_user_take(user, &user->watches, &rdsib_node_tunables.max_user_watches))
		return -ENOSPC;
	watch = kmalloc(sizeof(*watch), GFP_KERNEL_ACCOUNT);
	if (watch) {
		*watch = (struct watch) { .name = *name, .port = port };
		err = watch_enter(presence, watch);
	}
	if (err) {
		kfree(watch);
		atomic_dec(&user->watches);
		return err;
	}
	watch_tell(watch, RDSIB_COUNT_UNKNOWN);
	return 0;
}

static void watch_free(struct rdsib_presence *presence, struct watch *watch)
{
	rdsib_contact_make_due(watch->target->contact);
	list_del(&watch->node);
	target_review(watch->target);
	rb_erase(&watch->entry.rb, &presence->watches);
	atomic_dec(&watch->port->payer.user->watches);
	kfree(watch);
}

int rdsib_watch_remove(struct rdsib_presence *presence, const struct rdsib_endpoint *name)
{
	struct watch *watch = rdsib_index_find(&presence->watches, name, struct watch);

	if (!watch)
		return -ENOENT;
	watch_free(presence, watch);
	return 0;
}

void rdsib_watches_remove(struct rdsib_presence *presence)
{
	while (!RB_EMPTY_ROOT(&presence->watches))
		watch_free(presence, rdsib_indexed(rb_first(&presence->watches), struct watch));
}

void rdsib_watches_retell(struct rdsib_presence *presence)
{
	const struct watch *watch;

	rdsib_index_for_all(watch, &presence->watches)
		watch_tell(watch, RDSIB_COUNT_UNKNOWN);
}

bool rdsib_targets_tell(struct rdsib_contact *contact, struct rdsib_wire_note *note)
{
	struct target *target = list_first_entry_or_null(&contact->asks, struct target, ask_node);

	if (!target)
		return false;
	target->id = target->id ? 0 : ++contact->last_target;
	*note = (struct rdsib_wire_note) {
		.kind = target->id ? RDSIB_NOTE_WATCH : RDSIB_NOTE_UNWATCH,
		.port = cpu_to_be16(target->port),
		.id = cpu_to_be64(target->id),
	};
	target_review(target);
	return true;
}

/* Answers to an earlier watch of the port may still be on their way. */
int rdsib_targets_hear_port(struct rdsib_contact *contact, const struct rdsib_wire_note *note)
{
	u16 port = be16_to_cpu(note->port);
	struct target *target = rdsib_index_find(&contact->targets, &port, struct target);

	if (note->reason > RDSIB_DOWN_EXITED)
		return -EINVAL;
	if (target && target->id && target->id == be64_to_cpu(note->id))
		target_set(target, note->reason, be32_to_cpu(note->unread));
	return 0;
}

/* No answer can come for now, for @reason. Every target is then waiting to be asked for. */
void rdsib_targets_out_of_reach(struct rdsib_contact *contact, u8 reason)
{
	struct target *target;

	list_for_each_entry(target, &contact->asks, ask_node)
		target_set(target, reason, RDSIB_COUNT_UNKNOWN);
}

/* The far end must be asked again. Whoever is on a port by then counts as new. */
void rdsib_targets_forget(struct rdsib_contact *contact, u8 reason)
{
	struct rb_node *node, *next;
	struct target *target;

	for (node = rb_first(&contact->targets); node; node = next) {
		next = rb_next(node);
		target = rdsib_indexed(node, struct target);
		if (target->known)
			target_set(target, reason, RDSIB_COUNT_UNKNOWN);
		target->id = 0;
		target_review(target);
	}
}
