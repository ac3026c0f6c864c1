// SPDX-License-Identifier: GPL-2.0
/* A sender finds its association with each host, and waits until a message may be queued there. */

#include <linux/sched/signal.h>

#include "session/session.h"

void rdsib_sender_init(struct rdsib_sender *sender, struct rdsib_port *port,
		       struct rdsib_status_queue *statuses)
{
	rdsib_sndbuf_init(&sender->sndbuf, port, statuses);
	sender->ns = rdsib_net(sock_net(port->sk));
	mutex_init(&sender->lock);
}

/* The type of service can be set once, and only before the socket has used a session. */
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

void rdsib_sender_fix_tos(struct rdsib_sender *sender)
{
	lockdep_assert_held(&sender->lock);
	sender->tos_fixed = true;
}

static struct rdsib_assoc *assoc_of(const struct rb_node *node)
{
	return rb_entry_safe(node, struct rdsib_assoc, node);
}

static int assoc_compare(const void *key, const struct rb_node *node)
{
	const struct rdsib_assoc *assoc = assoc_of(node);
	const struct rdsib_endpoint *to = key;

	return ipv6_addr_cmp(&to->addr, &assoc->to.addr) ?:
	       (to->scope > assoc->to.scope) - (to->scope < assoc->to.scope);
}

static bool assoc_less(struct rb_node *a, const struct rb_node *b)
{
	return assoc_compare(&assoc_of(a)->to, b) < 0;
}

static struct rdsib_assoc *assoc_find(struct rdsib_sender *sender, const struct rdsib_endpoint *to)
{
	lockdep_assert_held(&sender->lock);
	if (!sender->last || assoc_compare(to, &sender->last->node))
		sender->last = assoc_of(rb_find(to, &sender->assocs, assoc_compare));
	return sender->last;
}

/* Returns the association's peer with a reference, or NULL if it has died. */
static struct rdsib_peer *assoc_get_peer(struct rdsib_assoc *assoc)
{
	struct rdsib_peer *peer;

	rcu_read_lock();
	peer = rcu_dereference(assoc->peer);
	if (peer && !refcount_inc_not_zero(&peer->refs))
		peer = NULL;
	rcu_read_unlock();
	if (!peer)
		smp_mb(); /* Pairs with rdsib_assoc_detach(). */
	return peer;
}

/* An action returns false to be called again, after others have had the lock and the CPU. */
typedef bool assoc_action_t(struct rdsib_peer *peer, struct rdsib_assoc *assoc, int port);

/* Call @action under the peer's lock. Returns false if the peer has died and detached @assoc. */
static bool assoc_act(struct rdsib_assoc *assoc, int port, assoc_action_t *action)
{
	struct rdsib_peer *peer = assoc_get_peer(assoc);
	bool alive, done;

	if (!peer)
		return false;
	do {
		spin_lock_bh(&peer->lock);
		alive = !peer->dead;
		done = !alive || action(peer, assoc, port);
		spin_unlock_bh(&peer->lock);
		cond_resched();
	} while (!done);
	if (!alive)
		rdsib_peer_empty(peer);
	rdsib_peer_put(peer);
	return alive;
}

/* The association has no peer, and no node id to remember. */
static void assoc_free_stale(struct rdsib_sender *sender, struct rdsib_assoc *assoc)
{
	rb_erase(&assoc->node, &sender->assocs);
	sender->nr_assocs--;
	sender->last = NULL;
	if (rcu_access_pointer(sender->blocked) == assoc)
		RCU_INIT_POINTER(sender->blocked, NULL);
	atomic_dec(&sender->sndbuf.stale_assocs);
	kfree_rcu(assoc, rcu);
}

/* A socket that sends to ever new hosts must not collect associations with dead sessions. */
static void sender_prune_assocs(struct rdsib_sender *sender)
{
	struct rdsib_assoc *assoc, *next;

	if (atomic_read(&sender->sndbuf.stale_assocs) <= sender->nr_assocs / 2)
		return;
	for (assoc = assoc_of(rb_first(&sender->assocs)); assoc; assoc = next) {
		next = assoc_of(rb_next(&assoc->node));
		/* Pairs with rdsib_assoc_detach(). */
		if (!smp_load_acquire((void **)&assoc->peer) && !assoc->told.node_id)
			assoc_free_stale(sender, assoc);
	}
}

static struct rdsib_assoc *assoc_add(struct rdsib_sender *sender, const struct rdsib_endpoint *to)
{
	struct rdsib_assoc *assoc;

	sender_prune_assocs(sender);
	assoc = rdsib_assoc_alloc(&sender->sndbuf, to);
	if (!assoc)
		return NULL;
	rb_add(&assoc->node, &sender->assocs, assoc_less);
	sender->nr_assocs++;
	return assoc;
}

/* Find the session or make it, for a socket of @user. It comes with a reference. */
struct rdsib_session *rdsib_session_open(struct rdsib_net *ns, const struct rdsib_session_key *key,
					 struct rdsib_account *user)
{
	struct rdsib_session *session;

	if (!rdsib_pair_can_meet(ns->net, &key->addr))
		return ERR_PTR(-ENETUNREACH);
	session = rdsib_table_open(ns, key, rdsib_pair_is_local(ns->net, &key->addr), user);
	if (session == ERR_PTR(-ENOSPC))
		rdsib_net_count(ns, RDSIB_STAT_sessions_refused);
	return session;
}

/* Give the association a peer. If the session dies at once, the association stays without. */
static int assoc_renew(struct rdsib_sender *sender, struct rdsib_assoc *assoc)
{
	const struct rdsib_port *port = sender->sndbuf.port;
	struct rdsib_session_key key = rdsib_session_key_of(&port->name, &assoc->to, sender->tos);
	struct rdsib_session *session = rdsib_session_open(sender->ns, &key, port->payer.user);

	if (IS_ERR(session)) {
		if (!assoc->told.node_id)
			assoc_free_stale(sender, assoc);
		return PTR_ERR(session);
	}
	rdsib_sender_fix_tos(sender);
	spin_lock_bh(&session->peer.lock);
	if (!session->peer.dead)
		rdsib_assoc_attach(&session->peer, assoc);
	spin_unlock_bh(&session->peer.lock);
	rdsib_session_put(session);
	return 0;
}

/* Point the ticket at an association and its peer, which may yet prove to be dead. */
int rdsib_ticket_resolve(struct rdsib_ticket *ticket)
{
	struct rdsib_sender *sender = ticket->sender;
	int err = 0;

	ticket->assoc = assoc_find(sender, &ticket->to) ?: assoc_add(sender, &ticket->to);
	if (!ticket->assoc)
		return -ENOMEM;
	while (!err && !(ticket->peer = assoc_get_peer(ticket->assoc)))
		err = assoc_renew(sender, ticket->assoc);
	return err;
}

/* The ticket's peer was found dead. */
int rdsib_ticket_resolve_again(struct rdsib_ticket *ticket)
{
	rdsib_peer_empty(ticket->peer);
	rdsib_peer_put(ticket->peer);
	ticket->peer = NULL;
	return rdsib_ticket_resolve(ticket);
}

bool rdsib_sender_writable(struct rdsib_sender *sender)
{
	struct rdsib_sndbuf *sndbuf = &sender->sndbuf;
	bool full;

	rcu_read_lock();
	full = rdsib_sndbuf_full(sndbuf, rcu_dereference(sender->blocked));
	if (full) {
		rdsib_sndbuf_want_room(sndbuf);
		full = rdsib_sndbuf_full(sndbuf, rcu_dereference(sender->blocked));
	}
	rcu_read_unlock();
	return !full && !rdsib_sndbuf_await_share(sndbuf);
}

/* The send buffer looks full. Returns 0 if it is not. This needs the peer's lock. */
int rdsib_ticket_await_room(struct rdsib_ticket *ticket)
{
	struct rdsib_sndbuf *sndbuf = &ticket->sender->sndbuf;
	struct rdsib_peer *peer = ticket->peer;
	bool busy = peer->ops->poll && peer->ops->poll(peer);

	rdsib_sndbuf_want_room(sndbuf);
	if (!rdsib_sndbuf_full(sndbuf, ticket->assoc))
		return 0;
	/* A busy channel brings the ack that was asked for, unless the room has shrunk since. */
	if (!busy || rdsib_sndbuf_full(sndbuf, NULL) || rdsib_assoc_needs_ack(ticket->assoc))
		rdsib_assoc_hurry(peer, ticket->assoc);
	rdsib_count(&peer->tally, send_refused_full);
	return -EAGAIN;
}

static bool ticket_may_be_refused(const struct rdsib_ticket *ticket)
{
	/* A message that slips past a new stall just waits in its flow. */
	return data_race(rdsib_stall_view_any(&ticket->peer->stalls.view)) ||
	       rdsib_sndbuf_full(&ticket->sender->sndbuf, ticket->assoc);
}

static int ticket_check_stall_and_room(struct rdsib_ticket *ticket, bool blocking)
{
	struct rdsib_peer *peer = ticket->peer;
	int err = 0;

	spin_lock_bh(&peer->lock);
	if (peer->dead)
		err = -ESTALE;
	else if (rdsib_stall_view_has(&peer->stalls.view, ticket->to.port))
		err = -ENOBUFS;
	else if (rdsib_sndbuf_full(&ticket->sender->sndbuf, ticket->assoc))
		err = rdsib_ticket_await_room(ticket);
	if (err == -ENOBUFS)
		rdsib_refusal_add(peer, ticket->assoc, ticket->to.port, !blocking);
	spin_unlock_bh(&peer->lock);
	return err;
}

/* Returns -EAGAIN if the socket's user, namespace or cgroup has spent its share. */
int rdsib_sender_await_share(struct rdsib_sender *sender)
{
	if (likely(!rdsib_sndbuf_await_share(&sender->sndbuf)))
		return 0;
	/* The socket's own acks wake it sooner than a review of the shares would. */
	rdsib_sndbuf_want_room(&sender->sndbuf);
	rdsib_net_count(sender->ns, RDSIB_STAT_send_refused_share);
	return -EAGAIN;
}

/* On -ENOBUFS or -EAGAIN, the socket will be woken when it is worth trying again. */
static int ticket_admit(struct rdsib_ticket *ticket, bool blocking)
{
	int err = rdsib_ticket_resolve(ticket);

	while (!err && unlikely(ticket_may_be_refused(ticket))) {
		err = ticket_check_stall_and_room(ticket, blocking);
		if (err != -ESTALE)
			break;
		err = rdsib_ticket_resolve_again(ticket);
	}
	return err ?: rdsib_sender_await_share(ticket->sender);
}

/* POLLOUT waits for room with this host, until the next send that succeeds. */
void rdsib_sender_set_blocked(struct rdsib_sender *sender, struct rdsib_assoc *assoc)
{
	lockdep_assert_held(&sender->lock);
	rcu_assign_pointer(sender->blocked, assoc);
}

/* This needs no lock. */
void rdsib_sender_unblock(struct rdsib_sender *sender)
{
	if (likely(!rcu_access_pointer(sender->blocked)))
		return;
	RCU_INIT_POINTER(sender->blocked, NULL);
	rdsib_sndbuf_room_made(&sender->sndbuf);
}

static int ticket_try_get(void *data, bool blocking)
{
	struct rdsib_ticket *ticket = data;
	int err;

	ticket->peer = NULL;
	mutex_lock(&ticket->sender->lock);
	err = ticket_admit(ticket, blocking);
	if (err == -EAGAIN && !blocking)
		rdsib_sender_set_blocked(ticket->sender, ticket->assoc);
	if (err)
		rdsib_ticket_put(ticket, false);
	return err;
}

/* Call @try_get whenever the socket is woken, until it gives neither -EAGAIN nor -ENOBUFS. */
int rdsib_sender_wait(struct rdsib_sender *sender, long timeout,
		      int (*try_get)(void *ticket, bool blocking), void *ticket)
{
	DEFINE_WAIT_FUNC(wait, woken_wake_function);
	struct sock *sk = sender->sndbuf.port->sk;
	int err;

	add_wait_queue(sk_sleep(sk), &wait);
	while (err = try_get(ticket, true), err == -EAGAIN || err == -ENOBUFS) {
		if (!timeout || signal_pending(current)) {
			err = timeout ? sock_intr_errno(timeout) : -ETIMEDOUT;
			break;
		}
		timeout = wait_woken(&wait, TASK_INTERRUPTIBLE, timeout);
	}
	remove_wait_queue(sk_sleep(sk), &wait);
	return err;
}

/* The caller has filled in @sender and @to. With a @timeout of 0, this does not wait. */
int rdsib_ticket_get(struct rdsib_ticket *ticket, long timeout)
{
	int err = ticket_try_get(ticket, timeout);

	if (!timeout || (err != -EAGAIN && err != -ENOBUFS))
		return err;
	return rdsib_sender_wait(ticket->sender, timeout, ticket_try_get, ticket);
}

/* If a message was @wasted, made and not sent, its buffers must not stay in the pool for good. */
void rdsib_ticket_let_go(struct rdsib_ticket *ticket, bool wasted)
{
	if (wasted && ticket->peer) {
		spin_lock_bh(&ticket->peer->lock);
		rdsib_timer_tidy_soon(ticket->peer, rdsib_now());
		spin_unlock_bh(&ticket->peer->lock);
	}
	if (ticket->peer)
		rdsib_peer_put(ticket->peer);
}

void rdsib_ticket_put(struct rdsib_ticket *ticket, bool wasted)
{
	rdsib_ticket_let_go(ticket, wasted);
	mutex_unlock(&ticket->sender->lock);
}

/* The grant for a long message can come while the message is being copied in. */
int rdsib_ticket_announce(struct rdsib_ticket *ticket, u32 len)
{
	struct rdsib_peer *peer = ticket->peer;
	int err;

	spin_lock_bh(&peer->lock);
	err = len > rdsib_peer_longest(peer) ? -EMSGSIZE : 0;
	if (!err && peer->ops->announce)
		peer->ops->announce(peer, len);
	spin_unlock_bh(&peer->lock);
	return err;
}

static int ticket_queue(struct rdsib_ticket *ticket, struct rdsib_msg *msg)
{
	struct rdsib_peer *peer = ticket->peer;
	int err;

	spin_lock_bh(&peer->lock);
	err = unlikely(peer->dead) ? -ESTALE : rdsib_outbox_add(peer, ticket->assoc, msg);
	if (!err && unlikely(msg->tx.op))
		rdsib_remote_submit(peer, msg);
	else if (!err)
		peer->ops->queued(peer);
	spin_unlock_bh(&peer->lock);
	return err;
}

/* Queue @msg. The peer owns it if this returns 0. */
int rdsib_ticket_use(struct rdsib_ticket *ticket, struct rdsib_msg *msg)
{
	struct rdsib_sender *sender = ticket->sender;
	int err;

	msg->sendport = sender->sndbuf.port->name.port;
	msg->recvport = ticket->to.port;
	if (READ_ONCE(sender->sndbuf.port->wants_events))
		msg->flags |= RDSIB_PACKET_REPORT;

	do {
		err = ticket_queue(ticket, msg);
	} while (err == -ESTALE && !(err = rdsib_ticket_resolve_again(ticket)));
	if (!err)
		rdsib_sender_unblock(sender);
	return err;
}

static bool assoc_cancel(struct rdsib_peer *peer, struct rdsib_assoc *assoc, int port)
{
	rdsib_steps_cancel(peer, assoc, port);
	return rdsib_discard_assoc(peer, assoc, port, RDSIB_STAT_drop_cancelled);
}

/* Without @to, this cancels everything. A multicast address stands for all groups. */
void rdsib_sender_cancel(struct rdsib_sender *sender, const struct rdsib_endpoint *to)
{
	bool every_host = !to || rdsib_addr_is_multicast(&to->addr);
	struct rdsib_assoc *assoc, *next;

	mutex_lock(&sender->lock);
	assoc = every_host ? NULL : assoc_find(sender, to);
	if (assoc)
		assoc_act(assoc, to->port, assoc_cancel);
	if (every_host)
		rbtree_postorder_for_each_entry_safe(assoc, next, &sender->assocs, node)
			assoc_act(assoc, to ? RDSIB_GROUP_PORT : RDSIB_ALL_PORTS, assoc_cancel);
	mutex_unlock(&sender->lock);
}

static bool assoc_flush(struct rdsib_peer *peer, struct rdsib_assoc *assoc, int port)
{
	rdsib_assoc_hurry(peer, assoc);
	return true;
}

static void sender_linger(struct rdsib_sender *sender, long timeout)
{
	DEFINE_WAIT_FUNC(wait, woken_wake_function);
	struct sock *sk = sender->sndbuf.port->sk;
	struct rdsib_assoc *assoc, *next;

	rbtree_postorder_for_each_entry_safe(assoc, next, &sender->assocs, node)
		assoc_act(assoc, RDSIB_ALL_PORTS, assoc_flush);

	add_wait_queue(sk_sleep(sk), &wait);
	while (timeout && !signal_pending(current)) {
		rdsib_sndbuf_want_room(&sender->sndbuf);
		if (!atomic_long_read(&sender->sndbuf.memory))
			break;
		timeout = wait_woken(&wait, TASK_INTERRUPTIBLE, timeout);
	}
	remove_wait_queue(sk_sleep(sk), &wait);
}

static bool assoc_abandon(struct rdsib_peer *peer, struct rdsib_assoc *assoc, int port)
{
	rdsib_steps_cancel(peer, assoc, RDSIB_ALL_PORTS);
	return rdsib_operations_cancel(peer, assoc) && rdsib_orphans_adopt(peer, assoc);
}

/* Wait up to @linger for the acks, and leave the rest to the peers. Nobody else calls now. */
void rdsib_sender_close(struct rdsib_sender *sender, long linger)
{
	struct rdsib_assoc *assoc, *next;

	if (linger)
		sender_linger(sender, linger);
	rbtree_postorder_for_each_entry_safe(assoc, next, &sender->assocs, node)
		if (!assoc_act(assoc, RDSIB_ALL_PORTS, assoc_abandon))
			kfree(assoc);
	rdsib_port_set_charge(sender->sndbuf.port, SK_MEM_SEND, 0);
	rdsib_share_stop_waiting(&sender->sndbuf.share_waiter);
}
