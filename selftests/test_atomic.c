// SPDX-License-Identifier: GPL-2.0
/* Remote atomics. test_remote_fault.c and test_remote_framed.c break links under them. */
#include <pthread.h>

#include "lib/ways.h"

#define ALL	(~0ULL)
#define WORD	(PAGE / 8 + 1)

static void check_atomic(struct scene s, struct operation operation, uint64_t from, uint64_t to)
{
	set_word(s.region.memory, WORD, from);
	set_word(s.local, 0, ~from);
	CHECK_EQ(perform(s.user, operation), RDS_RDMA_SUCCESS);
	CHECK_EQ(get_word(s.local, 0), from);
	CHECK_EQ(get_word(s.region.memory, WORD), to);
}

TEST_BOTH(fetch_and_add)
{
	struct scene s = open_scene(node, 2 * PAGE);
	struct operation add = fetch_add(s.region, WORD * 8, 1, s.local);
	struct watch started = watch(HERE, "tx_operations"), served = watch(node, "rx_operations");
	uint32_t ours = digest(part(s.local, 8, PAGE));
	uint64_t first = get_word(s.region.memory, WORD);
	uint32_t theirs = digest(s.region.memory);

	/* The plain form has no mask, whatever lies in its place. */
	add.atomic.m_fadd.nocarry_mask = ALL;
	check_atomic(s, add, 0xffffffff, 0x100000000);
	check_atomic(s, add, ALL, 0);
	add.atomic.fadd.add = -5;
	check_atomic(s, add, first + 5, first);

	CHECK_EQ(digest(part(s.local, 8, PAGE)), ours);
	CHECK_EQ(digest(s.region.memory), theirs);
	CHECK_EQ(rise(started), 3);
	CHECK_EQ(rise(served), 3);
}

TEST_BOTH(compare_and_swap)
{
	struct scene s = open_scene(node, 2 * PAGE);
	struct operation swap = atomic_on(s.region, WORD * 8, RDS_CMSG_ATOMIC_CSWP, s.local);

	swap.atomic.cswp.compare = 0x0123456789abcdef;
	swap.atomic.cswp.swap = 0xfedcba9876543210;
	check_atomic(s, swap, 0x0123456789abcdef, 0xfedcba9876543210);
	check_atomic(s, swap, 0x8123456789abcdef, 0x8123456789abcdef);
	check_atomic(s, swap, 0x0123456789abcdee, 0x0123456789abcdee);
}

/* A bit at a time, as the mask is defined. */
static uint64_t masked_sum(uint64_t a, uint64_t b, uint64_t no_carry)
{
	uint64_t sum = 0, carry = 0;

	for (int bit = 0; bit < 64; bit++) {
		uint64_t column = (a >> bit & 1) + (b >> bit & 1) + carry;

		sum |= (column & 1) << bit;
		carry = no_carry >> bit & 1 ? 0 : column >> 1;
	}
	return sum;
}

TEST_BOTH(masked_add)
{
	struct scene s = open_scene(node, 2 * PAGE);
	struct operation add = atomic_on(s.region, WORD * 8, RDS_CMSG_MASKED_ATOMIC_FADD, s.local);
	uint64_t seed = 0;

	/* Four counters of 16 bits. */
	add.atomic.m_fadd.add = 0x0001000100010001;
	add.atomic.m_fadd.nocarry_mask = 0x8000800080008000;
	check_atomic(s, add, 0x0005ffff7fffffff, 0x0006000080000000);

	for (int i = 0; i < 8; i++) {
		uint64_t from = random_next(&seed), value = random_next(&seed);
		uint64_t mask = i < 2 ? i * ALL : random_next(&seed);

		add.atomic.m_fadd.add = value;
		add.atomic.m_fadd.nocarry_mask = mask;
		check_atomic(s, add, from, masked_sum(from, value, mask));
	}
}

TEST_BOTH(masked_swap)
{
	struct scene s = open_scene(node, 2 * PAGE);
	struct operation swap = atomic_on(s.region, WORD * 8, RDS_CMSG_MASKED_ATOMIC_CSWP, s.local);

	swap.atomic.m_cswp.compare = 0xaaaaaaaaaaaaaa12;
	swap.atomic.m_cswp.compare_mask = 0xff;
	swap.atomic.m_cswp.swap = 0x3456bbbbbbbbbbbb;
	swap.atomic.m_cswp.swap_mask = 0xffff000000000000;
	check_atomic(s, swap, 0x7777777777777712, 0x3456777777777712);
	check_atomic(s, swap, 0xaaaaaaaaaaaaaa13, 0xaaaaaaaaaaaaaa13);
	swap.atomic.m_cswp.compare_mask = 0;
	check_atomic(s, swap, 0, 0x3456000000000000);
	swap.atomic.m_cswp.swap_mask = 0;
	check_atomic(s, swap, 1, 1);
}

/* It is the word's address that must be aligned, not its offset. */
TEST_BOTH(word_is_aligned_and_inside)
{
	const uint64_t refused[] = { 0, 8, 12, 20, 1ULL << 32 | 4, -4ULL };
	struct scene s = open_scene(node, PAGE);
	struct region region = get_region(s.region.owner, part(s.region.memory, 4, 19), 0);
	uint64_t word = get_word(s.region.memory, 1);
	uint32_t before = digest(s.region.memory);

	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		CHECK_EQ(perform(s.user, fetch_add(region, refused[i], 1, s.local)),
			 RDS_RDMA_REMOTE_ERROR);
	CHECK_EQ(digest(s.region.memory), before);
	CHECK_EQ(perform(s.user, fetch_add(region, 4, 1, s.local)), RDS_RDMA_SUCCESS);
	CHECK_EQ(get_word(s.region.memory, 1), word + 1);
}

TEST_ALL_WAYS(in_order_with_reads_and_writes)
{
	struct scene s = open_scene(node, 2 * MIB);
	const size_t last = s.local.vec.bytes - 8;
	struct buffer results = new_buffer(HERE, 16);

	start(s.user, write_to(s.region, 0, s.local), 0);
	start(s.user, fetch_add(s.region, last, 1, results), 1);
	start(s.user, read_from(s.region, last, part(results, 8, 8)), 2);
	expect_many(s.region.owner, s.user.addr, NOTE_SIZE, 3);
	CHECK_EQ(get_word(results, 0), get_word(s.local, last / 8));
	CHECK_EQ(get_word(results, 1), get_word(s.local, last / 8) + 1);
}

static bool stop_adding;

/* Counts in the upper half of the word, and leaves the count in the next one. */
static void *add_locally(void *arg)
{
	uint64_t *words = arg;

	for (words[1] = 0; !__atomic_load_n(&stop_adding, __ATOMIC_RELAXED); words[1]++) {
		__atomic_fetch_add(words, 1ULL << 32, __ATOMIC_RELAXED);
		if (!(words[1] % 1024))
			sched_yield();
	}
	return NULL;
}

static void start_additions(struct scene s, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		struct operation add = fetch_add(s.region, 0, 1, part(s.local, i * 8, 8));
		struct message message;

		add.flags = RDS_RDMA_SILENT | (i == count - 1 ? RDS_RDMA_NOTIFY_ME : 0);
		message = message_for(add, i);
		message.len = 0;
		post(s.user, message);
	}
}

TEST(atomic_among_users_and_the_owner)
{
	const unsigned int count = 50;
	struct scene far = scene_between(open_on(PEER), open_on(HERE), PAGE);
	struct buffer words = far.region.memory;
	struct scene near = {
		open_on(HERE), new_buffer(HERE, PAGE), get_region(far.region.owner, words, 0),
	};
	pthread_t thread;

	set_word(words, 0, 0);
	CHECK_EQ(pthread_create(&thread, NULL, add_locally, (void *)(uintptr_t)words.vec.addr), 0);
	start_additions(far, count);
	start_additions(near, count);
	CHECK_EQ(status_of(far.user, count - 1), RDS_RDMA_SUCCESS);
	CHECK_EQ(status_of(near.user, count - 1), RDS_RDMA_SUCCESS);
	__atomic_store_n(&stop_adding, true, __ATOMIC_RELAXED);
	CHECK_EQ(pthread_join(thread, NULL), 0);
	CHECK_EQ(get_word(words, 0), get_word(words, 1) << 32 | 2 * count);
	expect_nothing(far.region.owner);
}
