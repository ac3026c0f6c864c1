/* SPDX-License-Identifier: GPL-2.0 */
/* Reading the command line. A bad argument is a usage error that names @what. */
#ifndef RDSCTL_ARGS_H
#define RDSCTL_ARGS_H

#include <getopt.h>
#include <stdbool.h>
#include <stdint.h>

#include "address.h"

/* getopt_long(), which never returns a mistake. @brief begins with a colon. */
int next_option(int argc, char **argv, const char *brief, const struct option *full);
void no_options(int argc, char **argv);

/* The words after the options. next_word() gives NULL at their end. */
char *next_word(char **argv);
char *needed_word(char **argv, const char *what);
void no_more_words(char **argv);
_Noreturn void unexpected_word(const char *word);

uint64_t parse_number(const char *what, const char *text, uint64_t min, uint64_t max);
uint64_t parse_count(const char *text);
int64_t parse_seconds_as_us(const char *what, const char *text, double min);
struct address parse_address(const char *what, const char *text);

#endif
