// SPDX-License-Identifier: GPL-2.0

#include <linux/bitmap.h>
#include <linux/errno.h>
#include <linux/kernel.h>
#include <linux/slab.h>

#include "proto/portset.h"

/* Make room for @port, so that adding it later cannot fail. */
int rdsib_portset_reserve(struct rdsib_portset *set, u16 port)
{
	unsigned long **chunk = &set->chunk[port / RDSIB_PORTSET_CHUNK];

	if (!*chunk)
		*chunk = bitmap_zalloc(RDSIB_PORTSET_CHUNK, GFP_ATOMIC | __GFP_NOWARN);
	return *chunk ? 0 : -ENOMEM;
}

/* A port that is to be a member must have been reserved. */
void rdsib_portset_assign(struct rdsib_portset *set, u16 port, bool member)
{
	if (rdsib_portset_has(set, port) == member)
		return;
	__change_bit(port % RDSIB_PORTSET_CHUNK, set->chunk[port / RDSIB_PORTSET_CHUNK]);
	set->count += member ? 1 : -1;
}

/* Returns the first member at or after @from, or RDSIB_PORTS. */
u32 rdsib_portset_next(const struct rdsib_portset *set, u32 from)
{
	while (set->count && from < RDSIB_PORTS) {
		const unsigned long *chunk = set->chunk[from / RDSIB_PORTSET_CHUNK];
		u32 base = from - from % RDSIB_PORTSET_CHUNK;
		u32 bit = RDSIB_PORTSET_CHUNK;

		if (chunk)
			bit = find_next_bit(chunk, RDSIB_PORTSET_CHUNK, from - base);
		from = base + bit;
		if (bit < RDSIB_PORTSET_CHUNK)
			return from;
	}
	return RDSIB_PORTS;
}

void rdsib_portset_clear(struct rdsib_portset *set)
{
	u32 port;

	rdsib_portset_for_each(port, set)
		rdsib_portset_assign(set, port, false);
}

void rdsib_portset_destroy(struct rdsib_portset *set)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(set->chunk); i++)
		bitmap_free(set->chunk[i]);
	*set = (struct rdsib_portset) {};
}
