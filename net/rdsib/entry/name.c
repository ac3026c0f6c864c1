// SPDX-License-Identifier: GPL-2.0
/* Socket addresses: bind(), connect() and their getters. */

#include "entry/socket.h"

/* This checks the form alone. The caller decides what to make of a wildcard. */
int rdsib_name_parse(struct rdsib_endpoint *name, const void *sockaddr, int len)
{
	const union rdsib_sockaddr *in = sockaddr;

	if (len < (int)sizeof(in->v4))
		return -EINVAL;
	if (in->sa.sa_family != AF_INET && (in->sa.sa_family != AF_INET6 || len < sizeof(in->v6)))
		return -EINVAL;

	rdsib_addr_from_sockaddr(&name->addr, in);
	name->port = ntohs(in->v4.sin_port);
	name->scope = 0;
	if (!rdsib_addr_is_link_local(&name->addr))
		return 0;
	name->scope = in->v6.sin6_scope_id;
	return name->scope ? 0 : -EINVAL;
}

/* Returns 0 if the socket is bound to an address from which it can reach @to. */
int rdsib_name_check_reach(struct rdsib_sock *rs, const struct rdsib_endpoint *to)
{
	const struct rdsib_endpoint *from = &rs->port.name;

	if (!rdsib_port_bound(&rs->port))
		return -ENOTCONN;
	if (rdsib_addr_family(&to->addr) != rdsib_addr_family(&from->addr))
		return -EOPNOTSUPP;
	return to->scope && from->scope && to->scope != from->scope ? -EINVAL : 0;
}

static int bind_locked(struct rdsib_sock *rs, const struct rdsib_endpoint *name)
{
	bool on_adapter = !rdsib_addr_is_loopback(&name->addr);
	struct rdsib_net *ns = rs->sender.ns;
	int err = 0;

	if (rs->port.bound)
		return -EINVAL;
	if (!rdsib_addr_is_ours(ns->net, &name->addr, name->scope))
		return -EADDRNOTAVAIL;
	if (on_adapter)
		err = rdsib_rdma_check_address(ns->net, &name->addr, name->scope) ?:
		      rdsib_net_listen(ns);
	if (err)
		return err;
	err = rdsib_port_bind(&ns->ports, &rs->port, name);
	if (err && on_adapter)
		rdsib_net_unlisten(ns);
	rs->on_adapter = on_adapter && !err;
	if (err)
		return err;
	rdsib_pressure_port_changed(&rs->port);
	rdsib_presence_bound(&rs->presence);
	return 0;
}

int rdsib_bind(struct socket *sock, rdsib_sockaddr_arg *sockaddr, int len)
{
	struct rdsib_endpoint name;
	int err;

	if (rdsib_name_parse(&name, sockaddr, len) || !rdsib_addr_is_unicast(&name.addr))
		return -EINVAL;
	lock_sock(sock->sk);
	err = bind_locked(rdsib_sk(sock->sk), &name);
	release_sock(sock->sk);
	return err;
}

int rdsib_connect(struct socket *sock, rdsib_sockaddr_arg *sockaddr, int len, int flags)
{
	struct rdsib_sock *rs = rdsib_sk(sock->sk);
	struct rdsib_endpoint name;

	if (rdsib_name_parse(&name, sockaddr, len))
		return -EINVAL;
	if (rdsib_addr_is_any(&name.addr))
		return -EDESTADDRREQ;
	if (!rdsib_addr_is_unicast(&name.addr))
		return -EINVAL;

	write_seqlock(&rs->settings_lock);
	rs->settings.peer = name;
	write_sequnlock(&rs->settings_lock);
	return 0;
}

int rdsib_getname(struct socket *sock, struct sockaddr *sockaddr, int peer)
{
	struct rdsib_sock *rs = rdsib_sk(sock->sk);
	struct rdsib_endpoint name = rdsib_settings(rs).peer;
	bool connected = !ipv6_addr_any(&name.addr);

	if (peer)
		return connected ? rdsib_name_to_sockaddr(sockaddr, &name) : -ENOTCONN;
	if (rdsib_port_bound(&rs->port))
		return rdsib_name_to_sockaddr(sockaddr, &rs->port.name);

	/* As in Linux's RDS, an unbound socket has no family until it connects. */
	memset(sockaddr, 0, sizeof(struct sockaddr_in6));
	if (connected)
		sockaddr->sa_family = rdsib_addr_family(&name.addr);
	return sockaddr->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) :
						 sizeof(struct sockaddr_in);
}
