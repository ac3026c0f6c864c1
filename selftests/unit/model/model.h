/* SPDX-License-Identifier: GPL-2.0 */
/* A model of adapters on one switch, in virtual time. See Documentation/performance.rst. */
#ifndef _SIM_MODEL_MODEL_H
#define _SIM_MODEL_MODEL_H

#include "kernel/kernel.h"
#include "proto/wire.h"

/*
 * name, default, least, most, meaning. The times are assumptions, and not measurements.
 * The overhead is that of RoCE v2 over IPv4: the preamble and the gap (20), Ethernet (18),
 * IP (20), UDP (8), the base transport header (12) and the ICRC (4).
 */
#define MODEL_PARAMETERS(X)									\
	X(rate_mbps, 100000, 1, 1600000, "every line's rate, where a row names none")		\
	X(mtu, 4096, 256, 4096, "the most payload in a packet")					\
	X(overhead, 82, 0, 1024, "the other bytes that a packet takes on a line")		\
	X(delay_ns, 2500, 0, 100000000, "from one adapter to another, half on each cable")	\
	X(fetch_ns, 500, 0, 1000000, "from a post until the adapter has the request")		\
	X(request_ns, 100, 0, 1000000, "a queue pair's time for each request, one at a time")	\
	X(deliver_ns, 400, 0, 1000000, "from the last packet, or an ack, to its completion")	\
	X(ack_ns, 100, 0, 1000000, "from a delivery until the adapter's ack is ready")		\
	X(pause_kb, 256, 8, 1048576, "what one sender may queue in the switch before a pause")	\
	X(interrupt_ns, 2000, 0, 1000000, "from a completion to its poll")			\
	X(wake_ns, 3000, 1, 1000000, "from a wake-up until the task runs")			\
	X(verbs_depth, 128, 1, 4096, "the SENDs that raw verbs keep posted")			\
	X(socket_kb, 0, 0, 65536, "SO_SNDBUF and SO_RCVBUF, or 0 for the defaults")

#define MODEL_FIELD(name, ...)	unsigned int name;

struct model_parameters {
	MODEL_PARAMETERS(MODEL_FIELD)
};

/* These are the extended transport headers of an ack, and of a remote read or write. */
#define MODEL_ACK_HEADER	4
#define MODEL_RDMA_HEADER	16

/* An adapter's responses to one host take turns with its queue pairs, as a third lane. */
#define MODEL_LANE_RESPONSE	RDSIB_LANES

/* A request or a response, which the caller keeps until @arrived is called. */
struct model_transfer {
	int from, to, lane;
	u32 bytes;
	u32 header;			/* rides in the first packet */
	void (*arrived)(void *transfer);

	struct list_head node;
	u32 sent;
};

/* A line keeps picoseconds, since a packet's time at 400 Gb/s is no whole nanosecond. */
struct model_line {
	u64 free_at_ps;
};

/* Hosts 1 to @senders send to host 0. The count covers @span_ns, after a warm-up. */
struct model_stream {
	int senders;
	u32 size;
	u64 span_ns;
	void (*measuring)(bool on);	/* may be NULL */

	u64 messages[SIM_MAX_HOSTS];	/* that host 0 has received from each */
	u64 deepest_queue;		/* in bytes, at the switch's port to host 0 */
	u64 links_dropped;		/* since the start */
};

/* parameters.c */
struct rdsib_net_tunables;
extern struct model_parameters model;
void model_set_defaults(void);
bool model_set(const char *assignment);
void model_apply_sysctls(struct rdsib_net_tunables *tunables);
void model_print_help(void);
void model_print_settings(void);

/* switch.c */
void model_switch_reset(void);
u64 model_line_occupy(struct model_line *line, u32 bytes);
void model_switch_send(struct model_transfer *transfer, u32 bytes, bool last, u64 sent_at);
u64 model_switch_take_deepest(int port);

/* adapter.c */
void model_adapters_reset(void);
void model_adapter_post(struct model_transfer *transfer);
void model_adapter_pause(int host, bool paused);

/* world.c */
void model_world_begin(int hosts);

/* stream.c */
void model_stream_measure(struct model_stream *stream);
u64 model_stream_messages(const struct model_stream *stream);
double model_stream_share(const struct model_stream *stream);
double model_stream_spread(const struct model_stream *stream);

/* verbs.c and sockets.c. Each call runs a world of its own. A round trip is in nanoseconds. */
void model_verbs_stream(struct model_stream *stream);
double model_verbs_round_trip(u32 size);
void model_sockets_stream(struct model_stream *stream);
void model_sockets_batch(u32 size, u32 messages, void (*measuring)(bool on));
double model_sockets_round_trip(u32 size);

/* count.c */
u64 model_count(bool sender, u32 size);

#endif
