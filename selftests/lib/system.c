// SPDX-License-Identifier: GPL-2.0
#include "system.h"

#include <fcntl.h>
#include <glob.h>
#include <ifaddrs.h>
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

struct field {
	char path[96], name[32];
	int64_t value;
};

static void do_shell(void *arg)
{
	const struct command *command = arg;

	if (system(command->text))
		fail("the command failed: %s", command->text);
}

void run_shell(enum node node, bool deferred, const char *format, ...)
{
	struct command command = { 0 };
	va_list args;
	size_t len;

	va_start(args, format);
	len = vsnprintf(command.text, sizeof(command.text), format, args);
	va_end(args);
	CHECK(len < sizeof(command.text));
	if (deferred)
		DEFER(node, do_shell, &command);
	else
		RUN_ON(node, do_shell, &command);
}

static int open_sysctl(const char *name, int flags)
{
	char path[128];

	snprintf(path, sizeof(path), "/proc/sys/net/rds/%s", name);
	return open(path, flags);
}

static void read_text(int fd, char *text, size_t size)
{
	long len = OK(read(fd, text, size - 1));

	text[len] = '\0';
	close(fd);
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

void set_timers(int heartbeat_ms, int timeout_ms)
{
	for (enum node node = HERE; node <= PEER; node++) {
		set_sysctl(node, "heartbeat_ms", heartbeat_ms);
		set_sysctl(node, "peer_timeout_ms", timeout_ms);
	}
}

static void do_read_field(void *arg)
{
	struct field *field = arg;
	FILE *file = fopen(field->path, "re");
	size_t len = strlen(field->name);
	char line[128];

	CHECK(file);
	do
		CHECK(fgets(line, sizeof(line), file));
	while (strncmp(line, field->name, len));
	field->value = atoll(line + len);
	fclose(file);
}

int64_t read_field(enum node node, const char *path, const char *name)
{
	struct field field = { 0 };

	snprintf(field.path, sizeof(field.path), "%s", path);
	snprintf(field.name, sizeof(field.name), "%s", name);
	RUN_ON(node, do_read_field, &field);
	return field.value;
}

int64_t memory_of(enum node node)
{
	return read_field(node, "/proc/meminfo", "MemTotal:") * KIB;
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

struct interface_query {
	union address ipv4;
	struct interface found;
};

static void do_find_interface(void *arg)
{
	struct interface_query *query = arg;
	struct interface *found = &query->found;
	struct ifaddrs *all;

	OK(getifaddrs(&all));
	/* The list has IPv4 before IPv6. */
	for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next) {
		const union address *addr = (const union address *)entry->ifa_addr;
		int family = addr ? addr->sa.sa_family : AF_UNSPEC;

		if (family == AF_INET && addr->in.sin_addr.s_addr == query->ipv4.in.sin_addr.s_addr)
			snprintf(found->name, sizeof(found->name), "%s", entry->ifa_name);
		if (family == AF_INET6 && addr->in6.sin6_scope_id &&
		    !strcmp(entry->ifa_name, found->name))
			found->link_local.in6 = addr->in6;
	}
	freeifaddrs(all);
	CHECK(found->name[0]);
}

struct interface interface_of(enum node node)
{
	struct interface_query query = { .ipv4 = ipv4_of(node) };

	RUN_ON(node, do_find_interface, &query);
	return query.found;
}

bool on_iwarp(void)
{
	return !strcmp(getenv("RDSIB_PROVIDER") ?: "", "siw");
}

/* An adapter's traffic passes no qdisc. Only soft-RoCE devices have a "parent". */
static void require_soft_roce(void *arg)
{
	const struct interface *interface = arg;
	glob_t parents = { 0 };
	bool found = false;

	glob("/sys/class/infiniband/*/parent", 0, NULL, &parents);
	for (size_t i = 0; i < parents.gl_pathc && !found; i++) {
		char name[IF_NAMESIZE + 1];

		read_text(OK(open(parents.gl_pathv[i], O_RDONLY)), name, sizeof(name));
		name[strcspn(name, "\n")] = '\0';
		found = !strcmp(name, interface->name);
	}
	globfree(&parents);
	if (!found)
		skip("cutting a path needs soft-RoCE on %s", interface->name);
}

#define MEND	"exec tc filter del dev '%s' egress"

/*
 * Soft-RoCE takes a packet that it could not send for a broken queue pair. "trap" loses
 * one silently, and the guests have their clsact from boot, since adding it drops some.
 */
void cut_path(enum node node)
{
	struct interface interface = interface_of(node);

	if (!on_iwarp())
		RUN_ON(node, require_soft_roce, &interface);
	defer_shell(node, MEND, interface.name);
	shell(node, "tc qdisc replace dev '%s' clsact && "
	      "exec tc filter add dev '%s' egress matchall action trap",
	      interface.name, interface.name);
}

void mend_path(enum node node)
{
	struct interface interface = interface_of(node);

	shell(node, MEND, interface.name);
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
