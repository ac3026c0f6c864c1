// SPDX-License-Identifier: GPL-2.0
/*
 * The only file that knows the module's inside, beyond object/, proto/ and rdma/. It stands in
 * for netlink and the sysctls, and defines the tracepoints.
 */

#include "entry/netlink.h"
#include "entry/socket.h"
#include "fabric/fabric.h"
#include "node/node.h"
#include "trace.h"

#define KEY_FORMAT	"%s > %s tos %u"
#define KEY_VALUES(key)	sim_address_text(&(key)->addr.local), sim_address_text(&(key)->addr.peer), \
			(key)->tos

struct node_observer node_observer;
struct rdsib_allow_list rdsib_initial_allow_list;

static void require_nothing_left(void)
{
	sim_require(!sim_host->timers, "a timer outlives the module");
	sim_require(!sim_host->system_queue.busy, "a work item outlives the module");
	sim_require(!sim_host->rcu_callbacks, "an RCU callback outlives the module");
	sim_require(!sim_host->net->sockets, "a socket stays counted");
	sim_require(!rdsib_buffer_memory() && !rdsib_orphan_memory(), "memory stays counted");
	for (int reserve = 0; reserve < RDSIB_RESERVES; reserve++)
		sim_require(!rdsib_reserve_used(reserve), "reserve %d is never returned", reserve);
	sim_require_no_leak(sim_host);
}

/* A load that fails must leave nothing behind either. */
int node_load(void)
{
	int err;

	sim_host_reset_variables(sim_host);
	THIS_MODULE->state = MODULE_STATE_COMING;
	err = sim_module_init();
	THIS_MODULE->state = err ? MODULE_STATE_GOING : MODULE_STATE_LIVE;
	sim_trace("loads the module: %d", err);
	if (err)
		require_nothing_left();
	return err;
}

void node_unload(void)
{
	sim_trace("unloads the module");
	THIS_MODULE->state = MODULE_STATE_GOING;
	sim_module_exit();
	require_nothing_left();
}

/* Not for a task of @host. */
void node_crash(struct sim_host *host)
{
	sim_trace("node %d crashes", host->index + 1);
	fabric_host_dies(host);
	sim_host_crash(host);
}

struct rdsib_net_tunables *node_tunables(struct sim_host *host)
{
	return &rdsib_net(host->net)->tunables;
}

void node_set_budgets(const struct rdsib_node_tunables *budgets)
{
	rdsib_node_tunables = *budgets;
	rdsib_pressure_changed();
	rdsib_grants_wake();
}

u64 node_counter(struct sim_host *host, enum rdsib_counter counter)
{
	return rdsib_counter_sum(rdsib_net(host->net)->stats, counter);
}

/* What the host's accepted messages take until they are acked, orphans included. */
u64 node_unsent_memory(struct sim_host *host)
{
	struct sim_host *own = sim_host;
	u64 memory;

	sim_host_enter(host);
	memory = rdsib_queue_used(RDSIB_UNSENT);
	sim_host_enter(own);
	return memory;
}

u64 node_unread_payload(const struct socket *sock)
{
	return rdsib_sk(sock->sk)->port.payload;
}

u32 node_unread_from(const struct socket *sock, const struct in6_addr *addr)
{
	const struct rdsib_msg *msg;
	u32 count = 0;

	list_for_each_entry(msg, &rdsib_sk(sock->sk)->port.queue, node)
		count += ipv6_addr_equal(&msg->rx.from, addr);
	return count;
}

/* A NULL @peer stands for all. */
void node_act_on_sessions(enum node_action action, const struct in6_addr *peer)
{
	static const char * const verbs[] = { "resets", "closes", "evicts" };
	struct rdsib_session *session;
	unsigned long id;

	rdsib_for_each_session(rdsib_net(sim_host->net), id, session) {
		if (peer && !ipv6_addr_equal(peer, &session->peer.key.addr.peer))
			continue;
		sim_trace("%s " KEY_FORMAT, verbs[action], KEY_VALUES(&session->peer.key));
		if (action == NODE_RESET)
			rdsib_session_reset(session);
		else
			rdsib_session_close(session, action == NODE_EVICT);
	}
}

int node_set_linux_peers(bool on)
{
	return rdsib_net_set_linux_peers(rdsib_net(sim_host->net), on);
}

int node_change_allow_list(const struct in6_addr *prefix, int len, bool add)
{
	struct rdsib_net *ns = rdsib_net(sim_host->net);
	struct rdsib_prefix entry = { *prefix, len };
	int err = rdsib_allow_change(&ns->allow, &entry, add);

	if (!err)
		rdsib_net_apply_allow_list(ns);
	return err;
}

void rdsib_netlink_notice(const struct rdsib_peer *peer, const struct rdsib_notice *notice)
{
	if (notice->kind != RDSIB_NOTICE_KIND_PEER_RESTARTED)
		return;
	sim_trace(KEY_FORMAT ": the peer has restarted", KEY_VALUES(&peer->key));
	if (node_observer.peer_restarted)
		node_observer.peer_restarted(&peer->key);
}

void rdsib_netlink_member_notice(struct net *net, const struct rdsib_membership *membership,
				 u8 reason)
{
	sim_trace("member %s:%u of group %u: %s %u", sim_address_text(&membership->member.addr),
		  membership->member.port, membership->group->port, reason ? "down" : "up", reason);
}

void trace_rdsib_state(const struct rdsib_session_key *key, const char *from, const char *to)
{
	sim_trace(KEY_FORMAT ": from %s to %s", KEY_VALUES(key), from, to);
}

void trace_rdsib_failure(const struct rdsib_session_key *key, const char *reason)
{
	sim_trace(KEY_FORMAT ": fail_%s", KEY_VALUES(key), reason);
	if (node_observer.link_failed)
		node_observer.link_failed(key, reason);
}

void trace_rdsib_frame_tx(const struct rdsib_session_key *key, u64 bufid, u64 ack, u32 len)
{
	sim_trace(KEY_FORMAT ": posts frame %llu, ack %llu, %u bytes", KEY_VALUES(key), bufid, ack,
		  len);
}

void trace_rdsib_frame_rx(const struct rdsib_session_key *key, u64 bufid, u64 ack, u32 len)
{
	sim_trace(KEY_FORMAT ": takes frame %llu, ack %llu, %u bytes", KEY_VALUES(key), bufid, ack,
		  len);
	if (node_observer.frame_received)
		node_observer.frame_received(key);
}

void trace_rdsib_ack(const struct rdsib_session_key *key, u64 ack, const char *way)
{
	sim_trace(KEY_FORMAT ": %llu in %s", KEY_VALUES(key), ack, way);
}

void trace_rdsib_window(const struct rdsib_session_key *key, u64 round_trip_ns, u64 path_ns,
			u32 window)
{
	sim_trace(KEY_FORMAT ": round trip %llu ns, path %llu ns, window %u", KEY_VALUES(key),
		  round_trip_ns, path_ns, window);
}

void trace_rdsib_stall(const struct rdsib_session_key *key, bool ours, bool stalled, int port)
{
	sim_trace(KEY_FORMAT ": %s port %d %s", KEY_VALUES(key), ours ? "our" : "the peer's", port,
		  stalled ? "stalls" : "unstalls");
}

void trace_rdsib_drop(const struct rdsib_session_key *key, const char *reason, u32 messages)
{
	sim_trace(KEY_FORMAT ": %u in %s", KEY_VALUES(key), messages, reason);
	if (node_observer.dropped)
		node_observer.dropped(key, reason, messages);
}

/* The parts of entry/ that are left out have nothing to start or to stop. */
#define ABSENT_INIT(name, ...)	int name(__VA_ARGS__) { return 0; }
#define ABSENT_EXIT(name, ...)	void name(__VA_ARGS__) { }

ABSENT_INIT(rdsib_netlink_init, void)
ABSENT_EXIT(rdsib_netlink_exit, void)
ABSENT_INIT(rdsib_sysctl_init, void)
ABSENT_EXIT(rdsib_sysctl_exit, void)
ABSENT_INIT(rdsib_sysctl_net_init, struct rdsib_net *ns)
ABSENT_EXIT(rdsib_sysctl_net_exit, struct rdsib_net *ns)

int rdsib_info(struct rdsib_net *ns, int name, char __user *value, int room, int __user *len)
{
	return -ENOPROTOOPT;
}
