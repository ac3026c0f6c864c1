// SPDX-License-Identifier: GPL-2.0
/* Calls to the copy of this program on another node, over that copy's stdio. */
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

static struct puppet {
	pid_t rsh;
	int fd;
} puppets[NODES];

static const char *const node_names[NODES] = { NULL, "the peer", "guest 3", "guest 4" };
static int from_other = -1, to_other = -1;
static uint32_t program;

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

static void talk_to(enum node node)
{
	from_other = puppets[node].fd;
	to_other = puppets[node].fd;
}

static void send_call(enum node node, call_fn *fn, const void *arg, size_t len)
{
	setting("RDSIB_RSH");
	if (!puppets[node].rsh)
		skip("there is no %s: give selftests/vm/run -n 4", node_names[node]);
	talk_to(node);
	CHECK_LE(len, CALL_SIZE);
	packet.head.offset = (uintptr_t)fn - (uintptr_t)__executable_start;
	/* The peer's deadline comes first, since it knows what it waits for. */
	packet.head.seconds = seconds_left();
	packet.head.len = len;
	memcpy(packet.arg, arg, len);
	if (!write_packet())
		fail("cannot reach this program's copy on %s", node_names[node]);
}

static void take_answer(enum node node, void *arg, size_t len)
{
	if (!read_packet())
		fail("this program's copy on %s has ended", node_names[node]);
	if (packet.head.verdict == KSFT_SKIP)
		skip("on %s: %.*s", node_names[node], (int)packet.head.len, packet.arg);
	if (packet.head.verdict != KSFT_PASS)
		fail("on %s: %.*s", node_names[node], (int)packet.head.len, packet.arg);
	memcpy(arg, packet.arg, len);
	errno = packet.head.error;
}

void run_on(enum node node, call_fn *fn, void *arg, size_t len)
{
	if (node == HERE) {
		fn(arg);
		return;
	}
	send_call(node, fn, arg, len);
	take_answer(node, arg, len);
}

static void start_copy(struct puppet *puppet, const char *rsh)
{
	char path[PATH_MAX];
	int pair[2];

	if (!realpath("/proc/self/exe", path) ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair))
		err(KSFT_FAIL, "preparing the peer's copy");
	puppet->rsh = fork();
	if (puppet->rsh < 0)
		err(KSFT_FAIL, "fork");
	if (!puppet->rsh) {
		dup2(pair[1], STDIN_FILENO);
		dup2(pair[1], STDOUT_FILENO);
		execl("/bin/sh", "sh", "-c", "exec $1 \"exec '$0' " PUPPET_FLAG "\"", path, rsh,
		      NULL);
		err(KSFT_FAIL, "/bin/sh");
	}
	close(pair[1]);
	puppet->fd = pair[0];
}

void puppet_start(void)
{
	const char *rsh = getenv("RDSIB_RSH");
	int guests = atoi(getenv("RDSIB_GUESTS") ?: "2");

	if (!rsh)
		return;
	identify_program();
	start_copy(&puppets[PEER], rsh);
	if (guests >= 3)
		start_copy(&puppets[THIRD], "on 3");
	if (guests >= 4)
		start_copy(&puppets[FOURTH], "on 4");
}

static bool end_case_on(enum node node)
{
	struct pollfd answer = { .fd = puppets[node].fd, .events = POLLIN };

	talk_to(node);
	memset(&packet.head, 0, sizeof(packet.head));
	if (!write_packet())
		return false;
	/* A case that failed may have left an answer unread. */
	while (poll(&answer, 1, scaled(ANSWER_WAIT_S) * 1000) > 0 && read_packet())
		if (!packet.head.offset)
			return true;
	return false;
}

/* True once the other nodes have closed the case's sockets and are ready for another. */
bool puppet_end_case(void)
{
	for (enum node node = PEER; node < NODES; node++)
		if (puppets[node].rsh && !end_case_on(node))
			return false;
	return true;
}

void puppet_stop(void)
{
	for (struct puppet *puppet = &puppets[PEER]; puppet < puppets + NODES; puppet++) {
		if (!puppet->rsh)
			continue;
		close(puppet->fd);
		kill(puppet->rsh, SIGTERM);
		waitpid(puppet->rsh, NULL, 0);
		puppet->rsh = 0;
	}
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
