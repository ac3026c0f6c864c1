/* SPDX-License-Identifier: GPL-2.0 */
/* For tests only: what strict.c knows of the driver that it imitates. */
#ifndef _RDSIB_PROFILE_H
#define _RDSIB_PROFILE_H

#include "rdma/adapter.h"

struct rdsib_profile {
	const char *name;
	struct rdsib_traits traits;
	u32 max_inline;
	/* This is what becomes of a queue pair that asks for more. */
	enum {
		RDSIB_INLINE_REFUSED,
		RDSIB_INLINE_CUT,
		RDSIB_INLINE_ERRATIC,	/* it is refused, and some others get none */
	} excess;
};

extern const struct rdsib_profile *rdsib_profile;

#endif
