// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "file.h"

struct line read_line(const char *path_format, ...)
{
	struct line line = {};
	char path[PATH_MAX];
	ssize_t length;
	va_list args;
	int fd;

	va_start(args, path_format);
	vsnprintf(path, sizeof(path), path_format, args);
	va_end(args);
	fd = open(path, O_RDONLY);
	if (fd < 0)
		return line;
	length = read(fd, line.text, sizeof(line.text) - 1);
	close(fd);
	if (length > 0 && line.text[length - 1] == '\n')
		line.text[length - 1] = '\0';
	return line;
}

struct line read_process(int pid, const char *name, const char *label)
{
	char path[PATH_MAX], *text = NULL;
	struct line line = {};
	size_t room = 0;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	file = fopen(path, "r");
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
