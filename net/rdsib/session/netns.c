// SPDX-License-Identifier: GPL-2.0

#include <linux/rhashtable.h>
#include <linux/wait_bit.h>

#include "session/life.h"
#include "session/pressure.h"
#include "session/table.h"

/* How long an unload waits for orphans and for orderly closes. */
#define FAREWELL	HZ

unsigned int rdsib_net_id __read_mostly;

static void kick_all(struct rdsib_net *ns)
{
	struct rdsib_session *session;
	unsigned long id;

	rdsib_for_each_session(ns, id, session)
		rdsib_session_kick(session);
}

static void set_deserted(struct rdsib_net *ns, bool deserted)
{
	if (ns->deserted == deserted)
		return;
	WRITE_ONCE(ns->deserted_at, jiffies);
	WRITE_ONCE(ns->deserted, deserted);
	kick_all(ns);
}

/* Have a listener until the matching rdsib_net_unlisten(). */
int rdsib_net_listen(struct rdsib_net *ns)
{
	struct rdsib_listener *listener;

	mutex_lock(&ns->lock);
	listener = ns->listener ?: rdsib_listener_start(ns->net, ns);
	if (!IS_ERR(listener)) {
		ns->listener = listener;
		ns->listener_users++;
		set_deserted(ns, false);
	}
	mutex_unlock(&ns->lock);
	return PTR_ERR_OR_ZERO(listener);
}

void rdsib_net_unlisten(struct rdsib_net *ns)
{
	mutex_lock(&ns->lock);
	if (!--ns->listener_users) {
		rdsib_listener_stop(ns->listener);
		ns->listener = NULL;
		set_deserted(ns, true);
	}
	mutex_unlock(&ns->lock);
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

/*
 * A link pins its namespace, and orphans must not. So once the sockets are gone,
 * all links let go together for one second in three, in which it may die.
 */
bool rdsib_net_may_be_pinned(const struct rdsib_net *ns)
{
	return !READ_ONCE(ns->deserted) || (jiffies - READ_ONCE(ns->deserted_at)) / HZ % 3 < 2;
}

/* The list has changed. When this returns, no message is taken from a peer that it excludes. */
void rdsib_net_apply_allow_list(struct rdsib_net *ns)
{
	struct rdsib_session *session;
	unsigned long id;

	rdsib_for_each_session(ns, id, session) {
		rdsib_session_apply_allow_list(session);
		cond_resched();
	}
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
	ns->node_id = rdsib_table_incarnation();
	mutex_init(&ns->lock);
	mutex_init(&ns->listing);
	INIT_WORK(&ns->alarm, rdsib_pressure_alarm);
	rdsib_allow_init(&ns->allow);
	xa_init_flags(&ns->sockets, XA_FLAGS_ALLOC);
	ns->stats = alloc_percpu(struct rdsib_stats);
	if (!ns->stats)
		return -ENOMEM;
	err = rdsib_payer_init_net(&ns->payer, net) ?: rdsib_allow_copy(&ns->allow, allow) ?:
	      rdsib_port_table_init(&ns->ports);
	if (err)
		goto free_stats;
	err = rdsib_table_init(ns);
	if (err)
		goto free_ports;

	/* The initial namespace never dies, so it can answer pings with no socket. */
	err = initial ? rdsib_net_listen(ns) : 0;
	if (!err)
		return 0;
	pr_err("cannot listen on port %u: error %d\n", rdsib_rdma_port(), err);
	rhashtable_destroy(&ns->sessions);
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
	struct rdsib_session *session;
	unsigned long id;

	WRITE_ONCE(ns->leaving, true);
	if (ns->listener)
		rdsib_net_unlisten(ns);
	kick_all(ns);
	wait_var_event_timeout(&ns->nr_alive, !atomic_read(&ns->nr_alive), FAREWELL);

	rdsib_for_each_session(ns, id, session)
		rdsib_session_close(session, true);
	wait_var_event(&ns->nr_alive, !atomic_read(&ns->nr_alive));
	cancel_work_sync(&ns->alarm);

	rhashtable_destroy(&ns->sessions);
	rhashtable_destroy(&ns->ports);
	rdsib_payer_put(&ns->payer);
	rdsib_allow_destroy(&ns->allow);
	free_percpu(ns->stats);
}
