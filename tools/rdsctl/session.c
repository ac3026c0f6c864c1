// SPDX-License-Identifier: GPL-2.0
/* rdsctl session show, reset and close. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "args.h"
#include "host.h"
#include "netlink.h"
#include "output.h"
#include "rdsctl.h"
#include "session.h"

#define ANY_TOS (-1)
#define STALLED_PORTS_SHOWN 4

/* A session serves every port, so the ports of the two hosts are passed over. */
struct filter {
	struct host local, peer;
	int tos;
	const char *state;
	bool force, with_counters;
};

static const char *parse_state(const char *text)
{
	const char *state = expand_word(text, session_states);

	if (!*state)
		state = expand_word(text, WORDS("down"));
	if (!*state)
		usage_error("there is no state \"%s\"", escaped(text));
	return state;
}

static struct filter parse_filter(char **argv, uint8_t command)
{
	static const char *const keys[] = { "local", "peer", "tos", "state", "force", NULL };
	struct filter filter = { .tos = ANY_TOS };
	const char *word;

	while ((word = next_word(argv))) {
		const char *key = expand_word(word, keys);

		if (!strcmp(key, "local"))
			filter.local = parse_local_host("ADDR", needed_word(argv, "ADDR"));
		else if (!strcmp(key, "tos"))
			filter.tos = parse_number("tos", needed_word(argv, "the tos"), 0, 255);
		else if (!strcmp(key, "state") && command == RDSIB_CMD_SESSION_GET)
			filter.state = parse_state(needed_word(argv, "STATE"));
		/* It loses messages, so this one word must be written out. */
		else if (!strcmp(word, "force") && command == RDSIB_CMD_SESSION_CLOSE)
			filter.force = true;
		else if ((!*key || !strcmp(key, "peer")) && !filter.peer.count)
			filter.peer = parse_host("PEER", *key ? needed_word(argv, "PEER") : word);
		else
			unexpected_word(word);
	}
	return filter;
}

/* The module takes one address for each end, so there is a request for each pair. */
static size_t pair_count(const struct filter *filter)
{
	return (filter->local.count ?: 1) * (filter->peer.count ?: 1);
}

static struct nlmsghdr *filtered_request(uint8_t command, const struct filter *filter, size_t pair)
{
	struct nlmsghdr *request = netlink_request(command);
	size_t peers = filter->peer.count ?: 1;

	if (filter->local.count)
		netlink_put_address(request, RDSIB_A_SESSION_LOCAL,
				    &filter->local.addresses[pair / peers]);
	if (filter->peer.count)
		netlink_put_address(request, RDSIB_A_SESSION_PEER,
				    &filter->peer.addresses[pair % peers]);
	if (filter->tos != ANY_TOS)
		mnl_attr_put_u8(request, RDSIB_A_SESSION_TOS, filter->tos);
	if (filter->force)
		mnl_attr_put(request, RDSIB_A_SESSION_FORCE, 0, "");
	if (filter->with_counters)
		mnl_attr_put(request, RDSIB_A_SESSION_WITH_COUNTERS, 0, "");
	return request;
}

static int by_peer(const void *left, const void *right)
{
	return compare_by(left, right, "peer") ?: compare_by(left, right, "local") ?:
	       compare_by(left, right, "tos");
}

static json_object *dump_sessions(const struct filter *filter)
{
	json_object *sessions = json_object_new_array(), *session;

	for (size_t pair = 0; pair < pair_count(filter); pair++) {
		struct nlmsghdr *request = filtered_request(RDSIB_CMD_SESSION_GET, filter, pair);
		json_object *some = netlink_dump(request, session_fields);

		for_each_item(session, some)
			json_object_array_add(sessions, json_object_get(session));
		json_object_put(some);
	}
	json_object_array_sort(sessions, by_peer);
	return sessions;
}

json_object *session_find(const struct address *local, const struct address *peer, uint8_t tos)
{
	struct address ends[] = { *local, *peer };
	const struct filter filter = {
		.local = { .addresses = &ends[0], .count = 1 },
		.peer = { .addresses = &ends[1], .count = 1 },
		.tos = tos,
	};

	return take_first(dump_sessions(&filter));
}

json_object *session_list(const struct address *peer, bool with_counters)
{
	struct address only = peer ? *peer : (struct address){};
	const struct filter filter = {
		.peer = { .addresses = &only, .count = !!peer },
		.tos = ANY_TOS,
		.with_counters = with_counters,
	};

	return dump_sessions(&filter);
}

bool session_is_up(json_object *session)
{
	return has_text(session, "state", "up") || has_text(session, "state", "local");
}

bool session_is_with_linux(json_object *session)
{
	return !strncmp(get_text(session, "protocol") ?: "", "linux-", strlen("linux-"));
}

struct address_text session_peer(json_object *session)
{
	return scoped_address(session, "peer");
}

static void cell_peer(FILE *out, json_object *session, const char *key)
{
	fputs(get(session, "scope") ? session_peer(session).text : get_text(session, key), out);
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
	{ "PROTOCOL", "protocol", cell_text, LEFT },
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
	if (state && !strcmp(state, "down"))
		return !session_is_up(session);
	return !state || has_text(session, "state", state);
}

int session_show(int argc, char **argv)
{
	static const struct option options[] = { { .name = "stats", .val = 's' }, {} };
	json_object *sessions, *session;
	bool with_counters = false;
	struct filter filter;

	while (next_option(argc, argv, ":s", options) != -1)
		with_counters = true;
	filter = parse_filter(argv, RDSIB_CMD_SESSION_GET);
	filter.with_counters = with_counters;
	sessions = keep_rows(dump_sessions(&filter), is_in_state, filter.state);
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
	uint64_t matched = 0;
	bool missed;

	no_options(argc, argv);
	filter = parse_filter(argv, command);
	for (size_t pair = 0; pair < pair_count(&filter); pair++) {
		json_object *reply = netlink_do(filtered_request(command, &filter, pair),
						matched_fields);

		matched += get_number(reply, "matched");
		json_object_put(reply);
	}
	missed = !matched && (filter.peer.count || filter.local.count || filter.tos != ANY_TOS);
	if (json_wanted)
		printf("{\"matched\":%" PRIu64 "}\n", matched);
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
