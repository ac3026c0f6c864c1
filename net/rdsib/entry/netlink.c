// SPDX-License-Identifier: GPL-2.0
/* The family, and its commands for the node, its sockets and its allow list. */

#include "entry/netlink.h"
#include "entry/netlink_policy.h"
#include "version.h"

#define put_socket_u64(skb, type, value) nla_put_u64_64bit(skb, type, value, RDSIB_A_SOCKET_PAD)

int rdsib_netlink_put_value(struct sk_buff *skb, int type, const char *name, u64 value)
{
	struct nlattr *nest = nla_nest_start(skb, type);

	if (!nest || nla_put_string(skb, RDSIB_A_VALUE_NAME, name) ||
	    nla_put_u64_64bit(skb, RDSIB_A_VALUE_VALUE, value, RDSIB_A_VALUE_PAD))
		return -EMSGSIZE;
	nla_nest_end(skb, nest);
	return 0;
}

void *rdsib_netlink_begin_entry(struct sk_buff *skb, struct netlink_callback *cb, u8 command)
{
	return genlmsg_put(skb, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq, &rdsib_genl,
			   NLM_F_MULTI, command);
}

/* Keep the entry, unless it had no room for its @header or filling it gave @err. */
int rdsib_netlink_end_entry(struct sk_buff *skb, void *header, int err)
{
	if (header && !err) {
		genlmsg_end(skb, header);
		return 0;
	}
	genlmsg_cancel(skb, header);
	return -EMSGSIZE;
}

int rdsib_netlink_reply(struct genl_info *info, size_t room,
			int (*fill)(struct sk_buff *skb, void *data), void *data)
{
	struct sk_buff *skb = genlmsg_new(room, GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN);
	void *header;

	if (!skb)
		return -ENOMEM;
	header = genlmsg_put_reply(skb, info, &rdsib_genl, 0, info->genlhdr->cmd);
	if (!rdsib_netlink_end_entry(skb, header, header && fill(skb, data)))
		return genlmsg_reply(skb, info);
	nlmsg_free(skb);
	return -EMSGSIZE;
}

/* Released monitors take whatever comes for a session's notice, so members have their own group. */
enum { MCGRP_MONITOR, MCGRP_MEMBERS };

/* Tell the monitors, if there are any. This does not sleep. */
void rdsib_netlink_notify(struct net *net, u8 command,
			  int (*fill)(struct sk_buff *skb, void *data), void *data)
{
	unsigned int group = command == RDSIB_CMD_MEMBER_NTF ? MCGRP_MEMBERS : MCGRP_MONITOR;
	struct sk_buff *skb;
	void *header;

	if (!genl_has_listeners(&rdsib_genl, net, group))
		return;
	skb = genlmsg_new(RDSIB_NOTICE_ROOM, GFP_ATOMIC | __GFP_NOWARN);
	if (!skb) {
		genl_set_err(&rdsib_genl, net, 0, group, -ENOBUFS);
		return;
	}
	header = genlmsg_put(skb, 0, 0, &rdsib_genl, 0, command);
	if (rdsib_netlink_end_entry(skb, header, header && fill(skb, data)))
		nlmsg_free(skb);
	else
		genlmsg_multicast_netns(&rdsib_genl, net, skb, 0, group, GFP_ATOMIC);
}

static unsigned int count_sockets(struct rdsib_net *ns)
{
	struct rdsib_port *port;
	unsigned int count = 0;
	unsigned long id;

	xa_for_each(&ns->sockets, id, port)
		count++;
	return count;
}

static int put_gauges(struct sk_buff *skb, struct rdsib_net *ns, int half_open)
{
	const struct {
		const char *name;
		u64 value;
	} gauges[] = {
		{ "sessions", atomic_read(&ns->sessions.nr_sessions) },
		{ "sockets", count_sockets(ns) },
		{ "half_open", max(half_open, 0) },
		{ "recv_memory", rdsib_queue_used(RDSIB_UNREAD) },
		{ "send_memory", rdsib_queue_used(RDSIB_UNSENT) },
		{ "ring_memory", rdsib_reserve_used(RDSIB_RINGS) },
		{ "reassembly_memory", rdsib_reserve_used(RDSIB_REASSEMBLY) },
		{ "orphan_memory", rdsib_orphan_memory() },
		{ "buffer_memory", rdsib_buffer_memory() },
		{ "regions", rdsib_reserve_used(RDSIB_REGIONS) },
	};
	int i, err = 0;

	for (i = 0; i < ARRAY_SIZE(gauges) && !err; i++)
		err = rdsib_netlink_put_value(skb, RDSIB_A_NODE_GAUGE, gauges[i].name,
					      gauges[i].value);
	return err;
}

static int put_node(struct sk_buff *skb, void *data)
{
	struct rdsib_net *ns = data;
	int half_open = rdsib_net_half_open(ns);
	int i, err;

	err = nla_put_string(skb, RDSIB_A_NODE_VERSION, RDSIB_VERSION) ||
	      nla_put_u32(skb, RDSIB_A_NODE_PROTOCOL, RDSIB_WIRE_VERSION) ||
	      nla_put_u16(skb, RDSIB_A_NODE_LISTEN_PORT, rdsib_rdma_port()) ||
	      (half_open >= 0 && nla_put_flag(skb, RDSIB_A_NODE_LISTENING));
	for (i = 0; i < RDSIB_STAT_COUNT && !err; i++)
		err = rdsib_netlink_put_value(skb, RDSIB_A_NODE_COUNTER, rdsib_counter_name(i),
					      rdsib_counter_sum(ns->stats, i));
	return err ?: put_gauges(skb, ns, half_open);
}

static int node_get(struct sk_buff *skb, struct genl_info *info)
{
	return rdsib_netlink_reply(info, RDSIB_NETLINK_ROOM, put_node,
				   rdsib_net(genl_info_net(info)));
}

static int put_name(struct sk_buff *skb, int addr_type, int port_type,
		    const struct rdsib_endpoint *name)
{
	return nla_put_in6_addr(skb, addr_type, &name->addr) ||
	       nla_put_u16(skb, port_type, name->port);
}

static int put_socket(struct sk_buff *skb, struct rdsib_sock *rs, struct user_namespace *viewer)
{
	struct rdsib_endpoint peer = rdsib_settings(rs).peer;
	const struct rdsib_port *port = &rs->port;

	return put_socket_u64(skb, RDSIB_A_SOCKET_INODE, sock_i_ino(&rs->sk)) ||
	       nla_put_u32(skb, RDSIB_A_SOCKET_UID, from_kuid_munged(viewer, rs->sk.sk_uid)) ||
	       (rdsib_port_bound(port) &&
		put_name(skb, RDSIB_A_SOCKET_LOCAL, RDSIB_A_SOCKET_LOCAL_PORT, &port->name)) ||
	       (!ipv6_addr_any(&peer.addr) &&
		put_name(skb, RDSIB_A_SOCKET_PEER, RDSIB_A_SOCKET_PEER_PORT, &peer)) ||
	       nla_put_u8(skb, RDSIB_A_SOCKET_TOS, READ_ONCE(rs->sender.tos)) ||
	       put_socket_u64(skb, RDSIB_A_SOCKET_RECV_BYTES, READ_ONCE(port->payload)) ||
	       put_socket_u64(skb, RDSIB_A_SOCKET_RECV_MEMORY, READ_ONCE(port->memory)) ||
	       put_socket_u64(skb, RDSIB_A_SOCKET_SEND_BYTES,
			      atomic_long_read(&rs->sender.sndbuf.payload)) ||
	       nla_put_u32(skb, RDSIB_A_SOCKET_RCVBUF, rdsib_rcvbuf(&rs->sk)) ||
	       nla_put_u32(skb, RDSIB_A_SOCKET_SNDBUF, rdsib_sndbuf_size(&rs->sender.sndbuf)) ||
	       (rdsib_port_refuses(port) && nla_put_flag(skb, RDSIB_A_SOCKET_STALLED));
}

static int socket_dump(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct user_namespace *viewer = sk_user_ns(NETLINK_CB(cb->skb).sk);
	struct rdsib_net *ns = rdsib_net(sock_net(skb->sk));
	struct rdsib_port *port;
	unsigned long id;
	void *header;

	rcu_read_lock();
	xa_for_each_start(&ns->sockets, id, port, cb->args[0]) {
		header = rdsib_netlink_begin_entry(skb, cb, RDSIB_CMD_SOCKET_GET);
		if (rdsib_netlink_end_entry(skb, header,
					    header && put_socket(skb, rdsib_sk(port->sk), viewer)))
			break;
		cb->args[0] = id + 1;
	}
	rcu_read_unlock();
	return skb->len;
}

static int put_prefix(struct sk_buff *skb, const struct rdsib_prefix *prefix)
{
	return nla_put_in6_addr(skb, RDSIB_A_ALLOW_ADDRESS, &prefix->addr) ||
	       nla_put_u8(skb, RDSIB_A_ALLOW_PREFIX_LEN, prefix->len);
}

static int allow_dump(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct rdsib_net *ns = rdsib_net(sock_net(skb->sk));
	struct rdsib_prefix prefix;
	void *header;

	for (; rdsib_allow_get(&ns->allow, cb->args[0], &prefix); cb->args[0]++) {
		header = rdsib_netlink_begin_entry(skb, cb, RDSIB_CMD_ALLOW_GET);
		if (rdsib_netlink_end_entry(skb, header, header && put_prefix(skb, &prefix)))
			break;
	}
	return skb->len;
}

static int read_prefix(struct genl_info *info, struct rdsib_prefix *prefix)
{
	if (GENL_REQ_ATTR_CHECK(info, RDSIB_A_ALLOW_ADDRESS) ||
	    GENL_REQ_ATTR_CHECK(info, RDSIB_A_ALLOW_PREFIX_LEN))
		return -EINVAL;
	prefix->addr = nla_get_in6_addr(info->attrs[RDSIB_A_ALLOW_ADDRESS]);
	prefix->len = nla_get_u8(info->attrs[RDSIB_A_ALLOW_PREFIX_LEN]);
	if (!rdsib_prefix_has_host_bits(prefix))
		return 0;
	GENL_SET_ERR_MSG(info, "the address has bits set beyond the prefix");
	return -EINVAL;
}

static int allow_change(struct sk_buff *skb, struct genl_info *info)
{
	struct rdsib_net *ns = rdsib_net(genl_info_net(info));
	bool add = info->genlhdr->cmd == RDSIB_CMD_ALLOW_ADD;
	struct rdsib_prefix prefix;
	int err;

	err = read_prefix(info, &prefix) ?: rdsib_allow_change(&ns->allow, &prefix, add);
	if (!err)
		rdsib_net_apply_allow_list(ns);
	else if (err == -EEXIST)
		GENL_SET_ERR_MSG(info, "the prefix is already on the list");
	else if (err == -ENOENT)
		GENL_SET_ERR_MSG(info, "the prefix is not on the list");
	else if (err == -ENOSPC)
		GENL_SET_ERR_MSG(info, "the list is full");
	return err;
}

#define POLICY(op) \
	.policy = rdsib_##op##_nl_policy, .maxattr = ARRAY_SIZE(rdsib_##op##_nl_policy) - 1
#define CHANGE(command, handler, op) \
	{ .cmd = command, .doit = handler, .flags = GENL_ADMIN_PERM, POLICY(op) }

static const struct genl_ops operations[] = {
	{ .cmd = RDSIB_CMD_NODE_GET, .doit = node_get },
	{
		.cmd = RDSIB_CMD_SESSION_GET,
		.start = rdsib_netlink_session_start,
		.dumpit = rdsib_netlink_session_dump,
		POLICY(session_get),
	},
	CHANGE(RDSIB_CMD_SESSION_RESET, rdsib_netlink_session_change, session_reset),
	CHANGE(RDSIB_CMD_SESSION_CLOSE, rdsib_netlink_session_change, session_close),
	{ .cmd = RDSIB_CMD_SOCKET_GET, .dumpit = socket_dump },
	{ .cmd = RDSIB_CMD_ALLOW_GET, .dumpit = allow_dump },
	CHANGE(RDSIB_CMD_ALLOW_ADD, allow_change, allow_add),
	CHANGE(RDSIB_CMD_ALLOW_DEL, allow_change, allow_del),
	{ .cmd = RDSIB_CMD_MEMBER_GET, .dumpit = rdsib_netlink_member_dump },
};

static const struct genl_multicast_group groups[] = {
	[MCGRP_MONITOR] = { .name = RDSIB_MCGRP_MONITOR },
	[MCGRP_MEMBERS] = { .name = RDSIB_MCGRP_MEMBERS },
};

struct genl_family rdsib_genl __ro_after_init = {
	.name = RDSIB_FAMILY_NAME,
	.version = RDSIB_FAMILY_VERSION,
	.module = THIS_MODULE,
	.netnsok = true,
	.parallel_ops = true,
	.ops = operations,
	.n_ops = ARRAY_SIZE(operations),
	.mcgrps = groups,
	.n_mcgrps = ARRAY_SIZE(groups),
};

int __init rdsib_netlink_init(void)
{
	return genl_register_family(&rdsib_genl);
}

void rdsib_netlink_exit(void)
{
	genl_unregister_family(&rdsib_genl);
}
