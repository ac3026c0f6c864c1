// SPDX-License-Identifier: GPL-2.0
/* A node's links: making them, serving them and losing them. */

#include <linux/slab.h>
#include <string.h>

#include "proto/state.h"
#include "sim.h"

static struct frame kept_frames[ARRAY_SIZE(world.nodes)][RDSIB_MAX_CREDITS];

/* Start, or start again with nothing remembered. */
void session_boot(struct node *node)
{
	size_t index = node - world.nodes;

	rdsib_proto_destroy(&node->proto);
	*node = (struct node) { .address = !!index, .kept = kept_frames[index] };
	choose_settings(&node->settings);
	rdsib_proto_init(&node->proto, random_id(), random_id(), node->settings.packet_size);
}

static void back_off(struct node *node)
{
	node->retry_at = world.now + rdsib_backoff_ms(node->failures++, node->settings.min_delay_ms,
						      node->settings.max_delay_ms);
}

static bool wants_link(const struct node *node)
{
	const struct rdsib_proto *proto = &node->proto;

	return node->must_connect || proto->close_wanted || proto->acked < proto->built ||
	       rdsib_stall_view_any(&proto->stalled) || send_waiting(node);
}

void session_connect(struct node *node)
{
	struct rdsib_request request = {
		.incarnation = node->proto.incarnation,
		.token = node->proto.peer_token,
	};

	if (node->attempt)
		return;
	node->attempt = fabric_connect(node, &request);
	if (node->attempt)
		control_lane(node->attempt)->receives = node->settings.link.control_ring;
	else
		back_off(node);
}

static struct rdsib_request request_of(const struct link *link)
{
	struct rdsib_request request;

	require(!rdsib_request_decode(&request, &link->request, sizeof(link->request)),
		"a request decodes");
	return request;
}

void session_request(struct end *end)
{
	struct rdsib_request request = request_of(end->link);
	struct node *node = end->node;

	end->state = END_GONE;
	if (rdsib_proto_admit(&node->proto, &request)) {
		node->must_connect = true;
		node->retry_at = world.now;
		took(token_refused);
	} else if (!node->address && node->attempt &&
		   !rdsib_proto_must_yield(&node->proto, &request)) {
		took(crossed);
	} else {
		end->state = END_HALF_OPEN;
		end->link->accepted = true;
		control_lane(end)->receives = node->settings.link.control_ring;
	}
}

void session_abandon(struct end *end)
{
	end->state = END_GONE;
	end->node->has_work = true;
	if (end->node->attempt != end)
		return;
	end->node->attempt = NULL;
	back_off(end->node);
}

void session_abandon_all(struct node *node)
{
	for_each_link(link)
		if (link->ends[node->address].state == END_HALF_OPEN)
			session_abandon(&link->ends[node->address]);
}

void session_drop(struct node *node, enum rdsib_failure failure)
{
	struct rdsib_proto *proto = &node->proto;

	require(!rdsib_failure_is_violation(failure), rdsib_failure_text(failure));
	if (failure == RDSIB_FAIL_NO_MEMORY)
		took(no_memory);
	send_reap(node);
	if (rdsib_proto_closed(proto)) {
		send_forget(node);
		rdsib_proto_renew(proto, random_id(), random_id(), node->settings.packet_size);
		took(closed);
	}
	rdsib_proto_link_down(proto);
	node->end->state = END_GONE;
	node->end = NULL;
	node->has_work = true;
	back_off(node);
	/* A request names an incarnation, and is void with it. */
	if (node->attempt && request_of(node->attempt->link).incarnation != proto->incarnation)
		session_abandon(node->attempt);
}

static bool control_has_room(const struct node *node)
{
	const struct lane *lane = control_lane(node->end);

	return lane->posted - lane->completed < node->settings.control_sends;
}

static void send_control(struct node *node)
{
	struct control_post post;

	while (control_has_room(node)) {
		post.length = rdsib_control_next(&node->proto, &post.packet, world.now);
		if (!post.length)
			return;
		*fabric_post_control(node->end, true) = post;
	}
}

void session_established(struct end *end)
{
	struct node *node = end->node;
	struct rdsib_link_config config = node->settings.link;

	if (node->end) {
		session_drop(node, RDSIB_FAIL_REPLACED);
		took(replaced);
	}
	if (end->state == END_GONE)
		return;
	if (end == node->attempt)
		node->attempt = NULL;
	else
		config.peer_incarnation = request_of(end->link).incarnation;
	end->state = END_UP;
	node->end = end;
	/* Otherwise one of them could bring a HELLO from before this link's traffic. */
	session_abandon_all(node);
	rdsib_proto_link_up(&node->proto, &config, world.now);
	send_control(node);
}

void session_control(struct node *node, const struct control_post *post)
{
	struct rdsib_proto *proto = &node->proto;
	enum rdsib_failure failure;
	bool restarted;

	send_reap(node);
	failing_allocation = out_of_memory();
	failure = rdsib_control_receive(proto, &post->packet, post->length, world.now, &restarted);
	failing_allocation = 0;
	control_lane(node->end)->receives++;
	node->has_work = true;

	if (restarted) {
		send_forget(node);
		memset(node->open, 0, sizeof(node->open));
	}
	if (failure == RDSIB_FAIL_NO_SESSION) {
		require(world.amnesia, "memories differ only after one was lost");
		took(memories_differed);
	}
	if (failure) {
		session_drop(node, failure);
	} else if (post->packet.code == RDSIB_CLOSE_SESSION && proto->link.close_sent) {
		session_drop(node, RDSIB_OK);
	} else if (post->packet.code == RDSIB_READY) {
		node->failures = 0;
		node->must_connect = false;
	}
}

static void offer_room(struct node *node)
{
	struct rdsib_proto *proto = &node->proto;
	struct rdsib_proto_link *link = &proto->link;

	while (rdsib_credits_ring(&link->data) < link->ring_target && !out_of_memory()) {
		link->data.posted++;
		data_lane(node->end)->receives++;
	}
	if (!node->grants_spent && rdsib_grant_due(&proto->rx_grant)) {
		rdsib_control_give_grant(proto);
		took(granted);
	}
}

static void write_ack(struct node *node)
{
	struct control_post post;

	post.length = 0;
	if (control_has_room(node) && rdsib_window_write_ack(&node->proto, &post.word, world.now))
		*fabric_post_control(node->end, false) = post;
}

void session_work(struct node *node)
{
	node->has_work = false;
	if (!node->end) {
		if (world.now >= node->retry_at && wants_link(node))
			session_connect(node);
		return;
	}
	if (!node->proto.link.hello_received)
		return;
	rdsib_window_ack_word(&node->proto, &node->end->ack_word);
	send_reap(node);
	offer_room(node);
	if (one_in(2))
		send_control(node);
	send_frames(node);
	send_control(node);
	write_ack(node);
}

void session_tick(struct node *node)
{
	enum rdsib_failure failure;

	node->has_work = true;
	failure = node->end ? rdsib_proto_check_life(&node->proto, world.now) : RDSIB_OK;
	if (!failure)
		return;
	require(world.faulty || !fabric_healthy(node->end), "a healthy link does not time out");
	session_drop(node, failure);
	took(timed_out);
}

u64 session_deadline(const struct node *node)
{
	const struct rdsib_proto_link *link = &node->proto.link;

	if (!node->end)
		return wants_link(node) ? node->retry_at : NEVER;
	/* Skip the wake-ups, up to half an hour of them, that a dead link cannot answer. */
	if (!fabric_healthy(node->end))
		return link->heard_at + link->config.timeout_ms;
	return rdsib_proto_deadline(&node->proto, world.now);
}
