// SPDX-License-Identifier: GPL-2.0
/* One side lends memory in a message, and the other reads or writes it ahead of its answer. */

#include "legacy/story.h"

/* The fabric has few keys. */
#define MAX_LOANS	24
#define UNTOUCHED	0xdd

#define for_each_loan(at)	for (struct loan *at = loans; at < loans + count; at++)

struct loan {
	struct port *lender, *borrower;
	u32 lender_restarts, borrower_restarts;
	u8 *room, *lent, *own;		/* @lent lies in @room; @own is the borrower's */
	u32 room_len, len;
	u32 skip, moved;		/* the part that the operation moves */
	bool writes, once, bad_key;
	u64 cookie, seen_as;		/* as the lender and the borrower know it */
	struct message *answer;
	bool offered, to_use, to_free, answered, freed, status_due;
};

static struct loan loans[MAX_LOANS];
static u32 count;

void loans_begin(void)
{
	count = 0;
}

static bool by_rdsib(const struct loan *loan)
{
	return loan->lender->side == &story.near;
}

static bool lender_lives(const struct loan *loan)
{
	return loan->lender->side->restarts == loan->lender_restarts;
}

static bool borrower_lives(const struct loan *loan)
{
	return loan->borrower->side->restarts == loan->borrower_restarts;
}

static const u8 *bytes_to_move(const struct loan *loan)
{
	return ledger_bytes(loan - loans);
}

static struct loan *plan_loan(struct port *lender, struct port *borrower)
{
	struct loan *loan = &loans[count++];
	u32 offset = sim_below(PAGE_SIZE);

	*loan = (struct loan) { lender, borrower, lender->side->restarts };
	loan->len = sim_spread(1, sim_one_in(16) ? 2 * SZ_128K : SZ_32K);
	loan->skip = sim_one_in(2) ? 0 : sim_below(loan->len);
	loan->moved = loan->len - loan->skip;
	loan->moved -= sim_one_in(2) ? 0 : sim_below(loan->moved);
	loan->writes = sim_one_in(2);
	loan->once = sim_one_in(2);
	loan->bad_key = planned(FAULT(BAD_KEY)) && sim_one_in(4);
	loan->room_len = offset + loan->len + 1;
	loan->room = memset(sim_user_pages(sim_host, loan->room_len), UNTOUCHED, loan->room_len);
	loan->lent = loan->room + offset;
	if (!loan->writes)
		memcpy(loan->lent + loan->skip, bytes_to_move(loan), loan->moved);
	return loan;
}

/* Returns false if no more can be lent. Between two nodes with rdsib, sim/ does this. */
bool loan_offer(struct port *from, struct port *to)
{
	struct rds_get_mr_args args;
	struct message *message;
	struct loan *loan;

	if (count == MAX_LOANS || story.far.module != LINUX)
		return false;
	loan = plan_loan(from, to);
	message = ledger_write(from, to, sim_spread(sizeof(u32), story.longest / 2));
	message->loan = loan;
	args = (struct rds_get_mr_args) {
		{ (unsigned long)loan->lent, loan->len }, (unsigned long)&loan->cookie,
		loan->once ? RDS_RDMA_USE_ONCE : 0,
	};
	if (!by_rdsib(loan))
		loan->cookie = sim_random() << 8 | (loan - loans + 1);
	if (program_send(message, RDS_CMSG_RDMA_MAP, &args, sizeof(args)))
		loan->freed = true;
	else if (by_rdsib(loan) && planned(FAULT(BAD_KEY)) && sim_one_in(3))
		loan->to_free = true;
	return true;
}

/* A bad access ends one byte past the region. */
static u32 remote_offset(const struct loan *loan)
{
	return loan->bad_key ? loan->len - loan->moved + 1 : loan->skip;
}

/* Linux's RDS is about to send the message. */
void loan_prepare_rdma(const struct message *message, struct linux_message *sent)
{
	const struct loan *loan = message->loan;
	struct rdsib_extent extent;

	if (!loan || !by_rdsib(loan)) {
		sent->cookie = loan ? loan->cookie : 0;
		return;
	}
	extent = (struct rdsib_extent) { .len = loan->moved };
	extent.page = sim_alloc(NULL, rdsib_extent_pages(extent) * sizeof(*extent.page), 0);
	for (u32 i = 0; i < rdsib_extent_pages(extent); i++) {
		extent.page[i] = sim_user_page(sim_host, loan->own + i * PAGE_SIZE);
		extent.page[i]->pins++;
	}
	sent->rdma = (struct rdsib_transfer) {
		extent, !loan->writes, .addr = (loan->seen_as >> 32) + remote_offset(loan),
		.rkey = loan->seen_as,
	};
}

u8 *loans_find_lent(u32 rkey, u64 addr, u32 len)
{
	for_each_loan(loan) {
		u64 skip = addr - (loan->cookie >> 32);

		if (!by_rdsib(loan) && (u32)loan->cookie == rkey && lender_lives(loan) &&
		    !loan->freed && skip <= loan->len && len <= loan->len - skip)
			return loan->lent + skip;
	}
	return NULL;
}

static void use_loan(struct loan *loan)
{
	unsigned long start = (unsigned long)sim_user_pages(sim_host, loan->moved);
	u32 rest = sim_one_in(2) ? sim_below(loan->moved) : 0, first = loan->moved - rest;
	struct rds_iovec own[] = { { start, first }, { start + first, rest } };
	struct rds_rdma_args args = {
		loan->seen_as, { remote_offset(loan), loan->moved }, (unsigned long)own, 1 + !!rest,
		RDS_RDMA_NOTIFY_ME | (loan->writes ? RDS_RDMA_READWRITE : 0), loan - loans,
	};

	loan->to_use = false;
	loan->own = memset(u64_to_user_ptr(start), 0, loan->moved);
	if (loan->writes)
		memcpy(loan->own, bytes_to_move(loan), loan->moved);
	loan->answer = ledger_write(loan->borrower, loan->lender, sizeof(u32));
	loan->answer->loan = loan;
	loan->status_due = !by_rdsib(loan);
	if (program_send(loan->answer, RDS_CMSG_RDMA_ARGS, &args, sizeof(args)))
		loan->status_due = false;
}

/* The program may do with the memory what it likes, once the call has returned. */
static void free_loan(struct loan *loan)
{
	struct rds_free_mr_args args = { loan->cookie };
	int err;

	err = node_set_option(&loan->lender->sock, RDS_FREE_MR, &args, sizeof(args));
	loan->to_free = false;
	sim_require(!err || loan->once, "a region cannot be freed: %d", err);
	if (err)
		return;
	sim_require(!sim_user_page(sim_host, loan->lent)->mappings, "a key outlives RDS_FREE_MR");
	totals_note(FEAT_KEY_FREED, 1);
	memset(loan->lent, UNTOUCHED, loan->len);
	loan->freed = true;
}

/* The port's writer does what its reader has left for it. Returns whether there was anything. */
bool loans_work(const struct port *port)
{
	for_each_loan(loan) {
		if (loan->borrower == port && loan->to_use && borrower_lives(loan))
			use_loan(loan);
		else if (loan->lender == port && loan->to_free && lender_lives(loan))
			free_loan(loan);
		else
			continue;
		return true;
	}
	return false;
}

static void take_offer(struct loan *loan, u64 cookie)
{
	bool bounces = fabric_adapter_of(story.near.host)->bounces;

	if (by_rdsib(loan) && story.far.module != LINUX)
		return;
	if (by_rdsib(loan))
		sim_require(bounces ? !cookie : cookie || story.faults, "a cookie comes as %llx",
			    cookie);
	else
		sim_require(cookie == loan->cookie, "a cookie is changed");
	loan->offered = true;
	loan->seen_as = cookie;
	loan->borrower_restarts = loan->borrower->side->restarts;
	loan->to_use = cookie;
	sim_wake(loan->borrower);
}

static void require_moved(const struct loan *loan, const u8 *bytes)
{
	sim_require(!loan->bad_key, "an operation reaches past its region");
	sim_require(!memcmp(bytes, bytes_to_move(loan), loan->moved),
		    "loan %td has moved the wrong bytes", loan - loans);
}

static void take_answer(struct loan *loan, u32 used_key)
{
	if (!loan->writes || !loan->freed)
		require_moved(loan, loan->writes ? loan->lent + loan->skip : loan->own);
	sim_require(by_rdsib(loan) || story.far.module != LINUX || used_key == (u32)loan->cookie,
		    "the message behind an operation does not name its key");
	totals_note(by_rdsib(loan) ? FEAT_KEY_USED : FEAT_OPERATION, 1);
	loan->answered = true;
	loan->to_free |= by_rdsib(loan) && !loan->once && !loan->freed;
	sim_wake(loan->lender);
}

void loan_arrives(const struct message *message, u64 cookie, u32 used_key)
{
	if (message == message->loan->answer)
		take_answer(message->loan, used_key);
	else
		take_offer(message->loan, cookie);
}

/* Even with no fault, a link breaks if a request of ours comes late, or a budget is overdrawn. */
static bool status_has_cause(const struct loan *loan, int status)
{
	if (status == RDS_RDMA_DROPPED)
		return story.faults || linux_node.state != LINUX_UP || story.small_budgets ||
		       node_counter(sim_host, RDSIB_STAT_reconnects);
	if (status == RDS_RDMA_CANCELED)
		return planned(FAULT(CANCEL));
	return status == RDS_RDMA_REMOTE_ERROR && (loan->bad_key || !lender_lives(loan));
}

void loan_status(const struct rds_rdma_notify *notify)
{
	struct loan *loan = &loans[notify->user_token];

	sim_trace("loan %llu has status %d", notify->user_token, notify->status);
	sim_require(xchg(&loan->status_due, false), "a status comes that is not due");
	if (notify->status == RDS_RDMA_SUCCESS) {
		require_moved(loan, loan->writes ? loan->lent + loan->skip : loan->own);
		return;
	}
	sim_require(status_has_cause(loan, notify->status), "status %d of loan %llu has no cause",
		    notify->status, notify->user_token);
	sim_require(!loan->answer->reads, "the message of a failed operation has arrived");
	totals_note(FEAT_BAD_KEY, notify->status == RDS_RDMA_REMOTE_ERROR);
	loan->answer->may_be_dropped = true;
}

/* A region for one use has to end once nobody can use it: with no key, it would stay for good. */
static bool is_stranded(const struct loan *loan)
{
	const struct page *page = sim_user_page(story.near.host, loan->lent);

	return loan->once && loan->offered && page->pins && !page->mappings;
}

bool loans_settled(void)
{
	for_each_loan(loan) {
		if ((loan->to_use || loan->status_due) && borrower_lives(loan))
			return false;
		if (by_rdsib(loan) && lender_lives(loan) && (loan->to_free || loan->answered) &&
		    sim_user_page(story.near.host, loan->lent)->mappings)
			return false;
		if (by_rdsib(loan) && lender_lives(loan) && is_stranded(loan))
			return false;
	}
	return true;
}

void loans_audit(void)
{
	for_each_loan(loan) {
		const u8 *start = loan->lent + loan->skip;
		u32 moved = loan->bad_key ? loan->len - loan->skip : loan->moved;

		if (loan->freed && loan->writes)
			moved = 0;
		for (const u8 *at = loan->room; at < loan->room + loan->room_len; at++)
			sim_require(*at == UNTOUCHED || (at >= start && at < start + moved),
				    "loan %td is written where it is not lent", loan - loans);
	}
}
