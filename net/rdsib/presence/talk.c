// SPDX-License-Identifier: GPL-2.0
/*
 * A contact follows its session, acts on the far end's notes, and sends its own. Whatever goes
 * wrong, the cure is the same: both ends forget all that was told, and tell it again.
 */

#include "presence/private.h"

/* A far end that may have members is dialled, and its session kept up, for this long. */
#define SEEK_MS		20000

static void contact_forget(struct rdsib_contact *contact, u8 reason)
{
	const struct rdsib_party *party;

	/* A session that our members do not send on is the far end's to restore. */
	list_for_each_entry(party, &contact->parties, node)
		contact->acquainted |= !!party->site;
	if (contact->nr_shared)
		contact->seek_until = rdsib_now() + SEEK_MS;
	rdsib_parties_forget(contact, reason);
	rdsib_targets_forget(contact, reason);
	rdsib_interests_forget(contact);
	rdsib_members_forget(contact);
}

/* An administrator who ends the session with a node that is gone also ends the search for it. */
static void contact_end_stream(struct rdsib_contact *contact, bool dead)
{
	if (dead && contact->down)
		contact->seek_until = 0;
	contact_forget(contact, RDSIB_DOWN_RESTARTED);
	kfree(contact->held);
	contact->held = NULL;
	contact->reset_untold = false;
	contact->reset_unanswered = false;
	contact->peer_reset_unanswered = false;
	if (dead)
		rdsib_contact_detach(contact);
}

/*
 * Once we have found the far end down, its members miss our messages. It may not have noticed
 * anything, so the reset tells it. What it says until it has heard that is out of date.
 */
static void contact_follow_session(struct rdsib_contact *contact)
{
	u32 stream = contact->stream, outages = contact->outages;
	struct rdsib_peer *peer = contact->peer;
	bool dead;

	spin_lock_bh(&peer->lock);
	rdsib_contact_read_peer(contact);
	dead = peer->dead;
	spin_unlock_bh(&peer->lock);

	if (contact->stream != stream) {
		contact_end_stream(contact, dead);
	} else if (contact->outages != outages) {
		contact_forget(contact, RDSIB_DOWN_UNREACHABLE);
		contact->reset++;
		contact->reset_untold = true;
		contact->reset_unanswered = true;
	}
}

static int contact_hear(struct rdsib_contact *contact, const struct rdsib_wire_note *note)
{
	if (contact->reset_unanswered && note->kind > RDSIB_NOTE_RESET_DONE)
		return 0;

	switch (note->kind) {
	case RDSIB_NOTE_RESET:
		contact_forget(contact, RDSIB_DOWN_UNREACHABLE);
		contact->peer_reset = be64_to_cpu(note->id);
		contact->peer_reset_unanswered = true;
		return 0;
	case RDSIB_NOTE_RESET_DONE:
		contact->reset_unanswered &= be64_to_cpu(note->id) != contact->reset;
		return 0;
	case RDSIB_NOTE_WATCH:
		return rdsib_interests_hear_watch(contact, note);
	case RDSIB_NOTE_UNWATCH:
		return rdsib_interests_hear_unwatch(contact, note);
	case RDSIB_NOTE_PORT:
		return rdsib_targets_hear_port(contact, note);
	case RDSIB_NOTE_JOIN:
		return rdsib_parties_hear_join(contact, note);
	case RDSIB_NOTE_LEAVE:
		return rdsib_parties_hear_leave(contact, note);
	default:
		return -EINVAL;
	}
}

/* Act on the held note. Returns false if that has to be tried again. */
static bool contact_hear_held(struct rdsib_contact *contact)
{
	int err = contact->held ? contact_hear(contact, &contact->held->wire) : 0;

	if (err == -EAGAIN)
		return false;
	if (err)
		rdsib_net_count(contact->directory->ns, RDSIB_STAT_notes_refused);
	kfree(contact->held);
	contact->held = NULL;
	return true;
}

/* The far end can send no more than a window before we transmit, and each note reports itself. */
static bool contact_hear_all(struct rdsib_contact *contact)
{
	struct rdsib_peer *peer = contact->peer;
	int count;

	for (count = 0; contact_hear_held(contact); count++) {
		spin_lock_bh(&peer->lock);
		if (count < RDSIB_MAX_NOTES && peer->notes.stream == contact->stream)
			contact->held = rdsib_notes_take(peer);
		spin_unlock_bh(&peer->lock);
		if (!contact->held)
			return true;
	}
	return false;
}

static bool tell_reset(bool *untold, u8 kind, u64 id, struct rdsib_wire_note *note)
{
	if (!*untold)
		return false;
	*untold = false;
	*note = (struct rdsib_wire_note) { .kind = kind, .id = cpu_to_be64(id) };
	return true;
}

/* Returns whether there was a note. After any resets, the other kinds take turns. */
static bool contact_tell(struct rdsib_contact *contact, struct rdsib_wire_note *note)
{
	static typeof(rdsib_members_tell) * const tellers[] = {
		rdsib_members_tell, rdsib_targets_tell, rdsib_interests_tell,
	};
	int i;

	if (tell_reset(&contact->reset_untold, RDSIB_NOTE_RESET, contact->reset, note) ||
	    tell_reset(&contact->peer_reset_unanswered, RDSIB_NOTE_RESET_DONE, contact->peer_reset,
		       note))
		return true;
	for (i = 0; i < ARRAY_SIZE(tellers); i++) {
		contact->turn = (contact->turn + 1) % ARRAY_SIZE(tellers);
		if (tellers[contact->turn](contact, note))
			return true;
	}
	return false;
}

/* Returns the next note, NULL if there is none, or an error for lack of memory. */
static struct rdsib_note *contact_next_note(struct rdsib_contact *contact)
{
	struct rdsib_note *note = kmalloc(sizeof(*note), GFP_KERNEL);

	if (!note)
		return ERR_PTR(-ENOMEM);
	if (contact_tell(contact, &note->wire))
		return note;
	kfree(note);
	return NULL;
}

/* Returns false for lack of memory. Notes for a stream that has just ended are dropped. */
static bool contact_tell_all(struct rdsib_contact *contact)
{
	struct rdsib_peer *peer = contact->peer;
	struct rdsib_note *note = NULL;
	LIST_HEAD(notes);
	u32 room;

	spin_lock_bh(&peer->lock);
	room = RDSIB_MAX_NOTES - (peer->notes.queued - peer->notes.acked);
	spin_unlock_bh(&peer->lock);
	while (room-- && !IS_ERR_OR_NULL(note = contact_next_note(contact)))
		list_add_tail(&note->node, &notes);

	spin_lock_bh(&peer->lock);
	rdsib_notes_send(peer, &notes, contact->stream);
	spin_unlock_bh(&peer->lock);
	return !IS_ERR(note);
}

/* A local session is its own far end. Returns false for lack of memory. */
static bool contact_talk_to_itself(struct rdsib_contact *contact)
{
	struct rdsib_note *note;

	while (contact_hear_held(contact)) {
		note = contact_next_note(contact);
		if (IS_ERR_OR_NULL(note))
			return !note;
		contact->held = note;
	}
	return false;
}

/* Returns whether all is said that can be for now. */
static bool contact_talk(struct rdsib_contact *contact)
{
	bool heard;

	if (contact->down)
		rdsib_targets_out_of_reach(contact, RDSIB_DOWN_UNREACHABLE);
	else if (contact->state == RDSIB_NOTES_UNSUPPORTED)
		rdsib_targets_out_of_reach(contact, RDSIB_DOWN_UNSUPPORTED);
	if (!rdsib_contact_talking(contact))
		return true;
	if (contact->local)
		return contact_talk_to_itself(contact);
	heard = contact_hear_all(contact);
	return contact_tell_all(contact) && heard;
}

/* Former members are looked for however long they are cut off, and then a little longer. */
static void contact_plan_search(struct rdsib_contact *contact)
{
	bool answered = contact->state != RDSIB_NOTES_UNKNOWN && !contact->down;
	u64 now = rdsib_now();

	if (now >= contact->seek_until || !contact->directory->nr_members) {
		contact->seek_until = 0;
		contact->acquainted = false;
	}
	/* A session that is up may be about to close, so that too is sought. */
	if (contact->seek_until == RDSIB_NEVER ? answered : contact->sought)
		contact->seek_until = now + SEEK_MS;
	if (contact->acquainted && contact->down)
		contact->seek_until = RDSIB_NEVER;
	contact->sought = false;
}

/* Returns until when the contact needs a session, or 0. */
static u64 contact_need(const struct rdsib_contact *contact)
{
	if (contact->nr_targets || contact->nr_interests || contact->nr_shared)
		return RDSIB_NEVER;
	return contact->seek_until;
}

/* Do all that is due. Returns false if some has to be tried again. This may free the contact. */
bool rdsib_contact_serve(struct rdsib_contact *contact)
{
	bool done;
	int err;

	if (contact->peer)
		contact_follow_session(contact);
	contact_plan_search(contact);
	err = rdsib_contact_attach(contact, contact_need(contact));
	if (err == -ENOENT)
		rdsib_contact_free(contact);
	if (err)
		return err == -ENOENT;

	done = contact_talk(contact);
	contact_plan_search(contact);
	spin_lock_bh(&contact->peer->lock);
	rdsib_notes_need_until(contact->peer, contact_need(contact));
	spin_unlock_bh(&contact->peer->lock);
	return done;
}
