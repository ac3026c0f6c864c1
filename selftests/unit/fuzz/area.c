// SPDX-License-Identifier: GPL-2.0
/* The memory that the node's program gives to the module has guards, and the peer must keep out. */

#include "fuzz/fuzz.h"

#define MAX_AREAS	24
#define GUARD		256
#define GUARD_BYTE	0xee

static struct area areas[MAX_AREAS];
static int area_count;

void areas_begin(void)
{
	area_count = 0;
}

/* Returns NULL if the input has had enough. An area begins shortly before the end of a page. */
struct area *area_create(int socket, u32 len, bool off_limits)
{
	u8 *start;

	if (area_count == MAX_AREAS || !script_afford(len))
		return NULL;
	start = (u8 *)sim_user_pages(NODE_HOST, PAGE_SIZE + len + GUARD) + PAGE_SIZE - 40;
	memset(start - GUARD, GUARD_BYTE, len + 2 * GUARD);
	if (!off_limits)
		memset(start, 0, len);
	areas[area_count] = (struct area) { start, len, socket, .off_limits = off_limits };
	return &areas[area_count++];
}

/* The module has said that the memory is the program's again. */
void area_reclaim(struct area *area)
{
	if (!area->off_limits)
		memset(area->start, GUARD_BYTE, area->len);
	area->off_limits = true;
}

void areas_reclaim(int socket)
{
	for (int i = 0; i < area_count; i++) {
		if (areas[i].socket != socket)
			continue;
		sim_require(!sim_user_pinned(NODE_HOST, areas[i].start, areas[i].len),
			    "area %d stays pinned after its socket is closed", i);
		area_reclaim(&areas[i]);
	}
}

/* Loans that have ended count too. Returns NULL if there have not been so many. */
struct area *area_pick_loan(u8 index)
{
	index %= 8;
	for (int i = 0; i < area_count; i++)
		if (areas[i].cookie && !index--)
			return &areas[i];
	return NULL;
}

u64 area_pick_cookie(u8 index)
{
	const struct area *area = area_pick_loan(index);

	return area ? area->cookie : index;
}

static bool area_holds(const struct area *area, const struct rdsib_wire_op *op)
{
	u64 len = (u64)be32_to_cpu(op->rdma.length) + be32_to_cpu(op->rdma.rest);
	u64 offset = be64_to_cpu(op->offset), end;

	if (rdsib_op_is_atomic(op->kind)) {
		if (offset % sizeof(u64))
			return false;
		len = sizeof(u64);
	}
	return !__builtin_add_overflow(offset, len, &end) && end <= area->len;
}

/* Returns the loan that lets the peer do @op now, or NULL. */
struct area *area_permitting(const struct rdsib_wire_op *op)
{
	for (int i = 0; i < area_count; i++)
		if (areas[i].cookie && areas[i].cookie == be64_to_cpu(op->cookie))
			return !areas[i].off_limits && area_holds(&areas[i], op) ? &areas[i] : NULL;
	return NULL;
}

/* The node has done @op, for which area_permitting() gave @area. */
void area_used(struct area *area, const struct rdsib_wire_op *op)
{
	sim_require(area, "the node does an operation on memory that is not lent to the peer");
	sim_require(!area->used_up, "a region for one use is used twice");
	area->used_up = area->use_once && (rdsib_op_is_atomic(op->kind) || !op->rdma.rest);
}

static bool is_untouched(const u8 *start, size_t len)
{
	return *start == GUARD_BYTE && !memcmp(start, start + 1, len - 1);
}

/* One patch can put a guard's byte into a region, but not a run of them. */
void areas_check_read(const u8 *data, u32 len)
{
	static const u8 run[] = { GUARD_BYTE, GUARD_BYTE, GUARD_BYTE, GUARD_BYTE };

	sim_require(!memmem(data, len, run, sizeof(run)), "the peer reads bytes that are not lent");
}

void areas_audit(void)
{
	for (int i = 0; i < area_count; i++)
		sim_require(is_untouched(areas[i].start - GUARD, areas[i].len + 2 * GUARD),
			    "the peer has written in or around area %d, where it may not", i);
}
