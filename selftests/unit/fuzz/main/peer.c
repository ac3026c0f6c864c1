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

static u8 draw_byte(void)
{
	return sim_one_in(4) ? sim_random() : sim_spread(1, 16) - 1;
}

/* Half of these are within a page, and the others of any order of magnitude. */
static u16 draw_scaled(void)
{
	return sim_one_in(2) ? sim_spread(1, 0xfff) : sim_random();
}

/* The node's checks have their edges next to the honest values, so most changes are small. */
static void change_field(struct step *step)
{
	switch (sim_below(9)) {
	case 0:
		step->kind = sim_below(32);
		break;
	case 1:
	case 2:
		step->flags ^= BIT(sim_below(8));
		break;
	case 3:
		step->target = draw_byte();
		break;
	case 4:
		step->size = draw_scaled();
		break;
	case 5:
		step->amount = draw_scaled();
		break;
	case 6:
		step->skew = sim_one_in(2) ? sim_spread(1, 8) : -sim_spread(1, 8);
		break;
	case 7:
		step->repeats = draw_byte();
		break;
	default:
		step->patch_at = sim_random();
		step->patch = BIT(sim_below(8));
	}
}

static void change_step(u8 *bytes)
{
	struct step step;

	memcpy(&step, bytes, STEP);
	do
		change_field(&step);
	while (sim_one_in(2));
	memcpy(bytes, &step, STEP);
}

/* The new step is like another, or new. Half of the new ones are the peer's structured packets. */
static void insert_step(u8 *data, size_t count)
{
	u8 *place = data + sim_between(1, count) * STEP;
	struct step step = {
		sim_below(sim_one_in(2) ? DO_FRAMED_RESULT + 1 : ACTIONS), sim_below(32),
		.size = sim_one_in(2) ? draw_scaled() : 0,
	};

	if (sim_one_in(3))
		memcpy(&step, data + sim_below(count) * STEP, STEP);
	for (int changes = sim_below(5); changes; changes--)
		change_field(&step);
	memmove(place + STEP, place, data + count * STEP - place);
	memcpy(place, &step, STEP);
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
		change_step(step);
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
