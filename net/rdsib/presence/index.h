/* SPDX-License-Identifier: GPL-2.0 */
/* An index is a tree sorted by the bytes of its keys, so it can be walked by a prefix of them. */
#ifndef _RDSIB_INDEX_H
#define _RDSIB_INDEX_H

#include <linux/rbtree.h>
#include <linux/string.h>

struct rdsib_entry {
	struct rb_node rb;
	const void *key;
	size_t len;
};

static inline struct rdsib_entry *rdsib_entry_of(const struct rb_node *node)
{
	return rb_entry_safe(node, struct rdsib_entry, rb);
}

static inline bool rdsib_entry_less(struct rb_node *a, const struct rb_node *b)
{
	return memcmp(rdsib_entry_of(a)->key, rdsib_entry_of(b)->key, rdsib_entry_of(a)->len) < 0;
}

/* @key has no padding, and lasts as long as the entry. */
static inline void rdsib_index_add(struct rb_root *index, struct rdsib_entry *entry,
				   const void *key, size_t len)
{
	entry->key = key;
	entry->len = len;
	rb_add(&entry->rb, index, rdsib_entry_less);
}

/* Returns the first entry whose key begins with these bytes or with greater ones. */
static inline struct rb_node *rdsib_index_from(const struct rb_root *index, const void *key,
					       size_t len)
{
	struct rb_node *node = index->rb_node, *found = NULL;

	while (node) {
		if (memcmp(rdsib_entry_of(node)->key, key, len) >= 0)
			found = node;
		node = found == node ? node->rb_left : node->rb_right;
	}
	return found;
}

static inline struct rb_node *rdsib_index_match(struct rb_node *node, const void *key, size_t len)
{
	return node && !memcmp(rdsib_entry_of(node)->key, key, len) ? node : NULL;
}

/* These are for structs whose entry is called "entry". */
#define rdsib_indexed(node, type)	rb_entry_safe(node, type, entry.rb)

#define rdsib_index_find(index, key, type) \
	rdsib_indexed(rdsib_index_match(rdsib_index_from(index, key, sizeof(*(key))), key, \
					sizeof(*(key))), type)

/* Walk the entries whose keys begin with *@prefix. The body must not remove the present one. */
#define rdsib_index_for_each(at, index, prefix)						\
	for (at = rdsib_index_find(index, prefix, typeof(*at)); at;			\
	     at = rdsib_indexed(rdsib_index_match(rb_next(&at->entry.rb), prefix,	\
						  sizeof(*(prefix))), typeof(*at)))

#define rdsib_index_for_all(at, index)					\
	for (at = rdsib_indexed(rb_first(index), typeof(*at)); at;	\
	     at = rdsib_indexed(rb_next(&at->entry.rb), typeof(*at)))

#endif
