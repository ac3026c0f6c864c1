// SPDX-License-Identifier: GPL-2.0
/*
 * Whatever the peer sends, the node keeps to the protocol, delivers only bytes that were sent,
 * talks to an honest peer afterwards, and unloads with nothing left.
 */

#include "legacy/hostile.h"
#include "legacy/linux.h"
#include "node/node.h"

#define NODE		(&sim_hosts[0])
#define PEER		(&sim_hosts[1])
#define PORT		4000
#define HEADER		((u32)sizeof(struct linux_header))
#define REACTION_NS	(200 * NSEC_PER_USEC)
#define LOAN_BYTES	(2 * PAGE_SIZE)
#define MAX_LOANS	16
/* A repeated message has a port of its own. No twist of one byte makes another port look so. */
#define REPEATED	0x8001
#define REPEATED_MASK	0xc003
/* These keep a script short. */
#define MAX_FRAGMENTS	1536
#define MAX_SENT	(2 * SZ_1M)

static struct {
	struct hostile_step setup, step;
	struct linux_settings settings;
	struct socket sock;
	u8 *memory;
	u64 seq, own_cookie, lent_as;
	u32 loans, fragments, sent;
	u32 taken, delivered;		/* of messages, by the node's program and by the peer */
	u64 twisted_link;		/* the time at which that came up */
	u16 last_port;			/* of the message that the program took last */
	bool busy;
} script;

static u8 bytes[LINUX_LONGEST + 2 * LINUX_FRAGMENT];

static void run_task(void *run)
{
	((void (*)(void))run)();
	script.busy = false;
}

static void run_on(struct sim_host *host, void (*run)(void))
{
	u64 deadline = sim_now + 60 * NSEC_PER_SEC;

	script.busy = true;
	sim_spawn(host, run_task, run);
	while (script.busy)
		sim_require(sim_step(deadline), "a call hangs");
	sim_run_for(REACTION_NS);
}

static u32 step_length(void)
{
	return min_t(u32, script.step.size << script.step.order % 14, LINUX_LONGEST + 1);
}

/* The third is for pings, and nobody is bound to the last. */
static u16 step_port(int shift)
{
	return (const u16[]) { PORT, PORT, 0, 65535 }[script.step.ports >> shift & 3];
}

/* Returns the length to post, which is @len for an honest fragment. */
static u32 twist_fragment(struct linux_header *header, u32 len)
{
	const struct hostile_step *step = &script.step;
	u64 amount = (u64)step->amount << (step->flags >> 6) * 16;

	switch (step->twist % TWIST_CHOICES) {
	case TWIST_SEQ:
		be64_add_cpu(&header->seq, amount);
		break;
	case TWIST_ACK:
		be64_add_cpu(&header->ack, amount);
		break;
	case TWIST_LEN:
		header->len = htonl(be32_to_cpu(header->len) + amount);
		break;
	case TWIST_CARRIED:
		return clamp_t(int, len + step->amount * (step->flags & 0x40 ? 32 : 1), 0,
			       2 * LINUX_FRAGMENT);
	case TWIST_BYTE:
		((u8 *)header)[step->at % HEADER] ^= step->amount;
		break;
	case TWIST_CHECKSUM:
		header->checksum = step->amount;
	}
	return len;
}

/* Each fragment of a message is filled with one byte of its own. @map is NULL for a message. */
static void post_fragments(struct linux_header header, const u8 *map)
{
	u32 len = be32_to_cpu(header.len), count = max(DIV_ROUND_UP(len, LINUX_FRAGMENT), 1);
	enum hostile_twist twist = script.step.twist % TWIST_CHOICES;

	if (twist != TWIST_NONE && twist <= TWIST_STOP)
		script.twisted_link = linux_node.up_since;
	for (u32 i = 0; i < count && script.fragments < MAX_FRAGMENTS; i++) {
		bool twisted = i == script.step.at % count;
		u32 carried = HEADER + min(len - i * LINUX_FRAGMENT, LINUX_FRAGMENT);
		struct linux_header posted = header;
		u32 honest = carried;

		if (twisted && twist == TWIST_STOP)
			return;
		posted.ack = cpu_to_be64(linux_node.on.ack);
		carried = twisted ? twist_fragment(&posted, carried) : carried;
		posted.checksum = linux_checksum(&posted) ^ (twisted && twist == TWIST_CHECKSUM);
		memset(bytes, ++script.fragments, carried);
		/* One that has grown on its way is damaged. */
		bytes[0] ^= carried > honest;
		if (map)
			memcpy(bytes, map + i * LINUX_FRAGMENT, LINUX_FRAGMENT);
		if (!linux_post(&posted, bytes, carried)) {
			script.twisted_link = linux_node.up_since;
			sim_sleep(REACTION_NS);
		}
	}
}

static void post_message(void)
{
	bool repeats = script.step.twist % TWIST_CHOICES == TWIST_REPEAT;
	u16 from = repeats ? REPEATED + 4 * script.fragments : step_port(0);
	struct linux_header header = {
		cpu_to_be64(++script.seq), 0, htonl(step_length()), htons(from),
		htons(step_port(2)), script.step.flags & 6, script.step.ports >> 4,
		.extension_type = script.step.flags >> 3 & 7,
		.extension = { htonl(script.lent_as), htonl(script.lent_as >> 32) },
	};
	u64 link = linux_node.up_since;

	post_fragments(header, NULL);
	if (repeats && step_length() <= LINUX_FRAGMENT && linux_node.up_since == link)
		post_fragments(header, NULL);
}

/* The step's size is the bits of every so many bytes. */
static u8 map_byte(u32 index)
{
	return (index % BIT(script.step.order % 14)) ? 0 : script.step.size;
}

static void post_map(void)
{
	u8 map[LINUX_MAP_BYTES];

	for (u32 i = 0; i < LINUX_MAP_BYTES; i++)
		map[i] = map_byte(i);
	post_fragments((struct linux_header) { .len = htonl(LINUX_MAP_BYTES), .flags = LINUX_MAP },
		       map);
}

static void post_ack(void)
{
	post_fragments((struct linux_header) { .credits = script.step.size }, NULL);
}

static int send_with(u32 len, u16 port, int type, const void *cmsg, size_t cmsg_len)
{
	u64 control[16];
	struct node_message call = {
		{ script.settings.path.local, 0, port }, { { bytes, len } }, control,
		.flags = MSG_DONTWAIT,
	};

	if (cmsg)
		node_add_cmsg(&call, type, cmsg, cmsg_len);
	return node_send(&script.sock, &call);
}

static void send_plain(void)
{
	if (script.sent < MAX_SENT)
		script.sent += max(send_with(step_length(), step_port(0), 0, NULL, 0), 0);
}

static void lend(void)
{
	struct rds_get_mr_args args = {
		{ (unsigned long)script.memory, LOAN_BYTES }, (unsigned long)&script.own_cookie,
		script.step.flags & 1 ? RDS_RDMA_USE_ONCE : 0,
	};

	if (script.loans++ < MAX_LOANS)
		send_with(0, step_port(0), RDS_CMSG_RDMA_MAP, &args, sizeof(args));
}

static void operate(void)
{
	struct rds_iovec own = { (unsigned long)script.memory + LOAN_BYTES, script.step.size + 1 };
	struct rds_rdma_args args = {
		script.step.amount, { 0, own.bytes }, (unsigned long)&own, 1, script.step.flags,
	};
	struct rds_atomic_args atomic = { .local_addr = own.addr, .flags = script.step.flags };

	if (script.step.order % 8 == 7)
		send_with(0, PORT, RDS_CMSG_ATOMIC_FADD, &atomic, sizeof(atomic));
	else
		send_with(script.step.at, PORT, RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
}

static u8 *find_lent(u32 rkey, u64 addr, u32 len)
{
	return rkey & 1 ? NULL : bytes;
}

static void free_region(void)
{
	struct rds_free_mr_args args = { script.own_cookie };

	node_set_option(&script.sock, RDS_FREE_MR, &args, sizeof(args));
}

static void read_all(void)
{
	struct node_message call = { .parts = { { bytes, sizeof(bytes) } } };
	int len;

	while (call.flags = MSG_DONTWAIT, (len = node_receive(&script.sock, &call)) >= 0) {
		sim_require(len <= LINUX_LONGEST, "a message of %d bytes is delivered", len);
		for (int at = 0; at < len; at += LINUX_FRAGMENT)
			sim_require(!memcmp(bytes + at, bytes + at + 1,
					    min_t(u32, len - at, LINUX_FRAGMENT) - 1),
				    "a message has bytes that no fragment brought");
		sim_require((call.name.port & REPEATED_MASK) != REPEATED ||
			    call.name.port != script.last_port, "a message is delivered twice");
		script.last_port = call.name.port;
		script.taken += call.name.port == PORT + 1;
	}
}

static void cancel(void)
{
	node_cancel(&script.sock, NULL);
}

static void end_session(void)
{
	node_act_on_sessions(script.step.size % 3, NULL);
}

static void starve(void)
{
	sim_host->failing_odds = script.step.size % 16;
}

static void require_map_heeded(void)
{
	bool refused = send_with(0, PORT, 0, NULL, 0) == -ENOBUFS;

	sim_require(refused == !!(map_byte(PORT / 8) & BIT(PORT % 8)), "a map is not heeded");
}

/* Returns whether the step acks far more than the node can have sent. */
static bool step_acks_too_much(void)
{
	return script.step.action % HOSTILE_ACTIONS == HOSTILE_ACK && linux_node.on.ack &&
	       script.step.twist % TWIST_CHOICES == TWIST_ACK && script.step.amount > 0 &&
	       script.step.flags >> 6;
}

static void run_step(void)
{
	static void (*const actions[])(void) = {
		post_message, post_map, post_ack, linux_drop_connection, linux_want_connection,
		send_plain, lend, operate, free_region, read_all, cancel, end_session, starve,
	};
	enum hostile_action action = script.step.action % HOSTILE_ACTIONS;
	u64 maps = node_counter(NODE, RDSIB_STAT_rx_congestion_maps), link = linux_node.up_since;
	bool must_break = step_acks_too_much() && script.fragments < MAX_FRAGMENTS &&
			  !NODE->failed_allocations;

	static_assert(ARRAY_SIZE(actions) == HOSTILE_ACTIONS);
	sim_trace("step %d", action);
	run_on(action < HOSTILE_SEND ? PEER : NODE, actions[action]);
	sim_require(!must_break || linux_node.state != LINUX_UP || linux_node.up_since != link,
		    "an ack of what was never sent is taken");
	if (action == HOSTILE_WAIT)
		sim_run_for(step_length() * 4 * NSEC_PER_USEC);
	if (action == HOSTILE_MAP && script.twisted_link != link && linux_node.up_since == link &&
	    linux_node.state == LINUX_UP && !NODE->failing_odds && !script.sent &&
	    node_counter(NODE, RDSIB_STAT_rx_congestion_maps) == maps + 1)
		run_on(NODE, require_map_heeded);
}

static void note_delivery(const struct linux_message *message)
{
	script.lent_as = message->cookie ?: script.lent_as;
	script.delivered += message->to == PORT + 1;
}

static void ignore_resend(const struct linux_message *message, bool discarded)
{
}

static void start_peer(void)
{
	fabric_adapter_of(sim_host)->find_lent = find_lent;
	linux_start(&script.settings);
	if (!(script.setup.action & HOSTILE_NODE_DIALS))
		linux_want_connection();
}

static void start_node(void)
{
	struct rdsib_endpoint name = { script.settings.path.peer, 0, PORT };
	struct rdsib_node_tunables budgets;

	sim_require(!node_load() && !node_set_linux_peers(true) && !node_socket(&script.sock) &&
		    !node_bind(&script.sock, &name), "the node does not start");
	script.sock.sk->sk_sndbuf = 2 * MAX_SENT;
	script.sock.sk->sk_rcvbuf >>= script.setup.size % 12;
	script.memory = sim_user_pages(sim_host, 2 * LOAN_BYTES);
	budgets = rdsib_node_tunables;
	budgets.recv_budget_kb = 256;
	budgets.ring_budget_kb = script.setup.order;
	budgets.reassembly_budget_kb = 512;
	if (script.setup.action & HOSTILE_SMALL_BUDGETS)
		node_set_budgets(&budgets);
	if (script.setup.action & HOSTILE_NODE_DIALS)
		send_with(0, PORT, 0, NULL, 0);
}

static void greet_from_peer(void)
{
	struct linux_message *message = linux_message_alloc();

	*message = (struct linux_message) { .from = PORT + 1, .to = PORT, .data = bytes };
	linux_send(message);
}

static void greet_from_node(void)
{
	read_all();
	send_with(0, PORT + 1, 0, NULL, 0);
}

static void meet_honest_peer(void)
{
	sim_trace("an honest peer takes over");
	NODE->failing_odds = 0;
	node_crash(PEER);
	script.settings.mute = false;
	script.taken = 0;
	script.delivered = 0;
	run_on(PEER, start_peer);
	for (int tries = 0; !script.taken || !script.delivered; tries++) {
		sim_require(tries < 40, "the node does not talk to an honest peer afterwards");
		run_on(PEER, greet_from_peer);
		sim_run_for(NSEC_PER_MSEC << min(tries, 10));
		run_on(NODE, greet_from_node);
	}
}

static void stop_node(void)
{
	node_close(&script.sock);
	node_unload();
}

void hostile_run(const u8 *input, size_t size)
{
	const size_t step = sizeof(script.step);

	if (size < step)
		return;
	memset(&script, 0, sizeof(script));
	memcpy(&script.setup, input, step);
	script.settings = (struct linux_settings) {
		{ node_address(1, 0, false), node_address(0, 0, false) }, 0,
		script.setup.action & HOSTILE_OLD, script.setup.action & HOSTILE_CREDITS, true,
		LINUX_LEAST_RING, note_delivery, ignore_resend,
	};
	sim_world_begin(1, 2);
	fabric_begin();
	fabric.honest = false;
	sim_address_add(&NODE->devices[0], &script.settings.path.peer);
	sim_address_add(&PEER->devices[0], &script.settings.path.local);
	run_on(PEER, start_peer);
	run_on(NODE, start_node);
	sim_run_for(100 * NSEC_PER_MSEC);
	for (size_t at = step; at + step <= size; at += step) {
		memcpy(&script.step, input + at, step);
		run_step();
	}
	meet_honest_peer();
	run_on(NODE, stop_node);
}
