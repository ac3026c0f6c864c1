// SPDX-License-Identifier: GPL-2.0
#include "system.h"

#include <fcntl.h>
#include <glob.h>
#include <net/if.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Reserved for documentation by RFC 5737. */
#define SILENT_NET	"192.0.2.0"

struct command {
	char text[512];
};

struct sysctl {
	char name[64];
	long value;
};

static void do_shell(void *arg)
{
	const struct command *command = arg;

	if (system(command->text))
		fail("the command failed: %s", command->text);
}

static struct command format_command(const char *format, va_list args)
{
	struct command command = { 0 };

	CHECK_LE(vsnprintf(command.text, sizeof(command.text), format, args),
		 sizeof(command.text) - 1);
	return command;
}

void shell(enum node node, const char *format, ...)
{
	struct command command;
	va_list args;

	va_start(args, format);
	command = format_command(format, args);
	va_end(args);
	RUN_ON(node, do_shell, &command);
}

void defer_shell(enum node node, const char *format, ...)
{
	struct command command;
	va_list args;

	va_start(args, format);
	command = format_command(format, args);
	va_end(args);
	DEFER(node, do_shell, &command);
}

static int open_sysctl(const char *name, int flags)
{
	char path[128];

	snprintf(path, sizeof(path), "/proc/sys/net/rds/%s", name);
	return open(path, flags);
}

static long read_text(int fd, char *text, size_t size)
{
	long len = OK(read(fd, text, size - 1));

	text[len] = '\0';
	close(fd);
	return len;
}

static void do_get_sysctl(void *arg)
{
	struct sysctl *sysctl = arg;
	int fd = open_sysctl(sysctl->name, O_RDONLY);
	char text[32];

	if (fd < 0)
		fail("net.rds.%s: %s", sysctl->name, strerror(errno));
	read_text(fd, text, sizeof(text));
	sysctl->value = atol(text);
}

int write_sysctl(const char *name, const char *text)
{
	int fd = open_sysctl(name, O_WRONLY), result;

	if (fd < 0)
		return fd;
	result = write(fd, text, strlen(text));
	close(fd);
	return result;
}

static void do_set_sysctl(void *arg)
{
	const struct sysctl *sysctl = arg;
	char text[32];

	snprintf(text, sizeof(text), "%ld", sysctl->value);
	if (write_sysctl(sysctl->name, text) < 0)
		fail("net.rds.%s=%s: %s", sysctl->name, text, strerror(errno));
}

static struct sysctl read_sysctl(enum node node, const char *name)
{
	struct sysctl sysctl = { 0 };

	snprintf(sysctl.name, sizeof(sysctl.name), "%s", name);
	RUN_ON(node, do_get_sysctl, &sysctl);
	return sysctl;
}

long get_sysctl(enum node node, const char *name)
{
	return read_sysctl(node, name).value;
}

void set_sysctl(enum node node, const char *name, long value)
{
	struct sysctl sysctl = read_sysctl(node, name);

	DEFER(node, do_set_sysctl, &sysctl);
	sysctl.value = value;
	RUN_ON(node, do_set_sysctl, &sysctl);
}

union address silent_host(unsigned int index)
{
	static bool routed;
	union address addr;

	if (!routed) {
		shell(HERE, "exec ip route add blackhole " SILENT_NET "/24");
		defer_shell(HERE, "exec ip route del blackhole " SILENT_NET "/24");
		routed = true;
	}
	CHECK(index < 254 && address_parse(SILENT_NET, &addr));
	addr.in.sin_addr.s_addr |= htonl(index + 1);
	return with_port(addr, 4000);
}

/* An adapter's traffic passes no qdisc. Only soft-RoCE devices have a "parent". */
static bool runs_soft_roce(const char *dev)
{
	bool found = false;
	glob_t parents;

	if (glob("/sys/class/infiniband/*/parent", 0, NULL, &parents))
		return false;
	for (size_t i = 0; i < parents.gl_pathc && !found; i++) {
		char name[IFNAMSIZ + 1];

		read_text(OK(open(parents.gl_pathv[i], O_RDONLY)), name, sizeof(name));
		name[strcspn(name, "\n")] = '\0';
		found = !strcmp(name, dev);
	}
	globfree(&parents);
	return found;
}

void cut_path(void)
{
	const char *dev = setting("RDSIB_DEV");
	static bool installed;

	if (!runs_soft_roce(dev))
		skip("cutting a path needs soft-RoCE on %s", dev);
	shell(HERE, "exec tc qdisc %s dev '%s' root netem loss 100%%", installed ? "change" : "add",
	      dev);
	if (!installed)
		defer_shell(HERE, "exec tc qdisc del dev '%s' root", dev);
	installed = true;
}

void mend_path(void)
{
	shell(HERE, "exec tc qdisc change dev '%s' root netem loss 0%%", setting("RDSIB_DEV"));
}

static int current_namespace(void)
{
	return OK(open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC));
}

int enter_namespace(void)
{
	struct ifreq lo = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int old = current_namespace(), fd;

	OK(unshare(CLONE_NEWNET));
	fd = OK(socket(AF_INET, SOCK_DGRAM, 0));
	OK(ioctl(fd, SIOCSIFFLAGS, &lo));
	close(fd);
	return old;
}

int switch_namespace(int namespace)
{
	int old = current_namespace();

	OK(setns(namespace, CLONE_NEWNET));
	return old;
}
