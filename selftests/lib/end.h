/* SPDX-License-Identifier: GPL-2.0 */
/*
 * RDS sockets on either node. A function that returns a result sets errno as
 * its system call does; the others fail the case. A message's bytes follow
 * from its number, so that a receiver can check them.
 */
#ifndef SELFTESTS_END_H
#define SELFTESTS_END_H

#include <netinet/in.h>	/* before <linux/in6.h>, which would displace it */
#include <linux/rds.h>
#include <linux/rdsib.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "harness.h"

#define SMALL_BUFFER	(8 * KIB)

struct end {
	enum node node;
	int fd;
	union address addr;
};

union address ip(const char *text);
union address ipv4_of(enum node node);
union address ipv6_of(enum node node);
void check_address(union address got, union address want);

int rds_socket(void);
int bind_to(int fd, union address addr);
void connect_to(int fd, union address addr);
struct end open_at(enum node node, union address addr);
/* On a free port of the node's first IPv4 address. */
struct end open_on(enum node node);
/* The same, with SO_RCVBUF set to SMALL_BUFFER. */
struct end open_small(enum node node);

/* Two sockets, here and on the peer, whose messages share a session with no others. */
struct pair {
	struct end here, there;
};

struct pair open_pair(rds_tos_t tos);
void close_end(struct end end);

void set_option(struct end end, int level, int name, int value);
int get_option(int fd, int level, int name);
void set_sndbuf(struct end end, int bytes);
void set_rcvbuf(struct end end, int bytes);
void set_timeout(int fd, int name, int ms);
void set_linger(int fd, int seconds);
void set_tos(struct end end, rds_tos_t tos);
int cancel(int fd, union address to);
/* SIOCOUTQ and FIONREAD. */
int unacked(struct end end);
int next_size(struct end end);
/* Waits for a message, leaves it queued, and says who sent it. */
union address next_sender(struct end end);
/* poll()'s revents. */
int poll_for(struct end end, int events, int ms);
/* An epoll instance that watches @fd alone, and what it reports within @ms. */
int epoll_of(int fd, uint32_t events);
uint32_t epoll_events(int epoll, int ms);

long try_send(struct end from, union address to, size_t len, unsigned int number, int flags);
void send_one(struct end from, union address to, size_t len, unsigned int number);
void expect_one(struct end at, union address from, size_t len, unsigned int number);
/* Messages numbered from 0. */
void send_many(struct end from, union address to, size_t len, unsigned int count);
void expect_many(struct end at, union address from, size_t len, unsigned int count);
void expect_nothing(struct end at);
/* One message there, and one back. */
void exchange(struct end a, struct end b);

/* Each sends messages numbered from 0, and returns how many were accepted. */
unsigned int send_until_stalled(struct end from, union address to, size_t len);
unsigned int send_until_full(struct end from, union address to, size_t len);

struct received {
	long len;
	struct msghdr msg;
	union address from;
	char data[256];
	char control[256] __attribute__((aligned(8)));
};

/* recvmsg() on this node, with room for all that may come. */
long receive(int fd, struct received *into, int flags);
/* Copies out a control message that must be there, and be @len long. */
void get_cmsg(struct received *from, int level, int type, void *data, size_t len);

#endif
