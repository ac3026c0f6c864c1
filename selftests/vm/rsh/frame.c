// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <stdlib.h>
#include <unistd.h>
#include <netinet/tcp.h>

#include "frame.h"

#define MANAGEMENT_NET	0x0a4f0000	/* 10.79.0.0 */
#define RSH_PORT	514
#define HEADER_LEN	offsetof(struct frame, data)

bool write_all(int fd, const void *buf, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t n = write(fd, (const char *)buf + done, len - done);

		if (n <= 0)
			return false;
		done += n;
	}
	return true;
}

static bool read_all(int fd, void *buf, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t n = read(fd, (char *)buf + done, len - done);

		if (n <= 0)
			return false;
		done += n;
	}
	return true;
}

bool frame_send(int fd, const struct frame *frame)
{
	return write_all(fd, frame, HEADER_LEN + frame->len);
}

bool frame_recv(int fd, struct frame *frame)
{
	return read_all(fd, frame, HEADER_LEN) && frame->len <= FRAME_MAX &&
	       read_all(fd, frame->data, frame->len);
}

/* Reads once from @fd. At its end, returns false and leaves an empty frame. */
bool frame_fill(struct frame *frame, enum frame_type type, int fd)
{
	ssize_t n = read(fd, frame->data, FRAME_MAX);

	frame->type = type;
	frame->len = n > 0 ? n : 0;
	return n > 0;
}

/* Returns a TCP socket, and in @addr the place where @guest's rshd listens. */
int management_socket(const char *guest, struct sockaddr_in *addr)
{
	char *end;
	long number = strtol(guest, &end, 10);
	int fd, one = 1;

	if (*end || number < 1 || number > 254)
		errx(255, "'%s' is not a guest's number", guest);
	*addr = (struct sockaddr_in){
		.sin_family = AF_INET,
		.sin_port = htons(RSH_PORT),
		.sin_addr.s_addr = htonl(MANAGEMENT_NET + number),
	};
	fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &one, sizeof(one)))
		err(255, "socket");
	return fd;
}
