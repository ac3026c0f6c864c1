// SPDX-License-Identifier: GPL-2.0
/* A link's resources, from the first allocation to the last free. */

#include <linux/delay.h>

#include "rdma/private.h"

/* An ack timeout is 4.096 microseconds times two to this power: from 67 ms to 17 s. */
#define MIN_ACK_TIMEOUT		14
#define MAX_ACK_TIMEOUT		22
/* Soft-RoCE recovers from some losses only at a timeout, so there it stays within 1.1 s. */
#define MAX_SOFT_ACK_TIMEOUT	18
#define PACKET_GRACE_MS		100

/*
 * The adapter's tries together last for the link's timeout. Soft-RoCE never gives up, so it
 * takes the next shorter step. A subnet manager that names a longer packet lifetime prevails.
 */
void rdsib_link_set_ack_timeout(struct rdsib_link *link, struct rdma_cm_id *id)
{
	u64 try_ns = (u64)link->setup.timeout_ms * NSEC_PER_MSEC / (RDSIB_RETRIES + 1);
	int power = order_base_2(try_ns >> 12);

	if (id->device->ops.driver_id == RDMA_DRIVER_RXE)
		power = min(power - 1, MAX_SOFT_ACK_TIMEOUT);
	else if (id->route.path_rec && rdma_protocol_ib(id->device, id->port_num))
		power = max(power, id->route.path_rec->packet_life_time + 1);
	power = clamp(power, MIN_ACK_TIMEOUT, MAX_ACK_TIMEOUT);
	link->info.ack_timeout_us = div_u64(4096ULL << power, NSEC_PER_USEC);
	rdma_set_ack_timeout(id, power);
}

void rdsib_link_extend_deadline(struct rdsib_link *link, u32 ms)
{
	mod_delayed_work(rdsib_link_wq, &link->deadline, msecs_to_jiffies(ms));
	/* Do not postpone the run that a failure has just asked for. */
	smp_mb();
	if (rdsib_link_failure(link))
		mod_delayed_work(rdsib_link_wq, &link->deadline, 0);
}

static int map_new(struct rdsib_link *link, struct rdsib_dma *dma, u32 len,
		   enum dma_data_direction direction)
{
	/* With the default rings this is one page. A longer piece is not worth a process. */
	dma->cpu = kzalloc_node(len, GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN,
				link->info.numa_node);
	return dma->cpu ? rdsib_dma_map(dma, link->device->ib, dma->cpu, len, direction) : -ENOMEM;
}

static void unmap_and_free(struct rdsib_dma *dma)
{
	rdsib_dma_unmap(dma);
	kfree(dma->cpu);
}

/* The key covers the ack word's 16 bytes and no others. It becomes valid when the link starts. */
static int create_ack_word(struct rdsib_link *link)
{
	struct scatterlist sg;
	struct ib_mr *mr;

	/* The word has a cache line to itself, so that a sync disturbs no neighbour. */
	if (map_new(link, &link->ack_word, RDSIB_CONTROL_SIZE, DMA_FROM_DEVICE))
		return -ENOMEM;
	mr = rdsib_quota_take_key(link, 1);
	if (IS_ERR(mr))
		return PTR_ERR(mr);
	link->ack_mr = mr;

	sg_init_one(&sg, link->ack_word.cpu, sizeof(struct rdsib_wire_ack_word));
	sg_dma_address(&sg) = link->ack_word.addr;
	sg_dma_len(&sg) = sg.length;
	if (rdsib_device_map_key(link->device, mr, &sg, 1))
		return -EIO;
	ib_update_fast_reg_key(mr, get_random_u8());
	link->info.ack_addr = mr->iova;
	link->info.ack_rkey = mr->rkey;
	return 0;
}

static struct ib_qp_cap lane_capacity(const struct rdsib_link *link, enum rdsib_lane lane)
{
	const struct rdsib_link_setup *setup = &link->setup;

	if (lane == RDSIB_LANE_CONTROL)
		return (struct ib_qp_cap) {
			/* The extra slot registers the ack word. */
			.max_send_wr = setup->control_window + RDSIB_KEY_SLOTS + 1,
			.max_recv_wr = setup->control_ring,
			.max_send_sge = 1,
			.max_recv_sge = 1,
		};
	return (struct ib_qp_cap) {
		/* iWARP also has sinks there, and a first empty write. A lone lane has the keys. */
		.max_send_wr = setup->data_window + (link->info.iwarp ? RDSIB_MAX_READS + 1 : 0) +
			       (setup->dialect ? RDSIB_KEY_SLOTS : 0),
		.max_recv_wr = setup->data_ring,
		.max_send_sge = link->info.max_sges,
		.max_recv_sge = 1,
	};
}

static void cq_event(struct ib_event *event, void *link)
{
	rdsib_link_fail(link, RDSIB_FAIL_TRANSPORT);
}

/* One queue takes all completions, with room for a flush of all that can be posted. */
static int create_cq(struct rdsib_link *link)
{
	struct ib_device *ib = link->device->ib;
	struct ib_cq_init_attr attr = {
		.comp_vector = (u32)atomic_inc_return(&link->device->next_vector) %
			       ib->num_comp_vectors,
	};
	struct ib_cq *cq;
	int lane;

	for (lane = 0; lane < RDSIB_LANES; lane++) {
		struct ib_qp_cap cap = lane_capacity(link, lane);

		attr.cqe += cap.max_send_wr + cap.max_recv_wr;
	}
	cq = ib_create_cq(ib, link->setup.dialect ? rdsib_poll_wake_lazily : rdsib_poll_wake,
			  cq_event, link, &attr);
	if (IS_ERR(cq) && attr.cqe <= ib->attrs.max_cqe)
		return rdsib_quota_refused(link, "completion queues", PTR_ERR(cq));
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	link->cq = cq;
	return 0;
}

static void qp_event(struct ib_event *event, void *context)
{
	struct rdsib_queue_pair *qp = context;

	switch (event->event) {
	case IB_EVENT_COMM_EST:		/* data overtook the end of the handshake */
		rdma_notify(qp->id, event->event);
		break;
	case IB_EVENT_QP_FATAL:
	case IB_EVENT_QP_REQ_ERR:
	case IB_EVENT_QP_ACCESS_ERR:
		rdsib_link_fail(qp->link, RDSIB_FAIL_TRANSPORT);
		break;
	default:
		break;
	}
}

static int create_qp_with(struct rdsib_link *link, enum rdsib_lane lane, u32 max_inline)
{
	struct ib_qp_init_attr attr = {
		.event_handler = qp_event,
		.qp_context = &link->lane[lane],
		.send_cq = link->cq,
		.recv_cq = link->cq,
		.cap = lane_capacity(link, lane),
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};
	int err;

	attr.cap.max_inline_data = max_inline;
	err = rdsib_adapter_create_qp(link->lane[lane].id, link->pd, &attr);
	link->qp[lane] = link->lane[lane].id->qp;
	max_inline = min(max_inline, attr.cap.max_inline_data);
	if (lane == RDSIB_LANE_CONTROL)
		link->control_inline = max_inline;
	else
		link->info.max_inline = max_inline;
	return err;
}

/* No attribute tells how much a device takes inline. Some give less than is asked, some refuse. */
static int create_qp_with_most_inline(struct rdsib_link *link, enum rdsib_lane lane)
{
	static const u8 sizes[RDSIB_LANES][4] = { { 48 }, { 216, 96, 48 } };
	u32 i = READ_ONCE(link->device->inline_refusals[lane]);
	int err;

	if (RDSIB_SOFT_ROCE_SPOILS_INLINE && rdsib_link_is_soft_roce(link))
		return create_qp_with(link, lane, 0);
	while ((err = create_qp_with(link, lane, sizes[lane][i])) && err != -ENOMEM &&
	       sizes[lane][i])
		i++;
	if (!err)
		WRITE_ONCE(link->device->inline_refusals[lane], i);
	return err;
}

/* Rings that are longer than the adapter's limit are no matter of its quota. */
static int create_qp(struct rdsib_link *link, enum rdsib_lane lane)
{
	struct ib_qp_cap cap = lane_capacity(link, lane);
	int err = create_qp_with_most_inline(link, lane);

	if (err && max(cap.max_send_wr, cap.max_recv_wr) <= link->device->ib->attrs.max_qp_wr)
		return rdsib_quota_refused(link, "queue pairs", err);
	return err;
}

/* On iWARP the side that accepts may not send first, so it is not established until it hears. */
static int await_first_packet(struct rdsib_link *link)
{
	atomic_inc(&link->awaited);
	atomic_set(&link->unheard, 1);
	return ib_req_notify_cq(link->cq, IB_CQ_NEXT_COMP);
}

/* Make what the lanes share. */
static int open_device(struct rdsib_link *link, struct rdma_cm_id *id)
{
	int err = rdsib_device_attach(link, id);
	struct ib_pd *pd;

	if (err)
		return err;
	pd = ib_alloc_pd(id->device, 0);
	if (IS_ERR(pd))
		return rdsib_quota_refused(link, "protection domains", PTR_ERR(pd));
	link->pd = pd;
	return create_cq(link);
}

/* Make only what the first request needs, so that an attempt on a dead peer costs little. */
static int open_control_lane(struct rdsib_link *link)
{
	int err;
	u32 i;

	err = open_device(link, link->lane[RDSIB_LANE_CONTROL].id) ?:
	      create_qp(link, RDSIB_LANE_CONTROL) ?:
	      map_new(link, &link->control_in, link->setup.control_ring * RDSIB_CONTROL_SIZE,
		      DMA_FROM_DEVICE);
	for (i = 0; !err && i < link->setup.control_ring; i++)
		err = rdsib_link_post_control_buffer(link, i);
	if (!err && link->info.iwarp && link->info.incoming)
		err = await_first_packet(link);
	return err;
}

/*
 * When a SEND or a WRITE of several packets is acked as soft-RoCE sends it again, all that follows
 * it may be numbered too high. The peer then takes some packets twice: see architecture.rst.
 */
static u32 safe_length(const struct rdsib_link *link, const struct rdma_cm_id *id)
{
	if (!rdsib_link_is_soft_roce(link))
		return U32_MAX;
	return ib_mtu_enum_to_int(id->route.path_rec->mtu);
}

static int open_data_lane(struct rdsib_link *link)
{
	struct rdma_cm_id *id = link->lane[RDSIB_LANE_DATA].id;

	if (id->device != link->device->ib)
		return -ENODEV;
	rdma_read_gids(id, (union ib_gid *)link->info.local_gid,
		       (union ib_gid *)link->info.peer_gid);
	link->info.service_level = id->route.path_rec ? id->route.path_rec->sl : 0;
	link->safe_length = safe_length(link, id);

	link->receives.size = link->setup.data_ring;
	link->recv_slots = kvzalloc_node(link->receives.size * sizeof(*link->recv_slots),
					 GFP_KERNEL, link->info.numa_node);
	return link->recv_slots ? create_qp(link, RDSIB_LANE_DATA) : -ENOMEM;
}

static int open_lone_lane(struct rdsib_link *link)
{
	int err = open_device(link, link->lane[RDSIB_LANE_DATA].id) ?: open_data_lane(link);

	link->qp[RDSIB_LANE_CONTROL] = link->qp[RDSIB_LANE_DATA];
	return err;
}

static int open_second_lane(struct rdsib_link *link)
{
	link->controls.size = link->setup.control_window;
	return open_data_lane(link) ?:
	       map_new(link, &link->control_out, link->controls.size * RDSIB_CONTROL_SIZE,
		       DMA_TO_DEVICE) ?:
	       create_ack_word(link) ?:
	       (link->info.iwarp && link->info.can_transfer ? rdsib_sinks_create(link) : 0);
}

/* Make ready to connect or accept the lane's id. On error, the link is failed. */
int rdsib_link_open_lane(struct rdsib_link *link, enum rdsib_lane lane)
{
	int err;

	rdsib_link_set_ack_timeout(link, link->lane[lane].id);
	if (link->setup.dialect)
		err = open_lone_lane(link);
	else
		err = lane == RDSIB_LANE_CONTROL ? open_control_lane(link) : open_second_lane(link);
	if (err == -ENODEV)
		rdsib_link_fail(link, RDSIB_FAIL_DEVICE_GONE);
	else if (err)
		rdsib_link_fail(link, err == -EDQUOT ? RDSIB_FAIL_QUOTA : RDSIB_FAIL_NO_MEMORY);
	return err;
}

/*
 * There is no drain, which could wait for ever on a sick device: the rings say
 * what is posted, and a destroyed queue pair touches no memory.
 */
static void stop_adapter(struct rdsib_link *link)
{
	int lane;

	for (lane = 0; lane < RDSIB_LANES; lane++)
		if (link->lane[lane].id && rdsib_link_can_disconnect(link))
			rdma_disconnect(link->lane[lane].id);
	irq_poll_disable(&link->poller);
	/* Nothing tells when the interface has let go of the last packets, so they get time. */
	if (RDSIB_SOFT_ROCE_FREES_EARLY && rdsib_link_is_soft_roce(link))
		msleep(PACKET_GRACE_MS);
	for (lane = 0; lane < RDSIB_LANES; lane++)
		if (link->lane[lane].id && rdsib_qp(link, lane))
			rdsib_adapter_destroy_qp(link->lane[lane].id);
	if (link->lock) {
		rdsib_keys_end(link);
		rdsib_sends_end(link);
		rdsib_upcalls->changed(link->owner);
	}
	rdsib_sinks_destroy(link);
	if (link->ack_mr)
		ib_dereg_mr(link->ack_mr);
	if (link->cq) {
		/* The poller rearms the queue after it has marked itself done. */
		synchronize_rcu();
		ib_destroy_cq(link->cq);
		cancel_work_sync(&link->lazy_poll);
	}
	if (link->pd)
		ib_dealloc_pd(link->pd);
}

static void free_buffers(struct rdsib_link *link)
{
	while (link->receives.count) {
		struct rdsib_buf *buf = link->recv_slots[rdsib_ring_pop(&link->receives, 1)].buf;

		rdsib_buf_unposted(link, buf);
		rdsib_buf_put(buf);
	}
	kvfree(link->recv_slots);
	unmap_and_free(&link->ack_word);
	unmap_and_free(&link->control_in);
	unmap_and_free(&link->control_out);
}

static void link_destroy(struct rdsib_link *link)
{
	struct rdsib_peer *owner = link->owner;

	stop_adapter(link);
	free_buffers(link);
	cancel_delayed_work_sync(&link->deadline);
	rdsib_device_release(link);
	if (owner)
		rdsib_upcalls->released(owner);
}

static void link_teardown(struct work_struct *work)
{
	struct rdsib_link *link = container_of(work, struct rdsib_link, teardown);

	if (rdsib_request_withdraw(&link->lane[RDSIB_LANE_CONTROL]) &&
	    rdsib_request_withdraw(&link->lane[RDSIB_LANE_DATA]))
		link_destroy(link);
	atomic_dec(&rdsib_links_closing);
}

/* @deadline runs when a step of the handshake takes too long. */
struct rdsib_link *rdsib_link_alloc(const struct rdsib_link_setup *setup, work_func_t deadline)
{
	struct rdsib_link *link = kzalloc(sizeof(*link), GFP_KERNEL);
	int lane;

	if (!link)
		return NULL;
	link->setup = *setup;
	link->info.begun_at = ktime_get();
	link->upcalls = setup->dialect ? &setup->dialect->upcalls : rdsib_upcalls;
	atomic_set(&link->awaited, RDSIB_LANES - rdsib_first_lane(setup));
	for (lane = 0; lane < RDSIB_LANES; lane++)
		link->lane[lane].link = link;
	INIT_LIST_HEAD(&link->sends.idle);
	INIT_LIST_HEAD(&link->sends.posted);
	INIT_LIST_HEAD(&link->sends.lingering);
	INIT_LIST_HEAD(&link->keys.idle);
	INIT_LIST_HEAD(&link->keys.exposed);
	INIT_LIST_HEAD(&link->keys.ending);
	INIT_DELAYED_WORK(&link->deadline, deadline);
	INIT_WORK(&link->teardown, link_teardown);
	INIT_WORK(&link->lazy_poll, rdsib_poll_work);
	irq_poll_init(&link->poller, 4 * RDSIB_POLL_BATCH, rdsib_poll);
	return link;
}

/* Give back what a busy link has taken. Returns whether to call again. */
bool rdsib_link_tidy(struct rdsib_link *link)
{
	lockdep_assert_held(link->lock);
	rdsib_sends_trim(link, 1);
	return rdsib_keys_tidy(link);
}

/* This does not wait: the next link should not queue behind a dead path's teardown. */
void rdsib_link_close(struct rdsib_link *link)
{
	cmpxchg(&link->failure, RDSIB_OK, RDSIB_FAIL_REPLACED);
	atomic_inc(&rdsib_links_closing);
	queue_work(rdsib_link_wq, &link->teardown);
}
