// SPDX-License-Identifier: GPL-2.0
/* The doctor's warnings of limits: socket buffers, budgets and locked memory. */
#include <inttypes.h>
#include <linux/capability.h>
#include <linux/rdsib.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "budget.h"
#include "doctor.h"
#include "file.h"
#include "netlink.h"
#include "output.h"
#include "report.h"
#include "session.h"

/* The least that a new socket's buffers are, in the terms of setsockopt(). */
#define INITIAL_BUFFER (512 << 10)
#define NEARLY_SPENT_PERCENT 90

static bool is_nearly_spent(uint64_t used, uint64_t limit)
{
	return used && used >= (double)limit * NEARLY_SPENT_PERCENT / 100;
}

/* Some kernels hide these sysctls in a network namespace, and they then read as 0. */
static void check_buffer(const char *option, const char *ceiling_name, const char *default_name)
{
	uint64_t initial = MAX(read_sysctl("net/core", default_name) / 2, INITIAL_BUFFER);
	uint64_t ceiling = read_sysctl("net/core", ceiling_name);

	if (!ceiling || ceiling >= initial)
		return;
	step_trouble(WARNING, "buffers",
		     "raising %s would shrink it, from %s to the %s of net.core.%s", option,
		     bytes_text(initial).text, bytes_text(ceiling).text, ceiling_name);
	step_cure("if programs set it, run sysctl -w net.core.%s=%" PRIu64, ceiling_name,
		  MAX(initial, RDSIB_MAX_MESSAGE));
}

/* @kind is "gauge" or "counter". */
static uint64_t read_figure(const char *kind, const char *name)
{
	json_object *node = netlink_node();
	uint64_t figure = get_number(get(node, kind), name);

	json_object_put(node);
	return figure;
}

bool receive_memory_is_short(void)
{
	uint64_t high_water = read_sysctl("net/rds", "recv_budget_kb") * 1024 *
			      read_sysctl("net/rds", "recv_high_water") / 100;

	return high_water && read_figure("gauge", "recv_memory") > high_water;
}

static struct amount_text amount_of(const struct budget *budget, uint64_t amount)
{
	struct amount_text result;

	snprintf(result.text, sizeof(result.text), "%" PRIu64, amount);
	return budget->in_kb ? bytes_text(amount) : result;
}

/*
 * Ports stall at the high-water mark. A lone user's sends stop at a quarter of the
 * budget, and a blocked sender is counted only once, so no counter need be rising.
 */
static bool is_pressed(const struct budget *budget, uint64_t used, uint64_t limit)
{
	if (!strcmp(budget->gauge, "recv_memory") && receive_memory_is_short())
		return true;
	if (!strcmp(budget->gauge, "send_memory") && read_figure("counter", "send_refused_share"))
		limit /= 4;
	return is_nearly_spent(used, limit);
}

static void check_budget(const struct budget *budget)
{
	uint64_t used = read_figure("gauge", budget->gauge), limit = budget_limit(budget);

	if (!limit || !is_pressed(budget, used, limit))
		return;
	step_trouble(WARNING, "budget", "%s is %s, and its limit %s, so %s", budget->gauge,
		     amount_of(budget, used).text, amount_of(budget, limit).text,
		     budget->when_spent);
	if (budget->column)
		step_cure("find the large %s in rdsctl socket show, or raise net.rds.%s",
			  budget->column, budget->sysctl);
	else
		step_cure("raise net.rds.%s", budget->sysctl);
}

bool check_limits(void)
{
	check_buffer("SO_SNDBUF", "wmem_max", "wmem_default");
	check_buffer("SO_RCVBUF", "rmem_max", "rmem_default");
	for (const struct budget *budget = budgets; budget->gauge; budget++)
		check_budget(budget);
	return true;
}

static uint64_t read_status(json_object *process, const char *label, int base)
{
	return strtoull(read_process(get_number(process, "pid"), "status", label).text, NULL, base);
}

/* Gives the processes that have pinned memory. The limit does not bind CAP_IPC_LOCK. */
static json_object *find_pinners(json_object *sockets)
{
	json_object *seen = json_object_new_object(), *pinners = json_object_new_array();
	json_object *socket, *process;

	for_each_item(socket, sockets) {
		for_each_item(process, get(socket, "process")) {
			if (get(seen, get_text(process, "pid")))
				continue;
			set_number(seen, get_text(process, "pid"), true);
			if (read_status(process, "VmPin:", 10) &&
			    !(read_status(process, "CapEff:", 16) & 1 << CAP_IPC_LOCK))
				json_object_array_add(pinners, json_object_get(process));
		}
	}
	json_object_put(seen);
	return pinners;
}

static uint64_t pinned_by_user(json_object *pinners, uint64_t uid)
{
	json_object *process;
	uint64_t total = 0;

	for_each_item(process, pinners)
		if (read_status(process, "Uid:", 10) == uid)
			total += read_status(process, "VmPin:", 10) * 1024;
	return total;
}

/* Each process has its own limit, but what counts against it is all that its user has pinned. */
void check_memlock(const struct watch *watch)
{
	json_object *pinners = find_pinners(watch->after.sockets), *process;

	for_each_item(process, pinners) {
		struct line soft = read_process(get_number(process, "pid"), "limits",
						"Max locked memory");
		uint64_t limit = strtoull(soft.text, NULL, 10);
		uint64_t uid = read_status(process, "Uid:", 10), pinned;

		if (!limit)
			continue;
		pinned = pinned_by_user(pinners, uid);
		if (!is_nearly_spent(pinned, limit))
			continue;
		step_trouble(WARNING, "memlock", "user %" PRIu64 " has pinned %s, and %s[%s] may "
			     "pin %s; past that, remote memory gives EAGAIN", uid,
			     bytes_text(pinned).text, get_text(process, "name"),
			     get_text(process, "pid"), bytes_text(limit).text);
		step_cure("free regions, or raise its limit: ulimit -l, or systemd's LimitMEMLOCK");
	}
	json_object_put(pinners);
}

void check_frame_sizes(const struct watch *watch)
{
	json_object *session;

	for_each_item(session, watch->after.sessions) {
		uint64_t size = get_number(session, "packet_size");

		if (!get_number(get(session, "counter"), "small_frame_sessions") || !size ||
		    size > (uint64_t)getpagesize())
			continue;
		step_trouble(WARNING, "frames",
			     "the session with %s has frames of %s, as memory was fragmented",
			     session_peer(session).text, bytes_text(size).text);
		step_cure("rdsctl session close %s starts it afresh", session_peer(session).text);
	}
}
