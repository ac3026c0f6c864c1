// SPDX-License-Identifier: GPL-2.0

#include "session/intake.h"
#include "session/pressure.h"
#include "session/sweep.h"

/* A sweep that is under way runs to its end, so that each makes progress. */
void rdsib_sweep_begin(struct rdsib_session *session)
{
	struct rdsib_sweep *sweep = &session->inbox.sweep;

	if (sweep->running || session->dead)
		return;
	*sweep = (struct rdsib_sweep) {
		.following = sweep->following,
		.running = true,
		.epoch = rdsib_shares_epoch(),
	};
	rdsib_session_kick(session);
}

/* A link is coming up. Its first credits wait until the peer knows what shares have stalled. */
void rdsib_sweep_before_credits(struct rdsib_session *session)
{
	struct rdsib_sweep *sweep = &session->inbox.sweep;

	if (sweep->following || !rdsib_shares_any_stalled())
		return;
	session->proto.news.incomplete = true;
	sweep->running = false;
	rdsib_pressure_follow_shares(session);
}

/* Whether the peer will hear of every share's stall ahead of a grant. If not, it soon will. */
bool rdsib_sweep_is_current(struct rdsib_session *session)
{
	struct rdsib_sweep *sweep = &session->inbox.sweep;

	if (!rdsib_shares_any_stalled() || sweep->just_ended)
		return true;
	if (sweep->following && !sweep->running && sweep->epoch == rdsib_shares_epoch())
		return true;
	rdsib_pressure_follow_shares(session);
	rdsib_sweep_begin(session);
	return false;
}

/* Returns false if the budget ran out. */
static bool stall_ports(struct rdsib_session *session, int *budget)
{
	struct rdsib_sweep *sweep = &session->inbox.sweep;
	struct rdsib_port *port;
	unsigned long id;

	/* A local session sees each stall before it delivers. */
	if (session->local || !sweep->following || !rdsib_shares_any_stalled())
		return true;
	xa_for_each_start(&session->ns->sockets, id, port, sweep->next_socket) {
		if (!rdsib_session_spend(session, budget))
			return false;
		sweep->next_socket = id + 1;
		if (rdsib_share_stalled(&port->payer) && rdsib_port_bound(port) &&
		    port == rdsib_intake_port(session, port->name.port))
			rdsib_pressure_stall_share(session, port->name.port);
	}
	return true;
}

/* The same, for the stalls that may have ended. */
static bool review_stalls(struct rdsib_session *session, int *budget, struct list_head *watchers)
{
	struct rdsib_sweep *sweep = &session->inbox.sweep;
	u32 number;

	while ((number = rdsib_portset_next(&session->proto.news.ports, sweep->next_port)) <
	       RDSIB_PORTS) {
		if (!rdsib_session_spend(session, budget))
			return false;
		sweep->next_port = number + 1;
		rdsib_pressure_review(session, number, watchers);
	}
	return true;
}

/*
 * For the worker, which then ends the stalls of @watchers without the lock.
 * Returns true if the sweep has just ended.
 */
bool rdsib_sweep_continue(struct rdsib_session *session, struct list_head *watchers)
{
	struct rdsib_sweep *sweep = &session->inbox.sweep;
	int budget = RDSIB_WALK_BUDGET;

	if (!sweep->running)
		return false;
	rcu_read_lock();
	sweep->running = !stall_ports(session, &budget) ||
			 !review_stalls(session, &budget, watchers);
	rcu_read_unlock();
	session->proto.news.incomplete &= sweep->running;
	return !sweep->running;
}
