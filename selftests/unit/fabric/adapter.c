// SPDX-License-Identifier: GPL-2.0
/*
 * Reliable queue pairs. A request is executed at the peer when it arrives, and reads the
 * sender's memory only then. It completes when the response has come back. An adapter goes on
 * working for a link that has failed, until the link is torn down.
 */

#include "fabric/private.h"

#define RETRIES		7
#define RNR_WAIT_NS	(320 * NSEC_PER_USEC)

struct request *fabric_request_alloc(struct sim_host *host, enum request_kind kind, u32 data)
{
	struct request *request = sim_alloc(host, sizeof(*request) + data, __GFP_ZERO);

	request->kind = kind;
	request->len = data;
	return request;
}

void fabric_request_free(struct request *request)
{
	if (request->transfer)
		fabric_transfer_release(request);
	while (request->span_count)
		rdsib_buf_put(request->spans[--request->span_count].buf);
	sim_free(request);
}

static struct request *first_request(const struct request_queue *queue)
{
	return list_first_entry_or_null(&queue->requests, struct request, node);
}

static void watch_first_request(struct queue_pair *qp, struct request_queue *queue,
				void (*due)(void *))
{
	const struct request *first = first_request(queue);

	if (first && first->due_at != SIM_NEVER && !queue->event && !queue->halted)
		queue->event = sim_event_at(first->due_at, sim_host, due, qp);
}

static void complete_request(struct rdsib_link *link, struct request *request)
{
	list_move_tail(&request->node, &link->completions);
	fabric_poll_soon(link);
}

static bool request_is_local(const struct request *request)
{
	return request->kind == REQUEST_REGISTER || request->kind == REQUEST_INVALIDATE;
}

static bool request_reads(const struct request *request)
{
	return request->kind == REQUEST_RDMA && request->transfer->inbound;
}

static u64 arrival_of(const struct queue_pair *qp, const struct request *request, bool response)
{
	const struct rdsib_link *link = qp->link;
	struct fabric_packet packet = {
		.from = response ? fabric_peer_device(link) : fabric_own_device(link),
		.to = response ? fabric_own_device(link) : fabric_peer_device(link),
		.traffic = FABRIC_SEND,
		.lane = qp - link->lane,
		.bytes = response == request_reads(request) ? request->len : 0,
		.connection = link->connection,
		.incoming = link->info.incoming,
		.serial = request->serial,
	};
	u64 transit;

	if (request_is_local(request))
		return sim_now;
	if (response)
		packet.traffic = FABRIC_RESPONSE;
	else if (request->kind == REQUEST_RDMA || request->kind == REQUEST_ACK_WORD)
		packet.traffic = request_reads(request) ? FABRIC_READ : FABRIC_WRITE;
	transit = fabric.transit(&packet);
	return transit == SIM_NEVER ? SIM_NEVER : sim_now + transit;
}

static void retry_request(struct queue_pair *qp, struct request *request)
{
	request->due_at = sim_now + qp->link->info.ack_timeout_us * NSEC_PER_USEC;
	if (!fabric.gives_up || request->retries++ < RETRIES)
		return;
	qp->sent.halted = true;
	qp->executed.halted = true;
	request->failure = RDSIB_FAIL_STUCK;
	complete_request(qp->link, request);
}

static void receive_response(void *arg)
{
	struct queue_pair *qp = arg;
	struct request *request = first_request(&qp->executed);
	struct rdsib_link *link = qp->link;
	bool signalled = request->slots || request->signalled || request_is_local(request);

	qp->executed.event = NULL;
	if (!request_is_local(request) &&
	    !fabric_passes(fabric_peer_device(link), fabric_own_device(link))) {
		retry_request(qp, request);
	} else if (!signalled && !request->failure && qp == &link->lane[RDSIB_LANE_DATA]) {
		list_move_tail(&request->node, &link->unsignalled_sends);
	} else if (!signalled && !request->failure) {
		list_del(&request->node);
		fabric_request_free(request);
	} else {
		if (request->kind == REQUEST_INVALIDATE)
			request->key->rkey = 0;
		complete_request(link, request);
	}
	watch_first_request(qp, &qp->executed, receive_response);
}

static void pretend_released(const struct rdsib_link *link, struct rdsib_wire_control *control)
{
	if (control->code == RDSIB_HELLO &&
	    (fabric_adapter_of(fabric_own_device(link)->host)->released ||
	     fabric_adapter_of(fabric_peer_device(link)->host)->released))
		control->hello.features &= ~cpu_to_be32(FABRIC_NEW_FEATURES);
}

/* Both of these return how the request completes. There are no retries after an RNR. */
static enum rdsib_failure deliver_control(const struct request *request, struct rdsib_link *peer)
{
	struct request *received;

	if (!peer->control_buffers)
		return RDSIB_FAIL_BAD_CREDIT;
	peer->control_buffers--;
	received = fabric_request_alloc(fabric_own_device(peer)->host, RECEIVED_CONTROL,
					RDSIB_CONTROL_SIZE);
	received->len = request->len;
	memcpy(received->data, request->data, request->len);
	pretend_released(peer, (void *)received->data);
	list_add_tail(&received->node, &peer->completions);
	fabric_poll_soon(peer);
	return RDSIB_OK;
}

static enum rdsib_failure deliver_frame(const struct request *request, struct rdsib_link *peer)
{
	struct request *received = list_first_entry_or_null(&peer->buffers, struct request, node);
	struct rdsib_buf *buf;

	if (!received)
		return RDSIB_FAIL_BAD_CREDIT;
	buf = received->spans[0].buf;
	list_move_tail(&received->node, &peer->unsolicited);
	if (request->solicited ||
	    !fabric_adapter_of(fabric_own_device(peer)->host)->awaits_solicited)
		list_splice_tail_init(&peer->unsolicited, &peer->completions);
	fabric_poll_soon(peer);
	if (request->len > buf->pool->size) {
		received->failure = RDSIB_FAIL_BAD_FRAME;
		return RDSIB_FAIL_TRANSPORT;
	}
	if (!request->span_count) {
		memcpy(buf->data, request->data, request->len);
		received->len = request->len;
	}
	for (int i = 0; i < request->span_count; i++) {
		const struct rdsib_span *span = &request->spans[i];

		sim_require(!rdsib_buf_is_lent(span->buf) ||
			    sim_user_pinned(sim_host, span->data, span->len),
			    "an adapter reads a page that is not pinned");
		memcpy(buf->data + received->len, span->data, span->len);
		received->len += span->len;
	}
	return RDSIB_OK;
}

static bool names_ack_word(const struct request *request, const struct rdsib_link *peer)
{
	return peer->lock && request->rkey == peer->info.ack_rkey &&
	       request->addr == peer->info.ack_addr;
}

/* An access error breaks the queue pairs at both ends. */
static enum rdsib_failure refuse_access(struct rdsib_link *peer)
{
	struct sim_host *host = fabric_own_device(peer)->host;
	struct request *error = fabric_request_alloc(host, REQUEST_RDMA, 0);

	sim_require(!fabric.honest, "an RDMA names memory that is not lent to it");
	error->failure = RDSIB_FAIL_TRANSPORT;
	list_add_tail(&error->node, &peer->completions);
	fabric_poll_soon(peer);
	return RDSIB_FAIL_TRANSPORT;
}

static enum rdsib_failure execute_request(const struct request *request, struct rdsib_link *peer)
{
	switch (request->kind) {
	case REQUEST_CONTROL:
		return deliver_control(request, peer);
	case REQUEST_FRAME:
		return deliver_frame(request, peer);
	case REQUEST_ACK_WORD:
		if (!names_ack_word(request, peer))
			return refuse_access(peer);
		memcpy(&peer->ack_word, request->data, sizeof(peer->ack_word));
		return RDSIB_OK;
	default:
		return fabric_transfer_execute(request, peer) ? RDSIB_OK : refuse_access(peer);
	}
}

/* Returns true if only the first half of an ack word has been written so far. */
static bool tear_ack_word(struct request *request, struct rdsib_link *peer)
{
	if (request->kind != REQUEST_ACK_WORD || !names_ack_word(request, peer) ||
	    !sim_one_in(fabric.tearing_odds))
		return false;
	memcpy(&peer->ack_word, request->data, sim_between(1, sizeof(peer->ack_word) - 1));
	request->due_at = sim_now + sim_spread(NSEC_PER_USEC, 40 * NSEC_PER_MSEC);
	return true;
}

/* Traffic that overtakes the end of the handshake establishes the lane. */
static void establish_by_traffic(struct rdsib_link *peer, enum rdsib_lane lane)
{
	struct sim_host *own = sim_host;

	if (!peer->lane[lane].established) {
		sim_host_enter(fabric_own_device(peer)->host);
		fabric_lane_established(peer, lane);
		sim_host_enter(own);
	}
}

/* Returns true if a dialect's SEND finds no buffer. The waits grow, to save events. */
static bool await_buffer(struct request *request, struct rdsib_link *peer)
{
	if (!peer->setup.dialect || request->kind != REQUEST_FRAME || !list_empty(&peer->buffers))
		return false;
	establish_by_traffic(peer, RDSIB_LANE_DATA);
	request->due_at = sim_now + (RNR_WAIT_NS << min(request->refusals++, 6U));
	return true;
}

static void arrive_at_peer(struct queue_pair *qp, struct request *request, struct rdsib_link *peer)
{
	enum rdsib_lane lane = qp - qp->link->lane;

	establish_by_traffic(peer, lane);
	fabric_counts.overtakings += request->serial < qp->link->lane[!lane].last_executed;
	qp->last_executed = request->serial;
	request->failure = execute_request(request, peer);
}

static void await_response(struct queue_pair *qp, struct request *request)
{
	request->due_at = arrival_of(qp, request, true);
	list_move_tail(&request->node, &qp->executed.requests);
	watch_first_request(qp, &qp->executed, receive_response);
}

static void send_first_request(void *arg)
{
	struct queue_pair *qp = arg;
	struct request *request = first_request(&qp->sent);
	struct rdsib_link *link = qp->link, *peer = fabric_peer(link);

	qp->sent.event = NULL;
	if (request_is_local(request)) {
		await_response(qp, request);
	} else if (!peer || !fabric_passes(fabric_own_device(link), fabric_peer_device(link))) {
		retry_request(qp, request);
	} else if (!tear_ack_word(request, peer) && !await_buffer(request, peer)) {
		arrive_at_peer(qp, request, peer);
		await_response(qp, request);
		qp->sent.halted = request->failure;
	}
	watch_first_request(qp, &qp->sent, send_first_request);
}

void fabric_packet_arrives(const struct fabric_packet *packet)
{
	struct rdsib_link *link = packet->connection->end[packet->incoming];
	bool response = packet->traffic == FABRIC_RESPONSE;
	struct request_queue *queue;
	struct request *request;
	struct queue_pair *qp;

	if (!link)
		return;
	qp = &link->lane[packet->lane];
	queue = response ? &qp->executed : &qp->sent;
	list_for_each_entry(request, &queue->requests, node) {
		if (request->serial == packet->serial) {
			request->due_at = sim_now;
			break;
		}
	}
	sim_host_enter(fabric_own_device(link)->host);
	watch_first_request(qp, queue, response ? receive_response : send_first_request);
	sim_host_enter(NULL);
}

/* The request is the adapter's from here, even if the link has failed. */
void fabric_adapter_post(struct rdsib_link *link, enum rdsib_lane lane, struct request *request)
{
	struct queue_pair *qp = &link->lane[lane];

	lockdep_assert_held(link->lock);
	sim_require(!link->closed, "a request is posted on a closed link");
	if (link->failure) {
		list_add_tail(&request->node, &link->unsignalled_sends);
		return;
	}
	rdsib_count(link->tally, work_requests);
	request->serial = ++link->posted;
	request->due_at = arrival_of(qp, request, false);
	list_add_tail(&request->node, &qp->sent.requests);
	watch_first_request(qp, &qp->sent, send_first_request);
}

static void free_requests(struct list_head *list)
{
	struct request *request;

	while ((request = list_first_entry_or_null(list, struct request, node))) {
		list_del(&request->node);
		fabric_request_free(request);
	}
}

/* The peer can no longer find the link. Freeing a buffer can be preempted, so that comes last. */
void fabric_adapter_stop(struct rdsib_link *link)
{
	sim_event_cancel(&link->poll);
	for (int lane = 0; lane < RDSIB_LANES; lane++) {
		sim_event_cancel(&link->lane[lane].sent.event);
		sim_event_cancel(&link->lane[lane].executed.event);
	}
	for (int lane = 0; lane < RDSIB_LANES; lane++) {
		free_requests(&link->lane[lane].sent.requests);
		free_requests(&link->lane[lane].executed.requests);
	}
	free_requests(&link->completions);
	free_requests(&link->unsolicited);
	free_requests(&link->chain);
	free_requests(&link->unsignalled_sends);
	free_requests(&link->buffers);
}
