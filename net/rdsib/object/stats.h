/* SPDX-License-Identifier: GPL-2.0 */
/* Counters. A namespace keeps them per CPU, a session under its lock. */
#ifndef _RDSIB_STATS_H
#define _RDSIB_STATS_H

#include <linux/percpu.h>

#include "proto/failure.h"

#define RDSIB_COUNTERS(X)							\
	X(tx_messages)		/* accepted from sockets, or made as replies */	\
	X(tx_bytes)								\
	X(rx_messages)		/* queued on sockets */				\
	X(rx_bytes)								\
	X(local_messages)	/* those that skipped the adapter */		\
	X(tx_frames)								\
	X(tx_frames_replayed)							\
	X(tx_frames_empty)	/* sent to shrink the peer's ring */		\
	X(rx_frames)								\
	X(rx_frames_duplicate)							\
	X(tx_control)								\
	X(rx_control)								\
	X(tx_stall)		/* these twelve count packets, by code */	\
	X(tx_unstall)								\
	X(tx_stall_ports)							\
	X(tx_unstall_ports)							\
	X(tx_heartbeat)								\
	X(tx_close_session)							\
	X(rx_stall)								\
	X(rx_unstall)								\
	X(rx_stall_ports)							\
	X(rx_unstall_ports)							\
	X(rx_heartbeat)								\
	X(rx_close_session)							\
	X(tx_ack_writes)	/* RDMA writes to the peer's ack word */	\
	X(acks_by_frame)	/* acks that freed frames, by their way in */	\
	X(acks_by_word)								\
	X(acks_by_control)							\
	X(tx_aborts)		/* begun messages ended early */		\
	X(rx_aborts)								\
	X(rx_pings)								\
	X(grants_given)		/* for messages past the standing grant */	\
	X(grants_deferred)							\
	X(ring_grown)								\
	X(ring_shrunk)								\
	X(ring_refill_failed)							\
	X(port_stalls)		/* the session was told of a full port */	\
	X(port_quota_stalls)	/* those for passing the quota */		\
	X(send_refused_stalled)							\
	X(send_refused_full)							\
	X(drop_cancelled)	/* these count messages */			\
	X(drop_no_port)								\
	X(drop_peer_restarted)							\
	X(drop_orphan_timeout)							\
	X(drop_orphan_limit)							\
	X(drop_evicted)								\
	X(drop_reply_limit)							\
	X(drop_partial)		/* half received when the peer restarted */	\
	X(drop_operation_failed)						\
	X(drop_silent)		/* RDS_RDMA_SILENT asked for it */		\
	X(drop_unread)								\
	X(send_refused_share)							\
	X(port_share_stalls)							\
	X(regions_undelivered)							\
	X(small_frame_sessions)							\
	X(tx_operations)	/* on remote memory; these four count those */	\
	X(rx_operations)							\
	X(operations_refused)							\
	X(operations_dropped)							\
	X(events_lost)		/* an error queue was full */			\
	X(connect_attempts)							\
	X(links_up)								\
	X(reconnects)								\
	X(failovers)		/* links that came up on a second path */	\
	X(failbacks)								\
	X(peer_restarts)							\
	X(sessions_created)							\
	X(sessions_closed)							\
	X(sessions_evicted)							\
	X(sessions_refused)	/* a send met max_sessions or a user's limit */	\
	X(reject_malformed)	/* requests that we refused, by reason */	\
	X(reject_version)							\
	X(reject_denied)							\
	X(reject_busy)								\
	X(reject_crossed)							\
	X(reject_no_session)							\
	X(reject_token)								\
	X(half_open_dropped)	/* accepted, and never established */		\
	X(work_requests)	/* on send queues */				\
	X(completions)								\
	X(rnr_errors)								\
	X(dma_maps)								\
	X(buffer_allocs)	/* buffers taken from the page allocator */	\
	X(tx_bytes_recopied)	/* copied a second time, into a frame */	\
	X(rx_bytes_recopied)	/* copied out of a receive buffer */

enum rdsib_counter {
#define X(name) RDSIB_STAT_##name,
	RDSIB_COUNTERS(X)
#undef X
	/* One for each enum rdsib_failure but RDSIB_OK. */
	RDSIB_STAT_FAILURES,
	RDSIB_STAT_COUNT = RDSIB_STAT_FAILURES + RDSIB_FAIL_COUNT - 1
};

struct rdsib_stats {
	u64 value[RDSIB_STAT_COUNT];
};

struct rdsib_tally {
	struct rdsib_stats __percpu *node;
	struct rdsib_stats session;
};

static inline void rdsib_tally_add(struct rdsib_tally *tally, enum rdsib_counter counter, u64 n)
{
	tally->session.value[counter] += n;
	this_cpu_add(tally->node->value[counter], n);
}

#define rdsib_count_n(tally, name, n)	rdsib_tally_add(tally, RDSIB_STAT_##name, n)
#define rdsib_count(tally, name)	rdsib_count_n(tally, name, 1)

static inline enum rdsib_counter rdsib_failure_counter(enum rdsib_failure failure)
{
	return RDSIB_STAT_FAILURES + failure - 1;
}

const char *rdsib_counter_name(enum rdsib_counter counter);
u64 rdsib_counter_sum(const struct rdsib_stats __percpu *stats, enum rdsib_counter counter);

#endif
