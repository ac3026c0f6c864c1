/* SPDX-License-Identifier: GPL-2.0 */
/* One line of help for each counter, gauge and metric, from Documentation/counters.rst. */
#ifndef RDSCTL_MEANING_H
#define RDSCTL_MEANING_H

#include <string.h>

struct meaning {
	const char *name, *text;
};

/* It ends with an empty entry. */
extern const struct meaning meanings[];

/* A newer module may have names that are not in the table. */
static inline const char *meaning_of(const char *name)
{
	for (const struct meaning *meaning = meanings; meaning->name; meaning++)
		if (!strcmp(meaning->name, name))
			return meaning->text;
	return "Unknown to this release of rdsctl.";
}

#endif
