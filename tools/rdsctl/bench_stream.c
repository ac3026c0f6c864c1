// SPDX-License-Identifier: GPL-2.0
/* rdsctl bench stream. The clock stops when the server has read the last message. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "args.h"
#include "bench.h"
#include "clock.h"
#include "output.h"
#include "rdsctl.h"

#include <linux/rds.h>

#define MAX_BATCH 1024
/* Completions are read this seldom, so that most receives find a full set of them. */
#define SENDS_PER_HARVEST (4 * RDS_MAX_ZCOOKIES)

/* Gives false if no completion was waiting. */
static bool take_completions(struct flow *flow)
{
	union control control;
	struct msghdr header = { .msg_control = &control, .msg_controllen = sizeof(control) };
	struct rds_zcopy_cookies done = {};

	if (recvmsg(flow->fd, &header, MSG_DONTWAIT) < 0) {
		if (errno != EAGAIN)
			client_fail(flow, "cannot read the completions of sends to");
		return false;
	}
	for_each_cmsg(cmsg, &header)
		if (bench_cmsg_is(cmsg, RDS_CMSG_ZCOPY_COMPLETION, sizeof(done)))
			memcpy(&done, CMSG_DATA(cmsg), sizeof(done));
	if (done.num > flow->lent)
		errx(EXIT_FAILURE, "there are more completions than sends");
	flow->lent -= done.num;
	flow->completed += done.num;
	return true;
}

static void note_lent(struct flow *flow, unsigned int count)
{
	bool due = (flow->completed + flow->lent) % SENDS_PER_HARVEST + count >= SENDS_PER_HARVEST;

	flow->lent += count;
	while (due && flow->lent && take_completions(flow))
		;
}

/* Gives the number of all the stream's completions. */
static uint64_t await_completions(const struct client *client)
{
	int64_t deadline_us = now_us() + client->timeout_us;
	uint64_t completed = 0;

	for (unsigned int i = 0; i < client->flow_count; i++) {
		struct flow *flow = &client->flows[i];

		while (flow->lent)
			if (!take_completions(flow) && !poll_until(flow->fd, deadline_us))
				errx(EXIT_FAILURE, "%u sends did not complete", flow->lent);
		completed += flow->completed;
	}
	return completed;
}

static void allow_zerocopy(const struct client *client)
{
	const int on = 1;

	for (unsigned int i = 0; i < client->flow_count; i++)
		if (setsockopt(client->flows[i].fd, SOL_SOCKET, SO_ZEROCOPY, &on, sizeof(on)))
			err(EXIT_FAILURE, "cannot turn SO_ZEROCOPY on");
}

/* Gives the number sent. */
static unsigned int send_batch(const struct client *client, struct flow *flow, unsigned int count)
{
	struct iovec payload = { client->buffer, client->size };
	struct mmsghdr messages[MAX_BATCH];
	union socket_address name;
	struct msghdr header = {
		.msg_name = &name,
		.msg_namelen = client_target(client, flow, SERVICE_SINK, &name),
		.msg_iov = &payload,
		.msg_iovlen = 1,
	};
	int flags = client->zerocopy ? MSG_ZEROCOPY : 0;
	const uint32_t cookie = 0;
	union control control;
	int sent;

	if (client->zerocopy)
		bench_attach(&header, &control, RDS_CMSG_ZCOPY_COOKIE, &cookie, sizeof(cookie));
	for (unsigned int i = 0; i < count; i++)
		messages[i].msg_hdr = header;
	if (client->depth > 1)
		sent = sendmmsg(flow->fd, messages, count, flags);
	else
		sent = sendmsg(flow->fd, &header, flags) < 0 ? -1 : 1;
	if (sent < 0)
		client_fail(flow, client->depth > 1 ? "cannot sendmmsg to" : "cannot send to");
	if (client->zerocopy)
		note_lent(flow, sent);
	return sent;
}

json_object *run_stream(struct client *client)
{
	int64_t start_us = now_us();
	uint64_t sent = 0, turn;

	for (turn = 0; client_goes_on(client, sent, now_us() - start_us); turn++) {
		struct flow *flow = &client->flows[turn % client->flow_count];
		uint64_t left = client->count ? client->count - sent : UINT64_MAX;

		if (client->depth > 1 || client->zerocopy) {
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
	json_object *result;
	int option;

	while ((option = next_option(argc, argv, CLIENT_OPTIONS "m:z", NULL)) != -1) {
		if (option == 'm')
			client.depth = parse_number("BATCH", optarg, 1, MAX_BATCH);
		else if (option == 'z')
			client.zerocopy = true;
		else
			client_option(&client, option);
	}
	client_last_words(&client, argv);
	client_open(&client);
	if (client.zerocopy)
		allow_zerocopy(&client);
	result = run_stream(&client);
	if (client.zerocopy)
		set_number(result, "completions", await_completions(&client));
	print_result(result);
	client_close(&client);
	return EXIT_SUCCESS;
}
