/* SPDX-License-Identifier: GPL-2.0 */
/* What each network namespace has of its own. */
#ifndef _RDSIB_NET_H
#define _RDSIB_NET_H

#include <linux/random.h>
#include <linux/rhashtable-types.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>
#include <net/netns/generic.h>

#include "object/account.h"
#include "object/allow.h"
#include "object/stats.h"
#include "object/tunables.h"

/* Writer: session/table.c. */
struct rdsib_table {
	struct rhashtable by_key;
	struct xarray by_id;
	atomic_t nr_sessions;
	atomic_t nr_alive;		/* sessions that are not yet freed */
	struct list_head evictable[2];	/* indexed by rdsib_channel_known() */
};

struct rdsib_net {
	struct net *net;
	struct rdsib_net_tunables tunables;
	struct rdsib_stats __percpu *stats;
	struct rdsib_allow_list allow;
	struct rdsib_table sessions;
	struct rhashtable ports;
	struct xarray inboxes;		/* of groups, by their ids */
	struct rdsib_directory *directory;	/* the folder presence/ alone sees into it */
	struct xarray sockets;		/* the port of each socket, bound or not */
	struct mutex listing;		/* lets one listing at a time use the queues' bookmarks */
	struct rdsib_payer payer;
	struct work_struct alarm;	/* tells every session that a share is overdrawn */
	u64 node_id;			/* tells peers whether these sockets are the same */
	struct ctl_table_header *sysctls;

	struct mutex lock;		/* guards the listener and its users */
	struct rdsib_listener *listener;
	struct rdsib_listener *foreign_listener;	/* beside it, with linux_peers */
	unsigned int listener_users;
	unsigned long deserted_at;	/* in jiffies */
	bool deserted;			/* the last socket on an adapter has closed */
	bool leaving;
};

#define rdsib_tunable(ns, name)		READ_ONCE((ns)->tunables.name)
#define rdsib_net_count_n(ns, counter, n) this_cpu_add((ns)->stats->value[counter], n)
#define rdsib_net_count(ns, counter)	rdsib_net_count_n(ns, counter, 1)

extern unsigned int rdsib_net_id;

static inline struct rdsib_net *rdsib_net(const struct net *net)
{
	return net_generic(net, rdsib_net_id);
}

/* The wire uses 0 for an unknown node or incarnation. */
static inline u64 rdsib_random_id(void)
{
	return get_random_u64() ?: 1;
}

/*
 * A link pins its namespace, and orphans must not. So once the sockets are gone, all
 * links are dropped together for one second in three, in which the namespace may die.
 */
static inline bool rdsib_net_may_be_pinned(const struct rdsib_net *ns)
{
	return !READ_ONCE(ns->deserted) || (jiffies - READ_ONCE(ns->deserted_at)) / HZ % 3 < 2;
}

#endif
