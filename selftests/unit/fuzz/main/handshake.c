// SPDX-License-Identifier: GPL-2.0
/* The libFuzzer target that reads its input as a request, as a reply and as a reject. */

#include <assert.h>

#include "proto/wire.h"

static void take_request(const u8 *data, size_t size)
{
	struct rdsib_wire_request sent, again;
	struct rdsib_request request;

	if (rdsib_request_decode(&request, data, size))
		return;
	assert(request.lane < RDSIB_LANES && request.incarnation);
	memcpy(&sent, data, sizeof(sent));
	sent.flags &= RDSIB_REQUEST_SECOND_PATH;
	rdsib_request_encode(&again, &request);
	assert(!memcmp(&again, &sent, sizeof(sent)));
}

static void take_answer(const u8 *data, size_t size)
{
	enum rdsib_failure as_reject = rdsib_reject_decode(data, size);
	u64 link_id;

	assert(as_reject && !rdsib_failure_is_violation(as_reject));
	if (!rdsib_reply_decode(&link_id, data, size))
		assert(as_reject == RDSIB_FAIL_REJECTED);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	take_request(data, size);
	take_answer(data, size);
	return 0;
}
