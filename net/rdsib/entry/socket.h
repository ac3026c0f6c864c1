/* SPDX-License-Identifier: GPL-2.0 */
/* An AF_RDS socket, and the calls on it. */
#ifndef _RDSIB_SOCKET_H
#define _RDSIB_SOCKET_H

#include <linux/rds.h>

#include "compat.h"
#include "object/region.h"
#include "session/sender.h"

/* Those that are too wide to change in one store. */
struct rdsib_settings {
	struct rdsib_endpoint peer;	/* the wildcard until connect() */
	struct rds_rx_trace_so trace;
};

/* RCU frees it, since sessions find its port, and dumps the socket, with no reference. */
struct rdsib_sock {
	struct sock sk;
	struct rdsib_port port;
	struct rdsib_sender sender;
	struct rdsib_charge charge;
	struct mutex reader;		/* keeps the first message in place while it is copied */
	u32 id;				/* in the namespace's list */
	struct rdsib_regions regions;
	struct rdsib_operations operations;
	struct rdsib_status_queue completions;	/* of zero-copy sends */
	bool cong_monitor;
	bool recverr;

	/* Under the socket's lock. */
	bool on_adapter;		/* and so uses the namespace's listener */
	bool transport_chosen;

	seqlock_t settings_lock;
	struct rdsib_settings settings;
};

static inline struct rdsib_sock *rdsib_sk(const struct sock *sk)
{
	return container_of(sk, struct rdsib_sock, sk);
}

static inline struct rdsib_settings rdsib_settings(struct rdsib_sock *rs)
{
	struct rdsib_settings copy;
	unsigned int seq;

	do {
		seq = read_seqbegin(&rs->settings_lock);
		copy = rs->settings;
	} while (read_seqretry(&rs->settings_lock, seq));
	return copy;
}

/* Without RDS_CONG_MONITOR, the news of an unstall lasts until the next send or receive. */
static inline void rdsib_clear_unstalled(struct rdsib_sock *rs)
{
	if (unlikely(atomic64_read(&rs->sender.sndbuf.unstalled)) && !READ_ONCE(rs->cong_monitor))
		atomic64_set(&rs->sender.sndbuf.unstalled, 0);
}

/* socket.c */
int rdsib_socket_init(void);
void rdsib_socket_exit(void);

/* name.c */
int rdsib_name_parse(struct rdsib_endpoint *name, const void *sockaddr, int len);
int rdsib_name_to_sockaddr(void *sockaddr, const struct rdsib_endpoint *name);
int rdsib_bind(struct socket *sock, rdsib_sockaddr_arg *sockaddr, int len);
int rdsib_connect(struct socket *sock, rdsib_sockaddr_arg *sockaddr, int len, int flags);
int rdsib_getname(struct socket *sock, struct sockaddr *sockaddr, int peer);

/* send.c, receive.c */
int rdsib_sendmsg(struct socket *sock, struct msghdr *header, size_t len);
int rdsib_recvmsg(struct socket *sock, struct msghdr *header, size_t size, int flags);
bool rdsib_readable(struct rdsib_sock *rs);

/* options.c, info.c */
int rdsib_setsockopt(struct socket *sock, int level, int name, sockptr_t value, unsigned int len);
int rdsib_getsockopt(struct socket *sock, int level, int name, char __user *value,
		     int __user *len);
int rdsib_ioctl(struct socket *sock, unsigned int command, unsigned long arg);
int rdsib_info(struct rdsib_net *ns, int name, char __user *value, int room, int __user *len);

#endif
