// SPDX-License-Identifier: GPL-2.0
/* The netlink commands and notices that concern sessions. */

#include "entry/netlink.h"

#define MAX_PORTS_SHOWN	64
#define put_u64(skb, type, value)	nla_put_u64_64bit(skb, type, value, RDSIB_A_SESSION_PAD)

static bool addr_matches(const struct nlattr *wanted, const struct in6_addr *addr)
{
	return !wanted || !nla_memcmp(wanted, addr, sizeof(*addr));
}

static bool session_matches(const struct rdsib_peer *peer, struct nlattr **filter)
{
	const struct nlattr *tos = filter[RDSIB_A_SESSION_TOS];

	return addr_matches(filter[RDSIB_A_SESSION_LOCAL], &peer->key.addr.local) &&
	       addr_matches(filter[RDSIB_A_SESSION_PEER], &peer->key.addr.peer) &&
	       (!tos || nla_get_u8(tos) == peer->key.tos);
}

static int put_key(struct sk_buff *skb, const struct rdsib_session_key *key)
{
	return nla_put_in6_addr(skb, RDSIB_A_SESSION_LOCAL, &key->addr.local) ||
	       nla_put_in6_addr(skb, RDSIB_A_SESSION_PEER, &key->addr.peer) ||
	       nla_put_u8(skb, RDSIB_A_SESSION_TOS, key->tos) ||
	       (key->addr.scope && nla_put_u32(skb, RDSIB_A_SESSION_SCOPE, key->addr.scope));
}

static int put_failure(struct sk_buff *skb, enum rdsib_failure failure)
{
	return nla_put_string(skb, RDSIB_A_SESSION_FAILURE, rdsib_failure_name(failure)) ||
	       nla_put_string(skb, RDSIB_A_SESSION_FAILURE_TEXT, rdsib_failure_text(failure));
}

/* @local and @link may be NULL. */
static int put_path(struct sk_buff *skb, const struct in6_addr *local, const struct in6_addr *peer,
		    const struct rdsib_link *link)
{
	struct nlattr *nest = nla_nest_start(skb, RDSIB_A_SESSION_PATH);

	if (!nest || (local && nla_put_in6_addr(skb, RDSIB_A_PATH_LOCAL, local)) ||
	    nla_put_in6_addr(skb, RDSIB_A_PATH_PEER, peer))
		return -EMSGSIZE;
	if (link && (nla_put_flag(skb, RDSIB_A_PATH_ACTIVE) ||
		     nla_put_string(skb, RDSIB_A_PATH_DEVICE, rdsib_link_info(link)->device) ||
		     nla_put_u32(skb, RDSIB_A_PATH_DEVICE_PORT,
				 rdsib_link_info(link)->device_port)))
		return -EMSGSIZE;
	nla_nest_end(skb, nest);
	return 0;
}

/* The first path comes first, then the one in use if that is another, and then the rest. */
static int put_paths(struct sk_buff *skb, const struct rdsib_peer *peer)
{
	const struct rdsib_link *link = peer->channel->link;
	const struct rdsib_link_setup *setup = link ? rdsib_link_setup(link) : NULL;
	const struct rdsib_addr_pair *first = &peer->key.addr;
	bool second = setup && setup->request.second_path;
	int i, err;

	if (peer->ops->local)
		return 0;
	err = put_path(skb, &first->local, &first->peer, second ? NULL : link) ||
	      (second && put_path(skb, &setup->path.local, &setup->path.peer, link));
	for (i = 0; i < peer->channel->paths.count && !err; i++)
		if (!second || !ipv6_addr_equal(&peer->channel->paths.others[i], &setup->path.peer))
			err = put_path(skb, NULL, &peer->channel->paths.others[i], NULL);
	return err;
}

static int put_queues(struct sk_buff *skb, struct rdsib_peer *peer)
{
	const struct rdsib_channel *channel = peer->channel;
	struct rdsib_queue_facts facts = {
		.unacked_bytes = channel->frames.unacked_bytes,
		.credits = rdsib_credits_ours(&channel->proto.link.data),
		.ring = rdsib_credits_ring(&channel->proto.link.data),
		.packet_size = channel->proto.packet_size,
	};

	if (rdsib_channel_is_foreign(channel))
		rdsib_foreign_ops->describe(peer, &facts);
	return put_u64(skb, RDSIB_A_SESSION_QUEUED_BYTES, peer->flows.unsent_bytes) ||
	       put_u64(skb, RDSIB_A_SESSION_UNACKED_BYTES, facts.unacked_bytes) ||
	       nla_put_u32(skb, RDSIB_A_SESSION_SEND_CREDITS, facts.credits) ||
	       nla_put_u32(skb, RDSIB_A_SESSION_RECV_BUFFERS, facts.ring) ||
	       (facts.packet_size &&
		nla_put_u32(skb, RDSIB_A_SESSION_PACKET_SIZE, facts.packet_size));
}

static int put_protocol(struct sk_buff *skb, const struct rdsib_channel *channel)
{
	char name[sizeof("linux-255.255")] = "rdsib-" __stringify(RDSIB_WIRE_VERSION);

	if (rdsib_channel_is_foreign(channel))
		snprintf(name, sizeof(name), "linux-%u.%u", channel->foreign->version >> 8,
			 channel->foreign->version & U8_MAX);
	else if (!channel->proto.peer_incarnation)
		return 0;
	return nla_put_string(skb, RDSIB_A_SESSION_PROTOCOL, name);
}

static int put_stalls(struct sk_buff *skb, const struct rdsib_stall_view *view)
{
	u32 port, shown = 0;

	rdsib_portset_for_each(port, &view->ports) {
		if (shown++ == MAX_PORTS_SHOWN)
			break;
		if (nla_put_u16(skb, RDSIB_A_SESSION_STALLED_PORT, port))
			return -EMSGSIZE;
	}
	return nla_put_u32(skb, RDSIB_A_SESSION_STALLED_COUNT, view->ports.count) ||
	       (view->all && nla_put_flag(skb, RDSIB_A_SESSION_STALLED_ALL));
}

static int put_health(struct sk_buff *skb, const struct rdsib_peer *peer)
{
	const struct rdsib_proto_link *link = &peer->channel->proto.link;
	u64 heard_at = link->hello_received ? link->heard_at : peer->channel->heard_at;
	u32 rtt_us = peer->channel->link ? rdsib_link_info(peer->channel->link)->rtt_us : 0;
	u64 now = rdsib_now();

	if (rdsib_channel_is_foreign(peer->channel))
		heard_at = peer->channel->foreign->heard_at;
	return (heard_at && put_u64(skb, RDSIB_A_SESSION_HEARD_MS, now - heard_at)) ||
	       (rtt_us && nla_put_u32(skb, RDSIB_A_SESSION_RTT_US, rtt_us)) ||
	       put_u64(skb, RDSIB_A_SESSION_RECONNECTS, rdsib_counted(&peer->tally, reconnects)) ||
	       (peer->channel->failure &&
		(put_failure(skb, peer->channel->failure) ||
		 put_u64(skb, RDSIB_A_SESSION_FAILURE_MS, now - peer->channel->failed_at)));
}

static int put_session(struct sk_buff *skb, struct rdsib_peer *peer, bool with_counters)
{
	int i, err;

	spin_lock_bh(&peer->lock);
	err = put_key(skb, &peer->key) ||
	      nla_put_u32(skb, RDSIB_A_SESSION_STATE, rdsib_peer_state(peer)) ||
	      put_protocol(skb, peer->channel) || put_paths(skb, peer) || put_queues(skb, peer) ||
	      put_stalls(skb, &peer->stalls.view) || put_health(skb, peer);
	for (i = 0; with_counters && i < RDSIB_STAT_COUNT && !err; i++)
		err = rdsib_netlink_put_value(skb, RDSIB_A_SESSION_COUNTER, rdsib_counter_name(i),
					      peer->tally.session.value[i]);
	spin_unlock_bh(&peer->lock);
	return err;
}

/* Without its counters, a session fits the core's single page. */
int rdsib_netlink_session_start(struct netlink_callback *cb)
{
	if (nlmsg_find_attr(cb->nlh, GENL_HDRLEN, RDSIB_A_SESSION_WITH_COUNTERS))
		cb->min_dump_alloc = RDSIB_NETLINK_ROOM;
	return 0;
}

int rdsib_netlink_session_dump(struct sk_buff *skb, struct netlink_callback *cb)
{
	const struct genl_dumpit_info *info = genl_dumpit_info(cb);
	struct nlattr *filter[RDSIB_A_SESSION_MAX + 1];
	struct rdsib_net *ns = rdsib_net(sock_net(skb->sk));
	unsigned long id = cb->args[0];
	struct rdsib_session *session;
	void *header;
	int err;

	err = nlmsg_parse(cb->nlh, GENL_HDRLEN, filter, info->op.maxattr, info->op.policy,
			  cb->extack);
	if (err)
		return err;
	rdsib_for_each_session_from(ns, id, session) {
		if (!session_matches(&session->peer, filter))
			continue;
		header = rdsib_netlink_begin_entry(skb, cb, RDSIB_CMD_SESSION_GET);
		err = header &&
		      put_session(skb, &session->peer, filter[RDSIB_A_SESSION_WITH_COUNTERS]);
		if (rdsib_netlink_end_entry(skb, header, err)) {
			rdsib_session_put(session);
			break;
		}
	}
	cb->args[0] = id;
	return skb->len;
}

static int put_matched(struct sk_buff *skb, void *matched)
{
	return nla_put_u32(skb, RDSIB_A_SESSION_MATCHED, *(u32 *)matched);
}

int rdsib_netlink_session_change(struct sk_buff *skb, struct genl_info *info)
{
	struct rdsib_session *session;
	unsigned long id;
	u32 matched = 0;

	rdsib_for_each_session(rdsib_net(genl_info_net(info)), id, session) {
		if (!session_matches(&session->peer, info->attrs))
			continue;
		if (info->genlhdr->cmd == RDSIB_CMD_SESSION_RESET)
			rdsib_session_reset(session);
		else
			rdsib_session_close(session, info->attrs[RDSIB_A_SESSION_FORCE]);
		matched++;
		cond_resched();
	}
	return rdsib_netlink_reply(info, RDSIB_NOTICE_ROOM, put_matched, &matched);
}

struct change {
	const struct rdsib_peer *peer;
	const struct rdsib_notice *notice;
};

static int put_notice(struct sk_buff *skb, void *change)
{
	const struct rdsib_notice *notice = ((struct change *)change)->notice;
	const struct rdsib_peer *peer = ((struct change *)change)->peer;

	if (put_key(skb, &peer->key) || nla_put_u32(skb, RDSIB_A_SESSION_NOTICE, notice->kind))
		return -EMSGSIZE;

	switch (notice->kind) {
	case RDSIB_NOTICE_KIND_STATE:
		return nla_put_u32(skb, RDSIB_A_SESSION_STATE, peer->state) ||
		       (notice->failure && put_failure(skb, notice->failure));
	case RDSIB_NOTICE_KIND_PEER_RESTARTED:
		return 0;
	default:
		return notice->port != RDSIB_ALL_PORTS &&
		       nla_put_u16(skb, RDSIB_A_SESSION_PORT, notice->port);
	}
}

void rdsib_netlink_notice(const struct rdsib_peer *peer, const struct rdsib_notice *notice)
{
	rdsib_netlink_notify(peer->ns->net, RDSIB_CMD_SESSION_NTF, put_notice,
			     &(struct change) { peer, notice });
}
