/* SPDX-License-Identifier: GPL-2.0 */
/* The one source of chance. A seed decides every draw. */
#ifndef _SIM_KERNEL_RANDOM_H
#define _SIM_KERNEL_RANDOM_H

#include "kernel/base.h"

extern u64 sim_random_state;

/* This is SplitMix64. */
static inline u64 sim_random(void)
{
	u64 x = sim_random_state += 0x9e3779b97f4a7c15ULL;

	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ULL;
	x = (x ^ x >> 27) * 0x94d049bb133111ebULL;
	return x ^ x >> 31;
}

static inline u32 sim_below(u32 end)
{
	return (sim_random() >> 32) * end >> 32;
}

static inline u32 sim_between(u32 least, u32 most)
{
	return least + sim_below(most - least + 1);
}

/* Odds of 0 mean never. */
static inline bool sim_one_in(u32 odds)
{
	return odds && !sim_below(odds);
}

/* Each power of two between the bounds is about equally likely. @least is not 0. */
static inline u64 sim_spread(u64 least, u64 most)
{
	u64 low = least << sim_below(max(order_base_2(DIV_ROUND_UP(most, least)), 1));

	return low + sim_random() % (min(2 * low, most) - low + 1);
}

#define get_random_u16()	((u16)sim_random())
#define get_random_u32()	((u32)sim_random())
#define get_random_u64()	sim_random()

#endif
