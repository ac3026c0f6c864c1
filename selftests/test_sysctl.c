// SPDX-License-Identifier: GPL-2.0
/* The ranges and defaults that Documentation/sysctl.rst gives. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "lib/netlink.h"
#include "lib/system.h"

struct range {
	const char *name;
	long min, max;
};

static const struct range per_namespace[] = {
	{ "heartbeat_ms", 10, 600000 },
	{ "peer_timeout_ms", 30, 1800000 },
	{ "reconnect_min_delay_ms", 1, 60000 },
	{ "reconnect_max_delay_ms", 1, 600000 },
	{ "idle_close_s", 0, 604800 },
	{ "orphan_timeout_s", 0, 86400 },
	{ "max_sessions", 1, 1048576 },
	{ "max_half_open", 1, 65536 },
	{ "packet_size", 4096, 65536 },
	{ "data_recv_buffers", 2, 1024 },
	{ "data_recv_low_water", 0, 75 },
	{ "data_send_buffers", 2, 1024 },
	{ "data_send_window", 1, 256 },
	{ "ctrl_recv_buffers", 4, 127 },
	{ "ctrl_recv_low_water", 0, 50 },
	{ "ctrl_send_buffers", 4, 127 },
	{ "multipath", 0, 1 },
	{ "linux_peers", 0, 1 },
	{ "remote_copy_kb", 0, 16384 },
};

static const struct range per_node[] = {
	{ "recv_budget_kb", 256, 1 << 30 },
	{ "send_budget_kb", 256, 1 << 30 },
	{ "recv_high_water", 1, 100 },
	{ "ring_budget_kb", 0, 1 << 30 },
	{ "reassembly_budget_kb", 16384, 1 << 30 },
	{ "max_user_sessions", 1, 1048576 },
	{ "max_user_orphan_kb", 0, 1 << 30 },
	{ "max_regions", 1, 1 << 24 },
	{ "max_user_watches", 0, 1048576 },
	{ "max_user_members", 0, 1048576 },
	{ "reconnect_rate", 1, 100000 },
};

static void try_value(const char *name, long value, bool valid)
{
	long before = get_sysctl(HERE, name);
	char text[32];
	int error;

	snprintf(text, sizeof(text), "%ld", value);
	error = write_sysctl(name, text) < 0 ? errno : 0;
	if (error != (valid ? 0 : EINVAL) || get_sysctl(HERE, name) != (valid ? value : before))
		fail("%s=%ld gave errno %d and left %ld", name, value, error,
		     get_sysctl(HERE, name));
}

static void try_range(const struct range *range)
{
	try_value(range->name, range->min - 1, false);
	try_value(range->name, range->max + 1, false);
	try_value(range->name, range->min, true);
	try_value(range->name, range->max, true);
	FAILS(write_sysctl(range->name, "many"), EINVAL);
}

TEST(namespace_ranges)
{
	enter_namespace();
	for (size_t i = 0; i < ARRAY_SIZE(per_namespace); i++)
		try_range(&per_namespace[i]);
}

TEST(node_ranges)
{
	for (size_t i = 0; i < ARRAY_SIZE(per_node); i++) {
		set_sysctl(HERE, per_node[i].name, per_node[i].max);
		try_range(&per_node[i]);
	}
}

/* MemTotal can have moved a little since the module was loaded. */
static void check_default(const char *name, int64_t value, int64_t min, int64_t max)
{
	int64_t want = value < min ? min : value > max ? max : value, got = get_sysctl(HERE, name);

	if (got < want - want / 100 || got > want + want / 100)
		fail("%s is %" PRId64 ", expected %" PRId64, name, got, want);
}

TEST(defaults_follow_the_memory)
{
	const int64_t memory = memory_of(HERE), kb = memory / KIB;

	check_default("recv_budget_kb", kb / 5, 256, 1 << 30);
	check_default("send_budget_kb", kb / 5, 256, 1 << 30);
	check_default("ring_budget_kb", kb / 16, 0, 1 << 30);
	check_default("reassembly_budget_kb", kb / 16, 32 * KIB, 1 << 30);
	check_default("max_regions", memory / getpagesize(), 65536, 1 << 24);
	check_default("max_user_sessions", memory / (2 * MIB), 256, 4096);
}

TEST(defaults_of_the_data_path)
{
	CHECK_EQ(get_sysctl(HERE, "data_send_window"), 31);
	CHECK_EQ(get_sysctl(HERE, "data_recv_buffers"), 31);
	CHECK_EQ(get_sysctl(HERE, "data_send_buffers"), 128);
	CHECK_EQ(get_sysctl(HERE, "remote_copy_kb"), 64);
}

TEST(packet_size_is_a_power_of_two)
{
	enter_namespace();
	try_value("packet_size", 8192, true);
	try_value("packet_size", 12288, false);
}

TEST(constants)
{
	CHECK_EQ(get_sysctl(HERE, "pf_rds"), AF_RDS);
	CHECK_EQ(get_sysctl(HERE, "sol_rds"), SOL_RDS);
	FAILS(write_sysctl("pf_rds", "21"), EACCES);
	FAILS(write_sysctl("sol_rds", "276"), EACCES);
}

/* The smallest values must still carry traffic. */
TEST(smallest_rings_work)
{
	const struct range *range = per_namespace;
	struct pair ends;

	for (size_t i = 0; i < ARRAY_SIZE(per_namespace); i++) {
		if (!strncmp(range[i].name, "data_", 5) || !strncmp(range[i].name, "ctrl_", 5)) {
			set_sysctl(HERE, range[i].name, range[i].min);
			set_sysctl(PEER, range[i].name, range[i].min);
		}
	}
	ends = open_fresh_pair();
	set_rcvbuf(ends.there, SMALL_BUFFER);
	for (int round = 0; round < 8; round++) {
		unsigned int count = send_until_stalled(ends.here, ends.there.addr, 20 * KIB);

		expect_many(ends.there, ends.here.addr, 20 * KIB, count);
		exchange(ends.here, ends.there);
	}
}
