// SPDX-License-Identifier: GPL-2.0
/* The netlink command that lists the adapters, with what is amiss with each. */

#include "entry/netlink.h"
#include "rdma/link.h"

static int put_adapter(struct sk_buff *skb, const struct rdsib_adapter_report *report)
{
	return nla_put_string(skb, RDSIB_A_ADAPTER_NAME, report->name) ||
	       (report->objection &&
		nla_put_string(skb, RDSIB_A_ADAPTER_OBJECTION, report->objection)) ||
	       (report->spent && nla_put_string(skb, RDSIB_A_ADAPTER_SPENT, report->spent));
}

int rdsib_netlink_adapter_dump(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct rdsib_adapter_report report;
	void *header;

	for (; rdsib_rdma_report(sock_net(skb->sk), cb->args[0], &report); cb->args[0]++) {
		header = rdsib_netlink_begin_entry(skb, cb, RDSIB_CMD_ADAPTER_GET);
		if (rdsib_netlink_end_entry(skb, header, header && put_adapter(skb, &report)))
			break;
	}
	return skb->len;
}
