/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Each command gathers its result as JSON objects, and prints either those or
 * a table made from them, so the two forms cannot disagree.
 */
#ifndef RDSCTL_OUTPUT_H
#define RDSCTL_OUTPUT_H

#include <json-c/json.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "address.h"

#define for_each_item(item, array)						\
	for (size_t item##_index = 0;						\
	     ((item) = json_object_array_get_idx(array, item##_index)); item##_index++)

/* A missing key gives NULL or 0. */
static inline json_object *get(const json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

static inline const char *get_text(const json_object *object, const char *key)
{
	return json_object_get_string(get(object, key));
}

static inline uint64_t get_number(const json_object *object, const char *key)
{
	return json_object_get_uint64(get(object, key));
}

static inline bool get_flag(const json_object *object, const char *key)
{
	return json_object_get_boolean(get(object, key));
}

static inline bool has_text(const json_object *object, const char *key, const char *text)
{
	return !strcmp(get_text(object, key) ?: "", text);
}

static inline void set_text(json_object *object, const char *key, const char *text)
{
	json_object_object_add(object, key, json_object_new_string(text));
}

static inline void set_number(json_object *object, const char *key, uint64_t number)
{
	json_object_object_add(object, key, json_object_new_uint64(number));
}

/* These two free the array that they are given. */
json_object *take_first(json_object *rows);
json_object *keep_rows(json_object *rows, bool (*wanted)(json_object *row, const void *data),
		       const void *data);

/* Sets of numbers, kept as arrays. An @array of NULL is empty, and add_to_set() makes one. */
bool holds_number(json_object *array, uint64_t number);
void add_to_set(json_object *object, const char *key, uint64_t number);

/* For json_object_array_sort(). Numbers within the values compare as numbers. */
int compare_by(const void *left, const void *right, const char *key);

/*
 * Foreign text as printable ASCII: other bytes and the backslash become \xNN.
 * The result is cut at 255 bytes of input, and lasts until the next call.
 */
const char *escaped(const char *text);

/* The address under @key, with its interface if the row has a "scope". */
struct address_text scoped_address(json_object *row, const char *key);

void print_json(json_object *object);
void flush_output(void);

/* Prints an object as JSON, or as one "name value" a line. */
void print_values(json_object *values);

struct amount_text {
	char text[32];
};

/* As the tables have it, but with "B" after a plain number. */
struct amount_text bytes_text(uint64_t bytes);

/* Writes one cell; @key is the column's. An empty cell is shown as "-". */
typedef void cell_writer(FILE *out, json_object *row, const char *key);

cell_writer cell_text, cell_bytes, cell_ms, cell_us;

struct column {
	const char *title;
	const char *key;	/* a row that lacks it gets an empty cell */
	cell_writer *write;
	enum { LEFT, RIGHT } alignment;
};

/* Prints the array @rows as JSON or as a table. @columns ends with an empty entry. */
void print_rows(json_object *rows, const struct column *columns);

#endif
