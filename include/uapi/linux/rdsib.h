/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/* What rdsib adds to the socket interface of <linux/rds.h>. */
#ifndef _UAPI_LINUX_RDSIB_H
#define _UAPI_LINUX_RDSIB_H

#include <linux/types.h>

#define RDSIB_MAX_MESSAGE	(16 << 20)

/*
 * A SOL_RDS option: an int, off by default. When on, the socket's error queue
 * tells of the peers that it has sent to. poll() then gives POLLERR, and
 * recvmsg(MSG_ERRQUEUE) gives one struct rdsib_event as data, with a struct
 * sock_extended_err in a control message of type RDSIB_CMSG_EVENT.
 */
#define RDSIB_EVENTS		0x1b00
#define RDSIB_CMSG_EVENT	0x1b00

enum rdsib_event_type {
	RDSIB_EVENT_PEER_DOWN = 1,	/* EHOSTUNREACH: messages wait */
	RDSIB_EVENT_PEER_UP,		/* ENOMSG: follows PEER_DOWN */
	RDSIB_EVENT_PEER_RESTARTED,	/* ECONNRESET: @count are in doubt */
	RDSIB_EVENT_NO_PORT,		/* ECONNREFUSED: nobody on @port */
	RDSIB_EVENT_EVICTED,		/* ECONNABORTED: @count were dropped */
};

/**
 * struct rdsib_event - one entry of the error queue
 * @type: an enum rdsib_event_type
 * @count: how many of this socket's messages the event cost
 * @addr: the peer; IPv4 is given as ::ffff:a.b.c.d
 * @scope_id: the interface of a link-local @addr
 * @port: the destination port for RDSIB_EVENT_NO_PORT, else 0
 * @reserved: 0
 */
struct rdsib_event {
	__u32 type;
	__u32 count;
	__u8 addr[16];
	__u32 scope_id;
	__be16 port;
	__u16 reserved;
};

#endif /* _UAPI_LINUX_RDSIB_H */
