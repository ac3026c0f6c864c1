// SPDX-License-Identifier: GPL-2.0
/*
 * Remote reads, writes and atomics. One program lends a region to one other, which sends bursts of
 * operations. They take effect in order, so a copy of the region can follow them.
 */

#include "sim/ledger.h"

#define BURST		6
#define GUARD		64
#define NO_STATUS	(-1)
/* The first word of a region only ever has 1 added, so it shows an atomic that is done twice. */
#define TALLY		sizeof(u64)

struct operation {
	int type;			/* of its control message */
	bool writes, out_of_range;
	u32 offset, len;
	u8 *local;			/* has a guard behind it */
	const u8 *before;		/* what both held when it was sent */
	struct rds_atomic_args atomic;
	struct message *message;
	int status;
};

struct loan {
	struct list_head node;
	struct program *owner, *borrower;
	u64 cookie;
	bool offered, use_once, revoking;
	u32 size;
	u8 *region;			/* has a guard on either side, as the next three have */
	u8 *expected;
	u8 *doubtful;			/* 1 where an operation that failed may have written */
	u8 *revoked;			/* what the region held when its owner had it back */
	u8 *local;
	u32 sent, successes, tallied, maybe_tallied;
	int count;
	struct operation burst[BURST];
};

static struct list_head loans;

void remote_begin(void)
{
	INIT_LIST_HEAD(&loans);
}

static u8 *copy_with_guards(const struct loan *loan)
{
	u8 *copy = sim_alloc(NULL, loan->size + 2 * GUARD, 0);

	return (u8 *)memcpy(copy, loan->region - GUARD, loan->size + 2 * GUARD) + GUARD;
}

static void note_revoked(struct loan *loan)
{
	if (!loan->revoked)
		loan->revoked = copy_with_guards(loan);
}

static int register_region(struct program *owner, struct loan *loan)
{
	struct rds_get_mr_args args = {
		{ (unsigned long)loan->region, loan->size }, (unsigned long)&loan->cookie,
		loan->use_once ? RDS_RDMA_USE_ONCE : 0,
	};
	struct rds_get_mr_for_dest_args for_dest = { {}, args.vec, args.cookie_addr, args.flags };
	const struct in6_addr *peer = &loan->borrower->endpoint->name.addr;
	union rdsib_sockaddr name = {};

	if (sim_one_in(2))
		return node_set_option(&owner->sock, RDS_GET_MR, &args, sizeof(args));
	memcpy(&for_dest.dest_addr, &name,
	       rdsib_addr_to_sockaddr(&name, rdsib_addr_family(peer), peer, 0, 0));
	return node_set_option(&owner->sock, RDS_GET_MR_FOR_DEST, &for_dest, sizeof(for_dest));
}

/* The owner takes the region back after a while, or leaves that to its close. */
static void lend_region(struct program *owner, void *arg)
{
	struct loan *loan = arg;
	struct rds_free_mr_args args = {};
	int err = register_region(owner, loan);

	sim_require(!err || err == -EAGAIN || (err == -ENOMEM && sim_host->failed_allocations),
		    "a region cannot be made: %d", err);
	loan->offered = true;
	sim_wake(loan);
	if (err || sim_one_in(2))
		return;
	program_pause(sim_spread(10 * US, 2 * world.plan.duration));
	loan->revoking = true;
	args.cookie = loan->cookie;
	err = node_set_option(&owner->sock, RDS_FREE_MR, &args, sizeof(args));
	sim_trace("has taken region %04llx back: %d", loan->cookie >> 48, err);
	sim_require(!err || (err == -EINVAL && loan->use_once && loan->sent),
		    "a region cannot be freed: %d", err);
	sim_require(err || !sim_user_pinned(sim_host, loan->region, loan->size),
		    "a region stays pinned after RDS_FREE_MR");
	if (!err)
		note_revoked(loan);
}

static u32 local_room(const struct loan *loan)
{
	return ALIGN(loan->size + GUARD, sizeof(u64));
}

static struct loan *make_loan(struct program *owner, struct program *borrower)
{
	struct loan *loan = sim_alloc(NULL, sizeof(*loan), __GFP_ZERO);
	bool large = world.plan.heavy && sim_one_in(4);

	loan->owner = owner;
	loan->borrower = borrower;
	loan->use_once = sim_one_in(8);
	loan->size = large ? sim_between(SZ_1M, 3 * SZ_1M) : sim_spread(32, 20000);
	loan->region = sim_user_pages(owner->home->host, loan->size + PAGE_SIZE + 2 * GUARD);
	loan->region += GUARD + sizeof(u64) * sim_below(PAGE_SIZE / sizeof(u64));
	memcpy(loan->region - GUARD, pattern + sim_below(PATTERN_OFFSETS), loan->size + 2 * GUARD);
	memset(loan->region, 0, TALLY);
	loan->expected = copy_with_guards(loan);
	loan->doubtful = (u8 *)sim_alloc(NULL, loan->size + 2 * GUARD, __GFP_ZERO) + GUARD;
	memset(loan->doubtful, 1, TALLY);
	loan->local = sim_user_pages(sim_host, BURST * local_room(loan));
	list_add_tail(&loan->node, &loans);
	return loan;
}

/* Returns NULL if there is no region to be had just now. */
static struct loan *borrow_region(struct program *borrower)
{
	struct program *owner = program_pick();
	struct loan *loan;

	if (!owner || owner->endpoint->address == FLOATING)
		return NULL;
	loan = make_loan(owner, borrower);
	if (program_help(owner, lend_region, loan))
		sim_wait_until(loan, loan->offered || owner->state == PROGRAM_CLOSED, SIM_NEVER);
	return loan->offered && loan->cookie ? loan : NULL;
}

/* The vectors are adjacent, and some meet at the edge of a page. */
static void describe_rdma(const struct loan *loan, const struct operation *op, u64 flags,
			  struct rds_iovec vectors[2], struct node_message *call)
{
	u32 first = sim_one_in(2) ? PAGE_SIZE - offset_in_page(op->local) : sim_between(1, op->len);
	unsigned long local = (unsigned long)op->local;
	struct rds_rdma_args args = {
		.cookie = loan->cookie,
		.remote_vec = { op->offset, op->len },
		.local_vec_addr = (unsigned long)vectors,
		.nr_local = first < op->len ? 2 : 1,
		.flags = flags | (op->writes ? RDS_RDMA_READWRITE : 0),
		.user_token = op - loan->burst,
	};

	first = min(first, op->len);
	vectors[0] = (struct rds_iovec) { local, first };
	vectors[1] = (struct rds_iovec) { local + first, op->len - first };
	node_add_cmsg(call, op->type, &args, sizeof(args));
}

static void choose_atomic(struct loan *loan, struct operation *op)
{
	struct rds_atomic_args *args = &op->atomic;

	op->writes = true;
	op->len = sizeof(u64);
	op->offset = sim_one_in(2) ? 0 : sizeof(u64) * sim_below(loan->size / sizeof(u64));
	op->type = op->offset ? sim_between(RDS_CMSG_ATOMIC_FADD, RDS_CMSG_MASKED_ATOMIC_CSWP) :
				RDS_CMSG_ATOMIC_FADD;
	memcpy(&args->m_cswp, pattern + sim_below(PATTERN_OFFSETS), sizeof(args->m_cswp));
	if (!op->offset)
		args->fadd.add = 1;
	else if (sim_one_in(2))
		memcpy(&args->cswp.compare, loan->expected + op->offset, sizeof(u64));
}

static void choose_operation(struct loan *loan, struct operation *op)
{
	*op = (struct operation) { .type = RDS_CMSG_RDMA_ARGS, .status = NO_STATUS };
	if (sim_one_in(3)) {
		choose_atomic(loan, op);
	} else {
		op->writes = sim_one_in(2);
		op->offset = sim_between(TALLY, loan->size - 1);
		op->len = sim_between(1, loan->size - op->offset);
	}
	op->out_of_range = sim_one_in(16);
	if (op->out_of_range)
		op->offset = ALIGN(loan->size - op->len + 1,
				   op->type == RDS_CMSG_RDMA_ARGS ? 1 : 8);
	op->local = loan->local + (op - loan->burst) * local_room(loan);
	op->before = pattern + sim_below(PATTERN_OFFSETS);
	memcpy(op->local, op->before, op->len + GUARD);
}

/* A write that sends on what the last read brings must wait for that read. */
static void chain_to_read(const struct loan *loan, struct operation *op)
{
	if (op == loan->burst || op[-1].writes || op->type != RDS_CMSG_RDMA_ARGS || !op->writes ||
	    op->len > op[-1].len)
		return;
	op->local = op[-1].local;
	op->before = op->local;
}

static void send_operation(struct loan *loan)
{
	struct operation *op = &loan->burst[loan->count++];
	struct endpoint *to = loan->owner->endpoint;
	bool silent = sim_one_in(4);
	u64 control[16], flags = RDS_RDMA_NOTIFY_ME | (silent ? RDS_RDMA_SILENT : 0);
	struct node_message call = { .control = control };
	struct rds_iovec vectors[2];

	choose_operation(loan, op);
	chain_to_read(loan, op);
	op->message = ledger_add(loan->borrower, to, to->name.port, silent ? 0 : NAMED_LENGTH);
	op->message->has_operation = true;
	op->message->silent = silent;
	if (op->type == RDS_CMSG_RDMA_ARGS) {
		describe_rdma(loan, op, flags, vectors, &call);
	} else {
		op->atomic.cookie = loan->cookie;
		op->atomic.local_addr = (unsigned long)op->local;
		op->atomic.remote_addr = op->offset;
		op->atomic.flags = flags;
		op->atomic.user_token = op - loan->burst;
		node_add_cmsg(&call, op->type, &op->atomic, sizeof(op->atomic));
	}
	sim_trace("message %u has operation %d, writes %d, %u bytes at %u of region %04llx",
		  op->message->id, op->type, op->writes, op->len, op->offset, loan->cookie >> 48);
	loan->sent++;
	if (write_message(loan->borrower, op->message, &call))
		loan->count--;
}

static bool is_write(const struct operation *op)
{
	return op->type == RDS_CMSG_RDMA_ARGS && op->writes;
}

static bool status_is_allowed(const struct loan *loan, const struct operation *op)
{
	const struct program *owner = loan->owner;

	switch (op->status) {
	case RDS_RDMA_SUCCESS:
		return !op->out_of_range;
	case RDS_RDMA_REMOTE_ERROR:
		return op->out_of_range || loan->revoking || owner->state != PROGRAM_OPEN ||
		       (loan->use_once && loan->sent > 1);
	case RDS_RDMA_CANCELED:
		return planned(FAULT(CANCEL));
	case RDS_RDMA_DROPPED:
		/* An orderly close waits for operations. */
		return planned(~(FAULT(CLOSE) | FAULT(IDLE)));
	default:
		return sim_host->failed_allocations || fabric_adapter_of(sim_host)->cannot_transfer ||
		       fabric_adapter_of(owner->home->host)->cannot_transfer;
	}
}

void remote_status(struct program *program, const struct rds_rdma_notify *notify)
{
	struct loan *loan = program->loan;
	struct operation *op;

	sim_require(loan && notify->user_token < (u64)loan->count, "a status is of no operation");
	op = &loan->burst[notify->user_token];
	sim_trace("the operation of message %u has status %d", op->message->id, notify->status);
	sim_require(op->status == NO_STATUS, "an operation has two statuses");
	op->status = notify->status;
	sim_require(status_is_allowed(loan, op), "nothing explains status %d", op->status);
	/* A message can have gone right behind a write whose result never came. */
	op->message->operation_failed = op->status != RDS_RDMA_SUCCESS &&
					!(op->status == RDS_RDMA_DROPPED && is_write(op));
	sim_require(!op->message->operation_failed || !op->message->read,
		    "message %u outlives its failed operation", op->message->id);
	sim_wake(loan);
}

/* The masked addition is done bit by bit here, unlike in the module. */
static u64 atomic_outcome(const struct operation *op, u64 old)
{
	const struct rds_atomic_args *args = &op->atomic;
	u64 sum = 0, carry = 0;

	if (op->type == RDS_CMSG_ATOMIC_FADD)
		return old + args->fadd.add;
	if (op->type == RDS_CMSG_ATOMIC_CSWP)
		return old == args->cswp.compare ? args->cswp.swap : old;
	if (op->type == RDS_CMSG_MASKED_ATOMIC_CSWP)
		return ((old ^ args->m_cswp.compare) & args->m_cswp.compare_mask) ? old :
		       old ^ ((old ^ args->m_cswp.swap) & args->m_cswp.swap_mask);
	for (int bit = 0; bit < 64; bit++) {
		carry += (old >> bit & 1) + (args->m_fadd.add >> bit & 1);
		sum |= (carry & 1) << bit;
		carry = (args->m_fadd.nocarry_mask >> bit & 1) ? 0 : carry >> 1;
	}
	return sum;
}

static bool matches_expected(const struct loan *loan, const u8 *got, long offset, u32 len)
{
	if (!memcmp(got, loan->expected + offset, len))
		return true;
	for (long i = 0; i < len; i++)
		if (got[i] != loan->expected[offset + i] && !loan->doubtful[offset + i])
			return false;
	return true;
}

static void follow_success(struct loan *loan, const struct operation *op)
{
	u8 *expected = loan->expected + op->offset;
	u64 word;

	sim_require(!loan->use_once || !loan->successes++, "a region for one use is used twice");
	if (is_write(op)) {
		memcpy(expected, op->before, op->len);
		return;
	}
	sim_require(matches_expected(loan, op->local, op->offset, op->len),
		    "the operation of message %u brings the wrong bytes", op->message->id);
	if (op->type == RDS_CMSG_RDMA_ARGS)
		return;
	if (memchr(loan->doubtful + op->offset, 1, sizeof(word)))
		memset(loan->doubtful + op->offset, 1, sizeof(word));
	memcpy(&word, expected, sizeof(word));
	word = atomic_outcome(op, word);
	memcpy(expected, &word, sizeof(word));
	loan->tallied += !op->offset;
}

/* An operation with no status belongs to a program that has gone. */
static void follow_operation(struct loan *loan, const struct operation *op)
{
	bool untouched = op->out_of_range || op->status == RDS_RDMA_CANCELED;
	u32 skip = untouched || is_write(op) ? 0 : op->len;

	totals->operations++;
	sim_require(!memcmp(op->local + skip, op->before + skip, op->len + GUARD - skip),
		    "the operation of message %u writes to local memory that it was not given",
		    op->message->id);
	sim_require(!untouched || !op->message->read, "message %u arrives with no operation done",
		    op->message->id);
	if (op->status == RDS_RDMA_SUCCESS || (is_write(op) && op->message->read)) {
		follow_success(loan, op);
	} else if (op->writes && !untouched) {
		memset(loan->doubtful + op->offset, 1, op->len);
		loan->maybe_tallied += !op->offset;
	}
}

static void follow_burst(struct loan *loan)
{
	for (int i = 0; i < loan->count; i++)
		follow_operation(loan, &loan->burst[i]);
	loan->count = 0;
}

static bool burst_has_ended(const struct loan *loan)
{
	for (int i = 0; i < loan->count; i++)
		if (loan->burst[i].status == NO_STATUS)
			return false;
	return true;
}

static void require_local_memory_back(const struct loan *loan)
{
	sim_require(!sim_user_pinned(sim_host, loan->local, BURST * local_room(loan)),
		    "local memory stays pinned after its operations have ended");
}

/* Send one burst, and wait for its statuses. */
void remote_borrow(struct program *program)
{
	struct loan *loan = program->loan;

	if (!loan || (loan->sent && (loan->use_once || loan->revoked) && sim_one_in(2)))
		loan = borrow_region(program);
	program->loan = loan;
	if (!loan)
		return;
	for (int i = sim_between(1, BURST); i && !signal_pending(current); i--)
		send_operation(loan);
	sim_wait_until(loan, burst_has_ended(loan) || signal_pending(current), SIM_NEVER);
	if (!burst_has_ended(loan))
		return;
	require_local_memory_back(loan);
	follow_burst(loan);
}

/* Once close() has returned, all of a program's memory is its own again. */
void remote_program_gone(const struct program *program, bool crashed)
{
	struct loan *loan;

	list_for_each_entry(loan, &loans, node) {
		if (loan->owner == program) {
			sim_require(crashed || !sim_user_pinned(sim_host, loan->region, loan->size),
				    "a region stays pinned after its socket is closed");
			note_revoked(loan);
			sim_wake(loan);
		}
		if (loan->borrower == program && !crashed)
			require_local_memory_back(loan);
	}
}

void remote_audit(void)
{
	struct loan *loan;
	u64 tally;

	list_for_each_entry(loan, &loans, node) {
		u32 len = loan->size + 2 * GUARD;

		follow_burst(loan);
		sim_require(matches_expected(loan, loan->region - GUARD, -GUARD, len),
			    "region %04llx holds the wrong bytes", loan->cookie >> 48);
		sim_require(!loan->revoked ||
			    !memcmp(loan->region - GUARD, loan->revoked - GUARD, len),
			    "region %04llx is written after it was taken back", loan->cookie >> 48);
		memcpy(&tally, loan->region, sizeof(tally));
		sim_require(tally >= loan->tallied && tally <= loan->tallied + loan->maybe_tallied,
			    "%u atomics have added %llu", loan->tallied, tally);
	}
}
