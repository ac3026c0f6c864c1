// SPDX-License-Identifier: GPL-2.0
/* A node's receiving side: reassembly, sockets and their stalls. */

#include <linux/slab.h>

#include "sim.h"

const u16 port_numbers[PORTS] = { 0, 4095, 4096, 65535 };

static int port_index(u16 number)
{
	int port = 0;

	while (port < PORTS && port_numbers[port] != number)
		port++;
	require(port < PORTS, "ports survive the codec");
	return port;
}

static bool is_stalled(const struct node *node, int port)
{
	return rdsib_portset_has(&node->proto.news.ports, port_numbers[port]);
}

void receive_read(struct node *node, int port)
{
	node->has_work |= is_stalled(node, port);
	node->unread[port] = 0;
	rdsib_stall_news_unstall(&node->proto.news, port_numbers[port]);
}

void receive_stall_all(struct node *node, bool all)
{
	if (all && !node->proto.news.all) {
		node->all_horizon = node->proto.horizon;
		took(stalled_all);
	}
	rdsib_stall_news_set_all(&node->proto.news, all);
}

/* If the stall cannot be recorded, the next message tries again. */
static void enqueue(struct node *node, int port)
{
	if (++node->unread[port] < node->settings.port_capacity || is_stalled(node, port))
		return;
	node->port_horizon[port] = node->proto.horizon;
	failing_allocation = out_of_memory() ? 1 + below(2) : 0;
	if (!rdsib_stall_news_stall(&node->proto.news, port_numbers[port]))
		took(stalled);
	failing_allocation = 0;
}

static void deliver(struct node *node, struct message *message)
{
	int from = message->flow / PORTS, to = message->flow % PORTS;

	ledger_arrive(node, message);
	if (to == PORT_A || to == PORT_B) {
		enqueue(node, to);
	} else if (to == PING_PORT) {
		send_queue(node, RDSIB_PACKET_DATA, to, from, 0);
		took(ping);
	} else if (message->report) {
		send_queue(node, RDSIB_PACKET_NO_PORT, to, from, 0);
		took(no_port);
	}
}

static bool defies_stall(const struct node *node, int port)
{
	const struct rdsib_proto *proto = &node->proto;

	return (proto->news.all && rdsib_proto_past_horizon(proto, node->all_horizon)) ||
	       (is_stalled(node, port) &&
		rdsib_proto_past_horizon(proto, node->port_horizon[port]));
}

static enum rdsib_failure begin(struct node *node, struct reassembly *open,
				const struct rdsib_packet *packet, struct message *message)
{
	u32 length = packet->datalen + packet->remaining;

	if (open->message)
		return RDSIB_FAIL_BAD_SEQUENCE;
	if (defies_stall(node, port_index(packet->recvport)))
		return RDSIB_FAIL_BAD_STALL;
	if (packet->remaining) {
		if (!rdsib_grant_covers(&node->proto.rx_grant, length))
			return RDSIB_FAIL_BAD_GRANT;
		rdsib_grant_begin(&node->proto.rx_grant, length);
	}
	*open = (struct reassembly) { message, length, length };
	return RDSIB_OK;
}

static enum rdsib_failure take_data(struct node *node, struct reassembly *open,
				    const struct rdsib_packet *packet, const struct piece *piece)
{
	bool first = packet->flags & RDSIB_PACKET_FIRST;
	enum rdsib_failure failure = first ? begin(node, open, packet, piece->message) : RDSIB_OK;

	if (failure)
		return failure;
	if (!open->message || packet->datalen + packet->remaining != open->remaining)
		return RDSIB_FAIL_BAD_SEQUENCE;
	require(piece->message == open->message && open->length == piece->message->length &&
		piece->offset == open->length - open->remaining, "a message arrives whole");
	open->remaining = packet->remaining;
	if (open->remaining)
		return RDSIB_OK;
	if (!first)
		rdsib_grant_end(&node->proto.rx_grant, open->length);
	open->message = NULL;
	deliver(node, piece->message);
	return RDSIB_OK;
}

static enum rdsib_failure take_packet(struct node *node, const struct rdsib_packet *packet,
				      const struct piece *piece)
{
	struct reassembly *open =
		&node->open[port_index(packet->sendport) * PORTS + port_index(packet->recvport)];
	struct rdsib_grant *grant = &node->proto.rx_grant;

	switch (packet->type) {
	case RDSIB_PACKET_DATA:
		if (out_of_memory())
			return RDSIB_FAIL_NO_MEMORY;
		return take_data(node, open, packet, piece);
	case RDSIB_PACKET_ABORT:
		if (!open->message)
			return RDSIB_FAIL_BAD_SEQUENCE;
		rdsib_grant_end(grant, open->length);
		open->message = NULL;
		return RDSIB_OK;
	case RDSIB_PACKET_NO_PORT:
		ledger_arrive(node, piece->message);
		return RDSIB_OK;
	default:
		if (!rdsib_grant_release(grant, packet->remaining))
			return RDSIB_FAIL_BAD_GRANT;
		return RDSIB_OK;
	}
}

static enum rdsib_failure take_packets(struct node *node, struct rdsib_frame_reader *reader,
				       const struct frame *frame)
{
	struct rdsib_proto *proto = &node->proto;
	struct rdsib_packet packet;
	int more;

	if (proto->packets_done)
		took(resumed_mid_frame);
	for (u32 i = 0; (more = rdsib_frame_next(reader, &packet)) > 0; i++) {
		enum rdsib_failure failure;

		if (i < proto->packets_done)
			continue;
		failure = take_packet(node, &packet, &frame->pieces[i]);
		if (failure)
			return failure;
		proto->packets_done++;
	}
	return more ? RDSIB_FAIL_BAD_FRAME : RDSIB_OK;
}

enum rdsib_failure receive_frame(struct node *node, const struct frame *frame)
{
	struct rdsib_proto *proto = &node->proto;
	struct rdsib_frame_reader reader;
	enum rdsib_failure failure;
	bool fresh;

	if (frame->length > proto->packet_size ||
	    !rdsib_frame_open(&reader, frame->bytes, frame->length))
		return RDSIB_FAIL_BAD_FRAME;
	failure = rdsib_window_receive(proto, &frame->header, world.now, &fresh);
	if (proto->link.holding)
		took(credits_held);
	if (failure || !fresh)
		return failure;
	failure = take_packets(node, &reader, frame);
	if (failure)
		return failure;
	rdsib_window_frame_done(proto, world.now);
	require(rdsib_grant_held(&proto->rx_grant) <= RDSIB_MAX_MESSAGE &&
		proto->rx_grant.open_small <= RDSIB_STANDING_GRANT, "reassembly is bounded");
	if (rdsib_window_running_low(proto) && one_in(2))
		rdsib_window_resize(proto,
				    min(2 * proto->link.ring_target, node->settings.max_ring));
	return RDSIB_OK;
}
