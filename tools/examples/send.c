// SPDX-License-Identifier: GPL-2.0
/* Sends one message to rds-example-echo, and checks the answer. */
#include <stdio.h>
#include <string.h>

#include "endpoint.h"

int main(int argc, char **argv)
{
	const struct timeval patience = { .tv_sec = 10 };
	struct sockaddr_in peer;
	char answer[4096];
	ssize_t length;
	int fd;

	if (argc != 5 || strlen(argv[4]) > sizeof(answer))
		errx(2, "usage: rds-example-send LOCAL PEER PORT TEXT (of up to 4096 bytes)");
	peer = endpoint(argv[2], argv[3]);
	length = strlen(argv[4]);
	fd = bound_socket(endpoint(argv[1], "0"));
	if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)))
		err(1, "SO_RCVTIMEO");

	/* This returns at once. The kernel connects, and sends again if the link breaks. */
	if (sendto(fd, argv[4], length, 0, (struct sockaddr *)&peer, sizeof(peer)) < 0)
		err(1, "sendto");
	length = recv(fd, answer, sizeof(answer), 0);
	if (length < 0)
		err(1, "no answer");
	if ((size_t)length != strlen(argv[4]) || memcmp(answer, argv[4], length))
		errx(1, "the answer differs");
	printf("%zd bytes came back\n", length);
	return 0;
}
