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

/*
 * The one of @choices, which end with NULL, that @word is or begins, in either
 * case; or "". A word that begins several is a usage error that lists them.
 */
const char *expand_word(const char *word, const char *const *choices);

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

uint64_t parse_number(const char *what, const char *text, uint64_t min, uint64_t max);

/* These take a unit: 10k is 10000 as a count and 10240 as a size, and a time may be 500ms. */
uint64_t parse_count(const char *text);
uint64_t parse_size(const char *what, const char *text, uint64_t min, uint64_t max);
int64_t parse_seconds_as_us(const char *what, const char *text, double min);

/* Digits alone. host.h has the other ways to write an address. */
struct address parse_address(const char *what, const char *text);

#endif
