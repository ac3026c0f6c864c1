// SPDX-License-Identifier: GPL-2.0
/*
 * Writes the fuzzers' first inputs into the folders "peer" and "handshake". It runs each script
 * too, and fails unless that raises the counter for which the script was written.
 */

#include <err.h>
#include <stdio.h>

#include "fuzz/fuzz.h"
#include "legacy/hostile.h"

struct seed {
	const char *counter;
	struct setup setup;
	const struct step *steps;
	size_t size;
};

#define STEPS(...) \
	(const struct step[]) { __VA_ARGS__ }, sizeof((const struct step[]) { __VA_ARGS__ })
#define SAY(code, ...)		{ DO_CONTROL, RDSIB_##code, __VA_ARGS__ }
#define PACKET(kind, ...)	{ DO_PACKET, PACKET_##kind, __VA_ARGS__ }
#define REQUEST(kind, ...)	{ DO_REQUEST, RDSIB_OP_##kind - 1, __VA_ARGS__ }
#define OPERATE(kind, ...)	{ DO_OPERATE, RDSIB_OP_##kind - 1, __VA_ARGS__ }
#define STEP(kind, ...)		{ DO_STEP, RDSIB_OP_##kind - 1, __VA_ARGS__ }
#define ANSWER(...)		{ DO_FRAMED_RESULT, 0, __VA_ARGS__ }
#define MIB(count)		(13 << 12 | 128 * (count))
#define WAIT(ms)		{ DO_WAIT, .size = (ms) }
#define RESULTS			{ DO_RESULT, .flags = MOVE_BEFORE, .repeats = 1 }
#define ANSWERS			ANSWER(.repeats = 1)
#define RELEASED		.missing_features = FABRIC_NEW_FEATURES
#define NOTE(kind, ...)		{ DO_NOTE, RDSIB_NOTE_##kind, __VA_ARGS__ }
#define JOINS			{ DO_JOIN }, { DO_JOIN, .target = 1 }
#define BY_RDMA			.copy_order = 1
#define BIG_FRAMES		.node_packet_order = 4, .peer_packet_order = 4

static const struct seed seeds[] = {
	{ "rx_messages", {}, STEPS(PACKET(FIRST, HOLD, .size = 5),
				   PACKET(FIRST, IN_BULK | ACK_AT_ONCE, 1, 2000),
				   { DO_RECEIVE }, WAIT(20)) },
	{ "rx_messages", { USE_IPV6 }, STEPS(PACKET(FIRST, .size = KIB(10)),
					     PACKET(NEXT, .repeats = 2), { DO_RECEIVE }) },
	{ "rx_aborts", {}, STEPS(PACKET(FIRST, .size = KIB(10)), PACKET(NEXT), PACKET(ABORT)) },
	{ "rx_messages", { BIG_FRAMES }, STEPS(SAY(GRANT_ASK, .size = KIB(300)),
					       PACKET(FIRST, .size = KIB(260)),
					       PACKET(NEXT, .repeats = 4),
					       PACKET(RELEASE, .size = KIB(40))) },
	{ "grants_given", {}, STEPS(SAY(GRANT_ASK, .size = KIB(300)),
				    PACKET(FIRST, .size = KIB(300)), PACKET(ABORT)) },
	{ "grants_deferred", { SMALL_BUDGETS },
	  STEPS(SAY(GRANT_ASK, .size = MIB(15)), { DO_CONNECT, .target = 1 },
		SAY(GRANT_ASK, .size = MIB(2)), WAIT(100)) },
	{ "rx_pings", {}, STEPS(PACKET(FIRST, .target = 3, .repeats = 2)) },
	{ "drop_no_port", {}, STEPS(PACKET(FIRST, WITH_REPORT | WITH_COOKIE, 2)) },
	{ "regions_undelivered", {}, STEPS(PACKET(NO_PORT, WITH_COOKIE, .amount = 2),
					   { DO_RECEIVE }) },
	{ "tx_unstall", {}, STEPS(PACKET(FIRST, .size = 3000, .repeats = 2), { DO_RECEIVE }) },
	{ "fail_bad_stall", {}, STEPS(PACKET(FIRST, .size = 4000, .repeats = 255)) },
	{ "tx_stall_ports", { SMALL_BUDGETS, .rcvbuf_order = 7, BIG_FRAMES },
	  STEPS(PACKET(FIRST, HURRY, .size = KIB(60), .repeats = 6), { DO_RECEIVE }, WAIT(50)) },
	{ "send_refused_stalled", {}, STEPS(SAY(STALL), { DO_SEND }, SAY(UNSTALL),
					    SAY(STALL_PORTS), SAY(UNSTALL_PORTS)) },
	{ "ring_shrunk", {}, STEPS(PACKET(FIRST, HURRY, 2, .repeats = 12), WAIT(3000),
				   { DO_REPLAY, .flags = EMPTY, .repeats = 2 }) },
	{ "tx_frames_empty", {}, STEPS(SAY(SHRINK)) },
	{ "tx_aborts", { .manners = NO_CREDITS },
	  STEPS({ DO_SEND, .size = KIB(40) }, { DO_MANNERS }, SAY(ACK, HURRY),
		{ DO_MANNERS, .flags = NO_CREDITS }, { DO_CANCEL }, { DO_MANNERS }, SAY(ACK)) },
	{ "tx_messages", { .manners = NO_GRANTS, BIG_FRAMES },
	  STEPS({ DO_SEND, .size = KIB(257) }, SAY(GRANT), WAIT(1)) },
	{ "acks_by_word", { .manners = NO_ACKS }, STEPS({ DO_ACK_WORD }, WAIT(100)) },
	{ "rx_operations", { RELEASED },
	  STEPS(REQUEST(WRITE, HURRY, .size = 100), REQUEST(READ, HURRY | FROM_END, .size = 200),
		REQUEST(FETCH_ADD, FROM_END), REQUEST(COMPARE_SWAP)) },
	{ "operations_refused", {}, STEPS(REQUEST(READ, .target = 2, .size = 8), { DO_TAKE_BACK },
					  REQUEST(WRITE, .size = 8)) },
	{ "rx_operations", {}, STEPS({ DO_LEND, LOAN_TO_ANYBODY, .size = KIB(1400) },
				     REQUEST(READ, .target = 3, .size = KIB(1000)), WAIT(2),
				     { DO_TAKE_BACK, 3 }) },
	{ "operations_refused", {}, STEPS({ DO_LEND, LOAN_TO_ANYBODY, .size = KIB(1400) },
					  REQUEST(READ, .target = 3, .size = KIB(1000)),
					  { DO_TAKE_BACK, 3 }, WAIT(1)) },
	{ "operations_refused", { RELEASED }, STEPS(REQUEST(READ, HURRY, 2, 8, .repeats = 1)) },
	{ "operations_dropped", { NO_PROLOGUE, RELEASED },
	  STEPS(OPERATE(READ, .size = KIB(1025)), WAIT(1), { DO_RESULT }, { DO_DISCONNECT }) },
	{ "drop_operation_failed", { RELEASED },
	  STEPS({ DO_RESULT, .flags = MOVE_BEFORE }, { DO_RESULT, .flags = REFUSE },
		OPERATE(WRITE, OVERLAP, .size = 9), RESULTS, { DO_RECEIVE, .target = 1 }) },
	{ "sessions_closed", { RELEASED }, STEPS(RESULTS, SAY(CLOSE_SESSION), { DO_DISCONNECT }) },
	{ "rx_close_session", { PEER_LEADS, RELEASED },
	  STEPS(RESULTS, { DO_ADMINISTER, NODE_CLOSE }, SAY(CLOSE_SESSION)) },
	{ "tx_frames_replayed", { .manners = NO_ACKS }, STEPS({ DO_DISCONNECT }, WAIT(200)) },
	{ "rx_frames_duplicate", {}, STEPS(PACKET(FIRST), { DO_CONNECT }, { DO_REPLAY }) },
	{ "drop_partial", {}, STEPS(PACKET(FIRST, .size = KIB(9)),
				    { DO_CONNECT, RESTARTED_PEER }) },
	{ "fail_no_session", {}, STEPS({ DO_CONNECT, FORGETFUL_PEER }) },
	{ "reject_token", {}, STEPS({ DO_CONNECT, .flags = WRONG_TOKEN }) },
	{ "failovers", {}, STEPS(SAY(ADDRESSES), { DO_CONNECT, .flags = SECOND_PATH },
				 SAY(ADDRESSES), { DO_DISCONNECT }, WAIT(200)) },
	{ "rx_stall", { NO_PROLOGUE, NO_GREETING },
	  STEPS({ DO_CONNECT }, SAY(HELLO), SAY(STALL), SAY(READY), PACKET(FIRST)) },
	{ "fail_no_memory", { PREEMPT | UNPRIVILEGED },
	  STEPS(PACKET(FIRST, HOLD), { DO_FAIL_ALLOCATIONS, 1 }, PACKET(FIRST),
		{ DO_FAIL_ALLOCATIONS }, { DO_CONNECT }, { DO_REPLAY }) },
	{ "fail_silent", { .manners = NO_HEARTBEATS | NO_LEAVING },
	  STEPS(ANSWERS, { DO_CLOSE }, WAIT(3500)) },
	{ "rx_messages", {}, STEPS({ DO_RAW_FRAME, .size = 1 },
				   { RDSIB_PACKET_DATA, RDSIB_PACKET_FIRST, .amount = 0xa00f }) },
	{ "rx_stall", {}, STEPS({ DO_RAW_CONTROL, RDSIB_STALL, .size = 1 }, { 1, 2, 3, 4 }) },

	/* The peer's framed steps, and the messages that follow them. */
	{ "rx_operations", {}, STEPS(STEP(WRITE, HOLD | WITH_REST, .size = 100, .amount = 8),
				     STEP(READ, HOLD | FROM_END, .size = KIB(5)),
				     STEP(FETCH_ADD, HOLD | FROM_END), STEP(COMPARE_SWAP)) },
	{ "rx_messages", {}, STEPS(STEP(WRITE, HOLD | IN_BULK | FROM_END, .size = 2000),
				   PACKET(FOLLOWER, .size = KIB(5)), PACKET(NEXT),
				   { DO_RECEIVE }) },
	{ "operations_refused", {}, STEPS(STEP(WRITE, HOLD | FROM_END, .size = 9, .skew = 1),
					  PACKET(FOLLOWER, .size = 77), STEP(READ, 0, 1, 8),
					  STEP(READ, FROM_END, .size = 8, .skew = 1),
					  STEP(READ, 0, 2, 8, .repeats = 1), { DO_RECEIVE }) },
	{ "rx_operations", {}, STEPS(REQUEST(WRITE, HURRY, .size = KIB(6)), REQUEST(FETCH_ADD),
				     STEP(READ, .size = 8), { DO_TAKE_BACK },
				     STEP(WRITE, .size = 8)) },
	{ "fail_bad_credit", { .manners = NO_CREDITS },
	  STEPS(STEP(FETCH_ADD, HOLD, .repeats = 40), STEP(FETCH_ADD),
		STEP(FETCH_ADD, HOLD, .repeats = 40), STEP(FETCH_ADD)) },
	{ "fail_bad_credit", { .manners = NO_CREDITS },
	  STEPS({ DO_LEND, LOAN_TO_PEER, .size = KIB(64) },
		STEP(READ, HOLD, 3, KIB(64), .repeats = 42), STEP(READ, 0, 3, KIB(64))) },
	{ "tx_frames_replayed", { .manners = NO_ACKS },
	  STEPS(STEP(READ, 0, 2, 8), { DO_CONNECT }, { DO_REPLAY }, STEP(READ, .size = KIB(6)),
		{ DO_CONNECT, RESTARTED_PEER }) },
	{ "rx_operations", { .manners = NO_CREDITS },
	  STEPS(STEP(READ, .size = 8), { DO_CONNECT, .amount = RDSIB_FEATURE_FRAMED_OPS }) },
	{ "fail_bad_frame", { RELEASED }, STEPS(STEP(FETCH_ADD), ANSWER(), PACKET(FOLLOWER)) },
	{ "fail_bad_frame", {}, STEPS(STEP(WRITE, WRONG_DATA, .size = KIB(5), .amount = 8),
				      STEP(READ, .size = KIB(65)), PACKET(FOLLOWER, WITH_COOKIE)) },

	/* The node's framed steps, and results in frames. */
	{ "tx_operations_framed", {},
	  STEPS(ANSWER(HOLD, .size = 60), ANSWER(IN_BULK), ANSWER(), OPERATE(READ, .size = KIB(9)),
		ANSWER(.repeats = 2), { DO_RECEIVE }, { DO_RECEIVE, .target = 1 }) },
	{ "drop_operation_failed", {}, STEPS(ANSWERS, OPERATE(WRITE, OVERLAP, .size = KIB(5)),
					     ANSWER(REFUSE, .repeats = 3), { DO_RECEIVE }) },
	/* The write's message has left, and a cancel comes before the result. */
	{ "drop_operation_failed", {}, STEPS(ANSWERS, OPERATE(WRITE, .size = 10), WAIT(20),
					     { DO_CANCEL }, { DO_CANCEL, .target = 1 }) },
	{ "operations_dropped", {}, STEPS(ANSWER(.size = 10), { DO_CANCEL, .target = 1 },
					  { DO_RECEIVE, .target = 1 }, ANSWERS) },
	{ "operations_dropped", {}, STEPS({ DO_CONNECT }, ANSWER(), { DO_CONNECT, RESTARTED_PEER },
					  ANSWER()) },
	{ "fail_bad_sequence", {}, STEPS(ANSWER(.amount = 1)) },
	{ "fail_bad_sequence", {}, STEPS(ANSWER(.target = 1)) },
	{ "fail_bad_control", {}, STEPS({ DO_RESULT }) },
	{ "tx_operations_framed", { BY_RDMA },
	  STEPS(ANSWER(MOVE_BEFORE, .repeats = 1), OPERATE(WRITE, .size = KIB(20)), WAIT(1),
		ANSWER(MOVE_AFTER), { DO_RECEIVE, .target = 1 }) },
	/* A close does not wait for the unanswered steps of the other socket. */
	{ "drop_cancelled", {}, STEPS(OPERATE(READ, .size = KIB(65))) },

	/* Only results may follow a CLOSE. */
	{ "tx_close_session", {}, STEPS(SAY(CLOSE_SESSION), ANSWERS, WAIT(20), { DO_DISCONNECT }) },
	{ "fail_bad_sequence", {}, STEPS(SAY(CLOSE_SESSION), STEP(FETCH_ADD)) },
	{ "fail_bad_sequence", {}, STEPS(SAY(CLOSE_SESSION), PACKET(FIRST)) },
	{ "rx_operations", { PEER_LEADS }, STEPS(ANSWERS, { DO_ADMINISTER, NODE_CLOSE },
						 STEP(READ, .size = 8), SAY(CLOSE_SESSION)) },

	/* Receipts, in both directions. */
	{ "drop_no_port", {}, STEPS(PACKET(FIRST, WITH_RECEIPT), PACKET(FIRST, WITH_RECEIPT, 2),
				    PACKET(FIRST, WITH_RECEIPT, .size = KIB(5)), PACKET(NEXT),
				    { DO_CONNECT }) },
	{ "fail_bad_ack", {}, STEPS({ DO_SEND, 0, WITH_RECEIPT, .repeats = 3 },
				    SAY(RECEIPTS, .size = 2), SAY(RECEIPTS, .amount = 0x55),
				    { DO_RECEIVE }, SAY(RECEIPTS, .skew = 1)) },
	{ "drop_cancelled", {}, STEPS({ DO_SEND, 0, WITH_RECEIPT }, { DO_CANCEL }, SAY(RECEIPTS),
				      { DO_SEND, 0, WITH_RECEIPT }, { DO_CONNECT, RESTARTED_PEER },
				      { DO_RECEIVE }) },

	/* Watches and members. */
	{ "rx_notes", {}, STEPS({ DO_WATCH }, NOTE(PORT), NOTE(PORT, .size = RDSIB_DOWN_CLOSED),
				NOTE(RESET), { DO_WATCH, .flags = UNDO }, { DO_RECEIVE }) },
	{ "notes_refused", {}, STEPS(NOTE(WATCH), { DO_CLOSE }, { DO_CLOSE }, NOTE(UNWATCH),
				     NOTE(UNWATCH)) },
	{ "tx_notes", {}, STEPS(NOTE(WATCH, NOT_TAKEN, .amount = 1, .repeats = 80), NOTE(TAKEN)) },
	{ "fail_bad_credit", { BIG_FRAMES }, STEPS(NOTE(WATCH, HOLD, .amount = 1, .repeats = 64),
						   NOTE(TAKEN)) },
	{ "fail_bad_ack", {}, STEPS(NOTE(TAKEN, .skew = 1)) },
	{ "fail_bad_frame", { RELEASED }, STEPS({ DO_WATCH }, NOTE(WATCH), PACKET(GROUP)) },
	{ "rx_group_messages", {},
	  STEPS(JOINS, PACKET(GROUP, WITH_RECEIPT, .size = 9), PACKET(GROUP, .size = KIB(5)),
		PACKET(NEXT, .target = TO_GROUP_PORT), { DO_JOIN, .flags = UNDO },
		{ DO_RECEIVE }) },
	{ "fail_bad_stall", {}, STEPS(JOINS, PACKET(GROUP, .size = 4000, .repeats = 255)) },
	{ "drop_member_gone", { USE_IPV6 },
	  STEPS(JOINS, NOTE(JOIN), NOTE(JOIN, .target = 1), { DO_SEND, 0, TO_GROUP | WITH_RECEIPT },
		SAY(STALL), { DO_SEND, 0, TO_GROUP }, NOTE(LEAVE, .size = RDSIB_DOWN_LEFT),
		{ DO_SEND, 0, TO_GROUP }, NOTE(RESET), { DO_RECEIVE }) },
	{ "notes_refused", {}, STEPS(JOINS, NOTE(JOIN, .amount = 1, .repeats = 255),
				     NOTE(JOIN, .target = 1)) },
	{ "rx_notes", { UNPRIVILEGED }, STEPS(JOINS, NOTE(JOIN, AS_HINT), NOTE(JOIN, .size = 8),
					      NOTE(JOIN, OTHER_GROUP, .repeats = 3),
					      { DO_MANNERS, .flags = NO_HEARTBEATS }, WAIT(3500),
					      NOTE(RESET_DONE)) },
};

static void write_input(const char *folder, int number, const void *data, size_t size)
{
	char path[32];
	FILE *file;

	snprintf(path, sizeof(path), "%s/seed-%02d", folder, number);
	file = fopen(path, "w");
	if (!file || fwrite(data, size, 1, file) != 1 || fclose(file))
		err(1, "%s", path);
}

static bool has_counted(const char *counter)
{
	for (int i = 0; i < RDSIB_STAT_COUNT; i++)
		if (!strcmp(rdsib_counter_name(i), counter))
			return script_counters[i];
	return false;
}

/* Returns whether the script does what it was written for. */
static bool write_script(int number, const struct seed *seed)
{
	u8 script[MAX_STEPS * sizeof(struct step)];
	size_t size = sizeof(seed->setup) + seed->size;

	memcpy(script, &seed->setup, sizeof(seed->setup));
	memcpy(script + sizeof(seed->setup), seed->steps, seed->size);
	write_input("peer", number, script, size);
	script_run(script, size);
	if (has_counted(seed->counter))
		return true;
	warnx("script %d does not raise %s", number, seed->counter);
	return false;
}

static void write_handshakes(void)
{
	struct rdsib_wire_request request;
	struct rdsib_wire_answer answer;

	rdsib_request_encode(&request, &(struct rdsib_request) { 1, 2, 3 });
	write_input("handshake", 0, &request, sizeof(request));
	for (int why = RDSIB_ACCEPT; why <= RDSIB_REJECT_TOKEN; why++) {
		rdsib_answer_encode(&answer, why, 1);
		write_input("handshake", 1 + why, &answer, sizeof(answer));
	}
}

/* These are a greeting, a header, a bad ack, and for each setup a script with every action. */
static void write_legacy_scripts(void)
{
	static const u8 greeting[32] = { [8] = 4, 1, 0, 3 }, header[48] = { [32] = 3, [36] = 1 };
	struct hostile_step steps[1 + 2 * HOSTILE_ACTIONS] = {};
	const struct hostile_step bad_ack[] = {
		{}, { HOSTILE_SEND }, { HOSTILE_ACK, 0x40, .twist = TWIST_ACK, .amount = 1 },
	}, grown[] = {
		{}, { HOSTILE_MESSAGE, .size = 8, .twist = TWIST_CARRIED, .amount = 1 },
	}, repeated[] = {
		{}, { HOSTILE_MESSAGE, .size = 8, .twist = TWIST_REPEAT },
	};

	write_input("legacy", 0, greeting, sizeof(greeting));
	write_input("legacy", 1, header, sizeof(header));
	write_input("legacy", 2, bad_ack, sizeof(bad_ack));
	write_input("legacy", 3, grown, sizeof(grown));
	write_input("legacy", 4, repeated, sizeof(repeated));
	for (; steps[0].action < 2 * HOSTILE_OLD; steps[0].action++) {
		for (size_t i = 1; i < ARRAY_SIZE(steps); i++)
			steps[i] = (struct hostile_step) {
				i * (steps[0].action % 12 + 1) % HOSTILE_ACTIONS, 8 * i, 0,
				16 + i, i % 11,
			};
		write_input("legacy", 5 + steps[0].action, steps, sizeof(steps));
	}
}

int main(void)
{
	bool passed = true;

	write_handshakes();
	write_legacy_scripts();
	for (size_t i = 0; i < ARRAY_SIZE(seeds); i++)
		passed &= write_script(i, &seeds[i]);
	return !passed;
}
