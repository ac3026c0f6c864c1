// SPDX-License-Identifier: GPL-2.0

#include "object/tree.h"
#include "session/assembly.h"
#include "session/grant.h"
#include "session/pressure.h"

struct assembly {
	struct rdsib_keyed keyed;
	struct rdsib_msg *msg;
	struct rdsib_piece *last;
	u32 len;			/* of the whole message */
	ktime_t begun_at;
};

static struct assembly *find(struct rdsib_session *session, const struct rdsib_packet *packet)
{
	u32 key = rdsib_port_pair(packet->sendport, packet->recvport);

	return rb_entry_safe(rdsib_tree_find(&session->inbox.assemblies, key), struct assembly,
			     keyed.rb);
}

/* Returns the message, whole or not. */
static struct rdsib_msg *end(struct rdsib_session *session, struct assembly *assembly)
{
	struct rdsib_msg *msg = assembly->msg;

	rdsib_grant_end(&session->proto.rx_grant, assembly->len);
	if (rdsib_grant_needed(assembly->len))
		rdsib_grants_update(session);
	msg->rx.assembly_ns = min_t(s64, ktime_get() - assembly->begun_at, U32_MAX);
	rb_erase(&assembly->keyed.rb, &session->inbox.assemblies);
	kfree(assembly);
	return msg;
}

static enum rdsib_failure begin(struct rdsib_session *session, struct rdsib_buf *buf,
				const struct rdsib_packet *packet)
{
	struct rdsib_grant *grant = &session->proto.rx_grant;
	u32 len = packet->datalen + packet->remaining;
	struct assembly *assembly;
	struct rdsib_piece *last;
	struct rdsib_msg *msg;

	if (!rdsib_grant_covers(grant, len))
		return RDSIB_FAIL_BAD_GRANT;
	assembly = kmalloc(sizeof(*assembly), GFP_ATOMIC | __GFP_NOWARN);
	msg = assembly ? rdsib_msg_from_packet(buf, packet, &last) : NULL;
	if (!msg) {
		kfree(assembly);
		return RDSIB_FAIL_NO_MEMORY;
	}
	*assembly = (struct assembly) {
		.msg = msg,
		.last = last,
		.len = len,
		.begun_at = ktime_get(),
	};
	rdsib_tree_add(&session->inbox.assemblies, &assembly->keyed,
		       rdsib_port_pair(packet->sendport, packet->recvport));
	rdsib_grant_begin(grant, len);
	return RDSIB_OK;
}

static enum rdsib_failure first_packet(struct rdsib_intake *intake, struct rdsib_buf *buf,
				       const struct rdsib_packet *packet)
{
	struct rdsib_piece *last;
	struct rdsib_msg *msg;

	if (unlikely(rdsib_pressure_defied(intake->session, packet->recvport)))
		return RDSIB_FAIL_BAD_STALL;
	if (packet->remaining)
		return begin(intake->session, buf, packet);
	msg = rdsib_msg_from_packet(buf, packet, &last);
	if (!msg)
		return RDSIB_FAIL_NO_MEMORY;
	rdsib_intake_add(intake, msg);
	return RDSIB_OK;
}

enum rdsib_failure rdsib_assembly_data(struct rdsib_intake *intake, struct rdsib_buf *buf,
				       const struct rdsib_packet *packet)
{
	struct assembly *assembly = find(intake->session, packet);
	struct rdsib_piece *piece;

	if (packet->flags & RDSIB_PACKET_FIRST)
		return assembly ? RDSIB_FAIL_BAD_SEQUENCE : first_packet(intake, buf, packet);
	if (!assembly || packet->datalen + packet->remaining != assembly->len - assembly->msg->len)
		return RDSIB_FAIL_BAD_SEQUENCE;

	piece = rdsib_msg_append(assembly->msg, assembly->last, buf, packet);
	if (!piece)
		return RDSIB_FAIL_NO_MEMORY;
	assembly->last = piece;
	if (rdsib_grant_needed(assembly->len))
		intake->session->inbox.grant_used_at = intake->session->used_at;
	if (!packet->remaining)
		rdsib_intake_add(intake, end(intake->session, assembly));
	return RDSIB_OK;
}

enum rdsib_failure rdsib_assembly_abort(struct rdsib_session *session,
					const struct rdsib_packet *packet)
{
	struct assembly *assembly = find(session, packet);

	if (!assembly)
		return RDSIB_FAIL_BAD_SEQUENCE;
	rdsib_msg_free(end(session, assembly));
	rdsib_count(&session->tally, rx_aborts);
	return RDSIB_OK;
}

/* The stream that these messages and grants belong to is over. */
void rdsib_assembly_drop_all(struct rdsib_session *session)
{
	struct assembly *assembly, *next;
	u32 count = 0;

	rbtree_postorder_for_each_entry_safe(assembly, next, &session->inbox.assemblies, keyed.rb) {
		rdsib_msg_free(assembly->msg);
		kfree(assembly);
		count++;
	}
	session->inbox.assemblies = RB_ROOT;
	session->proto.rx_grant = (struct rdsib_grant) {};
	rdsib_grants_update(session);
	rdsib_session_dropped(session, RDSIB_STAT_drop_partial, count);
}
