// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: sim [-t] [-k] [-c] [-r] FIRST SEEDS
 *   -t  print a trace
 *   -k  keep going after a seed has failed
 *   -c  print the sum of each of the module's counters
 *   -r  fail unless the seeds have reached everything that they are meant to
 * The seeds run in a child process, so that even a crash is reported with its seed.
 */

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/times.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sim/world.h"

/* A loop in which no event ends is stopped after so many seconds. */
#define SEED_TIMEOUT	120

struct progress {
	struct totals totals;
	u64 seed;
};

struct totals *totals;

bool was_reached(const char *what, u64 count)
{
	if (!count)
		printf("no seed has reached %s\n", what);
	return count;
}

static void print_counters(void)
{
	for (int i = 0; i < RDSIB_STAT_COUNT; i++)
		printf("%-24s %llu\n", rdsib_counter_name(i), totals->counters[i]);
	printf("%-24s %llu\n", "(stale half-open links)", totals->stale_links);
	printf("%-24s %llu\n", "(failed allocations)", totals->failed_allocations);
	printf("%-24s %llu\n", "(reads from groups)", totals->group_reads);
	printf("%-24s %llu\n", "(events about ports)", totals->port_events);
	for (size_t i = 0; i < ARRAY_SIZE(totals->receipts); i++)
		printf("(receipts of status %zu)   %llu\n", i, totals->receipts[i]);
	printf("%-24s %llu\n", "(events)", totals->events);
}

/* Returns false if progress->seed has failed. */
static bool run_seeds(struct progress *progress, u64 end)
{
	int status = 1;
	pid_t child;

	fflush(stdout);
	child = fork();
	if (child)
		return child > 0 && waitpid(child, &status, 0) == child && !status;
	for (; progress->seed < end; progress->seed++) {
		alarm(SEED_TIMEOUT);
		story_run(progress->seed);
	}
	exit(0);
}

static double children_cpu_seconds(void)
{
	struct tms used;

	times(&used);
	return (double)(used.tms_cutime + used.tms_cstime) / sysconf(_SC_CLK_TCK);
}

static u64 count_failures(struct progress *progress, u64 end, bool keep_going)
{
	u64 failures = 0;

	while (!run_seeds(progress, end)) {
		printf("seed %llu fails; repeat it with make simulate FIRST=%llu SEEDS=1 TRACE=1\n",
		       progress->seed, progress->seed);
		failures++;
		if (!keep_going || ++progress->seed >= end)
			break;
	}
	return failures;
}

int main(int argc, char **argv)
{
	struct progress *progress = mmap(NULL, sizeof(*progress), PROT_READ | PROT_WRITE,
					 // cppcheck-suppress invalidFunctionArg ; it has no file
					 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	bool given[128] = {}, passed;
	u64 failures;
	int option;

	while ((option = getopt(argc, argv, "tkcr")) > 0)
		given[option] = true;
	if (given['?'] || argc != optind + 2 || progress == MAP_FAILED) {
		fprintf(stderr, "usage: %s [-t] [-k] [-c] [-r] FIRST SEEDS\n", argv[0]);
		return 2;
	}
	/* Giving memory back to the kernel after each seed would take most of the time. */
	mallopt(M_MMAP_THRESHOLD, 32 * SZ_1M);
	mallopt(M_TRIM_THRESHOLD, SZ_1G);
	setvbuf(stdout, NULL, _IOLBF, 0);
	sim_tracing = given['t'];
	totals = &progress->totals;
	progress->seed = strtoull(argv[optind], NULL, 10);
	failures = count_failures(progress, progress->seed + strtoull(argv[optind + 1], NULL, 10),
				  given['k']);
	if (given['c'])
		print_counters();
	passed = !failures && (!given['r'] || story_reached_everything());
	printf("%llu seeds pass and %llu fail in %.1f s of CPU: ", totals->seeds, failures,
	       children_cpu_seconds());
	printf("%llu messages, %llu MB, %llu operations, %llu lost with cause, digest %016llx\n",
	       totals->messages, totals->bytes / 1000000, totals->operations, totals->lost,
	       totals->digest);
	return !passed;
}
