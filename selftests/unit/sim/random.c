// SPDX-License-Identifier: GPL-2.0
/* Choices, the same on every machine. */

#include "sim.h"

/* Never 0. The upper half of a linear congruential generator is its good one. */
u64 random_id(void)
{
	world.random = world.random * 6364136223846793005ULL + 1442695040888963407ULL;
	return (world.random ^ world.random >> 32) ?: 1;
}

u32 below(u32 bound)
{
	return (random_id() >> 32) * bound >> 32;
}

/* Every magnitude is about as likely, and both ends are likelier still. */
u32 between(u32 low, u32 high)
{
	u32 span = high - low + 1;

	if (one_in(8))
		return one_in(2) ? low : high;
	return low + below(span >> below(32 - __builtin_clz(span)));
}

bool one_in(u32 n)
{
	return !below(n);
}

bool out_of_memory(void)
{
	return world.shortage && one_in(world.shortage);
}
