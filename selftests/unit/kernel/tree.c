// SPDX-License-Identifier: GPL-2.0
#include "kernel/random.h"
#include "kernel/tree.h"

static struct rb_node **place_of(const struct rb_node *node, struct rb_root *root)
{
	struct rb_node *parent = node->parent;
	struct rb_node **place = &root->rb_node;

	if (parent)
		place = parent->rb_left == node ? &parent->rb_left : &parent->rb_right;
	sim_require(*place == node, "a node is not in its tree");
	return place;
}

static void rotate_above_parent(struct rb_node *node, struct rb_root *root)
{
	struct rb_node *parent = node->parent;
	struct rb_node **inner = parent->rb_left == node ? &node->rb_right : &node->rb_left;

	*place_of(node, root) = *inner;
	if (*inner)
		(*inner)->parent = parent;
	*place_of(parent, root) = node;
	node->parent = parent->parent;
	parent->parent = node;
	*inner = parent;
}

void rb_add(struct rb_node *node, struct rb_root *root,
	    bool (*less)(struct rb_node *, const struct rb_node *))
{
	struct rb_node **place = &root->rb_node, *parent = NULL;

	while (*place) {
		parent = *place;
		place = less(node, parent) ? &parent->rb_left : &parent->rb_right;
	}
	*node = (struct rb_node) { .parent = parent, .priority = sim_random() };
	*place = node;
	while (node->parent && node->parent->priority < node->priority)
		rotate_above_parent(node, root);
}

void rb_erase(struct rb_node *node, struct rb_root *root)
{
	struct rb_node *child;

	while (node->rb_left && node->rb_right)
		rotate_above_parent(node->rb_left->priority > node->rb_right->priority ?
				    node->rb_left : node->rb_right, root);
	child = node->rb_left ?: node->rb_right;
	*place_of(node, root) = child;
	if (child)
		child->parent = node->parent;
}

struct rb_node *rb_find(const void *key, const struct rb_root *root,
			int (*compare)(const void *, const struct rb_node *))
{
	struct rb_node *node = root->rb_node;
	int order;

	while (node && (order = compare(key, node)))
		node = order < 0 ? node->rb_left : node->rb_right;
	return node;
}

static struct rb_node *leftmost_below(struct rb_node *node)
{
	while (node && node->rb_left)
		node = node->rb_left;
	return node;
}

struct rb_node *rb_first(const struct rb_root *root)
{
	return leftmost_below(root->rb_node);
}

struct rb_node *rb_next(const struct rb_node *node)
{
	if (node->rb_right)
		return leftmost_below(node->rb_right);
	while (node->parent && node->parent->rb_right == node)
		node = node->parent;
	return node->parent;
}

struct rb_node *sim_tree_first_leaf(struct rb_node *node)
{
	while (node && (node->rb_left || node->rb_right))
		node = node->rb_left ?: node->rb_right;
	return node;
}

struct rb_node *sim_tree_postorder_next(const struct rb_node *node)
{
	struct rb_node *parent = node->parent;

	if (parent && parent->rb_left == node && parent->rb_right)
		return sim_tree_first_leaf(parent->rb_right);
	return parent;
}
