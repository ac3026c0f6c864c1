/* SPDX-License-Identifier: GPL-2.0 */
/* The generic netlink family of Documentation/netlink/specs/rdsib.yaml. */
#ifndef _RDSIB_NETLINK_H
#define _RDSIB_NETLINK_H

#include <net/genetlink.h>

#include "entry/socket.h"

/* This holds the largest message: a session or the node, with every counter. */
#define RDSIB_NETLINK_ROOM	(7 * SZ_1K)
#define RDSIB_NOTICE_ROOM	256

extern struct genl_family rdsib_genl;

/* netlink.c */
int rdsib_netlink_init(void);
void rdsib_netlink_exit(void);
int rdsib_netlink_put_value(struct sk_buff *skb, int type, const char *name, u64 value);
void *rdsib_netlink_begin_entry(struct sk_buff *skb, struct netlink_callback *cb, u8 command);
int rdsib_netlink_end_entry(struct sk_buff *skb, void *header, int err);
int rdsib_netlink_reply(struct genl_info *info, size_t room,
			int (*fill)(struct sk_buff *skb, void *data), void *data);
void rdsib_netlink_notify(struct net *net, u8 command,
			  int (*fill)(struct sk_buff *skb, void *data), void *data);

/* netlink_group.c */
int rdsib_netlink_member_dump(struct sk_buff *skb, struct netlink_callback *cb);
rdsib_group_observer_t rdsib_netlink_member_notice;

/* netlink_adapter.c */
int rdsib_netlink_adapter_dump(struct sk_buff *skb, struct netlink_callback *cb);

/* netlink_session.c */
int rdsib_netlink_session_start(struct netlink_callback *cb);
int rdsib_netlink_session_dump(struct sk_buff *skb, struct netlink_callback *cb);
int rdsib_netlink_session_change(struct sk_buff *skb, struct genl_info *info);
rdsib_observer_t rdsib_netlink_notice;

#endif
