// SPDX-License-Identifier: GPL-2.0
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "file.h"

static FILE *open_file(const char *path_format, va_list args)
{
	char path[PATH_MAX];

	vsnprintf(path, sizeof(path), path_format, args);
	return fopen(path, "r");
}

struct line read_line(const char *path_format, ...)
{
	struct line line = {};
	size_t length;
	va_list args;
	FILE *file;

	va_start(args, path_format);
	file = open_file(path_format, args);
	va_end(args);
	if (!file)
		return line;
	length = fread(line.text, 1, sizeof(line.text) - 1, file);
	fclose(file);
	if (length && line.text[length - 1] == '\n')
		line.text[length - 1] = '\0';
	return line;
}

struct line read_labelled(const char *label, const char *path_format, ...)
{
	struct line line = {};
	char *text = NULL;
	size_t room = 0;
	va_list args;
	FILE *file;

	va_start(args, path_format);
	file = open_file(path_format, args);
	va_end(args);
	if (!file)
		return line;
	while (!*line.text && getline(&text, &room, file) > 0)
		if (!strncmp(text, label, strlen(label)))
			sscanf(text + strlen(label), " %127[^\n]", line.text);
	free(text);
	fclose(file);
	return line;
}

uint64_t read_sysctl(const char *directory, const char *name)
{
	return strtoull(read_line("/proc/sys/%s/%s", directory, name).text, NULL, 10);
}
