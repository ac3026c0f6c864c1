/* SPDX-License-Identifier: GPL-2.0 */
/* A script for a peer that speaks Linux's protocol badly. Any bytes are one. */
#ifndef _SIM_LEGACY_HOSTILE_H
#define _SIM_LEGACY_HOSTILE_H

#include "kernel/kernel.h"

enum hostile_action {
	HOSTILE_MESSAGE, HOSTILE_MAP, HOSTILE_ACK, HOSTILE_HANG_UP, HOSTILE_WAIT,
	/* The node's program or administrator does these. */
	HOSTILE_SEND, HOSTILE_LEND, HOSTILE_OPERATE, HOSTILE_FREE, HOSTILE_READ, HOSTILE_CANCEL,
	HOSTILE_END_SESSION, HOSTILE_STARVE, HOSTILE_ACTIONS
};

/* A packet is honest but for its step's twist. The numbers past these leave it so. */
enum hostile_twist {
	TWIST_NONE, TWIST_SEQ, TWIST_ACK, TWIST_LEN, TWIST_CARRIED, TWIST_BYTE, TWIST_CHECKSUM,
	TWIST_STOP, TWIST_REPEAT, TWIST_CHOICES = 16
};

struct hostile_step {
	u8 action;
	u8 flags;			/* a header's; the higher bits choose an extension */
	u8 ports;
	u8 size, order;			/* the length is the first, shifted by the second */
	u8 twist, at;			/* the fragment that it falls on, or the header's byte */
	signed char amount;
};

/* An input begins with these, in the place of a step. */
enum { HOSTILE_CREDITS = 1, HOSTILE_NODE_DIALS = 2, HOSTILE_SMALL_BUDGETS = 4, HOSTILE_OLD = 8 };

void hostile_run(const u8 *script, size_t size);

#endif
