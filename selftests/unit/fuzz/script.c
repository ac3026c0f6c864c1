// SPDX-License-Identifier: GPL-2.0
/* One input: the node loads, the script runs, and the node unloads. */

#include "fuzz/fuzz.h"

/* These keep one input short. */
#define MAX_BYTES	(3 * SZ_1M)
#define MAX_WAIT_NS	(45 * NSEC_PER_SEC)
#define MAX_REPEATS	400
/* A node that passes either of these hangs. */
#define MAX_EVENTS	1000000
#define MAX_NS		(MAX_WAIT_NS + 60 * NSEC_PER_SEC)

struct setup setup;
u64 script_counters[RDSIB_STAT_COUNT];

static struct {
	const u8 *next, *end;
	u32 bytes_left, repeats_left;
	bool ended;
} script;

/* The node dials the peer. It has lent regions, and its operations wait for their results. */
static const struct step prologue[] = {
	{ DO_LEND, LOAN_TO_PEER, HURRY, .size = KIB(6) },
	{ DO_LEND, LOAN_TO_STRANGER, .target = 1, .size = 64 },
	{ DO_LEND, LOAN_BY_MESSAGE, USE_ONCE, .size = 64 },
	{ DO_OPERATE, RDSIB_OP_READ - 1, .target = 1, .size = 100 },
	{ DO_OPERATE, RDSIB_OP_FETCH_ADD - 1, .target = 1 },
};

struct in6_addr address_of(const struct sim_host *host, int device)
{
	int number = (setup.options & PEER_LEADS) ? !host->index : host->index;

	return node_address(number, device, setup.options & USE_IPV6);
}

struct rdsib_endpoint group_of(u16 number)
{
	return node_group(number, setup.options & USE_IPV6);
}

/* Returns whether the input may still copy this much. */
bool script_afford(u32 bytes)
{
	if (bytes > script.bytes_left)
		return false;
	script.bytes_left -= bytes;
	return true;
}

static void set_tunables(struct rdsib_net_tunables *tunables)
{
	tunables->packet_size = packet_size_of(setup.node_packet_order);
	tunables->data_recv_buffers = 2 + (setup.data_ring + 2) % 8;
	tunables->data_send_buffers = 2 + (setup.send_buffers + 6) % 16;
	tunables->ctrl_recv_buffers = 4 + (setup.control_ring + 11) % 16;
	tunables->remote_copy_kb = (const u32[]) { 64, 0, 1, 2048 }[setup.copy_order % 4];
	tunables->multipath = !(setup.options & ONE_PATH);
	if (setup.options & SHORT_TIMERS) {
		tunables->peer_timeout_ms = 700;
		tunables->idle_close_s = 1;
		tunables->orphan_timeout_s = 1;
	}
}

static void shrink_budgets(void)
{
	struct rdsib_node_tunables budgets = rdsib_node_tunables;

	budgets.recv_budget_kb = 256;
	budgets.ring_budget_kb = 8;
	budgets.reassembly_budget_kb = RDSIB_MAX_MESSAGE / SZ_1K;
	node_set_budgets(&budgets);
}

static void start_node(void *done)
{
	sim_require(!node_load(), "the module does not load");
	set_tunables(node_tunables(NODE_HOST));
	if (setup.options & SMALL_BUDGETS)
		shrink_budgets();
	programs_open();
	*(bool *)done = true;
	sim_wake(done);
}

static void stop_node(void *done)
{
	programs_close();
	for (int i = 0; i < RDSIB_STAT_COUNT; i++)
		script_counters[i] = node_counter(NODE_HOST, i);
	node_unload();
	*(bool *)done = true;
	sim_wake(done);
}

static void run_on_node(void (*run)(void *done))
{
	static bool done;

	done = false;
	sim_spawn(NODE_HOST, run, &done);
	sim_wait_until(&done, done, SIM_NEVER);
}

static void pass_time(u64 ns)
{
	u64 until = min_t(u64, sim_now + ns, MAX_WAIT_NS);

	while (sim_now < until) {
		sim_sleep(min_t(u64, until - sim_now, NSEC_PER_SEC / 2));
		raw_close_failed_links();
		if (!(raw.manners & NO_HEARTBEATS))
			control_send(&(struct step) { .kind = RDSIB_HEARTBEAT });
	}
}

static void send_following_bytes(const struct step *step,
				 void (*send)(const struct step *, const u8 *, size_t))
{
	size_t len = min_t(size_t, step->size % 32 * sizeof(*step), script.end - script.next);

	send(step, script.next, len - min(len, step->amount % sizeof(*step)));
	script.next += len;
}

/* Returns whether to do it again, if the step has repeats. */
static bool act(const struct step *step)
{
	switch (step->action) {
	case DO_PACKET:
		return frame_add_packet(step);
	case DO_NOTE:
		return note_send(step);
	case DO_CONTROL:
		control_send(step);
		return raw.link;
	case DO_REQUEST:
		operation_request(step);
		return raw.link;
	case DO_RESULT:
		operation_answer(step);
		return raw.link;
	case DO_STEP:
		return operation_step(step);
	case DO_FRAMED_RESULT:
		return operation_answer_in_frame(step);
	case DO_RAW_FRAME:
		send_following_bytes(step, frame_send_raw);
		break;
	case DO_RAW_CONTROL:
		send_following_bytes(step, control_send_raw);
		break;
	case DO_REPLAY:
		frame_replay(step);
		return raw.link;
	case DO_ACK_WORD:
		control_write_ack(step);
		break;
	case DO_CONNECT:
		raw_connect(step);
		break;
	case DO_DISCONNECT:
		raw_disconnect();
		break;
	case DO_MANNERS:
		raw.manners = step->flags;
		raw.answer = step->kind % 16;
		break;
	case DO_WAIT:
		pass_time(scaled(step->size) * NSEC_PER_MSEC);
		break;
	case DO_FAIL_ALLOCATIONS:
		NODE_HOST->failing_odds = step->kind % 16;
		NODE_HOST->failing_size = scaled(step->size);
		break;
	default:
		program_start(step);
		return step->action == DO_SEND || step->action == DO_OPERATE;
	}
	return false;
}

/* A violation ends the link, and would otherwise waste the rest of the script. */
static void reconnect(void)
{
	const struct step step = { DO_CONNECT, SAME_PEER };

	raw_connect(&step);
	sim_sleep(REACTION_NS);
}

static void run_step(struct step step)
{
	bool again;

	step.action %= ACTIONS;
	sim_trace("step: action %u, kind %u, flags %#x, target %u, size %u, amount %u, skew %d",
		  step.action, step.kind, step.flags, step.target, scaled(step.size),
		  scaled(step.amount), step.skew);
	if (step.action <= DO_ACK_WORD && !raw.link)
		reconnect();
	do {
		again = act(&step) && step.repeats-- && script.repeats_left;
		script.repeats_left -= again;
		if (!(step.flags & HURRY))
			sim_sleep(REACTION_NS);
		raw_close_failed_links();
	} while (again);
	bound_check();
}

static void run_script(void *unused)
{
	struct step step;

	raw_begin();
	run_on_node(start_node);
	for (size_t i = 0; i < ARRAY_SIZE(prologue) && !(setup.options & NO_PROLOGUE); i++)
		run_step(prologue[i]);
	while (script.next < script.end) {
		memcpy(&step, script.next, sizeof(step));
		script.next += sizeof(step);
		run_step(step);
	}
	sim_sleep(REACTION_NS);
	if (!(raw.manners & NO_LEAVING))
		raw_leave();
	run_on_node(stop_node);
	script.ended = true;
}

static void build_world(void)
{
	sim_world_begin(setup.seed[0] | setup.seed[1] << 8, 2);
	sim_scheduling.preemption_odds = (setup.options & PREEMPT) ? 4 : 0;
	fabric_begin();
	fabric.honest = false;
	for (int i = 0; i < 2 * SIM_DEVICES; i++) {
		struct sim_host *host = &sim_hosts[i / SIM_DEVICES];
		struct in6_addr addr = address_of(host, i % SIM_DEVICES);

		sim_address_add(&host->devices[i % SIM_DEVICES], &addr);
	}
	areas_begin();
	bound_begin();
	lengths_begin();
	requests_begin();
}

void script_run(const u8 *data, size_t size)
{
	size_t steps = min_t(size_t, size / sizeof(struct step), MAX_STEPS);

	if (!steps)
		return;
	memcpy(&setup, data, sizeof(setup));
	script = (typeof(script)) {
		data + sizeof(setup), data + steps * sizeof(struct step), MAX_BYTES, MAX_REPEATS
	};
	build_world();
	sim_spawn(PEER_HOST, run_script, NULL);
	while (!script.ended) {
		sim_require(sim_step(MAX_NS), "a system call or the unload hangs");
		sim_require(sim_events_run < MAX_EVENTS, "the node is busy without end");
	}
	areas_audit();
}
