// SPDX-License-Identifier: GPL-2.0
/* The link's upcalls bring control packets, frames and completions. */

#include "channel/private.h"
#include "trace.h"

/* The protocol layer has checked and obeyed the packet. This is what remains to be done. */
static enum rdsib_failure control_follow_up(struct rdsib_channel *channel,
					    const struct rdsib_wire_control *control, size_t len)
{
	struct rdsib_peer *peer = channel->peer;

	switch (control->code) {
	case RDSIB_STALL ... RDSIB_UNSTALL_PORTS:
		rdsib_stall_packet(peer, control, len, false, channel->proto.link.ready_received);
		break;
	case RDSIB_HELLO:
		rdsib_channel_greeted(channel);
		break;
	case RDSIB_READY:
		rdsib_channel_synced(channel);
		break;
	case RDSIB_CLOSE_SESSION:
		if (channel->proto.link.close_sent)
			return RDSIB_FAIL_DISCONNECTED;
		rdsib_peer_kick(peer);
		break;
	case RDSIB_GRANT_ASK:
		rdsib_grants_update(channel);
		break;
	case RDSIB_GRANT:
		rdsib_timer_tidy_soon(peer, rdsib_now());
		break;
	case RDSIB_ADDRESSES:
		rdsib_paths_learn(channel, control, len);
		break;
	case RDSIB_OP_REQUEST:
		return rdsib_op_hooks.request(peer, &control->op);
	case RDSIB_OP_RESULT:
		return rdsib_op_hooks.result(peer, &control->result);
	case RDSIB_RECEIPTS:
		rdsib_fill_receipts(channel, &control->receipts, len - RDSIB_CONTROL_HEADER);
		break;
	}
	return RDSIB_OK;
}

void rdsib_receive_control(struct rdsib_peer *peer, const struct rdsib_wire_control *control,
			   size_t len)
{
	struct rdsib_channel *channel = peer->channel;
	enum rdsib_failure failure;
	bool restarted;

	lockdep_assert_held(&peer->lock);
	failure = rdsib_control_receive(&channel->proto, control, len, rdsib_now(), &restarted);
	rdsib_events_set_node(peer, channel->proto.peer_node);
	if (restarted) {
		rdsib_channel_forget_stream(channel);
		/* Before the first link is up, the last HELLO may have outlived a close. */
		rdsib_peer_restarted(peer, channel->said_goodbye ||
				     !rdsib_counted(&peer->tally, links_up));
	}
	rdsib_transmit_acked(channel, RDSIB_STAT_acks_by_control);
	if (!failure) {
		rdsib_count(&peer->tally, rx_control);
		rdsib_count_code(peer, RDSIB_STAT_rx_stall, control->code);
		failure = control_follow_up(channel, control, len);
	}
	if (failure)
		rdsib_link_fail(channel->link, failure);
}

static enum rdsib_failure receive_packet(struct rdsib_delivery *delivery, struct rdsib_buf *buf,
					 const struct rdsib_packet *packet)
{
	struct rdsib_channel *channel = delivery->peer->channel;

	if (unlikely(packet->type >= RDSIB_PACKET_STEP) &&
	    !(channel->proto.link.features & (packet->type >= RDSIB_PACKET_NOTE ?
					      RDSIB_FEATURE_PRESENCE : RDSIB_FEATURE_FRAMED_OPS)))
		return RDSIB_FAIL_BAD_FRAME;
	if (unlikely(channel->proto.link.close_received && packet->type != RDSIB_PACKET_RESULT))
		return RDSIB_FAIL_BAD_SEQUENCE;

	switch (packet->type) {
	case RDSIB_PACKET_STEP:
	case RDSIB_PACKET_RESULT:
		return rdsib_op_hooks.packet(channel->peer, packet, buf->data + packet->offset);
	case RDSIB_PACKET_DATA:
	case RDSIB_PACKET_FOLLOWER:
	case RDSIB_PACKET_GROUP:
		return rdsib_assembly_data(delivery, buf, packet);
	case RDSIB_PACKET_NOTE:
		return rdsib_notes_receive(channel->peer, packet->body);
	case RDSIB_PACKET_ABORT:
		return rdsib_assembly_abort(channel, packet);
	case RDSIB_PACKET_NO_PORT:
		rdsib_deliver_no_port(channel->peer, packet);
		return RDSIB_OK;
	default:
		if (!rdsib_grant_release(&channel->proto.rx_grant, packet->remaining))
			return RDSIB_FAIL_BAD_GRANT;
		rdsib_grants_update(channel);
		return RDSIB_OK;
	}
}

/* If an earlier link failed in the middle of this frame, the packets that it took are skipped. */
static enum rdsib_failure receive_packets(struct rdsib_channel *channel, struct rdsib_buf *buf,
					  struct rdsib_frame_reader *reader)
{
	enum rdsib_failure failure = RDSIB_OK;
	struct rdsib_delivery delivery;
	u32 index = 0, copied = 0;
	struct rdsib_packet packet;
	int more;

	rcu_read_lock();
	rdsib_deliver_begin(&delivery, channel->peer);
	while (!failure && (more = rdsib_frame_next(reader, &packet))) {
		if (more < 0) {
			failure = RDSIB_FAIL_BAD_FRAME;
		} else if (index++ == channel->proto.packets_done) {
			failure = receive_packet(&delivery, buf, &packet);
			if (!failure)
				rdsib_window_packet_done(&channel->proto);
			if (!rdsib_packet_body_size(packet.type) &&
			    !rdsib_worth_pinning(buf, packet.datalen))
				copied += packet.datalen;
		}
	}
	rdsib_deliver_flush(&delivery);
	rcu_read_unlock();

	rdsib_count_n(&channel->peer->tally, rx_bytes_recopied, copied);
	return failure ?: delivery.unheard ? RDSIB_FAIL_NO_MEMORY : RDSIB_OK;
}

static enum rdsib_failure receive_frame(struct rdsib_channel *channel, struct rdsib_buf *buf,
					size_t len)
{
	const struct rdsib_wire_frame *header = (const void *)buf->data;
	struct rdsib_peer *peer = channel->peer;
	struct rdsib_frame_reader reader;
	enum rdsib_failure failure;
	u64 now = rdsib_now();
	bool fresh;

	lockdep_assert_held(&peer->lock);
	if (len > channel->proto.packet_size || !rdsib_frame_open(&reader, header, len))
		return RDSIB_FAIL_BAD_FRAME;
	trace_rdsib_frame_rx(&peer->key, be64_to_cpu(header->bufid), be64_to_cpu(header->ack), len);
	failure = rdsib_window_receive(&channel->proto, header, now, &fresh);
	rdsib_transmit_acked(channel, RDSIB_STAT_acks_by_frame);
	if (failure)
		return failure;
	rdsib_count(&peer->tally, rx_frames);
	if (!fresh) {
		rdsib_count_n(&peer->tally, rx_frames_duplicate, !!header->bufid);
		return RDSIB_OK;
	}

	rdsib_timer_used(peer, now);
	rdsib_ring_take_frame(channel, buf, len);
	failure = receive_packets(channel, buf, &reader);
	if (!failure)
		rdsib_window_frame_done(&channel->proto, now);
	return failure;
}

void rdsib_receive_frame(struct rdsib_peer *peer, struct rdsib_buf *buf, size_t len)
{
	enum rdsib_failure failure = receive_frame(peer->channel, buf, len);

	rdsib_ring_keep_minimum(peer->channel);
	if (failure)
		rdsib_link_fail(peer->channel->link, failure);
}

void rdsib_receive_completion(struct rdsib_peer *peer, u32 requests, u32 bytes)
{
	struct rdsib_pace *pace = &peer->channel->proto.link.pace;
	u64 now_ns;

	lockdep_assert_held(&peer->lock);
	if (!rdsib_window_completed(&peer->channel->proto, requests, bytes, rdsib_now()))
		return;
	now_ns = ktime_get();
	rdsib_pace_end_timing(pace, now_ns);
	trace_rdsib_window(&peer->key, now_ns - pace->timed_at, pace->path_ns, pace->window);
}

/* A batch of completions has ended, and one round of sending answers them all. */
void rdsib_receive_done(struct rdsib_peer *peer)
{
	rdsib_ring_refill(peer->channel);
	rdsib_transmit(peer);
}
