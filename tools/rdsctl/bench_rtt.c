// SPDX-License-Identifier: GPL-2.0
/* rdsctl bench rtt: round trips, alone or beside a stream, remote reads or a stalled port. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "args.h"
#include "bench.h"
#include "clock.h"
#include "host.h"
#include "output.h"
#include "rdsctl.h"

#include <linux/rds.h>

#define BULK_SIZE (1 << 20)
#define BULK_READS 4
#define BULK_HEAD_START_US (200 * US_PER_MS)
#define FILLER_SIZE 8192

/* Each is the time of a request, until its answer makes it the round trip. */
struct samples {
	int64_t *us;
	size_t count, room;
};

static void add_sample(struct samples *samples, int64_t us)
{
	if (samples->count == samples->room) {
		samples->room = 2 * samples->room + 4096;
		samples->us = reallocarray(samples->us, samples->room, sizeof(us));
		if (!samples->us)
			err(EXIT_FAILURE, "cannot keep %zu round trips", samples->room);
	}
	samples->us[samples->count++] = us;
}

static int compare_samples(const void *left, const void *right)
{
	int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;

	return (a > b) - (a < b);
}

static void add_percentiles(json_object *result, struct samples *samples)
{
	static const struct {
		const char *key;
		size_t per_mille;
	} ranks[] = {
		{ "p50_us", 500 }, { "p90_us", 900 }, { "p99_us", 990 }, { "p999_us", 999 },
		{ "max_us", 1000 },
	};

	qsort(samples->us, samples->count, sizeof(*samples->us), compare_samples);
	set_number(result, "min_us", samples->us[0]);
	for (size_t i = 0; i < ARRAY_SIZE(ranks); i++)
		set_number(result, ranks[i].key,
			   samples->us[(samples->count * ranks[i].per_mille - 1) / 1000]);
}

/* The sockets take turns, and answers are read in the order of their requests. */
json_object *run_exchanges(const struct client *client, const struct exchange *exchange)
{
	int64_t start_us = now_us();
	struct samples samples = {};
	json_object *result;
	size_t answered = 0;

	for (;; answered++) {
		while (samples.count - answered < client->depth &&
		       client_goes_on(client, samples.count, now_us() - start_us)) {
			size_t turn = samples.count % client->flow_count;

			add_sample(&samples, now_us());
			exchange->ask(client, &client->flows[turn], samples.count - 1);
		}
		if (answered == samples.count)
			break;
		exchange->await(client, &client->flows[answered % client->flow_count], answered);
		samples.us[answered] = now_us() - samples.us[answered];
	}
	result = client_result(client, answered, now_us() - start_us);
	add_percentiles(result, &samples);
	free(samples.us);
	return result;
}

static void ask_for_echo(const struct client *client, const struct flow *flow, uint64_t number)
{
	(void)number;
	client_send(client, flow, SERVICE_ECHO, client->size);
}

static void await_echo(const struct client *client, const struct flow *flow, uint64_t number)
{
	(void)number;
	client_receive(client, flow, client->size);
}

static json_object *run_requests(const struct client *client)
{
	static const struct exchange echoes = { ask_for_echo, await_echo };

	return run_exchanges(client, &echoes);
}

/* Opens one more socket, for messages of @size to the server at @peer. */
static void open_neighbour(struct client *neighbour, const struct client *client,
			   const struct address *peer, size_t size)
{
	*neighbour = client_defaults();
	if (address_equal(peer, &client->peer))
		neighbour->local = client->local;
	neighbour->peer = *peer;
	neighbour->port = client->port;
	neighbour->timeout_us = client->timeout_us;
	neighbour->size = size;
	client_open(neighbour);
}

static void *stream_thread(void *bulk)
{
	return run_stream(bulk);
}

static void *reads_thread(void *data)
{
	struct client *bulk = data;

	bulk->depth = BULK_READS;
	return run_blocks(bulk);
}

static json_object *run_beside_bulk(const struct client *client, const struct address *peer,
				    bool reads)
{
	json_object *result;
	struct client bulk;
	pthread_t thread;
	void *streamed;

	open_neighbour(&bulk, client, peer, BULK_SIZE);
	errno = pthread_create(&thread, NULL, reads ? reads_thread : stream_thread, &bulk);
	if (errno)
		err(EXIT_FAILURE, "cannot start a thread");
	sleep_until(now_us() + BULK_HEAD_START_US);
	result = run_requests(client);
	bulk.stop = true;
	pthread_join(thread, &streamed);
	set_number(result, "bulk_bytes_per_s", get_number(streamed, "bytes_per_s"));
	json_object_put(streamed);
	client_close(&bulk);
	return result;
}

static void stall_deaf_port(const struct client *filler)
{
	const struct flow *flow = filler->flows;
	int64_t deadline_us = now_us() + filler->timeout_us;
	union socket_address name;
	socklen_t length = client_target(filler, flow, SERVICE_DEAF, &name);

	while (now_us() < deadline_us) {
		if (sendto(flow->fd, filler->buffer, filler->size, MSG_DONTWAIT, &name.any,
			   length) >= 0)
			continue;
		if (errno == ENOBUFS)
			return;
		if (errno != EAGAIN)
			client_fail(flow, "cannot send to");
		sleep_until(now_us() + US_PER_MS);
	}
	errx(EXIT_FAILURE, "the port that is not read did not stall");
}

/* What still waits for the port is cancelled first, or it would stall again. */
static void release_deaf_port(const struct client *client, const struct client *filler)
{
	const struct flow *flow = filler->flows;
	union socket_address name;
	socklen_t length = client_target(filler, flow, SERVICE_DEAF, &name);

	if (setsockopt(flow->fd, SOL_RDS, RDS_CANCEL_SENT_TO, &name, length))
		client_fail(flow, "cannot cancel the messages to");
	client_call(client, 1, SERVICE_REQUEST);
	if (poll_until(flow->fd, now_us() + filler->timeout_us) <= 0)
		errx(EXIT_FAILURE, "the end of the stall did not wake the socket that it refused");
}

static unsigned int count_readable(const struct client *client)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < client->flow_count; i++)
		count += poll_until(client->flows[i].fd, 0) > 0;
	return count;
}

static json_object *run_beside_stall(const struct client *client)
{
	struct client filler;
	json_object *result;

	open_neighbour(&filler, client, &client->peer, FILLER_SIZE);
	stall_deaf_port(&filler);
	result = run_requests(client);
	release_deaf_port(client, &filler);
	set_number(result, "sockets_woken", count_readable(client));
	client_close(&filler);
	return result;
}

static struct address parse_bulk_peer(const char *text)
{
	struct address local = {}, peer;

	if (parse_ends(NULL, text, &local, &peer))
		usage_error("-b takes no port, since that of PEER is used");
	return peer;
}

int bench_rtt(int argc, char **argv)
{
	struct client client = client_defaults();
	struct address bulk_peer = {};
	bool stall = false, reads = false;
	int option;

	while ((option = next_option(argc, argv, CLIENT_OPTIONS "d:b:rx", NULL)) != -1) {
		if (option == 'd')
			client.depth = parse_number("DEPTH", optarg, 1, BENCH_MAX_DEPTH);
		else if (option == 'b')
			bulk_peer = parse_bulk_peer(optarg);
		else if (option == 'r')
			reads = true;
		else if (option == 'x')
			stall = true;
		else
			client_option(&client, option);
	}
	client_last_words(&client, argv);
	if (stall && address_is_set(&bulk_peer))
		usage_error("-b and -x exclude each other");
	if (reads && !address_is_set(&bulk_peer))
		usage_error("-r needs -b");

	client_open(&client);
	if (address_is_set(&bulk_peer))
		print_result(run_beside_bulk(&client, &bulk_peer, reads));
	else
		print_result(stall ? run_beside_stall(&client) : run_requests(&client));
	client_close(&client);
	return EXIT_SUCCESS;
}
