// SPDX-License-Identifier: GPL-2.0
/* The codec. It checks all that can be checked without a session's state. */

#include <linux/errno.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "proto/wire.h"

static_assert(sizeof(struct rdsib_wire_request) <= 56);
static_assert(sizeof(struct rdsib_wire_control) == RDSIB_CONTROL_SIZE);
static_assert(sizeof(struct rdsib_wire_frame) % RDSIB_PACKET_ALIGN == 0);

void rdsib_request_encode(struct rdsib_wire_request *wire, const struct rdsib_request *request)
{
	*wire = (struct rdsib_wire_request) {
		.magic = cpu_to_be32(RDSIB_MAGIC),
		.version = RDSIB_WIRE_VERSION,
		.lane = request->lane,
		.tos = request->tos,
		.flags = request->second_path ? RDSIB_REQUEST_SECOND_PATH : 0,
		.incarnation = cpu_to_be64(request->incarnation),
		.token = cpu_to_be64(request->token),
		.link_id = cpu_to_be64(request->link_id),
	};
}

enum rdsib_reject rdsib_request_decode(struct rdsib_request *request, const void *data, size_t len)
{
	const struct rdsib_wire_request *wire = data;

	if (len < sizeof(*wire) || wire->magic != cpu_to_be32(RDSIB_MAGIC))
		return RDSIB_REJECT_MALFORMED;
	if (wire->version != RDSIB_WIRE_VERSION)
		return RDSIB_REJECT_VERSION;
	if (wire->lane >= RDSIB_LANES || !wire->incarnation)
		return RDSIB_REJECT_MALFORMED;

	*request = (struct rdsib_request) {
		.lane = wire->lane,
		.tos = wire->tos,
		.second_path = wire->flags & RDSIB_REQUEST_SECOND_PATH,
		.incarnation = be64_to_cpu(wire->incarnation),
		.token = be64_to_cpu(wire->token),
		.link_id = be64_to_cpu(wire->link_id),
	};
	return RDSIB_ACCEPT;
}

void rdsib_answer_encode(struct rdsib_wire_answer *wire, enum rdsib_reject reject, u64 link_id)
{
	*wire = (struct rdsib_wire_answer) {
		.magic = cpu_to_be32(RDSIB_MAGIC),
		.version = RDSIB_WIRE_VERSION,
		.reject = reject,
		.link_id = cpu_to_be64(link_id),
	};
}

static bool is_answer(const struct rdsib_wire_answer *wire, size_t len)
{
	return len >= sizeof(*wire) && wire->magic == cpu_to_be32(RDSIB_MAGIC);
}

enum rdsib_failure rdsib_reply_decode(u64 *link_id, const void *data, size_t len)
{
	const struct rdsib_wire_answer *wire = data;

	if (!is_answer(wire, len) || wire->reject)
		return RDSIB_FAIL_BAD_HANDSHAKE;
	if (wire->version != RDSIB_WIRE_VERSION)
		return RDSIB_FAIL_PEER_VERSION;
	*link_id = be64_to_cpu(wire->link_id);
	return RDSIB_OK;
}

enum rdsib_failure rdsib_reject_decode(const void *data, size_t len)
{
	static const u8 failures[] = {
		[RDSIB_REJECT_VERSION] = RDSIB_FAIL_PEER_VERSION,
		[RDSIB_REJECT_DENIED] = RDSIB_FAIL_PEER_DENIED,
		[RDSIB_REJECT_BUSY] = RDSIB_FAIL_PEER_BUSY,
		[RDSIB_REJECT_NO_SESSION] = RDSIB_FAIL_NO_SESSION,
		/* After either of these, the peer's own request follows. */
		[RDSIB_REJECT_CROSSED] = RDSIB_FAIL_CROSSED,
		[RDSIB_REJECT_TOKEN] = RDSIB_FAIL_CROSSED,
	};
	const struct rdsib_wire_answer *wire = data;

	if (!is_answer(wire, len) || wire->reject >= ARRAY_SIZE(failures))
		return RDSIB_FAIL_REJECTED;
	return failures[wire->reject] ?: RDSIB_FAIL_REJECTED;
}

static bool hello_well_formed(const struct rdsib_wire_hello *hello)
{
	return hello->incarnation && hello->token &&
	       rdsib_packet_size_valid(be32_to_cpu(hello->packet_size)) &&
	       be32_to_cpu(hello->timeout_ms) >= RDSIB_MIN_TIMEOUT_MS;
}

static bool op_kind_known(const struct rdsib_wire_op *op)
{
	return op->kind >= RDSIB_OP_READ && op->kind <= RDSIB_OP_COMPARE_SWAP;
}

/* A body of fixed size may be longer than we know, so that it can grow. */
bool rdsib_control_well_formed(const struct rdsib_wire_control *control, size_t len)
{
	if (len < RDSIB_CONTROL_HEADER || len > sizeof(*control))
		return false;
	len -= RDSIB_CONTROL_HEADER;

	switch (control->code) {
	case RDSIB_STALL:
	case RDSIB_UNSTALL:
		return len && len % sizeof(control->ports[0]) == 0;
	case RDSIB_STALL_PORTS ... RDSIB_HEARTBEAT:
	case RDSIB_READY:
	case RDSIB_ACK:
		return true;
	case RDSIB_CLOSE_SESSION:
	case RDSIB_GRANT_ASK ... RDSIB_SHRINK:
		return len >= sizeof(control->number);
	case RDSIB_HELLO:
		return len >= sizeof(control->hello) && hello_well_formed(&control->hello);
	case RDSIB_ADDRESSES:
		return len <= sizeof(control->addresses) &&
		       len % sizeof(control->addresses[0]) == 0;
	case RDSIB_OP_REQUEST:
		return len >= sizeof(control->op) && op_kind_known(&control->op);
	case RDSIB_OP_RESULT:
		return len >= sizeof(control->result);
	case RDSIB_RECEIPTS:
		return len == sizeof(control->receipts.count) || len >= sizeof(control->receipts);
	default:
		return false;
	}
}

void rdsib_ack_word_encode(struct rdsib_wire_ack_word *word, u64 ack)
{
	word->ack = cpu_to_be64(ack);
	word->complement = cpu_to_be64(~ack);
}

/* Returns 0, which acks nothing, for a torn word. */
u64 rdsib_ack_word_decode(const struct rdsib_wire_ack_word *word)
{
	return word->ack == ~word->complement ? be64_to_cpu(word->ack) : 0;
}

/* Immediate data travels in the last packet of a SEND, so this ties a frame's end to its start. */
__be32 rdsib_frame_tag(const struct rdsib_wire_frame *header, u32 len)
{
	return cpu_to_be32((u32)be64_to_cpu(header->bufid) << 16 | (u16)len);
}

bool rdsib_frame_open(struct rdsib_frame_reader *reader, const void *frame, size_t len)
{
	const struct rdsib_wire_frame *header = frame;
	u32 bulk_length;

	if (len < sizeof(*header) || len > RDSIB_MAX_PACKET_SIZE)
		return false;
	bulk_length = be16_to_cpu(header->bulk_length);
	if (bulk_length > len - sizeof(*header))
		return false;

	reader->frame = frame;
	reader->head = sizeof(*header);
	reader->head_end = len - bulk_length;
	reader->bulk = reader->head_end;
	reader->bulk_end = len;
	/* A frame has a buffer id exactly when it has contents. */
	return !header->bufid == (len == sizeof(*header));
}

static bool step_well_formed(const struct rdsib_wire_op *op, u32 datalen)
{
	if (op->kind == RDSIB_OP_WRITE)
		return datalen == be32_to_cpu(op->rdma.length);
	if (op->kind == RDSIB_OP_READ && be32_to_cpu(op->rdma.length) > RDSIB_MAX_FRAMED_READ)
		return false;
	return op_kind_known(op) && !datalen;
}

static bool packet_well_formed(const struct rdsib_packet *packet)
{
	if (packet->flags & RDSIB_PACKET_COOKIE && !(packet->flags & RDSIB_PACKET_FIRST))
		return false;

	switch (packet->type) {
	case RDSIB_PACKET_GROUP:
		if (packet->recvport != RDSIB_GROUP_PORT)
			return false;
		fallthrough;
	case RDSIB_PACKET_FOLLOWER:
		if (!(packet->flags & RDSIB_PACKET_COOKIE))
			return false;
		fallthrough;
	case RDSIB_PACKET_DATA:
		return packet->remaining <= RDSIB_MAX_MESSAGE - packet->datalen &&
		       (!packet->remaining || packet->datalen >= RDSIB_MIN_PIECE);
	case RDSIB_PACKET_ABORT:
	case RDSIB_PACKET_NO_PORT:
		return !packet->datalen && !packet->remaining;
	case RDSIB_PACKET_RELEASE:
	case RDSIB_PACKET_NOTE:
		return !packet->datalen;
	case RDSIB_PACKET_STEP:
		return step_well_formed(packet->body, packet->datalen);
	case RDSIB_PACKET_RESULT:
		return true;
	default:
		return false;
	}
}

/* Move @cursor over @len bytes, if they lie before @end. */
static bool reader_advance(u32 *cursor, u32 end, u32 len)
{
	if (len > end - *cursor)
		return false;
	*cursor += len;
	return true;
}

/* Returns 1 with the next packet, 0 at the frame's end, or -EBADMSG. */
int rdsib_frame_next(struct rdsib_frame_reader *reader, struct rdsib_packet *packet)
{
	const struct rdsib_wire_packet *wire = (const void *)(reader->frame + reader->head);
	__be64 cookie = 0;
	bool fits;

	if (reader->head == reader->head_end)
		return reader->bulk == reader->bulk_end ? 0 : -EBADMSG;
	if (!reader_advance(&reader->head, reader->head_end, sizeof(*wire)))
		return -EBADMSG;
	if (wire->flags & RDSIB_PACKET_COOKIE) {
		if (!reader_advance(&reader->head, reader->head_end, sizeof(cookie)))
			return -EBADMSG;
		memcpy(&cookie, wire + 1, sizeof(cookie));
	}
	packet->body = reader->frame + reader->head;
	if (!reader_advance(&reader->head, reader->head_end, rdsib_packet_body_size(wire->type)))
		return -EBADMSG;

	packet->type = wire->type;
	packet->flags = wire->flags;
	packet->datalen = be16_to_cpu(wire->datalen);
	packet->sendport = be16_to_cpu(wire->sendport);
	packet->recvport = be16_to_cpu(wire->recvport);
	packet->remaining = be32_to_cpu(wire->remaining);
	packet->cookie = be64_to_cpu(cookie);

	if (packet->flags & RDSIB_PACKET_BULK) {
		packet->offset = reader->bulk;
		fits = reader_advance(&reader->bulk, reader->bulk_end, packet->datalen);
	} else {
		packet->offset = reader->head;
		fits = reader_advance(&reader->head, reader->head_end,
				      ALIGN(packet->datalen, RDSIB_PACKET_ALIGN));
	}
	return fits && packet_well_formed(packet) ? 1 : -EBADMSG;
}

/* Write the packet's header, and return its size. */
size_t rdsib_packet_encode(void *dest, const struct rdsib_packet *packet)
{
	size_t size = rdsib_packet_header_size(packet->type, packet->flags);
	size_t body = rdsib_packet_body_size(packet->type);
	__be64 cookie = cpu_to_be64(packet->cookie);
	struct rdsib_wire_packet *wire = dest;

	wire->type = packet->type;
	wire->flags = packet->flags;
	wire->datalen = cpu_to_be16(packet->datalen);
	wire->sendport = cpu_to_be16(packet->sendport);
	wire->recvport = cpu_to_be16(packet->recvport);
	wire->remaining = cpu_to_be32(packet->remaining);
	if (packet->flags & RDSIB_PACKET_COOKIE)
		memcpy(wire + 1, &cookie, sizeof(cookie));
	if (body)
		memcpy((u8 *)dest + size - body, packet->body, body);
	return size;
}
