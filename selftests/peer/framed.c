// SPDX-License-Identifier: GPL-2.0
/* Remote operations with FRAMED_OPS, on the module's memory and on ours. */
#include <stdlib.h>
#include <string.h>

#include "module.h"

/* This is no multiple of 4, so that a payload is padded. */
#define SHORT		1001
#define NOTE		10
#define OUR_COOKIE	0x0a0b0c0d0e0f1011

/* The fields of a step lie where they do in an OP_REQUEST. */
static struct parcel make_step(enum kind kind, uint64_t cookie, uint32_t length)
{
	static uint32_t next_id;
	struct parcel step = make_control(OP_REQUEST, OP_REQUEST_SIZE);

	put(step.bytes, OP_ID, next_id++);
	put(step.bytes, OP_KIND, kind);
	put(step.bytes, OP_COOKIE, cookie);
	put(step.bytes, OP_LENGTH, length);
	return step;
}

static void add_step(struct parcel *frame, struct parcel step, uint16_t datalen,
		     const uint8_t *data)
{
	const struct packet packet = { TYPE_STEP, .datalen = datalen };

	frame_add_with(frame, packet, step.bytes + HEADER_SIZE, STEP_BODY, data);
}

static void tell_frame(struct peer *peer, struct parcel frame)
{
	put(frame.bytes, FRAME_FLAGS, ACK_NOW);
	peer_tell(peer, frame);
}

/* The step's payload is @datalen zeros. */
static void send_step(struct peer *peer, struct parcel step, uint16_t datalen)
{
	struct parcel frame = make_frame();

	add_step(&frame, step, datalen, NULL);
	tell_frame(peer, frame);
}

/* This is a success, whose payload is @datalen zeros. */
static void send_result(struct peer *peer, uint32_t id, uint16_t datalen)
{
	const struct packet packet = { TYPE_RESULT, .datalen = datalen };
	uint8_t result[OP_RESULT_SIZE] = { 0 };
	struct parcel frame = make_frame();

	put(result, OP_ID, id);
	frame_add_with(&frame, packet, result + HEADER_SIZE, RESULT_BODY, NULL);
	tell_frame(peer, frame);
}

static struct message *next_result(struct peer *peer, const struct parcel *step, bool refused)
{
	struct message *result = peer_receive(peer);

	CHECK_EQ(result->type, TYPE_RESULT);
	CHECK_EQ(get(result->op, OP_ID), get(step->bytes, OP_ID));
	CHECK_EQ(!!get(result->op, RESULT_REFUSED), refused);
	return result;
}

/* Returns the value of a result that has no payload. */
static uint64_t expect_result(struct peer *peer, const struct parcel *step, bool refused)
{
	struct message *result = next_result(peer, step, refused);
	uint64_t value = get(result->op, RESULT_VALUE);

	CHECK_EQ(result->len, 0);
	free(result);
	return value;
}

static void expect_read(struct peer *peer, uint64_t cookie, const uint8_t *want, size_t len)
{
	const struct parcel step = make_step(OP_READ, cookie, len);

	send_step(peer, step, 0);
	for (size_t done = 0; done < len;) {
		struct message *result = next_result(peer, &step, false);

		CHECK_LE(result->len, len - done);
		CHECK(!memcmp(result->bytes, want + done, result->len));
		done += result->len;
		free(result);
	}
}

/* The follower is message number 0, and shares the frame of the write. */
static void write_and_follow(struct meeting m, struct parcel step, const uint8_t *data)
{
	const struct packet follower = { TYPE_FOLLOWER, FIRST, NOTE, OUR_PORT, m.port, 0 };
	struct parcel frame = make_frame();
	uint8_t text[NOTE];

	random_fill(text, sizeof(text), 0);
	add_step(&frame, step, get(step.bytes, OP_LENGTH), data);
	frame_add_cookie(&frame, follower, get(step.bytes, OP_ID), text);
	tell_frame(m.peer, frame);
}

TEST(good_framed_write)
{
	struct meeting m = meet_with(FRAMED_OPS);
	uint64_t cookie = borrow_region(m, SHORT);
	struct parcel step = make_step(OP_WRITE, cookie, SHORT);
	uint8_t data[SHORT];

	memset(data, 1, sizeof(data));
	write_and_follow(m, step, data);
	expect_result(m.peer, &step, false);
	expect_one(m.there, m.here, NOTE, 0);
	expect_read(m.peer, cookie, data, sizeof(data));

	step = make_step(OP_FETCH_ADD, cookie, 0);
	send_step(m.peer, step, 0);
	CHECK_EQ(expect_result(m.peer, &step, false), 0x0101010101010101);
}

TEST(good_refused_write_drops_its_follower)
{
	struct meeting m = meet_with(FRAMED_OPS);
	uint64_t cookie = borrow_region(m, SHORT);
	const struct parcel step = make_step(OP_WRITE, cookie, SHORT + 1);
	uint8_t want[SHORT];

	write_and_follow(m, step, NULL);
	expect_result(m.peer, &step, true);
	/* The follower would come first, and has another length. */
	send_to_module(m, 2 * NOTE, 1);
	random_fill(want, sizeof(want), REGION_SEED);
	expect_read(m.peer, cookie, want, sizeof(want));
}

/* The first read takes several frames. The second moves by RDMA, and is answered in a frame. */
TEST(good_framed_read)
{
	struct meeting m = meet_with(FRAMED_OPS | REMOTE);
	uint8_t *window = m.peer->link->memory.window, want[2 * FRAME_MAX + SHORT];
	uint64_t cookie = borrow_region(m, sizeof(want));
	struct parcel request;

	random_fill(want, sizeof(want), REGION_SEED);
	expect_read(m.peer, cookie, want, sizeof(want));

	request = make_step(OP_READ, cookie, SHORT);
	put(request.bytes, OP_ADDR, (uintptr_t)window);
	put(request.bytes, OP_RKEY, m.peer->link->mr->rkey);
	peer_tell(m.peer, request);
	expect_result(m.peer, &request, false);
	CHECK(!memcmp(window, want, SHORT));
}

TEST(good_results_follow_a_close)
{
	struct meeting m = meet_with(FRAMED_OPS);
	uint64_t cookie = borrow_region(m, 2 * NOTE);
	struct parcel step = make_step(OP_WRITE, cookie, NOTE);

	m.peer->operating = true;
	put(step.bytes, OP_REST, NOTE);
	send_step(m.peer, step, NOTE);
	expect_result(m.peer, &step, false);
	close_session(m.there, m.here);
	RUN_UNTIL(m.peer, m.peer->on_link.has_close);

	step = make_step(OP_WRITE, cookie, NOTE);
	put(step.bytes, OP_OFFSET, NOTE);
	send_step(m.peer, step, NOTE);
	expect_result(m.peer, &step, false);
	evict(m);
}

struct order {
	struct meeting meeting;
	uint64_t flags;
};

/* On the module's node: its socket reads or writes a region of ours. */
static void operate(void *arg)
{
	static uint8_t local[SHORT];
	const struct rds_iovec vector = { (uintptr_t)local, sizeof(local) };
	struct order *order = arg;
	const struct rds_rdma_args args = {
		.cookie = OUR_COOKIE,
		.remote_vec = { 0, sizeof(local) },
		.local_vec_addr = (uintptr_t)&vector,
		.nr_local = 1,
		.flags = order->flags,
	};

	random_fill(local, sizeof(local), REGION_SEED);
	send_rider(&order->meeting, RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
}

static struct message *draw_step(struct meeting m, enum kind kind)
{
	struct order order = { m, RDS_RDMA_NOTIFY_ME };
	struct message *step;

	if (kind == OP_WRITE)
		order.flags |= RDS_RDMA_READWRITE;
	RUN_ON(PEER, operate, &order);
	step = peer_receive(m.peer);
	CHECK_EQ(step->type, TYPE_STEP);
	CHECK_EQ(get(step->op, OP_KIND), kind);
	CHECK_EQ(get(step->op, OP_COOKIE), OUR_COOKIE);
	CHECK_EQ(get(step->op, OP_LENGTH), SHORT);
	CHECK_EQ(get(step->op, OP_REST), 0);
	CHECK_EQ(step->len, kind == OP_WRITE ? SHORT : 0);
	return step;
}

TEST(good_module_frames_a_write)
{
	struct meeting m = meet_with(FRAMED_OPS);
	struct message *step = draw_step(m, OP_WRITE), *follower = peer_receive(m.peer);
	uint8_t want[SHORT];

	random_fill(want, sizeof(want), REGION_SEED);
	CHECK(!memcmp(step->bytes, want, sizeof(want)));
	CHECK_EQ(follower->type, TYPE_FOLLOWER);
	CHECK_EQ(follower->cookie, get(step->op, OP_ID));

	/* Only the status can make the socket readable. */
	CHECK_EQ(poll_for(m.there, POLLIN, 0), 0);
	send_result(m.peer, get(step->op, OP_ID), 0);
	RUN_UNTIL(m.peer, poll_for(m.there, POLLIN, 0));
	free(follower);
	free(step);
}

/* The session would keep what the module has yet to send. */
static void expect_end(struct meeting m, struct watch failures)
{
	expect_drop(m.peer, failures);
	evict(m);
	part(m);
}

static void expect_bad_step(uint32_t features, struct parcel step, uint16_t datalen)
{
	struct watch failures = watch(PEER, "fail_bad_frame");
	struct meeting m = meet_with(features);

	send_step(m.peer, step, datalen);
	expect_end(m, failures);
}

TEST(bad_step_without_the_feature)
{
	expect_bad_step(REMOTE | ATOMICS, make_step(OP_FETCH_ADD, 1, 0), 0);
}

TEST(bad_step_lengths)
{
	expect_bad_step(FRAMED_OPS, make_step(OP_WRITE, 1, NOTE + 1), NOTE);
	expect_bad_step(FRAMED_OPS, make_step(OP_READ, 1, MAX_STEP_READ + 1), 0);
}

/* The module spends its last data credit, and gets no more. So it can answer no step. */
static void starve_module(struct peer *peer)
{
	peer->quirks |= KEEP_DATA_CREDITS;
	while (peer->on_link.received[DATA] != peer->link->posted[DATA]) {
		peer_queue(peer, OUR_PORT, 0, 0, 0);
		free(peer_receive(peer));
	}
}

/* The module takes @count unanswered reads of @length bytes, and not one byte more. */
static void exceed_reads(unsigned int count, uint32_t length)
{
	struct watch failures = watch(PEER, "fail_bad_credit");
	struct meeting m = meet_with(FRAMED_OPS);
	uint64_t cookie = borrow_region(m, length);
	struct parcel frame = make_frame();

	starve_module(m.peer);
	for (unsigned int i = 0; i < count; i++)
		add_step(&frame, make_step(OP_READ, cookie, length), 0, NULL);
	tell_frame(m.peer, frame);
	await_ack(m.peer);
	send_step(m.peer, make_step(OP_READ, cookie, 1), 0);
	expect_end(m, failures);
}

TEST(bad_65th_step)
{
	exceed_reads(MAX_STEPS, 1);
}

TEST(bad_too_many_read_bytes)
{
	exceed_reads(MAX_READ_BYTES / MAX_STEP_READ, MAX_STEP_READ);
}

TEST(bad_result_with_too_much_data)
{
	struct watch failures = watch(PEER, "fail_bad_sequence");
	struct meeting m = meet_with(FRAMED_OPS);
	struct message *step = draw_step(m, OP_READ);

	send_result(m.peer, get(step->op, OP_ID), SHORT - 1);
	await_ack(m.peer);
	send_result(m.peer, get(step->op, OP_ID), 2);
	free(step);
	expect_end(m, failures);
}

TEST(bad_step_after_a_close)
{
	struct watch failures = watch(PEER, "fail_bad_sequence");
	struct meeting m = meet_with(FRAMED_OPS);
	struct watch closes = watch_session(m.there, m.here, "rx_close_session");

	/* An unacked frame keeps the module from closing too, which would end the session. */
	m.peer->quirks = LOSE_RECEIVED_FRAMES;
	send_many(m.there, m.here, NOTE, 1);
	RUN_UNTIL(m.peer, m.peer->on_link.received[DATA]);
	peer_tell(m.peer, make_number(CLOSE_SESSION, 0));
	RUN_UNTIL(m.peer, rise(closes));

	send_result(m.peer, 1, 0);
	await_ack(m.peer);
	send_step(m.peer, make_step(OP_FETCH_ADD, 1, 0), 0);
	expect_end(m, failures);
}
