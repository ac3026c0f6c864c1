// SPDX-License-Identifier: GPL-2.0
/*
 * Notes are the kernel's own messages about ports and members. They travel in frames, so each
 * arrives once and in order. Acting on one may sleep, so they wait here in both directions, and
 * a window bounds them.
 */

#include "peer/private.h"

/* Have the folder presence/ look at the session soon. */
void rdsib_notes_report(struct rdsib_peer *peer)
{
	lockdep_assert_held(&peer->lock);
	rdsib_hooks.noted(peer);
}

static void notes_changed(struct rdsib_peer *peer)
{
	if (peer->notes.attended)
		rdsib_notes_report(peer);
}

void rdsib_notes_attend(struct rdsib_peer *peer, bool attended)
{
	lockdep_assert_held(&peer->lock);
	peer->notes.attended = attended;
}

/* The session is to connect, and to stay up though it is idle, until then. */
void rdsib_notes_need_until(struct rdsib_peer *peer, u64 until)
{
	lockdep_assert_held(&peer->lock);
	if (peer->notes.needed_until == until)
		return;
	peer->notes.needed_until = until;
	rdsib_peer_kick(peer);
}

static void notes_free(struct list_head *list)
{
	struct rdsib_note *note, *next;

	list_for_each_entry_safe(note, next, list, node)
		kfree(note);
	INIT_LIST_HEAD(list);
}

/* One end has forgotten the other, and with it all that was told. */
void rdsib_notes_forget(struct rdsib_peer *peer)
{
	struct rdsib_notes *notes = &peer->notes;

	notes_free(&notes->in);
	notes_free(&notes->out);
	notes->queued = 0;
	notes->sent = 0;
	notes->acked = 0;
	notes->received = 0;
	notes->taken = 0;
	notes->told = 0;
	notes->stream++;
	notes->state = RDSIB_NOTES_UNKNOWN;
	notes_changed(peer);
}

/* A link has come up. The far end may have to be told of members that nobody has asked about. */
void rdsib_notes_set_supported(struct rdsib_peer *peer, bool supported)
{
	if (peer->notes.state != RDSIB_NOTES_UNKNOWN)
		return;
	peer->notes.state = supported ? RDSIB_NOTES_SUPPORTED : RDSIB_NOTES_UNSUPPORTED;
	rdsib_notes_report(peer);
}

void rdsib_notes_set_down(struct rdsib_peer *peer, bool down)
{
	lockdep_assert_held(&peer->lock);
	if (peer->notes.down == down)
		return;
	peer->notes.down = down;
	peer->notes.outages += down;
	notes_changed(peer);
}

/* Send the notes on @list, which fit the window of @stream, and tell what has been taken. */
void rdsib_notes_send(struct rdsib_peer *peer, struct list_head *list, u32 stream)
{
	struct rdsib_note *note;

	lockdep_assert_held(&peer->lock);
	if (stream != peer->notes.stream)
		notes_free(list);
	list_for_each_entry(note, list, node)
		peer->notes.queued++;
	list_splice_tail_init(list, &peer->notes.out);
	if (rdsib_notes_pending(&peer->notes))
		peer->ops->transmit(peer);
}

/* Write the next note, which the channel must send. */
void rdsib_notes_next(struct rdsib_peer *peer, struct rdsib_wire_note *wire)
{
	struct rdsib_notes *notes = &peer->notes;
	struct rdsib_note *note = list_first_entry_or_null(&notes->out, struct rdsib_note, node);

	*wire = note ? note->wire : (struct rdsib_wire_note) { RDSIB_NOTE_TAKEN };
	wire->taken = cpu_to_be32(notes->taken);
	notes->told = notes->taken;
	rdsib_count(&peer->tally, tx_notes);
	if (!note)
		return;
	notes->sent++;
	list_del(&note->node);
	kfree(note);
}

/* A note that fails has changed nothing. */
enum rdsib_failure rdsib_notes_receive(struct rdsib_peer *peer, const struct rdsib_wire_note *wire)
{
	struct rdsib_notes *notes = &peer->notes;
	u32 acked = be32_to_cpu(wire->taken);
	struct rdsib_note *note;

	lockdep_assert_held(&peer->lock);
	if (acked - notes->acked > notes->sent - notes->acked)
		return RDSIB_FAIL_BAD_ACK;
	if (wire->kind != RDSIB_NOTE_TAKEN) {
		if (notes->received - notes->told >= RDSIB_MAX_NOTES)
			return RDSIB_FAIL_BAD_CREDIT;
		note = kmalloc(sizeof(*note), GFP_ATOMIC | __GFP_NOWARN);
		if (!note)
			return RDSIB_FAIL_NO_MEMORY;
		note->wire = *wire;
		list_add_tail(&note->node, &notes->in);
		notes->received++;
	}
	notes->acked = acked;
	rdsib_count(&peer->tally, rx_notes);
	rdsib_notes_report(peer);
	return RDSIB_OK;
}

/* Returns the far end's next note, which the caller frees, or NULL. */
struct rdsib_note *rdsib_notes_take(struct rdsib_peer *peer)
{
	struct rdsib_note *note = list_first_entry_or_null(&peer->notes.in, typeof(*note), node);

	lockdep_assert_held(&peer->lock);
	if (note) {
		list_del(&note->node);
		peer->notes.taken++;
	}
	return note;
}
