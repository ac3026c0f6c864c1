// SPDX-License-Identifier: GPL-2.0
/* Each network namespace has its own sessions, ports and listener. */

#include <linux/rhashtable.h>
#include <linux/wait_bit.h>

#include "session/session.h"

/* An unload waits this long for orphans and for orderly closes. */
#define UNLOAD_GRACE	HZ

static void net_set_deserted(struct rdsib_net *ns, bool deserted)
{
	if (ns->deserted == deserted)
		return;
	WRITE_ONCE(ns->deserted_at, jiffies);
	WRITE_ONCE(ns->deserted, deserted);
	rdsib_table_visit(ns, rdsib_peer_kick);
}

/* Start or stop the listener for Linux's RDS. It never listens without our own. */
static int net_listen_foreign(struct rdsib_net *ns, bool wanted)
{
	struct rdsib_listener *listener = NULL;

	lockdep_assert_held(&ns->lock);
	if (wanted == !!ns->foreign_listener)
		return 0;
	if (wanted)
		listener = rdsib_listener_start(ns->net, ns, &rdsib_foreign_ops->dialect);
	else
		rdsib_listener_stop(ns->foreign_listener);
	if (!IS_ERR(listener))
		ns->foreign_listener = listener;
	return PTR_ERR_OR_ZERO(listener);
}

static int net_start_listeners(struct rdsib_net *ns)
{
	struct rdsib_listener *listener = rdsib_listener_start(ns->net, ns, NULL);
	int err = PTR_ERR_OR_ZERO(listener) ?: net_listen_foreign(ns, ns->tunables.linux_peers);

	if (!err)
		ns->listener = listener;
	else if (!IS_ERR(listener))
		rdsib_listener_stop(listener);
	return err;
}

/* The namespace has a listener until the matching rdsib_net_unlisten(). */
int rdsib_net_listen(struct rdsib_net *ns)
{
	int err;

	mutex_lock(&ns->lock);
	err = ns->listener ? 0 : net_start_listeners(ns);
	if (!err) {
		ns->listener_users++;
		net_set_deserted(ns, false);
	}
	mutex_unlock(&ns->lock);
	return err;
}

void rdsib_net_unlisten(struct rdsib_net *ns)
{
	mutex_lock(&ns->lock);
	if (!--ns->listener_users) {
		net_listen_foreign(ns, false);
		rdsib_listener_stop(ns->listener);
		ns->listener = NULL;
		net_set_deserted(ns, true);
	}
	mutex_unlock(&ns->lock);
}

/* Set the sysctl linux_peers. Once it is off, no message is taken from such a peer. */
int rdsib_net_set_linux_peers(struct rdsib_net *ns, bool on)
{
	int err;

	mutex_lock(&ns->lock);
	err = net_listen_foreign(ns, on && ns->listener);
	if (!err)
		WRITE_ONCE(ns->tunables.linux_peers, on);
	mutex_unlock(&ns->lock);
	rdsib_net_apply_allow_list(ns);
	return err;
}

/* Returns -1 if there is no listener. */
int rdsib_net_half_open(struct rdsib_net *ns)
{
	int count;

	mutex_lock(&ns->lock);
	count = ns->listener ? rdsib_listener_half_open(ns->listener) : -1;
	mutex_unlock(&ns->lock);
	return count;
}

/* Each session that does not know of a spent share can add to it, so they must all find out. */
static void net_share_alarm(struct work_struct *work)
{
	rdsib_table_visit(container_of(work, struct rdsib_net, alarm), rdsib_pressure_alarm);
}

/* The namespace begins with a copy of @allow. */
int rdsib_net_init(struct net *net, const struct rdsib_allow_list *allow)
{
	static const struct rdsib_net_tunables defaults = {
		RDSIB_NET_TUNABLES(RDSIB_TUNABLE_DEFAULT)
	};
	struct rdsib_net *ns = rdsib_net(net);
	bool initial = net_eq(net, &init_net);
	int err;

	ns->net = net;
	ns->tunables = initial ? defaults : rdsib_net(&init_net)->tunables;
	ns->node_id = rdsib_random_id();
	mutex_init(&ns->lock);
	mutex_init(&ns->listing);
	INIT_WORK(&ns->alarm, net_share_alarm);
	xa_init_flags(&ns->sockets, XA_FLAGS_ALLOC);
	ns->stats = alloc_percpu(struct rdsib_stats);
	if (!ns->stats)
		return -ENOMEM;
	err = rdsib_payer_init_net(&ns->payer, net) ?: rdsib_allow_init(&ns->allow, allow) ?:
	      rdsib_port_table_init(&ns->ports);
	if (err)
		goto free_stats;
	err = rdsib_table_init(&ns->sessions);
	if (err)
		goto free_ports;

	/* The initial namespace never dies, so it can answer pings with no socket. */
	err = initial ? rdsib_net_listen(ns) : 0;
	if (!err)
		return 0;
	pr_err("cannot listen on port %u: error %d\n", rdsib_rdma_port(), err);
	rhashtable_destroy(&ns->sessions.by_key);
free_ports:
	rhashtable_destroy(&ns->ports);
free_stats:
	rdsib_payer_put(&ns->payer);
	rdsib_allow_destroy(&ns->allow);
	free_percpu(ns->stats);
	return err;
}

/* The namespace is dying or the module is leaving, so there are no sockets. */
void rdsib_net_exit(struct net *net)
{
	struct rdsib_net *ns = rdsib_net(net);
	atomic_t *alive = &ns->sessions.nr_alive;
	struct rdsib_session *session;
	unsigned long id;

	WRITE_ONCE(ns->leaving, true);
	if (ns->listener)
		rdsib_net_unlisten(ns);
	rdsib_table_visit(ns, rdsib_peer_kick);
	wait_var_event_timeout(alive, !atomic_read(alive), UNLOAD_GRACE);

	rdsib_for_each_session(ns, id, session)
		rdsib_session_close(session, true);
	wait_var_event(alive, !atomic_read(alive));
	cancel_work_sync(&ns->alarm);

	rhashtable_destroy(&ns->sessions.by_key);
	rhashtable_destroy(&ns->ports);
	rdsib_payer_put(&ns->payer);
	rdsib_allow_destroy(&ns->allow);
	free_percpu(ns->stats);
}
