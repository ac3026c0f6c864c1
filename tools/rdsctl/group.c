// SPDX-License-Identifier: GPL-2.0
/* rdsctl group show. */
#include <stdlib.h>

#include "args.h"
#include "group.h"
#include "netlink.h"
#include "output.h"
#include "rdsctl.h"

struct filter {
	struct host group, member;
};

struct address_text group_name(json_object *member)
{
	return endpoint_text(get_text(member, "group"), get_number(member, "group_port"));
}

struct address_text group_member_name(json_object *member)
{
	return endpoint_text(scoped_address(member, "address").text, get_number(member, "port"));
}

bool group_is(json_object *member, const struct host *host)
{
	return host_matches(host, get_text(member, "group")) &&
	       (!host->port || get_number(member, "group_port") == host->port);
}

bool group_member_is(json_object *member, const struct host *host)
{
	return host_matches(host, get_text(member, "address")) &&
	       (!host->port || get_number(member, "port") == host->port);
}

static bool is_multicast(const struct address *address)
{
	return address_is_ipv4(address) ? IN_MULTICAST(ntohl(address->ip.s6_addr32[3])) :
					  IN6_IS_ADDR_MULTICAST(&address->ip);
}

/* A member's address in this place would match nothing, and look like an empty group. */
static struct host parse_group(const char *text)
{
	struct host group = parse_host("GROUP", text);

	for_each_address(address, &group)
		if (!is_multicast(address))
			usage_error("GROUP must be a multicast address, not \"%s\"", escaped(text));
	return group;
}

static struct filter parse_filter(char **argv)
{
	struct filter filter = {};
	const char *word;

	while ((word = next_word(argv))) {
		if (*expand_word(word, WORDS("member")))
			filter.member = parse_local_host("ADDR", needed_word(argv, "ADDR"));
		else if (!filter.group.count)
			filter.group = parse_group(word);
		else
			unexpected_word(word);
	}
	return filter;
}

static bool matches(json_object *member, const void *data)
{
	const struct filter *filter = data;

	return group_is(member, &filter->group) && group_member_is(member, &filter->member);
}

static int by_member(const void *left, const void *right)
{
	return compare_by(left, right, "group") ?: compare_by(left, right, "group_port") ?:
	       compare_by(left, right, "address") ?: compare_by(left, right, "scope") ?:
	       compare_by(left, right, "port");
}

static int by_member_and_session(const void *left, const void *right)
{
	return by_member(left, right) ?: compare_by(left, right, "local") ?:
	       compare_by(left, right, "tos");
}

/* Move @entry's session, if it has one, to the list of @member, which may be @entry itself. */
static void move_session(json_object *entry, json_object *member)
{
	json_object *session;

	if (!get(entry, "local"))
		return;
	session = json_object_new_object();
	set_text(session, "local", get_text(entry, "local"));
	set_number(session, "tos", get_number(entry, "tos"));
	json_object_array_add(get(member, "session"), session);
	json_object_object_del(entry, "local");
	json_object_object_del(entry, "tos");
}

/* The module has an entry for each session that has told of a member. This frees @entries. */
static json_object *merge_sessions(json_object *entries)
{
	json_object *members = json_object_new_array(), *member = NULL, *entry;

	json_object_array_sort(entries, by_member_and_session);
	for_each_item(entry, entries) {
		if (!member || by_member(&member, &entry)) {
			member = entry;
			json_object_object_add(member, "session", json_object_new_array());
			json_object_array_add(members, json_object_get(member));
		}
		move_session(entry, member);
	}
	json_object_put(entries);
	return members;
}

static void cell_name(FILE *out, json_object *member, const char *key)
{
	fputs(strcmp(key, "group") ? group_member_name(member).text : group_name(member).text, out);
}

static void cell_sessions(FILE *out, json_object *member, const char *key)
{
	const char *comma = "";
	json_object *session;

	for_each_item(session, get(member, key)) {
		fprintf(out, "%s%s tos %s", comma, get_text(session, "local"),
			get_text(session, "tos"));
		comma = ", ";
	}
	if (!*comma)
		fputs("local", out);
}

static const struct column member_columns[] = {
	{ "GROUP", "group", cell_name, LEFT },
	{ "MEMBER", "address", cell_name, LEFT },
	{ "SEEN FROM", "session", cell_sessions, LEFT },
	{}
};

int group_show(int argc, char **argv)
{
	struct filter filter;
	json_object *members;

	no_options(argc, argv);
	filter = parse_filter(argv);
	members = netlink_dump(netlink_request(RDSIB_CMD_MEMBER_GET), member_fields);
	members = merge_sessions(keep_rows(members, matches, &filter));
	print_rows(members, member_columns);
	json_object_put(members);
	return EXIT_SUCCESS;
}
