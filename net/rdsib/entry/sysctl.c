// SPDX-License-Identifier: GPL-2.0
/* net.rds.* */

#include <linux/sysctl.h>

#include "entry/socket.h"

#define SYSCTL_PATH	"net/rds"

/* Read the setting, or parse a new value into *@value without storing it. */
static int handle_on_trial(rdsib_ctl_table *table, int write, void *buffer, size_t *len,
			   loff_t *position, unsigned int *value)
{
	struct ctl_table trial = *table;

	*value = READ_ONCE(*(unsigned int *)table->data);
	trial.data = value;
	return proc_douintvec_minmax(&trial, write, buffer, len, position);
}

static int handle_packet_size(rdsib_ctl_table *table, int write, void *buffer, size_t *len,
			      loff_t *position)
{
	unsigned int size;
	int err = handle_on_trial(table, write, buffer, len, position, &size);

	if (err || !write)
		return err;
	if (!rdsib_packet_size_valid(size))
		return -EINVAL;
	WRITE_ONCE(*(unsigned int *)table->data, size);
	return 0;
}

static int handle_linux_peers(rdsib_ctl_table *table, int write, void *buffer, size_t *len,
			      loff_t *position)
{
	struct rdsib_net *ns = container_of(table->data, struct rdsib_net, tunables.linux_peers);
	unsigned int on;
	int err = handle_on_trial(table, write, buffer, len, position, &on);

	return err || !write ? err : rdsib_net_set_linux_peers(ns, on);
}

/* A raised budget may end stalls. */
static int handle_node(rdsib_ctl_table *table, int write, void *buffer, size_t *len,
		       loff_t *position)
{
	int err = proc_douintvec_minmax(table, write, buffer, len, position);

	if (write) {
		rdsib_pressure_changed();
		rdsib_grants_wake();
	}
	return err;
}

#define RANGE(name, place, handler, least, most) {	\
	.procname = #name,				\
	.data = place,					\
	.maxlen = sizeof(unsigned int),			\
	.mode = 0644,					\
	.proc_handler = handler,			\
	.extra1 = &(unsigned int) { least },		\
	.extra2 = &(unsigned int) { most },		\
},

#define CONSTANT(name, value) {				\
	.procname = #name,				\
	.data = &(int) { value },			\
	.maxlen = sizeof(int),				\
	.mode = 0444,					\
	.proc_handler = proc_dointvec,			\
},

/* Here .data is an offset in the namespace's tunables. */
#define NET_RANGE(name, initial, least, most)						\
	RANGE(name, (void *)offsetof(struct rdsib_net_tunables, name), proc_douintvec_minmax, \
	      least, most)
#define NODE_RANGE(name, initial, least, most)						\
	RANGE(name, &rdsib_node_tunables.name, handle_node, least, most)

static const struct ctl_table net_template[] = {
	RDSIB_NET_TUNABLES(NET_RANGE)
	CONSTANT(pf_rds, PF_RDS)
	CONSTANT(sol_rds, SOL_RDS)
	RDSIB_SYSCTL_TABLE_END
};

static struct ctl_table node_table[] = {
	RDSIB_NODE_TUNABLES(NODE_RANGE)
	RDSIB_SYSCTL_TABLE_END
};

static struct ctl_table_header *node_header;

/* The limits protect the whole node, so the owner of a user namespace may not lift them. */
int rdsib_sysctl_net_init(struct rdsib_net *ns)
{
	struct ctl_table *table;
	int i;

	if (ns->net->user_ns != &init_user_ns)
		return 0;
	table = kmemdup(net_template, sizeof(net_template), GFP_KERNEL);
	if (!table)
		return -ENOMEM;
	for (i = 0; i < sizeof(ns->tunables) / sizeof(unsigned int); i++) {
		table[i].data = (u8 *)&ns->tunables + (size_t)table[i].data;
		if (table[i].data == &ns->tunables.packet_size)
			table[i].proc_handler = handle_packet_size;
		if (table[i].data == &ns->tunables.linux_peers)
			table[i].proc_handler = handle_linux_peers;
	}

	ns->sysctls = register_net_sysctl_sz(ns->net, SYSCTL_PATH, table, ARRAY_SIZE(net_template));
	if (ns->sysctls)
		return 0;
	kfree(table);
	return -ENOMEM;
}

void rdsib_sysctl_net_exit(struct rdsib_net *ns)
{
	const struct ctl_table *table;

	if (!ns->sysctls)
		return;
	table = ns->sysctls->ctl_table_arg;
	unregister_net_sysctl_table(ns->sysctls);
	kfree(table);
}

int __init rdsib_sysctl_init(void)
{
	node_header = register_net_sysctl(&init_net, SYSCTL_PATH, node_table);
	return node_header ? 0 : -ENOMEM;
}

void rdsib_sysctl_exit(void)
{
	unregister_net_sysctl_table(node_header);
}
