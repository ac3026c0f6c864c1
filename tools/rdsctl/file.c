// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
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
