// SPDX-License-Identifier: GPL-2.0

#include <linux/slab.h>

#include "object/loan.h"

/* This one takes the loans of sockets that have closed. */
static struct rdsib_reaper last_reaper;

int __init rdsib_loans_init(void)
{
	rdsib_reaper_init(&last_reaper);
	return 0;
}

/* Every message and frame has been freed. */
void rdsib_loans_exit(void)
{
	rdsib_reaper_destroy(&last_reaper);
}

struct rdsib_lender *rdsib_lender_alloc(struct rdsib_status_queue *completions,
					struct rdsib_reaper *reaper)
{
	struct rdsib_lender *lender = kmalloc(sizeof(*lender), GFP_KERNEL_ACCOUNT);

	if (!lender)
		return NULL;
	*lender = (struct rdsib_lender) { .completions = completions, .reaper = reaper };
	refcount_set(&lender->refs, 1);
	spin_lock_init(&lender->lock);
	return lender;
}

static void lender_put(struct rdsib_lender *lender)
{
	if (refcount_dec_and_test(&lender->refs))
		kfree(lender);
}

/* No loan touches the socket after this. @lender may be NULL. */
void rdsib_lender_close(struct rdsib_lender *lender)
{
	if (!lender)
		return;
	spin_lock_bh(&lender->lock);
	lender->completions = NULL;
	lender->reaper = &last_reaper;
	spin_unlock_bh(&lender->lock);
	lender_put(lender);
}

static void loan_release(struct rdsib_spent *remains)
{
	struct rdsib_loan *loan = container_of(remains, struct rdsib_loan, remains);

	rdsib_pages_release(&loan->pages);
	kfree(loan);
}

/* The reaper comes first, so that the receive that takes the completion unpins the pages. */
static void loan_end(struct rdsib_buf *buf)
{
	struct rdsib_loan *loan = container_of(buf, struct rdsib_loan, buf);
	struct rdsib_status *completion = loan->completion;
	struct rdsib_lender *lender = loan->lender;

	spin_lock_bh(&lender->lock);
	rdsib_reaper_add(lender->reaper, &loan->remains, loan_release);
	if (completion && lender->completions)
		rdsib_status_post(lender->completions, completion);
	else
		kfree(completion);
	spin_unlock_bh(&lender->lock);
	lender_put(lender);
}

/* The caller pins the pages, and holds the one reference to the loan's buffer. */
struct rdsib_loan *rdsib_loan_alloc(struct rdsib_lender *lender)
{
	struct rdsib_loan *loan = kzalloc(sizeof(*loan), GFP_KERNEL_ACCOUNT);

	if (!loan)
		return NULL;
	refcount_set(&loan->buf.refs, 1);
	loan->buf.release = loan_end;
	refcount_inc(&lender->refs);
	loan->lender = lender;
	return loan;
}
