// SPDX-License-Identifier: GPL-2.0
#include <stdarg.h>
#include <stdlib.h>

#include "output.h"
#include "rdsctl.h"
#include "report.h"

#define LINE_FORMAT "%-8s %-14s %s\n"
#define MAX_TEXT 512
/* One cause can stall thousands of ports. */
#define MAX_ALIKE 10

static const char *const status_names[] = {
	[OK] = "ok", [WARNING] = "warning", [BROKEN] = "broken",
};

static json_object *steps;
static json_object *latest;	/* NULL if the latest finding was left out */
static unsigned int troubles, left_out;
static bool any_broken;

static void add_step(enum status status, const char *step, const char *format, va_list args)
{
	char detail[MAX_TEXT];

	vsnprintf(detail, sizeof(detail), format, args);
	latest = json_object_new_object();
	set_text(latest, "step", step);
	set_text(latest, "status", status_names[status]);
	set_text(latest, "detail", detail);
	steps = steps ?: json_object_new_array();
	json_object_array_add(steps, latest);
	any_broken |= status == BROKEN;
	troubles += status != OK;
	if (!json_wanted)
		printf(LINE_FORMAT, status_names[status], step, detail);
	flush_output();
}

bool step_ok(const char *step, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add_step(OK, step, format, args);
	va_end(args);
	return true;
}

bool step_warning(const char *step, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add_step(WARNING, step, format, args);
	va_end(args);
	return true;
}

bool step_broken(const char *step, const char *cure, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add_step(BROKEN, step, format, args);
	va_end(args);
	step_cure("%s", cure);
	return false;
}

static unsigned int count_alike(enum status status, const char *step)
{
	unsigned int count = 0;
	json_object *finding;

	if (!steps)
		return 0;
	for_each_item(finding, steps)
		count += has_text(finding, "step", step) &&
			 has_text(finding, "status", status_names[status]);
	return count;
}

void step_trouble(enum status status, const char *step, const char *format, ...)
{
	va_list args;

	if (count_alike(status, step) >= MAX_ALIKE) {
		latest = NULL;
		left_out++;
		return;
	}
	va_start(args, format);
	add_step(status, step, format, args);
	va_end(args);
}

void step_cure(const char *format, ...)
{
	char cure[MAX_TEXT];
	va_list args;

	va_start(args, format);
	vsnprintf(cure, sizeof(cure), format, args);
	va_end(args);
	step_detail("cure", json_object_new_string(cure));
	if (latest && !json_wanted)
		printf(LINE_FORMAT, "", "cure:", cure);
}

void step_detail(const char *key, json_object *value)
{
	if (latest)
		json_object_object_add(latest, key, value);
	else
		json_object_put(value);
}

void step_endpoint(const char *address, uint16_t port)
{
	step_detail("address", json_object_new_string(address));
	step_detail("port", json_object_new_int(port));
}

unsigned int trouble_count(void)
{
	return troubles + left_out;
}

int report_finish(void)
{
	json_object *report = json_object_new_object();

	if (left_out)
		step_warning("more", "%u findings like those above are left out", left_out);
	json_object_object_add(report, "healthy", json_object_new_boolean(!any_broken));
	json_object_object_add(report, "steps", steps);
	if (json_wanted)
		print_json(report);
	json_object_put(report);
	return any_broken ? EXIT_FAILURE : EXIT_SUCCESS;
}
