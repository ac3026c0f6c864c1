// SPDX-License-Identifier: GPL-2.0
/* Strains rdsib in a way that rdsctl doctor should notice. Prints "ready", and goes on. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/util.h"

#include <linux/rds.h>

static const char usage[] =
	"usage: rds-strain flood ADDRESS PORT PEER  (sends to the peer's PORT)\n"
	"       rds-strain sip ADDRESS PORT         (reads, but more slowly than that)\n"
	"       rds-strain pin ADDRESS KIB          (registers that much remote memory)";

static char message[4 * KIB];

static union address endpoint(const char *text, int port)
{
	union address address;

	if (!address_parse(text, &address))
		errx(2, "%s", usage);
	return with_port(address, port);
}

static void bind_small(int fd, union address address)
{
	int size = 4 * sizeof(message);

	if (setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size)) ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof(size)) ||
	    bind(fd, &address.sa, address_length(address)))
		err(1, "cannot bind");
}

static void say_ready(void)
{
	puts("ready");
	fflush(stdout);
}

static void flood(int fd, union address peer)
{
	say_ready();
	while (sendto(fd, message, sizeof(message), 0, &peer.sa, address_length(peer)) >= 0)
		sleep_ms(2);
	err(1, "sendto");
}

static void sip(int fd)
{
	say_ready();
	while (recv(fd, message, sizeof(message), 0) >= 0)
		sleep_ms(40);
	err(1, "recv");
}

static void pin(int fd, size_t bytes)
{
	rds_rdma_cookie_t cookie;
	struct rds_get_mr_args region = {
		.vec = { (uintptr_t)map_shared(bytes), bytes },
		.cookie_addr = (uintptr_t)&cookie,
	};

	if (setsockopt(fd, SOL_RDS, RDS_GET_MR, &region, sizeof(region)))
		err(1, "RDS_GET_MR");
	say_ready();
	pause();
}

int main(int argc, char **argv)
{
	int fd = socket(AF_RDS, SOCK_SEQPACKET, 0), number;

	if (argc < 4)
		errx(2, "%s", usage);
	number = atoi(argv[3]);
	bind_small(fd, endpoint(argv[2], strcmp(argv[1], "sip") ? 0 : number));
	if (!strcmp(argv[1], "flood") && argc == 5)
		flood(fd, endpoint(argv[4], number));
	else if (!strcmp(argv[1], "sip"))
		sip(fd);
	else if (!strcmp(argv[1], "pin"))
		pin(fd, (size_t)number * KIB);
	else
		errx(2, "%s", usage);
	return close(fd);
}
