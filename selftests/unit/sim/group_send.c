// SPDX-License-Identifier: GPL-2.0
/*
 * A message for a group is owed to each member that the sender could list just before the send.
 * If that member stays and does not get it, both must have been told that the other was down.
 */

#include "sim/presence.h"

/* Returns the first of the send's messages in the ledger, or NULL if there can be none. */
struct message *group_send_add(struct program *from, u32 len)
{
	struct group_send *send = sim_alloc(NULL, sizeof(*send), __GFP_ZERO);

	for_each_endpoint(to) {
		struct message *leg;

		if (to->group != from->endpoint->group || to == from->endpoint)
			continue;
		leg = ledger_add(from, to, to->name.port, max(len, NAMED_LENGTH));
		send->first = send->first ?: leg;
		send->end = leg + 1;
		leg->group = send;
		leg->name = send->first->id;
		world.plan.legs_left--;
	}
	return send->first;
}

void group_sending(struct group_send *send)
{
	struct program *from = send->first->from;
	bool listed[MAX_ENDPOINTS];

	send->begun_at = sim_now;
	send->ended_at = SIM_NEVER;
	send->tenure = from->tenure && from->tenure->joined ? from->tenure : NULL;
	group_list(from, listed);
	for_each_leg(leg, send) {
		leg->member = listed[leg->to - world.endpoints] ? leg->to->tenure : NULL;
		ledger_sending(leg);
	}
}

static bool was_member_during(const struct program *program, const struct group_send *send)
{
	for (const struct tenure *at = program->endpoint->tenure; at; at = at->earlier)
		if (at->program == program && at->begun_at <= send->ended_at &&
		    at->ended_at >= send->begun_at)
			return true;
	return false;
}

void group_sent(struct group_send *send, int result)
{
	send->ended_at = sim_now;
	sim_require(result != -EINVAL || !send->tenure || send->tenure->ending,
		    "a member may not send to its group");
	sim_require(result < 0 || was_member_during(send->first->from, send),
		    "a socket sends to a group that it is not in");
	for_each_leg(leg, send)
		ledger_sent(leg, result >= 0);
}

struct message *group_leg_read(const struct group_send *send, const struct program *reader)
{
	totals->group_reads++;
	for_each_leg(leg, send)
		if (leg->to == reader->endpoint && was_member_during(reader, send))
			return leg;
	sim_fail("message %u for a group reaches port %u, which was no other member",
		 send->first->id, reader->endpoint->name.port);
}

static bool may_have_been_cut_off(const struct message *leg)
{
	int from = leg->from->endpoint->address, to = leg->to->address;

	return presence_may_be_cut_off(from, to, RDSIB_DOWN_UNREACHABLE) ||
	       presence_may_be_cut_off(from, to, RDSIB_DOWN_RESTARTED);
}

/* One that has left, or has lost events, would have been told if there was a cause. */
static bool sender_was_told(const struct message *leg)
{
	const struct group_send *send = leg->group;

	if (leg->from->views[leg->to - world.endpoints].down_at >= send->begun_at)
		return true;
	return (!send->tenure || send->tenure->ending ||
		leg->from->blind_until >= send->begun_at) &&
	       (leg->member->earlier || may_have_been_cut_off(leg));
}

/*
 * It may have found the sender down first. The sender may also have listed an earlier member on
 * its port. Within a node, an administrator can evict one direction alone.
 */
static bool member_was_told(const struct message *leg)
{
	const struct program *member = leg->member->program;
	const struct view *view = &member->views[leg->from->endpoint - world.endpoints];

	return !view->up || view->changed_at >= leg->group->begun_at || leg->member->earlier ||
	       leg->from->endpoint->address == FLOATING || leg->to->address == FLOATING ||
	       (member->home == leg->from->home &&
		leg->to->address != leg->from->endpoint->address);
}

bool group_leg_is_excused(const struct message *leg)
{
	return !leg->member || leg->member->ending ||
	       (sender_was_told(leg) && member_was_told(leg));
}
