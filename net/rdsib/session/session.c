// SPDX-License-Identifier: GPL-2.0
/* The layer's ties to its neighbours: upcalls from below, and news for those above. */

#include "session/accept.h"
#include "session/path.h"
#include "session/pressure.h"
#include "session/receive.h"
#include "session/table.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

static struct workqueue_struct *session_wq __ro_after_init;
static rdsib_observer_t *observer __ro_after_init;

void rdsib_session_put(struct rdsib_session *session)
{
	if (refcount_dec_and_test(&session->refs))
		rdsib_table_free(session);
}

/* Have the worker run. The caller keeps the session alive. Any context. */
void rdsib_session_kick(struct rdsib_session *session)
{
	rdsib_session_get(session);
	if (!queue_work(session_wq, &session->work))
		refcount_dec(&session->refs);
}

void rdsib_session_notify(struct rdsib_session *session, struct rdsib_notice notice)
{
	observer(session, &notice);
}

void rdsib_session_dropped(struct rdsib_session *session, enum rdsib_counter reason, u32 messages)
{
	if (!messages)
		return;
	rdsib_tally_add(&session->tally, reason, messages);
	trace_rdsib_drop(&session->key, rdsib_counter_name(reason), messages);
}

static const struct rdsib_upcalls upcalls = {
	.admit = rdsib_accept_admit,
	.refused = rdsib_accept_refused,
	.abandoned = rdsib_accept_abandoned,
	.accepted = rdsib_accept_link,
	.released = rdsib_session_put,
	.changed = rdsib_session_kick,
	.control = rdsib_receive_control,
	.frame = rdsib_receive_frame,
	.frame_sent = rdsib_receive_completion,
	.batch_done = rdsib_receive_done,
};

int __init rdsib_sessions_init(u16 port, rdsib_observer_t *notice_observer)
{
	int err;

	observer = notice_observer;
	session_wq = alloc_workqueue("rdsib", WQ_UNBOUND, 0);
	if (!session_wq)
		return -ENOMEM;
	err = rdsib_rdma_init(&upcalls, port);
	if (err)
		destroy_workqueue(session_wq);
	return err;
}

/* Every namespace has been through rdsib_net_exit(). */
void rdsib_sessions_exit(void)
{
	rdsib_pressure_exit();
	rdsib_rdma_exit();
	destroy_workqueue(session_wq);
}
