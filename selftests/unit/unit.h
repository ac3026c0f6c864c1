/* SPDX-License-Identifier: GPL-2.0 */
/* The unit tests use the selftests' TEST() and CHECK(), under a runner that needs no peer. */
#ifndef _UNIT_H
#define _UNIT_H

#include <linux/kernel.h>
#include <linux/slab.h>
#include <string.h>

#include "../lib/harness.h"
#include "peer.h"

/* A failed check gives the name of the row. */
#define for_each_row(row, table)	\
	for (row = table;		\
	     (row_name = row < table + ARRAY_SIZE(table) ? row->name : NULL); row++)

#define CHECK_OK(call)		CHECK_EQ(call, RDSIB_OK)

extern const char *row_name;

#endif
