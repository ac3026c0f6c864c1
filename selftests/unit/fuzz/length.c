// SPDX-License-Identifier: GPL-2.0
/* A message that a socket reads must have a length that a first packet has announced. */

#include "fuzz/fuzz.h"

/* Lengths that share a slot can hide a fault, but never show one that is not there. */
#define SLOTS	4093

static bool announced[SLOTS];

void lengths_begin(void)
{
	memset(announced, 0, sizeof(announced));
}

/* The node takes the packets before a malformed one too. */
void lengths_note_frame(const void *frame, size_t len)
{
	struct rdsib_frame_reader reader;
	struct rdsib_packet packet;

	if (!rdsib_frame_open(&reader, frame, len))
		return;
	while (rdsib_frame_next(&reader, &packet) > 0)
		if (packet.type == RDSIB_PACKET_DATA && (packet.flags & RDSIB_PACKET_FIRST))
			announced[(packet.datalen + packet.remaining) % SLOTS] = true;
}

void lengths_check(u32 len)
{
	sim_require(announced[len % SLOTS], "no first packet has announced %u bytes", len);
}
