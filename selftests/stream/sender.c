// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "stream.h"

#define REPEAT_MS	100
#define POOL_SLACK	65521	/* a payload starts anywhere in this much of the pool */

static union address destination(unsigned int flow)
{
	return with_port(options.peer, options.port + flow);
}

static bool echo_arrives(int fd, enum kind kind)
{
	struct pollfd waiter = { .fd = fd, .events = POLLIN };
	struct header echo;

	while (poll(&waiter, 1, REPEAT_MS) > 0) {
		if (recv(fd, &echo, sizeof(echo), MSG_DONTWAIT) != sizeof(echo))
			return false;
		if (le32toh(echo.kind) == kind)
			return true;
	}
	return false;
}

static void repeat_until_echoed(const int *fds, enum kind kind, uint64_t number)
{
	for (unsigned int flow = 0; flow < options.sockets; flow++) {
		int64_t deadline = now_ms() + options.timeout_s * 1000;

		do {
			if (now_ms() > deadline)
				errx(1, "no receiver confirmed the stream's %s in %" PRIu64 " s",
				     kind == HELLO ? "start" : "end", options.timeout_s);
			send_mark(fds[flow], destination(flow), kind, number);
		} while (!echo_arrives(fds[flow], kind));
	}
}

static size_t pick_size(uint64_t *state)
{
	uint64_t choices = options.max_size - options.min_size + 1;
	unsigned int rank = random_next(state) % 2000;
	uint64_t spread = rank < 1800 ? 256 : rank < 1980 ? 4 * KIB :
			  rank < 1999 ? 64 * KIB : choices;

	return options.min_size + random_next(state) % (spread < choices ? spread : choices);
}

static void send_data(const int *fds, uint64_t number, void *payload, size_t len)
{
	unsigned int flow = number % options.sockets;
	struct header header = make_header(DATA, number, payload, len);
	struct iovec parts[] = { { &header, sizeof(header) }, { payload, len } };
	union address to = destination(flow);
	const struct msghdr msg = {
		.msg_name = &to,
		.msg_namelen = address_length(to),
		.msg_iov = parts,
		.msg_iovlen = ARRAY_SIZE(parts),
	};

	while (sendmsg(fds[flow], &msg, 0) < 0)
		if (errno != EINTR)
			err(1, "send of message %" PRIu64, number);
}

static bool finished(uint64_t sent, int64_t start)
{
	return stop_sending || (options.count && sent == options.count) ||
	       (options.duration_s && now_ms() - start >= (int64_t)options.duration_s * 1000);
}

void run_sender(void)
{
	char *pool = allocate(options.max_size + POOL_SLACK, 1);
	int *fds = allocate(options.sockets, sizeof(*fds));
	uint64_t sent = 0, bytes = 0, state = options.seed;
	int64_t start;

	random_fill(pool, options.max_size + POOL_SLACK, options.seed);
	for (unsigned int flow = 0; flow < options.sockets; flow++)
		fds[flow] = open_socket(0);
	repeat_until_echoed(fds, HELLO, options.first);

	for (start = now_ms(); !finished(sent, start); sent++) {
		size_t size = pick_size(&state);

		if (options.progress && sent % options.progress == 0)
			printf("progress %" PRIu64 "\n", sent);
		send_data(fds, options.first + sent, pool + random_next(&state) % POOL_SLACK,
			  size - sizeof(struct header));
		bytes += size;
		if (options.pause_ms)
			sleep_ms(options.pause_ms);
	}

	repeat_until_echoed(fds, END, options.first + sent);
	for (unsigned int flow = 0; flow < options.sockets; flow++)
		send_mark(fds[flow], destination(flow), BYE, 0);
	printf("sent messages=%" PRIu64 " bytes=%" PRIu64 " elapsed_ms=%" PRId64 "\n",
	       sent, bytes, now_ms() - start);
	free(fds);
	free(pool);
}
