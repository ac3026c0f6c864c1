/* SPDX-License-Identifier: GPL-2.0 */
/* What every command shares. */
#ifndef RDSCTL_H
#define RDSCTL_H

#include <err.h>
#include <stdbool.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Beside EXIT_SUCCESS and EXIT_FAILURE. */
enum {
	EXIT_USAGE = 2,
	EXIT_NO_MODULE,
	EXIT_NOT_PERMITTED,
};

extern bool json_wanted;

/* Names the mistake, shows the running command's synopsis, and exits. */
_Noreturn void usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* argv[0] is the program, and the command's own words are gone, so getopt() works. */
int session_show(int argc, char **argv);
int session_reset(int argc, char **argv);
int session_close(int argc, char **argv);
int socket_show(int argc, char **argv);
int group_show(int argc, char **argv);
int stats(int argc, char **argv);
int metrics(int argc, char **argv);
int monitor(int argc, char **argv);
int ping(int argc, char **argv);
int allow_show(int argc, char **argv);
int allow_add(int argc, char **argv);
int allow_del(int argc, char **argv);
int allow_flush(int argc, char **argv);
int doctor(int argc, char **argv);
int bench_rtt(int argc, char **argv);
int bench_stream(int argc, char **argv);
int bench_block(int argc, char **argv);
int bench_serve(int argc, char **argv);
int bench_flood(int argc, char **argv);
int bench_meter(int argc, char **argv);

#endif
