// SPDX-License-Identifier: GPL-2.0
/* What the two ends of rdsctl bench share. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "args.h"
#include "bench.h"
#include "output.h"
#include "rdsctl.h"

#include <linux/rds.h>

static void prepare_process(void)
{
	struct rlimit files;

	/* socket() would load Linux's rds, which then keeps rdsib out. */
	if (access("/sys/module/rdsib", F_OK) && access("/sys/module/rds", F_OK))
		errx(EXIT_NO_MODULE, "no RDS module is loaded: try \"modprobe rdsib\"");
	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

int bench_open(const struct address *local, uint16_t port)
{
	const struct linger cancel_on_close = { .l_onoff = 1 };
	union socket_address name;
	socklen_t length = address_to_socket(local, port, &name);
	static bool prepared;
	int fd;

	if (!prepared)
		prepare_process();
	prepared = true;
	fd = socket(AF_RDS, SOCK_SEQPACKET, 0);
	if (fd < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_LINGER, &cancel_on_close, sizeof(cancel_on_close)))
		err(EXIT_FAILURE, "cannot open a socket");
	if (bind(fd, &name.any, length))
		err(EXIT_FAILURE, "cannot bind to %s port %u", address_text(local).text, port);
	return fd;
}

/* Without privilege, net.core.wmem_max and rmem_max are the limits. */
static void raise_buffer(int fd, int option, int forced, int bytes)
{
	socklen_t length = sizeof(int);
	int doubled = 0;

	getsockopt(fd, SOL_SOCKET, option, &doubled, &length);
	if (doubled / 2 < bytes && setsockopt(fd, SOL_SOCKET, forced, &bytes, sizeof(bytes)))
		setsockopt(fd, SOL_SOCKET, option, &bytes, sizeof(bytes));
}

/* Makes room for twice @bytes, so that one lot can travel while the next is queued. */
void bench_fit_buffers(int fd, size_t bytes)
{
	int wanted = MIN(2 * bytes, INT_MAX / 2);

	raise_buffer(fd, SO_SNDBUF, SO_SNDBUFFORCE, wanted);
	raise_buffer(fd, SO_RCVBUF, SO_RCVBUFFORCE, wanted);
}

void *bench_alloc(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		err(EXIT_FAILURE, "cannot allocate memory");
	return memory;
}

uint16_t bench_parse_port(const char *text)
{
	return parse_number("PORT", text, 2, UINT16_MAX + 1 - SERVICE_COUNT);
}

/* @given is the port of an ADDR:PORT, or 0. */
uint16_t bench_first_port(uint16_t given, uint16_t otherwise)
{
	char text[sizeof("65535")];

	snprintf(text, sizeof(text), "%u", given ?: otherwise);
	return bench_parse_port(text);
}

struct address bench_nth_address(const struct address *first, unsigned int n)
{
	struct address address = *first;

	address.ip.s6_addr32[3] = htonl(ntohl(first->ip.s6_addr32[3]) + n);
	return address;
}

void bench_announce(void)
{
	puts(json_wanted ? "{\"ready\":true}" : "ready");
	flush_output();
}

void bench_attach(struct msghdr *header, union control *control, int type, const void *data,
		  size_t size)
{
	memset(control, 0, CMSG_SPACE(size));
	control->first.cmsg_len = CMSG_LEN(size);
	control->first.cmsg_level = SOL_RDS;
	control->first.cmsg_type = type;
	memcpy(control->bytes + CMSG_LEN(0), data, size);
	header->msg_control = control;
	header->msg_controllen = CMSG_SPACE(size);
}

bool bench_cmsg_is(const struct cmsghdr *cmsg, int type, size_t size)
{
	return cmsg->cmsg_level == SOL_RDS && cmsg->cmsg_type == type &&
	       cmsg->cmsg_len >= CMSG_LEN(size);
}
