// SPDX-License-Identifier: GPL-2.0
/* Opening sockets, and their options. */
#include "end.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <unistd.h>

struct request {
	int fd, level, name, value;
};

union address ip(const char *text)
{
	union address addr;

	if (!address_parse(text, &addr))
		fail("'%s' is not an IP address", text);
	return addr;
}

/* The guests have consecutive addresses. */
static union address address_of(enum node node, const char *local, const char *peer)
{
	union address addr = ip(setting(node == HERE ? local : peer));
	unsigned int step = node > PEER ? node - PEER : 0;

	if (addr.sa.sa_family == AF_INET)
		addr.in.sin_addr.s_addr = htonl(ntohl(addr.in.sin_addr.s_addr) + step);
	else
		addr.in6.sin6_addr.s6_addr[15] += step;
	return addr;
}

union address ipv4_of(enum node node)
{
	return address_of(node, "RDSIB_LOCAL", "RDSIB_PEER");
}

union address ipv6_of(enum node node)
{
	return address_of(node, "RDSIB_LOCAL6", "RDSIB_PEER6");
}

void check_address(union address got, union address want)
{
	const struct in6_addr hosts[] = { as_ipv6(got).in6.sin6_addr, as_ipv6(want).in6.sin6_addr };
	char got_text[INET6_ADDRSTRLEN], want_text[INET6_ADDRSTRLEN];

	CHECK_EQ(got.sa.sa_family, want.sa.sa_family);
	inet_ntop(AF_INET6, &hosts[0], got_text, sizeof(got_text));
	inet_ntop(AF_INET6, &hosts[1], want_text, sizeof(want_text));
	if (strcmp(got_text, want_text))
		fail("the address is %s, expected %s", got_text, want_text);
	CHECK_EQ(address_port(got), address_port(want));
	CHECK_EQ(as_ipv6(got).in6.sin6_scope_id, as_ipv6(want).in6.sin6_scope_id);
}

int rds_socket(void)
{
	return OK(socket(AF_RDS, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
}

int bind_to(int fd, union address addr)
{
	return bind(fd, &addr.sa, address_length(addr));
}

void connect_to(int fd, union address addr)
{
	OK(connect(fd, &addr.sa, address_length(addr)));
}

static void do_open(void *arg)
{
	struct end *end = arg;
	socklen_t len = sizeof(end->addr);

	end->fd = rds_socket();
	OK(bind_to(end->fd, end->addr));
	OK(getsockname(end->fd, &end->addr.sa, &len));
}

struct end open_at(enum node node, union address addr)
{
	struct end end = { .node = node, .addr = addr };

	RUN_ON(node, do_open, &end);
	return end;
}

struct end open_on(enum node node)
{
	return open_at(node, ipv4_of(node));
}

struct end open_small(enum node node)
{
	struct end end = open_on(node);

	set_rcvbuf(end, SMALL_BUFFER);
	return end;
}

struct pair open_pair(rds_tos_t tos)
{
	struct pair pair = { open_on(HERE), open_on(PEER) };

	set_tos(pair.here, tos);
	set_tos(pair.there, tos);
	return pair;
}

static void do_close(void *fd)
{
	OK(close(*(int *)fd));
}

void close_end(struct end end)
{
	RUN_ON(end.node, do_close, &end.fd);
}

static void do_setsockopt(void *arg)
{
	const struct request *set = arg;

	OK(setsockopt(set->fd, set->level, set->name, &set->value, sizeof(set->value)));
}

void set_option(struct end end, int level, int name, int value)
{
	struct request set = { end.fd, level, name, value };

	RUN_ON(end.node, do_setsockopt, &set);
}

int get_option(int fd, int level, int name)
{
	int value;
	socklen_t len = sizeof(value);

	OK(getsockopt(fd, level, name, &value, &len));
	CHECK_EQ(len, sizeof(value));
	return value;
}

void set_sndbuf(struct end end, int bytes)
{
	set_option(end, SOL_SOCKET, SO_SNDBUFFORCE, bytes);
}

void set_rcvbuf(struct end end, int bytes)
{
	set_option(end, SOL_SOCKET, SO_RCVBUFFORCE, bytes);
}

void set_timeout(int fd, int name, int ms)
{
	const struct timeval timeout = { .tv_sec = ms / 1000, .tv_usec = ms % 1000 * 1000 };

	OK(setsockopt(fd, SOL_SOCKET, name, &timeout, sizeof(timeout)));
}

void set_linger(int fd, int seconds)
{
	const struct linger linger = { .l_onoff = 1, .l_linger = seconds };

	OK(setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger)));
}

static void do_set_tos(void *arg)
{
	const struct request *set = arg;
	rds_tos_t tos = set->value;

	OK(ioctl(set->fd, SIOCRDSSETTOS, &tos));
}

void set_tos(struct end end, rds_tos_t tos)
{
	struct request set = { .fd = end.fd, .value = tos };

	RUN_ON(end.node, do_set_tos, &set);
}

int cancel(int fd, union address to)
{
	return setsockopt(fd, SOL_RDS, RDS_CANCEL_SENT_TO, &to, address_length(to));
}

static void do_ioctl(void *arg)
{
	struct request *get = arg;

	OK(ioctl(get->fd, get->name, &get->value));
}

static int read_ioctl(struct end end, int name)
{
	struct request get = { .fd = end.fd, .name = name, .value = -1 };

	RUN_ON(end.node, do_ioctl, &get);
	return get.value;
}

int unacked(struct end end)
{
	return read_ioctl(end, SIOCOUTQ);
}

int next_size(struct end end)
{
	return read_ioctl(end, FIONREAD);
}

static void do_peek(void *arg)
{
	struct end *end = arg;
	socklen_t len = sizeof(end->addr);
	char byte;

	OK(recvfrom(end->fd, &byte, 1, MSG_PEEK, &end->addr.sa, &len));
}

union address next_sender(struct end end)
{
	RUN_ON(end.node, do_peek, &end);
	return end.addr;
}

struct poll_request {
	struct pollfd waiter;
	int ms;
};

static void do_poll(void *arg)
{
	struct poll_request *request = arg;

	OK(poll(&request->waiter, 1, request->ms));
}

int poll_for(struct end end, int events, int ms)
{
	struct poll_request request = { { .fd = end.fd, .events = events }, ms };

	RUN_ON(end.node, do_poll, &request);
	return request.waiter.revents;
}

int epoll_of(int fd, uint32_t events)
{
	struct epoll_event event = { .events = events };
	int epoll = OK(epoll_create1(EPOLL_CLOEXEC));

	OK(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
	return epoll;
}

uint32_t epoll_events(int epoll, int ms)
{
	struct epoll_event event = { 0 };

	OK(epoll_wait(epoll, &event, 1, ms));
	return event.events;
}
