// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "args.h"
#include "clock.h"
#include "output.h"
#include "rdsctl.h"

#define MAX_SECONDS 86400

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

uint64_t parse_number(const char *what, const char *text, uint64_t min, uint64_t max)
{
	uint64_t number;
	char *end;

	errno = 0;
	number = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end || errno || number < min || number > max)
		usage_error("%s must be a number from %" PRIu64 " to %" PRIu64 ", not \"%s\"",
			    what, min, max, escaped(text));
	return number;
}

uint64_t parse_count(const char *text)
{
	return parse_number("COUNT", text, 1, UINT32_MAX);
}

int64_t parse_seconds_as_us(const char *what, const char *text, double min)
{
	char *end;
	double seconds = strtod(text, &end);

	if (end == text || *end || !(seconds >= min && seconds <= MAX_SECONDS))
		usage_error("%s must be from %g to %d seconds, not \"%s\"",
			    what, min, MAX_SECONDS, escaped(text));
	return seconds * US_PER_S;
}

struct address parse_address(const char *what, const char *text)
{
	struct address address;

	if (!address_from_text(&address, text))
		usage_error("%s must be an IPv4 or IPv6 address, not \"%s\"", what, escaped(text));
	return address;
}
