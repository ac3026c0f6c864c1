// SPDX-License-Identifier: GPL-2.0
/* Remote operations on the module's memory, without FRAMED_OPS. */
#include <stdlib.h>
#include <string.h>

#include "module.h"

#define REGION_SIZE	(4 * KIB)

static struct meeting meet_for_operations(void)
{
	return meet_with(REMOTE | ATOMICS);
}

static struct parcel make_request(const struct peer *peer, enum kind kind, uint64_t cookie)
{
	struct parcel request = make_control(OP_REQUEST, OP_REQUEST_SIZE);

	put(request.bytes, OP_ID, random_id());
	put(request.bytes, OP_KIND, kind);
	put(request.bytes, OP_COOKIE, cookie);
	if (kind == OP_READ || kind == OP_WRITE) {
		put(request.bytes, OP_ADDR, (uintptr_t)peer->link->memory.window);
		put(request.bytes, OP_RKEY, peer->link->mr->rkey);
		put(request.bytes, OP_LENGTH, REGION_SIZE);
	}
	return request;
}

static bool is_refused(struct peer *peer, struct parcel request)
{
	const struct progress *link = &peer->on_link;
	unsigned int results = link->heard[OP_RESULT];

	peer_tell(peer, request);
	RUN_UNTIL(peer, link->heard[OP_RESULT] > results);
	CHECK_EQ(get(link->result, OP_ID), get(request.bytes, OP_ID));
	return get(link->result, RESULT_REFUSED);
}

static bool is_refused_with(struct peer *peer, struct parcel request, enum field field,
			    uint64_t value)
{
	put(request.bytes, field, value);
	return is_refused(peer, request);
}

TEST(good_remote_operations)
{
	struct meeting m = meet_for_operations();
	uint8_t *window = m.peer->link->memory.window, want[REGION_SIZE];
	uint64_t cookie = borrow_region(m, REGION_SIZE), word;

	random_fill(want, sizeof(want), REGION_SEED);
	CHECK(!is_refused(m.peer, make_request(m.peer, OP_READ, cookie)));
	CHECK(!memcmp(window, want, sizeof(want)));

	memset(window, 1, REGION_SIZE);
	CHECK(!is_refused(m.peer, make_request(m.peer, OP_WRITE, cookie)));
	for (word = 0x0101010101010101; word <= 0x0101010101010106; word += 5) {
		CHECK(!is_refused_with(m.peer, make_request(m.peer, OP_FETCH_ADD, cookie),
				       OP_VALUE, 5));
		CHECK_EQ(get(m.peer->on_link.result, RESULT_VALUE), word);
	}
}

TEST(bad_remote_requests_are_refused)
{
	static const uint8_t zeros[REGION_SIZE];
	struct meeting m = meet_for_operations();
	uint64_t cookie = borrow_region(m, REGION_SIZE);
	struct parcel read = make_request(m.peer, OP_READ, cookie);
	struct peer *stranger = on_second_port();

	for (enum kind kind = OP_READ; kind <= OP_COMPARE_SWAP; kind++)
		CHECK(is_refused(m.peer, make_request(m.peer, kind, ~cookie)));
	CHECK(is_refused_with(m.peer, read, OP_OFFSET, 1));
	CHECK(is_refused_with(m.peer, read, OP_OFFSET, UINT64_MAX));
	CHECK(is_refused_with(m.peer, read, OP_REST, UINT32_MAX));
	CHECK(is_refused_with(m.peer, read, OP_LENGTH, 0));
	CHECK(is_refused_with(m.peer, make_request(m.peer, OP_FETCH_ADD, cookie), OP_OFFSET, 4));
	CHECK(!memcmp(m.peer->link->memory.window, zeros, sizeof(zeros)));

	stranger->features = REMOTE;
	peer_connect(stranger);
	CHECK(is_refused(stranger, make_request(stranger, OP_READ, cookie)));
	CHECK(!is_refused(m.peer, read));
}

static void expect_violation(struct meeting m, struct parcel packet)
{
	struct watch failures = watch(PEER, "fail_bad_control");

	peer_tell(m.peer, packet);
	expect_drop(m.peer, failures);
	part(m);
}

TEST(bad_remote_packets)
{
	struct meeting m = meet();

	expect_violation(m, make_request(m.peer, OP_READ, 1));
	m = meet_for_operations();
	expect_violation(m, make_request(m.peer, OP_COMPARE_SWAP + 1, 1));
	expect_violation(meet_for_operations(), make_control(OP_RESULT, OP_RESULT_SIZE));
	for (enum kind kind = OP_READ; on_iwarp() && kind <= OP_WRITE; kind++) {
		m = meet_for_operations();
		expect_violation(m, make_request(m.peer, kind, borrow_region(m, REGION_SIZE)));
	}
}

TEST(bad_fifth_remote_request)
{
	struct meeting m = meet_for_operations();
	struct watch taken;

	gag_module(m.peer);
	taken = watch_session(m.there, m.here, "rx_control");
	for (int i = 0; i < MAX_OPS; i++)
		peer_tell(m.peer, make_request(m.peer, OP_FETCH_ADD, 1));
	WAIT_FOR(rise(taken) >= MAX_OPS);
	CHECK_EQ(module_session(m).state, RDSIB_SESSION_STATE_UP);
	expect_violation(m, make_request(m.peer, OP_FETCH_ADD, 1));
}
