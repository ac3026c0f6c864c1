// SPDX-License-Identifier: GPL-2.0

#include <linux/slab.h>
#include <net/ipv6.h>

#include "object/allow.h"

void rdsib_allow_init(struct rdsib_allow_list *list)
{
	mutex_init(&list->lock);
}

void rdsib_allow_destroy(struct rdsib_allow_list *list)
{
	kfree(list->prefixes);
}

static unsigned int index_of(const struct rdsib_allow_list *list, const struct rdsib_prefix *prefix)
{
	unsigned int i;

	for (i = 0; i < list->count; i++)
		if (list->prefixes[i].len == prefix->len &&
		    ipv6_addr_equal(&list->prefixes[i].addr, &prefix->addr))
			break;
	return i;
}

static int add(struct rdsib_allow_list *list, const struct rdsib_prefix *prefix)
{
	struct rdsib_prefix *grown;

	if (index_of(list, prefix) < list->count)
		return -EEXIST;
	if (list->count == RDSIB_MAX_PREFIXES)
		return -ENOSPC;
	grown = krealloc_array(list->prefixes, list->count + 1, sizeof(*grown), GFP_KERNEL);
	if (!grown)
		return -ENOMEM;
	list->prefixes = grown;
	list->prefixes[list->count++] = *prefix;
	return 0;
}

int rdsib_allow_add(struct rdsib_allow_list *list, const struct rdsib_prefix *prefix)
{
	int err;

	mutex_lock(&list->lock);
	err = add(list, prefix);
	mutex_unlock(&list->lock);
	return err;
}

int rdsib_allow_del(struct rdsib_allow_list *list, const struct rdsib_prefix *prefix)
{
	int err = -ENOENT;
	unsigned int i;

	mutex_lock(&list->lock);
	i = index_of(list, prefix);
	if (i < list->count) {
		list->count--;
		memmove(&list->prefixes[i], &list->prefixes[i + 1],
			(list->count - i) * sizeof(*prefix));
		err = 0;
	}
	mutex_unlock(&list->lock);
	return err;
}

/* Returns false past the end of the list. */
bool rdsib_allow_get(struct rdsib_allow_list *list, unsigned int index, struct rdsib_prefix *prefix)
{
	bool found;

	mutex_lock(&list->lock);
	found = index < list->count;
	if (found)
		*prefix = list->prefixes[index];
	mutex_unlock(&list->lock);
	return found;
}

bool rdsib_allowed(struct rdsib_allow_list *list, const struct in6_addr *addr)
{
	unsigned int i;
	bool allowed;

	mutex_lock(&list->lock);
	allowed = !list->count;
	for (i = 0; i < list->count && !allowed; i++)
		allowed = ipv6_prefix_equal(addr, &list->prefixes[i].addr, list->prefixes[i].len);
	mutex_unlock(&list->lock);
	return allowed;
}
