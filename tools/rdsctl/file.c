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

bool read_kernel_log(const char *label, struct line *rest)
{
	int fd = open("/dev/kmsg", O_RDONLY | O_NONBLOCK);
	/* Each read gives one record, and fails unless the whole of it fits. */
	char buffer[8192], record[256];
	FILE *log;

	*rest = (struct line){};
	if (fd < 0)
		return false;
	/* This skips what "dmesg -C" has cleared. */
	lseek(fd, 0, SEEK_DATA);
	log = fdopen(fd, "r");
	if (!log) {
		close(fd);
		return false;
	}
	setvbuf(log, buffer, _IOFBF, sizeof(buffer));
	while (fgets(record, sizeof(record), log)) {
		const char *message = strchr(record, ';');

		if (message && !strncmp(message + 1, label, strlen(label)))
			sscanf(message + 1 + strlen(label), " %127[^\n]", rest->text);
	}
	fclose(log);
	return true;
}

uint64_t read_sysctl(const char *directory, const char *name)
{
	return strtoull(read_line("/proc/sys/%s/%s", directory, name).text, NULL, 10);
}
