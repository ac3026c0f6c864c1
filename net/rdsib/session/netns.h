/* SPDX-License-Identifier: GPL-2.0 */
/* What each network namespace has of its own. */
#ifndef _RDSIB_NETNS_H
#define _RDSIB_NETNS_H

#include <linux/rhashtable-types.h>
#include <linux/xarray.h>
#include <net/netns/generic.h>

#include "object/allow.h"
#include "object/stats.h"
#include "object/tunables.h"

struct rdsib_net {
	struct net *net;
	struct rdsib_net_tunables tunables;
	struct rdsib_stats __percpu *stats;
	struct rdsib_allow_list allow;
	struct rhashtable ports;
	struct xarray sockets;		/* of struct sock, for dumps */
	struct ctl_table_header *sysctls;

	struct rhashtable sessions;
	struct xarray session_ids;
	atomic_t nr_sessions;		/* in the tables */
	atomic_t nr_alive;		/* not yet freed */
	struct list_head evictable;	/* table.c's */

	struct mutex lock;		/* guards the listener and its users */
	struct rdsib_listener *listener;
	unsigned int listener_users;
	unsigned long deserted_at;	/* in jiffies */
	bool deserted;			/* its last socket on an adapter has closed */
	bool leaving;
};

#define rdsib_tunable(ns, name)		READ_ONCE((ns)->tunables.name)
#define rdsib_net_count(ns, counter)	this_cpu_inc((ns)->stats->value[counter])

extern unsigned int rdsib_net_id;

static inline struct rdsib_net *rdsib_net(const struct net *net)
{
	return net_generic(net, rdsib_net_id);
}

int rdsib_net_init(struct net *net);
void rdsib_net_exit(struct net *net);
int rdsib_net_listen(struct rdsib_net *ns);
void rdsib_net_unlisten(struct rdsib_net *ns);
int rdsib_net_half_open(struct rdsib_net *ns);
bool rdsib_net_may_be_pinned(const struct rdsib_net *ns);

#endif
