// SPDX-License-Identifier: GPL-2.0

#include "proto/grant.h"

/* Returns whether a message of several packets and this length may begin. */
bool rdsib_grant_covers(const struct rdsib_grant *grant, u32 length)
{
	if (rdsib_grant_needed(length))
		return length <= rdsib_grant_unused(grant);
	return length <= RDSIB_STANDING_GRANT - grant->open_small;
}

void rdsib_grant_begin(struct rdsib_grant *grant, u32 length)
{
	if (rdsib_grant_needed(length)) {
		grant->used += length;
		grant->open_large += length;
	} else {
		grant->open_small += length;
	}
}

/* The message is whole, or aborted. */
void rdsib_grant_end(struct rdsib_grant *grant, u32 length)
{
	if (rdsib_grant_needed(length))
		grant->open_large -= length;
	else
		grant->open_small -= length;
}

/* Hand back what no message will use. Fails if that much was not granted. */
bool rdsib_grant_release(struct rdsib_grant *grant, u32 bytes)
{
	if (bytes > rdsib_grant_unused(grant))
		return false;
	grant->used += bytes;
	return true;
}

/*
 * Returns what the receiver should grant now, if its node can spare it. One session
 * never holds more than the largest message takes.
 */
u32 rdsib_grant_due(const struct rdsib_grant *grant)
{
	u32 wanted = grant->asked - grant->granted;

	return wanted <= RDSIB_MAX_MESSAGE - rdsib_grant_held(grant) ? wanted : 0;
}
