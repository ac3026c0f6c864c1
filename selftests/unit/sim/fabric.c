// SPDX-License-Identifier: GPL-2.0
/*
 * The adapters and the network. Each lane keeps its order; all else happens in
 * any order. What a departed end had posted may still arrive, until a cut.
 */

#include <string.h>

#include "sim.h"

enum event {
	REQUEST, ESTABLISH, DISCONNECT, CONTROL, FRAME, CONTROL_DONE, FRAME_DONE, WORK, EVENTS
};

struct choice {
	struct {
		struct end *end;
		struct node *node;
		enum event event;
		u32 weight_so_far;
	} options[MAX_LINKS * 2 * EVENTS];
	u32 count, weight;
};

static struct control_post controls[MAX_LINKS][2][LANE_DEPTH];
static struct frame frames[MAX_LINKS][2][LANE_DEPTH];
static u32 speeds[2][EVENTS];

static bool unused(const struct link *link)
{
	return link->ends[0].state == END_GONE && link->ends[1].state == END_GONE;
}

/* Returns the requester's end, or NULL if too many links are about. */
struct end *fabric_connect(struct node *node, const struct rdsib_request *request)
{
	for_each_link(link) {
		if (!unused(link))
			continue;
		*link = (struct link) { .requester = &link->ends[node->address] };
		for (int side = 0; side < 2; side++)
			link->ends[side] = (struct end) {
				.state = side == node->address ? END_HALF_OPEN : END_ASKED,
				.node = world.at[side],
				.peer = &link->ends[!side],
				.link = link,
				.controls = controls[link - world.links][side],
				.frames = frames[link - world.links][side],
			};
		rdsib_request_encode(&link->request, request);
		return link->requester;
	}
	return NULL;
}

static u32 post(struct end *end, enum rdsib_lane index, bool is_send)
{
	struct lane *lane = &end->lanes[index];

	lane->sends += is_send;
	require(lane->sends <= end->peer->lanes[index].receives, "no SEND can meet an RNR");
	require(lane->posted - lane->completed < LANE_DEPTH, "the send queue has room");
	return lane->posted++ % LANE_DEPTH;
}

struct control_post *fabric_post_control(struct end *end, bool is_send)
{
	return &end->controls[post(end, RDSIB_LANE_CONTROL, is_send)];
}

struct frame *fabric_post_frame(struct end *end)
{
	return &end->frames[post(end, RDSIB_LANE_DATA, true)];
}

bool fabric_healthy(const struct end *end)
{
	return end && end->peer->state == END_UP && !end->link->cut;
}

void fabric_shuffle_speeds(void)
{
	for (int side = 0; side < 2; side++)
		for (int event = 0; event < EVENTS; event++)
			speeds[side][event] = one_in(5) ? 1 : 4 << below(4);
}

static void deliver_control(struct end *end)
{
	struct lane *lane = control_lane(end->peer);
	const struct control_post *next = &end->peer->controls[lane->delivered % LANE_DEPTH];

	if (next->length) {
		lane->delivered++;
		session_control(end->node, next);
	} else if (one_in(2)) {
		memcpy(&end->ack_word, &next->word, below(sizeof(next->word)));
		end->node->has_work = true;
		took(ack_torn);
	} else {
		lane->delivered++;
		end->ack_word = next->word;
	}
}

static void deliver_frame(struct end *end)
{
	const struct frame *frame =
		&end->peer->frames[data_lane(end->peer)->delivered++ % LANE_DEPTH];
	enum rdsib_failure failure = receive_frame(end->node, frame);

	if (failure)
		session_drop(end->node, failure);
}

static void happen(enum event event, struct end *end, struct node *node)
{
	switch (event) {
	case REQUEST:
		session_request(end);
		break;
	case ESTABLISH:
		session_established(end);
		break;
	case DISCONNECT:
		if (end->state == END_UP)
			session_drop(node, RDSIB_FAIL_DISCONNECTED);
		else
			session_abandon(end);
		break;
	case CONTROL:
		deliver_control(end);
		return;
	case FRAME:
		deliver_frame(end);
		break;
	case CONTROL_DONE:
		control_lane(end)->completed = control_lane(end)->delivered;
		break;
	case FRAME_DONE:
		data_lane(end)->completed++;
		rdsib_window_completed(&node->proto, world.now);
		break;
	default:
		session_work(node);
		return;
	}
	node->has_work = true;
}

static void offer(struct choice *choice, enum event event, struct end *end, struct node *node)
{
	choice->weight += speeds[node->address][event];
	choice->options[choice->count].end = end;
	choice->options[choice->count].node = node;
	choice->options[choice->count].event = event;
	choice->options[choice->count++].weight_so_far = choice->weight;
}

static void offer_traffic(struct choice *choice, struct end *end)
{
	for (int i = 0; i < RDSIB_LANES; i++) {
		const struct lane *theirs = &end->peer->lanes[i];

		if (!end->link->cut && theirs->delivered != theirs->posted)
			offer(choice, CONTROL + i, end, end->node);
		if (end->lanes[i].completed != end->lanes[i].delivered)
			offer(choice, CONTROL_DONE + i, end, end->node);
	}
}

static void offer_events(struct choice *choice, struct end *end)
{
	if (end->state == END_UP)
		offer_traffic(choice, end);
	if (end->state == END_GONE || end->link->cut)
		return;
	if (end->state == END_ASKED)
		offer(choice, REQUEST, end, end->node);
	else if (end->peer->state == END_GONE)
		offer(choice, DISCONNECT, end, end->node);
	if (end->state == END_HALF_OPEN && end->link->accepted)
		offer(choice, ESTABLISH, end, end->node);
}

/* Let one thing happen. Returns false if nothing can before time passes. */
bool fabric_step(void)
{
	struct choice choice;
	u32 pick, i = 0;

	choice.count = 0;
	choice.weight = 0;
	for (int side = 0; side < 2; side++) {
		if (world.at[side]->has_work)
			offer(&choice, WORK, NULL, world.at[side]);
		for_each_link(link)
			offer_events(&choice, &link->ends[side]);
	}
	if (!choice.count)
		return false;

	pick = below(choice.weight);
	while (choice.options[i].weight_so_far <= pick)
		i++;
	happen(choice.options[i].event, choice.options[i].end, choice.options[i].node);
	return true;
}
