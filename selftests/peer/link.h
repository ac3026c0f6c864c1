/* SPDX-License-Identifier: GPL-2.0 */
/* Two queue pairs, on librdmacm and libibverbs. A send returns once it has completed. */
#ifndef PEER_LINK_H
#define PEER_LINK_H

#include <rdma/rdma_cma.h>

#include "wire.h"

#define FRAME_MAX	(8 * KIB)
#define RING		8	/* receives on each lane */

/* Private data. @id is set only in a request that has come to the listener. */
struct offer {
	struct rdma_cm_id *id;
	size_t len;
	uint8_t bytes[REQUEST_SIZE];
};

struct link {
	struct rdma_cm_id *id[LANES];
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *sent, *received;
	struct ibv_mr *mr;
	uint32_t posted[LANES];
	bool down;

	/* The latest step of a connection, and its private data. */
	bool answered;
	enum rdma_cm_event_type event;
	struct offer answer;

	/* Registered, and open to the other node. */
	struct {
		uint8_t ack_word[16];
		uint8_t window[4 * KIB];	/* for remote operations */
		uint8_t out[2 * FRAME_MAX];
		uint8_t control[RING][CONTROL_MAX];
		uint8_t data[RING][FRAME_MAX];
	} memory;
};

struct arrival {
	enum lane lane;
	const uint8_t *bytes;
	size_t len;
};

struct link *link_new(void);
void link_free(struct link *link);

/* False if the request was rejected. Either way, link->answer has what came back. */
bool link_connect(struct link *link, enum lane lane, union address from, union address to,
		  const struct offer *request);
void link_listen(union address at);
struct offer link_next_request(void);
/* False if the requester gave up. */
bool link_accept(struct link *link, enum lane lane, const struct offer *request,
		 const struct offer *reply);
void link_reject(const struct offer *request, const struct offer *reply);

/* Posts the lane's next buffer. A lane's arrivals use its buffers in that order. */
void link_post(struct link *link, enum lane lane);
bool link_take(struct link *link, struct arrival *arrival);
void link_send(struct link *link, enum lane lane, const void *bytes, size_t len);
void link_send_tagged(struct link *link, const void *bytes, size_t len, uint32_t tag);
void link_write(struct link *link, uint64_t addr, uint32_t rkey, const void *bytes, size_t len);
/* Sleeps until something happens, but no longer than a few milliseconds. */
void link_wait(struct link *link);

#endif
