/* SPDX-License-Identifier: GPL-2.0 */
/* What each network namespace has of its own. */
#ifndef _RDSIB_NETNS_H
#define _RDSIB_NETNS_H

#include <linux/rhashtable-types.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>
#include <net/netns/generic.h>

#include "object/account.h"
#include "object/allow.h"
#include "object/stats.h"
#include "object/tunables.h"

struct rdsib_net {
	struct net *net;
	struct rdsib_net_tunables tunables;
	struct rdsib_stats __percpu *stats;
	struct rdsib_allow_list allow;
	struct rhashtable ports;
	struct xarray sockets;		/* the port of each, bound or not */
	struct mutex listing;		/* lets one listing at a time use the queues' bookmarks */
	struct rdsib_payer payer;
	struct work_struct alarm;	/* see rdsib_pressure_alarm() */
	u64 node_id;			/* tells peers whether these sockets are the same */
	struct ctl_table_header *sysctls;

	struct rhashtable sessions;
	struct xarray session_ids;
	atomic_t nr_sessions;		/* in the tables */
	atomic_t nr_alive;		/* not yet freed */
	struct list_head evictable[2];	/* table.c's, by proto.introduced */

	struct mutex lock;		/* guards the listener and its users */
	struct rdsib_listener *listener;
	unsigned int listener_users;
	unsigned long deserted_at;	/* in jiffies */
	bool deserted;			/* its last socket on an adapter has closed */
	bool leaving;
};

#define rdsib_tunable(ns, name)		READ_ONCE((ns)->tunables.name)

extern unsigned int rdsib_net_id;

static inline struct rdsib_net *rdsib_net(const struct net *net)
{
	return net_generic(net, rdsib_net_id);
}

static inline void rdsib_net_count_n(struct rdsib_net *ns, enum rdsib_counter counter, u64 n)
{
	this_cpu_add(ns->stats->value[counter], n);
}

#define rdsib_net_count(ns, counter)	rdsib_net_count_n(ns, counter, 1)

int rdsib_net_init(struct net *net, const struct rdsib_allow_list *allow);
void rdsib_net_apply_allow_list(struct rdsib_net *ns);
void rdsib_net_exit(struct net *net);
int rdsib_net_listen(struct rdsib_net *ns);
void rdsib_net_unlisten(struct rdsib_net *ns);
int rdsib_net_half_open(struct rdsib_net *ns);
bool rdsib_net_may_be_pinned(const struct rdsib_net *ns);

#endif
