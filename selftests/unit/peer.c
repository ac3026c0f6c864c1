// SPDX-License-Identifier: GPL-2.0

#include <linux/kernel.h>

#include "peer.h"

struct rdsib_proto proto;
struct rdsib_stalls stalls;
struct rdsib_link_config config;
u64 now;
struct rdsib_wire_control said;
size_t said_length;
struct rdsib_wire_frame posted;
bool restarted, fresh;

void new_session(void)
{
	now = START_MS;
	config = (struct rdsib_link_config) {
		.features = RDSIB_FEATURE_PATHS | RDSIB_FEATURE_REMOTE | RDSIB_FEATURE_ATOMICS,
		.heartbeat_ms = HEARTBEAT_MS,
		.timeout_ms = TIMEOUT_MS,
		.control_ring = CONTROL_RING,
		.control_low_water = 25,
		.data_low_water = 50,
		.send_buffers = SEND_BUFFERS,
		.send_window = SEND_WINDOW,
		.ack_timeout_us = ACK_TIMEOUT_US,
	};
	rdsib_proto_destroy(&proto);
	rdsib_stalls_destroy(&stalls);
	stalls = (struct rdsib_stalls) {};
	rdsib_proto_init(&proto, &stalls, OUR_INCARNATION, OUR_TOKEN, RDSIB_MAX_PACKET_SIZE / 2);
}

void new_link(void)
{
	rdsib_proto_link_down(&proto);
	rdsib_proto_link_up(&proto, &config, now);
	say();
}

enum rdsib_failure handshake(const struct script *hello)
{
	struct script script = *hello;
	enum rdsib_failure failure;

	script.code = RDSIB_HELLO;
	failure = hear_script(&script);
	if (failure)
		return failure;
	proto.link.ring_target = DATA_RING;
	proto.link.data.posted = DATA_RING;
	say();
	return hear(RDSIB_READY, .data_limit = DATA_CREDITS);
}

void bring_up(void)
{
	new_session();
	new_link();
	handshake(&(struct script) { .features = config.features });
}

int say(void)
{
	said_length = rdsib_control_next(&proto, &said, now);
	return said_length ? said.code : NOTHING;
}

static size_t write_body(struct rdsib_wire_control *control, const struct script *script)
{
	switch (script->code) {
	case RDSIB_HELLO:
		control->hello = (struct rdsib_wire_hello) {
			.incarnation = cpu_to_be64(script->incarnation ?: PEER_INCARNATION),
			.peer_incarnation = cpu_to_be64(script->names),
			.token = cpu_to_be64(PEER_TOKEN),
			.packet_size = cpu_to_be32(script->packet_size ?: RDSIB_MAX_PACKET_SIZE),
			.timeout_ms = cpu_to_be32(script->timeout_ms ?: TIMEOUT_MS),
			.features = cpu_to_be32(script->features),
		};
		return sizeof(control->hello);
	case RDSIB_STALL:
	case RDSIB_UNSTALL:
		control->ports[0] = cpu_to_be16(script->number);
		return sizeof(control->ports[0]);
	case RDSIB_OP_REQUEST:
		control->op.kind = script->number;
		return sizeof(control->op);
	case RDSIB_RECEIPTS:
		control->receipts.count = cpu_to_be64(script->number);
		return sizeof(control->receipts.count);
	default:
		control->number = cpu_to_be64(script->number);
		return sizeof(control->result);
	}
}

enum rdsib_failure hear_script(const struct script *script)
{
	u32 plenty = proto.link.control.sent + CONTROL_RING;
	struct rdsib_wire_control control = {
		.code = script->code,
		.ack = cpu_to_be64(script->ack),
		.ack_wanted = cpu_to_be64(script->ack_wanted),
		.control_limit = cpu_to_be32(script->control_limit ?: plenty),
		.data_limit = cpu_to_be32(script->data_limit),
	};
	size_t length = RDSIB_CONTROL_HEADER + write_body(&control, script);

	return rdsib_control_receive(&proto, &control, length, now, &restarted);
}

void post_frame(u64 bufid, bool ack_now)
{
	rdsib_window_stamp(&proto, &posted, bufid, ack_now, now);
	rdsib_pace_add(&proto.link.pace, sizeof(posted), false);
	rdsib_window_signal(&proto, now);
}

void complete_frame(void)
{
	rdsib_window_completed(&proto, 1, sizeof(posted), now);
}

void post_frames(unsigned int count)
{
	while (count--) {
		post_frame(++proto.built, false);
		complete_frame();
	}
}

enum rdsib_failure take_frame_script(const struct frame_script *script)
{
	struct rdsib_wire_frame frame = {
		.bufid = cpu_to_be64(script->bufid),
		.ack = cpu_to_be64(script->ack),
		.data_limit = cpu_to_be32(script->data_limit),
		.barrier = cpu_to_be32(script->barrier),
		.flags = script->flags,
	};
	enum rdsib_failure failure = rdsib_window_receive(&proto, &frame, now, &fresh);

	if (fresh)
		rdsib_window_frame_done(&proto, now);
	return failure;
}
