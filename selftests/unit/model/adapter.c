// SPDX-License-Identifier: GPL-2.0
/*
 * An adapter cuts transfers into packets. Its queue pairs take turns of one packet, so a short
 * transfer passes a long one of another queue pair. There is one link between any two hosts.
 */

#include "model/model.h"

struct send_queue {
	struct list_head transfers;	/* that are ready to go */
	struct list_head turn;		/* is on the adapter's list while there are any */
	u64 last_ready_at;
};

struct adapter {
	struct send_queue queues[SIM_MAX_HOSTS][MODEL_LANE_RESPONSE + 1];
	struct list_head turns;
	struct model_line line;
	struct send_queue *sending;	/* whose packet is on the line */
	bool paused;
};

static struct adapter adapters[SIM_MAX_HOSTS];

void model_adapters_reset(void)
{
	for (int host = 0; host < sim_host_count; host++) {
		struct adapter *adapter = &adapters[host];

		memset(adapter, 0, sizeof(*adapter));
		INIT_LIST_HEAD(&adapter->turns);
		for (int to = 0; to < sim_host_count; to++)
			for (int lane = 0; lane <= MODEL_LANE_RESPONSE; lane++)
				INIT_LIST_HEAD(&adapter->queues[to][lane].transfers);
	}
}

static struct send_queue *queue_of(const struct model_transfer *transfer)
{
	return &adapters[transfer->from].queues[transfer->to][transfer->lane];
}

/* Returns when the packet has left. */
static u64 send_packet(struct adapter *adapter, struct model_transfer *transfer)
{
	u32 payload = min(transfer->bytes - transfer->sent, model.mtu);
	u32 bytes = model.overhead + (transfer->sent ? 0 : transfer->header) + ALIGN(payload, 4);
	u64 sent_at = model_line_occupy(&adapter->line, bytes);

	transfer->sent += payload;
	if (transfer->sent == transfer->bytes)
		list_del(&transfer->node);
	model_switch_send(transfer, bytes, transfer->sent == transfer->bytes, sent_at);
	return sent_at;
}

static void end_turn(void *arg);

static void begin_turn(struct adapter *adapter)
{
	struct model_transfer *transfer;
	struct send_queue *queue;

	if (adapter->sending || adapter->paused || list_empty(&adapter->turns))
		return;
	queue = list_first_entry(&adapter->turns, struct send_queue, turn);
	transfer = list_first_entry(&queue->transfers, struct model_transfer, node);
	list_del(&queue->turn);
	adapter->sending = queue;
	sim_event_at(send_packet(adapter, transfer), NULL, end_turn, adapter);
}

/* The queue goes behind those that became ready while its packet was on the line. */
static void end_turn(void *arg)
{
	struct adapter *adapter = arg;
	struct send_queue *queue = xchg(&adapter->sending, NULL);

	if (!list_empty(&queue->transfers))
		list_add_tail(&queue->turn, &adapter->turns);
	begin_turn(adapter);
}

static void transfer_is_ready(void *arg)
{
	struct model_transfer *transfer = arg;
	struct adapter *adapter = &adapters[transfer->from];
	struct send_queue *queue = queue_of(transfer);

	if (list_empty(&queue->transfers) && queue != adapter->sending)
		list_add_tail(&queue->turn, &adapter->turns);
	list_add_tail(&transfer->node, &queue->transfers);
	begin_turn(adapter);
}

/* Fetches overlap, but a queue pair works on one request at a time. */
void model_adapter_post(struct model_transfer *transfer)
{
	struct send_queue *queue = queue_of(transfer);

	if (transfer->lane == MODEL_LANE_RESPONSE)
		queue->last_ready_at = sim_now + model.ack_ns;
	else
		queue->last_ready_at = max(queue->last_ready_at, sim_now + model.fetch_ns) +
				       model.request_ns;
	transfer->sent = 0;
	sim_event_at(queue->last_ready_at, NULL, transfer_is_ready, transfer);
}

/* A pause stops every queue pair, and the acks. */
void model_adapter_pause(int host, bool paused)
{
	adapters[host].paused = paused;
	begin_turn(&adapters[host]);
}
