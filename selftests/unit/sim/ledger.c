// SPDX-License-Identifier: GPL-2.0
/* Exactly once, whole and in order. excuse.c has the exceptions. */

#include "sim/presence.h"

#define MAX_MESSAGES	65536

u8 pattern[RDSIB_MAX_MESSAGE + PATTERN_OFFSETS];

static struct message messages[MAX_MESSAGES];
static u32 message_count;
static struct pair pairs[ADDRESSES][ADDRESSES];

#define for_each_message(at) \
	for (struct message *at = messages; at < messages + message_count; at++)

struct pair *ledger_pair(int from, int to)
{
	return &pairs[from][to];
}

static struct pair *pair_of(const struct message *message)
{
	return ledger_pair(message->from->endpoint->address, message->to->address);
}

static void make_pattern(void)
{
	for (size_t i = 0; i < sizeof(pattern); i += sizeof(u64)) {
		u64 word = hash_64(i + 1, 64);

		word = hash_64(word ^ word >> 29, 64);
		memcpy(pattern + i, &word, sizeof(word));
	}
}

void ledger_begin(void)
{
	static bool have_pattern;

	if (!xchg(&have_pattern, true))
		make_pattern();
	message_count = 0;
	memset(pairs, 0, sizeof(pairs));
	excuses_begin();
}

/* Two programs can have a port of the floating address, so there a place names no message. */
struct message *ledger_add(struct program *from, struct endpoint *to, u16 port, u32 len)
{
	struct message *message = &messages[message_count];
	struct pair *pair;

	sim_require(message_count < MAX_MESSAGES, "the ledger is full");
	if (from->endpoint->address == FLOATING || to->address == FLOATING)
		len = max(len, NAMED_LENGTH);
	*message = (struct message) { message_count++, len, 0, from, to, port };
	message->name = message->id;
	pair = pair_of(message);
	*(pair->last ? &pair->last->next_in_pair : &pair->first) = message;
	pair->last = message;
	return message;
}

struct message *ledger_find(u64 id)
{
	sim_require(id < message_count, "a message is named that nobody sent");
	return &messages[id];
}

static u32 name_length(const struct message *message)
{
	return message->len < NAMED_LENGTH ? 0 : NAMED_LENGTH;
}

static u8 *body_of(const struct message *message)
{
	return pattern +
	       (name_length(message) ? hash_64(message->name, ilog2(PATTERN_OFFSETS)) : 0);
}

void ledger_describe(struct message *message, struct node_message *call)
{
	call->name = (struct rdsib_endpoint) { message->to->name.addr, 0, message->port };
	if (message->group)
		call->name = group_name(message->to->group);
	call->parts[0] = (struct kvec) { &message->name, name_length(message) };
	call->parts[1] = (struct kvec) { body_of(message), message->len - name_length(message) };
}

/* A member's messages can wait for those to any other member. */
static u32 work_done_for(const struct message *message)
{
	if (message->from->endpoint->group)
		return world.work;
	return pair_of(message)->frames + message->to->reads;
}

/* A message can be read, or dropped, before its send has returned. */
void ledger_sending(struct message *message)
{
	message->state = MESSAGE_SENDING;
	message->excuses = 0;
	message->causes = 0;
}

void ledger_sent(struct message *message, bool accepted)
{
	sim_require(accepted || !message->read, "message %u is refused, and arrives", message->id);
	sim_require(accepted || !message->has_receipt, "message %u is refused, and has a receipt",
		    message->id);
	message->state = accepted ? MESSAGE_ACCEPTED : MESSAGE_REFUSED;
	message->sent_at = sim_now;
	message->work_before = work_done_for(message);
}

static bool awaits_reading(const struct message *message)
{
	return message->state != MESSAGE_REFUSED && !message->read && !message->silent;
}

/* A ping that is still being sent may yet be refused, so it is the last choice. */
static void read_pong(const struct program *reader, int from, u32 len)
{
	struct message *answered = NULL;

	sim_require(!len, "the answer to a ping has a payload");
	for_each_in_pair(ping, ledger_pair(reader->endpoint->address, from)) {
		if (ping->port != PING_PORT || ping->from->endpoint != reader->endpoint ||
		    !awaits_reading(ping))
			continue;
		answered = ping;
		if (ping->state == MESSAGE_ACCEPTED)
			break;
	}
	sim_require(answered, "port %u gets more answers than it sent pings",
		    reader->endpoint->name.port);
	answered->read = true;
}

static const struct message **last_read_from(struct program *reader, const struct message *message)
{
	return &reader->last_read[message->from->endpoint - world.endpoints];
}

/* The earliest that it can be. If that one was lost, its twin takes its place in the end. */
static struct message *find_unnamed(struct program *reader, const struct rdsib_endpoint *from,
				    u32 len)
{
	struct pair *pair = ledger_pair(address_number(&from->addr), reader->endpoint->address);

	for_each_in_pair(message, pair) {
		const struct message *last = *last_read_from(reader, message);

		if (message->len == len && message->port == reader->endpoint->name.port &&
		    message->from->endpoint->name.port == from->port && awaits_reading(message) &&
		    (!last || message > last))
			return message;
	}
	sim_fail("port %u reads %u bytes that are a duplicate, or out of order",
		 reader->endpoint->name.port, len);
}

static struct message *find_named(const struct program *reader, const u8 *data)
{
	struct message *message;
	u32 id;

	memcpy(&id, data, sizeof(id));
	message = ledger_find(id);
	return message->group ? group_leg_read(message->group, reader) : message;
}

/* A port's next program sends after the last one's orphans, unless it is on another node. */
static void check_order(struct program *reader, const struct message *message)
{
	const struct message *last = xchg(last_read_from(reader, message), message);

	sim_require(!last || last < message ||
		    (last->from != message->from && last->from->endpoint->address == FLOATING),
		    "message %u arrives after message %u", message->id, last->id);
}

/*
 * Heartbeats and new attempts make up for a lost wake-up, late. So where nothing is in the way, a
 * message may wait for one round of connecting or one delayed ack, and for the work ahead of it.
 */
static void check_pace(const struct program *reader, const struct message *message)
{
	const struct plan *plan = &world.plan;
	u64 step = 4 * (plan->task_delay + plan->wire_delay) + 50 * US;
	u64 allowed = 100 * MS + step * (work_done_for(message) - message->work_before);

	if (plan->faults || plan->slow_readers || plan->small_budgets || plan->remote ||
	    message->state != MESSAGE_ACCEPTED || !name_length(message) ||
	    !has_listener_always(reader->home) || !has_listener_always(message->from->home))
		return;
	sim_require(sim_now - message->sent_at <= allowed, "message %u is held up for %llu ms",
		    message->id, (sim_now - message->sent_at) / MS);
}

void ledger_read(struct program *reader, const struct rdsib_endpoint *from, const u8 *data, u32 len,
		 u64 cookie)
{
	struct message *message;
	u32 id, skip;

	if (from->port == PING_PORT) {
		read_pong(reader, address_number(&from->addr), len);
		return;
	}
	message = len < NAMED_LENGTH ? find_unnamed(reader, from, len) : find_named(reader, data);
	id = message->id;
	skip = name_length(message);
	sim_trace("reads message %u on port %u", id, reader->endpoint->name.port);
	sim_require(!message->read, "message %u arrives twice", id);
	sim_require(awaits_reading(message), "message %u is refused, and arrives", id);
	sim_require(!message->operation_failed, "message %u outlives its failed operation", id);
	sim_require(!message->undelivered,
		    "message %u arrives, and its receipt says that it did not", id);
	sim_require(message->to == reader->endpoint && message->port == message->to->name.port &&
		    !memcmp(from, &message->from->endpoint->name, sizeof(*from)),
		    "message %u arrives at the wrong port, or from one", id);
	sim_require(len == message->len && cookie == message->cookie &&
		    !memcmp(data + skip, body_of(message), len - skip),
		    "message %u is not whole", id);
	check_order(reader, message);
	check_pace(reader, message);
	message->read = true;
	message->to->reads++;
	world.work++;
	totals->bytes += len;
}

static u32 count_senders(const struct endpoint *to)
{
	bool sends[MAX_ENDPOINTS] = {};
	u32 count = 0;

	for_each_message(message)
		if (message->to == to)
			count += !xchg(&sends[message->from->endpoint - world.endpoints], true);
	return count;
}

/*
 * The message that fills a port stalls it. Each sender can still bring a receive ring's worth and
 * one begun message. A new session knows of no stall yet, so this holds only if they last.
 */
void ledger_check_backlog(const struct program *reader)
{
	const struct rdsib_net_tunables *tunables = node_tunables(sim_host);
	u64 each = tunables->data_recv_buffers * tunables->packet_size + world.plan.longest;
	u64 room = reader->sock.sk->sk_rcvbuf / 2 + world.plan.longest;
	u64 unread = node_unread_payload(&reader->sock);

	if (unread <= room + each || planned(~(FAULT(CANCEL) | FAULT(RESET) | FAULT(CUT) |
					       FAULT(DELAY) | FAULT(DENY))))
		return;
	sim_require(unread <= room + each * count_senders(reader->endpoint),
		    "port %u holds %llu bytes, far past its buffer",
		    reader->endpoint->name.port, unread);
}

static bool are_twins(const struct message *a, const struct message *b)
{
	return a->len == b->len && a->from->endpoint == b->from->endpoint && a->port == b->port &&
	       b->state != MESSAGE_REFUSED && !b->silent;
}

/* Whether as many of its twins were taken for read, though they may be lost, as the reverse. */
static bool twin_may_be_lost(const struct message *message)
{
	int balance = 0;

	if (name_length(message))
		return false;
	for_each_in_pair(twin, pair_of(message))
		if (are_twins(message, twin))
			balance += (twin->read && twin->excuses) - (!twin->read && !twin->excuses);
	return balance >= 0;
}

/* The kernel's answers are promised only while nothing goes wrong. */
static bool is_owed(const struct message *message)
{
	const struct pair *back = ledger_pair(message->to->address,
					      message->from->endpoint->address);

	if (message->state != MESSAGE_ACCEPTED || message->read ||
	    (message->group && group_leg_is_excused(message)))
		return false;
	return message->port != PING_PORT ||
	       (!world.plan.faults && !back->replies_dropped && !pair_of(message)->replies_dropped);
}

bool ledger_waits_for_sleeper(const struct message *message)
{
	const struct program *reader = message->port == PING_PORT ? message->from :
								    message->to->program;
	int group = message->from->endpoint->group;

	return (message->port != EMPTY_PORT && reader && reader->asleep) ||
	       (group && group_has_sleeper(group));
}

/* After a receipt of success, only the receiver can lose the message. */
static bool is_excused(const struct message *message)
{
	return message->excuses & ~(message->queued ? EXCUSE_COUNTED : 0);
}

const struct message *ledger_without_receipt(void)
{
	for_each_message(message)
		if (receipt_is_awaited(message))
			return message;
	return NULL;
}

const struct message *ledger_outstanding(bool skip_sleepers)
{
	for_each_message(message)
		if (is_owed(message) && !is_excused(message) && !twin_may_be_lost(message) &&
		    !(skip_sleepers && ledger_waits_for_sleeper(message)))
			return message;
	return NULL;
}

/* An excuse says that a message may be among those dropped. No more are lost than were counted. */
void ledger_audit(void)
{
	const struct message *outstanding = ledger_outstanding(false);

	sim_require(!outstanding, "message %u is lost", outstanding->id);
	for_each_message(message) {
		totals->messages += message->state == MESSAGE_ACCEPTED;
		if (!is_owed(message))
			continue;
		totals->lost++;
		if (name_length(message) && message->excuses == EXCUSE_COUNTED)
			sim_require(pair_of(message)->dropped--,
				    "message %u is lost, and not counted", message->id);
		if (name_length(message) && message->excuses == EXCUSE_UNREAD)
			sim_require(message->to->dropped_unread--,
				    "message %u is left unread, and not counted", message->id);
	}
}
