// SPDX-License-Identifier: GPL-2.0
#include "netem.h"

#include <stdio.h>

#include "netlink.h"
#include "system.h"

/* The queue never overflows, since a packet that it refused would break soft-RoCE. */
#define NETEM		"exec tc qdisc %s dev '%s' root netem limit 100000 %s"
#define CLEAR_PATH	"delay 0 loss 0%"
#define HOLD		"slot 1000s 1000s"
#define NO_HOLD		"slot 0ms 0ms"
#define SET_MTU		"exec ip link set '%s' mtu %d"
#define GUEST_MTU	4200
#define DISCARD_PORT	9
#define DUPLICATES	"/sys/class/infiniband/rxe1/ports/1/hw_counters/duplicate_request"

/* The default peer_timeout_ms gives this ack timeout. */
#define PEER_TIMEOUT_MS	3000
#define ACK_TIMEOUT_MS	268

static void on_both_nodes(const char *verb, const char *options, const char *undoing_verb)
{
	for (enum node node = HERE; node <= PEER; node++) {
		const struct interface port = interface_of(node);

		shell(node, NETEM, verb, port.name, options);
		if (undoing_verb)
			defer_shell(node, NETEM, undoing_verb, port.name, CLEAR_PATH);
	}
}

/* A qdisc that comes or goes can break soft-RoCE, so that happens with no session. */
void prepare_netem(void)
{
	setting("RDSIB_GUEST");
	close_all_sessions(HERE);
	on_both_nodes("add", "", "del");
	close_all_sessions(HERE);
}

void set_netem(const char *options)
{
	static bool changed;

	on_both_nodes("change", options, changed ? NULL : "change");
	changed = true;
}

void set_mtu(int bytes)
{
	for (enum node node = HERE; node <= PEER; node++) {
		const struct interface port = interface_of(node);

		defer_shell(node, SET_MTU, port.name, GUEST_MTU);
		shell(node, SET_MTU, port.name, bytes);
	}
}

static void do_poke(void *arg)
{
	const union address *to = arg;
	int fd = OK(socket(AF_INET, SOCK_DGRAM, 0));

	OK(sendto(fd, "", 0, 0, &to->sa, sizeof(*to)));
	OK(close(fd));
}

void pad_queue(enum node node, int count)
{
	union address discard = with_port(ipv4_of(node == HERE ? PEER : HERE), DISCARD_PORT);

	while (count--)
		RUN_ON(node, do_poke, &discard);
}

/* A queue heeds a change only when a packet joins it. */
static void change_queue(enum node node, const char *options)
{
	shell(node, NETEM, "change", interface_of(node).name, options);
	pad_queue(node, 1);
}

void hold_packets(enum node node)
{
	defer_shell(node, NETEM, "change", interface_of(node).name, NO_HOLD);
	change_queue(node, HOLD);
}

void pass_packets(enum node node, int count)
{
	char options[64];

	snprintf(options, sizeof(options), HOLD " packets %d", count);
	change_queue(node, options);
}

void release_packets(enum node node)
{
	change_queue(node, NO_HOLD);
}

void set_deaf(enum node node, bool deaf)
{
	const struct interface port = interface_of(node);

	run_shell(node, deaf, "exec tc filter del dev '%s' ingress", port.name);
	if (deaf)
		shell(node, "exec tc filter add dev '%s' ingress matchall action trap", port.name);
}

void set_ack_timeout(enum node node, int ms)
{
	set_sysctl(node, "peer_timeout_ms", ms * PEER_TIMEOUT_MS / ACK_TIMEOUT_MS);
}

int64_t duplicate_packets(enum node node)
{
	return read_field(node, DUPLICATES, "");
}
