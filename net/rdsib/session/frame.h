/* SPDX-License-Identifier: GPL-2.0 */
/* Packing the flows' messages into frames. All calls need the session's lock. */
#ifndef _RDSIB_FRAME_H
#define _RDSIB_FRAME_H

#include "session/session.h"

/* The first span is a buffer of headers and small payloads. The others are the bulk. */
struct rdsib_gather {
	struct rdsib_span span[RDSIB_MAX_SGES];
	int count;
};

struct rdsib_frame {
	struct list_head node;
	u64 bufid;
	u32 len;
	u32 payload;
	bool ack_now;
	struct rdsib_gather gather;
};

struct rdsib_frame *rdsib_frame_alloc(struct rdsib_session *session);
void rdsib_frame_free(struct rdsib_frame *frame);
struct rdsib_frame *rdsib_frame_build(struct rdsib_session *session);
bool rdsib_frames_free(struct rdsib_outbox *outbox, u64 up_to);

static inline struct rdsib_wire_frame *rdsib_frame_header(const struct rdsib_frame *frame)
{
	return (struct rdsib_wire_frame *)frame->gather.span[0].buf->data;
}

#endif
