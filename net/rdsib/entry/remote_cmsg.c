// SPDX-License-Identifier: GPL-2.0
/* Control messages: what rides on a send, and what comes back of it. */

#include <linux/compat.h>
#include <net/compat.h>

#include "entry/socket.h"

/* Returns 0 for a type that a send does not take. */
static size_t size_of(int type)
{
	switch (type) {
	case RDS_CMSG_RDMA_MAP:
		return sizeof(struct rds_get_mr_args);
	case RDS_CMSG_RDMA_DEST:
		return sizeof(rds_rdma_cookie_t);
	case RDS_CMSG_RDMA_ARGS:
		return sizeof(struct rds_rdma_args);
	case RDS_CMSG_ATOMIC_FADD ... RDS_CMSG_MASKED_ATOMIC_CSWP:
		return sizeof(struct rds_atomic_args);
	case RDS_CMSG_ZCOPY_COOKIE:
		return sizeof(u32);
	case RDSIB_CMSG_RECEIPT:
		return sizeof(struct rdsib_receipt_args);
	default:
		return 0;
	}
}

static bool is_operation(const struct cmsghdr *cmsg)
{
	return cmsg && cmsg->cmsg_type != RDS_CMSG_RDMA_MAP &&
	       cmsg->cmsg_type != RDS_CMSG_RDMA_DEST;
}

static struct cmsghdr **place_of(struct rdsib_riders *riders, int type)
{
	if (type == RDS_CMSG_ZCOPY_COOKIE)
		return &riders->zerocopy;
	return type == RDSIB_CMSG_RECEIPT ? &riders->receipt : &riders->remote;
}

int rdsib_remote_parse(struct rdsib_sock *rs, struct msghdr *header, struct rdsib_riders *riders)
{
	bool zerocopy = header->msg_flags & MSG_ZEROCOPY && sock_flag(&rs->sk, SOCK_ZEROCOPY);
	struct cmsghdr *cmsg, **place;
	size_t size;

	for_each_cmsghdr(cmsg, header) {
		if (!CMSG_OK(header, cmsg))
			return -EINVAL;
		if (cmsg->cmsg_level != SOL_RDS)
			continue;
		size = size_of(cmsg->cmsg_type);
		place = place_of(riders, cmsg->cmsg_type);
		if (!size || cmsg->cmsg_len < CMSG_LEN(size) || *place)
			return -EINVAL;
		*place = cmsg;
	}
	if (zerocopy != !!riders->zerocopy ||
	    ((zerocopy || riders->receipt) && is_operation(riders->remote)))
		return -EINVAL;
	return 0;
}

static int send_cookie(struct rdsib_sock *rs, struct rdsib_ticket *ticket, struct rdsib_msg *msg,
		       struct cmsghdr *cmsg)
{
	u64 cookie;
	int err;

	if (cmsg->cmsg_type == RDS_CMSG_RDMA_MAP) {
		const struct rds_get_mr_args *args = CMSG_DATA(cmsg);
		bool tied = args->flags & RDS_RDMA_USE_ONCE;

		/* The far end's limit on a message is also its limit on a region. */
		if (args->vec.bytes > rdsib_peer_longest(ticket->peer))
			return -EMSGSIZE;
		err = rdsib_remote_register(rs, args, &ticket->to, tied, &cookie);
		if (tied)
			msg->flags |= RDSIB_PACKET_REPORT;
	} else {
		memcpy(&cookie, CMSG_DATA(cmsg), sizeof(cookie));
		err = rdsib_region_give(&rs->regions, cookie, &ticket->to);
	}
	if (err)
		return err;

	msg->flags |= RDSIB_PACKET_COOKIE;
	msg->cookie = cookie;
	err = rdsib_ticket_use(ticket, msg);
	if (err && cmsg->cmsg_type == RDS_CMSG_RDMA_MAP)
		rdsib_region_revoke(&rs->regions, cookie);
	return err;
}

static int send_operation(struct rdsib_sock *rs, struct rdsib_ticket *ticket,
			  struct rdsib_msg *msg, struct cmsghdr *cmsg)
{
	struct rdsib_op *op = cmsg->cmsg_type == RDS_CMSG_RDMA_ARGS ?
			      rdsib_remote_rdma(rs, CMSG_DATA(cmsg)) :
			      rdsib_remote_atomic(rs, cmsg->cmsg_type, CMSG_DATA(cmsg));
	int err;

	if (IS_ERR(op))
		return PTR_ERR(op);
	op->silent &= !msg->len;
	msg->tx.op = op;
	err = rdsib_ticket_use(ticket, msg);
	if (err)
		rdsib_op_free(op);
	return err;
}

static int prepare_receipt(struct rdsib_sock *rs, struct rdsib_msg *msg, struct cmsghdr *cmsg)
{
	struct rdsib_receipt_args args;
	struct rdsib_status *receipt;

	memcpy(&args, CMSG_DATA(cmsg), sizeof(args));
	if (!(args.flags & RDSIB_RECEIPT_NOTIFY_ME) && !READ_ONCE(rs->recverr))
		return 0;
	receipt = rdsib_status_alloc(&rs->operations.statuses, args.user_token);
	if (IS_ERR(receipt))
		return PTR_ERR(receipt);
	receipt->notify = args.flags & RDSIB_RECEIPT_NOTIFY_ME;
	atomic_set(&receipt->awaited, 1);
	msg->tx.receipt = receipt;
	return 0;
}

/* The send goes by one of the two tickets, and the other is NULL. */
static int send_with_statuses(struct rdsib_sock *rs, struct rdsib_ticket *ticket,
			      struct rdsib_group_ticket *group, struct rdsib_msg *msg,
			      const struct rdsib_riders *riders)
{
	struct rdsib_status *completion = NULL;
	struct rdsib_loan *loan;
	int err;

	if (riders->zerocopy)
		completion = rdsib_status_alloc(&rs->completions,
						*(u32 *)CMSG_DATA(riders->zerocopy));
	if (IS_ERR(completion))
		return PTR_ERR(completion);

	loan = rdsib_zerocopy_hold(msg);
	err = riders->receipt ? prepare_receipt(rs, msg, riders->receipt) : 0;
	if (!err && group)
		err = rdsib_group_ticket_use(group, msg);
	else if (!err)
		err = riders->remote ? send_cookie(rs, ticket, msg, riders->remote) :
				       rdsib_ticket_use(ticket, msg);
	if (err)
		rdsib_status_free(&rs->operations.statuses, msg->tx.receipt);
	if (completion)
		rdsib_zerocopy_end(rs, loan, completion, !err);
	return err;
}

/* These two are like the tickets' own calls, for a send that may have control messages. */
int rdsib_remote_send(struct rdsib_sock *rs, struct rdsib_ticket *ticket, struct rdsib_msg *msg,
		      const struct rdsib_riders *riders)
{
	if (is_operation(riders->remote))
		return send_operation(rs, ticket, msg, riders->remote);
	return send_with_statuses(rs, ticket, NULL, msg, riders);
}

int rdsib_remote_send_to_group(struct rdsib_sock *rs, struct rdsib_group_ticket *ticket,
			       struct rdsib_msg *msg, const struct rdsib_riders *riders)
{
	return send_with_statuses(rs, NULL, ticket, msg, riders);
}

static bool has_room(const struct msghdr *header, size_t size)
{
	size_t before = header->msg_flags & MSG_CMSG_COMPAT ? sizeof(struct compat_cmsghdr) :
							      sizeof(struct cmsghdr);

	return header->msg_control && header->msg_controllen >= before + size;
}

/* With room for none, one is lost, so that a program that never looks for them is not stuck. */
int rdsib_remote_put_statuses(struct rdsib_sock *rs, struct msghdr *header)
{
	size_t size = sizeof(struct rds_rdma_notify);
	struct rdsib_status status;
	struct rds_rdma_notify notify;
	int err = 0;

	if (header->msg_flags & MSG_CMSG_COMPAT)
		size = ALIGN(offsetofend(struct rds_rdma_notify, status), __alignof__(compat_u64));
	memset(&notify, 0, sizeof(notify));

	while (!err && rdsib_status_take(&rs->operations.statuses, &status)) {
		notify.user_token = status.token;
		notify.status = status.value;
		err = put_cmsg(header, SOL_RDS, RDS_CMSG_RDMA_STATUS, size, &notify);
		if (!has_room(header, size))
			break;
	}
	return err;
}

/* Returns whether it gave any. They wait for a receive that has room. */
bool rdsib_remote_put_completions(struct rdsib_sock *rs, struct msghdr *header)
{
	struct rds_zcopy_cookies done = {};
	struct rdsib_status status;

	if (!has_room(header, sizeof(done)))
		return false;
	while (done.num < RDS_MAX_ZCOOKIES && rdsib_status_take(&rs->completions, &status))
		done.cookies[done.num++] = status.token;
	return done.num &&
	       !put_cmsg(header, SOL_RDS, RDS_CMSG_ZCOPY_COMPLETION, sizeof(done), &done);
}
