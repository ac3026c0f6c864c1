/* SPDX-License-Identifier: GPL-2.0 */
/* Why a link ends, or never begins. Each has a counter, "fail_" and its name. */
#ifndef _RDSIB_FAILURE_H
#define _RDSIB_FAILURE_H

#include <linux/types.h>

#define RDSIB_FAILURES(X)							\
	X(RESET, reset, "reset by the administrator")				\
	X(REPLACED, replaced, "a newer link took over")				\
	X(DISCONNECTED, disconnected, "the peer disconnected")			\
	X(SILENT, silent, "the peer went silent")				\
	X(STUCK, stuck, "posted frames made no progress")			\
	X(TRANSPORT, transport, "the adapter reported an error")		\
	X(NO_MEMORY, no_memory, "out of memory or adapter resources")		\
	X(DEVICE_GONE, device_gone, "the RDMA device was removed")		\
	X(PORT_DOWN, port_down, "the local port went down")			\
	X(ADDRESS_GONE, address_gone, "the local address is gone or has no RDMA device") \
	X(NO_ROUTE, no_route, "the peer's address does not resolve")		\
	X(TIMEOUT, timeout, "no answer to the connection request")		\
	X(NO_LISTENER, no_listener, "nothing listens at the peer")		\
	X(REJECTED, rejected, "the peer's connection manager refused")		\
	X(PEER_VERSION, peer_version, "the peer speaks another protocol version") \
	X(PEER_DENIED, peer_denied, "the peer's allow list refuses this address") \
	X(PEER_BUSY, peer_busy, "the peer is at a limit")			\
	X(CROSSED, crossed, "both sides connected at once")			\
	X(NO_SESSION, no_session, "the peer does not know this session")	\
	X(DENIED, denied, "this node's allow list excludes the peer")		\
	X(QUOTA, quota, "the adapter's quota of queue pairs or keys is spent")	\
	X(BAD_HANDSHAKE, bad_handshake, "malformed handshake")			\
	X(BAD_CONTROL, bad_control, "malformed control packet")			\
	X(BAD_FRAME, bad_frame, "malformed frame")				\
	X(BAD_SEQUENCE, bad_sequence, "frame or packet out of order")		\
	X(BAD_ACK, bad_ack, "ack of what was never sent")			\
	X(BAD_CREDIT, bad_credit, "credits overdrawn or out of range")		\
	X(BAD_GRANT, bad_grant, "partial messages beyond what was granted")	\
	X(BAD_STALL, bad_stall, "data for a port long since stalled")

enum rdsib_failure {
	RDSIB_OK,
#define X(id, name, text) RDSIB_FAIL_##id,
	RDSIB_FAILURES(X)
#undef X
	RDSIB_FAIL_COUNT
};

extern const struct rdsib_failure_words {
	const char *name, *text;
} rdsib_failures[RDSIB_FAIL_COUNT];

#define rdsib_failure_name(failure)	(rdsib_failures[failure].name)
#define rdsib_failure_text(failure)	(rdsib_failures[failure].text)

/* Returns whether the peer broke the protocol. */
static inline bool rdsib_failure_is_violation(enum rdsib_failure failure)
{
	return failure >= RDSIB_FAIL_BAD_HANDSHAKE;
}

#endif
