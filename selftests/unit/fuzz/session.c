// SPDX-License-Identifier: GPL-2.0

#include <stdlib.h>

#include "fuzz.h"

static void check_grant(const struct rdsib_grant *grant)
{
	assert(grant->used <= grant->granted && grant->granted <= grant->asked);
	assert(grant->granted - grant->used + grant->open_large <= RDSIB_MAX_MESSAGE);
}

static void check_credits(const struct rdsib_credits *credits)
{
	assert(rdsib_credits_ours(credits) <= RDSIB_MAX_CREDITS);
	assert(rdsib_credits_theirs(credits) <= rdsib_credits_ring(credits));
}

static void check_books(void)
{
	assert(proto.acked <= proto.built && proto.link.posted <= proto.built);
	check_credits(&proto.link.control);
	check_credits(&proto.link.data);
	assert(rdsib_packet_size_valid(proto.packet_size));
	assert(proto.link.heartbeat_ms);
	check_grant(&proto.tx_grant);
	check_grant(&proto.rx_grant);
}

static void answer(void)
{
	if (rdsib_grant_due(&proto.rx_grant))
		rdsib_control_give_grant(&proto);
	for (int answers = 1; say(); answers++) {
		assert(rdsib_control_well_formed(&said, said_length));
		assert(answers < RDSIB_CODES);
	}
	while (rdsib_window_next(&proto) == RDSIB_NEXT_EMPTY)
		post_frame(0, false);
}

void feed(const u8 *data, size_t size, enum rdsib_failure (*take)(const void *send, size_t length))
{
	const size_t gap = strlen(SEPARATOR);

	for (size_t at = 0, length; at < size; at += length + gap) {
		const u8 *end = memmem(data + at, size - at, SEPARATOR, gap) ?: data + size;
		enum rdsib_failure failure;
		void *send;

		/* A copy has no slack, so the sanitizer sees a read beyond the SEND. */
		length = end - (data + at);
		send = malloc(length);
		assert(send);
		memcpy(send, data + at, length);
		failure = take(send, length);
		free(send);
		if (failure)
			return;
		answer();
		check_books();
		now += length;
	}
}

enum rdsib_failure take_control(const void *send, size_t length)
{
	return rdsib_control_receive(&proto, send, length, now, &restarted);
}
