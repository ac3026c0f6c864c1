/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Remote operations: reads, writes and atomics on memory that a socket has lent. They are
 * queued under the peer's lock, and the session's worker carries them out.
 */
#ifndef _RDSIB_REMOTE_H
#define _RDSIB_REMOTE_H

#include <linux/rds.h>

#include "channel/channel.h"
#include "object/region.h"
#include "object/status.h"
#include "peer/socket.h"
#include "rdma/transfer.h"

/* One run of the worker takes at most this many steps in hand, at each end. */
#define RDSIB_STEP_BUDGET	32

/* A socket's operations. This lives in the socket, whose close waits for them. */
struct rdsib_operations {
	struct rdsib_status_queue statuses;
	atomic_t unfinished;
};

/* The socket fills this in. From its submission on, only remote/operation.c changes it. */
struct rdsib_op {
	struct rdsib_operations *owner;
	struct rdsib_status *status;	/* if it may give one */
	bool notify;			/* of success too */
	bool silent;			/* its message is not to be sent */
	struct rdsib_pages pages;

	/* The peer's lock guards the rest. */
	struct list_head node;
	struct list_head assoc_node;	/* while it has its message */
	struct rdsib_msg *msg;		/* which waits for it; NULL once discarded */
	struct rdsib_wire_op request;	/* for the next step */
	u32 left;			/* bytes that are in no step yet */
	u32 steps;			/* not yet over */
	bool begun;
	int result;			/* RDS_RDMA_SUCCESS so far, or why not */
	u32 next;			/* the extent to go on with */
	struct rdsib_extent extents[];
};

/* Writer: remote/operation.c. It holds the operations of our own sockets. */
struct rdsib_requester {
	struct list_head waiting, begun;
	struct rdsib_op *current_op;	/* the one that is being cut into steps */
	struct list_head steps;
	u32 next_id;
	u64 progress_at;
};

/* Writer: remote/serve.c. It holds the far end's requests. */
struct rdsib_responder {
	struct list_head jobs;
	u64 progress_at;
};

struct rdsib_remote {
	struct rdsib_requester requester;
	struct rdsib_responder responder;
};

/* These may sleep. */
void rdsib_op_free(struct rdsib_op *op);
void rdsib_operations_run(struct rdsib_peer *peer);
void rdsib_serve_run(struct rdsib_peer *peer);

/* These need the peer's lock. */
void rdsib_op_submit(struct rdsib_peer *peer, struct rdsib_msg *msg);
void rdsib_op_dropped(struct rdsib_peer *peer, struct rdsib_op *op, bool cancelled);
bool rdsib_operations_cancel(struct rdsib_peer *peer, struct rdsib_assoc *assoc);
enum rdsib_failure rdsib_operations_result(struct rdsib_peer *peer,
					   const struct rdsib_wire_result *result);
void rdsib_remote_link_lost(struct rdsib_peer *peer);
enum rdsib_failure rdsib_serve_request(struct rdsib_peer *peer, const struct rdsib_wire_op *op);
void rdsib_serve_link_lost(struct rdsib_peer *peer);

static inline void rdsib_remote_init(struct rdsib_remote *remote)
{
	INIT_LIST_HEAD(&remote->requester.waiting);
	INIT_LIST_HEAD(&remote->requester.begun);
	INIT_LIST_HEAD(&remote->requester.steps);
	INIT_LIST_HEAD(&remote->responder.jobs);
}

#endif
