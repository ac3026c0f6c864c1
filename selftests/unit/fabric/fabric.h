/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The fabric stands in for net/rdsib/rdma/, behind rdma/link.h, transfer.h and beacon.h.
 * This is its other side: how long things take, and what goes wrong.
 */
#ifndef _SIM_FABRIC_FABRIC_H
#define _SIM_FABRIC_FABRIC_H

#include "kernel/kernel.h"
#include "object/addr.h"
#include "proto/wire.h"

enum fabric_traffic {
	FABRIC_HANDSHAKE,		/* any message of the connection managers */
	FABRIC_SEND,
	FABRIC_WRITE,
	FABRIC_READ,			/* has no bytes; they come in its response */
	FABRIC_RESPONSE,		/* the adapter's ack of one of those three */
};

/* One whole request or response, which leaves now. */
struct fabric_packet {
	const struct net_device *from, *to;
	enum fabric_traffic traffic;
	enum rdsib_lane lane;
	u32 bytes;

	/* These name the request, for fabric_packet_arrives(). A handshake has none. */
	const struct connection *connection;
	bool incoming;
	u64 serial;
};

struct fabric_settings {
	/* Each returns nanoseconds. A queue pair keeps its order whatever @transit says. */
	u64 (*transit)(const struct fabric_packet *packet);
	u64 (*interrupt)(const struct net_device *dev);	/* from a completion to its poll */
	u64 (*next_batch)(void);			/* from a full batch to the next */
	u64 (*teardown)(void);				/* from a link's close to its end */

	u32 loss_odds;			/* a lost packet is sent again */
	u32 tearing_odds;		/* an ack word is written in two halves */
	u32 poll_batch;			/* completions for each hold of the owner's lock */
	bool gives_up;			/* after seven retries; soft-RoCE never does */
	bool multicast;			/* without it, no beacon is heard */
	bool honest;			/* so a protocol violation or a bad RDMA ends the seed */
};

/* How often the orders of events that tests look for have come about. */
struct fabric_counts {
	u64 overtakings;		/* of one queue pair of a link by the other */
	u64 stale_links;		/* handed over after a younger one from the same peer */
	u64 failures[RDSIB_FAIL_COUNT];	/* of started links */
};

extern struct fabric_settings fabric;
extern struct fabric_counts fabric_counts;

/* Call this after sim_world_begin(). The fabric is then fast, steady and honest. */
void fabric_begin(void);

/*
 * For anything but a handshake, @transit may return SIM_NEVER, and call this with a copy of the
 * packet when it has arrived. Call it on no host.
 */
void fabric_packet_arrives(const struct fabric_packet *packet);

/* Packets from @from to @to vanish until @until. NULL stands for every device. */
void fabric_cut(const struct net_device *from, const struct net_device *to, u64 until);
void fabric_heal(void);

/* Multicast that @addr has members of @group, whether or not that is true. */
void fabric_announce(const struct net_device *from, const struct rdsib_endpoint *group,
		     const struct in6_addr *addr);

/* Fail the links on @dev, as an event of its adapter does. Call it on the device's host. */
void fabric_fail_links(const struct net_device *dev, enum rdsib_failure failure);

/* Returns whether one of the host's links is from an address that the host has lost. */
bool fabric_has_stray_link(struct sim_host *host);

/* The host is about to crash. It answers nothing until its RDMA layer starts again. */
void fabric_host_dies(struct sim_host *host);

/* Release 0.1.0 has none of these. */
#define FABRIC_NEW_FEATURES \
	(RDSIB_FEATURE_FRAMED_OPS | RDSIB_FEATURE_RECEIPTS | RDSIB_FEATURE_PRESENCE)

/* How the host's adapters, and its module, differ from the best. At first none does. */
struct fabric_adapter {
	bool bounces;			/* so its long operations ride in frames */
	bool cannot_transfer;		/* it has no keys for remote reads and writes */
	bool few_sges;
	bool no_inline;
	bool released;			/* the HELLOs of its links lose FABRIC_NEW_FEATURES */
	bool awaits_solicited;		/* a SEND is not seen until a solicited one has come */
	/* If this is set, keys belong to the host and not to a link. NULL refuses the access. */
	u8 *(*find_lent)(u32 rkey, u64 addr, u32 len);
};

struct fabric_adapter *fabric_adapter_of(const struct sim_host *host);

#endif
