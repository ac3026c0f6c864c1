/* SPDX-License-Identifier: GPL-2.0 */
/* The small files of /proc and /sys, and the kernel's log. */
#ifndef RDSCTL_FILE_H
#define RDSCTL_FILE_H

#include <stdbool.h>
#include <stdint.h>

struct line {
	char text[128];
};

/* The file's text less its final newline; empty if it cannot be read. */
struct line read_line(const char *path_format, ...) __attribute__((format(printf, 1, 2)));

/* What follows @label and its blanks in the file /proc/@pid/@name; or empty. */
struct line read_process(int pid, const char *name, const char *label);

/*
 * Sets @rest to what follows @label and its blanks in the latest message that starts so, or
 * empties it. Gives false if the log cannot be read, which usually takes root.
 */
bool read_kernel_log(const char *label, struct line *rest);

/* A number under /proc/sys, or 0. */
uint64_t read_sysctl(const char *directory, const char *name);

#endif
