// SPDX-License-Identifier: GPL-2.0
/* The node's programs lend regions, and send operations of their own. */

#include "fuzz/fuzz.h"

static void lend_by_message(struct program *program, const struct rds_get_mr_args *args)
{
	u64 control[16];
	struct node_message message = { .control = control };

	node_add_cmsg(&message, RDS_CMSG_RDMA_MAP, args, sizeof(*args));
	program_send(program, &message, 1);
}

static void lend_to_host(struct program *program, const struct rds_get_mr_args *args,
			 struct in6_addr host)
{
	struct rds_get_mr_for_dest_args for_dest = {
		{}, args->vec, args->cookie_addr, args->flags
	};
	union rdsib_sockaddr name;

	rdsib_addr_to_sockaddr(&name, rdsib_addr_family(&host), &host, 0, 0);
	memcpy(&for_dest.dest_addr, &name, sizeof(name));
	node_set_option(&program->sock, RDS_GET_MR_FOR_DEST, &for_dest, sizeof(for_dest));
}

void remote_lend(struct program *program)
{
	const struct step *step = &program->step;
	enum loan_kind kind = step->kind % (LOAN_BY_MESSAGE + 1);
	struct area *area = area_create(program->index, scaled(step->size) ?: 1,
					kind == LOAN_TO_STRANGER);
	struct rds_get_mr_args args;

	if (!area)
		return;
	area->use_once = step->flags & USE_ONCE;
	args = (struct rds_get_mr_args) {
		{ (unsigned long)area->start, area->len }, (unsigned long)&area->cookie,
		area->use_once ? RDS_RDMA_USE_ONCE : 0,
	};
	if (kind == LOAN_BY_MESSAGE)
		lend_by_message(program, &args);
	else if (kind == LOAN_TO_ANYBODY)
		node_set_option(&program->sock, RDS_GET_MR, &args, sizeof(args));
	else if (kind == LOAN_TO_PEER)
		lend_to_host(program, &args, address_of(PEER_HOST, 0));
	else
		lend_to_host(program, &args, node_address(2, 0, setup.options & USE_IPV6));
}

void remote_take_back(struct program *program)
{
	struct area *area = area_pick_loan(program->step.kind);
	struct rds_free_mr_args args = { area_pick_cookie(program->step.kind) };

	if (!node_set_option(&program->sock, RDS_FREE_MR, &args, sizeof(args)) && area)
		area_reclaim(area);
}

static void send_operation(struct program *program, enum rdsib_op_kind kind,
			   const struct area *area, u64 token)
{
	u64 flags = RDS_RDMA_NOTIFY_ME | ((program->step.flags & SILENT) ? RDS_RDMA_SILENT : 0);
	struct rds_iovec local = { (unsigned long)area->start, area->len };
	struct rds_rdma_args rdma = {
		1, { 0, area->len }, (unsigned long)&local, 1,
		flags | (kind == RDSIB_OP_WRITE ? RDS_RDMA_READWRITE : 0), token,
	};
	struct rds_atomic_args atomic = { 1, local.addr, .flags = flags, .user_token = token };
	u64 control[16];
	struct node_message message = { .control = control };

	if (rdsib_op_is_atomic(kind))
		node_add_cmsg(&message, kind == RDSIB_OP_FETCH_ADD ? RDS_CMSG_ATOMIC_FADD :
			      RDS_CMSG_ATOMIC_CSWP, &atomic, sizeof(atomic));
	else
		node_add_cmsg(&message, RDS_CMSG_RDMA_ARGS, &rdma, sizeof(rdma));
	program_send(program, &message, 0);
}

void remote_operate(struct program *program)
{
	const struct step *step = &program->step;
	enum rdsib_op_kind kind = 1 + step->kind % RDSIB_OP_COMPARE_SWAP;
	u32 len = rdsib_op_is_atomic(kind) ? sizeof(u64) : scaled(step->size) ?: 1;
	struct area *area = area_create(program->index, len, kind == RDSIB_OP_WRITE);

	if (!area)
		return;
	if (step->flags & OVERLAP)
		send_operation(program, kind, area, 0);
	send_operation(program, kind, area, (step->flags & OVERLAP) ? 0 : (unsigned long)area);
}
