// SPDX-License-Identifier: GPL-2.0
/* The raw peer's links. Its host has no module, and it uses the RDMA layer's interface itself. */

#include "fuzz/fuzz.h"

#define CONNECT_NS	(10 * REACTION_NS)

struct raw_peer raw;

/* The send queues are deep enough for all that a script can post at once. */
static void set_limits(struct rdsib_link_setup *link_setup)
{
	link_setup->step_timeout_ms = 250;
	link_setup->control_ring = 2 * PEER_CONTROLS;
	link_setup->control_window = RDSIB_MAX_CREDITS;
	link_setup->data_ring = PEER_RING;
	link_setup->data_window = RDSIB_MAX_CREDITS;
	link_setup->max_half_open = 16;
}

static struct raw_link *create_link(void)
{
	struct raw_link *link = sim_alloc(NULL, sizeof(*link), __GFP_ZERO);

	link->control.limit = 1;
	return link;
}

static void start_link(struct raw_link *link)
{
	bound_add_link();
	spin_lock_bh(&raw.lock);
	rdsib_link_start(link->link, &raw.lock, &raw.tally);
	spin_unlock_bh(&raw.lock);
	operations_expose_windows(link);
	list_add(&link->node, &raw.links);
	raw.link = link;
}

static void close_link(struct raw_link *link)
{
	spin_lock_bh(&raw.lock);
	list_del(&link->node);
	if (raw.link == link)
		raw.link = NULL;
	rdsib_link_close(link->link);
	spin_unlock_bh(&raw.lock);
}

static enum rdsib_reject admit_request(struct rdsib_net *ns, struct rdsib_link_setup *link_setup)
{
	set_limits(link_setup);
	return raw.answer;
}

static void accept_link(struct rdsib_net *ns, struct rdsib_link *accepted)
{
	struct raw_link *link = create_link();

	link->link = accepted;
	rdsib_link_adopt(accepted, (struct rdsib_peer *)link);
	start_link(link);
}

static void ignore_refusal(struct rdsib_net *ns, const struct in6_addr *from, enum rdsib_reject why)
{
}

static void ignore_half_open(struct rdsib_net *ns)
{
}

static void ignore_event(struct rdsib_peer *owner)
{
}

static void ignore_completion(struct rdsib_peer *owner, u32 requests, u32 bytes)
{
}

static void wake_script(struct rdsib_peer *owner)
{
	sim_wake(owner);
}

static const struct rdsib_upcalls upcalls = {
	.admit = admit_request,
	.refused = ignore_refusal,
	.abandoned = ignore_half_open,
	.accepted = accept_link,
	.released = ignore_event,
	.changed = wake_script,
	.control = raw_take_control,
	.frame = raw_take_frame,
	.sent = ignore_completion,
	.batch_done = raw_respond,
};

void raw_begin(void)
{
	raw = (struct raw_peer) { .manners = setup.manners, .incarnation = 1 };
	raw.missing_features = setup.missing_features;
	raw.tally.node = &raw.stats;
	INIT_LIST_HEAD(&raw.links);
	raw.pool = rdsib_pool_create(packet_size_of(setup.node_packet_order), GFP_KERNEL);
	rdsib_rdma_init(&upcalls, 0);
	raw.listener = rdsib_listener_start(sim_host->net, NULL, NULL);
	frames_begin();
	operations_begin();
}

void raw_leave(void)
{
	rdsib_listener_stop(raw.listener);
	while (!list_empty(&raw.links))
		close_link(list_first_entry(&raw.links, struct raw_link, node));
}

void raw_close_failed_links(void)
{
	struct raw_link *link, *next;

	list_for_each_entry_safe(link, next, &raw.links, node)
		if (rdsib_link_failure(link->link))
			close_link(link);
}

static struct rdsib_link_setup plan_request(const struct step *step)
{
	enum identity identity = step->kind % (NAMELESS_PEER + 1);
	bool second = step->flags & SECOND_PATH;
	struct rdsib_link_setup link_setup = {
		{ address_of(PEER_HOST, second), address_of(NODE_HOST, second) },
		{ .tos = step->target % 2, .second_path = second },
	};

	set_limits(&link_setup);
	link_setup.request.token = raw.stream.node_token ^ (step->flags & WRONG_TOKEN);
	raw.incarnation += identity == RESTARTED_PEER;
	if (identity == RESTARTED_PEER || identity == FORGETFUL_PEER)
		raw.stream = (struct stream) {};
	if (identity != NAMELESS_PEER)
		link_setup.request.incarnation = raw.incarnation + step->skew;
	return link_setup;
}

/* An earlier link stays open until the node ends it. */
void raw_connect(const struct step *step)
{
	struct rdsib_link_setup link_setup = plan_request(step);
	struct raw_link *link = create_link();

	raw.missing_features ^= step->amount;
	link->link = rdsib_link_connect(sim_host->net, &link_setup, (struct rdsib_peer *)link);
	sim_wait_until(link, rdsib_link_established(link->link) || rdsib_link_failure(link->link),
		       sim_now + CONNECT_NS);
	if (rdsib_link_established(link->link))
		start_link(link);
	else
		rdsib_link_close(link->link);
}

void raw_disconnect(void)
{
	if (raw.link)
		close_link(raw.link);
}

static bool may_send(const struct step *step, enum rdsib_lane lane)
{
	const struct lane_counts *counts;

	if (!raw.link)
		return false;
	counts = lane == RDSIB_LANE_DATA ? &raw.link->data : &raw.link->control;
	return step->flags & OVERDRAW || (s32)(counts->limit - counts->sent) > 0;
}

/* Returns the link to send on, or NULL if there is none or no credit comes soon. */
struct raw_link *raw_await_credit(const struct step *step, enum rdsib_lane lane)
{
	if (raw.link && !may_send(step, lane))
		sim_sleep(REACTION_NS);
	return may_send(step, lane) ? raw.link : NULL;
}
