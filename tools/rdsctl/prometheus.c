// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <stdio.h>

#include "meaning.h"
#include "prometheus.h"

#define BYTES "_bytes"

struct metric metric_named(const char *name)
{
	struct metric metric = { .help = meaning_of(name) };

	snprintf(metric.name, sizeof(metric.name), "%s", name);
	return metric;
}

/* The unit belongs at the end, so tx_bytes_recopied becomes tx_recopied_bytes. */
struct metric metric_of(const char *prefix, const char *name, const char *suffix, bool is_counter)
{
	struct metric metric = { .help = meaning_of(name), .is_counter = is_counter };
	const char *unit = strstr(name, BYTES);
	bool in_bytes = unit || !strncmp(metric.help, "Bytes", strlen("Bytes"));

	snprintf(metric.name, sizeof(metric.name), "%s%.*s%s%s%s%s", prefix,
		 (int)(unit ? (size_t)(unit - name) : strlen(name)), name,
		 unit ? unit + strlen(BYTES) : "", suffix, in_bytes ? BYTES : "",
		 is_counter ? "_total" : "");
	for (char *c = metric.name; *c; c++)
		if (!isalnum((unsigned char)*c))
			*c = '_';
	return metric;
}

/* Foreign text has been through escaped(), so it holds no newline. */
static void print_labels(json_object *labels)
{
	char lead = '{';

	json_object_object_foreach(labels, name, value) {
		printf("%c%s=\"", lead, name);
		for (const char *c = json_object_get_string(value); *c; c++) {
			if (*c == '"' || *c == '\\')
				putchar('\\');
			putchar(*c);
		}
		putchar('"');
		lead = ',';
	}
	putchar('}');
}

void print_sample(struct metric *metric, json_object *labels, const char *value)
{
	if (!metric->begun)
		printf("# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help, metric->name,
		       metric->is_counter ? "counter" : "gauge");
	metric->begun = true;
	fputs(metric->name, stdout);
	if (labels)
		print_labels(labels);
	printf(" %s\n", value);
}
