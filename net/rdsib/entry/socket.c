// SPDX-License-Identifier: GPL-2.0
/* The protocol family, and a socket's creation, polling and release. */

#include <linux/module.h>
#include <linux/poll.h>
#include <linux/wait_bit.h>

#include "entry/socket.h"

static atomic_long_t memory_allocated;
static DEFINE_PER_CPU(int, memory_reserved) __maybe_unused;
/* Our own budgets bound the node's memory. The core's accounts are kept for cgroups. */
static long memory_limits[3] = { LONG_MAX, LONG_MAX, LONG_MAX };
static int memory_minimum = PAGE_SIZE;

/* No owner, or an unload would be refused until RCU has freed the last closed socket. */
static struct proto rdsib_proto = {
	.name = "RDSIB",
	.obj_size = sizeof(struct rdsib_sock),
	.memory_allocated = &memory_allocated,
	RDSIB_PER_CPU_RESERVE(&memory_reserved)
	.sysctl_mem = memory_limits,
	.sysctl_wmem = &memory_minimum,
	.sysctl_rmem = &memory_minimum,
};

static __poll_t rdsib_poll(struct file *file, struct socket *sock, poll_table *table)
{
	struct rdsib_sock *rs = rdsib_sk(sock->sk);
	__poll_t mask = 0;

	sock_poll_wait(file, sock, table);
	if (rdsib_readable(rs) || rdsib_status_pending(&rs->completions))
		mask |= EPOLLIN | EPOLLRDNORM;
	if (atomic64_read(&rs->sender.sndbuf.unstalled) && !READ_ONCE(rs->cong_monitor))
		mask |= EPOLLIN | EPOLLRDNORM | EPOLLWRBAND;
	if (rdsib_sender_writable(&rs->sender))
		mask |= EPOLLOUT | EPOLLWRNORM;
	if (!skb_queue_empty_lockless(&rs->sk.sk_error_queue) || READ_ONCE(rs->port.events_lost))
		mask |= EPOLLERR;
	return mask;
}

/* Returns how long close() should wait for acks. */
static long apply_linger(struct rdsib_sock *rs)
{
	unsigned long linger = READ_ONCE(rs->sk.sk_lingertime);

	if (!sock_flag(&rs->sk, SOCK_LINGER))
		return 0;
	if (!linger)
		rdsib_sender_cancel(&rs->sender, NULL);
	return current->flags & PF_EXITING ? 0 : min_t(unsigned long, linger, MAX_SCHEDULE_TIMEOUT);
}

/* After this, no adapter touches the program's memory, but for the orphans that it has lent. */
static void close_remote(struct rdsib_sock *rs)
{
	atomic_t *unfinished = &rs->operations.unfinished;

	rdsib_regions_revoke(&rs->regions);
	wait_var_event(unfinished, !atomic_read(unfinished));
	rdsib_lender_close(rs->lender);
	rdsib_reaper_destroy(&rs->reaper);
	rdsib_status_queue_purge(&rs->operations.statuses);
	rdsib_status_queue_purge(&rs->completions);
}

/* Watchers hear of the close before the port is free, and so before they hear of its next owner. */
static void close_port(struct rdsib_sock *rs)
{
	struct rdsib_net *ns = rs->sender.ns;
	LIST_HEAD(watchers);
	LIST_HEAD(unread);

	rdsib_port_close(&rs->port, &unread, &watchers);
	rdsib_presence_closed(&rs->presence, &unread,
			      current->flags & PF_EXITING ? RDSIB_DOWN_EXITED : RDSIB_DOWN_CLOSED);
	rdsib_net_count_n(ns, RDSIB_STAT_drop_unread,
			  rdsib_port_unbind(&ns->ports, &rs->port, &unread));
	rdsib_rx_stalls_end(&watchers);
}

/* The messages become orphans before the port is free, so that they precede its next owner's. */
static int rdsib_release(struct socket *sock)
{
	struct rdsib_sock *rs;
	struct rdsib_net *ns;

	if (!sock->sk)
		return 0;
	rs = rdsib_sk(sock->sk);
	ns = rs->sender.ns;

	rdsib_sender_close(&rs->sender, apply_linger(rs));
	close_remote(rs);
	if (rs->port.bound)
		close_port(rs);
	rdsib_pressure_port_changed(&rs->port);
	rdsib_port_set_charge(&rs->port, SK_MEM_RECV, 0);
	sk_mem_reclaim_final(&rs->sk);
	if (rs->on_adapter)
		rdsib_net_unlisten(ns);

	xa_erase(&ns->sockets, rs->id);
	sock_prot_inuse_add(ns->net, &rdsib_proto, -1);
	sock_orphan(&rs->sk);
	sock->sk = NULL;
	sock_put(&rs->sk);
	return 0;
}

static const struct proto_ops rdsib_ops = {
	.family = AF_RDS,
	.owner = THIS_MODULE,
	.release = rdsib_release,
	.bind = rdsib_bind,
	.connect = rdsib_connect,
	.getname = rdsib_getname,
	.poll = rdsib_poll,
	.ioctl = rdsib_ioctl,
#ifdef CONFIG_COMPAT
	.compat_ioctl = rdsib_ioctl,
#endif
	.setsockopt = rdsib_setsockopt,
	.getsockopt = rdsib_getsockopt,
	.sendmsg = rdsib_sendmsg,
	.recvmsg = rdsib_recvmsg,
	.socketpair = sock_no_socketpair,
	.accept = sock_no_accept,
	.listen = sock_no_listen,
	.shutdown = sock_no_shutdown,
	.mmap = sock_no_mmap,
};

/* After the grace period, so no session is still adding an event or looking at the port. */
static void socket_destruct(struct sock *sk)
{
	skb_queue_purge(&sk->sk_error_queue);
	rdsib_payer_put(&rdsib_sk(sk)->port.payer);
}

static int rdsib_create(struct net *net, struct socket *sock, int protocol, int kern)
{
	struct rdsib_sock *rs;
	struct rdsib_net *ns;
	struct sock *sk;
	int err;

	/* The family is registered first, and the rest may not be ready. */
	if (THIS_MODULE->state != MODULE_STATE_LIVE)
		return -EAFNOSUPPORT;
	if (sock->type != SOCK_SEQPACKET || protocol)
		return -ESOCKTNOSUPPORT;
	sk = sk_alloc(net, AF_RDS, GFP_KERNEL, &rdsib_proto, kern);
	if (!sk)
		return -ENOMEM;
	sock_init_data(sock, sk);
	/* The core's default holds two 64 KiB messages, which leaves the link idle between acks. */
	sk->sk_sndbuf = max(sk->sk_sndbuf, SZ_1M);
	sk->sk_rcvbuf = max(sk->sk_rcvbuf, SZ_1M);
	sock_set_flag(sk, SOCK_RCU_FREE);
	sk->sk_destruct = socket_destruct;

	ns = rdsib_net(net);
	rs = rdsib_sk(sk);
	mutex_init(&rs->reader);
	seqlock_init(&rs->settings_lock);
	rdsib_port_init(&rs->port, sk);
	rdsib_reaper_init(&rs->reaper);
	rdsib_regions_init(&rs->regions, net, &rs->reaper);
	rs->operations.reaper = &rs->reaper;
	rdsib_status_queue_init(&rs->operations.statuses, sk);
	rdsib_status_queue_init(&rs->completions, sk);
	rdsib_sender_init(&rs->sender, &rs->port, &rs->operations.statuses);
	rs->presence.sender = &rs->sender;
	err = rdsib_payer_init_sock(&rs->port.payer, &ns->payer, sk) ?:
	      xa_alloc(&ns->sockets, &rs->id, &rs->port, xa_limit_32b, GFP_KERNEL_ACCOUNT);
	if (err) {
		sock_orphan(sk);
		sock->sk = NULL;
		sock_put(sk);
		return err;
	}
	sock_prot_inuse_add(net, &rdsib_proto, 1);
	sock->ops = &rdsib_ops;
	return 0;
}

static const struct net_proto_family rdsib_family = {
	.family = AF_RDS,
	.create = rdsib_create,
	.owner = THIS_MODULE,
};

int __init rdsib_socket_init(void)
{
	int err = proto_register(&rdsib_proto, 1);

	if (err)
		return err;
	err = sock_register(&rdsib_family);
	if (err == -EEXIST)
		pr_err("Linux's rds module holds AF_RDS: unload it first\n");
	if (err)
		proto_unregister(&rdsib_proto);
	return err;
}

void rdsib_socket_exit(void)
{
	sock_unregister(AF_RDS);
	rcu_barrier();
	proto_unregister(&rdsib_proto);
}
