// SPDX-License-Identifier: GPL-2.0
/* Options, ioctls and control messages. This also runs as a 32-bit program. */
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <time.h>

#include "lib/system.h"

static int set_int(int fd, int name, int value)
{
	return setsockopt(fd, SOL_RDS, name, &value, sizeof(value));
}

TEST(unknown_options)
{
	int fd = rds_socket(), value = 1;
	socklen_t len = sizeof(value);

	FAILS(set_int(fd, 99, 1), ENOPROTOOPT);
	FAILS(getsockopt(fd, SOL_RDS, 99, &value, &len), ENOPROTOOPT);
	FAILS(setsockopt(fd, SOL_IP, RDS_RECVERR, &value, len), ENOPROTOOPT);
	FAILS(getsockopt(fd, SOL_IP, RDS_RECVERR, &value, &len), ENOPROTOOPT);
}

TEST(short_options)
{
	const int names[] = { RDS_RECVERR, RDS_CONG_MONITOR, SO_RDS_TRANSPORT };
	int fd = rds_socket(), value = 0;
	socklen_t len = sizeof(value) - 1;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		FAILS(setsockopt(fd, SOL_RDS, names[i], &value, len), EINVAL);
		/* cppcheck-suppress nullPointer */
		FAILS(setsockopt(fd, SOL_RDS, names[i], NULL, sizeof(value)), EFAULT);
	}
	FAILS(getsockopt(fd, SOL_RDS, RDS_RECVERR, &value, &len), EINVAL);
	FAILS(getsockopt(fd, SOL_RDS, SO_RDS_TRANSPORT, &value, &len), EINVAL);
}

TEST(recverr_reads_back)
{
	int fd = rds_socket();

	CHECK_EQ(get_option(fd, SOL_RDS, RDS_RECVERR), 0);
	OK(set_int(fd, RDS_RECVERR, 5));
	CHECK_EQ(get_option(fd, SOL_RDS, RDS_RECVERR), 1);
	OK(set_int(fd, RDS_RECVERR, 0));
	CHECK_EQ(get_option(fd, SOL_RDS, RDS_RECVERR), 0);
}

TEST(transport)
{
	int fd = rds_socket(), bound = open_on(HERE).fd;

	CHECK_EQ(get_option(bound, SOL_RDS, SO_RDS_TRANSPORT), RDS_TRANS_IB);
	FAILS(set_int(bound, SO_RDS_TRANSPORT, RDS_TRANS_IB), EOPNOTSUPP);

	CHECK_EQ(get_option(fd, SOL_RDS, SO_RDS_TRANSPORT), -1);
	FAILS(set_int(fd, SO_RDS_TRANSPORT, -1), EINVAL);
	FAILS(set_int(fd, SO_RDS_TRANSPORT, RDS_TRANS_COUNT), EINVAL);
	OK(set_int(fd, SO_RDS_TRANSPORT, RDS_TRANS_IB));
	FAILS(set_int(fd, SO_RDS_TRANSPORT, RDS_TRANS_IB), EOPNOTSUPP);
	OK(bind_to(fd, ipv4_of(HERE)));
}

TEST(tos_is_set_once)
{
	struct end here = open_on(HERE), late = open_on(HERE), there = open_on(PEER);
	rds_tos_t tos = 1;

	OK(ioctl(here.fd, SIOCRDSGETTOS, &tos));
	CHECK_EQ(tos, 0);
	set_tos(here, 4);
	OK(ioctl(here.fd, SIOCRDSGETTOS, &tos));
	CHECK_EQ(tos, 4);
	FAILS(ioctl(here.fd, SIOCRDSSETTOS, &tos), EINVAL);
	exchange(here, there);

	exchange(late, there);
	FAILS(ioctl(late.fd, SIOCRDSSETTOS, &tos), EINVAL);
}

TEST(queue_ioctls)
{
	struct end here = open_on(HERE), there = open_on(PEER);

	CHECK_EQ(next_size(here), 0);
	CHECK_EQ(unacked(here), 0);
	send_one(there, here.addr, 100, 0);
	send_one(there, here.addr, 200, 1);
	WAIT_FOR(!unacked(there));
	CHECK_EQ(next_size(here), 100);
	expect_one(here, there.addr, 100, 0);
	CHECK_EQ(next_size(here), 200);

	send_many(here, silent_host(0), 100, 3);
	CHECK_EQ(unacked(here), 300);
}

static int64_t wall_clock_us(void)
{
	struct timeval now;

	OK(gettimeofday(&now, NULL));
	return now.tv_sec * 1000000LL + now.tv_usec;
}

/* The stamp must tell when the message came, not when it was read. */
static void check_timestamp(int option, int units_per_us)
{
	struct end here = open_on(HERE);
	int64_t before = wall_clock_us(), after, stamp_us;
	struct received got;
	long stamp[2];

	set_option(here, SOL_SOCKET, option, 1);
	send_one(open_on(PEER), here.addr, 10, 0);
	CHECK(poll_for(here, POLLIN, -1));
	after = wall_clock_us();
	sleep_ms(2);
	CHECK_EQ(receive(here.fd, &got, 0), 10);
	get_cmsg(&got, SOL_SOCKET, option, stamp, sizeof(stamp));
	stamp_us = stamp[0] * 1000000LL + stamp[1] / units_per_us;
	CHECK_GE(stamp_us, before);
	CHECK_LE(stamp_us, after);
}

TEST(timestamp)
{
	check_timestamp(SO_TIMESTAMP, 1);
}

TEST(timestamp_ns)
{
	check_timestamp(SO_TIMESTAMPNS, 1000);
}

TEST(control_truncated)
{
	struct end here = open_on(HERE);
	struct cmsghdr cmsg;
	struct msghdr msg = { .msg_control = &cmsg, .msg_controllen = sizeof(cmsg) };

	set_option(here, SOL_SOCKET, SO_TIMESTAMP, 1);
	send_one(open_on(PEER), here.addr, 0, 0);
	CHECK_EQ(recvmsg(here.fd, &msg, 0), 0);
	CHECK_EQ(msg.msg_flags, MSG_CTRUNC);
}

static int trace_points(int fd, struct rds_rx_trace_so points)
{
	return setsockopt(fd, SOL_RDS, SO_RDS_MSG_RXPATH_LATENCY, &points, sizeof(points));
}

TEST(receive_path_latency)
{
	const struct rds_rx_trace_so points = { 3, { 2, 0, 1 } };
	struct end here = open_on(HERE), there = open_on(PEER);
	int64_t start = now_ms();
	struct rds_cmsg_rx_trace trace;
	struct received got;

	CHECK(trace_points(here.fd, (struct rds_rx_trace_so){ 4, { 0 } }) < 0);
	CHECK(trace_points(here.fd, (struct rds_rx_trace_so){ 1, { 3 } }) < 0);
	OK(trace_points(here.fd, points));
	send_one(there, here.addr, 10, 0);
	CHECK(poll_for(here, POLLIN, -1));
	sleep_ms(20);
	CHECK_EQ(receive(here.fd, &got, 0), 10);
	get_cmsg(&got, SOL_RDS, RDS_CMSG_RXPATH_LATENCY, &trace, sizeof(trace));
	CHECK(!memcmp(&trace, &points, sizeof(points)));
	/* The time in the socket's queue is the last stage, which came first here. */
	CHECK_GE(trace.rx_trace[0], 15000000);
	for (int i = 0; i < points.rx_traces; i++)
		CHECK(trace.rx_trace[i] / 1000000 <= (uint64_t)(now_ms() - start));

	OK(trace_points(here.fd, (struct rds_rx_trace_so){ 0 }));
	send_one(there, here.addr, 10, 1);
	CHECK_EQ(receive(here.fd, &got, 0), 10);
	CHECK_EQ(got.msg.msg_controllen, 0);
}

static char records[256 * KIB] __attribute__((aligned(8)));

/* Fills records[], through a socket that is not even bound. */
static size_t fetch_info(int name, size_t record_size)
{
	socklen_t len = sizeof(records);
	int fd = rds_socket();

	CHECK_EQ(getsockopt(fd, SOL_RDS, name, records, &len), record_size);
	CHECK_EQ(len % record_size, 0);
	close(fd);
	return len / record_size;
}

/* How many records of a list, each seen as "it", meet the condition. */
#define COUNT_INFO(name, type, condition)					\
	({									\
		const struct type *it = (const struct type *)records;		\
		int matches = 0;						\
										\
		for (size_t n = fetch_info(name, sizeof(*it)); n; n--, it++)	\
			matches += !!(condition);				\
		matches;							\
	})

/* A list in both forms. IPv4 shows in each, IPv6 only in the second. */
#define CHECK_INFO(list, type, addr, condition, count)					\
	do {										\
		CHECK_EQ(COUNT_INFO(RDS_INFO_##list, rds_info_##type, condition),	\
			 (addr).sa.sa_family == AF_INET ? (count) : 0);			\
		CHECK_EQ(COUNT_INFO(RDS6_INFO_##list, rds6_info_##type, condition), count); \
	} while (0)

static bool is_host(const void *field, size_t len, union address addr)
{
	const struct in6_addr host = as_ipv6(addr).in6.sin6_addr;

	return !memcmp(field, host.s6_addr + sizeof(host) - len, len);
}

#define IS_HOST(field, addr)		is_host(&(field), sizeof(field), addr)
#define IS_END(host, port, addr)	(IS_HOST(host, addr) && ntohs(port) == address_port(addr))
#define IS_MESSAGE(local, far, size)						\
	(IS_END(it->laddr, it->lport, local) && IS_END(it->faddr, it->fport, far) &&	\
	 it->len == (size))

TEST(info_short_buffer)
{
	int fd = open_on(HERE).fd;
	/* fetch_info() counts its own socket. */
	size_t sockets = fetch_info(RDS_INFO_SOCKETS, sizeof(struct rds_info_socket)) - 1;
	socklen_t len = 0, needed = sockets * sizeof(struct rds_info_socket);

	/* cppcheck-suppress nullPointer */
	FAILS(getsockopt(fd, SOL_RDS, RDS_INFO_SOCKETS, NULL, &len), ENOSPC);
	CHECK_EQ(len, needed);
	len--;
	FAILS(getsockopt(fd, SOL_RDS, RDS_INFO_SOCKETS, records, &len), ENOSPC);
	CHECK_EQ(len, needed);
	CHECK_EQ(getsockopt(fd, SOL_RDS, RDS_INFO_SOCKETS, records, &len),
		 sizeof(struct rds_info_socket));
	FAILS(getsockopt(fd, SOL_RDS, RDS_INFO_TCP_SOCKETS, records, &len), ENOPROTOOPT);
}

static uint64_t sum_of_counters(void)
{
	const struct rds_info_counter *counter = (const struct rds_info_counter *)records;
	uint64_t sum = 0;

	for (size_t n = fetch_info(RDS_INFO_COUNTERS, sizeof(*counter)); n; n--, counter++) {
		CHECK(counter->name[0] && memchr(counter->name, 0, sizeof(counter->name)));
		sum += counter->value;
	}
	return sum;
}

TEST(info_counters)
{
	uint64_t before = sum_of_counters();

	exchange(open_on(HERE), open_on(PEER));
	CHECK_GE(sum_of_counters() - before, 2);
}

static void check_lists(union address local, union address peer)
{
	struct end here = open_at(HERE, local), there = open_at(PEER, peer);
	struct stat file;

	set_sndbuf(here, 20000);
	set_rcvbuf(here, 30000);
	connect_to(here.fd, there.addr);
	OK(fstat(here.fd, &file));
	CHECK_INFO(SOCKETS, socket, local,
		   IS_END(it->bound_addr, it->bound_port, here.addr) &&
		   IS_END(it->connected_addr, it->connected_port, there.addr) &&
		   it->sndbuf == 20000 && it->rcvbuf == 30000 && it->inum == file.st_ino, 1);

	send_many(there, here.addr, 77, 3);
	send_one(there, here.addr, 1, 0);
	WAIT_FOR(COUNT_INFO(RDS6_INFO_RECV_MESSAGES, rds6_info_message,
			    IS_MESSAGE(here.addr, there.addr, 1)));
	CHECK_INFO(RECV_MESSAGES, message, local, IS_MESSAGE(here.addr, there.addr, 77), 3);
}

TEST(info_sockets_and_received)
{
	check_lists(ipv4_of(HERE), ipv4_of(PEER));
	check_lists(ipv6_of(HERE), ipv6_of(PEER));
}

#define IS_CONNECTED(local, peer)						\
	(IS_HOST(it->laddr, local) && IS_HOST(it->faddr, peer) && it->next_tx_seq &&	\
	 (it->flags & RDS_INFO_CONNECTION_FLAG_CONNECTED) &&			\
	 !strcmp((const char *)it->transport, "infiniband"))
#define IS_LINK(local, peer)							\
	(IS_HOST(it->src_addr, local) && IS_HOST(it->dst_addr, peer) && !it->tos &&	\
	 memcmp(it->src_gid, it->dst_gid, RDS_IB_GID_LEN) && it->max_send_wr && it->max_recv_wr)

TEST(info_connections)
{
	struct pair ends = open_pair(4);
	union address local = ipv4_of(HERE), peer = ipv4_of(PEER);

	exchange(ends.here, ends.there);
	CHECK_EQ(COUNT_INFO(RDS_INFO_CONNECTIONS, rds_info_connection,
			    IS_CONNECTED(local, peer) && it->tos == 4), 1);
	exchange(open_on(HERE), open_on(PEER));
	CHECK_INFO(IB_CONNECTIONS, rdma_connection, local, IS_LINK(local, peer), 1);

	local = ipv6_of(HERE);
	peer = ipv6_of(PEER);
	exchange(open_at(HERE, local), open_at(PEER, peer));
	CHECK_INFO(CONNECTIONS, connection, local, IS_CONNECTED(local, peer), 1);
	CHECK_INFO(IB_CONNECTIONS, rdma_connection, local, IS_LINK(local, peer), 1);
}

TEST(info_unsent_and_unacked)
{
	struct end here = open_on(HERE), there = open_on(PEER);

	send_many(here, silent_host(0), 55, 2);
	CHECK_INFO(SEND_MESSAGES, message, here.addr, IS_MESSAGE(here.addr, silent_host(0), 55), 2);

	exchange(here, there);
	cut_path(HERE);
	send_one(here, there.addr, 66, 0);
	WAIT_FOR(COUNT_INFO(RDS_INFO_RETRANS_MESSAGES, rds_info_message, it->len == 66));
	CHECK_INFO(RETRANS_MESSAGES, message, here.addr, IS_MESSAGE(here.addr, there.addr, 66), 1);
	CHECK_INFO(SEND_MESSAGES, message, here.addr, IS_MESSAGE(here.addr, there.addr, 66), 0);
	mend_path(HERE);
	expect_one(there, here.addr, 66, 0);
}
