// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "stream.h"

#define BATCH		64
#define BYE_WAIT_MS	1000

struct flow {
	int fd;
	uint64_t expected;
	bool ended, parted;
};

static struct {
	uint64_t messages, bytes, missing, lowest, highest, ended, parted;
	int64_t last_ms, longest_gap_ms;
} tally;

/* Every message of @flow below @number should have come by now. */
static void account_up_to(struct flow *flow, uint64_t number)
{
	if (flow->expected >= number)
		return;
	if (!options.allow_gaps)
		errx(1, "message %" PRIu64 " is lost or late: the stream is at %" PRIu64,
		     flow->expected, number);
	tally.missing += (number - flow->expected + options.sockets - 1) / options.sockets;
}

static void take_data(struct flow *flow, uint64_t number, size_t size)
{
	int64_t now = now_ms();

	if (flow->ended || number < flow->expected)
		errx(1, "message %" PRIu64 " came twice or out of order: expected %" PRIu64,
		     number, flow->expected);
	if ((number - flow->expected) % options.sockets)
		errx(1, "message %" PRIu64 " came to the wrong port", number);
	account_up_to(flow, number);
	flow->expected = number + options.sockets;

	if (tally.messages && now - tally.last_ms > tally.longest_gap_ms)
		tally.longest_gap_ms = now - tally.last_ms;
	if (!tally.messages || number < tally.lowest)
		tally.lowest = number;
	if (number > tally.highest)
		tally.highest = number;
	tally.last_ms = now;
	tally.messages++;
	tally.bytes += size;
}

static void take_mark(struct flow *flow, enum kind kind, uint64_t number, union address from)
{
	if (kind == END && !flow->ended) {
		account_up_to(flow, number);
		flow->ended = true;
		tally.ended++;
	}
	if (kind != BYE) {
		send_mark(flow->fd, from, kind, number);
	} else if (flow->ended && !flow->parted) {
		flow->parted = true;
		tally.parted++;
	}
}

static bool take_message(struct flow *flow, struct header *header)
{
	union address from;
	socklen_t from_len = sizeof(from);
	ssize_t size = recvfrom(flow->fd, header, options.max_size, MSG_DONTWAIT | MSG_TRUNC,
				&from.sa, &from_len);
	enum kind kind = le32toh(header->kind);
	uint64_t number = le64toh(header->number);

	if (size < 0 && errno == EAGAIN)
		return false;
	if (size < 0)
		err(1, "receive");
	if ((size_t)size < sizeof(*header) || (size_t)size > options.max_size)
		errx(1, "a message of %zd bytes is outside --sizes", size);
	if (header->checksum !=
	    make_header(kind, number, header + 1, size - sizeof(*header)).checksum)
		errx(1, "message %" PRIu64 " of %zd bytes is damaged", number, size);

	if (kind == DATA)
		take_data(flow, number, size);
	else
		take_mark(flow, kind, number, from);
	return true;
}

static int open_flows(struct flow *flows)
{
	int epoll = epoll_create1(0);

	if (epoll < 0)
		err(1, "epoll_create1");
	for (uint64_t number = options.first; number < options.first + options.sockets; number++) {
		unsigned int index = number % options.sockets;
		struct epoll_event event = { .events = EPOLLIN, .data.ptr = &flows[index] };

		flows[index].fd = open_socket(options.port + index);
		flows[index].expected = number;
		if (epoll_ctl(epoll, EPOLL_CTL_ADD, flows[index].fd, &event))
			err(1, "epoll_ctl");
	}
	return epoll;
}

void run_receiver(void)
{
	struct flow *flows = allocate(options.sockets, sizeof(*flows));
	struct header *buffer = allocate(options.max_size, 1);
	int epoll = open_flows(flows);

	while (tally.parted < options.sockets) {
		bool complete = tally.ended == options.sockets;
		struct epoll_event ready[BATCH];
		int count = epoll_wait(epoll, ready, BATCH,
				       complete ? BYE_WAIT_MS : options.timeout_s * 1000);

		if (count < 0 && errno != EINTR)
			err(1, "epoll_wait");
		if (!count && complete)
			break;
		if (!count)
			errx(1, "nothing came for %" PRIu64 " s, after %" PRIu64 " messages",
			     options.timeout_s, tally.messages);
		for (int i = 0; i < count; i++)
			for (int n = 0; n < BATCH && take_message(ready[i].data.ptr, buffer); n++)
				;
	}
	printf("received messages=%" PRIu64 " bytes=%" PRIu64 " missing=%" PRIu64
	       " lowest=%" PRIu64 " highest=%" PRIu64 " longest_gap_ms=%" PRId64 "\n",
	       tally.messages, tally.bytes, tally.missing, tally.lowest, tally.highest,
	       tally.longest_gap_ms);
	free(buffer);
	free(flows);
}
