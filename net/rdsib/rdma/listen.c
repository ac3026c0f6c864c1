// SPDX-License-Identifier: GPL-2.0
/* Incoming links, from the first request until both lanes are established. */

#include <linux/wait_bit.h>
#include <rdma/ib_cm.h>

#include "rdma/private.h"

/* Past this backlog of teardowns, requests are coming faster than links can go. */
#define MAX_CLOSING	2048

struct rdsib_listener {
	struct rdsib_net *ns;
	const struct rdsib_dialect *dialect;
	struct rdma_cm_id *id[2];	/* IPv4 and IPv6 */
	struct mutex lock;		/* guards the list, and keeps its links from closing */
	struct list_head half_open;
	atomic_t nr_half_open;		/* falls only once the listener is no longer needed */
};

unsigned int rdsib_listener_half_open(const struct rdsib_listener *listener)
{
	return atomic_read(&listener->nr_half_open);
}

/* This runs when a half-open link is established, has failed, or has taken too long. */
static void half_open_ends(struct work_struct *work)
{
	struct rdsib_link *link = container_of(to_delayed_work(work), struct rdsib_link, deadline);
	struct rdsib_listener *listener = link->listener;

	if (!listener)
		return;
	mutex_lock(&listener->lock);
	list_del(&link->half_open_node);
	link->listener = NULL;
	mutex_unlock(&listener->lock);

	if (rdsib_link_established(link) && !rdsib_link_failure(link)) {
		rdsib_upcalls->accepted(listener->ns, link);
	} else {
		rdsib_upcalls->abandoned(listener->ns);
		rdsib_link_close(link);
	}

	if (atomic_dec_and_test(&listener->nr_half_open))
		wake_up_var(&listener->nr_half_open);
}

static bool has_room(struct rdsib_listener *listener, const struct rdsib_link_setup *setup)
{
	unsigned int from_peer = 0;
	struct rdsib_link *link;

	if (rdsib_listener_half_open(listener) >= setup->max_half_open ||
	    atomic_read(&rdsib_links_closing) >= MAX_CLOSING)
		return false;
	list_for_each_entry(link, &listener->half_open, half_open_node)
		from_peer += ipv6_addr_equal(&link->setup.path.peer, &setup->path.peer);
	return from_peer < DIV_ROUND_UP(setup->max_half_open, 4);
}

/* Linux's RDS tries again only if a reject begins with a small number, so it gets zeros. */
static void reject_request(struct rdma_cm_id *id, const struct rdsib_dialect *dialect,
			   enum rdsib_reject why)
{
	struct rdsib_wire_answer answer = {};

	if (!dialect)
		rdsib_answer_encode(&answer, why, 0);
	rdma_reject(id, &answer, sizeof(answer), IB_CM_REJ_CONSUMER_DEFINED);
}

/* From here the id is the link's, even if accepting fails. */
static void accept_lane(struct rdsib_link *link, enum rdsib_lane lane, struct rdma_cm_id *id,
			const struct rdma_conn_param *request)
{
	const struct rdsib_dialect *dialect = link->setup.dialect;
	u8 data[RDSIB_GREETING_ROOM], len = sizeof(struct rdsib_wire_answer);
	struct rdma_conn_param params;

	link->lane[lane].id = id;
	id->context = &link->lane[lane];
	id->event_handler = rdsib_cm_event;
	if (rdsib_link_open_lane(link, lane)) {
		reject_request(id, dialect, RDSIB_REJECT_BUSY);
		return;
	}

	if (dialect)
		len = dialect->encode(&link->setup, true, data);
	else
		rdsib_answer_encode((void *)data, RDSIB_ACCEPT, link->setup.request.link_id);
	rdsib_cm_params(&params, &link->lane[lane], data, len);
	params.responder_resources = min(params.responder_resources, request->responder_resources);
	params.initiator_depth = min(params.initiator_depth, request->initiator_depth);
	if (rdma_accept(id, &params) || (dialect && rdsib_shorten_rnr_wait(link)))
		rdsib_link_fail(link, RDSIB_FAIL_TRANSPORT);
	rdsib_link_extend_deadline(link, link->setup.step_timeout_ms);
}

static enum rdsib_reject begin_link(struct rdsib_listener *listener,
				    struct rdsib_link_setup *setup, struct rdsib_link **link)
{
	enum rdsib_reject why = rdsib_upcalls->admit(listener->ns, setup);

	if (why)
		return why;
	if (!has_room(listener, setup))
		return RDSIB_REJECT_BUSY;
	setup->request.link_id = get_random_u64();
	*link = rdsib_link_alloc(setup, half_open_ends);
	if (!*link)
		return RDSIB_REJECT_BUSY;

	(*link)->info.incoming = true;
	(*link)->listener = listener;
	list_add(&(*link)->half_open_node, &listener->half_open);
	atomic_inc(&listener->nr_half_open);
	return RDSIB_ACCEPT;
}

static enum rdsib_reject find_link(struct rdsib_listener *listener,
				   const struct rdsib_link_setup *setup, struct rdsib_link **found)
{
	struct rdsib_link *link;

	list_for_each_entry(link, &listener->half_open, half_open_node) {
		if (link->setup.request.link_id == setup->request.link_id &&
		    !memcmp(&link->setup.path, &setup->path, sizeof(setup->path)) &&
		    !link->lane[RDSIB_LANE_DATA].id && !rdsib_link_failure(link)) {
			*found = link;
			return RDSIB_ACCEPT;
		}
	}
	return RDSIB_REJECT_NO_SESSION;
}

static enum rdsib_reject read_request(const struct rdma_cm_id *id, struct rdsib_link_setup *setup,
				      const struct rdma_conn_param *request)
{
	const void *data = request->private_data;
	size_t len = request->private_data_len;

	if (!setup->dialect)
		return rdsib_request_decode(&setup->request, data, len);
	setup->request.lane = rdsib_first_lane(setup);
	if (rdma_protocol_iwarp(id->device, id->port_num))
		return RDSIB_REJECT_VERSION;
	return setup->dialect->decode(setup, false, data, len) ? RDSIB_ACCEPT :
								 RDSIB_REJECT_VERSION;
}

static enum rdsib_reject take_request(struct rdsib_listener *listener, struct rdma_cm_id *id,
				      struct rdsib_link_setup *setup,
				      const struct rdma_conn_param *request)
{
	struct rdsib_link *link;
	enum rdsib_reject why;

	why = read_request(id, setup, request);
	if (why)
		return why;

	mutex_lock(&listener->lock);
	if (setup->request.lane == rdsib_first_lane(setup))
		why = begin_link(listener, setup, &link);
	else
		why = find_link(listener, setup, &link);
	if (!why)
		accept_lane(link, setup->request.lane, id, request);
	mutex_unlock(&listener->lock);
	return why;
}

/* A result other than 0 has the core destroy the new id. */
static int listener_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct rdsib_listener *listener = id->context;
	const struct rdma_addr *addr = &id->route.addr;
	struct rdsib_link_setup setup = { .dialect = listener->dialect };
	enum rdsib_reject why;

	if (event->event != RDMA_CM_EVENT_CONNECT_REQUEST)
		return 0;

	rdsib_addr_from_sockaddr(&setup.path.local, &addr->src_addr);
	rdsib_addr_from_sockaddr(&setup.path.peer, &addr->dst_addr);
	setup.path.scope = rdsib_addr_scope(&setup.path.local, addr->dev_addr.bound_dev_if) ?:
			   rdsib_addr_scope(&setup.path.peer, addr->dev_addr.bound_dev_if);

	why = take_request(listener, id, &setup, &event->param.conn);
	if (!why)
		return 0;
	rdsib_upcalls->refused(listener->ns, &setup.path.peer, why);
	reject_request(id, listener->dialect, why);
	return -ECONNREFUSED;
}

/* A wildcard id follows devices as they come and go. */
static int listen_on(struct rdsib_listener *listener, struct net *net, sa_family_t family)
{
	static const struct in6_addr any;
	union rdsib_sockaddr name;
	struct rdma_cm_id *id;

	id = rdma_create_id(net, listener_event, listener, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return PTR_ERR(id);
	listener->id[family == AF_INET6] = id;
	rdsib_addr_to_sockaddr(&name, family, &any, 0, rdsib_port_for(listener->dialect, family));
	return rdma_set_afonly(id, 1) ?: rdma_bind_addr(id, &name.sa) ?: rdma_listen(id, SOMAXCONN);
}

/* The listener pins @net until it is stopped. @dialect may be NULL. */
struct rdsib_listener *rdsib_listener_start(struct net *net, struct rdsib_net *ns,
					    const struct rdsib_dialect *dialect)
{
	struct rdsib_listener *listener = kzalloc(sizeof(*listener), GFP_KERNEL);
	int err;

	if (!listener)
		return ERR_PTR(-ENOMEM);
	listener->ns = ns;
	listener->dialect = dialect;
	mutex_init(&listener->lock);
	INIT_LIST_HEAD(&listener->half_open);

	err = listen_on(listener, net, AF_INET);
	if (!err && IS_ENABLED(CONFIG_IPV6))
		err = listen_on(listener, net, AF_INET6);
	if (!err)
		return listener;
	rdsib_listener_stop(listener);
	return ERR_PTR(err);
}

/* No upcall names the namespace after this. */
void rdsib_listener_stop(struct rdsib_listener *listener)
{
	struct rdsib_link *link;
	int i;

	for (i = 0; i < ARRAY_SIZE(listener->id); i++)
		if (listener->id[i])
			rdma_destroy_id(listener->id[i]);

	mutex_lock(&listener->lock);
	list_for_each_entry(link, &listener->half_open, half_open_node)
		rdsib_link_fail(link, RDSIB_FAIL_NO_LISTENER);
	mutex_unlock(&listener->lock);

	wait_var_event(&listener->nr_half_open, !rdsib_listener_half_open(listener));
	kfree(listener);
}
