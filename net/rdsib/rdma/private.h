/* SPDX-License-Identifier: GPL-2.0 */
/* The inside of the RDMA layer. */
#ifndef _RDSIB_RDMA_PRIVATE_H
#define _RDSIB_RDMA_PRIVATE_H

#include <linux/list.h>
#include <linux/irq_poll.h>
#include <rdma/rdma_cm.h>

#include "rdma/adapter.h"
#include "rdma/transfer.h"

#define RDSIB_POLL_BATCH	16
#define RDSIB_RETRIES		7
/* This many RDMA READs may be under way on the data lane, in each direction. */
#define RDSIB_MAX_READS		8
/* The control lane has this much room for requests that register and invalidate keys. */
#define RDSIB_KEY_SLOTS		6
/* The mappings of pooled buffers are spread over so many bits' worth of locks. */
#define RDSIB_MAPPING_BITS	6
/* An unaligned step of a remote operation touches at most this many pages. */
#define RDSIB_STEP_PAGES	(RDSIB_MAX_STEP / PAGE_SIZE + 1)
/* The ack word's mapping has room behind the word for a byte that nobody reads. */
#define RDSIB_SCRATCH_OFFSET	sizeof(struct rdsib_wire_ack_word)

/* The low byte of a wr_id. Above it is a sequence number or an index. */
enum rdsib_work {
	RDSIB_WORK_CONTROL_RECV,
	RDSIB_WORK_CONTROL_SEND,
	RDSIB_WORK_FRAME_RECV,
	RDSIB_WORK_DATA_SEND,
	RDSIB_WORK_EMPTY_WRITE,
	RDSIB_WORK_REGISTER,
	RDSIB_WORK_INVALIDATE,
	RDSIB_WORK_UNSIGNALLED,
};

#define RDSIB_WORK_BITS		8

struct rdsib_device {
	struct list_head node;
	struct ib_device *ib;
	const char *objection;		/* why we do not use it, or NULL */
	struct rdsib_traits traits;
	struct ib_event_handler events;
	struct list_head links;		/* these two are under the devices' lock */
	struct list_head parked;	/* closed links that cannot yet tell the peer */
	struct list_head mappings[1 << RDSIB_MAPPING_BITS];	/* each has a lock in mapping.c */
	u32 inline_refusals[RDSIB_LANES];	/* how many sizes it would not take */
	atomic_t next_vector;
	const char *spent;		/* these two are quota.c's */
	unsigned long spent_at;
};

struct rdsib_queue_pair {
	struct rdsib_link *link;
	struct rdma_cm_id *id;
	struct rdsib_caller *caller;	/* these three are request.c's */
	bool awaits_outcome, delays_teardown;
};

/* These are lists of the data lane's slots: see send.c. */
struct rdsib_sends {
	struct list_head idle;
	struct list_head posted;	/* oldest first, and last those of @chain */
	struct list_head lingering;	/* one that has completed, and may still be read */
	struct ib_send_wr *chain;	/* queued, and not yet posted */
	struct ib_send_wr *chain_end;
	bool after_read;		/* the latest request was an RDMA READ */
	bool draining;			/* a READ waits, so nothing is queued until a completion */
	u32 count, signalled;		/* in the send queue */
	unsigned long lingering_since;	/* in jiffies */
};

/* This is what the owner's worker is asked to do, or could not. */
enum rdsib_key_errand {
	RDSIB_KEYS_REST,
	RDSIB_KEYS_MAKE,
	RDSIB_KEYS_FREE,
	RDSIB_KEYS_FAILED,
};

struct rdsib_keys {
	struct list_head idle, exposed, ending;
	u32 requests;			/* in the control lane's send queue */
	enum rdsib_key_errand errand;
	bool used;			/* since the last tidying */
	bool fenced;			/* no packet has been posted since an invalidation */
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
	atomic_t awaited;		/* the events still to come before it is established */
	atomic_t unheard;		/* the peer's first packet is one of them */
	struct rdsib_peer *owner;
	struct delayed_work deadline;
	struct work_struct teardown;

	struct rdsib_listener *listener;	/* while it is half open */
	struct list_head half_open_node;

	struct rdsib_device *device;
	struct list_head device_node;
	struct rdsib_queue_pair lane[RDSIB_LANES];
	struct ib_qp *qp[RDSIB_LANES];	/* with a dialect, one serves for both */
	struct ib_pd *pd;		/* its own, so that its keys open to no other peer */
	struct ib_cq *cq;
	struct ib_mr *ack_mr;
	struct rdsib_dma ack_word, control_in, control_out;

	spinlock_t *lock;		/* the owner's */
	struct rdsib_tally *tally;
	const struct rdsib_upcalls *upcalls;	/* for the data lane */
	struct irq_poll poller;
	struct work_struct lazy_poll;
	bool lazy;			/* so a worker starts the poller */
	bool hung_up;			/* so the queue pair is being flushed */
	struct ib_wc wc[RDSIB_POLL_BATCH];

	struct rdsib_ring controls;
	u32 unsignalled;		/* control sends since the last signalled one */
	unsigned long controls_moved_at;	/* while a signalled one is out; in jiffies */
	u32 control_inline, max_read_sges;
	u32 safe_length;		/* past it, a request can make the adapter misnumber */
	struct rdsib_sends sends;
	struct rdsib_ring receives;
	struct rdsib_recv_slot *recv_slots;
	struct rdsib_keys keys;
	struct rdsib_ring sink_ring;	/* of size 0, except on iWARP */
	struct rdsib_sink *sinks;

	u64 timed_wr_id;		/* up to two sends a second give the round-trip time */
	ktime_t timed_at;
	unsigned long next_timing;
};

extern const struct rdsib_upcalls *rdsib_upcalls;
extern struct workqueue_struct *rdsib_link_wq;
extern atomic_t rdsib_links_closing;

/* state.c */
void rdsib_link_advance(struct rdsib_link *link);

/* device.c */
int rdsib_device_attach(struct rdsib_link *link, struct rdma_cm_id *id);
void rdsib_device_release(struct rdsib_link *link);
int rdsib_device_map_key(const struct rdsib_device *device, struct ib_mr *mr,
			 struct scatterlist *sg, int count);
int rdsib_device_map_extent(const struct rdsib_device *device, struct ib_mr *mr,
			    struct scatterlist *sg, struct rdsib_extent extent,
			    enum dma_data_direction direction);
bool rdsib_link_can_disconnect(const struct rdsib_link *link);

/* quota.c */
int rdsib_quota_refused(struct rdsib_link *link, const char *things, int err);
const char *rdsib_quota_spent(const struct rdsib_device *device);
struct ib_mr *rdsib_quota_take_key(struct rdsib_link *link, u32 pages);

/* mapping.c */
void rdsib_mappings_init(void);
const struct rdsib_dma *rdsib_buf_map(struct rdsib_link *link, struct rdsib_buf *buf,
				      enum dma_data_direction direction);
bool rdsib_buf_may_stay_mapped(struct rdsib_link *link, struct rdsib_buf *buf);
void rdsib_buf_unposted(struct rdsib_link *link, struct rdsib_buf *buf);
void rdsib_mappings_drop(struct rdsib_device *device);

/* link.c */
struct rdsib_link *rdsib_link_alloc(const struct rdsib_link_setup *setup, work_func_t deadline);
int rdsib_link_open_lane(struct rdsib_link *link, enum rdsib_lane lane);
void rdsib_link_extend_deadline(struct rdsib_link *link, u32 ms);
void rdsib_link_set_ack_timeout(struct rdsib_link *link, struct rdma_cm_id *id);

/* connect.c */
int rdsib_cm_event(struct rdma_cm_id *id, struct rdma_cm_event *event);
void rdsib_cm_params(struct rdma_conn_param *params, const struct rdsib_queue_pair *qp,
		     const void *data, u8 len);
enum rdsib_failure rdsib_shorten_rnr_wait(struct rdsib_link *link);

/* request.c */
enum rdsib_failure rdsib_request_send(struct rdsib_queue_pair *qp, struct rdma_conn_param *params);
bool rdsib_request_withdraw(struct rdsib_queue_pair *qp);

/* sink.c */
int rdsib_sinks_create(struct rdsib_link *link);
struct ib_send_wr *rdsib_sink_open(struct rdsib_link *link, struct rdsib_extent extent,
				   struct ib_sge *sge);
void rdsib_sink_close(struct rdsib_link *link);
void rdsib_sinks_destroy(struct rdsib_link *link);

/* post.c */
bool rdsib_link_post(struct rdsib_link *link, enum rdsib_lane lane, const struct ib_send_wr *wr);
int rdsib_link_post_control_buffer(struct rdsib_link *link, u32 index);
void rdsib_link_time_request(struct rdsib_link *link, u64 wr_id);

/* send.c */
void rdsib_sends_completed(struct rdsib_link *link);
void rdsib_sends_empty_write_completed(struct rdsib_link *link);
void rdsib_sends_trim(struct rdsib_link *link, u32 keep);
void rdsib_sends_end(struct rdsib_link *link);

/* key.c */
void rdsib_key_invalidated(struct rdsib_link *link);
bool rdsib_keys_tidy(struct rdsib_link *link);
void rdsib_keys_end(struct rdsib_link *link);

/* poll.c */
int rdsib_poll(struct irq_poll *poller, int budget);
void rdsib_poll_wake(struct ib_cq *cq, void *context);
void rdsib_poll_wake_lazily(struct ib_cq *cq, void *context);
void rdsib_poll_work(struct work_struct *work);

static inline u64 rdsib_wr_id(enum rdsib_work work, u32 value)
{
	return (u64)value << RDSIB_WORK_BITS | work;
}

static inline struct ib_qp *rdsib_qp(const struct rdsib_link *link, enum rdsib_lane lane)
{
	return link->qp[lane];
}

static inline enum rdsib_lane rdsib_first_lane(const struct rdsib_link_setup *setup)
{
	return setup->dialect ? RDSIB_LANE_DATA : RDSIB_LANE_CONTROL;
}

static inline u16 rdsib_port_for(const struct rdsib_dialect *dialect, sa_family_t family)
{
	return dialect ? dialect->ports[family == AF_INET6] : rdsib_rdma_port();
}

static inline bool rdsib_link_is_soft_roce(const struct rdsib_link *link)
{
	return link->device && link->device->ib->ops.driver_id == RDMA_DRIVER_RXE;
}

static inline bool rdsib_link_is_soft_iwarp(const struct rdsib_link *link)
{
	return link->device && link->device->ib->ops.driver_id == RDMA_DRIVER_SIW;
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
