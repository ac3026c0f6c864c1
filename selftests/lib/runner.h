/* SPDX-License-Identifier: GPL-2.0 */
/* What the parts of the harness share. Tests do not include this. */
#ifndef SELFTESTS_RUNNER_H
#define SELFTESTS_RUNNER_H

#include "harness.h"

enum verdict { KSFT_PASS = 0, KSFT_FAIL = 1, KSFT_SKIP = 4 };

#define REASON_SIZE	512
#define PUPPET_FLAG	"--puppet"

/* Gets the verdict of fail() or skip(), and does not return. */
extern void (*end_case)(enum verdict verdict, const char *reason);

void set_deadline(unsigned int seconds);
/* Rounded down, but at least 1. */
unsigned int seconds_left(void);
void discard_unsent(void);

void puppet_start(void);
bool puppet_end_case(void);
void puppet_stop(void);
int puppet_main(void);

#endif
