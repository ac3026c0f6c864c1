// SPDX-License-Identifier: GPL-2.0
/*
 * rdsctl bench flood and meter, which show how senders share a path. The meter counts
 * what arrives in a fixed time, so it also gives a figure when the path has collapsed.
 *
 * Each of a flood's sockets reports with an empty message, which the meter sends back.
 * When all have reported, a second empty message starts them, on however many nodes.
 */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "args.h"
#include "bench.h"
#include "clock.h"
#include "host.h"
#include "output.h"
#include "rdsctl.h"

#include <linux/rds.h>

#define MAX_SENDERS 1024
#define MAX_COUNTERS 1024
/* The senders hold back this long, so that the first do not delay the start of the last. */
#define START_DELAY_US (300 * US_PER_MS)
/* With less room in its socket, the meter would measure the stalls of its own port. */
#define METER_BACKLOG (2 << 20)
#define METER_TICK_US (50 * US_PER_MS)

/* Linux's RDS has the first of these counters, and rdsib the others. */
static bool counts_dropped_links(const struct rds_info_counter *counter)
{
	static const char *const names[] = {
		"conn_reset", "fail_reset", "fail_replaced", "fail_disconnected", "fail_silent",
		"fail_stuck", "fail_transport",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strncmp((const char *)counter->name, names[i], sizeof(counter->name)))
			return true;
	return false;
}

static uint64_t links_dropped(int fd)
{
	struct rds_info_counter *counters = bench_alloc(MAX_COUNTERS, sizeof(*counters));
	socklen_t length = MAX_COUNTERS * sizeof(*counters);
	uint64_t sum = 0;

	if (getsockopt(fd, SOL_RDS, RDS_INFO_COUNTERS, counters, &length) < 0)
		err(EXIT_FAILURE, "cannot read the counters");
	for (size_t i = 0; i < length / sizeof(*counters); i++)
		if (counts_dropped_links(&counters[i]))
			sum += counters[i].value;
	free(counters);
	return sum;
}

/* The threads use these until the process ends, since a send can block for ever. */
static struct client flood;
static pthread_barrier_t flood_start;

static void *flood_thread(void *data)
{
	const struct flow *flow = data;
	union socket_address name;
	socklen_t length = client_target(&flood, flow, SERVICE_ECHO, &name);

	pthread_barrier_wait(&flood_start);
	while (sendto(flow->fd, flood.buffer, flood.size, 0, &name.any, length) >= 0 ||
	       errno == ETIMEDOUT || errno == EAGAIN || errno == EINTR)
		;
	client_fail(flow, "cannot send to");
	return NULL;
}

static void start_flood_threads(void)
{
	pthread_t thread;

	errno = pthread_barrier_init(&flood_start, NULL, flood.flow_count + 1);
	for (unsigned int i = 0; i < flood.flow_count && !errno; i++)
		errno = pthread_create(&thread, NULL, flood_thread, &flood.flows[i]);
	if (errno)
		err(EXIT_FAILURE, "cannot start a thread");
}

static json_object *run_flood(void)
{
	json_object *result = json_object_new_object();
	uint64_t dropped;

	start_flood_threads();
	for (unsigned int i = 0; i < flood.flow_count; i++)
		client_receive(&flood, &flood.flows[i], 0);
	dropped = links_dropped(flood.flows->fd);
	sleep_until(now_us() + START_DELAY_US);
	pthread_barrier_wait(&flood_start);
	sleep_until(now_us() + flood.duration_us);
	set_number(result, "size_bytes", flood.size);
	set_number(result, "sessions", flood.flow_count);
	set_number(result, "links_dropped", links_dropped(flood.flows->fd) - dropped);
	return result;
}

int bench_flood(int argc, char **argv)
{
	int option;

	flood = client_defaults();
	flood.server = "meter";
	while ((option = next_option(argc, argv, ":s:t:a:I:p:W:", NULL)) != -1)
		client_option(&flood, option);
	client_last_words(&flood, argv);
	client_open(&flood);
	print_result(run_flood());
	return EXIT_SUCCESS;
}

struct sender {
	union socket_address name;
	socklen_t name_length;
	uint64_t bytes;
};

struct meter {
	int fd;
	char *buffer;
	struct sender *senders;
	unsigned int count;
	int64_t warm_up_us, duration_us, timeout_us;
};

/* Gives the message's length, or -1 if none came for a tick. */
static ssize_t meter_receive(const struct meter *meter, struct sender *from)
{
	ssize_t length;

	*from = (struct sender){ .name_length = sizeof(from->name) };
	length = recvfrom(meter->fd, meter->buffer, BENCH_MAX_SIZE, 0, &from->name.any,
			  &from->name_length);
	if (length < 0 && errno != ETIMEDOUT && errno != EAGAIN && errno != EINTR)
		err(EXIT_FAILURE, "cannot receive");
	return length;
}

static void meter_signal(const struct meter *meter, const struct sender *sender)
{
	if (sendto(meter->fd, "", 0, 0, &sender->name.any, sender->name_length) < 0)
		err(EXIT_FAILURE, "cannot answer a sender");
}

static void gather_senders(struct meter *meter)
{
	int64_t deadline_us = now_us() + meter->timeout_us;
	unsigned int heard = 0;

	while (heard < meter->count) {
		if (now_us() > deadline_us)
			errx(EXIT_FAILURE, "only %u of %u senders came", heard, meter->count);
		if (!meter_receive(meter, &meter->senders[heard]))
			meter_signal(meter, &meter->senders[heard++]);
	}
}

static void credit_sender(struct meter *meter, const struct sender *from, size_t bytes)
{
	for (unsigned int i = 0; i < meter->count; i++)
		if (!memcmp(&meter->senders[i].name, &from->name, from->name_length))
			meter->senders[i].bytes += bytes;
}

static void count_arrivals(struct meter *meter)
{
	int64_t start_us = now_us() + START_DELAY_US + meter->warm_up_us;

	for (;;) {
		struct sender from;
		ssize_t length = meter_receive(meter, &from);
		int64_t elapsed_us = now_us() - start_us;

		if (elapsed_us >= meter->duration_us)
			return;
		if (elapsed_us >= 0 && length > 0)
			credit_sender(meter, &from, length);
	}
}

static json_object *meter_result(const struct meter *meter)
{
	double per_s = (double)US_PER_S / meter->duration_us;
	uint64_t total = 0, least = UINT64_MAX, most = 0;
	json_object *result = json_object_new_object();

	for (unsigned int i = 0; i < meter->count; i++) {
		total += meter->senders[i].bytes;
		least = MIN(least, meter->senders[i].bytes);
		most = MAX(most, meter->senders[i].bytes);
	}
	set_number(result, "sessions", meter->count);
	set_number(result, "elapsed_us", meter->duration_us);
	set_number(result, "bytes_per_s", total * per_s + 0.5);
	set_number(result, "slowest_bytes_per_s", least * per_s + 0.5);
	set_number(result, "fastest_bytes_per_s", most * per_s + 0.5);
	return result;
}

static json_object *run_meter(struct meter *meter)
{
	json_object *result;
	uint64_t dropped;

	gather_senders(meter);
	dropped = links_dropped(meter->fd);
	for (unsigned int i = 0; i < meter->count; i++)
		meter_signal(meter, &meter->senders[i]);
	count_arrivals(meter);
	result = meter_result(meter);
	set_number(result, "links_dropped", links_dropped(meter->fd) - dropped);
	return result;
}

static void open_meter(struct meter *meter, const char *text, uint16_t port)
{
	const struct timeval tick = { .tv_usec = METER_TICK_US };
	struct host host = parse_local_host("ADDR", text);

	if (host.count > 1)
		usage_error("\"%s\" has several addresses, and a meter takes one", escaped(text));
	meter->fd = bench_open(host.addresses, bench_first_port(host.port, port));
	free(host.addresses);
	bench_fit_buffers(meter->fd, METER_BACKLOG);
	if (setsockopt(meter->fd, SOL_SOCKET, SO_RCVTIMEO, &tick, sizeof(tick)))
		err(EXIT_FAILURE, "cannot set a timeout");
	meter->buffer = bench_alloc(1, BENCH_MAX_SIZE);
	meter->senders = bench_alloc(meter->count, sizeof(*meter->senders));
}

int bench_meter(int argc, char **argv)
{
	struct meter meter = {
		.count = 1,
		.duration_us = US_PER_S,
		.timeout_us = 10 * US_PER_S,
	};
	uint16_t port = BENCH_PORT;
	const char *address;
	int option;

	while ((option = next_option(argc, argv, ":n:i:t:p:W:", NULL)) != -1) {
		if (option == 'n')
			meter.count = parse_number("-n", optarg, 1, MAX_SENDERS);
		else if (option == 'i')
			meter.warm_up_us = parse_seconds_as_us("-i", optarg, 0);
		else if (option == 't')
			meter.duration_us = parse_seconds_as_us("-t", optarg, 0.001);
		else if (option == 'W')
			meter.timeout_us = parse_seconds_as_us("-W", optarg, 0.001);
		else
			port = bench_parse_port(optarg);
	}
	address = needed_word(argv, "ADDR");
	no_more_words(argv);

	open_meter(&meter, address, port);
	bench_announce();
	print_result(run_meter(&meter));
	free(meter.senders);
	free(meter.buffer);
	return EXIT_SUCCESS;
}
