// SPDX-License-Identifier: GPL-2.0
/* MSG_ZEROCOPY: a long message is made of the program's own pages, and the adapter reads those. */

#include <linux/mm.h>
#include <linux/uio.h>

#include "entry/socket.h"

/* Below this length, pinning and mapping the pages is thought to cost more than a copy. */
#define LEND_LENGTH	SZ_64K

static bool worth_lending(const struct rdsib_ticket *ticket, const struct iov_iter *from, u32 len)
{
	return len >= LEND_LENGTH && !IS_ENABLED(CONFIG_HIGHMEM) && user_backed_iter(from) &&
	       !READ_ONCE(ticket->peer->ops)->local &&
	       iov_iter_npages(from, INT_MAX) <= 2 * (len / PAGE_SIZE + 1);
}

/* A piece lies within one folio, since a socket of this node may come to copy it to its program. */
static struct rdsib_extent take_piece(struct rdsib_extent *extent)
{
	struct folio *folio = page_folio(*extent->page);
	size_t pages = folio_nr_pages(folio) - folio_page_idx(folio, *extent->page);
	u32 most = min_t(size_t, pages * PAGE_SIZE - extent->offset, extent->len);

	return rdsib_extent_take(extent, rdsib_extent_run(*extent, most));
}

/* Add the pieces of @extent behind @last. Returns the new last one, or NULL. */
static struct rdsib_piece *lend_extent(struct rdsib_loan *loan, struct rdsib_msg *msg,
				       struct rdsib_piece *last, struct rdsib_extent extent)
{
	do {
		struct rdsib_extent run = take_piece(&extent);
		struct rdsib_span span = {
			rdsib_buf_get(&loan->buf), page_address(*run.page) + run.offset, run.len
		};

		last = rdsib_msg_add_span(msg, last, span, GFP_KERNEL);
	} while (last && extent.len);
	return last;
}

static bool lend_vectors(struct rdsib_loan *loan, struct rdsib_msg *msg, struct iov_iter from)
{
	struct rdsib_piece *last = NULL;
	struct rdsib_extent extent;

	if (rdsib_pages_init(&loan->pages, iov_iter_npages(&from, INT_MAX), false))
		return false;
	while (iov_iter_count(&from)) {
		struct rds_iovec range = {
			(unsigned long)iter_iov_addr(&from), iov_iter_single_seg_count(&from)
		};

		iov_iter_advance(&from, range.bytes);
		if (!range.bytes)
			continue;
		if (rdsib_remote_pin(&loan->pages, &range, &extent))
			return false;
		last = lend_extent(loan, msg, last, extent);
		if (!last)
			return false;
	}
	return true;
}

/*
 * Returns a message of the program's pages, or NULL if they are to be copied. A copy needs
 * nothing of RLIMIT_MEMLOCK, and finds any fault in the vectors again.
 */
struct rdsib_msg *rdsib_zerocopy_lend(struct rdsib_sock *rs, const struct rdsib_ticket *ticket,
				      const struct iov_iter *from, u32 len)
{
	struct rdsib_loan *loan;
	struct rdsib_msg *msg;

	lockdep_assert_held(&rs->sender.lock);
	if (!worth_lending(ticket, from, len))
		return NULL;
	rdsib_reaper_flush(&rs->reaper);
	rs->lender = rs->lender ?: rdsib_lender_alloc(&rs->completions, &rs->reaper);
	loan = rs->lender ? rdsib_loan_alloc(rs->lender) : NULL;
	if (!loan)
		return NULL;
	msg = rdsib_msg_alloc(0, GFP_KERNEL);
	if (msg && !lend_vectors(loan, msg, *from)) {
		rdsib_msg_free(msg);
		msg = NULL;
	}
	rdsib_buf_put(&loan->buf);
	return msg;
}

/* Returns a reference to the loan that @msg is made of, or NULL if it is a copy. */
struct rdsib_loan *rdsib_zerocopy_hold(const struct rdsib_msg *msg)
{
	if (!rdsib_buf_is_lent(msg->first.buf))
		return NULL;
	return container_of(rdsib_buf_get(msg->first.buf), struct rdsib_loan, buf);
}

/* The send is over. Without a loan, an @accepted one completes at once. */
void rdsib_zerocopy_end(struct rdsib_sock *rs, struct rdsib_loan *loan,
			struct rdsib_status *completion, bool accepted)
{
	if (!accepted)
		rdsib_status_free(&rs->completions, completion);
	else if (loan)
		loan->completion = completion;
	else
		rdsib_status_post(&rs->completions, completion);
	if (loan)
		rdsib_buf_put(&loan->buf);
}
