/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A test program is a list of TEST()s; main() comes from here. Each case runs
 * in a process of its own, under a deadline, and ends at its first failed
 * check. Arguments select cases by name, and -l lists them.
 *
 * The same program is started once on the peer, by the same path, through
 * $RDSIB_RSH, and likewise on a third and a fourth guest. There it only obeys
 * RUN_ON(), in a new process for each case.
 */
#ifndef SELFTESTS_HARNESS_H
#define SELFTESTS_HARNESS_H

#include <errno.h>
#include <unistd.h>

#include "util.h"

#define TEST_WITHIN(name, seconds)					\
	static void test_##name(void);					\
	__attribute__((constructor)) static void add_##name(void)	\
	{								\
		add_case(#name, test_##name, seconds);			\
	}								\
	static void test_##name(void)
#define TEST(name)	TEST_WITHIN(name, 10)

void add_case(const char *name, void (*run)(void), unsigned int seconds);

#define ENDS_CASE	__attribute__((noreturn, format(printf, 1, 2)))
ENDS_CASE void fail(const char *format, ...);
ENDS_CASE void skip(const char *format, ...);
__attribute__((format(printf, 1, 2))) void note(const char *format, ...);

#define TEXT_OF(x)	#x
#define EXPANDED(x)	TEXT_OF(x)
#define AT_LINE		__FILE__ ":" EXPANDED(__LINE__) ": "

#define CHECK(truth)		((truth) ? (void)0 : fail("%s", AT_LINE "not true: " #truth))
#define CHECK_EQ(value, want)	check_range(value, want, '=', AT_LINE #value)
#define CHECK_GE(value, least)	check_range(value, least, '>', AT_LINE #value)
#define CHECK_LE(value, most)	check_range(value, most, '<', AT_LINE #value)
/* For calls that give -1 and set errno. OK() yields the result. */
#define OK(call)		check_success(call, AT_LINE #call)
#define FAILS(call, error)	check_error(call, error, AT_LINE #call)
/* Polls until the case's deadline. */
#define WAIT_FOR(condition)						\
	do {								\
		awaited = AT_LINE #condition;				\
		while (!(condition))					\
			sleep_ms(2);					\
		awaited = NULL;						\
	} while (0)

extern const char *volatile awaited;
void check_range(int64_t value, int64_t limit, char relation, const char *what);
long check_success(long result, const char *what);
void check_error(long result, int error, const char *what);

/* Multiplies by $RDSIB_TIME_SCALE. */
int scaled(int time);
/* Skips the case if the variable is not set. */
const char *setting(const char *name);

/* The last two are guests 3 and 4, which only the tests cluster_* have. */
enum node { HERE, PEER, THIRD, FOURTH, NODES };

#define CALL_SIZE	1024
typedef void call_fn(void *arg);

/*
 * Runs fn(arg) on a node. *arg travels there and back, so it may hold no
 * pointer into this process, and at most CALL_SIZE bytes. fn may use any
 * check, and errno comes back too.
 */
#define RUN_ON(node, fn, arg)	run_on(node, fn, arg, sizeof(*(arg)))
/* The same once the case has ended, however it did; the last comes first. */
#define DEFER(node, fn, arg)	defer(node, fn, arg, sizeof(*(arg)))

void run_on(enum node node, call_fn *fn, void *arg, size_t len);
void defer(enum node node, call_fn *fn, const void *arg, size_t len);

/* How long a case watches for something that must not happen. */
#define QUIET_MS	scaled(50)

/*
 * Runs the statements in a child process after QUIET_MS, to end a wait that
 * the case then begins. The peer is the child's until join(), which also
 * checks that the case did wait.
 */
#define MEANWHILE(...)							\
	do {								\
		if (fork_helper()) {					\
			__VA_ARGS__;					\
			_exit(0);					\
		}							\
	} while (0)

bool fork_helper(void);
void join(void);

#endif
