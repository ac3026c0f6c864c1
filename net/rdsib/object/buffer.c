// SPDX-License-Identifier: GPL-2.0

#include <linux/mm.h>
#include <linux/slab.h>

#include "object/buffer.h"

/* Every pool in use may keep a few spares. All their further ones share this much memory. */
#define FEW_SPARES	8
#define SPARE_MEMORY	((u64)totalram_pages() * (PAGE_SIZE / 16))
#define MOST_SPARES	1024

static atomic64_t buffer_memory, allowed_memory;

u64 rdsib_buffer_memory(void)
{
	return atomic64_read(&buffer_memory);
}

struct rdsib_pool *rdsib_pool_create(u32 size, gfp_t gfp)
{
	struct rdsib_pool *pool = kzalloc(sizeof(*pool), gfp);

	if (!pool)
		return NULL;
	spin_lock_init(&pool->lock);
	refcount_set(&pool->refs, 1);
	INIT_LIST_HEAD(&pool->free);
	pool->size = size;
	pool->node = NUMA_NO_NODE;
	return pool;
}

static void pool_put(struct rdsib_pool *pool)
{
	if (refcount_dec_and_test(&pool->refs))
		kfree(pool);
}

static struct rdsib_buf *buf_alloc(struct rdsib_pool *pool, gfp_t gfp)
{
	struct rdsib_buf *buf = kzalloc(sizeof(*buf), gfp | __GFP_NOWARN);

	if (!buf)
		return NULL;
	/* A power of two is naturally aligned, whatever the page size. */
	buf->data = kmalloc_node(pool->size, gfp | __GFP_NOWARN, READ_ONCE(pool->node));
	if (!buf->data) {
		kfree(buf);
		return NULL;
	}
	refcount_inc(&pool->refs);
	buf->pool = pool;
	buf->fresh = true;
	atomic64_add(pool->size, &buffer_memory);
	return buf;
}

static void buf_free(struct rdsib_buf *buf)
{
	if (buf->release)
		buf->release(buf);
	atomic64_sub(buf->pool->size, &buffer_memory);
	pool_put(buf->pool);
	kfree(buf->data);
	kfree(buf);
}

struct rdsib_buf *rdsib_pool_take(struct rdsib_pool *pool, gfp_t gfp)
{
	struct rdsib_buf *buf;

	spin_lock_bh(&pool->lock);
	pool->in_use = true;
	pool->keeping = true;
	buf = list_first_entry_or_null(&pool->free, struct rdsib_buf, free_node);
	if (buf) {
		list_del(&buf->free_node);
		pool->nr_free--;
		pool->nr_unused = min(pool->nr_unused, pool->nr_free);
	}
	spin_unlock_bh(&pool->lock);

	buf = buf ?: buf_alloc(pool, gfp);
	if (buf)
		refcount_set(&buf->refs, 1);
	return buf;
}

static void pool_allow(struct rdsib_pool *pool, u32 spares)
{
	atomic64_add(((s64)spares - pool->nr_allowed) * pool->size, &allowed_memory);
	pool->nr_allowed = spares;
}

/* A pool keeps its allowance until it is trimmed, so a steady stream touches nothing global. */
static bool wants_spare(struct rdsib_pool *pool)
{
	if (pool->nr_free < READ_ONCE(pool->nr_reserved))
		return true;
	if (!pool->keeping)
		return false;
	if (pool->nr_free >= FEW_SPARES + pool->nr_allowed && pool->nr_free < MOST_SPARES &&
	    atomic64_read(&allowed_memory) < SPARE_MEMORY)
		pool_allow(pool, pool->nr_allowed + 1);
	return pool->nr_free < FEW_SPARES + pool->nr_allowed;
}

static void add_spare(struct rdsib_pool *pool, struct rdsib_buf *buf)
{
	list_add(&buf->free_node, &pool->free);
	pool->nr_free++;
}

void rdsib_buf_put(struct rdsib_buf *buf)
{
	struct rdsib_pool *pool;
	bool keep;

	if (!buf || !refcount_dec_and_test(&buf->refs))
		return;

	pool = buf->pool;
	if (unlikely(!pool)) {
		buf->release(buf);
		return;
	}
	spin_lock_bh(&pool->lock);
	keep = wants_spare(pool);
	if (keep)
		add_spare(pool, buf);
	spin_unlock_bh(&pool->lock);

	if (!keep)
		buf_free(buf);
}

/*
 * Have @count spares, until the pool is next trimmed. For buffers of several pages,
 * @gfp must be one that fails before it calls the OOM killer.
 */
bool rdsib_pool_stock(struct rdsib_pool *pool, u32 count, gfp_t gfp)
{
	struct rdsib_buf *buf;

	/* A stale count is harmless: others only add spares, or take what is not reserved. */
	while (data_race(pool->nr_free) < count) {
		buf = buf_alloc(pool, gfp);
		if (!buf)
			return false;
		spin_lock_bh(&pool->lock);
		pool->in_use = true;
		add_spare(pool, buf);
		spin_unlock_bh(&pool->lock);
	}
	return true;
}

static void span_cut(struct rdsib_span *from, struct rdsib_span *span, u32 len)
{
	span->buf = rdsib_buf_get(from->buf);
	span->data = from->data;
	span->len = min(len, from->len);
	from->data += span->len;
	from->len -= span->len;
}

/*
 * Take up to @len bytes of a buffer. Consecutive calls give adjacent bytes, so
 * that one SGE can cover several messages. The caller can do with single pages,
 * so this neither reclaims nor compacts for a new buffer.
 */
int rdsib_pool_carve(struct rdsib_pool *pool, struct rdsib_span *span, u32 len)
{
	struct rdsib_span rest = { .len = pool->size };
	bool done;

	spin_lock_bh(&pool->lock);
	pool->in_use = true;
	done = pool->uncarved.len;
	if (done)
		span_cut(&pool->uncarved, span, len);
	spin_unlock_bh(&pool->lock);
	if (done)
		return 0;

	rest.buf = rdsib_pool_take(pool, GFP_NOWAIT);
	if (!rest.buf)
		return -ENOMEM;
	rest.data = rest.buf->data;
	span_cut(&rest, span, len);

	spin_lock_bh(&pool->lock);
	swap(pool->uncarved, rest);
	spin_unlock_bh(&pool->lock);
	rdsib_buf_put(rest.buf);
	return 0;
}

static bool pool_trim(struct rdsib_pool *pool, bool all)
{
	struct rdsib_span rest = {};
	struct rdsib_buf *buf, *next;
	LIST_HEAD(surplus);
	bool keeping;

	spin_lock_bh(&pool->lock);
	keeping = pool->in_use && !all;
	if (!keeping) {
		swap(pool->uncarved, rest);
		pool->nr_unused = pool->nr_free;
	}
	for (; pool->nr_unused && pool->nr_free > READ_ONCE(pool->nr_reserved);
	     pool->nr_unused--, pool->nr_free--)
		list_move(pool->free.prev, &surplus);
	pool->nr_unused = pool->nr_free;
	if (pool->nr_allowed)
		pool_allow(pool, keeping ? max_t(u32, pool->nr_free, FEW_SPARES) - FEW_SPARES : 0);
	pool->keeping = keeping;
	pool->in_use = false;
	spin_unlock_bh(&pool->lock);

	rdsib_buf_put(rest.buf);
	list_for_each_entry_safe(buf, next, &surplus, free_node)
		buf_free(buf);
	return keeping;
}

/* Free the spares that were not needed since the last call. Returns whether to call again. */
bool rdsib_pool_trim(struct rdsib_pool *pool)
{
	return pool_trim(pool, false);
}

/* Nobody takes from the pool any more. Buffers still out are freed as they return. */
void rdsib_pool_destroy(struct rdsib_pool *pool)
{
	if (!pool)
		return;
	WRITE_ONCE(pool->nr_reserved, 0);
	pool_trim(pool, true);
	pool_put(pool);
}
