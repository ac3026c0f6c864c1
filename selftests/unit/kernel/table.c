// SPDX-License-Identifier: GPL-2.0
#include "kernel/kernel.h"

#define BUCKET_BITS	6

struct xa_slot {
	void *entry;
	bool taken;
};

int rhashtable_init(struct rhashtable *table, const struct rhashtable_params *params)
{
	*table = (struct rhashtable) { kcalloc(1 << BUCKET_BITS, sizeof(void *), GFP_KERNEL) };
	return table->buckets ? 0 : -ENOMEM;
}

void rhashtable_destroy(struct rhashtable *table)
{
	might_sleep();
	sim_require(!table->count, "a table is destroyed with entries in it");
	kfree(xchg(&table->buckets, NULL));
}

static const void *key_of_head(const struct rhash_head *head,
			       const struct rhashtable_params *params)
{
	return (const char *)head - params->head_offset + params->key_offset;
}

/* Returns the link to the entry with @key, or the empty one at the end of its bucket. */
static struct rhash_head **find_link(struct rhashtable *table, const void *key,
				     const struct rhashtable_params *params)
{
	struct rhash_head **link;
	u64 sum = 0;

	for (size_t i = 0; i < params->key_len / sizeof(u32); i++)
		sum = sum * 31 + ((const u32 *)key)[i];
	link = &table->buckets[hash_64(sum, BUCKET_BITS)];
	while (*link && memcmp(key_of_head(*link, params), key, params->key_len))
		link = &(*link)->next;
	return link;
}

void *rhashtable_lookup(struct rhashtable *table, const void *key, struct rhashtable_params params)
{
	struct rhash_head *head = *find_link(table, key, &params);

	lockdep_assert(rcu_read_lock_held());
	return head ? (char *)head - params.head_offset : NULL;
}

int rhashtable_lookup_insert_fast(struct rhashtable *table, struct rhash_head *head,
				  struct rhashtable_params params)
{
	struct rhash_head **link = find_link(table, key_of_head(head, &params), &params);

	if (*link)
		return -EEXIST;
	if (sim_allocation_fails(sizeof(*head)))
		return -ENOMEM;
	head->next = NULL;
	*link = head;
	table->count++;
	return 0;
}

void rhashtable_remove_fast(struct rhashtable *table, struct rhash_head *head,
			    struct rhashtable_params params)
{
	struct rhash_head **link = find_link(table, key_of_head(head, &params), &params);

	sim_require(*link == head, "an entry is removed from a table that lacks it");
	*link = head->next;
	table->count--;
}

static void grow_array(struct xarray *array)
{
	u32 room = 2 * array->room + 8;
	struct xa_slot *slots = sim_alloc(sim_host, room * sizeof(*slots), __GFP_ZERO);

	if (array->slots)
		memcpy(slots, array->slots, array->room * sizeof(*slots));
	sim_free(array->slots);
	array->slots = slots;
	array->room = room;
}

int xa_alloc(struct xarray *array, u32 *id, void *entry, u32 most, gfp_t gfp)
{
	if (gfp & GFP_KERNEL)
		might_sleep();
	if (sim_allocation_fails(sizeof(struct xa_slot)))
		return -ENOMEM;
	if (array->taken == array->room)
		grow_array(array);
	for (*id = 0; array->slots[*id].taken; ++*id)
		;
	array->slots[*id] = (struct xa_slot) { entry, true };
	array->taken++;
	return 0;
}

void xa_store_bh(struct xarray *array, unsigned long id, void *entry, gfp_t gfp)
{
	sim_require(id < array->room && array->slots[id].taken, "an id is not allocated");
	array->slots[id].entry = entry;
}

void xa_erase(struct xarray *array, unsigned long id)
{
	xa_store_bh(array, id, NULL, GFP_ATOMIC);
	array->slots[id].taken = false;
	if (--array->taken)
		return;
	sim_free(array->slots);
	*array = (struct xarray) {};
}

void *xa_load(const struct xarray *array, unsigned long id)
{
	return id < array->room ? array->slots[id].entry : NULL;
}

void *sim_xa_find(const struct xarray *array, unsigned long *id)
{
	for (unsigned long i = *id; i < array->room; i++) {
		if (array->slots[i].entry) {
			*id = i;
			return array->slots[i].entry;
		}
	}
	return NULL;
}
