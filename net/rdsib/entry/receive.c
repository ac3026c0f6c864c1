// SPDX-License-Identifier: GPL-2.0
/* recvmsg() */

#include <linux/compat.h>
#include <linux/sched/signal.h>

#include "entry/socket.h"

static bool has_update(struct rdsib_sock *rs)
{
	return READ_ONCE(rs->cong_monitor) && atomic64_read(&rs->sender.sndbuf.unstalled);
}

/* Returns whether a receive would return at once. */
bool rdsib_readable(struct rdsib_sock *rs)
{
	return !list_empty(&rs->port.queue) || has_update(rs) ||
	       rdsib_status_pending(&rs->operations.statuses);
}

/* An update that found no room stays for the next call. */
static int put_update(struct rdsib_sock *rs, struct msghdr *header)
{
	u64 ports = atomic64_xchg(&rs->sender.sndbuf.unstalled, 0);
	int err = put_cmsg(header, SOL_RDS, RDS_CMSG_CONG_UPDATE, sizeof(ports), &ports);

	if (err)
		atomic64_or(ports, &rs->sender.sndbuf.unstalled);
	return err;
}

static int put_timestamp(const struct sock *sk, struct msghdr *header, ktime_t time)
{
	struct timespec64 ts = ktime_to_timespec64(time);
	bool nanoseconds = sock_flag(sk, SOCK_RCVTSTAMPNS);
	s64 wide[2] = { ts.tv_sec, nanoseconds ? ts.tv_nsec : ts.tv_nsec / NSEC_PER_USEC };
	long native[2] = { wide[0], wide[1] };

	if (sock_flag(sk, SOCK_TSTAMP_NEW))
		return put_cmsg(header, SOL_SOCKET,
				nanoseconds ? SO_TIMESTAMPNS_NEW : SO_TIMESTAMP_NEW,
				sizeof(wide), wide);
	return put_cmsg(header, SOL_SOCKET, nanoseconds ? SO_TIMESTAMPNS_OLD : SO_TIMESTAMP_OLD,
			sizeof(native), native);
}

/* A header and its datagram start in the same frame, so the first stage takes no time. */
static int put_latency(struct rdsib_sock *rs, struct msghdr *header, const struct rdsib_msg *msg)
{
	struct rds_rx_trace_so asked = rdsib_settings(rs).trace;
	size_t times_at = header->msg_flags & MSG_CMSG_COMPAT ? __alignof__(compat_u64) :
								__alignof__(u64);
	u64 stages[RDS_MSG_RX_DGRAM_TRACE_MAX] = {
		[RDS_MSG_RX_DGRAM_REASSEMBLE] = msg->rx.assembly_ns,
		[RDS_MSG_RX_DGRAM_DELIVERED] = max_t(s64, ktime_get_real() - msg->rx.queued_at, 0),
	};
	u8 trace[sizeof(struct rds_cmsg_rx_trace)] = {};
	int i;

	memcpy(trace, &asked, sizeof(asked));
	for (i = 0; i < asked.rx_traces; i++)
		memcpy(trace + times_at + i * sizeof(u64), &stages[asked.rx_trace_pos[i]],
		       sizeof(u64));
	return put_cmsg(header, SOL_RDS, RDS_CMSG_RXPATH_LATENCY, times_at + sizeof(stages), trace);
}

static int put_control(struct rdsib_sock *rs, struct msghdr *header, struct rdsib_msg *msg)
{
	bool stamp = sock_flag(&rs->sk, SOCK_RCVTSTAMP), trace = READ_ONCE(rs->port.wants_times);
	int err = 0;

	if (unlikely(msg->flags & RDSIB_PACKET_COOKIE))
		err = put_cmsg(header, SOL_RDS, RDS_CMSG_RDMA_DEST, sizeof(msg->cookie),
			       &msg->cookie);
	if (likely(!stamp && !trace) || err)
		return err;
	/* It came before the socket asked. */
	if (!msg->rx.queued_at)
		msg->rx.queued_at = ktime_get_real();
	if (stamp)
		err = put_timestamp(&rs->sk, header, msg->rx.queued_at);
	return err ?: trace ? put_latency(rs, header, msg) : 0;
}

static int copy_out(const struct rdsib_msg *msg, struct iov_iter *to, size_t size)
{
	const struct rdsib_piece *piece;
	size_t part;

	for (piece = &msg->first; piece && size; piece = piece->next) {
		part = min_t(size_t, size, piece->len);
		if (copy_to_iter(piece->data, part, to) != part)
			return -EFAULT;
		size -= part;
	}
	return 0;
}

static int put_message(struct rdsib_sock *rs, struct msghdr *header, struct rdsib_msg *msg,
		       size_t size, int flags)
{
	struct rdsib_endpoint from = { msg->rx.from, msg->rx.scope, msg->sendport };
	int err = copy_out(msg, &header->msg_iter, size) ?: put_control(rs, header, msg);

	if (err)
		return err;
	if (header->msg_name)
		header->msg_namelen = rdsib_name_to_sockaddr(header->msg_name, &from);
	if (msg->len > size)
		header->msg_flags |= MSG_TRUNC;
	return msg->len > size && !(flags & MSG_TRUNC) ? size : msg->len;
}

static int try_receive(struct rdsib_sock *rs, struct msghdr *header, size_t size, int flags)
{
	struct rdsib_msg *msg = NULL;
	int result = -EAGAIN;
	LIST_HEAD(watchers);

	mutex_lock(&rs->reader);
	if (unlikely(rdsib_status_pending(&rs->operations.statuses)))
		result = rdsib_remote_put_statuses(rs, header);
	else if (unlikely(has_update(rs)))
		result = put_update(rs, header);
	else
		msg = rdsib_port_peek(&rs->port);
	if (msg)
		result = put_message(rs, header, msg, size, flags);
	if (msg && result >= 0 && !(flags & MSG_PEEK))
		rdsib_port_consume(&rs->port, msg, &watchers);
	mutex_unlock(&rs->reader);

	if (unlikely(!list_empty(&watchers)))
		rdsib_rx_stalls_end(&watchers);
	return result;
}

/* Returns 0 once it is worth trying again. */
static int wait_until_readable(struct rdsib_sock *rs, long *timeout)
{
	DEFINE_WAIT_FUNC(wait, woken_wake_function);
	int err = 0;

	add_wait_queue(sk_sleep(&rs->sk), &wait);
	/* The wakers look for sleepers without the queue's lock. */
	smp_mb();
	while (!err && !rdsib_readable(rs)) {
		if (!*timeout)
			err = -ETIMEDOUT;
		else if (signal_pending(current))
			err = sock_intr_errno(*timeout);
		else
			*timeout = wait_woken(&wait, TASK_INTERRUPTIBLE, *timeout);
	}
	remove_wait_queue(sk_sleep(&rs->sk), &wait);
	return err;
}

int rdsib_recvmsg(struct socket *sock, struct msghdr *header, size_t size, int flags)
{
	struct rdsib_sock *rs = rdsib_sk(sock->sk);
	long timeout = sock_rcvtimeo(&rs->sk, flags & MSG_DONTWAIT);
	bool blocking = timeout;
	int result;

	if (flags & MSG_OOB)
		return -EOPNOTSUPP;
	if (flags & MSG_ERRQUEUE)
		return rdsib_port_tell_overflow(&rs->port) ?:
		       sock_recv_errqueue(&rs->sk, header, size, SOL_RDS, RDSIB_CMSG_EVENT);
	rdsib_clear_unstalled(rs);

	while ((result = try_receive(rs, header, size, flags)) == -EAGAIN && blocking) {
		result = wait_until_readable(rs, &timeout);
		if (result)
			break;
	}
	if (unlikely(rdsib_status_pending(&rs->completions)) &&
	    (result >= 0 || result == -EAGAIN) && rdsib_remote_put_completions(rs, header))
		result = max(result, 0);
	/* What was received may have said that some pages are the program's again. */
	rdsib_reaper_flush(&rs->reaper);
	return result;
}
