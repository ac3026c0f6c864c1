// SPDX-License-Identifier: GPL-2.0
/* The send window. These cases hold it to its purposes, and leave its constants free. */

#include <linux/minmax.h>

#include "../unit.h"

#define NS_A_MS		1000000ULL
#define TIMEOUT_NS	(ACK_TIMEOUT_US * 1000ULL)
#define REQUESTS	31
#define PACKET		RDSIB_MAX_PACKET_SIZE
#define CAP		(REQUESTS * PACKET)
#define MAX_LINKS	32
#define SMALL		100

/* A signalled request, which stands for those before it too. */
struct batch {
	struct rdsib_pace *pace;
	u32 requests, bytes;
	u64 posted_at, done_at;
};

/* Links that always have more to send share one line, and the queue in front of it. */
static struct {
	u64 mbps, delay_ns;
	u64 now, free_at;
	struct batch queue[MAX_LINKS * REQUESTS];
	u32 head, tail;
	u64 longest_ns;			/* of the round trips in the last line_run() */
} line;

static struct rdsib_pace links[MAX_LINKS], *const pace = links;

static void line_signal(struct batch *batch)
{
	line.free_at = max(line.free_at, line.now) + batch->bytes * 8000ULL / line.mbps;
	batch->posted_at = line.now;
	batch->done_at = line.free_at + line.delay_ns;
	line.queue[line.tail++ % ARRAY_SIZE(line.queue)] = *batch;
	if (rdsib_pace_signal(batch->pace))
		rdsib_pace_begin_timing(batch->pace, line.now);
	*batch = (struct batch) { batch->pace };
}

static void line_fill(struct rdsib_pace *link)
{
	struct batch batch = { link };

	CHECK(link->window >= RDSIB_MIN_WINDOW && link->window <= link->max_window);
	while (rdsib_pace_has_room(link)) {
		u32 bytes = min_t(u32, link->cut, link->max_window / link->max_requests);

		batch.requests++;
		batch.bytes += bytes;
		if (rdsib_pace_add(link, bytes, false) || !rdsib_pace_has_room(link))
			line_signal(&batch);
	}
}

static void line_begin(u64 mbps, u64 delay_ns, int count)
{
	line = (typeof(line)) { mbps, delay_ns };
	for (int i = 0; i < count; i++) {
		rdsib_pace_init(&links[i], REQUESTS, PACKET, ACK_TIMEOUT_US);
		line_fill(&links[i]);
	}
}

/* Returns the percentage of the line's rate that was used. */
static u64 line_run(u32 completions)
{
	u64 begun_at = line.now, bytes = 0;

	line.longest_ns = 0;
	while (completions--) {
		struct batch batch = line.queue[line.head++ % ARRAY_SIZE(line.queue)];

		line.now = max(line.now, batch.done_at);
		bytes += batch.bytes;
		line.longest_ns = max(line.longest_ns, line.now - batch.posted_at);
		if (rdsib_pace_completed(batch.pace, batch.requests, batch.bytes))
			rdsib_pace_end_timing(batch.pace, line.now);
		line_fill(batch.pace);
	}
	return bytes * 8000 * 100 / line.mbps / (line.now - begun_at);
}

static u64 line_settle(void)
{
	line_run(10000);
	return line_run(10000);
}

static u64 path_bytes(void)
{
	return line.mbps * line.delay_ns / 8000;
}

TEST(window_fills_the_path_and_queues_little)
{
	static const struct {
		const char *name;
		u64 mbps, delay_us;
	} rows[] = {
		{ "slow and short", 100, 100 },
		{ "slow and long", 100, 40000 },
		{ "fast and short", 100000, 10 },
		{ "fast and long", 10000, 500 },
	}, *row;

	for_each_row(row, rows) {
		line_begin(row->mbps, row->delay_us * 1000, 1);
		CHECK(line_settle() >= 95);
		CHECK(pace->window >= path_bytes());
		CHECK(pace->window <= 2 * path_bytes() + CAP / 4);
	}
}

/* Many links may start at once into one port, and yet a long path must not take long to fill. */
TEST(window_starts_small_and_grows_in_a_few_round_trips)
{
	line_begin(100, 40 * NS_A_MS, 1);
	CHECK(pace->window <= PACKET);
	while (pace->window < path_bytes()) {
		u32 before = pace->window;

		line_run(1);
		CHECK(pace->window >= before && pace->window <= 4 * before);
		CHECK(line.now < 32 * line.delay_ns);
	}
}

TEST(window_follows_a_line_that_changes_its_rate)
{
	u32 fast;

	line_begin(1000, 5 * NS_A_MS, 1);
	line_settle();
	fast = pace->window;
	line.mbps = 10;
	CHECK(line_settle() >= 95);
	CHECK(pace->window < fast / 2 && line.longest_ns < TIMEOUT_NS / 2);
	line.mbps = 1000;
	CHECK(line_settle() >= 95);
}

/* The delay stands for a queue that others keep, since sending less does not shorten it. */
TEST(window_shrinks_as_the_round_trip_nears_the_ack_timeout)
{
	u32 before = CAP;

	for (int quarters = 2; quarters <= 4; quarters++) {
		line_begin(100000, TIMEOUT_NS * quarters / 4, 1);
		line_settle();
		CHECK(pace->window < before || pace->window == RDSIB_MIN_WINDOW);
		before = pace->window;
	}
	CHECK(pace->window <= 2 * RDSIB_MIN_WINDOW);
}

TEST(links_share_a_port_within_the_ack_timeout_and_none_starves)
{
	for (int count = 2; count <= MAX_LINKS; count *= 2) {
		u32 least = CAP, sum = 0;

		line_begin(100, NS_A_MS / 10, count);
		CHECK(line_settle() >= 95);
		CHECK(line.longest_ns < TIMEOUT_NS * 3 / 4);
		for (int i = 0; i < count; i++) {
			least = min(least, links[i].window);
			sum += links[i].window;
		}
		CHECK(least >= sum / count / 4);
	}
}

/* Those that come late never see the port without a queue. */
TEST(links_that_join_a_crowded_port_get_no_more_than_the_others)
{
	u32 least = CAP, most = 0;

	line_begin(100, NS_A_MS / 10, 8);
	line_run(1000);
	for (int i = 8; i < 16; i++) {
		rdsib_pace_init(&links[i], REQUESTS, PACKET, ACK_TIMEOUT_US);
		line_fill(&links[i]);
	}
	CHECK(line_settle() >= 95);
	for (int i = 0; i < 16; i++) {
		least = min(least, links[i].window);
		most = max(most, links[i].window);
	}
	CHECK(most <= least + least / 2);
}

TEST(window_has_a_floor_and_a_cap)
{
	static const struct {
		const char *name;
		u64 mbps, delay_ns;
		u32 window;
	} rows[] = {
		{ "a path that holds more than the cap", 400000, 10 * NS_A_MS, CAP },
		{ "twice the timeout", 100, 2 * TIMEOUT_NS, RDSIB_MIN_WINDOW },
		{ "an hour", 100, 3600000 * NS_A_MS, RDSIB_MIN_WINDOW },
	}, *row;

	for_each_row(row, rows) {
		line_begin(row->mbps, row->delay_ns, 1);
		line_run(1000);
		CHECK_EQ(pace->window, row->window);
	}
}

static void time_one_request(u32 bytes, u64 round_trip_ns)
{
	rdsib_pace_add(pace, bytes, false);
	CHECK(rdsib_pace_signal(pace));
	rdsib_pace_begin_timing(pace, NS_A_MS);
	CHECK(rdsib_pace_completed(pace, 1, bytes));
	rdsib_pace_end_timing(pace, NS_A_MS + round_trip_ns);
}

TEST(two_requests_fit_a_window_below_its_cap)
{
	for (u64 mbps = 1; mbps <= 1000; mbps *= 4) {
		line_begin(mbps, NS_A_MS, 1);
		for (int i = 0; i < 100; i++) {
			CHECK(pace->window < CAP && pace->cut >= RDSIB_MIN_WINDOW);
			CHECK(pace->cut <= max_t(u32, pace->window / 2, RDSIB_MIN_WINDOW));
			line_run(1);
		}
	}
	/* An administrator who allows one request still gets whole packets. */
	rdsib_pace_init(pace, 1, PACKET, ACK_TIMEOUT_US);
	for (int i = 0; i < 4; i++)
		time_one_request(pace->window, NS_A_MS);
	CHECK_EQ(pace->cut, PACKET);
}

TEST(requests_are_short_for_a_while_after_a_timeout)
{
	line_begin(1000, NS_A_MS, 1);
	line_settle();
	CHECK(pace->cut >= PACKET);
	line.now += TIMEOUT_NS;
	line_run(REQUESTS);
	CHECK_EQ(pace->cut, RDSIB_MIN_WINDOW);
	line_settle();
	CHECK(pace->cut >= PACKET);
}

/* A coarse clock can make a round trip take no time. */
TEST(least_settings_leave_room_for_one_request)
{
	rdsib_pace_init(pace, 1, RDSIB_MIN_PACKET_SIZE, ACK_TIMEOUT_US);
	for (int i = 0; i < 4; i++) {
		CHECK_EQ(pace->window, RDSIB_MIN_PACKET_SIZE);
		CHECK(rdsib_pace_has_room(pace));
		time_one_request(RDSIB_MIN_PACKET_SIZE, 0);
	}
}

TEST(room_ends_with_the_requests_or_the_bytes)
{
	rdsib_pace_init(pace, REQUESTS, PACKET, ACK_TIMEOUT_US);
	for (int i = 0; i < REQUESTS; i++) {
		CHECK(rdsib_pace_has_room(pace));
		rdsib_pace_add(pace, 1, false);
	}
	CHECK(!rdsib_pace_has_room(pace));
	rdsib_pace_signal(pace);
	rdsib_pace_completed(pace, REQUESTS, REQUESTS);

	rdsib_pace_add(pace, pace->window - 1, false);
	CHECK(rdsib_pace_has_room(pace));
	rdsib_pace_add(pace, 1, false);
	CHECK(!rdsib_pace_has_room(pace));
}

/* Returns how many of the requests that fill the window had to be signalled. */
static u32 fill_with(u32 bytes)
{
	while (rdsib_pace_has_room(pace))
		if (rdsib_pace_add(pace, bytes, false))
			rdsib_pace_signal(pace);
	return pace->awaited;
}

/* With no completion to come, a full window would never open again. */
TEST(full_window_awaits_a_completion)
{
	for (u32 requests = 1; requests <= REQUESTS; requests++) {
		for (u32 bytes = 1; bytes <= PACKET; bytes *= 2) {
			rdsib_pace_init(pace, requests, PACKET, ACK_TIMEOUT_US);
			CHECK(fill_with(bytes));
		}
	}
}

/* A second completion lets the window open before the lane has run dry. */
TEST(few_requests_are_signalled)
{
	for (u32 bytes = 64; bytes <= 1024; bytes *= 4) {
		u32 signals;

		rdsib_pace_init(pace, REQUESTS, PACKET, ACK_TIMEOUT_US);
		signals = fill_with(bytes);
		CHECK(signals >= 2 && signals <= pace->requests / 2);
	}
}

TEST(small_request_on_an_idle_lane_costs_no_completion_and_no_clock)
{
	rdsib_pace_init(pace, REQUESTS, PACKET, ACK_TIMEOUT_US);
	CHECK(!rdsib_pace_add(pace, SMALL, true));
	CHECK(!rdsib_pace_signal(pace));
	CHECK(!rdsib_pace_completed(pace, 1, SMALL));
}

/* Only a request with none ahead of it shows the path without our own queue. */
TEST(one_request_at_a_time_is_timed)
{
	rdsib_pace_init(pace, REQUESTS, PACKET, ACK_TIMEOUT_US);
	pace->window = CAP;
	CHECK(rdsib_pace_add(pace, PACKET, false));
	CHECK(rdsib_pace_signal(pace));
	rdsib_pace_begin_timing(pace, 0);
	rdsib_pace_add(pace, PACKET, false);
	CHECK(!rdsib_pace_signal(pace));
	CHECK(rdsib_pace_completed(pace, 1, PACKET));

	rdsib_pace_add(pace, PACKET, false);
	CHECK(rdsib_pace_signal(pace));
	rdsib_pace_begin_timing(pace, 0);
	CHECK(!rdsib_pace_completed(pace, 1, PACKET));
	CHECK(rdsib_pace_completed(pace, 1, PACKET));
}

TEST(path_that_grows_longer_is_learnt_after_a_pause)
{
	rdsib_pace_init(pace, REQUESTS, PACKET, ACK_TIMEOUT_US);
	time_one_request(PACKET, NS_A_MS);
	line = (typeof(line)) { 100, 40 * NS_A_MS };
	line_fill(pace);
	CHECK(line_settle() >= 95);
}

static void post_signalled(bool single)
{
	rdsib_pace_add(pace, SMALL, single);
	rdsib_pace_signal(pace);
}

TEST(messages_gather_only_behind_more_than_one)
{
	rdsib_pace_init(pace, REQUESTS, PACKET, ACK_TIMEOUT_US);
	CHECK(!rdsib_pace_busy(pace));
	post_signalled(true);
	CHECK(!rdsib_pace_busy(pace));
	post_signalled(true);
	CHECK(rdsib_pace_busy(pace));
	rdsib_pace_completed(pace, 1, SMALL);
	CHECK(rdsib_pace_busy(pace));
	rdsib_pace_completed(pace, 1, SMALL);
	CHECK(!rdsib_pace_busy(pace));

	post_signalled(false);
	CHECK(rdsib_pace_busy(pace));
}

/* No completion would come to send what had gathered. */
TEST(nothing_gathers_behind_unsignalled_requests)
{
	rdsib_pace_init(pace, REQUESTS, PACKET, ACK_TIMEOUT_US);
	rdsib_pace_add(pace, SMALL, false);
	rdsib_pace_add(pace, SMALL, false);
	CHECK(!rdsib_pace_busy(pace));
}
