// SPDX-License-Identifier: GPL-2.0
/* Whole messages go from a channel to their ports here. */

#include "peer/private.h"

/* Find a port that sends on the session. */
static struct rdsib_port *sending_port(const struct rdsib_peer *peer, u16 number)
{
	struct rdsib_endpoint name = rdsib_peer_endpoint(peer, &peer->key.addr.local, number);

	lockdep_assert_held(&peer->lock);
	return rdsib_port_find(&peer->ns->ports, &name);
}

/* Nobody was bound to the port at the far end that @reply comes from. */
void rdsib_deliver_no_port(struct rdsib_peer *peer, const struct rdsib_packet *reply)
{
	struct rdsib_event event = { RDSIB_EVENT_NO_PORT, 1, .port = htons(reply->sendport) };
	struct rdsib_port *port = sending_port(peer, reply->recvport);

	if (reply->flags & RDSIB_PACKET_COOKIE)
		rdsib_discard_cookie(peer, reply->cookie);
	if (port)
		rdsib_event_report(peer, port, event);
}

static void deliver_to_nobody(struct rdsib_delivery *delivery, struct rdsib_msg *msg)
{
	struct rdsib_peer *peer = delivery->peer;
	struct rdsib_packet reply = {
		.type = RDSIB_PACKET_NO_PORT,
		.flags = msg->flags & RDSIB_PACKET_COOKIE,
		.sendport = msg->recvport,
		.recvport = msg->sendport,
		.cookie = msg->cookie,
	};

	delivery->strays++;
	rdsib_peer_count_drops(peer, RDSIB_STAT_drop_no_port, 1);
	if (msg->flags & RDSIB_PACKET_REPORT)
		peer->ops->reply(peer, &reply);
	rdsib_msg_free(msg);
}

static void message_set_source(struct rdsib_msg *msg, const struct in6_addr *from, u32 scope)
{
	msg->rx.from = *from;
	msg->rx.scope = rdsib_addr_scope(from, scope);
	msg->rx.queued_at = 0;
}

/* Answer a ping from a port of this node. The answer cannot wait, so a full port gets none. */
void rdsib_deliver_pong(struct rdsib_peer *peer, u16 number)
{
	struct rdsib_port *port = sending_port(peer, number);
	struct rdsib_msg *pong = NULL;
	struct rdsib_batch batch;

	if (port && !rdsib_port_refuses(port))
		pong = rdsib_msg_alloc(0, GFP_ATOMIC);
	if (!pong) {
		rdsib_peer_count_drops(peer, RDSIB_STAT_drop_reply_limit, 1);
		return;
	}
	pong->recvport = number;
	message_set_source(pong, &peer->key.addr.peer, peer->key.addr.scope);
	rdsib_batch_init(&batch);
	rdsib_batch_add(&batch, pong);
	if (!rdsib_port_enqueue(port, &batch))
		rdsib_msg_free(pong);
	else if (rdsib_share_check_unread(&port->payer))
		rdsib_pressure_watch();
}

static void deliver_ping(struct rdsib_peer *peer, struct rdsib_msg *ping)
{
	struct rdsib_packet pong = { .type = RDSIB_PACKET_DATA, .recvport = ping->sendport };

	rdsib_count(&peer->tally, rx_pings);
	peer->ops->reply(peer, &pong);
	rdsib_msg_free(ping);
}

void rdsib_deliver_begin(struct rdsib_delivery *delivery, struct rdsib_peer *peer)
{
	lockdep_assert_held(&peer->lock);
	*delivery = (struct rdsib_delivery) { .peer = peer };
	rdsib_batch_init(&delivery->batch);
}

void rdsib_deliver_flush(struct rdsib_delivery *delivery)
{
	struct rdsib_batch *batch = &delivery->batch;
	struct rdsib_peer *peer = delivery->peer;
	struct rdsib_port *port = delivery->port;
	struct rdsib_msg *msg, *next;

	if (!batch->count)
		return;
	if (rdsib_port_enqueue(port, batch)) {
		rdsib_count_n(&peer->tally, rx_messages, batch->count);
		rdsib_count_n(&peer->tally, rx_bytes, batch->payload);
		rdsib_peer_add_user(peer, port->payer.user);
		rdsib_share_check_unread(&port->payer);
		if (unlikely(rdsib_port_refuses(port)))
			delivery->unheard |= !rdsib_rx_stall_port(peer, port);
		rdsib_pressure_check_budget(peer);
	} else {
		list_for_each_entry_safe(msg, next, &batch->messages, node)
			deliver_to_nobody(delivery, msg);
	}
	rdsib_batch_init(batch);
}

/* The caller gives up @msg, whatever becomes of it. */
void rdsib_deliver(struct rdsib_delivery *delivery, struct rdsib_msg *msg)
{
	struct rdsib_peer *peer = delivery->peer;
	const struct rdsib_addr_pair *addr = &peer->key.addr;

	if (unlikely(!msg->recvport && msg->sendport)) {
		deliver_ping(peer, msg);
		return;
	}
	if (!delivery->port || delivery->port->name.port != msg->recvport) {
		rdsib_deliver_flush(delivery);
		delivery->port = rdsib_peer_port(peer, msg->recvport);
	}
	if (unlikely(!delivery->port)) {
		deliver_to_nobody(delivery, msg);
		return;
	}
	message_set_source(msg, peer->ops->local ? &addr->local : &addr->peer, addr->scope);
	rdsib_batch_add(&delivery->batch, msg);
}

/* This is the same, but returns whether a socket took the message. A ping counts as taken. */
bool rdsib_deliver_now(struct rdsib_delivery *delivery, struct rdsib_msg *msg)
{
	u32 strays;

	rdsib_deliver_flush(delivery);
	strays = delivery->strays;
	/* The socket that had the port a moment ago may have given way to another. */
	delivery->port = NULL;
	rdsib_deliver(delivery, msg);
	rdsib_deliver_flush(delivery);
	return delivery->strays == strays;
}

/* Queue a copy of a group's message on this very socket, whoever has its port by now. */
void rdsib_deliver_copy(struct rdsib_delivery *delivery, struct rdsib_port *port,
			struct rdsib_msg *copy)
{
	rdsib_deliver_flush(delivery);
	delivery->port = port;
	delivery->fan_out++;
	copy->recvport = port->name.port;
	rdsib_deliver(delivery, copy);
	rdsib_deliver_flush(delivery);
	delivery->port = NULL;
}
