// SPDX-License-Identifier: GPL-2.0
/* The tables of callbacks that lead up from the RDMA layer, and from peers and channels. */

#include "legacy/legacy.h"
#include "session/session.h"

static const struct rdsib_upcalls upcalls = {
	.admit = rdsib_accept_admit,
	.refused = rdsib_accept_refused,
	.abandoned = rdsib_accept_abandoned,
	.accepted = rdsib_accept_link,
	.released = rdsib_peer_put,
	.changed = rdsib_peer_kick,
	.control = rdsib_receive_control,
	.frame = rdsib_receive_frame,
	.sent = rdsib_receive_completion,
	.batch_done = rdsib_receive_done,
};

int __init rdsib_sessions_init(u16 port, rdsib_observer_t *observer,
			       void (*noted)(struct rdsib_peer *peer))
{
	int err;

	rdsib_hooks = (struct rdsib_hooks) {
		.work = rdsib_session_work,
		.timeout = rdsib_session_timeout,
		.released = rdsib_table_free,
		.ended = rdsib_table_remove,
		.shared = rdsib_table_share,
		.notice = observer,
		.noted = noted,
		.op_dropped = rdsib_op_dropped,
	};
	rdsib_op_hooks = rdsib_remote_hooks;
	if (IS_ENABLED(CONFIG_RDSIB_LINUX_PEERS))
		rdsib_foreign_ops = &rdsib_legacy_ops;
	rdsib_peer_wq = alloc_workqueue("rdsib", WQ_UNBOUND, 0);
	if (!rdsib_peer_wq)
		return -ENOMEM;
	err = rdsib_rdma_init(&upcalls, port);
	if (err)
		destroy_workqueue(rdsib_peer_wq);
	return err;
}

/* Every namespace has been through rdsib_net_exit(). */
void rdsib_sessions_exit(void)
{
	rdsib_pressure_exit();
	rdsib_rdma_exit();
	destroy_workqueue(rdsib_peer_wq);
}
