// SPDX-License-Identifier: GPL-2.0
/* Packets become messages here. A packet that fails has changed nothing. */

#include "channel/private.h"

struct assembly {
	struct rdsib_keyed keyed;
	struct rdsib_msg *msg;
	struct rdsib_piece *last;
	u32 len;			/* of the whole message */
	ktime_t begun_at;
};

static struct assembly *assembly_find(struct rdsib_channel *channel,
				      const struct rdsib_packet *packet)
{
	u32 key = rdsib_port_pair(packet->sendport, packet->recvport);

	lockdep_assert_held(&channel->peer->lock);
	return rb_entry_safe(rdsib_tree_find(&channel->assemblies, key), struct assembly, keyed.rb);
}

/* Returns the message, whole or not. */
static struct rdsib_msg *assembly_end(struct rdsib_channel *channel, struct assembly *assembly)
{
	struct rdsib_msg *msg = assembly->msg;

	rdsib_grant_end(&channel->proto.rx_grant, assembly->len);
	if (rdsib_grant_needed(assembly->len))
		rdsib_grants_update(channel);
	msg->rx.assembly_ns = min_t(s64, ktime_get() - assembly->begun_at, U32_MAX);
	rb_erase(&assembly->keyed.rb, &channel->assemblies);
	kfree(assembly);
	return msg;
}

/* The sender learns from its operation's result that a refused message was dropped. */
static void assembly_deliver(struct rdsib_delivery *delivery, struct rdsib_msg *msg,
			     struct rdsib_fan *fan)
{
	bool receipt = msg->flags & RDSIB_PACKET_RECEIPT, taken = !msg->refused;

	if (unlikely(fan))
		rdsib_fan_deliver(fan, delivery, msg);
	else if (unlikely(msg->refused))
		rdsib_msg_free(msg);
	else if (unlikely(receipt))
		taken = rdsib_deliver_now(delivery, msg);
	else
		rdsib_deliver(delivery, msg);
	if (unlikely(receipt))
		rdsib_receipts_give(&delivery->peer->channel->proto.receipts, taken);
}

/* The message is new, and has more than the usual flags or is of another type than DATA. */
static void assembly_read_extras(struct rdsib_channel *channel, struct rdsib_msg *msg,
				 const struct rdsib_packet *packet)
{
	if (!(channel->proto.link.features & RDSIB_FEATURE_RECEIPTS))
		msg->flags &= ~RDSIB_PACKET_RECEIPT;
	if (packet->type == RDSIB_PACKET_DATA)
		return;
	msg->flags &= ~RDSIB_PACKET_COOKIE;
	if (packet->type == RDSIB_PACKET_FOLLOWER)
		msg->refused = !rdsib_op_hooks.succeeded(channel->peer, packet->cookie);
	else
		msg->type = RDSIB_PACKET_GROUP;
}

static enum rdsib_failure assembly_begin(struct rdsib_delivery *delivery, struct rdsib_buf *buf,
					 const struct rdsib_packet *packet, struct rdsib_fan *fan)
{
	struct rdsib_channel *channel = delivery->peer->channel;
	u32 len = packet->datalen + packet->remaining;
	u64 horizon = rdsib_rx_stall_horizon(channel->peer, packet->recvport);
	struct assembly *assembly;
	struct rdsib_piece *last;
	struct rdsib_msg *msg;

	if (unlikely(packet->type == RDSIB_PACKET_GROUP))
		horizon = min(horizon, rdsib_fan_horizon(channel->peer, packet->cookie));
	if (unlikely(rdsib_proto_past_horizon(&channel->proto, horizon)))
		return RDSIB_FAIL_BAD_STALL;
	if (packet->remaining && !rdsib_grant_covers(&channel->proto.rx_grant, len))
		return RDSIB_FAIL_BAD_GRANT;
	msg = rdsib_msg_from_packet(buf, packet, &last);
	if (!msg)
		return RDSIB_FAIL_NO_MEMORY;
	if (unlikely(packet->type != RDSIB_PACKET_DATA || packet->flags & RDSIB_PACKET_RECEIPT))
		assembly_read_extras(channel, msg, packet);
	if (!packet->remaining) {
		assembly_deliver(delivery, msg, fan);
		return RDSIB_OK;
	}

	assembly = kmalloc(sizeof(*assembly), GFP_ATOMIC | __GFP_NOWARN);
	if (!assembly) {
		rdsib_msg_free(msg);
		return RDSIB_FAIL_NO_MEMORY;
	}
	*assembly = (struct assembly) { .msg = msg, .last = last, .len = len };
	assembly->begun_at = ktime_get();
	rdsib_tree_add(&channel->assemblies, &assembly->keyed,
		       rdsib_port_pair(packet->sendport, packet->recvport));
	rdsib_grant_begin(&channel->proto.rx_grant, len);
	return RDSIB_OK;
}

/* @assembly is NULL if none has begun. @fan is NULL unless this ends a message for a group. */
static enum rdsib_failure assembly_add(struct rdsib_delivery *delivery, struct rdsib_buf *buf,
				       const struct rdsib_packet *packet,
				       struct assembly *assembly, struct rdsib_fan *fan)
{
	struct rdsib_channel *channel = delivery->peer->channel;
	struct rdsib_piece *piece;

	if (packet->flags & RDSIB_PACKET_FIRST)
		return assembly ? RDSIB_FAIL_BAD_SEQUENCE :
				  assembly_begin(delivery, buf, packet, fan);
	if (!assembly || packet->datalen + packet->remaining != assembly->len - assembly->msg->len)
		return RDSIB_FAIL_BAD_SEQUENCE;

	piece = rdsib_msg_append(assembly->msg, assembly->last, buf, packet);
	if (!piece)
		return RDSIB_FAIL_NO_MEMORY;
	assembly->last = piece;
	if (rdsib_grant_needed(assembly->len))
		rdsib_grants_used(channel);
	if (!packet->remaining)
		assembly_deliver(delivery, assembly_end(channel, assembly), fan);
	return RDSIB_OK;
}

enum rdsib_failure rdsib_assembly_data(struct rdsib_delivery *delivery, struct rdsib_buf *buf,
				       const struct rdsib_packet *packet)
{
	struct assembly *assembly = assembly_find(delivery->peer->channel, packet);
	u8 type = assembly ? assembly->msg->type : packet->type;
	enum rdsib_failure failure;
	struct rdsib_fan fan;

	if (likely(type != RDSIB_PACKET_GROUP) || packet->remaining)
		return assembly_add(delivery, buf, packet, assembly, NULL);

	if (!rdsib_fan_prepare(&fan, delivery->peer,
			       assembly ? assembly->msg->cookie : packet->cookie))
		failure = RDSIB_FAIL_NO_MEMORY;
	else if (delivery->fan_out + fan.count > RDSIB_MAX_FAN_OUT)
		failure = RDSIB_FAIL_BAD_FRAME;
	else
		failure = assembly_add(delivery, buf, packet, assembly, &fan);
	rdsib_fan_release(&fan);
	return failure;
}

enum rdsib_failure rdsib_assembly_abort(struct rdsib_channel *channel,
					const struct rdsib_packet *packet)
{
	struct assembly *assembly = assembly_find(channel, packet);

	if (!assembly)
		return RDSIB_FAIL_BAD_SEQUENCE;
	rdsib_msg_free(assembly_end(channel, assembly));
	rdsib_count(&channel->peer->tally, rx_aborts);
	return RDSIB_OK;
}

/* The stream that these messages and grants belong to is over. */
void rdsib_assembly_drop_all(struct rdsib_channel *channel)
{
	struct rb_root *tree = &channel->assemblies;
	struct assembly *assembly;
	u32 count;

	for (count = 0; !RB_EMPTY_ROOT(tree); count++) {
		assembly = rb_entry(tree->rb_node, struct assembly, keyed.rb);
		rb_erase(&assembly->keyed.rb, tree);
		rdsib_msg_free(assembly->msg);
		kfree(assembly);
	}
	rdsib_grant_clear(&channel->proto.rx_grant);
	rdsib_grants_update(channel);
	rdsib_peer_count_drops(channel->peer, RDSIB_STAT_drop_partial, count);
}
