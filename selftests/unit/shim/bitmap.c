// SPDX-License-Identifier: GPL-2.0
/* The protocol layer's only allocator, which tests can make fail. */

#include <linux/bitmap.h>
#include <linux/slab.h>
#include <stdlib.h>

unsigned int failing_allocation;

unsigned long *bitmap_zalloc(unsigned int bits, unsigned int flags __attribute__((unused)))
{
	if (failing_allocation && !--failing_allocation)
		return NULL;
	return calloc(1, bits / 8);
}

void bitmap_free(unsigned long *map)
{
	free(map);
}
