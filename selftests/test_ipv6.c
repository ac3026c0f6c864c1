// SPDX-License-Identifier: GPL-2.0
/* IPv6: global, link-local and IPv4-mapped addresses. */
#include "lib/system.h"

static union address with_scope(union address addr, uint32_t scope)
{
	addr.in6.sin6_scope_id = scope;
	return addr;
}

TEST(global)
{
	struct end here = open_at(HERE, ipv6_of(HERE)), there = open_at(PEER, ipv6_of(PEER));

	check_address(with_port(here.addr, 0), ipv6_of(HERE));
	exchange(here, there);
	send_one(there, here.addr, 100 * KIB, 0);
	expect_one(here, there.addr, 100 * KIB, 0);
	send_one(here, ipv6_of(PEER), 0, 0);
	expect_one(here, ipv6_of(PEER), 0, 0);
}

TEST(connected)
{
	struct end here = open_at(HERE, ipv6_of(HERE)), there = open_at(PEER, ipv6_of(PEER));
	union address name[2];
	socklen_t len = sizeof(name);

	connect_to(here.fd, there.addr);
	OK(getpeername(here.fd, &name->sa, &len));
	CHECK_EQ(len, sizeof(struct sockaddr_in6));
	check_address(name[0], there.addr);
	OK(send(here.fd, "", 0, 0));
	expect_one(there, here.addr, 0, 0);
}

TEST(loopback)
{
	exchange(open_at(HERE, ip("::1")), open_at(HERE, ip("::1")));
}

TEST(loopback_cannot_leave)
{
	FAILS(try_send(open_at(HERE, ip("::1")), ipv6_of(PEER), 0, 0, 0), ENETUNREACH);
}

TEST(link_local)
{
	struct end here = open_at(HERE, interface_of(HERE).link_local);
	struct end there = open_at(PEER, interface_of(PEER).link_local);
	/* Each node names the other through its own interface. */
	union address there_from_here = with_scope(there.addr, here.addr.in6.sin6_scope_id);
	union address here_from_there = with_scope(here.addr, there.addr.in6.sin6_scope_id);

	CHECK_EQ(here.addr.in6.sin6_scope_id, if_nametoindex(interface_of(HERE).name));
	send_one(here, there_from_here, 10, 0);
	expect_one(there, here_from_there, 10, 0);
	send_one(there, here_from_there, 10, 1);
	expect_one(here, there_from_here, 10, 1);
}

TEST(link_local_needs_its_scope)
{
	union address local = interface_of(HERE).link_local, peer = interface_of(PEER).link_local;
	uint32_t loopback = if_nametoindex("lo");
	struct end here = open_at(HERE, local);

	FAILS(bind_to(rds_socket(), with_scope(local, 0)), EINVAL);
	FAILS(bind_to(rds_socket(), with_scope(local, loopback)), EADDRNOTAVAIL);
	FAILS(try_send(here, with_scope(peer, 0), 0, 0, 0), EINVAL);
	FAILS(try_send(here, with_scope(peer, loopback), 0, 0, 0), EINVAL);
	peer = with_scope(peer, 0);
	FAILS(connect(here.fd, &peer.sa, sizeof(peer.in6)), EINVAL);
}

TEST(mapped_is_ipv4)
{
	struct end here = open_at(HERE, as_ipv6(ipv4_of(HERE))), there = open_on(PEER);

	check_address(with_port(here.addr, 0), ipv4_of(HERE));
	FAILS(bind_to(rds_socket(), here.addr), EADDRINUSE);
	send_one(here, as_ipv6(there.addr), 10, 0);
	expect_one(there, here.addr, 10, 0);
	exchange(here, there);
}

TEST(families_do_not_mix)
{
	struct end four = open_on(HERE);
	struct end six = open_at(HERE, with_port(ipv6_of(HERE), address_port(four.addr)));

	FAILS(try_send(four, ipv6_of(PEER), 0, 0, 0), EOPNOTSUPP);
	FAILS(try_send(six, ipv4_of(PEER), 0, 0, 0), EOPNOTSUPP);
}

TEST(bad_addresses)
{
	static const char *const not_unicast[] = {
		"::", "ff05::1", "::ffff:0.0.0.0", "::ffff:255.255.255.255", "::ffff:224.0.0.1",
	};
	struct end here = open_at(HERE, ipv6_of(HERE));
	union address peer = ipv6_of(PEER);
	int fd = rds_socket();

	for (size_t i = 0; i < ARRAY_SIZE(not_unicast); i++) {
		FAILS(bind_to(fd, ip(not_unicast[i])), EINVAL);
		FAILS(try_send(here, ip(not_unicast[i]), 0, 0, 0), EINVAL);
	}
	FAILS(bind(fd, &here.addr.sa, sizeof(peer.in6) - 1), EINVAL);
	FAILS(sendto(here.fd, "", 0, 0, &peer.sa, sizeof(peer.in6) - 1), EINVAL);
	FAILS(bind_to(fd, peer), EADDRNOTAVAIL);
}
