/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the RDMA layer offers. A link is a control and a data queue pair, which
 * come up and fail as one. Its owner calls rdsib_link_close() exactly once;
 * the link stays valid until then, whatever befalls the device.
 */
#ifndef _RDSIB_LINK_H
#define _RDSIB_LINK_H

#include "object/addr.h"
#include "object/buffer.h"
#include "object/stats.h"
#include "proto/wire.h"

/* Every adapter that we take gathers a request from the first number of places, some from more. */
#define RDSIB_MIN_SGES	3
#define RDSIB_MAX_SGES	16

/* A route's timeout is at most this many times that of the other steps. */
#define RDSIB_MAX_STRETCH	8

/* A connection's private data has at most this length. */
#define RDSIB_GREETING_ROOM	56

struct rdsib_dialect;
struct rdsib_link;
struct rdsib_listener;
struct rdsib_net;
struct rdsib_peer;

struct rdsib_link_setup {
	struct rdsib_addr_pair path;	/* a wildcard local address leaves it to routing */
	struct rdsib_request request;
	u32 timeout_ms;			/* the adapter should not give up sooner */
	u32 step_timeout_ms;		/* for each step of the handshake that awaits the peer */
	u32 route_timeout_ms;		/* for a route, and then for making a lane's resources */
	u32 control_ring;
	u32 control_window;
	u32 data_ring;
	u32 data_window;
	u32 max_half_open;		/* for an incoming link */

	const struct rdsib_dialect *dialect;	/* NULL for our own protocol */
	u16 version;			/* of that: at first as proposed, and then as agreed */
	u32 credits;			/* that the peer's greeting gave */
};

struct rdsib_link_info {
	char device[64];
	u8 local_gid[16];
	u8 peer_gid[16];
	u32 device_port;
	u32 rtt_us;			/* 0 until measured */
	u32 ack_timeout_us;		/* after which the adapter sends a request again */
	u32 max_sges;
	u32 max_inline;			/* a frame up to this length is copied as it is posted */
	u32 max_step;			/* the most bytes under one key, if it @can_transfer */
	int numa_node;
	u8 service_level;
	bool incoming;
	bool iwarp;			/* so an RDMA WRITE completes before it has landed */
	bool can_transfer;
	bool bounces;			/* the kernel copies whatever the adapter moves */
	bool crowded;			/* so much is bounced that the ring should not grow */
	bool access_refused;		/* the peer's adapter has failed our RDMA, for its key */
	ktime_t begun_at;
	u64 ack_addr;
	u32 ack_rkey;
};

struct rdsib_adapter_report {
	char name[64];
	const char *objection;		/* why we do not use it, or NULL */
	const char *spent;		/* what it has lately had none left of, or NULL */
};

/* These callbacks are the only way up from this layer. */
struct rdsib_upcalls {
	/* These may sleep. @admit completes @setup; @accepted hands over the link. */
	enum rdsib_reject (*admit)(struct rdsib_net *ns, struct rdsib_link_setup *setup);
	void (*refused)(struct rdsib_net *ns, const struct in6_addr *peer, enum rdsib_reject why);
	void (*abandoned)(struct rdsib_net *ns);
	void (*accepted)(struct rdsib_net *ns, struct rdsib_link *link);
	/* The link is gone, and with it its reference to the owner. */
	void (*released)(struct rdsib_peer *owner);
	/* It came up or failed. Any context, with any lock held. */
	void (*changed)(struct rdsib_peer *owner);
	/* Under the lock given to rdsib_link_start(), and never after a failure. */
	void (*control)(struct rdsib_peer *owner, const struct rdsib_wire_control *control,
			size_t len);
	void (*frame)(struct rdsib_peer *owner, struct rdsib_buf *buf, size_t len);
	/* A signalled request on the data lane has completed, with those before it. */
	void (*sent)(struct rdsib_peer *owner, u32 requests, u32 bytes);
	void (*batch_done)(struct rdsib_peer *owner);
};

/*
 * A dialect is another module's protocol. Its link has the data lane alone, and no credits that
 * would rule out an empty ring. Its rejects carry no data.
 */
struct rdsib_dialect {
	u16 ports[2];			/* of rdma_cm, for IPv4 and for IPv6 */
	u16 versions[2];		/* to propose at first, and after a refusal */
	u32 ring, window;
	/* These write and read the private data of a request, or of a @reply. */
	u8 (*encode)(const struct rdsib_link_setup *setup, bool reply, void *data);
	bool (*decode)(struct rdsib_link_setup *setup, bool reply, const void *data, size_t len);
	struct rdsib_upcalls upcalls;	/* only the last three */
};

int rdsib_rdma_init(const struct rdsib_upcalls *upcalls, u16 port);
void rdsib_rdma_exit(void);
u16 rdsib_rdma_port(void);
int rdsib_rdma_check_address(struct net *net, const struct in6_addr *addr, u32 scope);
bool rdsib_rdma_report(const struct net *net, unsigned int index,
		       struct rdsib_adapter_report *report);

struct rdsib_listener *rdsib_listener_start(struct net *net, struct rdsib_net *ns,
					    const struct rdsib_dialect *dialect);
void rdsib_listener_stop(struct rdsib_listener *listener);
unsigned int rdsib_listener_half_open(const struct rdsib_listener *listener);

/* These two take over a reference to @owner; connecting, only if it returns a link. */
struct rdsib_link *rdsib_link_connect(struct net *net, const struct rdsib_link_setup *setup,
				      struct rdsib_peer *owner);
void rdsib_link_adopt(struct rdsib_link *link, struct rdsib_peer *owner);
void rdsib_link_fail(struct rdsib_link *link, enum rdsib_failure failure);
void rdsib_link_close(struct rdsib_link *link);
enum rdsib_failure rdsib_link_failure(const struct rdsib_link *link);
bool rdsib_link_established(const struct rdsib_link *link);
const struct rdsib_link_setup *rdsib_link_setup(const struct rdsib_link *link);
const struct rdsib_link_info *rdsib_link_info(const struct rdsib_link *link);
/* The owner's worker calls this for a started link, without the lock. It may sleep. */
void rdsib_link_tend_keys(struct rdsib_link *link);

/* All below, and closing a started link, need @lock held. An error fails the link. */
void rdsib_link_start(struct rdsib_link *link, spinlock_t *lock, struct rdsib_tally *tally);
struct rdsib_wire_control *rdsib_link_control_slot(struct rdsib_link *link);
u32 rdsib_link_control_delay_ms(const struct rdsib_link *link);
void rdsib_link_send_control(struct rdsib_link *link, size_t len);
void rdsib_link_write_ack(struct rdsib_link *link, const struct rdsib_wire_ack_word *word,
			  u64 addr, u32 rkey);
void rdsib_link_read_ack(struct rdsib_link *link, struct rdsib_wire_ack_word *word);
bool rdsib_link_tidy(struct rdsib_link *link);
bool rdsib_link_post_buffer(struct rdsib_link *link, struct rdsib_buf *buf);

/* Requests for the data lane are reserved and queued one by one, and then posted together. */
int rdsib_link_reserve(struct rdsib_link *link);
void rdsib_link_queue_frame(struct rdsib_link *link, const struct rdsib_span *spans, int count,
			    u32 len);
void rdsib_link_signal_last(struct rdsib_link *link);
void rdsib_link_solicit_last(struct rdsib_link *link);
void rdsib_link_set_lazy(struct rdsib_link *link, bool lazy);
void rdsib_link_post_queued(struct rdsib_link *link);

#endif
