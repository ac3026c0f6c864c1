/* SPDX-License-Identifier: GPL-2.0 */
/* An AF_RDS socket, the calls on it, and the module's settings. */
#ifndef _RDSIB_SOCKET_H
#define _RDSIB_SOCKET_H

#include "compat.h"
#include "object/loan.h"
#include "presence/presence.h"

/* These settings are too wide to change in one store. */
struct rdsib_settings {
	struct rdsib_endpoint peer;	/* the wildcard until connect() */
	struct rds_rx_trace_so trace;
};

/* RCU frees it, since sessions find its port, and dumps the socket, with no reference. */
struct rdsib_sock {
	struct sock sk;
	struct rdsib_port port;
	struct rdsib_sender sender;
	struct rdsib_presence presence;
	struct mutex reader;		/* keeps the first message in place while it is copied */
	u32 id;				/* in the namespace's list */
	struct rdsib_regions regions;
	struct rdsib_operations operations;
	struct rdsib_status_queue completions;	/* of zero-copy sends */
	struct rdsib_lender *lender;	/* from the first that is not copied; the sender's lock */
	struct rdsib_reaper reaper;
	bool cong_monitor;
	bool recverr;

	/* Under the socket's lock. */
	bool on_adapter;		/* and so uses the namespace's listener */
	bool transport_chosen;

	seqlock_t settings_lock;
	struct rdsib_settings settings;
};

/* These are the control messages of one send. */
struct rdsib_riders {
	struct cmsghdr *remote;		/* a cookie or an operation */
	struct cmsghdr *zerocopy;
	struct cmsghdr *receipt;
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

/* Returns the length. */
static inline int rdsib_name_to_sockaddr(void *sockaddr, const struct rdsib_endpoint *name)
{
	return rdsib_addr_to_sockaddr(sockaddr, rdsib_addr_family(&name->addr), &name->addr,
				      name->scope, name->port);
}

/* socket.c */
int rdsib_socket_init(void);
void rdsib_socket_exit(void);

/* name.c */
int rdsib_name_parse(struct rdsib_endpoint *name, const void *sockaddr, int len);
int rdsib_name_check_reach(struct rdsib_sock *rs, const struct rdsib_endpoint *to);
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

/* presence.c */
int rdsib_set_presence(struct rdsib_sock *rs, int option, sockptr_t value, unsigned int len);
int rdsib_get_members(struct rdsib_sock *rs, char __user *value, int room, int __user *len);

/* zerocopy.c */
struct rdsib_msg *rdsib_zerocopy_lend(struct rdsib_sock *rs, const struct rdsib_ticket *ticket,
				      const struct iov_iter *from, u32 len);
struct rdsib_loan *rdsib_zerocopy_hold(const struct rdsib_msg *msg);
void rdsib_zerocopy_end(struct rdsib_sock *rs, struct rdsib_loan *loan,
			struct rdsib_status *completion, bool accepted);

/* remote_memory.c */
int rdsib_remote_pin(struct rdsib_pages *pages, const struct rds_iovec *range,
		     struct rdsib_extent *extent);
int rdsib_remote_register(struct rdsib_sock *rs, const struct rds_get_mr_args *args,
			  const struct rdsib_endpoint *to, bool tied, u64 *cookie);
struct rdsib_op *rdsib_remote_rdma(struct rdsib_sock *rs, const struct rds_rdma_args *args);
struct rdsib_op *rdsib_remote_atomic(struct rdsib_sock *rs, int type,
				     const struct rds_atomic_args *args);

/* remote_cmsg.c */
int rdsib_remote_parse(struct rdsib_sock *rs, struct msghdr *header, struct rdsib_riders *riders);
int rdsib_remote_send(struct rdsib_sock *rs, struct rdsib_ticket *ticket, struct rdsib_msg *msg,
		      const struct rdsib_riders *riders);
int rdsib_remote_send_to_group(struct rdsib_sock *rs, struct rdsib_group_ticket *ticket,
			       struct rdsib_msg *msg, const struct rdsib_riders *riders);
int rdsib_remote_put_statuses(struct rdsib_sock *rs, struct msghdr *header);
bool rdsib_remote_put_completions(struct rdsib_sock *rs, struct msghdr *header);

/* sysctl.c, allow_param.c */
int rdsib_sysctl_init(void);
void rdsib_sysctl_exit(void);
int rdsib_sysctl_net_init(struct rdsib_net *ns);
void rdsib_sysctl_net_exit(struct rdsib_net *ns);
extern struct rdsib_allow_list rdsib_initial_allow_list;

#endif
