// SPDX-License-Identifier: GPL-2.0
/* Pinning a program's memory, as a region or for an operation. */

#include <linux/mm.h>

#include "entry/socket.h"

static int check_range(const struct rds_iovec *range)
{
	if (!range->bytes || range->addr + range->bytes < range->addr)
		return -EINVAL;
	if (range->bytes > RDSIB_MAX_MESSAGE)
		return -EMSGSIZE;
	return range->addr == (unsigned long)range->addr ? 0 : -EFAULT;
}

static u32 pages_in(const struct rds_iovec *range)
{
	return DIV_ROUND_UP(offset_in_page(range->addr) + (u32)range->bytes, PAGE_SIZE);
}

/* Pin @range behind what @pages holds already. */
int rdsib_remote_pin(struct rdsib_pages *pages, const struct rds_iovec *range,
		     struct rdsib_extent *extent)
{
	int count = pages_in(range), got;

	*extent = (struct rdsib_extent) {
		pages->page + pages->pinned, offset_in_page(range->addr), range->bytes
	};
	got = pin_user_pages_fast(range->addr & PAGE_MASK, count,
				  FOLL_LONGTERM | (pages->written ? FOLL_WRITE : 0), extent->page);
	pages->pinned += max(got, 0);
	if (got == count)
		return 0;
	return got == -ENOMEM || got == -EINTR ? got : -EFAULT;
}

/* Make a region, for the host @to if that is not NULL. A @tied one ends with a lost message. */
int rdsib_remote_register(struct rdsib_sock *rs, const struct rds_get_mr_args *args,
			  const struct rdsib_endpoint *to, bool tied, u64 *cookie)
{
	struct rdsib_region *region;
	int err;

	err = rdsib_port_bound(&rs->port) ? check_range(&args->vec) : -ENOTCONN;
	if (err)
		return err;
	rdsib_reaper_flush(&rs->reaper);
	region = rdsib_region_alloc(&rs->port.payer);
	if (IS_ERR(region))
		return PTR_ERR(region);
	region->use_once = args->flags & RDS_RDMA_USE_ONCE;
	region->tied = tied;
	if (to)
		region->peer = *to;

	err = rdsib_pages_init(&region->pages, pages_in(&args->vec), true) ?:
	      rdsib_remote_pin(&region->pages, &args->vec, &region->extent);
	*cookie = err ? 0 : rdsib_region_publish(&rs->regions, region);
	if (!*cookie) {
		rdsib_region_free(region);
		return err ?: -ENOMEM;
	}
	if (!args->cookie_addr ||
	    !copy_to_user(u64_to_user_ptr(args->cookie_addr), cookie, sizeof(*cookie)))
		return 0;
	rdsib_region_revoke(&rs->regions, *cookie);
	return -EFAULT;
}

/* One key can cover vectors that meet at page boundaries, so those become one extent. */
static int pin_vectors(struct rdsib_op *op, const struct rds_iovec *vectors, u32 count)
{
	struct rdsib_extent *last = NULL, extent;
	u32 i, pages = 0;
	int err;

	for (i = 0; i < count; i++)
		pages += pages_in(&vectors[i]);
	err = rdsib_pages_init(&op->pages, pages, op->request.kind != RDSIB_OP_WRITE);

	for (i = 0; i < count && !err; i++) {
		err = rdsib_remote_pin(&op->pages, &vectors[i], &extent);
		if (last && !extent.offset && PAGE_ALIGNED(last->offset + last->len)) {
			last->len += extent.len;
		} else {
			last = last ? last + 1 : op->extents;
			*last = extent;
		}
		op->left += extent.len;
	}
	return err;
}

static int prepare_status(struct rdsib_sock *rs, struct rdsib_op *op, u64 token)
{
	struct rdsib_status *status;

	if (!op->notify && !READ_ONCE(rs->recverr))
		return 0;
	status = rdsib_status_alloc(&rs->operations.statuses, token);
	if (!IS_ERR(status))
		op->status = status;
	return PTR_ERR_OR_ZERO(status);
}

static struct rdsib_op *make_op(struct rdsib_sock *rs, const struct rdsib_wire_op *request,
				const struct rds_iovec *vectors, u32 count, u64 flags, u64 token)
{
	struct rdsib_op *op = kvzalloc(struct_size(op, extents, count), GFP_KERNEL_ACCOUNT);
	int err;

	if (!op)
		return ERR_PTR(-ENOMEM);
	rdsib_reaper_flush(&rs->reaper);
	op->owner = &rs->operations;
	op->request = *request;
	op->notify = flags & RDS_RDMA_NOTIFY_ME;
	op->silent = flags & RDS_RDMA_SILENT;
	err = prepare_status(rs, op, token) ?: pin_vectors(op, vectors, count);
	if (!err)
		return op;
	rdsib_op_free(op);
	return ERR_PTR(err);
}

static int check_vectors(const struct rds_rdma_args *args, const struct rds_iovec *vectors)
{
	u64 total = 0;
	int i, err;

	for (i = 0; i < args->nr_local; i++) {
		err = check_range(&vectors[i]);
		if (err)
			return err;
		total += vectors[i].bytes;
	}
	return total > args->remote_vec.bytes ? -EINVAL : 0;
}

struct rdsib_op *rdsib_remote_rdma(struct rdsib_sock *rs, const struct rds_rdma_args *args)
{
	struct rdsib_wire_op request = {
		.kind = args->flags & RDS_RDMA_READWRITE ? RDSIB_OP_WRITE : RDSIB_OP_READ,
		.cookie = cpu_to_be64(args->cookie),
		/* Beyond every region, and no later step's offset can wrap back into one. */
		.offset = cpu_to_be64(min_t(u64, args->remote_vec.addr, U32_MAX)),
	};
	struct rds_iovec *vectors;
	struct rdsib_op *op;
	int err;

	if (!args->nr_local)
		return ERR_PTR(-EINVAL);
	if (args->nr_local > UIO_MAXIOV || args->remote_vec.bytes > RDSIB_MAX_MESSAGE)
		return ERR_PTR(-EMSGSIZE);
	vectors = vmemdup_user(u64_to_user_ptr(args->local_vec_addr),
			       args->nr_local * sizeof(*vectors));
	if (IS_ERR(vectors))
		return ERR_CAST(vectors);

	err = check_vectors(args, vectors);
	op = err ? ERR_PTR(err) :
		   make_op(rs, &request, vectors, args->nr_local, args->flags, args->user_token);
	kvfree(vectors);
	return op;
}

/* The plain forms are the masked ones, with every bit carrying, compared and swapped. */
static void encode_atomic(struct rdsib_wire_op *request, int type,
			  const struct rds_atomic_args *args)
{
	bool masked = type == RDS_CMSG_MASKED_ATOMIC_FADD || type == RDS_CMSG_MASKED_ATOMIC_CSWP;

	if (type == RDS_CMSG_ATOMIC_FADD || type == RDS_CMSG_MASKED_ATOMIC_FADD) {
		request->kind = RDSIB_OP_FETCH_ADD;
		request->atomic.value = cpu_to_be64(args->m_fadd.add);
		request->atomic.mask = cpu_to_be64(masked ? args->m_fadd.nocarry_mask : 0);
		return;
	}
	request->kind = RDSIB_OP_COMPARE_SWAP;
	request->atomic.value = cpu_to_be64(args->m_cswp.swap);
	request->atomic.mask = cpu_to_be64(masked ? args->m_cswp.swap_mask : U64_MAX);
	request->atomic.compare = cpu_to_be64(args->m_cswp.compare);
	request->atomic.compare_mask = cpu_to_be64(masked ? args->m_cswp.compare_mask : U64_MAX);
}

struct rdsib_op *rdsib_remote_atomic(struct rdsib_sock *rs, int type,
				     const struct rds_atomic_args *args)
{
	struct rds_iovec word = { args->local_addr, sizeof(u64) };
	struct rdsib_wire_op request = {
		.cookie = cpu_to_be64(args->cookie),
		.offset = cpu_to_be64(args->remote_addr),
	};

	if (!IS_ALIGNED(word.addr, sizeof(u64)) || check_range(&word))
		return ERR_PTR(-EFAULT);
	encode_atomic(&request, type, args);
	return make_op(rs, &request, &word, 1, args->flags, args->user_token);
}
