// SPDX-License-Identifier: GPL-2.0
/* What programs, administrators and bad luck do to the nodes. */

#include "sim.h"

/* Stalled together, they take several packets to tell. */
#define CROWD_FIRST	100
#define CROWD		(2 * RDSIB_MAX_PORTS + 1)

/* The ranges are those of Documentation/sysctl.rst. */
void choose_settings(struct settings *settings)
{
	settings->link.heartbeat_ms = between(10, 600000);
	settings->link.timeout_ms = between(RDSIB_MIN_TIMEOUT_MS, 1800000);
	settings->link.control_ring = between(4, 127);
	settings->link.control_low_water = between(0, 50);
	settings->link.data_low_water = 75 - between(0, 75);
	settings->link.send_buffers = between(2, 1024);
	settings->link.send_window = between(1, 256);
	settings->packet_size = RDSIB_MAX_PACKET_SIZE >> (one_in(2) ? 0 : below(5));
	settings->max_ring = between(RDSIB_MIN_RING, RDSIB_MAX_CREDITS);
	settings->control_sends = between(4, 127);
	settings->min_delay_ms = between(1, 60000);
	settings->max_delay_ms = between(1, 600000);
	settings->port_capacity = between(1, 8);
}

static u32 choose_length(const struct node *node)
{
	if (one_in(4000))
		return between(RDSIB_MAX_MESSAGE / 2, RDSIB_MAX_MESSAGE);
	if (one_in(16))
		return RDSIB_STANDING_GRANT + between(0, RDSIB_STANDING_GRANT / 2);
	return between(0, one_in(4) ? 3 * node->settings.packet_size : 2000);
}

static void send_message(struct node *node)
{
	int from = PORT_A + below(2);
	int to = one_in(4) ? below(PORTS) : PORT_A + below(2);
	u32 length = choose_length(node);
	struct message *message = send_queue(node, RDSIB_PACKET_DATA, from, to, length);

	if (message)
		message->report = one_in(2);
}

static void read_port(struct node *node)
{
	receive_read(node, PORT_A + below(2));
}

static void cancel(struct node *node)
{
	for (int flow = 0; flow < FLOWS; flow++)
		if (one_in(3))
			send_cancel(node, flow);
}

static void pass_time(struct node *node)
{
	world.now += between(1, one_in(16) ? node->settings.link.timeout_ms : 20);
	session_tick(world.at[0]);
	session_tick(world.at[1]);
}

static void spend_budgets(struct node *node)
{
	node->grants_spent = one_in(3);
	receive_stall_all(node, one_in(3));
}

static void set_crowd(struct node *node, bool stalled)
{
	if (rdsib_portset_has(&node->proto.news.ports, CROWD_FIRST) == stalled)
		return;
	for (u16 port = CROWD_FIRST; port < CROWD_FIRST + CROWD; port++)
		if (stalled)
			require(!rdsib_stall_news_stall(&node->proto.news, port), "memory lasts");
		else
			rdsib_stall_news_unstall(&node->proto.news, port);
}

static void stall_crowd(struct node *node)
{
	set_crowd(node, one_in(4));
}

static void resize_ring(struct node *node)
{
	if (node->end)
		rdsib_window_resize(&node->proto, between(RDSIB_MIN_RING, node->settings.max_ring));
}

static void change_weather(struct node *node __attribute__((unused)))
{
	fabric_shuffle_speeds();
	world.shortage = one_in(3) ? between(2, 64) : 0;
}

static void close_session(struct node *node)
{
	node->proto.close_wanted = node->proto.introduced;
}

static void reset_link(struct node *node)
{
	if (node->end)
		session_drop(node, RDSIB_FAIL_RESET);
}

static void cut_links(struct node *node __attribute__((unused)))
{
	for_each_link(link)
		link->cut |= !one_in(4);
}

static void change_settings(struct node *node)
{
	u32 control_ring = node->settings.link.control_ring;

	choose_settings(&node->settings);
	/* Unfinished handshakes have posted these already. */
	node->settings.link.control_ring = control_ring;
}

static void leave(struct node *node)
{
	reset_link(node);
	session_abandon_all(node);
	for_each_link(link)
		if (link->ends[node->address].state == END_ASKED)
			link->ends[node->address].state = END_GONE;
}

static void crash(struct node *node)
{
	world.amnesia = true;
	leave(node);
	send_forget(node);
	for (int flow = 0; flow < FLOWS; flow++)
		while (node->flows[flow])
			send_cancel(node, flow);
	session_boot(node);
}

/* The third node takes the second's address, or gives it back. */
static void swap_stand_in(struct node *node __attribute__((unused)))
{
	world.amnesia = true;
	if (world.at[1] == &world.nodes[1]) {
		leave(world.at[1]);
		world.at[1] = &world.nodes[2];
	} else {
		crash(world.at[1]);
		world.at[1] = &world.nodes[1];
	}
	world.at[1]->has_work = true;
}

static const struct {
	void (*act)(struct node *node);
	u32 weight;
	bool optional;
} actions[] = {
	{ send_message, 40, false },
	{ read_port, 14, false },
	{ pass_time, 14, false },
	{ change_weather, 4, false },
	{ cancel, 3, true },
	{ spend_budgets, 5, true },
	{ stall_crowd, 1, true },
	{ resize_ring, 5, true },
	{ change_settings, 1, true },
	{ close_session, 2, true },
	{ reset_link, 4, true },
	{ cut_links, 1, true },
	{ session_connect, 2, true },
	{ session_abandon_all, 2, true },
	{ crash, 1, true },
	{ swap_stand_in, 3, true },
};

/* Each seed leaves out half of the faults, so that the others get to act in depth. */
static u32 weight(size_t action)
{
	u64 left_out = world.seed * 0x9e3779b97f4a7c15ULL >> 32;

	return actions[action].optional && left_out >> action & 1 ? 0 : actions[action].weight;
}

void act_at_random(void)
{
	struct node *node = world.at[below(2)];
	u32 total = 0, pick;
	size_t i;

	for (i = 0; i < ARRAY_SIZE(actions); i++)
		total += weight(i);
	pick = below(total);
	for (i = 0; pick >= weight(i); i++)
		pick -= weight(i);
	actions[i].act(node);
	node->has_work = true;
}

void end_faults(void)
{
	if (world.at[1] != &world.nodes[1])
		swap_stand_in(NULL);
	world.faulty = false;
	world.shortage = 0;
	for (int side = 0; side < 2; side++) {
		set_crowd(world.at[side], false);
		receive_stall_all(world.at[side], false);
		world.at[side]->grants_spent = false;
		world.at[side]->has_work = true;
	}
}
