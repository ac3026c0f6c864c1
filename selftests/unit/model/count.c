// SPDX-License-Identifier: GPL-2.0
/* A stream for callgrind, which is told to count only while one of the two hosts runs. */

#include <valgrind/callgrind.h>

#include "model/model.h"

/* These fill a default send buffer many times over, and keep valgrind's run short. */
#define COUNTED_BYTES	(32U * SZ_1M)
#define MOST_MESSAGES	65536U

static const struct sim_host *counted_host;
static bool collecting;

static void follow_host(void)
{
	bool wanted = sim_host_observer && sim_host == counted_host;

	if (xchg(&collecting, wanted) != wanted)
		CALLGRIND_TOGGLE_COLLECT;
}

static void set_counting(bool on)
{
	sim_host_observer = on ? follow_host : NULL;
	follow_host();
}

/* Returns the number of messages that the count covers. */
u64 model_count(bool sender, u32 size)
{
	u32 messages = min(COUNTED_BYTES / size, MOST_MESSAGES);

	counted_host = &sim_hosts[sender];
	model_sockets_batch(size, messages, set_counting);
	return messages;
}
