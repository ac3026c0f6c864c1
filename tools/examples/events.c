// SPDX-License-Identifier: GPL-2.0
/* Sends a message each second, and prints what the error queue tells of the peer. */
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "endpoint.h"

#include <linux/rdsib.h>

static void print_event(const struct rdsib_event *event)
{
	char peer[INET_ADDRSTRLEN];

	/* An IPv4 address is the last four bytes. */
	printf("%s ", inet_ntop(AF_INET, event->addr + 12, peer, sizeof(peer)));
	switch (event->type) {
	case RDSIB_EVENT_PEER_DOWN:
		puts("is down; messages wait for it");
		break;
	case RDSIB_EVENT_PEER_UP:
		puts("is up again");
		break;
	case RDSIB_EVENT_PEER_RESTARTED:
		printf("restarted; %u messages may or may not have arrived\n", event->count);
		break;
	case RDSIB_EVENT_NO_PORT:
		printf("has nobody on port %u\n", ntohs(event->port));
		break;
	case RDSIB_EVENT_EVICTED:
		printf("was evicted; %u messages were dropped\n", event->count);
		break;
	case RDSIB_EVENT_TOO_LONG:
		printf("cannot take so long a message for port %u\n", ntohs(event->port));
		break;
	default:
		printf("had event %u\n", event->type);
	}
	fflush(stdout);
}

int main(int argc, char **argv)
{
	struct sockaddr_in peer;
	int fd, on = 1;

	if (argc != 4)
		errx(2, "usage: rds-example-events LOCAL PEER PORT");
	peer = endpoint(argv[2], argv[3]);
	fd = bound_socket(endpoint(argv[1], "0"));
	if (setsockopt(fd, SOL_RDS, RDSIB_EVENTS, &on, sizeof(on)))
		err(1, "RDSIB_EVENTS");

	for (;; sleep(1)) {
		/* POLLERR is reported without being asked for. */
		struct pollfd watched = { .fd = fd };
		struct rdsib_event event;

		if (sendto(fd, "tick", 4, MSG_DONTWAIT, (struct sockaddr *)&peer, sizeof(peer)) < 0)
			warn("sendto");
		while (poll(&watched, 1, 0) > 0) {
			if (recv(fd, &event, sizeof(event), MSG_ERRQUEUE) != sizeof(event))
				err(1, "MSG_ERRQUEUE");
			print_event(&event);
		}
	}
}
