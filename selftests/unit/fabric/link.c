// SPDX-License-Identifier: GPL-2.0
/* A link from its allocation to its teardown, as in rdma/link.c. */

#include "fabric/private.h"

static void tear_link_down(struct work_struct *work)
{
	struct rdsib_link *link = container_of(work, struct rdsib_link, teardown);
	struct rdsib_peer *owner = link->owner;

	sim_sleep(fabric.teardown());
	if (link->connection) {
		link->connection->end[link->info.incoming] = NULL;
		if (link->lane[fabric_first_lane(&link->setup)].open)
			fabric_handshake_send((struct handshake) {
				link->connection, HANDSHAKE_DISCONNECT,
				.to_incoming = !link->info.incoming,
			});
	}
	fabric_adapter_stop(link);
	fabric_transfers_end(link);
	cancel_delayed_work_sync(&link->deadline);
	list_del(&link->host_node);
	kfree(link);
	if (owner)
		fabric_here->upcalls->released(owner);
}

/* @deadline runs when a step of the handshake takes too long. */
struct rdsib_link *fabric_link_alloc(const struct rdsib_link_setup *setup, work_func_t deadline)
{
	struct rdsib_link *link = kzalloc(sizeof(*link), GFP_KERNEL);

	if (!link)
		return NULL;
	link->setup = *setup;
	link->info.begun_at = ktime_get();
	for (int lane = 0; lane < RDSIB_LANES; lane++) {
		link->lane[lane].link = link;
		INIT_LIST_HEAD(&link->lane[lane].sent.requests);
		INIT_LIST_HEAD(&link->lane[lane].executed.requests);
	}
	INIT_LIST_HEAD(&link->completions);
	INIT_LIST_HEAD(&link->unsolicited);
	INIT_LIST_HEAD(&link->chain);
	INIT_LIST_HEAD(&link->buffers);
	INIT_LIST_HEAD(&link->unsignalled_sends);
	INIT_LIST_HEAD(&link->transfers);
	INIT_DELAYED_WORK(&link->deadline, deadline);
	INIT_WORK(&link->teardown, tear_link_down);
	list_add_tail(&link->host_node, &fabric_here->links);
	return link;
}

/* This is what rdma/link.c chooses for soft-RoCE. */
static u64 ack_timeout_ns(u32 timeout_ms)
{
	u64 timeout = FABRIC_RETRY_NS;

	while (2 * timeout * 8 < timeout_ms * NSEC_PER_MSEC && timeout < 16 * FABRIC_RETRY_NS)
		timeout *= 2;
	return timeout;
}

void fabric_link_join(struct rdsib_link *link, struct connection *connection)
{
	link->connection = connection;
	connection->end[link->info.incoming] = link;
	link->info.device_port = fabric_own_device(link)->ifindex;
	link->info.numa_node = NUMA_NO_NODE;
	link->info.can_transfer = !fabric_here->adapter.cannot_transfer;
	link->info.max_step = RDSIB_MAX_STEP;
	link->info.bounces = fabric_here->adapter.bounces;
	link->info.max_sges = fabric_here->adapter.few_sges ? RDSIB_MIN_SGES : RDSIB_MAX_SGES;
	link->info.max_inline = fabric_here->adapter.no_inline ? 0 : 216;
	link->info.ack_timeout_us = ack_timeout_ns(link->setup.timeout_ms) / NSEC_PER_USEC;
}

/* Make the queue pair. Returns false once it has failed the link. */
bool fabric_link_open_lane(struct rdsib_link *link, enum rdsib_lane lane)
{
	if (sim_allocation_fails(PAGE_SIZE)) {
		rdsib_link_fail(link, sim_below(2) ? RDSIB_FAIL_NO_MEMORY : RDSIB_FAIL_QUOTA);
		return false;
	}
	link->lane[lane].open = true;
	if (lane == RDSIB_LANE_CONTROL) {
		link->control_buffers = link->setup.control_ring;
	} else {
		link->info.ack_addr = round_down(sim_below(PAGE_SIZE), RDSIB_CONTROL_SIZE);
		link->info.ack_rkey = get_random_u32() | 1;
	}
	return true;
}

void fabric_link_extend_deadline(struct rdsib_link *link)
{
	mod_delayed_work(fabric_here->queue, &link->deadline,
			 link->failure ? 0 : msecs_to_jiffies(link->setup.step_timeout_ms));
}

static bool set_failure(struct rdsib_link *link, enum rdsib_failure failure)
{
	if (link->failure)
		return false;
	link->failure = failure;
	fabric_counts.failures[failure] += !!link->lock;
	sim_trace("link %04llx with %s ends: %s", link->setup.request.link_id >> 48,
		  sim_address_text(&link->setup.path.peer), rdsib_failure_name(failure));
	sim_require(!fabric.honest || !rdsib_failure_is_violation(failure),
		    "an honest peer is blamed: %s", rdsib_failure_text(failure));
	return true;
}

void rdsib_link_fail(struct rdsib_link *link, enum rdsib_failure failure)
{
	sim_require(failure, "a link fails for no reason");
	if (!set_failure(link, failure))
		return;
	if (link->owner)
		fabric_here->upcalls->changed(link->owner);
	else
		mod_delayed_work(fabric_here->queue, &link->deadline, 0);
}

void rdsib_link_close(struct rdsib_link *link)
{
	sim_require(!link->closed, "a link is closed twice");
	if (link->lock)
		lockdep_assert_held(link->lock);
	link->closed = true;
	set_failure(link, RDSIB_FAIL_REPLACED);
	queue_work(fabric_here->queue, &link->teardown);
}

void rdsib_link_adopt(struct rdsib_link *link, struct rdsib_peer *owner)
{
	link->owner = owner;
}

enum rdsib_failure rdsib_link_failure(const struct rdsib_link *link)
{
	return link->failure;
}

bool rdsib_link_established(const struct rdsib_link *link)
{
	return link->lane[fabric_first_lane(&link->setup)].established &&
	       link->lane[RDSIB_LANE_DATA].established;
}

const struct rdsib_link_setup *rdsib_link_setup(const struct rdsib_link *link)
{
	return &link->setup;
}

const struct rdsib_link_info *rdsib_link_info(const struct rdsib_link *link)
{
	return &link->info;
}
