/* SPDX-License-Identifier: GPL-2.0 */
/* The socket's side of remote memory and of zero-copy sends. */
#ifndef _RDSIB_ENTRY_REMOTE_H
#define _RDSIB_ENTRY_REMOTE_H

#include "entry/socket.h"

/* The control messages of one send. */
struct rdsib_riders {
	struct cmsghdr *remote;		/* a cookie or an operation */
	struct cmsghdr *zerocopy;
};

/* remote_memory.c */
int rdsib_remote_register(struct rdsib_sock *rs, const struct rds_get_mr_args *args,
			  const struct rdsib_endpoint *to, bool tied, u64 *cookie);
struct rdsib_op *rdsib_remote_rdma(struct rdsib_sock *rs, const struct rds_rdma_args *args);
struct rdsib_op *rdsib_remote_atomic(struct rdsib_sock *rs, int type,
				     const struct rds_atomic_args *args);

/* remote_cmsg.c */
int rdsib_remote_parse(struct rdsib_sock *rs, struct msghdr *header, struct rdsib_riders *riders);
int rdsib_remote_send(struct rdsib_sock *rs, struct rdsib_ticket *ticket, struct rdsib_msg *msg,
		      const struct rdsib_riders *riders);
int rdsib_remote_put_statuses(struct rdsib_sock *rs, struct msghdr *header);
bool rdsib_remote_put_completions(struct rdsib_sock *rs, struct msghdr *header);

#endif
