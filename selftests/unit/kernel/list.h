/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's three kinds of list, with the checks of a debug kernel. */
#ifndef _SIM_KERNEL_LIST_H
#define _SIM_KERNEL_LIST_H

#include "kernel/base.h"

struct list_head {
	struct list_head *next, *prev;
};

#define LIST_HEAD_INIT(name)	{ &(name), &(name) }
#define LIST_HEAD(name)		struct list_head name = LIST_HEAD_INIT(name)

static inline void INIT_LIST_HEAD(struct list_head *list)
{
	list->next = list;
	list->prev = list;
}

static inline bool list_empty(const struct list_head *list)
{
	return list->next == list;
}

/* Put the run from @first to @last behind @place. */
static inline void sim_list_insert(struct list_head *first, struct list_head *last,
				   struct list_head *place)
{
	sim_require(place->next->prev == place && first != place && first != place->next,
		    "an addition corrupts a list");
	first->prev = place;
	last->next = place->next;
	place->next->prev = last;
	place->next = first;
}

static inline void list_add(struct list_head *node, struct list_head *list)
{
	sim_list_insert(node, node, list);
}

static inline void list_add_tail(struct list_head *node, struct list_head *list)
{
	sim_list_insert(node, node, list->prev);
}

static inline void list_del(struct list_head *node)
{
	sim_require(node->next && node->next->prev == node && node->prev->next == node,
		    "a deletion corrupts a list");
	node->next->prev = node->prev;
	node->prev->next = node->next;
	*node = (struct list_head) {};
}

/* A reader that stands on @node can still go on. */
static inline void list_del_rcu(struct list_head *node)
{
	struct list_head *next = node->next;

	list_del(node);
	node->next = next;
}

static inline void list_del_init(struct list_head *node)
{
	list_del(node);
	INIT_LIST_HEAD(node);
}

static inline void list_move(struct list_head *node, struct list_head *list)
{
	list_del(node);
	list_add(node, list);
}

static inline void list_move_tail(struct list_head *node, struct list_head *list)
{
	list_del(node);
	list_add_tail(node, list);
}

static inline void list_rotate_left(struct list_head *list)
{
	if (!list_empty(list))
		list_move_tail(list->next, list);
}

static inline void list_splice_init(struct list_head *from, struct list_head *to)
{
	if (!list_empty(from))
		sim_list_insert(from->next, from->prev, to);
	INIT_LIST_HEAD(from);
}

#define list_splice_tail_init(from, to)		list_splice_init(from, (to)->prev)
#define list_is_first(node, list)		((node)->prev == (list))
#define list_entry_is_head(at, list, member)	(&(at)->member == (list))
#define list_is_last(node, list)		((node)->next == (list))
#define list_entry				container_of
#define list_first_entry(list, type, member)	list_entry((list)->next, type, member)
#define list_last_entry(list, type, member)	list_entry((list)->prev, type, member)
#define list_next_entry(at, member)		SIM_LIST_STEP(&(at)->member, next, at, member)
#define list_first_entry_or_null(list, type, member) \
	(list_empty(list) ? NULL : list_first_entry(list, type, member))
#define list_add_tail_rcu			list_add_tail
#define list_next_or_null_rcu(list, at, type, member) \
	(lockdep_assert(rcu_read_lock_held()), \
	 (at)->next == (list) ? NULL : list_entry((at)->next, type, member))

#define SIM_LIST_STEP(from, way, at, member)	list_entry((from)->way, typeof(*(at)), member)
#define SIM_LIST_WALK(at, list, way, member)						\
	for (at = SIM_LIST_STEP(list, way, at, member); &at->member != (list);		\
	     at = SIM_LIST_STEP(&at->member, way, at, member))
#define SIM_LIST_WALK_SAFE(at, ahead, list, way, member)				\
	for (at = SIM_LIST_STEP(list, way, at, member);					\
	     ahead = SIM_LIST_STEP(&at->member, way, at, member), &at->member != (list); \
	     at = ahead)

#define list_for_each_entry(at, list, member)		SIM_LIST_WALK(at, list, next, member)
#define list_for_each_entry_reverse(at, list, member)	SIM_LIST_WALK(at, list, prev, member)
#define list_for_each_entry_rcu				list_for_each_entry
#define list_for_each_entry_safe(at, ahead, list, member) \
	SIM_LIST_WALK_SAFE(at, ahead, list, next, member)
#define list_for_each_entry_safe_reverse(at, ahead, list, member) \
	SIM_LIST_WALK_SAFE(at, ahead, list, prev, member)

#define sim_entry_or_null(pointer, type, member) \
	({ const void *entry_ = (pointer); entry_ ? container_of(entry_, type, member) : NULL; })

struct hlist_node {
	struct hlist_node *next, **place;
};

static inline void sim_hlist_add(struct hlist_node *node, struct hlist_node **first)
{
	*node = (struct hlist_node) { *first, first };
	if (*first)
		(*first)->place = &node->next;
	*first = node;
}

static inline void hash_del(struct hlist_node *node)
{
	if (node->place)
		*node->place = node->next;
	if (node->next)
		node->next->place = node->place;
	*node = (struct hlist_node) {};
}

/* A table has one bucket, because every switch of hosts copies the module's variables. */
#define DEFINE_HASHTABLE(name, bits)	struct hlist_node *name
#define hash_add(table, node, key)	sim_hlist_add(node, &(table))
#define hash_for_each_possible(table, at, member, key)			\
	for (at = sim_entry_or_null(table, typeof(*at), member); at;	\
	     at = sim_entry_or_null(at->member.next, typeof(*at), member))

struct llist_node {
	struct llist_node *next;
};

struct llist_head {
	struct llist_node *first;
};

#define init_llist_head(list)	((void)((list)->first = NULL))
#define llist_add(node, list)	(!((node)->next = xchg(&(list)->first, node)))
#define llist_del_all(list)	xchg(&(list)->first, NULL)
#define list_is_first(node, list)	((node)->prev == (list))
#define llist_for_each_entry_safe(at, ahead, first, member)				\
	for (at = sim_entry_or_null(first, typeof(*at), member);			\
	     at && (ahead = sim_entry_or_null(at->member.next, typeof(*at), member), true); \
	     at = ahead)

#endif
