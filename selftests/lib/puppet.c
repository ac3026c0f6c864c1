// SPDX-License-Identifier: GPL-2.0
/* Calls to the copy of this program on the peer, over that copy's stdio. */
#include <err.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runner.h"

#define EXIT_HUNG_UP	2
#define ANSWER_WAIT_S	10

extern const char __executable_start[], etext[];

/* Requests and answers alike. @len bytes of @arg follow the head. */
static struct {
	struct {
		uint32_t program;	/* a checksum: offsets hold only in one build */
		uint32_t offset;	/* of the function; 0 ends the case */
		uint32_t seconds;
		uint32_t len;
		int32_t verdict;
		int32_t error;
	} head;
	char arg[CALL_SIZE] __attribute__((aligned(8)));
} packet;

static int from_other = -1, to_other = -1;
static uint32_t program;
static pid_t rsh;

static void identify_program(void)
{
	program = checksum(__executable_start, (uintptr_t)etext - (uintptr_t)__executable_start, 0);
}

static bool read_whole(void *data, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t got = TEMP_FAILURE_RETRY(read(from_other, (char *)data + done, len - done));

		if (got <= 0)
			return false;
		done += got;
	}
	return true;
}

static bool read_packet(void)
{
	return read_whole(&packet.head, sizeof(packet.head)) && packet.head.len <= CALL_SIZE &&
	       read_whole(packet.arg, packet.head.len);
}

static bool write_packet(void)
{
	ssize_t len = sizeof(packet.head) + packet.head.len;

	packet.head.program = program;
	return write(to_other, &packet, len) == len;
}

static void send_call(call_fn *fn, const void *arg, size_t len)
{
	setting("RDSIB_RSH");
	CHECK_LE(len, CALL_SIZE);
	packet.head.offset = (uintptr_t)fn - (uintptr_t)__executable_start;
	/* The peer's deadline comes first, since it knows what it waits for. */
	packet.head.seconds = seconds_left();
	packet.head.len = len;
	memcpy(packet.arg, arg, len);
	if (!write_packet())
		fail("cannot reach this program's copy on the peer");
}

static void take_answer(void *arg, size_t len)
{
	if (!read_packet())
		fail("this program's copy on the peer has ended");
	if (packet.head.verdict == KSFT_SKIP)
		skip("on the peer: %.*s", (int)packet.head.len, packet.arg);
	if (packet.head.verdict != KSFT_PASS)
		fail("on the peer: %.*s", (int)packet.head.len, packet.arg);
	memcpy(arg, packet.arg, len);
	errno = packet.head.error;
}

void run_on(enum node node, call_fn *fn, void *arg, size_t len)
{
	if (node == HERE) {
		fn(arg);
		return;
	}
	send_call(fn, arg, len);
	take_answer(arg, len);
}

void puppet_start(void)
{
	char path[PATH_MAX];
	int pair[2];

	if (!getenv("RDSIB_RSH"))
		return;
	identify_program();
	if (!realpath("/proc/self/exe", path) ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair))
		err(KSFT_FAIL, "preparing the peer's copy");
	rsh = fork();
	if (rsh < 0)
		err(KSFT_FAIL, "fork");
	if (!rsh) {
		dup2(pair[1], STDIN_FILENO);
		dup2(pair[1], STDOUT_FILENO);
		execl("/bin/sh", "sh", "-c", "exec $RDSIB_RSH \"exec '$0' " PUPPET_FLAG "\"", path,
		      NULL);
		err(KSFT_FAIL, "/bin/sh");
	}
	close(pair[1]);
	from_other = pair[0];
	to_other = pair[0];
}

/* True once the peer has closed the case's sockets and is ready for another. */
bool puppet_end_case(void)
{
	struct pollfd answer = { .fd = from_other, .events = POLLIN };

	if (!rsh)
		return true;
	memset(&packet.head, 0, sizeof(packet.head));
	if (!write_packet())
		return false;
	/* A case that failed may have left an answer unread. */
	while (poll(&answer, 1, scaled(ANSWER_WAIT_S) * 1000) > 0 && read_packet())
		if (!packet.head.offset)
			return true;
	return false;
}

void puppet_stop(void)
{
	if (!rsh)
		return;
	close(to_other);
	kill(rsh, SIGTERM);
	waitpid(rsh, NULL, 0);
	rsh = 0;
}

static void answer_with_verdict(enum verdict verdict, const char *reason)
{
	packet.head.verdict = verdict;
	packet.head.len = snprintf(packet.arg, sizeof(packet.arg), "%s", reason);
	write_packet();
	discard_unsent();
	_exit(KSFT_FAIL);
}

static int serve_case(void)
{
	end_case = answer_with_verdict;
	while (read_packet()) {
		if (!packet.head.offset) {
			discard_unsent();
			return KSFT_PASS;
		}
		if (packet.head.program != program)
			fail("%s is another build", program_invocation_name);
		set_deadline(packet.head.seconds);
		((call_fn *)((uintptr_t)__executable_start + packet.head.offset))(packet.arg);
		packet.head.error = errno;
		packet.head.verdict = KSFT_PASS;
		set_deadline(0);
		write_packet();
	}
	return EXIT_HUNG_UP;
}

int puppet_main(void)
{
	identify_program();
	from_other = STDIN_FILENO;
	to_other = dup(STDOUT_FILENO);
	dup2(STDERR_FILENO, STDOUT_FILENO);
	for (;;) {
		pid_t server = fork();
		int status;

		if (!server)
			_exit(serve_case());
		if (server < 0 || waitpid(server, &status, 0) < 0)
			err(KSFT_FAIL, "serving a case");
		if (!WIFEXITED(status))
			errx(KSFT_FAIL, "the peer's half died: %s", strsignal(WTERMSIG(status)));
		if (WEXITSTATUS(status) == EXIT_HUNG_UP)
			return 0;
		if (WEXITSTATUS(status) == KSFT_PASS)
			write_packet();
	}
}
