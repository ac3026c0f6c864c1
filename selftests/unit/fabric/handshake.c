// SPDX-License-Identifier: GPL-2.0
/*
 * The connection managers' messages, and the steps of an outgoing link, as in rdma/connect.c.
 * Each message travels by itself, so they overtake each other and the queue pairs' traffic.
 */

#include "fabric/private.h"

/* A message is tried again for as long as its sender exists, and then this many times. */
#define LAST_RETRIES	3

static void receive_handshake(void *arg);

static void transmit_handshake(struct handshake *message, u64 pause)
{
	struct net_device *to = message->connection->dev[message->to_incoming];
	struct fabric_packet packet = {
		message->connection->dev[!message->to_incoming], to, FABRIC_HANDSHAKE,
		message->lane, RDSIB_CONTROL_SIZE,
	};
	u64 arrival = sim_now + pause + fabric.transit(&packet);

	sim_event_at(arrival, to->host, receive_handshake, message);
}

void fabric_handshake_send(struct handshake message)
{
	struct handshake *copy = sim_alloc(NULL, sizeof(*copy), 0);

	*copy = message;
	transmit_handshake(copy, 0);
}

static void resolve_lane(struct rdsib_link *link, enum rdsib_lane lane)
{
	fabric_handshake_send((struct handshake) { link->connection, HANDSHAKE_RESOLVED, lane });
}

static void request_lane(struct rdsib_link *link, enum rdsib_lane lane)
{
	struct handshake message = { link->connection, HANDSHAKE_REQUEST, lane, true };

	fabric_link_extend_deadline(link);
	if (!fabric_link_open_lane(link, lane))
		return;
	link->setup.request.lane = lane;
	if (link->setup.dialect)
		link->setup.dialect->encode(&link->setup, false, memset(message.greeting, 0,
									RDSIB_GREETING_ROOM));
	else
		rdsib_request_encode(&message.request, &link->setup.request);
	fabric_handshake_send(message);
}

void fabric_lane_established(struct rdsib_link *link, enum rdsib_lane lane)
{
	if (link->failure || xchg(&link->lane[lane].established, true) ||
	    !rdsib_link_established(link))
		return;
	sim_trace("link %04llx %s %s is established", link->setup.request.link_id >> 48,
		  link->info.incoming ? "from" : "to", sim_address_text(&link->setup.path.peer));
	if (link->info.incoming)
		mod_delayed_work(fabric_here->queue, &link->deadline, 0);
	else
		fabric_here->upcalls->changed(link->owner);
}

static enum rdsib_failure read_reply(struct rdsib_link_setup *setup, const struct handshake *reply)
{
	if (!setup->dialect)
		return rdsib_reply_decode(&setup->request.link_id, &reply->answer,
					  sizeof(reply->answer));
	return setup->dialect->decode(setup, true, reply->greeting, RDSIB_GREETING_ROOM) ?
	       RDSIB_OK : RDSIB_FAIL_BAD_HANDSHAKE;
}

/* The control lane's reply names the link, and the data lane's request repeats that. */
static void take_reply(struct rdsib_link *link, const struct handshake *reply)
{
	enum rdsib_failure failure = read_reply(&link->setup, reply);

	fabric_handshake_send((struct handshake) {
		link->connection, HANDSHAKE_READY, reply->lane, true
	});
	if (failure) {
		rdsib_link_fail(link, failure);
		return;
	}
	if (reply->lane == RDSIB_LANE_CONTROL) {
		link->setup.path.local = link->connection->path.local;
		resolve_lane(link, RDSIB_LANE_DATA);
	}
	fabric_lane_established(link, reply->lane);
}

static void take_handshake(struct rdsib_link *link, const struct handshake *message)
{
	switch (message->kind) {
	case HANDSHAKE_RESOLVED:
		request_lane(link, message->lane);
		break;
	case HANDSHAKE_REPLY:
		take_reply(link, message);
		break;
	case HANDSHAKE_READY:
		fabric_lane_established(link, message->lane);
		break;
	case HANDSHAKE_REJECT:
		rdsib_link_fail(link,
				rdsib_reject_decode(&message->answer, sizeof(message->answer)));
		break;
	case HANDSHAKE_NO_LISTENER:
		rdsib_link_fail(link, RDSIB_FAIL_NO_LISTENER);
		break;
	default:
		rdsib_link_fail(link, link->lane[fabric_first_lane(&link->setup)].established ?
				      RDSIB_FAIL_DISCONNECTED : RDSIB_FAIL_REJECTED);
	}
}

static void receive_handshake(void *arg)
{
	struct handshake *message = arg;
	const struct connection *connection = message->connection;
	bool to = message->to_incoming;
	struct rdsib_link *link = connection->end[to];

	if (fabric_passes(connection->dev[!to], connection->dev[to])) {
		if (message->kind == HANDSHAKE_REQUEST)
			fabric_listener_request(message);
		else if (link && !link->failure)
			take_handshake(link, message);
	} else if (connection->end[message->kind == HANDSHAKE_RESOLVED ? to : !to] ||
		   message->retries++ < LAST_RETRIES) {
		transmit_handshake(message, sim_spread(NSEC_PER_MSEC, 500 * NSEC_PER_MSEC));
		return;
	}
	sim_free(message);
}

static void end_slow_connect(struct work_struct *work)
{
	struct rdsib_link *link = container_of(to_delayed_work(work), struct rdsib_link, deadline);
	bool resolved = link->lane[fabric_first_lane(&link->setup)].open;

	if (!rdsib_link_established(link))
		rdsib_link_fail(link, resolved ? RDSIB_FAIL_TIMEOUT : RDSIB_FAIL_NO_ROUTE);
}

/* Routing takes the first address of the device that has the number of the peer's. */
static struct in6_addr route_towards(const struct net_device *peer)
{
	return sim_host->devices[peer->ifindex - 1].addresses[0].v6.addr;
}

static enum rdsib_failure begin_connection(struct rdsib_link *link)
{
	struct connection wanted = { link->setup.path, .foreign = link->setup.dialect };
	struct net_device *peer = fabric_find_device(&wanted.path.peer);

	if (peer && rdsib_addr_is_any(&wanted.path.local))
		wanted.path.local = route_towards(peer);
	wanted.dev[false] = sim_device_with(sim_host, &wanted.path.local);
	wanted.dev[true] = peer;
	if (!wanted.dev[false])
		return RDSIB_FAIL_ADDRESS_GONE;
	if (!peer)
		return RDSIB_FAIL_NO_ROUTE;
	fabric_link_join(link, memcpy(sim_alloc(NULL, sizeof(wanted), 0), &wanted, sizeof(wanted)));
	resolve_lane(link, fabric_first_lane(&link->setup));
	return RDSIB_OK;
}

struct rdsib_link *rdsib_link_connect(struct net *net, const struct rdsib_link_setup *setup,
				      struct rdsib_peer *owner)
{
	struct rdsib_link *link = fabric_link_alloc(setup, end_slow_connect);
	enum rdsib_failure failure;

	if (!link)
		return NULL;
	sim_trace("dials %s", sim_address_text(&setup->path.peer));
	link->owner = owner;
	fabric_link_extend_deadline(link);
	failure = begin_connection(link);
	if (failure)
		rdsib_link_fail(link, failure);
	might_sleep();
	return link;
}
