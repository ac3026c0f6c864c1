// SPDX-License-Identifier: GPL-2.0

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "vectors.h"

#define X(name, text) const char golden_##name[] = text;
VECTORS(X)
#undef X

struct bytes from_hex(const char *text, size_t zeros)
{
	static void *buffer;
	u8 parsed[MAX_VECTOR];
	size_t length = 0;
	int used;

	while (length < sizeof(parsed) && sscanf(text, "%2hhx %n", &parsed[length], &used) == 1) {
		text += used;
		length++;
	}
	free(buffer);
	buffer = calloc(1, length + zeros);
	if (*text || !buffer)
		abort();
	memcpy(buffer, parsed, length);
	return (struct bytes) { buffer, length + zeros };
}

/* Each side is about to give @limit. */
static struct rdsib_credits credits_below(u32 limit)
{
	return (struct rdsib_credits) {
		.sent = limit - 32, .limit = limit - 16,
		.received = limit - 32, .advertised = limit - 16, .posted = limit,
	};
}

void golden_session(void)
{
	bring_up();
	proto.received = GOLDEN_ACK;
	proto.acked = GOLDEN_ACK - 1;
	proto.built = GOLDEN_BUFID;
	proto.link.posted = GOLDEN_BUFID;
	proto.link.ack_wanted = GOLDEN_BUFID;
	proto.link.control = credits_below(GOLDEN_CONTROL_LIMIT);
	proto.link.data = credits_below(GOLDEN_DATA_LIMIT);
	proto.link.barrier = proto.link.control.sent;
}

void golden_receiver(void)
{
	golden_session();
	proto.received = GOLDEN_BUFID - 1;
}

void golden_listener(void)
{
	new_session();
	proto.incarnation = 0x5152535455565758;
	proto.peer_incarnation = GOLDEN_NUMBER;
	proto.built = GOLDEN_BUFID;
	new_link();
}
