/* SPDX-License-Identifier: GPL-2.0 */
/* Hash tables and arrays of pointers. */
#ifndef _SIM_KERNEL_TABLE_H
#define _SIM_KERNEL_TABLE_H

#include "kernel/memory.h"

struct rhash_head {
	struct rhash_head *next;
};

struct rhashtable_params {
	size_t head_offset, key_offset, key_len;
	bool automatic_shrinking;
};

struct rhashtable {
	struct rhash_head **buckets;
	size_t count;
};

int rhashtable_init(struct rhashtable *table, const struct rhashtable_params *params);
void rhashtable_destroy(struct rhashtable *table);
void *rhashtable_lookup(struct rhashtable *table, const void *key, struct rhashtable_params params);
int rhashtable_lookup_insert_fast(struct rhashtable *table, struct rhash_head *head,
				  struct rhashtable_params params);
void rhashtable_remove_fast(struct rhashtable *table, struct rhash_head *head,
			    struct rhashtable_params params);

struct xarray {
	struct xa_slot *slots;		/* only while some are taken */
	u32 room, taken;
};

#define XA_LIMIT(least, most)		(most)
#define xa_limit_32b			U32_MAX
#define xa_init_flags(array, flags)	((void)(*(array) = (struct xarray) {}))
#define xa_find(array, id, most, mark)	sim_xa_find(array, id)
#define xa_alloc_bh			xa_alloc
#define xa_erase_bh			xa_erase
#define xa_for_each_start(array, id, entry, start) \
	for (id = (start); (entry = sim_xa_find(array, &id)); id++)

int xa_alloc(struct xarray *array, u32 *id, void *entry, u32 most, gfp_t gfp);
void xa_store_bh(struct xarray *array, unsigned long id, void *entry, gfp_t gfp);
void xa_erase(struct xarray *array, unsigned long id);
void *xa_load(const struct xarray *array, unsigned long id);
void *sim_xa_find(const struct xarray *array, unsigned long *id);

#endif
