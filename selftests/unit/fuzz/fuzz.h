/* SPDX-License-Identifier: GPL-2.0 */
/* Each target feeds raw wire bytes to a session, which must keep its books straight. */
#ifndef _FUZZ_H
#define _FUZZ_H

#include <assert.h>
#include <linux/kernel.h>
#include <string.h>

#include "../vectors.h"

/* Parts one SEND of an input from the next. */
#define SEPARATOR	"NEXT"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

/* Passes each SEND to @take, and answers it, until one is refused. */
void feed(const u8 *data, size_t size, enum rdsib_failure (*take)(const void *send, size_t length));
enum rdsib_failure take_control(const void *send, size_t length);

#endif
