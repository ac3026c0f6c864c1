// SPDX-License-Identifier: GPL-2.0

#include <linux/slab.h>
#include <net/ipv6.h>

#include "object/allow.h"

/* A table is never empty, and never changes once it is published. */
struct rdsib_prefix_table {
	struct rcu_head rcu;
	unsigned int count;
	struct rdsib_prefix prefixes[];
};

void rdsib_allow_destroy(struct rdsib_allow_list *list)
{
	kvfree(rcu_replace_pointer(list->table, NULL, true));
}

bool rdsib_prefix_has_host_bits(const struct rdsib_prefix *prefix)
{
	struct in6_addr network;

	ipv6_addr_prefix(&network, &prefix->addr, prefix->len);
	return !ipv6_addr_equal(&network, &prefix->addr);
}

static bool prefixes_equal(const struct rdsib_prefix *a, const struct rdsib_prefix *b)
{
	return a->len == b->len && ipv6_addr_equal(&a->addr, &b->addr);
}

/* Publish the prefixes of @from, with @prefix added or taken out. It may be NULL for neither. */
static int publish_table(struct rdsib_allow_list *list, const struct rdsib_allow_list *from,
			 const struct rdsib_prefix *prefix, bool add)
{
	const struct rdsib_prefix_table *old = rcu_dereference_protected(from->table, true);
	unsigned int i, count = old ? old->count : 0;
	struct rdsib_prefix_table *table;
	int err = 0;

	table = kvzalloc(struct_size(table, prefixes, count + 1), GFP_KERNEL);
	if (!table)
		return -ENOMEM;
	for (i = 0; i < count; i++)
		if (!prefix || !prefixes_equal(prefix, &old->prefixes[i]))
			table->prefixes[table->count++] = old->prefixes[i];

	if (add) {
		err = table->count < count ? -EEXIST : count == RDSIB_MAX_PREFIXES ? -ENOSPC : 0;
		table->prefixes[table->count++] = *prefix;
	} else if (prefix && table->count == count) {
		err = -ENOENT;
	}
	if (err || !table->count) {
		kvfree(table);
		table = NULL;
	}
	if (!err)
		table = rcu_replace_pointer(list->table, table, true);
	kvfree_rcu(table, rcu);
	return err;
}

/* @list begins as a copy of @from, which no longer changes. */
int rdsib_allow_init(struct rdsib_allow_list *list, const struct rdsib_allow_list *from)
{
	mutex_init(&list->lock);
	return publish_table(list, from, NULL, false);
}

int rdsib_allow_change(struct rdsib_allow_list *list, const struct rdsib_prefix *prefix, bool add)
{
	int err;

	mutex_lock(&list->lock);
	err = publish_table(list, list, prefix, add);
	mutex_unlock(&list->lock);
	return err;
}

/* Returns false past the end of the list. */
bool rdsib_allow_get(const struct rdsib_allow_list *list, unsigned int index,
		     struct rdsib_prefix *prefix)
{
	const struct rdsib_prefix_table *table;
	bool found;

	rcu_read_lock();
	table = rcu_dereference(list->table);
	found = table && index < table->count;
	if (found)
		*prefix = table->prefixes[index];
	rcu_read_unlock();
	return found;
}

bool rdsib_allowed(const struct rdsib_allow_list *list, const struct in6_addr *addr)
{
	const struct rdsib_prefix_table *table;
	unsigned int i;
	bool allowed;

	rcu_read_lock();
	table = rcu_dereference(list->table);
	allowed = !table;
	for (i = 0; !allowed && i < table->count; i++)
		allowed = ipv6_prefix_equal(addr, &table->prefixes[i].addr, table->prefixes[i].len);
	rcu_read_unlock();
	return allowed;
}
