// SPDX-License-Identifier: GPL-2.0
/* Full ports, port quotas and the node's receive budget. */
#include <sys/epoll.h>

#include "lib/netlink.h"
#include "lib/system.h"

#define UNSTALLED	(POLLIN | POLLWRBAND)

/* @port has refused @sender, after accepting @count messages of 1 KiB. */
struct stall {
	struct end sender, port;
	unsigned int count;
};

static struct stall stall_between(struct end sender, struct end port)
{
	return (struct stall){ sender, port, send_until_stalled(sender, port.addr, KIB) };
}

static struct stall stall_on(enum node node)
{
	return stall_between(open_on(HERE), open_small(node));
}

static void drain(struct stall stall)
{
	expect_many(stall.port, stall.sender.addr, KIB, stall.count);
}

static struct end open_monitor(void)
{
	struct end end = open_on(HERE);

	set_option(end, SOL_RDS, RDS_CONG_MONITOR, 1);
	return end;
}

static void expect_update(struct end monitor, union address port)
{
	struct received got;
	uint64_t mask;

	CHECK_EQ(poll_for(monitor, POLLIN, -1), POLLIN);
	CHECK_EQ(receive(monitor.fd, &got, MSG_DONTWAIT), 0);
	get_cmsg(&got, SOL_RDS, RDS_CMSG_CONG_UPDATE, &mask, sizeof(mask));
	CHECK(mask == 1ULL << address_port(port) % 64);
}

TEST(stall_is_for_one_port)
{
	struct stall stall = stall_on(PEER);
	struct end second = open_on(HERE), other = open_on(PEER);

	FAILS(try_send(second, stall.port.addr, 1, 0, MSG_DONTWAIT), ENOBUFS);
	exchange(second, other);
	CHECK_EQ(poll_for(stall.sender, POLLOUT, -1), POLLOUT);
	exchange(stall.sender, other);
	FAILS(try_send(stall.sender, stall.port.addr, 1, 0, MSG_DONTWAIT), ENOBUFS);
	CHECK_EQ(poll_for(stall.sender, POLLOUT, 0), POLLOUT);
	drain(stall);
	expect_nothing(stall.port);
}

TEST(send_blocks_until_drained)
{
	struct stall stall = stall_on(PEER);

	MEANWHILE(drain(stall));
	send_one(stall.sender, stall.port.addr, 10, 0);
	join();
	expect_one(stall.port, stall.sender.addr, 10, 0);
}

TEST(send_blocks_until_closed)
{
	struct stall stall = stall_on(PEER);

	MEANWHILE(close_end(stall.port));
	send_one(stall.sender, stall.port.addr, 10, 0);
	join();
}

TEST(blocked_send_times_out)
{
	struct stall stall = stall_on(PEER);

	set_timeout(stall.sender.fd, SO_SNDTIMEO, 100);
	FAILS(try_send(stall.sender, stall.port.addr, 1, 0, 0), ETIMEDOUT);
}

TEST(unstall_is_readable_until_a_call)
{
	struct stall stall = stall_on(PEER);
	struct received got;

	CHECK_EQ(poll_for(stall.sender, UNSTALLED, 0), 0);
	MEANWHILE(drain(stall));
	CHECK_EQ(poll_for(stall.sender, UNSTALLED, -1), UNSTALLED);
	join();
	CHECK_EQ(poll_for(stall.sender, UNSTALLED, 0), UNSTALLED);
	FAILS(receive(stall.sender.fd, &got, MSG_DONTWAIT), EAGAIN);
	CHECK_EQ(poll_for(stall.sender, UNSTALLED, 0), 0);

	stall = stall_between(stall.sender, open_small(PEER));
	drain(stall);
	CHECK_EQ(poll_for(stall.sender, UNSTALLED, -1), UNSTALLED);
	send_one(stall.sender, open_on(PEER).addr, 1, 0);
	CHECK_EQ(poll_for(stall.sender, UNSTALLED, 0), 0);
}

TEST(unstall_wakes_only_the_refused)
{
	struct end bystander = open_on(HERE), monitor = open_monitor();
	struct stall stall, lasting = stall_on(PEER);
	int epoll;

	exchange(bystander, open_on(PEER));
	stall = stall_on(PEER);
	epoll = epoll_of(stall.sender.fd, UNSTALLED | EPOLLET);
	MEANWHILE(drain(stall));
	CHECK_EQ(epoll_events(epoll, -1), UNSTALLED);
	join();
	CHECK_EQ(poll_for(bystander, UNSTALLED, 0), 0);
	CHECK_EQ(poll_for(monitor, UNSTALLED, 0), 0);
	CHECK_EQ(poll_for(lasting.sender, UNSTALLED, 0), 0);
}

TEST(congestion_monitor)
{
	struct end monitor = open_monitor();
	struct received got;

	/* No update may be lost, so stall again and again. */
	for (unsigned int port = 4030; port < 4036; port++) {
		struct end there = open_at(PEER, with_port(ipv4_of(PEER), port));

		set_rcvbuf(there, SMALL_BUFFER);
		drain(stall_between(monitor, there));
		expect_update(monitor, there.addr);
		expect_nothing(monitor);
	}

	set_option(monitor, SOL_RDS, RDS_CONG_MONITOR, 0);
	drain(stall_between(monitor, open_small(PEER)));
	CHECK_EQ(poll_for(monitor, POLLIN, -1), POLLIN);
	FAILS(receive(monitor.fd, &got, MSG_DONTWAIT), EAGAIN);
}

TEST(local_senders_stall)
{
	const union address hosts[] = { ip("127.0.0.1"), ipv4_of(HERE) };

	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++) {
		struct end sender = open_at(HERE, hosts[i]), port = open_at(HERE, hosts[i]);
		const struct stall stall = { sender, port, SMALL_BUFFER / KIB + 1 };

		set_rcvbuf(port, SMALL_BUFFER);
		send_many(sender, port.addr, KIB, stall.count);
		FAILS(try_send(sender, port.addr, 1, 0, MSG_DONTWAIT), ENOBUFS);
		MEANWHILE(drain(stall));
		CHECK_EQ(poll_for(sender, UNSTALLED, -1), UNSTALLED);
		join();
		exchange(sender, port);
	}
}

TEST(stall_and_unstall_codes)
{
	struct end here = open_on(HERE), there = open_small(PEER);
	struct watch stalls[] = { watch(PEER, "port_stalls"), watch(PEER, "tx_stall"),
				  watch(HERE, "rx_stall"), watch(HERE, "send_refused_stalled") };
	struct watch unstalls[] = { watch(PEER, "tx_unstall"), watch(HERE, "rx_unstall") };

	send_many(here, there.addr, KIB, 8);
	WAIT_FOR(state_of(there).recv_bytes == SMALL_BUFFER);
	CHECK(!state_of(there).stalled);
	send_one(here, there.addr, KIB, 8);
	WAIT_FOR(session_of(here, there.addr).stalled_count == 1);
	FAILS(try_send(here, there.addr, 1, 0, MSG_DONTWAIT), ENOBUFS);

	/* It lasts until half of the buffer is free. */
	expect_many(there, here.addr, KIB, 4);
	CHECK(state_of(there).stalled);
	CHECK_EQ(rise(unstalls[0]), 0);
	expect_one(there, here.addr, KIB, 4);
	expect_one(there, here.addr, KIB, 5);
	WAIT_FOR(!session_of(here, there.addr).stalled_count);

	for (size_t i = 0; i < ARRAY_SIZE(stalls); i++)
		CHECK_EQ(rise(stalls[i]), 1);
	for (size_t i = 0; i < ARRAY_SIZE(unstalls); i++)
		CHECK_EQ(rise(unstalls[i]), 1);
}

TEST(stall_outlives_the_link)
{
	struct stall stall = stall_on(PEER);
	struct watch reconnects = watch_session(stall.sender, stall.port.addr, "reconnects");

	reset_session(stall.sender, stall.port.addr);
	WAIT_FOR(rise(reconnects));
	exchange(open_on(HERE), open_on(PEER));
	FAILS(try_send(stall.sender, stall.port.addr, 1, 0, MSG_DONTWAIT), ENOBUFS);

	reset_session(stall.sender, stall.port.addr);
	drain(stall);
	CHECK_EQ(poll_for(stall.sender, UNSTALLED, -1), UNSTALLED);
}

TEST(empty_messages_stall)
{
	struct end here = open_on(HERE), there = open_small(PEER);
	unsigned int count = send_until_stalled(here, there.addr, 0);
	struct socket_state state = state_of(there);

	CHECK_EQ(state.recv_bytes, 0);
	CHECK_GE(state.recv_memory, 4 * SMALL_BUFFER + 64 * KIB);
	CHECK_LE(state.recv_memory, 4 * MIB);
	expect_many(there, here.addr, 0, count);
	exchange(open_on(HERE), there);
}

/* A port of the peer that only the node's budget can stall. */
static struct end open_hog(int budget_kb, int high_water)
{
	struct end hog = open_on(PEER);

	set_rcvbuf(hog, 64 * MIB);
	set_sysctl(PEER, "recv_budget_kb", budget_kb);
	set_sysctl(PEER, "recv_high_water", high_water);
	return hog;
}

TEST(quota_past_high_water)
{
	struct end hog = open_hog(8 * KIB, 10), here = open_on(HERE), modest = open_on(PEER);
	struct watch quota = watch(PEER, "port_quota_stalls"), all = watch(PEER, "tx_stall_ports");
	struct stall stall = stall_between(here, hog);

	/* Its quota is half of the mark, yet only the mark stopped it. */
	CHECK_GE(state_of(hog).recv_memory, 8 * MIB / 10 - KIB);
	CHECK_LE(state_of(hog).recv_memory, 4 * MIB);
	CHECK_GE(rise(quota), 1);
	exchange(open_on(HERE), modest);
	CHECK_EQ(rise(all), 0);
	drain(stall);
	CHECK_EQ(poll_for(here, UNSTALLED, -1), UNSTALLED);
}

TEST(quota_stall_ends_when_usage_falls)
{
	struct end hog = open_hog(8 * KIB, 10), ballast = open_on(PEER);
	struct end here = open_on(HERE);
	struct stall stall;

	/* With eight ports, both of these hold more than the quota. */
	for (int i = 0; i < 6; i++)
		open_on(PEER);
	set_rcvbuf(ballast, 64 * MIB);
	send_many(here, ballast.addr, 64 * KIB, 8);
	WAIT_FOR(state_of(ballast).recv_bytes == 512 * KIB);
	set_sndbuf(here, SMALL_BUFFER);
	stall = stall_between(here, hog);
	close_end(ballast);
	CHECK_EQ(poll_for(here, UNSTALLED, -1), UNSTALLED);
	drain(stall);
}

TEST(full_budget_stalls_all_ports)
{
	struct end hog = open_hog(256, 100), idle = open_on(PEER);
	struct end refused = open_on(HERE), monitor = open_monitor();
	struct watch codes[] = { watch(PEER, "tx_stall_ports"), watch(HERE, "rx_stall_ports"),
				 watch(PEER, "tx_unstall_ports"), watch(HERE, "rx_unstall_ports") };
	struct stall stall = stall_between(open_on(HERE), hog);

	WAIT_FOR(session_of(refused, idle.addr).stalled_all);
	FAILS(try_send(refused, idle.addr, 1, 0, MSG_DONTWAIT), ENOBUFS);
	FAILS(try_send(monitor, idle.addr, 1, 0, MSG_DONTWAIT), ENOBUFS);
	CHECK_EQ(rise(codes[2]), 0);

	drain(stall);
	CHECK_EQ(poll_for(refused, UNSTALLED, -1), UNSTALLED);
	expect_update(monitor, idle.addr);
	exchange(refused, idle);
	for (size_t i = 0; i < ARRAY_SIZE(codes); i++)
		CHECK_GE(rise(codes[i]), 1);
}
