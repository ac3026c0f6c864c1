/* SPDX-License-Identifier: GPL-2.0 */
/* Posting what is due, and letting go of what is acked. All need the session's lock. */
#ifndef _RDSIB_TRANSMIT_H
#define _RDSIB_TRANSMIT_H

#include "session/session.h"

void rdsib_transmit(struct rdsib_session *session);
void rdsib_transmit_acked(struct rdsib_session *session, enum rdsib_counter way);
void rdsib_transmit_read_ack(struct rdsib_session *session);

/* For control packets that the protocol layer leaves to its caller. */
struct rdsib_wire_control *rdsib_transmit_slot(struct rdsib_session *session);
void rdsib_transmit_control(struct rdsib_session *session, struct rdsib_wire_control *control,
			    size_t body);

/* While frames are in flight, messages gather until they fill the next one. */
static inline bool rdsib_transmit_gathering(const struct rdsib_session *session)
{
	return session->proto.link.in_flight &&
	       session->outbox.ready_bytes < session->proto.packet_size;
}

/* The first six codes have counters, which lie in the same order from @first. */
static inline void rdsib_count_code(struct rdsib_session *session, enum rdsib_counter first,
				    u8 code)
{
	if (code <= RDSIB_CLOSE_SESSION)
		rdsib_tally_add(&session->tally, first + code - RDSIB_STALL, 1);
}

#endif
