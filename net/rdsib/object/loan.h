/* SPDX-License-Identifier: GPL-2.0 */
/* A loan is the pinned pages of a zero-copy send. It lasts as long as anything may read them. */
#ifndef _RDSIB_LOAN_H
#define _RDSIB_LOAN_H

#include "object/buffer.h"
#include "object/pages.h"
#include "object/reaper.h"
#include "object/status.h"

/* Loans can outlive their socket, so they reach it through this. */
struct rdsib_lender {
	refcount_t refs;		/* the socket, and each loan */
	spinlock_t lock;		/* guards the rest */
	struct rdsib_status_queue *completions;		/* NULL once the socket has closed */
	struct rdsib_reaper *reaper;
};

/* Pieces, frames and posted requests hold @buf, as they would a pooled one. */
struct rdsib_loan {
	struct rdsib_buf buf;
	struct rdsib_pages pages;
	struct rdsib_lender *lender;
	struct rdsib_status *completion;	/* set once the send has been accepted */
	struct rdsib_spent remains;
};

int rdsib_loans_init(void);
void rdsib_loans_exit(void);
struct rdsib_lender *rdsib_lender_alloc(struct rdsib_status_queue *completions,
					struct rdsib_reaper *reaper);
void rdsib_lender_close(struct rdsib_lender *lender);
struct rdsib_loan *rdsib_loan_alloc(struct rdsib_lender *lender);

#endif
