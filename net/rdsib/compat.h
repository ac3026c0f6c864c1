/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Every difference between the kernels that we build on. Vendors backport, so no version number
 * decides any. Kbuild compiles this file once for each PROBE_NAME of the first part, and where
 * that fails, defines RDSIB_LACKS_NAME for the second. Every source but proto's begins with it.
 */
#ifndef _RDSIB_COMPAT_H
#define _RDSIB_COMPAT_H

#ifdef PROBE

#if defined(PROBE_CONST_CTL_TABLE)
#include <linux/sysctl.h>
PROBE(int (*handler)(const struct ctl_table *, int, void *, size_t *, loff_t *) = proc_dointvec)
#elif defined(PROBE_SOCKADDR_BIND)
#include <linux/net.h>
PROBE(kernel_bind(NULL, (struct sockaddr *)NULL, 0))
#elif defined(PROBE_UBUF_ITER)
#include <linux/uio.h>
PROBE(user_backed_iter(NULL))
#elif defined(PROBE_RB_ADD)
#include <linux/rbtree.h>
PROBE(rb_add(NULL, NULL, NULL))
#elif defined(PROBE_SHORT_RANDOM)
#include <linux/random.h>
PROBE(get_random_u16())
#elif defined(PROBE_KMALLOC_ROUNDUP)
#include <linux/slab.h>
PROBE(size_t size = kmalloc_size_roundup(1))
#elif defined(PROBE_KMAP_LOCAL)
#include <linux/highmem.h>
PROBE(kmap_local_page(NULL))
#elif defined(PROBE_FOLIOS)
#include <linux/mm.h>
PROBE(folio_nr_pages(NULL))
#elif defined(PROBE_NET_COOKIE)
#include <net/net_namespace.h>
PROBE(u64 cookie = init_net.net_cookie)
#elif defined(PROBE_PER_CPU_RESERVE)
#include <net/sock.h>
PROBE(struct proto proto = { .per_cpu_fw_alloc = NULL })
#elif defined(PROBE_RECLAIM_FINAL)
#include <net/sock.h>
PROBE(sk_mem_reclaim_final(NULL))
#elif defined(PROBE_INLINE_INUSE)
#include <net/sock.h>
PROBE(size_t size = sizeof(struct prot_inuse))
#elif defined(PROBE_KERNEL_CAPS)
#include <rdma/ib_verbs.h>
PROBE(struct ib_device_attr attr = { .kernel_cap_flags = 0 })
#elif defined(PROBE_VIRT_DMA_TO_PAGE)
#include <rdma/ib_verbs.h>
PROBE(ib_virt_dma_to_page(0))
#elif defined(PROBE_CQ_BUNDLE)
#include <rdma/ib_verbs.h>
PROBE(((struct ib_device *)NULL)->ops.create_cq(NULL, NULL, (struct uverbs_attr_bundle *)NULL))
#endif

#else

#include <linux/highmem.h>
#include <linux/uio.h>
#include <net/genetlink.h>
#include <net/sock.h>

/* Tables ended in an empty entry until they had a size, and later may not. */
#ifdef register_net_sysctl
#define RDSIB_SYSCTL_TABLE_END
#else
#define RDSIB_SYSCTL_TABLE_END	{}
#define register_net_sysctl_sz(net, path, table, size)	register_net_sysctl(net, path, table)
#endif

#ifdef RDSIB_LACKS_CONST_CTL_TABLE
#define rdsib_ctl_table		struct ctl_table
#else
#define rdsib_ctl_table		const struct ctl_table
#endif

#ifdef RDSIB_LACKS_SOCKADDR_BIND
#define rdsib_sockaddr_arg	struct sockaddr_unsized
#else
#define rdsib_sockaddr_arg	struct sockaddr
#endif

#ifdef RDSIB_LACKS_UBUF_ITER
#define user_backed_iter	iter_is_iovec
#define rdsib_iter_base(iter)	((iter)->iov->iov_base)
#else
#define rdsib_iter_base(iter)	(iter_is_ubuf(iter) ? (iter)->ubuf : (iter)->iov->iov_base)
#endif

#ifndef iter_iov_addr
#define iter_iov_addr(iter)	(rdsib_iter_base(iter) + (iter)->iov_offset)
#endif

#ifndef GENL_REQ_ATTR_CHECK
#define GENL_REQ_ATTR_CHECK(info, type)	(!(info)->attrs[type])
#endif

#ifndef DEBUG_NET_WARN_ON_ONCE
#define DEBUG_NET_WARN_ON_ONCE	BUILD_BUG_ON_INVALID
#endif

#ifdef RDSIB_LACKS_RB_ADD
static inline void rb_add(struct rb_node *node, struct rb_root *root,
			  bool (*less)(struct rb_node *, const struct rb_node *))
{
	struct rb_node *above = NULL, **place;

	for (place = &root->rb_node; *place;
	     place = less(node, above) ? &above->rb_left : &above->rb_right)
		above = *place;
	rb_link_node(node, above, place);
	rb_insert_color(node, root);
}

static inline struct rb_node *rb_find(const void *key, const struct rb_root *root,
				      int (*compare)(const void *, const struct rb_node *))
{
	struct rb_node *node = root->rb_node;
	int order;

	while (node && (order = compare(key, node)))
		node = order < 0 ? node->rb_left : node->rb_right;
	return node;
}
#endif

#ifdef RDSIB_LACKS_SHORT_RANDOM
#define get_random_u8()		((u8)get_random_u32())
#define get_random_u16()	((u16)get_random_u32())
#endif

#ifdef RDSIB_LACKS_KMALLOC_ROUNDUP
/* This overstates the two sizes of slab that are no power of two. */
#define kmalloc_size_roundup	roundup_pow_of_two
#endif

#ifdef RDSIB_LACKS_KMAP_LOCAL
/* So nothing may sleep while a page is mapped. */
#define kmap_local_page		kmap_atomic
#define kunmap_local		kunmap_atomic
#endif

#ifdef RDSIB_LACKS_FOLIOS
/* The head of a compound page stands for its folio. */
#define folio			page
#define page_folio		compound_head
#define folio_nr_pages		compound_nr
#define folio_page_idx(head, member)	(page_to_pfn(member) - page_to_pfn(head))
#endif

/* This names a namespace for as long as it lives. */
#ifdef RDSIB_LACKS_NET_COOKIE
#define net_cookie		ns.inum
#endif

#ifdef RDSIB_LACKS_PER_CPU_RESERVE
#define RDSIB_PER_CPU_RESERVE(counter)
#else
#define RDSIB_PER_CPU_RESERVE(counter)	.per_cpu_fw_alloc = (counter),
#endif

#ifdef RDSIB_LACKS_RECLAIM_FINAL
#define sk_mem_reclaim_final	sk_mem_reclaim
#endif

#ifdef RDSIB_LACKS_INLINE_INUSE
/* While this was out of line, its caller had to stay on one CPU. */
#define sock_prot_inuse_add(net, proto, change)			\
	do {							\
		local_bh_disable();				\
		sock_prot_inuse_add(net, proto, change);	\
		local_bh_enable();				\
	} while (0)
#endif

/*
 * Two faults of soft-RoCE leave no mark in any header, so the RDMA headers' age stands in for
 * them. That follows a vendor's kernel, which takes a later RDMA tree whole. Where a fix alone
 * was backported, the way round the fault stays, and costs only soft-RoCE's speed.
 *
 * In trees from before kernel_cap_flags (5.19), it frees a queue pair too soon if a packet
 * outlives it, and then crashes.
 */
#ifdef RDSIB_LACKS_KERNEL_CAPS
#define RDSIB_SOFT_ROCE_FREES_EARLY	true
#else
#define RDSIB_SOFT_ROCE_FREES_EARLY	false
#endif

/*
 * Since ib_virt_dma_to_page() (6.4), it may send the wrong bytes for the kernel's inline
 * requests. That was mended before create_cq() took a bundle (6.11).
 */
#if !defined(RDSIB_LACKS_VIRT_DMA_TO_PAGE) && defined(RDSIB_LACKS_CQ_BUNDLE)
#define RDSIB_SOFT_ROCE_SPOILS_INLINE	true
#else
#define RDSIB_SOFT_ROCE_SPOILS_INLINE	false
#endif

#endif /* PROBE */
#endif
