// SPDX-License-Identifier: GPL-2.0
/* The rdma_cm events of a link, and the steps of an outgoing one. */

#include <rdma/ib_cm.h>

#include "rdma/private.h"

#define SERVICE_LEVEL_MASK	0xf

void rdsib_cm_params(struct rdma_conn_param *params, const struct rdsib_queue_pair *qp,
		     const void *data, u8 len)
{
	int reads = qp == &qp->link->lane[RDSIB_LANE_DATA] ? RDSIB_MAX_READS : 1;
	const struct ib_device_attr *attrs = &qp->id->device->attrs;

	*params = (struct rdma_conn_param) {
		.private_data = data,
		.private_data_len = len,
		.responder_resources = min(attrs->max_qp_rd_atom, reads),
		.initiator_depth = min(attrs->max_qp_init_rd_atom, reads),
		.retry_count = RDSIB_RETRIES,
		/* Our credits rule RNR out, so one means a broken peer. Seven means for ever. */
		.rnr_retry_count = qp->link->setup.dialect ? 7 : 0,
	};
}

/* By default, a peer that finds our ring empty would wait for 655 ms. */
enum rdsib_failure rdsib_shorten_rnr_wait(struct rdsib_link *link)
{
	struct ib_qp_attr attr = { .min_rnr_timer = IB_RNR_TIMER_000_32 };

	return ib_modify_qp(rdsib_qp(link, RDSIB_LANE_DATA), &attr, IB_QP_MIN_RNR_TIMER) ?
	       RDSIB_FAIL_TRANSPORT : RDSIB_OK;
}

static enum rdsib_failure resolve_address(struct rdsib_link *link, struct net *net,
					  enum rdsib_lane lane)
{
	const struct rdsib_addr_pair *path = &link->setup.path;
	sa_family_t family = rdsib_addr_family(&path->peer);
	union rdsib_sockaddr local, peer;
	struct rdma_cm_id *id;
	int err;

	id = rdma_create_id(net, rdsib_cm_event, &link->lane[lane], RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return RDSIB_FAIL_NO_MEMORY;
	link->lane[lane].id = id;
	/* Setting 0 would override the port's default_roce_tos, which names the lossless class. */
	if (link->setup.request.tos)
		rdma_set_service_type(id, link->setup.request.tos);

	rdsib_addr_to_sockaddr(&local, family, &path->local, path->scope, 0);
	rdsib_addr_to_sockaddr(&peer, family, &path->peer, path->scope,
			       rdsib_port_for(link->setup.dialect, family));
	rdsib_link_extend_deadline(link, link->setup.step_timeout_ms);
	err = rdma_resolve_addr(id, &local.sa, &peer.sa, link->setup.step_timeout_ms);
	if (err == -EADDRNOTAVAIL || err == -ENODEV)
		return RDSIB_FAIL_ADDRESS_GONE;
	return err ? RDSIB_FAIL_NO_ROUTE : RDSIB_OK;
}

static enum rdsib_failure resolve_route(struct rdsib_link *link, struct rdma_cm_id *id)
{
	/* On RoCE the route's packet lifetime follows from this. */
	rdsib_link_set_ack_timeout(link, id);
	rdsib_link_extend_deadline(link, link->setup.route_timeout_ms);
	if (rdma_resolve_route(id, link->setup.route_timeout_ms))
		return RDSIB_FAIL_NO_ROUTE;
	return RDSIB_OK;
}

static enum rdsib_failure send_request(struct rdsib_link *link, enum rdsib_lane lane)
{
	struct rdma_cm_id *id = link->lane[lane].id;
	const struct rdsib_dialect *dialect = link->setup.dialect;
	u8 data[RDSIB_GREETING_ROOM], len = sizeof(struct rdsib_wire_request);
	struct rdma_conn_param params;

	/* Linux's RDS does not run on iWARP. */
	if (dialect && rdma_protocol_iwarp(id->device, id->port_num))
		return RDSIB_FAIL_NO_LISTENER;
	/* Programs that come from Linux's RDS name an InfiniBand service level by their TOS. */
	if (link->setup.request.tos && rdma_protocol_ib(id->device, id->port_num))
		id->route.path_rec->sl = link->setup.request.tos & SERVICE_LEVEL_MASK;
	if (rdsib_link_open_lane(link, lane))
		return rdsib_link_failure(link);
	link->setup.request.lane = lane;
	if (dialect)
		len = dialect->encode(&link->setup, false, data);
	else
		rdsib_request_encode((void *)data, &link->setup.request);
	rdsib_cm_params(&params, &link->lane[lane], data, len);
	rdsib_link_extend_deadline(link, link->setup.step_timeout_ms);
	return rdsib_request_send(&link->lane[lane], &params);
}

/* The control lane's reply names the link, and the data lane's request repeats that. */
static enum rdsib_failure read_reply(struct rdsib_link *link, enum rdsib_lane lane,
				     const struct rdma_conn_param *reply)
{
	struct rdma_addr *addr = &link->lane[lane].id->route.addr;
	enum rdsib_failure failure;

	if (link->setup.dialect)
		return link->setup.dialect->decode(&link->setup, true, reply->private_data,
						   reply->private_data_len) ?
		       rdsib_shorten_rnr_wait(link) : RDSIB_FAIL_BAD_HANDSHAKE;
	failure = rdsib_reply_decode(&link->setup.request.link_id, reply->private_data,
				     reply->private_data_len);
	if (failure || lane == RDSIB_LANE_DATA)
		return failure;
	rdsib_addr_from_sockaddr(&link->setup.path.local, &addr->src_addr);
	return resolve_address(link, addr->dev_addr.net, RDSIB_LANE_DATA);
}

static enum rdsib_failure lane_established(struct rdsib_link *link, enum rdsib_lane lane,
					   const struct rdma_cm_event *event)
{
	enum rdsib_failure failure = RDSIB_OK;

	/* The requester has shown itself alive, and now waits for the data lane's route. */
	if (link->info.incoming && lane == RDSIB_LANE_CONTROL)
		rdsib_link_extend_deadline(link, RDSIB_MAX_STRETCH * link->setup.step_timeout_ms);
	else if (!link->info.incoming)
		failure = read_reply(link, lane, &event->param.conn);
	if (!failure)
		rdsib_link_advance(link);
	return failure;
}

/*
 * iWARP's drivers do not agree on the status of a reject, so its data decides. With none, TCP
 * was reset. Soft-iWARP gets here only after it has connected, so there something did listen.
 */
static enum rdsib_failure iwarp_reject_reason(const struct rdsib_link *link,
					      const struct rdma_conn_param *reject)
{
	if (reject->private_data_len)
		return rdsib_reject_decode(reject->private_data, reject->private_data_len);
	return rdsib_link_is_soft_iwarp(link) ? RDSIB_FAIL_REJECTED : RDSIB_FAIL_NO_LISTENER;
}

static enum rdsib_failure reject_reason(const struct rdsib_link *link,
					const struct rdma_cm_event *event)
{
	const struct rdma_conn_param *reject = &event->param.conn;

	if (link->info.iwarp)
		return iwarp_reject_reason(link, reject);
	if (event->status == IB_CM_REJ_INVALID_SERVICE_ID)
		return RDSIB_FAIL_NO_LISTENER;
	if (event->status != IB_CM_REJ_CONSUMER_DEFINED)
		return RDSIB_FAIL_REJECTED;
	return rdsib_reject_decode(reject->private_data, reject->private_data_len);
}

static enum rdsib_failure handle_event(struct rdsib_link *link, enum rdsib_lane lane,
				       const struct rdma_cm_event *event)
{
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		return resolve_route(link, link->lane[lane].id);
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		return send_request(link, lane);
	case RDMA_CM_EVENT_ESTABLISHED:
		return lane_established(link, lane, event);
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
		return RDSIB_FAIL_NO_ROUTE;
	case RDMA_CM_EVENT_REJECTED:
		return reject_reason(link, event);
	case RDMA_CM_EVENT_UNREACHABLE:
		return RDSIB_FAIL_TIMEOUT;
	case RDMA_CM_EVENT_DISCONNECTED:
	case RDMA_CM_EVENT_TIMEWAIT_EXIT:
		return RDSIB_FAIL_DISCONNECTED;
	case RDMA_CM_EVENT_ADDR_CHANGE:
		return RDSIB_FAIL_ADDRESS_GONE;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return RDSIB_FAIL_DEVICE_GONE;
	default:
		return RDSIB_FAIL_TRANSPORT;
	}
}

/*
 * Linux's RDS hangs up as it refuses our RDMA, and that event can pass the completion that tells
 * why. So the queue pair is flushed, and the first failed completion fails the link.
 */
static bool flush_in_place_of_failing(struct rdsib_link *link, struct rdma_cm_id *id)
{
	if (!link->setup.dialect || !READ_ONCE(link->lock) || !rdsib_link_can_disconnect(link))
		return false;
	WRITE_ONCE(link->hung_up, true);
	return !rdma_disconnect(id);
}

/* This always returns 0: a link's ids are destroyed by its teardown and nowhere else. */
int rdsib_cm_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct rdsib_queue_pair *qp = id->context;
	struct rdsib_link *link = qp->link;
	enum rdsib_failure failure;

	if (event->event != RDMA_CM_EVENT_ADDR_CHANGE && qp->awaits_outcome) {
		qp->awaits_outcome = false;
		/* The teardown takes this handler's lock, so the link outlasts this call. */
		if (qp->delays_teardown)
			rdsib_link_close(link);
	}
	if (rdsib_link_failure(link) ||
	    (event->event == RDMA_CM_EVENT_DISCONNECTED && flush_in_place_of_failing(link, id)))
		return 0;
	failure = handle_event(link, qp - link->lane, event);
	if (failure)
		rdsib_link_fail(link, failure);
	return 0;
}

/* rdma_cm would try a dead peer for over a minute. */
static void connect_deadline(struct work_struct *work)
{
	struct rdsib_link *link = container_of(to_delayed_work(work), struct rdsib_link, deadline);
	bool resolved = READ_ONCE(link->device);

	if (!rdsib_link_established(link))
		rdsib_link_fail(link, resolved ? RDSIB_FAIL_TIMEOUT : RDSIB_FAIL_NO_ROUTE);
}

/* Begin to connect. The link may have failed already when it is returned. This may sleep. */
struct rdsib_link *rdsib_link_connect(struct net *net, const struct rdsib_link_setup *setup,
				      struct rdsib_peer *owner)
{
	struct rdsib_link *link = rdsib_link_alloc(setup, connect_deadline);
	enum rdsib_failure failure;

	if (!link)
		return NULL;
	link->owner = owner;
	failure = resolve_address(link, net, rdsib_first_lane(setup));
	if (failure)
		rdsib_link_fail(link, failure);
	return link;
}
