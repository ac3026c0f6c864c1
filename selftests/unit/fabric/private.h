/* SPDX-License-Identifier: GPL-2.0 */
/* The inside of the fabric. */
#ifndef _SIM_FABRIC_PRIVATE_H
#define _SIM_FABRIC_PRIVATE_H

#include "fabric/fabric.h"
#include "rdma/transfer.h"

/* After this a handshake's message is sent again. It is also the shortest ack timeout. */
#define FABRIC_RETRY_NS		(4096ULL << 14)

struct fabric_host {
	const struct rdsib_upcalls *upcalls;
	struct workqueue_struct *queue;
	struct rdsib_listener *listeners[2];	/* the second is a dialect's */
	struct list_head links, beacons;
	u16 port;
	bool dead;
	struct fabric_adapter adapter;
};

/* It lasts as long as the world, so that a message can outlive both ends. */
struct connection {
	struct rdsib_addr_pair path;	/* as the end that dialled sees it */
	struct net_device *dev[2];	/* each is indexed by rdsib_link_info.incoming */
	struct rdsib_link *end[2];	/* NULL once its queue pairs are gone */
	bool foreign;			/* it is to a dialect's port */
};

enum request_kind {
	REQUEST_CONTROL,
	REQUEST_ACK_WORD,
	REQUEST_FRAME,
	REQUEST_RDMA,
	REQUEST_REGISTER,
	REQUEST_INVALIDATE,
	RECEIVED_CONTROL,
	RECEIVED_FRAME,
};

/* A work request, which then becomes its own completion. */
struct request {
	struct list_head node;
	enum request_kind kind;
	enum rdsib_failure failure;
	struct list_head transfer_node;
	u64 serial;			/* within the link */
	u64 due_at;			/* of its arrival, and then of its response */
	u32 len;
	u32 retries, refusals;
	u32 slots;			/* that its completion frees; 0 if unsignalled */
	int span_count;
	struct rdsib_span spans[RDSIB_MAX_SGES];	/* each holds its buffer */
	bool signalled, solicited;	/* on the data lane */
	struct rdsib_key *key;
	struct rdsib_transfer *transfer;	/* these two are set for RDMA */
	struct rdsib_extent extent;		/* or is empty, for a probe */
	u64 addr;
	u32 rkey;
	u8 data[];			/* a control packet, an ack word, or an inline frame */
};

struct request_queue {
	struct list_head requests;
	struct sim_event *event;	/* for the first */
	bool halted;			/* by an error */
};

struct queue_pair {
	struct rdsib_link *link;
	bool open, established;
	struct request_queue sent, executed;
	u64 last_executed;
};

struct rdsib_key {
	struct rdsib_transfer *transfer;
	struct rdsib_extent extent;
	bool inbound;
	u32 rkey;			/* 0 unless the peer may use it */
	bool lasting;
	u64 addr;
};

struct rdsib_link {
	struct rdsib_link_setup setup;
	struct rdsib_link_info info;
	enum rdsib_failure failure;
	bool closed;
	struct rdsib_peer *owner;
	struct delayed_work deadline;
	struct work_struct teardown;
	struct rdsib_listener *listener;	/* while it is half open */
	struct list_head half_open_node;
	struct list_head host_node;
	struct connection *connection;
	struct queue_pair lane[RDSIB_LANES];

	spinlock_t *lock;			/* the owner's, once it is started */
	struct rdsib_tally *tally;
	struct list_head completions;
	struct list_head unsolicited;		/* receives that have yet to become those */
	struct sim_event *poll;
	u64 posted;

	struct rdsib_wire_control control_out;
	u32 controls, unsignalled;
	unsigned long controls_moved_at, next_timing;
	struct list_head chain;			/* the data lane's, queued and not posted */
	u32 sends;				/* queued or posted, and not reaped */
	struct list_head unsignalled_sends;	/* have ended, and wait for a later completion */
	u32 through_last_gather;		/* of @sends, to the last frame that has spans */
	bool reserved, draining;

	u32 control_buffers;
	struct list_head buffers;		/* for frames, each in a request */
	u32 receives;				/* those, and the filled ones that are not reaped */

	struct rdsib_wire_ack_word ack_word;
	struct rdsib_key keys[RDSIB_MAX_KEYS];
	u32 keys_made, key_requests;
	enum { KEYS_REST, KEYS_WANTED, KEYS_FAILED } key_errand;
	struct list_head transfers;		/* the owner's that are busy, each in a request */
};

/* A message between connection managers. */
struct handshake {
	struct connection *connection;
	enum { HANDSHAKE_RESOLVED, HANDSHAKE_REQUEST, HANDSHAKE_REPLY, HANDSHAKE_READY,
	       HANDSHAKE_REJECT, HANDSHAKE_NO_LISTENER, HANDSHAKE_DISCONNECT } kind;
	enum rdsib_lane lane;
	bool to_incoming;
	u32 retries;
	union {
		struct rdsib_wire_request request;
		struct rdsib_wire_answer answer;
		u8 greeting[RDSIB_GREETING_ROOM];	/* a dialect's, padded with zeros */
	};
};

/* network.c */
extern struct fabric_host fabric_hosts[SIM_MAX_HOSTS];
#define fabric_here	(&fabric_hosts[sim_host->index])
bool fabric_passes(const struct net_device *from, const struct net_device *to);
struct net_device *fabric_find_device(const struct in6_addr *addr);

/* link.c */
struct rdsib_link *fabric_link_alloc(const struct rdsib_link_setup *setup, work_func_t deadline);
void fabric_link_join(struct rdsib_link *link, struct connection *connection);
bool fabric_link_open_lane(struct rdsib_link *link, enum rdsib_lane lane);
void fabric_link_extend_deadline(struct rdsib_link *link);

/* handshake.c */
void fabric_handshake_send(struct handshake message);
void fabric_lane_established(struct rdsib_link *link, enum rdsib_lane lane);

/* listen.c */
void fabric_listener_request(const struct handshake *message);

/* adapter.c */
struct request *fabric_request_alloc(struct sim_host *host, enum request_kind kind, u32 data);
void fabric_request_free(struct request *request);
void fabric_adapter_post(struct rdsib_link *link, enum rdsib_lane lane, struct request *request);
void fabric_adapter_stop(struct rdsib_link *link);

/* poll.c */
void fabric_poll_soon(struct rdsib_link *link);

/* post.c */
struct request *fabric_queue_request(struct rdsib_link *link, enum request_kind kind, u32 data);

/* transfer.c */
bool fabric_transfer_execute(const struct request *request, struct rdsib_link *peer);
void fabric_transfer_release(struct request *request);
void fabric_key_release(struct rdsib_key *key);
void fabric_transfers_end(struct rdsib_link *link);

/* A link of a dialect has the data lane alone. */
static inline enum rdsib_lane fabric_first_lane(const struct rdsib_link_setup *setup)
{
	return setup->dialect ? RDSIB_LANE_DATA : RDSIB_LANE_CONTROL;
}

static inline const struct rdsib_upcalls *fabric_data_upcalls(const struct rdsib_link *link)
{
	return link->setup.dialect ? &link->setup.dialect->upcalls : fabric_here->upcalls;
}

static inline struct net_device *fabric_own_device(const struct rdsib_link *link)
{
	return link->connection->dev[link->info.incoming];
}

static inline struct net_device *fabric_peer_device(const struct rdsib_link *link)
{
	return link->connection->dev[!link->info.incoming];
}

static inline struct rdsib_link *fabric_peer(const struct rdsib_link *link)
{
	return link->connection->end[!link->info.incoming];
}

#endif
