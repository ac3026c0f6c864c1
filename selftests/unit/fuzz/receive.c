// SPDX-License-Identifier: GPL-2.0
/* The raw peer checks the form of what the node sends, and does what its manners leave it to do. */

#include "fuzz/fuzz.h"

static void raise_limit(struct lane_counts *counts, __be32 limit)
{
	if ((s32)(be32_to_cpu(limit) - counts->limit) > 0)
		counts->limit = be32_to_cpu(limit);
}

static void say(struct raw_link *link, enum rdsib_code code)
{
	if ((s32)(link->control.limit - link->control.sent) > 0)
		control_say(link, &(struct step) { .kind = code });
}

/* The peer's own HELLO comes second, so it can name the node only if it has met it before. */
static void take_hello(struct raw_link *link, const struct rdsib_wire_control *control)
{
	const struct rdsib_wire_hello *hello = &control->hello;
	bool names_us = be64_to_cpu(hello->peer_incarnation) == raw.incarnation;

	if (be64_to_cpu(hello->incarnation) != raw.stream.node_incarnation)
		raw.stream = (struct stream) {};
	if (!(raw.manners & NO_GREETING))
		say(link, RDSIB_HELLO);
	if (!(raw.manners & (NO_GREETING | NO_READY)))
		say(link, RDSIB_READY);
	raw.stream.node_incarnation = be64_to_cpu(hello->incarnation);
	raw.stream.node_token = be64_to_cpu(hello->token);
	raw.stream.sent = names_us ? be64_to_cpu(control->ack) : 0;
	link->ack_addr = be64_to_cpu(hello->ack_addr);
	link->ack_rkey = be32_to_cpu(hello->ack_rkey);
}

static void add_to_serve(struct to_serve *queue, const struct rdsib_wire_op *op)
{
	if (queue->count < ARRAY_SIZE(queue->ops))
		queue->ops[queue->count++] = *op;
}

void raw_take_control(struct rdsib_peer *owner, const struct rdsib_wire_control *control,
		      size_t len)
{
	struct raw_link *link = (struct raw_link *)owner;

	sim_require(rdsib_control_well_formed(control, len), "the node sends a bad control packet");
	link->control.received++;
	raise_limit(&link->control, control->control_limit);
	raise_limit(&link->data, control->data_limit);
	switch (control->code) {
	case RDSIB_HELLO:
		take_hello(link, control);
		break;
	case RDSIB_GRANT_ASK:
		raw.stream.node_asked = be64_to_cpu(control->number);
		if (!(raw.manners & NO_GRANTS))
			say(link, RDSIB_GRANT);
		break;
	case RDSIB_OP_REQUEST:
		add_to_serve(&link->requests, &control->op);
		break;
	case RDSIB_OP_RESULT:
		request_check_result(link, &control->result, 0);
		break;
	}
}

/* Returns whether the frame is well formed. Results are checked in a replayed one too. */
static bool take_packets(const struct raw_link *link, const u8 *frame, size_t len, bool fresh)
{
	struct rdsib_frame_reader reader;
	struct rdsib_packet packet;
	int more;

	if (!rdsib_frame_open(&reader, frame, len))
		return false;
	while ((more = rdsib_frame_next(&reader, &packet)) > 0) {
		if (packet.type == RDSIB_PACKET_STEP && fresh)
			add_to_serve(&raw.stream.steps, packet.body);
		if (packet.type == RDSIB_PACKET_NOTE && fresh)
			note_take(packet.body);
		raw.stream.receipts += packet.flags & RDSIB_PACKET_RECEIPT && fresh;
		if (packet.type != RDSIB_PACKET_RESULT)
			continue;
		request_check_result(link, packet.body, packet.datalen);
		areas_check_read(frame + packet.offset, packet.datalen);
	}
	return !more;
}

void raw_take_frame(struct rdsib_peer *owner, struct rdsib_buf *buf, size_t len)
{
	const struct rdsib_wire_frame *header = (const void *)buf->data;
	bool fresh = be64_to_cpu(header->bufid) == raw.stream.received + 1;
	struct raw_link *link = (struct raw_link *)owner;

	sim_require(take_packets(link, buf->data, len, fresh), "the node sends a bad frame");
	link->data.received++;
	link->ack_owed = true;
	raise_limit(&link->data, header->data_limit);
	raw.stream.received += fresh;
}

/* A batch of completions has ended. */
void raw_respond(struct rdsib_peer *owner)
{
	struct raw_link *link = (struct raw_link *)owner;
	bool running_low = link->control.advertised - link->control.received < PEER_CONTROLS / 2;

	if (link->greeted && (link->ack_owed || running_low))
		say(link, RDSIB_ACK);
	if (!link->move.busy)
		sim_wake(link);
}
