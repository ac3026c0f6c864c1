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

/* The node must drop a message that follows a step which it has refused. */
void lengths_note_packet(const struct rdsib_packet *packet)
{
	if ((packet->type == RDSIB_PACKET_DATA && (packet->flags & RDSIB_PACKET_FIRST)) ||
	    packet->type == RDSIB_PACKET_GROUP ||
	    (packet->type == RDSIB_PACKET_FOLLOWER && request_may_have_succeeded(packet->cookie)))
		announced[(packet->datalen + packet->remaining) % SLOTS] = true;
}

void lengths_check(u32 len)
{
	sim_require(announced[len % SLOTS], "no first packet has announced %u bytes", len);
}
