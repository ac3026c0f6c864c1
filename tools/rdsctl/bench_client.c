// SPDX-License-Identifier: GPL-2.0
/* What the clients of rdsctl bench share: options, sockets and the result. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "args.h"
#include "bench.h"
#include "clock.h"
#include "host.h"
#include "output.h"
#include "rdsctl.h"

#define MAX_SOCKETS 1000000
/* Few enough connection requests at once for any listener. */
#define CALLS_AT_ONCE 16
/* The kernel's own memory for a message counts against a socket's buffers too. */
#define MESSAGE_OVERHEAD 256

struct client client_defaults(void)
{
	return (struct client){
		.server = "serve",
		.locals = 1,
		.peers = 1,
		.port = BENCH_PORT,
		.size = 64,
		.timeout_us = 10 * US_PER_S,
		.depth = 1,
	};
}

void client_option(struct client *client, int option)
{
	switch (option) {
	case 's':
		client->size = parse_size("SIZE", optarg, 1, BENCH_MAX_SIZE);
		break;
	case 't':
		client->duration_us = parse_seconds_as_us("-t", optarg, 0.001);
		break;
	case 'c':
		client->count = parse_count(optarg);
		break;
	case 'n':
		client->flow_count = parse_number("-n", optarg, 1, MAX_SOCKETS);
		break;
	case 'a':
		client->locals = parse_number("-a", optarg, 1, BENCH_MAX_ADDRESSES);
		break;
	case 'A':
		client->peers = parse_number("-A", optarg, 1, BENCH_MAX_ADDRESSES);
		break;
	case 'I':
		client->local_text = optarg;
		break;
	case 'p':
		client->port = bench_parse_port(optarg);
		break;
	case 'W':
		client->timeout_us = parse_seconds_as_us("-W", optarg, 0.001);
		break;
	}
}

void client_last_words(struct client *client, char **argv)
{
	const char *peer = needed_word(argv, "PEER");
	uint16_t port;

	no_more_words(argv);
	port = parse_ends(client->local_text, peer, &client->local, &client->peer);
	client->port = bench_first_port(port, client->port);
	if (!client->count && !client->duration_us)
		client->duration_us = US_PER_S;
}

static void open_flow(struct client *client, unsigned int index)
{
	const struct timeval limit = { client->timeout_us / US_PER_S,
				       client->timeout_us % US_PER_S };
	struct address local = bench_nth_address(&client->local, index % client->locals);
	struct flow *flow = &client->flows[index];

	flow->peer = bench_nth_address(&client->peer, index / client->locals % client->peers);
	flow->server = client->server;
	flow->fd = bench_open(&local, 0);
	bench_fit_buffers(flow->fd, client->depth * (client->size + MESSAGE_OVERHEAD));
	if (setsockopt(flow->fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) ||
	    setsockopt(flow->fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)))
		err(EXIT_FAILURE, "cannot set a timeout");
}

static unsigned int session_count(const struct client *client)
{
	return MIN(client->flow_count, client->locals * client->peers);
}

/* Also brings every session up, so that no measurement includes a connect. */
void client_open(struct client *client)
{
	int64_t start_us = now_us();

	if (!address_is_set(&client->local)) {
		errno = -address_route(&client->peer, &client->local);
		if (errno)
			err(EXIT_FAILURE, "cannot find a route to %s",
			    address_text(&client->peer).text);
	}
	client->flow_count = client->flow_count ?: client->locals * client->peers;
	client->flows = bench_alloc(client->flow_count, sizeof(*client->flows));
	/* Untouched memory is one page of zeros, which would flatter every copy. */
	client->buffer = memset(bench_alloc(1, client->size), 'x', client->size);
	for (unsigned int i = 0; i < client->flow_count; i++)
		open_flow(client, i);
	client_call(client, session_count(client), SERVICE_ECHO);
	client->setup_us = now_us() - start_us;
}

void client_close(struct client *client)
{
	for (unsigned int i = 0; i < client->flow_count; i++)
		close(client->flows[i].fd);
	free(client->flows);
	free(client->buffer);
}

void client_fail(const struct flow *flow, const char *what)
{
	int error = errno;
	char hint[64] = "";

	if (error == ETIMEDOUT)
		snprintf(hint, sizeof(hint), "; is \"rdsctl bench %s\" running there?",
			 flow->server);
	else if (error == EMSGSIZE)
		snprintf(hint, sizeof(hint), "; raise net.core.wmem_max");
	errx(EXIT_FAILURE, "%s %s: %s%s", what, address_text(&flow->peer).text, strerror(error),
	     hint);
}

socklen_t client_target(const struct client *client, const struct flow *flow,
			enum service service, union socket_address *name)
{
	return address_to_socket(&flow->peer, client->port + service, name);
}

void client_send(const struct client *client, const struct flow *flow, enum service service,
		 size_t size)
{
	union socket_address name;
	socklen_t length = client_target(client, flow, service, &name);

	if (sendto(flow->fd, client->buffer, size, 0, &name.any, length) < 0)
		client_fail(flow, "cannot send to");
}

void client_receive(const struct client *client, const struct flow *flow, size_t size)
{
	ssize_t length = recv(flow->fd, client->buffer, client->size, MSG_TRUNC);

	if (length < 0)
		client_fail(flow, "no answer from");
	if ((size_t)length != size)
		errx(EXIT_FAILURE, "an answer has %zd bytes, not %zu", length, size);
}

void client_call(const struct client *client, unsigned int flows, enum service service)
{
	for (unsigned int i = 0; i < flows + CALLS_AT_ONCE; i++) {
		if (i >= CALLS_AT_ONCE)
			client_receive(client, &client->flows[i - CALLS_AT_ONCE], 0);
		if (i < flows)
			client_send(client, &client->flows[i], service, 0);
	}
}

bool client_goes_on(const struct client *client, uint64_t sent, int64_t elapsed_us)
{
	if (!sent)
		return true;
	return !client->stop && (!client->count || sent < client->count) &&
	       (!client->duration_us || elapsed_us < client->duration_us);
}

json_object *client_result(const struct client *client, uint64_t messages, int64_t elapsed_us)
{
	double rate = (double)messages * US_PER_S / MAX(elapsed_us, 1);
	json_object *result = json_object_new_object();

	set_number(result, "size_bytes", client->size);
	set_number(result, "sockets", client->flow_count);
	set_number(result, "sessions", session_count(client));
	set_number(result, "setup_us", client->setup_us);
	set_number(result, "elapsed_us", elapsed_us);
	set_number(result, "messages", messages);
	set_number(result, "messages_per_s", rate + 0.5);
	set_number(result, "bytes_per_s", rate * client->size + 0.5);
	return result;
}

void print_result(json_object *result)
{
	print_values(result);
	json_object_put(result);
}
