// SPDX-License-Identifier: GPL-2.0
#include <libsmartcols/libsmartcols.h>
#include <stdlib.h>
#include <string.h>

#include "output.h"
#include "rdsctl.h"

#define MAX_FOREIGN_TEXT 255

/* A unit, and how many of it make the next; the last has 0. */
struct unit {
	const char *name;
	unsigned int step;
};

static const struct unit byte_units[] = {
	{ "", 1024 }, { "KiB", 1024 }, { "MiB", 1024 }, { "GiB", 0 },
};

static const struct unit time_units[] = {
	{ "us", 1000 }, { "ms", 1000 }, { "s", 60 }, { "min", 60 }, { "h", 24 }, { "d", 0 },
};

json_object *take_first(json_object *rows)
{
	json_object *first = json_object_get(json_object_array_get_idx(rows, 0));

	json_object_put(rows);
	return first;
}

json_object *keep_rows(json_object *rows, bool (*wanted)(json_object *row, const void *data),
		       const void *data)
{
	json_object *kept = json_object_new_array(), *row;

	for_each_item(row, rows)
		if (wanted(row, data))
			json_object_array_add(kept, json_object_get(row));
	json_object_put(rows);
	return kept;
}

bool holds_number(json_object *array, uint64_t number)
{
	json_object *item;

	if (!array)
		return false;
	for_each_item(item, array)
		if (json_object_get_uint64(item) == number)
			return true;
	return false;
}

void add_to_set(json_object *object, const char *key, uint64_t number)
{
	if (!get(object, key))
		json_object_object_add(object, key, json_object_new_array());
	if (!holds_number(get(object, key), number))
		json_object_array_add(get(object, key), json_object_new_uint64(number));
}

int compare_by(const void *left, const void *right, const char *key)
{
	json_object *a = get(*(json_object *const *)left, key);
	json_object *b = get(*(json_object *const *)right, key);

	if (json_object_is_type(a, json_type_int))
		return json_object_get_int(a) - json_object_get_int(b);
	return strverscmp(json_object_get_string(a) ?: "", json_object_get_string(b) ?: "");
}

const char *escaped(const char *text)
{
	static char result[4 * MAX_FOREIGN_TEXT + 1];
	char *end = result;

	for (int i = 0; i < MAX_FOREIGN_TEXT && text[i]; i++) {
		unsigned char byte = text[i];

		if (byte >= ' ' && byte <= '~' && byte != '\\')
			*end++ = byte;
		else
			end += sprintf(end, "\\x%02x", byte);
	}
	*end = '\0';
	return result;
}

struct address_text scoped_address(json_object *row, const char *key)
{
	unsigned int scope = get_number(row, "scope");
	char interface[IF_NAMESIZE];
	bool scoped = scope && if_indextoname(scope, interface);
	struct address_text result;

	snprintf(result.text, sizeof(result.text), "%s%s%s", get_text(row, key),
		 scoped ? "%" : "", scoped ? escaped(interface) : "");
	return result;
}

void print_json(json_object *object)
{
	puts(json_object_to_json_string_ext(object, JSON_C_TO_STRING_NOSLASHESCAPE));
}

void print_values(json_object *values)
{
	if (json_wanted) {
		print_json(values);
		return;
	}
	json_object_object_foreach(values, name, value)
		printf("%s %s\n", name, json_object_get_string(value));
}

void flush_output(void)
{
	if (fflush(stdout) || ferror(stdout))
		err(EXIT_FAILURE, "cannot write the output");
}

static void write_scaled(FILE *out, double amount, const struct unit *unit)
{
	bool scaled = false;

	for (; unit->step && amount >= unit->step; unit++) {
		amount /= unit->step;
		scaled = true;
	}
	fprintf(out, "%.*f%s", scaled && amount < 10, amount, unit->name);
}

struct amount_text bytes_text(uint64_t bytes)
{
	struct amount_text result = {};
	FILE *out = fmemopen(result.text, sizeof(result.text) - 1, "w");

	if (!out)
		err(EXIT_FAILURE, "cannot allocate memory");
	write_scaled(out, bytes, byte_units);
	if (bytes < byte_units->step)
		fputc('B', out);
	fclose(out);
	return result;
}

void cell_text(FILE *out, json_object *row, const char *key)
{
	fputs(get_text(row, key), out);
}

void cell_bytes(FILE *out, json_object *row, const char *key)
{
	write_scaled(out, get_number(row, key), byte_units);
}

void cell_us(FILE *out, json_object *row, const char *key)
{
	write_scaled(out, get_number(row, key), time_units);
}

void cell_ms(FILE *out, json_object *row, const char *key)
{
	write_scaled(out, get_number(row, key), time_units + 1);
}

static void add_line(struct libscols_table *table, json_object *row, const struct column *columns)
{
	struct libscols_line *line = scols_table_new_line(table, NULL);
	char text[1024];
	FILE *cell = fmemopen(text, sizeof(text) - 1, "w");

	if (!line || !cell)
		err(EXIT_FAILURE, "cannot make the table");
	for (size_t i = 0; columns[i].title; i++) {
		rewind(cell);
		if (get(row, columns[i].key))
			columns[i].write(cell, row, columns[i].key);
		fflush(cell);
		text[ftell(cell)] = '\0';
		scols_line_set_data(line, i, *text ? text : "-");
	}
	fclose(cell);
}

static void print_table(json_object *rows, const struct column *columns)
{
	struct libscols_table *table = scols_new_table();
	json_object *row;

	if (!table)
		err(EXIT_FAILURE, "cannot make the table");
	/* Text is escaped already, and a narrow terminal must not cost a column. */
	scols_table_enable_noencoding(table, true);
	scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
	scols_table_set_column_separator(table, "  ");
	for (const struct column *column = columns; column->title; column++)
		scols_table_new_column(table, column->title, 0,
				       column->alignment == RIGHT ? SCOLS_FL_RIGHT : 0);
	for_each_item(row, rows)
		add_line(table, row, columns);
	scols_print_table(table);
	scols_unref_table(table);
}

void print_rows(json_object *rows, const struct column *columns)
{
	if (json_wanted)
		print_json(rows);
	else
		print_table(rows, columns);
}
