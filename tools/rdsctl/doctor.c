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

static void examine_traffic(struct watch *watch)
{
	unsigned int troubles = trouble_count();

	watch_run(watch);
	check_memlock(watch);
	check_frame_sizes(watch);
	check_waiting(watch);
	check_one_way(watch);
	check_counters(watch);
	check_peer_stalls(watch);
	check_local_stalls(watch);
	if (trouble_count() == troubles)
		step_ok("traffic", "in %.1f s, no port was stalled and nothing was dropped",
			watch->seconds);
	watch_free(watch);
}

static void examine_node(struct watch *watch)
{
	if (check_module() && check_ports() && check_adapters() && check_addresses() &&
	    check_listener() && check_limits())
		examine_traffic(watch);
}

static void examine_peer(struct probe *probe, int64_t timeout_us, struct watch *watch)
{
	watch->probe = probe;
	if (check_module() && check_ports() && check_adapters() && check_way(probe) &&
	    check_listener() && check_allow_list(&probe->peer) && check_limits() &&
	    check_ping(probe, timeout_us) &&
	    (!watch->port || check_socket(probe, watch->port, timeout_us)))
		examine_traffic(watch);
	if (probe->fd >= 0)
		probe_close(probe);
}

/* Needs neither the module nor IP, so it serves while a fabric is being set up. */
static bool examine_subnet(const struct address *gid, const char *port_name)
{
	if (!check_ports())
		return false;
	for_each_port(port)
		if (port->infiniband &&
		    (port_name ? !strcmp(port->name, port_name) : port_is_active(port)))
			return check_port_active(port) && check_subnet_path(port, gid, NULL);
	return step_broken("subnet", "RoCE has no subnet manager: run rdsctl doctor PEER",
			   "there is no InfiniBand port %s",
			   escaped(port_name ?: "that is active"));
}

static const char *optional_value(char **argv, const char *keyword, const char *what)
{
	if (!argv[optind] || !*expand_word(argv[optind], WORDS(keyword)))
		return NULL;
	next_word(argv);
	return needed_word(argv, what);
}

static void examine_gid(char **argv)
{
	struct address gid = parse_address("GID", needed_word(argv, "GID"));
	const char *port_name = optional_value(argv, "port", "DEVICE/PORT");

	no_more_words(argv);
	examine_subnet(&gid, port_name);
}

int doctor(int argc, char **argv)
{
	struct watch watch = { .duration_us = WATCH_US };
	int64_t timeout_us = PROBE_TIMEOUT_US;
	struct probe probe = { .fd = -1 };
	const char *word;
	int option;

	while ((option = next_option(argc, argv, ":W:i:", NULL)) != -1) {
		if (option == 'W')
			timeout_us = parse_seconds_as_us("-W", optarg, 0.001);
		else
			watch.duration_us = parse_seconds_as_us("-i", optarg, 0.1);
	}
	word = next_word(argv);
	if (!word) {
		examine_node(&watch);
	} else if (!strcmp(word, "gid")) {
		examine_gid(argv);
	} else {
		const char *local = optional_value(argv, "local", "ADDR");

		no_more_words(argv);
		watch.port = parse_ends(local, word, &probe.local, &probe.peer);
		examine_peer(&probe, timeout_us, &watch);
	}
	return report_finish();
}
