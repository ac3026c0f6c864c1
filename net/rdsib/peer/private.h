/* SPDX-License-Identifier: GPL-2.0 */
/* The calls among this folder's files, from the top down. */
#ifndef _RDSIB_PEER_PRIVATE_H
#define _RDSIB_PEER_PRIVATE_H

#include "peer/socket.h"

void rdsib_orphans_expire(struct rdsib_peer *peer, u64 now);

void rdsib_deliver_copy(struct rdsib_delivery *delivery, struct rdsib_port *port,
			struct rdsib_msg *copy);

void rdsib_discard_list(struct rdsib_peer *peer, struct list_head *list, enum rdsib_counter reason);
void rdsib_discard_in_doubt(struct rdsib_peer *peer);
void rdsib_discard_weed(struct rdsib_peer *peer);
bool rdsib_discard_all(struct rdsib_peer *peer, int *budget);

void rdsib_outbox_end_receipt(struct rdsib_msg *msg, u8 value);
void rdsib_outbox_unlink(struct rdsib_peer *peer, struct rdsib_msg *msg, struct list_head *list);
void rdsib_outbox_free(struct rdsib_peer *peer, struct list_head *list);

void rdsib_sweep_before_credits(struct rdsib_peer *peer);
void rdsib_sweep_continue(struct rdsib_peer *peer, struct list_head *watchers);
void rdsib_sweep_leave(struct rdsib_peer *peer);

bool rdsib_rx_stall_port(struct rdsib_peer *peer, struct rdsib_port *port);
bool rdsib_rx_stall_for_share(struct rdsib_peer *peer, u16 number);
void rdsib_rx_stall_recheck(struct rdsib_peer *peer, u16 number, struct list_head *watchers);
bool rdsib_rx_stalls_forget(struct rdsib_peer *peer, int *budget);

void rdsib_tx_stall_update_flow(struct rdsib_peer *peer, struct rdsib_flow *flow);
void rdsib_tx_stalls_continue(struct rdsib_peer *peer);
void rdsib_refusal_end(struct rdsib_peer *peer, struct rdsib_assoc *assoc);

bool rdsib_order_stalled(const struct rdsib_peer *peer, const struct rdsib_flow *flow);
bool rdsib_order_holds(struct rdsib_peer *peer, struct rdsib_flow *flow);

struct rdsib_flow *rdsib_flow_open(struct rdsib_peer *peer, struct rdsib_assoc *assoc, u16 sendport,
				   u16 recvport);
void rdsib_flow_push(struct rdsib_peer *peer, struct rdsib_flow *flow, struct rdsib_msg *msg);
struct rdsib_msg *rdsib_flow_pop(struct rdsib_peer *peer, struct rdsib_flow *flow);
void rdsib_flow_drop(struct rdsib_peer *peer, struct rdsib_flow *flow, struct rdsib_msg *msg,
		     struct list_head *list);
void rdsib_flow_wait_behind(struct rdsib_peer *peer, struct rdsib_flow *flow,
			    struct rdsib_flow *ahead);
bool rdsib_flow_set_stalled(struct rdsib_peer *peer, struct rdsib_flow *flow, bool stalled);
struct rdsib_flow *rdsib_flows_next_turn(struct rdsib_peer *peer);

void rdsib_assoc_charge(struct rdsib_assoc *assoc, const struct rdsib_msg *msg);
void rdsib_assoc_refund(struct rdsib_assoc *assoc, u32 messages, struct rdsib_load load);
void rdsib_assoc_set_window(struct rdsib_assoc *assoc, u32 window);
bool rdsib_assoc_sent(struct rdsib_assoc *assoc, const struct rdsib_msg *msg, u32 window);
bool rdsib_assoc_may_outlive_socket(struct rdsib_assoc *assoc);
u64 rdsib_assoc_close(struct rdsib_peer *peer, struct rdsib_assoc *assoc);
void rdsib_assoc_detach(struct rdsib_assoc *assoc);

void rdsib_sndbuf_add(struct rdsib_sndbuf *sndbuf, long payload, long memory);
u32 rdsib_sndbuf_room(const struct rdsib_sndbuf *sndbuf, const struct rdsib_assoc *assoc);

void rdsib_event_report(struct rdsib_peer *peer, struct rdsib_port *port, struct rdsib_event event);
void rdsib_events_join(struct rdsib_peer *peer, struct rdsib_assoc *assoc);
void rdsib_events_leave(struct rdsib_peer *peer, struct rdsib_assoc *assoc);
void rdsib_events_count_drop(struct rdsib_assoc *assoc, enum rdsib_counter reason);
void rdsib_events_continue(struct rdsib_peer *peer);

void rdsib_notes_forget(struct rdsib_peer *peer);

void rdsib_pressure_watch(void);
void rdsib_pressure_follow_shares(struct rdsib_peer *peer);
void rdsib_pressure_await_low_usage(struct rdsib_peer *peer);
void rdsib_pressure_check_budget(struct rdsib_peer *peer);
void rdsib_pressure_begin_sweep(struct rdsib_peer *peer);
void rdsib_pressure_end_sweep(struct rdsib_peer *peer);
void rdsib_pressure_forget(struct rdsib_peer *peer);

struct rdsib_port *rdsib_peer_port(const struct rdsib_peer *peer, u16 number);

/* A socket of @user sends or receives on the session. */
static inline void rdsib_peer_add_user(struct rdsib_peer *peer, struct rdsib_account *user)
{
	if (peer->opener && peer->opener != user && !peer->ops->local)
		rdsib_hooks.shared(peer, user);
}

static inline void rdsib_load_add(struct rdsib_load *load, long payload, long memory)
{
	WRITE_ONCE(load->payload, load->payload + payload);
	WRITE_ONCE(load->memory, load->memory + memory);
}

/* Returns whether this much fills a send buffer of @size bytes. */
static inline bool rdsib_load_fills(long payload, long memory, u64 size)
{
	return payload >= (s64)size || memory >= (s64)rdsib_memory_limit(size);
}

/* A message that has left waits on one of two lists: for an ack, or for its receipt. */
static inline bool rdsib_awaits_receipt(const struct rdsib_msg *msg)
{
	return msg->flags & RDSIB_PACKET_RECEIPT;
}

/* Callers may take @msg off its list. */
#define rdsib_for_each_unacked(peer, i, msg, next)		\
	for (i = 0; i < ARRAY_SIZE((peer)->outbox.unacked); i++)	\
		list_for_each_entry_safe(msg, next, &(peer)->outbox.unacked[i], node)

/* Returns the keys of all flows to @port. */
static inline struct rdsib_key_range rdsib_keys_to(u16 port)
{
	return (struct rdsib_key_range) {
		rdsib_port_pair(0, port), rdsib_port_pair(U16_MAX, port) + 1ULL
	};
}

/* A refused socket keeps its flow, even an empty one, so that the unstall finds the socket. */
static inline bool rdsib_flow_refused(const struct rdsib_flow *flow)
{
	return flow->assoc && flow->assoc->refusal.last == flow;
}

#endif
