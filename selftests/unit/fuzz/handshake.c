// SPDX-License-Identifier: GPL-2.0
/* The input as a request, a reply and a reject, and then as the opening of a link. */

#include "fuzz.h"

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

	if (!rdsib_proto_admit(&proto, &request) && request.token != proto.token)
		assert(!request.second_path && request.incarnation != proto.peer_incarnation);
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
	golden_listener();
	take_request(data, size);
	take_answer(data, size);
	feed(data, size, take_control);
	return 0;
}
