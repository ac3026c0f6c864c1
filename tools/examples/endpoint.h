/* SPDX-License-Identifier: GPL-2.0 */
/* What the examples share: naming an endpoint, and binding a socket to one. */
#ifndef ENDPOINT_H
#define ENDPOINT_H

#include <arpa/inet.h>
#include <err.h>
#include <stdlib.h>
#include <sys/socket.h>

static inline struct sockaddr_in endpoint(const char *address, const char *port)
{
	struct sockaddr_in name = { .sin_family = AF_INET };
	char *end;
	long number = strtol(port, &end, 10);

	if (inet_pton(AF_INET, address, &name.sin_addr) != 1)
		errx(2, "%s is not an IPv4 address", address);
	if (end == port || *end || number < 0 || number > 65535)
		errx(2, "%s is not a port", port);
	name.sin_port = htons(number);
	return name;
}

/* RDS has no wildcard: the address is that of an RDMA port, or 127.0.0.1. */
static inline int bound_socket(struct sockaddr_in local)
{
	int fd = socket(AF_RDS, SOCK_SEQPACKET, 0);

	if (fd < 0)
		err(1, "socket (is rdsib loaded?)");
	if (bind(fd, (struct sockaddr *)&local, sizeof(local)))
		err(1, "bind");
	return fd;
}

#endif
