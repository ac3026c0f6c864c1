// SPDX-License-Identifier: GPL-2.0
/* What the sender and the receiver share. */
#include <err.h>
#include <errno.h>
#include <netinet/in.h>
#include <linux/rds.h>
#include <linux/sockios.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/time.h>

#include "stream.h"

void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		err(1, "calloc");
	return memory;
}

static void fit_largest_message(int fd)
{
	int size, needed = options.max_size;
	socklen_t len = sizeof(size);

	if (getsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, &len))
		err(1, "SO_SNDBUF");
	if (size / 2 < needed && setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &needed, len))
		err(1, "a send buffer for messages of %d bytes", needed);
}

int open_socket(unsigned int port)
{
	const struct timeval timeout = { .tv_sec = options.timeout_s };
	union address local = with_port(options.local, port);
	int fd = socket(AF_RDS, SOCK_SEQPACKET, 0);
	rds_tos_t tos = options.tos;

	if (fd < 0)
		err(1, "socket(AF_RDS)");
	if (bind(fd, &local.sa, address_length(local)))
		err(1, "bind to port %u", port);
	if (tos && ioctl(fd, SIOCRDSSETTOS, &tos))
		err(1, "SIOCRDSSETTOS");
	if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)))
		err(1, "SO_SNDTIMEO");
	fit_largest_message(fd);
	return fd;
}

/* A mark that finds no room is not worth waiting for: it will be repeated. */
void send_mark(int fd, union address to, enum kind kind, uint64_t number)
{
	struct header mark = make_header(kind, number, "", 0);

	if (sendto(fd, &mark, sizeof(mark), MSG_DONTWAIT, &to.sa, address_length(to)) < 0 &&
	    errno != EAGAIN && errno != ENOBUFS)
		err(1, "send");
}
