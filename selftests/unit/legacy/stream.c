// SPDX-License-Identifier: GPL-2.0
/* What Linux's RDS sends and how it takes what comes. What would offend it ends the seed. */

#include "legacy/linux.h"

#define HEADER		((u32)sizeof(struct linux_header))
#define ASK_EVERY	8
#define TELL_CREDITS	16

static_assert(HEADER == 48);

static struct linux_node *const self = &linux_node;
static struct linux_link_state *const on = &linux_node.on;
static u8 arriving[LINUX_LONGEST];

u16 linux_checksum(const struct linux_header *header)
{
	u16 words[HEADER / 2];
	u32 sum = 0;

	memcpy(words, header, HEADER);
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		sum += words[i];
	while (sum > U16_MAX)
		sum = (sum & U16_MAX) + (sum >> 16);
	return ~sum;
}

/* The link has room. A @len of less than a header cuts that short. */
static void queue_bytes(const struct linux_header *header, const void *data, u32 len)
{
	struct rdsib_buf *buf = rdsib_pool_take(self->pool, GFP_ATOMIC);

	memcpy(buf->data, header, HEADER);
	if (len > HEADER)
		memcpy(buf->data + HEADER, data, len - HEADER);
	rdsib_link_queue_frame(self->link, &(struct rdsib_span) { buf, buf->data, len }, 1, len);
	rdsib_link_signal_last(self->link);
	rdsib_buf_put(buf);
}

/* Send @len bytes as they are, the header's included. Returns false if there is no link or room. */
bool linux_post(const struct linux_header *header, const void *data, u32 len)
{
	bool posted;

	spin_lock_bh(&self->lock);
	posted = self->state == LINUX_UP && !rdsib_link_reserve(self->link);
	if (posted) {
		queue_bytes(header, data, len);
		rdsib_link_post_queued(self->link);
	}
	spin_unlock_bh(&self->lock);
	return posted;
}

static void queue_fragment(struct linux_header *header, const void *data, u32 len)
{
	header->credits = on->flow_control ? min(on->untold, 255U) : 0;
	header->checksum = linux_checksum(header);
	on->untold -= header->credits;
	on->peer_credits += header->credits;
	on->credits -= on->flow_control;
	queue_bytes(header, data, HEADER + len);
}

static void retire_message(struct linux_message *message)
{
	self->queued_bytes -= message->len;
	list_del(&message->node);
	sim_wake(&self->queued_bytes);
}

/* A message with RDMA is never sent again, since that may have been done. */
static struct linux_message *take_next_message(void)
{
	struct linux_message *message;

	if (xchg(&on->map_queued, false)) {
		on->map = (struct linux_message) {
			.flags = LINUX_MAP, .len = LINUX_MAP_BYTES, .data = self->own_map
		};
		return &on->map;
	}
	while ((message = list_first_entry_or_null(&self->waiting, struct linux_message, node)) &&
	       message->rdma.extent.len && message->flags & LINUX_RETRANSMITTED) {
		self->settings.resend(message, true);
		retire_message(message);
	}
	if (!message)
		return NULL;
	if (message->flags & LINUX_RETRANSMITTED)
		self->settings.resend(message, false);
	list_move_tail(&message->node, &self->unacked);
	if (on->unasked++ % ASK_EVERY == ASK_EVERY - 1)
		message->flags |= LINUX_ACK_REQUIRED;
	on->last_seq = message->seq;
	return message;
}

static struct linux_header header_of(const struct linux_message *message)
{
	struct linux_header header = {
		cpu_to_be64(message->seq), cpu_to_be64(on->ack), htonl(message->len),
		htons(message->from), htons(message->to), message->flags,
	};
	u64 extension = message->rdma.extent.len ? message->rdma.rkey : message->cookie;

	if (extension)
		header.extension_type = message->cookie ? LINUX_EXTENSION_COOKIE :
							  LINUX_EXTENSION_USED_KEY;
	header.extension[0] = htonl(extension);
	header.extension[1] = htonl(extension >> 32);
	return header;
}

/* The link has room. Returns whether a request has been queued. */
static bool queue_next_request(void)
{
	struct linux_message *message = on->sending = on->sending ?: take_next_message();
	struct linux_header header = { .ack = cpu_to_be64(on->ack) };
	u32 len;

	if (message && message->rdma.queued < message->rdma.extent.len) {
		rdsib_transfer_queue(self->link, &message->rdma, LINUX_LONGEST);
		return true;
	}
	/* The last credit is kept for a packet that returns credits. */
	if (on->flow_control && on->credits <= !on->untold)
		return false;
	if (xchg(&on->ack_requested, false) && (!message || on->sent)) {
		queue_fragment(&header, NULL, 0);
		return true;
	}
	if (!message)
		return false;
	header = header_of(message);
	len = min(message->len - on->sent, LINUX_FRAGMENT);
	queue_fragment(&header, message->data + on->sent, len);
	on->sent += len;
	if (on->sent == message->len) {
		on->sending = NULL;
		on->sent = 0;
	}
	return true;
}

static void transmit(void)
{
	if (self->state != LINUX_UP || self->settings.mute)
		return;
	while (!rdsib_link_reserve(self->link) && queue_next_request())
		;
	rdsib_link_post_queued(self->link);
}

/* It lasts as long as the host. */
struct linux_message *linux_message_alloc(void)
{
	return sim_alloc(sim_host, sizeof(struct linux_message), __GFP_ZERO);
}

static void queue_message(struct linux_message *message)
{
	message->seq = self->next_seq++;
	self->queued_bytes += message->len;
	list_add_tail(&message->node, &self->waiting);
}

/* What it has accepted goes, whatever the peer's map says by then. */
void linux_send(struct linux_message *message)
{
	spin_lock_bh(&self->lock);
	queue_message(message);
	linux_want_connection();
	transmit();
	spin_unlock_bh(&self->lock);
}

/* This may be called from the callback @deliver too. */
void linux_set_congested(u16 port, bool congested)
{
	bool locked = current->spinlocks;

	if (linux_map_has(self->own_map, port) == congested)
		return;
	self->own_map[port / 8] ^= BIT(port % 8);
	on->map_queued = true;
	if (locked)
		return;
	spin_lock_bh(&self->lock);
	transmit();
	spin_unlock_bh(&self->lock);
}

static void take_ack(u64 ack)
{
	struct linux_message *message, *next;

	sim_require(ack <= on->last_seq || self->settings.mute,
		    "message %llu is acked, and has not been sent on this link", ack);
	if (ack && !on->first_acked_at)
		on->first_acked_at = sim_now;
	list_for_each_entry_safe(message, next, &self->unacked, node)
		if (message->seq <= ack)
			retire_message(message);
}

static void take_message(const struct linux_header *header)
{
	u64 extension = (u64)be32_to_cpu(header->extension[1]) << 32 |
			be32_to_cpu(header->extension[0]);
	struct linux_message *pong, message = {
		.seq = be64_to_cpu(header->seq), .from = ntohs(header->from),
		.to = ntohs(header->to), .len = be32_to_cpu(header->len), .data = arriving,
		.cookie = header->extension_type == LINUX_EXTENSION_COOKIE ? extension : 0,
		.used_key = header->extension_type == LINUX_EXTENSION_USED_KEY ? extension : 0,
	};

	on->ack = message.seq;
	if (message.seq < self->expected && header->flags & LINUX_RETRANSMITTED)
		return;
	self->expected = message.seq + 1;
	if (message.to) {
		self->settings.deliver(&message);
	} else if (message.from && !self->settings.mute) {
		pong = linux_message_alloc();
		pong->to = message.from;
		queue_message(pong);
	}
}

static void take_fragment(const struct linux_header *header, u32 carried)
{
	struct linux_header *first = &on->header;
	u32 whole = be32_to_cpu(header->len);

	if (!on->left) {
		*first = *header;
		on->left = whole;
	}
	sim_require(first->seq == header->seq && first->len == header->len &&
		    first->from == header->from && first->to == header->to,
		    "a fragment belongs to another message");
	sim_require(whole <= LINUX_LONGEST && carried == min(on->left, LINUX_FRAGMENT),
		    "a fragment has %u bytes, with %u of %u to come", carried, on->left, whole);
	memcpy(arriving + whole - on->left, header + 1, carried);
	on->left -= carried;
	if (on->left)
		return;
	if (first->flags == LINUX_MAP) {
		sim_require(whole == LINUX_MAP_BYTES, "a map has %u bytes", whole);
		memcpy(self->peer_map, arriving, whole);
		sim_wake(&self->queued_bytes);
	} else {
		take_message(first);
	}
	on->ack_requested |= !!(first->flags & LINUX_ACK_REQUIRED);
}

static void take_send(struct rdsib_peer *owner, struct rdsib_buf *buf, size_t len)
{
	const struct linux_header *header = (const void *)buf->data;

	sim_require(len >= HEADER && !linux_checksum(header), "a header is damaged");
	sim_require(!on->flow_control || self->settings.mute || on->peer_credits--,
		    "a SEND has no credit");
	on->buffers--;
	on->credits += header->credits;
	take_ack(be64_to_cpu(header->ack));
	if (header->from || header->to || len > HEADER)
		take_fragment(header, len - HEADER);
}

static void ignore_completion(struct rdsib_peer *owner, u32 requests, u32 bytes)
{
}

static void refill_ring(void)
{
	for (; on->buffers < self->settings.ring; on->buffers++, on->untold++)
		rdsib_link_post_buffer(self->link, rdsib_pool_take(self->pool, GFP_ATOMIC));
}

static void finish_batch(struct rdsib_peer *owner)
{
	refill_ring();
	on->ack_requested |= on->flow_control && on->untold >= TELL_CREDITS;
	transmit();
}

const struct rdsib_upcalls linux_stream_upcalls = {
	.frame = take_send,
	.sent = ignore_completion,
	.batch_done = finish_batch,
};

/* Each link begins with a map. */
void linux_stream_begin(void)
{
	u32 credits = self->settings.wants_credits ? rdsib_link_setup(self->link)->credits : 0;

	*on = (struct linux_link_state) {
		.map_queued = true, .flow_control = credits, .credits = credits,
		.peer_credits = self->settings.ring,
	};
	refill_ring();
	on->untold = 0;
	transmit();
}

void linux_stream_end(void)
{
	struct linux_message *message;

	list_for_each_entry(message, &self->unacked, node)
		message->flags |= LINUX_RETRANSMITTED | LINUX_ACK_REQUIRED;
	list_splice_init(&self->unacked, &self->waiting);
}
