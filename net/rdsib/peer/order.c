// SPDX-License-Identifier: GPL-2.0
/*
 * A socket's messages for a group have a flow of their own, yet each member must get them in
 * order with the socket's other messages to it. So every queued message notes how many for groups
 * the peer had queued by then, itself included, and begins only once the older ones in the other
 * flows to its members are gone. The oldest never waits, so no flows wait for each other.
 */

#include "peer/private.h"

/* Returns a stalled member other than the sender, or -1. */
int rdsib_roster_stalled_port(const struct rdsib_peer *peer, const struct rdsib_roster *roster,
			      u16 sendport)
{
	const struct rdsib_seat *seat;

	lockdep_assert_held(&peer->lock);
	if (!rdsib_stall_view_any(&peer->stalls.view))
		return -1;
	list_for_each_entry(seat, &roster->seats, node)
		if (rdsib_stall_view_has(&peer->stalls.view, seat->port) &&
		    !rdsib_peer_is_self(peer, sendport, seat->port))
			return seat->port;
	return -1;
}

/* Returns whether the flow's port is stalled, or one that its first message is for. */
bool rdsib_order_stalled(const struct rdsib_peer *peer, const struct rdsib_flow *flow)
{
	const struct rdsib_msg *msg = flow->count ? rdsib_flow_head(flow) : NULL;
	const struct rdsib_roster *roster = msg ? rdsib_msg_roster(msg) : NULL;

	return rdsib_stall_view_has(&peer->stalls.view, rdsib_flow_recvport(flow)) ||
	       (roster && rdsib_roster_stalled_port(peer, roster, msg->sendport) >= 0);
}

static struct rdsib_flow *ahead_of_group(struct rdsib_peer *peer, const struct rdsib_msg *msg)
{
	const struct rdsib_seat *seat;
	struct rdsib_flow *flow;

	list_for_each_entry(seat, &rdsib_msg_roster(msg)->seats, node) {
		flow = rdsib_flow_find(peer, msg->sendport, seat->port);
		if (flow && flow->count && rdsib_flow_head(flow)->tx.seq < msg->tx.seq &&
		    !rdsib_peer_is_self(peer, msg->sendport, seat->port))
			return flow;
	}
	return NULL;
}

static struct rdsib_flow *ahead_of_single(struct rdsib_peer *peer, const struct rdsib_msg *msg)
{
	struct rdsib_flow *flow = rdsib_flow_find(peer, msg->sendport, RDSIB_GROUP_PORT);
	const struct rdsib_roster *roster;

	if (!flow || !flow->count || rdsib_flow_head(flow)->tx.seq > msg->tx.seq ||
	    msg->recvport == RDSIB_GROUP_PORT ||
	    rdsib_peer_is_self(peer, msg->sendport, msg->recvport))
		return NULL;
	roster = rdsib_msg_roster(rdsib_flow_head(flow));
	if (flow->mixed || !roster)
		return flow->mixed ? flow : NULL;
	/* A begun message can still reach members that we have forgotten, until it is discarded. */
	return !roster->count || rdsib_roster_find(roster, msg->recvport) ? flow : NULL;
}

/* Returns whether the flow's first message must not begin yet. If so, the flow now waits. */
bool rdsib_order_holds(struct rdsib_peer *peer, struct rdsib_flow *flow)
{
	const struct rdsib_msg *msg = rdsib_flow_head(flow);
	struct rdsib_flow *ahead = msg->is_copy ? ahead_of_group(peer, msg) :
						  ahead_of_single(peer, msg);

	if (ahead)
		rdsib_flow_wait_behind(peer, flow, ahead);
	return ahead;
}
