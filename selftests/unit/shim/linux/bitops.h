/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _SHIM_BITOPS_H
#define _SHIM_BITOPS_H

#include <linux/bits.h>
#include <linux/types.h>

static inline bool test_bit(unsigned long bit, const unsigned long *map)
{
	return map[bit / BITS_PER_LONG] & BIT(bit % BITS_PER_LONG);
}

static inline void __change_bit(unsigned long bit, unsigned long *map)
{
	map[bit / BITS_PER_LONG] ^= BIT(bit % BITS_PER_LONG);
}

/* @size is a multiple of BITS_PER_LONG. */
static inline unsigned long find_next_bit(const unsigned long *map, unsigned long size,
					  unsigned long from)
{
	for (; from < size; from = (from | (BITS_PER_LONG - 1)) + 1) {
		unsigned long rest = map[from / BITS_PER_LONG] >> from % BITS_PER_LONG;

		if (rest)
			return from + __builtin_ctzl(rest);
	}
	return size;
}

#endif
