// SPDX-License-Identifier: GPL-2.0
/* sendmsg() */

#include "entry/socket.h"

/* An ordinary user's short messages share buffers only up to this part of its share. */
#define POOLED_PERCENT	1
/* This is send_destination()'s result for a multicast address. */
#define TO_GROUP	1

static int send_destination(struct rdsib_sock *rs, const struct msghdr *header,
			    struct rdsib_endpoint *to)
{
	if (!header->msg_namelen) {
		*to = rdsib_settings(rs).peer;
		if (ipv6_addr_any(&to->addr))
			return -ENOTCONN;
	} else if (rdsib_name_parse(to, header->msg_name, header->msg_namelen)) {
		return -EINVAL;
	} else if (unlikely(!rdsib_addr_is_unicast(&to->addr))) {
		return rdsib_addr_is_multicast(&to->addr) && !rdsib_name_check_reach(rs, to) ?
		       TO_GROUP : -EINVAL;
	}
	return rdsib_name_check_reach(rs, to);
}

/*
 * A message in shared buffers can pin two more of them than it is charged. That must
 * not happen on a local port, nor add up for a user who has a backlog of short ones.
 */
static struct rdsib_pool *pool_for(struct rdsib_ticket *ticket, u32 len)
{
	struct rdsib_account *user = ticket->sender->sndbuf.port->payer.user;

	if (len < RDSIB_BULK_LENGTH || READ_ONCE(ticket->peer->ops)->local)
		return NULL;
	if (len < 16 * RDSIB_SEND_BUFFER_SIZE && user->kind != RDSIB_ACCOUNT_ADMIN &&
	    rdsib_queue_past_share(RDSIB_UNSENT, user, POOLED_PERCENT))
		return NULL;
	return ticket->peer->channel->frames.pool;
}

static bool copy_in(struct rdsib_msg *msg, struct iov_iter *from)
{
	struct rdsib_piece *piece = &msg->first;

	while (piece && copy_from_iter_full(piece->data, piece->len, from))
		piece = piece->next;
	return !piece;
}

/* A long message counts while it is copied in, or many threads could each pass the share. */
static void count_in_advance(struct rdsib_sock *rs, long bytes)
{
	if (abs(bytes) <= SZ_64K)
		return;
	local_bh_disable();
	rdsib_queue_add(RDSIB_UNSENT, &rs->port.payer, bytes);
	local_bh_enable();
}

/* @ticket may be NULL. */
static struct rdsib_msg *copy_message(struct rdsib_ticket *ticket, struct iov_iter *from, u32 len)
{
	struct rdsib_pool *pool = ticket ? pool_for(ticket, len) : NULL;
	struct rdsib_msg *msg = rdsib_msg_alloc_for_send(pool, len, GFP_KERNEL);

	if (!msg)
		return ERR_PTR(-ENOMEM);
	if (copy_in(msg, from))
		return msg;
	rdsib_msg_free(msg);
	return ERR_PTR(-EFAULT);
}

static int send_with(struct rdsib_sock *rs, struct rdsib_ticket *ticket, struct msghdr *header,
		     u32 len, const struct rdsib_riders *riders)
{
	struct rdsib_msg *msg = NULL;
	int err;

	if (unlikely(rdsib_grant_needed(len)) && rdsib_ticket_announce(ticket, len))
		return -EMSGSIZE;
	if (unlikely(riders->zerocopy))
		msg = rdsib_zerocopy_lend(rs, ticket, &header->msg_iter, len);
	msg = msg ?: copy_message(ticket, &header->msg_iter, len);
	if (IS_ERR(msg))
		return PTR_ERR(msg);
	if (unlikely(header->msg_controllen))
		err = rdsib_remote_send(rs, ticket, msg, riders);
	else
		err = rdsib_ticket_use(ticket, msg);
	if (err)
		rdsib_msg_free(msg);
	return err;
}

static long send_timeout(const struct rdsib_sock *rs, const struct msghdr *header)
{
	return sock_sndtimeo(&rs->sk, header->msg_flags & MSG_DONTWAIT);
}

static int send_to_group(struct rdsib_sock *rs, const struct rdsib_endpoint *group,
			 struct msghdr *header, u32 len, const struct rdsib_riders *riders)
{
	struct rdsib_group_ticket ticket = { &rs->presence, *group };
	struct rdsib_msg *msg;
	int err;

	/* A region is lent to one host, and an operation is on one host's. */
	err = riders->remote ? -EINVAL : rdsib_group_ticket_get(&ticket, send_timeout(rs, header));
	if (err)
		return err;
	count_in_advance(rs, len);
	msg = copy_message(rdsib_group_ticket_for_pool(&ticket), &header->msg_iter, len);
	err = PTR_ERR_OR_ZERO(msg) ?: rdsib_remote_send_to_group(rs, &ticket, msg, riders);
	if (err && !IS_ERR(msg))
		rdsib_msg_free(msg);
	count_in_advance(rs, -(long)len);
	rdsib_group_ticket_put(&ticket, err);
	return err ?: len;
}

int rdsib_sendmsg(struct socket *sock, struct msghdr *header, size_t len)
{
	struct rdsib_sock *rs = rdsib_sk(sock->sk);
	struct rdsib_ticket ticket = { .sender = &rs->sender };
	struct rdsib_riders riders = {};
	int way, err;

	if (header->msg_flags & MSG_OOB)
		return -EOPNOTSUPP;
	way = send_destination(rs, header, &ticket.to);
	err = min(way, 0);
	if (!err && unlikely(header->msg_controllen || header->msg_flags & MSG_ZEROCOPY))
		err = rdsib_remote_parse(rs, header, &riders);
	if (err)
		return err;
	if (len > min_t(u32, RDSIB_MAX_MESSAGE, rdsib_sndbuf_size(&rs->sender.sndbuf)))
		return -EMSGSIZE;
	rdsib_clear_unstalled(rs);
	if (unlikely(way == TO_GROUP))
		return send_to_group(rs, &ticket.to, header, len, &riders);

	err = rdsib_ticket_get(&ticket, send_timeout(rs, header));
	if (err)
		return err;
	count_in_advance(rs, len);
	err = send_with(rs, &ticket, header, len, &riders);
	count_in_advance(rs, -(long)len);
	rdsib_ticket_put(&ticket, err);
	return err ?: len;
}
