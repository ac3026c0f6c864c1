// SPDX-License-Identifier: GPL-2.0
/* main() of every test: runs the cases, undoes their changes, and prints TAP. */
#include <err.h>
#include <fnmatch.h>
#include <libgen.h>
#include <paths.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runner.h"

#define MAX_CASES	128
#define MAX_DEFERRED	64
#define UNDO_SECONDS	20

static struct test_case {
	const char *name;
	void (*run)(void);
	unsigned int seconds;
	bool selected;
} cases[MAX_CASES];
static size_t case_count;

/* Written by a case's process, and read after its end. */
static struct {
	char reason[REASON_SIZE];
	size_t deferred_count;
	struct deferred {
		enum node node;
		call_fn *fn;
		size_t len;
		char arg[CALL_SIZE] __attribute__((aligned(8)));
	} deferred[MAX_DEFERRED];
} *shared;

static volatile sig_atomic_t interrupted;

void add_case(const char *name, void (*run)(void), unsigned int seconds)
{
	if (case_count == MAX_CASES)
		errx(KSFT_FAIL, "more than %d cases", MAX_CASES);
	cases[case_count++] = (struct test_case){ name, run, seconds, false };
}

void defer(enum node node, call_fn *fn, const void *arg, size_t len)
{
	struct deferred *call;

	CHECK(shared->deferred_count < MAX_DEFERRED && len <= CALL_SIZE);
	call = &shared->deferred[shared->deferred_count];
	*call = (struct deferred){ .node = node, .fn = fn, .len = len };
	memcpy(call->arg, arg, len);
	shared->deferred_count++;
}

static void exit_with_verdict(enum verdict verdict, const char *reason)
{
	if (verdict == KSFT_FAIL)
		note("%s", reason);
	snprintf(shared->reason, sizeof(shared->reason), "%s", reason);
	discard_unsent();
	_exit(verdict);
}

static enum verdict run_in_process(void (*run)(void), unsigned int seconds)
{
	pid_t child = fork();
	int status;

	if (!child) {
		signal(SIGINT, SIG_DFL);
		signal(SIGTERM, SIG_DFL);
		end_case = exit_with_verdict;
		set_deadline(scaled(seconds));
		run();
		exit_with_verdict(KSFT_PASS, "");
	}
	if (child < 0 || waitpid(child, &status, 0) < 0)
		err(KSFT_FAIL, "running a case");
	if (!puppet_end_case()) {
		puppet_stop();
		puppet_start();
	}
	if (WIFEXITED(status))
		return WEXITSTATUS(status);
	note("died: %s", strsignal(WTERMSIG(status)));
	return KSFT_FAIL;
}

static void run_deferred(void)
{
	while (shared->deferred_count) {
		struct deferred *call = &shared->deferred[--shared->deferred_count];

		run_on(call->node, call->fn, call->arg, call->len);
	}
}

static enum verdict run_case(const struct test_case *test, size_t number)
{
	int64_t start = now_ms();
	enum verdict verdict = run_in_process(test->run, test->seconds);
	char reason[REASON_SIZE];

	memcpy(reason, shared->reason, sizeof(reason));
	while (shared->deferred_count)
		if (run_in_process(run_deferred, UNDO_SECONDS) != KSFT_PASS)
			verdict = KSFT_FAIL;
	if (now_ms() - start >= 1000)
		note("%s took %.1f s", test->name, (now_ms() - start) / 1000.0);
	if (verdict == KSFT_SKIP) {
		printf("ok %zu %s # SKIP %s\n", number, test->name, reason);
		return KSFT_SKIP;
	}
	printf("%s %zu %s\n", verdict == KSFT_PASS ? "ok" : "not ok", number, test->name);
	return verdict == KSFT_PASS ? KSFT_PASS : KSFT_FAIL;
}

/* LEFT_OUT has patterns, parted by spaces: see ../left-out. */
static bool is_left_out(const char *name)
{
	char *patterns = strdupa(getenv("LEFT_OUT") ?: ""), *pattern;

	while ((pattern = strsep(&patterns, " ")))
		if (!fnmatch(pattern, name, 0))
			return true;
	return false;
}

static size_t select_cases(char **names)
{
	size_t count = 0;

	for (char **name = names; *name; name++) {
		size_t i = 0;

		while (i < case_count && strcmp(cases[i].name, *name))
			i++;
		if (i == case_count)
			errx(KSFT_FAIL, "no case is named '%s': -l lists them", *name);
		cases[i].selected = true;
	}
	for (size_t i = 0; i < case_count; i++) {
		cases[i].selected |= !*names;
		if (cases[i].selected && is_left_out(cases[i].name)) {
			printf("# left out: %s\n", cases[i].name);
			cases[i].selected = false;
		}
		count += cases[i].selected;
	}
	return count;
}

static void on_interrupt(int signal __attribute__((unused)))
{
	interrupted = 1;
}

static int run_cases(size_t planned)
{
	size_t totals[KSFT_SKIP + 1] = { 0 }, number = 0;

	shared = map_shared(sizeof(*shared));
	signal(SIGINT, on_interrupt);
	signal(SIGTERM, on_interrupt);
	printf("TAP version 13\n1..%zu\n", planned);
	puppet_start();
	for (size_t i = 0; i < case_count && !interrupted; i++)
		if (cases[i].selected)
			totals[run_case(&cases[i], ++number)]++;
	puppet_stop();
	printf("# Totals: pass:%zu fail:%zu xfail:0 xpass:0 skip:%zu error:0\n",
	       totals[KSFT_PASS], totals[KSFT_FAIL], totals[KSFT_SKIP]);
	if (totals[KSFT_FAIL] || interrupted)
		return KSFT_FAIL;
	return totals[KSFT_PASS] ? KSFT_PASS : KSFT_SKIP;
}

/* The programs that a case calls lie beside this one, and run_kselftest.sh sets no PATH. */
static void extend_path(void)
{
	char *self = realpath("/proc/self/exe", NULL), *path;

	if (!self || asprintf(&path, "%s:%s", dirname(self), getenv("PATH") ?: _PATH_STDPATH) < 0 ||
	    setenv("PATH", path, 1))
		err(KSFT_FAIL, "setting PATH");
	free(path);
	free(self);
}

int main(int argc, char **argv)
{
	extend_path();
	setlinebuf(stdout);
	signal(SIGPIPE, SIG_IGN);
	if (argc == 2 && !strcmp(argv[1], PUPPET_FLAG))
		return puppet_main();
	if (argc == 2 && !strcmp(argv[1], "-l")) {
		for (size_t i = 0; i < case_count; i++)
			puts(cases[i].name);
		return 0;
	}
	return run_cases(select_cases(argv + 1));
}
