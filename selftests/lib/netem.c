// SPDX-License-Identifier: GPL-2.0
#include "netem.h"

#include "netlink.h"
#include "system.h"

/* The queue never overflows, since a packet that it refused would break soft-RoCE. */
#define NETEM		"exec tc qdisc %s dev '%s' root netem limit 100000 %s"
#define CLEAR_PATH	"delay 0 loss 0%"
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

void set_ack_timeout(enum node node, int ms)
{
	set_sysctl(node, "peer_timeout_ms", ms * PEER_TIMEOUT_MS / ACK_TIMEOUT_MS);
}

int64_t duplicate_packets(enum node node)
{
	return read_field(node, DUPLICATES, "");
}
