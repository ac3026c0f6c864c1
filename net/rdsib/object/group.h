/* SPDX-License-Identifier: GPL-2.0 */
/* What the way of a message needs to know of groups. The folder presence/ keeps it up to date. */
#ifndef _RDSIB_GROUP_H
#define _RDSIB_GROUP_H

#include <linux/refcount.h>
#include <linux/slab.h>

#include "object/addr.h"

/*
 * A member's cookie is its group's id, above a serial number that grows with every join in the
 * namespace. A message names the newest member that its sender knew of, and goes to that one
 * and to all older ones. So a socket gets nothing that was sent to an earlier one on its port.
 */
#define RDSIB_SERIAL_BITS	48

/* These are one group's members on this node. Sessions read them under RCU. */
struct rdsib_inbox {
	struct list_head recipients;	/* oldest first */
};

struct rdsib_recipient {
	struct list_head node;
	struct rdsib_port *port;
	u64 cookie;
};

/* These are one group's members at a session's far end. The peer's lock guards them. */
struct rdsib_roster {
	refcount_t refs;		/* its maker, and each message */
	struct list_head seats;		/* none is left when its maker lets go */
	u32 count;
	u32 stream;			/* of the peer's notes, which told of them */
	u64 cookie;			/* of the newest that there has been */
};

struct rdsib_seat {
	struct list_head node;
	u64 cookie;
	u16 port;
	u8 tos;				/* of the session over which this member sends */
	bool shown;			/* to our members; only presence/ uses it */
};

static inline struct rdsib_roster *rdsib_roster_get(struct rdsib_roster *roster)
{
	refcount_inc(&roster->refs);
	return roster;
}

/* @roster may be NULL. */
static inline void rdsib_roster_put(struct rdsib_roster *roster)
{
	if (roster && refcount_dec_and_test(&roster->refs))
		kfree(roster);
}

static inline struct rdsib_seat *rdsib_roster_find(const struct rdsib_roster *roster, u16 port)
{
	struct rdsib_seat *seat;

	list_for_each_entry(seat, &roster->seats, node)
		if (seat->port == port)
			return seat;
	return NULL;
}

#endif
