// SPDX-License-Identifier: GPL-2.0
/* rdsctl ping. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "args.h"
#include "clock.h"
#include "host.h"
#include "netlink.h"
#include "output.h"
#include "probe.h"
#include "rdsctl.h"

struct run {
	struct probe probe;
	uint64_t count;
	int64_t interval_us, timeout_us;

	uint64_t sent, received;
	int64_t min_us, max_us, total_us;
	json_object *times;	/* for JSON: each round trip, or null */
};

static volatile sig_atomic_t interrupted;

static void on_interrupt(int number)
{
	interrupted = number;
}

static void parse_arguments(struct run *run, int argc, char **argv)
{
	const char *local = NULL, *peer;
	int option;

	while ((option = next_option(argc, argv, ":c:i:W:I:Q:", NULL)) != -1) {
		if (option == 'c')
			run->count = parse_count(optarg);
		else if (option == 'i')
			run->interval_us = parse_seconds_as_us("-i", optarg, 0);
		else if (option == 'W')
			run->timeout_us = parse_seconds_as_us("-W", optarg, 0.001);
		else if (option == 'I')
			local = optarg;
		else
			run->probe.tos = parse_number("TOS", optarg, 0, 255);
	}
	peer = needed_word(argv, "PEER");
	no_more_words(argv);
	if (parse_ends(local, peer, &run->probe.local, &run->probe.peer))
		warnx("the peer's kernel answers pings; \"rdsctl doctor %s\" checks the port",
		      escaped(peer));
}

static void exit_on_error(const struct probe *probe, int error, const char *what,
			  const struct address *address)
{
	if (error)
		errx(EXIT_FAILURE, "%s %s: %s; run rdsctl doctor %s", what,
		     address_text(address).text,
		     error == -EADDRNOTAVAIL ? "no RDMA device here has that address" :
					       strerror(-error),
		     address_text(&probe->peer).text);
}

static void open_probe(struct probe *probe)
{
	require_module();
	if (!address_is_set(&probe->local))
		exit_on_error(probe, address_route(&probe->peer, &probe->local),
			      "cannot find a route to", &probe->peer);
	exit_on_error(probe, probe_open(probe), "cannot send from", &probe->local);
}

static void record_answer(struct run *run, int64_t time_us)
{
	run->received++;
	run->total_us += time_us;
	run->min_us = MIN(run->min_us, time_us);
	run->max_us = MAX(run->max_us, time_us);
	if (json_wanted)
		json_object_array_add(run->times, json_object_new_int64(time_us));
	else
		printf("answer from %s: seq=%" PRIu64 " time=%.3f ms\n",
		       address_text(&run->probe.peer).text, run->sent, (double)time_us / US_PER_MS);
}

static void record_silence(struct run *run)
{
	json_object *session = probe_failure(&run->probe);
	struct probe old = run->probe;

	if (json_wanted)
		json_object_array_add(run->times, NULL);
	else
		printf("no answer from %s: seq=%" PRIu64 " %s\n", address_text(&old.peer).text,
		       run->sent, get_text(session, "failure_text") ?: "timed out");
	json_object_put(session);

	/* Answers carry no number, so a late one must find its port closed. */
	open_probe(&run->probe);
	probe_close(&old);
}

static void ping_once(struct run *run)
{
	struct probe *probe = &run->probe;
	int64_t time_us;

	exit_on_error(probe, probe_send(probe), "cannot send to", &probe->peer);
	time_us = probe_wait(probe, probe->sent_us + run->timeout_us);
	if (time_us == -EINTR)
		return;
	run->sent++;
	if (time_us < 0)
		record_silence(run);
	else
		record_answer(run, time_us);
	flush_output();
}

static void print_json_summary(const struct run *run)
{
	json_object *summary = json_object_new_object();

	set_text(summary, "local", address_text(&run->probe.local).text);
	set_text(summary, "peer", address_text(&run->probe.peer).text);
	set_number(summary, "tos", run->probe.tos);
	set_number(summary, "sent", run->sent);
	set_number(summary, "received", run->received);
	if (run->received) {
		set_number(summary, "min_us", run->min_us);
		set_number(summary, "avg_us", run->total_us / run->received);
		set_number(summary, "max_us", run->max_us);
	}
	json_object_object_add(summary, "rtt_us", json_object_get(run->times));
	print_json(summary);
	json_object_put(summary);
}

static void print_summary(const struct run *run)
{
	printf("%" PRIu64 " sent, %" PRIu64 " received", run->sent, run->received);
	if (run->received)
		printf(", min/avg/max %.3f/%.3f/%.3f ms\n", (double)run->min_us / US_PER_MS,
		       (double)run->total_us / run->received / US_PER_MS,
		       (double)run->max_us / US_PER_MS);
	else
		printf("; run rdsctl doctor %s\n", address_text(&run->probe.peer).text);
}

int ping(int argc, char **argv)
{
	struct run run = {
		.count = UINT64_MAX,
		.interval_us = US_PER_S,
		.timeout_us = PROBE_TIMEOUT_US,
		.min_us = INT64_MAX,
	};

	parse_arguments(&run, argc, argv);
	open_probe(&run.probe);
	run.times = json_object_new_array();
	signal(SIGINT, on_interrupt);
	signal(SIGTERM, on_interrupt);
	while (!interrupted) {
		ping_once(&run);
		if (interrupted || run.sent == run.count)
			break;
		sleep_until(run.probe.sent_us + run.interval_us);
	}
	probe_close(&run.probe);

	if (json_wanted)
		print_json_summary(&run);
	else
		print_summary(&run);
	json_object_put(run.times);
	return run.received && run.received == run.sent ? EXIT_SUCCESS : EXIT_FAILURE;
}
