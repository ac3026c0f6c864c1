/* SPDX-License-Identifier: GPL-2.0 */
/* The one-line files of /proc and /sys. */
#ifndef RDSCTL_FILE_H
#define RDSCTL_FILE_H

struct line {
	char text[128];
};

/* The file's text less its final newline; empty if it cannot be read. */
struct line read_line(const char *path_format, ...) __attribute__((format(printf, 1, 2)));

#endif
