/* SPDX-License-Identifier: GPL-2.0 */
/* Prometheus's text format. */
#ifndef RDSCTL_PROMETHEUS_H
#define RDSCTL_PROMETHEUS_H

#include <json-c/json.h>
#include <stdbool.h>

/* Its samples must be printed together. The HELP and TYPE lines come with the first. */
struct metric {
	char name[128];
	const char *help;
	bool is_counter, begun;
};

/* A gauge that the manual describes under this very name. */
struct metric metric_named(const char *name);

/* The metric of one of the module's counters or gauges: @prefix, @name, @suffix and the unit. */
struct metric metric_of(const char *prefix, const char *name, const char *suffix, bool is_counter);

/* @labels is an object of texts, or NULL. @value is a number in text. */
void print_sample(struct metric *metric, json_object *labels, const char *value);

#endif
