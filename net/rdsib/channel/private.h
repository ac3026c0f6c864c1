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
	u32 limit;			/* on @len */
	u32 payload;
	u32 packets, results;
	bool ack_now;
	bool lent;			/* it has a program's own pages, and could do without */
	struct rdsib_gather gather;
};

/* A cut plans the next packet of a message. */
struct rdsib_cut {
	u32 len;
	bool bulk;
	u32 limit;
	struct rdsib_cursor from;
	struct rdsib_cursor after;	/* these two are set if it is @bulk */
	struct rdsib_gather gather;
};

void rdsib_channel_greeted(struct rdsib_channel *channel);
void rdsib_channel_synced(struct rdsib_channel *channel);
void rdsib_channel_forget_stream(struct rdsib_channel *channel);

bool rdsib_dial_wanted(const struct rdsib_channel *channel);
void rdsib_dial_call_back(struct rdsib_channel *channel);
bool rdsib_dial_fall_back(struct rdsib_channel *channel, enum rdsib_failure failure);
void rdsib_dial_give_way(struct rdsib_channel *channel, const struct rdsib_link_setup *setup);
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
void rdsib_transmit_announce(struct rdsib_peer *peer, u32 len);
bool rdsib_transmit_poll(struct rdsib_peer *peer);
void rdsib_transmit_acked(struct rdsib_channel *channel, enum rdsib_counter way);
void rdsib_transmit_forget(struct rdsib_channel *channel);

struct rdsib_frame *rdsib_fill_frame(struct rdsib_channel *channel, u64 pending);
bool rdsib_fill_must_wait(const struct rdsib_peer *peer, u32 len);
void rdsib_fill_receipts(struct rdsib_channel *channel, const struct rdsib_wire_receipts *wire,
			 size_t len);
void rdsib_fill_tidy(struct rdsib_channel *channel);

int rdsib_frames_init(struct rdsib_frames *frames);
void rdsib_frames_stock(struct rdsib_channel *channel);
bool rdsib_frames_tidy(struct rdsib_channel *channel);
bool rdsib_frames_free(struct rdsib_channel *channel, u64 up_to);
void rdsib_frames_return_loans(struct rdsib_channel *channel);
struct rdsib_frame *rdsib_frame_alloc(struct rdsib_channel *channel, u64 pending);
u32 rdsib_frame_room(const struct rdsib_frame *frame);
void rdsib_frame_put_header(struct rdsib_frame *frame, const struct rdsib_packet *packet);
bool rdsib_frame_plan_cut(const struct rdsib_channel *channel, const struct rdsib_frame *frame,
			  const struct rdsib_msg *msg, struct rdsib_progress progress, u32 header,
			  struct rdsib_cut *cut);
void rdsib_frame_put_cut(struct rdsib_channel *channel, struct rdsib_frame *frame,
			 struct rdsib_cut *cut, struct rdsib_packet *packet);
bool rdsib_frame_put_whole(struct rdsib_channel *channel, struct rdsib_frame *frame,
			   const struct rdsib_msg *msg);
void rdsib_frame_count_fan_out(struct rdsib_frame *frame, u32 members);
void rdsib_frame_ask_ack(struct rdsib_frame *frame);
struct rdsib_frame *rdsib_frame_seal(struct rdsib_channel *channel, struct rdsib_frame *frame);
void rdsib_frame_free(struct rdsib_frame *frame);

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

static inline struct rdsib_wire_frame *rdsib_frame_header(const struct rdsib_frame *frame)
{
	return (struct rdsib_wire_frame *)frame->gather.span[0].buf->data;
}

/* Returns the length of a full frame, which is less while the window is small. */
static inline u32 rdsib_frame_limit(const struct rdsib_channel *channel)
{
	return min(channel->proto.packet_size, channel->proto.link.pace.cut);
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

/* The allow list must admit both the session's far address and the path's. */
static inline bool rdsib_channel_allows(const struct rdsib_channel *channel,
					const struct rdsib_link_setup *setup)
{
	const struct rdsib_net *ns = channel->peer->ns;

	return rdsib_allowed(&ns->allow, &channel->peer->key.addr.peer) &&
	       rdsib_allowed(&ns->allow, &setup->path.peer) &&
	       (!setup->dialect || rdsib_tunable(ns, linux_peers));
}

/* The end with the lower address leads: its link wins when both ends connect at once. */
static inline bool rdsib_channel_leads(const struct rdsib_channel *channel)
{
	return ipv6_addr_cmp(&channel->peer->key.addr.local, &channel->peer->key.addr.peer) < 0;
}

#endif
