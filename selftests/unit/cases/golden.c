// SPDX-License-Identifier: GPL-2.0
/* What is sent equals the golden vectors, and the vectors are understood. */

#include "../unit.h"
#include "../vectors.h"

static void check_bytes(const void *data, size_t length, const char *vector)
{
	struct bytes golden = from_hex(vector, 0);
	const u8 *got = data, *want = golden.data;

	CHECK_EQ(length, golden.length);
	for (size_t i = 0; i < length; i++)
		if (got[i] != want[i])
			fail("byte %zu is %02x, expected %02x", i, got[i], want[i]);
}

/* Dirt in the buffer shows a reserved field that is left unwritten. */
static void check_says(const char *vector)
{
	memset(&said, 0xee, sizeof(said));
	say();
	check_bytes(&said, said_length, vector);
}

static void check_hears(const char *vector)
{
	struct bytes bytes = from_hex(vector, 0);

	CHECK_OK(rdsib_control_receive(&proto, bytes.data, bytes.length, now, &restarted));
}

TEST(golden_request)
{
	struct rdsib_request request = {
		.incarnation = 0x0102030405060708, .token = 0x1112131415161718,
		.link_id = 0x2122232425262728, .lane = RDSIB_LANE_DATA, .tos = 0xb8,
		.second_path = true,
	};
	struct rdsib_wire_request wire;
	struct rdsib_request decoded;

	rdsib_request_encode(&wire, &request);
	check_bytes(&wire, sizeof(wire), golden_request);
	CHECK_EQ(rdsib_request_decode(&decoded, &wire, sizeof(wire)), RDSIB_ACCEPT);
	rdsib_request_encode(&wire, &decoded);
	check_bytes(&wire, sizeof(wire), golden_request);
}

TEST(golden_answers)
{
	struct rdsib_wire_answer wire;
	u64 link_id;

	memset(&wire, 0xee, sizeof(wire));
	rdsib_answer_encode(&wire, RDSIB_ACCEPT, 0x2122232425262728);
	check_bytes(&wire, sizeof(wire), golden_reply);
	CHECK_OK(rdsib_reply_decode(&link_id, &wire, sizeof(wire)));
	CHECK_EQ(link_id, 0x2122232425262728);

	rdsib_answer_encode(&wire, RDSIB_REJECT_DENIED, 0);
	check_bytes(&wire, sizeof(wire), golden_reject);
}

TEST(golden_ack_word)
{
	struct rdsib_wire_ack_word word;

	rdsib_ack_word_encode(&word, GOLDEN_ACK);
	check_bytes(&word, sizeof(word), golden_ack_word);
	CHECK_EQ(rdsib_ack_word_decode(&word), GOLDEN_ACK);
}

TEST(golden_hello_sent)
{
	new_session();
	rdsib_proto_renew(&proto, GOLDEN_NUMBER, 0x6162636465666768, 8192);
	proto.peer_incarnation = 0x5152535455565758;
	proto.received = GOLDEN_ACK;
	config.control_ring = 0x104;
	config.ack_addr = 0x7172737475767778;
	config.ack_rkey = 0x81828384;
	config.timeout_ms = 0x10203;
	config.features = RDSIB_FEATURE_PATHS | RDSIB_FEATURE_ATOMICS;
	rdsib_proto_link_up(&proto, &config, now);
	check_says(golden_hello);
}

TEST(golden_hello_heard)
{
	golden_listener();
	check_hears(golden_hello);
	CHECK_EQ(proto.acked, GOLDEN_ACK);
	CHECK_EQ(proto.peer_token, 0x6162636465666768);
	CHECK_EQ(proto.packet_size, 8192);
	CHECK_EQ(proto.link.control.limit, 0x104);
	CHECK_EQ(proto.link.peer_ack_addr, 0x7172737475767778);
	CHECK_EQ(proto.link.peer_ack_rkey, 0x81828384);
	CHECK_EQ(proto.link.features, RDSIB_FEATURE_PATHS | RDSIB_FEATURE_ATOMICS);
}

TEST(golden_control_header)
{
	golden_session();
	check_says(golden_ack);
	check_hears(golden_ack);
	CHECK_EQ(proto.acked, GOLDEN_ACK);
	CHECK_EQ(proto.link.peer_ack_wanted, GOLDEN_BUFID);
	CHECK_EQ(proto.link.control.limit, GOLDEN_CONTROL_LIMIT);
	CHECK_EQ(proto.link.data.limit, GOLDEN_DATA_LIMIT);
}

TEST(golden_ready_and_heartbeat)
{
	golden_session();
	proto.link.ready_sent = false;
	proto.link.ready_received = false;
	check_says(golden_ready);
	now += HEARTBEAT_MS;
	check_says(golden_heartbeat);
	check_hears(golden_ready);
	CHECK(proto.link.ready_received);
	check_hears(golden_heartbeat);
}

TEST(golden_stalls)
{
	golden_session();
	CHECK_EQ(rdsib_stall_news_stall(&stalls.news, 0xfffe), 0);
	CHECK_EQ(rdsib_stall_news_stall(&stalls.news, 0x0102), 0);
	check_says(golden_stall);
	rdsib_stall_news_unstall(&stalls.news, 0xfffe);
	rdsib_stall_news_unstall(&stalls.news, 0x0102);
	check_says(golden_unstall);
	rdsib_stall_news_set_all(&stalls.news, true);
	check_says(golden_stall_ports);
	rdsib_stall_news_set_all(&stalls.news, false);
	check_says(golden_unstall_ports);

	check_hears(golden_stall);
	CHECK(rdsib_stall_view_has(&stalls.view, 0x0102));
	CHECK(rdsib_stall_view_has(&stalls.view, 0xfffe));
	check_hears(golden_stall_ports);
	check_hears(golden_unstall);
	CHECK(rdsib_stall_view_has(&stalls.view, 1));
	check_hears(golden_unstall_ports);
	CHECK(!rdsib_stall_view_any(&stalls.view));
}

TEST(golden_grants)
{
	const u64 before = GOLDEN_NUMBER - MIB;
	const struct rdsib_grant settled = { .asked = before, .granted = before, .used = before };

	golden_session();
	proto.tx_grant = settled;
	proto.rx_grant = settled;
	rdsib_control_ask_grant(&proto, MIB);
	check_says(golden_grant_ask);
	proto.rx_grant.asked = GOLDEN_NUMBER;
	rdsib_control_give_grant(&proto);
	check_says(golden_grant);

	check_hears(golden_grant);
	CHECK_EQ(rdsib_grant_unused(&proto.tx_grant), MIB);
	proto.rx_grant = settled;
	check_hears(golden_grant_ask);
	CHECK_EQ(rdsib_grant_due(&proto.rx_grant), MIB);
}

TEST(golden_shrink)
{
	golden_session();
	proto.link.data.received -= 0x102;
	rdsib_window_resize(&proto, 0x102);
	check_says(golden_shrink);
	check_hears(golden_shrink);
	CHECK_EQ(proto.link.credits_to_keep, 0x102);
}

TEST(golden_close)
{
	golden_session();
	proto.built = GOLDEN_NUMBER;
	proto.acked = GOLDEN_NUMBER;
	proto.close_wanted = true;
	check_says(golden_close_session);
	proto.received = GOLDEN_NUMBER;
	check_hears(golden_close_session);
	CHECK(rdsib_proto_closed(&proto));
}

TEST(golden_receipts)
{
	golden_session();
	proto.link.features |= RDSIB_FEATURE_RECEIPTS;
	proto.receipts = (struct rdsib_receipts) { .asked = GOLDEN_NUMBER, .given = GOLDEN_NUMBER };
	check_says(golden_receipts);
	check_hears(golden_receipts);
	CHECK_EQ(proto.receipts.heard, GOLDEN_NUMBER);
}

TEST(golden_refusals)
{
	struct bytes golden = from_hex(golden_refusals, 126);

	golden_session();
	for (int number = 0; number < 11; number++)
		rdsib_receipts_give(&proto.receipts, number != 1 && number != 10);
	say();
	CHECK_EQ(said_length, golden.length);
	CHECK(!memcmp(&said, golden.data, golden.length));
}

/* The layer above fills in these bodies, so it is their structs that are pinned. */
static void check_body(struct rdsib_wire_control *control, size_t body, const char *vector)
{
	golden_session();
	check_bytes(control, rdsib_control_stamp(&proto, control, body, now), vector);
	check_hears(vector);
}

TEST(golden_addresses)
{
	struct rdsib_wire_control control = {
		.code = RDSIB_ADDRESSES,
		.addresses = {
			{ [10] = 0xff, 0xff, 192, 0, 2, 1 },
			{ 0x20, 0x01, 0x0d, 0xb8, [15] = 2 },
		},
	};

	check_body(&control, 2 * sizeof(control.addresses[0]), golden_addresses);
}

TEST(golden_operations)
{
	struct rdsib_wire_control control = { .code = RDSIB_OP_REQUEST };

	control.op.id = cpu_to_be32(0x41424344);
	control.op.kind = RDSIB_OP_WRITE;
	control.op.cookie = cpu_to_be64(0x5152535455565758);
	control.op.offset = cpu_to_be64(0x6162636465666768);
	control.op.rdma.addr = cpu_to_be64(0x7172737475767778);
	control.op.rdma.rkey = cpu_to_be32(0x81828384);
	control.op.rdma.length = cpu_to_be32(0x10203);
	control.op.rdma.rest = cpu_to_be32(0x40506);
	check_body(&control, sizeof(control.op), golden_op_write);

	control.op.kind = RDSIB_OP_COMPARE_SWAP;
	control.op.atomic.value = cpu_to_be64(0x7172737475767778);
	control.op.atomic.mask = cpu_to_be64(0x8182838485868788);
	control.op.atomic.compare = cpu_to_be64(0x9192939495969798);
	control.op.atomic.compare_mask = cpu_to_be64(0xa1a2a3a4a5a6a7a8);
	check_body(&control, sizeof(control.op), golden_op_swap);

	control.code = RDSIB_OP_RESULT;
	control.result.id = cpu_to_be32(0x41424344);
	control.result.refused = cpu_to_be32(0x51525354);
	control.result.value = cpu_to_be64(0x6162636465666768);
	check_body(&control, sizeof(control.result), golden_op_result);
}

struct packet_row {
	const char *name;
	struct rdsib_packet packet;
	const char *payload;
};

static const struct packet_row *row, packets[] = {
	{ "inline", { .type = RDSIB_PACKET_DATA, .flags = RDSIB_PACKET_FIRST | RDSIB_PACKET_REPORT,
		      .datalen = 5, .sendport = 0x0102, .recvport = 0x0304 }, "hello" },
	{ "cookie", { .type = RDSIB_PACKET_DATA, .cookie = 0x5152535455565758,
		      .flags = RDSIB_PACKET_FIRST | RDSIB_PACKET_BULK | RDSIB_PACKET_COOKIE,
		      .datalen = 3, .sendport = 0x0506, .recvport = 0x0708 }, "abc" },
	{ "last piece", { .type = RDSIB_PACKET_DATA, .flags = RDSIB_PACKET_BULK,
			  .datalen = 2, .sendport = 0x090a, .recvport = 0x0b0c }, "de" },
	{ "abort", { .type = RDSIB_PACKET_ABORT, .sendport = 0x0d0e, .recvport = 0x0f10 }, "" },
	{ "no port", { .type = RDSIB_PACKET_NO_PORT, .sendport = 0x1112, .recvport = 0x1314 }, "" },
	{ "release", { .type = RDSIB_PACKET_RELEASE, .remaining = 0xa1a2a3 }, "" },
};

/* Returns the frame's new length. The caller adds the bulk. */
static size_t put_packet(u8 *frame, size_t length)
{
	length += rdsib_packet_encode(frame + length, &row->packet);
	if (row->packet.flags & RDSIB_PACKET_BULK)
		return length;
	memcpy(frame + length, row->payload, row->packet.datalen);
	return length + ALIGN(row->packet.datalen, RDSIB_PACKET_ALIGN);
}

static void check_next_packet(struct rdsib_frame_reader *reader)
{
	struct rdsib_packet packet;

	CHECK_EQ(rdsib_frame_next(reader, &packet), 1);
	CHECK_EQ(packet.type, row->packet.type);
	CHECK_EQ(packet.flags, row->packet.flags);
	CHECK_EQ(packet.datalen, row->packet.datalen);
	CHECK_EQ(packet.sendport, row->packet.sendport);
	CHECK_EQ(packet.recvport, row->packet.recvport);
	CHECK_EQ(packet.remaining, row->packet.remaining);
	CHECK_EQ(packet.cookie, row->packet.cookie);
	CHECK(!memcmp(reader->frame + packet.offset, row->payload, packet.datalen));
	if (row->packet.body)
		CHECK(!memcmp(packet.body, row->packet.body, rdsib_packet_body_size(packet.type)));
}

TEST(golden_frames_sent)
{
	u8 frame[RDSIB_CONTROL_SIZE] = {};
	size_t length = sizeof(posted);

	golden_session();
	memset(&posted, 0xee, sizeof(posted));
	posted.bulk_length = 0;
	post_frame(0, false);
	check_bytes(&posted, sizeof(posted), golden_empty_frame);

	posted.bulk_length = cpu_to_be16(5);
	post_frame(GOLDEN_BUFID, true);
	memcpy(frame, &posted, sizeof(posted));
	for_each_row(row, packets)
		length = put_packet(frame, length);
	memcpy(frame + length, "abcde", 5);
	check_bytes(frame, length + 5, golden_frame);
}

TEST(golden_frame_heard)
{
	struct bytes frame = from_hex(golden_frame, 0);
	struct rdsib_frame_reader reader;
	struct rdsib_packet packet;

	golden_receiver();
	CHECK(rdsib_frame_open(&reader, frame.data, frame.length));
	CHECK_OK(rdsib_window_receive(&proto, frame.data, now, &fresh));
	CHECK(fresh);
	CHECK_EQ(proto.acked, GOLDEN_ACK);
	CHECK_EQ(proto.link.data.limit, GOLDEN_DATA_LIMIT);
	CHECK_EQ(proto.link.peer_ack_wanted, GOLDEN_BUFID);
	for_each_row(row, packets)
		check_next_packet(&reader);
	CHECK_EQ(rdsib_frame_next(&reader, &packet), 0);
}

#define BE32(number)	__constant_cpu_to_be32(number)
#define BE64(number)	__constant_cpu_to_be64(number)

static const struct rdsib_wire_op write_step = {
	.id = BE32(0x41424344), .kind = RDSIB_OP_WRITE,
	.cookie = BE64(0x5152535455565758), .offset = BE64(0x6162636465666768),
	.rdma = { .length = BE32(5), .rest = BE32(0x40506) },
}, swap_step = {
	.id = BE32(0x41424345), .kind = RDSIB_OP_COMPARE_SWAP,
	.cookie = BE64(0x5152535455565758), .offset = BE64(0x6162636465666768),
	.atomic = { .value = BE64(0x7172737475767778), .mask = BE64(0x8182838485868788),
		    .compare = BE64(0x9192939495969798), .compare_mask = BE64(0xa1a2a3a4a5a6a7a8) },
};

static const struct rdsib_wire_result refusal = {
	.id = BE32(0x41424344), .refused = BE32(0x51525354), .value = BE64(0x6162636465666768),
}, read_result = { .id = BE32(0x41424346) };

static const struct packet_row op_packets[] = {
	{ "write", { .type = RDSIB_PACKET_STEP, .body = &write_step, .datalen = 5 }, "hello" },
	{ "follower", { .type = RDSIB_PACKET_FOLLOWER, .cookie = 0x41424344,
			.flags = RDSIB_PACKET_FIRST | RDSIB_PACKET_COOKIE,
			.datalen = 3, .sendport = 0x0102, .recvport = 0x0304 }, "abc" },
	{ "swap", { .type = RDSIB_PACKET_STEP, .body = &swap_step }, "" },
	{ "refusal", { .type = RDSIB_PACKET_RESULT, .body = &refusal }, "" },
	{ "read", { .type = RDSIB_PACKET_RESULT, .body = &read_result,
		    .flags = RDSIB_PACKET_BULK, .datalen = 2 }, "de" },
};

TEST(golden_framed_operations_sent)
{
	u8 frame[MAX_VECTOR] = {};
	size_t length = sizeof(posted);

	golden_session();
	posted.bulk_length = cpu_to_be16(2);
	post_frame(GOLDEN_BUFID, false);
	memcpy(frame, &posted, sizeof(posted));
	for_each_row(row, op_packets)
		length = put_packet(frame, length);
	memcpy(frame + length, "de", 2);
	check_bytes(frame, length + 2, golden_op_frame);
}

TEST(golden_framed_operations_heard)
{
	struct bytes frame = from_hex(golden_op_frame, 0);
	struct rdsib_frame_reader reader;
	struct rdsib_packet packet;

	CHECK(rdsib_frame_open(&reader, frame.data, frame.length));
	for_each_row(row, op_packets)
		check_next_packet(&reader);
	CHECK_EQ(rdsib_frame_next(&reader, &packet), 0);
}

static const struct rdsib_wire_note leave = {
	.kind = RDSIB_NOTE_LEAVE, .reason = 2, .port = __constant_cpu_to_be16(0x0102),
	.taken = BE32(0x41424344), .id = BE64(0x5152535455565758), .unread = BE32(0x61626364),
	.group_port = __constant_cpu_to_be16(0x7172), .tos = 0xb8,
	.group = { [10] = 0xff, 0xff, 233, 252, 0, 1 }, .addr = { [10] = 0xff, 0xff, 192, 0, 2, 1 },
};

static const struct packet_row group_packets[] = {
	{ "note", { .type = RDSIB_PACKET_NOTE, .body = &leave }, "" },
	{ "group", { .type = RDSIB_PACKET_GROUP, .cookie = 0x5152535455565758,
		     .flags = RDSIB_PACKET_FIRST | RDSIB_PACKET_COOKIE | RDSIB_PACKET_RECEIPT,
		     .datalen = 3, .sendport = 0x0102, .recvport = RDSIB_GROUP_PORT }, "abc" },
};

TEST(golden_group_frame_sent)
{
	u8 frame[MAX_VECTOR] = {};
	size_t length = sizeof(posted);

	golden_session();
	post_frame(GOLDEN_BUFID, false);
	memcpy(frame, &posted, sizeof(posted));
	for_each_row(row, group_packets)
		length = put_packet(frame, length);
	check_bytes(frame, length, golden_group_frame);
}

TEST(golden_group_frame_heard)
{
	struct bytes frame = from_hex(golden_group_frame, 0);
	struct rdsib_frame_reader reader;
	struct rdsib_packet packet;

	CHECK(rdsib_frame_open(&reader, frame.data, frame.length));
	for_each_row(row, group_packets)
		check_next_packet(&reader);
	CHECK_EQ(rdsib_frame_next(&reader, &packet), 0);
}

/* The numbers that no vector shows by itself. */
TEST(golden_constants)
{
	CHECK_EQ(RDSIB_FEATURE_PATHS, 1);
	CHECK_EQ(RDSIB_FEATURE_REMOTE, 2);
	CHECK_EQ(RDSIB_OP_READ, 1);
	CHECK_EQ(RDSIB_OP_FETCH_ADD, 3);
	CHECK_EQ(RDSIB_REJECT_MALFORMED, 1);
	CHECK_EQ(RDSIB_MAX_OPS, 4);
	CHECK_EQ(RDSIB_MAX_STEP, MIB);
	CHECK_EQ(RDSIB_FEATURE_FRAMED_OPS, 0x20);
	CHECK_EQ(RDSIB_MAX_STEPS, 64);
	CHECK_EQ(RDSIB_MAX_FRAMED_READ, 65536);
	CHECK_EQ(RDSIB_MAX_FRAMED_READS, MIB / 2);
	CHECK_EQ(RDSIB_FEATURE_RECEIPTS, 0x40);
	CHECK_EQ(RDSIB_FEATURE_PRESENCE, 0x80);
	CHECK_EQ(RDSIB_MAX_NOTES, 64);
	CHECK_EQ(RDSIB_MAX_WATCHED, 4096);
	CHECK_EQ(RDSIB_MAX_MEMBERS, 4096);
	CHECK_EQ(RDSIB_MAX_GROUP, 256);
	CHECK_EQ(RDSIB_MAX_FAN_OUT, 1024);
}
