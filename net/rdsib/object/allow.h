/* SPDX-License-Identifier: GPL-2.0 */
/* The prefixes with which this node has links. An empty list allows all. */
#ifndef _RDSIB_ALLOW_H
#define _RDSIB_ALLOW_H

#include <linux/in6.h>
#include <linux/mutex.h>

#define RDSIB_MAX_PREFIXES	1024

struct rdsib_prefix {
	struct in6_addr addr;
	u8 len;
};

struct rdsib_allow_list {
	struct mutex lock;			/* for changes; readers use RCU */
	struct rdsib_prefix_table __rcu *table;
};

int rdsib_allow_init(struct rdsib_allow_list *list, const struct rdsib_allow_list *from);
void rdsib_allow_destroy(struct rdsib_allow_list *list);
int rdsib_allow_change(struct rdsib_allow_list *list, const struct rdsib_prefix *prefix, bool add);
bool rdsib_allow_get(const struct rdsib_allow_list *list, unsigned int index,
		     struct rdsib_prefix *prefix);
bool rdsib_allowed(const struct rdsib_allow_list *list, const struct in6_addr *addr);
bool rdsib_prefix_has_host_bits(const struct rdsib_prefix *prefix);

#endif
