// SPDX-License-Identifier: GPL-2.0
/* rds-stream: sends and judges a numbered, checksummed stream. */
#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <linux/rdsib.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stream.h"

#define EXIT_USAGE	2

static const char usage[] =
	"Usage: rds-stream [OPTION...] send|receive|both LOCAL PEER\n"
	"\n"
	"Either end may start first. The status is 0 only if every message arrived whole,\n"
	"once and in order. Each direction ends with a line of NAME=VALUE figures.\n"
	"\n"
	"At both ends:\n"
	"  --port P         the receiver's first port (4000)\n"
	"  --sockets N      pairs of sockets, which take turns (1)\n"
	"  --sizes MIN-MAX  in bytes, mostly near MIN (16-524288); or one size\n"
	"  --first N        the number of the first message (0)\n"
	"  --tos N          the type of service (0)\n"
	"  --timeout S      fail after this long without progress (30)\n"
	"Sending, which also ends in good order at SIGINT or SIGTERM:\n"
	"  --count N        end after N messages\n"
	"  --duration S     end after S seconds\n"
	"  --seed N         decides sizes and contents (1)\n"
	"  --pause MS       sleep after each message\n"
	"  --progress N     print \"progress COUNT\" at the start and every N messages\n"
	"Receiving:\n"
	"  --allow-gaps     count missing messages and go on, as after a peer's restart\n";

struct options options = {
	.port = 4000,
	.sockets = 1,
	.timeout_s = 30,
	.min_size = sizeof(struct header),
	.max_size = 512 * KIB,
	.seed = 1,
};

volatile sig_atomic_t stop_sending;

static const struct {
	const char *name;
	uint64_t *value;
	uint64_t min, max;
} numeric[] = {
	{ "port", &options.port, 2, UINT16_MAX },
	{ "sockets", &options.sockets, 1, UINT16_MAX },
	{ "first", &options.first, 0, INT64_MAX },
	{ "tos", &options.tos, 0, UINT8_MAX },
	{ "timeout", &options.timeout_s, 1, 86400 },
	{ "count", &options.count, 1, INT64_MAX },
	{ "duration", &options.duration_s, 1, INT32_MAX },
	{ "seed", &options.seed, 0, UINT64_MAX },
	{ "pause", &options.pause_ms, 0, INT32_MAX },
	{ "progress", &options.progress, 1, INT64_MAX },
};

static uint64_t parse_number(const char *name, const char *text, uint64_t min, uint64_t max)
{
	uint64_t value;
	char *end;

	errno = 0;
	value = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end || errno || value < min || value > max)
		errx(EXIT_USAGE, "--%s takes a number from %" PRIu64 " to %" PRIu64 ", not '%s'",
		     name, min, max, text);
	return value;
}

static void parse_sizes(char *text)
{
	const char *min = strsep(&text, "-");

	options.min_size = parse_number("sizes", min, sizeof(struct header), RDSIB_MAX_MESSAGE);
	options.max_size = parse_number("sizes", text ? text : min, options.min_size,
					RDSIB_MAX_MESSAGE);
}

static void parse_options(int argc, char **argv)
{
	struct option known[ARRAY_SIZE(numeric) + 4] = {
		[ARRAY_SIZE(numeric)] = { "sizes", required_argument, NULL, 's' },
		{ "allow-gaps", no_argument, NULL, 'g' },
		{ "help", no_argument, NULL, 'h' },
	};
	int key, index;

	for (size_t i = 0; i < ARRAY_SIZE(numeric); i++)
		known[i] = (struct option){ numeric[i].name, required_argument, NULL, 'n' };
	while ((key = getopt_long(argc, argv, "h", known, &index)) != -1) {
		switch (key) {
		case 'n':
			*numeric[index].value = parse_number(numeric[index].name, optarg,
							     numeric[index].min,
							     numeric[index].max);
			break;
		case 's':
			parse_sizes(optarg);
			break;
		case 'g':
			options.allow_gaps = true;
			break;
		case 'h':
			fputs(usage, stdout);
			exit(0);
		default:
			errx(EXIT_USAGE, "try --help");
		}
	}
	if (options.port + options.sockets - 1 > UINT16_MAX)
		errx(EXIT_USAGE, "--port and --sockets reach past port 65535");
}

static void parse_address(const char *text, union address *addr)
{
	if (!address_parse(text, addr))
		errx(EXIT_USAGE, "'%s' is not an IP address", text);
}

static void on_stop(int signal __attribute__((unused)))
{
	stop_sending = 1;
}

static void send_until_stopped(void)
{
	signal(SIGINT, on_stop);
	signal(SIGTERM, on_stop);
	run_sender();
}

static void *receiver_thread(void *unused)
{
	run_receiver();
	return unused;
}

static void send_and_receive(void)
{
	pthread_t receiver;

	errno = pthread_create(&receiver, NULL, receiver_thread, NULL);
	if (errno)
		err(1, "pthread_create");
	send_until_stopped();
	pthread_join(receiver, NULL);
}

int main(int argc, char **argv)
{
	const char *role;

	parse_options(argc, argv);
	if (argc - optind != 3)
		errx(EXIT_USAGE, "expected a role and two addresses: try --help");
	role = argv[optind];
	parse_address(argv[optind + 1], &options.local);
	parse_address(argv[optind + 2], &options.peer);
	setlinebuf(stdout);

	if (!strcmp(role, "send"))
		send_until_stopped();
	else if (!strcmp(role, "receive"))
		run_receiver();
	else if (!strcmp(role, "both"))
		send_and_receive();
	else
		errx(EXIT_USAGE, "the role is send, receive or both, not '%s'", role);
	return 0;
}
