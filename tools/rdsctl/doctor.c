// SPDX-License-Identifier: GPL-2.0
/* rdsctl doctor: the order of the steps. */
#include <string.h>

#include "args.h"
#include "doctor.h"
#include "host.h"
#include "output.h"
#include "rdsctl.h"
#include "report.h"
#include "subnet.h"

static bool examine_node(void)
{
	return check_module() && check_ports() && check_addresses() && check_listener();
}

static bool examine_peer(struct probe *probe, int64_t timeout_us)
{
	bool healthy = check_module() && check_ports() && check_way(probe) && check_listener() &&
		       check_allow_list(&probe->peer) && check_ping(probe, timeout_us);

	if (probe->fd >= 0)
		probe_close(probe);
	return healthy;
}

/* Needs neither the module nor IP, so it serves while a fabric is being set up. */
static bool examine_subnet(const struct address *gid, const char *port_name)
{
	if (!check_ports())
		return false;
	for_each_port(port)
		if (port->infiniband &&
		    (port_name ? !strcmp(port->name, port_name) : port_is_active(port)))
			return check_port_active(port) && check_subnet_path(port, gid);
	return step_broken("subnet", "RoCE has no subnet manager: run rdsctl doctor PEER",
			   "there is no InfiniBand port %s", escaped(port_name ?: "that is active"));
}

static const char *optional_value(char **argv, const char *keyword, const char *what)
{
	if (!argv[optind] || !*expand_word(argv[optind], WORDS(keyword)))
		return NULL;
	next_word(argv);
	return needed_word(argv, what);
}

int doctor(int argc, char **argv)
{
	int64_t timeout_us = PROBE_TIMEOUT_US;
	struct probe probe = { .fd = -1 };
	const char *word, *peer;

	while (next_option(argc, argv, ":W:", NULL) != -1)
		timeout_us = parse_seconds_as_us("-W", optarg, 0.001);
	if (!argv[optind])
		return report_finish(examine_node());

	word = optional_value(argv, "gid", "GID");
	if (word) {
		struct address gid = parse_address("GID", word);

		word = optional_value(argv, "port", "DEVICE/PORT");
		no_more_words(argv);
		return report_finish(examine_subnet(&gid, word));
	}

	peer = next_word(argv);
	word = optional_value(argv, "local", "ADDR");
	no_more_words(argv);
	parse_ends(word, peer, &probe.local, &probe.peer);
	return report_finish(examine_peer(&probe, timeout_us));
}
