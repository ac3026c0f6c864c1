// SPDX-License-Identifier: GPL-2.0
/* module.lds gathers the module's variables in one place, and a switch of hosts swaps them. */

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernel/kernel.h"

extern u64 sim_variables[], sim_variables_end[];

struct sim_host sim_hosts[SIM_MAX_HOSTS];
struct sim_host *sim_host;
void (*sim_host_observer)(void);
int sim_host_count;
u64 sim_random_state;
bool sim_tracing;
struct module sim_this_module;

static struct sim_host *resident;	/* whose variables are in place */
static void *initial_variables;

static size_t variable_words(void)
{
	return ((unsigned long)sim_variables_end - (unsigned long)sim_variables) / sizeof(u64);
}

/* The sanitizer's red zones lie between the variables, so memcpy() would be reported. */
static __attribute__((noinline, no_sanitize("address", "undefined")))
void copy_variables(volatile u64 *to, const u64 *from)
{
	for (size_t i = 0, words = variable_words(); i < words; i++)
		to[i] = from[i];
}

void sim_host_enter(struct sim_host *host)
{
	sim_host = host;
	if (sim_host_observer)
		sim_host_observer();
	if (!host || host == resident)
		return;
	if (resident)
		copy_variables(resident->variables, sim_variables);
	copy_variables(sim_variables, host->variables);
	resident = host;
}

void sim_host_reset_variables(struct sim_host *host)
{
	copy_variables(host == resident ? sim_variables : host->variables, initial_variables);
}

static void start_kernel(struct sim_host *host)
{
	memset(&host->tasks, 0, sizeof(*host) - offsetof(struct sim_host, tasks));
	host->initial_net = (struct net) { .net_cookie = 1 };
	host->container = (struct net) { .net_cookie = 2 };
	INIT_LIST_HEAD(&host->tasks);
	INIT_LIST_HEAD(&host->allocations);
	INIT_LIST_HEAD(&host->mm.areas);
	for (int i = 0; i < SIM_USERS; i++)
		host->users[i].uid = i;
	sim_host_reset_variables(host);
}

/* Everything on the host ends at once. It keeps its addresses, and has no module. */
void sim_host_crash(struct sim_host *host)
{
	sim_tasks_kill(host);
	sim_events_drop(host);
	sim_free_all(host);
	start_kernel(host);
}

static void create_host(int index)
{
	struct sim_host *host = &sim_hosts[index];
	void *variables = host->variables ?: sim_realloc(NULL, variable_words() * sizeof(u64));

	*host = (struct sim_host) { .index = index, .net = &host->initial_net };
	host->variables = variables;
	for (int i = 0; i < SIM_DEVICES; i++)
		sim_device_init(&host->devices[i], host, i + 1);
	start_kernel(host);
}

static u64 steady_delay(void)
{
	return NSEC_PER_USEC;
}

void sim_world_begin(u64 seed, int hosts)
{
	sim_require(hosts <= SIM_MAX_HOSTS, "there are too many hosts");
	if (!initial_variables) {
		initial_variables = sim_realloc(NULL, variable_words() * sizeof(u64));
		copy_variables(initial_variables, sim_variables);
	}
	for (int i = 0; i < sim_host_count; i++)
		sim_host_crash(&sim_hosts[i]);
	sim_tasks_reset();
	sim_free_all(NULL);
	sim_clock_reset();

	sim_host = NULL;
	resident = NULL;
	sim_host_count = hosts;
	for (int i = 0; i < hosts; i++)
		create_host(i);
	sim_scheduling = (struct sim_scheduling) { .delay = steady_delay };
	/* Neighbouring seeds must not give shifted copies of one sequence. */
	sim_random_state = seed;
	sim_random_state = sim_random();
}

static void print_line(const char *format, va_list args)
{
	printf("%4llu.%09llu ", sim_now / NSEC_PER_SEC, sim_now % NSEC_PER_SEC);
	if (sim_host)
		printf("node %-2d ", sim_host->index + 1);
	else
		printf("        ");
	vprintf(format, args);
	if (format[strlen(format) - 1] != '\n')
		putchar('\n');
}

void sim_print(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_line(format, args);
	va_end(args);
}

void sim_fail_at(const char *file, int line, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_line(format, args);
	va_end(args);
	printf("%22s at %s:%d\n", "", file, line);
	fflush(stdout);
	abort();
}
