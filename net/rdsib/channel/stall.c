// SPDX-License-Identifier: GPL-2.0
/* Both channels tell of stalls in control packets, with one of four codes. */

#include "channel/private.h"
#include "trace.h"

/*
 * Show the packet to tracing and to netlink's monitors. It tells of @ours or of the far end's
 * ports. If it has been @applied to peer->stalls.view, the flows follow it.
 */
void rdsib_stall_packet(struct rdsib_peer *peer, const struct rdsib_wire_control *control,
			size_t len, bool ours, bool applied)
{
	static const enum rdsib_notice_kind kinds[2][2] = {
		{ RDSIB_NOTICE_KIND_PEER_UNSTALL, RDSIB_NOTICE_KIND_PEER_STALL },
		{ RDSIB_NOTICE_KIND_LOCAL_UNSTALL, RDSIB_NOTICE_KIND_LOCAL_STALL },
	};
	bool all = control->code == RDSIB_STALL_PORTS || control->code == RDSIB_UNSTALL_PORTS;
	bool stalled = control->code == RDSIB_STALL_PORTS || control->code == RDSIB_STALL;
	struct rdsib_notice notice = { kinds[ours][stalled] };
	int budget = RDSIB_WALK_BUDGET;
	size_t i;

	for (i = 0; i < (all ? 1 : rdsib_stall_port_count(len)); i++) {
		notice.port = all ? RDSIB_ALL_PORTS : be16_to_cpu(control->ports[i]);
		trace_rdsib_stall(&peer->key, ours, stalled, notice.port);
		rdsib_hooks.notice(peer, &notice);
		if (applied)
			rdsib_tx_stall_changed(peer, notice.port, &budget);
	}
}
