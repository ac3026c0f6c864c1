// SPDX-License-Identifier: GPL-2.0
/* Completions, in batches under the owner's lock, as in rdma/poll.c. */

#include "fabric/private.h"

/* The unsignalled requests before @last keep their memory until now. */
static void reap_sends(struct rdsib_link *link, const struct request *last)
{
	u32 requests = 1, bytes = last->len;
	struct request *request, *next;

	list_for_each_entry_safe(request, next, &link->unsignalled_sends, node) {
		if (request->serial > last->serial)
			break;
		requests++;
		bytes += request->len;
		list_del(&request->node);
		fabric_request_free(request);
	}
	link->sends -= requests;
	link->through_last_gather -= min(link->through_last_gather, requests);
	link->draining = false;
	fabric_data_upcalls(link)->sent(link->owner, requests, bytes);
}

static void reap_completion(struct rdsib_link *link, const struct request *request)
{
	const struct rdsib_upcalls *upcalls = fabric_data_upcalls(link);

	switch (request->kind) {
	case RECEIVED_CONTROL:
		sim_trace("link %04llx brings control code %u", link->setup.request.link_id >> 48,
			  request->data[0]);
		upcalls->control(link->owner, (const void *)request->data, request->len);
		link->control_buffers++;
		break;
	case RECEIVED_FRAME:
		link->receives--;
		upcalls->frame(link->owner, request->spans[0].buf, request->len);
		break;
	case REQUEST_CONTROL:
	case REQUEST_ACK_WORD:
		link->controls -= request->slots;
		link->controls_moved_at = jiffies;
		break;
	case REQUEST_FRAME:
	case REQUEST_RDMA:
		reap_sends(link, request);
		break;
	case REQUEST_INVALIDATE:
		fabric_key_release(request->key);
		fallthrough;
	case REQUEST_REGISTER:
		link->key_requests--;
	}
}

static void reap_first_completion(struct rdsib_link *link)
{
	struct request *request = list_first_entry(&link->completions, struct request, node);

	list_del(&request->node);
	if (request->failure == RDSIB_FAIL_BAD_CREDIT)
		rdsib_count(link->tally, rnr_errors);
	if (request->failure) {
		link->info.access_refused = request->transfer &&
					    request->failure == RDSIB_FAIL_TRANSPORT;
		rdsib_link_fail(link, request->failure);
		list_add_tail(&request->node, &link->unsignalled_sends);
		return;
	}
	reap_completion(link, request);
	fabric_request_free(request);
}

static void poll_link(void *arg)
{
	struct rdsib_link *link = arg;
	u32 count = 0;

	link->poll = NULL;
	if (link->failure)
		return;
	spin_lock(link->lock);
	while (count < fabric.poll_batch && !link->failure && !list_empty(&link->completions)) {
		reap_first_completion(link);
		count++;
	}
	if (!link->failure) {
		rdsib_count_n(link->tally, completions, count);
		fabric_data_upcalls(link)->batch_done(link->owner);
	}
	spin_unlock(link->lock);
	/* What is left needs no new interrupt, but others may have the lock first. */
	if (!list_empty(&link->completions))
		link->poll = sim_event_at(sim_now + fabric.next_batch(), sim_host, poll_link, link);
}

/* Completions wait until the link is started. This may be called from the peer's host. */
void fabric_poll_soon(struct rdsib_link *link)
{
	struct net_device *dev = fabric_own_device(link);

	if (link->lock && !link->poll && !link->failure && !list_empty(&link->completions))
		link->poll = sim_event_at(sim_now + fabric.interrupt(dev), dev->host, poll_link,
					  link);
}
