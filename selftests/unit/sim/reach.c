// SPDX-License-Identifier: GPL-2.0
/* What the seeds are meant to reach. */

#include "sim/world.h"

/* These come only of a peer that misbehaves, or speaks another version or protocol. */
static const char * const unreachable[] = {
	"rx_frames_duplicate", "reject_malformed", "reject_version", "rnr_errors",
	"fail_peer_version", "fail_bad_", "drop_too_long", "cookies_withheld",
	"tx_congestion_maps", "rx_congestion_maps",
};

static bool is_unreachable(const char *counter)
{
	for (size_t i = 0; i < ARRAY_SIZE(unreachable); i++)
		if (!strncmp(counter, unreachable[i], strlen(unreachable[i])))
			return true;
	return false;
}

bool story_reached_everything(void)
{
	bool all = was_reached("a queue pair that overtakes the other", totals->overtakings);

	all &= was_reached("a stale half-open link", totals->stale_links);
	all &= was_reached("a message for a group", totals->group_reads);
	all &= was_reached("an event about a port", totals->port_events);
	for (size_t i = 0; i < ARRAY_SIZE(totals->receipts); i++)
		all &= was_reached("each status of a receipt", totals->receipts[i]);
	for (int i = 0; i < RDSIB_STAT_COUNT; i++)
		if (!is_unreachable(rdsib_counter_name(i)))
			all &= was_reached(rdsib_counter_name(i), totals->counters[i]);
	return all;
}
