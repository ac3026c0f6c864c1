// SPDX-License-Identifier: GPL-2.0
/* The measuring of streams, which is the same for sockets and for raw verbs. */

#include "fabric/fabric.h"
#include "model/model.h"

#define FIRST_MESSAGE_NS	(600 * NSEC_PER_SEC)

static void await_first_message(const struct model_stream *stream)
{
	while (!model_stream_messages(stream))
		sim_require(sim_step(FIRST_MESSAGE_NS), "no message arrives");
}

/* Each end of a link counts its failure, and one end may not have noticed yet. */
static u64 count_dropped_links(void)
{
	u64 ends = 0;

	for (int i = 0; i < RDSIB_FAIL_COUNT; i++)
		ends += fabric_counts.failures[i];
	return DIV_ROUND_UP(ends, 2);
}

/* The senders have been started. The warm-up lets rings grow and queues fill. */
void model_stream_measure(struct model_stream *stream)
{
	memset(stream->messages, 0, sizeof(stream->messages));
	await_first_message(stream);
	sim_run_for(stream->span_ns / 4);
	memset(stream->messages, 0, sizeof(stream->messages));
	model_switch_take_deepest(0);
	if (stream->measuring)
		stream->measuring(true);
	sim_run_for(stream->span_ns);
	if (stream->measuring)
		stream->measuring(false);
	stream->deepest_queue = model_switch_take_deepest(0);
	stream->links_dropped = count_dropped_links();
}

u64 model_stream_messages(const struct model_stream *stream)
{
	u64 messages = 0;

	for (int host = 1; host <= stream->senders; host++)
		messages += stream->messages[host];
	return messages;
}

/* Returns the part of the line's bits that were the programs' payload. */
double model_stream_share(const struct model_stream *stream)
{
	double bits = 8.0 * stream->size * model_stream_messages(stream);

	return bits * NSEC_PER_USEC / stream->span_ns / model.rate_mbps;
}

/* Returns the gap between the fastest sender and the slowest, as a part of the mean. */
double model_stream_spread(const struct model_stream *stream)
{
	u64 least = U64_MAX, most = 0;

	for (int host = 1; host <= stream->senders; host++) {
		least = min(least, stream->messages[host]);
		most = max(most, stream->messages[host]);
	}
	return most ? (double)(most - least) * stream->senders / model_stream_messages(stream) : 0;
}
