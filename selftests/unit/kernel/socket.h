/* SPDX-License-Identifier: GPL-2.0 */
/* The socket layer, as a protocol family sees it. */
#ifndef _SIM_KERNEL_SOCKET_H
#define _SIM_KERNEL_SOCKET_H

#include <asm/ioctls.h>
#include <asm/socket.h>
#include <linux/socket.h>
#include <linux/sockios.h>

#include "kernel/lock.h"
#include "kernel/memory.h"

#define AF_INET			2
#define AF_INET6		10
#define AF_RDS			21
#define SOCK_SEQPACKET		5
#define UIO_MAXIOV		1024

#define MSG_OOB			0x1
#define MSG_PEEK		0x2
#define MSG_CTRUNC		0x8
#define MSG_TRUNC		0x20
#define MSG_DONTWAIT		0x40
#define MSG_ERRQUEUE		0x2000
#define SOCK_SNDBUF_LOCK	1
#define MSG_ZEROCOPY		0x4000000
#define MSG_CMSG_COMPAT		0

#define EPOLLIN			0x1
#define EPOLLOUT		0x4
#define EPOLLERR		0x8
#define EPOLLRDNORM		0x40
#define EPOLLWRNORM		0x100
#define EPOLLWRBAND		0x200

#define ERESTARTSYS		512
#define ENOIOCTLCMD		515

typedef __kernel_sa_family_t sa_family_t;

struct sockaddr {
	sa_family_t sa_family;
	char sa_data[14];
};

struct kvec {
	void *iov_base;
	size_t iov_len;
};

/* A vector whose base is NULL faults. */
struct iov_iter {
	struct kvec *vectors;
	int count;
	size_t offset;			/* within the first */
};

#define user_backed_iter(iter)		true
#define iter_iov_addr(iter) \
	((void *)((unsigned long)(iter)->vectors->iov_base + (iter)->offset))
#define iov_iter_single_seg_count(iter)	((iter)->vectors->iov_len - (iter)->offset)

size_t iov_iter_count(const struct iov_iter *iter);
void iov_iter_advance(struct iov_iter *iter, size_t len);
int iov_iter_npages(const struct iov_iter *iter, int most);
size_t copy_to_iter(const void *from, size_t len, struct iov_iter *iter);
bool copy_from_iter_full(void *to, size_t len, struct iov_iter *iter);

struct msghdr {
	void *msg_name;
	int msg_namelen;
	struct iov_iter msg_iter;
	void *msg_control;
	size_t msg_controllen;
	unsigned int msg_flags;
};

struct cmsghdr {
	size_t cmsg_len;
	int cmsg_level;
	int cmsg_type;
};

#define compat_cmsghdr		cmsghdr
#define CMSG_DATA(cmsg)		((void *)((cmsg) + 1))
#define CMSG_LEN(size)		(sizeof(struct cmsghdr) + (size))
#define CMSG_SPACE(size)	ALIGN(CMSG_LEN(size), sizeof(long))
#define SIM_CMSG_ROOM(header, cmsg) \
	((char *)(header)->msg_control + (header)->msg_controllen - (char *)(cmsg))
#define CMSG_OK(header, cmsg) \
	((cmsg)->cmsg_len >= CMSG_LEN(0) && (long)(cmsg)->cmsg_len <= SIM_CMSG_ROOM(header, cmsg))
#define for_each_cmsghdr(cmsg, header)						\
	for (cmsg = (header)->msg_control;					\
	     cmsg && SIM_CMSG_ROOM(header, cmsg) >= (long)CMSG_LEN(0);		\
	     cmsg = (void *)((char *)cmsg + ALIGN(cmsg->cmsg_len, sizeof(long))))

int put_cmsg(struct msghdr *header, int level, int type, int len, const void *data);

typedef const void *sockptr_t;
#define copy_from_sockptr(to, from, len)	(might_sleep(), (from) ? !memcpy(to, from, len) : 1)

#define SO_EE_ORIGIN_LOCAL	1

struct sock_extended_err {
	u32 ee_errno;
	u8 ee_origin;
};

/* The simulation has no netlink, but the module's start includes its header. */
struct genl_info;
struct netlink_callback;
struct nla_policy {
	u8 type;
};

struct sk_buff {
	struct list_head node;
	struct sock_extended_err ee;
	unsigned int len;
	u8 data[];
};

#define SKB_EXT_ERR(skb)		(skb)
#define alloc_skb(size, gfp)		kzalloc(sizeof(struct sk_buff) + (size), gfp)
#define kfree_skb			kfree
#define skb_put_data(skb, from, size)	memcpy((skb)->data, from, (skb)->len = (size))
#define skb_queue_empty_lockless	list_empty

enum sock_flags {
	SOCK_LINGER,
	SOCK_RCU_FREE,
	SOCK_RCVTSTAMP,
	SOCK_RCVTSTAMPNS,
	SOCK_TSTAMP_NEW,
	SOCK_ZEROCOPY,
};

enum { SK_MEM_SEND, SK_MEM_RECV };

struct sock {
	struct {
		spinlock_t slock;
		struct mutex user;
	} sk_lock;
	struct net *net;
	unsigned long sk_flags;
	int sk_err;
	int sk_sndbuf, sk_rcvbuf;
	u8 sk_userlocks;
	long sk_sndtimeo, sk_rcvtimeo;
	unsigned long sk_lingertime;
	long charged;			/* as a memory cgroup would be */
	struct list_head sk_error_queue;
	u32 errors, error_room;		/* in that queue; a kernel's room follows SO_RCVBUF */
	bool errors_refused;
	wait_queue_head_t sleepers;
	void (*sk_data_ready)(struct sock *sk);
	void (*sk_write_space)(struct sock *sk);
	void (*sk_state_change)(struct sock *sk);
	void (*sk_error_report)(struct sock *sk);
	void (*sk_destruct)(struct sock *sk);
	struct rcu_head rcu;
};

struct socket {
	int type;
	struct sock *sk;
	const struct proto_ops *ops;
};

struct file;
typedef struct wait_queue_entry poll_table;

struct proto {
	const char *name;
	size_t obj_size;
	void *memory_allocated, *per_cpu_fw_alloc, *sysctl_mem, *sysctl_wmem, *sysctl_rmem;
};

struct proto_ops {
	int family;
	struct module *owner;
	int (*release)(struct socket *sock);
	int (*bind)(struct socket *sock, struct sockaddr *name, int len);
	int (*connect)(struct socket *sock, struct sockaddr *name, int len, int flags);
	int (*getname)(struct socket *sock, struct sockaddr *name, int peer);
	__poll_t (*poll)(struct file *file, struct socket *sock, poll_table *table);
	int (*ioctl)(struct socket *sock, unsigned int command, unsigned long arg);
	int (*setsockopt)(struct socket *sock, int level, int name, sockptr_t value,
			  unsigned int len);
	int (*getsockopt)(struct socket *sock, int level, int name, char *value, int *len);
	int (*sendmsg)(struct socket *sock, struct msghdr *header, size_t len);
	int (*recvmsg)(struct socket *sock, struct msghdr *header, size_t size, int flags);
	void *socketpair, *accept, *listen, *shutdown, *mmap;
};

struct net_proto_family {
	int family;
	int (*create)(struct net *net, struct socket *sock, int protocol, int kern);
	struct module *owner;
};

#define sock_no_socketpair		NULL
#define sock_no_accept			NULL
#define sock_no_listen			NULL
#define sock_no_shutdown		NULL
#define sock_no_mmap			NULL

#define proto_register(proto, slab)	(sim_allocation_fails(PAGE_SIZE) ? -ENOMEM : 0)
#define proto_unregister(proto)		((void)(proto))
#define sock_register(ops)		(sim_host->family = (ops), 0)
#define sock_unregister(number)		((void)(sim_host->family = NULL))

#define sock_net(sk)			((sk)->net)
#define sock_flag(sk, flag)		(!!((sk)->sk_flags & BIT(flag)))
#define sock_set_flag(sk, flag)		((void)((sk)->sk_flags |= BIT(flag)))
#define sock_sndtimeo(sk, at_once)	((at_once) ? 0 : (sk)->sk_sndtimeo)
#define sock_rcvtimeo(sk, at_once)	((at_once) ? 0 : (sk)->sk_rcvtimeo)
#define sock_intr_errno(timeout)	((timeout) == MAX_SCHEDULE_TIMEOUT ? -ERESTARTSYS : -EINTR)
#define sock_prot_inuse_add(net, proto, n) ((void)((net)->sockets += (n)))
#define sock_orphan(sk)			sim_require(list_empty(&sk_sleep(sk)->entries), \
						    "a socket is closed under a sleeper")
#define sock_owned_by_user(sk)		(!!(sk)->sk_lock.user.owner)
#define lock_sock(sk)			mutex_lock(&(sk)->sk_lock.user)
#define release_sock(sk)		mutex_unlock(&(sk)->sk_lock.user)
#define sk_sleep(sk)			(&(sk)->sleepers)
#define sock_poll_wait(file, sock, table) \
	((table) ? add_wait_queue(sk_sleep((sock)->sk), table) : (void)0)

/* No socket asks for SIGIO. */
#define sk_set_bit(bit, sk)		((void)(sk))
#define sk_wake_async(sk, how, band)	((void)(sk))

#define __sk_mem_schedule(sk, size, kind) true
#define __sk_mem_reclaim(sk, size)	((void)(sk))
#define sk_mem_charge(sk, size)		((void)((sk)->charged += (size)))
#define sk_mem_reclaim_final(sk)	sim_require(!(sk)->charged, "a closed socket stays charged")

struct sock *sk_alloc(struct net *net, int family, gfp_t gfp, const struct proto *proto, int kern);
void sock_init_data(struct socket *sock, struct sock *sk);
void sock_put(struct sock *sk);
int sock_queue_err_skb(struct sock *sk, struct sk_buff *skb);
int sock_recv_errqueue(struct sock *sk, struct msghdr *header, int len, int level, int type);
void skb_queue_purge(struct list_head *queue);

#endif
