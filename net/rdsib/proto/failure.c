// SPDX-License-Identifier: GPL-2.0

#include "proto/failure.h"

const struct rdsib_failure_words rdsib_failures[RDSIB_FAIL_COUNT] = {
	[RDSIB_OK] = { "none", "none" },
#define X(id, name, text) [RDSIB_FAIL_##id] = { #name, text },
	RDSIB_FAILURES(X)
#undef X
};
