// SPDX-License-Identifier: GPL-2.0
/* The libFuzzer target that runs scripts. With TRACE=1 in its environment, it shows each one. */

#include <stdlib.h>

#include "fuzz/script.h"

#define STEP	sizeof(struct step)

size_t LLVMFuzzerMutate(u8 *data, size_t size, size_t max_size);

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	sim_tracing = getenv("TRACE");
	script_run(data, size);
	return 0;
}

/* Small numbers, single flags and zero mean more to a step than other bytes do. */
static void change_field(u8 *step)
{
	u8 *byte = &step[sim_between(1, STEP - 1)];

	switch (sim_below(5)) {
	case 0:
		*byte = 0;
		break;
	case 1:
		*byte ^= BIT(sim_below(8));
		break;
	case 2:
		*byte += sim_between(0, 8) - 4;
		break;
	default:
		*byte = sim_random();
	}
}

/* The new step is a copy of another, or a new action with most of its fields zero. */
static void insert_step(u8 *data, size_t count)
{
	u8 *place = data + sim_between(1, count) * STEP;
	u8 step[STEP] = { sim_below(ACTIONS), sim_below(16) };

	if (sim_one_in(3))
		memcpy(step, data + sim_below(count) * STEP, STEP);
	for (int changes = sim_below(4); changes; changes--)
		change_field(step);
	memmove(place + STEP, place, data + count * STEP - place);
	memcpy(place, step, STEP);
}

/* libFuzzer's own insertions would shift every later step out of its fields. */
size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t max_size, unsigned int seed)
{
	size_t count = size / STEP;
	u32 choice;
	u8 *step;

	if (!count)
		return LLVMFuzzerMutate(data, size, max_size);
	sim_random_state = seed;
	step = data + sim_below(count) * STEP;
	choice = sim_below(8);
	if (choice < 3 && (count + 1) * STEP <= max_size)
		insert_step(data, count++);
	else if (choice == 3 && step != data)
		memmove(step, step + STEP, data + --count * STEP - step);
	else if (choice == 4)
		LLVMFuzzerMutate(step, STEP, STEP);
	else
		change_field(step);
	return count * STEP;
}

/* The beginning of one script goes on with the end of another. */
size_t LLVMFuzzerCustomCrossOver(const u8 *first, size_t first_size, const u8 *second,
				 size_t second_size, u8 *out, size_t max_size, unsigned int seed)
{
	size_t head, skip, tail;

	if (first_size < STEP || second_size < STEP)
		return 0;
	sim_random_state = seed;
	head = min(sim_between(1, first_size / STEP) * STEP, max_size);
	skip = sim_between(1, second_size / STEP) * STEP;
	tail = min(second_size - skip, max_size - head);
	memcpy(out, first, head);
	memcpy(out + head, second + skip, tail);
	return head + tail;
}
