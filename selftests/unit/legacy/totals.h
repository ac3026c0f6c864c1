/* SPDX-License-Identifier: GPL-2.0 */
/* What the seeds are meant to reach, beside the module's counters. */
#ifndef _SIM_LEGACY_TOTALS_H
#define _SIM_LEGACY_TOTALS_H

#include "kernel/kernel.h"

enum feat {
	FEAT_MESSAGE, FEAT_BYTE, FEAT_LOSS, FEAT_OPERATION, FEAT_REPEAT, FEAT_STALL_HEEDED,
	FEAT_STALL_TOLD, FEAT_CREDITS, FEAT_KEY_USED, FEAT_KEY_FREED, FEAT_BAD_KEY, FEATS
};

/* totals.c */
void totals_note(enum feat feat, u64 count);
void totals_add_counters(struct sim_host *host);

/* story.c */
void story_tell(u64 seed);

#endif
