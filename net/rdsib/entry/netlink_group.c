// SPDX-License-Identifier: GPL-2.0
/* The netlink dump and notices that concern groups. */

#include "entry/netlink.h"

struct dump {
	struct sk_buff *skb;
	struct netlink_callback *cb;
};

static int put_membership(struct sk_buff *skb, const struct rdsib_membership *membership)
{
	const struct rdsib_endpoint *member = &membership->member;
	const struct rdsib_session_key *session = membership->session;

	return nla_put_in6_addr(skb, RDSIB_A_MEMBER_GROUP, &membership->group->addr) ||
	       nla_put_u16(skb, RDSIB_A_MEMBER_GROUP_PORT, membership->group->port) ||
	       nla_put_in6_addr(skb, RDSIB_A_MEMBER_ADDRESS, &member->addr) ||
	       nla_put_u16(skb, RDSIB_A_MEMBER_PORT, member->port) ||
	       (member->scope && nla_put_u32(skb, RDSIB_A_MEMBER_SCOPE, member->scope)) ||
	       (session && (nla_put_in6_addr(skb, RDSIB_A_MEMBER_LOCAL, &session->addr.local) ||
			    nla_put_u8(skb, RDSIB_A_MEMBER_TOS, session->tos)));
}

static bool dump_membership(const struct rdsib_membership *membership, void *data)
{
	struct dump *dump = data;
	void *header = rdsib_netlink_begin_entry(dump->skb, dump->cb, RDSIB_CMD_MEMBER_GET);

	return !rdsib_netlink_end_entry(dump->skb, header,
					header && put_membership(dump->skb, membership));
}

int rdsib_netlink_member_dump(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct dump dump = { skb, cb };

	BUILD_BUG_ON(sizeof(struct rdsib_group_cursor) > sizeof(cb->ctx));
	rdsib_directory_list(rdsib_net(sock_net(skb->sk)), (void *)cb->ctx, dump_membership, &dump);
	return skb->len;
}

struct change {
	const struct rdsib_membership *membership;
	u8 reason;
};

static int put_change(struct sk_buff *skb, void *data)
{
	const struct change *change = data;

	return put_membership(skb, change->membership) ||
	       (change->reason && nla_put_u32(skb, RDSIB_A_MEMBER_REASON, change->reason));
}

void rdsib_netlink_member_notice(struct net *net, const struct rdsib_membership *membership,
				 u8 reason)
{
	rdsib_netlink_notify(net, RDSIB_CMD_MEMBER_NTF, put_change,
			     &(struct change) { membership, reason });
}
