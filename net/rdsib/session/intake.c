// SPDX-License-Identifier: GPL-2.0

#include "session/event.h"
#include "session/flow.h"
#include "session/intake.h"
#include "session/loss.h"
#include "session/pressure.h"
#include "session/table.h"

static struct rdsib_port *find_port(const struct rdsib_session *session,
				    const struct in6_addr *addr, u16 number)
{
	struct rdsib_endpoint name = {
		*addr, rdsib_addr_scope(addr, session->key.addr.scope), number
	};

	return rdsib_port_find(&session->ns->ports, &name);
}

/* A local session delivers what it sends, so its messages go to its peer address. */
struct rdsib_port *rdsib_intake_port(const struct rdsib_session *session, u16 number)
{
	const struct rdsib_addr_pair *addr = &session->key.addr;

	return find_port(session, session->local ? &addr->peer : &addr->local, number);
}

/* Nobody was on the peer's port that @reply comes from. */
void rdsib_intake_no_port(struct rdsib_session *session, const struct rdsib_packet *reply)
{
	struct rdsib_port *port = find_port(session, &session->key.addr.local, reply->recvport);
	struct rdsib_event event = { RDSIB_EVENT_NO_PORT, 1, .port = htons(reply->sendport) };

	if (reply->flags & RDSIB_PACKET_COOKIE)
		rdsib_loss_of_cookie(session, reply->cookie);
	if (port)
		rdsib_event_report(session, port, event);
}

static void refuse(struct rdsib_session *session, struct rdsib_msg *msg)
{
	struct rdsib_packet reply = {
		.type = RDSIB_PACKET_NO_PORT,
		.sendport = msg->recvport,
		.recvport = msg->sendport,
		.cookie = msg->cookie,
	};

	if (session->local || session->proto.link.features & RDSIB_FEATURE_RETURNS)
		reply.flags = msg->flags & RDSIB_PACKET_COOKIE;
	rdsib_session_dropped(session, RDSIB_STAT_drop_no_port, 1);
	if (msg->flags & RDSIB_PACKET_REPORT && session->local)
		rdsib_intake_no_port(session, &reply);
	else if (msg->flags & RDSIB_PACKET_REPORT)
		rdsib_flow_reply(session, &reply);
	rdsib_msg_free(msg);
}

static void set_source(struct rdsib_msg *msg, const struct in6_addr *from, u32 scope)
{
	msg->rx.from = *from;
	msg->rx.scope = rdsib_addr_scope(from, scope);
	msg->rx.queued_at = 0;
}

/* This answer has no flow to wait in, so a full port goes without. */
static void answer_local_ping(struct rdsib_session *session, u16 number)
{
	struct rdsib_port *port = find_port(session, &session->key.addr.local, number);
	struct rdsib_msg *pong = NULL;
	struct rdsib_batch batch;

	if (port && !rdsib_port_refuses(port))
		pong = rdsib_msg_alloc(0, GFP_ATOMIC);
	if (!pong) {
		rdsib_session_dropped(session, RDSIB_STAT_drop_reply_limit, 1);
		return;
	}
	pong->recvport = number;
	set_source(pong, &session->key.addr.peer, session->key.addr.scope);
	rdsib_batch_init(&batch);
	rdsib_batch_add(&batch, pong);
	if (!rdsib_port_enqueue(port, &batch))
		rdsib_msg_free(pong);
	else if (rdsib_share_check_unread(&port->payer))
		rdsib_pressure_watch();
}

static void answer_ping(struct rdsib_session *session, struct rdsib_msg *ping)
{
	struct rdsib_packet pong = { .type = RDSIB_PACKET_DATA, .recvport = ping->sendport };

	rdsib_count(&session->tally, rx_pings);
	if (session->local)
		answer_local_ping(session, ping->sendport);
	else
		rdsib_flow_reply(session, &pong);
	rdsib_msg_free(ping);
}

void rdsib_intake_begin(struct rdsib_intake *intake, struct rdsib_session *session)
{
	*intake = (struct rdsib_intake) { .session = session };
	rdsib_batch_init(&intake->batch);
}

void rdsib_intake_flush(struct rdsib_intake *intake)
{
	struct rdsib_session *session = intake->session;
	struct rdsib_batch *batch = &intake->batch;
	struct rdsib_msg *msg, *next;

	if (!batch->count)
		return;
	if (rdsib_port_enqueue(intake->port, batch)) {
		rdsib_count_n(&session->tally, rx_messages, batch->count);
		rdsib_count_n(&session->tally, rx_bytes, batch->payload);
		rdsib_table_add_user(session, intake->port->payer.user);
		rdsib_share_check_unread(&intake->port->payer);
		if (unlikely(rdsib_port_refuses(intake->port)))
			intake->unheard |= !rdsib_pressure_check_port(session, intake->port);
		rdsib_pressure_check_budget(session);
	} else {
		list_for_each_entry_safe(msg, next, &batch->messages, node)
			refuse(session, msg);
	}
	rdsib_batch_init(batch);
}

/* The message is taken, whatever becomes of it. */
void rdsib_intake_add(struct rdsib_intake *intake, struct rdsib_msg *msg)
{
	struct rdsib_session *session = intake->session;
	const struct rdsib_addr_pair *addr = &session->key.addr;

	if (unlikely(!msg->recvport && msg->sendport)) {
		answer_ping(session, msg);
		return;
	}
	if (!intake->port || intake->port->name.port != msg->recvport) {
		rdsib_intake_flush(intake);
		intake->port = rdsib_intake_port(session, msg->recvport);
	}
	if (unlikely(!intake->port)) {
		refuse(session, msg);
		return;
	}
	set_source(msg, session->local ? &addr->local : &addr->peer, addr->scope);
	rdsib_batch_add(&intake->batch, msg);
}
