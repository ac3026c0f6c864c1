// SPDX-License-Identifier: GPL-2.0
/* rdsctl session show, reset and close. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "args.h"
#include "netlink.h"
#include "output.h"
#include "rdsctl.h"
#include "session.h"

#define ANY_TOS (-1)
#define STALLED_PORTS_SHOWN 4

struct filter {
	struct address local, peer;
	bool has_local, has_peer;
	int tos;
	const char *state;
	bool force;
};

static const char *parse_state(const char *text)
{
	for (const char *const *state = session_states; *state; state++)
		if (!strcmp(*state, text))
			return *state;
	usage_error("there is no state \"%s\"", escaped(text));
}

static struct filter parse_filter(char **argv, uint8_t command)
{
	struct filter filter = { .tos = ANY_TOS };
	const char *word;

	while ((word = next_word(argv))) {
		if (!strcmp(word, "local")) {
			filter.local = parse_address("ADDR", needed_word(argv, "ADDR"));
			filter.has_local = true;
		} else if (!strcmp(word, "tos")) {
			filter.tos = parse_number("tos", needed_word(argv, "the tos"), 0, 255);
		} else if (!strcmp(word, "state") && command == RDSIB_CMD_SESSION_GET) {
			filter.state = parse_state(needed_word(argv, "STATE"));
		} else if (!strcmp(word, "force") && command == RDSIB_CMD_SESSION_CLOSE) {
			filter.force = true;
		} else if (!filter.has_peer) {
			filter.peer = parse_address("PEER", word);
			filter.has_peer = true;
		} else {
			unexpected_word(word);
		}
	}
	return filter;
}

static struct nlmsghdr *filtered_request(uint8_t command, const struct filter *filter)
{
	struct nlmsghdr *request = netlink_request(command);

	if (filter->has_local)
		netlink_put_address(request, RDSIB_A_SESSION_LOCAL, &filter->local);
	if (filter->has_peer)
		netlink_put_address(request, RDSIB_A_SESSION_PEER, &filter->peer);
	if (filter->tos != ANY_TOS)
		mnl_attr_put_u8(request, RDSIB_A_SESSION_TOS, filter->tos);
	if (filter->force)
		mnl_attr_put(request, RDSIB_A_SESSION_FORCE, 0, "");
	return request;
}

json_object *session_find(const struct address *local, const struct address *peer, uint8_t tos)
{
	const struct filter filter = {
		.local = *local, .has_local = true, .peer = *peer, .has_peer = true, .tos = tos,
	};

	return take_first(netlink_dump(filtered_request(RDSIB_CMD_SESSION_GET, &filter),
				       session_fields));
}

static void cell_peer(FILE *out, json_object *session, const char *key)
{
	char interface[IF_NAMESIZE];

	cell_text(out, session, key);
	if (get_number(session, "scope") && if_indextoname(get_number(session, "scope"), interface))
		fprintf(out, "%%%s", escaped(interface));
}

/* The device in use, and where it leads if that is a second path. */
static void cell_path(FILE *out, json_object *session, const char *key)
{
	json_object *path;

	for_each_item(path, get(session, key)) {
		if (!get_flag(path, "active") || !get(path, "device"))
			continue;
		fprintf(out, "%s/%s", get_text(path, "device"), get_text(path, "device_port"));
		if (!json_object_equal(get(path, "peer"), get(session, "peer")))
			fprintf(out, ">%s", get_text(path, "peer"));
	}
}

static void cell_other_paths(FILE *out, json_object *session, const char *key)
{
	const char *comma = "";
	json_object *path;

	if (json_object_array_length(get(session, key)) < 2)
		return;
	for_each_item(path, get(session, key)) {
		if (get_flag(path, "active"))
			continue;
		fprintf(out, "%s%s", comma, get_text(path, "peer"));
		comma = ",";
	}
}

static void cell_stalled(FILE *out, json_object *session, const char *key)
{
	uint64_t count = get_number(session, "stalled_count"), shown = 0;
	json_object *port;

	if (get_flag(session, "stalled_all")) {
		fputs("all", out);
		return;
	}
	for_each_item(port, get(session, key))
		if (shown < STALLED_PORTS_SHOWN)
			fprintf(out, "%s%s", shown++ ? "," : "", json_object_get_string(port));
	if (count > shown)
		fprintf(out, ",+%" PRIu64, count - shown);
}

static void cell_failure(FILE *out, json_object *session, const char *key)
{
	fprintf(out, "%s, ", get_text(session, key));
	cell_ms(out, session, "failure_ms");
	fputs(" ago", out);
}

static const struct column session_columns[] = {
	{ "LOCAL", "local", cell_text, LEFT },
	{ "PEER", "peer", cell_peer, LEFT },
	{ "TOS", "tos", cell_text, RIGHT },
	{ "STATE", "state", cell_text, LEFT },
	{ "PATH", "path", cell_path, LEFT },
	{ "OTHERS", "path", cell_other_paths, LEFT },
	{ "HEARD", "heard_ms", cell_ms, RIGHT },
	{ "RTT", "rtt_us", cell_us, RIGHT },
	{ "QUEUED", "queued_bytes", cell_bytes, RIGHT },
	{ "UNACKED", "unacked_bytes", cell_bytes, RIGHT },
	{ "CREDITS", "send_credits", cell_text, RIGHT },
	{ "STALLED", "stalled_port", cell_stalled, LEFT },
	{ "RECONNECTS", "reconnects", cell_text, RIGHT },
	{ "LAST FAILURE", "failure_text", cell_failure, LEFT },
	{}
};

static void print_counters(json_object *session)
{
	printf("\n%s -> %s tos %s\n", get_text(session, "local"), get_text(session, "peer"),
	       get_text(session, "tos"));
	json_object_object_foreach(get(session, "counter"), name, value)
		if (json_object_get_uint64(value))
			printf("  %-24s %s\n", name, json_object_get_string(value));
}

static bool is_in_state(json_object *session, const void *state)
{
	return !state || !strcmp(get_text(session, "state"), state);
}

static int by_peer(const void *left, const void *right)
{
	return compare_by(left, right, "peer") ?: compare_by(left, right, "local") ?:
	       compare_by(left, right, "tos");
}

int session_show(int argc, char **argv)
{
	static const struct option options[] = { { .name = "stats", .val = 's' }, {} };
	json_object *sessions, *session;
	bool with_counters = false;
	struct nlmsghdr *request;
	struct filter filter;

	while (next_option(argc, argv, ":s", options) != -1)
		with_counters = true;
	filter = parse_filter(argv, RDSIB_CMD_SESSION_GET);
	request = filtered_request(RDSIB_CMD_SESSION_GET, &filter);
	if (with_counters)
		mnl_attr_put(request, RDSIB_A_SESSION_WITH_COUNTERS, 0, "");
	sessions = keep_rows(netlink_dump(request, session_fields), is_in_state, filter.state);
	json_object_array_sort(sessions, by_peer);
	print_rows(sessions, session_columns);
	for_each_item(session, sessions)
		if (!json_wanted && get(session, "counter"))
			print_counters(session);
	json_object_put(sessions);
	return EXIT_SUCCESS;
}

static int change_sessions(int argc, char **argv, uint8_t command)
{
	struct filter filter;
	json_object *reply;
	bool missed;

	no_options(argc, argv);
	filter = parse_filter(argv, command);
	reply = netlink_do(filtered_request(command, &filter), matched_fields);
	missed = !get_number(reply, "matched") &&
		 (filter.has_peer || filter.has_local || filter.tos != ANY_TOS);
	if (json_wanted)
		print_json(reply);
	json_object_put(reply);
	if (missed)
		warnx("no session matches: \"rdsctl session show\" lists them");
	return missed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int session_reset(int argc, char **argv)
{
	return change_sessions(argc, argv, RDSIB_CMD_SESSION_RESET);
}

int session_close(int argc, char **argv)
{
	return change_sessions(argc, argv, RDSIB_CMD_SESSION_CLOSE);
}
