// SPDX-License-Identifier: GPL-2.0

#include <linux/kernel.h>
#include <linux/string.h>

#include "proto/receipt.h"

/* The peer's next message that asks is whole, and a socket has @taken it or not. */
void rdsib_receipts_give(struct rdsib_receipts *receipts, bool taken)
{
	u64 number = receipts->given++;
	u8 *byte = &receipts->refused[number % RDSIB_MAX_RECEIPTS / 8];

	*byte = (*byte & ~(1 << number % 8)) | !taken << number % 8;
	if (!taken)
		receipts->clear_at = receipts->given + RDSIB_MAX_RECEIPTS;
}

/* Returns the length. */
size_t rdsib_receipts_encode(const struct rdsib_receipts *receipts,
			     struct rdsib_wire_receipts *wire)
{
	wire->count = cpu_to_be64(receipts->given);
	if (receipts->given >= receipts->clear_at)
		return sizeof(wire->count);
	memcpy(wire->refused, receipts->refused, sizeof(wire->refused));
	return sizeof(*wire);
}

enum rdsib_failure rdsib_receipts_hear(struct rdsib_receipts *receipts,
				       const struct rdsib_wire_receipts *wire)
{
	u64 count = be64_to_cpu(wire->count);

	if (count < receipts->heard || count > receipts->asked)
		return RDSIB_FAIL_BAD_ACK;
	receipts->heard = count;
	return RDSIB_OK;
}
