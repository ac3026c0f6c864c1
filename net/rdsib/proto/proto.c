// SPDX-License-Identifier: GPL-2.0
/* How a session begins, meets its peer on each link, and knows it to be alive. */

#include <linux/kernel.h>
#include <linux/minmax.h>

#include "proto/proto.h"

/* The ack word wakes nobody, so it is read this often while frames are unacked. */
#define ACK_POLL_MS	(4 * RDSIB_ACK_DELAY_MS)

/* Forget all that was agreed with the peer. Our own stalls hold for the next one. */
static void forget_peer(struct rdsib_proto *proto)
{
	proto->peer_incarnation = 0;
	proto->peer_token = 0;
	proto->peer_node = 0;
	proto->packet_size = 0;
	proto->built = 0;
	proto->acked = 0;
	proto->trailing_results = 0;
	proto->received = 0;
	proto->packets_done = 0;
	proto->receipts = (struct rdsib_receipts) {};
	rdsib_grant_clear(&proto->tx_grant);
	rdsib_grant_clear(&proto->rx_grant);
	rdsib_stall_view_clear(&proto->stalls->view);
}

/* Become a new incarnation, with no link. Neither number may be 0. */
void rdsib_proto_renew(struct rdsib_proto *proto, u64 incarnation, u64 token, u32 packet_size)
{
	forget_peer(proto);
	rdsib_proto_link_down(proto);
	proto->incarnation = incarnation;
	proto->token = token;
	proto->own_packet_size = packet_size;
	proto->introduced = false;
	proto->close_wanted = false;
}

/* The caller keeps @stalls, and destroys it. */
void rdsib_proto_init(struct rdsib_proto *proto, struct rdsib_stalls *stalls, u64 incarnation,
		      u64 token, u32 packet_size)
{
	*proto = (struct rdsib_proto) { .stalls = stalls };
	rdsib_proto_renew(proto, incarnation, token, packet_size);
}

void rdsib_proto_destroy(struct rdsib_proto *proto)
{
	rdsib_portset_destroy(&proto->snapshot.ports);
}

void rdsib_proto_link_up(struct rdsib_proto *proto, const struct rdsib_link_config *config,
			 u64 now)
{
	proto->link = (struct rdsib_proto_link) {
		.config = *config,
		/* Each side starts with one credit, for its HELLO. */
		.control = { .limit = 1, .advertised = 1, .posted = config->control_ring },
		.ring_target = RDSIB_MIN_RING,
		.heartbeat_ms = config->heartbeat_ms,
		.heard_at = now,
		.spoke_at = now,
	};
	rdsib_stall_view_clear(&proto->snapshot);
	rdsib_stall_news_retell(&proto->stalls->news);
}

void rdsib_proto_link_down(struct rdsib_proto *proto)
{
	proto->link = (struct rdsib_proto_link) {};
}

/* Decide whether a request may join this session. A known incarnation must bring the token. */
enum rdsib_reject rdsib_proto_admit(const struct rdsib_proto *proto,
				    const struct rdsib_request *request)
{
	bool known = request->incarnation == proto->peer_incarnation;
	bool has_token = request->token == proto->token;

	if (request->second_path)
		return known && has_token ? RDSIB_ACCEPT : RDSIB_REJECT_NO_SESSION;
	return !known || has_token ? RDSIB_ACCEPT : RDSIB_REJECT_TOKEN;
}

/*
 * Returns whether an admitted request beats our own attempt even if its address is the
 * higher. Its sender has had our HELLO and we lack its token, so it will refuse us.
 */
bool rdsib_proto_must_yield(const struct rdsib_proto *proto, const struct rdsib_request *request)
{
	return request->token == proto->token && request->incarnation != proto->peer_incarnation;
}

/*
 * Returns whether one end remembers a stream that the other has forgotten, as when
 * another node has had the address of one of them for a while.
 */
static bool memories_differ(const struct rdsib_proto *proto, const struct rdsib_wire_hello *hello)
{
	bool names_us = be64_to_cpu(hello->peer_incarnation) == proto->incarnation;

	if (be64_to_cpu(hello->incarnation) != proto->peer_incarnation)
		return proto->peer_incarnation && names_us;
	return !names_us && (proto->acked || proto->received || proto->packets_done ||
			     proto->tx_grant.granted || proto->rx_grant.asked);
}

/* Sessions that came up together should not all send their heartbeats at once. */
static u32 heartbeat_interval(const struct rdsib_proto *proto, u32 peer_timeout_ms)
{
	u32 interval = min(proto->link.config.heartbeat_ms, peer_timeout_ms / 3);

	return interval - (u32)proto->incarnation % (interval / 8 + 1);
}

static u64 node_id_of(const struct rdsib_wire_control *control, size_t len)
{
	if (!(be32_to_cpu(control->hello.features) & RDSIB_FEATURE_NODE_ID) ||
	    len < RDSIB_CONTROL_HEADER + sizeof(control->node_hello))
		return 0;
	return be64_to_cpu(control->node_hello.node_id);
}

/*
 * Take the peer's HELLO; ours has gone already. If *@restarted comes back set,
 * whatever the result, the caller drops its frames and its begun messages of
 * both directions. Our own incarnation and token may then have changed too.
 */
enum rdsib_failure rdsib_proto_meet(struct rdsib_proto *proto,
				    const struct rdsib_wire_control *control, size_t len,
				    bool *restarted)
{
	const struct rdsib_wire_hello *hello = &control->hello;
	u32 packet_size = min_t(u32, be32_to_cpu(hello->packet_size), proto->own_packet_size);
	u64 incarnation = be64_to_cpu(hello->incarnation);
	struct rdsib_proto_link *link = &proto->link;
	u64 ack = 0;

	/* A token outlives a close, so a second path can reach the peer's next incarnation. */
	if (link->config.peer_incarnation && link->config.peer_incarnation != incarnation)
		return link->config.dialled ? RDSIB_FAIL_NO_SESSION : RDSIB_FAIL_BAD_HANDSHAKE;

	/* Our HELLO may be lost. Only a new incarnation is sure to tell the peer. */
	if (memories_differ(proto, hello)) {
		*restarted = true;
		forget_peer(proto);
		proto->incarnation = proto->incarnation + 1 ?: 1;
		proto->token = proto->token + 1 ?: 1;
		return RDSIB_FAIL_NO_SESSION;
	}
	*restarted = proto->peer_incarnation && proto->peer_incarnation != incarnation;
	if (*restarted)
		forget_peer(proto);
	/* Frames kept for replay were cut to the size agreed before. */
	if (proto->packet_size && proto->packet_size != packet_size)
		return RDSIB_FAIL_BAD_HANDSHAKE;
	/* Any other ack is of a stream that is not ours. */
	if (proto->peer_incarnation && be64_to_cpu(hello->peer_incarnation) == proto->incarnation)
		ack = be64_to_cpu(control->ack);
	if (ack > proto->built || ack < proto->acked)
		return RDSIB_FAIL_BAD_ACK;

	proto->peer_incarnation = incarnation;
	proto->peer_token = be64_to_cpu(hello->token);
	proto->peer_node = node_id_of(control, len) ?: RDSIB_ANONYMOUS_NODE;
	proto->packet_size = packet_size;
	proto->acked = ack;

	link->hello_received = true;
	link->posted = ack;
	rdsib_pace_init(&link->pace, link->config.send_window, packet_size,
			link->config.ack_timeout_us);
	link->ack_sent = proto->received;
	link->ack_written = proto->received;
	link->peer_ack_addr = be64_to_cpu(hello->ack_addr);
	link->peer_ack_rkey = be32_to_cpu(hello->ack_rkey);
	link->features = link->config.features & be32_to_cpu(hello->features);
	link->heartbeat_ms = heartbeat_interval(proto, be32_to_cpu(hello->timeout_ms));
	link->ask_untold = proto->tx_grant.asked != proto->tx_grant.granted;
	link->grant_untold = proto->rx_grant.granted != proto->rx_grant.used;
	return RDSIB_OK;
}

/* Soft-RoCE retries for ever, so the deadline on posted frames is our own. */
enum rdsib_failure rdsib_proto_check_life(const struct rdsib_proto *proto, u64 now)
{
	const struct rdsib_proto_link *link = &proto->link;

	if (now >= link->heard_at + link->config.timeout_ms)
		return RDSIB_FAIL_SILENT;
	if (link->pace.awaited && now >= link->progress_at + link->config.timeout_ms)
		return RDSIB_FAIL_STUCK;
	return RDSIB_OK;
}

/*
 * Returns when to check for silence, read the ack word and send again. What is
 * overdue waits for a credit or a completion, and those come by themselves.
 */
u64 rdsib_proto_deadline(const struct rdsib_proto *proto, u64 now)
{
	const struct rdsib_proto_link *link = &proto->link;
	u64 heartbeat_at = link->spoke_at + link->heartbeat_ms;
	u64 ack_at = link->ack_owed_at + RDSIB_ACK_DELAY_MS;
	u64 deadline = link->heard_at + link->config.timeout_ms;

	if (link->pace.awaited)
		deadline = min(deadline, link->progress_at + link->config.timeout_ms);
	if (heartbeat_at > now)
		deadline = min(deadline, heartbeat_at);
	if (link->ack_written < proto->received && ack_at > now)
		deadline = min(deadline, ack_at);
	if (proto->acked < proto->built)
		deadline = min(deadline, now + ACK_POLL_MS);
	return deadline;
}
