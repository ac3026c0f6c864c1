/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Buffers that an adapter reads or fills. A buffer keeps its DMA mappings while
 * it goes round its pool, so a steady stream maps and allocates nothing. Its
 * contents outlive any mapping, and the pool outlives its last buffer.
 */
#ifndef _RDSIB_BUFFER_H
#define _RDSIB_BUFFER_H

#include <linux/list.h>
#include <linux/refcount.h>
#include <linux/sizes.h>
#include <linux/spinlock.h>

/* Send buffers have this size while the page allocator has such pieces to hand. */
#define RDSIB_SEND_BUFFER_SIZE	SZ_32K

struct rdsib_buf {
	refcount_t refs;
	struct rdsib_pool *pool;		/* NULL if it stands for a loan's pages */
	u8 *data;
	struct rdsib_mapping *mappings;		/* the RDMA layer's */
	void (*release)(struct rdsib_buf *buf);	/* ends those mappings, or the loan */
	struct list_head free_node;
	bool fresh;				/* never yet given to an adapter */
	bool spare;				/* its ring can do without it */
};

struct rdsib_span {
	struct rdsib_buf *buf;
	u8 *data;
	u32 len;
};

struct rdsib_pool {
	spinlock_t lock;		/* innermost; guards all below but @size */
	refcount_t refs;		/* the owner, and each buffer */
	u32 size;
	int node;
	struct list_head free;
	u32 nr_free;
	u32 nr_reserved;		/* spares that are always kept; the owner sets this */
	u32 nr_unused;			/* the least @nr_free since the last trim */
	u32 nr_allowed;			/* further spares, taken from the node's limit */
	bool in_use;			/* since the last trim */
	bool keeping;			/* else a returned buffer is freed */
	struct rdsib_span uncarved;
};

struct rdsib_pool *rdsib_pool_create(u32 size, gfp_t gfp);
void rdsib_pool_destroy(struct rdsib_pool *pool);
bool rdsib_pool_trim(struct rdsib_pool *pool);
struct rdsib_buf *rdsib_pool_take(struct rdsib_pool *pool, gfp_t gfp);
bool rdsib_pool_stock(struct rdsib_pool *pool, u32 count, gfp_t gfp);
int rdsib_pool_carve(struct rdsib_pool *pool, struct rdsib_span *span, u32 len);
void rdsib_buf_put(struct rdsib_buf *buf);
u64 rdsib_buffer_memory(void);

/* @buf may be NULL. */
static inline bool rdsib_buf_is_lent(const struct rdsib_buf *buf)
{
	return buf && !buf->pool;
}

static inline struct rdsib_buf *rdsib_buf_get(struct rdsib_buf *buf)
{
	refcount_inc(&buf->refs);
	return buf;
}

#endif
