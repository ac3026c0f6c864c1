// SPDX-License-Identifier: GPL-2.0

#include "session/intake.h"
#include "session/local.h"
#include "session/pressure.h"
#include "session/receive.h"
#include "session/review.h"

/* Hear our own news of stalls. pressure.c has reserved the memory. */
static void loop_back_stalls(struct rdsib_session *session)
{
	struct rdsib_proto *proto = &session->proto;
	struct rdsib_wire_control control;
	size_t len;

	while (unlikely(rdsib_stall_news_pending(&proto->news))) {
		len = RDSIB_CONTROL_HEADER + rdsib_stall_news_encode(&proto->news, &control);
		rdsib_stall_view_apply(&proto->stalled, &control, len);
		rdsib_pressure_announce(session, &control, len, true);
		rdsib_receive_stalls(session, &control, len);
	}
}

/* Unlike a peer, we can see a stall before any data has reached it. */
static bool stall_ahead(struct rdsib_session *session, const struct rdsib_flow *flow)
{
	struct rdsib_port *port = rdsib_intake_port(session, rdsib_flow_recvport(flow));

	rdsib_pressure_check_budget(session);
	if (port && rdsib_port_refuses(port))
		rdsib_pressure_check_port(session, port);
	return rdsib_stall_news_pending(&session->proto.news);
}

static void deliver_one(struct rdsib_session *session, struct rdsib_flow *flow)
{
	struct rdsib_msg *msg = rdsib_flow_head(flow);
	struct rdsib_refund refund = {};
	bool reply = !msg->tx.route;
	struct rdsib_intake intake;

	rdsib_flow_remove(&session->outbox, flow, msg);
	rdsib_flow_settle(&session->outbox, flow);
	rdsib_refund_add(session, &refund, msg);
	rdsib_refund_settle(session, &refund);
	/* It was meant for the node that had the address before. */
	if (unlikely(reply)) {
		rdsib_msg_free(msg);
		return;
	}
	rdsib_count(&session->tally, local_messages);

	msg->rx.assembly_ns = 0;
	rdsib_intake_begin(&intake, session);
	rdsib_intake_add(&intake, msg);
	rdsib_intake_flush(&intake);
}

/* Deliver what no stall holds back. Needs the session's lock. */
void rdsib_local_deliver(struct rdsib_session *session)
{
	int budget = RDSIB_WALK_BUDGET;
	struct rdsib_flow *flow;

	rcu_read_lock();
	while (loop_back_stalls(session), (flow = rdsib_flow_next_turn(&session->outbox))) {
		if (!rdsib_session_spend(session, &budget))
			break;
		if (rdsib_flow_expiring(&session->outbox, flow))
			rdsib_flow_hold(&session->outbox, flow);
		else if (rdsib_stall_view_has(&session->proto.stalled, rdsib_flow_recvport(flow)))
			rdsib_review_flow(session, flow);
		else if (!stall_ahead(session, flow))
			deliver_one(session, flow);
	}
	rcu_read_unlock();
}
