// SPDX-License-Identifier: GPL-2.0
/*
 * Raw verbs are programs that post SENDs straight to the adapters. They spin on their completion
 * queues, so they pay for no interrupt and no wake-up, and a receive is always posted.
 */

#include "model/model.h"

struct verbs_send {
	struct model_transfer message, ack;
	struct model_stream *stream;
};

static void stream_message_arrives(void *transfer)
{
	struct verbs_send *send = container_of(transfer, struct verbs_send, message);

	send->stream->messages[send->message.from]++;
	model_adapter_post(&send->ack);
}

static void stream_ack_arrives(void *transfer)
{
	model_adapter_post(&container_of(transfer, struct verbs_send, ack)->message);
}

static void start_send(struct model_stream *stream, int host)
{
	struct verbs_send *send = sim_alloc(NULL, sizeof(*send), 0);

	*send = (struct verbs_send) {
		{ host, 0, RDSIB_LANE_DATA, stream->size, 0, stream_message_arrives },
		{ 0, host, MODEL_LANE_RESPONSE, 0, MODEL_ACK_HEADER, stream_ack_arrives },
		stream,
	};
	model_adapter_post(&send->message);
}

void model_verbs_stream(struct model_stream *stream)
{
	model_world_begin(stream->senders + 1);
	for (int host = 1; host <= stream->senders; host++)
		for (u32 i = 0; i < model.verbs_depth; i++)
			start_send(stream, host);
	model_stream_measure(stream);
}

/* The adapters' acks are left out, since neither program waits for one. */
static void echo_arrives(void *arg)
{
	struct model_transfer *transfer = arg;

	swap(transfer->from, transfer->to);
	if (!transfer->from)
		model_adapter_post(transfer);
}

double model_verbs_round_trip(u32 size)
{
	struct model_transfer echo = { 1, 0, RDSIB_LANE_DATA, size, 0, echo_arrives };

	model_world_begin(2);
	model_adapter_post(&echo);
	while (sim_step(SIM_NEVER))
		;
	return sim_now;
}
