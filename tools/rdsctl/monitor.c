// SPDX-License-Identifier: GPL-2.0
/* rdsctl monitor. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "args.h"
#include "group.h"
#include "host.h"
#include "netlink.h"
#include "output.h"
#include "rdsctl.h"

/* Local time in ISO 8601, to the millisecond. */
static void add_time(json_object *notice)
{
	char seconds[24], zone[8], text[64];
	struct timespec now;
	struct tm local;

	clock_gettime(CLOCK_REALTIME, &now);
	localtime_r(&now.tv_sec, &local);
	strftime(seconds, sizeof(seconds), "%FT%T", &local);
	strftime(zone, sizeof(zone), "%z", &local);
	snprintf(text, sizeof(text), "%s.%03ld%s", seconds, now.tv_nsec / 1000000, zone);
	set_text(notice, "time", text);
}

static void print_session_notice(json_object *notice)
{
	const char *kind = get_text(notice, "notice");

	printf("%s  %s -> %s tos %s  ", get_text(notice, "time"), get_text(notice, "local"),
	       get_text(notice, "peer"), get_text(notice, "tos"));
	if (!strcmp(kind, "state"))
		printf("state %s", get_text(notice, "state"));
	else if (strstr(kind, "stall"))
		printf("%s port %s", kind, get_text(notice, "port") ?: "all");
	else
		fputs(kind, stdout);
	if (get(notice, "failure_text"))
		printf(": %s", get_text(notice, "failure_text"));
	putchar('\n');
}

static void print_member_notice(json_object *notice)
{
	printf("%s  group %s  %s %s", get_text(notice, "time"), group_name(notice).text,
	       get_text(notice, "notice"), group_member_name(notice).text);
	if (get(notice, "local"))
		printf(" (seen from %s tos %s)", get_text(notice, "local"),
		       get_text(notice, "tos"));
	if (get(notice, "reason"))
		printf(": %s", get_text(notice, "reason"));
	putchar('\n');
}

static void print_notice(json_object *notice)
{
	if (get(notice, "group"))
		set_text(notice, "notice", get(notice, "reason") ? "leave" : "join");
	add_time(notice);
	if (json_wanted)
		print_json(notice);
	else if (get(notice, "group"))
		print_member_notice(notice);
	else
		print_session_notice(notice);
	flush_output();
}

/* A session's notice that names no port concerns them all. */
static bool concerns(json_object *notice, const struct host *peer)
{
	if (get(notice, "group"))
		return group_is(notice, peer) || group_member_is(notice, peer);
	return host_matches(peer, get_text(notice, "peer")) &&
	       (!peer->port || !get(notice, "port") || get_number(notice, "port") == peer->port);
}

int monitor(int argc, char **argv)
{
	uint64_t left = UINT64_MAX;
	struct host peer = {};
	const char *word;

	while (next_option(argc, argv, ":c:", NULL) != -1)
		left = parse_count(optarg);
	word = next_word(argv);
	if (word)
		peer = parse_host("PEER", word);
	no_more_words(argv);

	netlink_subscribe();
	while (left) {
		json_object *notices = netlink_notices(), *notice;

		if (!notices) {
			warnx("events came faster than they were read, and some were lost");
			continue;
		}
		for_each_item(notice, notices) {
			if (left && concerns(notice, &peer)) {
				print_notice(notice);
				left--;
			}
		}
		json_object_put(notices);
	}
	return EXIT_SUCCESS;
}
