/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The generic netlink family that rdsctl speaks, as specified in
 * Documentation/netlink/specs/rdsib.yaml. An address is 16 bytes, with IPv4 as
 * ::ffff:a.b.c.d. Ports are in host order.
 */
#ifndef _UAPI_LINUX_RDSIB_NETLINK_H
#define _UAPI_LINUX_RDSIB_NETLINK_H

#define RDSIB_FAMILY_NAME	"rdsib"
#define RDSIB_FAMILY_VERSION	1

enum rdsib_session_state {
	RDSIB_SESSION_STATE_IDLE,	/* no link, and none wanted */
	RDSIB_SESSION_STATE_WAITING,	/* no link; pausing between attempts */
	RDSIB_SESSION_STATE_CONNECTING,
	RDSIB_SESSION_STATE_SYNCING,	/* a link, not yet the peer's state */
	RDSIB_SESSION_STATE_UP,
	RDSIB_SESSION_STATE_CLOSING,
	RDSIB_SESSION_STATE_CLOSED,	/* forgotten; seen only in events */
	RDSIB_SESSION_STATE_LOCAL,	/* both addresses are on this node */
};

enum rdsib_notice_kind {
	RDSIB_NOTICE_KIND_STATE,	/* with STATE, and FAILURE if a link fell */
	RDSIB_NOTICE_KIND_PEER_RESTARTED,
	RDSIB_NOTICE_KIND_PEER_STALL,	/* the peer's PORT; none means all */
	RDSIB_NOTICE_KIND_PEER_UNSTALL,
	RDSIB_NOTICE_KIND_LOCAL_STALL,	/* our PORT; none means all */
	RDSIB_NOTICE_KIND_LOCAL_UNSTALL,
};

enum {
	RDSIB_A_VALUE_PAD = 1,
	RDSIB_A_VALUE_NAME,		/* string */
	RDSIB_A_VALUE_VALUE,		/* u64 */

	__RDSIB_A_VALUE_MAX,
	RDSIB_A_VALUE_MAX = (__RDSIB_A_VALUE_MAX - 1)
};

enum {
	RDSIB_A_NODE_VERSION = 1,	/* string: the module's release */
	RDSIB_A_NODE_PROTOCOL,		/* u32: the wire version */
	RDSIB_A_NODE_LISTEN_PORT,	/* u16 */
	RDSIB_A_NODE_LISTENING,		/* flag */
	RDSIB_A_NODE_COUNTER,		/* nest of VALUE, repeated; only grows */
	RDSIB_A_NODE_GAUGE,		/* nest of VALUE, repeated; a level */

	__RDSIB_A_NODE_MAX,
	RDSIB_A_NODE_MAX = (__RDSIB_A_NODE_MAX - 1)
};

enum {
	RDSIB_A_PATH_LOCAL = 1,		/* address; absent if routing picks it */
	RDSIB_A_PATH_PEER,		/* address */
	RDSIB_A_PATH_ACTIVE,		/* flag: the link runs here */
	RDSIB_A_PATH_DEVICE,		/* string, with ACTIVE */
	RDSIB_A_PATH_DEVICE_PORT,	/* u32, with ACTIVE */

	__RDSIB_A_PATH_MAX,
	RDSIB_A_PATH_MAX = (__RDSIB_A_PATH_MAX - 1)
};

enum {
	RDSIB_A_SESSION_PAD = 1,
	RDSIB_A_SESSION_LOCAL,		/* address */
	RDSIB_A_SESSION_PEER,		/* address */
	RDSIB_A_SESSION_TOS,		/* u8 */
	RDSIB_A_SESSION_SCOPE,		/* u32: interface, if link-local */
	RDSIB_A_SESSION_STATE,		/* u32: enum rdsib_session_state */
	RDSIB_A_SESSION_PATH,		/* nest of PATH, repeated */
	RDSIB_A_SESSION_HEARD_MS,	/* u64; absent if never heard */
	RDSIB_A_SESSION_RTT_US,		/* u32; absent if never measured */
	RDSIB_A_SESSION_QUEUED_BYTES,	/* u64: accepted, not yet in frames */
	RDSIB_A_SESSION_UNACKED_BYTES,	/* u64: in frames, not yet acked */
	RDSIB_A_SESSION_SEND_CREDITS,	/* u32 */
	RDSIB_A_SESSION_RECV_BUFFERS,	/* u32: the ring's present size */
	RDSIB_A_SESSION_PACKET_SIZE,	/* u32; absent until negotiated */
	RDSIB_A_SESSION_STALLED_COUNT,	/* u32: the peer's stalled ports */
	RDSIB_A_SESSION_STALLED_PORT,	/* u16, repeated: the first 64 of them */
	RDSIB_A_SESSION_STALLED_ALL,	/* flag: the peer stalled every port */
	RDSIB_A_SESSION_RECONNECTS,	/* u64 */
	RDSIB_A_SESSION_FAILURE,	/* string: the last failure's name */
	RDSIB_A_SESSION_FAILURE_TEXT,	/* string: the same in words */
	RDSIB_A_SESSION_FAILURE_MS,	/* u64: how long ago */
	RDSIB_A_SESSION_COUNTER,	/* nest of VALUE, repeated */
	RDSIB_A_SESSION_WITH_COUNTERS,	/* flag, in a request */
	RDSIB_A_SESSION_FORCE,		/* flag, in a request to close */
	RDSIB_A_SESSION_MATCHED,	/* u32, in the reply to reset and close */
	RDSIB_A_SESSION_NOTICE,		/* u32: enum rdsib_notice_kind */
	RDSIB_A_SESSION_PORT,		/* u16, in a notice */

	__RDSIB_A_SESSION_MAX,
	RDSIB_A_SESSION_MAX = (__RDSIB_A_SESSION_MAX - 1)
};

enum {
	RDSIB_A_SOCKET_PAD = 1,
	RDSIB_A_SOCKET_INODE,		/* u64 */
	RDSIB_A_SOCKET_UID,		/* u32 */
	RDSIB_A_SOCKET_LOCAL,		/* address; absent if unbound */
	RDSIB_A_SOCKET_LOCAL_PORT,	/* u16 */
	RDSIB_A_SOCKET_PEER,		/* address; absent if not connected */
	RDSIB_A_SOCKET_PEER_PORT,	/* u16 */
	RDSIB_A_SOCKET_TOS,		/* u8 */
	RDSIB_A_SOCKET_RECV_BYTES,	/* u64: payload waiting to be read */
	RDSIB_A_SOCKET_RECV_MEMORY,	/* u64: what that really takes */
	RDSIB_A_SOCKET_SEND_BYTES,	/* u64: payload not yet acked */
	RDSIB_A_SOCKET_RCVBUF,		/* u32: the value set */
	RDSIB_A_SOCKET_SNDBUF,		/* u32: the value set */
	RDSIB_A_SOCKET_STALLED,		/* flag */

	__RDSIB_A_SOCKET_MAX,
	RDSIB_A_SOCKET_MAX = (__RDSIB_A_SOCKET_MAX - 1)
};

enum {
	RDSIB_A_ALLOW_ADDRESS = 1,	/* address */
	RDSIB_A_ALLOW_PREFIX_LEN,	/* u8: of 128, so IPv4 adds 96 */

	__RDSIB_A_ALLOW_MAX,
	RDSIB_A_ALLOW_MAX = (__RDSIB_A_ALLOW_MAX - 1)
};

/* A member on another node is told of once for each session with its address. */
enum {
	RDSIB_A_MEMBER_GROUP = 1,	/* address */
	RDSIB_A_MEMBER_GROUP_PORT,	/* u16 */
	RDSIB_A_MEMBER_ADDRESS,		/* address */
	RDSIB_A_MEMBER_PORT,		/* u16 */
	RDSIB_A_MEMBER_SCOPE,		/* u32: interface, if link-local */
	RDSIB_A_MEMBER_LOCAL,		/* address: that session's; absent on this node */
	RDSIB_A_MEMBER_TOS,		/* u8: likewise */
	RDSIB_A_MEMBER_REASON,		/* u32: enum rdsib_down_reason, if it has left */

	__RDSIB_A_MEMBER_MAX,
	RDSIB_A_MEMBER_MAX = (__RDSIB_A_MEMBER_MAX - 1)
};

/* Session requests may narrow their reach with LOCAL, PEER and TOS. */
enum {
	RDSIB_CMD_NODE_GET = 1,		/* do */
	RDSIB_CMD_SESSION_GET,		/* dump */
	RDSIB_CMD_SESSION_RESET,	/* do: drop the link, and reconnect */
	RDSIB_CMD_SESSION_CLOSE,	/* do: begin an orderly close */
	RDSIB_CMD_SESSION_NTF,		/* to the monitor group */
	RDSIB_CMD_SOCKET_GET,		/* dump */
	RDSIB_CMD_ALLOW_GET,		/* dump */
	RDSIB_CMD_ALLOW_ADD,		/* do */
	RDSIB_CMD_ALLOW_DEL,		/* do */
	RDSIB_CMD_MEMBER_GET,		/* dump */
	RDSIB_CMD_MEMBER_NTF,		/* to the members group: a join or a leave */

	__RDSIB_CMD_MAX,
	RDSIB_CMD_MAX = (__RDSIB_CMD_MAX - 1)
};

#define RDSIB_MCGRP_MONITOR	"monitor"
#define RDSIB_MCGRP_MEMBERS	"members"

#endif /* _UAPI_LINUX_RDSIB_NETLINK_H */
