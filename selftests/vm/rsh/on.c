// SPDX-License-Identifier: GPL-2.0
/*
 * on GUEST WORD...: run a shell command in a guest, as ssh would. GUEST is its
 * number or, on the host, the path of QEMU's socket. Exits with the command's
 * status, or with 255 if the guest cannot be reached.
 */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <sys/un.h>

#include "frame.h"

static int conn;
static struct frame request, reply;

static void connect_to(const char *guest)
{
	int failed;

	if (strchr(guest, '/')) {
		struct sockaddr_un addr = { .sun_family = AF_UNIX };

		snprintf(addr.sun_path, sizeof(addr.sun_path), "%s", guest);
		conn = socket(AF_UNIX, SOCK_STREAM, 0);
		failed = connect(conn, (struct sockaddr *)&addr, sizeof(addr));
	} else {
		struct sockaddr_in addr;

		conn = management_socket(guest, &addr);
		failed = connect(conn, (struct sockaddr *)&addr, sizeof(addr));
	}
	if (failed)
		err(255, "cannot reach guest %s", guest);
}

static void send_command(char **words)
{
	request.type = FRAME_COMMAND;
	for (; *words; words++) {
		size_t len = strlen(*words);

		if (request.len + len >= FRAME_MAX)
			errx(255, "the command is too long");
		memcpy(request.data + request.len, *words, len);
		request.len += len;
		request.data[request.len++] = words[1] ? ' ' : '\0';
	}
	if (!frame_send(conn, &request))
		err(255, "cannot send the command");
}

static void *send_input(void *unused)
{
	bool more;

	do {
		more = frame_fill(&request, FRAME_STDIN, STDIN_FILENO);
	} while (frame_send(conn, &request) && more);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t input;

	if (argc < 3)
		errx(255, "usage: on GUEST COMMAND...");
	connect_to(argv[1]);
	send_command(argv + 2);
	if (pthread_create(&input, NULL, send_input, NULL))
		errx(255, "cannot start a thread");
	while (frame_recv(conn, &reply)) {
		if (reply.type == FRAME_STATUS)
			return (unsigned char)reply.data[0];
		if (!write_all(reply.type == FRAME_STDOUT ? STDOUT_FILENO : STDERR_FILENO,
			       reply.data, reply.len))
			err(255, "cannot write the command's output");
	}
	errx(255, "lost the connection to guest %s", argv[1]);
}
