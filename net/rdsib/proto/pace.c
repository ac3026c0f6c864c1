// SPDX-License-Identifier: GPL-2.0
/*
 * The window follows the time that a request takes to complete. It aims at what the path
 * holds, and half as much again, and an allowance for queues. So a long path fills, and a small
 * message never waits behind much more than the allowance.
 *
 * A queue that other links have built looks like a long path. What stops that from growing is
 * the adapter's ack timeout, since past it every link sends its whole window again. No path
 * counts as longer than a third of the timeout, and the allowance halves with each tenth.
 */

#include <linux/math64.h>
#include <linux/minmax.h>

#include "proto/pace.h"

#define FIRST_WINDOW	(16 << 10)
#define ALLOWANCE	(256 << 10)
/* With less in flight the window does not matter, and no clock is read. */
#define WORTH_TIMING	(RDSIB_MIN_WINDOW / 2)
/* A pause lasts this many round trips. */
#define PAUSE		8
#define PATH_LIFE_NS	1000000000
#define CALM		4

/*
 * Two requests fit the window, so the lane never idles. An adapter acks each request, and after
 * a second loss with no ack between, soft-RoCE waits for its timeout. So a timeout makes requests
 * short, and they double in length for each CALM timeouts that pass without another.
 */
static u32 pace_cut(const struct rdsib_pace *pace)
{
	u32 cut = pace->window == pace->max_window ? pace->window : pace->window / 2;
	u64 calm = div64_u64(pace->sampled_at - pace->resent_at, CALM * 1000ULL * pace->timeout_us);

	if (pace->resent_at && calm < 8)
		cut = min_t(u32, cut, RDSIB_MIN_WINDOW << calm);
	return max_t(u32, cut, RDSIB_MIN_WINDOW);
}

void rdsib_pace_init(struct rdsib_pace *pace, u32 max_requests, u32 packet_size, u32 timeout_us)
{
	*pace = (struct rdsib_pace) {
		.max_requests = max_requests,
		.max_window = max_requests * packet_size,
		.timeout_us = timeout_us,
		.window = min_t(u32, FIRST_WINDOW, max_requests * packet_size),
		.path_ns = timeout_us * 1000ULL,
		.usual_ns = timeout_us / 4 * 1000ULL,
	};
	pace->cut = pace_cut(pace);
	pace->stride = pace->window / 2;
}

/* Count a request. Returns whether it must be signalled, whatever follows it. */
bool rdsib_pace_add(struct rdsib_pace *pace, u32 bytes, bool single)
{
	bool first = !pace->awaited && pace->bytes < WORTH_TIMING;

	pace->lone = single && !pace->awaited;
	pace->timed_first = pace->timed_after ? pace->timed_first : first;
	pace->requests++;
	pace->bytes += bytes;
	pace->unsignalled++;
	pace->unsignalled_bytes += bytes;
	return (first && bytes >= WORTH_TIMING) ||
	       pace->unsignalled >= pace->max_requests / 2 ||
	       pace->unsignalled_bytes >= pace->stride;
}

/* The last request is signalled. Returns whether the caller is to begin timing it. */
bool rdsib_pace_signal(struct rdsib_pace *pace)
{
	pace->awaited++;
	pace->unsignalled = 0;
	pace->unsignalled_bytes = 0;
	return !pace->timed_after && pace->bytes >= WORTH_TIMING;
}

void rdsib_pace_begin_timing(struct rdsib_pace *pace, u64 now_ns)
{
	pace->timed_at = now_ns;
	pace->timed_after = pace->awaited;
	pace->timed_bytes = pace->bytes;
}

/* A signalled request has completed, with those before it. Returns whether it was being timed. */
bool rdsib_pace_completed(struct rdsib_pace *pace, u32 requests, u32 bytes)
{
	bool timed = pace->timed_after && !--pace->timed_after;

	if (timed)
		pace->timed_bytes = max(pace->timed_bytes, pace->bytes);
	pace->requests -= requests;
	pace->bytes -= bytes;
	pace->awaited--;
	pace->lone = false;
	return timed;
}

/* Between two halvings the allowance falls in a straight line. */
static u32 pace_allowance(u64 round_trip_ns, u64 timeout_ns)
{
	u64 sixteenths = div64_u64(round_trip_ns * 10 * 16, timeout_ns);
	u32 allowance = ALLOWANCE >> min_t(u64, sixteenths / 16, 31);

	return allowance - allowance / 32 * (sixteenths % 16);
}

/*
 * The path can grow longer, which only a request with none ahead of it can show. A busy CPU
 * delays those too, so one counts only after a pause, or when no shorter one has come for long.
 */
static bool pace_path_outdated(const struct rdsib_pace *pace)
{
	return pace->timed_first && (pace->timed_at - pace->sampled_at > PAUSE * pace->path_ns ||
				     pace->timed_at - pace->path_at > PATH_LIFE_NS);
}

/*
 * Returns for how long the window should last. Links that come late to a standing queue take it
 * for a path, and would starve the early ones unless those counted most of it too.
 */
static u64 pace_span(const struct rdsib_pace *pace, u64 round_trip_ns)
{
	u64 span = pace->path_ns + pace->path_ns / 2;

	if (pace->usual_ns > pace->timeout_us / 4 * 1000ULL)
		span = max(span, round_trip_ns - round_trip_ns / 4);
	return min(span, pace->timeout_us / 3 * 1000ULL);
}

/* Going half of the way each round trip keeps links that share a queue from swinging together. */
void rdsib_pace_end_timing(struct rdsib_pace *pace, u64 now_ns)
{
	u64 round_trip = max_t(u64, now_ns - pace->timed_at, 1);
	u64 timeout = pace->timeout_us * 1000ULL;
	u32 allowance = pace_allowance(round_trip, timeout);
	u32 bytes = min(pace->timed_bytes, pace->window);
	u64 target;

	/* Among long round trips a late ack is no sign of loss, and short requests add load. */
	if (round_trip > timeout - timeout / 4 && pace->usual_ns < pace->timeout_us / 5 * 1000ULL)
		pace->resent_at = now_ns;
	pace->usual_ns = (3 * pace->usual_ns + min(round_trip, timeout / 2)) / 4;
	if (round_trip <= pace->path_ns || pace_path_outdated(pace)) {
		pace->path_ns = round_trip;
		pace->path_at = now_ns;
	}
	pace->sampled_at = now_ns;
	target = div64_u64(bytes * pace_span(pace, round_trip), round_trip) + allowance;
	pace->window = clamp_t(u64, min((pace->window + target) / 2, 2ULL * pace->window),
			       RDSIB_MIN_WINDOW, pace->max_window);
	pace->cut = pace_cut(pace);
	/* While a stride waits for its completion, the rest of the window must fill the path. */
	pace->stride = clamp_t(u32, allowance / 2, pace->window / 4, pace->window / 2);
}
