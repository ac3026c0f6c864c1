/* SPDX-License-Identifier: GPL-2.0 */
/* Allocations, which can be made to fail, and the pages of programs. */
#ifndef _SIM_KERNEL_MEMORY_H
#define _SIM_KERNEL_MEMORY_H

#include "kernel/list.h"

#define PAGE_SHIFT		12
#define PAGE_SIZE		(1UL << PAGE_SHIFT)
#define PAGE_MASK		(~(PAGE_SIZE - 1))
#define PAGE_ALIGN(x)		ALIGN(x, PAGE_SIZE)
#define PAGE_ALIGNED(x)		IS_ALIGNED(x, PAGE_SIZE)
#define offset_in_page(x)	((unsigned long)(x) & ~PAGE_MASK)
#define totalram_pages()	(SZ_1G / PAGE_SIZE)
#define NUMA_NO_NODE		(-1)
#define CONFIG_HIGHMEM		0

typedef unsigned int gfp_t;

#define GFP_NOWAIT		0
#define GFP_ATOMIC		0
#define GFP_KERNEL		1	/* may sleep */
#define GFP_KERNEL_ACCOUNT	GFP_KERNEL
#define __GFP_ZERO		2
#define __GFP_NOFAIL		4
#define __GFP_NOWARN		0
#define __GFP_NORETRY		0
#define __GFP_RETRY_MAYFAIL	0

struct sim_host;

/* The simulation's own memory. None of these fails. */
void *sim_realloc(void *memory, size_t size);
void *sim_alloc(struct sim_host *host, size_t size, gfp_t gfp);
void sim_free(void *memory);
void sim_free_all(struct sim_host *host);
size_t sim_allocated_bytes(struct sim_host *host);
void sim_require_no_leak(struct sim_host *host);

bool sim_allocation_fails(size_t size);
void *sim_kmalloc(size_t size, gfp_t gfp, const char *function);
void *vmemdup_user(const void *from, size_t size);

#define kmalloc(size, gfp)		sim_kmalloc(size, gfp, __func__)
#define kzalloc(size, gfp)		kmalloc(size, (gfp) | __GFP_ZERO)
#define kcalloc(count, size, gfp)	kzalloc((count) * (size), gfp)
#define kmalloc_node(size, gfp, node)	kmalloc(size, gfp)
#define kvmalloc_array(count, size, gfp) kmalloc((count) * (size), gfp)
#define kvzalloc			kzalloc
#define kfree(memory)			sim_free((void *)(memory))
#define kvfree				kfree
#define kfree_bulk(count, all)		({ for (size_t i_ = (count); i_--;) kfree((all)[i_]); })
#define bitmap_zalloc(bits, gfp)	kzalloc((bits) / 8, gfp)
#define bitmap_free			kfree

static inline size_t kmalloc_size_roundup(size_t size)
{
	return size > 128 && size <= 192 ? 192 : 1UL << order_base_2(size);
}

/* There is one CPU's worth of everything. */
#define DEFINE_PER_CPU(type, name)	type name
#define alloc_percpu(type)		((type *)kzalloc(sizeof(type), GFP_KERNEL))
#define free_percpu			kfree
#define per_cpu_ptr(p, cpu)		(p)
#define this_cpu_add(x, n)		((void)((x) += (n)))
#define for_each_possible_cpu(cpu)	for (cpu = 0; cpu < 1; cpu++)
#define num_online_cpus()		1

struct percpu_counter {
	s64 count;
	void *per_cpu;			/* is allocated so that it can fail, and leak */
};

int percpu_counter_init(struct percpu_counter *counter, s64 count, gfp_t gfp);
void percpu_counter_destroy(struct percpu_counter *counter);

/* A shared payload is counted off with each copy, and corrected only as that copy is freed. */
extern bool sim_payloads_shared;

#define percpu_counter_add_batch(c, n, batch) \
	(lockdep_assert_in_softirq(), \
	 sim_require(((c)->count += (n)) >= 0 || sim_payloads_shared, "a budget underflows"))
#define percpu_counter_sum_positive(c)		max_t(s64, (c)->count, 0)
#define percpu_counter_read_positive		percpu_counter_sum_positive
#define __percpu_counter_compare(c, n, batch)	(((c)->count > (s64)(n)) - ((c)->count < (s64)(n)))

struct mem_cgroup;
#define mem_cgroup_put(cgroup)		((void)(cgroup))

struct mm_struct {
	atomic64_t pinned_vm;
	int grabs;
	int pins;
	struct list_head areas;
};

struct page {
	u8 *data;
	unsigned long pfn;
	int pins;
	int mappings;			/* for an adapter's DMA */
};

#define FOLL_WRITE			1
#define FOLL_LONGTERM			2
#define mmgrab(mm)			((void)(mm)->grabs++)
#define mmdrop(mm)			((void)(mm)->grabs--)
#define kunmap_local(address)		((void)(address))
#define flush_dcache_page(page)		((void)(page))
#define folio				page
#define page_folio(page)		(page)
#define folio_nr_pages(head)		((void)(head), 2)
#define folio_page_idx(head, page)	((page)->pfn % 2)
#define page_to_pfn(page)		((page)->pfn)
#define page_address(page)		kmap_local_page(page)
#define memcpy_from_page(to, page, offset, len)	memcpy(to, kmap_local_page(page) + (offset), len)
#define memcpy_to_page(page, offset, from, len)	memcpy(kmap_local_page(page) + (offset), from, len)

static inline void *kmap_local_page(const struct page *page)
{
	sim_require(page->pins, "a program's page is touched while it is not pinned");
	return page->data;
}

/* Whole pages that a program on @host can lend. They last as long as the world. */
void *sim_user_pages(struct sim_host *host, size_t size);
bool sim_user_pinned(struct sim_host *host, const void *start, size_t size);
struct page *sim_user_page(struct sim_host *host, const void *address);
int pin_user_pages_fast(unsigned long start, int count, unsigned int flags, struct page **pages);
void unpin_user_pages_dirty_lock(struct page **pages, unsigned long count, bool dirty);

/* A program's address is an ordinary pointer, and only NULL faults. */
#define u64_to_user_ptr(address)	((void *)(unsigned long)(address))
#define copy_to_user(to, from, len)	(might_sleep(), (to) ? (memcpy(to, from, len), 0) : (len))
#define put_user(value, to)		((to) ? (*(to) = (value), 0) : -EFAULT)
#define get_user(value, from)		((from) ? ((value) = *(from), 0) : -EFAULT)

#endif
