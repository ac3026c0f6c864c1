// SPDX-License-Identifier: GPL-2.0
/* What the socket layer does between a program and the module's proto_ops. */

#include "node/node.h"

struct in6_addr node_address(int host, int device, bool v6)
{
	struct in6_addr addr = { .s6_addr = { 0xfd, [14] = device, host + 1 } };

	if (!v6)
		ipv6_addr_set_v4mapped(htonl(10 << 24) | addr.s6_addr32[3], &addr);
	return addr;
}

struct rdsib_endpoint node_group(u16 number, bool v6)
{
	struct rdsib_endpoint name = { { .s6_addr = { 0xff, 0x15, [15] = 1 } }, 0, number };

	if (!v6)
		ipv6_addr_set_v4mapped(htonl(0xef000001), &name.addr);
	return name;
}

static int name_to_sockaddr(union rdsib_sockaddr *out, const struct rdsib_endpoint *name)
{
	return rdsib_addr_to_sockaddr(out, rdsib_addr_family(&name->addr), &name->addr, name->scope,
				      name->port);
}

int node_socket(struct socket *sock)
{
	*sock = (struct socket) { .type = SOCK_SEQPACKET };
	if (!sim_host->family)
		return -EAFNOSUPPORT;
	return sim_host->family->create(sim_host->net, sock, 0, 0);
}

int node_bind(struct socket *sock, const struct rdsib_endpoint *name)
{
	union rdsib_sockaddr sockaddr;
	int len = name_to_sockaddr(&sockaddr, name);

	return sock->ops->bind(sock, &sockaddr.sa, len);
}

int node_connect(struct socket *sock, const struct rdsib_endpoint *name)
{
	union rdsib_sockaddr sockaddr;
	int len = name_to_sockaddr(&sockaddr, name);

	return sock->ops->connect(sock, &sockaddr.sa, len, 0);
}

int node_set_option(struct socket *sock, int name, const void *value, unsigned int len)
{
	return sock->ops->setsockopt(sock, SOL_RDS, name, value, len);
}

/* Without @name, the option's value is empty. */
int node_set_name_option(struct socket *sock, int option, const struct rdsib_endpoint *name)
{
	union rdsib_sockaddr sockaddr = {};
	int len = name ? name_to_sockaddr(&sockaddr, name) : 0;

	return node_set_option(sock, option, &sockaddr, len);
}

/* Without @to, everything is cancelled. */
int node_cancel(struct socket *sock, const struct rdsib_endpoint *to)
{
	return node_set_name_option(sock, RDS_CANCEL_SENT_TO, to);
}

/* Returns the answer of an ioctl that gives an int. */
int node_query(struct socket *sock, unsigned int ioctl)
{
	int value = 0;

	return sock->ops->ioctl(sock, ioctl, (unsigned long)&value) ?: value;
}

/* @message->control has room. */
void node_add_cmsg(struct node_message *message, int type, const void *data, size_t len)
{
	struct msghdr header = {
		.msg_control = (char *)message->control + message->control_len,
		.msg_controllen = CMSG_SPACE(len),
	};

	put_cmsg(&header, SOL_RDS, type, len, data);
	message->control_len += CMSG_SPACE(len);
}

/* A name that is all zero stands for the connected peer. */
int node_send(struct socket *sock, const struct node_message *message)
{
	struct kvec parts[] = { message->parts[0], message->parts[1] };
	union rdsib_sockaddr sockaddr;
	struct msghdr header = {
		.msg_name = &sockaddr,
		.msg_iter = { parts, ARRAY_SIZE(parts) },
		.msg_control = message->control,
		.msg_controllen = message->control_len,
		.msg_flags = message->flags,
	};

	if (!ipv6_addr_any(&message->name.addr))
		header.msg_namelen = name_to_sockaddr(&sockaddr, &message->name);
	return sock->ops->sendmsg(sock, &header, parts[0].iov_len + parts[1].iov_len);
}

/* The name comes back all zero if there was no message, but only control messages. */
int node_receive(struct socket *sock, struct node_message *message)
{
	struct kvec parts[] = { message->parts[0], message->parts[1] };
	union rdsib_sockaddr sockaddr;
	struct msghdr header = {
		.msg_name = &sockaddr,
		.msg_iter = { parts, ARRAY_SIZE(parts) },
		.msg_control = message->control,
		.msg_controllen = message->control_len,
	};
	int result = sock->ops->recvmsg(sock, &header, parts[0].iov_len + parts[1].iov_len,
					message->flags);

	message->name = (struct rdsib_endpoint) {};
	if (header.msg_namelen) {
		rdsib_addr_from_sockaddr(&message->name.addr, &sockaddr);
		message->name.port = ntohs(sockaddr.v4.sin_port);
	}
	message->control_len -= header.msg_controllen;
	message->flags = header.msg_flags;
	return result;
}

/* Returns those of @events that are ready, or 0 after a signal or @timeout jiffies. */
__poll_t node_poll(struct socket *sock, __poll_t events, long timeout)
{
	poll_table entry = {};
	__poll_t ready = sock->ops->poll(NULL, sock, &entry) & events;

	while (!ready && timeout && !signal_pending(current)) {
		timeout = wait_woken(&entry, TASK_INTERRUPTIBLE, timeout);
		ready = sock->ops->poll(NULL, sock, NULL) & events;
	}
	remove_wait_queue(sk_sleep(sock->sk), &entry);
	return ready;
}

void node_close(struct socket *sock)
{
	sock->ops->release(sock);
}
