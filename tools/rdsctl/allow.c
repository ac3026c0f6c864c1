// SPDX-License-Identifier: GPL-2.0
/* rdsctl allow. Users count an IPv4 prefix's length in 32 bits, the module in 128. */
#include <stdlib.h>
#include <string.h>

#include "allow.h"
#include "args.h"
#include "netlink.h"
#include "output.h"
#include "rdsctl.h"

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

static bool covers(json_object *entry, const struct address *peer)
{
	struct address prefix = entry_address(entry);

	for (unsigned int bit = 0; bit < get_number(entry, "prefix_len"); bit++)
		if ((prefix.ip.s6_addr[bit / 8] ^ peer->ip.s6_addr[bit / 8]) & 0x80 >> bit % 8)
			return false;
	return true;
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

		set_number(entry, "prefix_len",
			   get_number(entry, "prefix_len") - hidden_bits(&address));
		if (!json_wanted)
			printf("%s/%s\n", get_text(entry, "address"), get_text(entry, "prefix_len"));
	}
	if (json_wanted)
		print_json(entries);
	json_object_put(entries);
	return EXIT_SUCCESS;
}

static int change_list(int argc, char **argv, uint8_t command)
{
	unsigned int length = 128, hidden;
	struct nlmsghdr *request;
	struct address address;
	char *text;

	no_options(argc, argv);
	text = needed_word(argv, "PREFIX");
	no_more_words(argv);
	address = parse_address("a prefix's address", strsep(&text, "/"));
	hidden = hidden_bits(&address);
	if (text)
		length = hidden + parse_number("a prefix's length", text, 0, 128 - hidden);

	request = netlink_request(command);
	netlink_put_address(request, RDSIB_A_ALLOW_ADDRESS, &address);
	mnl_attr_put_u8(request, RDSIB_A_ALLOW_PREFIX_LEN, length);
	netlink_do(request, NULL);
	if (json_wanted)
		puts("{}");
	return EXIT_SUCCESS;
}

int allow_add(int argc, char **argv)
{
	return change_list(argc, argv, RDSIB_CMD_ALLOW_ADD);
}

int allow_del(int argc, char **argv)
{
	return change_list(argc, argv, RDSIB_CMD_ALLOW_DEL);
}
