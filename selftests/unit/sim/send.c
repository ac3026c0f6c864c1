// SPDX-License-Identifier: GPL-2.0
/* A node's sending side: queues by pair of ports, and the frames made of them. */

#include "sim.h"

struct builder {
	struct node *node;
	struct frame *frame;
	u32 head, bulk;
	bool grant_wanted;
};

/* Returns NULL if the ledger is full. */
struct message *send_queue(struct node *node, u8 type, int from, int to, u32 length)
{
	struct message **tail = &node->flows[from * PORTS + to];

	while (*tail)
		tail = &(*tail)->next;
	*tail = ledger_add(node, type, from * PORTS + to, length);
	return *tail;
}

void send_cancel(struct node *node, int flow)
{
	struct message *message = node->flows[flow];

	if (!message)
		return;
	message->cancelled = true;
	if (!message->framed)
		node->flows[flow] = message->next;
}

bool send_waiting(const struct node *node)
{
	for (int flow = 0; flow < FLOWS; flow++)
		if (node->flows[flow])
			return true;
	return false;
}

static struct frame *kept(const struct node *node, u64 bufid)
{
	return &node->kept[bufid % RDSIB_MAX_CREDITS];
}

void send_reap(struct node *node)
{
	while (node->freed < node->proto.acked) {
		struct frame *frame = kept(node, ++node->freed);

		for (u32 i = 0; i < frame->count; i++)
			if (frame->pieces[i].last)
				ledger_ack(frame->pieces[i].message);
	}
}

/* The stream has ended. Whatever is framed and not acked is in doubt. */
void send_forget(struct node *node)
{
	for (u32 i = 0; i < world.message_count; i++) {
		struct message *message = &world.messages[i];
		bool queued = node->flows[message->flow] == message;

		if (message->sender != node || !message->framed || message->acked)
			continue;
		if (queued)
			node->flows[message->flow] = message->next;
		if (!message->cancelled && !message->in_doubt)
			ledger_doubt(message);
	}
	node->freed = 0;
}

/* The payload that one more packet, with a cookie and padding, could carry. */
static u32 room(const struct builder *builder)
{
	u32 used = builder->head + builder->bulk + RDSIB_PACKET_ALIGN +
		   rdsib_packet_header_size(RDSIB_PACKET_COOKIE);

	return builder->node->proto.packet_size - min(used, builder->node->proto.packet_size);
}

static bool full(const struct builder *builder)
{
	return builder->frame->count == FRAME_PACKETS || !room(builder);
}

static void put(struct builder *builder, struct rdsib_packet packet, struct piece piece)
{
	if (piece.message) {
		packet.sendport = port_numbers[piece.message->flow / PORTS];
		packet.recvport = port_numbers[piece.message->flow % PORTS];
	}
	if (packet.datalen > MAX_INLINE)
		packet.flags |= RDSIB_PACKET_BULK;
	builder->head += rdsib_packet_encode(builder->frame->bytes + builder->head, &packet);
	if (packet.flags & RDSIB_PACKET_BULK)
		builder->bulk += packet.datalen;
	else
		builder->head += ALIGN(packet.datalen, RDSIB_PACKET_ALIGN);
	builder->frame->pieces[builder->frame->count++] = piece;
}

static void put_release(struct builder *builder)
{
	struct rdsib_grant *grant = &builder->node->proto.tx_grant;
	struct rdsib_packet packet = {
		.type = RDSIB_PACKET_RELEASE, .remaining = rdsib_grant_unused(grant),
	};

	if (!packet.remaining)
		return;
	rdsib_grant_release(grant, packet.remaining);
	put(builder, packet, (struct piece) {});
	took(released);
}

static void put_abort(struct builder *builder, struct message *message)
{
	put(builder, (struct rdsib_packet) { .type = RDSIB_PACKET_ABORT },
	    (struct piece) { .message = message });
	rdsib_grant_end(&builder->node->proto.tx_grant, message->length);
	builder->node->flows[message->flow] = message->next;
	took(aborted);
}

static void put_piece(struct builder *builder, struct message *message, u32 datalen)
{
	struct rdsib_packet packet = {
		.type = message->type,
		.datalen = datalen,
		.remaining = message->length - message->framed - datalen,
	};

	if (!message->framed && message->type == RDSIB_PACKET_DATA)
		packet.flags = RDSIB_PACKET_FIRST | (message->report ? RDSIB_PACKET_REPORT : 0);
	put(builder, packet, (struct piece) { message, message->framed, !packet.remaining });
	if (!packet.remaining) {
		builder->node->flows[message->flow] = message->next;
		if (message->framed)
			rdsib_grant_end(&builder->node->proto.tx_grant, message->length);
	}
	/* Even an empty message must show that it has been framed. */
	message->framed += datalen ?: 1;
}

static bool open_message(struct builder *builder, const struct message *message)
{
	struct rdsib_proto *proto = &builder->node->proto;

	if (rdsib_grant_covers(&proto->tx_grant, message->length)) {
		rdsib_grant_begin(&proto->tx_grant, message->length);
		return true;
	}
	if (rdsib_grant_needed(message->length)) {
		put_release(builder);
		rdsib_control_ask_grant(proto, message->length);
	}
	return false;
}

static void offer_message(struct builder *builder, struct message *message)
{
	const struct rdsib_proto *proto = &builder->node->proto;
	u32 left = message->length - message->framed;

	if (!message->framed) {
		if (rdsib_proto_closing(proto) ||
		    rdsib_stall_view_has(&proto->stalled, port_numbers[message->flow % PORTS]))
			return;
		builder->grant_wanted |= rdsib_grant_needed(left);
	}
	if (message->cancelled)
		put_abort(builder, message);
	else if (left <= room(builder))
		put_piece(builder, message, left);
	else if (room(builder) >= RDSIB_MIN_PIECE &&
		 (message->framed || open_message(builder, message)))
		put_piece(builder, message, one_in(4) ? RDSIB_MIN_PIECE : room(builder));
}

static bool build(struct node *node, struct frame *frame)
{
	struct builder builder = { .node = node, .frame = frame, .head = sizeof(frame->header) };
	u32 first = below(FLOWS);

	frame->count = 0;
	for (u32 i = 0; i < FLOWS && !full(&builder); i++)
		if (node->flows[(first + i) % FLOWS])
			offer_message(&builder, node->flows[(first + i) % FLOWS]);
	if (!full(&builder) && !builder.grant_wanted)
		put_release(&builder);
	frame->header.bulk_length = cpu_to_be16(builder.bulk);
	frame->length = builder.head + builder.bulk;
	return frame->count;
}

static void post(struct node *node, u64 bufid)
{
	struct frame *frame = fabric_post_frame(node->end);

	*frame = bufid ? *kept(node, bufid) : (struct frame) { .length = sizeof(frame->header) };
	rdsib_window_stamp(&node->proto, &frame->header, bufid, one_in(16), world.now);
}

void send_frames(struct node *node)
{
	struct rdsib_proto *proto = &node->proto;

	for (;;) {
		switch (rdsib_window_next(proto)) {
		case RDSIB_NEXT_NONE:
			if (proto->built - proto->acked >= proto->link.config.send_buffers)
				rdsib_window_want_ack(proto);
			return;
		case RDSIB_NEXT_REPLAY:
			post(node, proto->link.posted + 1);
			took(replayed);
			break;
		case RDSIB_NEXT_EMPTY:
			post(node, 0);
			took(empty_frame);
			break;
		case RDSIB_NEXT_NEW:
			if (!build(node, kept(node, proto->built + 1)))
				return;
			post(node, ++proto->built);
			require(proto->built - proto->acked <= proto->link.config.send_buffers,
				"the frames kept for replay are bounded");
		}
	}
}
