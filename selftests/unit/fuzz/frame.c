// SPDX-License-Identifier: GPL-2.0
/* The raw peer's frames. */

#include "fuzz/fuzz.h"

#define HEADER		sizeof(struct rdsib_wire_frame)
#define PAYLOAD_BYTE	0x11

/* A frame may overrun the agreed size. */
struct frame {
	u32 len;
	u32 bulk;			/* bytes that are still to be appended */
	union {
		struct rdsib_wire_frame header;
		u8 bytes[RDSIB_MAX_PACKET_SIZE];
	};
};

static struct frame building, last;

static void start_frame(struct frame *frame)
{
	frame->len = HEADER;
	frame->bulk = 0;
	frame->header = (struct rdsib_wire_frame) {};
}

void frames_begin(void)
{
	start_frame(&building);
	start_frame(&last);
}

static void append_payload(struct frame *frame, u32 len)
{
	memset(frame->bytes + frame->len, PAYLOAD_BYTE, len);
	frame->len += len;
}

/* The checks see the frame after any patch. The node takes the packets before a bad one too. */
static void note_frame(const void *frame, size_t len)
{
	struct rdsib_frame_reader reader;
	struct rdsib_packet packet;

	if (!rdsib_frame_open(&reader, frame, len))
		return;
	while (rdsib_frame_next(&reader, &packet) > 0) {
		if (packet.type == RDSIB_PACKET_STEP)
			request_note_step(packet.body);
		if (packet.type == RDSIB_PACKET_NOTE)
			bound_add_note();
		lengths_note_packet(&packet);
	}
}

static void post_bytes(struct raw_link *link, const struct step *step, const void *bytes, u32 len)
{
	struct rdsib_pool *pool = len <= raw.pool->size ? raw.pool :
				  rdsib_pool_create(len, GFP_ATOMIC);
	struct rdsib_buf *buf = rdsib_pool_take(pool, GFP_ATOMIC);

	memcpy(buf->data, bytes, len);
	apply_patch(step, buf->data, len);
	note_frame(buf->data, len);
	link->data.sent++;
	if (!rdsib_link_reserve(link->link)) {
		rdsib_link_queue_frame(link->link, &(struct rdsib_span) { buf, buf->data, len }, 1,
				       len);
		rdsib_link_signal_last(link->link);
		rdsib_link_post_queued(link->link);
	}
	rdsib_buf_put(buf);
}

/* Returns false if the frame cannot go. */
static bool send_frame(const struct step *step, struct frame *frame)
{
	struct raw_link *link = raw_await_credit(step, RDSIB_LANE_DATA);

	if (!link || !script_afford(frame->len))
		return false;
	spin_lock_bh(&raw.lock);
	frame->header.ack = cpu_to_be64(control_current_ack());
	frame->header.data_limit = cpu_to_be32(control_data_limit(link));
	frame->header.barrier = cpu_to_be32(link->control.sent);
	frame->header.flags = (step->flags & ACK_AT_ONCE) ? RDSIB_FRAME_ACK_NOW : 0;
	post_bytes(link, step, frame->bytes, frame->len);
	spin_unlock_bh(&raw.lock);
	return true;
}

static bool finish_frame(const struct step *step)
{
	bool sent;

	building.header.bufid = cpu_to_be64(raw.stream.sent + 1);
	building.header.bulk_length = cpu_to_be16(building.bulk);
	append_payload(&building, building.bulk);
	sent = send_frame(step, &building);
	if (sent) {
		raw.stream.sent++;
		memcpy(&last, &building, offsetof(struct frame, bytes) + building.len);
	}
	start_frame(&building);
	return sent;
}

/* Returns the payload that fits in the frame, if that may have @size bytes. */
static u32 room_for_payload(u32 size, u8 type, u8 flags)
{
	u32 used = building.len + building.bulk + rdsib_packet_header_size(type, flags);

	return size > used ? (size - used) & -RDSIB_PACKET_ALIGN : 0;
}

/* Returns the payload that @packet could bring in the frame that is being built. */
u32 frame_room(const struct step *step, const struct rdsib_packet *packet)
{
	u32 size = min(packet_size_of(setup.node_packet_order),
		       packet_size_of(setup.peer_packet_order));

	return room_for_payload((step->flags & OVERDRAW) ? RDSIB_MAX_PACKET_SIZE : size,
				packet->type, packet->flags);
}

static bool is_data(const struct rdsib_packet *packet)
{
	return packet->type == RDSIB_PACKET_DATA || packet->type == RDSIB_PACKET_FOLLOWER ||
	       packet->type == RDSIB_PACKET_GROUP;
}

/* A first packet begins a message of @size bytes. A later one takes @size, or all that fits. */
static void cut_data(const struct step *step, struct rdsib_packet *packet, u32 *remaining)
{
	u32 room = frame_room(step, packet);

	if (packet->flags & RDSIB_PACKET_FIRST)
		*remaining = scaled(step->size);
	else if (step->size)
		room = min(room, scaled(step->size));
	packet->datalen = min(room, *remaining);
	*remaining -= packet->datalen;
	packet->remaining = *remaining;
}

/* A follower always needs a cookie, so here that flag takes it away. */
static void make_follower(const struct step *step, struct rdsib_packet *packet)
{
	packet->type = RDSIB_PACKET_FOLLOWER;
	packet->flags = (packet->flags | RDSIB_PACKET_FIRST) ^ RDSIB_PACKET_COOKIE;
	packet->cookie = raw.next_id - 1 - step->amount;
}

/* So does a message for a group. */
static void make_group_packet(const struct step *step, struct rdsib_packet *packet)
{
	packet->type = RDSIB_PACKET_GROUP;
	packet->flags = (packet->flags | RDSIB_PACKET_FIRST) ^ RDSIB_PACKET_COOKIE;
	packet->cookie = raw.stream.member + step->amount;
}

static struct rdsib_packet compose_packet(const struct step *step)
{
	enum packet_kind kind = step->kind % PACKET_KINDS;
	u8 pair = step->target % (PORTS * PORTS);
	struct rdsib_packet packet = {
		.type = kind <= PACKET_NEXT ? RDSIB_PACKET_DATA : kind,
		.flags = step->flags & (IN_BULK | WITH_REPORT | WITH_COOKIE),
		.sendport = port_number(pair / PORTS),
		.recvport = port_number(pair),
		.cookie = area_pick_cookie(step->amount),
	};

	if (kind == PACKET_FIRST || (step->flags & WITH_COOKIE))
		packet.flags |= RDSIB_PACKET_FIRST;
	/* Without a cookie, @amount is the distance between the sending ports of the repeats. */
	if (kind == PACKET_FIRST && !(step->flags & WITH_COOKIE))
		packet.sendport += step->amount * step->repeats;
	if (kind == PACKET_FOLLOWER)
		make_follower(step, &packet);
	if (kind == PACKET_GROUP)
		make_group_packet(step, &packet);
	if (step->flags & WITH_RECEIPT)
		packet.flags |= RDSIB_PACKET_RECEIPT;
	if (step->target & TO_GROUP_PORT || kind == PACKET_GROUP)
		packet.recvport = RDSIB_GROUP_PORT;
	if (is_data(&packet))
		cut_data(step, &packet, &raw.stream.remaining[pair]);
	if (kind == PACKET_RELEASE)
		packet.remaining = scaled(step->size);
	packet.remaining += step->skew;
	if (is_data(&packet))
		raw.stream.remaining[pair] = packet.remaining;
	return packet;
}

/* A frame that is held has room for any header. Returns false if the frame could not go. */
bool frame_add(const struct step *step, const struct rdsib_packet *packet)
{
	bool full = packet->remaining > 0 && is_data(packet);

	building.len += rdsib_packet_encode(building.bytes + building.len, packet);
	if (packet->flags & RDSIB_PACKET_BULK)
		building.bulk += packet->datalen;
	else
		append_payload(&building, ALIGN(packet->datalen, RDSIB_PACKET_ALIGN));
	if (step->flags & HOLD && !full &&
	    room_for_payload(RDSIB_MAX_PACKET_SIZE, RDSIB_PACKET_STEP, 0))
		return true;
	return finish_frame(step);
}

/* Returns whether to repeat the step. */
bool frame_add_packet(const struct step *step)
{
	struct rdsib_packet packet = compose_packet(step);

	return frame_add(step, &packet) &&
	       (packet.remaining || step->kind != PACKET_NEXT || (step->flags & HOLD));
}

void frame_send_raw(const struct step *step, const u8 *bytes, size_t len)
{
	struct raw_link *link;

	if (!(step->flags & VERBATIM)) {
		start_frame(&building);
		memcpy(building.bytes + HEADER, bytes, len);
		building.len += len;
		building.bulk = step->kind;
		finish_frame(step);
		return;
	}
	link = raw_await_credit(step, RDSIB_LANE_DATA);
	if (!link)
		return;
	spin_lock_bh(&raw.lock);
	post_bytes(link, step, bytes, len);
	spin_unlock_bh(&raw.lock);
}

void frame_replay(const struct step *step)
{
	static struct frame empty = { HEADER };

	if (step->flags & EMPTY)
		send_frame(step, &empty);
	else if (send_frame(step, &last))
		raw.stream.sent = max_t(u64, raw.stream.sent, be64_to_cpu(last.header.bufid));
}
