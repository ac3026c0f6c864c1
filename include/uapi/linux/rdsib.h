/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/* What rdsib adds to the socket interface of <linux/rds.h>. */
#ifndef _UAPI_LINUX_RDSIB_H
#define _UAPI_LINUX_RDSIB_H

#include <linux/types.h>

#define RDSIB_MAX_MESSAGE	(16 << 20)

/*
 * A SOL_RDS option: an int, off by default. When on, the socket's error queue
 * tells of the peers that it has sent to, the ports that it watches and the
 * members of its group. poll() then gives POLLERR, and recvmsg(MSG_ERRQUEUE)
 * gives one struct rdsib_event as data, with a struct sock_extended_err in a
 * control message of type RDSIB_CMSG_EVENT.
 */
#define RDSIB_EVENTS		0x1b00
#define RDSIB_CMSG_EVENT	0x1b00

/* These SOL_RDS options take a struct sockaddr_in or sockaddr_in6, on a bound socket. */
#define RDSIB_JOIN		0x1b01	/* a multicast address and a port, which name a group */
#define RDSIB_LEAVE		0x1b02	/* the same, or nothing */
#define RDSIB_WATCH		0x1b03	/* the address and port of another socket */
#define RDSIB_UNWATCH		0x1b04
/* getsockopt() gives a struct rdsib_member for each other member of the socket's group. */
#define RDSIB_MEMBERS		0x1b05

enum rdsib_event_type {
	RDSIB_EVENT_PEER_DOWN = 1,	/* EHOSTUNREACH: messages wait */
	RDSIB_EVENT_PEER_UP,		/* ENOMSG: follows PEER_DOWN */
	RDSIB_EVENT_PEER_RESTARTED,	/* ECONNRESET: @count are in doubt */
	RDSIB_EVENT_NO_PORT,		/* ECONNREFUSED: nobody on @port */
	RDSIB_EVENT_EVICTED,		/* ECONNABORTED: @count were dropped */
	RDSIB_EVENT_PORT_UP,		/* ENOMSG: a socket is on @port */
	RDSIB_EVENT_PORT_DOWN,		/* ENOTCONN: it is gone, and left @count unread */
	RDSIB_EVENT_OVERFLOW,		/* ENOBUFS: @count events were lost here */
	RDSIB_EVENT_TOO_LONG,		/* EMSGSIZE: the peer cannot take one for @port */
};

enum rdsib_down_reason {
	RDSIB_DOWN_UNBOUND = 1,		/* nobody was there when we asked */
	RDSIB_DOWN_CLOSED,
	RDSIB_DOWN_EXITED,		/* its process ended without closing it */
	RDSIB_DOWN_LEFT,		/* by RDSIB_LEAVE */
	RDSIB_DOWN_UNREACHABLE,		/* one of the two nodes found the other down */
	RDSIB_DOWN_RESTARTED,		/* its node restarted, or the session was ended */
	RDSIB_DOWN_UNSUPPORTED,		/* its node runs a module that cannot tell */
};

/* The event is about a member of the socket's group, and not about a watch. */
#define RDSIB_EVENT_F_MEMBER	0x1
#define RDSIB_COUNT_UNKNOWN	0xffffffffU

/**
 * struct rdsib_event - one entry of the error queue
 * @type: an enum rdsib_event_type
 * @count: how many of this socket's messages the event cost; but see the types
 * @addr: the peer; IPv4 is given as ::ffff:a.b.c.d
 * @scope_id: the interface of a link-local @addr
 * @port: the peer's port, if the event is about one, else 0
 * @reserved: the earlier name of the next two
 * @reason: an enum rdsib_down_reason for RDSIB_EVENT_PORT_DOWN, else 0
 * @flags: RDSIB_EVENT_F_MEMBER, or 0
 */
struct rdsib_event {
	__u32 type;
	__u32 count;
	__u8 addr[16];
	__u32 scope_id;
	__be16 port;
	union {
		__u16 reserved;
		struct {
			__u8 reason;
			__u8 flags;
		};
	};
};

/* The fields are those of an event. */
struct rdsib_member {
	__u8 addr[16];
	__u32 scope_id;
	__be16 port;
	__u16 reserved;
};

/*
 * Receipts and resets have the numbers and layouts of Oracle's kernels, under
 * names that do not clash with their header.
 *
 * A send with the control message RDSIB_CMSG_RECEIPT (their RDS_CMSG_ASYNC_SEND)
 * gives one RDS_CMSG_RDMA_STATUS with the token.
 */
#define RDSIB_CMSG_RECEIPT	10
#define RDSIB_RECEIPT_NOTIFY_ME	0x100	/* without it, only failures, if RDS_RECVERR is on */

struct rdsib_receipt_args {
	__u64 user_token;
	__u64 flags;
};

/* These SOL_RDS options (RDS_CONN_RESET and RDS6_CONN_RESET) need CAP_NET_ADMIN. */
#define RDSIB_CONN_RESET	8	/* its length tells it from SO_RDS_TRANSPORT */
#define RDSIB_CONN_RESET6	11

/* A @dst of all zeros resets every session of @src, whatever its type of service. */
struct rdsib_reset {
	__u8 tos;
	__be32 src;
	__be32 dst;
};

struct rdsib_reset6 {
	__u8 tos;
	__be32 src[4];
	__be32 dst[4];
};

#endif /* _UAPI_LINUX_RDSIB_H */
