// SPDX-License-Identifier: GPL-2.0
/* Both channels tell of stalls in control packets, with one of four codes. */

#include "channel/private.h"
#include "trace.h"

static bool stall_is_for_all_ports(const struct rdsib_wire_control *control)
{
	return control->code == RDSIB_STALL_PORTS || control->code == RDSIB_UNSTALL_PORTS;
}

static void stall_announce_port(struct rdsib_peer *peer, bool ours, bool stalled, int port)
{
	static const enum rdsib_notice_kind kinds[2][2] = {
		{ RDSIB_NOTICE_KIND_PEER_UNSTALL, RDSIB_NOTICE_KIND_PEER_STALL },
		{ RDSIB_NOTICE_KIND_LOCAL_UNSTALL, RDSIB_NOTICE_KIND_LOCAL_STALL },
	};

	trace_rdsib_stall(&peer->key, ours, stalled, port);
	rdsib_hooks.notice(peer, &(struct rdsib_notice) { kinds[ours][stalled], .port = port });
}

/* Show the packet to tracing and to netlink's monitors. */
void rdsib_stalls_announce(struct rdsib_peer *peer, const struct rdsib_wire_control *control,
			   size_t len, bool ours)
{
	bool stalled = control->code == RDSIB_STALL || control->code == RDSIB_STALL_PORTS;
	size_t i;

	if (stall_is_for_all_ports(control))
		stall_announce_port(peer, ours, stalled, RDSIB_ALL_PORTS);
	else
		for (i = 0; i < rdsib_stall_port_count(len); i++)
			stall_announce_port(peer, ours, stalled, be16_to_cpu(control->ports[i]));
}

/* The packet has changed peer->stalls.view, and the flows must follow. */
void rdsib_stalls_obey(struct rdsib_peer *peer, const struct rdsib_wire_control *control,
		       size_t len)
{
	int budget = RDSIB_WALK_BUDGET;
	size_t i;

	if (stall_is_for_all_ports(control))
		rdsib_tx_stalls_changed(peer);
	else
		for (i = 0; i < rdsib_stall_port_count(len); i++)
			rdsib_tx_stall_changed(peer, be16_to_cpu(control->ports[i]), &budget);
}
