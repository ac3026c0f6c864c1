// SPDX-License-Identifier: GPL-2.0
/* Events tell sockets what has become of the far end. The worker may tell them late. */

#include "peer/private.h"

void rdsib_event_report(struct rdsib_peer *peer, struct rdsib_port *port, struct rdsib_event event)
{
	lockdep_assert_held(&peer->lock);
	memcpy(event.addr, &peer->key.addr.peer, sizeof(event.addr));
	event.scope_id = rdsib_addr_scope(&peer->key.addr.peer, peer->key.addr.scope);
	if (!rdsib_port_report(port, &event))
		rdsib_count(&peer->tally, events_lost);
}

/* The node id shows a restart even if the session that knew the old one was closed in order. */
static void event_tell_restart(struct rdsib_peer *peer, struct rdsib_assoc *assoc)
{
	struct rdsib_event event = { RDSIB_EVENT_PEER_RESTARTED, assoc->told.in_doubt };
	struct rdsib_told *told = &assoc->told;
	u32 restarts = rdsib_counted(&peer->tally, peer_restarts);
	u64 node_id = peer->events.node_id;

	if (told->restarts != restarts || (node_id && told->node_id && node_id != told->node_id)) {
		rdsib_event_report(peer, assoc->sndbuf->port, event);
		told->restarts = restarts;
		told->in_doubt = 0;
		told->node_id = 0;
	}
	if (node_id)
		told->node_id = node_id;
}

static void event_tell_socket(struct rdsib_peer *peer, struct rdsib_assoc *assoc)
{
	struct rdsib_port *port = assoc->sndbuf->port;
	bool down = peer->events.down;
	struct rdsib_event event = { down ? RDSIB_EVENT_PEER_DOWN : RDSIB_EVENT_PEER_UP };

	event_tell_restart(peer, assoc);
	if (assoc->told.down != down)
		rdsib_event_report(peer, port, event);
	assoc->told.down = down;
	if (READ_ONCE(port->wants_events) && peer->ops->watch)
		peer->ops->watch(peer);
}

void rdsib_events_join(struct rdsib_peer *peer, struct rdsib_assoc *assoc)
{
	enum rdsib_session_state state = rdsib_peer_state(peer);

	assoc->told.restarts = rdsib_counted(&peer->tally, peer_restarts);
	assoc->told.down = false;
	list_add_tail(&assoc->told.node, &peer->events.told);
	if (state == RDSIB_SESSION_STATE_UP || state == RDSIB_SESSION_STATE_CLOSING)
		event_tell_socket(peer, assoc);
}

/* The socket closes or the session dies. An eviction is reported only if it cost messages. */
void rdsib_events_leave(struct rdsib_peer *peer, struct rdsib_assoc *assoc)
{
	struct rdsib_event event = { RDSIB_EVENT_EVICTED, assoc->told.evicted };

	if (assoc->told.evicted)
		rdsib_event_report(peer, assoc->sndbuf->port, event);
	assoc->told.evicted = 0;
	list_del(&assoc->told.node);
	/* A socket that wants events keeps the id, to compare it with the next session's. */
	if (!READ_ONCE(assoc->sndbuf->port->wants_events))
		assoc->told.node_id = 0;
}

void rdsib_events_count_drop(struct rdsib_assoc *assoc, enum rdsib_counter reason)
{
	assoc->told.in_doubt += reason == RDSIB_STAT_drop_peer_restarted;
	assoc->told.evicted += reason == RDSIB_STAT_drop_evicted;
}

void rdsib_events_continue(struct rdsib_peer *peer)
{
	int budget = RDSIB_WALK_BUDGET;
	struct rdsib_assoc *assoc;

	lockdep_assert_held(&peer->lock);
	while (!list_empty(&peer->events.untold) && rdsib_peer_spend(peer, &budget)) {
		assoc = list_first_entry(&peer->events.untold, struct rdsib_assoc, told.node);
		list_move_tail(&assoc->told.node, &peer->events.told);
		event_tell_socket(peer, assoc);
	}
}

/* Sockets hear of a new id with the next change of the other facts. */
void rdsib_events_set_node(struct rdsib_peer *peer, u64 node_id)
{
	lockdep_assert_held(&peer->lock);
	peer->events.node_id = node_id;
}

/* Every socket is then told all that it has yet to hear. */
void rdsib_events_set_down(struct rdsib_peer *peer, bool down)
{
	peer->events.down = down;
	list_splice_tail_init(&peer->events.told, &peer->events.untold);
	rdsib_events_continue(peer);
}
