/* SPDX-License-Identifier: GPL-2.0 */
/* The calls among the RDMA channel's files, from the top down. */
#ifndef _RDSIB_CHANNEL_PRIVATE_H
#define _RDSIB_CHANNEL_PRIVATE_H

#include "channel/channel.h"

/* The first span is a buffer of headers and small payloads. The others are the bulk. */
struct rdsib_gather {
	struct rdsib_span span[RDSIB_MAX_SGES];
	int count;
};

/* Writer: channel/frame.c. */
struct rdsib_frame {
	struct list_head node;
	u64 bufid;
	u32 len;
	u32 payload;
	bool ack_now;
	struct rdsib_gather gather;
};

void rdsib_channel_greeted(struct rdsib_channel *channel);
void rdsib_channel_synced(struct rdsib_channel *channel);
void rdsib_channel_forget_stream(struct rdsib_channel *channel);

bool rdsib_dial_wanted(const struct rdsib_channel *channel);
void rdsib_dial_call_back(struct rdsib_channel *channel);
void rdsib_dial_watch(struct rdsib_peer *peer);
struct rdsib_link *rdsib_dial_take_link(struct rdsib_channel *channel);
void rdsib_dial_cancel(struct rdsib_channel *channel);
void rdsib_dial_reset(struct rdsib_channel *channel);
void rdsib_dial_linked(struct rdsib_channel *channel);
void rdsib_dial_put_off_probe(struct rdsib_channel *channel);
void rdsib_dial_failed(struct rdsib_channel *channel, enum rdsib_failure failure);
void rdsib_dial_link_lost(struct rdsib_channel *channel, enum rdsib_failure failure, bool was_up,
			  bool said_goodbye);

void rdsib_paths_tell(struct rdsib_channel *channel);
void rdsib_paths_pick_local(struct rdsib_channel *channel, struct rdsib_addr_pair *path);
void rdsib_paths_synced(struct rdsib_channel *channel);
void rdsib_paths_learn(struct rdsib_channel *channel, const struct rdsib_wire_control *control,
		       size_t len);
void rdsib_paths_forget(struct rdsib_channel *channel);
void rdsib_paths_choose(struct rdsib_channel *channel, struct rdsib_link_setup *setup);
bool rdsib_paths_advance(struct rdsib_channel *channel);

void rdsib_transmit(struct rdsib_peer *peer);
void rdsib_transmit_queued(struct rdsib_peer *peer);
void rdsib_transmit_hurry(struct rdsib_peer *peer, u64 seq);
bool rdsib_transmit_poll(struct rdsib_peer *peer);
void rdsib_transmit_acked(struct rdsib_channel *channel, enum rdsib_counter way);
void rdsib_transmit_forget(struct rdsib_channel *channel);

int rdsib_frames_init(struct rdsib_frames *frames);
void rdsib_frames_stock(struct rdsib_channel *channel);
bool rdsib_frames_tidy(struct rdsib_channel *channel);
bool rdsib_frames_free(struct rdsib_channel *channel, u64 up_to);
struct rdsib_frame *rdsib_frame_alloc(struct rdsib_channel *channel);
struct rdsib_frame *rdsib_frame_build(struct rdsib_channel *channel);
void rdsib_frame_free(struct rdsib_frame *frame);
bool rdsib_frame_must_wait(const struct rdsib_peer *peer, u32 len);

enum rdsib_failure rdsib_assembly_data(struct rdsib_delivery *delivery, struct rdsib_buf *buf,
				       const struct rdsib_packet *packet);
enum rdsib_failure rdsib_assembly_abort(struct rdsib_channel *channel,
					const struct rdsib_packet *packet);
void rdsib_assembly_drop_all(struct rdsib_channel *channel);

void rdsib_grants_update(struct rdsib_channel *channel);
void rdsib_grants_used(struct rdsib_channel *channel);
bool rdsib_grants_hoarded(struct rdsib_channel *channel, u64 now);

void rdsib_ring_stock(struct rdsib_channel *channel);
void rdsib_ring_choose_size(struct rdsib_channel *channel);
void rdsib_ring_keep_minimum(struct rdsib_channel *channel);
void rdsib_ring_take_frame(struct rdsib_channel *channel, struct rdsib_buf *buf, size_t len);
void rdsib_ring_refill(struct rdsib_channel *channel);
bool rdsib_ring_tidy(struct rdsib_channel *channel);
void rdsib_ring_release(struct rdsib_channel *channel);

void rdsib_stall_packet(struct rdsib_peer *peer, const struct rdsib_wire_control *control,
			size_t len, bool ours, bool applied);

static inline struct rdsib_wire_frame *rdsib_frame_header(const struct rdsib_frame *frame)
{
	return (struct rdsib_wire_frame *)frame->gather.span[0].buf->data;
}

/* The first six codes have counters, which lie in the same order from @first. */
static inline void rdsib_count_code(struct rdsib_peer *peer, enum rdsib_counter first, u8 code)
{
	if (code <= RDSIB_CLOSE_SESSION)
		rdsib_tally_add(&peer->tally, first + code - RDSIB_STALL, 1);
}

/* Returns whether this channel is the one that serves the session, and will go on doing so. */
static inline bool rdsib_channel_in_use(const struct rdsib_channel *channel)
{
	return !channel->peer->ops->local && !channel->peer->moving;
}

/* The allow list must admit both the session's far address and the one on @path. */
static inline bool rdsib_channel_allows(const struct rdsib_channel *channel,
					const struct rdsib_addr_pair *path)
{
	const struct rdsib_allow_list *list = &channel->peer->ns->allow;

	return rdsib_allowed(list, &channel->peer->key.addr.peer) &&
	       rdsib_allowed(list, &path->peer);
}

/* The end with the lower address leads: its link wins when both ends connect at once. */
static inline bool rdsib_channel_leads(const struct rdsib_channel *channel)
{
	return ipv6_addr_cmp(&channel->peer->key.addr.local, &channel->peer->key.addr.peer) < 0;
}

#endif
