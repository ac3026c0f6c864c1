// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "args.h"
#include "clock.h"
#include "output.h"
#include "rdsctl.h"

#define MAX_SECONDS 86400

/* Arrays of these end with an empty entry. */
struct suffix {
	const char *name;
	uint64_t factor;
};

static const struct suffix no_suffixes[] = { { "", 1 }, {} };

static const struct suffix count_suffixes[] = {
	{ "", 1 }, { "k", 1000 }, { "M", 1000000 }, {}
};

static const struct suffix size_suffixes[] = {
	{ "", 1 }, { "B", 1 }, { "k", 1 << 10 }, { "kB", 1 << 10 }, { "KiB", 1 << 10 },
	{ "M", 1 << 20 }, { "MB", 1 << 20 }, { "MiB", 1 << 20 }, {}
};

static const struct suffix time_suffixes[] = {
	{ "", US_PER_S }, { "us", 1 }, { "ms", US_PER_MS }, { "s", US_PER_S },
	{ "m", 60 * US_PER_S }, { "min", 60 * US_PER_S }, { "h", 3600ULL * US_PER_S }, {}
};

int next_option(int argc, char **argv, const char *brief, const struct option *full)
{
	static const struct option none[1];
	int option = getopt_long(argc, argv, brief, full ?: none, NULL);
	const char letter[] = { '-', optopt, 0 };

	if (option == ':')
		usage_error("%s needs a value", escaped(argv[optind - 1]));
	if (option == '?')
		usage_error("there is no option %s", escaped(optopt ? letter : argv[optind - 1]));
	return option;
}

void no_options(int argc, char **argv)
{
	next_option(argc, argv, ":", NULL);
}

char *next_word(char **argv)
{
	return argv[optind] ? argv[optind++] : NULL;
}

char *needed_word(char **argv, const char *what)
{
	if (!argv[optind])
		usage_error("%s is missing", what);
	return next_word(argv);
}

void no_more_words(char **argv)
{
	if (argv[optind])
		unexpected_word(argv[optind]);
}

void unexpected_word(const char *word)
{
	usage_error("\"%s\" is not expected here", escaped(word));
}

const char *expand_word(const char *word, const char *const *choices)
{
	const char *found = "";
	char list[256] = "";
	int count = 0;

	for (; *word && *choices; choices++) {
		size_t used = strlen(list);

		if (!strcasecmp(word, *choices))
			return *choices;
		if (strncasecmp(word, *choices, strlen(word)))
			continue;
		found = *choices;
		snprintf(list + used, sizeof(list) - used, "%s%s", count++ ? ", " : "", found);
	}
	if (count > 1)
		usage_error("\"%s\" is ambiguous: it could be %s", escaped(word), list);
	return found;
}

/* Gives 0 for a suffix that is not there. */
static uint64_t factor_of(const char *name, const struct suffix *suffix)
{
	while (suffix->name && strcasecmp(suffix->name, name))
		suffix++;
	return suffix->factor;
}

static uint64_t parse_scaled(const char *what, const char *text, uint64_t min, uint64_t max,
			     const struct suffix *suffixes)
{
	uint64_t number, factor;
	char *end;

	errno = 0;
	number = strtoull(text, &end, 10);
	factor = factor_of(end, suffixes);
	if (!isdigit((unsigned char)*text) || errno || !factor || number > max / factor ||
	    number * factor < min)
		usage_error("%s must be a number from %" PRIu64 " to %" PRIu64 ", not \"%s\"",
			    what, min, max, escaped(text));
	return number * factor;
}

uint64_t parse_number(const char *what, const char *text, uint64_t min, uint64_t max)
{
	return parse_scaled(what, text, min, max, no_suffixes);
}

uint64_t parse_count(const char *text)
{
	return parse_scaled("COUNT", text, 1, UINT32_MAX, count_suffixes);
}

uint64_t parse_size(const char *what, const char *text, uint64_t min, uint64_t max)
{
	return parse_scaled(what, text, min, max, size_suffixes);
}

int64_t parse_seconds_as_us(const char *what, const char *text, double min)
{
	char *end;
	double amount = strtod(text, &end);
	uint64_t factor = factor_of(end, time_suffixes);
	double seconds = amount * factor / US_PER_S;

	if (end == text || !factor || !(seconds >= min && seconds <= MAX_SECONDS))
		usage_error("%s must be from %g to %d seconds, as in 2, 0.5 or 500ms, not \"%s\"",
			    what, min, MAX_SECONDS, escaped(text));
	return amount * factor;
}

struct address parse_address(const char *what, const char *text)
{
	struct address address;

	if (!address_from_text(&address, text))
		usage_error("%s must be an IPv4 or IPv6 address, not \"%s\"", what, escaped(text));
	return address;
}
