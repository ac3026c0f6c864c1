/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Remote operations: reads, writes and atomics on memory that a socket has lent. A short one is
 * *framed*: its data rides in frames, and outlives links. A long one moves by RDMA. All of this
 * runs under the peer's lock, in whatever context has something to act on.
 */
#ifndef _RDSIB_REMOTE_H
#define _RDSIB_REMOTE_H

#include <linux/rds.h>

#include "channel/channel.h"
#include "object/region.h"
#include "object/status.h"
#include "peer/socket.h"
#include "rdma/transfer.h"

/* A socket's operations. This lives in the socket, whose close waits for them. */
struct rdsib_operations {
	struct rdsib_status_queue statuses;
	struct rdsib_reaper *reaper;
	atomic_t unfinished;
};

/* The socket fills this in. From its submission on, only remote/operation.c changes it. */
struct rdsib_op {
	struct rdsib_operations *owner;
	struct rdsib_status *status;	/* if it may give one */
	bool notify;			/* of success too */
	bool silent;			/* its message is not to be sent */
	struct rdsib_pages pages;
	struct rdsib_spent remains;

	/* The peer's lock guards the rest. */
	struct list_head node;
	struct list_head assoc_node;	/* while it has its message */
	struct rdsib_msg *msg;		/* waits for it, until it is discarded or leaves */
	const struct rdsib_assoc *left_from;	/* these two are set once the message has left */
	u16 left_for;
	struct rdsib_wire_op request;	/* for the next step */
	u32 left;			/* bytes that are in no step yet */
	u32 steps;			/* not yet over */
	bool framed;			/* until it has begun, this is only a wish */
	bool begun;
	int result;			/* RDS_RDMA_SUCCESS so far, or why not */
	u32 next;			/* the extent to go on with */
	struct rdsib_extent extents[];
};

/* Writer: remote/operation.c. It holds the operations of our own sockets. */
struct rdsib_requester {
	struct list_head waiting, begun;
	struct rdsib_op *current_op;	/* the one that is being cut into steps */
	u64 write_bytes;		/* what the writes among them have left */
};

/* Writer: remote/step.c. */
struct rdsib_steps {
	struct list_head list;
	u32 next_id;
	u32 framed, framed_read_bytes;	/* not yet answered */
	u32 others;
	u32 live, unanswered;		/* of those others, on the present link */
	u64 progress_at;
};

/* Writer: remote/serve.c. It holds the far end's requests. */
struct rdsib_responder {
	struct list_head jobs;
	struct rdsib_job *movable;	/* has RDMA to queue */
	u32 unanswered;			/* jobs that are not stale */
	u32 unfinished;			/* jobs that have yet to touch their regions, or still do */
	u32 read_bytes;			/* held for the answers to framed reads */
	u32 refused_rest;		/* what was to follow the last step, if refused */
	__be64 refused_cookie;
	u64 successes;			/* bit (id % 64), for the latest framed steps */
};

/* Writer: remote/remote.c. */
struct rdsib_remote {
	struct rdsib_requester requester;
	struct rdsib_steps steps;
	struct rdsib_responder responder;
	bool steps_first;		/* steps and answers take turns */
};

extern const struct rdsib_op_hooks rdsib_remote_hooks;

/* These may sleep. */
void rdsib_op_free(struct rdsib_op *op);
void rdsib_remote_work(struct rdsib_peer *peer);

/* These need the peer's lock. */
void rdsib_remote_submit(struct rdsib_peer *peer, struct rdsib_msg *msg);
void rdsib_steps_cancel(struct rdsib_peer *peer, const struct rdsib_assoc *assoc, int port);
bool rdsib_operations_cancel(struct rdsib_peer *peer, struct rdsib_assoc *assoc);
void rdsib_op_dropped(struct rdsib_peer *peer, struct rdsib_op *op, bool cancelled);

/* So do these, by which a foreign channel makes steps of its own. */
struct rdsib_op *rdsib_op_next(struct rdsib_peer *peer);
void rdsib_op_cut(struct rdsib_peer *peer, struct rdsib_op *op, u32 len, u32 id,
		  struct rdsib_wire_op *request);
void rdsib_op_end_step(struct rdsib_peer *peer, struct rdsib_op *op);
void rdsib_op_fail(struct rdsib_peer *peer, struct rdsib_op *op, int result);
void rdsib_operations_finish(struct rdsib_peer *peer);

static inline void rdsib_remote_init(struct rdsib_remote *remote)
{
	INIT_LIST_HEAD(&remote->requester.waiting);
	INIT_LIST_HEAD(&remote->requester.begun);
	INIT_LIST_HEAD(&remote->steps.list);
	INIT_LIST_HEAD(&remote->responder.jobs);
}

#endif
