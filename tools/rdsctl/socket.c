// SPDX-License-Identifier: GPL-2.0
/* rdsctl socket show. */
#include <stdlib.h>
#include <string.h>

#include "args.h"
#include "host.h"
#include "netlink.h"
#include "output.h"
#include "owner.h"
#include "rdsctl.h"
#include "socket.h"

#define ANY (-1)

struct filter {
	struct host local;
	int64_t port, pid, uid;
	bool stalled;
};

static struct filter parse_filter(char **argv)
{
	struct filter filter = { .port = ANY, .pid = ANY, .uid = ANY };
	const char *word;

	while ((word = next_word(argv))) {
		const char *key = expand_word(word, WORDS("port", "pid", "uid", "stalled"));

		if (!strcmp(key, "port")) {
			filter.port = parse_number(key, needed_word(argv, "the port"), 0, 65535);
		} else if (!strcmp(key, "pid")) {
			filter.pid = parse_number(key, needed_word(argv, "the pid"), 1, INT32_MAX);
		} else if (!strcmp(key, "uid")) {
			filter.uid = parse_number(key, needed_word(argv, "the uid"), 0, ~0U);
		} else if (!strcmp(key, "stalled")) {
			filter.stalled = true;
		} else if (!filter.local.count) {
			filter.local = parse_local_host("ADDR", word);
			filter.port = filter.local.port ?: filter.port;
		} else {
			unexpected_word(word);
		}
	}
	return filter;
}

static bool has_number(json_object *object, const char *key, int64_t wanted)
{
	return wanted == ANY || get_number(object, key) == (uint64_t)wanted;
}

static bool is_held_by(json_object *socket, int64_t pid)
{
	json_object *process;

	for_each_item(process, get(socket, "process"))
		if (has_number(process, "pid", pid))
			return true;
	return pid == ANY;
}

static bool matches(json_object *socket, const void *data)
{
	const struct filter *filter = data;

	return host_matches(&filter->local, get_text(socket, "local")) &&
	       has_number(socket, "local_port", filter->port) &&
	       has_number(socket, "uid", filter->uid) && is_held_by(socket, filter->pid) &&
	       (!filter->stalled || get_flag(socket, "stalled"));
}

static void cell_endpoint(FILE *out, json_object *socket, const char *key)
{
	const char *port_key = strcmp(key, "local") ? "peer_port" : "local_port";

	fputs(endpoint_text(get_text(socket, key), get_number(socket, port_key)).text, out);
}

static void cell_stalled(FILE *out, json_object *socket, const char *key)
{
	fputs(get_flag(socket, key) ? "yes" : "no", out);
}

static void cell_processes(FILE *out, json_object *socket, const char *key)
{
	const char *comma = "";
	json_object *process;

	for_each_item(process, get(socket, key)) {
		fprintf(out, "%s%s[%s]", comma, get_text(process, "name"),
			get_text(process, "pid"));
		comma = ",";
	}
}

static const struct column socket_columns[] = {
	{ "LOCAL", "local", cell_endpoint, LEFT },
	{ "PEER", "peer", cell_endpoint, LEFT },
	{ "TOS", "tos", cell_text, RIGHT },
	{ "RECV-Q", "recv_bytes", cell_bytes, RIGHT },
	{ "MEMORY", "recv_memory", cell_bytes, RIGHT },
	{ "RCVBUF", "rcvbuf", cell_bytes, RIGHT },
	{ "SEND-Q", "send_bytes", cell_bytes, RIGHT },
	{ "SNDBUF", "sndbuf", cell_bytes, RIGHT },
	{ "STALLED", "stalled", cell_stalled, LEFT },
	{ "UID", "uid", cell_text, RIGHT },
	{ "PROCESS", "process", cell_processes, LEFT },
	{}
};

static int by_local_address(const void *left, const void *right)
{
	return compare_by(left, right, "local") ?: compare_by(left, right, "local_port");
}

json_object *socket_list(void)
{
	return netlink_dump(netlink_request(RDSIB_CMD_SOCKET_GET), socket_fields);
}

int socket_show(int argc, char **argv)
{
	struct filter filter;
	json_object *sockets;

	no_options(argc, argv);
	filter = parse_filter(argv);
	sockets = socket_list();
	add_owners(sockets);
	sockets = keep_rows(sockets, matches, &filter);
	json_object_array_sort(sockets, by_local_address);
	print_rows(sockets, socket_columns);
	json_object_put(sockets);
	return EXIT_SUCCESS;
}
