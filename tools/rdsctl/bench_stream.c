// SPDX-License-Identifier: GPL-2.0
/* rdsctl bench stream. The clock stops when the server has read the last message. */
#include <stdlib.h>
#include <sys/param.h>

#include "args.h"
#include "bench.h"
#include "clock.h"
#include "rdsctl.h"

#define MAX_BATCH 1024

/* Gives the number sent. */
static unsigned int send_batch(const struct client *client, const struct flow *flow,
			       unsigned int count)
{
	struct iovec payload = { client->buffer, client->size };
	struct mmsghdr messages[MAX_BATCH];
	union socket_address name;
	const struct msghdr header = {
		.msg_name = &name,
		.msg_namelen = client_target(client, flow, SERVICE_SINK, &name),
		.msg_iov = &payload,
		.msg_iovlen = 1,
	};
	int sent;

	for (unsigned int i = 0; i < count; i++)
		messages[i].msg_hdr = header;
	sent = sendmmsg(flow->fd, messages, count, 0);
	if (sent < 0)
		client_fail(flow, "cannot sendmmsg to");
	return sent;
}

json_object *run_stream(struct client *client)
{
	int64_t start_us = now_us();
	uint64_t sent = 0, turn;

	for (turn = 0; client_goes_on(client, sent, now_us() - start_us); turn++) {
		const struct flow *flow = &client->flows[turn % client->flow_count];
		uint64_t left = client->count ? client->count - sent : UINT64_MAX;

		if (client->depth > 1) {
			sent += send_batch(client, flow, MIN(client->depth, left));
		} else {
			client_send(client, flow, SERVICE_SINK, client->size);
			sent++;
		}
	}
	client_call(client, MIN(turn, client->flow_count), SERVICE_SINK);
	return client_result(client, sent, now_us() - start_us);
}

int bench_stream(int argc, char **argv)
{
	struct client client = client_defaults();
	int option;

	while ((option = next_option(argc, argv, CLIENT_OPTIONS "m:", NULL)) != -1) {
		if (option == 'm')
			client.depth = parse_number("BATCH", optarg, 1, MAX_BATCH);
		else
			client_option(&client, option);
	}
	client_last_words(&client, argv);
	client_open(&client);
	print_result(run_stream(&client));
	client_close(&client);
	return EXIT_SUCCESS;
}
