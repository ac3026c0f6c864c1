/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A sender repeats HELLO until the receiver echoes it, so either may start
 * first. Message N then goes by socket N % sockets. Last, the sender repeats
 * END until that is echoed, and says BYE.
 */
#ifndef SELFTESTS_STREAM_H
#define SELFTESTS_STREAM_H

#include <endian.h>
#include <signal.h>

#include "lib/util.h"

enum kind { HELLO = 1, DATA, END, BYE };

/* Little-endian. In an END, @number is the first that was not sent. */
struct header {
	uint32_t kind;
	uint32_t checksum;
	uint64_t number;
};

struct options {
	union address local, peer;
	uint64_t port, sockets, tos;
	uint64_t first, count, duration_s, timeout_s;
	uint64_t min_size, max_size, seed;
	uint64_t pause_ms, progress;
	bool allow_gaps;
};

extern struct options options;
extern volatile sig_atomic_t stop_sending;

static inline struct header make_header(enum kind kind, uint64_t number, const void *payload,
					size_t len)
{
	return (struct header){
		.kind = htole32(kind),
		.checksum = htole32(checksum(payload, len, number * 8 + kind)),
		.number = htole64(number),
	};
}

void *allocate(size_t count, size_t size);
int open_socket(unsigned int port);
void send_mark(int fd, union address to, enum kind kind, uint64_t number);

/* Each prints its summary, or ends the program with the fault that it found. */
void run_sender(void);
void run_receiver(void);

#endif
