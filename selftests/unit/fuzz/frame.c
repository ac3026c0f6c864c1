// SPDX-License-Identifier: GPL-2.0
/* Frames, on a link that is up. */

#include "fuzz.h"

/* Returns the bytes of the frame that the packet takes. */
static size_t check_packet(const struct rdsib_packet *packet, const u8 *header, size_t length)
{
	u8 again[sizeof(struct rdsib_wire_packet) + sizeof(packet->cookie)];
	size_t header_size = rdsib_packet_encode(again, packet);

	assert(!memcmp(again, header, header_size));
	assert((u64)packet->offset + packet->datalen <= length);
	assert((u64)packet->datalen + packet->remaining <= RDSIB_MAX_MESSAGE ||
	       packet->type == RDSIB_PACKET_RELEASE);
	if (packet->flags & RDSIB_PACKET_BULK)
		return header_size + packet->datalen;
	return header_size + ALIGN(packet->datalen, RDSIB_PACKET_ALIGN);
}

static bool read_packets(struct rdsib_frame_reader *reader, size_t length)
{
	size_t taken = sizeof(struct rdsib_wire_frame);

	for (;;) {
		const u8 *header = reader->frame + reader->head;
		struct rdsib_packet packet;
		int more = rdsib_frame_next(reader, &packet);

		if (more <= 0) {
			assert(more || taken == length);
			return !more;
		}
		taken += check_packet(&packet, header, length);
	}
}

static enum rdsib_failure take(const void *send, size_t length)
{
	struct rdsib_frame_reader reader;
	enum rdsib_failure failure;

	if (!rdsib_frame_open(&reader, send, length) || !read_packets(&reader, length))
		return RDSIB_FAIL_BAD_FRAME;
	failure = rdsib_window_receive(&proto, send, now, &fresh);
	if (fresh)
		rdsib_window_frame_done(&proto, now);
	return failure;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	golden_receiver();
	feed(data, size, take);
	return 0;
}
