// SPDX-License-Identifier: GPL-2.0
/* rdsctl allow. Users count an IPv4 prefix's length in 32 bits, the module in 128. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "allow.h"
#include "args.h"
#include "host.h"
#include "netlink.h"
#include "output.h"
#include "rdsctl.h"

#define ADDRESS_BITS 128
#define MAX_ENTRIES 1024
#define ALL_ADMITTED "the allow list is empty, so all addresses are admitted"

static struct address entry_address(json_object *entry)
{
	struct address address = {};

	address_from_text(&address, get_text(entry, "address"));
	return address;
}

static unsigned int hidden_bits(const struct address *address)
{
	return address_is_ipv4(address) ? IPV4_PREFIX_BITS : 0;
}

static json_object *dump_entries(void)
{
	return netlink_dump(netlink_request(RDSIB_CMD_ALLOW_GET), allow_fields);
}

static struct address network_of(struct address address, unsigned int length)
{
	for (unsigned int bit = length; bit < ADDRESS_BITS; bit++)
		address.ip.s6_addr[bit / 8] &= ~(0x80 >> bit % 8);
	address.scope = 0;
	return address;
}

static bool covers(json_object *entry, const struct address *peer)
{
	struct address network = network_of(*peer, get_number(entry, "prefix_len"));
	struct address prefix = entry_address(entry);

	return address_equal(&network, &prefix);
}

static struct address_text prefix_text(json_object *entry)
{
	struct address address = entry_address(entry);
	struct address_text result;

	snprintf(result.text, sizeof(result.text), "%s/%u", get_text(entry, "address"),
		 (unsigned int)get_number(entry, "prefix_len") - hidden_bits(&address));
	return result;
}

bool allow_admits(const struct address *peer)
{
	json_object *entries = dump_entries(), *entry;
	bool admitted = !json_object_array_length(entries);

	for_each_item(entry, entries)
		admitted |= covers(entry, peer);
	json_object_put(entries);
	return admitted;
}

int allow_show(int argc, char **argv)
{
	json_object *entries, *entry;

	no_options(argc, argv);
	no_more_words(argv);
	entries = dump_entries();
	for_each_item(entry, entries) {
		struct address address = entry_address(entry);

		if (!json_wanted)
			puts(prefix_text(entry).text);
		set_number(entry, "prefix_len",
			   get_number(entry, "prefix_len") - hidden_bits(&address));
	}
	/* The remark goes to standard error, since scripts read each line as a prefix. */
	if (json_wanted)
		print_json(entries);
	else if (!json_object_array_length(entries))
		warnx(ALL_ADMITTED);
	json_object_put(entries);
	return EXIT_SUCCESS;
}

static void add_entry(json_object *entries, const struct address *address, unsigned int length)
{
	struct address network = network_of(*address, length);
	json_object *entry = json_object_new_object();

	set_text(entry, "address", address_text(&network).text);
	set_number(entry, "prefix_len", length);
	json_object_array_add(entries, entry);
	if (!address_equal(&network, address))
		warnx("%s has bits set beyond the prefix, so it is taken as %s",
		      address_text(address).text, prefix_text(entry).text);
}

static void parse_prefix(json_object *entries, char *text)
{
	struct host host = parse_host("PREFIX", strsep(&text, "/"));

	if (host.port)
		usage_error("a prefix takes no port: the list admits all ports or none");
	if (text && host.count > 1)
		usage_error("a name with several addresses takes no length");
	for_each_address(address, &host) {
		unsigned int hidden = hidden_bits(address), length = ADDRESS_BITS;

		if (text)
			length = hidden + parse_number("a prefix's length", text, 0,
						       ADDRESS_BITS - hidden);
		add_entry(entries, address, length);
	}
	free(host.addresses);
}

/* All are read before the first is used, so that a slip changes nothing. */
static json_object *parse_prefixes(int argc, char **argv)
{
	json_object *entries = json_object_new_array();

	no_options(argc, argv);
	for (char *word = needed_word(argv, "PREFIX"); word; word = next_word(argv))
		while (word)
			parse_prefix(entries, strsep(&word, ","));
	return entries;
}

/* Gives false if the list was that way already. */
static bool change_entry(uint8_t command, json_object *entry)
{
	struct nlmsghdr *request = netlink_request(command);
	struct address address = entry_address(entry);

	netlink_put_address(request, RDSIB_A_ALLOW_ADDRESS, &address);
	mnl_attr_put_u8(request, RDSIB_A_ALLOW_PREFIX_LEN, get_number(entry, "prefix_len"));
	return netlink_try(request, command == RDSIB_CMD_ALLOW_ADD ? EEXIST : ENOENT);
}

static int change_entries(uint8_t command, json_object *entries, bool must_change)
{
	int status = EXIT_SUCCESS;
	json_object *entry;

	for_each_item(entry, entries) {
		if (change_entry(command, entry) || !must_change)
			continue;
		warnx("%s is not on the list", prefix_text(entry).text);
		status = EXIT_FAILURE;
	}
	json_object_put(entries);
	return status;
}

static int finish(int status)
{
	if (json_wanted && status == EXIT_SUCCESS)
		puts("{}");
	return status;
}

static bool is_narrower(json_object *entry, const void *unused __attribute__((unused)))
{
	return get_number(entry, "prefix_len");
}

/*
 * Each change ends the links that the list then excludes. So on the way from or to an
 * empty list, ::/0 keeps all admitted, and no peer is cut off in passing.
 */
static void change_under_cover(uint8_t command, json_object *entries)
{
	size_t count = json_object_array_length(entries);
	json_object *cover = json_object_new_array(), *entry;
	bool wanted = false;

	add_entry(cover, &(struct address){}, 0);
	if (command == RDSIB_CMD_ALLOW_DEL)
		entries = keep_rows(entries, is_narrower, NULL);
	for_each_item(entry, entries)
		wanted |= !is_narrower(entry, NULL);
	if (count > 1 && count < MAX_ENTRIES)
		change_entries(RDSIB_CMD_ALLOW_ADD, json_object_get(cover), false);
	change_entries(command, entries, false);
	if (!wanted)
		change_entries(RDSIB_CMD_ALLOW_DEL, json_object_get(cover), false);
	json_object_put(cover);
}

int allow_add(int argc, char **argv)
{
	json_object *entries = parse_prefixes(argc, argv), *present = dump_entries();

	if (json_object_array_length(present))
		change_entries(RDSIB_CMD_ALLOW_ADD, entries, false);
	else
		change_under_cover(RDSIB_CMD_ALLOW_ADD, entries);
	json_object_put(present);
	return finish(EXIT_SUCCESS);
}

int allow_del(int argc, char **argv)
{
	return finish(change_entries(RDSIB_CMD_ALLOW_DEL, parse_prefixes(argc, argv), true));
}

int allow_flush(int argc, char **argv)
{
	no_options(argc, argv);
	no_more_words(argv);
	change_under_cover(RDSIB_CMD_ALLOW_DEL, dump_entries());
	if (!json_wanted)
		warnx(ALL_ADMITTED);
	return finish(EXIT_SUCCESS);
}
