// SPDX-License-Identifier: GPL-2.0
/* A beacon's multicast membership and its UD queue pair. Only its work item changes them. */

#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "rdma/beacon.h"
#include "rdma/private.h"

/* Announcements begin this often, and slow down to the second figure. So do attempts to join. */
#define FIRST_PAUSE_MS	250U
#define LAST_PAUSE_MS	16000U
#define RECEIVES	16
#define MULTICAST_QPN	0xffffff

/* Each has cache lines of its own, since it is handed to the adapter by itself. */
struct slot {
	struct ib_grh grh;
	struct rdsib_wire_announcement announcement;
	u8 room[256 - sizeof(struct ib_grh) - sizeof(struct rdsib_wire_announcement)];
};

struct rdsib_beacon {
	struct rdsib_beacon_setup setup;
	struct delayed_work work;
	struct work_struct poll;
	struct mutex lock;		/* is held by either work item, and guards all below */
	unsigned int pause_ms;
	bool sending, has_sent;

	struct rdma_cm_id *id;
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_qp *qp;
	struct ib_ah *ah;
	struct rdsib_dma in, out;
	bool attached;

	/* The id's handler sets these, and then has the work item run. */
	struct rdma_ah_attr group;
	u32 qkey;
	enum { JOINING, JOINED, FAILED } state;
};

static void beacon_close(struct rdsib_beacon *beacon)
{
	if (beacon->attached)
		ib_detach_mcast(beacon->qp, &beacon->group.grh.dgid,
				rdma_ah_get_dlid(&beacon->group));
	if (!IS_ERR_OR_NULL(beacon->qp))
		ib_destroy_qp(beacon->qp);
	if (!IS_ERR_OR_NULL(beacon->ah))
		rdma_destroy_ah(beacon->ah, RDMA_DESTROY_AH_SLEEPABLE);
	if (!IS_ERR_OR_NULL(beacon->cq))
		ib_destroy_cq(beacon->cq);
	if (!IS_ERR_OR_NULL(beacon->pd))
		ib_dealloc_pd(beacon->pd);
	rdsib_dma_unmap(&beacon->in);
	rdsib_dma_unmap(&beacon->out);
	beacon->attached = false;
	beacon->sending = false;
	beacon->has_sent = false;
	beacon->qp = NULL;
	beacon->ah = NULL;
	beacon->cq = NULL;
	beacon->pd = NULL;
}

/* Destroying the id leaves the group. */
static void beacon_leave(struct rdsib_beacon *beacon)
{
	beacon_close(beacon);
	if (beacon->id)
		rdma_destroy_id(beacon->id);
	beacon->id = NULL;
	rdma_destroy_ah_attr(&beacon->group);
}

/* The removal of a device waits for the id, which the work item then destroys. */
static int beacon_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct rdsib_beacon *beacon = id->context;
	bool joined = event->event == RDMA_CM_EVENT_MULTICAST_JOIN && beacon->state == JOINING;

	if (joined) {
		rdma_copy_ah_attr(&beacon->group, &event->param.ud.ah_attr);
		beacon->qkey = event->param.ud.qkey;
	}
	/* Pairs with beacon_work(). */
	smp_store_release(&beacon->state, joined ? JOINED : FAILED);
	mod_delayed_work(rdsib_link_wq, &beacon->work, 0);
	return 0;
}

static int beacon_join(struct rdsib_beacon *beacon)
{
	const struct rdsib_beacon_setup *setup = &beacon->setup;
	sa_family_t family = rdsib_addr_family(&setup->local);
	union rdsib_sockaddr local, group;
	struct rdma_cm_id *id;

	id = rdma_create_id(setup->net, beacon_event, beacon, RDMA_PS_UDP, IB_QPT_UD);
	if (IS_ERR(id))
		return PTR_ERR(id);
	beacon->id = id;
	beacon->state = JOINING;
	rdsib_addr_to_sockaddr(&local, family, &setup->local, 0, 0);
	rdsib_addr_to_sockaddr(&group, family, &setup->group.addr, 0, 0);
	return rdma_bind_addr(id, &local.sa) ?:
	       rdma_join_multicast(id, &group.sa, BIT(FULLMEMBER_JOIN), NULL);
}

static int beacon_post_receive(struct rdsib_beacon *beacon, u32 index)
{
	u32 offset = index * sizeof(struct slot);
	struct ib_sge sge = {
		beacon->in.addr + offset, sizeof(struct slot), beacon->pd->local_dma_lkey
	};
	struct ib_recv_wr wr = { .wr_id = index, .sg_list = &sge, .num_sge = 1 };

	rdsib_dma_to_device(&beacon->in, offset, sizeof(struct slot));
	return ib_post_recv(beacon->qp, &wr, NULL);
}

/* rdma_cm joins for an id without a queue pair only, so ours is made and started by hand. */
static int beacon_start_qp(struct rdsib_beacon *beacon)
{
	struct ib_qp_init_attr init = {
		.send_cq = beacon->cq,
		.recv_cq = beacon->cq,
		.cap = { 1, RECEIVES, 1, 1 },
		.sq_sig_type = IB_SIGNAL_ALL_WR,
		.qp_type = IB_QPT_UD,
	};
	struct ib_qp_attr attr = { .qp_state = IB_QPS_INIT };
	int mask, err;

	beacon->qp = ib_create_qp(beacon->pd, &init);
	err = PTR_ERR_OR_ZERO(beacon->qp) ?: rdma_init_qp_attr(beacon->id, &attr, &mask) ?:
	      ib_modify_qp(beacon->qp, &attr, mask);
	attr = (struct ib_qp_attr) { .qp_state = IB_QPS_RTR };
	err = err ?: ib_modify_qp(beacon->qp, &attr, IB_QP_STATE);
	attr.qp_state = IB_QPS_RTS;
	return err ?: ib_modify_qp(beacon->qp, &attr, IB_QP_STATE | IB_QP_SQ_PSN);
}

static void beacon_wake(struct ib_cq *cq, void *context)
{
	queue_work(rdsib_link_wq, &((struct rdsib_beacon *)context)->poll);
}

/* The RDMA core works this out for the address handles of programs only. */
static void beacon_set_mac(struct rdma_ah_attr *group)
{
	const struct in6_addr *addr = (struct in6_addr *)group->grh.dgid.raw;
	u8 *mac = rdma_ah_retrieve_dmac(group);

	if (mac && ipv6_addr_v4mapped(addr))
		ip_eth_mc_map(addr->s6_addr32[3], mac);
	else if (mac)
		ipv6_eth_mc_map(addr, mac);
}

static int beacon_map(struct rdsib_dma *dma, struct ib_device *device, u32 len,
		      enum dma_data_direction direction)
{
	int err = rdsib_dma_map(dma, device, dma->cpu, len, direction);

	if (!err)
		rdsib_adapter_ends_with_id(device, dma->addr, direction);
	return err;
}

static int beacon_open(struct rdsib_beacon *beacon)
{
	struct ib_cq_init_attr cq_attr = { .cqe = RECEIVES + 1 };
	struct ib_device *device = beacon->id->device;
	int i, err;

	beacon->pd = ib_alloc_pd(device, 0);
	if (IS_ERR(beacon->pd))
		return PTR_ERR(beacon->pd);
	beacon->cq = ib_create_cq(device, beacon_wake, NULL, beacon, &cq_attr);
	beacon_set_mac(&beacon->group);
	beacon->ah = rdma_create_ah(beacon->pd, &beacon->group, RDMA_CREATE_AH_SLEEPABLE);
	err = PTR_ERR_OR_ZERO(beacon->cq) ?: PTR_ERR_OR_ZERO(beacon->ah) ?:
	      beacon_map(&beacon->in, device, RECEIVES * sizeof(struct slot), DMA_FROM_DEVICE) ?:
	      beacon_map(&beacon->out, device, sizeof(struct rdsib_wire_announcement),
			 DMA_TO_DEVICE) ?:
	      beacon_start_qp(beacon);
	for (i = 0; i < RECEIVES && !err; i++)
		err = beacon_post_receive(beacon, i);
	err = err ?: ib_req_notify_cq(beacon->cq, IB_CQ_NEXT_COMP) ?:
	      ib_attach_mcast(beacon->qp, &beacon->group.grh.dgid,
			      rdma_ah_get_dlid(&beacon->group));
	beacon->attached = !err;
	return err;
}

/* Our address may have left the port. No event tells of that, and a datagram need not fail. */
static bool beacon_has_source(const struct rdsib_beacon *beacon)
{
	const struct ib_gid_attr *own = beacon->group.grh.sgid_attr;
	const struct ib_gid_attr *now = rdma_get_gid_attr(own->device, own->port_num, own->index);

	if (!IS_ERR(now))
		rdma_put_gid_attr(now);
	return now == own;
}

static int beacon_announce(struct rdsib_beacon *beacon)
{
	struct ib_sge sge = { beacon->out.addr, beacon->out.len, beacon->pd->local_dma_lkey };
	struct ib_ud_wr send = {
		.wr = { .wr_id = RECEIVES, .sg_list = &sge, .num_sge = 1, .opcode = IB_WR_SEND },
		.ah = beacon->ah,
		.remote_qpn = MULTICAST_QPN,
		.remote_qkey = beacon->qkey,
	};

	if (beacon->sending)
		return -ETIMEDOUT;
	if (!beacon_has_source(beacon))
		return -EADDRNOTAVAIL;
	beacon->sending = true;
	this_cpu_inc(beacon->setup.stats->value[RDSIB_STAT_tx_announcements]);
	return ib_post_send(beacon->qp, &send.wr, NULL);
}

static void beacon_work(struct work_struct *work)
{
	struct rdsib_beacon *beacon = container_of(to_delayed_work(work), typeof(*beacon), work);
	int state, err = 0;

	mutex_lock(&beacon->lock);
	/* Pairs with beacon_event(). */
	state = smp_load_acquire(&beacon->state);
	if (!beacon->pause_ms || (beacon->id && state == FAILED))
		err = -ENOLINK;
	else if (!beacon->id)
		err = beacon_join(beacon);
	else if (state == JOINED)
		err = (beacon->attached ? 0 : beacon_open(beacon)) ?: beacon_announce(beacon);
	if (err)
		beacon_leave(beacon);
	if (beacon->pause_ms)
		queue_delayed_work(rdsib_link_wq, &beacon->work,
				   msecs_to_jiffies(beacon->pause_ms));
	beacon->pause_ms = min(2 * beacon->pause_ms, LAST_PAUSE_MS);
	mutex_unlock(&beacon->lock);
}

/* Groups that differ in their ports alone share a multicast address. */
static void beacon_receive(struct rdsib_beacon *beacon, const struct ib_wc *wc)
{
	const struct slot *slot = (struct slot *)beacon->in.cpu + wc->wr_id;
	const struct rdsib_beacon_setup *setup = &beacon->setup;
	struct in6_addr addr;

	rdsib_dma_to_cpu(&beacon->in, wc->wr_id * sizeof(*slot), sizeof(*slot));
	if (wc->byte_len < offsetofend(struct slot, announcement) ||
	    memcmp(&slot->announcement, beacon->out.cpu,
		   offsetof(struct rdsib_wire_announcement, addr)))
		return;
	memcpy(&addr, slot->announcement.addr, sizeof(addr));
	if (ipv6_addr_equal(&addr, &setup->local))
		return;
	this_cpu_inc(setup->stats->value[RDSIB_STAT_rx_announcements]);
	setup->heard(setup->context, &addr);
}

/* Only a queue pair that works begins with short pauses, or one that cannot would churn. */
static void beacon_sent(struct rdsib_beacon *beacon)
{
	beacon->sending = false;
	if (beacon->has_sent)
		return;
	beacon->has_sent = true;
	beacon->pause_ms = 2 * FIRST_PAUSE_MS;
	mod_delayed_work(rdsib_link_wq, &beacon->work, msecs_to_jiffies(FIRST_PAUSE_MS));
}

/* A failed queue pair does not complete the next announcement, and is then replaced. */
static void beacon_poll(struct work_struct *work)
{
	struct rdsib_beacon *beacon = container_of(work, struct rdsib_beacon, poll);
	struct ib_wc wc;
	int count;

	mutex_lock(&beacon->lock);
	for (count = 0; beacon->attached && count < RECEIVES; count++) {
		if (ib_poll_cq(beacon->cq, 1, &wc) <= 0)
			break;
		if (wc.status != IB_WC_SUCCESS)
			continue;
		if (wc.wr_id == RECEIVES) {
			beacon_sent(beacon);
			continue;
		}
		beacon_receive(beacon, &wc);
		beacon_post_receive(beacon, wc.wr_id);
	}
	if (beacon->attached &&
	    (ib_req_notify_cq(beacon->cq, IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS) > 0 ||
	     count == RECEIVES))
		queue_work(rdsib_link_wq, &beacon->poll);
	mutex_unlock(&beacon->lock);
}

static void beacon_free(struct rdsib_beacon *beacon)
{
	kfree(beacon->in.cpu);
	kfree(beacon->out.cpu);
	kfree(beacon);
}

struct rdsib_beacon *rdsib_beacon_start(const struct rdsib_beacon_setup *setup)
{
	struct rdsib_beacon *beacon = kzalloc(sizeof(*beacon), GFP_KERNEL);
	struct rdsib_wire_announcement *own;

	if (!beacon)
		return NULL;
	beacon->in.cpu = kcalloc(RECEIVES, sizeof(struct slot), GFP_KERNEL);
	beacon->out.cpu = kcalloc(1, sizeof(struct slot), GFP_KERNEL);
	if (!beacon->in.cpu || !beacon->out.cpu) {
		beacon_free(beacon);
		return NULL;
	}
	own = beacon->out.cpu;
	own->magic = cpu_to_be32(RDSIB_MAGIC);
	own->version = RDSIB_WIRE_VERSION;
	own->group_port = cpu_to_be16(setup->group.port);
	memcpy(own->group, &setup->group.addr, sizeof(own->group));
	memcpy(own->addr, &setup->local, sizeof(own->addr));

	beacon->setup = *setup;
	beacon->pause_ms = FIRST_PAUSE_MS;
	mutex_init(&beacon->lock);
	INIT_DELAYED_WORK(&beacon->work, beacon_work);
	INIT_WORK(&beacon->poll, beacon_poll);
	queue_delayed_work(rdsib_link_wq, &beacon->work, 0);
	return beacon;
}

/* With no pause the work item joins nothing, so after the id is gone nobody queues it again. */
void rdsib_beacon_stop(struct rdsib_beacon *beacon)
{
	mutex_lock(&beacon->lock);
	beacon->pause_ms = 0;
	beacon_leave(beacon);
	mutex_unlock(&beacon->lock);
	cancel_delayed_work_sync(&beacon->work);
	cancel_work_sync(&beacon->poll);
	beacon_free(beacon);
}
