/* SPDX-License-Identifier: GPL-2.0 */
/* Trees keyed by ports. Peers choose the keys, so a hash would need defending. */
#ifndef _RDSIB_TREE_H
#define _RDSIB_TREE_H

#include <linux/rbtree.h>

struct rdsib_keyed {
	struct rb_node rb;
	u32 key;
};

/* The key sorts by the receiving port first. */
static inline u32 rdsib_port_pair(u16 sendport, u16 recvport)
{
	return (u32)recvport << 16 | sendport;
}

static inline u32 rdsib_key_of(const struct rb_node *node)
{
	return rb_entry(node, struct rdsib_keyed, rb)->key;
}

static inline bool rdsib_key_less(struct rb_node *a, const struct rb_node *b)
{
	return rdsib_key_of(a) < rdsib_key_of(b);
}

static inline void rdsib_tree_add(struct rb_root *tree, struct rdsib_keyed *node, u32 key)
{
	node->key = key;
	rb_add(&node->rb, tree, rdsib_key_less);
}

/* Returns the first node whose key is at least @key. */
static inline struct rb_node *rdsib_tree_from(const struct rb_root *tree, u32 key)
{
	struct rb_node *node = tree->rb_node, *found = NULL;

	while (node) {
		if (rdsib_key_of(node) >= key)
			found = node;
		node = found == node ? node->rb_left : node->rb_right;
	}
	return found;
}

static inline struct rb_node *rdsib_tree_find(const struct rb_root *tree, u32 key)
{
	struct rb_node *node = rdsib_tree_from(tree, key);

	return node && rdsib_key_of(node) == key ? node : NULL;
}

#endif
