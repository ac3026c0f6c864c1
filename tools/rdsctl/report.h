/* SPDX-License-Identifier: GPL-2.0 */
/* The doctor's findings, one for each step of the chain. */
#ifndef RDSCTL_REPORT_H
#define RDSCTL_REPORT_H

#include <json-c/json.h>
#include <stdbool.h>

#define PRINTF_LIKE(index) __attribute__((format(printf, index, index + 1)))

/* Each gives whether the walk goes on, which only step_broken() denies. */
bool step_ok(const char *step, const char *format, ...) PRINTF_LIKE(2);
bool step_warning(const char *step, const char *format, ...) PRINTF_LIKE(2);
bool step_broken(const char *step, const char *cure, const char *format, ...) PRINTF_LIKE(3);

/* The latest finding, to which a step may add keys for JSON. */
json_object *last_step(void);

/* Ends the report, and gives the exit status. */
int report_finish(bool healthy);

#endif
