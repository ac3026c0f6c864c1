// SPDX-License-Identifier: GPL-2.0
/* Operations that overlap take effect in the order sent, as they do in a model. */
#include <stdio.h>
#include <string.h>

#include "lib/netem.h"
#include "lib/system.h"
#include "lib/ways.h"

#define SIZE		(32 * KIB)
/* The second cookie opens the same memory as the first, from this offset on. */
#define SECOND_START	1000
/* Operations that overlap meet at NEAR. One that is to keep clear goes to FAR. */
#define NEAR		(8 * KIB)
#define FAR		(24 * KIB)
#define MAX_PIECES	6
#define CHAIN		24
#define ADDEND		0x0102030405060708
/* A slow kernel needs a longer peer_timeout_ms, and ack timeouts go by powers of two. */
#define STRETCH		(scaled(1) > 1 ? 4 : 1)
#define DELAY_MS	(30 * STRETCH)
#define ACK_TIMEOUT_MS	(67 * STRETCH)

enum kind { READ, WRITE, ATOMIC, KINDS };
/* These are values of remote_copy_kb. MIXED frames only the shortest of the shapes below. */
enum way { BY_RDMA = 0, MIXED = 3, FRAMED = MAX_FRAMED / KIB };
enum overlap { IN_REGION = 1, IN_LOCAL = 2, TWO_COOKIES = 4 };

static const char *const kind_names[] = { "read", "write", "atomic" };

/* A transfer begins @lead bytes before the meeting point. By RDMA, each piece is a step. */
struct shape {
	size_t lead, len, pieces;
};

static const struct shape same_start[] = { { 0, 4096, 1 }, { 0, 4096, 1 } };
static const struct shape staggered[] = { { 5001, 6006, MAX_PIECES }, { 13, 3001, 1 } };
static const struct shape short_first[] = { { 13, 3001, 1 }, { 5001, 6006, MAX_PIECES } };

struct step {
	enum kind kind;
	size_t local, remote;	/* offsets of the meeting point */
	struct shape shape;
	bool second_cookie;
};

struct stage {
	struct scene scene;
	struct region second;
	enum way way;
	struct watch sent, framed, reconnects;
	unsigned int steps, short_steps;
};

static struct {
	uint8_t local[SIZE], remote[SIZE];
} model;

static struct stage open_stage(enum node node, enum way way)
{
	struct scene s = open_scene(node, SIZE);
	struct buffer tail = part(s.region.memory, SECOND_START, SIZE - SECOND_START);

	set_sysctl(HERE, "remote_copy_kb", way);
	exchange(s.user, s.region.owner);
	return (struct stage){
		.scene = s,
		.second = get_region(s.region.owner, tail, 0),
		.way = way,
		.sent = watch(HERE, "tx_operations"),
		.framed = watch(HERE, "tx_operations_framed"),
		.reconnects = watch_session(s.user, s.region.owner.addr, "reconnects"),
	};
}

/* Every READ is now slow enough for soft-RoCE to think of sending it again. */
static struct stage open_distant_stage(enum way way)
{
	struct stage stage;
	char options[32];
	int64_t start_ms;

	prepare_netem();
	set_ack_timeout(PEER, ACK_TIMEOUT_MS);
	stage = open_stage(PEER, way);
	snprintf(options, sizeof(options), "delay %dms", DELAY_MS);
	set_netem(options);
	start_ms = now_ms();
	exchange(stage.scene.user, stage.scene.region.owner);
	CHECK_GE(now_ms() - start_ms, 2 * DELAY_MS);
	return stage;
}

static void close_stage(const struct stage *stage)
{
	CHECK_EQ(rise(stage->sent), stage->steps);
	if (stage->second.owner.node == PEER)
		CHECK_EQ(rise(stage->framed), stage->short_steps);
	CHECK_EQ(rise(stage->reconnects), 0);
}

static void apply_to_model(struct step step)
{
	uint8_t *local = model.local + step.local, *remote = model.remote + step.remote;
	const size_t lead = step.shape.lead;
	uint64_t word;

	if (step.kind == READ) {
		memcpy(local - lead, remote - lead, step.shape.len);
	} else if (step.kind == WRITE) {
		memcpy(remote - lead, local - lead, step.shape.len);
	} else {
		memcpy(&word, remote, sizeof(word));
		memcpy(local, &word, sizeof(word));
		word += ADDEND;
		memcpy(remote, &word, sizeof(word));
	}
}

/* The result points into @pieces. */
static struct operation operation_for(const struct stage *stage, struct step step,
				      struct rds_iovec *pieces)
{
	const struct region region = step.second_cookie ? stage->second : stage->scene.region;
	const size_t offset = step.remote - (step.second_cookie ? SECOND_START : 0);
	const struct shape shape = step.shape;
	const size_t piece = shape.len / shape.pieces;
	struct operation operation;
	struct buffer local;

	if (step.kind == ATOMIC)
		return fetch_add(region, offset, ADDEND, part(stage->scene.local, step.local, 8));
	local = part(stage->scene.local, step.local - shape.lead, shape.len);
	operation = (step.kind == READ ? read_from : write_to)(region, offset - shape.lead, local);
	for (size_t i = 0; i < shape.pieces; i++)
		pieces[i] = part(local, i * piece, piece).vec;
	operation.transfer.local_vec_addr = (uintptr_t)pieces;
	operation.transfer.nr_local = shape.pieces;
	return operation;
}

static void start_step(struct stage *stage, struct step step)
{
	struct rds_iovec pieces[MAX_PIECES];
	struct operation operation = operation_for(stage, step, pieces);
	struct message message;

	operation.flags |= RDS_RDMA_SILENT;
	message = message_for(operation, stage->steps++);
	message.len = 0;
	post(stage->scene.user, message);
	stage->short_steps += step.kind == ATOMIC || step.shape.len <= (size_t)stage->way * KIB;
}

static void compare(struct buffer memory, const uint8_t *want, const char *name, const char *what)
{
	size_t good = 0, bad = SIZE;

	if (digest(memory) == checksum(want, SIZE, 0))
		return;
	while (bad - good > 1) {
		size_t len = (good + bad) / 2;

		if (digest(part(memory, 0, len)) == checksum(want, len, 0))
			good = len;
		else
			bad = len;
	}
	fail("%s: byte %zu of %s is not the model's", what, good, name);
}

/* Sends all the steps at once, on fresh bytes. */
static void play(struct stage *stage, const struct step *steps, size_t count, const char *what)
{
	const struct scene s = stage->scene;
	const unsigned int first = stage->steps;

	fill(s.local, 2 * first);
	random_fill(model.local, SIZE, 2 * first);
	fill(s.region.memory, 2 * first + 1);
	random_fill(model.remote, SIZE, 2 * first + 1);
	for (size_t i = 0; i < count; i++)
		start_step(stage, steps[i]);
	for (size_t i = 0; i < count; i++) {
		CHECK_EQ(status_of(s.user, first + i), RDS_RDMA_SUCCESS);
		apply_to_model(steps[i]);
	}
	compare(s.region.memory, model.remote, "the region", what);
	compare(s.local, model.local, "the local memory", what);
}

static void play_pair(struct stage *stage, enum kind first, enum kind second, int overlap,
		      const struct shape *shapes)
{
	const struct step steps[] = {
		{ first, NEAR, NEAR, shapes[0], false },
		{ second, overlap & IN_LOCAL ? NEAR : FAR, overlap & IN_REGION ? NEAR : FAR,
		  shapes[1], overlap & TWO_COOKIES },
	};
	char what[128];

	snprintf(what, sizeof(what), "%s, then %s, sharing%s%s%s", kind_names[first],
		 kind_names[second], overlap & IN_LOCAL ? " [local memory]" : "",
		 overlap & IN_REGION ? " [the region]" : "",
		 overlap & TWO_COOKIES ? " through two cookies" : "");
	play(stage, steps, ARRAY_SIZE(steps), what);
}

static void play_every_pair(struct stage *stage, const struct shape *shapes)
{
	static const int overlaps[] = {
		IN_LOCAL, IN_REGION, IN_REGION | TWO_COOKIES, IN_LOCAL | IN_REGION,
		IN_LOCAL | IN_REGION | TWO_COOKIES,
	};

	for (size_t i = 0; i < ARRAY_SIZE(overlaps); i++)
		for (enum kind first = 0; first < KINDS; first++)
			for (enum kind second = 0; second < KINDS; second++)
				play_pair(stage, first, second, overlaps[i], shapes);
}

/* An operation must also wait for those before the one just ahead of it. */
static void play_chain(struct stage *stage, uint64_t seed)
{
	struct step steps[CHAIN];

	for (size_t i = 0; i < CHAIN; i++) {
		uint64_t dice = random_next(&seed);

		steps[i] = (struct step){
			(dice >> 8) % KINDS, dice & 1 ? NEAR : FAR, dice & 2 ? NEAR : FAR,
			dice & 4 ? same_start[0] : staggered[1], dice & 8,
		};
	}
	play(stage, steps, CHAIN, "a chain");
}

static void play_all(struct stage stage, const struct shape *shapes)
{
	play_every_pair(&stage, shapes);
	play_every_pair(&stage, staggered);
	for (uint64_t seed = 0; seed < 4; seed++)
		play_chain(&stage, seed);
	close_stage(&stage);
}

TEST_BOTH(overlapping_operations)
{
	play_all(open_stage(node, FRAMED), same_start);
}

TEST_WITHIN(overlapping_operations_by_rdma, 20)
{
	play_all(open_stage(PEER, BY_RDMA), same_start);
}

/* Each pair is played with the framed operation first, and with the other one first. */
TEST_WITHIN(overlapping_operations_mixed, 20)
{
	play_all(open_stage(PEER, MIXED), short_first);
}

TEST_WITHIN(overlapping_rdma_with_delay, 60)
{
	struct stage stage = open_distant_stage(BY_RDMA);

	play_every_pair(&stage, same_start);
	play_chain(&stage, 0);
	close_stage(&stage);
}

/* A write that is copied into its frame too early would miss what a read is yet to bring. */
TEST_WITHIN(overlapping_frames_with_delay, 40)
{
	struct stage stage = open_distant_stage(FRAMED);

	for (enum kind first = 0; first < KINDS; first++)
		for (enum kind second = 0; second < KINDS; second++)
			play_pair(&stage, first, second, IN_LOCAL, same_start);
	play_chain(&stage, 0);
	close_stage(&stage);
}

TEST_WITHIN(overlapping_mix_with_delay, 40)
{
	struct stage stage = open_distant_stage(MIXED);

	play_chain(&stage, 0);
	play_chain(&stage, 1);
	close_stage(&stage);
}

/* A byte that is fetched late would carry what the read has brought since. */
TEST_WITHIN(buffer_is_reused_at_once_with_delay, 40)
{
	struct stage stage = open_distant_stage(BY_RDMA);

	for (unsigned int round = 0; round < 20; round++)
		play_pair(&stage, WRITE, READ, IN_LOCAL, same_start);
	close_stage(&stage);
}
