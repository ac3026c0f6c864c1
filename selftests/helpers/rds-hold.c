// SPDX-License-Identifier: GPL-2.0
/* Sets up something for rdsctl to show, prints "ready", and holds it until killed. */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/util.h"

#define BUFFER_SIZE (16 * KIB)

static const char usage[] =
	"usage: rds-hold sockets ADDRESS FIRST_PORT COUNT [PROCESS_NAME]\n"
	"       rds-hold sessions ADDRESS FIRST_PEER COUNT    (pings consecutive addresses)\n"
	"       rds-hold stall ADDRESS PEER PORT              (sends until that port stalls)";

static union address parse(const char *text)
{
	union address address;

	if (!address_parse(text, &address))
		errx(2, "%s is not an address", text);
	return address;
}

static int bound_socket(union address address)
{
	int fd = socket(AF_RDS, SOCK_SEQPACKET, 0), size = BUFFER_SIZE;

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size)) ||
	    bind(fd, &address.sa, address_length(address)))
		err(1, "cannot make a socket");
	return fd;
}

static void open_sockets(union address address, int first_port, int count)
{
	const struct rlimit limit = { count + 64, count + 64 };

	if (setrlimit(RLIMIT_NOFILE, &limit))
		err(1, "setrlimit");
	for (int i = 0; i < count; i++)
		/* cppcheck-suppress leakReturnValNotUsed */
		bound_socket(with_port(address, first_port + i));
}

static void open_sessions(int fd, union address peer, int count)
{
	for (int i = 0; i < count; i++) {
		if (sendto(fd, "", 0, 0, &peer.sa, address_length(peer)) < 0 ||
		    recv(fd, &(char){ 0 }, 1, 0) < 0)
			err(1, "ping %d", i);
		peer.in.sin_addr.s_addr = htonl(ntohl(peer.in.sin_addr.s_addr) + 1);
	}
}

static void stall(int fd, union address peer)
{
	static const char message[4 * KIB];

	while (sendto(fd, message, sizeof(message), MSG_DONTWAIT, &peer.sa,
		      address_length(peer)) >= 0 || errno == EAGAIN)
		sleep_ms(5);
	if (errno != ENOBUFS)
		err(1, "sendto");
}

int main(int argc, char **argv)
{
	if (argc < 5)
		errx(2, "%s", usage);
	if (argc > 5)
		prctl(PR_SET_NAME, argv[5]);
	if (!strcmp(argv[1], "sockets"))
		open_sockets(parse(argv[2]), atoi(argv[3]), atoi(argv[4]));
	else if (!strcmp(argv[1], "sessions"))
		open_sessions(bound_socket(parse(argv[2])), parse(argv[3]), atoi(argv[4]));
	else if (!strcmp(argv[1], "stall"))
		stall(bound_socket(parse(argv[2])), with_port(parse(argv[3]), atoi(argv[4])));
	else
		errx(2, "%s", usage);
	puts("ready");
	fflush(stdout);
	return pause();
}
