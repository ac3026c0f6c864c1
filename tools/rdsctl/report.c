// SPDX-License-Identifier: GPL-2.0
#include <stdarg.h>
#include <stdlib.h>

#include "output.h"
#include "rdsctl.h"
#include "report.h"

#define LINE_FORMAT "%-8s %-14s %s\n"

static json_object *steps;

static void add_step(const char *status, const char *step, const char *format, va_list args)
{
	json_object *finding = json_object_new_object();
	char detail[512];

	vsnprintf(detail, sizeof(detail), format, args);
	set_text(finding, "step", step);
	set_text(finding, "status", status);
	set_text(finding, "detail", detail);
	steps = steps ?: json_object_new_array();
	json_object_array_add(steps, finding);
	if (!json_wanted)
		printf(LINE_FORMAT, status, step, detail);
	flush_output();
}

bool step_ok(const char *step, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add_step("ok", step, format, args);
	va_end(args);
	return true;
}

bool step_warning(const char *step, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add_step("warning", step, format, args);
	va_end(args);
	return true;
}

bool step_broken(const char *step, const char *cure, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add_step("broken", step, format, args);
	va_end(args);
	set_text(last_step(), "cure", cure);
	if (!json_wanted)
		printf(LINE_FORMAT, "", "cure:", cure);
	return false;
}

json_object *last_step(void)
{
	return json_object_array_get_idx(steps, json_object_array_length(steps) - 1);
}

int report_finish(bool healthy)
{
	json_object *report = json_object_new_object();

	json_object_object_add(report, "healthy", json_object_new_boolean(healthy));
	json_object_object_add(report, "steps", steps);
	if (json_wanted)
		print_json(report);
	json_object_put(report);
	return healthy ? EXIT_SUCCESS : EXIT_FAILURE;
}
