// SPDX-License-Identifier: GPL-2.0
/* Runs each case in a process of its own, so that a sanitizer's report fails that case alone. */

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "../lib/runner.h"
#include "unit.h"

const char *row_name;

static unsigned int cases, failures;

static void end_with_reason(enum verdict verdict, const char *reason)
{
	note("%s", reason);
	if (row_name)
		note("in the row \"%s\"", row_name);
	_exit(verdict);
}

static bool passes(void (*run)(void), unsigned int seconds)
{
	pid_t child = fork();
	int status;

	if (!child) {
		end_case = end_with_reason;
		set_deadline(seconds);
		run();
		rdsib_proto_destroy(&proto);
		exit(KSFT_PASS);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0)
		err(KSFT_FAIL, "running a case");
	return !status;
}

/* The cases share nothing, so each runs as soon as it is added. */
void add_case(const char *name, void (*run)(void), unsigned int seconds)
{
	bool passed;

	if (!cases++) {
		setlinebuf(stdout);
		puts("TAP version 13");
	}
	passed = passes(run, seconds);
	failures += !passed;
	printf("%s %u %s\n", passed ? "ok" : "not ok", cases, name);
}

int main(void)
{
	printf("1..%u\n", cases);
	return failures || !cases ? KSFT_FAIL : KSFT_PASS;
}
