// SPDX-License-Identifier: GPL-2.0
/* Network namespaces. Soft-RoCE serves only the initial one, so traffic here is local. */
#include <sched.h>

#include "lib/netlink.h"
#include "lib/system.h"

static struct end open_loopback(unsigned int port)
{
	return open_at(HERE, with_port(ip("127.0.0.1"), port));
}

/* What a list of RDS_INFO_* needs, in bytes. */
static socklen_t info_length(int fd, int name)
{
	socklen_t len = 0;

	if (getsockopt(fd, SOL_RDS, name, &fd, &len) < 0)
		FAILS(-1, ENOSPC);
	return len;
}

TEST(local_delivery)
{
	enter_namespace();
	exchange(open_loopback(0), open_loopback(0));
	exchange(open_at(HERE, ip("::1")), open_at(HERE, ip("::1")));
}

TEST(own_addresses)
{
	enter_namespace();
	FAILS(bind_to(rds_socket(), ipv4_of(HERE)), EADDRNOTAVAIL);
}

TEST(own_ports)
{
	struct end outer = open_loopback(4000), outer_sender = open_loopback(0), inner;

	enter_namespace();
	inner = open_loopback(4000);
	exchange(open_loopback(0), inner);
	expect_nothing(outer);
	exchange(outer_sender, outer);
	expect_nothing(inner);
}

TEST(own_sysctls)
{
	int outer;

	set_sysctl(HERE, "orphan_timeout_s", 77);
	outer = enter_namespace();
	CHECK_EQ(get_sysctl(HERE, "orphan_timeout_s"), 77);
	OK(write_sysctl("orphan_timeout_s", "5"));
	CHECK_EQ(get_sysctl(HERE, "orphan_timeout_s"), 5);
	FAILS(write_sysctl("recv_budget_kb", "1024"), ENOENT);
	switch_namespace(outer);
	CHECK_EQ(get_sysctl(HERE, "orphan_timeout_s"), 77);
}

TEST(own_dumps_and_counters)
{
	struct end outer = open_on(HERE), inner;
	unsigned int outer_sockets = dump_length(RDSIB_CMD_SOCKET_GET);
	struct watch outer_sent;
	int initial;

	exchange(outer, open_on(PEER));
	outer_sent = watch(HERE, "tx_messages");
	initial = enter_namespace();
	CHECK_EQ(dump_length(RDSIB_CMD_SESSION_GET), 0);
	CHECK_EQ(dump_length(RDSIB_CMD_SOCKET_GET), 0);

	inner = open_loopback(0);
	exchange(inner, open_loopback(0));
	CHECK_EQ(dump_length(RDSIB_CMD_SESSION_GET), 1);
	CHECK_EQ(dump_length(RDSIB_CMD_SOCKET_GET), 2);
	CHECK_EQ(counter(HERE, "tx_messages"), 2);

	switch_namespace(initial);
	CHECK_EQ(dump_length(RDSIB_CMD_SOCKET_GET), outer_sockets);
	CHECK_EQ(rise(outer_sent), 0);
}

TEST(own_info)
{
	struct end outer = open_on(HERE), inner;

	send_one(open_on(PEER), outer.addr, 10, 0);
	CHECK(poll_for(outer, POLLIN, -1));
	enter_namespace();
	inner = open_loopback(0);
	CHECK_EQ(info_length(inner.fd, RDS_INFO_SOCKETS), sizeof(struct rds_info_socket));
	CHECK_EQ(info_length(inner.fd, RDS6_INFO_SOCKETS), sizeof(struct rds6_info_socket));
	CHECK_EQ(info_length(inner.fd, RDS_INFO_CONNECTIONS), 0);
	CHECK_EQ(info_length(inner.fd, RDS_INFO_IB_CONNECTIONS), 0);
	CHECK_EQ(info_length(inner.fd, RDS_INFO_RECV_MESSAGES), 0);
	CHECK_GE(info_length(outer.fd, RDS_INFO_RECV_MESSAGES), sizeof(struct rds_info_message));
}

TEST(user_namespace)
{
	OK(unshare(CLONE_NEWUSER));
	enter_namespace();
	exchange(open_loopback(0), open_loopback(0));
	FAILS(write_sysctl("max_sessions", "1000000"), ENOENT);
}

TEST(deletion)
{
	int initial = enter_namespace(), inner;
	struct end sender = open_loopback(0), port = open_loopback(0);

	/* A veth pair goes with the namespace of either end. */
	shell(HERE, "exec ip link add inner type veth peer name rdstest0 netns %d", getppid());
	set_rcvbuf(port, SMALL_BUFFER);
	send_until_stalled(sender, port.addr, KIB);
	inner = switch_namespace(initial);
	close(inner);

	/* Its sockets hold it, and work on. */
	expect_one(port, sender.addr, KIB, 0);
	CHECK(if_nametoindex("rdstest0"));
	close_end(sender);
	close_end(port);
	WAIT_FOR(!if_nametoindex("rdstest0"));
	exchange(open_on(HERE), open_on(PEER));
}
