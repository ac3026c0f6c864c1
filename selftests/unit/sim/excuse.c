// SPDX-License-Identifier: GPL-2.0
/*
 * The exceptions of Documentation/guarantees.rst. A message may be lost only if the module counted
 * a drop on its pair of addresses while the cause of that drop applied to it.
 */

#include "sim/ledger.h"

/* A session that hoards a grant for this long can be evicted. */
#define GRANT_PATIENCE	(30 * SECOND)
#define FAILURES_TO_BE_DOWN	3

static bool may_hoard(void)
{
	return world.plan.small_budgets && sim_now > GRANT_PATIENCE;
}

bool ledger_may_be_forgotten(int a, int b)
{
	return a == FLOATING || b == FLOATING || ledger_pair(a, b)->may_forget || may_hoard();
}

static bool is_cancelled(const struct message *message)
{
	const struct program *from = message->from;

	if (message->has_operation && from->state == PROGRAM_CLOSING)
		return true;
	if (from->cancelling_group || message->group)
		return from->cancelling && !from->cancelled && message->group;
	return from->cancelling && (!from->cancelled || (from->cancelled == message->to &&
							 message->port == message->to->name.port));
}

static bool has_no_port(const struct message *message)
{
	const struct program *reader = message->to->program;

	return message->port == EMPTY_PORT || !reader || reader->state != PROGRAM_OPEN ||
	       reader->home->host != sim_host;
}

static bool is_forgotten(const struct message *message)
{
	return ledger_may_be_forgotten(message->from->endpoint->address, message->to->address);
}

/* To make room, only a session that owes nothing is evicted. */
static bool is_evicted(const struct message *message)
{
	return ledger_pair(message->from->endpoint->address, message->to->address)->may_evict ||
	       may_hoard();
}

static bool is_expired_orphan(const struct message *message)
{
	u64 timeout = node_tunables(sim_host)->orphan_timeout_s * SECOND;

	return message->from->state >= PROGRAM_CLOSING &&
	       sim_now + SIM_TICK >= message->from->closed_at + timeout;
}

static bool is_orphan_past_limit(const struct message *message)
{
	return message->from->state == PROGRAM_CLOSING && world.plan.small_budgets;
}

static bool has_operation(const struct message *message)
{
	return message->has_operation;
}

static bool is_silent(const struct message *message)
{
	return message->silent;
}

static bool is_for_group(const struct message *message)
{
	return message->group;
}

static const struct cause {
	const char *counter;
	bool (*applies)(const struct message *message);
	u8 kind;
} causes[] = {
	{ "drop_cancelled", is_cancelled, CAUSE_CANCEL },
	{ "drop_peer_restarted", is_forgotten, CAUSE_SESSION },
	{ "drop_evicted", is_evicted, CAUSE_SESSION },
	{ "drop_member_gone", is_for_group, CAUSE_SESSION },
	{ "drop_orphan_timeout", is_expired_orphan },
	{ "drop_orphan_limit", is_orphan_past_limit },
	{ "drop_operation_failed", has_operation },
	{ "drop_silent", is_silent },
}, no_port = { "drop_no_port", has_no_port, CAUSE_NO_PORT };

/* Returns how many messages the cause applies to. One that was read can be dropped unacked. */
static u32 excuse_pair(struct pair *pair, const struct cause *cause, u32 dropped)
{
	u32 count = 0;

	for_each_in_pair(message, pair) {
		if (message->state == MESSAGE_REFUSED || !cause->applies(message))
			continue;
		if (!message->group || cause->kind != CAUSE_SESSION)
			message->excuses |= EXCUSE_COUNTED;
		message->causes |= cause->kind;
		count++;
	}
	pair->dropped += dropped;
	return count;
}

/* It is counted at the receiver, unless the session is local. An answer to a ping counts too. */
static void excuse_no_port(int local, int peer, u32 count)
{
	u32 found = excuse_pair(ledger_pair(peer, local), &no_port, count);
	bool moves = local == FLOATING || peer == FLOATING;

	if (local != peer && (moves || node_at(local) == node_at(peer)))
		found += excuse_pair(ledger_pair(local, peer), &no_port, count);
	sim_require(found || planned(FAULT(REOPEN) | FAULT(RESTART) | FAULT(MOVE)) || world.ending,
		    "a message finds no port, though every port is bound");
}

static void note_drop(const struct rdsib_session_key *key, const char *counter, u32 count)
{
	int local = address_number(&key->addr.local), peer = address_number(&key->addr.peer);
	struct pair *pair = ledger_pair(local, peer);

	if (!strcmp(counter, "drop_reply_limit")) {
		pair->replies_dropped = true;
	} else if (!strcmp(counter, "drop_partial")) {
		sim_require(ledger_may_be_forgotten(local, peer),
			    "half a message is dropped, with no restart");
	} else if (!strcmp(counter, "drop_no_port")) {
		excuse_no_port(local, peer, count);
	} else {
		size_t i = 0;

		while (strcmp(counter, causes[i].counter))
			sim_require(++i < ARRAY_SIZE(causes), "%s is no known exception", counter);
		sim_require(excuse_pair(pair, &causes[i], count) >= count,
			    "%u messages go in %s, and no fault allows that", count, counter);
	}
}

static void note_restart(const struct rdsib_session_key *key)
{
	sim_require(ledger_may_be_forgotten(address_number(&key->addr.local),
					    address_number(&key->addr.peer)),
		    "a peer that has forgotten nothing is taken to have restarted");
}

static void note_frame(const struct rdsib_session_key *key)
{
	int peer = address_number(&key->addr.peer);

	ledger_pair(peer, address_number(&key->addr.local))->frames++;
	world.work++;
	sim_require(peer / SIM_DEVICES != world.nodes[sim_host->index].denied,
		    "a frame is taken from a peer that the allow list excludes");
}

static void note_failure(const struct rdsib_session_key *key, const char *reason)
{
	static const char * const conclusive[] = {
		"silent", "stuck", "no_route", "timeout", "no_listener", "peer_denied", "denied",
	};
	struct pair *pair = ledger_pair(address_number(&key->addr.local),
					address_number(&key->addr.peer));

	pair->suspicion++;
	for (size_t i = 0; i < ARRAY_SIZE(conclusive); i++)
		pair->suspicion += strcmp(reason, conclusive[i]) ? 0 : FAILURES_TO_BE_DOWN;
}

/* Returns whether either address may have found the other down. */
bool ledger_may_be_down(int a, int b)
{
	return ledger_pair(a, b)->suspicion >= FAILURES_TO_BE_DOWN ||
	       ledger_pair(b, a)->suspicion >= FAILURES_TO_BE_DOWN;
}

void excuses_begin(void)
{
	node_observer = (struct node_observer) {
		note_drop, note_frame, note_restart, note_failure
	};
}

/* @node may lose its sessions with @peer, or with NULL all of them. */
void ledger_may_forget(const struct node *node, const struct node *peer)
{
	for (int own = 0; own < world.plan.nodes * SIM_DEVICES; own++) {
		if (node_at(own) != node)
			continue;
		for (int other = 0; other < world.plan.nodes * SIM_DEVICES; other++) {
			ledger_pair(own, other)->may_forget |= !peer || node_at(other) == peer;
			ledger_pair(other, own)->may_forget |= !peer || node_at(other) == peer;
		}
	}
}

/* The same, with whatever they hold. */
void ledger_may_evict(const struct node *node, const struct node *peer)
{
	ledger_may_forget(node, peer);
	for (int own = 0; own < ADDRESSES; own++)
		for (int other = 0; other < ADDRESSES; other++)
			if ((own == FLOATING || node_at(own) == node) &&
			    (!peer || node_at(other) == peer))
				ledger_pair(own, other)->may_evict = true;
}

/* Nothing counts what a node held when it crashed, sent or received. */
void ledger_crash(const struct node *node)
{
	ledger_may_forget(node, NULL);
	for (int from = 0; from < ADDRESSES; from++)
		for (int to = 0; to < ADDRESSES; to++)
			for_each_in_pair(message, ledger_pair(from, to))
				if (message->from->home == node || to == FLOATING ||
				    node_at(to) == node)
					message->excuses |= EXCUSE_CRASH;
}

/* A socket of @endpoint has closed, and the module has counted so many messages unread. */
void ledger_unread(struct endpoint *endpoint, u32 count)
{
	endpoint->dropped_unread += count;
	for (int from = 0; count && from < ADDRESSES; from++)
		for_each_in_pair(message, ledger_pair(from, endpoint->address))
			if (message->to == endpoint)
				message->excuses |= EXCUSE_UNREAD;
}

void ledger_event(const struct program *program, const struct rdsib_event *event)
{
	int own = program->endpoint->address, peer;
	struct in6_addr addr;

	if (event->type == RDSIB_EVENT_OVERFLOW) {
		sim_require(event->count &&
			    (sim_host->failed_allocations || program->sock.sk->errors_refused),
			    "events are lost with no cause");
		return;
	}
	memcpy(&addr, event->addr, sizeof(addr));
	peer = address_number(&addr);
	sim_trace("port %u has event %u of %s, for %u messages", program->endpoint->name.port,
		  event->type, sim_address_text(&addr), event->count);
	if (event->type == RDSIB_EVENT_PEER_RESTARTED || event->type == RDSIB_EVENT_EVICTED)
		sim_require(ledger_may_be_forgotten(own, peer),
			    "a socket is told of a loss that never was");
	if (event->type == RDSIB_EVENT_NO_PORT)
		sim_require(ledger_pair(own, peer)->dropped, "a bound port is reported empty");
}
