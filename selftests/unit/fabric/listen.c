// SPDX-License-Identifier: GPL-2.0
/* Incoming links while they are half open, as in rdma/listen.c. */

#include "fabric/private.h"

struct rdsib_listener {
	struct rdsib_net *ns;
	const struct rdsib_dialect *dialect;
	struct mutex lock;		/* guards the list, and keeps its links from closing */
	struct list_head half_open;
	unsigned int nr_half_open;
	unsigned int handlers;		/* requests that are being looked at */
};

struct listener_call {
	struct rdsib_listener *listener;
	struct handshake message;
};

unsigned int rdsib_listener_half_open(const struct rdsib_listener *listener)
{
	return listener->nr_half_open;
}

static bool younger_link_is_up(const struct rdsib_link *link)
{
	const struct rdsib_link *other;

	list_for_each_entry(other, &fabric_here->links, host_node)
		if (other->lock && !other->failure && other->info.begun_at > link->info.begun_at &&
		    other->setup.request.tos == link->setup.request.tos &&
		    !memcmp(&other->setup.path, &link->setup.path, sizeof(link->setup.path)))
			return true;
	return false;
}

/* This runs when a half-open link is established, has failed, or has taken too long. */
static void end_half_open(struct work_struct *work)
{
	struct rdsib_link *link = container_of(to_delayed_work(work), struct rdsib_link, deadline);
	struct rdsib_listener *listener = link->listener;

	if (!listener)
		return;
	mutex_lock(&listener->lock);
	list_del(&link->half_open_node);
	link->listener = NULL;
	mutex_unlock(&listener->lock);

	if (rdsib_link_established(link) && !link->failure) {
		fabric_counts.stale_links += younger_link_is_up(link);
		fabric_here->upcalls->accepted(listener->ns, link);
	} else {
		fabric_here->upcalls->abandoned(listener->ns);
		rdsib_link_close(link);
	}
	listener->nr_half_open--;
	sim_wake(listener);
}

static bool listener_has_room(struct rdsib_listener *listener, const struct rdsib_link_setup *setup)
{
	unsigned int from_peer = 0;
	struct rdsib_link *link;

	list_for_each_entry(link, &listener->half_open, half_open_node)
		from_peer += ipv6_addr_equal(&link->setup.path.peer, &setup->path.peer);
	return listener->nr_half_open < setup->max_half_open &&
	       from_peer < DIV_ROUND_UP(setup->max_half_open, 4);
}

static void answer_request(const struct handshake *request, enum rdsib_reject why,
			   const struct rdsib_link_setup *setup)
{
	struct handshake answer = {
		request->connection, why ? HANDSHAKE_REJECT : HANDSHAKE_REPLY, request->lane
	};

	memset(answer.greeting, 0, RDSIB_GREETING_ROOM);
	if (!setup->dialect)
		rdsib_answer_encode(&answer.answer, why, why ? 0 : setup->request.link_id);
	else if (!why)
		setup->dialect->encode(setup, true, answer.greeting);
	fabric_handshake_send(answer);
}

static void accept_lane(struct rdsib_link *link, const struct handshake *request)
{
	if (!fabric_link_open_lane(link, request->lane)) {
		answer_request(request, RDSIB_REJECT_BUSY, &link->setup);
		return;
	}
	answer_request(request, RDSIB_ACCEPT, &link->setup);
	fabric_link_extend_deadline(link);
}

static enum rdsib_reject take_control_request(struct rdsib_listener *listener,
					      struct rdsib_link_setup *setup,
					      const struct handshake *request)
{
	enum rdsib_reject why = fabric_here->upcalls->admit(listener->ns, setup);
	struct rdsib_link *link;

	if (why)
		return why;
	if (!listener_has_room(listener, setup))
		return RDSIB_REJECT_BUSY;
	setup->request.link_id = get_random_u64();
	link = fabric_link_alloc(setup, end_half_open);
	if (!link)
		return RDSIB_REJECT_BUSY;
	link->info.incoming = true;
	link->listener = listener;
	list_add(&link->half_open_node, &listener->half_open);
	listener->nr_half_open++;
	fabric_link_join(link, request->connection);
	accept_lane(link, request);
	return RDSIB_ACCEPT;
}

static enum rdsib_reject take_data_request(const struct rdsib_link_setup *setup,
					   const struct handshake *request)
{
	struct rdsib_link *link = request->connection->end[true];

	if (!link || !link->listener || link->failure || link->lane[RDSIB_LANE_DATA].open ||
	    link->setup.request.link_id != setup->request.link_id)
		return RDSIB_REJECT_NO_SESSION;
	accept_lane(link, request);
	return RDSIB_ACCEPT;
}

static enum rdsib_reject read_request(struct rdsib_link_setup *setup,
				      const struct handshake *request)
{
	if (!setup->dialect)
		return rdsib_request_decode(&setup->request, &request->request,
					    sizeof(request->request));
	return setup->dialect->decode(setup, false, request->greeting, RDSIB_GREETING_ROOM) ?
	       RDSIB_ACCEPT : RDSIB_REJECT_VERSION;
}

static void handle_request(void *arg)
{
	struct listener_call *call = arg;
	struct rdsib_listener *listener = call->listener;
	const struct handshake *request = &call->message;
	const struct rdsib_addr_pair *path = &request->connection->path;
	struct rdsib_link_setup setup = { .path = { path->peer, path->local, path->scope } };
	enum rdsib_reject why;

	setup.dialect = listener->dialect;
	why = read_request(&setup, request);
	if (!why) {
		mutex_lock(&listener->lock);
		why = request->lane == fabric_first_lane(&setup) ?
		      take_control_request(listener, &setup, request) :
		      take_data_request(&setup, request);
		mutex_unlock(&listener->lock);
	}
	if (why) {
		sim_trace("rejects %s with code %d", sim_address_text(&setup.path.peer), why);
		fabric_here->upcalls->refused(listener->ns, &setup.path.peer, why);
		answer_request(request, why, &setup);
	}
	sim_free(call);
	listener->handlers--;
	sim_wake(listener);
}

/* A request is handled in a task, since the upcall may sleep. */
void fabric_listener_request(const struct handshake *message)
{
	struct rdsib_listener *listener = fabric_here->listeners[message->connection->foreign];
	struct listener_call *call;

	if (!listener || !sim_device_with(sim_host, &message->connection->path.peer)) {
		fabric_handshake_send((struct handshake) {
			message->connection, HANDSHAKE_NO_LISTENER, message->lane
		});
		return;
	}
	call = sim_alloc(sim_host, sizeof(*call), 0);
	*call = (struct listener_call) { listener, *message };
	listener->handlers++;
	sim_spawn(sim_host, handle_request, call);
}

/* Requests come only to the namespace that has the devices. */
// cppcheck-suppress constParameter ; rdma/link.h declares it
struct rdsib_listener *rdsib_listener_start(struct net *net, struct rdsib_net *ns,
					    const struct rdsib_dialect *dialect)
{
	struct rdsib_listener *listener = kzalloc(sizeof(*listener), GFP_KERNEL);

	if (!listener)
		return ERR_PTR(-ENOMEM);
	listener->ns = ns;
	listener->dialect = dialect;
	INIT_LIST_HEAD(&listener->half_open);
	if (net == sim_host->net)
		fabric_here->listeners[!!dialect] = listener;
	return listener;
}

void rdsib_listener_stop(struct rdsib_listener *listener)
{
	struct rdsib_link *link;

	if (fabric_here->listeners[!!listener->dialect] == listener)
		fabric_here->listeners[!!listener->dialect] = NULL;
	wait_var_event(listener, !listener->handlers);
	mutex_lock(&listener->lock);
	list_for_each_entry(link, &listener->half_open, half_open_node)
		rdsib_link_fail(link, RDSIB_FAIL_NO_LISTENER);
	mutex_unlock(&listener->lock);
	wait_var_event(listener, !listener->nr_half_open);
	kfree(listener);
}
