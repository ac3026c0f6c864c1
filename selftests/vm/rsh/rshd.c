// SPDX-License-Identifier: GPL-2.0
/*
 * rshd GUEST: serve "on" at that guest's management address, in the background.
 * rshd /dev/PORT: serve one command from the host.
 *
 * It asks for no credentials: only other guests can reach the address.
 */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "frame.h"

/* Each session has a process of its own. */
static int conn;
static pid_t command;
static int pipes[3];	/* our ends of the command's stdin, stdout and stderr */
static struct frame request, reply;

static void start_command(const char *line)
{
	int theirs[3];

	for (int fd = 0; fd < 3; fd++) {
		int ends[2];

		if (pipe2(ends, O_CLOEXEC))
			err(1, "pipe");
		theirs[fd] = ends[fd != STDIN_FILENO];
		pipes[fd] = ends[fd == STDIN_FILENO];
	}
	command = fork();
	if (command < 0)
		err(1, "fork");
	if (!command) {
		setsid();
		for (int sig = 1; sig < NSIG; sig++)
			signal(sig, SIG_DFL);
		for (int fd = 0; fd < 3; fd++)
			dup2(theirs[fd], fd);
		execl("/bin/bash", "bash", "-c", line, NULL);
		err(127, "/bin/bash");
	}
	for (int fd = 0; fd < 3; fd++)
		close(theirs[fd]);
}

static void *feed_input(void *unused)
{
	while (frame_recv(conn, &request)) {
		if (request.len)
			write_all(pipes[STDIN_FILENO], request.data, request.len);
		else
			close(pipes[STDIN_FILENO]);
	}
	/* The client is gone, so hang up on its command. */
	kill(-command, SIGHUP);
	return unused;
}

/* Ends with the command, even if a child that it left holds the pipes open. */
static void relay_output(void)
{
	struct pollfd fds[] = {
		{ .fd = pidfd_open(command, 0), .events = POLLIN },
		[FRAME_STDOUT] = { .fd = pipes[STDOUT_FILENO], .events = POLLIN },
		[FRAME_STDERR] = { .fd = pipes[STDERR_FILENO], .events = POLLIN },
	};

	if (fds[0].fd < 0)
		err(1, "pidfd_open");
	/* poll() looks at the command first, and one read empties a pipe. */
	while (!fds[0].revents && poll(fds, 3, -1) > 0) {
		for (int type = FRAME_STDOUT; type <= FRAME_STDERR; type++) {
			if (!fds[type].revents)
				continue;
			if (frame_fill(&reply, type, fds[type].fd))
				frame_send(conn, &reply);
			else
				fds[type].fd = -1;
		}
	}
}

static int serve(void)
{
	pthread_t input;
	int status;

	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	if (!frame_recv(conn, &request) || request.type != FRAME_COMMAND ||
	    !request.len || request.data[request.len - 1])
		errx(1, "the client sent no command");
	start_command(request.data);
	if (pthread_create(&input, NULL, feed_input, NULL))
		errx(1, "cannot start a thread");
	relay_output();
	if (waitpid(command, &status, 0) < 0)
		err(1, "waitpid");
	/* Once the command has ended, what it left in the background stays. */
	pthread_cancel(input);
	pthread_join(input, NULL);
	reply.type = FRAME_STATUS;
	reply.len = 1;
	reply.data[0] = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	frame_send(conn, &reply);
	/* Closing with input unread would reset the connection and lose output. */
	while (frame_recv(conn, &request))
		;
	return 0;
}

int main(int argc, char **argv)
{
	struct sockaddr_in addr;
	int listener;

	if (argc != 2)
		errx(2, "usage: rshd GUEST|/dev/PORT");
	if (argv[1][0] == '/') {
		conn = open(argv[1], O_RDWR | O_CLOEXEC);
		if (conn < 0)
			err(1, "%s", argv[1]);
		return serve();
	}

	listener = management_socket(argv[1], &addr);
	if (bind(listener, (struct sockaddr *)&addr, sizeof(addr)) ||
	    listen(listener, SOMAXCONN) || daemon(1, 1))
		err(1, "cannot listen");
	signal(SIGCHLD, SIG_IGN);
	for (;;) {
		conn = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
		if (conn < 0)
			continue;
		if (!fork())
			return serve();
		close(conn);
	}
}
