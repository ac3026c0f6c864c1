/* SPDX-License-Identifier: GPL-2.0 */
/* The doctor's findings, one for each step of the chain. */
#ifndef RDSCTL_REPORT_H
#define RDSCTL_REPORT_H

#include <json-c/json.h>
#include <stdbool.h>
#include <stdint.h>

#define PRINTF_LIKE(index) __attribute__((format(printf, index, index + 1)))

enum status { OK, WARNING, BROKEN };

/* Each gives whether the walk goes on, which only step_broken() denies. */
bool step_ok(const char *step, const char *format, ...) PRINTF_LIKE(2);
bool step_warning(const char *step, const char *format, ...) PRINTF_LIKE(2);
bool step_broken(const char *step, const char *cure, const char *format, ...) PRINTF_LIKE(3);

/* For a finding of which there may be many. Past the first few, they are only counted. */
void step_trouble(enum status status, const char *step, const char *format, ...) PRINTF_LIKE(3);

/* These add to the latest finding. The last two show only in JSON, and @value is taken over. */
void step_cure(const char *format, ...) PRINTF_LIKE(1);
void step_detail(const char *key, json_object *value);
void step_endpoint(const char *address, uint16_t port);

/* How many findings so far were not ok. */
unsigned int trouble_count(void);

/* Ends the report, and gives the exit status, which only a broken step makes a failure. */
int report_finish(void);

#endif
