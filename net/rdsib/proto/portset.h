/* SPDX-License-Identifier: GPL-2.0 */
/* A set of ports. Most sets stay empty, so the bitmap comes in chunks. */
#ifndef _RDSIB_PORTSET_H
#define _RDSIB_PORTSET_H

#include <linux/bitops.h>
#include <linux/types.h>

#define RDSIB_PORTS		65536
#define RDSIB_PORTSET_CHUNK	4096

/* All zero is the empty set. Chunks stay until rdsib_portset_destroy(). */
struct rdsib_portset {
	unsigned long *chunk[RDSIB_PORTS / RDSIB_PORTSET_CHUNK];
	u32 count;
};

int rdsib_portset_reserve(struct rdsib_portset *set, u16 port);
void rdsib_portset_assign(struct rdsib_portset *set, u16 port, bool member);
u32 rdsib_portset_next(const struct rdsib_portset *set, u32 from);
void rdsib_portset_clear(struct rdsib_portset *set);
void rdsib_portset_destroy(struct rdsib_portset *set);

static inline bool rdsib_portset_has(const struct rdsib_portset *set, u16 port)
{
	const unsigned long *chunk = set->chunk[port / RDSIB_PORTSET_CHUNK];

	return chunk && test_bit(port % RDSIB_PORTSET_CHUNK, chunk);
}

#define rdsib_portset_for_each(port, set) \
	for (port = 0; (port = rdsib_portset_next(set, port)) < RDSIB_PORTS; port++)

#endif
