/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Receipts say whether a socket took a message. Both ends number the messages that ask for one,
 * in the order of their last packets. RECEIPTS tells the whole state, so losing one loses nothing.
 */
#ifndef _RDSIB_RECEIPT_H
#define _RDSIB_RECEIPT_H

#include "proto/wire.h"

struct rdsib_receipts {
	u64 asked, heard;	/* of our messages */
	u64 given;		/* for the peer's */
	u64 clear_at;		/* once so many are given, @refused is all zero again */
	u8 refused[RDSIB_MAX_RECEIPTS / 8];
};

void rdsib_receipts_give(struct rdsib_receipts *receipts, bool taken);
size_t rdsib_receipts_encode(const struct rdsib_receipts *receipts,
			     struct rdsib_wire_receipts *wire);
enum rdsib_failure rdsib_receipts_hear(struct rdsib_receipts *receipts,
				       const struct rdsib_wire_receipts *wire);

static inline bool rdsib_receipts_may_ask(const struct rdsib_receipts *receipts)
{
	return receipts->asked - receipts->heard < RDSIB_MAX_RECEIPTS;
}

/* Returns the count that a RECEIPTS must reach to cover the message. */
static inline u64 rdsib_receipts_ask(struct rdsib_receipts *receipts)
{
	return ++receipts->asked;
}

/* @map may be NULL. */
static inline bool rdsib_receipt_refused(const u8 *map, u64 number)
{
	return map && map[number % RDSIB_MAX_RECEIPTS / 8] >> number % 8 & 1;
}

#endif
