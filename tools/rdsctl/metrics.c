// SPDX-License-Identifier: GPL-2.0
/* rdsctl metrics: which of the node's and the sessions' figures become metrics. */
#include <inttypes.h>
#include <stdlib.h>

#include "args.h"
#include "budget.h"
#include "clock.h"
#include "netlink.h"
#include "output.h"
#include "prometheus.h"
#include "rdsctl.h"
#include "session.h"
#include "socket.h"

static const struct {
	const char *key, *metric;
	unsigned int per_second;	/* for a time; otherwise 0 */
} session_gauges[] = {
	{ "up", "rdsib_session_up", 0 },
	{ "heard_ms", "rdsib_session_heard_seconds", US_PER_S / US_PER_MS },
	{ "rtt_us", "rdsib_session_rtt_seconds", US_PER_S },
	{ "queued_bytes", "rdsib_session_queued_bytes", 0 },
	{ "unacked_bytes", "rdsib_session_unacked_bytes", 0 },
	{ "send_credits", "rdsib_session_send_credits", 0 },
	{ "recv_buffers", "rdsib_session_recv_buffers", 0 },
	{ "packet_size", "rdsib_session_packet_size_bytes", 0 },
	{ "stalled_count", "rdsib_session_stalled_ports", 0 },
	{ "stalled_all", "rdsib_session_stalled_all", 0 },
};

/* The other counters are left out while they are 0, or each session would be 130 series. */
static const char *const constant_counters[] = {
	"tx_messages", "tx_bytes", "rx_messages", "rx_bytes", "reconnects",
};

static void print_number(struct metric *metric, json_object *labels, uint64_t number)
{
	char text[sizeof("18446744073709551615")];

	snprintf(text, sizeof(text), "%" PRIu64, number);
	print_sample(metric, labels, text);
}

static void print_node_number(struct metric metric, uint64_t number)
{
	print_number(&metric, NULL, number);
}

static void print_node_values(json_object *values, bool are_counters)
{
	json_object_object_foreach(values, name, value)
		print_node_number(metric_of("rdsib_", name, "", are_counters),
				  json_object_get_uint64(value));
}

static void print_limits(void)
{
	for (const struct budget *budget = budgets; budget->gauge; budget++) {
		struct metric metric = metric_of("rdsib_", budget->gauge, "_limit", false);
		uint64_t limit = budget_limit(budget);
		char help[128];

		snprintf(help, sizeof(help), "The limit that net.rds.%s sets.", budget->sysctl);
		metric.help = help;
		if (limit)
			print_node_number(metric, limit);
	}
}

static uint64_t count_stalled(json_object *sockets)
{
	json_object *socket;
	uint64_t count = 0;

	for_each_item(socket, sockets)
		count += get_flag(socket, "stalled");
	return count;
}

static void print_node(json_object *node, json_object *sockets)
{
	struct metric info = metric_named("rdsib_info");
	json_object *labels = json_object_new_object();

	set_text(labels, "version", get_text(node, "version"));
	set_text(labels, "protocol", get_text(node, "protocol"));
	print_number(&info, labels, 1);
	json_object_put(labels);
	print_node_number(metric_named("rdsib_listening"), get_flag(node, "listening"));
	print_node_number(metric_named("rdsib_stalled_sockets"), count_stalled(sockets));
	print_node_values(get(node, "counter"), true);
	print_node_values(get(node, "gauge"), false);
	print_limits();
}

static json_object *new_labels(json_object *session)
{
	json_object *labels = json_object_new_object();

	set_text(labels, "local", get_text(session, "local"));
	set_text(labels, "peer", session_peer(session).text);
	set_text(labels, "tos", get_text(session, "tos"));
	return labels;
}

/*
 * Gives the sessions by their labels. One that ends and begins again during the dump
 * is in it twice, and a series that repeats would spoil the whole scrape.
 */
static json_object *label_sessions(json_object *list)
{
	json_object *sessions = json_object_new_object(), *session;

	for_each_item(session, list) {
		json_object *labels = new_labels(session);

		json_object_object_add(session, "labels", labels);
		set_number(session, "up", session_is_up(session));
		json_object_object_add(sessions, json_object_to_json_string(labels),
				       json_object_get(session));
	}
	json_object_put(list);
	return sessions;
}

static const char *active_device(json_object *session)
{
	json_object *path;

	for_each_item(path, get(session, "path"))
		if (get(path, "device"))
			return get_text(path, "device");
	return "";
}

static void print_session_info(json_object *sessions)
{
	struct metric info = metric_named("rdsib_session_info");
	json_object_iter each;

	json_object_object_foreachC(sessions, each) {
		json_object *labels = new_labels(each.val);

		set_text(labels, "state", get_text(each.val, "state"));
		set_text(labels, "device", active_device(each.val));
		set_text(labels, "failure", get_text(each.val, "failure") ?: "");
		print_number(&info, labels, 1);
		json_object_put(labels);
	}
}

static void print_session_protocol(json_object *sessions)
{
	struct metric info = metric_named("rdsib_session_protocol_info");
	json_object_iter each;

	json_object_object_foreachC(sessions, each) {
		json_object *labels;

		if (!get(each.val, "protocol"))
			continue;
		labels = new_labels(each.val);
		set_text(labels, "protocol", get_text(each.val, "protocol"));
		print_number(&info, labels, 1);
		json_object_put(labels);
	}
}

static void print_session_gauge(json_object *sessions, struct metric metric, const char *key,
				unsigned int per_second)
{
	json_object_iter each;

	json_object_object_foreachC(sessions, each) {
		uint64_t number = get_number(each.val, key);
		char text[32];

		if (!get(each.val, key))
			continue;
		snprintf(text, sizeof(text), "%.15g", (double)number / (per_second ?: 1));
		print_sample(&metric, get(each.val, "labels"), text);
	}
}

static void print_session_counter(json_object *sessions, const char *name)
{
	struct metric metric = metric_of("rdsib_session_", name, "", true);
	json_object_iter each;
	bool constant = false;

	for (size_t i = 0; i < ARRAY_SIZE(constant_counters); i++)
		constant |= !strcmp(constant_counters[i], name);
	json_object_object_foreachC(sessions, each) {
		uint64_t number = get_number(get(each.val, "counter"), name);

		if (number || constant)
			print_number(&metric, get(each.val, "labels"), number);
	}
}

static void print_sessions(json_object *sessions, json_object *node)
{
	json_object_iter counter;

	print_session_info(sessions);
	print_session_protocol(sessions);
	for (size_t i = 0; i < ARRAY_SIZE(session_gauges); i++)
		print_session_gauge(sessions, metric_named(session_gauges[i].metric),
				    session_gauges[i].key, session_gauges[i].per_second);
	json_object_object_foreachC(get(node, "counter"), counter) {
		print_session_counter(sessions, counter.key);
	}
}

/* Everything is read before anything is printed, so a failure leaves no half of a file. */
int metrics(int argc, char **argv)
{
	json_object *node, *sockets, *sessions;
	const char *word;

	no_options(argc, argv);
	word = next_word(argv);
	if (word && !*expand_word(word, WORDS("node")))
		unexpected_word(word);
	no_more_words(argv);
	if (json_wanted)
		usage_error("metrics have no JSON form: use \"rdsctl -j stats\"");

	node = netlink_node();
	sockets = socket_list();
	sessions = label_sessions(word ? json_object_new_array() : session_list(NULL, true));
	print_node(node, sockets);
	print_sessions(sessions, node);
	json_object_put(sessions);
	json_object_put(sockets);
	json_object_put(node);
	return EXIT_SUCCESS;
}
