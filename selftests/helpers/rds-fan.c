// SPDX-License-Identifier: GPL-2.0
/*
 * Times messages to every member of a group, by a group send or by a loop of sends. The time ends
 * when each member has said that it has read them all.
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

#include "lib/end.h"

#define GROUP		"239.77.0.2"
#define GROUP_PORT	7000
#define FIRST_PORT	7001
#define MEMBERS_A_NODE	8
#define MOST_NODES	8
#define MOST_BYTES	(64 * KIB)
#define PATIENCE_S	60

static const char usage[] =
	"usage: rds-fan serve ADDRESS\n"
	"       rds-fan group|loop ADDRESS BYTES SECONDS SERVER...";

static char payload[MOST_BYTES];

static union address parse(const char *text, unsigned int port)
{
	union address address;

	if (!address_parse(text, &address))
		errx(2, "%s is not an address", text);
	return with_port(address, port);
}

static int member_at(union address address)
{
	const union address group = parse(GROUP, GROUP_PORT);
	const struct timeval patience = { PATIENCE_S, 0 };
	int fd = socket(AF_RDS, SOCK_SEQPACKET, 0);

	if (fd < 0 || bind(fd, &address.sa, address_length(address)) ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) ||
	    setsockopt(fd, SOL_RDS, RDSIB_JOIN, &group, address_length(group)))
		err(1, "cannot make a member");
	return fd;
}

static void send_to(int fd, const union address *to, const void *data, size_t len)
{
	if (sendto(fd, data, len, 0, &to->sa, address_length(*to)) < 0)
		err(1, "sendto");
}

/* An empty message asks how many bytes have come since the last one. */
static void read_all(int fd, uint64_t *bytes)
{
	union address from;
	socklen_t from_len = sizeof(from);
	long len;

	while ((len = recvfrom(fd, payload, sizeof(payload), MSG_DONTWAIT, &from.sa,
			       &from_len)) >= 0) {
		*bytes += len;
		if (len)
			continue;
		send_to(fd, &from, bytes, sizeof(*bytes));
		*bytes = 0;
	}
}

static int serve(const char *address)
{
	struct pollfd members[MEMBERS_A_NODE];
	uint64_t bytes[MEMBERS_A_NODE] = { 0 };

	for (int i = 0; i < MEMBERS_A_NODE; i++) {
		members[i].fd = member_at(parse(address, FIRST_PORT + i));
		members[i].events = POLLIN;
	}
	while (poll(members, MEMBERS_A_NODE, -1) > 0)
		for (int i = 0; i < MEMBERS_A_NODE; i++)
			if (members[i].revents)
				read_all(members[i].fd, &bytes[i]);
	err(1, "poll");
}

/* A ping gives the session over which the members are told of. */
static void await_members(int fd, char **servers, int nodes)
{
	struct rdsib_member list[MOST_NODES * MEMBERS_A_NODE];
	int64_t deadline = now_ms() + 1000 * PATIENCE_S;
	socklen_t len;

	for (int i = 0; i < nodes; i++) {
		union address ping = parse(servers[i], 0);

		send_to(fd, &ping, "", 0);
		if (recv(fd, payload, sizeof(payload), 0) < 0)
			err(1, "ping %s", servers[i]);
	}
	do {
		sleep_ms(10);
		len = sizeof(list);
		if (getsockopt(fd, SOL_RDS, RDSIB_MEMBERS, list, &len) || now_ms() > deadline)
			errx(1, "the members did not come");
	} while (len != nodes * MEMBERS_A_NODE * sizeof(list[0]));
}

static void await_answers(int fd, int members, uint64_t sent)
{
	uint64_t bytes;

	while (members--) {
		if (recv(fd, &bytes, sizeof(bytes), 0) != sizeof(bytes))
			err(1, "a member did not answer");
		if (bytes != sent)
			errx(1, "a member read %" PRIu64 " bytes of %" PRIu64, bytes, sent);
	}
}

static void measure(int fd, const union address *to, int count, int members, size_t len,
		    int seconds)
{
	int64_t start = now_ms();
	uint64_t messages;

	for (messages = 0; now_ms() - start < 1000 * seconds; messages++)
		for (int i = 0; i < count; i++)
			send_to(fd, &to[i], payload, len);
	for (int i = 0; i < count; i++)
		send_to(fd, &to[i], "", 0);
	await_answers(fd, members, messages * len);
	printf("messages %" PRIu64 "\nms %" PRId64 "\n", messages, now_ms() - start);
}

int main(int argc, char **argv)
{
	union address to[MOST_NODES * MEMBERS_A_NODE] = { parse(GROUP, GROUP_PORT) };
	int nodes = argc - 5, members = nodes * MEMBERS_A_NODE, fd;
	bool loop;

	if (argc == 3 && !strcmp(argv[1], "serve"))
		return serve(argv[2]);
	if (nodes < 1 || nodes > MOST_NODES || atoi(argv[3]) < 1 || atoi(argv[3]) > MOST_BYTES)
		errx(2, "%s", usage);
	loop = !strcmp(argv[1], "loop");
	if (!loop && strcmp(argv[1], "group"))
		errx(2, "%s", usage);
	for (int i = 0; loop && i < members; i++)
		to[i] = parse(argv[5 + i / MEMBERS_A_NODE], FIRST_PORT + i % MEMBERS_A_NODE);

	fd = member_at(parse(argv[2], 0));
	await_members(fd, argv + 5, nodes);
	measure(fd, to, loop ? members : 1, members, atoi(argv[3]), atoi(argv[4]));
	return 0;
}
