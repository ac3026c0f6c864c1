/* SPDX-License-Identifier: GPL-2.0 */
/* The calls of a red-black tree, over a treap. */
#ifndef _SIM_KERNEL_TREE_H
#define _SIM_KERNEL_TREE_H

#include "kernel/list.h"

struct rb_node {
	struct rb_node *parent, *rb_left, *rb_right;
	u32 priority;
};

struct rb_root {
	struct rb_node *rb_node;
};

#define RB_ROOT			((struct rb_root) {})
#define RB_EMPTY_ROOT(root)	(!(root)->rb_node)
#define RB_EMPTY_NODE(node)	((node)->parent == (node))
#define RB_CLEAR_NODE(node)	((node)->parent = (node))
#define rb_entry		container_of
#define rb_entry_safe		sim_entry_or_null

void rb_add(struct rb_node *node, struct rb_root *root,
	    bool (*less)(struct rb_node *, const struct rb_node *));
void rb_erase(struct rb_node *node, struct rb_root *root);
struct rb_node *rb_find(const void *key, const struct rb_root *root,
			int (*compare)(const void *, const struct rb_node *));
struct rb_node *rb_first(const struct rb_root *root);
struct rb_node *rb_next(const struct rb_node *node);
struct rb_node *sim_tree_first_leaf(struct rb_node *node);
struct rb_node *sim_tree_postorder_next(const struct rb_node *node);

#define rbtree_postorder_for_each_entry_safe(at, ahead, root, member)				\
	for (at = rb_entry_safe(sim_tree_first_leaf((root)->rb_node), typeof(*at), member);	\
	     at && (ahead = rb_entry_safe(sim_tree_postorder_next(&at->member), typeof(*at),	\
					  member), true);					\
	     at = ahead)

#endif
