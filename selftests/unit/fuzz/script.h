/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An input is a script: a struct setup, and then steps. Any bytes are a valid script. A field that
 * is zero asks for what an honest peer would do, so that most scripts get deep into the module.
 */
#ifndef _FUZZ_SCRIPT_H
#define _FUZZ_SCRIPT_H

#include "kernel/kernel.h"
#include "proto/wire.h"

#define MAX_STEPS	64

/* Each comment names the fields that choose among the action's forms. */
enum action {
	/* The raw peer does these. For the first eleven, it connects if it has no link. */
	DO_PACKET,		/* @kind is an enum packet_kind, and @target a pair of ports */
	DO_NOTE,		/* of @kind, about port @target; the repeats are @amount apart */
	DO_CONTROL,		/* @kind is the code; @size and @amount go into the body */
	DO_REQUEST,		/* @kind + 1 moves @size bytes at offset @amount of loan @target */
	DO_RESULT,		/* answers the node's request number @target */
	DO_STEP,		/* is a request in a frame */
	DO_FRAMED_RESULT,	/* brings up to @size bytes of a read, and then @amount too many */
	DO_RAW_FRAME,		/* the next @size steps, less @amount bytes, are the frame */
	DO_RAW_CONTROL,		/* likewise */
	DO_REPLAY,		/* sends the last frame again */
	DO_ACK_WORD,
	DO_CONNECT,		/* as identity @kind, with TOS @target; @amount flips features */
	DO_DISCONNECT,
	DO_MANNERS,		/* @flags are the new manners, and @kind the answer to requests */
	DO_WAIT,		/* for @size milliseconds */
	DO_FAIL_ALLOCATIONS,	/* one in @kind of those of at least @size bytes */
	/* The node does these, on the socket that @target names. */
	DO_SEND,		/* @size bytes to port @kind */
	DO_LEND,		/* @size bytes; @kind is an enum loan_kind */
	DO_TAKE_BACK,		/* loan @kind */
	DO_OPERATE,		/* @kind + 1 on @size bytes */
	DO_WATCH,		/* port @kind */
	DO_JOIN,		/* group @kind */
	DO_RECEIVE,
	DO_CANCEL,
	DO_CLOSE,		/* or opens the socket again */
	DO_ADMINISTER,		/* @kind is an enum node_action */
	ACTIONS
};

enum packet_kind {
	PACKET_FIRST,
	PACKET_NEXT,
	PACKET_ABORT = RDSIB_PACKET_ABORT,
	PACKET_NO_PORT = RDSIB_PACKET_NO_PORT,
	PACKET_RELEASE = RDSIB_PACKET_RELEASE,
	PACKET_FOLLOWER,	/* names the step that came @amount before the last */
	PACKET_GROUP,		/* names the node's newest member, plus @amount */
	PACKET_KINDS
};

/* In a packet's @target, this goes on with a message for a group. */
#define TO_GROUP_PORT	0x80

enum identity { SAME_PEER, RESTARTED_PEER, FORGETFUL_PEER, NAMELESS_PEER };
enum loan_kind { LOAN_TO_PEER, LOAN_TO_ANYBODY, LOAN_TO_STRANGER, LOAN_BY_MESSAGE };

/* Any step may have these flags. */
#define HURRY		0x80	/* the next step follows before the node can react */
#define OVERDRAW	0x40	/* it is sent without a credit, or beyond the packet size */
/* These three are for whatever goes in a frame. */
#define HOLD		0x01	/* more will join its frame */
#define IN_BULK		RDSIB_PACKET_BULK
#define ACK_AT_ONCE	0x10
/* The other flags depend on the action. Those of requests and results hold in frames too. */
#define WITH_REPORT	RDSIB_PACKET_REPORT
#define WITH_COOKIE	RDSIB_PACKET_COOKIE	/* of loan @amount */
#define WITH_RECEIPT	0x20	/* packet, send */
#define TO_GROUP	0x01	/* send */
#define UNDO		0x01	/* watch, join */
#define AS_HINT		0x04	/* note: the member is at the peer's second address */
#define OTHER_GROUP	0x08	/* note: each repeat is of a group of its own */
#define NOT_TAKEN	0x20	/* note: it takes none of the node's */
#define FROM_END	0x04	/* request: @amount counts back from the last offset that fits */
#define WITH_REST	0x08	/* request: @amount is also what later steps will move */
#define WRONG_DATA	0x20	/* step: it has @amount bytes of data, whatever it asks for */
#define REFUSE		0x04	/* result */
#define MOVE_BEFORE	0x08	/* result: the RDMA precedes it */
#define MOVE_AFTER	0x20	/* result: the RDMA follows it */
#define VERBATIM	0x01	/* raw bytes: no valid header is put before them */
#define EMPTY		0x01	/* replay: an empty frame goes instead */
#define WRONG_TOKEN	0x01	/* connect */
#define SECOND_PATH	0x02	/* connect */
#define USE_ONCE	0x01	/* lend */
#define OVERLAP		0x01	/* operate: a second operation uses the same memory */
#define SILENT		0x02	/* operate */
#define LINGER		0x01	/* close: for @size jiffies */

/* The manners say what the peer leaves undone between steps. */
#define NO_GREETING	0x01	/* HELLO and READY */
#define NO_READY	0x02
#define NO_ACKS		0x04
#define NO_CREDITS	0x08	/* for frames */
#define NO_GRANTS	0x10
#define NO_HEARTBEATS	0x20
#define NO_LEAVING	0x40	/* it stays while the node unloads */

struct step {
	u8 action, kind, flags, target;
	u16 size, amount;	/* see scaled() */
	__s8 skew;		/* is added to the number that the node is most likely to check */
	u8 repeats;
	u8 patch_at, patch;	/* one byte of what is sent is XORed with @patch */
};

#define USE_IPV6	0x01
#define PEER_LEADS	0x02
#define ONE_PATH	0x04
#define SMALL_BUDGETS	0x08
#define PREEMPT		0x10
#define UNPRIVILEGED	0x20
#define NO_PROLOGUE	0x40	/* the node starts with no link, and nothing lent or sent */
#define SHORT_TIMERS	0x80

struct setup {
	u8 options, manners;
	u8 node_packet_order, peer_packet_order;
	u8 data_ring, control_ring, send_buffers;
	u8 rcvbuf_order;
	u8 missing_features;
	u8 copy_order;		/* 1 has the node frame only its atomics */
	u8 seed[2];
};

static_assert(sizeof(struct setup) == sizeof(struct step));

/* The top four bits shift the other twelve, so every order of magnitude is as likely. */
static inline u32 scaled(u16 field)
{
	return (field & 0xfff) << (field >> 12);
}

#define KIB(count)	(10 << 12 | (count))

/* This aborts if the node fails a check. The node's counters are left in script_counters. */
void script_run(const u8 *data, size_t size);
extern u64 script_counters[];

#endif
