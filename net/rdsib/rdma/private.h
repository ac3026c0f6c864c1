/* SPDX-License-Identifier: GPL-2.0 */
/* The inside of the RDMA layer. */
#ifndef _RDSIB_RDMA_PRIVATE_H
#define _RDSIB_RDMA_PRIVATE_H

#include <linux/list.h>
#include <linux/irq_poll.h>
#include <rdma/rdma_cm.h>

#include "rdma/adapter.h"
#include "rdma/link.h"

#define RDSIB_POLL_BATCH	16
/* After this the adapter sends a request again: about 67 ms. */
#define RDSIB_ACK_TIMEOUT	14
#define RDSIB_ACK_TIMEOUT_NS	(4096LL << RDSIB_ACK_TIMEOUT)
/* An unaligned step of a remote operation touches at most this many pages. */
#define RDSIB_STEP_PAGES	(RDSIB_MAX_STEP / PAGE_SIZE + 1)
/* The ack word's mapping has room behind the word for a byte that nobody reads. */
#define RDSIB_SCRATCH_OFFSET	sizeof(struct rdsib_wire_ack_word)

/* The low byte of a wr_id. Above it is a sequence number or an index. */
enum rdsib_work {
	RDSIB_WORK_CONTROL_RECV,
	RDSIB_WORK_CONTROL_SEND,
	RDSIB_WORK_FRAME_RECV,
	RDSIB_WORK_FRAME_SEND,
	RDSIB_WORK_TRANSFER,
	RDSIB_WORK_UNSIGNALLED,
};

#define RDSIB_WORK_BITS		8

struct rdsib_device {
	struct list_head node;
	struct ib_device *ib;
	struct ib_event_handler events;
	struct list_head links;		/* these two are under the devices' lock */
	struct list_head parked;	/* closed links that cannot yet tell the peer */
	struct list_head mappings;	/* under the mappings' lock */
	atomic_t next_vector;
};

struct rdsib_queue_pair {
	struct rdsib_link *link;
	struct rdma_cm_id *id;
};

/* A posted frame holds its buffers, since its ack can come before its completion. */
struct rdsib_send_slot {
	struct ib_send_wr wr;
	struct ib_sge sge[RDSIB_MAX_SGES];
	struct rdsib_buf *buf[RDSIB_MAX_SGES];
};

struct rdsib_recv_slot {
	struct rdsib_buf *buf;
	const struct rdsib_dma *dma;
};

/* Positions in a ring of slots. */
struct rdsib_ring {
	u32 size;
	u32 oldest;
	u32 count;
};

/*
 * Until it is established, a link is changed only by its rdma_cm handlers, one
 * lane after the other. Once started, only under the owner's lock. @failure is
 * set once, from any context, and stops both.
 */
struct rdsib_link {
	struct rdsib_link_setup setup;
	struct rdsib_link_info info;
	int failure;
	atomic_t lanes_up;
	struct rdsib_peer *owner;
	struct delayed_work deadline;
	struct work_struct teardown;

	struct rdsib_listener *listener;	/* while it is half open */
	struct list_head half_open_node;

	struct rdsib_device *device;
	struct list_head device_node;
	struct rdsib_queue_pair lane[RDSIB_LANES];
	struct ib_pd *pd;		/* its own, so that its keys open to no other peer */
	struct ib_cq *cq;
	struct ib_mr *ack_mr;
	struct rdsib_dma ack_word, control_in, control_out;

	spinlock_t *lock;		/* the owner's */
	struct rdsib_tally *tally;
	struct irq_poll poller;
	struct ib_wc wc[RDSIB_POLL_BATCH];

	struct rdsib_ring controls;
	u32 unsignalled;		/* control sends since the last signalled one */
	unsigned long controls_moved_at;	/* while a signalled one is out; in jiffies */
	struct rdsib_ring sends;
	struct rdsib_send_slot *send_slots;
	struct ib_send_wr *chain, *chain_end;
	struct rdsib_ring receives;
	struct rdsib_recv_slot *recv_slots;
	struct rdsib_key *keys[2 * RDSIB_MAX_OPS];	/* for the steps of both ends */

	u64 timed_wr_id;		/* up to two sends a second give the round-trip time */
	ktime_t timed_at;
	unsigned long next_timing;
};

extern const struct rdsib_upcalls *rdsib_upcalls;
extern struct workqueue_struct *rdsib_link_wq;
extern atomic_t rdsib_links_closing;

/* device.c */
int rdsib_device_attach(struct rdsib_link *link, struct rdma_cm_id *id);
void rdsib_device_release(struct rdsib_link *link);
bool rdsib_link_can_disconnect(const struct rdsib_link *link);

/* mapping.c */
const struct rdsib_dma *rdsib_buf_map(struct rdsib_link *link, struct rdsib_buf *buf,
				      enum dma_data_direction direction);
void rdsib_mappings_drop(struct rdsib_device *device);

/* link.c */
struct rdsib_link *rdsib_link_alloc(const struct rdsib_link_setup *setup, work_func_t deadline);
int rdsib_link_open_lane(struct rdsib_link *link, enum rdsib_lane lane);
void rdsib_link_extend_deadline(struct rdsib_link *link);

/* connect.c */
int rdsib_cm_event(struct rdma_cm_id *id, struct rdma_cm_event *event);
void rdsib_cm_params(struct rdma_conn_param *params, const struct rdma_cm_id *id,
		     const void *data, u8 len);

/* post.c */
bool rdsib_link_post(struct rdsib_link *link, enum rdsib_lane lane, const struct ib_send_wr *wr);
int rdsib_link_post_control_buffer(struct rdsib_link *link, u32 index);
void rdsib_send_slot_clear(struct rdsib_send_slot *slot);

/* transfer.c */
void rdsib_transfer_completed(struct rdsib_link *link, u32 index);
void rdsib_transfers_end(struct rdsib_link *link);

/* poll.c */
int rdsib_poll(struct irq_poll *poller, int budget);
void rdsib_poll_wake(struct ib_cq *cq, void *context);

static inline u64 rdsib_wr_id(enum rdsib_work work, u32 value)
{
	return (u64)value << RDSIB_WORK_BITS | work;
}

static inline struct ib_qp *rdsib_qp(const struct rdsib_link *link, enum rdsib_lane lane)
{
	return link->lane[lane].id->qp;
}

static inline bool rdsib_link_is_soft_roce(const struct rdsib_link *link)
{
	return link->device && link->device->ib->ops.driver_id == RDMA_DRIVER_RXE;
}

static inline u32 rdsib_ring_next(const struct rdsib_ring *ring)
{
	return (ring->oldest + ring->count) % ring->size;
}

/* Retire @count slots, and return the first of them. */
static inline u32 rdsib_ring_pop(struct rdsib_ring *ring, u32 count)
{
	u32 oldest = ring->oldest;

	ring->oldest = (oldest + count) % ring->size;
	ring->count -= count;
	return oldest;
}

#endif
