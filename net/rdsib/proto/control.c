// SPDX-License-Identifier: GPL-2.0
/* The control lane: which packet is due, and what each one means. */

#include <linux/kernel.h>
#include <linux/minmax.h>
#include <linux/string.h>

#include "proto/proto.h"

/* The last credit is kept for a packet that returns credits, or both ends could run dry. */
static bool has_credit(const struct rdsib_credits *credits)
{
	u32 ours = rdsib_credits_ours(credits);

	return ours > 1 || (ours == 1 && credits->posted != credits->advertised);
}

/* Returns whether the caller may stamp and send a packet of its own. */
bool rdsib_control_may_send(const struct rdsib_proto *proto)
{
	return proto->link.ready_sent && has_credit(&proto->link.control);
}

/* Fill the header around a code and @body bytes. Returns the length, which must be sent. */
size_t rdsib_control_stamp(struct rdsib_proto *proto, struct rdsib_wire_control *control,
			   size_t body, u64 now)
{
	struct rdsib_proto_link *link = &proto->link;

	link->control.sent++;
	link->control.advertised = link->control.posted;
	link->ack_sent = proto->received;
	link->ack_written = proto->received;
	link->ack_wanted_told = link->ack_wanted;
	link->spoke_at = now;

	memset(control->reserved, 0, sizeof(control->reserved));
	control->ack = cpu_to_be64(proto->received);
	control->ack_wanted = cpu_to_be64(link->ack_wanted);
	control->control_limit = cpu_to_be32(link->control.advertised);
	control->data_limit = cpu_to_be32(rdsib_window_advertise(proto));
	return RDSIB_CONTROL_HEADER + body;
}

static bool has_history(const struct rdsib_proto *proto)
{
	return proto->built || proto->received || proto->packets_done ||
	       proto->tx_grant.asked || proto->rx_grant.asked;
}

static int compose_hello(struct rdsib_proto *proto, struct rdsib_wire_control *control)
{
	const struct rdsib_link_config *config = &proto->link.config;

	proto->introduced = true;
	proto->link.hello_sent = true;
	control->code = RDSIB_HELLO;
	control->hello = (struct rdsib_wire_hello) {
		.incarnation = cpu_to_be64(proto->incarnation),
		.peer_incarnation = cpu_to_be64(has_history(proto) ? proto->peer_incarnation : 0),
		.token = cpu_to_be64(proto->token),
		.ack_addr = cpu_to_be64(config->ack_addr),
		.ack_rkey = cpu_to_be32(config->ack_rkey),
		.packet_size = cpu_to_be32(proto->own_packet_size),
		.timeout_ms = cpu_to_be32(config->timeout_ms),
		.features = cpu_to_be32(config->features),
	};
	if (!(config->features & RDSIB_FEATURE_NODE_ID))
		return sizeof(control->hello);
	control->node_hello.node_id = cpu_to_be64(config->node_id);
	return sizeof(control->node_hello);
}

static int compose_bare(struct rdsib_wire_control *control, enum rdsib_code code)
{
	control->code = code;
	return 0;
}

static int compose_number(struct rdsib_wire_control *control, enum rdsib_code code, u64 number)
{
	control->code = code;
	control->number = cpu_to_be64(number);
	return sizeof(control->number);
}

static bool test_and_clear(bool *flag)
{
	bool was = *flag;

	*flag = false;
	return was;
}

/* Our CLOSE waits until nothing of ours is in doubt, so losing it loses nothing. */
static bool close_due(const struct rdsib_proto *proto)
{
	return rdsib_proto_closing(proto) && !proto->link.close_sent &&
	       proto->built - proto->acked <= proto->trailing_results && !proto->operations &&
	       !rdsib_grant_any_open(&proto->tx_grant) &&
	       proto->receipts.heard == proto->receipts.asked;
}

static bool header_due(const struct rdsib_proto *proto)
{
	const struct rdsib_proto_link *link = &proto->link;
	const struct rdsib_link_config *config = &link->config;

	if (link->ack_sent < link->peer_ack_wanted && link->peer_ack_wanted <= proto->received)
		return true;
	if (link->ack_wanted > max(link->ack_wanted_told, proto->acked))
		return true;
	if (link->data.posted != link->data.advertised && rdsib_window_running_low(proto) &&
	    rdsib_stall_news_covers_all(&proto->stalls->news))
		return true;
	return rdsib_credits_due(&link->control,
				 max(config->control_ring * config->control_low_water / 100, 1U));
}

/* Write the code and body of the most urgent packet. Returns the body's length, or -1. */
static int compose_next(struct rdsib_proto *proto, struct rdsib_wire_control *control, u64 now)
{
	struct rdsib_proto_link *link = &proto->link;

	if (!link->hello_sent)
		return compose_hello(proto, control);
	if (rdsib_stall_news_pending(&proto->stalls->news)) {
		link->barrier = link->control.sent + 1;
		return rdsib_stall_news_encode(&proto->stalls->news, control);
	}
	if (!link->ready_sent) {
		link->ready_sent = true;
		link->barrier = link->control.sent + 1;
		return compose_bare(control, RDSIB_READY);
	}
	if (test_and_clear(&link->grant_untold))
		return compose_number(control, RDSIB_GRANT, proto->rx_grant.granted);
	if (test_and_clear(&link->ask_untold))
		return compose_number(control, RDSIB_GRANT_ASK, proto->tx_grant.asked);
	if (test_and_clear(&link->shrink_untold))
		return compose_number(control, RDSIB_SHRINK, link->ring_target);
	if (link->receipts_told != proto->receipts.given) {
		link->receipts_told = proto->receipts.given;
		control->code = RDSIB_RECEIPTS;
		return rdsib_receipts_encode(&proto->receipts, &control->receipts);
	}
	if (close_due(proto)) {
		link->close_sent = true;
		return compose_number(control, RDSIB_CLOSE_SESSION, proto->acked);
	}
	if (now >= link->spoke_at + link->heartbeat_ms)
		return compose_bare(control, RDSIB_HEARTBEAT);
	return header_due(proto) ? compose_bare(control, RDSIB_ACK) : -1;
}

/*
 * Write the next control packet and return its length, or 0 if none is due or
 * may go. The caller must send it, and must have sent the first one, HELLO,
 * before it passes in anything from the link.
 */
size_t rdsib_control_next(struct rdsib_proto *proto, struct rdsib_wire_control *control, u64 now)
{
	int body;

	if (!has_credit(&proto->link.control))
		return 0;
	if (rdsib_proto_closing(proto))
		rdsib_window_want_ack(proto);
	body = compose_next(proto, control, now);
	return body < 0 ? 0 : rdsib_control_stamp(proto, control, body, now);
}

/* Ask for room for one large message, unless an earlier grant is yet to be used. */
void rdsib_control_ask_grant(struct rdsib_proto *proto, u32 length)
{
	if (proto->tx_grant.asked != proto->tx_grant.used)
		return;
	proto->tx_grant.asked += length;
	proto->link.ask_untold = true;
}

/* The caller has set aside what rdsib_grant_due() named. */
void rdsib_control_give_grant(struct rdsib_proto *proto)
{
	proto->rx_grant.granted = proto->rx_grant.asked;
	proto->link.grant_untold = true;
}

static enum rdsib_failure obey_ask(struct rdsib_grant *grant, u64 asked)
{
	if (asked < grant->asked || asked - grant->granted > RDSIB_MAX_MESSAGE)
		return RDSIB_FAIL_BAD_GRANT;
	grant->asked = asked;
	return RDSIB_OK;
}

static enum rdsib_failure obey_grant(struct rdsib_grant *grant, u64 granted)
{
	if (granted < grant->granted || granted > grant->asked)
		return RDSIB_FAIL_BAD_GRANT;
	grant->granted = granted;
	return RDSIB_OK;
}

static enum rdsib_failure obey_ready(struct rdsib_proto *proto)
{
	if (proto->link.ready_received)
		return RDSIB_FAIL_BAD_CONTROL;
	proto->link.ready_received = true;
	swap(proto->stalls->view, proto->snapshot);
	return RDSIB_OK;
}

static enum rdsib_failure obey_close(struct rdsib_proto *proto, u64 final)
{
	/* Later frames of results may have overtaken the packet. */
	bool overtaken = final < proto->received && rdsib_proto_frames_ops(proto);

	if ((final != proto->received && !overtaken) || rdsib_grant_any_open(&proto->rx_grant))
		return RDSIB_FAIL_BAD_SEQUENCE;
	proto->link.close_received = true;
	return RDSIB_OK;
}

static enum rdsib_failure obey_shrink(struct rdsib_proto_link *link, u64 keep)
{
	if (keep < RDSIB_MIN_RING || keep > RDSIB_MAX_CREDITS)
		return RDSIB_FAIL_BAD_CREDIT;
	link->credits_to_keep = keep;
	link->shrink_limit = link->data.limit;
	link->shrinking = rdsib_credits_ours(&link->data) > keep;
	return RDSIB_OK;
}

static enum rdsib_failure require_feature(const struct rdsib_proto_link *link, u32 feature)
{
	return link->ready_received && link->features & feature ? RDSIB_OK : RDSIB_FAIL_BAD_CONTROL;
}

static enum rdsib_failure obey_code(struct rdsib_proto *proto,
				    const struct rdsib_wire_control *control, size_t len)
{
	struct rdsib_proto_link *link = &proto->link;
	struct rdsib_stall_view *view = link->ready_received ? &proto->stalls->view :
							       &proto->snapshot;

	switch (control->code) {
	case RDSIB_STALL ... RDSIB_UNSTALL_PORTS:
		return rdsib_stall_view_apply(view, control, len) ? RDSIB_FAIL_NO_MEMORY : RDSIB_OK;
	case RDSIB_READY:
		return obey_ready(proto);
	case RDSIB_CLOSE_SESSION:
		return obey_close(proto, be64_to_cpu(control->number));
	case RDSIB_GRANT_ASK:
		return obey_ask(&proto->rx_grant, be64_to_cpu(control->number));
	case RDSIB_GRANT:
		return obey_grant(&proto->tx_grant, be64_to_cpu(control->number));
	case RDSIB_SHRINK:
		return obey_shrink(link, be64_to_cpu(control->number));
	case RDSIB_ADDRESSES:
		return require_feature(link, RDSIB_FEATURE_PATHS);
	case RDSIB_OP_REQUEST:
		return require_feature(link, rdsib_op_is_atomic(control->op.kind) ?
					     RDSIB_FEATURE_ATOMICS : RDSIB_FEATURE_REMOTE);
	case RDSIB_OP_RESULT:
		return require_feature(link, RDSIB_FEATURE_REMOTE | RDSIB_FEATURE_ATOMICS);
	case RDSIB_RECEIPTS:
		return require_feature(link, RDSIB_FEATURE_RECEIPTS) ?:
		       rdsib_receipts_hear(&proto->receipts, &control->receipts);
	default:
		return RDSIB_OK;
	}
}

static enum rdsib_failure read_header(struct rdsib_proto *proto,
				      const struct rdsib_wire_control *control)
{
	struct rdsib_proto_link *link = &proto->link;

	link->peer_ack_wanted = max_t(u64, link->peer_ack_wanted, be64_to_cpu(control->ack_wanted));
	return rdsib_window_ack(proto, be64_to_cpu(control->ack)) ?:
	       rdsib_credits_raise(&link->data, be32_to_cpu(control->data_limit));
}

static enum rdsib_failure use_held_credits(struct rdsib_proto_link *link)
{
	if (!link->holding || rdsib_count_after(link->held_barrier, link->control.received))
		return RDSIB_OK;
	link->holding = false;
	return rdsib_credits_raise(&link->data, link->held_limit);
}

/*
 * Take a control packet, whose buffer the caller reposts before it sends
 * anything. The bodies of ADDRESSES and the OP codes are left to the caller,
 * and so is acting on receipts or a change of proto->stalls->view. For
 * *@restarted, see rdsib_proto_meet().
 */
enum rdsib_failure rdsib_control_receive(struct rdsib_proto *proto,
					 const struct rdsib_wire_control *control, size_t len,
					 u64 now, bool *restarted)
{
	struct rdsib_proto_link *link = &proto->link;
	enum rdsib_failure failure;

	*restarted = false;
	if (!rdsib_control_well_formed(control, len))
		return RDSIB_FAIL_BAD_CONTROL;
	if (control->code == RDSIB_HELLO ? link->hello_received : !link->hello_received)
		return RDSIB_FAIL_BAD_HANDSHAKE;

	failure = rdsib_credits_receive(&link->control) ?:
		  rdsib_credits_raise(&link->control, be32_to_cpu(control->control_limit));
	if (failure)
		return failure;
	link->control.posted++;
	link->heard_at = now;

	if (control->code == RDSIB_HELLO)
		return rdsib_proto_meet(proto, control, len, restarted);
	return read_header(proto, control) ?: use_held_credits(link) ?:
	       obey_code(proto, control, len);
}
