/* SPDX-License-Identifier: GPL-2.0 */
/* Remote operations of our own sockets. The session's worker carries them out. */
#ifndef _RDSIB_OPERATION_H
#define _RDSIB_OPERATION_H

#include <linux/rds.h>

#include "object/pages.h"
#include "object/status.h"
#include "session/route.h"

/* A socket's operations. It lives in the socket, whose close waits for them. */
struct rdsib_operations {
	struct rdsib_status_queue statuses;
	atomic_t unfinished;
};

struct rdsib_op {
	struct rdsib_operations *owner;
	struct rdsib_status *status;	/* if it may give one */
	bool notify;			/* of success too */
	bool silent;			/* its message is not to be sent */
	struct rdsib_pages pages;

	/* Once submitted, under the session's lock. */
	struct list_head node;
	struct list_head route_node;	/* while it has its message */
	struct rdsib_msg *msg;		/* which waits for it; NULL once given up */
	struct rdsib_wire_op request;	/* for the next step */
	u32 left;			/* bytes that are in no step yet */
	u32 steps;			/* not yet over */
	bool begun;
	int result;			/* RDS_RDMA_SUCCESS so far, or why not */
	u32 next;			/* the extent to go on with */
	struct rdsib_extent extents[];
};

void rdsib_op_free(struct rdsib_op *op);
void rdsib_operations_run(struct rdsib_session *session);

/* These need the session's lock. */
void rdsib_op_submit(struct rdsib_session *session, struct rdsib_msg *msg);
void rdsib_op_give_up(struct rdsib_session *session, struct rdsib_op *op, int result);
bool rdsib_operations_cancel(struct rdsib_session *session, struct rdsib_route *route);
enum rdsib_failure rdsib_operations_result(struct rdsib_session *session,
					   const struct rdsib_wire_result *result);
void rdsib_operations_link_lost(struct rdsib_session *session);

#endif
