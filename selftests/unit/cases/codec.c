// SPDX-License-Identifier: GPL-2.0
/* What the parsers refuse, and what they must tolerate, on either side of each bound. */

#include "../unit.h"
#include "../vectors.h"

#define ID	"0000000000000001"

TEST(request_is_checked)
{
	static const struct {
		const char *name, *hex;
		size_t zeros;
		enum rdsib_reject verdict;
	} rows[] = {
		{ "plain", "52445349 05 00 00 00" ID, 16, RDSIB_ACCEPT },
		{ "padded", "52445349 05 00 00 00" ID, 40, RDSIB_ACCEPT },
		{ "unknown flags", "52445349 05 00 00 fe" ID, 16, RDSIB_ACCEPT },
		{ "one byte", "52", 0, RDSIB_REJECT_MALFORMED },
		{ "short", "52445349 05 00 00 00" ID, 15, RDSIB_REJECT_MALFORMED },
		{ "magic swapped", "49534452 05 00 00 00" ID, 16, RDSIB_REJECT_MALFORMED },
		{ "lane 2", "52445349 05 02 00 00" ID, 16, RDSIB_REJECT_MALFORMED },
		{ "incarnation 0", "52445349 05", 27, RDSIB_REJECT_MALFORMED },
		{ "version 4", "52445349 04 00 00 00" ID, 16, RDSIB_REJECT_VERSION },
		{ "version 6, other fields", "52445349 06 09", 26, RDSIB_REJECT_VERSION },
	}, *row;

	for_each_row(row, rows) {
		struct bytes input = from_hex(row->hex, row->zeros);
		struct rdsib_request request = {};

		CHECK_EQ(rdsib_request_decode(&request, input.data, input.length), row->verdict);
		CHECK(!request.second_path);
	}
}

TEST(answer_is_checked)
{
	static const struct {
		const char *name, *hex;
		size_t zeros;
		enum rdsib_failure as_reply, as_reject;
	} rows[] = {
#define REASON(name, number, failure) \
	{ name, "52445349 05" number, 10, RDSIB_FAIL_BAD_HANDSHAKE, RDSIB_FAIL_##failure }
		{ "plain", "52445349 05", 11, RDSIB_OK, RDSIB_FAIL_REJECTED },
		{ "padded", "52445349 05 00 ffff", 188, RDSIB_OK, RDSIB_FAIL_REJECTED },
		{ "version 6", "52445349 06", 11, RDSIB_FAIL_PEER_VERSION, RDSIB_FAIL_REJECTED },
		{ "short", "52445349 05", 10, RDSIB_FAIL_BAD_HANDSHAKE, RDSIB_FAIL_REJECTED },
		{ "no magic", "52445348 05", 11, RDSIB_FAIL_BAD_HANDSHAKE, RDSIB_FAIL_REJECTED },
		{ "foreign", "00000000 05 03", 10, RDSIB_FAIL_BAD_HANDSHAKE, RDSIB_FAIL_REJECTED },
		REASON("malformed", "01", REJECTED),
		REASON("version", "02", PEER_VERSION),
		REASON("denied", "03", PEER_DENIED),
		REASON("busy", "04", PEER_BUSY),
		REASON("crossed", "05", CROSSED),
		REASON("no session", "06", NO_SESSION),
		REASON("token", "07", CROSSED),
		REASON("unknown reason", "08", REJECTED),
	}, *row;

	for_each_row(row, rows) {
		struct bytes input = from_hex(row->hex, row->zeros);
		u64 link_id;

		CHECK_EQ(rdsib_reply_decode(&link_id, input.data, input.length), row->as_reply);
		CHECK_EQ(rdsib_reject_decode(input.data, input.length), row->as_reject);
	}
}

TEST(control_lengths)
{
	static const struct {
		const char *name, *hex;
		size_t least, most, step;	/* of the body; a step of 0 means never */
	} rows[] = {
		{ "code 0", CONTROL("00"), 0, 0, 0 },
		{ "STALL", golden_stall, 2, 224, 2 },
		{ "UNSTALL", golden_unstall, 2, 224, 2 },
		{ "STALL_PORTS", golden_stall_ports, 0, 224, 1 },
		{ "UNSTALL_PORTS", golden_unstall_ports, 0, 224, 1 },
		{ "HEARTBEAT", golden_heartbeat, 0, 224, 1 },
		{ "CLOSE_SESSION", golden_close_session, 8, 224, 1 },
		{ "HELLO", golden_hello, 48, 224, 1 },
		{ "READY", golden_ready, 0, 224, 1 },
		{ "ACK", golden_ack, 0, 224, 1 },
		{ "GRANT_ASK", golden_grant_ask, 8, 224, 1 },
		{ "GRANT", golden_grant, 8, 224, 1 },
		{ "SHRINK", golden_shrink, 8, 224, 1 },
		{ "ADDRESSES", golden_addresses, 0, 128, 16 },
		{ "OP_REQUEST", golden_op_write, 56, 224, 1 },
		{ "OP_RESULT", golden_op_result, 16, 224, 1 },
		{ "code 17", CONTROL("11"), 0, 0, 0 },
	}, *row;

	for_each_row(row, rows) {
		struct bytes input = from_hex(row->hex, 256);

		for (size_t length = 0; length < 260; length++) {
			bool valid = row->step && length >= 32 + row->least &&
				     length <= 32 + row->most && length % row->step == 0;

			if (rdsib_control_well_formed(input.data, length) != valid)
				fail("%zu bytes should be %s", length, valid ? "taken" : "refused");
		}
	}
}

TEST(receipts_have_a_whole_map_or_none)
{
	struct bytes input = from_hex(golden_receipts, 256);

	for (size_t length = 0; length < 260; length++)
		CHECK_EQ(rdsib_control_well_formed(input.data, length),
			 length == 40 || (length >= 168 && length <= 256));
}

#define HELLO(incarnation, token, packet_size, timeout) \
	CONTROL("07") incarnation ID token ID "00000000" packet_size timeout "ffffffff"
#define ZERO	"0000000000000000"

TEST(control_values)
{
	static const struct {
		const char *name, *hex;
		bool valid;
	} rows[] = {
		{ "least", HELLO(ID, ID, "00001000", "0000001e"), true },
		{ "most", HELLO(ID, ID, "00010000", "ffffffff"), true },
		{ "incarnation 0", HELLO(ZERO, ID, "00001000", "0000001e"), false },
		{ "token 0", HELLO(ID, ZERO, "00001000", "0000001e"), false },
		{ "packet size 2048", HELLO(ID, ID, "00000800", "0000001e"), false },
		{ "packet size 12288", HELLO(ID, ID, "00003000", "0000001e"), false },
		{ "packet size 131072", HELLO(ID, ID, "00020000", "0000001e"), false },
		{ "timeout 29", HELLO(ID, ID, "00001000", "0000001d"), false },
		{ "kind 0", CONTROL("0e") "00000000 00", false },
		{ "kind 1", CONTROL("0e") "00000000 01", true },
		{ "kind 4", CONTROL("0e") "00000000 04", true },
		{ "kind 5", CONTROL("0e") "00000000 05", false },
	}, *row;

	for_each_row(row, rows) {
		struct bytes input = from_hex(row->hex, 56);

		CHECK_EQ(rdsib_control_well_formed(input.data, input.length), row->valid);
	}
}

#define REFUSED	(-1)

static int count_packets(struct bytes frame)
{
	struct rdsib_frame_reader reader;
	struct rdsib_packet packet;
	int count = 0, more;

	if (!rdsib_frame_open(&reader, frame.data, frame.length))
		return REFUSED;
	while ((more = rdsib_frame_next(&reader, &packet)) > 0)
		count++;
	return more ? REFUSED : count;
}

#define FRAME(bulk)	ID ZERO ZERO bulk "00 0000000000"
#define PACKET(type, flags, datalen, remaining)	type flags datalen "0001 0002" remaining
#define NONE		"00000000"

TEST(frame_is_checked)
{
	static const struct {
		const char *name, *hex;
		size_t zeros;
		int packets;
	} rows[] = {
#define INLINE(...)	FRAME("0000") PACKET(__VA_ARGS__)
		{ "empty", "00", 31, 0 },
		{ "short", "00", 30, REFUSED },
		{ "id without contents", FRAME("0000"), 0, REFUSED },
		{ "contents without id", ZERO ZERO ZERO ZERO "01 01", 10, REFUSED },
		{ "bulk beyond the frame", FRAME("000d") "01 01", 10, REFUSED },
		{ "bulk without packets", FRAME("0004"), 4, REFUSED },
		{ "empty message", INLINE("01", "01", "0000", NONE), 0, 1 },
		{ "unknown flags", INLINE("01", "f1", "0000", NONE), 0, 1 },
		{ "header cut", FRAME("0000") "01 01", 9, REFUSED },
		{ "bytes left over", INLINE("01", "01", "0000", NONE), 4, REFUSED },
		{ "padded", INLINE("01", "01", "0001", NONE), 4, 1 },
		{ "not padded", INLINE("01", "01", "0001", NONE), 3, REFUSED },
		{ "length lies", INLINE("01", "01", "ffff", NONE), 4, REFUSED },
		{ "largest", INLINE("01", "01", "ffd4", NONE), 65492, 1 },
		{ "too large", INLINE("01", "01", "ffd8", NONE), 65496, REFUSED },
		{ "bulk", FRAME("0003") PACKET("01", "03", "0003", NONE), 3, 1 },
		{ "bulk overrun", FRAME("0003") PACKET("01", "03", "0004", NONE), 3, REFUSED },
		{ "bulk left over", FRAME("0003") PACKET("01", "03", "0002", NONE), 3, REFUSED },
		{ "inline in bulk", FRAME("0004") PACKET("01", "01", "0004", NONE), 4, REFUSED },
		{ "cookie", INLINE("01", "09", "0000", NONE), 8, 1 },
		{ "cookie cut", INLINE("01", "09", "0000", NONE), 7, REFUSED },
		{ "cookie not first", INLINE("01", "08", "0000", NONE), 8, REFUSED },
		{ "16 MiB", INLINE("01", "01", "0400", "00fffc00"), 1024, 1 },
		{ "over 16 MiB", INLINE("01", "01", "0400", "00fffc01"), 1024, REFUSED },
		{ "length wraps", INLINE("01", "01", "0400", "fffffc00"), 1024, REFUSED },
		{ "small piece", INLINE("01", "01", "03ff", "00000001"), 1024, REFUSED },
		{ "type 0", INLINE("00", "00", "0000", NONE), 0, REFUSED },
		{ "type 10", INLINE("0a", "00", "0000", NONE), 0, REFUSED },
		{ "ABORT with data", INLINE("02", "00", "0004", NONE), 4, REFUSED },
		{ "ABORT with more", INLINE("02", "00", "0000", "00000001"), 0, REFUSED },
		{ "NO_PORT with data", INLINE("03", "00", "0004", NONE), 4, REFUSED },
		{ "NO_PORT with more", INLINE("03", "00", "0000", "00000001"), 0, REFUSED },
		{ "RELEASE with data", INLINE("04", "00", "0004", NONE), 4, REFUSED },
	}, *row;

	for_each_row(row, rows)
		CHECK_EQ(count_packets(from_hex(row->hex, row->zeros)), row->packets);
}

/* The body is cut after the length, and 16 bytes of zeros complete it. */
#define STEP(datalen, kind, length) \
	INLINE("05", "00", datalen, NONE) NONE kind "000000" ID ZERO ZERO NONE length

TEST(framed_operations_are_checked)
{
	static const struct {
		const char *name, *hex;
		size_t zeros;
		int packets;
	} rows[] = {
		{ "read", STEP("0000", "01", "00000008"), 16, 1 },
		{ "step cut", STEP("0000", "01", "00000008"), 12, REFUSED },
		{ "longest read", STEP("0000", "01", "00010000"), 16, 1 },
		{ "read too long", STEP("0000", "01", "00010001"), 16, REFUSED },
		{ "read with data", STEP("0004", "01", "00000004"), 20, REFUSED },
		{ "write", STEP("0005", "02", "00000005"), 24, 1 },
		{ "write not padded", STEP("0005", "02", "00000005"), 21, REFUSED },
		{ "write lacks data", STEP("0004", "02", "00000005"), 20, REFUSED },
		{ "write has more", STEP("0004", "02", "00000003"), 20, REFUSED },
		{ "write's length wraps", STEP("0004", "02", "00010004"), 20, REFUSED },
		{ "add", STEP("0000", "03", "ffffffff"), 16, 1 },
		{ "swap", STEP("0000", "04", "ffffffff"), 16, 1 },
		{ "atomic with data", STEP("0008", "03", "00000008"), 24, REFUSED },
		{ "kind 0", STEP("0000", "00", NONE), 16, REFUSED },
		{ "kind 5", STEP("0000", "05", NONE), 16, REFUSED },
		{ "result", INLINE("06", "00", "0000", NONE), 16, 1 },
		{ "result cut", INLINE("06", "00", "0000", NONE), 12, REFUSED },
		{ "result with data", INLINE("06", "00", "0001", NONE), 20, 1 },
		{ "result lacks data", INLINE("06", "00", "0001", NONE), 16, REFUSED },
		{ "result with bulk", FRAME("0003") PACKET("06", "02", "0003", NONE), 19, 1 },
		{ "body in bulk", FRAME("0010") PACKET("06", "02", "0010", NONE), 16, REFUSED },
		{ "follower", INLINE("07", "09", "0000", NONE), 8, 1 },
		{ "follower of no step", INLINE("07", "01", "0000", NONE), 0, REFUSED },
		{ "follower not first", INLINE("07", "08", "0000", NONE), 8, REFUSED },
		{ "follower of 16 MiB", INLINE("07", "09", "0400", "00fffc00"), 1032, 1 },
		{ "follower too long", INLINE("07", "09", "0400", "00fffc01"), 1032, REFUSED },
		{ "follower's small piece", INLINE("07", "09", "03ff", "00000001"), 1032, REFUSED },
	}, *row;

	for_each_row(row, rows)
		CHECK_EQ(count_packets(from_hex(row->hex, row->zeros)), row->packets);
}

#define GROUP(flags, datalen, remaining) \
	FRAME("0000") "09" flags datalen "0002 0001" remaining

TEST(notes_and_group_messages_are_checked)
{
	static const struct {
		const char *name, *hex;
		size_t zeros;
		int packets;
	} rows[] = {
		{ "note", INLINE("08", "00", "0000", NONE), 56, 1 },
		{ "note cut", INLINE("08", "00", "0000", NONE), 52, REFUSED },
		{ "note with data", INLINE("08", "00", "0004", NONE), 60, REFUSED },
		{ "group", GROUP("09", "0000", NONE), 8, 1 },
		{ "group of no members", GROUP("01", "0000", NONE), 0, REFUSED },
		{ "group not first", GROUP("08", "0000", NONE), 8, REFUSED },
		{ "group to a socket's port", INLINE("09", "09", "0000", NONE), 8, REFUSED },
		{ "group of 16 MiB", GROUP("09", "0400", "00fffc00"), 1032, 1 },
		{ "group too long", GROUP("09", "0400", "00fffc01"), 1032, REFUSED },
	}, *row;

	for_each_row(row, rows)
		CHECK_EQ(count_packets(from_hex(row->hex, row->zeros)), row->packets);
}

TEST(torn_ack_word_acks_nothing)
{
	struct rdsib_wire_ack_word word = {}, next;

	CHECK_EQ(rdsib_ack_word_decode(&word), 0);
	rdsib_ack_word_encode(&word, GOLDEN_ACK);
	rdsib_ack_word_encode(&next, GOLDEN_BUFID);
	for (size_t written = 1; written < sizeof(word); written++) {
		memcpy(&word, &next, written);
		CHECK_EQ(rdsib_ack_word_decode(&word), 0);
	}
}
