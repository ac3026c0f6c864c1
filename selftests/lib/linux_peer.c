// SPDX-License-Identifier: GPL-2.0
#include "linux_peer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runner.h"
#include "system.h"

#define MOST_COUNTERS	256

/* Each case is a process, and this outlasts them. */
static struct {
	bool changed;
	enum module module;
	rds_tos_t last_tos;
} *shared;

__attribute__((constructor)) static void share_state(void)
{
	shared = map_shared(sizeof(*shared));
}

/* Only the main process gets here, since a case ends with _exit(). */
__attribute__((destructor)) static void restore_modules(void)
{
	if (shared->changed &&
	    system("guest-rds rdsib; rdsctl session close force >/dev/null;"
		   "$RDSIB_RSH guest-rds rdsib </dev/null"))
		_exit(KSFT_FAIL);
}

void set_peer_module(enum module module)
{
	setting("RDSIB_GUEST");
	if (shared->module == module)
		return;
	if (!shared->changed) {
		shared->changed = true;
		shell(HERE, "guest-rds mixed && exec rdsctl session close force >/dev/null");
	}
	shared->module = 0;
	shell(PEER, "exec guest-rds %s", module == LINUX_RDS ? "linux" : "mixed");
	shared->module = module;
}

struct pair open_unconnected_pair(void)
{
	return open_pair(++shared->last_tos);
}

struct pair open_connected_pair(void)
{
	struct pair ends = { open_on(HERE), open_on(PEER) };

	exchange(ends.here, ends.there);
	return ends;
}

struct end end_on(struct pair ends, enum node node)
{
	return node == HERE ? ends.here : ends.there;
}

static void do_read_counter(void *arg)
{
	static struct rds_info_counter all[MOST_COUNTERS];
	struct rds_info_counter *wanted = arg;
	socklen_t len = sizeof(all);
	int fd = rds_socket();

	OK(getsockopt(fd, SOL_RDS, RDS_INFO_COUNTERS, all, &len));
	close(fd);
	for (size_t i = 0; i < len / sizeof(*all); i++) {
		if (!strcmp((char *)all[i].name, (char *)wanted->name)) {
			*wanted = all[i];
			return;
		}
	}
	fail("found no counter %s", (char *)wanted->name);
}

int64_t linux_counter(const char *name)
{
	struct rds_info_counter counter = { 0 };

	snprintf((char *)counter.name, sizeof(counter.name), "%s", name);
	RUN_ON(PEER, do_read_counter, &counter);
	return counter.value;
}
