// SPDX-License-Identifier: GPL-2.0
/* The table of commands, and the options that all of them take. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "args.h"
#include "output.h"
#include "rdsctl.h"
#include "version.h"

struct command {
	const char *object;
	const char *verb;	/* an object's first row is its default */
	int (*run)(int argc, char **argv);
	const char *arguments;
	const char *summary;
	const char *details;
};

static int help(int argc, char **argv);
static int version(int argc, char **argv);

static const struct command commands[] = {
	{ "session", "show", session_show, "[-s] [PEER] [local ADDR] [tos N] [state STATE]",
	  "List the sessions, and why each last failed.",
	  "-s, --stats  add each session's counters\n"
	  "STATE is idle, waiting, connecting, syncing, up, closing or local;\n"
	  "or down, for all but up and local.\n" },
	{ "session", "reset", session_reset, "[PEER] [local ADDR] [tos N]",
	  "Drop links and connect again. No message is lost.",
	  "With no filter, every session is reset.\n" },
	{ "session", "close", session_close, "[PEER] [local ADDR] [tos N] [force]",
	  "Close sessions once their messages are delivered.",
	  "That needs a link. \"force\" evicts at once, and drops what is queued.\n"
	  "With no filter, every session is closed.\n" },
	{ "list", NULL, session_show, "...", "The same as \"session show\".", "" },
	{ "socket", "show", socket_show, "[ADDR[:PORT]] [port N] [pid N] [uid N] [stalled]",
	  "List the sockets, with their queues and processes.",
	  "Only root sees the processes of other users.\n" },
	{ "group", "show", group_show, "[GROUP[:PORT]] [member ADDR[:PORT]]",
	  "List the groups and their members, on this node and on others.",
	  "GROUP is a multicast address. Other nodes tell of their members over sessions.\n" },
	{ "stats", NULL, stats, "[-d | -i SECONDS [-c COUNT]] [NAME...]",
	  "Print counters and gauges.",
	  "-d          say what each means (--describe)\n"
	  "-i SECONDS  show rates at this interval; without a NAME, of what is moving\n"
	  "-c COUNT    stop after this many intervals\n"
	  "A NAME may be a pattern, such as 'drop_*'.\n" },
	{ "metrics", NULL, metrics, "[node]",
	  "Print the node's and each session's figures for Prometheus.",
	  "\"node\" leaves out the sessions.\n" },
	{ "monitor", NULL, monitor, "[-c COUNT] [PEER | GROUP]",
	  "Follow state changes, restarts, stalls, joins and leaves as they happen.",
	  "-c COUNT  stop after this many events\n" },
	{ "ping", NULL, ping, "[-c COUNT] [-i SECONDS] [-W SECONDS] [-I LOCAL] [-Q TOS] PEER",
	  "Time an empty message that the peer's kernel answers.",
	  "-c COUNT    stop after this many (default: at an interrupt)\n"
	  "-i SECONDS  from one ping to the next (1)\n"
	  "-W SECONDS  how long to wait for each answer (5)\n"
	  "-I LOCAL    the address or interface to send from (default: the route's)\n"
	  "-Q TOS      the type of service, which has a session of its own (0)\n" },
	{ "allow", "show", allow_show, "",
	  "List the prefixes that are admitted. Empty means all.", "" },
	{ "allow", "add", allow_add, "PREFIX...",
	  "Admit prefixes, such as 192.0.2.0/24, or hosts.",
	  "The first entry shuts out every address beyond it.\n" },
	{ "allow", "del", allow_del, "PREFIX...",
	  "Take prefixes off the list.",
	  "Deleting the last entry lets every address connect.\n" },
	{ "allow", "flush", allow_flush, "",
	  "Empty the list, which admits every address.", "" },
	{ "doctor", NULL, doctor,
	  "[-W SECONDS] [-i SECONDS] [PEER[:PORT] [local ADDR] | gid GID [port DEVICE/PORT]]",
	  "Find what stops the traffic with a peer, and name its cure.",
	  "With no PEER, it examines this node and its sessions.\n"
	  "With a PORT on another node, the program there receives one empty message.\n"
	  "-W SECONDS  how long to wait for the peer's answer (5)\n"
	  "-i SECONDS  how long to watch for stalls and drops (1)\n"
	  "gid GID     only ask the InfiniBand subnet manager for the path to that port\n" },
	{ "bench", "rtt", bench_rtt, "[-d DEPTH] [-b ADDR [-r] | -x] [OPTION...] PEER",
	  "Time round trips to a bench server, and print percentiles.",
	  "-d DEPTH  requests in flight (1)\n"
	  "-b ADDR   beside a stream of 1 MiB messages to the server at ADDR\n"
	  "-r        with -b: beside remote reads of 1 MiB by that server, four at a time\n"
	  "-x        while another port of the server is stalled\n"
	  "OPTION is as for \"bench stream\".\n" },
	{ "bench", "stream", bench_stream, "[-m BATCH] [-z] [OPTION...] PEER",
	  "Send one way to a bench server, and print the rate.",
	  "-m BATCH    send this many at a time, with sendmmsg\n"
	  "-z          send with MSG_ZEROCOPY\n"
	  "OPTION is one of:\n"
	  "-s SIZE     bytes in a message, as in 100, 64k or 1M (64)\n"
	  "-t SECONDS  stop after this long (1, unless there is a COUNT)\n"
	  "-c COUNT    stop after this many messages\n"
	  "-I LOCAL    the address or interface to send from (default: the route's)\n"
	  "-a N, -A N  use N consecutive addresses, from LOCAL and from PEER on (1)\n"
	  "-n N        sockets, which take turns (one for each pair of addresses)\n"
	  "-p PORT     the server's first port (18640)\n"
	  "-W SECONDS  how long to wait for the server (10)\n" },
	{ "bench", "block", bench_block, "[-w] [-d DEPTH] [OPTION...] PEER",
	  "Have a bench server read or write blocks of this node's memory.",
	  "-w        the server writes each block (default: it reads)\n"
	  "-d DEPTH  requests in flight (1)\n"
	  "-s SIZE   bytes in a block (8k)\n"
	  "OPTION is as for \"bench stream\".\n" },
	{ "bench", "serve", bench_serve, "[-A N] [-p PORT] ADDR...",
	  "Answer bench clients, until interrupted.",
	  "-A N     serve N consecutive addresses, from each ADDR on (1)\n"
	  "-p PORT  the first of four ports (18640)\n" },
	{ "bench", "flood", bench_flood, "[OPTION...] PEER",
	  "Send to a bench meter, on each session as fast as it goes.",
	  "OPTION is -s, -t, -I, -a, -p or -W, as for \"bench stream\".\n" },
	{ "bench", "meter", bench_meter,
	  "[-n N] [-i SECONDS] [-t SECONDS] [-p PORT] [-W SECONDS] ADDR",
	  "Start floods together, and print how they share the path.",
	  "-n N        the sessions of all the floods (1)\n"
	  "-i SECONDS  ignore what arrives for this long at first (0)\n"
	  "-t SECONDS  then count for this long (1)\n"
	  "-p PORT     the port (18640)\n"
	  "-W SECONDS  how long to wait for the floods (10)\n" },
	{ "help", NULL, help, "[COMMAND]", "List the commands, or describe one.", "" },
	{ "version", NULL, version, "", "Print the version.", "" },
};

/* Other words for a verb. */
static const struct {
	const char *word, *verb;
} synonyms[] = {
	{ "list", "show" }, { "ls", "show" }, { "delete", "del" },
};

#define for_each_command(c) \
	for (const struct command *c = commands; c < commands + ARRAY_SIZE(commands); c++)

bool json_wanted;
static const struct command *running;

static void print_synopsis(FILE *out, const char *lead, const struct command *command)
{
	fprintf(out, "%s%s%s%s%s%s\n", lead, command->object, command->verb ? " " : "",
		command->verb ?: "", *command->arguments ? " " : "", command->arguments);
}

void usage_error(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vwarnx(format, args);
	va_end(args);
	if (running)
		print_synopsis(stderr, "Usage: rdsctl ", running);
	fputs("Try \"rdsctl --help\".\n", stderr);
	exit(EXIT_USAGE);
}

static void print_overview(void)
{
	puts("Usage: rdsctl [-j] COMMAND\n\nWatch and control rdsib. Commands:\n");
	for_each_command(command) {
		print_synopsis(stdout, "  ", command);
		printf("      %s\n", command->summary);
	}
	puts("\n  -j, --json     print JSON\n"
	     "  -h, --help     this text; after a command, more about it\n"
	     "  -V, --version  print the version\n\n"
	     "Words may be cut short, as in \"rdsctl sess sh\".\n"
	     "PEER, ADDR and LOCAL are addresses of RDMA ports, or host names. An address of\n"
	     "this node may be given as its interface. SECONDS may have a unit, as in 500ms.\n"
	     "When traffic stops, begin with \"rdsctl doctor PEER\".\n"
	     "Exit status: 0 done, 1 failed, 2 bad usage, 3 no module, 4 not permitted.");
}

static void print_help(const char *object)
{
	const char *gap = "";

	for_each_command(command) {
		if (strcmp(command->object, object))
			continue;
		fputs(gap, stdout);
		print_synopsis(stdout, "rdsctl ", command);
		printf("%s\n%s", command->summary, command->details);
		gap = "\n";
	}
}

static void print_version(void)
{
	json_object *object = json_object_new_object();

	set_text(object, "version", RDSIB_VERSION);
	if (json_wanted)
		print_json(object);
	else
		puts("rdsctl " RDSIB_VERSION);
	json_object_put(object);
}

/* Gives the first row of the object that @word stands for. */
static const struct command *find_object(const char *word)
{
	const char *objects[ARRAY_SIZE(commands) + 1] = {}, *object;
	size_t count = 0;

	for_each_command(command)
		if (!count || strcmp(objects[count - 1], command->object))
			objects[count++] = command->object;
	object = expand_word(word, objects);
	for_each_command(command)
		if (!strcmp(command->object, object))
			return command;
	usage_error("there is no command \"%s\"", escaped(word));
}

/* Gives the row of @first's object whose verb @word stands for, or NULL. */
static const struct command *find_verb(const struct command *first, const char *word)
{
	const char *verbs[ARRAY_SIZE(commands) + 1] = {}, *verb;
	size_t count = 0;

	for_each_command(command)
		if (!strcmp(command->object, first->object))
			verbs[count++] = command->verb;
	verb = expand_word(word, verbs);
	for (size_t i = 0; i < ARRAY_SIZE(synonyms) && !*verb; i++)
		if (*expand_word(word, WORDS(synonyms[i].word)))
			verb = synonyms[i].verb;
	for (size_t i = 0; verbs[i]; i++)
		if (!strcmp(verbs[i], verb))
			return first + i;
	return NULL;
}

/* A verb may follow the command, and changes nothing: an object's verbs are described together. */
static int help(int argc, char **argv)
{
	const char *word;

	no_options(argc, argv);
	word = next_word(argv);
	if (word)
		print_help(find_object(word)->object);
	else
		print_overview();
	return EXIT_SUCCESS;
}

static int version(int argc, char **argv)
{
	no_options(argc, argv);
	no_more_words(argv);
	print_version();
	return EXIT_SUCCESS;
}

static void remove_argument(int *argc, char **argv, int index)
{
	memmove(argv + index, argv + index + 1, (*argc - index) * sizeof(*argv));
	--*argc;
}

static bool take_flag(int *argc, char **argv, const char *brief, const char *full)
{
	int before = *argc;

	for (int i = *argc - 1; i > 0; i--)
		if (!strcmp(argv[i], brief) || !strcmp(argv[i], full))
			remove_argument(argc, argv, i);
	return *argc < before;
}

/* The index of the first argument that is no option; argv ends with NULL. */
static int first_word(char **argv)
{
	int i = 1;

	while (argv[i] && argv[i][0] == '-')
		i++;
	return i;
}

static const struct command *take_command(int *argc, char **argv)
{
	const struct command *first = find_object(argv[first_word(argv)]), *command = NULL;
	int verb;

	remove_argument(argc, argv, first_word(argv));
	verb = first_word(argv);
	if (argv[verb])
		command = find_verb(first, argv[verb]);
	if (command)
		remove_argument(argc, argv, verb);
	return command ?: first;
}

int main(int argc, char **argv)
{
	bool help_wanted = take_flag(&argc, argv, "-h", "--help");
	int status = EXIT_SUCCESS;

	json_wanted = take_flag(&argc, argv, "-j", "--json");
	if (take_flag(&argc, argv, "-V", "--version")) {
		print_version();
	} else if (argv[first_word(argv)]) {
		running = take_command(&argc, argv);
		if (help_wanted || (argv[1] && !strcmp(argv[1], "help")))
			print_help(running->object);
		else
			status = running->run(argc, argv);
	} else if (help_wanted) {
		print_overview();
	} else {
		usage_error("a command is needed");
	}
	flush_output();
	return status;
}
