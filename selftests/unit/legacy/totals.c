// SPDX-License-Identifier: GPL-2.0
/* What sim/main.c needs to run these seeds in place of its own. */

#include "legacy/totals.h"
#include "sim/world.h"

static const char * const feat_names[FEATS] = {
	[FEAT_MESSAGE] = "a message",
	[FEAT_BYTE] = "a payload",
	[FEAT_LOSS] = "a loss with a cause",
	[FEAT_OPERATION] = "an operation on a key of Linux's RDS",
	[FEAT_REPEAT] = "a message that comes again",
	[FEAT_STALL_HEEDED] = "a port of Linux's RDS that is congested for long",
	[FEAT_STALL_TOLD] = "a port of ours that is full for long",
	[FEAT_CREDITS] = "credits",
	[FEAT_KEY_USED] = "an operation on a key of ours",
	[FEAT_KEY_FREED] = "RDS_FREE_MR",
	[FEAT_BAD_KEY] = "a key that is refused",
};

static const enum rdsib_counter wanted_counters[] = {
	RDSIB_STAT_drop_too_long, RDSIB_STAT_cookies_withheld, RDSIB_STAT_tx_congestion_maps,
	RDSIB_STAT_rx_congestion_maps, RDSIB_STAT_rx_frames_duplicate,
	RDSIB_STAT_peer_restarts, RDSIB_STAT_drop_peer_restarted, RDSIB_STAT_operations_dropped,
	RDSIB_STAT_ring_grown, RDSIB_STAT_ring_shrunk, RDSIB_STAT_ring_refill_failed,
	RDSIB_STAT_tx_frames_replayed, RDSIB_STAT_sessions_closed, RDSIB_STAT_rx_pings,
};

static const enum rdsib_failure wanted_failures[] = {
	RDSIB_FAIL_CROSSED, RDSIB_FAIL_REJECTED, RDSIB_FAIL_SILENT, RDSIB_FAIL_STUCK,
	RDSIB_FAIL_BAD_STALL,
};

static_assert(FEATS <= ARRAY_SIZE(totals->feats));

void totals_note(enum feat feat, u64 count)
{
	totals->feats[feat] += count;
}

void totals_add_counters(struct sim_host *host)
{
	for (int i = 0; i < RDSIB_STAT_COUNT; i++)
		totals->counters[i] += node_counter(host, i);
}

void story_run(u64 seed)
{
	story_tell(seed);
	totals->seeds++;
	totals->events += sim_events_run;
	totals->digest += sim_now ^ sim_random();
	totals->messages = totals->feats[FEAT_MESSAGE];
	totals->bytes = totals->feats[FEAT_BYTE];
	totals->lost = totals->feats[FEAT_LOSS];
	totals->operations = totals->feats[FEAT_OPERATION] + totals->feats[FEAT_KEY_USED];
}

static bool has_counted(enum rdsib_counter counter)
{
	return was_reached(rdsib_counter_name(counter), totals->counters[counter]);
}

bool story_reached_everything(void)
{
	bool all = true;

	for (int i = 0; i < FEATS; i++)
		all &= was_reached(feat_names[i], totals->feats[i]);
	for (size_t i = 0; i < ARRAY_SIZE(wanted_counters); i++)
		all &= has_counted(wanted_counters[i]);
	for (size_t i = 0; i < ARRAY_SIZE(wanted_failures); i++)
		all &= has_counted(rdsib_failure_counter(wanted_failures[i]));
	return all;
}
