// SPDX-License-Identifier: GPL-2.0
/* Runs the model's work, and prints samples for tools/bench/results.jq. */

#include <stdio.h>
#include <stdlib.h>

#include "model/model.h"

#define STREAM_NS	(20 * NSEC_PER_MSEC)
#define CROWD		64

struct contender {
	const char *name;
	void (*stream)(struct model_stream *stream);
	double (*round_trip)(u32 size);
	bool has_links;
};

static const struct contender contenders[] = {
	{ "rdsib", model_sockets_stream, model_sockets_round_trip, true },
	{ "verbs", model_verbs_stream, model_verbs_round_trip },
};

static void print_sample(const struct contender *who, const char *work, const char *unit,
			 double value)
{
	printf("{\"part\":\"model\",\"work\":\"%s\",\"unit\":\"%s\",\"who\":\"%s\",", work, unit,
	       who->name);
	printf("\"round\":1,\"value\":%.3f,\"per\":1}\n", value);
}

static void report_stream(const struct contender *who, u32 size, u32 gbps)
{
	struct model_stream stream = { 1, size, STREAM_NS };
	u32 usual_rate = xchg(&model.rate_mbps, gbps * 1000);
	char work[64];

	who->stream(&stream);
	snprintf(work, sizeof(work), "%u KiB stream, %u Gb/s", size / SZ_1K, gbps);
	print_sample(who, work, "% of the line", 100 * model_stream_share(&stream));
	model.rate_mbps = usual_rate;
}

static void report_crowd(const struct contender *who, u32 mbps, u64 span_ns)
{
	struct model_stream stream = { CROWD, SZ_64K, span_ns };
	u32 usual_rate = xchg(&model.rate_mbps, mbps);
	char work[64];

	who->stream(&stream);
	snprintf(work, sizeof(work), "%d senders, %g Gb/s for %.3g s", CROWD, mbps / 1e3,
		 (double)span_ns / NSEC_PER_SEC);
	print_sample(who, work, "% of the port", 100 * model_stream_share(&stream));
	print_sample(who, work, "% spread", 100 * model_stream_spread(&stream));
	print_sample(who, work, "KiB queued at most", (double)stream.deepest_queue / SZ_1K);
	if (who->has_links)
		print_sample(who, work, "links dropped", stream.links_dropped);
	model.rate_mbps = usual_rate;
}

/*
 * Both crowds have the time to move the same bytes. Only the slow one outlasts
 * peer_timeout_ms, so that a link can be dropped for silence.
 */
static void report_contender(const struct contender *who)
{
	static const u32 sizes[] = { SZ_64K, 8 * SZ_1K }, rates[] = { 25, 100, 400 };
	const u32 slow_mbps = max(model.rate_mbps / 40, 1U);
	const u64 crowd_bits = 20000000000ULL;

	for (size_t size = 0; size < ARRAY_SIZE(sizes); size++)
		for (size_t rate = 0; rate < ARRAY_SIZE(rates); rate++)
			report_stream(who, sizes[size], rates[rate]);
	print_sample(who, "64 B round trip", "µs", who->round_trip(64) / NSEC_PER_USEC);
	report_crowd(who, model.rate_mbps, crowd_bits * NSEC_PER_USEC / model.rate_mbps);
	report_crowd(who, slow_mbps, crowd_bits * NSEC_PER_USEC / slow_mbps);
}

static int print_count(const char *side, const char *size)
{
	bool sender = !strcmp(side, "sender");
	unsigned long bytes = strtoul(size, NULL, 10);

	if ((!sender && strcmp(side, "receiver")) || !bytes || bytes > SZ_64K) {
		fprintf(stderr, "model: count takes sender or receiver, and 1 to 65536 bytes\n");
		return EXIT_FAILURE;
	}
	printf("%llu\n", model_count(sender, bytes));
	return EXIT_SUCCESS;
}

/* Usage: model --help | model [count sender|receiver BYTES] [NAME=VALUE...] */
int main(int argc, char **argv)
{
	bool counting = argc > 3 && !strcmp(argv[1], "count");

	if (argc > 1 && !strcmp(argv[1], "--help")) {
		model_print_help();
		return EXIT_SUCCESS;
	}
	model_set_defaults();
	for (int i = counting ? 4 : 1; i < argc; i++) {
		if (!model_set(argv[i])) {
			fprintf(stderr, "model: cannot set '%s': try model --help\n", argv[i]);
			return EXIT_FAILURE;
		}
	}
	if (counting)
		return print_count(argv[2], argv[3]);
	model_print_settings();
	for (size_t i = 0; i < ARRAY_SIZE(contenders); i++)
		report_contender(&contenders[i]);
	return EXIT_SUCCESS;
}
