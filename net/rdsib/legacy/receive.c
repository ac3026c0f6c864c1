// SPDX-License-Identifier: GPL-2.0
/* Fragments become messages here. One that is not taken is not acked, and so comes again. */

#include "legacy/private.h"
#include "object/budget.h"
#include "trace.h"

#define HEADER		((u32)sizeof(struct rdsib_legacy_wire_header))
/*
 * Linux's RDS sends all that it has accepted, whatever the map says by then. A stalled port takes
 * this much more, and a spent budget the second figure. Past that, only a broken link stops it.
 */
#define PORT_OVERDRAFT	(32 << 20)
#define NODE_OVERDRAFT	(4 << 20)
/* It has one map for all sessions with an address, so another of ours may have overwritten it. */
#define REMIND_AFTER	SZ_1M

static void message_end(struct rdsib_legacy *legacy)
{
	struct rdsib_legacy_in *in = &legacy->in;

	if (in->reserved) {
		rdsib_reserve_return(RDSIB_REASSEMBLY, &legacy->peer->ns->payer, in->reserved);
		rdsib_grants_wake();
	}
	in->reserved = 0;
	in->left = 0;
	in->msg = NULL;
}

void rdsib_legacy_in_link_lost(struct rdsib_legacy *legacy)
{
	if (legacy->in.msg)
		rdsib_msg_free(legacy->in.msg);
	message_end(legacy);
	legacy->in.ack = 0;
}

/* Another module has had the far end's address, so its numbers begin again. */
void rdsib_legacy_in_forget(struct rdsib_legacy *legacy)
{
	legacy->in.expected = 0;
	legacy->in.settled = 0;
}

static enum rdsib_failure message_admit(struct rdsib_legacy *legacy)
{
	struct rdsib_legacy_in *in = &legacy->in;
	struct rdsib_peer *peer = legacy->peer;
	u64 excess = rdsib_rx_stall_excess(peer, in->header.recvport);
	u32 cost = in->header.len + sizeof(struct rdsib_msg);

	if (excess > PORT_OVERDRAFT || in->overdraft > NODE_OVERDRAFT)
		return RDSIB_FAIL_BAD_STALL;
	if (rdsib_grant_needed(in->header.len)) {
		if (!rdsib_reserve_overdraw(RDSIB_REASSEMBLY, &peer->ns->payer, in->header.len))
			return RDSIB_FAIL_NO_MEMORY;
		in->reserved = in->header.len;
	}
	in->overdraft += cost;
	in->unheeded += excess ? cost : 0;
	if (in->unheeded >= REMIND_AFTER) {
		in->unheeded = 0;
		in->maps_wanted++;
	}
	return RDSIB_OK;
}

/* It never resends what it has seen acked, so such a number is that of a restarted module. */
static bool is_duplicate(const struct rdsib_legacy_in *in)
{
	/* Soft-RoCE can repeat the last message, and no restart comes within a link. */
	if (in->ack && in->header.seq == in->ack)
		return true;
	return in->header.flags & RDSIB_LEGACY_RESENT && in->header.seq < in->expected &&
	       in->header.seq > in->settled;
}

static enum rdsib_failure message_begin(struct rdsib_legacy *legacy, struct rdsib_buf *buf, u32 len)
{
	struct rdsib_legacy_in *in = &legacy->in;
	struct rdsib_packet packet = {
		.cookie = in->header.cookie,
		.offset = HEADER,
		.datalen = len,
		.sendport = in->header.sendport,
		.recvport = in->header.recvport,
		.flags = in->header.has_cookie ? RDSIB_PACKET_COOKIE : 0,
	};
	enum rdsib_failure failure;

	if (in->header.flags & RDSIB_LEGACY_MAP || is_duplicate(in) ||
	    (!packet.sendport && !packet.recvport))
		return RDSIB_OK;
	failure = message_admit(legacy);
	if (failure)
		return failure;
	in->msg = rdsib_msg_from_packet(buf, &packet, &in->last);
	return in->msg ? RDSIB_OK : RDSIB_FAIL_NO_MEMORY;
}

static enum rdsib_failure message_continue(struct rdsib_legacy *legacy, struct rdsib_buf *buf,
					   const struct rdsib_legacy_header *header, u32 len)
{
	struct rdsib_packet packet = { .offset = HEADER, .datalen = len };
	struct rdsib_legacy_in *in = &legacy->in;

	if (header->seq != in->header.seq || header->len != in->header.len ||
	    header->sendport != in->header.sendport || header->recvport != in->header.recvport)
		return RDSIB_FAIL_BAD_SEQUENCE;
	if (!in->msg)
		return RDSIB_OK;
	in->last = rdsib_msg_append(in->msg, in->last, buf, &packet);
	return in->last ? RDSIB_OK : RDSIB_FAIL_NO_MEMORY;
}

/* A new message with an old number is the only sign that Linux's RDS has restarted. */
static enum rdsib_failure message_deliver(struct rdsib_legacy *legacy)
{
	struct rdsib_legacy_in *in = &legacy->in;
	struct rdsib_delivery delivery;

	if (in->header.seq < in->expected) {
		in->settled = 0;
		rdsib_peer_tell_restart(legacy->peer);
	}
	in->expected = in->header.seq + 1;
	if (in->header.has_used_key)
		rdsib_legacy_key_used(legacy, in->header.used_key);
	in->msg->rx.assembly_ns = 0;
	rdsib_timer_used(legacy->peer, legacy->facts.heard_at);
	rdsib_deliver_begin(&delivery, legacy->peer);
	rdsib_deliver_now(&delivery, in->msg);
	return delivery.unheard ? RDSIB_FAIL_NO_MEMORY : RDSIB_OK;
}

/*
 * Linux's RDS asks for an ack every few messages. In a dialogue the answer will carry it, and one
 * fragment cannot fill the sender's buffer meanwhile.
 */
static bool ack_may_ride(const struct rdsib_legacy *legacy)
{
	return legacy->out.ack_rode && legacy->in.ack == legacy->out.ack_told &&
	       legacy->in.header.len <= RDSIB_LEGACY_FRAGMENT;
}

/* We ack unasked too, since whatever it still holds when we restart comes to us twice. */
static enum rdsib_failure message_finish(struct rdsib_legacy *legacy)
{
	struct rdsib_legacy_in *in = &legacy->in;
	enum rdsib_failure failure = RDSIB_OK;

	if (in->header.flags & RDSIB_LEGACY_MAP) {
		rdsib_count(&legacy->peer->tally, rx_congestion_maps);
		return RDSIB_OK;
	}
	if (in->msg)
		failure = message_deliver(legacy);
	else
		rdsib_count_n(&legacy->peer->tally, rx_frames_duplicate, is_duplicate(in));
	message_end(legacy);

	if (in->header.flags & RDSIB_LEGACY_ACK_NOW && !ack_may_ride(legacy))
		in->ack_due_at = 0;
	else if (in->ack == legacy->out.ack_told)
		in->ack_due_at = legacy->facts.heard_at + RDSIB_ACK_DELAY_MS;
	in->ack = in->header.seq;
	return failure;
}

static enum rdsib_failure receive_fragment(struct rdsib_legacy *legacy, struct rdsib_buf *buf,
					   const struct rdsib_legacy_header *header, u32 carried)
{
	struct rdsib_legacy_in *in = &legacy->in;
	u32 left = in->left ?: header->len, len = min(left, RDSIB_LEGACY_FRAGMENT);
	enum rdsib_failure failure;

	/* One that is too long has had a packet repeated within it. */
	if (carried != len)
		return RDSIB_FAIL_BAD_FRAME;
	/* The time between two stalls can lie within one long message. */
	if (!legacy->peer->stalls.news.all)
		in->overdraft = 0;
	if (in->left) {
		failure = message_continue(legacy, buf, header, len);
	} else {
		in->header = *header;
		failure = message_begin(legacy, buf, len);
	}
	if (!failure && in->header.flags & RDSIB_LEGACY_MAP)
		failure = rdsib_legacy_map_apply(legacy->peer, in->header.len - left,
						 buf->data + HEADER);
	if (failure)
		return failure;
	in->left = left - len;
	in->moved_at = legacy->facts.heard_at;
	return in->left ? RDSIB_OK : message_finish(legacy);
}

/* A header with no ports and nothing behind it is an ack, and may come inside a message. */
void rdsib_legacy_receive(struct rdsib_peer *peer, struct rdsib_buf *buf, size_t len)
{
	struct rdsib_legacy *legacy = rdsib_legacy_of(peer);
	enum rdsib_failure failure = RDSIB_FAIL_BAD_FRAME;
	struct rdsib_legacy_header header;

	rdsib_legacy_ring_take(legacy, buf);
	if (rdsib_legacy_header_decode(&header, buf->data, len)) {
		trace_rdsib_frame_rx(&peer->key, header.seq, header.ack, len);
		rdsib_count(&peer->tally, rx_frames);
		legacy->facts.heard_at = rdsib_now();
		failure = rdsib_legacy_acked(legacy, &header);
	}
	if (legacy->out.acked >= legacy->out.witness)
		legacy->in.settled = max(legacy->in.settled, legacy->out.witnessed);
	rcu_read_lock();
	if (!failure && (header.sendport || header.recvport || len > HEADER))
		failure = receive_fragment(legacy, buf, &header, len - HEADER);
	rcu_read_unlock();
	if (failure)
		rdsib_link_fail(rdsib_legacy_link(legacy), failure);
}
