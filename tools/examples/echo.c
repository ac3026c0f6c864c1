// SPDX-License-Identifier: GPL-2.0
/* Sends each message back. One socket serves every peer, with no accept(). */
#include <linux/rdsib.h>

#include "endpoint.h"

int main(int argc, char **argv)
{
	static char message[RDSIB_MAX_MESSAGE];
	int fd;

	if (argc != 3)
		errx(2, "usage: rds-example-echo LOCAL PORT");
	fd = bound_socket(endpoint(argv[1], argv[2]));

	for (;;) {
		struct sockaddr_in from;
		socklen_t size = sizeof(from);
		ssize_t length = recvfrom(fd, message, sizeof(message), 0,
					  (struct sockaddr *)&from, &size);

		if (length < 0)
			err(1, "recvfrom");
		/* A sender that never reads its answers must not hold up the others. */
		if (sendto(fd, message, length, MSG_DONTWAIT, (struct sockaddr *)&from, size) < 0)
			warn("sendto");
	}
}
