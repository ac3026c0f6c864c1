// SPDX-License-Identifier: GPL-2.0
/* Each message arrives once, whole and in order, but for the causes that the manual names. */

#include "legacy/story.h"

#define MAX_MESSAGES	2048

#define for_each_message(at)	for (struct message *at = messages; at < messages + count; at++)

static struct message messages[MAX_MESSAGES];
static u32 count;
static bool restart_may_hide;

/* A message is a part of this, which begins with a number that tells where. */
static u32 noise[MAX_MESSAGES + LONGEST / sizeof(u32)];

/* Returns as many bytes as the longest message has. Their first four are @key. */
const u8 *ledger_bytes(u32 key)
{
	return (const u8 *)&noise[key];
}

const u8 *ledger_payload(const struct message *message)
{
	return ledger_bytes(message->id);
}

static struct side *side_here(void)
{
	return sim_host == story.near.host ? &story.near : &story.far;
}

static void note_drops(const struct rdsib_session_key *key, const char *counter, u32 drops)
{
	bool incoming = !strcmp(counter, "drop_no_port") || !strcmp(counter, "drop_unread");
	struct side *sender = incoming ? side_here()->other : side_here();

	sender->drops += drops;
	/* The messages that these concern know it themselves. */
	if (!strcmp(counter, "drop_too_long") || !strcmp(counter, "drop_operation_failed") ||
	    !strcmp(counter, "drop_reply_limit"))
		return;
	/* A message can come before the last socket has its port. */
	sim_require(incoming || story.near.restarts || story.far.has_run_rdsib ||
		    (planned(FAULT(CLOSE)) && !strcmp(counter, "drop_evicted")) ||
		    (planned(FAULT(CANCEL)) && !strcmp(counter, "drop_cancelled")),
		    "%s has no cause", counter);
	for_each_message(message)
		message->may_be_dropped |= message->from->side == sender;
}

void ledger_begin(void)
{
	for (u32 i = 0; !noise[ARRAY_SIZE(noise) - 1]; i++)
		noise[i] = i;
	count = 0;
	restart_may_hide = false;
	node_observer.dropped = note_drops;
}

/* @len is 0, or has room for the message's number. */
struct message *ledger_write(struct port *from, struct port *to, u32 len)
{
	sim_require(count < MAX_MESSAGES, "the ledger is full");
	messages[count] = (struct message) {
		count, len, from, to, .by_linux = from->side->module == LINUX,
		.may_be_dropped = len > LINUX_LONGEST, .lapses = side_lapses(to->side),
	};
	return &messages[count++];
}

static bool is_owed(const struct message *message)
{
	return !message->reads && !message->refused && !message->may_vanish &&
	       !message->may_be_dropped;
}

/* Only a node that has forgotten a message can take it again, and only to or from Linux's RDS. */
static bool may_be_read(const struct message *message)
{
	const struct side *side = message->to->side;

	if (!message->reads)
		return !message->refused;
	return message->reads <= side_lapses(side) - message->lapses &&
	       (message->by_linux || (message->read_by_linux && side->module == LINUX));
}

/* Empty messages look alike, so the one that is most surely due stands for the one that came. */
static struct message *find_empty(const struct port *to, u16 from)
{
	struct message *best = NULL;
	int best_rank = 0;

	for_each_message(message) {
		int rank = may_be_read(message) + !message->reads + !message->may_vanish *
			   (!message->reads + is_owed(message));

		if (!message->len && message->to == to && message->from->number == from &&
		    may_be_read(message) && rank > best_rank) {
			best = message;
			best_rank = rank;
		}
	}
	sim_require(best, "an empty message arrives that is not due");
	return best;
}

static struct message *find_message(const struct port *to, u16 from, const u8 *data, u32 len)
{
	u32 id = U32_MAX;

	if (!len)
		return find_empty(to, from);
	memcpy(&id, data, min_t(u32, len, sizeof(id)));
	sim_require(id < count && messages[id].to == to && messages[id].from->number == from &&
		    messages[id].len == len && !memcmp(data, ledger_bytes(id), len),
		    "message %u arrives damaged", id);
	return &messages[id];
}

struct message *ledger_read(struct port *to, u16 from, const u8 *data, u32 len)
{
	struct message *message = find_message(to, from, data, len);
	u32 *last = &to->last_read[message->from - to->side->other->ports];

	sim_trace("port %u reads message %u", to->number, message->id);
	sim_require(may_be_read(message), "message %u arrives twice", message->id);
	/* What a forgotten session has dropped and not acked, Linux's RDS brings again, late. */
	if (len && !message->reads &&
	    (is_owed(message) || !message->by_linux || message->lapses == side_lapses(to->side))) {
		sim_require(message->id >= *last, "message %u arrives after %u", message->id,
			    *last);
		*last = message->id;
	}
	totals_note(message->reads++ ? FEAT_REPEAT : FEAT_MESSAGE, 1);
	totals_note(FEAT_BYTE, len);
	message->read_by_linux = to->side->module == LINUX;
	return message;
}

static void let_vanish(const struct linux_message *held)
{
	struct message *message = held->tag;

	if (message)
		message->may_vanish = true;
}

/* After a restart, what it resends looks old unless its earlier module has seen that acked. */
void ledger_resend(const struct linux_message *resent, bool discarded)
{
	restart_may_hide |= discarded && story.far.restarts;
	if (discarded || restart_may_hide)
		let_vanish(resent);
}

void ledger_linux_will_stop(void)
{
	u64 acked_at = linux_node.on.first_acked_at;

	restart_may_hide = planned(HOLD_UPS) || linux_node.state != LINUX_UP || !acked_at ||
			   sim_now < acked_at + 100 * MS;
}

/* What Linux's RDS has taken counts as read, and what it has seen acked is still owed. */
void ledger_side_stops(const struct side *side, enum module_kind module)
{
	const struct linux_message *held;

	if (module == RDSIB) {
		for_each_message(message)
			message->may_vanish = true;
		return;
	}
	list_for_each_entry(held, &linux_node.waiting, node)
		let_vanish(held);
	list_for_each_entry(held, &linux_node.unacked, node)
		let_vanish(held);
}

const struct message *ledger_missing(void)
{
	for_each_message(message)
		if (is_owed(message))
			return message;
	return NULL;
}

static u32 count_unread(const struct side *from)
{
	u32 unread = 0;

	for_each_message(message)
		unread += message->from->side == from && !message->reads && !message->refused &&
			  !message->may_vanish;
	return unread;
}

bool ledger_losses_are_counted(void)
{
	return count_unread(&story.near) <= story.near.drops &&
	       count_unread(&story.far) <= story.far.drops;
}

void ledger_end(void)
{
	for_each_message(message)
		totals_note(FEAT_LOSS, !message->reads && !message->refused);
}
