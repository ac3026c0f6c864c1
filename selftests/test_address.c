// SPDX-License-Identifier: GPL-2.0
/* socket(), bind(), connect(), and the addresses that a send may name. */
#include <unistd.h>

#include "lib/end.h"
#include "lib/system.h"

union long_address {
	union address addr;
	struct sockaddr_storage storage;
};

static const char *const not_unicast[] = { "0.0.0.0", "255.255.255.255", "224.0.0.1" };

TEST(socket_type)
{
	int fd = rds_socket();

	CHECK_EQ(get_option(fd, SOL_SOCKET, SO_DOMAIN), 21);
	CHECK_EQ(get_option(fd, SOL_SOCKET, SO_TYPE), SOCK_SEQPACKET);
	FAILS(socket(AF_RDS, SOCK_DGRAM, 0), ESOCKTNOSUPPORT);
	FAILS(socket(AF_RDS, SOCK_STREAM, 0), ESOCKTNOSUPPORT);
	FAILS(socket(AF_RDS, SOCK_SEQPACKET, 1), ESOCKTNOSUPPORT);
}

TEST(no_connection_calls)
{
	int fd = open_on(HERE).fd, pair[2];

	FAILS(listen(fd, 1), EOPNOTSUPP);
	FAILS(accept(fd, NULL, NULL), EOPNOTSUPP);
	FAILS(shutdown(fd, SHUT_RDWR), EOPNOTSUPP);
	FAILS(socketpair(AF_RDS, SOCK_SEQPACKET, 0, pair), EOPNOTSUPP);
}

TEST(bind_picks_a_port_once)
{
	struct end a = open_on(HERE), b = open_on(HERE);

	check_address(with_port(a.addr, 0), ipv4_of(HERE));
	CHECK_GE(address_port(a.addr), 2);
	CHECK(address_port(a.addr) != address_port(b.addr));
	FAILS(bind_to(a.fd, ipv4_of(HERE)), EINVAL);
}

TEST(bind_low_ports)
{
	OK(seteuid(65534));
	CHECK_EQ(address_port(open_at(HERE, with_port(ipv4_of(HERE), 2)).addr), 2);
	FAILS(bind_to(rds_socket(), with_port(ipv4_of(HERE), 1)), EINVAL);
}

TEST(bind_bad_addresses)
{
	union address addr = ipv4_of(HERE);
	int fd = rds_socket();

	for (size_t i = 0; i < ARRAY_SIZE(not_unicast); i++)
		FAILS(bind_to(fd, ip(not_unicast[i])), EINVAL);
	FAILS(bind(fd, &addr.sa, sizeof(addr.in) - 1), EINVAL);
	FAILS(bind(fd, &addr.sa, 1), EINVAL);
	addr.sa.sa_family = AF_UNIX;
	FAILS(bind(fd, &addr.sa, sizeof(addr)), EINVAL);
	OK(bind_to(fd, ipv4_of(HERE)));
}

TEST(bind_foreign_address)
{
	FAILS(bind_to(rds_socket(), ipv4_of(PEER)), EADDRNOTAVAIL);
}

TEST(bind_without_rdma_device)
{
	shell(HERE, "exec ip link add rdstest0 up type dummy");
	defer_shell(HERE, "exec ip link del rdstest0");
	shell(HERE, "exec ip address add 198.51.100.1/32 dev rdstest0");
	OK(bind_to(OK(socket(AF_INET, SOCK_DGRAM, 0)), ip("198.51.100.1")));
	FAILS(bind_to(rds_socket(), ip("198.51.100.1")), EADDRNOTAVAIL);
}

TEST(bind_taken_port)
{
	struct end first = { .fd = rds_socket() }, second = { .fd = rds_socket() };
	union address addr = with_port(ipv4_of(HERE), 4000);

	set_option(first, SOL_SOCKET, SO_REUSEADDR, 1);
	set_option(second, SOL_SOCKET, SO_REUSEADDR, 1);
	OK(bind_to(first.fd, addr));
	FAILS(bind_to(second.fd, addr), EADDRINUSE);
	open_at(HERE, with_port(ip(setting("RDSIB_LOCAL2")), 4000));
	close_end(first);
	OK(bind_to(second.fd, addr));
}

TEST(local_delivery)
{
	exchange(open_at(HERE, ip("127.0.0.1")), open_at(HERE, ip("127.0.0.1")));
	exchange(open_on(HERE), open_on(HERE));
}

TEST(second_network)
{
	exchange(open_at(HERE, ip(setting("RDSIB_LOCAL2"))),
		 open_at(PEER, ip(setting("RDSIB_PEER2"))));
}

TEST(long_addresses)
{
	struct end there = open_on(PEER);
	union long_address local = { .addr = ipv4_of(HERE) }, peer = { .addr = there.addr }, got;
	socklen_t len = sizeof(got);
	int fd = rds_socket();

	OK(bind(fd, &local.addr.sa, sizeof(local)));
	OK(getsockname(fd, &local.addr.sa, &len));
	CHECK_EQ(len, sizeof(struct sockaddr_in));

	OK(connect(fd, &peer.addr.sa, sizeof(peer)));
	len = sizeof(got);
	OK(getpeername(fd, &got.addr.sa, &len));
	CHECK_EQ(len, sizeof(struct sockaddr_in));
	check_address(got.addr, there.addr);

	OK(sendto(fd, "", 0, 0, &peer.addr.sa, sizeof(peer)));
	expect_one(there, local.addr, 0, 0);
	send_one(there, local.addr, 0, 0);
	len = sizeof(got);
	OK(recvfrom(fd, &peer, 1, 0, &got.addr.sa, &len));
	CHECK_EQ(len, sizeof(struct sockaddr_in));
}

TEST(unbound)
{
	union address peer = with_port(ipv4_of(PEER), 4000), name;
	struct end end = { .fd = rds_socket() };
	socklen_t len = sizeof(name);

	FAILS(try_send(end, peer, 1, 0, 0), ENOTCONN);
	FAILS(cancel(end.fd, peer), ENOTCONN);
	expect_nothing(end);

	connect_to(end.fd, peer);
	OK(getsockname(end.fd, &name.sa, &len));
	CHECK_EQ(address_port(name), 0);
	FAILS(send(end.fd, "x", 1, 0), ENOTCONN);
}

TEST(connect_sets_a_default)
{
	struct end here = open_on(HERE), first = open_on(PEER), second = open_on(PEER);

	connect_to(here.fd, first.addr);
	OK(send(here.fd, "", 0, 0));
	expect_one(first, here.addr, 0, 0);

	connect_to(here.fd, second.addr);
	OK(send(here.fd, "", 0, 0));
	expect_one(second, here.addr, 0, 0);

	/* It narrows neither where the socket sends nor whom it hears. */
	exchange(here, first);
}

TEST(no_default_destination)
{
	union address addr = with_port(ip("0.0.0.0"), 4000);
	socklen_t len = sizeof(addr);
	int fd = open_on(HERE).fd;

	FAILS(connect(fd, &addr.sa, sizeof(addr.in)), EDESTADDRREQ);
	FAILS(send(fd, "x", 1, 0), ENOTCONN);
	FAILS(getpeername(fd, &addr.sa, &len), ENOTCONN);
}

TEST(send_bad_addresses)
{
	struct end here = open_on(HERE), there = open_on(PEER);

	for (size_t i = 0; i < ARRAY_SIZE(not_unicast); i++)
		FAILS(try_send(here, with_port(ip(not_unicast[i]), 4000), 1, 0, 0), EINVAL);
	FAILS(sendto(here.fd, "x", 1, 0, &there.addr.sa, sizeof(there.addr.in) - 1), EINVAL);
	exchange(here, there);
}

TEST(loopback_cannot_leave)
{
	FAILS(try_send(open_at(HERE, ip("127.0.0.1")), open_on(PEER).addr, 1, 0, 0), ENETUNREACH);
}
