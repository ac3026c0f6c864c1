/* SPDX-License-Identifier: GPL-2.0 */
/* Counters. A namespace keeps them per CPU, a session under its lock. */
#ifndef _RDSIB_STATS_H
#define _RDSIB_STATS_H

#include <linux/percpu.h>

#include "proto/failure.h"

/* Documentation/counters.rst says what each one means. */
#define RDSIB_COUNTERS(X)		\
	X(tx_messages)			\
	X(tx_bytes)			\
	X(rx_messages)			\
	X(rx_bytes)			\
	X(local_messages)		\
	X(tx_frames)			\
	X(tx_frames_replayed)		\
	X(tx_frames_empty)		\
	X(rx_frames)			\
	X(rx_frames_duplicate)		\
	X(tx_control)			\
	X(rx_control)			\
	X(tx_stall)			\
	X(tx_unstall)			\
	X(tx_stall_ports)		\
	X(tx_unstall_ports)		\
	X(tx_heartbeat)			\
	X(tx_close_session)		\
	X(rx_stall)			\
	X(rx_unstall)			\
	X(rx_stall_ports)		\
	X(rx_unstall_ports)		\
	X(rx_heartbeat)			\
	X(rx_close_session)		\
	X(tx_ack_writes)		\
	X(acks_by_frame)		\
	X(acks_by_word)			\
	X(acks_by_control)		\
	X(tx_aborts)			\
	X(rx_aborts)			\
	X(rx_pings)			\
	X(grants_given)			\
	X(grants_deferred)		\
	X(ring_grown)			\
	X(ring_shrunk)			\
	X(ring_refill_failed)		\
	X(port_stalls)			\
	X(port_quota_stalls)		\
	X(send_refused_stalled)		\
	X(send_refused_full)		\
	X(drop_cancelled)		\
	X(drop_no_port)			\
	X(drop_peer_restarted)		\
	X(drop_orphan_timeout)		\
	X(drop_orphan_limit)		\
	X(drop_evicted)			\
	X(drop_reply_limit)		\
	X(drop_partial)			\
	X(drop_operation_failed)	\
	X(drop_silent)			\
	X(drop_unread)			\
	X(send_refused_share)		\
	X(port_share_stalls)		\
	X(regions_undelivered)		\
	X(small_frame_sessions)		\
	X(tx_operations)		\
	X(rx_operations)		\
	X(operations_refused)		\
	X(operations_dropped)		\
	X(events_lost)			\
	X(connect_attempts)		\
	X(links_up)			\
	X(reconnects)			\
	X(failovers)			\
	X(failbacks)			\
	X(peer_restarts)		\
	X(sessions_created)		\
	X(sessions_closed)		\
	X(sessions_evicted)		\
	X(sessions_refused)		\
	X(reject_malformed)		\
	X(reject_version)		\
	X(reject_denied)		\
	X(reject_busy)			\
	X(reject_crossed)		\
	X(reject_no_session)		\
	X(reject_token)			\
	X(half_open_dropped)		\
	X(work_requests)		\
	X(completions)			\
	X(rnr_errors)			\
	X(dma_maps)			\
	X(buffer_allocs)		\
	X(tx_bytes_recopied)		\
	X(rx_bytes_recopied)		\
	X(tx_bytes_lent)		\
	X(tx_operations_framed)		\
	X(drop_member_gone)		\
	X(tx_group_messages)		\
	X(rx_group_messages)		\
	X(tx_notes)			\
	X(rx_notes)			\
	X(notes_refused)		\
	X(tx_announcements)		\
	X(rx_announcements)		\
	X(drop_too_long)		\
	X(cookies_withheld)		\
	X(tx_congestion_maps)		\
	X(rx_congestion_maps)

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
#define rdsib_counted(tally, name)	((tally)->session.value[RDSIB_STAT_##name])
#define rdsib_count(tally, name)	rdsib_count_n(tally, name, 1)

static inline enum rdsib_counter rdsib_failure_counter(enum rdsib_failure failure)
{
	return RDSIB_STAT_FAILURES + failure - 1;
}

extern const char * const rdsib_counter_names[RDSIB_STAT_COUNT];
#define rdsib_counter_name(counter)	(rdsib_counter_names[counter])
u64 rdsib_counter_sum(const struct rdsib_stats __percpu *stats, enum rdsib_counter counter);

#endif
