// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "kernel/kernel.h"

/* Without a sanitizer, this much of each allocation is poisoned before and after its life. */
#define POISONED	512

/* Each allocation is on its host's list, so that a crash frees it and an unload misses it. */
struct allocation {
	struct list_head node;
	const char *function;
	size_t size;
};

struct user_area {
	struct list_head node;
	u8 *start;
	size_t count;
	struct page pages[];
};

bool sim_payloads_shared;

static LIST_HEAD(hostless_allocations);

void *sim_realloc(void *memory, size_t size)
{
	void *moved = realloc(memory, size);

	sim_require(moved, "the simulation itself is out of memory");
	return moved;
}

static struct list_head *allocations_of(struct sim_host *host)
{
	return host ? &host->allocations : &hostless_allocations;
}

/* The memory ends with a crash of @host, or with NULL, when the world does. */
void *sim_alloc(struct sim_host *host, size_t size, gfp_t gfp)
{
	struct allocation *allocation = sim_realloc(NULL, sizeof(*allocation) + size);

	*allocation = (struct allocation) { .function = "the simulation", .size = size };
	list_add_tail(&allocation->node, allocations_of(host));
	if (gfp & __GFP_ZERO)
		return memset(allocation + 1, 0, size);
	return memset(allocation + 1, 0xa5, min_t(size_t, size, POISONED));
}

void sim_free(void *memory)
{
	struct allocation *allocation;

	if (!memory)
		return;
	allocation = (struct allocation *)memory - 1;
	list_del(&allocation->node);
	memset(memory, 0x6b, min_t(size_t, allocation->size, POISONED));
	/* The compiler would drop a store to memory that is about to be freed. */
	asm volatile("" : : "r"(memory) : "memory");
	free(allocation);
}

void sim_free_all(struct sim_host *host)
{
	struct list_head *list = allocations_of(host);

	while (!list_empty(list))
		sim_free(list_first_entry(list, struct allocation, node) + 1);
}

size_t sim_allocated_bytes(struct sim_host *host)
{
	const struct allocation *allocation;
	size_t bytes = 0;

	list_for_each_entry(allocation, &host->allocations, node)
		bytes += allocation->size;
	return bytes;
}

void sim_require_no_leak(struct sim_host *host)
{
	struct allocation *left = list_first_entry(&host->allocations, struct allocation, node);

	sim_require(list_empty(&host->allocations), "%zu bytes from %s are never freed",
		    left->size, left->function);
	sim_require(!host->mm.pins && !host->mm.grabs && !host->mm.pinned_vm.counter,
		    "pages stay pinned");
	for (int i = 0; i < SIM_USERS; i++)
		sim_require(!host->users[i].locked_vm.counter, "pages stay charged to a user");
}

bool sim_allocation_fails(size_t size)
{
	if (likely(size < sim_host->failing_size || !sim_one_in(sim_host->failing_odds)))
		return false;
	sim_trace("an allocation of %zu bytes fails", size);
	sim_host->failed_allocations++;
	return true;
}

void *sim_kmalloc(size_t size, gfp_t gfp, const char *function)
{
	struct allocation *allocation;

	if (gfp & GFP_KERNEL)
		might_sleep();
	if (!(gfp & __GFP_NOFAIL) && sim_allocation_fails(size))
		return NULL;
	allocation = (struct allocation *)sim_alloc(sim_host, size, gfp) - 1;
	allocation->function = function;
	return allocation + 1;
}

void *vmemdup_user(const void *from, size_t size)
{
	void *copy;

	if (!from)
		return ERR_PTR(-EFAULT);
	copy = kmalloc(size, GFP_KERNEL);
	return copy ? memcpy(copy, from, size) : ERR_PTR(-ENOMEM);
}

int percpu_counter_init(struct percpu_counter *counter, s64 count, gfp_t gfp)
{
	*counter = (struct percpu_counter) { count, kmalloc(sizeof(s32), gfp) };
	return counter->per_cpu ? 0 : -ENOMEM;
}

void percpu_counter_destroy(struct percpu_counter *counter)
{
	sim_require(!counter->count, "%lld bytes of a budget are never returned", counter->count);
	kfree(xchg(&counter->per_cpu, NULL));
}

void *sim_user_pages(struct sim_host *host, size_t size)
{
	size_t count = DIV_ROUND_UP(size, PAGE_SIZE);
	struct user_area *area = sim_alloc(NULL, struct_size(area, pages, count), __GFP_ZERO);
	unsigned long memory = (unsigned long)sim_alloc(NULL, (count + 1) * PAGE_SIZE, 0);

	area->start = (u8 *)PAGE_ALIGN(memory);
	area->count = count;
	/* Some pages are physically contiguous. Those of two areas never are. */
	for (size_t i = 0; i < count; i++) {
		area->pages[i].data = area->start + i * PAGE_SIZE;
		area->pages[i].pfn = i ? area->pages[i - 1].pfn + 1 + sim_one_in(2) :
					 memory / PAGE_SIZE * 4;
	}
	list_add(&area->node, &host->mm.areas);
	return area->start;
}

static struct page *find_user_page(struct mm_struct *mm, unsigned long address)
{
	struct user_area *area;

	list_for_each_entry(area, &mm->areas, node) {
		unsigned long number = (address - (unsigned long)area->start) / PAGE_SIZE;

		if (number < area->count)
			return &area->pages[number];
	}
	return NULL;
}

struct page *sim_user_page(struct sim_host *host, const void *address)
{
	return find_user_page(&host->mm, (unsigned long)address);
}

bool sim_user_pinned(struct sim_host *host, const void *start, size_t size)
{
	unsigned long address = (unsigned long)start & PAGE_MASK;

	for (; address < (unsigned long)start + size; address += PAGE_SIZE)
		if (find_user_page(&host->mm, address)->pins)
			return true;
	return false;
}

int pin_user_pages_fast(unsigned long start, int count, unsigned int flags, struct page **pages)
{
	int got;

	might_sleep();
	if (sim_allocation_fails(PAGE_SIZE))
		return -ENOMEM;
	for (got = 0; got < count; got++) {
		pages[got] = find_user_page(current->mm, start + got * PAGE_SIZE);
		if (!pages[got])
			break;
		pages[got]->pins++;
		current->mm->pins++;
	}
	return got ?: -EFAULT;
}

void unpin_user_pages_dirty_lock(struct page **pages, unsigned long count, bool dirty)
{
	might_sleep();
	while (count--) {
		struct page *page = pages[count];

		sim_require(page->pins-- > 0, "a page is unpinned twice");
		sim_require(page->pins || !page->mappings, "a page is unpinned under an adapter");
		sim_host->mm.pins--;
	}
}
