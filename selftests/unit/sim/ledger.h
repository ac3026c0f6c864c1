/* SPDX-License-Identifier: GPL-2.0 */
/* The ledger knows every message, and holds the module to its promises. */
#ifndef _SIM_SIM_LEDGER_H
#define _SIM_SIM_LEDGER_H

#include "sim/world.h"

#define PING_PORT	0
#define EMPTY_PORT	65535
/* A message of this length begins with its number. A shorter one is known by its place. */
#define NAMED_LENGTH	4

struct message {
	u32 id;
	u32 len;
	u64 cookie;
	struct program *from;
	struct endpoint *to;		/* it goes to that one's address, and to @port */
	u16 port;
	enum { MESSAGE_REFUSED, MESSAGE_SENDING, MESSAGE_ACCEPTED } state;
	bool read;
	bool has_operation, operation_failed, silent;
	u8 excuses;
	u64 sent_at;
	u32 work_before;		/* what its pair and its port had done by then */
	struct message *next_in_pair;

	u32 name;			/* in its payload */
	struct group_send *group;
	const struct tenure *member;	/* to whom a group's message is owed, or NULL */
	enum { RECEIPT_NEVER, RECEIPT_ON_FAILURE, RECEIPT_ALWAYS } receipt;
	bool has_receipt;
	bool queued, undelivered;	/* as its receipt says */
	u8 causes;			/* of the drops that it may be among */
};

/* Payloads and remote memory are cut from this, at an offset below PATTERN_OFFSETS. */
#define PATTERN_OFFSETS	65536
extern u8 pattern[RDSIB_MAX_MESSAGE + PATTERN_OFFSETS];

void ledger_begin(void);
struct message *ledger_add(struct program *from, struct endpoint *to, u16 port, u32 len);
struct message *ledger_find(u64 id);
void ledger_describe(struct message *message, struct node_message *call);
void ledger_sending(struct message *message);
void ledger_sent(struct message *message, bool accepted);
void ledger_read(struct program *reader, const struct rdsib_endpoint *from, const u8 *data, u32 len,
		 u64 cookie);
void ledger_check_backlog(const struct program *reader);

/* The first message that is neither read nor excused, or NULL. */
const struct message *ledger_outstanding(bool skip_sleepers);
const struct message *ledger_without_receipt(void);
bool ledger_waits_for_sleeper(const struct message *message);
void ledger_audit(void);

/* excuse.c: what allows a message to be lost. */
enum {
	EXCUSE_COUNTED = 1,		/* in a drop of its session */
	EXCUSE_UNREAD = 2,
	EXCUSE_CRASH = 4,
};

enum {
	CAUSE_CANCEL = 1,
	CAUSE_SESSION = 2,		/* which excuses a group's message only with a PORT_DOWN */
	CAUSE_NO_PORT = 4,
};

/* All that goes from one address to another. */
struct pair {
	struct message *first, *last;
	u32 dropped;
	bool may_forget;		/* either end may have lost its memory of the other */
	bool may_evict;			/* the sender may evict a session that owes messages */
	u32 frames;
	u32 suspicion;			/* that the far end is down, from failed links */
	bool replies_dropped;
};

struct pair *ledger_pair(int from, int to);
#define for_each_in_pair(at, pair) \
	for (struct message *at = (pair)->first; at; at = at->next_in_pair)

void excuses_begin(void);
void ledger_may_forget(const struct node *node, const struct node *peer);
bool ledger_may_be_forgotten(int a, int b);
bool ledger_may_be_down(int a, int b);
void ledger_may_evict(const struct node *node, const struct node *peer);
void ledger_crash(const struct node *node);
void ledger_unread(struct endpoint *endpoint, u32 count);
void ledger_event(const struct program *program, const struct rdsib_event *event);

#endif
