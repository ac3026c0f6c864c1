// SPDX-License-Identifier: GPL-2.0
/* The fabric and the scheduler take their times from the model. */

#include "fabric/fabric.h"
#include "model/model.h"

struct carried_packet {
	struct model_transfer transfer;
	struct fabric_packet packet;
};

static void carried_packet_arrives(void *transfer)
{
	struct carried_packet *carried = container_of(transfer, struct carried_packet, transfer);

	fabric_packet_arrives(&carried->packet);
	sim_free(carried);
}

static u32 extended_header(enum fabric_traffic traffic)
{
	if (traffic == FABRIC_SEND)
		return 0;
	return traffic == FABRIC_RESPONSE ? MODEL_ACK_HEADER : MODEL_RDMA_HEADER;
}

/* The connection managers' messages meet no queue. */
static u64 carry_packet(const struct fabric_packet *packet)
{
	struct carried_packet *carried;

	if (packet->traffic == FABRIC_HANDSHAKE)
		return model.delay_ns;
	carried = sim_alloc(NULL, sizeof(*carried), 0);
	carried->packet = *packet;
	carried->transfer = (struct model_transfer) {
		.from = packet->from->host->index,
		.to = packet->to->host->index,
		.lane = packet->traffic == FABRIC_RESPONSE ? MODEL_LANE_RESPONSE : packet->lane,
		.bytes = packet->bytes,
		.header = extended_header(packet->traffic),
		.arrived = carried_packet_arrives,
	};
	model_adapter_post(&carried->transfer);
	return SIM_NEVER;
}

static u64 interrupt_time(const struct net_device *dev)
{
	return model.interrupt_ns;
}

/* The module's poller goes straight on after a full batch. */
static u64 next_batch_time(void)
{
	return 0;
}

static u64 wake_time(void)
{
	return model.wake_ns;
}

void model_world_begin(int hosts)
{
	sim_world_begin(1, hosts);
	sim_scheduling.delay = wake_time;
	fabric_begin();
	fabric.transit = carry_packet;
	fabric.interrupt = interrupt_time;
	fabric.next_batch = next_batch_time;
	model_adapters_reset();
	model_switch_reset();
}
