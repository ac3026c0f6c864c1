// SPDX-License-Identifier: GPL-2.0
/* The raw peer's notes, and what it keeps of the node's. */

#include "fuzz/fuzz.h"

void note_take(const struct rdsib_wire_note *note)
{
	struct stream *stream = &raw.stream;
	u64 id = be64_to_cpu(note->id);

	sim_require(note->kind <= RDSIB_NOTE_LEAVE, "the node sends an unknown note");
	stream->notes += note->kind != RDSIB_NOTE_TAKEN;
	if (note->kind == RDSIB_NOTE_RESET)
		stream->reset = id;
	if (note->kind == RDSIB_NOTE_JOIN)
		stream->member = id;
	for (int i = 0; i < PORTS; i++)
		if (note->kind == RDSIB_NOTE_WATCH && be16_to_cpu(note->port) == port_number(i))
			stream->watches[i] = id;
}

static u64 honest_id(const struct step *step, u8 kind)
{
	if (kind == RDSIB_NOTE_RESET_DONE)
		return raw.stream.reset;
	return kind == RDSIB_NOTE_PORT ? raw.stream.watches[step->target % PORTS] :
					 ++raw.stream.serial;
}

/* @size has the reason, and above that a member's type of service. Returns whether to repeat. */
bool note_send(const struct step *step)
{
	struct rdsib_endpoint group = group_of((step->flags & OTHER_GROUP) ? step->repeats + 1 : 0);
	struct in6_addr addr = address_of(PEER_HOST, !!(step->flags & AS_HINT));
	u8 kind = step->kind % (RDSIB_NOTE_LEAVE + 2);
	struct rdsib_wire_note note = {
		.kind = kind,
		.reason = step->size % 8,
		.port = cpu_to_be16(port_number(step->target) + step->amount * step->repeats),
		.id = cpu_to_be64(honest_id(step, kind)),
		.group_port = cpu_to_be16(group.port),
		.tos = step->size / 8 % 2,
	};

	if (!(step->flags & NOT_TAKEN))
		raw.stream.notes_taken = raw.stream.notes;
	note.taken = cpu_to_be32(raw.stream.notes_taken + step->skew);
	memcpy(note.group, &group.addr, sizeof(note.group));
	memcpy(note.addr, &addr, sizeof(note.addr));
	return frame_add(step, &(struct rdsib_packet) { .type = RDSIB_PACKET_NOTE, .body = &note });
}
