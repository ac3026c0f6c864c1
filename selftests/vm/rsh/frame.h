/* SPDX-License-Identifier: GPL-2.0 */
/* What "on" and "rshd" say to each other over a byte stream. */
#ifndef RSH_FRAME_H
#define RSH_FRAME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <netinet/in.h>

#define FRAME_MAX (128 * 1024)	/* the kernel's limit on one argument */

enum frame_type {
	FRAME_STDIN,		/* empty at the end of input */
	FRAME_STDOUT,
	FRAME_STDERR,
	FRAME_COMMAND,		/* first from the client: a string with its NUL */
	FRAME_STATUS,		/* last from the server: one byte */
};

struct frame {
	uint32_t type;
	uint32_t len;
	char data[FRAME_MAX];
};

bool write_all(int fd, const void *buf, size_t len);
bool frame_send(int fd, const struct frame *frame);
bool frame_recv(int fd, struct frame *frame);
bool frame_fill(struct frame *frame, enum frame_type type, int fd);
int management_socket(const char *guest, struct sockaddr_in *addr);

#endif
