// SPDX-License-Identifier: GPL-2.0
#include "link.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "lib/harness.h"

#define NAP_MS		5
#define RESOLVE_MS	5000

static struct rdma_event_channel *manager;
static struct offer waiting_request;

/* Loading the providers is slow: do it once, and not in each case's process. */
__attribute__((constructor)) static void load_providers(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);

	if (devices)
		ibv_free_device_list(devices);
}

static struct rdma_cm_id *new_id(struct link *link)
{
	struct rdma_cm_id *id;

	if (!manager)
		manager = rdma_create_event_channel();
	CHECK(manager);
	OK(rdma_create_id(manager, &id, link, RDMA_PS_TCP));
	return id;
}

static struct offer private_data(const struct rdma_cm_event *event)
{
	struct offer offer = { .len = event->param.conn.private_data_len };

	if (offer.len > sizeof(offer.bytes))
		offer.len = sizeof(offer.bytes);
	if (offer.len)
		memcpy(offer.bytes, event->param.conn.private_data, offer.len);
	return offer;
}

static void take_event(void)
{
	struct rdma_cm_event *event;
	struct link *link;

	OK(rdma_get_cm_event(manager, &event));
	link = event->id->context;
	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
		waiting_request = private_data(event);
		waiting_request.id = event->id;
	} else if (link && event->event == RDMA_CM_EVENT_DISCONNECTED) {
		link->down = true;
	} else if (link && event->event != RDMA_CM_EVENT_TIMEWAIT_EXIT) {
		link->answered = true;
		link->event = event->event;
		link->answer = private_data(event);
	}
	rdma_ack_cm_event(event);
}

static void rearm(struct ibv_comp_channel *channel)
{
	struct ibv_cq *cq;
	void *unused;

	OK(ibv_get_cq_event(channel, &cq, &unused));
	ibv_ack_cq_events(cq, 1);
	CHECK_EQ(ibv_req_notify_cq(cq, 0), 0);
}

void link_wait(struct link *link)
{
	struct pollfd fds[] = {
		{ .fd = manager->fd, .events = POLLIN },
		{ .fd = link && link->channel ? link->channel->fd : -1, .events = POLLIN },
	};

	OK(poll(fds, ARRAY_SIZE(fds), NAP_MS));
	if (fds[0].revents)
		take_event();
	if (link && fds[1].revents)
		rearm(link->channel);
}

static enum rdma_cm_event_type next_event(struct link *link)
{
	while (!link->answered)
		link_wait(link);
	link->answered = false;
	return link->event;
}

struct link *link_new(void)
{
	struct link *link = calloc(1, sizeof(*link));

	if (!link)
		fail("out of memory");
	return link;
}

static struct ibv_cq *armed_cq(struct link *link)
{
	struct ibv_cq *cq = ibv_create_cq(link->pd->context, LANES * RING, NULL, link->channel, 0);

	CHECK(cq && !ibv_req_notify_cq(cq, 0));
	return cq;
}

static void open_device(struct link *link, struct ibv_context *device)
{
	link->pd = ibv_alloc_pd(device);
	link->channel = ibv_create_comp_channel(device);
	CHECK(link->pd && link->channel);
	link->sent = armed_cq(link);
	link->received = armed_cq(link);
	link->mr = ibv_reg_mr(link->pd, &link->memory, sizeof(link->memory),
			      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
			      IBV_ACCESS_REMOTE_READ);
	CHECK(link->mr);
}

static void open_lane(struct link *link, enum lane lane)
{
	struct ibv_qp_init_attr attr = {
		.cap = { .max_send_wr = 2, .max_recv_wr = RING, .max_send_sge = 1,
			 .max_recv_sge = 1 },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};

	if (!link->pd)
		open_device(link, link->id[lane]->verbs);
	attr.send_cq = link->sent;
	attr.recv_cq = link->received;
	OK(rdma_create_qp(link->id[lane], link->pd, &attr));
	while (lane == CONTROL && link->posted[CONTROL] < RING)
		link_post(link, CONTROL);
}

void link_free(struct link *link)
{
	for (enum lane lane = CONTROL; lane < LANES; lane++) {
		if (!link->id[lane])
			continue;
		rdma_disconnect(link->id[lane]);
		rdma_destroy_qp(link->id[lane]);
		OK(rdma_destroy_id(link->id[lane]));
	}
	CHECK(!ibv_dereg_mr(link->mr) && !ibv_destroy_cq(link->sent) &&
	      !ibv_destroy_cq(link->received) && !ibv_destroy_comp_channel(link->channel) &&
	      !ibv_dealloc_pd(link->pd));
	free(link);
}

static struct rdma_conn_param parameters(const struct offer *offer)
{
	return (struct rdma_conn_param){
		.private_data = offer->bytes,
		.private_data_len = offer->len,
		.responder_resources = 1,
		.initiator_depth = 1,
		.retry_count = 7,
	};
}

static bool is_established(struct link *link)
{
	enum rdma_cm_event_type event = next_event(link);

	if (event != RDMA_CM_EVENT_ESTABLISHED && event != RDMA_CM_EVENT_REJECTED)
		fail("a connection ended in %s", rdma_event_str(event));
	return event == RDMA_CM_EVENT_ESTABLISHED;
}

bool link_connect(struct link *link, enum lane lane, union address from, union address to,
		  const struct offer *request)
{
	struct rdma_conn_param param = parameters(request);

	from = with_port(from, 0);
	to = with_port(to, LISTEN_PORT);
	link->id[lane] = new_id(link);
	OK(rdma_resolve_addr(link->id[lane], &from.sa, &to.sa, RESOLVE_MS));
	CHECK_EQ(next_event(link), RDMA_CM_EVENT_ADDR_RESOLVED);
	OK(rdma_resolve_route(link->id[lane], RESOLVE_MS));
	CHECK_EQ(next_event(link), RDMA_CM_EVENT_ROUTE_RESOLVED);
	open_lane(link, lane);
	OK(rdma_connect(link->id[lane], &param));
	return is_established(link);
}

void link_listen(union address at)
{
	struct rdma_cm_id *id = new_id(NULL);

	at = with_port(at, LISTEN_PORT);
	OK(rdma_bind_addr(id, &at.sa));
	OK(rdma_listen(id, 8));
}

struct offer link_next_request(void)
{
	struct offer request;

	while (!waiting_request.id)
		link_wait(NULL);
	request = waiting_request;
	waiting_request.id = NULL;
	return request;
}

bool link_accept(struct link *link, enum lane lane, const struct offer *request,
		 const struct offer *reply)
{
	struct rdma_conn_param param = parameters(reply);

	link->id[lane] = request->id;
	request->id->context = link;
	open_lane(link, lane);
	OK(rdma_accept(request->id, &param));
	return is_established(link);
}

void link_reject(const struct offer *request, const struct offer *reply)
{
	OK(rdma_reject(request->id, reply->bytes, reply->len));
	OK(rdma_destroy_id(request->id));
}

static uint8_t *buffer(struct link *link, enum lane lane, unsigned int slot)
{
	return lane == CONTROL ? link->memory.control[slot] : link->memory.data[slot];
}

void link_post(struct link *link, enum lane lane)
{
	unsigned int slot = link->posted[lane]++ % RING;
	struct ibv_sge sge = {
		.addr = (uintptr_t)buffer(link, lane, slot),
		.length = lane == CONTROL ? CONTROL_MAX : FRAME_MAX,
		.lkey = link->mr->lkey,
	};
	struct ibv_recv_wr wr = { .wr_id = lane * RING + slot, .sg_list = &sge, .num_sge = 1 };
	struct ibv_recv_wr *bad;

	CHECK_EQ(ibv_post_recv(link->id[lane]->qp, &wr, &bad), 0);
}

bool link_take(struct link *link, struct arrival *arrival)
{
	struct ibv_wc wc;

	if (!OK(ibv_poll_cq(link->received, 1, &wc)))
		return false;
	if (wc.status != IBV_WC_SUCCESS) {
		CHECK_EQ(wc.status, IBV_WC_WR_FLUSH_ERR);
		link->down = true;
		return false;
	}
	arrival->lane = wc.wr_id / RING;
	arrival->bytes = buffer(link, arrival->lane, wc.wr_id % RING);
	arrival->len = wc.byte_len;
	if (wc.wc_flags & IBV_WC_WITH_IMM)
		CHECK_EQ(ntohl(wc.imm_data), TAG(get(arrival->bytes, FRAME_BUFID), arrival->len));
	return true;
}

static void complete(struct link *link, enum lane lane, struct ibv_send_wr wr, const void *bytes,
		     size_t len)
{
	struct ibv_sge sge = { (uintptr_t)link->memory.out, len, link->mr->lkey };
	struct ibv_wc wc = { .status = IBV_WC_SUCCESS };
	struct ibv_send_wr *bad;

	if (link->down)
		return;
	CHECK_LE(len, sizeof(link->memory.out));
	memcpy(link->memory.out, bytes, len);
	wr.sg_list = &sge;
	wr.num_sge = 1;
	CHECK_EQ(ibv_post_send(link->id[lane]->qp, &wr, &bad), 0);
	while (!link->down && !OK(ibv_poll_cq(link->sent, 1, &wc)))
		link_wait(link);
	link->down |= wc.status != IBV_WC_SUCCESS;
}

void link_send(struct link *link, enum lane lane, const void *bytes, size_t len)
{
	complete(link, lane, (struct ibv_send_wr){ .opcode = IBV_WR_SEND }, bytes, len);
}

void link_send_tagged(struct link *link, const void *bytes, size_t len, uint32_t tag)
{
	const struct ibv_send_wr wr = { .opcode = IBV_WR_SEND_WITH_IMM, .imm_data = htonl(tag) };

	complete(link, DATA, wr, bytes, len);
}

void link_write(struct link *link, uint64_t addr, uint32_t rkey, const void *bytes, size_t len)
{
	const struct ibv_send_wr wr = { .opcode = IBV_WR_RDMA_WRITE, .wr.rdma = { addr, rkey } };

	complete(link, CONTROL, wr, bytes, len);
}
