// SPDX-License-Identifier: GPL-2.0
/* A node with plenty of free memory, none of it in pieces of eight pages. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "lib/netlink.h"
#include "lib/system.h"

#define BLOCK_ORDER	3
#define BLOCK		(getpagesize() << BLOCK_ORDER)
/*
 * One page in this many stays in use. With the debug kernel's red zones, soft-RoCE itself
 * needs four pages in one piece for each packet.
 */
#define STRIDE		(scaled(1) > 1 ? 8 : 4)
#define KEPT		(64 * MIB)
#define RIDDLED		(STRIDE * KEPT)
#define PIPE_SIZE	(4 * MIB)
/* The kernel keeps some blocks for atomic callers, and those cannot be taken. */
#define FEW_BLOCKS	(memory_of(HERE) / 64)
/* More than compaction and reclaim can still put together. */
#define BACKLOG		(40 * MIB)
#define BOOST		"/proc/sys/vm/watermark_boost_factor"

static void write_file(const char *path, const char *text)
{
	int fd = OK(open(path, O_WRONLY));

	OK(write(fd, text, strlen(text)));
	close(fd);
}

/* In packet mode each write takes a page, which cannot be moved. */
static void open_pipe(int ends[2], int size)
{
	OK(pipe2(ends, O_DIRECT | O_NONBLOCK));
	OK(fcntl(ends[1], F_SETPIPE_SZ, size));
}

static void riddle(void)
{
	int kept[2], freed[RIDDLED / PIPE_SIZE][2];

	open_pipe(kept, KEPT);
	for (size_t i = 0; i < ARRAY_SIZE(freed); i++) {
		open_pipe(freed[i], PIPE_SIZE);
		for (int page = 0; page < PIPE_SIZE / getpagesize(); page++)
			OK(write((page % STRIDE) ? freed[i][1] : kept[1], "", 1));
	}
	for (size_t i = 0; i < ARRAY_SIZE(freed); i++) {
		close(freed[i][0]);
		close(freed[i][1]);
	}
}

/* The bytes that are free in blocks or larger pieces, over all zones. */
static int64_t free_in_blocks(void)
{
	FILE *file = fopen("/proc/buddyinfo", "re");
	int64_t pages = 0, count;

	CHECK(file);
	while (fscanf(file, " Node %*d, zone %*s") != EOF)
		for (int order = 0; fscanf(file, "%" SCNd64, &count) == 1; order++)
			pages += order >= BLOCK_ORDER ? count << order : 0;
	fclose(file);
	return pages * getpagesize();
}

/* A Unix socket keeps what it is sent in blocks while there are any, and kills for none. */
static void hold_blocks(int64_t bytes)
{
	const int size = 1024 * MIB;
	char *block = map_shared(BLOCK);
	int pair[2] = { -1, -1 };

	for (int64_t held = 0; held < bytes; held += BLOCK) {
		if (held % (size / 2) == 0) {
			OK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair));
			OK(setsockopt(pair[0], SOL_SOCKET, SO_SNDBUFFORCE, &size, sizeof(size)));
		}
		CHECK_EQ(write(pair[0], block, BLOCK), BLOCK);
	}
	munmap(block, BLOCK);
}

static void compact(void)
{
	write_file("/proc/sys/vm/drop_caches", "3");
	/* The debug kernel cannot. */
	if (!access("/proc/sys/vm/compact_memory", F_OK))
		write_file("/proc/sys/vm/compact_memory", "1");
}

/* It lasts until the case's process ends, which is also the one that an OOM kill would take. */
static void fragment(void)
{
	setting("RDSIB_GUEST");
	write_file("/proc/self/oom_score_adj", "1000");
	/* Otherwise the kernel answers by reserving most of the memory that we leave free. */
	defer_shell(HERE, "echo %" PRId64 " >" BOOST, read_field(HERE, BOOST, ""));
	write_file(BOOST, "0");
	OK(mlockall(MCL_CURRENT));
	compact();
	riddle();
	/* The sockets' own bookkeeping takes some blocks too, hence the steps. */
	for (int round = 0; round < 8; round++) {
		hold_blocks(free_in_blocks() / 8 * 7);
		compact();
	}
	CHECK_LE(free_in_blocks(), FEW_BLOCKS);
	CHECK_GE(read_field(HERE, "/proc/meminfo", "MemFree:") * KIB, 2 * KEPT);
}

static void send_mixed(struct end from, struct end to)
{
	static const size_t sizes[] = {
		0, 100, 4000, 4 * KIB, 9000, 32 * KIB, 36 * KIB, 200 * KIB, MIB + 1, 1,
	};

	set_rcvbuf(to, 4 * MIB);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		send_one(from, to.addr, sizes[i], i);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		expect_one(to, from.addr, sizes[i], i);
}

static void send_both_ways(struct pair ends)
{
	set_sndbuf(ends.here, 4 * MIB);
	set_sndbuf(ends.there, 4 * MIB);
	send_mixed(ends.here, ends.there);
	send_mixed(ends.there, ends.here);
}

static void send_across_reset(struct pair ends)
{
	struct watch reconnects = watch_session(ends.here, ends.there.addr, "reconnects");

	send_many(ends.here, ends.there.addr, 50 * KIB, 16);
	send_many(ends.there, ends.here.addr, 50 * KIB, 16);
	reset_session(ends.here, ends.there.addr);
	expect_many(ends.there, ends.here.addr, 50 * KIB, 16);
	expect_many(ends.here, ends.there.addr, 50 * KIB, 16);
	WAIT_FOR(rise(reconnects));
	send_both_ways(ends);
}

/*
 * fragment() writes to all memory. QEMU is slow at the first write to a page that has held
 * code, so after many programs have run that alone takes a minute.
 */
TEST_WITHIN(traffic_flows_on_single_pages, 240)
{
	const int64_t kills = read_field(HERE, "/proc/vmstat", "oom_kill ");
	struct pair early = open_pair(0), late = open_fresh_pair();
	struct end unread = open_on(HERE);
	bool small_frames;

	exchange(early.here, early.there);
	set_rcvbuf(unread, 2 * BACKLOG);
	fragment();

	send_many(early.there, unread.addr, 64 * KIB, BACKLOG / (64 * KIB));
	send_both_ways(early);
	send_both_ways((struct pair){ open_on(HERE), open_on(HERE) });
	send_both_ways(late);
	send_across_reset(early);
	send_across_reset(late);
	small_frames = session_of(late.here, late.there.addr).packet_size == 4 * KIB;
	expect_many(unread, early.there.addr, 64 * KIB, BACKLOG / (64 * KIB));

	CHECK_EQ(read_field(HERE, "/proc/vmstat", "oom_kill "), kills);
	CHECK_GE(counter(HERE, "small_frame_sessions"), small_frames);
}
