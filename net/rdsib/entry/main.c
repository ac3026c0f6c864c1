// SPDX-License-Identifier: GPL-2.0
/* Reliable Datagram Sockets over RDMA: loading and unloading. */

#include <linux/module.h>

#include "entry/netlink.h"
#include "version.h"

static ushort port = 6556;
module_param(port, ushort, 0444);
MODULE_PARM_DESC(port, "The rdma_cm port to listen on and to connect to; equal on all nodes");

static int __net_init net_init(struct net *net)
{
	struct rdsib_net *ns = rdsib_net(net);
	int err = rdsib_directory_init(ns, rdsib_netlink_member_notice);

	if (err)
		return err;
	err = rdsib_net_init(net, &rdsib_initial_allow_list);
	if (err)
		goto exit_directory;
	err = rdsib_sysctl_net_init(ns);
	if (!err)
		return 0;
	rdsib_net_exit(net);
exit_directory:
	rdsib_directory_exit(ns);
	return err;
}

static void __net_exit net_exit(struct net *net)
{
	rdsib_sysctl_net_exit(rdsib_net(net));
	rdsib_directory_stop(rdsib_net(net));
	rdsib_net_exit(net);
	rdsib_directory_exit(rdsib_net(net));
}

static struct pernet_operations net_operations = {
	.init = net_init,
	.exit = net_exit,
	.id = &rdsib_net_id,
	.size = sizeof(struct rdsib_net),
};

static int __init sessions_init(void)
{
	return rdsib_sessions_init(port, rdsib_netlink_notice, rdsib_directory_noted);
}

static int __init namespaces_init(void)
{
	return register_pernet_subsys(&net_operations);
}

static void namespaces_exit(void)
{
	unregister_pernet_subsys(&net_operations);
}

/* The family comes first, so that a clash with Linux's rds is named before any other. */
static const struct {
	int (*init)(void);
	void (*exit)(void);
} steps[] __refconst = {
	{ rdsib_socket_init, rdsib_socket_exit },
	{ rdsib_budget_init, rdsib_budget_exit },
	{ rdsib_region_table_init, rdsib_region_table_exit },
	{ rdsib_loans_init, rdsib_loans_exit },
	{ sessions_init, rdsib_sessions_exit },
	{ namespaces_init, namespaces_exit },
	{ rdsib_addresses_init, rdsib_addresses_exit },
	{ rdsib_sysctl_init, rdsib_sysctl_exit },
	{ rdsib_netlink_init, rdsib_netlink_exit },
};

static void undo_steps(int count)
{
	while (count--)
		steps[count].exit();
}

static int __init rdsib_init(void)
{
	int done, err;

	if (!port) {
		pr_err("port must not be 0\n");
		return -EINVAL;
	}
	for (done = 0; done < ARRAY_SIZE(steps); done++) {
		err = steps[done].init();
		if (err) {
			undo_steps(done);
			/* modprobe takes EEXIST to mean that we are loaded already. */
			return err == -EEXIST ? -EBUSY : err;
		}
	}
	return 0;
}

static void __exit rdsib_exit(void)
{
	undo_steps(ARRAY_SIZE(steps));
}

module_init(rdsib_init);
module_exit(rdsib_exit);

/* No net-pf-21 alias: an unprivileged socket() must not load this. */
MODULE_DESCRIPTION("Reliable Datagram Sockets over InfiniBand, RoCE and iWARP");
MODULE_LICENSE("GPL");
MODULE_VERSION(RDSIB_VERSION);
