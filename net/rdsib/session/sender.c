// SPDX-License-Identifier: GPL-2.0

#include <linux/sched/signal.h>

#include "session/address.h"
#include "session/life.h"
#include "session/loss.h"
#include "session/operation.h"
#include "session/pressure.h"
#include "session/review.h"
#include "session/sender.h"
#include "session/table.h"
#include "session/timer.h"
#include "session/transmit.h"

void rdsib_sender_init(struct rdsib_sender *sender, struct rdsib_port *port)
{
	sender->port = port;
	sender->ns = rdsib_net(sock_net(port->sk));
	INIT_LIST_HEAD(&sender->share_waiter.node);
	sender->share_waiter.sk = port->sk;
	mutex_init(&sender->lock);
}

/* Once, and before the first send. */
int rdsib_sender_set_tos(struct rdsib_sender *sender, u8 tos)
{
	bool fixed;

	mutex_lock(&sender->lock);
	fixed = sender->tos_fixed;
	if (!fixed)
		WRITE_ONCE(sender->tos, tos);
	sender->tos_fixed |= tos != 0;
	mutex_unlock(&sender->lock);
	return fixed ? -EINVAL : 0;
}

static struct rdsib_route *route_of(const struct rb_node *node)
{
	return rb_entry_safe(node, struct rdsib_route, node);
}

static int compare_host(const struct in6_addr *peer, u32 scope, const struct rdsib_route *route)
{
	return ipv6_addr_cmp(peer, &route->peer) ?: (scope > route->scope) - (scope < route->scope);
}

static int compare_key(const void *key, const struct rb_node *node)
{
	const struct rdsib_endpoint *to = key;

	return compare_host(&to->addr, to->scope, route_of(node));
}

static bool route_less(struct rb_node *a, const struct rb_node *b)
{
	return compare_host(&route_of(a)->peer, route_of(a)->scope, route_of(b)) < 0;
}

static struct rdsib_route *find_route(struct rdsib_sender *sender, const struct rdsib_endpoint *to)
{
	if (!sender->last || compare_key(to, &sender->last->node))
		sender->last = route_of(rb_find(to, &sender->routes, compare_key));
	return sender->last;
}

/* The route's session with a reference, or NULL if it has died. */
static struct rdsib_session *session_of(struct rdsib_route *route)
{
	struct rdsib_session *session;

	rcu_read_lock();
	session = rcu_dereference(route->session);
	if (session && !refcount_inc_not_zero(&session->refs))
		session = NULL;
	rcu_read_unlock();
	if (!session)
		smp_mb(); /* Pairs with rdsib_routes_cut_loose(). */
	return session;
}

/* It returns false to be called again, after others have had the lock and the CPU. */
typedef bool route_action_t(struct rdsib_session *session, struct rdsib_route *route, int port);

/* Call @act under the session's lock. Returns false if it has died and let go of the route. */
static bool act_on(struct rdsib_route *route, int port, route_action_t *act)
{
	struct rdsib_session *session = session_of(route);
	bool alive, done;

	if (!session)
		return false;
	do {
		spin_lock_bh(&session->lock);
		alive = !session->dead;
		done = !alive || act(session, route, port);
		spin_unlock_bh(&session->lock);
		cond_resched();
	} while (!done);
	if (!alive)
		rdsib_session_empty(session);
	rdsib_session_put(session);
	return alive;
}

/* The route has no session, and no node id to remember. */
static void drop_stale_route(struct rdsib_sender *sender, struct rdsib_route *route)
{
	rb_erase(&route->node, &sender->routes);
	sender->nr_routes--;
	sender->last = NULL;
	if (rcu_access_pointer(sender->blocked) == route)
		RCU_INIT_POINTER(sender->blocked, NULL);
	atomic_dec(&sender->stale_routes);
	kfree_rcu(route, rcu);
}

/* Keep a socket that roams over many hosts from hoarding routes to dead sessions. */
static void sweep_routes(struct rdsib_sender *sender)
{
	struct rdsib_route *route, *next;

	if (atomic_read(&sender->stale_routes) <= sender->nr_routes / 2)
		return;
	for (route = route_of(rb_first(&sender->routes)); route; route = next) {
		next = route_of(rb_next(&route->node));
		/* Pairs with rdsib_routes_cut_loose(). */
		if (!smp_load_acquire((void **)&route->session) && !route->peer_node)
			drop_stale_route(sender, route);
	}
}

static struct rdsib_session *open_session(struct rdsib_sender *sender,
					  const struct rdsib_endpoint *to)
{
	const struct rdsib_endpoint *from = &sender->port->name;
	struct rdsib_session_key key = {
		.addr = { from->addr, to->addr, from->scope ?: to->scope },
		.tos = sender->tos,
	};
	bool local = rdsib_pair_is_local(sender->ns->net, &key.addr);
	struct rdsib_session *session;

	if (!local && rdsib_addr_is_loopback(&from->addr))
		return ERR_PTR(-ENETUNREACH);
	session = rdsib_table_open(sender->ns, &key, local, sender->port->payer.user);
	if (session == ERR_PTR(-ENOSPC))
		rdsib_net_count(sender->ns, RDSIB_STAT_sessions_refused);
	return session;
}

/* The new route is stale until it has a session. */
static struct rdsib_route *add_route(struct rdsib_sender *sender, const struct rdsib_endpoint *to)
{
	struct rdsib_route *route = kzalloc(sizeof(*route), GFP_KERNEL_ACCOUNT);

	if (!route)
		return NULL;
	sweep_routes(sender);
	route->peer = to->addr;
	route->scope = to->scope;
	route->sender = sender;
	INIT_LIST_HEAD(&route->flows);
	INIT_LIST_HEAD(&route->operations);
	INIT_LIST_HEAD(&route->refusal.node);
	rb_add(&route->node, &sender->routes, route_less);
	sender->nr_routes++;
	atomic_inc(&sender->stale_routes);
	return route;
}

/* Give the route a session. If that dies at once, the route stays without. */
static int renew_route(struct rdsib_ticket *ticket)
{
	struct rdsib_session *session = open_session(ticket->sender, &ticket->to);
	struct rdsib_sender *sender = ticket->sender;
	struct rdsib_route *route = ticket->route;

	if (IS_ERR(session)) {
		if (!route->peer_node)
			drop_stale_route(sender, route);
		return PTR_ERR(session);
	}
	sender->tos_fixed = true;
	spin_lock_bh(&session->lock);
	if (!session->dead) {
		atomic_sub(!route->peer_node, &sender->stale_routes);
		rdsib_route_attach(session, route);
	}
	spin_unlock_bh(&session->lock);
	rdsib_session_put(session);
	return 0;
}

/* Point the ticket at a route and its session, which may yet prove to be dead. */
static int resolve(struct rdsib_ticket *ticket)
{
	struct rdsib_sender *sender = ticket->sender;
	int err = 0;

	ticket->route = find_route(sender, &ticket->to) ?: add_route(sender, &ticket->to);
	if (!ticket->route)
		return -ENOMEM;
	while (!err && !(ticket->session = session_of(ticket->route)))
		err = renew_route(ticket);
	return err;
}

/* The ticket's session was found dead. */
static int resolve_again(struct rdsib_ticket *ticket)
{
	rdsib_session_empty(ticket->session);
	rdsib_session_put(ticket->session);
	ticket->session = NULL;
	return resolve(ticket);
}

static bool total_full(const struct rdsib_sender *sender)
{
	return rdsib_load_fills(atomic_long_read(&sender->payload) / RDSIB_SNDBUF_HOSTS,
				atomic_long_read(&sender->memory) / RDSIB_SNDBUF_HOSTS,
				rdsib_sndbuf(sender));
}

static bool full(const struct rdsib_sender *sender, const struct rdsib_route *route)
{
	return total_full(sender) || (route && rdsib_route_full(route, rdsib_sndbuf(sender)));
}

/* Whether the socket's user, namespace or cgroup has spent its share. If so, it will be woken. */
static bool wait_for_share(struct rdsib_sender *sender)
{
	struct rdsib_account *account = rdsib_share_full(&sender->port->payer);

	if (likely(!account))
		return false;
	sk_set_bit(SOCKWQ_ASYNC_NOSPACE, sender->port->sk);
	rdsib_share_wait(account, &sender->share_waiter);
	rdsib_pressure_watch();
	return true;
}

/* Ask to be woken by the next refund. The caller then looks at the loads once more. */
static void want_room(struct rdsib_sender *sender)
{
	sk_set_bit(SOCKWQ_ASYNC_NOSPACE, sender->port->sk);
	/* Pairs with the xchg() in rdsib_sender_room_made(). */
	smp_store_mb(sender->wants_room, 1);
}

void rdsib_sender_room_made(struct rdsib_sender *sender)
{
	struct sock *sk = sender->port->sk;

	if (xchg(&sender->wants_room, 0))
		sk->sk_write_space(sk);
}

/* Wake blocked senders, and have the socket tell of @ports, one bit (port % 64) each. */
void rdsib_sender_unstalled(struct rdsib_sender *sender, u64 ports)
{
	struct sock *sk = sender->port->sk;

	if (ports) {
		atomic64_or(ports, &sender->unstalled);
		sk_wake_async(sk, SOCK_WAKE_IO, POLL_IN);
	}
	sk->sk_state_change(sk);
}

bool rdsib_sender_writable(struct rdsib_sender *sender)
{
	bool blocked;

	rcu_read_lock();
	blocked = full(sender, rcu_dereference(sender->blocked));
	if (blocked) {
		want_room(sender);
		blocked = full(sender, rcu_dereference(sender->blocked));
	}
	rcu_read_unlock();
	return !blocked && !wait_for_share(sender);
}

/* Somebody waits for the route's messages to be acked, so let nothing dawdle. */
static bool hurry(struct rdsib_session *session, struct rdsib_route *route, int port)
{
	struct rdsib_outbox *outbox = &session->outbox;

	route->waiting = true;
	outbox->flush = true;
	outbox->ack_needed = max(outbox->ack_needed, min(route->last_bufid, session->proto.built));
	rdsib_transmit(session);
	return true;
}

static int await_unstall(struct rdsib_ticket *ticket, bool blocking)
{
	rdsib_refusal_add(ticket->session, ticket->route, ticket->to.port, !blocking);
	rdsib_count(&ticket->session->tally, send_refused_stalled);
	return -ENOBUFS;
}

static int await_room(struct rdsib_ticket *ticket)
{
	struct rdsib_session *session = ticket->session;

	if (session->link)
		rdsib_transmit_read_ack(session);
	want_room(ticket->sender);
	if (!full(ticket->sender, ticket->route))
		return 0;
	/* A full route has asked for an ack at each half, and a busy link needs no push. */
	if (total_full(ticket->sender) || !session->proto.link.in_flight)
		hurry(session, ticket->route, RDSIB_ALL_PORTS);
	rdsib_count(&session->tally, send_refused_full);
	return -EAGAIN;
}

static bool may_be_refused(const struct rdsib_ticket *ticket)
{
	/* A message that slips past a new stall just waits in its flow. */
	return data_race(rdsib_stall_view_any(&ticket->session->proto.stalled)) ||
	       full(ticket->sender, ticket->route);
}

static int check_stall_and_room(struct rdsib_ticket *ticket, bool blocking)
{
	struct rdsib_session *session = ticket->session;
	int err = 0;

	spin_lock_bh(&session->lock);
	if (session->dead)
		err = -ESTALE;
	else if (rdsib_stall_view_has(&session->proto.stalled, ticket->to.port))
		err = await_unstall(ticket, blocking);
	else if (full(ticket->sender, ticket->route))
		err = await_room(ticket);
	spin_unlock_bh(&session->lock);
	return err;
}

/* On -ENOBUFS or -EAGAIN, the socket will be woken when it is worth trying again. */
static int admit(struct rdsib_ticket *ticket, bool blocking)
{
	int err = resolve(ticket);

	while (!err && unlikely(may_be_refused(ticket))) {
		err = check_stall_and_room(ticket, blocking);
		if (err != -ESTALE)
			break;
		err = resolve_again(ticket);
	}
	if (err || likely(!wait_for_share(ticket->sender)))
		return err;
	/* The socket's own acks wake it sooner than a review of the shares would. */
	want_room(ticket->sender);
	rdsib_net_count(ticket->sender->ns, RDSIB_STAT_send_refused_share);
	return -EAGAIN;
}

static int try_ticket(struct rdsib_ticket *ticket, bool blocking)
{
	struct rdsib_sender *sender = ticket->sender;
	int err;

	ticket->session = NULL;
	mutex_lock(&sender->lock);
	err = admit(ticket, blocking);
	if (err == -EAGAIN && !blocking)
		rcu_assign_pointer(sender->blocked, ticket->route);
	if (err)
		rdsib_ticket_put(ticket);
	return err;
}

/* The caller has filled in @sender and @to. With a @timeout of 0, this does not wait. */
int rdsib_ticket_get(struct rdsib_ticket *ticket, long timeout)
{
	struct sock *sk = ticket->sender->port->sk;
	DEFINE_WAIT_FUNC(wait, woken_wake_function);
	int err = try_ticket(ticket, timeout);

	if (!timeout || (err != -EAGAIN && err != -ENOBUFS))
		return err;

	add_wait_queue(sk_sleep(sk), &wait);
	while (err = try_ticket(ticket, true), err == -EAGAIN || err == -ENOBUFS) {
		if (!timeout || signal_pending(current)) {
			err = timeout ? sock_intr_errno(timeout) : -ETIMEDOUT;
			break;
		}
		timeout = wait_woken(&wait, TASK_INTERRUPTIBLE, timeout);
	}
	remove_wait_queue(sk_sleep(sk), &wait);
	return err;
}

/* A message was made and not sent. Its buffers must not stay in the pool for good. */
void rdsib_ticket_waste(struct rdsib_ticket *ticket)
{
	if (!ticket->session)
		return;
	spin_lock_bh(&ticket->session->lock);
	rdsib_timer_tidy_soon(ticket->session, rdsib_now());
	spin_unlock_bh(&ticket->session->lock);
}

void rdsib_ticket_put(struct rdsib_ticket *ticket)
{
	if (ticket->session)
		rdsib_session_put(ticket->session);
	mutex_unlock(&ticket->sender->lock);
}

static void set_off(struct rdsib_session *session, struct rdsib_msg *msg)
{
	if (unlikely(msg->tx.op))
		rdsib_op_submit(session, msg);
	else if (!session->link && !session->local && session->outbox.messages == 1)
		rdsib_session_kick(session);
	else if (!rdsib_transmit_gathering(session))
		rdsib_transmit(session);
}

static int queue(struct rdsib_session *session, struct rdsib_route *route, struct rdsib_msg *msg)
{
	struct rdsib_flow *flow;

	if (unlikely(session->dead))
		return -ESTALE;
	flow = rdsib_flow_open(session, route, msg->sendport, msg->recvport);
	if (!flow)
		return -ENOMEM;
	rdsib_route_charge(session, route, msg);
	rdsib_flow_push(session, flow, msg);
	rdsib_timer_used(session, rdsib_now());
	set_off(session, msg);
	return 0;
}

/* Queue @msg, which is the session's from here if this returns 0. */
int rdsib_ticket_use(struct rdsib_ticket *ticket, struct rdsib_msg *msg)
{
	struct rdsib_sender *sender = ticket->sender;
	int err;

	msg->sendport = sender->port->name.port;
	msg->recvport = ticket->to.port;
	if (READ_ONCE(sender->port->wants_events))
		msg->flags |= RDSIB_PACKET_REPORT;

	do {
		spin_lock_bh(&ticket->session->lock);
		err = queue(ticket->session, ticket->route, msg);
		spin_unlock_bh(&ticket->session->lock);
	} while (err == -ESTALE && !(err = resolve_again(ticket)));
	if (err)
		return err;

	if (unlikely(rcu_access_pointer(sender->blocked))) {
		RCU_INIT_POINTER(sender->blocked, NULL);
		rdsib_sender_room_made(sender);
	}
	return 0;
}

static bool cancel(struct rdsib_session *session, struct rdsib_route *route, int port)
{
	return rdsib_loss_of_route(session, route, port, RDSIB_STAT_drop_cancelled);
}

/* Without @to, cancel everything. */
void rdsib_sender_cancel(struct rdsib_sender *sender, const struct rdsib_endpoint *to)
{
	struct rdsib_route *route, *next;

	mutex_lock(&sender->lock);
	route = to ? find_route(sender, to) : NULL;
	if (route)
		act_on(route, to->port, cancel);
	if (!to)
		rbtree_postorder_for_each_entry_safe(route, next, &sender->routes, node)
			act_on(route, RDSIB_ALL_PORTS, cancel);
	mutex_unlock(&sender->lock);
}

static void linger_for(struct rdsib_sender *sender, long timeout)
{
	DEFINE_WAIT_FUNC(wait, woken_wake_function);
	struct sock *sk = sender->port->sk;
	struct rdsib_route *route, *next;

	rbtree_postorder_for_each_entry_safe(route, next, &sender->routes, node)
		act_on(route, RDSIB_ALL_PORTS, hurry);

	add_wait_queue(sk_sleep(sk), &wait);
	while (timeout && !signal_pending(current)) {
		want_room(sender);
		if (!atomic_long_read(&sender->memory))
			break;
		timeout = wait_woken(&wait, TASK_INTERRUPTIBLE, timeout);
	}
	remove_wait_queue(sk_sleep(sk), &wait);
}

static bool abandon(struct rdsib_session *session, struct rdsib_route *route, int port)
{
	return rdsib_operations_cancel(session, route) && rdsib_route_abandon(session, route);
}

/* Wait up to @linger for the acks, and leave the rest to the sessions. Nobody else calls now. */
void rdsib_sender_close(struct rdsib_sender *sender, long linger)
{
	struct rdsib_route *route, *next;

	if (linger)
		linger_for(sender, linger);
	rbtree_postorder_for_each_entry_safe(route, next, &sender->routes, node)
		if (!act_on(route, RDSIB_ALL_PORTS, abandon))
			kfree(route);
	rdsib_charge_adjust(sender->port->charge, SK_MEM_SEND, 0);
	rdsib_share_stop_waiting(&sender->share_waiter);
}
