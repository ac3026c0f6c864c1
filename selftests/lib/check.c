// SPDX-License-Identifier: GPL-2.0
/* Checks, and the ways in which a case ends. */
#include <execinfo.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "runner.h"

#define FORMAT_INTO(text, format)					\
	do {								\
		va_list args;						\
									\
		va_start(args, format);					\
		vsnprintf(text, sizeof(text), format, args);		\
		va_end(args);						\
	} while (0)

extern const char __executable_start[], etext[];

void (*end_case)(enum verdict verdict, const char *reason);
const char *volatile awaited;

static pid_t helper;
static int64_t helper_start_ms;

/* On the peer, stdout is a copy of stderr. */
void note(const char *format, ...)
{
	char text[REASON_SIZE], *rest = text;

	FORMAT_INTO(text, format);
	while (rest)
		printf("# %s\n", strsep(&rest, "\n"));
}

/* A check inside lib/ does not name the line of the test that led to it. */
static void note_callers(void)
{
	void *frames[16];
	int count = backtrace(frames, ARRAY_SIZE(frames));

	printf("# callers: addr2line -pife %s", program_invocation_name);
	for (int i = 2; i < count; i++) {
		uintptr_t caller = (uintptr_t)frames[i] - 1, start = (uintptr_t)__executable_start;

		if (caller > start && caller < (uintptr_t)etext)
			printf(" %" PRIxPTR, caller - start);
	}
	printf("\n");
}

void fail(const char *format, ...)
{
	char reason[REASON_SIZE];

	FORMAT_INTO(reason, format);
	note_callers();
	end_case(KSFT_FAIL, reason);
	abort();
}

void skip(const char *format, ...)
{
	char reason[REASON_SIZE];

	FORMAT_INTO(reason, format);
	end_case(KSFT_SKIP, reason);
	abort();
}

void check_range(int64_t value, int64_t limit, char relation, const char *what)
{
	if (value == limit || (relation == '>' && value > limit) ||
	    (relation == '<' && value < limit))
		return;
	fail("%.160s is %" PRId64 ", expected %c= %" PRId64 " (errno is %s)", what, value, relation,
	     limit, strerrorname_np(errno));
}

long check_success(long result, const char *what)
{
	if (result < 0)
		fail("%s failed with %s", what, strerrorname_np(errno));
	return result;
}

void check_error(long result, int error, const char *what)
{
	if (result >= 0)
		fail("%s gave %ld, expected %s", what, result, strerrorname_np(error));
	if (errno != error)
		fail("%s failed with %s, expected %s", what, strerrorname_np(errno),
		     strerrorname_np(error));
}

int scaled(int time)
{
	const char *scale = getenv("RDSIB_TIME_SCALE");

	return scale && atoi(scale) > 1 ? time * atoi(scale) : time;
}

const char *setting(const char *name)
{
	const char *value = getenv(name);

	if (!value || !*value)
		skip("%s is not set", name);
	return value;
}

static void on_deadline(int signal __attribute__((unused)))
{
	fail("timed out in %s", awaited ? awaited : "a call");
}

void set_deadline(unsigned int seconds)
{
	signal(SIGALRM, on_deadline);
	alarm(seconds);
}

unsigned int seconds_left(void)
{
	struct itimerval timer;

	OK(getitimer(ITIMER_REAL, &timer));
	return timer.it_value.tv_sec > 1 ? timer.it_value.tv_sec : 1;
}

bool fork_helper(void)
{
	unsigned int seconds = seconds_left();

	helper_start_ms = now_ms();
	helper = OK(fork());
	if (helper)
		return false;
	OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
	set_deadline(seconds);
	sleep_ms(QUIET_MS);
	return true;
}

void join(void)
{
	int64_t waited_ms = now_ms() - helper_start_ms;
	int status;

	OK(TEMP_FAILURE_RETRY(waitpid(helper, &status, 0)));
	CHECK_EQ(status, 0);
	CHECK_GE(waited_ms, QUIET_MS);
}

/* Orphans of one case would show in the counters of the next. */
void discard_unsent(void)
{
	const struct linger at_once = { .l_onoff = 1 };

	for (int fd = STDERR_FILENO + 1; fd < 128; fd++) {
		int family;
		socklen_t len = sizeof(family);

		if (!getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &len) && family == AF_RDS)
			setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
	}
}
