// SPDX-License-Identifier: GPL-2.0
/*
 * The switch stores and forwards, and each output port has one queue for all packets. It loses
 * none: as with priority flow control, it pauses a sender that has too much queued, and lets it
 * go on when half of that has left.
 */

#include "model/model.h"

#define PS_PER_NS	1000
#define PS_PER_US	1000000ULL

struct packet {
	int from, to;
	u32 bytes;
	struct model_transfer *ends;	/* NULL unless it is the last of its transfer */
};

struct switch_port {
	struct model_line line;
	u64 queued, deepest;		/* bytes on their way out of this port */
	u64 held;			/* bytes that came in here, and have not left */
	bool pausing;
};

static struct switch_port ports[SIM_MAX_HOSTS];

void model_switch_reset(void)
{
	memset(ports, 0, sizeof(ports));
}

/* Returns when the last of @bytes has left, behind whatever the line has been given before. */
u64 model_line_occupy(struct model_line *line, u32 bytes)
{
	if (DIV_ROUND_UP(line->free_at_ps, PS_PER_NS) < sim_now)
		line->free_at_ps = sim_now * PS_PER_NS;
	line->free_at_ps += DIV_ROUND_UP(8 * PS_PER_US * bytes, model.rate_mbps);
	return DIV_ROUND_UP(line->free_at_ps, PS_PER_NS);
}

static u64 cable_in_ns(void)
{
	return model.delay_ns / 2;
}

static u64 cable_out_ns(void)
{
	return model.delay_ns - cable_in_ns();
}

static void pause_arrives(void *port)
{
	model_adapter_pause((struct switch_port *)port - ports, true);
}

static void resume_arrives(void *port)
{
	model_adapter_pause((struct switch_port *)port - ports, false);
}

static void control_flow(struct switch_port *input)
{
	bool pausing = input->held > (u64)model.pause_kb * SZ_1K / (input->pausing ? 2 : 1);

	if (xchg(&input->pausing, pausing) != pausing)
		sim_event_at(sim_now + cable_out_ns(), NULL,
			     pausing ? pause_arrives : resume_arrives, input);
}

static void packet_leaves(void *arg)
{
	struct packet *packet = arg;

	ports[packet->to].queued -= packet->bytes;
	ports[packet->from].held -= packet->bytes;
	control_flow(&ports[packet->from]);
	if (packet->ends)
		sim_event_at(sim_now + cable_out_ns() + model.deliver_ns, NULL,
			     packet->ends->arrived, packet->ends);
	sim_free(packet);
}

static void packet_enters(void *arg)
{
	struct packet *packet = arg;
	struct switch_port *output = &ports[packet->to];

	output->queued += packet->bytes;
	output->deepest = max(output->deepest, output->queued);
	ports[packet->from].held += packet->bytes;
	control_flow(&ports[packet->from]);
	sim_event_at(model_line_occupy(&output->line, packet->bytes), NULL, packet_leaves, packet);
}

/* One packet of @transfer, with @bytes on the line, has left its adapter by @sent_at. */
void model_switch_send(struct model_transfer *transfer, u32 bytes, bool last, u64 sent_at)
{
	struct packet *packet = sim_alloc(NULL, sizeof(*packet), 0);

	*packet = (struct packet) { transfer->from, transfer->to, bytes, last ? transfer : NULL };
	sim_event_at(sent_at + cable_in_ns(), NULL, packet_enters, packet);
}

/* Returns the most that was queued at @port since the last call. */
u64 model_switch_take_deepest(int port)
{
	return xchg(&ports[port].deepest, ports[port].queued);
}
