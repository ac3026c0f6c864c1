// SPDX-License-Identifier: GPL-2.0

#include "proto/failure.h"

static const struct {
	const char *name;
	const char *text;
} failures[RDSIB_FAIL_COUNT] = {
	[RDSIB_OK] = { "none", "none" },
#define X(id, name, text) [RDSIB_FAIL_##id] = { #name, text },
	RDSIB_FAILURES(X)
#undef X
};

const char *rdsib_failure_name(enum rdsib_failure failure)
{
	return failures[failure].name;
}

const char *rdsib_failure_text(enum rdsib_failure failure)
{
	return failures[failure].text;
}
