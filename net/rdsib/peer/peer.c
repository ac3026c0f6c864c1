// SPDX-License-Identifier: GPL-2.0
/* What every part of a session needs: references, the worker's queue, and its ports. */

#include "peer/private.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

unsigned int rdsib_net_id __read_mostly;
struct rdsib_hooks rdsib_hooks __ro_after_init;
struct workqueue_struct *rdsib_peer_wq __ro_after_init;

void rdsib_peer_put(struct rdsib_peer *peer)
{
	if (refcount_dec_and_test(&peer->refs))
		rdsib_hooks.released(peer);
}

/* Have the worker run. The caller keeps the peer alive, and may be in any context. */
void rdsib_peer_kick(struct rdsib_peer *peer)
{
	rdsib_peer_get(peer);
	if (!queue_work(rdsib_peer_wq, &peer->work))
		refcount_dec(&peer->refs);
}

void rdsib_peer_count_drops(struct rdsib_peer *peer, enum rdsib_counter reason, u32 messages)
{
	lockdep_assert_held(&peer->lock);
	if (!messages)
		return;
	rdsib_tally_add(&peer->tally, reason, messages);
	trace_rdsib_drop(&peer->key, rdsib_counter_name(reason), messages);
}

/* Find a port to deliver to, under RCU. */
struct rdsib_port *rdsib_peer_port(const struct rdsib_peer *peer, u16 number)
{
	struct rdsib_endpoint name = rdsib_peer_own_end(peer, number);

	return rdsib_port_find(&peer->ns->ports, &name);
}
