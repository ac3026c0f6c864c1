// SPDX-License-Identifier: GPL-2.0
/* Control packets, on a link that is up. */

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const u64 total = GOLDEN_NUMBER - RDSIB_MAX_MESSAGE / 2;

	golden_session();
	proto.received = GOLDEN_NUMBER;
	proto.rx_grant = (struct rdsib_grant) { .asked = total, .granted = total, .used = total };
	proto.tx_grant = proto.rx_grant;
	rdsib_control_ask_grant(&proto, RDSIB_MAX_MESSAGE);
	feed(data, size, take_control);
	return 0;
}
