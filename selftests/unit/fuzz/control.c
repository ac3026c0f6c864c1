// SPDX-License-Identifier: GPL-2.0
/* The raw peer's control packets, and its writes to the node's ack word. */

#include "fuzz/fuzz.h"

#define PEER_TOKEN	0x746f6b656eULL
#define PEER_TIMEOUT_MS	3000
#define ALL_FEATURES	(2 * RDSIB_FEATURE_PRESENCE - 1)

u64 control_current_ack(void)
{
	if (!(raw.manners & NO_ACKS))
		raw.stream.acked = raw.stream.received;
	return raw.stream.acked;
}

/* This posts the buffers that the limit promises. */
u32 control_data_limit(struct raw_link *link)
{
	while (!(raw.manners & NO_CREDITS) && link->posted - link->data.received < PEER_RING &&
	       rdsib_link_post_buffer(link->link, rdsib_pool_take(raw.pool, GFP_ATOMIC)))
		link->posted++;
	return link->posted;
}

static void stamp_header(struct raw_link *link, struct rdsib_wire_control *control)
{
	link->control.advertised = link->control.received + PEER_CONTROLS;
	link->ack_owed = false;
	control->ack = cpu_to_be64(control_current_ack());
	control->control_limit = cpu_to_be32(link->control.advertised);
	if (control->code != RDSIB_HELLO)
		control->data_limit = cpu_to_be32(control_data_limit(link));
}

/* The checks need to know what the packet asks for, after any patch. */
static void post_bytes(struct raw_link *link, const struct rdsib_wire_control *control, size_t len)
{
	struct rdsib_wire_control *slot = rdsib_link_control_slot(link->link);

	if (!slot)
		return;
	if (control->code == RDSIB_OP_REQUEST)
		request_note(link, &control->op);
	if (control->code == RDSIB_GRANT_ASK)
		bound_add_grant(be64_to_cpu(control->number));
	link->greeted |= control->code == RDSIB_READY;
	link->control.sent++;
	*slot = *control;
	rdsib_link_send_control(link->link, len);
}

/* @control has its code, and a body of so many bytes. */
void control_post(struct raw_link *link, const struct step *step,
		  struct rdsib_wire_control *control, size_t body)
{
	stamp_header(link, control);
	apply_patch(step, control, RDSIB_CONTROL_HEADER + body);
	post_bytes(link, control, RDSIB_CONTROL_HEADER + body);
}

static size_t compose_hello(const struct raw_link *link, const struct step *step,
			    struct rdsib_wire_control *control)
{
	const struct rdsib_link_info *info = rdsib_link_info(link->link);

	control->node_hello = (struct rdsib_wire_node_hello) {
		.hello.incarnation = cpu_to_be64(raw.incarnation + step->skew),
		.hello.peer_incarnation = cpu_to_be64(raw.stream.node_incarnation),
		.hello.token = cpu_to_be64(PEER_TOKEN),
		.hello.ack_addr = cpu_to_be64(info->ack_addr),
		.hello.ack_rkey = cpu_to_be32(info->ack_rkey),
		.hello.packet_size = cpu_to_be32(packet_size_of(setup.peer_packet_order +
								step->target)),
		.hello.timeout_ms = cpu_to_be32(scaled(step->size) ?: PEER_TIMEOUT_MS),
		.hello.features = cpu_to_be32(ALL_FEATURES & ~raw.missing_features),
		.node_id = cpu_to_be64(raw.incarnation / 2 + 1),
	};
	return sizeof(control->node_hello);
}

static size_t compose_ports(const struct step *step, struct rdsib_wire_control *control)
{
	size_t count = 1 + step->size % RDSIB_MAX_PORTS;

	for (size_t i = 0; i < count; i++)
		control->ports[i] = cpu_to_be16(port_number(step->target) + i * step->amount);
	return count * sizeof(control->ports[0]);
}

/* The first is the peer's second address. The others are the node's own, or nobody's. */
static size_t compose_addresses(const struct step *step, struct rdsib_wire_control *control)
{
	size_t count = (1 + step->size) % (RDSIB_MAX_ADDRESSES + 2);
	struct in6_addr addr = address_of(PEER_HOST, 1);
	u8 *body = (u8 *)control + RDSIB_CONTROL_HEADER;

	for (size_t i = 0; i < count; i++) {
		memcpy(body + i * sizeof(addr), &addr, sizeof(addr));
		addr = node_address(i, step->target % SIM_DEVICES, setup.options & USE_IPV6);
	}
	return count * sizeof(addr);
}

static size_t compose_number(const struct step *step, struct rdsib_wire_control *control,
			     u64 number)
{
	control->number = cpu_to_be64(number + step->skew);
	return sizeof(control->number);
}

/* It leaves out the last @size. With an @amount it has a map, which is filled with that. */
static size_t compose_receipts(const struct step *step, struct rdsib_wire_control *control)
{
	size_t len = compose_number(step, control, raw.stream.receipts - step->size);

	memset(control->receipts.refused, step->amount, sizeof(control->receipts.refused));
	return step->amount ? sizeof(control->receipts) : len;
}

/* Returns the length of the body. */
static size_t compose_body(const struct raw_link *link, const struct step *step,
			   struct rdsib_wire_control *control)
{
	switch (control->code) {
	case RDSIB_HELLO:
		return compose_hello(link, step, control);
	case RDSIB_STALL:
	case RDSIB_UNSTALL:
		return compose_ports(step, control);
	case RDSIB_ADDRESSES:
		return compose_addresses(step, control);
	case RDSIB_CLOSE_SESSION:
		return compose_number(step, control, raw.stream.sent);
	case RDSIB_GRANT_ASK:
		return compose_number(step, control, raw.stream.asked += scaled(step->size));
	case RDSIB_GRANT:
		return compose_number(step, control, raw.stream.node_asked - scaled(step->size));
	case RDSIB_SHRINK:
		return compose_number(step, control, 2 + scaled(step->size));
	case RDSIB_RECEIPTS:
		return compose_receipts(step, control);
	default:
		control->ack_wanted = cpu_to_be64(step->target ? raw.stream.sent + step->skew : 0);
		return step->size % (RDSIB_CONTROL_SIZE - RDSIB_CONTROL_HEADER + 1);
	}
}

void control_say(struct raw_link *link, const struct step *step)
{
	struct rdsib_wire_control control = { .code = step->kind % (RDSIB_CODES + 1) };

	control_post(link, step, &control, compose_body(link, step, &control));
}

void control_send(const struct step *step)
{
	struct raw_link *link = raw_await_credit(step, RDSIB_LANE_CONTROL);

	if (!link)
		return;
	spin_lock_bh(&raw.lock);
	control_say(link, step);
	spin_unlock_bh(&raw.lock);
}

void control_send_raw(const struct step *step, const u8 *bytes, size_t len)
{
	struct rdsib_wire_control control = { .code = step->kind % (RDSIB_CODES + 1) };
	struct raw_link *link = raw_await_credit(step, RDSIB_LANE_CONTROL);
	size_t header = (step->flags & VERBATIM) ? 0 : RDSIB_CONTROL_HEADER;

	if (!link)
		return;
	len = min(len, sizeof(control) - header);
	memcpy((u8 *)&control + header, bytes, len);
	spin_lock_bh(&raw.lock);
	if (header)
		control_post(link, step, &control, len);
	else
		post_bytes(link, &control, len);
	spin_unlock_bh(&raw.lock);
}

/* A step's @amount moves the write off the word. */
void control_write_ack(const struct step *step)
{
	struct rdsib_wire_ack_word word;
	struct raw_link *link = raw.link;

	rdsib_ack_word_encode(&word, raw.stream.received + step->skew);
	apply_patch(step, &word, sizeof(word));
	spin_lock_bh(&raw.lock);
	if (link && rdsib_link_control_slot(link->link))
		rdsib_link_write_ack(link->link, &word, link->ack_addr + step->amount,
				     link->ack_rkey);
	spin_unlock_bh(&raw.lock);
}
