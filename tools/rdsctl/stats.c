// SPDX-License-Identifier: GPL-2.0
/* rdsctl stats. The module names its own counters. */
#include <fnmatch.h>
#include <stdlib.h>

#include "args.h"
#include "clock.h"
#include "meaning.h"
#include "netlink.h"
#include "output.h"
#include "rdsctl.h"

struct sample {
	json_object *node;
	int64_t time_us;
};

static struct sample take_sample(void)
{
	json_object *node = netlink_node();

	return (struct sample){ node, now_us() };
}

static bool copy_matching(json_object *to, json_object *from, const char *pattern)
{
	bool found = false;

	json_object_object_foreach(from, name, value) {
		if (fnmatch(pattern, name, 0))
			continue;
		json_object_object_add(to, name, json_object_get(value));
		found = true;
	}
	return found;
}

static void select_matching(json_object *values, json_object *node, const char *pattern)
{
	bool found = copy_matching(values, get(node, "counter"), pattern);

	if (!copy_matching(values, get(node, "gauge"), pattern) && !found)
		usage_error("there is no counter \"%s\": \"rdsctl stats\" lists them",
			    escaped(pattern));
}

/* One object of the counters and gauges that match @names, or of all if that is empty. */
static json_object *select_values(json_object *node, char **names)
{
	json_object *values = json_object_new_object();

	if (!*names)
		select_matching(values, node, "*");
	for (; *names; names++)
		select_matching(values, node, *names);
	return values;
}

static json_object *add_row(json_object *rows, const char *name, json_object *value)
{
	json_object *row = json_object_new_object();

	set_text(row, "name", name);
	set_number(row, "value", json_object_get_uint64(value));
	json_object_array_add(rows, row);
	return row;
}

static void print_meanings(json_object *values)
{
	static const struct column columns[] = {
		{ "NAME", "name", cell_text, LEFT },
		{ "VALUE", "value", cell_text, RIGHT },
		{ "MEANING", "meaning", cell_text, LEFT },
		{}
	};
	json_object *rows = json_object_new_array();

	json_object_object_foreach(values, name, value)
		set_text(add_row(rows, name, value), "meaning", meaning_of(name));
	print_rows(rows, columns);
	json_object_put(rows);
}

static json_object *new_rate(uint64_t growth, int64_t elapsed_us)
{
	double rate = (double)growth * US_PER_S / elapsed_us;
	char text[32];

	snprintf(text, sizeof(text), "%.1f", rate);
	return json_object_new_double_s(rate, text);
}

static void print_rates(const struct sample *old, const struct sample *new, char **names)
{
	static const struct column columns[] = {
		{ "NAME", "name", cell_text, LEFT },
		{ "VALUE", "value", cell_text, RIGHT },
		{ "PER SECOND", "rate", cell_text, RIGHT },
		{}
	};
	json_object *values = select_values(new->node, names), *rows = json_object_new_array();

	json_object_object_foreach(values, name, value) {
		/* A gauge has no earlier count, so its growth is its level. */
		json_object *before = get(get(old->node, "counter"), name), *row;
		uint64_t growth = json_object_get_uint64(value) - json_object_get_uint64(before);

		if (!growth && !*names)
			continue;
		row = add_row(rows, name, value);
		if (before)
			json_object_object_add(row, "rate",
					       new_rate(growth, new->time_us - old->time_us));
	}
	print_rows(rows, columns);
	json_object_put(rows);
	json_object_put(values);
}

/* Frees @sample, the first. A @count of 0 is for ever. */
static void follow_rates(struct sample sample, int64_t interval_us, uint64_t count, char **names)
{
	for (uint64_t done = 0; !count || done < count; done++) {
		struct sample old = sample;

		sleep_until(old.time_us + interval_us);
		sample = take_sample();
		if (done && !json_wanted)
			putchar('\n');
		print_rates(&old, &sample, names);
		flush_output();
		json_object_put(old.node);
	}
	json_object_put(sample.node);
}

int stats(int argc, char **argv)
{
	static const struct option options[] = { { .name = "describe", .val = 'd' }, {} };
	void (*print)(json_object *values) = print_values;
	int64_t interval_us = 0;
	struct sample sample;
	json_object *values;
	uint64_t count = 0;
	int option;

	while ((option = next_option(argc, argv, ":i:c:d", options)) != -1) {
		if (option == 'i')
			interval_us = parse_seconds_as_us("-i", optarg, 0.01);
		else if (option == 'c')
			count = parse_count(optarg);
		else
			print = print_meanings;
	}
	if (count && !interval_us)
		usage_error("-c needs -i");
	if (interval_us && print == print_meanings)
		usage_error("-d and -i exclude each other");

	sample = take_sample();
	values = select_values(sample.node, argv + optind);
	if (interval_us) {
		follow_rates(sample, interval_us, count, argv + optind);
	} else {
		print(values);
		json_object_put(sample.node);
	}
	json_object_put(values);
	return EXIT_SUCCESS;
}
