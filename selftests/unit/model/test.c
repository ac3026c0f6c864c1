// SPDX-License-Identifier: GPL-2.0
/* Holds the model to arithmetic that is known in advance. */

#include <stdio.h>
#include <stdlib.h>

#include "fabric/fabric.h"
#include "model/model.h"

#define MS		NSEC_PER_MSEC
#define BYTE_A_NS	8000		/* in Mb/s */
#define FULL_LINE	(4096.0 / (4096 + 82))

static int checks, failures;

static void expect_between(const char *what, double value, double least, double most)
{
	checks++;
	if (value >= least && value <= most)
		return;
	failures++;
	printf("%s is %g, and should be from %g to %g\n", what, value, least, most);
}

static void expect_near(const char *what, double value, double wanted, double tolerance)
{
	expect_between(what, value, wanted * (1 - tolerance), wanted * (1 + tolerance));
}

static double share_of(void (*run)(struct model_stream *), u32 size, u64 span_ns)
{
	struct model_stream stream = { 1, size, span_ns };

	run(&stream);
	return model_stream_share(&stream);
}

/* The switch stores and forwards, so a packet takes its time on two lines. */
static u64 one_way_ns(u32 bytes)
{
	return 2 * (bytes + model.overhead) + model.delay_ns + model.deliver_ns;
}

static u64 send_ns(u32 bytes)
{
	return model.fetch_ns + model.request_ns + one_way_ns(bytes);
}

static void test_raw_round_trip(void)
{
	model.rate_mbps = BYTE_A_NS;
	expect_near("the raw round trip", model_verbs_round_trip(64), 2 * send_ns(64), 0);
}

static void test_completion_waits_for_ack(void)
{
	model.rate_mbps = BYTE_A_NS;
	model.verbs_depth = 1;
	expect_near("the share of one SEND at a time", share_of(model_verbs_stream, 64, 100 * MS),
		    64.0 / (send_ns(64) + model.ack_ns + one_way_ns(MODEL_ACK_HEADER)), 0.001);
}

static void test_request_cost(void)
{
	expect_near("the share of short SENDs", share_of(model_verbs_stream, 64, MS),
		    64 * 8 / 100.0 / model.request_ns, 0.001);
}

/* At 400 Gb/s, rounding a packet's time to nanoseconds would cost half a percent. */
static void test_line_rate(void)
{
	model.rate_mbps = 400000;
	expect_near("the share of raw verbs", share_of(model_verbs_stream, SZ_64K, 4 * MS),
		    FULL_LINE, 0.001);
	model.rate_mbps = 1000;
	expect_between("the share of sockets", share_of(model_sockets_stream, 8192, 200 * MS),
		       0.9, FULL_LINE + 0.002);
}

static void test_window_limit(void)
{
	double near;

	model.delay_ns = 2 * MS;
	model.socket_kb = 128;
	near = share_of(model_sockets_stream, 8192, 800 * MS);
	model.delay_ns *= 2;
	expect_near("the share at twice the delay",
		    share_of(model_sockets_stream, 8192, 1600 * MS), near / 2, 0.02);
}

/* Each way has one interrupt and one wake-up. The frame's headers add a few nanoseconds. */
static void test_host_costs(void)
{
	double least = model_verbs_round_trip(64) + 2 * (model.interrupt_ns + model.wake_ns);

	expect_between("the round trip of sockets", model_sockets_round_trip(64), least,
		       least + 100);
}

static u64 arrived_at[RDSIB_LANES];

static void note_arrival(void *transfer)
{
	arrived_at[((struct model_transfer *)transfer)->lane] = sim_now;
}

/* The control packet waits for at most one full packet on each of the two lines. */
static void test_control_passes_data(void)
{
	struct model_transfer data = { 1, 0, RDSIB_LANE_DATA, SZ_1M, 0, note_arrival };
	struct model_transfer control = { 1, 0, RDSIB_LANE_CONTROL, 64, 0, note_arrival };
	const u64 lead_ns = 50000;

	model.rate_mbps = BYTE_A_NS;
	model_world_begin(2);
	model_adapter_post(&data);
	sim_run_for(lead_ns);
	model_adapter_post(&control);
	sim_run_for(10 * MS);
	expect_between("a control packet's time", arrived_at[RDSIB_LANE_CONTROL] - lead_ns,
		       send_ns(64), send_ns(64) + 2 * (model.mtu + model.overhead));
	expect_between("the data's time", arrived_at[RDSIB_LANE_DATA], SZ_1M / FULL_LINE, 2 * MS);
}

/* A sender goes on for a cable's round trip after it has passed its limit. */
static void test_shared_port(void)
{
	struct model_stream stream = { 64, 4096, 40 * MS };
	u32 late_bytes = model.delay_ns * 100 / 8 + 3 * (model.mtu + model.overhead);

	model.pause_kb = 32;
	model_verbs_stream(&stream);
	expect_near("the crowd's share", model_stream_share(&stream), FULL_LINE, 0.001);
	expect_between("the crowd's spread", model_stream_spread(&stream), 0, 0.2);
	expect_between("each sender's part of the queue", stream.deepest_queue / 64.0,
		       model.pause_kb * SZ_1K / 2, model.pause_kb * SZ_1K + late_bytes);
}

static void cut_every_path(bool measuring)
{
	if (measuring)
		fabric_cut(NULL, NULL, SIM_NEVER);
}

static void test_dropped_links_are_counted(void)
{
	struct model_stream stream = { 8, 8192, 8000 * MS, cut_every_path };

	model.rate_mbps = 100;
	model_sockets_stream(&stream);
	expect_near("the number of links dropped", stream.links_dropped, stream.senders, 0);
}

int main(void)
{
	static void (*const tests[])(void) = {
		test_raw_round_trip, test_completion_waits_for_ack, test_request_cost,
		test_line_rate, test_window_limit, test_host_costs, test_control_passes_data,
		test_shared_port, test_dropped_links_are_counted,
	};

	for (size_t i = 0; i < ARRAY_SIZE(tests); i++) {
		model_set_defaults();
		tests[i]();
	}
	printf("%d of the model's %d figures match the arithmetic\n", checks - failures, checks);
	return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
