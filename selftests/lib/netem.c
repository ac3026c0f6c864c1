// SPDX-License-Identifier: GPL-2.0
#include "netem.h"

#include "netlink.h"
#include "system.h"

#define NETEM	"exec tc qdisc %s dev '%s' root netem %s"

static void on_both_nodes(const char *verb, const char *options, const char *undoing_verb)
{
	for (enum node node = HERE; node <= PEER; node++) {
		const struct interface port = interface_of(node);

		shell(node, NETEM, verb, port.name, options);
		defer_shell(node, NETEM, undoing_verb, port.name, "delay 0 loss 0%");
	}
}

/* A qdisc that comes or goes can break soft-RoCE, so that happens with no session. */
void prepare_netem(void)
{
	setting("RDSIB_GUEST");
	close_all_sessions(HERE);
	on_both_nodes("add", "", "del");
	close_all_sessions(HERE);
}

void set_netem(const char *options)
{
	on_both_nodes("change", options, "change");
}
