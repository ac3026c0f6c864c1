// SPDX-License-Identifier: GPL-2.0
/* Socket options and ioctls. */

#include <asm/ioctls.h>
#include <linux/compat.h>

#include "entry/socket.h"

static int read_value(void *to, size_t size, sockptr_t value, unsigned int len)
{
	if (len < size)
		return -EINVAL;
	return copy_from_sockptr(to, value, size) ? -EFAULT : 0;
}

static int set_flag(bool *flag, sockptr_t value, unsigned int len)
{
	int on, err = read_value(&on, sizeof(on), value, len);

	if (!err)
		WRITE_ONCE(*flag, on);
	return err;
}

static int set_events(struct rdsib_sock *rs, sockptr_t value, unsigned int len)
{
	int on, err = read_value(&on, sizeof(on), value, len);

	if (!err)
		rdsib_presence_set_events(&rs->presence, on);
	return err;
}

static int reset_sessions(struct rdsib_sock *rs, const struct rdsib_session_key *wanted)
{
	bool any_peer = rdsib_addr_is_any(&wanted->addr.peer);
	const struct rdsib_session_key *key;
	struct rdsib_session *session;
	unsigned long id;

	if (!capable(CAP_NET_ADMIN))
		return -EPERM;
	rdsib_for_each_session(rs->sender.ns, id, session) {
		key = &session->peer.key;
		if (ipv6_addr_equal(&key->addr.local, &wanted->addr.local) &&
		    (any_peer || (ipv6_addr_equal(&key->addr.peer, &wanted->addr.peer) &&
				  key->tos == wanted->tos)))
			rdsib_session_reset(session);
		cond_resched();
	}
	return 0;
}

static int conn_reset(struct rdsib_sock *rs, sockptr_t value, unsigned int len)
{
	struct rdsib_session_key key;
	struct rdsib_reset reset;
	int err = read_value(&reset, sizeof(reset), value, len);

	if (err)
		return err;
	key.tos = reset.tos;
	ipv6_addr_set_v4mapped(reset.src, &key.addr.local);
	ipv6_addr_set_v4mapped(reset.dst, &key.addr.peer);
	return reset_sessions(rs, &key);
}

static int conn_reset6(struct rdsib_sock *rs, sockptr_t value, unsigned int len)
{
	struct rdsib_session_key key;
	struct rdsib_reset6 reset;
	int err = read_value(&reset, sizeof(reset), value, len);

	if (err)
		return err;
	key.tos = reset.tos;
	memcpy(&key.addr.local, reset.src, sizeof(key.addr.local));
	memcpy(&key.addr.peer, reset.dst, sizeof(key.addr.peer));
	return reset_sessions(rs, &key);
}

static int cancel_sent_to(struct rdsib_sock *rs, sockptr_t value, unsigned int len)
{
	size_t size = min_t(size_t, len, sizeof(union rdsib_sockaddr));
	union rdsib_sockaddr sockaddr;
	struct rdsib_endpoint to;
	int err = 0;

	if (!rdsib_port_bound(&rs->port))
		return -ENOTCONN;
	if (len)
		err = read_value(&sockaddr, size, value, len) ?:
		      rdsib_name_parse(&to, &sockaddr, size);
	if (err)
		return err;
	rdsib_sender_cancel(&rs->sender, len ? &to : NULL);
	rdsib_reaper_flush(&rs->reaper);
	return 0;
}

static int set_transport(struct rdsib_sock *rs, sockptr_t value, unsigned int len)
{
	int transport, err = read_value(&transport, sizeof(transport), value, len);

	if (err)
		return err;
	if (transport < 0 || transport >= RDS_TRANS_COUNT)
		return -EINVAL;
	lock_sock(&rs->sk);
	if (transport != RDS_TRANS_IB || rs->transport_chosen || rs->port.bound)
		err = -EOPNOTSUPP;
	else
		WRITE_ONCE(rs->transport_chosen, true);
	release_sock(&rs->sk);
	return err;
}

static int set_trace(struct rdsib_sock *rs, sockptr_t value, unsigned int len)
{
	struct rds_rx_trace_so trace;
	int i, err = read_value(&trace, sizeof(trace), value, len);

	if (err)
		return err;
	if (trace.rx_traces > RDS_MSG_RX_DGRAM_TRACE_MAX)
		return -EINVAL;
	for (i = 0; i < trace.rx_traces; i++)
		if (trace.rx_trace_pos[i] >= RDS_MSG_RX_DGRAM_TRACE_MAX)
			return -EINVAL;

	write_seqlock(&rs->settings_lock);
	rs->settings.trace = trace;
	WRITE_ONCE(rs->port.wants_times, trace.rx_traces);
	write_sequnlock(&rs->settings_lock);
	return 0;
}

static int get_mr(struct rdsib_sock *rs, sockptr_t value, unsigned int len)
{
	struct rds_get_mr_args args;
	u64 cookie;

	return read_value(&args, sizeof(args), value, len) ?:
	       rdsib_remote_register(rs, &args, NULL, false, &cookie);
}

static int get_mr_for_dest(struct rdsib_sock *rs, sockptr_t value, unsigned int len)
{
	struct rds_get_mr_for_dest_args given;
	struct rds_get_mr_args args;
	struct rdsib_endpoint to;
	u64 cookie;
	int err;

	err = read_value(&given, sizeof(given), value, len);
	if (err)
		return err;
	if (rdsib_name_parse(&to, &given.dest_addr, sizeof(given.dest_addr)) ||
	    !rdsib_addr_is_unicast(&to.addr))
		return -EINVAL;
	args = (struct rds_get_mr_args) { given.vec, given.cookie_addr, given.flags };
	return rdsib_remote_register(rs, &args, &to, false, &cookie);
}

/* Programs free cookie 0 to learn whether there is remote memory at all. */
static int free_mr(struct rdsib_sock *rs, sockptr_t value, unsigned int len)
{
	struct rds_free_mr_args args;
	int err = read_value(&args, sizeof(args), value, len);

	return err || !args.cookie ? err : rdsib_region_revoke(&rs->regions, args.cookie);
}

int rdsib_setsockopt(struct socket *sock, int level, int name, sockptr_t value, unsigned int len)
{
	struct rdsib_sock *rs = rdsib_sk(sock->sk);

	if (level != SOL_RDS)
		return -ENOPROTOOPT;
	switch (name) {
	case RDS_CANCEL_SENT_TO:
		return cancel_sent_to(rs, value, len);
	case RDS_GET_MR:
		return get_mr(rs, value, len);
	case RDS_GET_MR_FOR_DEST:
		return get_mr_for_dest(rs, value, len);
	case RDS_FREE_MR:
		return free_mr(rs, value, len);
	case RDS_RECVERR:
		return set_flag(&rs->recverr, value, len);
	case RDS_CONG_MONITOR:
		return set_flag(&rs->cong_monitor, value, len);
	case RDSIB_EVENTS:
		return set_events(rs, value, len);
	case RDSIB_JOIN ... RDSIB_UNWATCH:
		return rdsib_set_presence(rs, name, value, len);
	case SO_RDS_TRANSPORT:
		return len == sizeof(struct rdsib_reset) ? conn_reset(rs, value, len) :
							   set_transport(rs, value, len);
	case RDSIB_CONN_RESET6:
		return conn_reset6(rs, value, len);
	case SO_RDS_MSG_RXPATH_LATENCY:
		return set_trace(rs, value, len);
	default:
		return -ENOPROTOOPT;
	}
}

static int put_int(int number, char __user *value, int room, int __user *len)
{
	if (room < (int)sizeof(number))
		return -EINVAL;
	return put_user(number, (int __user *)value) ?: put_user(sizeof(number), len);
}

int rdsib_getsockopt(struct socket *sock, int level, int name, char __user *value, int __user *len)
{
	struct rdsib_sock *rs = rdsib_sk(sock->sk);
	int room;

	if (level != SOL_RDS)
		return -ENOPROTOOPT;
	if (get_user(room, len))
		return -EFAULT;

	switch (name) {
	case RDS_RECVERR:
		return put_int(READ_ONCE(rs->recverr), value, room, len);
	case RDS_CONG_MONITOR:
		return put_int(READ_ONCE(rs->cong_monitor), value, room, len);
	case RDSIB_EVENTS:
		return put_int(READ_ONCE(rs->port.wants_events), value, room, len);
	case RDSIB_MEMBERS:
		return rdsib_get_members(rs, value, room, len);
	case SO_RDS_TRANSPORT:
		return put_int(READ_ONCE(rs->transport_chosen) || rdsib_port_bound(&rs->port) ?
			       RDS_TRANS_IB : RDS_TRANS_NONE, value, room, len);
	default:
		return rdsib_info(rs->sender.ns, name, value, room, len);
	}
}

static int next_size(struct rdsib_sock *rs)
{
	const struct rdsib_msg *msg;
	int len;

	mutex_lock(&rs->reader);
	msg = rdsib_port_peek(&rs->port);
	len = msg ? msg->len : 0;
	mutex_unlock(&rs->reader);
	return len;
}

int rdsib_ioctl(struct socket *sock, unsigned int command, unsigned long arg)
{
	struct rdsib_sock *rs = rdsib_sk(sock->sk);
	void __user *value = in_compat_syscall() ? compat_ptr(arg) : (void __user *)arg;
	rds_tos_t tos;

	switch (command) {
	case SIOCRDSSETTOS:
		return get_user(tos, (rds_tos_t __user *)value) ?:
		       rdsib_sender_set_tos(&rs->sender, tos);
	case SIOCRDSGETTOS:
		return put_user(READ_ONCE(rs->sender.tos), (rds_tos_t __user *)value);
	case SIOCINQ:
		return put_user(next_size(rs), (int __user *)value);
	case SIOCOUTQ:
		return put_user(min_t(long, atomic_long_read(&rs->sender.sndbuf.payload), INT_MAX),
				(int __user *)value);
	default:
		return -ENOIOCTLCMD;
	}
}
